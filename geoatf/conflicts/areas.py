"""Polygons and circles from GeoJSON: the areas to ignore, and the shapes of zones."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from geoatf.errors import GeoATFError
from geoatf.units import FOOT_M, NAUTICAL_MILE_M, Floats, Mask

Made = TypeVar("Made")
Polygon = list[Floats]  # its outline and then its holes, each [n, (lon, lat)]

_UNITS_M = {"ft": FOOT_M, "m": 1.0, "km": 1000.0, "nm": NAUTICAL_MILE_M}
_SPELLINGS = {"ft": "feet|foot", "m": "met(er|re)s?", "km": "kilomet(er|re)s?", "nm": "nmi|nautical_miles?"}
# How other tools begin the names of these properties
_OTHER_NAMES = {
    "floor": "floor|lower|bottom|base_(ft|m)$|min_?(alt|height)|(alt|altitude|height)_?min",
    "ceiling": "ceil|upper|top(_|$)|max_?(alt|height)|(alt|altitude|height)(_?max|_ft$|_m$|$)",
    "elevation": "elev",
}
_SURELY_CROSSING_DEG = 270  # an edge that spans more longitude goes the short way, across 180
_CIRCLE_CORNERS = 72  # the sides then cut 0.1% off the radius
_LARGEST_RADIUS_M = 1_000_000
_LARGEST_FILE_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class Area:
    """A polygon, holes and all, between two altitudes."""

    rings: Polygon
    floor_m: float
    ceiling_m: float

    @cached_property
    def edges(self) -> Floats:
        """[n, (lon0, lat0, lon1, lat1)]"""
        return np.vstack([np.hstack([ring, np.roll(ring, -1, 0)]) for ring in self.rings])

    @cached_property
    def box(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        return (*self.edges[:, :2].min(0).tolist(), *self.edges[:, :2].max(0).tolist())

    def holds(self, points: Floats) -> Mask:
        """Which of `points[..., (lat, lon, alt_m)]` lie inside."""
        from geoatf.conflicts.outline import covers  # numba takes too long to import for `--help`

        west, south, east, north = self.box
        lat, lon, alt_m = points[..., 0], (points[..., 1] - west) % 360 + west, points[..., 2]  # it may run past 180
        inside: Mask = (lat >= south) & (lat <= north) & (lon <= east)
        inside &= (alt_m >= self.floor_m) & (alt_m <= self.ceiling_m)
        inside[inside] = [covers(self.edges, *point) for point in zip(lat[inside], lon[inside], strict=True)]
        return inside


class Feature(NamedTuple):
    areas: list[Area]
    properties: dict[str, Any]  # by `_plain_name`, without those that are null


def _plain_name(name: str) -> str:
    """`Ceiling (feet)` and `ceilingFt` are both `ceiling_ft`."""
    name = "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).lower()))
    for unit, spellings in _SPELLINGS.items():
        name = re.sub(f"_({spellings})$", f"_{unit}", name)
    return name


def _properties(given: dict[str, Any]) -> dict[str, Any]:
    properties: dict[str, Any] = {}
    for name, value in given.items():
        if value not in (None, "") and properties.setdefault(_plain_name(name), value) != value:
            raise ValueError(f"{_plain_name(name)} is given twice")
    return properties


def _refuse_lookalikes(properties: dict[str, Any], name: str) -> None:
    """A limit that is passed over makes an area endless, so a property that may be meant as one is an error."""
    for other in properties:
        misspelt = get_close_matches(other.partition("_")[0], [name], cutoff=0.8)
        if misspelt or re.match(_OTHER_NAMES.get(name, name), other):
            raise ValueError(f"{other!r} is not read: give {name}_ft or {name}_m, or remove it if it is no {name}")


def length_m(properties: dict[str, Any], name: str) -> float | None:
    """A property that is given as `name_ft`, `name_m`, `name_km` or `name_nm`."""
    given = [unit for unit in _UNITS_M if f"{name}_{unit}" in properties]
    if len(given) > 1 or (name in properties and not given):
        raise ValueError(f"give {name} once, with its unit in the name: {name}_ft, {name}_m, {name}_km or {name}_nm")
    if not given:
        _refuse_lookalikes(properties, name)
        return None
    if not math.isfinite(value := float(properties[f"{name}_{given[0]}"])):
        raise ValueError(f"{name}_{given[0]} is {value}")
    return value * _UNITS_M[given[0]]


def _corners(positions: Any) -> Floats:
    corners = np.array([position[:2] for position in positions], np.float64)
    if corners.shape[1:] != (2,) or not (np.abs(corners) <= [360, 90]).all():
        raise ValueError("each position must be [longitude, latitude] in degrees")
    return corners


def _unwrapped(ring: Floats) -> Floats:
    """A ring that crosses the date line, as from 179.9 to -179.9, with its longitudes running on past 180."""
    steps_deg = np.diff(ring[:, 0], append=ring[0, 0])
    spans_deg = np.abs(steps_deg)
    long = (spans_deg > 180) & (spans_deg < 360)  # an edge of 360 goes round the world
    if not long.any():
        return ring
    turns = np.cumsum(np.sign(steps_deg) * (spans_deg > 180))
    if turns[-1] or (spans_deg[long] <= _SURELY_CROSSING_DEG).any():
        raise ValueError(
            f"an edge spans {spans_deg[long].min():g} degrees of longitude, and could go either way round: "
            "add a corner on it, and let longitudes run on past 180"
        )
    return np.column_stack([ring[:, 0] - 360 * np.roll(turns, 1), ring[:, 1]])


def _polygon(rings: Any) -> Polygon:
    if not rings or min(map(len, rings)) < 3:
        raise ValueError("a ring needs three or more corners, each [longitude, latitude]")
    outline, *holes = (_unwrapped(_corners(ring)) for ring in rings)
    middle_deg = (outline[:, 0].min() + outline[:, 0].max()) / 2
    return [outline, *(hole + np.array([360 * round((middle_deg - hole[:, 0].mean()) / 360), 0]) for hole in holes)]


def _circle(centre: Any, properties: dict[str, Any]) -> Polygon:
    from pyproj import Geod

    radius_m = length_m(properties, "radius")
    if radius_m is None or not 0 < radius_m <= _LARGEST_RADIUS_M:
        raise ValueError("a 'Point' needs a radius_m, radius_km or radius_nm, above 0 and up to 1,000 km")
    ((lon, lat),) = _corners([centre])
    bearings_deg, each = np.linspace(360, 0, _CIRCLE_CORNERS + 1), np.ones(_CIRCLE_CORNERS + 1)
    lons, lats, _ = Geod(ellps="WGS84").fwd(lon * each, lat * each, bearings_deg, radius_m * each)
    east_deg = (lons - lon + 180) % 360 - 180
    if np.abs(east_deg).max() > 90:
        raise ValueError("a circle may not hold a pole: give a polygon")
    return [np.column_stack([lon + east_deg, lats])]


def _polygons(geometry: Any, properties: dict[str, Any]) -> list[Polygon]:
    match geometry:
        case {"type": "GeometryCollection", "geometries": parts}:
            return [polygon for part in parts for polygon in _polygons(part, properties)]
        case {"type": "Polygon", "coordinates": rings}:
            return [_polygon(rings)]
        case {"type": "MultiPolygon", "coordinates": polygons}:
            return list(map(_polygon, polygons))
        case {"type": "Point", "coordinates": centre}:
            return [_circle(centre, properties)]
        case {"type": str(kind)}:
            raise ValueError(f"found a {kind[:30]!r} where a Polygon, MultiPolygon or Point with coordinates should be")
    raise ValueError("it is not GeoJSON")


def _features(node: Any) -> Iterator[Feature]:
    match node:
        case {"type": "FeatureCollection", "features": parts}:
            for part in parts:
                yield from _features(part)
        case {"type": "Feature", "geometry": geometry}:
            properties = _properties(dict(node.get("properties") or {}))
            floor_m, ceiling_m = length_m(properties, "floor"), length_m(properties, "ceiling")
            floor_m, ceiling_m = -math.inf if floor_m is None else floor_m, math.inf if ceiling_m is None else ceiling_m
            if floor_m >= ceiling_m:
                raise ValueError("floor_ft must be below ceiling_ft")
            if geometry and (polygons := _polygons(geometry, properties)):
                yield Feature([Area(rings, floor_m, ceiling_m) for rings in polygons], properties)
        case _:
            yield from _features({"type": "Feature", "geometry": node or "nothing"})


def read_features(path: Path, make: Callable[[Feature], Made]) -> list[Made]:
    """What `make` makes of each feature of a GeoJSON file. It may refuse one with a ValueError."""
    made: list[Made] = []
    try:
        with path.open("rb") as file:
            if len(content := file.read(_LARGEST_FILE_BYTES + 1)) > _LARGEST_FILE_BYTES:
                raise ValueError(f"it is over {_LARGEST_FILE_BYTES >> 20} MiB")
        for feature in _features(json.loads(content)):
            made.append(make(feature))
    except (OSError, ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise GeoATFError(f"cannot read {path}{f', feature {len(made) + 1}' if made else ''}: {error}") from None
    return made


def read_areas(path: Path) -> tuple[Area, ...]:
    """The polygons and circles of a GeoJSON file. Their floors and ceilings are pressure altitudes."""
    return tuple(area for areas in read_features(path, lambda feature: feature.areas) for area in areas)
