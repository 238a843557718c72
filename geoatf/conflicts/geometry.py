"""Whether, when and how surely two aircraft come too close.

Between any two consecutive points of either forecast both fly straight, and each such stretch is solved exactly. That
is done for about 128 trials. A trial takes one path of each aircraft, by their probabilities, and moves it by an error
that grows as the bounds do. The share of trials that come too close is the probability.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geoatf.compiled import helper, kernel
from geoatf.conflicts import minima
from geoatf.conflicts.minima import Limits, Volume
from geoatf.conflicts.motion import (
    Relative,
    Triple,
    between,
    direction,
    dot,
    leg_at,
    length,
    nearest_m,
    nearest_s,
    relative,
    step_at,
    stretch_s,
)
from geoatf.conflicts.paths import MOST_PATHS, Paths
from geoatf.units import STEP_S, STEPS, Floats

_TRIALS = 128
_TOGETHER = 0.5  # of their horizontal errors, the share that parts two aircraft on one course
_CORNER_M, _CORNER_UP_M = 500.0, 60.0  # how far a path can bend away from a straight line within one step
_FLATTENED = 0.993_305_620_01  # the square of the Earth's polar radius over its equatorial one


def _errors() -> Floats:
    """[trial, aircraft, (along, across, up)], in bounds. A Halton sequence spreads them more evenly than chance."""
    trials, bases = np.arange(1, 1 + _TRIALS + MOST_PATHS**2)[:, None, None], np.array([[11, 5, 2], [13, 7, 3]])
    even = 2 * sum(trials // bases**digit % bases / bases ** (digit + 1) for digit in range(8)) - 1
    errors: Floats = -np.sign(even) * np.log10(1 - np.abs(even))  # Laplace's distribution, with 90% within 1
    return errors


ERRORS = _errors()


class Meeting(NamedTuple):
    probability: float
    loss_time_s: float  # when the likeliest way to a loss gets there
    until_s: float  # the closest point lies between those two times
    first_path: int  # the paths of that likeliest way
    second_path: int
    steady: bool  # they are too close already, but not closing


class Picture(NamedTuple):
    """What an alert says of a meeting. Points are (lat, lon, alt_m)."""

    closest_time_s: float
    horizontal_m: float
    vertical_m: float
    middle: Triple
    first_now: Triple
    second_now: Triple


@helper
def _breach_s(pair: Relative, volume: Volume, span_s: float) -> tuple[float, float]:
    """From when to when on a stretch one aircraft is inside the other's volume. If never, the first is the later."""
    climb_mps = pair.climb_mps if abs(pair.climb_mps) > 1e-9 else 1e-9
    level_s, half_s = -pair.above_m / climb_mps, volume.half_height_m / abs(climb_mps)
    enter_s, leave_s = max(level_s - half_s, 0.0), min(level_s + half_s, span_s)
    speed2 = dot(pair.velocity, pair.velocity) + 1e-12
    closest_s = -dot(pair.offset, pair.velocity) / speed2
    miss = pair.offset + pair.velocity * closest_s
    half_s2 = (volume.radius_m**2 - dot(miss, miss)) / speed2  # the square of half the time spent within the radius
    if half_s2 <= 0 or enter_s >= leave_s:
        return math.inf, -math.inf
    # Modified tau is (radius^2 - range^2) / (range * range rate). This is when it falls to `tau_s`.
    before_s = volume.tau_s / 2 + math.sqrt(volume.tau_s**2 / 4 + half_s2)
    return max(enter_s, closest_s - before_s), min(leave_s, closest_s + math.sqrt(half_s2))


@helper
def _looked_at_s(first: Any, second: Any, limits: Limits) -> tuple[float, float]:
    """The times that are looked at: from the newer anchor, for as long as both forecasts last."""
    now_s = max(first.time_s, second.time_s)
    ends_s = min(first.time_s + STEPS * first.step_s, second.time_s + STEPS * second.step_s)
    return now_s, min(now_s + limits.look_ahead_s, ends_s)


