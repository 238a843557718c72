"""A pass: what an earlier aircraft did from the place where this one is now."""

import numpy as np

from geoatf.units import STEPS

PASSES = 12
PAST_STEPS = (-12, -5, -2)

# Points are (right_m, ahead_m, up_m) from this aircraft's anchor. Step 0 is when the earlier one came abeam of the
# anchor, and its steps are stretched so that it starts at this aircraft's speed.
PASS = np.dtype(
    [
        ("points_m", "f4", (len(PAST_STEPS) + 1 + STEPS, 3)),  # at PAST_STEPS, at step 0, and at steps 1 to 16
        ("velocity_mps", "f4", 3),  # at step 0
        ("age_s", "f4"),  # 0 where there is no pass
        ("known_steps", "f4"),  # after these it is taken to run straight and level
        ("pace", "f4"),  # its speed over this aircraft's
        ("same_aircraft", "?"),
        ("same_airline", "?"),
        ("same_callsign", "?"),
        ("ended", "?"),  # its track ended within the 16 steps, rather than being still under way
    ]
)
ABEAM = len(PAST_STEPS)  # step 0's row of `points_m`
