"""Finds the earlier passes most like an aircraft's own, and lays them out in its axes."""

from math import atan, cos, floor, log, pi, radians, sin, sqrt
from typing import Any

import numpy as np

from geoatf.compiled import kernel
from geoatf.memory import layout
from geoatf.memory.store import BLOCK, CELL_M, NONE, SECTORS, Store, add, following, place_of, preceding, time_ms, xyz_m
from geoatf.units import STEP_S, STEPS

_OWN_PAST_S = 120.0  # an aircraft's own track counts as a pass only after this: a holding pattern, a circuit
_SAME_PASS_S = 120.0
_MAX_WALK = 24  # samples from where a track was filed to where it draws level
_MAX_CHAIN = 64
_SEEN = 128
_SLOWEST_MPS = 15.0
_ENDED_S = 60.0

# The differences that each count as one unit of unlikeness. Height matters less the higher an aircraft is.
_SIDE_M = 2_000.0
_COURSE_RAD = 0.15
_HEIGHT_M, _HEIGHT_SHARE = 300.0, 0.12
_SPEED_SHARE = 0.2
_CLIMB_MPS = 5.0
_AGE_S = 3_600.0
_MAX_UNLIKENESS = 80.0

# Columns of a match
_COST, _INDEX, _LEVEL_S, _RIGHT_MPS, _AHEAD_MPS, _UP_MPS, _PACE, _ADDRESS = range(8)


@kernel(inline="always", fastmath=True)
def _project(point: Any, origin: Any, axis: Any) -> Any:
    return (point.x - origin[0]) * axis[0] + (point.y - origin[1]) * axis[1] + (point.z - origin[2]) * axis[2]


@kernel(inline="always")
def _keep(matches: Any, match: Any) -> None:
    """Put a match in its place by cost. A pass that was filed in several cells is kept once."""
    last = len(matches) - 1
    for row in range(len(matches)):
        if matches[row, _ADDRESS] == match[_ADDRESS] and abs(matches[row, _LEVEL_S] - match[_LEVEL_S]) < _SAME_PASS_S:
            last = row
            break
    if match[_COST] >= matches[last, _COST]:
        return
    while last and matches[last - 1, _COST] > match[_COST]:
        for column in range(len(match)):
            matches[last, column] = matches[last - 1, column]
        last -= 1
    for column in range(len(match)):
        matches[last, column] = match[column]