@helper
def within_reach_s(first: Any, second: Any, limits: Limits) -> tuple[float, float]:
    """From when to when any of their paths and errors could bring two aircraft too close. A quick first look."""
    time_s, end_s = _looked_at_s(first, second, limits)
    from_s, to_s = math.inf, -math.inf
    before = relative(leg_at(first, 0, time_s, first.axes), leg_at(second, 0, time_s, first.axes))
    while time_s < end_s:
        step_s = min(STEP_S, first.step_s, second.step_s, end_s - time_s)
        a, b = leg_at(first, 0, time_s + step_s, first.axes), leg_at(second, 0, time_s + step_s, first.axes)
        after = relative(a, b)
        flat_a_m, below_a_m, above_a_m = between(first.stray_m, *step_at(first, time_s + step_s))
        flat_b_m, below_b_m, above_b_m = between(second.stray_m, *step_at(second, time_s + step_s))
        doubled = not limits.collision and max(a.alt_m, b.alt_m) > minima.DOUBLE_ABOVE_M - 500
        vertical_m = limits.vertical_m * (2 if doubled else 1) - limits.spare_m + _CORNER_UP_M
        flat_m = max(limits.en_route_m, limits.terminal_m) + flat_a_m + flat_b_m + _CORNER_M
        flat_m += limits.tau_s * (length(a.velocity) + length(b.velocity))
        if (
            min(before.above_m, after.above_m) < vertical_m + above_a_m + below_b_m
            and -max(before.above_m, after.above_m) < vertical_m + below_a_m + above_b_m
            and nearest_m(before.offset, after.offset - before.offset, 1.0) < flat_m
        ):
            from_s, to_s = min(from_s, time_s), time_s + step_s
        before, time_s = after, time_s + step_s
    return from_s, to_s


@helper
def _error(leg_direction: complex, bound_m: Triple, error: Any) -> tuple[complex, float]:
    """Horizontally and upwards."""
    return leg_direction * complex(error[0] * bound_m[0], error[1] * bound_m[1]), error[2] * bound_m[2]


@helper
def _bounds_m(row: Any, time_s: float) -> tuple[Triple, Triple]:
    """At the start of a stretch, and how much they grow in a second."""
    step, share = step_at(row, time_s)
    start, later = between(row.bound_m, step, share), between(row.bound_m, step, share + 1 / row.step_s)
    return start, (later[0] - start[0], later[1] - start[1], later[2] - start[2])


@helper
def _fly(
    first: Any,
    second: Any,
    ranks: tuple[int, int],
    times_s: tuple[float, float],
    limits: Limits,
    errors: Floats,
    lost_s: Floats,
) -> tuple[float, float]:
    """Flies one path of each aircraft. Fills in each trial's first loss, and gives the span of the paths' own."""
    (time_s, end_s), now_s = times_s, max(first.time_s, second.time_s)
    a_now, b_now = leg_at(first, 0, now_s, first.axes), leg_at(second, 0, now_s, first.axes)
    widest_m = minima.widest_radius_m(first, second, a_now, b_now, limits)
    loss_s, until_s, span_s = math.inf, -math.inf, 0.0
    not_yet_closing = limits.collision  # until the paths themselves close, errors alone are no collision risk
    while time_s + span_s < end_s - 1e-3:
        time_s += span_s
        span_s = stretch_s(first, second, time_s, end_s)
        a, b = leg_at(first, ranks[0], time_s, first.axes), leg_at(second, ranks[1], time_s, first.axes)
        pair = relative(a, b)
        volume = minima.volume(first, second, a, b, span_s, limits)
        # Aircraft in trail follow one route, so an alternative that turns only one of them away is no threat.
        lined_up = volume.in_trail or (not limits.collision and ranks[0] + ranks[1] > 0)
        if volume.radius_m == 0 or (lined_up and minima.stays_in_trail(a_now, b_now, time_s - now_s, span_s, limits)):
            continue
        volume = Volume(min(volume.radius_m, widest_m), volume.half_height_m, volume.tau_s, volume.in_trail)
        enter_s, leave_s = _breach_s(pair, volume, span_s)
        if enter_s < leave_s:
            loss_s, until_s = min(loss_s, time_s + enter_s), time_s + leave_s
        not_yet_closing = not_yet_closing and minima.stands_off(a, b, volume.radius_m)
        if not_yet_closing and enter_s >= leave_s:
            continue
        (bound_a_m, growth_a), (bound_b_m, growth_b) = _bounds_m(first, time_s), _bounds_m(second, time_s)
        share = _TOGETHER if volume.in_trail or widest_m < math.inf else 1.0
        ahead_a, ahead_b = direction(a.velocity) * share, direction(b.velocity) * share
        for trial in range(len(errors)):
            if lost_s[trial] < math.inf:
                continue
            (off_a, up_a), (off_b, up_b) = (
                _error(ahead_a, bound_a_m, errors[trial, 0]),
                _error(ahead_b, bound_b_m, errors[trial, 1]),
            )
            (drift_a, rise_a), (drift_b, rise_b) = (
                _error(ahead_a, growth_a, errors[trial, 0]),
                _error(ahead_b, growth_b, errors[trial, 1]),
            )
            moved = Relative(
                pair.offset + off_b - off_a,
                pair.velocity + drift_b - drift_a,
                pair.above_m + up_b - up_a,
                pair.climb_mps + rise_b - rise_a,
            )
            enter_s, leave_s = _breach_s(moved, volume, span_s)
            if enter_s < leave_s:
                lost_s[trial] = time_s + enter_s
    return loss_s, until_s


