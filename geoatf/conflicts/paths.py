"""Forecasts as the conflict search wants them: checked, in rows, and in Earth-centred metres."""

import re
import struct
from collections import Counter
from collections.abc import Iterable
from itertools import starmap
from typing import Any, NewType

import numpy as np

from geoatf import atmosphere, geodesy, ground
from geoatf.compiled import kernel
from geoatf.conflicts.airspace import LOW_M, airspace_of
from geoatf.conflicts.bounds import fitted_bound90
from geoatf.conflicts.rules import Rules
from geoatf.messages import Forecast
from geoatf.reports import address_of, is_time, screen
from geoatf.rows import Rows, as_rows
from geoatf.units import FOOT_M, KNOT_MPS, STEPS, Floats

WANDER_M = 210 * FOOT_M  # an aircraft holds its level to 200 ft; the rest absorbs rounding
MOST_PATHS = 5  # of one forecast: the best guess, then its alternatives
LONGEST_PATH_M, WIDEST_BOUND_M = 400_000.0, 50_000.0  # Mach 5

_DRIFT_MPS = 0.7  # level aircraft report up to 128 ft/min
# Alternatives take this many times their variance off the square of a bound, but leave this share of the bound.
_EXPLAINED, _LEAST_SHARE = 2.0, 0.5
_AIRLINE_CALLSIGN = re.compile(r"[A-Z]{3}\d")
_VISUAL_SQUAWKS = ("7000", "1200")
_RUNWAY_M = 100.0  # above the field's elevation, since pressure altitude is off by about that much
_STEPS_AS_BYTES = struct.Struct(f"{STEPS}d").pack  # twice as fast as NumPy's way with lists
_TAXI_MPS = 30 * KNOT_MPS
_LIGHT_TOP_M = 18_000 * FOOT_M

PATH = np.dtype(
    [
        ("time_s", "f8"),
        ("step_s", "f8"),
        ("address", "u4"),
        ("callsign", "U8"),
        ("light", "?"),  # no controller is likely to be separating it
        ("own_gnss", "?"),  # it reports its own GNSS height, so it is no rebroadcast radar track
        ("standard_setting", "?"),  # its altimeter is known to read flight levels
        ("lowest_m", "f4"),  # where its selected altitude would stop it
        ("highest_m", "f4"),
        ("highest_level_m", "f4"),  # the same, if what it has selected is a flight level
        ("axes", "c16", 3),  # x, y and z times these add up to east + north * 1j, in the plane below the anchor
        ("count", "i8"),  # of its paths
        ("probability", "f4", MOST_PATHS),
        # At the anchor, then at each step:
        ("stray_m", "f4", (STEPS + 1, 3)),  # how far from the best guess it may be: horizontally, below and above
        ("bound_m", "f4", (STEPS + 1, 3)),  # 90% errors around whichever path it takes: along, across and in altitude
        ("point", "f4", (MOST_PATHS, STEPS + 1, 4)),  # x, y and z of the ground below, and altitude
        ("airspace", "u1", (MOST_PATHS, STEPS + 1)),
    ],
    align=True,
)
Paths = NewType("Paths", Rows)

_COPIED = ["time_s", "step_s", "address", "callsign", "light", "own_gnss", "count"]
_HEAD = np.dtype(
    [
        *((name, PATH[name]) for name in _COPIED),
        ("too_slow", "?"),
        ("selected_m", "f8"),
        ("qnh_hpa", "f8"),
        ("anchor", "f8", 3),
    ]
)


def _is_no_aeroplane(forecast: Forecast) -> bool:
    """By its category: a helicopter, glider, balloon, ultralight or drone."""
    category = forecast.category or ""
    return category == "A7" or (category[:1] == "B" and category != "B0")


def _too_slow_to_fly(forecast: Forecast) -> bool:
    """Unless it may hover. A vehicle that gives only a GNSS height is most likely a drone."""
    return forecast.speed_mps < _TAXI_MPS and forecast.alt_source != "gnss" and not _is_no_aeroplane(forecast)


