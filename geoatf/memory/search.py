"""Finds the earlier passes most like an aircraft's own, in three steps.

1. `shortlist`: judge each track that is listed nearby by that one point.
2. Match, here: follow each shortlisted track to where it came abeam of the anchor, and judge it there.
3. `resampling`: lay the best tracks out in the aircraft's own axes.
"""

from math import atan
from typing import Any, NamedTuple

import numpy as np

from geoatf.compiled import helper, kernel
from geoatf.memory.layout import PASSES
from geoatf.memory.query import Query, crossing_of, in_axes, query_of
from geoatf.memory.ranking import CANDIDATE, COURSE_RAD, clear, history_term, keep
from geoatf.memory.resampling import FIX_ROW, MOST_FIXES, lay_out
from geoatf.memory.shortlist import MOST_LISTED, NEARBY, choose, expect_rows, list_nearby, locate
from geoatf.memory.store import BLOCK, BLOCK_BYTES, NONE, Store, add, block_of, following, preceding
from geoatf.prefetch import prefetch

_SHORTLIST = 15
_MOST_LEGS_WALKED = 24
# The differences that each count as one unit of unlikeness
_SPEED_SHARE = 0.2
_CLIMB_MPS = 5.0


class Scratch(NamedTuple):
    nearby: Any
    listed: Any
    shortlist: Any
    matches: Any
    fixes: Any


def new_scratch() -> Scratch:
    candidates = (np.zeros(count, CANDIDATE) for count in (MOST_LISTED, _SHORTLIST, PASSES))
    return Scratch(np.zeros(1, NEARBY), *candidates, np.zeros(MOST_FIXES, FIX_ROW))  # type: ignore[call-arg]


@helper
def _leg_abeam(points: Any, blocks: Any, index: int, query: Query) -> int:
    """Walks a track from a point to the leg that comes abeam of the anchor, or nearest to that. Gives the leg's end."""
    ahead_m = in_axes(points, blocks, index, query).ahead_m
    for _ in range(_MOST_LEGS_WALKED):
        other = following(blocks, index) if ahead_m < 0 else preceding(blocks, index)
        if other == NONE:
            break
        fix = in_axes(points, blocks, other, query)
        if ahead_m < 0:
            if fix.time_s >= 0 or fix.ahead_m <= ahead_m:
                break
            if fix.ahead_m >= 0:
                return int(other)
        elif fix.ahead_m <= 0 or fix.ahead_m >= ahead_m or preceding(blocks, other) == NONE:
            break
        index, ahead_m = other, fix.ahead_m
    return index


@helper
def _match(points: Any, blocks: Any, query: Query, shortlist: Any, matches: Any) -> None:
    clear(matches)
    for rank in range(len(shortlist)):  # all at once, rather than one miss of the cache after another
        number = np.int64(block_of(shortlist[rank].index))
        for near in (number, np.int64(blocks[number].before), np.int64(blocks[number].after)):
            prefetch(blocks[near], 1)
            prefetch(points[near * BLOCK], BLOCK_BYTES)
    for rank in range(len(shortlist)):
        if shortlist[rank].index == NONE:
            break
        index = _leg_abeam(points, blocks, shortlist[rank].index, query)
        if preceding(blocks, index) == NONE:
            continue
        crossing = crossing_of(points, blocks, index, query)
        if crossing.ahead_mps > 0:
            unlikeness = (
                crossing.miss_m2 / query.side_unit_m**2
                + (crossing.up_m / query.height_unit_m) ** 2
                + ((crossing.pace - 1) / _SPEED_SHARE) ** 2
                + ((crossing.climb_mps - query.climb_mps) / _CLIMB_MPS) ** 2
                + (atan(np.float32(crossing.right_mps / crossing.ahead_mps)) / COURSE_RAD) ** 2
                + history_term(blocks[block_of(index)], crossing.time_s, query)
            )
            keep(matches, unlikeness, crossing.time_s, shortlist[rank].address, index)


@kernel(_nrt=False, nogil=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, error_model="numpy")
def add_and_search(
    store: Store,
    samples: Any,
    callsigns: Any,
    sound: Any,
    ready: Any,
    motions: Any,
    max_age_s: float,
    scratch: Scratch,
    passes: Any,
) -> None:
    """Adds each sample that is `sound`, and searches for each that is `ready`, which has a row of `motions`.

    They are taken one by one, so that the size of a batch changes nothing. A search would spend most of its time
    waiting for memory, so each of its steps first asks the cache for what the next search will need.
    """
    points, blocks, nearby, listed = store.points, store.blocks, scratch.nearby[0], scratch.listed
    window = coming = 0
    for row in range(len(samples)):
        if sound[row]:
            add(store, samples[row], callsigns[row])
        if not ready[row]:
            continue
        if not window:
            locate(store, samples[row], callsigns[row], motions[window], nearby)
        query = query_of(samples[row], callsigns[row], motions[window], max_age_s)
        count, coming = list_nearby(store, nearby, listed), row + 1
        if window + 1 < len(motions):
            while not ready[coming]:
                coming += 1
            locate(store, samples[coming], callsigns[coming], motions[window + 1], nearby)
        choose(points, blocks, query, listed, count, scratch.shortlist)
        expect_rows(store, nearby)
        _match(points, blocks, query, scratch.shortlist, scratch.matches)
        list_nearby(store, nearby, listed)  # only for the cache, since the next `add` may change what is listed
        for rank in range(PASSES):
            if scratch.matches[rank].index != NONE:
                lay_out(points, blocks, query, scratch.matches[rank].index, scratch.fixes, passes[window, rank])
        window += 1