@kernel
def _meet(first: Any, second: Any, limits: Limits, errors: Floats) -> Meeting:
    now_s, end_s = _looked_at_s(first, second, limits)
    a, b = leg_at(first, 0, now_s, first.axes), leg_at(second, 0, now_s, first.axes)
    likeliest = Meeting(0.0, now_s, end_s, 0, 0, False)
    if limits.collision and minima.keeps_spacing(a, b):
        return Meeting(1.0, now_s, end_s, 0, 0, True) if minima.may_be_unaware(a, b) else likeliest
    if not limits.collision and ((first.light and second.light) or minima.in_formation(a, b)):
        return likeliest
    times_s = within_reach_s(first, second, limits)
    if times_s[0] > times_s[1]:
        return likeliest
    total, used, all_lost_s = 0.0, 0, np.full(len(errors), np.inf)
    for i in range(first.count):
        for j in range(second.count):
            weight = first.probability[i] * second.probability[j]
            trials = slice(used, used + math.ceil(weight * _TRIALS))
            used, lost_s = trials.stop, all_lost_s[trials]
            loss_s, until_s = _fly(first, second, (i, j), times_s, limits, errors[trials], lost_s)
            lost, sum_s, last_s = 0, 0.0, now_s
            for time_s in lost_s:
                if time_s < math.inf:
                    lost, sum_s, last_s = lost + 1, sum_s + time_s, max(last_s, time_s)
            probability = weight * lost / max(len(lost_s), 1)
            total += probability
            if probability > likeliest.probability:
                if loss_s == math.inf:  # only errors bring these two paths too close: take the trials' mean time
                    loss_s, until_s = sum_s / lost, last_s + STEP_S
                likeliest = Meeting(probability, loss_s, until_s, i, j, False)
    return Meeting(min(total, 1.0), *likeliest[1:])


@kernel
def meet(paths: Paths, first: int, second: int, limits: Limits, errors: Floats) -> Meeting:
    return _meet(paths[first], paths[second], limits, errors)


@kernel
def is_echo(paths: Paths, first_row: int, second_row: int) -> bool:
    first, second = paths[first_row], paths[second_row]
    now_s = max(first.time_s, second.time_s)
    return minima.is_echo(first, second, leg_at(first, 0, now_s, first.axes), leg_at(second, 0, now_s, first.axes))


@helper
def _point(xyz: Triple, alt_m: float) -> Triple:
    x, y, z = xyz
    return math.degrees(math.atan2(z, _FLATTENED * math.hypot(x, y))), math.degrees(math.atan2(y, x)), alt_m


@helper
def _where(row: Any, path: int, time_s: float) -> Triple:
    return between(row.point[path], *step_at(row, time_s))


@kernel
def picture(paths: Paths, first_row: int, second_row: int, meeting: Meeting, limits: Limits) -> Picture:
    """Where the two are now, and where they will be closest."""
    first, second, i, j = paths[first_row], paths[second_row], meeting.first_path, meeting.second_path
    now_s, time_s = max(first.time_s, second.time_s), meeting.loss_time_s
    # Well clear is lost long before the closest point, which may lie beyond the look-ahead.
    end_s = meeting.until_s + (minima.COLLISION_LOOK_AHEAD_S if limits.collision else 0.0)
    end_s = min(end_s, first.time_s + STEPS * first.step_s, second.time_s + STEPS * second.step_s)
    closest_s, closest_m = time_s, math.inf
    while time_s < end_s - 1e-3:
        span_s = stretch_s(first, second, time_s, end_s)
        pair = relative(leg_at(first, i, time_s, first.axes), leg_at(second, j, time_s, first.axes))
        apart_m = nearest_m(pair.offset, pair.velocity, span_s)
        if apart_m < closest_m - 0.5:
            closest_s, closest_m = time_s + nearest_s(pair.offset, pair.velocity, span_s), apart_m
        time_s += span_s
    a, b = leg_at(first, i, closest_s, first.axes), leg_at(second, j, closest_s, first.axes)
    p, q = _where(first, i, closest_s), _where(second, j, closest_s)
    return Picture(
        closest_s,
        length(b.position - a.position),
        abs(b.alt_m - a.alt_m),
        _point((p[0] + q[0], p[1] + q[1], p[2] + q[2]), (a.alt_m + b.alt_m) / 2),
        _point(_where(first, 0, now_s), leg_at(first, 0, now_s, first.axes).alt_m),
        _point(_where(second, 0, now_s), leg_at(second, 0, now_s, first.axes).alt_m),
    )
