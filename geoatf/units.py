"""Units, the forecast's time grid, and array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FOOT_M = 0.3048
NAUTICAL_MILE_M = 1852.0
KNOT_MPS = NAUTICAL_MILE_M / 3600
FOOT_PER_MINUTE_MPS = FOOT_M / 60

STEP_S = 15
STEPS = 16  # both the points of a history and those of a forecast
ALTERNATIVES = 4  # the most paths that a forecast has beside its best guess
AHEAD_S = STEP_S * np.arange(1.0, STEPS + 1)
SIGMAS_IN_BOUND90 = 1.645  # of a normal error

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
