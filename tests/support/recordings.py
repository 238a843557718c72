"""Small recordings in every form, and what comes of reading them."""

from collections import Counter

import numpy as np
import pandas as pd

from geoatf import Forecaster
from geoatf.ingest import lines, read
from geoatf.ingest.order import join
from geoatf.simulator import simulate
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS

START_S = 1_700_000_000  # 2023-11-14 22:13:20 UTC


def frames(aircraft=4, duration_s=100, **options):
    """Simulated frames in time order."""
    reports = join(list(simulate(aircraft, duration_s, start_s=START_S, **options)))
    return reports.take(np.argsort(reports["time_ms"], kind="stable"))


def hexes(reports):
    return [frame.tobytes().hex() for frame in reports["frame"]]


def beast_frame(ticks, frame, kind=b"3"):
    return b"\x1a" + kind + (int(ticks).to_bytes(6, "big") + b"\x1a" + frame).replace(b"\x1a", b"\x1a\x1a")


def ticks_of(reports, on_for_s=100):
    return (reports["time_ms"] - START_S * 1000 + on_for_s * 1000) * 12_000


def gps_ticks_of(reports, second_of_day):
    of_day_ms = (reports["time_ms"] - START_S * 1000 + second_of_day * 1000) % 86_400_000
    return (of_day_ms // 1000) << 30 | of_day_ms % 1000 * 1_000_000


def beast(reports, ticks=None):
    ticks = ticks_of(reports) if ticks is None else ticks
    return b"".join(beast_frame(tick, frame.tobytes()) for tick, frame in zip(ticks, reports["frame"], strict=True))


def avr(reports, ticks=None):
    ticks = ticks_of(reports) if ticks is None else ticks
    return "".join(f"@{tick:012X}{text.upper()};\n" for tick, text in zip(ticks, hexes(reports), strict=True)).encode()


def states(seconds=90, addresses=("004321", "4e1234", "a1b2c3"), start_s=START_S):
    """Climbing aircraft as a table in the layout of OpenSky's dumps, sorted by time."""
    time, plane = (grid.ravel() for grid in np.mgrid[:seconds, : len(addresses)])
    fix = time - 0.25
    speed = 200.5 + plane % 20
    return pd.DataFrame(
        {
            "time": start_s + time,
            "icao24": np.array(addresses)[plane],
            "lat": (48 + speed * fix / 111_195).round(6),
            "lon": (2.5 + plane / 100).round(6),
            "velocity": speed,
            "heading": 0.0,
            "vertrate": 7.62,
            "callsign": [f"TEST{number}" for number in plane],
            "onground": False,
            "baroaltitude": (3048 + 7.62 * time).round(2),
            "lastposupdate": start_s + fix,
        }
    )


def in_traffic_names(table, feet):
    """As `traffic` has it, or with `feet` false as pyopensky does."""
    length, speed, rate = (FOOT_M, KNOT_MPS, FOOT_PER_MINUTE_MPS) if feet else (1, 1, 1)
    return pd.DataFrame(
        {
            "timestamp": pd.to_datetime(table.time, unit="s", utc=True),
            "icao24": table.icao24,
            "callsign": table.callsign,
            "latitude": table.lat,
            "longitude": table.lon,
            "altitude": (table.baroaltitude / length).round(2),
            "groundspeed": table.velocity / speed,
            "track": table.heading,
            "vertical_rate": table.vertrate / rate,
            "last_position": pd.to_datetime(table.lastposupdate, unit="s", utc=True).dt.round("ms"),
        }
    )


def as_sbs(table):
    rows = []
    for row in in_traffic_names(table, feet=True).itertuples():
        when = f"{row.last_position:%Y/%m/%d,%H:%M:%S.%f}"[:-3]
        start = f"1,1,{row.icao24.upper()},1,{when},2030/01/01,00:00:00.000"
        rows += [
            f"MSG,1,{start},{row.callsign} ,,,,,,,,,,,",
            f"MSG,4,{start},,,{row.groundspeed},{row.track},,,{row.vertical_rate},,,,,0",
            f"MSG,3,{start},,{row.altitude:.0f},,,{row.latitude},{row.longitude},,,,,,0",
        ]
    return "".join(f"{row}\r\n" for row in rows).encode()


def as_aircraft_json(table):
    """One reply for each second."""
    for _, rows in in_traffic_names(table, feet=True).groupby("timestamp"):
        aircraft = [
            {"hex": row.icao24, "flight": f"{row.callsign}  ", "lat": row.latitude, "lon": row.longitude}
            | {"alt_baro": row.altitude, "gs": row.groundspeed, "track": row.track, "baro_rate": row.vertical_rate}
            | {"seen_pos": 0.25, "seen": 0.1}
            for row in rows.itertuples()
        ]
        yield {"now": rows.timestamp.iloc[0].timestamp(), "aircraft": aircraft}


def as_opensky_replies(table):
    for time, rows in table.groupby("time"):
        vectors = [
            [
                *(row.icao24, f"{row.callsign}  ", "France", row.lastposupdate, time, row.lon, row.lat),
                *(row.baroaltitude, False, row.velocity, row.heading, row.vertrate, None, None, None, False, 0),
                *[1] * (time % 2),
            ]
            for row in rows.itertuples()
        ]
        yield {"time": time, "states": vectors}


def reports_in(*paths, dropped=None, **options):
    return join(list(read(paths, Counter() if dropped is None else dropped, **options)))


def forecasts_of(reports):
    return list(Forecaster("dead-reckoning").update(reports))


def same(reports, expected):
    """The same reports, to within what a change of units rounds away."""
    assert len(reports) == len(expected) > 0
    for name in set(expected.dtype.names) - {"stale_ms"}:
        if expected.dtype[name].kind == "f":
            np.testing.assert_allclose(reports[name], expected[name], rtol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(reports[name], expected[name], err_msg=name)
    return True


def text_of(reports):
    return lines.encode(reports).splitlines()
