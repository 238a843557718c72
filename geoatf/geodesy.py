"""Great circles and WGS-84, for NumPy arrays and torch tensors alike.

A point is `[..., (lat, lon, alt_m)]` in float64. An offset is `[..., (east_m, north_m, up_m)]`
in the azimuthal equidistant chart around an anchor point. pyproj converts NumPy points to ECEF. The chart is
written here, since training differentiates it and pyproj's general geodesics take 2.5 times as long.
"""

import math
import sys
from functools import cache
from typing import Any, TypeVar

import numpy as np

Array = TypeVar("Array", bound=Any)

RADIUS_M = 6_371_008.8
_WGS84_AXIS_M = 6_378_137.0
_WGS84_E2 = 6.69437999014e-3
# Keeps distance / sin(distance) and its gradient finite at the anchor itself. It is 6 micrometres.
_TINY_RAD2 = 1e-24


def library(array: Any) -> Any:
    """NumPy or torch, whichever the array is of."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def to_chart(anchor: Array, points: Array) -> Array:
    """Offsets of points from an anchor: great-circle distance, split by the initial bearing."""
    xp = library(points)
    lat0, lat = xp.deg2rad(anchor[..., 0]), xp.deg2rad(points[..., 0])
    dlon = xp.deg2rad(points[..., 1] - anchor[..., 1])
    sin0, cos0, sin, cos = xp.sin(lat0), xp.cos(lat0), xp.sin(lat), xp.cos(lat)
    meridian = cos * xp.cos(dlon)
    east, north = cos * xp.sin(dlon), cos0 * sin - sin0 * meridian
    sine = xp.sqrt(east**2 + north**2 + _TINY_RAD2)
    scale_m = RADIUS_M * xp.arctan2(sine, sin0 * sin + cos0 * meridian) / sine
    offsets: Array = xp.stack([east * scale_m, north * scale_m, points[..., 2] - anchor[..., 2]], -1)
    return offsets


def from_chart(anchor: Array, offsets: Array) -> Array:
    """The inverse of `to_chart`: great-circle forward navigation. Longitudes lie within +-180."""
    xp = library(offsets)
    lat0 = xp.deg2rad(anchor[..., 0])
    sin0, cos0 = xp.sin(lat0), xp.cos(lat0)
    east, north = offsets[..., 0] / RADIUS_M, offsets[..., 1] / RADIUS_M
    angle = xp.sqrt(east**2 + north**2 + _TINY_RAD2)
    shrink, cos = xp.sin(angle) / angle, xp.cos(angle)
    east, north = east * shrink, north * shrink
    meridian = cos0 * cos - sin0 * north
    lat = xp.rad2deg(xp.arctan2(sin0 * cos + cos0 * north, xp.sqrt(meridian**2 + east**2)))
    lon = (anchor[..., 1] + xp.rad2deg(xp.arctan2(east, meridian)) + 180) % 360 - 180
    points: Array = xp.stack([lat, lon, anchor[..., 2] + offsets[..., 2]], -1)
    return points


@cache
def _ecef_transformer() -> Any:
    from pyproj import Transformer  # 30 ms and 20 MB, which a forecast does not need

    return Transformer.from_pipeline("+proj=cart +ellps=WGS84")


def to_ecef(points: Array) -> Array:
    """Earth-centred, Earth-fixed metres on the WGS-84 ellipsoid."""
    xp = library(points)
    if xp is np:
        return xp.stack(_ecef_transformer().transform(points[..., 1], points[..., 0], points[..., 2]), -1)  # type: ignore[no-any-return]
    lat, lon, alt_m = xp.deg2rad(points[..., 0]), xp.deg2rad(points[..., 1]), points[..., 2]
    sin = xp.sin(lat)
    normal_m = _WGS84_AXIS_M / xp.sqrt(1 - _WGS84_E2 * sin**2)
    ring_m = (normal_m + alt_m) * xp.cos(lat)
    ecef: Array = xp.stack([ring_m * xp.cos(lon), ring_m * xp.sin(lon), (normal_m * (1 - _WGS84_E2) + alt_m) * sin], -1)
    return ecef


def sphere_xyz_m(lat: float, lon: float) -> tuple[float, float, float]:
    """One point on the sphere, in plain floats, so that numba can compile it."""
    lat, lon = math.radians(lat), math.radians(lon)
    ring_m = RADIUS_M * math.cos(lat)
    return ring_m * math.cos(lon), ring_m * math.sin(lon), RADIUS_M * math.sin(lat)


def turn(offsets: Array, angle_rad: Array) -> Array:
    """Offsets in axes turned clockwise by an angle. For a course: (east, north, up) to (right, ahead, up)."""
    xp = library(offsets)
    sin, cos = xp.sin(angle_rad), xp.cos(angle_rad)
    east, north = offsets[..., 0], offsets[..., 1]
    turned: Array = xp.stack([east * cos - north * sin, east * sin + north * cos, offsets[..., 2]], -1)
    return turned


def velocity_mps(reported: Array) -> Array:
    """(speed_mps, track_deg, vertical_rate_mps) as (east, north, up)."""
    xp = library(reported)
    speed_mps, track_rad = reported[..., 0], xp.deg2rad(reported[..., 1])
    velocity: Array = xp.stack([speed_mps * xp.sin(track_rad), speed_mps * xp.cos(track_rad), reported[..., 2]], -1)
    return velocity
