"""Finds the earlier passes most like an aircraft's own, in three steps.

1. Shortlist: read what is listed in the places around the anchor, and judge each track by that one point.
2. Match: follow each shortlisted track to where it came abeam of the anchor, and judge it there.
3. Lay out: resample the best tracks in the aircraft's own axes.

Both judgements are an unlikeness: a sum of squared differences, each in the unit that matters, and a term for age.
"""

from math import atan, cos, floor, log, pi, radians, sin, sqrt
from typing import Any, NamedTuple

import numpy as np

from geoatf.chart import xyz_m
from geoatf.compiled import helper, kernel
from geoatf.memory.layout import ABEAM, PASSES, PAST_STEPS
from geoatf.memory.places import CELLS_M, SECTORS, band_of, cell_of, flight_key, place_key
from geoatf.memory.store import BLOCK, BLOCK_BYTES, HALF_TURN, NONE, Store, add, following, is_live, preceding, time_ms
from geoatf.memory.table import find
from geoatf.prefetch import prefetch
from geoatf.units import STEP_S, STEPS

_SHORTLIST = 15
_OWN_PAST_S = 120.0  # an aircraft's own track counts as a pass only after this: a holding pattern, a circuit
_SAME_PASS_S = 120.0
_MOST_LEGS_WALKED = 24
_MOST_FIXES = 64
_SLOWEST_MPS = 15.0
_ENDED_S = 60.0
_LEAST_PACE, _MOST_PACE = 0.7, 1.4  # a pass is stretched in time no further than this
_MOST_LISTED = 512  # more than the places and flights of one search can list
_AIRLINE_BYTES = 0xFFFFFF  # a callsign's first three letters

# The differences that each count as one unit of unlikeness
_SIDE_CELLS = 1 / 6
_COURSE_RAD = 0.15
_HEIGHT_M, _HEIGHT_SHARE = 300.0, 0.12  # height matters less the higher an aircraft is
_SPEED_SHARE = 0.2
_CLIMB_MPS = 5.0
_AGE_S = 3_600.0
# How much a track may stray, to the side and in height, for each metre from the point at which it is listed
_SIDE_DRIFT, _HEIGHT_DRIFT = 0.2, 0.03
_SAME_CALLSIGN_BONUS = 5.0
_MOST_UNLIKE = 80.0

# How an aircraft moves at its anchor
MOTION = np.dtype([("speed_mps", "f8"), ("course_rad", "f8"), ("climb_mps", "f8"), ("height_m", "f8")])
_CANDIDATE = np.dtype([("unlikeness", "f8"), ("time_s", "f8"), ("address", "i8"), ("index", "i8")])
_FIX_ROW = np.dtype([("right_m", "f8"), ("ahead_m", "f8"), ("up_m", "f8"), ("time_s", "f8")])

Vector = tuple[float, float, float]


class Scratch(NamedTuple):
    listed: Any
    shortlist: Any
    matches: Any
    fixes: Any


def new_scratch() -> Scratch:
    candidates = (np.zeros(count, _CANDIDATE) for count in (_SHORTLIST, PASSES))
    return Scratch(np.zeros(_MOST_LISTED, _CANDIDATE), *candidates, np.zeros(_MOST_FIXES, _FIX_ROW))  # type: ignore[call-arg]


class _Query(NamedTuple):
    """An aircraft's axes, and what passes are compared with. Every `time_s` in this file counts from its `time_ms`."""

    anchor: Vector
    right: Vector
    ahead: Vector
    alt_m: float
    time_ms: int
    address: int
    callsign: int
    speed_mps: float
    course_rad: float
    climb_mps: float
    side_unit_m: float
    height_unit_m: float
    max_age_s: float


class _Fix(NamedTuple):
    right_m: float
    ahead_m: float
    up_m: float
    time_s: float


class _Crossing(NamedTuple):
    """How a leg comes abeam of the anchor, or nearest to that."""

    time_s: float
    miss_m2: float
    up_m: float
    right_mps: float
    ahead_mps: float
    climb_mps: float
    pace: float


