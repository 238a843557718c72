"""What kind of place each point of a path is in."""

from enum import IntEnum
from functools import cache

import numpy as np

from geoatf import geodesy, ground
from geoatf.compiled import kernel
from geoatf.conflicts.rules import Rules
from geoatf.units import FOOT_M, NAUTICAL_MILE_M, Floats, Ints, Mask

LOW_M = 5000 * FOOT_M

_AIRFIELD_M, _AIRFIELD_HEIGHT_M = 4.2 * NAUTICAL_MILE_M, 2000 * FOOT_M  # DO-365B's terminal area
_APPROACH_M = 15 * NAUTICAL_MILE_M
_APRON_M, _APRON_HEIGHT_M = 2000.0, 200 * FOOT_M
_HIGHEST_FIELD_M = 4500.0


class Airspace(IntEnum):
    """Bits, of which a point may have several."""

    LOW = 1  # within 5,000 ft of the nearby airfield's elevation, or of the sea
    BELOW_FLOOR = 2  # no controller separates it here
    APPROACH = 4  # within 15 NM and 5,000 ft of an airfield
    AIRFIELD = 8  # within 4.2 NM and 2,000 ft of one
    IGNORED = 16  # in an area that the user ignores, or taxiing
    LANDED = 32  # the path has come down to the airfield's elevation, below which no forecast goes
    APRON = 64  # within 2 km and 200 ft of an airfield


@cache
def _airfields() -> Floats:
    """[n, (x, y, z, elevation_m)], from south to north."""
    fields = ground.airfields()
    fields = fields[fields[:, 0].argsort()]
    return np.column_stack([geodesy.to_ecef(fields * [1, 1, 0]), fields[:, 2]])


@kernel
def _near_airfields(points: Floats, fields: Floats) -> Ints:
    airspace = np.zeros(points.shape[:2], np.uint8)
    for path in range(len(points)):
        x, y, z, alt_m = points[path, :, 0], points[path, :, 1], points[path, :, 2], points[path, :, 3]
        if alt_m.min() > _HIGHEST_FIELD_M + LOW_M:
            continue
        reach_m = _APPROACH_M + np.sqrt(((x - x[0]) ** 2 + (y - y[0]) ** 2 + (z - z[0]) ** 2).max())
        first, last = np.searchsorted(fields[:, 2], (z.min() - _APPROACH_M, z.max() + _APPROACH_M))
        for field in range(first, last):
            if max(abs(fields[field, 0] - x[0]), abs(fields[field, 1] - y[0])) > reach_m:
                continue
            for k in range(len(x)):
                away_m2 = (
                    (fields[field, 0] - x[k]) ** 2 + (fields[field, 1] - y[k]) ** 2 + (fields[field, 2] - z[k]) ** 2
                )
                height_m = alt_m[k] - fields[field, 3]
                if away_m2 <= _APPROACH_M**2 and height_m <= LOW_M:
                    airspace[path, k] |= Airspace.APPROACH.value
                if away_m2 <= _AIRFIELD_M**2 and height_m <= _AIRFIELD_HEIGHT_M:
                    airspace[path, k] |= Airspace.AIRFIELD.value
                if away_m2 <= _APRON_M**2 and height_m <= _APRON_HEIGHT_M:
                    airspace[path, k] |= Airspace.APRON.value
    return airspace


def airspace_of(points: Floats, earth_centred: Floats, too_slow_to_fly: Mask, rules: Rules) -> Ints:
    """For paths `[n, point, (lat, lon, alt_m)]`, given also as `[n, point, (x, y, z, alt_m)]`."""
    alt_m, field_m = points[..., 2], ground.field_alt_m(points)
    airspace = _near_airfields(earth_centred, _airfields())
    airspace[alt_m - field_m < LOW_M] |= Airspace.LOW.value
    airspace[alt_m - field_m < rules.floor_ft * FOOT_M] |= Airspace.BELOW_FLOOR.value
    airspace[(alt_m <= field_m[:, :1] + 1) & (alt_m < alt_m[:, :1] - 1)] |= Airspace.LANDED.value
    # Many light aircraft send airborne positions while they taxi.
    airspace[too_slow_to_fly & (airspace[:, 0] & Airspace.APRON.value != 0)] |= Airspace.IGNORED.value
    for area in rules.ignore:
        airspace[area.holds(points)] |= Airspace.IGNORED.value
    return airspace
