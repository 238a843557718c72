"""Exports of other programs, and what sources say beside a position."""

import json
import struct
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from geoatf import GeoATFError
from geoatf.ingest import lines
from geoatf.reports import NON_ICAO, Kind, Source
from geoatf.units import FOOT_M, KNOT_MPS
from tests.support.recordings import (
    START_S,
    beast,
    beast_frame,
    forecasts_of,
    frames,
    reports_in,
    same,
    states,
    text_of,
    ticks_of,
)

T0_MS = 1_767_686_400_000


@pytest.fixture
def cases(shared):
    return shared / "data" / "cases"


@pytest.mark.parametrize(
    ("name", "address", "first_ms"),
    [
        ("aircraft-json-appended.json", 0xF00A, 0),
        ("opensky-states-appended.json", 0xF00B, 0),
        ("opensky-track.json", 0xF009, 0),
        ("fr24-flight.csv", None, 0),
        ("fr24-granular.csv", 0xF008, 250),
        ("date-and-time-columns.csv", 0xF00C, 0),
    ],
)
def test_each_export_gives_the_flight_that_was_flown(cases, name, address, first_ms):
    reports = reports_in(cases / name)
    assert reports["time_ms"].tolist() == [T0_MS + first_ms + 4000 * n for n in range(30)]
    assert (reports["address"] == address).all() if address else (reports["address"] & NON_ICAO).all()
    assert reports[0][["lat", "lon"]].tolist() == pytest.approx((60.2, 24), abs=1e-3)
    forecasts = forecasts_of(reports)
    assert len(forecasts) >= 5
    for forecast in forecasts:
        assert forecast.alt_m == pytest.approx(3048, abs=0.1) and forecast.callsign.startswith("TEST")
        assert (forecast.speed_mps, forecast.track_deg) == pytest.approx((128.6, 70), abs=1)


@pytest.mark.parametrize("step", [100, 25])
def test_one_row_a_message_is_read_in_feet_and_takes_its_velocity_from_the_rows_before(cases, step):
    reports = reports_in(cases / f"decoded-messages-{step}ft.csv")
    (state,) = reports.compress(reports["time_ms"] == T0_MS + 41_000)
    assert state["alt_m"] == pytest.approx(213, abs=8)
    assert state[["speed_mps", "track_deg"]].tolist() == pytest.approx((144 * KNOT_MPS, 90))


def test_decoded_messages_are_never_read_in_metres(cases, saved):
    rows = pd.read_csv(cases / "decoded-messages-100ft.csv", dtype=str)
    assert (
        reports_in(saved(rows[::-1].to_csv()))["alt_m"][0]
        == reports_in(saved(rows.to_csv()))["alt_m"][0]
        == np.float32(60.96)
    )
    with pytest.raises(GeoATFError, match="units are unclear"):  # the roll alone is too short to tell
        reports_in(saved(rows.query("bds != '09'").to_csv()))


def test_a_point_in_flightradar24s_feet_marks_thousands(cases, saved):
    text = (cases / "fr24-flight.csv").read_text()
    assert same(reports_in(saved(text.replace(",10000,", ",10.000,"))), reports_in(saved(text)))


def test_flights_without_an_address_stay_apart(saved):
    flights = [states(addresses=["000001"]).drop(columns="icao24").assign(lon=lon) for lon in (2, 3)]
    reports = reports_in(*(saved(flight.to_csv()) for flight in flights))
    assert len(set(reports[["address", "lon"]].tolist())) == len(set(reports["address"])) == 2


def test_readsbs_dumps_are_timed_by_their_dates_whatever_the_frames_clocks(cases):
    reduced, mixed = (reports_in(cases / f"readsb-dump-{name}.zst") for name in ("reduced", "two-receivers"))
    assert same(reduced, mixed) and reduced["time_ms"][0] == 1_760_000_000_000
    assert len({forecast.icao24 for forecast in forecasts_of(reduced)}) == 25  # five of the 20 are replaced
    for middle_ms in range(1_760_000_010_000, 1_760_000_300_000, 20_000):
        assert len(set(reduced["address"][abs(reduced["time_ms"] - middle_ms) < 5_000])) == 20


def test_a_date_in_a_dump_is_not_escaped(saved, sent, clean_frames):
    assert any(0x1A in struct.pack("<q", time_ms) for time_ms in sent["time_ms"])
    dump = b"".join(
        b"\x1a\xe8" + struct.pack("<q", row["time_ms"]) + beast_frame(7, row["frame"].tobytes()) for row in sent
    )
    assert same(reports_in(saved(dump)), clean_frames)


def test_captures_of_two_receivers_are_lined_up_by_the_frames_that_both_heard(saved, sent, clean_frames):
    paths = saved(beast(sent[:1200])), saved(beast(sent[600:], ticks_of(sent[600:], on_for_s=86_000)))
    assert sorted(text_of(reports_in(*paths, start_s=sent["time_ms"][0] / 1000))) == sorted(text_of(clean_frames))


