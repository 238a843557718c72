"""Whether, when and how surely two paths lose separation.

Between any two consecutive points of either path, both aircraft fly straight. Each such stretch is solved exactly.
"""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from geoatf.compiled import kernel
from geoatf.conflicts.paths import LEVEL_M, WANDER_M, Airspace, Paths
from geoatf.conflicts.rules import Rules
from geoatf.reports import NON_ICAO
from geoatf.units import FOOT_M, KNOT_MPS, NAUTICAL_MILE_M, STEPS, Floats, Ints

_TERMINAL_TOP_M = 10_000 * FOOT_M
_DOUBLE_ABOVE_M = 41_000 * FOOT_M + WANDER_M
_LEVEL_MPS = 1.5  # 300 ft/min
_ALIGNED = math.cos(math.radians(20))
_FINAL_MPS = 230 * KNOT_MPS
_ONE_RUNWAY_M = 185.0  # parallel runways are at least 210 m apart
# Aircraft in trail are spaced at the minimum on purpose: 3 NM, or 2.5 NM on final. These shares leave a tenth spare.
_IN_TRAIL, _ON_FINAL = 0.9, 0.75
# How far a radar track that a ground station rebroadcasts (TIS-B) may stray from the aircraft's own reports
_ECHO_M, _ECHO_LAG_S, _ECHO_VELOCITY_SHARE = 500.0, 6.0, 0.35

Vector = tuple[float, float, float]


class Meeting(NamedTuple):
    probability: float
    loss_time_s: float
    closest_time_s: float
    horizontal_m: float  # this and the rest are at the closest point
    vertical_m: float
    middle: Vector  # Earth-centred
    alt_m: float


class Limits(NamedTuple):
    threshold: float
    sigmas: float  # further than this outside a minimum, no probability reaches the threshold
    en_route_m: float
    terminal_m: float
    widest_m: float
    vertical_m: float
    spare_m: float  # what is taken off the vertical minimum for the wander of level flight
    look_ahead_s: float


def limits(rules: Rules, *, holding: bool) -> Limits:
    """The limits that open an alert, or the wider ones that hold it open."""
    threshold, widen, spare = (rules.threshold / 2, 1.1, 0.5) if holding else (rules.threshold, 1.0, 1.0)
    vertical_m = rules.vertical_ft * FOOT_M
    return Limits(
        threshold=float(threshold),
        sigmas=max(-NormalDist().inv_cdf(threshold), 0.0),
        en_route_m=rules.en_route_nm * NAUTICAL_MILE_M * widen,
        terminal_m=rules.terminal_nm * NAUTICAL_MILE_M * widen,
        widest_m=max(rules.en_route_nm, rules.terminal_nm) * NAUTICAL_MILE_M * widen,
        vertical_m=vertical_m,
        spare_m=min(vertical_m / LEVEL_M, 1) * WANDER_M * spare,
        look_ahead_s=float(rules.look_ahead_s),
    )


class _Leg(NamedTuple):
    """One aircraft on a stretch, from the stretch's start."""

    position: Vector
    velocity: Vector
    alt_m: float
    climb_mps: float
    sigma: Vector
    sigma_per_s: Vector
    airspace: int
    lowest_m: float  # where its selected altitude would stop it
    highest_m: float


@kernel
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _plus(a: Vector, b: Vector, times: float) -> Vector:
    return a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times


@kernel
def _interpolate(values: Floats, step: int, step_s: float, into_s: float) -> tuple[Vector, Vector]:
    """The first three columns `into_s` into a step, and their rates."""
    start = np.float64(values[step, 0]), np.float64(values[step, 1]), np.float64(values[step, 2])
    end = np.float64(values[step + 1, 0]), np.float64(values[step + 1, 1]), np.float64(values[step + 1, 2])
    rate = _plus((0.0, 0.0, 0.0), _plus(end, start, -1.0), 1 / step_s)
    return _plus(start, rate, into_s), rate


