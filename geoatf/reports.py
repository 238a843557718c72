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
from geoatf.units import Mask

FRAME_BYTES = 14
NON_ICAO = 1 << 24  # set in an address that is written with a leading ~

_ADDRESS = re.compile(r"(~?)([0-9a-f]{1,6})", re.IGNORECASE)
_LATEST_S = 2.0**40  # far beyond any real time, and still exact in milliseconds
_ALTITUDE_RANGE_M = (-1_000.0, 39_000.0)  # what a Mode S altitude code can hold, rounded outwards
_FASTEST_MPS = 1_100.0  # Mach 3.5
_STEEPEST_MPS = 166.0  # the largest vertical rate that a frame can hold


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


REPORT = np.dtype(
    [
        ("time_ms", "i8"),
        ("address", "u4"),
        ("kind", "u1"),
        ("frame", "u1", FRAME_BYTES),
        # State vectors only. What a source does not give is NaN or empty.
        ("callsign", "S8"),
        ("lat", "f8"),
        ("lon", "f8"),
        ("alt_m", "f4"),
        ("speed_mps", "f4"),
        ("track_deg", "f4"),
        ("vertical_rate_mps", "f4"),
        ("selected_alt_m", "f4"),
    ],
    align=True,
)
Reports = NewType("Reports", Rows)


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
    return (time_s >= 0) & (time_s < _LATEST_S)


def from_states(
    dropped: Counter[str],
    *,
    time_s: ArrayLike,
    address: ArrayLike,
    lat: ArrayLike,
    lon: ArrayLike,
    alt_m: ArrayLike,
    speed_mps: ArrayLike = np.nan,
    track_deg: ArrayLike = np.nan,
    vertical_rate_mps: ArrayLike = np.nan,
    selected_alt_m: ArrayLike = np.nan,
    callsign: ArrayLike = b"",
    on_ground: ArrayLike = False,
) -> Reports:
    """Reports from state vectors. `time_s` is the time of the fix; a negative address is an unreadable one."""
    time_s, address = np.asarray(time_s, np.float64), np.asarray(address)
    states = np.zeros(len(time_s), REPORT)
    states["address"], states["lat"], states["lon"], states["callsign"] = address, lat, lon, callsign
    states["kind"] = np.where(on_ground, Kind.GROUND_STATE, Kind.STATE)
    for name, values, (low, high) in (
        ("alt_m", alt_m, _ALTITUDE_RANGE_M),
        ("selected_alt_m", selected_alt_m, _ALTITUDE_RANGE_M),
        ("speed_mps", speed_mps, (0, _FASTEST_MPS)),
        ("track_deg", track_deg, (-360, 360)),
        ("vertical_rate_mps", vertical_rate_mps, (-_STEEPEST_MPS, _STEEPEST_MPS)),
    ):
        column = np.asarray(values, np.float64)
        states[name] = np.where((column >= low) & (column <= high), column, np.nan)
    keep = screen(
        {
            "bad_time": is_time(time_s),
            "bad_address": (address >= 0) & (address < 2 * NON_ICAO),
            "no_position": (np.abs(states["lat"]) <= 90) & (np.abs(states["lon"]) <= 180),
            "no_altitude": np.isfinite(states["alt_m"]) | (states["kind"] == Kind.GROUND_STATE),
        },
        dropped,
    )
    states = states.compress(keep)
    states["time_ms"] = np.rint(time_s[keep] * 1000)
    return Reports(as_rows(states))
