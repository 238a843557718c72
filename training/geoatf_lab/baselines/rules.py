"""Forecasts that learn nothing. Each gives `[n, 16, (east_m, north_m, up_m)]`."""

import numpy as np

from geoatf import geodesy
from geoatf.units import AHEAD_S, STEP_S, STEPS, Floats
from geoatf_lab.data.dataset import Examples


def _legs_m(examples: Examples) -> Floats:
    """The last two steps of the history."""
    return np.diff(geodesy.to_chart(examples.anchor[:, None], examples.inputs[0][:, -3:]), axis=1)


def reckon_reported(examples: Examples) -> Floats:
    """Dead reckoning as it is served."""
    return examples.reckoned_mps[:, None] * AHEAD_S[:, None]


def reckon_positions(examples: Examples) -> Floats:
    return _legs_m(examples)[:, -1:] / STEP_S * AHEAD_S[:, None]


def constant_turn(examples: Examples) -> Floats:
    """Each step is the one before, turned as much as the last observed step was."""
    legs_m = _legs_m(examples)
    before_rad, last_rad = np.arctan2(legs_m[..., 0], legs_m[..., 1]).T
    angles_rad = (before_rad - last_rad)[:, None] * np.arange(1, STEPS + 1)
    return geodesy.turn(legs_m[:, -1:].repeat(STEPS, 1), angles_rad).cumsum(1)


RULES = {
    "constant-turn": constant_turn,
    "dead-reckoning-positions": reckon_positions,
    "dead-reckoning": reckon_reported,
}
