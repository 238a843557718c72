"""Each track's latest report of each kind, kept undecoded."""

import numpy as np

from geoatf.reports import Kind

MAX_GAP_S = 100  # a longer silence ends a track
NEVER_MS = -(1 << 62)
NO_KEY = NO_PAYLOAD = -1

LATEST = np.dtype(
    [
        ("key", "i8"),  # the partition and the address, while the index may point here
        ("heard_ms", "i8"),
        ("due_ms", "i8"),  # the first position from this time on is tried as an anchor
        ("time_ms", "i8", len(Kind)),
        ("payload", "i8", len(Kind)),  # a frame's 56 bits
        # The last velocity up to three seconds before `due_ms`: a frame's payload, or else a state vector's values
        ("earlier_ms", "i8"),
        ("earlier_payload", "i8"),
        ("earlier_velocity", "f4", 3),
        ("state_alt_m", "f4"),
    ]
)
UNHEARD = np.array((NO_KEY, 0, NEVER_MS, NEVER_MS, NO_PAYLOAD, NEVER_MS, NO_PAYLOAD, 0, 0), LATEST)
