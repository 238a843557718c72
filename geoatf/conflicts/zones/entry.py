"""The chance that a forecast enters an area, and when.

Each of the forecast's paths is flown many times, each time with another error drawn from its bounds. A draw keeps its
sign and its share of the bound along the whole path: an aircraft that is early or to the left stays so. So one that
will surely cross a small zone, at an unsure time, has a chance near 1, which no single instant would give it.
"""

import math
from typing import NamedTuple

import numpy as np

from geoatf.compiled import kernel
from geoatf.conflicts.areas import Area
from geoatf.conflicts.bounds import fitted_bound90
from geoatf.conflicts.outline import ALT, LAT, LON, Shape, covers, first_entry
from geoatf.geodesy import RADIUS_M
from geoatf.messages import Forecast
from geoatf.units import SIGMAS_IN_BOUND90, STEPS, Floats

_DEGREE_M = math.radians(RADIUS_M)
_DRAWS = 64
_LEAST_SHARE = 0.25
ALONG, CROSS, UP = range(3)


def _error_draws() -> Floats:
    """[draw, (along, cross, up)] in units of a 90% bound: evenly spaced quantiles, paired by a lattice.

    They are Laplace's, since errors are mostly small and now and then very large.
    """
    shares = (np.arange(_DRAWS)[:, None] * [19, 1, 27] + [5, 0, 40]) % _DRAWS / _DRAWS + 0.5 / _DRAWS - 0.5
    draws: Floats = -np.sign(shares) * np.log10(1 - 2 * np.abs(shares))
    return draws


ERRORS = _error_draws()
_LARGEST_ERROR = float(ERRORS.max())


class Ways(NamedTuple):
    """The ways that an aircraft may go. Each begins at the anchor, and its longitudes run on past 180."""

    paths: Floats  # [path, point, (lat, lon, alt_m)]
    chances: Floats  # [path]
    bounds_m: Floats  # [point, (along, cross, up)]

    @classmethod
    def of(cls, forecast: Forecast) -> "Ways":
        bounds = forecast.bound90 or fitted_bound90(forecast)
        paths = np.empty((1 + len(forecast.alternatives), STEPS + 1, 3))
        paths[:, 0] = forecast.lat, forecast.lon, forecast.alt_m
        for points, path in zip(paths, [forecast.path, *(each.path for each in forecast.alternatives)], strict=True):
            points[1:].T[:] = path.lat, path.lon, path.alt_m
        paths[..., LON] = (paths[..., LON] - forecast.lon + 180) % 360 - 180 + forecast.lon
        others = [each.probability for each in forecast.alternatives]
        chances = np.array([max(1 - sum(others), 0), *others])
        bounds_m = np.zeros((STEPS + 1, 3))
        bounds_m[1:].T[:] = bounds.along_m, bounds.cross_m, bounds.alt_m
        # The bounds cover every fork. The other paths now stand for those, so each path gets a share of the bounds.
        return cls(paths, chances / chances.sum(), bounds_m * max(chances[0], _LEAST_SHARE))

    def box(self) -> tuple[float, float, float, float]:
        """West, south, east and north of all that the draws can reach."""
        (south, west, _), (north, east, _) = self.paths.min((0, 1)).tolist(), self.paths.max((0, 1)).tolist()
        north_deg = _LARGEST_ERROR * math.hypot(*self.bounds_m.max(0)[:UP]) / _DEGREE_M
        east_deg = north_deg / max(math.cos(math.radians(self.paths[0, 0, LAT])), 1e-3)
        return west - east_deg, south - north_deg, east + east_deg, north + north_deg


@kernel
def fly(ways: Ways, errors: Floats, sigma_m: float) -> Floats:
    """[path, draw, point, (lat, lon, alt_m)]. `sigma_m` is a further error in altitude."""
    flown = np.empty((len(ways.paths), len(errors), STEPS + 1, 3))
    squeeze = max(math.cos(math.radians(ways.paths[0, 0, LAT])), 1e-3)  # a degree of longitude over one of latitude
    for number, path in enumerate(ways.paths):
        for point, (lat, lon, alt_m) in enumerate(path):
            before, bounds_m = path[max(point - 1, 0)], ways.bounds_m[point]
            north, east = lat - before[LAT] + 1e-12, (lon - before[LON]) * squeeze
            scale = 1 / (math.hypot(north, east) * _DEGREE_M)
            up_m = math.hypot(bounds_m[UP], SIGMAS_IN_BOUND90 * sigma_m)
            for draw in range(len(errors)):
                along = errors[draw, ALONG] * bounds_m[ALONG] * scale
                cross = errors[draw, CROSS] * bounds_m[CROSS] * scale
                flown[number, draw, point, LAT] = lat + along * north - cross * east
                flown[number, draw, point, LON] = lon + (along * east + cross * north) / squeeze
                flown[number, draw, point, ALT] = alt_m + errors[draw, UP] * up_m
    return flown


@kernel
def enter(flown: Floats, shape: Shape, steps: Floats) -> None:
    """Lowers `steps[path, draw]` to where that flight is first inside."""
    over = covers(shape.edges, flown[0, 0, 0, LAT], flown[0, 0, 0, LON])
    for path in range(len(flown)):
        for draw, points in enumerate(flown[path]):
            lowest_m, highest_m = math.inf, -math.inf
            for alt_m in points[:, ALT]:
                lowest_m, highest_m = min(lowest_m, alt_m), max(highest_m, alt_m)
            if lowest_m <= shape.ceiling_m and highest_m >= shape.floor_m:
                steps[path, draw] = min(steps[path, draw], first_entry(points, over, shape))


@kernel
def enter_leg(leg: Floats, shape: Shape, margin_m: float) -> tuple[float, bool]:
    """How far along a leg, from 0 to 1, the shape is first entered, and whether the leg ends inside."""
    (lat, lon, _), (end_lat, end_lon, end_alt_m) = leg[0], leg[1]
    in_height = shape.floor_m - margin_m <= end_alt_m <= shape.ceiling_m + margin_m
    return first_entry(leg, covers(shape.edges, lat, lon), shape), in_height and covers(shape.edges, end_lat, end_lon)


def shape_for(area: Area, lon: float, add_m: float) -> Shape:
    """The area as an aircraft sees it: between pressure altitudes, and on the aircraft's side of the date line."""
    west, south, east, north = area.box
    turn = 360 * round((lon - (west + east) / 2) / 360)
    edges = area.edges + [turn, 0] * 2 if turn else area.edges
    return Shape(edges, west + turn, south, east + turn, north, area.floor_m - add_m, area.ceiling_m - add_m)


def compile_kernels() -> None:
    """Does now what would otherwise delay the first event after an install by some seconds."""
    ways = Ways(np.zeros((1, STEPS + 1, 3)), np.ones(1), np.zeros((STEPS + 1, 3)))
    shape = shape_for(Area([np.zeros((3, 2))], 0.0, 1.0), 0.0, 0.0)
    enter(fly(ways, ERRORS, 0.0), shape, np.zeros((1, _DRAWS)))
    enter_leg(np.zeros((2, 3)), shape, 0.0)


def chance_and_step(chances: Floats, steps: Floats, within_steps: float) -> tuple[float, float]:
    """The chance of entering within so many steps, and the median step at which that then happens."""
    if steps.min() > within_steps:
        return 0.0, math.inf
    order = np.argsort(steps, axis=None)
    ordered = steps.ravel()[order]
    so_far = np.cumsum(chances[order // _DRAWS] / _DRAWS * (ordered <= within_steps))
    return float(so_far[-1]), float(ordered[np.searchsorted(so_far, so_far[-1] / 2)])
