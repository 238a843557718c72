"""Points and paths against a polygon. As in GeoJSON, its edges are straight in longitude and latitude."""

import math
from typing import NamedTuple

from geoatf.compiled import helper, kernel
from geoatf.units import Floats

LAT, LON, ALT = range(3)


class Shape(NamedTuple):
    """An `Area`, as kernels take it."""

    edges: Floats  # [n, (lon0, lat0, lon1, lat1)]
    west: float
    south: float
    east: float
    north: float
    floor_m: float
    ceiling_m: float


@kernel
def covers(edges: Floats, lat: float, lon: float) -> bool:
    """A point is within an outline if an odd number of edges lie to its east."""
    odd = False
    for lon0, lat0, lon1, lat1 in edges:
        if (lat0 > lat) != (lat1 > lat) and lon < lon0 + (lat - lat0) * (lon1 - lon0) / (lat1 - lat0):
            odd = not odd
    return odd


@helper
def first_entry(points: Floats, over: bool, shape: Shape) -> float:
    """After how many steps a path is first inside, or infinity. `over` is whether it begins within the outline."""
    for step in range(len(points) - 1):
        lat, lon, alt_m = points[step, LAT], points[step, LON], points[step, ALT]
        north, east = points[step + 1, LAT] - lat, points[step + 1, LON] - lon
        up_m = points[step + 1, ALT] - alt_m or 1e-9
        if (
            max(lat, lat + north) < shape.south
            or min(lat, lat + north) > shape.north
            or max(lon, lon + east) < shape.west
            or min(lon, lon + east) > shape.east
        ):
            continue
        # The part of this step, from 0 to 1, that is flown between the floor and the ceiling.
        at_floor, at_ceiling = (shape.floor_m - alt_m) / up_m, (shape.ceiling_m - alt_m) / up_m
        begin, end = max(min(at_floor, at_ceiling), 0.0), min(max(at_floor, at_ceiling), 1.0)
        over_at_begin, next_crossing = over, math.inf
        for lon0, lat0, lon1, lat1 in shape.edges:
            east0, north0, east1, north1 = lon0 - lon, lat0 - lat, lon1 - lon, lat1 - lat
            left0, left1 = east * north0 - north * east0, east * north1 - north * east1
            if (left0 > 0) != (left1 > 0):  # the edge's ends are on either side of the course
                crossing = (east0 * north1 - north0 * east1) / (left1 - left0)
                if 0 <= crossing < 1:
                    over = not over
                    if crossing < begin:
                        over_at_begin = not over_at_begin
                    else:
                        next_crossing = min(next_crossing, crossing)
        entry = begin if over_at_begin else next_crossing
        if entry <= end:
            return step + entry
    return math.inf
