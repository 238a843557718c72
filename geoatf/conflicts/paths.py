"""Forecasts as the conflict search wants them: checked, in columns, and in Earth-centred metres."""

from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from typing import NewType

import numpy as np

from geoatf import geodesy, ground
from geoatf.conflicts.rules import Rules
from geoatf.messages import Forecast
from geoatf.reports import address_of, is_time, screen
from geoatf.rows import Rows, as_rows
from geoatf.units import FOOT_M, STEPS, Floats

LEVEL_M = 1000 * FOOT_M
WANDER_M = 210 * FOOT_M  # an aircraft holds its level to 200 ft; the rest absorbs rounding

_FINAL_HEIGHT_M = 5000 * FOOT_M
_DRIFT_MPS = 0.7  # level aircraft report up to 128 ft/min
_SIGMAS_IN_BOUND90 = 1.645
_LONGEST_PATH_M = 400_000.0  # Mach 5
_WIDEST_BOUND_M = 50_000.0
_NO_BOUNDS = [[0.0] * STEPS] * 3


class Airspace(IntEnum):
    OPEN = 0
    LOW = 1  # where final approaches are flown
    IGNORED = 2


PATH = np.dtype(
    [
        ("time_s", "f8"),
        ("step_s", "f8"),
        ("address", "u4"),
        ("bounded", "?"),
        ("fastest_mps", "f4"),
        ("widest_sigma_m", "f4"),  # horizontally
        ("lowest_m", "f4"),  # where its selected altitude would stop it
        ("highest_m", "f4"),
        # The anchor, then the steps:
        ("airspace", "u1", STEPS + 1),
        ("point", "f4", (STEPS + 1, 4)),  # x, y and z of the ground below, and altitude
        ("sigma", "f4", (STEPS + 1, 3)),  # standard errors: along, across and in altitude
    ],
    align=True,
)
Paths = NewType("Paths", Rows)


def _levelled(alt_m: Floats, step_s: Floats) -> Floats:
    """Altitudes that do not drift off a level that is being held."""
    now_m = alt_m[:, :1]
    on_level = np.abs(now_m - np.rint(now_m / LEVEL_M) * LEVEL_M) <= WANDER_M
    steady = np.abs(np.diff(alt_m)).max(1, keepdims=True) < _DRIFT_MPS * step_s[:, None]
    return np.where(on_level & steady, now_m, alt_m)


def _cleared_m(alt_m: Floats, selected_m: Floats, field_m: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest altitude that the selected one allows, until the aircraft has passed through it."""
    now_m = alt_m[:, 0]
    # An approach descends through the go-around altitude, which is what the crew has selected.
    stops_descent = (now_m >= selected_m - WANDER_M) & (selected_m - field_m > _FINAL_HEIGHT_M)
    stops_climb = now_m <= selected_m + WANDER_M
    return np.where(stops_descent, selected_m, -np.inf), np.where(stops_climb, selected_m, np.inf)


def to_paths(forecasts: Iterable[Forecast], rules: Rules, dropped: Counter[str]) -> Paths:
    """Those forecasts that an aircraft could fly, in the order given."""
    heads, steps = [], []
    for f in forecasts:
        bounds = f.bound90
        heads.append((f.time, f.step_s, address_of(f.icao24), bool(bounds), f.selected_alt_m, f.lat, f.lon, f.alt_m))
        steps += [f.path.lat, f.path.lon, f.path.alt_m]
        steps += [bounds.along_m, bounds.cross_m, bounds.alt_m] if bounds else _NO_BOUNDS
    head = np.array(heads, np.float64).reshape(-1, 8)
    values = np.zeros((len(head), STEPS + 1, 6))
    values[:, 0, :3] = head[:, 5:]
    values[:, 1:] = np.array(steps, np.float64).reshape(-1, 6, STEPS).transpose(0, 2, 1)
    in_range = (np.abs(values[..., :3]) <= [90, 180, 100_000]) & (values[..., 3:] >= 0)
    keep = screen({"bad_time": is_time(head[:, 0]), "out_of_range": np.all(in_range, axis=(1, 2))}, dropped)
    head, points, bounds_m = head[keep], values[keep, :, :3], values[keep, :, 3:]

    paths = np.zeros(len(head), PATH)
    paths["time_s"], paths["step_s"], paths["address"], paths["bounded"] = head.T[:4]
    points[..., 2] = _levelled(points[..., 2], head[:, 1])
    field_m = ground.field_alt_m(points)
    paths["lowest_m"], paths["highest_m"] = _cleared_m(points[..., 2], head[:, 4], field_m[:, 0])
    surface_m = geodesy.to_ecef(points * [1, 1, 0])
    paths["point"][..., :3], paths["point"][..., 3] = surface_m, points[..., 2]
    paths["sigma"] = np.minimum(bounds_m, _WIDEST_BOUND_M) / _SIGMAS_IN_BOUND90
    paths["widest_sigma_m"] = paths["sigma"][..., :2].max((1, 2))
    paths["fastest_mps"] = np.linalg.norm(np.diff(surface_m, axis=1), axis=2).max(1) / head[:, 1]
    height_m = points[..., 2] - field_m
    ignored = height_m < rules.floor_ft * FOOT_M
    for area in rules.ignore:
        ignored |= area.holds(points)
    paths["airspace"] = np.select([ignored, height_m < _FINAL_HEIGHT_M], [Airspace.IGNORED, Airspace.LOW])
    return Paths(as_rows(paths[screen({"out_of_range": np.ptp(surface_m, 1).max(1) < _LONGEST_PATH_M}, dropped)]))
