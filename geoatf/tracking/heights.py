"""Pressure altitude for aircraft that give only a GNSS height, from the difference that their neighbours broadcast.

That difference, the *excess* of GNSS height over pressure altitude, follows the weather and grows with height. The sky
is cut into cells of one degree and four layers, and each keeps the last excess of an even minute and of an odd one.
A fifth layer keeps the excess at sea level that altimeter settings imply.
"""

from math import sqrt

from geoatf import atmosphere
from geoatf.compiled import helper
from geoatf.tracking.records import Record, Table

LARGEST_EXCESS_M = 1_500.0  # beyond any weather
_NEIGHBOUR_AGE_MS = 1_800_000
_OWN_SIGMA_M = 15.0
_SIGMA_PER_CELL_M = 20.0  # a steep gradient of pressure
_SIGMA_PER_M = 0.04  # of height between the two: air that is 10 degrees off the standard
_UNKNOWN_SIGMA_M = 120.0  # the pressure at sea level, and the geoid
_SETTING_SIGMA_M = 35.0  # a setting says nothing of the geoid, and may be stale or that of another airfield
_SETTINGS_LAYER = 4
_SETTINGS_BELOW_M = 3_000  # higher up, the setting is the standard one or that of a far-off airfield
_LOWEST_HPA, _HIGHEST_HPA = 920, 1070


@helper
def excess_by_setting_m(qnh_hpa: float, alt_m: float) -> float:
    """Height above sea level less pressure altitude, or 0 if this setting says nothing of the local weather."""
    if alt_m <= _SETTINGS_BELOW_M and _LOWEST_HPA < qnh_hpa < _HIGHEST_HPA:
        return -float(atmosphere.setting_offset_m(qnh_hpa))
    return 0.0


@helper
def note(cells: Table, fix: Record, qnh_hpa: float) -> None:
    """Keep the excess of an aircraft that gives both heights, or else what its altimeter setting implies."""
    if abs(fix.gnss_excess_m) < LARGEST_EXCESS_M:
        layer = min(int(sqrt(max(fix.alt_m, 0.0) / 900)), _SETTINGS_LAYER - 1)  # from 0, 900, 3,600 and 8,100 m up
        excess_m, alt_m = fix.gnss_excess_m, fix.alt_m
    else:
        layer, excess_m, alt_m = _SETTINGS_LAYER, excess_by_setting_m(qnh_hpa, fix.alt_m), 0.0
        if not excess_m:
            return
    cell = cells[int(fix.lat + 91), int(fix.lon + 180) % 360, layer, fix.time_ms // 60_000 % 2]
    cell.time_ms, cell.excess_m, cell.alt_m = fix.time_ms, excess_m, alt_m


@helper
def estimate(cells: Table, fix: Record) -> tuple[float, float]:
    """The excess at a fix and its standard deviation: the aircraft's own, or else from the nine cells around it."""
    if abs(fix.gnss_excess_m) < LARGEST_EXCESS_M:
        return fix.gnss_excess_m, _OWN_SIGMA_M
    count, weights, total_m, total_m2 = 0, 0.0, 0.0, 0.0
    for number in range(9 * 2 * cells.shape[2]):
        north, east, minute, layer = number % 3 - 1, number // 3 % 3 - 1, number // 9 % 2, number // 18
        cell = cells[int(fix.lat + 91) + north, (int(fix.lon + 180) + east) % 360, layer, minute]
        if cell.time_ms and 0 <= fix.time_ms - cell.time_ms <= _NEIGHBOUR_AGE_MS:
            sigma_m = _OWN_SIGMA_M + _SIGMA_PER_CELL_M * (0.5 + abs(north) + abs(east))
            sigma_m += _SIGMA_PER_M * abs(cell.alt_m - fix.alt_m) + _SETTING_SIGMA_M * (layer == _SETTINGS_LAYER)
            # The fourth power lets one near neighbour outweigh a sky full of airliners.
            weight = 1 / (sigma_m * sigma_m * sigma_m * sigma_m)
            count, weights, total_m = count + 1, weights + weight, total_m + weight * cell.excess_m
            total_m2 += weight * (cell.excess_m * cell.excess_m + sigma_m * sigma_m)
    unknown_m = _UNKNOWN_SIGMA_M + _SIGMA_PER_M * max(fix.alt_m, 0.0)
    if count:
        excess_m = total_m / weights
        sigma_m = sqrt(total_m2 / weights - excess_m * excess_m)
        if sigma_m < unknown_m:
            return excess_m, sigma_m
    return 0.0, unknown_m
