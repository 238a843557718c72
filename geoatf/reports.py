"""Reports: the one table that every source is read into and that the tracker takes.

A batch is a NumPy structured array, so it slices, sorts and concatenates like any other. A row is
either an undecoded ADS-B frame or a state vector, as its `kind` says.
"""

import re
from collections import Counter
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, NewType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoatf.errors import GeoATFError
from geoatf.rows import Rows, as_rows
from geoatf.units import Ints, Mask

FRAME_BYTES = 14
NON_ICAO = 1 << 24  # set in an address that is written with a leading ~

_ADDRESS = re.compile(r"(~?)([0-9a-f]{1,6})", re.IGNORECASE)
LATEST_S = 2.0**40  # far beyond any real time, and still exact in milliseconds
_ALTITUDE_RANGE_M = (-1_000.0, 39_000.0)  # what a Mode S altitude code can hold, rounded outwards
_RANGES = {
    "alt_m": _ALTITUDE_RANGE_M,  # pressure altitude
    "gnss_alt_m": _ALTITUDE_RANGE_M,
    "selected_alt_m": _ALTITUDE_RANGE_M,
    "qnh_hpa": (800, 1_210),  # the altimeter setting, over the range that a frame can hold
    "speed_mps": (0, 1_100),  # Mach 3.5
    "track_deg": (-360, 360),
    "vertical_rate_mps": (-166, 166),  # the most that a frame can hold
}


class Kind(IntEnum):
    """Airborne positions come first, so that one comparison finds them."""

    EVEN = 0
    ODD = 1
    STATE = 2
    VELOCITY = 3
    TARGET = 4
    CALLSIGN = 5
    SURFACE = 6
    GROUND_STATE = 7
    STATUS = 8  # holds the squawk


class Source(IntEnum):
    """Who measured a position, best first: the aircraft, receivers by multilateration, or a ground radar."""

    ADSB = 0
    MLAT = 1
    TISB = 2


# A frame has `time_ms`, `address`, `kind`, `source` and `frame`. The rest are a state vector's: NaN or empty if unsaid.
REPORT = np.dtype(
    [
        ("time_ms", "i8"),
        ("lat", "f8"),
        ("lon", "f8"),
        ("callsign", "S8"),
        *((name, "f4") for name in _RANGES),
        ("address", "u4"),
        ("squawk", "S4"),
        ("stale_ms", "u2"),  # how old the position was when its source wrote it down
        ("category", "S2"),  # the emitter category, such as A1
        ("nic", "i1"),  # the navigation integrity category, from 0 (none) to 11, or -1 if not given
        ("kind", "u1"),
        ("source", "u1"),
        ("frame", "u1", FRAME_BYTES),
    ],
    align=True,
)
Reports = NewType("Reports", Rows)


class Kept(NamedTuple):
    reports: Reports
    rows: Ints  # where each report was in the input


def address_text(address: int) -> str:
    """The `icao24` of messages and Kafka keys."""
    return f"~{address ^ NON_ICAO:06x}" if address & NON_ICAO else f"{address:06x}"


@lru_cache(maxsize=1 << 16)
def address_of(text: str | None) -> int:
    """The address that `text` spells, or -1. Spreadsheets drop leading zeros, so fewer than six digits will do."""
    match = _ADDRESS.fullmatch((text or "").strip())
    return int(match[2], 16) | (NON_ICAO if match[1] else 0) if match else -1


