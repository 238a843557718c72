"""Bounds for a forecast that has none, so that every alert has a probability."""

import numpy as np

from geoatf.messages import Bounds, Forecast
from geoatf.units import AHEAD_S, FOOT_M, KNOT_MPS

LEVEL_MPS = 1.5  # 300 ft/min: an aircraft that climbs or descends more slowly is in level flight
FITTED_AT_S = (15, 60, 120, 240)

_SLOW_MPS, _HIGH_M = 130 * KNOT_MPS, 20_000 * FOOT_M
# Dead reckoning's 90% errors along, across and in altitude, as `geoatf-lab encounters --fit-bounds` prints them
_FITTED_M = {
    ("high", "level"): ((205, 295, 571, 1717), (58, 710, 2896, 9576), (5, 20, 40, 94)),
    ("high", "not level"): ((105, 377, 1200, 4507), (43, 651, 2529, 7632), (35, 223, 533, 1257)),
    ("low", "level"): ((86, 860, 3606, 13926), (145, 1907, 5374, 12989), (20, 154, 451, 962)),
    ("low", "not level"): ((101, 1010, 4141, 19101), (154, 2230, 7258, 18337), (44, 277, 643, 1318)),
    ("slow", "level"): ((175, 2248, 6378, 14451), (374, 1871, 3368, 5020), (35, 152, 291, 342)),
    ("slow", "not level"): ((237, 2856, 7537, 14280), (463, 2107, 3915, 3892), (49, 193, 469, 1097)),
}


def phase_of(forecast: Forecast) -> tuple[str, str]:
    """The kind of flight, which decides how far a straight line strays."""
    band = "slow" if forecast.speed_mps < _SLOW_MPS else "low" if forecast.alt_m < _HIGH_M else "high"
    return band, "level" if abs(forecast.vertical_rate_mps) < LEVEL_MPS else "not level"


def _at_every_step(fitted_m: tuple[int, ...]) -> list[float]:
    """Errors grow as a power of time."""
    steps_m: list[float] = np.exp(np.interp(np.log(AHEAD_S), np.log(FITTED_AT_S), np.log(fitted_m))).tolist()
    return steps_m


_BOUNDS = {phase: Bounds(*map(_at_every_step, axes_m)) for phase, axes_m in _FITTED_M.items()}


def fitted_bound90(forecast: Forecast) -> Bounds:
    return _BOUNDS[phase_of(forecast)]
