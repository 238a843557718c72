"""What the tracker gives out: a trail at each anchor, and the samples that workers share."""

from enum import IntEnum
from typing import NewType

import numpy as np

from geoatf.messages import SAMPLE, Samples
from geoatf.rows import Rows, as_rows
from geoatf.units import STEPS


class Column(IntEnum):
    """The values of one sample. All from SPEED on are as reported, or NaN."""

    TIME_S = 0
    LAT = 1
    LON = 2
    ALT_M = 3
    SPEED_MPS = 4
    TRACK_DEG = 5
    VERTICAL_RATE_MPS = 6
    SELECTED_ALT_M = 7
    # How speed, track and vertical rate changed in the last few seconds
    ACCELERATION_MPS2 = 8
    TURN_DEG_PER_S = 9
    VERTICAL_ACCELERATION_MPS2 = 10


POINT = slice(Column.LAT, Column.ALT_M + 1)
# An anchor may come at any time in its 15 s, so one more sample than a history has is sure to span it.
TRAIL_SAMPLES = STEPS + 1

TRAIL = np.dtype(
    [
        ("time_ms", "i8"),
        ("row", "i8"),  # of the anchor, in the batch of reports that was tracked
        ("callsign", "S8"),
        ("address", "u4"),
        ("squawk", "S4"),
        ("category", "S2"),
        ("source", "u1"),
        ("ready", "?"),  # the track is confirmed, so this anchor gets a forecast
        ("sound", "?"),  # it may teach memory and calibration
        ("alt_from_gnss", "?"),  # its pressure altitudes are estimated from GNSS heights
        ("gnss_alt_m", "f4"),
        ("selected_alt_m", "f4"),  # as set in the autopilot, against `qnh_hpa`
        ("qnh_hpa", "f4"),
        # How much less sure the anchor is than one of good ADS-B: a standard deviation on each axis
        ("position_sigma_m", "f4"),
        ("velocity_sigma_mps", "f4"),
        ("alt_sigma_m", "f4"),
        ("samples", "f8", (TRAIL_SAMPLES, len(Column))),  # oldest first, NaN before the track began
    ],
    align=True,
)
Trails = NewType("Trails", Rows)


def samples(trails: Trails) -> Samples:
    """The newest sample of each trail."""
    newest, before = trails["samples"][:, -1], trails["samples"][:, -2]
    result = np.empty(len(trails), SAMPLE)
    for name in ("time_ms", "address", "callsign"):
        result[name] = trails[name]
    for name in ("lat", "lon", "alt_m", "speed_mps"):
        result[name] = newest[:, Column[name.upper()]]
    result["since_ms"] = np.fmax(np.rint(1000 * (newest[:, Column.TIME_S] - before[:, Column.TIME_S])), 0)
    return Samples(as_rows(result))