class Box(NamedTuple):
    """`west` above `east` spans the date line."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def parse(cls, text: str) -> "Box":
        try:
            box = cls(*map(float, text.split(",")))
        except (TypeError, ValueError):
            raise GeoATFError(f"--bbox takes WEST,SOUTH,EAST,NORTH in degrees, not {text!r}") from None
        if not (-90 <= box.south < box.north <= 90 and abs(box.west) <= 180 and abs(box.east) <= 180):
            raise GeoATFError("--bbox takes WEST,SOUTH,EAST,NORTH, with longitudes within 180 and SOUTH below NORTH")
        return box

    def holds(self, lat: Any, lon: Any) -> Any:
        """For one point or arrays of them."""
        width_deg = self.east - self.west + 360 * (self.east < self.west)
        return (lat >= self.south) & (lat <= self.north) & ((lon - self.west) % 360 <= width_deg)


def is_state(reports: Reports) -> Mask:
    """Which rows are state vectors rather than frames."""
    states: Mask = (reports["kind"] == Kind.STATE) | (reports["kind"] == Kind.GROUND_STATE)
    return states


def screen(checks: dict[str, Mask], dropped: Counter[str]) -> Mask:
    """The rows that pass every check. Each other row is counted under the first that it fails."""
    keep = np.ones(len(next(iter(checks.values()))), np.bool_)
    for reason, passes in checks.items():
        if failed := int(np.count_nonzero(keep & ~passes)):
            dropped[reason] += failed
            keep &= passes
    return keep


def is_time(time_s: NDArray[np.float64]) -> Mask:
    return (time_s >= 0) & (time_s < LATEST_S)


def _code(values: ArrayLike, *ranges: bytes) -> NDArray[np.bytes_]:
    """Texts with one character from each range, such as b"07". Any other text becomes empty."""
    text = np.array(values, f"S{len(ranges) + 1}", ndmin=1)
    characters = text.view(np.uint8).reshape(len(text), len(ranges) + 1)
    low, high = zip(*ranges, (0, 0), strict=True)
    return np.where(((characters >= low) & (characters <= high)).all(1), text, b"")


def sift_states(
    dropped: Counter[str],
    *,
    time_s: ArrayLike,
    address: ArrayLike,
    lat: ArrayLike,
    lon: ArrayLike,
    on_ground: ArrayLike = False,
    callsign: ArrayLike = b"",
    squawk: ArrayLike | None = None,
    category: ArrayLike | None = None,
    source: ArrayLike = Source.ADSB,
    nic: ArrayLike = -1,
    **measured: ArrayLike,
) -> Kept:
    """Reports from state vectors. `time_s` is the time of the fix; a negative address is an unreadable one.

    `measured` takes `alt_m`, `gnss_alt_m`, `selected_alt_m`, `qnh_hpa`, `speed_mps`, `track_deg` and
    `vertical_rate_mps`. A value that no aircraft could report becomes NaN.
    """
    if unknown := measured.keys() - _RANGES.keys():
        raise TypeError(f"a state vector has no {', '.join(sorted(unknown))}")
    time_s, address, nic = np.asarray(time_s, np.float64), np.asarray(address), np.asarray(nic)
    states = np.zeros(len(time_s), REPORT)
    states["address"], states["lat"], states["lon"], states["callsign"] = address, lat, lon, callsign
    states["kind"], states["source"] = np.where(on_ground, Kind.GROUND_STATE, Kind.STATE), source
    states["nic"] = np.where((nic >= 0) & (nic <= 11), nic, -1)
    if squawk is not None:
        states["squawk"] = _code(squawk, *[b"07"] * 4)
    if category is not None:
        states["category"] = _code(category, b"AD", b"07")
    for name, (low, high) in _RANGES.items():
        column = np.asarray(measured.get(name, np.nan), np.float64)
        states[name] = np.where((column >= low) & (column <= high), column, np.nan)
    checks = {
        "bad_time": is_time(time_s),
        "bad_address": (address >= 0) & (address < 2 * NON_ICAO),
        "no_position": (np.abs(states["lat"]) <= 90) & (np.abs(states["lon"]) <= 180),
        "no_altitude": np.isfinite(np.fmax(states["alt_m"], states["gnss_alt_m"]))
        | (states["kind"] == Kind.GROUND_STATE),
    }
    rows = np.flatnonzero(screen(checks, dropped))
    states = states.take(rows)
    states["time_ms"] = np.rint(time_s[rows] * 1000)
    return Kept(Reports(as_rows(states)), rows)


def from_states(dropped: Counter[str], **columns: ArrayLike) -> Reports:
    """The reports of `sift_states`."""
    return sift_states(dropped, **columns).reports
