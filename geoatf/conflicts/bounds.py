"""Bounds for a forecast that has none, so that every alert has a probability."""

import numpy as np

from geoatf.messages import Bounds, Forecast
from geoatf.units import AHEAD_S, FOOT_M, KNOT_MPS

LEVEL_MPS = 1.5  # 300 ft/min: an aircraft that climbs or descends more slowly is in level flight
FITTED_AT_S = (15, 60, 120, 240)

_SLOW_MPS, _HIGH_M = 130 * KNOT_MPS, 20_000 * FOOT_M
# Dead reckoning's 90% errors along, across and in altitude, as `geoatf-lab encounters --fit-bounds` prints them
_FITTED_M = {
    ("slow", "level"): ((40, 500, 2000, 7000), (100, 1000, 3000, 6000), (20, 80, 160, 300)),
    ("slow", "not level"): ((40, 500, 2000, 7000), (100, 1000, 3000, 6000), (20, 80, 160, 300)),
    ("low", "level"): ((40, 500, 2000, 7000), (100, 1000, 3000, 6000), (20, 80, 160, 300)),
    ("low", "not level"): ((40, 500, 2000, 7000), (100, 1000, 3000, 6000), (20, 80, 160, 300)),
    ("high", "level"): ((40, 200, 300, 700), (30, 200, 700, 3000), (10, 10, 10, 30)),
    ("high", "not level"): ((40, 200, 600, 2000), (30, 400, 1500, 6000), (20, 150, 400, 1000)),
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