def test_unrelated_captures_whose_clocks_overlap_do_not_meet(saved, sent):
    reports = reports_in(saved(beast(sent)), saved(beast(frames(duration_s=90, seed=5))))
    assert np.count_nonzero(np.diff(reports["time_ms"]) >= 600_000) == 1


PLANE = {"hex": "abcdef", "lat": 1, "lon": 2, "alt_baro": 1000, "alt_geom": 1250, "nav_qnh": 990.4, "nic": 7}
PLANE |= {"squawk": "0123", "category": "A7", "type": "mlat"}
VECTOR = ["abcdef", "", "", START_S, START_S, 2, 1, 304.8, False, 50, 0, 0, None, 381, "0123", False, 2, 8]
ROW = {"time": START_S, "icao24": "abcdef", "lat": 1, "lon": 2, "baroaltitude": 304.8, "geoaltitude": 381}
ROW |= {"squawk": 123, "position_source": 2, "category": 8}
SBS = "{},1,1,ABCDEF,1,2023/11/14,22:13:20.000,,,{},,,,0\n".format
EVERY = {"gnss_alt_m": 381, "squawk": b"0123", "source": Source.MLAT, "category": b"A7", "qnh_hpa": 990.4, "nic": 7}


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (json.dumps({"now": START_S, "aircraft": [PLANE]}), 6),
        (json.dumps({"now": START_S, "aircraft": [PLANE | {"type": None, "mlat": ["lat"]}, {"lat": []}]}), 6),
        (json.dumps(PLANE | {"now": START_S}), 6),
        (
            json.dumps(
                {"icao": "abcdef", "timestamp": START_S, "trace": [[0, 1, 2, 1000, 9, 9, 0, 0, PLANE, None, 1250]]}
            ),
            6,
        ),
        (json.dumps({"time": START_S, "states": [VECTOR]}), 4),
        (pd.DataFrame([ROW]).to_csv(), 4),
        (pd.DataFrame([ROW]).astype({"squawk": float}).to_parquet(), 4),
    ],
    ids=["aircraft.json", "dump1090", "JSON port", "trace", "REST", "CSV", "Parquet"],
)
def test_height_squawk_source_and_the_rest_are_read_and_pass_through_raw_lines(saved, content, count):
    reports = reports_in(saved(content))
    assert {name: reports[0][name] for name in list(EVERY)[:count]} == pytest.approx(dict(list(EVERY.items())[:count]))
    assert same(lines.decode([lines.encode(reports)], [0], Counter()).reports, reports)


def test_sbs_gives_gnss_heights_and_rates_squawks_and_multilateration(saved):
    content = SBS("MSG,6", ",,,,,,,7700") + SBS("MSG,4", ",,400,90,,,-64H,") * 9 + SBS("MLAT,3", ",9000H,,,1,2,,")
    (state,) = reports_in(saved(content))
    assert np.isnan(state["alt_m"]) and state[["squawk", "source", "kind"]].tolist() == (
        b"7700",
        Source.MLAT,
        Kind.STATE,
    )
    assert state[["gnss_alt_m", "vertical_rate_mps"]].tolist() == pytest.approx((9000 * FOOT_M, -64 * FOOT_M / 60))


def test_a_table_may_have_only_gnss_heights(saved, table, clean_states):
    reports = reports_in(saved(table.rename(columns={"baroaltitude": "geoaltitude"}).to_csv()))
    assert (reports["gnss_alt_m"] == clean_states["alt_m"]).all() and np.isnan(reports["alt_m"]).all()


def test_a_raw_line_with_odd_values_in_the_newer_fields_is_still_read():
    odd = {"geoaltitude": "", "nic": [1], "squawk": {}, "category": "heavy", "position_source": "own", "nav_qnh": True}
    (state,) = lines.decode([json.dumps(ROW | odd).encode()], [0], Counter()).reports
    assert state[["lat", "nic", "squawk", "category", "source"]].tolist() == (1, -1, b"", b"", Source.ADSB)


@pytest.mark.parametrize("column", ["callsign", "icao24", "time"])
def test_a_long_text_that_parquet_stores_once_is_refused_before_it_is_spelled_out(tmp_path, column):
    table = pa.table(states(1000, [f"{number:06x}" for number in range(20)]))
    long = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), ["A" * 100_000])
    pq.write_table(
        table.set_column(table.schema.get_field_index(column), column, long),
        tmp_path / "bomb",
        store_schema=False,
        write_statistics=False,
    )
    before = pa.default_memory_pool().max_memory()
    with pytest.raises(GeoATFError, match="expands to over 200 times"):
        reports_in(tmp_path / "bomb")
    assert pa.default_memory_pool().max_memory() < before + (100 << 20)
