"""Tells a failure from landings and fading. Those silence aircraft one by one, and a dead site or worker many at once.

A name that ends in `at` is a time on this host's clock.
"""

import math
from typing import NamedTuple

import numpy as np

REMEMBERED_S = 600.0  # of the aircraft's own time

_TOGETHER_S = 20.0  # every aircraft has a forecast due within this long
_ORDINARY_SHARE = 0.04  # of all aircraft, that may land or fade in that time
_SIGMAS, _SPARE_AIRCRAFT = 4.0, 2
_REPLAY_RATE = 1.7  # times real time


class Silence(NamedTuple):
    """An aircraft's forecast that did not come."""

    icao24: str
    due_at: float
    rate: float  # seconds of its time to a second of wall time
    is_over: bool = False


def _largest_group(silences: list[Silence]) -> tuple[int, list[Silence]]:
    """Of those that began together: how many more go on than are over, and those that go on.

    Counting so, a failure ends when half of its aircraft are back. The rest may have landed meanwhile.
    """
    if not silences:
        return 0, []
    silences = sorted(silences, key=lambda each: each.due_at)
    due_at = np.array([each.due_at for each in silences])
    ends = np.searchsorted(due_at, due_at + _TOGETHER_S / np.median([each.rate for each in silences]), "right")
    running = np.cumsum([0, *(-1 if each.is_over else 1 for each in silences)])
    counts = running[ends] - running[:-1]
    first = int(counts.argmax())
    return int(counts[first]), [each for each in silences[first : ends[first]] if not each.is_over]


def cut_off(silences: list[Silence], heard: int) -> list[Silence]:
    """Those that began together, if they are too many for chance beside the `heard` aircraft that go on."""
    found = []
    for replayed in (False, True):  # "together" is a shorter wall time in a fast replay
        count, group = _largest_group([each for each in silences if (each.rate > _REPLAY_RATE) == replayed])
        ordinary = _ORDINARY_SHARE * (heard + len(group))
        if count > ordinary + _SIGMAS * math.sqrt(ordinary) + _SPARE_AIRCRAFT:
            found += group
    return found
