"""What the tracker keeps, as NumPy records, which compiled code reads and writes by name.

A *track* is one address at one time. Its *fixes* (positions with their times) form up to two *chains*, each of which
one aircraft could have flown. The *leader* is the chain that is forecast. The *rival* collects what does not fit the
leader, and takes its place if it proves the better of the two.

Horizontal vectors are complex numbers, north + east * 1j, so that a vector's angle is its compass bearing.
Texts are held as integers with the same bytes, and 0 is an empty one.
"""

from enum import IntEnum, auto
from typing import Any

import numpy as np

from geoatf.reports import Kind
from geoatf.tracking.trails import TRAIL_SAMPLES

Record = Any  # one row of a table of these
Table = Any

MAX_GAP_MS = 100_000  # a longer silence ends a track
NEVER_MS = -(1 << 61)
NO_KEY = -1
HOVER_MPS = 5.0  # an aircraft that reports more cannot be in one place twice
ON_CLOCK, OFF_CLOCK = 0, 1  # see `frames` in TRACK


class Reason(IntEnum):
    """Why a report was dropped, or an anchor got no forecast. All are in docs/tracking.md."""

    NONE = 0
    REPEATED_OR_LATE = auto()
    WILD_TIME = auto()
    WILD_POSITION = auto()
    WILD_ALTITUDE = auto()
    WILD_VELOCITY = auto()
    UNPAIRED_POSITION = auto()
    LONE_POSITION = auto()
    NO_POSITION = auto()
    NO_ALTITUDE = auto()
    FROZEN_POSITION = auto()
    WORSE_SOURCE = auto()
    ON_GROUND = auto()
    VEHICLE = auto()
    IMPOSSIBLE_TRACK = auto()
    TOO_MANY_AIRCRAFT = auto()


def _record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


# As the aircraft reports it. What it does not say is NaN.
VELOCITY = _record(time_ms="i8", speed_mps="f8", track_deg="f8", vertical_rate_mps="f8")

FIX = _record(
    time_ms="i8",
    lat="f8",
    lon="f8",
    alt_m="f8",  # a GNSS height if `from_gnss`
    gnss_excess_m="f8",  # GNSS height less pressure altitude, or NaN
    velocity=VELOCITY,
    # The way here from the last fix of the chain that is being tried, and half the turn of the meridians on that way
    moved_m="c16",
    half_turn="c16",
    kind="u1",
    source="u1",
    nic="i1",
    from_gnss="?",
    repeated="?",  # it is a frame with the same position as the one before of its parity
)

# A Kalman filter of constant velocity, whose variances hold for each horizontal axis
MOTION = _record(
    offset_m="c16",  # the filtered position less the last fix
    velocity_mps="c16",
    position_variance="f8",
    covariance="f8",
    velocity_variance="f8",
    climb_mps="f8",
    interval_s="f8",  # the usual time between fixes
    # The noise of the fixes, and what measuring it needs: the last leg, and how far the fix before it stuck out
    along_variance="f8",
    cross_variance="f8",
    leg_m="c16",
    leg_s="f8",
    kink_m="c16",
)

# A fix that was due. The names are those of `trails.Column`.
SAMPLE = _record(
    time_ms="i8",
    lat="f8",
    lon="f8",
    alt_m="f4",
    speed_mps="f4",
    track_deg="f4",
    vertical_rate_mps="f4",
    selected_alt_m="f4",
    acceleration_mps2="f4",
    turn_deg_per_s="f4",
    vertical_acceleration_mps2="f4",
    from_gnss="?",
)

# What an aircraft says of itself. `selected_alt_m` is as set in the autopilot.
IDENTITY = _record(callsign="u8", squawk="u4", category="u2", selected_alt_m="f4", qnh_hpa="f4")

CHAIN = _record(
    fixes="i4",  # 0 for a chain that is not in use
    smooth_changes="i4",  # until it is confirmed: changes between even and odd frames since it last zigzagged
    paired="?",  # its place on the globe does not rest on one pair of frames
    confirmed="?",
    fault="u1",  # the `Reason` why it cannot be an aircraft in flight, if any
    first_ms="i8",
    due_ms="i8",  # the first fix from this time on becomes a sample
    last=FIX,
    motion=MOTION,
    earlier=VELOCITY,  # from a few seconds before the next sample
    # The last fix of each kind (even frame, odd frame, state vector), with its place as lat + lon * 1j
    kind_ms=("i8", 3),
    kind_place=("c16", 3),
    identity=IDENTITY,
    overlaps="i4",  # of a rival: how often it went on after a fix of the leader
    sampled="i4",  # how many samples it has had; sample n is at n % TRAIL_SAMPLES
    samples=(SAMPLE, TRAIL_SAMPLES),
)

FRAME = _record(time_ms="i8", payload="i8")

# What most reports need comes first, so that they touch little memory.
TRACK = _record(
    key="i8",  # the partition and the address
    heard_ms="i8",  # the time of its last report
    arrival="i8",  # the number of that report, counted over all tracks
    clock_ms="i8",  # the time of the leader's last fix
    disputed_ms="i8",  # `clock_ms` when the leader last refused a fix
    best_ms="i8",  # when a fix of `best_rank` last came
    calm_until_ms="i8",  # until then, a position frame that is close to the last of its parity is passed over
    last_positions=("i8", 2),
    next="i4",  # the next track in the same bucket of the index, or the next free one. Row 0 stands for none.
    leader="i4",  # rows of the table of chains
    rival="i4",
    reports="i4",  # since `counted_ms`
    best_rank="i2",
    interrupted="?",  # since its last report, its address has started a track at another time
    lead="i1",  # the rival's points against the leader
    # The latest frame of each kind. A frame whose time is far from `clock_ms` is kept apart, so that a receiver
    # with a wrong clock cannot overwrite what a good one sent.
    frames=(FRAME, (2, len(Kind))),
    refused_ms="i8",  # the first fix that the leader refused since it last took one
    fast_ms="i8",  # when this address last flew at a jet's speed
    # To compare it with the other track of its address
    twin="i4",
    reports_per_s="f4",
    counted_ms="i8",  # when `reports_per_s` was last worked out
    counted_arrival="i8",
    echo="?",  # see `index.is_echo`
)

# The GNSS excess that an aircraft last broadcast, or that its altimeter setting implies, in one cell of the sky
EXCESS = _record(time_ms="i8", excess_m="f4", alt_m="f4")

# One row for a whole tracker
TOTALS = _record(
    arrivals="i8",
    tracks="i8",  # rows of each table that have ever been used, with row 0
    chains="i8",
    free="i8",  # the first free track
    full_until="i8",  # no room could be made, and new addresses are refused until this arrival
    dropped=("i8", len(Reason)),
)


def with_numbers(dtype: np.dtype[np.void]) -> np.dtype[np.void]:
    """A view of reports or trails in which each text is an integer."""
    fields = {
        name: (f"u{each.itemsize}" if each.kind == "S" else each, offset)
        for name, (each, offset, *_) in (dtype.fields or {}).items()
    }
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize})