def _is_light(forecast: Forecast) -> bool:
    """From its emitter category or squawk, or else from how slowly it flies."""
    category = forecast.category or ""
    if _is_no_aeroplane(forecast) or forecast.squawk in _VISUAL_SQUAWKS:
        return True
    if forecast.alt_m > _LIGHT_TOP_M or category in ("A2", "A3", "A4", "A5", "A6"):
        return False
    if category == "A1" or not _AIRLINE_CALLSIGN.match(forecast.callsign or ""):
        return forecast.speed_mps < (180 if category == "A1" else 138) * KNOT_MPS
    # Flying schools have such callsigns too. An airliner is this slow only on the runway.
    if forecast.speed_mps >= 115 * KNOT_MPS or not (abs(forecast.lat) <= 90 and abs(forecast.lon) <= 180):
        return False
    return bool(forecast.alt_m > ground.field_alt_m(np.array([forecast.lat, forecast.lon])) + _RUNWAY_M)


def _by_step(lists: list[list[float]]) -> Floats:
    """[n, step, 3] from three lists for each row, with a step 0 of zeros."""
    values = np.zeros((len(lists) // 3, STEPS + 1, 3))
    values[:, 1:] = np.frombuffer(b"".join(starmap(_STEPS_AS_BYTES, lists))).reshape(-1, 3, STEPS).transpose(0, 2, 1)
    return values


def _columns(forecasts: Iterable[Forecast]) -> tuple[Any, Floats, Floats, Floats]:
    """A head and bounds for each forecast; points and a probability for each path."""
    heads, probabilities = [], []
    bounds: list[list[float]] = []
    points: list[list[float]] = []
    for f in forecasts:
        about = address_of(f.icao24), f.callsign or "", _is_light(f), f.alt_source == "gnss", 1 + len(f.alternatives)
        heads.append(
            (f.time, f.step_s, *about, _too_slow_to_fly(f), f.selected_alt_m, f.qnh_hpa, (f.lat, f.lon, f.alt_m))
        )
        bound90 = f.bound90 or fitted_bound90(f)
        bounds += bound90.along_m, bound90.cross_m, bound90.alt_m
        points += f.path.lat, f.path.lon, f.path.alt_m
        probabilities.append(max(1 - sum(other.probability for other in f.alternatives), 0))
        for other in f.alternatives:
            points += other.path.lat, other.path.lon, other.path.alt_m
            probabilities.append(other.probability)
    return np.array(heads, _HEAD), _by_step(bounds), _by_step(points), np.array(probabilities)


def _levelled(alt_m: Floats, step_s: Floats) -> Floats:
    """Altitudes that do not drift off a level that is being held."""
    steady = np.abs(np.diff(alt_m)).max(1, keepdims=True) < _DRIFT_MPS * step_s[:, None]
    return np.where(steady, alt_m[:, :1], alt_m)


def _limit_climb_and_descent(paths: Paths, head: Any) -> None:
    """A selected altitude stops an aircraft, until it has passed through it."""
    alt_m, selected_m = head["anchor"][:, 2], atmosphere.selected_pressure_alt_m(head["selected_m"], head["qnh_hpa"])
    # An approach descends through the go-around altitude, which is what the crew has selected.
    stops_descent = (alt_m >= selected_m - WANDER_M) & (head["selected_m"] - ground.field_alt_m(head["anchor"]) > LOW_M)
    paths["lowest_m"] = np.where(stops_descent, selected_m, -np.inf)
    paths["highest_m"] = np.where(alt_m <= selected_m + WANDER_M, selected_m, np.inf)
    paths["highest_level_m"] = np.where(alt_m <= head["selected_m"] + WANDER_M, head["selected_m"], paths["highest_m"])
    paths["standard_setting"] = np.isfinite(head["qnh_hpa"]) & (atmosphere.setting_offset_m(head["qnh_hpa"]) == 0)


@kernel
def _spread(paths: Paths, explained: float, least: float) -> None:
    """Narrows the best guess's bounds by what its alternatives explain, and finds how far they all stray."""
    for row in paths:
        for k in range(1, STEPS + 1):
            best = row.point[0, k]
            flat_m2 = up_m2 = flat_m = below_m = above_m = 0.0
            for path in range(1, row.count):
                other = row.point[path, k]
                away_m2 = (other[0] - best[0]) ** 2 + (other[1] - best[1]) ** 2 + (other[2] - best[2]) ** 2
                up_m = other[3] - best[3]
                flat_m2, up_m2 = flat_m2 + row.probability[path] * away_m2, up_m2 + row.probability[path] * up_m**2
                flat_m, below_m, above_m = max(flat_m, away_m2**0.5), max(below_m, -up_m), max(above_m, up_m)
            bound_m = row.bound_m[k]
            flat_share = max(1 - explained * flat_m2 / (bound_m[0] ** 2 + bound_m[1] ** 2 + 1), least**2) ** 0.5
            up_share = max(1 - explained * up_m2 / (bound_m[2] ** 2 + 1), least**2) ** 0.5
            bound_m[0], bound_m[1], bound_m[2] = bound_m[0] * flat_share, bound_m[1] * flat_share, bound_m[2] * up_share
            row.stray_m[k, 0] = flat_m + max(bound_m[0], bound_m[1])
            row.stray_m[k, 1], row.stray_m[k, 2] = below_m + bound_m[2], above_m + bound_m[2]


def to_paths(forecasts: Iterable[Forecast], rules: Rules, dropped: Counter[str]) -> Paths:
    """Those forecasts that an aircraft could fly, in the order given."""
    head, bounds_m, points, probabilities = _columns(forecasts)
    paths = Paths(as_rows(np.zeros(len(head), PATH)))
    if not len(paths):
        return paths
    # Each path has a row of `points`. `owner` is its forecast, and `rank` its place there.
    owner, rank = np.nonzero(np.arange(MOST_PATHS) < head["count"][:, None])
    points[:, 0] = head["anchor"][owner]
    possible = np.all(np.abs(points) <= [90, 180, 100_000], axis=(1, 2))
    points[~possible], head["anchor"][owner[~possible]] = 0, 0
    held = ~head["light"][owner]  # by an autopilot. A light aircraft's slow descent may be real.
    points[held, :, 2] = _levelled(points[held, :, 2], head["step_s"][owner[held]])
    earth_centred = np.concatenate([geodesy.to_ecef(points * [1, 1, 0]), points[..., 2:]], -1)
    possible &= np.abs(earth_centred - earth_centred[:, :1]).max((1, 2)) < LONGEST_PATH_M
    in_range = (np.bincount(owner, ~possible) == 0) & np.all(bounds_m >= 0, axis=(1, 2))

    paths[_COPIED] = head[_COPIED]
    paths["probability"][owner, rank] = probabilities / np.bincount(owner, probabilities)[owner]
    paths["point"][owner, rank] = earth_centred
    paths["airspace"][owner, rank] = airspace_of(points, earth_centred, head["too_slow"][owner], rules)
    paths["bound_m"] = np.clip(bounds_m, 0, WIDEST_BOUND_M)
    lat, lon = np.radians(head["anchor"].T[:2])
    east, north = (
        [-np.sin(lon), np.cos(lon), 0 * lon],
        [-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)],
    )
    paths["axes"] = (np.array(east) + 1j * np.array(north)).T
    _limit_climb_and_descent(paths, head)
    _spread(paths, _EXPLAINED, _LEAST_SHARE)
    return paths[screen({"bad_time": is_time(head["time_s"]), "out_of_range": in_range}, dropped)]
