"""`geodesy`'s chart for compiled code, one point at a time."""

from math import atan2, cos, degrees, radians, sin, sqrt
from typing import NamedTuple

from geoatf.compiled import helper
from geoatf.geodesy import RADIUS_M, sphere_xyz_m

xyz_m = helper(sphere_xyz_m)
_SMALL_RAD = 0.05  # up to here the series below are exact to micrometres, and several times quicker


class Chart(NamedTuple):
    lat: float
    lon: float
    sin_lat: float
    cos_lat: float


@helper
def chart_at(lat: float, lon: float) -> Chart:
    return Chart(lat, lon, sin(radians(lat)), cos(radians(lat)))


@helper
def _angle_rad(y: float, x: float) -> float:
    if abs(y) >= _SMALL_RAD * x:
        return atan2(y, x)
    t = y / x
    return t * (1 - t * t * (1 / 3 - t * t * (1 / 5 - t * t / 7)))


@helper
def _sin_cos(angle_rad: float) -> tuple[float, float]:
    if abs(angle_rad) >= _SMALL_RAD:
        return sin(angle_rad), cos(angle_rad)
    a2 = angle_rad**2
    return angle_rad * (1 - a2 * (1 / 6 - a2 * (1 / 120))), 1 - a2 * (1 / 2 - a2 * (1 / 24 - a2 * (1 / 720)))


@helper
def to_offset_m(chart: Chart, lat: float, lon: float) -> tuple[float, float]:
    """(east_m, north_m), as `geodesy.to_chart` gives them."""
    sin_north, cos_north = _sin_cos(radians(lat - chart.lat))
    sin_east, cos_east = _sin_cos(radians(lon - chart.lon))
    sin_lat = chart.sin_lat * cos_north + chart.cos_lat * sin_north
    cos_lat = chart.cos_lat * cos_north - chart.sin_lat * sin_north
    east, north = cos_lat * sin_east, chart.cos_lat * sin_lat - chart.sin_lat * cos_lat * cos_east
    sine = sqrt(east**2 + north**2 + 1e-24)
    scale_m = RADIUS_M * _angle_rad(sine, chart.sin_lat * sin_lat + chart.cos_lat * cos_lat * cos_east) / sine
    return east * scale_m, north * scale_m


@helper
def to_lat_lon(chart: Chart, east_m: float, north_m: float) -> tuple[float, float]:
    """The inverse, as `geodesy.from_chart` gives it."""
    distance_m = sqrt(east_m**2 + north_m**2 + 1e-12)
    sine, cosine = _sin_cos(distance_m / RADIUS_M)
    east, north = east_m * (sine / distance_m), north_m * (sine / distance_m)
    meridian = chart.cos_lat * cosine - chart.sin_lat * north
    sin_lat, cos_lat = chart.sin_lat * cosine + chart.cos_lat * north, sqrt(meridian**2 + east**2)
    north_rad = _angle_rad(
        sin_lat * chart.cos_lat - cos_lat * chart.sin_lat, cos_lat * chart.cos_lat + sin_lat * chart.sin_lat
    )
    lon = chart.lon + degrees(_angle_rad(east, meridian))
    return chart.lat + degrees(north_rad), lon - 360 * ((lon >= 180) - (lon < -180))
