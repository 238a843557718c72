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
        ("row", "i8"),
        ("address", "u4"),
        ("ready", "?"),
        ("callsign", "S8"),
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