@kernel
def _leg(path: Any, since_s: float, span_s: float) -> _Leg:
    steps = (since_s + span_s / 2) / path.step_s
    step = min(int(steps), STEPS - 1)
    into_s = since_s - step * path.step_s
    position, velocity = _interpolate(path.point, step, path.step_s, into_s)
    sigma, sigma_per_s = _interpolate(path.sigma, step, path.step_s, into_s)
    climb_mps = (path.point[step + 1, 3] - path.point[step, 3]) / path.step_s
    alt_m = path.point[step, 3] + climb_mps * into_s
    airspace = path.airspace[round(steps)]
    return _Leg(position, velocity, alt_m, climb_mps, sigma, sigma_per_s, airspace, path.lowest_m, path.highest_m)


@kernel
def _level_m(leg: _Leg) -> float:
    """The flight level that is being held, or NaN."""
    level_m = round(leg.alt_m / LEVEL_M) * LEVEL_M
    return level_m if abs(leg.climb_mps) < _LEVEL_MPS and abs(leg.alt_m - level_m) <= WANDER_M else math.nan


@kernel
def _kept_below(a: _Leg, b: _Leg, span_s: float, vertical_m: float) -> bool:
    """Whether selected altitudes keep one aircraft under the other, whatever their paths say."""
    top_m = min(a.alt_m + max(a.climb_mps, 0) * span_s, a.highest_m)
    bottom_m = max(b.alt_m + min(b.climb_mps, 0) * span_s, b.lowest_m)
    return max(bottom_m - a.highest_m, b.lowest_m - top_m) >= vertical_m


@kernel
def _minima(a: _Leg, b: _Leg, span_s: float, limits: Limits) -> tuple[float, float, bool]:
    """The horizontal minimum (zero where none applies), the vertical one, and whether the pair is in trail."""
    top_m = max(a.alt_m + a.climb_mps * span_s / 2, b.alt_m + b.climb_mps * span_s / 2)
    vertical_m = limits.vertical_m * (2 if top_m > _DOUBLE_ABOVE_M else 1)
    if Airspace.IGNORED in (a.airspace, b.airspace) or abs(_level_m(a) - _level_m(b)) > vertical_m - 1:
        return 0.0, 0.0, False
    vertical_m -= limits.spare_m
    if _kept_below(a, b, span_s, vertical_m) or _kept_below(b, a, span_s, vertical_m):
        return 0.0, 0.0, False
    low = a.airspace == Airspace.LOW and b.airspace == Airspace.LOW
    if top_m >= _TERMINAL_TOP_M and not low:
        return limits.en_route_m, vertical_m, False
    speed_a, speed_b = math.sqrt(_dot(a.velocity, a.velocity)), math.sqrt(_dot(b.velocity, b.velocity))
    if _dot(a.velocity, b.velocity) <= _ALIGNED * speed_a * speed_b:
        return limits.terminal_m, vertical_m, False
    # How near each comes to the other's line: what is left of their offset without its part along their course.
    course = _plus(a.velocity, b.velocity, speed_a / speed_b)
    offset, closing = _plus(b.position, a.position, -1.0), _plus(b.velocity, a.velocity, -1.0)
    offset = _plus(offset, course, -_dot(offset, course) / _dot(course, course))
    closing = _plus(closing, course, -_dot(closing, course) / _dot(course, course))
    abeam_m = _length(offset, closing, _nearest(offset, closing, 0.0, span_s))
    if (low or max(a.climb_mps, b.climb_mps) < -_LEVEL_MPS) and max(speed_a, speed_b) < _FINAL_MPS:
        return (limits.terminal_m * _ON_FINAL if abeam_m < _ONE_RUNWAY_M else 0.0), vertical_m, True
    in_trail = abeam_m < limits.terminal_m / 3
    return limits.terminal_m * (_IN_TRAIL if in_trail else 1.0), vertical_m, in_trail


@kernel
def _keeps_station(a: _Leg, b: _Leg, after_s: float, span_s: float, limits: Limits) -> bool:
    """Whether a pair is lined up now, and its present velocities keep it apart on a later stretch."""
    if not _minima(a, b, 0.0, limits)[2]:
        return False
    a = _Leg(_plus(a.position, a.velocity, after_s), *a[1:])
    b = _Leg(_plus(b.position, b.velocity, after_s), *b[1:])
    offset, closing = _plus(b.position, a.position, -1.0), _plus(b.velocity, a.velocity, -1.0)
    return _length(offset, closing, _nearest(offset, closing, 0.0, span_s)) >= _minima(a, b, span_s, limits)[0]


