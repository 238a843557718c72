"""Zones, from GeoJSON."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from geoatf import geodesy, ground
from geoatf.conflicts.areas import Area, Feature, length_m, read_features
from geoatf.errors import GeoATFError
from geoatf.messages import ZoneOutline
from geoatf.units import FOOT_M, Floats

Reference = Literal["sea", "field", "standard"]

_FIELD_WITHIN_M = 5_000
_OUTLINE_CORNERS, _OUTLINE_BYTES = 10_000, 400_000  # of all zones together


@dataclass(frozen=True, eq=False)
class Zone:
    """Its areas' floors and ceilings are above sea level, or pressure altitudes where `reference` is `standard`."""

    name: str
    areas: list[Area]
    reference: Reference
    elevation_m: float  # of what the user measured them from


def _field_elevation_m(feature: Feature) -> float:
    if (given_m := length_m(feature.properties, "elevation")) is not None:
        return given_m
    west, south, east, north = feature.areas[0].box
    offsets_m = geodesy.to_chart(np.array([(south + north) / 2, (west + east) / 2, 0]), ground.airfields())
    distances_m = np.hypot(offsets_m[:, 0], offsets_m[:, 1])
    if distances_m.min() > _FIELD_WITHIN_M:
        raise ValueError("no known airfield is within 5 km of the zone's middle, so give the ground's elevation_ft")
    return float(ground.airfields()[distances_m.argmin(), 2])


def _zone(feature: Feature) -> Zone:
    has_elevation = length_m(feature.properties, "elevation") is not None
    reference = str(feature.properties.get("reference", "field" if has_elevation else "sea")).lower()
    known: dict[str, Reference] = {
        "sea": "sea",
        "amsl": "sea",
        "field": "field",
        "agl": "field",
        "standard": "standard",
    }
    if reference not in known:
        raise ValueError(f"reference must be sea, field or standard, not {reference[:30]!r}")
    elevation_m = _field_elevation_m(feature) if known[reference] == "field" else 0.0
    # A floor of 0 is the ground, and an aircraft just above the ground may well seem to be below it.
    areas = [
        Area(area.rings, area.floor_m + elevation_m if area.floor_m else -math.inf, area.ceiling_m + elevation_m)
        for area in feature.areas
    ]
    name = "".join(filter(str.isprintable, str(feature.properties.get("name", ""))[:100]))
    return Zone(name, areas, known[reference], elevation_m)


def read_zones(path: Path | str) -> list[Zone]:
    """A zone for each feature. One with no name, or with an earlier one's, gets its number in the file."""
    zones: dict[str, Zone] = {}
    for number, zone in enumerate(read_features(Path(path), _zone), 1):
        name = zone.name or f"zone {number}"
        while name in zones:
            name = f"{name} ({number})"
        zones[name] = replace(zone, name=name)
    if not zones:
        raise GeoATFError(f"{path} holds no zone")
    return list(zones.values())


def outlines(zones: list[Zone]) -> list[ZoneOutline]:
    """The zones for drawing, within the size of a message: corners are left out first, and then the last zones."""
    corners = sum(len(area.edges) for zone in zones for area in zone.areas)
    step = max(math.ceil(corners / _OUTLINE_CORNERS), 1)

    def thinned(ring: Floats) -> list[tuple[float, float]]:
        kept = ring[:: max(min(step, len(ring) // 8), 1)].round(5).tolist()
        return [(lon, lat) for lon, lat in (kept if kept[0] == kept[-1] else [*kept, kept[0]])]

    def height_ft(zone: Zone, alt_m: float) -> float | None:
        return round((alt_m - zone.elevation_m) / FOOT_M) if math.isfinite(alt_m) else None

    drawn = [
        ZoneOutline(
            zone.name,
            [list(map(thinned, area.rings)) for area in zone.areas],
            height_ft(zone, zone.areas[0].floor_m),
            height_ft(zone, zone.areas[0].ceiling_m),
            zone.reference,
        )
        for zone in zones
    ]
    sizes = np.cumsum([len(msgspec.json.encode(outline)) for outline in drawn])
    return drawn[: np.searchsorted(sizes, _OUTLINE_BYTES)]
