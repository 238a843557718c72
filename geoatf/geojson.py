"""Messages as GeoJSON features (RFC 7946). A position is `[lon, lat, alt_m]`, with pressure altitude."""

from itertools import pairwise
from typing import Any

import msgspec

from geoatf.messages import Alert, Forecast, Path, ZoneEvent, ZoneOutline

Feature = dict[str, Any]
_Position = tuple[float, float, float]


def _feature(geometry: str, coordinates: Any, properties: dict[str, Any]) -> Feature:
    return {"type": "Feature", "geometry": {"type": geometry, "coordinates": coordinates}, "properties": properties}


def _fields(message: msgspec.Struct, *but: str) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(message).items() if name not in but}


def _cut_at_date_line(positions: list[_Position]) -> list[list[_Position]]:
    """Left whole, a path across the date line would be drawn right round the world."""
    parts = [[positions[0]]]
    for (lon, lat, alt_m), (next_lon, next_lat, next_alt_m) in pairwise(positions):
        if abs(next_lon - lon) > 180:
            edge = 180.0 if lon > 0 else -180.0
            share = (edge - lon) / (next_lon + 2 * edge - lon or 1)
            crossing = lat + share * (next_lat - lat), alt_m + share * (next_alt_m - alt_m)
            parts[-1].append((edge, *crossing))
            parts.append([(-edge, *crossing)])
        parts[-1].append((next_lon, next_lat, next_alt_m))
    return parts


def _path_feature(forecast: Forecast, path: Path, properties: dict[str, Any]) -> Feature:
    positions = [(forecast.lon, forecast.lat, forecast.alt_m), *zip(path.lon, path.lat, path.alt_m, strict=True)]
    if max(forecast.lon, *path.lon) - min(forecast.lon, *path.lon) > 180:
        return _feature("MultiLineString", _cut_at_date_line(positions), properties)
    return _feature("LineString", positions, properties)


def forecast_features(forecast: Forecast) -> list[Feature]:
    """One for each path, from the anchor on. `rank` is 0 for the best guess, which alone has `bound90`."""
    fields = _fields(forecast, "v", "path", "bound90", "alternatives")
    rest = round(max(1 - sum(each.probability for each in forecast.alternatives), 0.0), 6)
    bounds = forecast.bound90 and _fields(forecast.bound90)
    return [_path_feature(forecast, forecast.path, fields | {"rank": 0, "probability": rest, "bound90": bounds})] + [
        _path_feature(forecast, each.path, fields | {"rank": rank, "probability": each.probability, "bound90": None})
        for rank, each in enumerate(forecast.alternatives, 1)
    ]


def point_feature(message: Alert | ZoneEvent) -> Feature:
    """An alert at its closest point, or a zone event at its aircraft."""
    properties = msgspec.to_builtins(_fields(message, "v"))
    return _feature("Point", (message.lon, message.lat, message.alt_m), properties)


def zone_feature(zone: ZoneOutline) -> Feature:
    return _feature("MultiPolygon", zone.polygons, _fields(zone, "polygons"))