@helper
def _query(sample: Any, callsign: int, motion: Any, max_age_s: float) -> _Query:
    lat, lon, sine, cosine = radians(sample.lat), radians(sample.lon), sin(motion.course_rad), cos(motion.course_rad)
    east, north = (-sin(lon), cos(lon), 0.0), (-sin(lat) * cos(lon), -sin(lat) * sin(lon), cos(lat))
    return _Query(
        anchor=xyz_m(sample.lat, sample.lon),
        right=(east[0] * cosine - north[0] * sine, east[1] * cosine - north[1] * sine, -north[2] * sine),
        ahead=(east[0] * sine + north[0] * cosine, east[1] * sine + north[1] * cosine, north[2] * cosine),
        alt_m=float(sample.alt_m),
        time_ms=sample.time_ms,
        address=sample.address,
        callsign=callsign,
        speed_mps=max(motion.speed_mps, _SLOWEST_MPS),
        course_rad=motion.course_rad,
        climb_mps=motion.climb_mps,
        side_unit_m=_SIDE_CELLS * CELLS_M[band_of(motion.speed_mps)],
        height_unit_m=_HEIGHT_M + _HEIGHT_SHARE * max(motion.height_m, 0.0),
        max_age_s=max_age_s,
    )


@helper
def _in_axes(points: Any, blocks: Any, index: int, query: _Query) -> _Fix:
    """A stored point in the query's axes."""
    point = points[index]
    x, y, z = point.x - query.anchor[0], point.y - query.anchor[1], point.z - query.anchor[2]
    return _Fix(
        right_m=x * query.right[0] + y * query.right[1] + z * query.right[2],
        ahead_m=x * query.ahead[0] + y * query.ahead[1] + z * query.ahead[2],
        up_m=point.alt_m - query.alt_m,
        time_s=(time_ms(points, blocks, index) - query.time_ms) * 0.001,
    )


@helper
def _history_term(block: Any, time_s: float, query: _Query) -> float:
    """The part of unlikeness that comes of when a pass was flown and by whom. It rules out what is not in the past."""
    if time_s >= (-_OWN_PAST_S if block.address == query.address else 0.0) or time_s < -query.max_age_s:
        return _MOST_UNLIKE
    same_callsign = (block.callsign == query.callsign) & (query.callsign != 0)
    return float(log(np.float32(1 - time_s / _AGE_S)) - _SAME_CALLSIGN_BONUS * same_callsign)


@helper
def _clear(best: Any) -> None:
    for rank in range(len(best)):
        best[rank].unlikeness, best[rank].address, best[rank].index = _MOST_UNLIKE, -1, NONE


@helper
def _keep(best: Any, unlikeness: float, time_s: float, address: int, index: int) -> None:
    """Puts a candidate in its rank among the best. A pass that is met twice is kept once."""
    rank = len(best) - 1
    if unlikeness >= best[rank].unlikeness:
        return
    for other in range(len(best)):
        if best[other].address == address and abs(best[other].time_s - time_s) < _SAME_PASS_S:
            if unlikeness >= best[other].unlikeness:
                return
            rank = other
            break
    while rank and best[rank - 1].unlikeness > unlikeness:
        best[rank] = best[rank - 1]
        rank -= 1
    kept = best[rank]
    kept.unlikeness, kept.time_s, kept.address, kept.index = unlikeness, time_s, address, index


@helper
def _collect(slots: Any, listed: Any, count: int) -> int:
    for index in slots:
        if index == NONE:
            break
        listed[count].index = index
        count += 1
    return count


