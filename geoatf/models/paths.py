"""From a network's output to the paths of a forecast: on the Earth, above the ground, and no more than are needed."""

from math import sqrt
from typing import Any

import numpy as np

from geoatf.chart import Chart, chart_at, to_lat_lon
from geoatf.compiled import helper, kernel
from geoatf.tracking.trails import Trails
from geoatf.units import AHEAD_S, ALTERNATIVES, SIGMAS_IN_BOUND90, STEPS, Floats, Mask

# Channels of the output, as `Network` lists them
BOUNDS, FIRST_ALTERNATIVE, EACH_ALTERNATIVE, PROBABILITY = 3, 6, 4, 3
# An alternative is left out if it is less likely than this, or nearer than this to another path, on average
_LEAST_PROBABILITY = 0.02
_LEAST_DIFFERENCE_M = 120.0
_FURTHEST_M = 1e6  # no aircraft gets this far in four minutes


@helper
def _channel(path: int) -> int:
    """Where a path's channels begin. Path 0 is the best guess."""
    return FIRST_ALTERNATIVE + EACH_ALTERNATIVE * (path - 1) if path else 0


@helper
def _difference_m(output: Any, one: int, other: int) -> float:
    total_m = 0.0
    for step in range(1, STEPS, 2):
        a, b = output[step, _channel(one) :], output[step, _channel(other) :]
        total_m += sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)
    return total_m / (STEPS // 2)


@helper
def _prune(output: Any, chances: Any) -> None:
    """An alternative that is left out gives its probability to the nearest path, which would then come closest."""
    for path in range(len(chances) - 1, 0, -1):
        nearest, nearest_m = 0, _difference_m(output, path, 0)
        for other in range(1, len(chances)):
            apart_m = _difference_m(output, path, other) if other != path and chances[other] > 0 else np.inf
            if apart_m < nearest_m:
                nearest, nearest_m = other, apart_m
        if chances[path] < _LEAST_PROBABILITY or nearest_m < _LEAST_DIFFERENCE_M:
            chances[nearest] += chances[path]
            chances[path] = 0


@helper
def _place(chart: Chart, alt_m: float, floor_m: float, offsets_m: Any, points: Any) -> None:
    for step in range(STEPS):
        points[step, 0], points[step, 1] = to_lat_lon(chart, float(offsets_m[step, 0]), float(offsets_m[step, 1]))
        points[step, 2] = max(alt_m + offsets_m[step, 2], floor_m)


def place_paths(anchors: Any, floors_m: Any, outputs: Any, paths: Any, alternatives: Any, probabilities: Any) -> None:
    """Fills in the last three, of which the last two start as zeros."""
    chances = np.zeros(1 + min(max(outputs.shape[2] - FIRST_ALTERNATIVE, 0) // EACH_ALTERNATIVE, ALTERNATIVES))
    _place_all(anchors, floors_m, outputs, paths, alternatives, probabilities, chances)


@kernel(_nrt=False, nogil=True, fastmath={"contract", "arcp"})
def _place_all(
    anchors: Any, floors_m: Any, outputs: Any, paths: Any, alternatives: Any, probabilities: Any, chances: Any
) -> None:
    for row in range(len(anchors)):
        chart, alt_m, output = chart_at(anchors[row, 0], anchors[row, 1]), anchors[row, 2], outputs[row]
        _place(chart, alt_m, floors_m[row], output, paths[row])
        for path in range(1, len(chances)):
            chances[path] = output[0, _channel(path) + PROBABILITY]
        _prune(output, chances)
        for rank in range(len(chances) - 1):
            likeliest = 1
            for path in range(2, len(chances)):
                likeliest = path if chances[path] > chances[likeliest] else likeliest
            if chances[likeliest] > 0:
                probabilities[row, rank], chances[likeliest] = chances[likeliest], 0
                _place(chart, alt_m, floors_m[row], output[:, _channel(likeliest) :], alternatives[row, rank])


def usable(outputs: Floats) -> Mask:
    """The rows that are numbers, and that an aircraft could fly."""
    within: Mask = np.abs(outputs).max((1, 2), initial=0) < _FURTHEST_M
    return within


def widen(bounds_m: Floats, trails: Trails) -> None:
    """Adds to each forecast's bounds, in place, what is unsure about its anchor."""
    position_m, velocity_mps, alt_m = (
        trails[name][trails["ready"], None] for name in ("position_sigma_m", "velocity_sigma_mps", "alt_sigma_m")
    )
    if (unsure := np.flatnonzero(position_m + velocity_mps + alt_m)).size:
        ground_m = np.hypot(position_m[unsure], velocity_mps[unsure] * AHEAD_S)
        sigmas_m = np.stack(np.broadcast_arrays(ground_m, ground_m, alt_m[unsure]), -1)
        bounds_m[unsure] = np.hypot(bounds_m[unsure], SIGMAS_IN_BOUND90 * sigmas_m)
