"""Resamples a stored track as a `PASS`, in the axes of the aircraft that it was found for."""

from typing import Any

import numpy as np

from geoatf.compiled import helper
from geoatf.memory.layout import PAST_STEPS
from geoatf.memory.query import Query, crossing_of, in_axes
from geoatf.memory.store import NONE, block_of, following, preceding, time_ms
from geoatf.units import STEP_S, STEPS

MOST_FIXES = 64
FIX_ROW = np.dtype([("right_m", "f8"), ("ahead_m", "f8"), ("up_m", "f8"), ("time_s", "f8")])
_ROW_STEPS = np.array([*PAST_STEPS, *range(1 + STEPS)], np.float64)
_ENDED_S = 60.0
_LEAST_PACE, _MOST_PACE = 0.7, 1.4  # a pass is stretched in time no further than this
_AIRLINE_BYTES = 0xFFFFFF  # a callsign's first three letters


@helper
def _last_before(points: Any, blocks: Any, index: int, at_ms: float) -> int:
    """Walks back along a track to the last point that is no later than this, or as far as it may."""
    for _ in range(MOST_FIXES // 2):
        before = preceding(blocks, index)
        if before == NONE or time_ms(points, blocks, index) <= at_ms:
            break
        index = before
    return index


@helper
def _read_fixes(points: Any, blocks: Any, query: Query, index: int, last_s: float, fixes: Any) -> tuple[int, bool]:
    """From a point on, to past `last_s`. Gives their number, and whether the track or the past ran out first."""
    for count in range(MOST_FIXES):
        fix = in_axes(points, blocks, index, query)
        if index == NONE or fix.time_s >= 0:
            return count, True
        fixes[count].right_m, fixes[count].ahead_m, fixes[count].up_m, fixes[count].time_s = fix
        if count and fix.time_s >= last_s:
            return count + 1, False
        index = following(blocks, index)
    return MOST_FIXES, False


@helper
def _interpolate(fixes: Any, count: int, abeam_s: float, step_s: float, points_m: Any) -> None:
    leg = 0
    for row in range(len(_ROW_STEPS)):
        at_s = abeam_s + step_s * _ROW_STEPS[row]
        while leg < count - 2 and fixes[np.uint32(leg + 1)].time_s < at_s:
            leg += 1
        start, end = fixes[np.uint32(leg)], fixes[np.uint32(leg + 1)]
        # Beyond either end of the track, run on from two legs, since a short one is too noisy.
        if at_s > end.time_s:
            start = fixes[max(leg - 1, 0)]
        elif at_s < start.time_s:
            end = fixes[min(leg + 2, count - 1)]
        share = (at_s - start.time_s) / max(end.time_s - start.time_s, 1.0)
        points_m[row, 0] = start.right_m + (end.right_m - start.right_m) * share
        points_m[row, 1] = start.ahead_m + (end.ahead_m - start.ahead_m) * share
        points_m[row, 2] = start.up_m + (end.up_m - start.up_m) * min(max(share, 0.0), 1.0)


@helper
def lay_out(points: Any, blocks: Any, query: Query, index: int, fixes: Any, out: Any) -> None:
    """Fills in a `PASS` from the track whose leg abeam ends at `index`."""
    crossing, block = crossing_of(points, blocks, index, query), blocks[block_of(index)]
    step_s = STEP_S / min(max(crossing.pace, _LEAST_PACE), _MOST_PACE)
    first = _last_before(points, blocks, index, query.time_ms + 1000 * (crossing.time_s + PAST_STEPS[0] * step_s))
    count, ran_out = _read_fixes(points, blocks, query, first, crossing.time_s + STEPS * step_s, fixes)
    _interpolate(fixes, count, crossing.time_s, step_s, out.points_m)
    out.ended = ran_out and fixes[count - 1].time_s < -_ENDED_S
    out.velocity_mps[0], out.velocity_mps[1] = crossing.right_mps, crossing.ahead_mps
    out.velocity_mps[2] = crossing.climb_mps
    out.age_s, out.pace = -crossing.time_s, crossing.pace
    out.known_steps = min((fixes[count - 1].time_s - crossing.time_s) / step_s, STEPS)
    out.same_aircraft = block.address == query.address
    out.same_callsign = query.callsign != 0 and block.callsign == query.callsign
    out.same_airline = query.callsign != 0 and (block.callsign ^ query.callsign) & _AIRLINE_BYTES == 0
