"""Keeps the bounds honest on feeds and in airspace unlike those that they were calibrated on.

Some of the forecasts are kept and checked against the anchors that follow. Each miss widens that step's and axis's
later bounds, and each hit narrows them a ninth as much, so the scale settles where nine in ten are hits.
"""

from math import exp, sqrt
from typing import Any

import numpy as np

from geoatf.compiled import kernel
from geoatf.memory.store import xyz_m
from geoatf.tracking.windows import Windows
from geoatf.units import STEP_S, STEPS, Floats, Ints

COVERAGE = 0.9
_WATCHED = 1024  # aircraft; more would teach nothing more
_KEPT = STEPS + 2  # forecasts of each
_LONGEST_GAP_S = 31.0
_IDLE_S = 120.0
_HEIGHT_BANDS_M = np.array([1500.0, 7000.0])  # each band, and young tracks, have scales of their own
_GROUPS = len(_HEIGHT_BANDS_M) + 2
# The step in log scale: at first enough to settle within a few dozen flights, then a tenth of that
_FIRST_RATE, _LAST_RATE, _HALVING_CHECKS = 0.02, 0.002, 3000
_MOST_LOG_SCALE = 1.1  # a factor of three

_WATCH = np.dtype(
    [
        ("address", "i8"),
        ("time_s", "f8"),
        ("point", "f8", 4),  # x, y, z, alt_m
        ("made", "i8"),
        ("made_s", "f8", _KEPT),
        ("group", "i8", _KEPT),
        ("path", "f8", (_KEPT, STEPS + 1, 4)),  # from the anchor on
        ("bound_m", "f8", (_KEPT, STEPS, 3)),
    ]
)


@kernel
def _errors_m(before: Any, guess: Any, truth: Any) -> tuple[float, float, float]:
    along_m = leg_m2 = miss_m2 = 0.0
    for axis in range(3):
        leg_m, miss_m = guess[axis] - before[axis], truth[axis] - guess[axis]
        along_m, leg_m2, miss_m2 = along_m + leg_m * miss_m, leg_m2 + leg_m**2, miss_m2 + miss_m**2
    along_m2 = along_m**2 / max(leg_m2, 1e-9)
    return sqrt(along_m2), sqrt(max(miss_m2 - along_m2, 0.0)), abs(truth[3] - guess[3])


@kernel
def _check(watch: Any, time_s: float, point: Any, log_scales: Any, checks: Any) -> None:
    """Check the steps of the kept forecasts that fall between an aircraft's last anchor and this one."""
    for kept in range(min(watch.made, _KEPT)):
        made_s, group = watch.made_s[kept], watch.group[kept]
        for step in range(max(int((watch.time_s - made_s) // STEP_S), 0), min(int((time_s - made_s) // STEP_S), STEPS)):
            share = (made_s + STEP_S * (step + 1) - watch.time_s) / (time_s - watch.time_s)
            truth = watch.point + (point - watch.point) * share
            errors_m = _errors_m(watch.path[kept, step], watch.path[kept, step + 1], truth)
            rate = max(_FIRST_RATE / (1 + checks[group, step] / _HALVING_CHECKS), _LAST_RATE)
            checks[group, step] += 1
            for axis in range(3):
                log_scale = log_scales[group, step, axis]
                hit = errors_m[axis] <= watch.bound_m[kept, step, axis] * exp(log_scale)
                log_scales[group, step, axis] = min(
                    max(log_scale + rate * (COVERAGE - hit), -_MOST_LOG_SCALE), _MOST_LOG_SCALE
                )


@kernel
def _calibrate(state: Any, addresses: Any, times_s: Any, groups: Any, paths: Any, bounds_m: Any) -> None:
    watches, log_scales, checks = state
    for row in range(len(addresses)):
        watch, time_s = watches[(addresses[row] * 2654435761 >> 12) % _WATCHED], times_s[row]
        since_s = time_s - watch.time_s
        if watch.address == addresses[row] or abs(since_s) > _IDLE_S:
            if watch.address != addresses[row] or not 0 < since_s <= _IDLE_S:
                watch.made = 0
            kept = watch.made % _KEPT
            for step in range(STEPS + 1):
                lat, lon, alt_m = paths[row, step]
                watch.path[kept, step] = (*xyz_m(lat, lon), alt_m)
            watch.bound_m[kept], watch.made_s[kept], watch.group[kept] = bounds_m[row], time_s, groups[row]
            if watch.made and since_s <= _LONGEST_GAP_S:
                _check(watch, time_s, watch.path[kept, 0], log_scales, checks)
            watch.address, watch.time_s, watch.made = addresses[row], time_s, watch.made + 1
            watch.point[:] = watch.path[kept, 0]
        for step in range(STEPS):
            for axis in range(3):
                bounds_m[row, step, axis] *= exp(log_scales[groups[row], step, axis])


class Calibration:
    def __init__(self) -> None:
        self._state = np.zeros(_WATCHED, _WATCH), np.zeros((_GROUPS, STEPS, 3)), np.zeros((_GROUPS, STEPS))

    def rescale(self, address: Ints, time_s: Floats, windows: Windows, path: Floats, bounds_m: Floats) -> None:
        """Scale each forecast's bounds, in place, by what the forecasts before it have shown."""
        bands = _HEIGHT_BANDS_M.searchsorted(windows.anchor[:, 2] - windows.field_alt_m)
        groups = np.where(windows.known[:, 0], bands, _GROUPS - 1)
        paths = np.concatenate([windows.anchor[:, None], path], 1)
        _calibrate(self._state, address.astype(np.int64), time_s, groups, paths, bounds_m)
