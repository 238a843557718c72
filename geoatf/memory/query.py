"""The aircraft that passes are sought for, and stored tracks as they look from it."""

from math import cos, radians, sin, sqrt
from typing import Any, NamedTuple

import numpy as np

from geoatf.chart import xyz_m
from geoatf.compiled import helper
from geoatf.memory.places import CELLS_M, band_of
from geoatf.memory.store import preceding, time_ms

_SLOWEST_MPS = 15.0
# The differences to the side and in height that each count as one unit of unlikeness
_SIDE_CELLS = 1 / 6
_HEIGHT_M, _HEIGHT_SHARE = 300.0, 0.12  # height matters less the higher an aircraft is

# How an aircraft moves at its anchor
MOTION = np.dtype([("speed_mps", "f8"), ("course_rad", "f8"), ("climb_mps", "f8"), ("height_m", "f8")])

Vector = tuple[float, float, float]


class Query(NamedTuple):
    """An aircraft's axes, and what passes are compared with. Every `time_s` of a search counts from its `time_ms`."""

    anchor: Vector
    right: Vector
    ahead: Vector
    alt_m: float
    time_ms: int
    address: int
    callsign: int
    speed_mps: float
    course_rad: float
    climb_mps: float
    side_unit_m: float
    height_unit_m: float
    max_age_s: float


class Fix(NamedTuple):
    right_m: float
    ahead_m: float
    up_m: float
    time_s: float


class Crossing(NamedTuple):
    """How a leg comes abeam of the anchor, or nearest to that."""

    time_s: float
    miss_m2: float
    up_m: float
    right_mps: float
    ahead_mps: float
    climb_mps: float
    pace: float


@helper
def query_of(sample: Any, callsign: int, motion: Any, max_age_s: float) -> Query:
    lat, lon, sine, cosine = radians(sample.lat), radians(sample.lon), sin(motion.course_rad), cos(motion.course_rad)
    east, north = (-sin(lon), cos(lon), 0.0), (-sin(lat) * cos(lon), -sin(lat) * sin(lon), cos(lat))
    return Query(
        anchor=xyz_m(sample.lat, sample.lon),
        right=(east[0] * cosine - north[0] * sine, east[1] * cosine - north[1] * sine, -north[2] * sine),
        ahead=(east[0] * sine + north[0] * cosine, east[1] * sine + north[1] * cosine, north[2] * cosine),
        alt_m=float(sample.alt_m),
        time_ms=sample.time_ms,
        address=sample.address,
        callsign=callsign,
        speed_mps=max(motion.speed_mps, _SLOWEST_MPS),
        course_rad=motion.course_rad,
        climb_mps=motion.climb_mps,
        side_unit_m=_SIDE_CELLS * CELLS_M[band_of(motion.speed_mps)],
        height_unit_m=_HEIGHT_M + _HEIGHT_SHARE * max(motion.height_m, 0.0),
        max_age_s=max_age_s,
    )


@helper
def in_axes(points: Any, blocks: Any, index: int, query: Query) -> Fix:
    """A stored point in the query's axes."""
    point = points[np.uint32(index)]
    x, y, z = point.x - query.anchor[0], point.y - query.anchor[1], point.z - query.anchor[2]
    return Fix(
        right_m=x * query.right[0] + y * query.right[1] + z * query.right[2],
        ahead_m=x * query.ahead[0] + y * query.ahead[1] + z * query.ahead[2],
        up_m=point.alt_m - query.alt_m,
        time_s=(time_ms(points, blocks, index) - query.time_ms) * 0.001,
    )


@helper
def crossing_of(points: Any, blocks: Any, index: int, query: Query) -> Crossing:
    """Of the leg that ends at a point."""
    before = preceding(blocks, index)
    start, end = in_axes(points, blocks, before, query), in_axes(points, blocks, index, query)
    right_m, ahead_m, leg_s = end.right_m - start.right_m, end.ahead_m - start.ahead_m, end.time_s - start.time_s
    if ahead_m <= 0 or leg_s <= 0:
        return Crossing(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    share, leg_m = min(max(-start.ahead_m / ahead_m, 0.0), 1.0), sqrt(right_m**2 + ahead_m**2)
    speed_mps, start_dmps, end_dmps = leg_m / leg_s, points[before].speed_dmps, points[index].speed_dmps
    if start_dmps >= 0 and end_dmps >= 0:  # steadier than the leg, whose times may be off
        speed_mps = (start_dmps + (end_dmps - start_dmps) * share) / 10
    return Crossing(
        time_s=start.time_s + leg_s * share,
        miss_m2=(start.right_m + right_m * share) ** 2 + (start.ahead_m + ahead_m * share) ** 2,
        up_m=start.up_m + (end.up_m - start.up_m) * share,
        right_mps=right_m / leg_m * speed_mps,
        ahead_mps=ahead_m / leg_m * speed_mps,
        climb_mps=(end.up_m - start.up_m) / leg_s,
        pace=max(speed_mps, _SLOWEST_MPS) / query.speed_mps,
    )