@kernel(fastmath=True)
def _filed_near(store: Store, origin: Any, course_rad: float) -> Any:
    """(index, address, time_ms) of what is filed in the eight cells and two sectors nearest to a point and a course.

    Nearly every read here misses the cache. No branch depends on a sample, so the processor makes many reads at once.
    """
    points, blocks, places = store.points, store.blocks, store.places
    x, y, z = floor(origin[0] / CELL_M - 0.5), floor(origin[1] / CELL_M - 0.5), floor(origin[2] / CELL_M - 0.5)
    sector = floor(course_rad / (2 * pi) * SECTORS - 0.5)
    near, count = np.empty((16 * places.shape[1], 3), np.int64), 0
    for corner in range(16):
        place = place_of(
            x + (corner >> 3), y + (corner >> 2 & 1), z + (corner >> 1 & 1), sector + (corner & 1), len(places)
        )
        for slot in range(places.shape[1]):
            index = int(places[place, slot])
            if index == NONE:
                break
            point = points[index]
            near[count, 0], near[count, 1] = index, blocks[index // BLOCK].address
            near[count, 2] = time_ms(points, blocks, index)
            apart_m2 = (point.x - origin[0]) ** 2 + (point.y - origin[1]) ** 2 + (point.z - origin[2]) ** 2
            count += apart_m2 <= 7 * CELL_M**2
    return near[:count]


@kernel(fastmath=True)
def _match(store: Store, sample: Any, axes: Any, motion: Any, lead_s: float, max_age_s: float, matches: Any) -> None:
    """The passes that crossed the line abeam of where the aircraft will be in `lead_s`, most alike first."""
    points, blocks = store.points, store.blocks
    (anchor, right, ahead), (speed_mps, course_rad, up_mps, height_m) = axes, motion
    lead_m = speed_mps * lead_s
    origin = (anchor[0] + ahead[0] * lead_m, anchor[1] + ahead[1] * lead_m, anchor[2] + ahead[2] * lead_m)
    alt_m = sample.alt_m + max(up_mps * lead_s, -height_m)
    height_unit_m = _HEIGHT_M + _HEIGHT_SHARE * height_m + abs(up_mps) * lead_s / 2
    seen = np.full((_SEEN, 2), -1)
    matches[:, _COST], matches[:, _ADDRESS] = _MAX_UNLIKENESS, -1
    near = _filed_near(store, origin, course_rad)
    for row in range(len(near)):
        # A pass is filed in each cell that it crosses, and every entry leads to the same leg.
        index, address, filed_ms = near[row, 0], near[row, 1], near[row, 2]
        entry = (address * 2654435761 >> 12) % _SEEN
        if seen[entry, 0] == address and abs(seen[entry, 1] - filed_ms) < 1000 * _SAME_PASS_S:
            continue
        seen[entry, 0], seen[entry, 1] = address, filed_ms
        # Walk to the leg that crosses the line, or that comes nearest to it.
        start_m, after = _project(points[index], origin, ahead), following(blocks, index)
        if after == NONE:
            continue
        end_m = _project(points[after], origin, ahead)
        for _ in range(_MAX_WALK):
            other = preceding(blocks, index) if start_m > 0 else following(blocks, after) if end_m < 0 else NONE
            if other == NONE or time_ms(points, blocks, other) >= sample.time_ms:
                break
            other_m = _project(points[other], origin, ahead)
            if other_m < start_m and start_m > 0:
                index, after, start_m, end_m = other, index, other_m, start_m
            elif other_m > end_m and start_m <= 0:
                index, after, start_m, end_m = after, other, end_m, other_m
            else:
                break
        start, end = points[index], points[after]
        start_s = (time_ms(points, blocks, index) - sample.time_ms) / 1000
        end_s = (time_ms(points, blocks, after) - sample.time_ms) / 1000
        newest_s = -_OWN_PAST_S if address == sample.address else 0.0
        if end_s >= newest_s or start_s < -max_age_s or end_m <= start_m or end_s <= start_s:
            continue
        share = min(max(-start_m / (end_m - start_m), 0.0), 1.0)
        start_right_m = _project(start, origin, right)
        drift_m, leg_s = _project(end, origin, right) - start_right_m, end_s - start_s
        miss_m2 = (start_right_m + drift_m * share) ** 2 + (start_m + (end_m - start_m) * share) ** 2
        above_m = start.alt_m + (end.alt_m - start.alt_m) * share - alt_m
        cost = miss_m2 / _SIDE_M**2 + (above_m / height_unit_m) ** 2
        if cost >= matches[-1, _COST]:
            continue
        leg_m, climb_mps = sqrt(drift_m**2 + (end_m - start_m) ** 2), (end.alt_m - start.alt_m) / leg_s
        its_mps = leg_m / leg_s
        if start.speed_dmps >= 0 and end.speed_dmps >= 0:  # steadier than the leg, whose times may be off
            its_mps = (start.speed_dmps + (end.speed_dmps - start.speed_dmps) * share) / 10
        pace = max(its_mps, _SLOWEST_MPS) / max(speed_mps, _SLOWEST_MPS)
        cost += ((pace - 1) / _SPEED_SHARE) ** 2 + ((climb_mps - up_mps) / _CLIMB_MPS) ** 2
        # The sine is a floor for the angle, and spares most passes the two slow functions.
        if cost + (drift_m / leg_m / _COURSE_RAD) ** 2 >= matches[-1, _COST]:
            continue
        cost += (atan(drift_m / (end_m - start_m)) / _COURSE_RAD) ** 2 + log(1 - start_s / _AGE_S)
        if cost >= matches[-1, _COST]:
            continue
        level_s = start_s + leg_s * share
        right_mps, ahead_mps = drift_m / leg_m * its_mps, (end_m - start_m) / leg_m * its_mps
        _keep(matches, (cost, float(index), level_s, right_mps, ahead_mps, climb_mps, pace, float(address)))


@kernel(fastmath=True)
def _lay_out(
    store: Store, sample: Any, airline: int, axes: Any, match: Any, lead_steps: int, chain: Any, out: Any
) -> None:
    """Resample a matched track so that it starts at this aircraft's speed. Past its end it runs straight and level."""
    points, blocks = store.points, store.blocks
    anchor, right, ahead = axes
    step_s = STEP_S / min(max(match[_PACE], 0.7), 1.4)
    zero_s = match[_LEVEL_S] - lead_steps * step_s
    index, count, ended = int(match[_INDEX]), 0, False
    for _ in range(_MAX_CHAIN // 2):
        before = preceding(blocks, index)
        if before == NONE or time_ms(points, blocks, index) - sample.time_ms <= 1000 * (
            zero_s + layout.PAST_STEPS[0] * step_s
        ):
            break
        index = before
    while count < _MAX_CHAIN and (count < 2 or chain[count - 1, 3] < zero_s + STEPS * step_s):
        if index == NONE or time_ms(points, blocks, index) >= sample.time_ms:
            ended = chain[count - 1, 3] < -_ENDED_S
            break
        point = points[index]
        chain[count, 0], chain[count, 1] = _project(point, anchor, right), _project(point, anchor, ahead)
        chain[count, 2], chain[count, 3] = (
            point.alt_m - sample.alt_m,
            (time_ms(points, blocks, index) - sample.time_ms) / 1000,
        )
        index, count = following(blocks, index), count + 1
    leg = 0
    for row in range(layout.POINTS):
        at_s = zero_s + step_s * (layout.PAST_STEPS[row] if row < layout.LEVEL else row - layout.LEVEL)
        while leg < count - 2 and chain[leg + 1, 3] < at_s:
            leg += 1
        # A short first or last leg is too noisy to run on from.
        first = leg - 1 if leg and at_s > chain[leg + 1, 3] else leg
        last = leg + 2 if leg + 2 < count and at_s < chain[leg, 3] else leg + 1
        share = (at_s - chain[first, 3]) / max(chain[last, 3] - chain[first, 3], 1.0)
        for axis in range(3):
            run = min(max(share, 0.0), 1.0) if axis == 2 else share
            out[row, axis] = chain[first, axis] + (chain[last, axis] - chain[first, axis]) * run
    block = blocks[int(match[_INDEX]) // BLOCK]
    out[layout.VELOCITY] = match[_RIGHT_MPS], match[_AHEAD_MPS], match[_UP_MPS]
    out[layout.TIMING] = -match[_LEVEL_S], min((chain[count - 1, 3] - zero_s) / step_s, STEPS), match[_PACE]
    out[layout.KINSHIP] = block.address == sample.address, airline != 0 and block.airline == airline, ended


@kernel
def add_and_search(
    store: Store, samples: Any, airlines: Any, ready: Any, motions: Any, max_age_s: float, passes: Any
) -> None:
    """Take the samples one by one, so that the size of a batch changes nothing.

    `motions` holds (speed_mps, course_rad, up_mps, height_m) for each sample that is `ready`.
    """
    matches, chain, window = np.empty((layout.PASSES, 8)), np.empty((_MAX_CHAIN, 4)), 0
    for row in range(len(samples)):
        sample = samples[row]
        add(store, sample, airlines[row])
        if not ready[row]:
            continue
        motion = motions[window, 0], motions[window, 1], motions[window, 2], motions[window, 3]
        lat, lon, s, c = radians(sample.lat), radians(sample.lon), sin(motion[1]), cos(motion[1])
        east, north = (-sin(lon), cos(lon), 0.0), (-sin(lat) * cos(lon), -sin(lat) * sin(lon), cos(lat))
        right = (east[0] * c - north[0] * s, east[1] * c - north[1] * s, -north[2] * s)
        ahead = (east[0] * s + north[0] * c, east[1] * s + north[1] * c, north[2] * c)
        axes = xyz_m(sample.lat, sample.lon), right, ahead
        _match(store, sample, axes, motion, 0.0, max_age_s, matches[: layout.NEAR_PASSES])
        _match(
            store, sample, axes, motion, float(layout.AHEAD_STEPS * STEP_S), max_age_s, matches[layout.NEAR_PASSES :]
        )
        for slot in range(layout.PASSES):
            if matches[slot, _ADDRESS] >= 0:
                lead_steps = 0 if slot < layout.NEAR_PASSES else layout.AHEAD_STEPS
                _lay_out(store, sample, airlines[row], axes, matches[slot], lead_steps, chain, passes[window, slot])
        window += 1