@kernel
def _length(offset: Vector, rate: Vector, time_s: float) -> float:
    moved = _plus(offset, rate, time_s)
    return math.sqrt(_dot(moved, moved))


@kernel
def _nearest(offset: Vector, rate: Vector, first_s: float, last_s: float) -> float:
    """When a moving offset is shortest."""
    return min(max(-_dot(offset, rate) / (_dot(rate, rate) + 1e-12), first_s), last_s)


@kernel
def _within(offset: Vector, rate: Vector, limit_m: float) -> tuple[float, float]:
    """From when to when a moving offset is shorter than a limit."""
    nearest_s = _nearest(offset, rate, -math.inf, math.inf)
    room_m2 = limit_m**2 - _length(offset, rate, nearest_s) ** 2
    half_s = math.sqrt(room_m2 / (_dot(rate, rate) + 1e-12)) if room_m2 > 0 else -math.inf
    return nearest_s - half_s, nearest_s + half_s


@kernel
def _chance(offset_m: float, variance_m2: float, limit_m: float) -> float:
    """That a normal error leaves an offset within +-limit."""
    scale_m = math.sqrt(2 * max(variance_m2, 1e-12))
    return (math.erf((limit_m - offset_m) / scale_m) + math.erf((limit_m + offset_m) / scale_m)) / 2


@kernel
def _probability(a: _Leg, b: _Leg, time_s: float, horizontal_m: float, vertical_m: float) -> float:
    """That both minima are broken at one instant, taking errors as normal and independent, and the circle as square."""
    sight = _plus(_plus(b.position, b.velocity, time_s), _plus(a.position, a.velocity, time_s), -1.0)
    toward_m2 = aside_m2 = up_m2 = 0.0
    for leg in (a, b):
        along_m, cross_m, alt_m = _plus(leg.sigma, leg.sigma_per_s, time_s)
        ahead = _dot(sight, leg.velocity) ** 2 / (_dot(sight, sight) * _dot(leg.velocity, leg.velocity) + 1e-12)
        toward_m2 += along_m**2 * ahead + cross_m**2 * (1 - ahead)
        aside_m2 += along_m**2 * (1 - ahead) + cross_m**2 * ahead
        up_m2 += alt_m**2
    above_m = b.alt_m - a.alt_m + (b.climb_mps - a.climb_mps) * time_s
    flat = _chance(math.sqrt(_dot(sight, sight)), toward_m2, horizontal_m) * _chance(0.0, aside_m2, horizontal_m)
    return flat * _chance(above_m, up_m2, vertical_m)


