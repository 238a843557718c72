import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from geoatf import GeoATFError
from geoatf.ingest.parsed import Parsed, Reading
from geoatf.ingest.parser import Parser
from geoatf.reports import NON_ICAO, Kind, address_text
from geoatf.units import FOOT_M
from tests.support.recordings import (
    START_S,
    as_aircraft_json,
    as_opensky_replies,
    as_sbs,
    in_traffic_names,
    reports_in,
    same,
    states,
)


def test_the_clean_table_reads_as_written(clean_states):
    state = clean_states[4]
    assert [address_text(address) for address in clean_states["address"][:3].tolist()] == ["004321", "4e1234", "a1b2c3"]
    assert (state["time_ms"], state["callsign"], state["lon"]) == (START_S * 1000 + 750, b"TEST1", 2.51)
    assert state[["alt_m", "speed_mps", "vertical_rate_mps"]].tolist() == pytest.approx((3055.62, 201.5, 7.62))


def dated(table, spelling, zone="UTC"):
    fix = pd.to_datetime(table.lastposupdate, unit="s", utc=True).dt.round("ms").dt.tz_convert(zone)
    return table.drop(columns="lastposupdate").assign(time=fix.dt.strftime(spelling)).to_csv(index=False)


SAVED = {
    "semicolons and decimal commas": lambda table: table.to_csv(sep=";", decimal=",", index=False),
    "quoted decimal commas": lambda table: table.to_csv(decimal=",", index=False),
    "thousands": lambda table: table.assign(baroaltitude=table.baroaltitude.map("{:,}".format)).to_csv(),
    "tabs and CRLF": lambda table: table.to_csv(sep="\t", lineterminator="\r\n"),
    "spaces": lambda table: table.to_csv(sep=" ", index=False),
    "Trino's shell": lambda table: table.to_csv(sep="|", index=False).replace("|", " | ") + "(270 rows)\n",
    "all quoted": lambda table: table.to_csv(quoting=1, index=False),
    "byte-order mark": lambda table: "\ufeff" + table.to_csv(index=False),
    "capitals": lambda table: table.to_csv(index=False).upper(),
    "title and empty rows": lambda table: "Flights, by time\n\n" + table.to_csv().replace("\n", "\n,,,,,,,,,,,\n\n"),
    "header again": lambda table: table[:100].to_csv() + table[100:].to_csv(),
    "trailing separators": lambda table: table.to_csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    "stray quote": lambda table: table.to_csv().replace(",TEST1,", ',"TEST1,', 1),
    "Latin-1": lambda table: table.assign(airport="Orléans").to_csv().encode("latin-1"),
    "lost leading zeros": lambda table: table.to_csv().replace(",004321,", ",4321,"),
    "milliseconds": lambda table: table.assign(
        time=table.time * 1000, lastposupdate=table.lastposupdate * 1e3
    ).to_csv(),
    "nanoseconds": lambda table: table.assign(lastposupdate=(table.lastposupdate * 1e9).astype(int)).to_csv(),
    "ISO": lambda table: dated(table, "%Y-%m-%dT%H:%M:%S.%fZ"),
    "offset": lambda table: dated(table, "%Y/%m/%d %H:%M:%S.%f %z", "America/St_Johns"),
    "Trino's dates": lambda table: dated(table, "%Y-%m-%d %H:%M:%S.%f UTC"),
    "day first": lambda table: dated(table, "%d/%m/%Y %H:%M:%S.%f"),
    "month first": lambda table: dated(table, "%m/%d/%y %I:%M:%S.%f %p"),
    "month name": lambda table: dated(table, "%d %b %Y %H:%M:%S.%f"),
    "spreadsheet days": lambda table: table.assign(lastposupdate=table.lastposupdate / 86400 + 25569).to_csv(),
    "sorted by aircraft": lambda table: table.sort_values(["icao24", "time"]).to_csv(),
    "JSON lines": lambda table: table.to_json(orient="records", lines=True),
    "JSON with NaN": lambda table: json.dumps(table.assign(squawk=np.nan).to_dict("records"), indent=1),
    "Parquet": lambda table: table.assign(icao24=table.icao24.astype("category")).to_parquet(),
    "numeric addresses": lambda table: table.assign(icao24=[int(text, 16) for text in table.icao24]).to_parquet(),
    "traffic": lambda table: in_traffic_names(table, feet=True).to_parquet(),
    "pyopensky": lambda table: in_traffic_names(table, feet=False).to_csv(),
    "units in names": lambda table: (
        table.assign(baroaltitude=table.baroaltitude / FOOT_M)
        .rename(columns={"baroaltitude": "Altitude (ft)"})
        .to_csv()
    ),
    "SBS": as_sbs,
    "SBS with two separators": lambda table: as_sbs(table[:100]) + as_sbs(table[100:]).replace(b",", b";").lower(),
    "SBS with decimal commas": lambda table: as_sbs(table).replace(b",", b"\t").replace(b".", b","),
    "SBS with quoted decimal commas": lambda table: re.sub(rb"(?<=,)(-?\d+)\.(\d+)", rb'"\1,\2"', as_sbs(table)),
    "SBS with one odd date": lambda table: (
        as_sbs(table) + b"MSG,1,1,1,ABCDEF,1,01/02/2018,12:00:00.000,,,A,,,,,,,,,,,\n"
    ),
    "date and time": lambda table: (
        dated(table, "%d.%m.%Y|%H:%M:%S.%f").replace("time", "date|time", 1).replace("|", ",")
    ),
    "addresses with 0x": lambda table: table.assign(icao24="0x" + table.icao24).to_csv(),
    "position in one cell": lambda table: (
        table.assign(position=table.lat.astype(str) + ", " + table.lon.astype(str))
        .drop(columns=["lat", "lon"])
        .to_csv()
    ),
    "Parquet with delta-coded text": lambda table: table.to_parquet(
        use_dictionary=False, column_encoding={"icao24": "DELTA_BYTE_ARRAY"}
    ),
    "JSON arrays, appended": lambda table: table[:99].to_json(orient="records") + table[99:].to_json(orient="records"),
    "aircraft.json, indented": lambda table: "".join(json.dumps(reply, indent=1) for reply in as_aircraft_json(table)),
    "aircraft.json with sorted keys": lambda table: "".join(
        json.dumps(reply, sort_keys=True) for reply in as_aircraft_json(table)
    ),
    "readsb's JSON port": lambda table: "\n".join(
        json.dumps(plane | {"now": reply["now"]}) for reply in as_aircraft_json(table) for plane in reply["aircraft"]
    ),
    "REST replies among errors": lambda table: "".join(
        f'{json.dumps(reply)}Too many requests{{"time": 1, "states": [["ab' for reply in as_opensky_replies(table)
    ),
    "aircraft.json": lambda table: "\n".join(map(json.dumps, as_aircraft_json(table))),
    "REST replies": lambda table: json.dumps([*as_opensky_replies(table), {"time": 1, "states": None}]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(saved, table, clean_states, form):
    assert same(reports_in(saved(SAVED[form](table))), clean_states)


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_traffics_json_reads_alike_in_every_orientation(saved, table, clean_states, orient):
    content = in_traffic_names(table, feet=True).to_json(orient=orient, date_format="iso")
    assert same(reports_in(saved(content)), clean_states)


def test_an_ambiguous_date_needs_the_option(saved):
    path = saved(dated(states(start_s=1_706_790_000), "%d/%m/%Y %H:%M:%S.%f"))
    with pytest.raises(GeoATFError, match=r"'01/02/2024' could have the day or the month first.*--date-order"):
        reports_in(path)
    assert reports_in(path, date_order="day-first")["time_ms"][0] == 1_706_789_999_750


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="baroaltitude").to_csv(), "no column for altitude"),
        (lambda table: table.drop(columns="icao24").to_parquet(), "no column for address"),
        (lambda table: table.assign(baroaltitude="FL350").to_csv(), "'baroaltitude' holds 'FL350'"),
        (lambda table: dated(table, "%Y-%m-%d %H:%M"), "time of day to the second"),
        (lambda table: table.to_csv(decimal=",").replace('"', ""), "header has 12 cells, but most rows have 19"),
        (lambda table: table[:0].to_csv(), "holds no rows"),
        (lambda table: table.to_csv().encode("utf-16"), "UTF-16"),
        (lambda table: table.to_parquet()[:-100], "damaged, cut short"),
        (lambda table: table.to_json()[:-100], "not valid JSON"),
        (lambda table: table.assign(velocity=table.velocity * 3.6).to_csv(), "'velocity' looks like km/h"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(saved, table, change, message):
    with pytest.raises(GeoATFError, match=message):
        reports_in(saved(change(table)))


@pytest.mark.parametrize(
    "feet",
    [
        lambda table: table.assign(baroaltitude=table.baroaltitude / FOOT_M),
        lambda table: table.assign(baroaltitude=table.baroaltitude / FOOT_M).drop(columns=["velocity", "vertrate"]),
        lambda table: table.assign(baroaltitude=35_000, vertrate=0),
        lambda table: table.assign(baroaltitude=9000 + table.time % 2 * 25, vertrate=0),
        lambda table: in_traffic_names(table, feet=True).assign(groundspeed=table.velocity),
        lambda table: in_traffic_names(table, feet=True).assign(altitude=9000).drop(columns="groundspeed"),
    ],
)
def test_feet_are_never_silently_read_as_metres(saved, table, feet):
    with pytest.raises(GeoATFError, match=r"units are unclear.*--units"):
        reports_in(saved(feet(table).to_csv()))


def test_round_metres_are_not_taken_for_feet(saved):
    level = states(20, [f"{number:06x}" for number in range(20)]).assign(vertrate=0)
    assert reports_in(saved(level.assign(baroaltitude=5000 + level.index % 20 * 250).to_csv()))["alt_m"].max() == 9750


def test_the_units_option_settles_what_the_data_cannot(saved, table):
    path = saved(in_traffic_names(table, feet=True).assign(altitude=9000).drop(columns="groundspeed").to_csv())
    assert reports_in(path, units="aviation")["alt_m"][0] == pytest.approx(2743.2)
    assert reports_in(path, units="metric")["alt_m"][0] == 9000


@pytest.mark.parametrize("seconds", [90, 12_000], ids=["one batch", "many"])
@pytest.mark.parametrize("feet", [False, True])
def test_a_table_joined_from_sources_in_different_units_is_refused(saved, feet, seconds):
    many = pd.concat(states(90, [f"a{first:03x}{n:02x}" for n in range(6)]) for first in range(seconds // 90))
    joined = pd.concat([in_traffic_names(many, feet), in_traffic_names(states(90, ["00f002"]), not feet)])
    with pytest.raises(GeoATFError, match=r"mixes units: .* for 00f002"):
        reports_in(saved(joined.to_parquet()))


@pytest.mark.parametrize("turn_deg_per_s", [7.3, 9])
def test_circling_is_not_taken_for_another_unit(saved, turn_deg_per_s):
    table = states(200, ["abcdef"]).assign(velocity=40, heading=np.arange(200) * turn_deg_per_s % 360)
    radius_deg, angle = 40 / np.radians(turn_deg_per_s) / 111_195, np.radians(table.heading)
    table = table.assign(lat=1 + radius_deg * np.sin(angle), lon=1 - radius_deg * np.cos(angle))
    assert (reports_in(saved(table.to_csv()))["speed_mps"] == 40).all()


def test_one_faulty_speed_among_many_aircraft_is_not_another_source(saved):
    table = states(40, [f"a000{n:02x}" for n in range(60)])
    table.loc[table.icao24 == "a00007", "velocity"] *= 1.94
    assert len(reports_in(saved(table.to_csv()))) == len(table)


def test_repeats_are_no_fixes_and_lend_no_later_velocity_in_any_row_order(saved, table, clean_states):
    repeats = table.assign(time=table.time + 200, velocity=250)
    no_position = table[:20].assign(lat=None, lon=None, lastposupdate=None)
    rows, dropped = pd.concat([repeats, table, no_position]).sample(frac=1, random_state=0), Counter()
    reports = reports_in(saved(rows.to_csv()), dropped=dropped)
    assert same(reports.take(np.lexsort([reports["address"], reports["time_ms"]])), clean_states)
    assert dropped == {"repeated_position": len(table), "no_position": 20}


def test_a_frozen_position_is_a_repeat_unless_the_aircraft_hovers(saved):
    frozen = states(20, ["abcdef"]).drop(columns="lastposupdate").assign(lat=48.0)
    assert len(reports_in(saved(frozen.to_csv()))) == 1
    assert len(reports_in(saved(frozen.assign(velocity=0).to_csv()))) == 20
    assert len(reports_in(saved(frozen.assign(velocity=None).to_csv()))) == 20


def test_a_trace_gives_ground_callsign_and_selected_altitude(saved):
    points = [
        [0, 1.0, 2.0, "ground", 10, 90, 0, None, {"flight": "ABC1 ", "nav_altitude_mcp": 5000}],
        [5.5, 1.1, 2.0, 1000, 150, 90, 0, 600, None],
    ]
    ground, air = reports_in(saved(json.dumps({"icao": "~00f004", "timestamp": START_S, "trace": points})))
    assert ground["kind"] == Kind.GROUND_STATE
    assert (air["time_ms"], air["address"], air["callsign"]) == (START_S * 1000 + 5500, NON_ICAO | 0xF004, b"ABC1")
    assert air[["alt_m", "selected_alt_m"]].tolist() == pytest.approx((304.8, 1524))


def test_sbs_takes_no_old_velocity(saved):
    line = "MSG,{},1,1,ABCDEF,1,2023/11/14,22:13:{}.000,2030/01/01,00:00:00.000,{},,,,,0\n".format
    content = line(4, 10, ",,400,90,,,0") + line(3, 15, ",9000,,,1,2,") + line(3, 30, ",9000,,,1.1,2,")
    fresh, old = reports_in(saved(content))
    assert fresh["track_deg"] == 90 and np.isnan(old["track_deg"])


@pytest.mark.parametrize("lines_a_batch", [1, 2, 7])
def test_sbs_gives_the_same_reports_however_its_lines_are_batched(lines_a_batch):
    lines, parser = as_sbs(states(12)).splitlines(keepends=True), Parser(Reading())
    parts = [parser.push(b"".join(lines[at : at + lines_a_batch])) for at in range(0, len(lines), lines_a_batch)]
    whole = Parser(Reading()).push(b"".join(lines)).reports
    assert len(whole) == len(lines) / 3 and np.isfinite(whole["speed_mps"]).all() and all(whole["callsign"])
    assert same(Parsed.joined(parts).reports, whole)


@pytest.mark.filterwarnings("error")
def test_an_infinite_cell_reads_as_an_empty_one(saved, table):
    def read_with(value):
        damaged = table.copy()
        damaged.loc[10, "lat"] = -value
        damaged.loc[[10, 20], "baroaltitude"] = damaged.loc[30, "velocity"] = value
        return reports_in(saved(damaged.to_csv(index=False)))

    assert same(read_with(np.inf), read_with(np.nan))