@helper
def _shortlist(store: Store, sample: Any, query: _Query, listed: Any, shortlist: Any) -> None:
    """From the four cells and two sectors nearest to the aircraft, and its callsign's flights through those cells."""
    points, blocks, band, count = store.points, store.blocks, band_of(query.speed_mps), 0
    sector = floor(query.course_rad / (2 * pi) * SECTORS - 0.5)
    for north, east in ((-0.5, -0.5), (-0.5, 0.5), (0.5, -0.5), (0.5, 0.5)):
        cell = cell_of(band, sample.lat, sample.lon, north, east)
        count = _collect(store.flights.rows[find(store.flights, flight_key(cell, query.callsign))], listed, count)
        for turn in range(2):
            count = _collect(store.places.rows[find(store.places, place_key(cell, sector + turn))], listed, count)
    # Most of these reads miss the cache. With no branch between them, the processor makes many at once.
    for row in range(count):
        candidate = listed[row]
        point, fix = points[candidate.index], _in_axes(points, blocks, candidate.index, query)
        turned_rad = np.int16(point.course - round(query.course_rad / pi * HALF_TURN)) * (pi / HALF_TURN)
        # The further the point is from the anchor, the more its track may have changed on the way.
        away_m = abs(fix.ahead_m)
        cells = away_m / CELLS_M[band]
        candidate.unlikeness = (
            ((fix.right_m - fix.ahead_m * turned_rad) / (query.side_unit_m + _SIDE_DRIFT * away_m)) ** 2
            + (turned_rad / (_COURSE_RAD * (1 + 2 * cells))) ** 2
            + (
                (fix.up_m - fix.ahead_m * query.climb_mps / query.speed_mps)
                / (query.height_unit_m + _HEIGHT_DRIFT * away_m)
            )
            ** 2
            + cells**2
        )
        candidate.time_s, candidate.address = fix.time_s, blocks[candidate.index // BLOCK].address
    _clear(shortlist)
    for row in range(count):
        candidate = listed[row]
        if candidate.unlikeness - _SAME_CALLSIGN_BONUS < shortlist[-1].unlikeness and is_live(blocks, candidate.index):
            term = _history_term(blocks[candidate.index // BLOCK], candidate.time_s, query)
            _keep(shortlist, candidate.unlikeness + term, candidate.time_s, candidate.address, candidate.index)


@helper
def _leg_abeam(points: Any, blocks: Any, index: int, query: _Query) -> int:
    """Walks a track from a point to the leg that comes abeam of the anchor, or nearest to that. Gives the leg's end."""
    ahead_m = _in_axes(points, blocks, index, query).ahead_m
    for _ in range(_MOST_LEGS_WALKED):
        other = following(blocks, index) if ahead_m < 0 else preceding(blocks, index)
        if other == NONE:
            break
        fix = _in_axes(points, blocks, other, query)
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
def _crossing(points: Any, blocks: Any, index: int, query: _Query) -> _Crossing:
    """Of the leg that ends at a point."""
    before = preceding(blocks, index)
    start, end = _in_axes(points, blocks, before, query), _in_axes(points, blocks, index, query)
    right_m, ahead_m, leg_s = end.right_m - start.right_m, end.ahead_m - start.ahead_m, end.time_s - start.time_s
    if ahead_m <= 0 or leg_s <= 0:
        return _Crossing(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    share, leg_m = min(max(-start.ahead_m / ahead_m, 0.0), 1.0), sqrt(right_m**2 + ahead_m**2)
    speed_mps, start_dmps, end_dmps = leg_m / leg_s, points[before].speed_dmps, points[index].speed_dmps
    if start_dmps >= 0 and end_dmps >= 0:  # steadier than the leg, whose times may be off
        speed_mps = (start_dmps + (end_dmps - start_dmps) * share) / 10
    return _Crossing(
        time_s=start.time_s + leg_s * share,
        miss_m2=(start.right_m + right_m * share) ** 2 + (start.ahead_m + ahead_m * share) ** 2,
        up_m=start.up_m + (end.up_m - start.up_m) * share,
        right_mps=right_m / leg_m * speed_mps,
        ahead_mps=ahead_m / leg_m * speed_mps,
        climb_mps=(end.up_m - start.up_m) / leg_s,
        pace=max(speed_mps, _SLOWEST_MPS) / query.speed_mps,
    )


@helper
def _match(points: Any, blocks: Any, query: _Query, shortlist: Any, matches: Any) -> None:
    _clear(matches)
    for rank in range(len(shortlist)):  # all at once, rather than one miss of the cache after another
        number = shortlist[rank].index // BLOCK
        for near in (number, np.int64(blocks[number].before), np.int64(blocks[number].after)):
            prefetch(blocks[near], 1)
            prefetch(points[near * BLOCK], BLOCK_BYTES)
    for rank in range(len(shortlist)):
        if shortlist[rank].index == NONE:
            break
        index = _leg_abeam(points, blocks, shortlist[rank].index, query)
        if preceding(blocks, index) == NONE:
            continue
        crossing = _crossing(points, blocks, index, query)
        if crossing.ahead_mps > 0:
            unlikeness = (
                crossing.miss_m2 / query.side_unit_m**2
                + (crossing.up_m / query.height_unit_m) ** 2
                + ((crossing.pace - 1) / _SPEED_SHARE) ** 2
                + ((crossing.climb_mps - query.climb_mps) / _CLIMB_MPS) ** 2
                + (atan(np.float32(crossing.right_mps / crossing.ahead_mps)) / _COURSE_RAD) ** 2
                + _history_term(blocks[index // BLOCK], crossing.time_s, query)
            )
            _keep(matches, unlikeness, crossing.time_s, shortlist[rank].address, index)


@helper
def _lay_out(points: Any, blocks: Any, query: _Query, index: int, fixes: Any, out: Any) -> None:
    """Fills in a `PASS` from the track whose leg abeam ends at `index`."""
    crossing, block = _crossing(points, blocks, index, query), blocks[index // BLOCK]
    step_s = STEP_S / min(max(crossing.pace, _LEAST_PACE), _MOST_PACE)
    first_ms = query.time_ms + 1000 * (crossing.time_s + PAST_STEPS[0] * step_s)
    for _ in range(_MOST_FIXES // 2):
        before = preceding(blocks, index)
        if before == NONE or time_ms(points, blocks, index) <= first_ms:
            break
        index = before
    count, last_s = 0, crossing.time_s + STEPS * step_s
    out.ended = False
    while count < _MOST_FIXES and (count < 2 or fixes[count - 1].time_s < last_s):
        fix = _in_axes(points, blocks, index, query)
        if index == NONE or fix.time_s >= 0:
            out.ended = fixes[count - 1].time_s < -_ENDED_S
            break
        fixes[count].right_m, fixes[count].ahead_m, fixes[count].up_m, fixes[count].time_s = fix
        index, count = following(blocks, index), count + 1
    leg = 0
    for row in range(ABEAM + 1 + STEPS):
        at_s = crossing.time_s + step_s * (PAST_STEPS[row] if row < ABEAM else row - ABEAM)
        while leg < count - 2 and fixes[leg + 1].time_s < at_s:
            leg += 1
        # Beyond either end of the track, run on from two legs, since a short one is too noisy.
        after_end, before_start = at_s > fixes[leg + 1].time_s, at_s < fixes[leg].time_s
        start, end = fixes[max(leg - after_end, 0)], fixes[min(leg + 1 + before_start, count - 1)]
        share = (at_s - start.time_s) / max(end.time_s - start.time_s, 1.0)
        out.points_m[row, 0] = start.right_m + (end.right_m - start.right_m) * share
        out.points_m[row, 1] = start.ahead_m + (end.ahead_m - start.ahead_m) * share
        out.points_m[row, 2] = start.up_m + (end.up_m - start.up_m) * min(max(share, 0.0), 1.0)
    out.velocity_mps[0], out.velocity_mps[1] = crossing.right_mps, crossing.ahead_mps
    out.velocity_mps[2] = crossing.climb_mps
    out.age_s, out.pace = -crossing.time_s, crossing.pace
    out.known_steps = min((fixes[count - 1].time_s - crossing.time_s) / step_s, STEPS)
    out.same_aircraft = block.address == query.address
    out.same_callsign = query.callsign != 0 and block.callsign == query.callsign
    out.same_airline = query.callsign != 0 and (block.callsign ^ query.callsign) & _AIRLINE_BYTES == 0


@kernel(nogil=True, fastmath={"contract", "reassoc", "arcp", "nsz"}, error_model="numpy")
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

    They are taken one by one, so that the size of a batch changes nothing.
    """
    points, blocks, window = store.points, store.blocks, 0
    for row in range(len(samples)):
        if sound[row]:
            add(store, samples[row], callsigns[row])
        if ready[row]:
            query = _query(samples[row], callsigns[row], motions[window], max_age_s)
            _shortlist(store, samples[row], query, scratch.listed, scratch.shortlist)
            _match(points, blocks, query, scratch.shortlist, scratch.matches)
            for rank in range(PASSES):
                if scratch.matches[rank].index != NONE:
                    _lay_out(points, blocks, query, scratch.matches[rank].index, scratch.fixes, passes[window, rank])
            window += 1