@kernel
def _meet(first: Any, second: Any, limits: Limits) -> Meeting:
    """Walks both paths stretch by stretch, from the newer anchor. The probability is that of the worst instant."""
    now_s = max(first.time_s, second.time_s)
    age_a, age_b = now_s - first.time_s, now_s - second.time_s
    end_s = min(limits.look_ahead_s, STEPS * first.step_s - age_a, STEPS * second.step_s - age_b)
    probability, loss_s, closest_s, closest_m = 0.0, math.inf, 0.0, math.inf
    reach_m = limits.widest_m + limits.sigmas * (first.widest_sigma_m + second.widest_sigma_m)
    fastest_mps = first.fastest_mps + second.fastest_mps + 1
    start_s = span_s = 0.0
    while start_s + span_s < end_s - 1e-4:
        start_s += span_s
        span_s = end_s - start_s
        for step_s, age_s in ((first.step_s, age_a), (second.step_s, age_b)):  # up to the next point of either path
            span_s = min(span_s, step_s - (age_s + start_s + 1e-4) % step_s + 1e-4)
        a, b = _leg(first, age_a + start_s, span_s), _leg(second, age_b + start_s, span_s)
        offset, closing = _plus(b.position, a.position, -1.0), _plus(b.velocity, a.velocity, -1.0)
        nearest_s = _nearest(offset, closing, 0.0, span_s)
        if _length(offset, closing, nearest_s) > reach_m:
            span_s += (_length(offset, closing, span_s) - reach_m) / fastest_mps  # skip ahead to when they could be
            continue
        horizontal_m, vertical_m, in_trail = _minima(a, b, span_s, limits)
        if horizontal_m == 0:
            continue
        # Aircraft in trail hold their spacing better than two forecasts agree, so their velocities must close too.
        if in_trail and _keeps_station(_leg(first, age_a, 0.0), _leg(second, age_b, 0.0), start_s, span_s, limits):
            continue
        above, rising = (b.alt_m - a.alt_m, 0.0, 0.0), (b.climb_mps - a.climb_mps, 0.0, 0.0)
        flat_s, upright_s = _within(offset, closing, horizontal_m), _within(above, rising, vertical_m)
        enter_s, leave_s = max(flat_s[0], upright_s[0], 0.0), min(flat_s[1], upright_s[1], span_s)
        if enter_s < leave_s:
            loss_s = min(loss_s, start_s + enter_s)
            nearest_s = _nearest(offset, closing, enter_s, leave_s)
            apart_m = _length(offset, closing, nearest_s)
            if apart_m < closest_m - 0.5:
                closest_s, closest_m = start_s + nearest_s, apart_m
        elif in_trail:  # one follows the other, so their errors cancel: wide bounds alone raise nothing
            continue
        else:
            enter_s, leave_s = 0.0, span_s
        for time_s in (nearest_s, _nearest(above, rising, enter_s, leave_s), (enter_s + leave_s) / 2):
            chance = _probability(a, b, time_s, horizontal_m, vertical_m)
            if chance > probability:
                probability = chance
                if loss_s == math.inf:  # the paths themselves stay apart: report the likeliest moment
                    closest_s = start_s + time_s
    a, b = _leg(first, age_a + closest_s, 0.0), _leg(second, age_b + closest_s, 0.0)
    middle = _plus(a.position, _plus(b.position, a.position, -1.0), 0.5)
    apart_m, above_m, alt_m = _length(b.position, a.position, -1.0), abs(b.alt_m - a.alt_m), (a.alt_m + b.alt_m) / 2
    return Meeting(probability, now_s + min(loss_s, closest_s), now_s + closest_s, apart_m, above_m, middle, alt_m)


@kernel
def _is_echo(first: Any, second: Any) -> bool:
    """Whether a track with no ICAO address is where the other is, and moves as it does."""
    if not (first.address | second.address) & NON_ICAO:
        return False
    now_s = max(first.time_s, second.time_s)
    a, b = _leg(first, now_s - first.time_s, 0.0), _leg(second, now_s - second.time_s, 0.0)
    speed_mps = math.sqrt(max(_dot(a.velocity, a.velocity), _dot(b.velocity, b.velocity)))
    return (
        _length(b.position, a.position, -1.0) <= _ECHO_M + _ECHO_LAG_S * speed_mps
        and abs(b.alt_m - a.alt_m) <= WANDER_M + _ECHO_LAG_S * max(abs(a.climb_mps), abs(b.climb_mps))
        and _length(b.velocity, a.velocity, -1.0) <= _ECHO_VELOCITY_SHARE * speed_mps
    )


@kernel
def meetings(paths: Paths, row: int, others: Ints, opening: Limits, holding: Limits) -> list[tuple[int, bool, Meeting]]:
    """For each other row that would hold an alert open: the row, whether it would also open one, and the meeting."""
    found = []
    for other in others:
        held = _meet(paths[row], paths[other], holding)
        if held.probability >= holding.threshold:
            meeting = _meet(paths[row], paths[other], opening)
            if meeting.probability < holding.threshold:  # only the wider limits have a closest point to speak of
                meeting = Meeting(meeting.probability, held.closest_time_s, *held[2:])
            opens = meeting.probability >= opening.threshold and not _is_echo(paths[row], paths[other])
            found.append((other, opens, meeting))
    return found
