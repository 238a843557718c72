"""The inputs of `geoatf-flow`, by name. Axes are (right, ahead, up) along the aircraft's course; no position goes in.

A velocity is given as its difference from the aircraft's present one, over a telling difference: `unit_mps` over the
ground, and `CLIMB_UNIT_MPS` upwards. What a feed does not report is 0, and has a flag that says so.
Features are stored in 16 bits, which halves what training keeps and what a GPU is sent.
"""

from typing import Any

import numpy as np

from geoatf.units import STEPS

ONE = 1024  # a feature's 1.0
CLIMB_UNIT_MPS = 3.0


def unit_mps(speed_mps: Any) -> Any:
    return 5 + speed_mps / 10


def _features(**sizes: int) -> np.dtype[np.void]:
    return np.dtype([(name, "i2", (size,) if size > 1 else ()) for name, size in sizes.items()])


OWN = _features(
    # For each step to come: what levelling off at the selected altitude adds to the climb
    levelling=STEPS,
    # For each point of the history: the velocity of the step that ends there, and what was reported
    moved_right=STEPS,
    moved_ahead=STEPS,
    moved_up=STEPS,
    reported_right=STEPS,
    reported_ahead=STEPS,
    reported_up=STEPS,
    reported_speed=STEPS,
    overshoot=STEPS,  # distance flown beyond what the reported speed accounts for, which shows misdated fixes
    selected_change=STEPS,
    known=STEPS,
    # At the anchor
    speed=1,
    log_speed=1,
    climb=1,
    fine_climb=1,
    is_level=1,
    altitude=1,
    above_fl100=1,
    height=1,
    log_height=1,
    time_to_ground=1,
    # Aircraft level off at whole thousands of feet, and cruise at odd or even ones
    thousands_sin=1,
    thousands_cos=1,
    odd_even_sin=1,
    odd_even_cos=1,
    off_level=1,
    to_selected=1,
    fine_to_selected=1,
    time_to_selected=1,
    acceleration=1,
    turn_right=1,
    fine_turn_right=1,
    vertical_acceleration=1,
    overshoot_in_all=1,
    overshoot_of_late=1,
    timing_noise=1,
    track_age=1,
    has_course=1,
    has_speed=1,
    has_climb=1,
    has_selected=1,
    has_acceleration=1,
    has_turn=1,
)

PASS = _features(
    # For each step to come: its velocity, times the trust that the step deserves
    flew_right=STEPS,
    flew_ahead=STEPS,
    flew_up=STEPS,
    trust=STEPS,  # 1, or little where the step is only run on from the end of its track
    # Where it came abeam, in steps of the unit, and its velocity there
    offset_right=1,
    offset_ahead=1,
    offset_up=1,
    abeam_right=1,
    abeam_ahead=1,
    abeam_up=1,
    # How its way there differed from this aircraft's, from each of `memory.layout.PAST_STEPS`
    came_right=3,
    came_ahead=3,
    came_up=3,
    beside_right=4,  # how far it is from this aircraft's straight line after each minute
    nearest=1,  # a pass that meets that line may be bound for the same waypoint
    converging=1,
    unlikeness=1,
    age=1,
    recent=1,
    spacing=1,  # how far behind another it flew, over how far this aircraft is behind the latest
    pace=1,
    same_aircraft=1,
    same_airline=1,
    same_callsign=1,
    ended=1,
    present=1,
)

MOTION = np.dtype([("course_rad", "f4"), ("speed_mps", "f4"), ("climb_mps", "f4")])


def width(features: np.dtype[np.void]) -> int:
    return features.itemsize // features[0].base.itemsize


def columns(features: np.dtype[np.void], first: str, last: str | None = None) -> slice:
    """Where a feature, or a run of them, lies in the flat row that the network is given."""
    assert features.fields
    (kind, start, *_), (last_kind, last_start, *_) = features.fields[first], features.fields[last or first]
    return slice(start // kind.base.itemsize, (last_start + last_kind.itemsize) // kind.base.itemsize)
