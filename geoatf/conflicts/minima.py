"""How close is too close, for a pair of aircraft on one stretch."""

import math
from typing import Any, NamedTuple

from geoatf.compiled import helper
from geoatf.conflicts.airspace import Airspace
from geoatf.conflicts.bounds import LEVEL_MPS
from geoatf.conflicts.motion import Leg, Relative, direction, dot, flown_on, length, nearest_m, relative
from geoatf.conflicts.paths import WANDER_M
from geoatf.conflicts.rules import Rules
from geoatf.reports import NON_ICAO
from geoatf.units import FOOT_M, KNOT_MPS, NAUTICAL_MILE_M

# DO-365B's well clear
WELL_CLEAR_M, WELL_CLEAR_TAU_S, WELL_CLEAR_VERTICAL_M = 0.66 * NAUTICAL_MILE_M, 35.0, 450 * FOOT_M
_WELL_CLEAR_AT_AIRFIELD_M = 1500 * FOOT_M
COLLISION_LOOK_AHEAD_S = 60.0  # forecasts come 15 s apart, so the warning is at least 45 s

_LEVELS_APART_M = 1000 * FOOT_M
_TERMINAL_TOP_M = 10_000 * FOOT_M
DOUBLE_ABOVE_M = 41_000 * FOOT_M + WANDER_M
_ALIGNED = math.cos(math.radians(20))
_FINAL_MPS = 230 * KNOT_MPS
_ONE_RUNWAY_M = 185.0  # parallel runways are at least 210 m apart
# Aircraft in trail are spaced at the minimum on purpose: 3 NM, or 2.5 NM on final. These shares leave a tenth spare.
_IN_TRAIL, _ON_FINAL = 0.9, 0.75
_PARALLEL = 0.6  # on parallel finals, the share of their distance abeam that the two may close to
_KEPT, _STEADY_MPS = 0.7, 2.5  # a pair that keeps this share of its spacing, or closes no faster, is not closing
_TOUCHING_M, _CREEP_S = 50.0, 300.0  # but one that would come this near within this time is, however slowly
_NUDGE_MPS = 0.7  # within twice that distance, even this rate is closing
_FORMATION_M = 500 * FOOT_M  # nobody flies this close for long by accident
# How far a radar track that a ground station rebroadcasts (TIS-B) may stray from the aircraft's own reports
_ECHO_M, _ECHO_LAG_S, _ECHO_VELOCITY_SHARE = 500.0, 6.0, 0.35


class Limits(NamedTuple):
    """The settings of one of the two checks, as kernels take them."""

    collision: bool  # or else separation
    en_route_m: float
    terminal_m: float  # for collision risk, the radius at an airfield
    vertical_m: float
    spare_m: float  # what is taken off the vertical minimum for the wander of level flight
    tau_s: float
    look_ahead_s: float
    one_runway_m: float  # two aircraft on final that are further abeam are on parallel runways


def limits(rules: Rules, *, collision: bool, holding: bool = False) -> Limits:
    """The limits that open an alert, or the wider ones that hold it open."""
    widen = 1.1 if holding else 1.0
    if collision:
        sizes_m = WELL_CLEAR_M * widen, _WELL_CLEAR_AT_AIRFIELD_M * widen, WELL_CLEAR_VERTICAL_M * widen
        look_ahead_s = min(float(rules.look_ahead_s), COLLISION_LOOK_AHEAD_S)
        return Limits(True, *sizes_m, 0.0, WELL_CLEAR_TAU_S, look_ahead_s, _ONE_RUNWAY_M)
    vertical_m = rules.vertical_ft * FOOT_M
    spare_m = min(vertical_m / _LEVELS_APART_M, 1) * WANDER_M * (0.5 if holding else 1.0)
    sizes_m = rules.en_route_nm * NAUTICAL_MILE_M * widen, rules.terminal_nm * NAUTICAL_MILE_M * widen, vertical_m
    return Limits(False, *sizes_m, spare_m, 0.0, float(rules.look_ahead_s), _ONE_RUNWAY_M * (3 if holding else 1))


class Volume(NamedTuple):
    """A cylinder around one aircraft that the other must stay out of. With `tau_s`, it reaches ahead as they close."""

    radius_m: float  # 0 where no minimum applies
    half_height_m: float
    tau_s: float
    in_trail: bool


@helper
def _both_in(airspace: Airspace, a: Leg, b: Leg) -> bool:
    return a.airspace & b.airspace & airspace.value != 0


@helper
def _either_in(airspace: Airspace, a: Leg, b: Leg) -> bool:
    return (a.airspace | b.airspace) & airspace.value != 0


@helper
def _aligned(a: Leg, b: Leg) -> bool:
    return dot(a.velocity, b.velocity) > _ALIGNED * length(a.velocity) * length(b.velocity)


@helper
def _abeam_m(a: Leg, b: Leg, span_s: float) -> float:
    """How near an aligned pair comes, across their common course."""
    across, pair = 1j * direction(direction(a.velocity) + direction(b.velocity)), relative(a, b)
    return nearest_m(dot(pair.offset, across) + 0j, dot(pair.velocity, across) + 0j, span_s)


@helper
def _descending(a: Leg, b: Leg) -> bool:
    return max(a.climb_mps, b.climb_mps) < -LEVEL_MPS


@helper
def _at_approach_speed(a: Leg, b: Leg) -> bool:
    return max(length(a.velocity), length(b.velocity)) < _FINAL_MPS


@helper
def _on_own_levels(a: Leg, b: Leg, vertical_m: float) -> bool:
    """Whether both are in level flight, on levels that are a vertical minimum apart."""
    if max(abs(a.climb_mps), abs(b.climb_mps)) >= LEVEL_MPS:
        return False
    if abs(a.alt_m - b.alt_m) >= max(vertical_m, _LEVELS_APART_M) - WANDER_M / 2:
        return True  # on a local pressure setting, levels are no round numbers
    level_a_m, level_b_m = (
        round(a.alt_m / _LEVELS_APART_M) * _LEVELS_APART_M,
        round(b.alt_m / _LEVELS_APART_M) * _LEVELS_APART_M,
    )
    held = max(abs(a.alt_m - level_a_m), abs(b.alt_m - level_b_m)) <= WANDER_M
    return held and abs(level_a_m - level_b_m) > vertical_m - 1


@helper
def _kept_below(lower: Any, upper: Any, a: Leg, b: Leg, span_s: float, vertical_m: float) -> bool:
    """Whether selected altitudes keep one aircraft under the other, whatever their paths say."""
    # A crew that climbs towards traffic on a flight level has selected one too, though its setting may still be local.
    highest_m = lower.highest_level_m if upper.standard_setting else lower.highest_m
    top_m = min(a.alt_m + max(a.climb_mps, 0) * span_s, highest_m)
    bottom_m = max(b.alt_m + min(b.climb_mps, 0) * span_s, upper.lowest_m)
    kept: bool = max(bottom_m - highest_m, upper.lowest_m - top_m) >= vertical_m
    return kept


@helper
def _separation(a: Leg, b: Leg, span_s: float, vertical_m: float, limits: Limits) -> Volume:
    low = _both_in(Airspace.LOW, a, b)
    if not low and max(a.alt_m + a.climb_mps * span_s / 2, b.alt_m + b.climb_mps * span_s / 2) >= _TERMINAL_TOP_M:
        return Volume(limits.en_route_m, vertical_m, 0.0, False)
    if not _aligned(a, b):
        return Volume(limits.terminal_m, vertical_m, 0.0, False)
    abeam_m = _abeam_m(a, b, span_s)
    if (low or _descending(a, b)) and _at_approach_speed(a, b):
        return Volume(limits.terminal_m * _ON_FINAL if abeam_m < limits.one_runway_m else 0.0, vertical_m, 0.0, True)
    in_trail = abeam_m < limits.terminal_m / 3
    return Volume(limits.terminal_m * (_IN_TRAIL if in_trail else 1.0), vertical_m, 0.0, in_trail)


@helper
def _on_parallel_finals(a: Leg, b: Leg) -> bool:
    """Whether a pair is landing or taking off side by side."""
    if not (_aligned(a, b) and _at_approach_speed(a, b)):
        return False
    if _both_in(Airspace.AIRFIELD, a, b) or (_both_in(Airspace.APPROACH, a, b) and _descending(a, b)):
        return _abeam_m(a, b, 0.0) >= _ONE_RUNWAY_M
    return _both_in(Airspace.LOW, a, b) and _descending(a, b) and _abeam_m(a, b, 0.0) >= _WELL_CLEAR_AT_AIRFIELD_M


@helper
def volume(first: Any, second: Any, a: Leg, b: Leg, span_s: float, limits: Limits) -> Volume:
    """What applies on a stretch, to the legs `a` and `b` of the forecasts `first` and `second`."""
    none, vertical_m, light = Volume(0.0, 0.0, 0.0, False), limits.vertical_m, first.light and second.light
    if _either_in(Airspace.IGNORED, a, b) or (not limits.collision and _either_in(Airspace.BELOW_FLOOR, a, b)):
        return none
    if (
        not limits.collision
        and max(a.alt_m + a.climb_mps * span_s / 2, b.alt_m + b.climb_mps * span_s / 2) > DOUBLE_ABOVE_M
    ):
        vertical_m *= 2
    # Pressure altitude may read below the field's elevation in the air, where a light aircraft could be in the way.
    if _either_in(Airspace.LANDED, a, b) and not (first.light or second.light):
        return none
    # A pressure altitude that is estimated from a GNSS height shows no level.
    if not (light or first.own_gnss or second.own_gnss) and _on_own_levels(a, b, vertical_m):
        return none
    vertical_m -= limits.spare_m
    if _kept_below(first, second, a, b, span_s, vertical_m) or _kept_below(second, first, b, a, span_s, vertical_m):
        return none
    if not limits.collision:
        return _separation(a, b, span_s, vertical_m, limits)
    if _either_in(Airspace.AIRFIELD, a, b):
        return Volume(limits.terminal_m, vertical_m, 0.0, False)
    return Volume(limits.en_route_m, vertical_m, limits.tau_s, False)


@helper
def widest_radius_m(first: Any, second: Any, a: Leg, b: Leg, limits: Limits) -> float:
    """Parallel finals may be closer than well clear, so there the risk is that one of the two strays across."""
    if limits.collision and not (first.light and second.light) and _on_parallel_finals(a, b):
        return _PARALLEL * _abeam_m(a, b, 0.0)
    return math.inf


@helper
def stays_in_trail(a: Leg, b: Leg, after_s: float, span_s: float, limits: Limits) -> bool:
    """Whether a pair is lined up now, and its present velocities keep it separated on a later stretch.

    Aircraft in trail hold their spacing better than two forecasts agree.
    """
    if not _separation(a, b, 0.0, 0.0, limits).in_trail:
        return False
    a, b = flown_on(a, after_s), flown_on(b, after_s)
    pair = relative(a, b)
    return nearest_m(pair.offset, pair.velocity, span_s) >= _separation(a, b, span_s, 0.0, limits).radius_m


@helper
def _miss_m(pair: Relative, span_s: float) -> float:
    """How near a pair comes on straight lines, in three dimensions."""
    closing = -dot(pair.offset, pair.velocity) - pair.above_m * pair.climb_mps
    time_s = min(max(closing / (dot(pair.velocity, pair.velocity) + pair.climb_mps**2 + 1e-12), 0.0), span_s)
    return math.hypot(length(pair.offset + pair.velocity * time_s), pair.above_m + pair.climb_mps * time_s)


@helper
def keeps_spacing(a: Leg, b: Leg) -> bool:
    """Whether two aircraft already fly closer than well clear, on one course, and are not closing."""
    pair = relative(a, b)
    apart_m = length(pair.offset)
    radius_m = _WELL_CLEAR_AT_AIRFIELD_M if _either_in(Airspace.AIRFIELD, a, b) else WELL_CLEAR_M
    if not _aligned(a, b) or apart_m > 1.1 * radius_m or abs(pair.above_m) > WELL_CLEAR_VERTICAL_M:
        return False
    if apart_m < abs(pair.above_m):
        return False  # no formation flies one over the other, where neither sees the other
    now_m = _miss_m(pair, 0.0)
    if _miss_m(pair, _CREEP_S) < min(_TOUCHING_M, _KEPT * now_m):
        return False
    if now_m < 2 * _TOUCHING_M and now_m - _miss_m(pair, 1.0) > _NUDGE_MPS:
        return False
    slow = math.hypot(length(pair.velocity), pair.climb_mps) < _STEADY_MPS
    return slow or _miss_m(pair, COLLISION_LOOK_AHEAD_S) >= _KEPT * now_m


@helper
def stands_off(a: Leg, b: Leg, radius_m: float) -> bool:
    """Whether a pair is outside a radius and not closing."""
    pair = relative(a, b)
    return length(pair.offset) > radius_m and dot(direction(pair.offset), pair.velocity) > -_STEADY_MPS


@helper
def in_formation(a: Leg, b: Leg) -> bool:
    """Whether a pair keeps its spacing at a distance that no controller would have given it."""
    return length(b.position - a.position) < _WELL_CLEAR_AT_AIRFIELD_M and keeps_spacing(a, b)


@helper
def may_be_unaware(a: Leg, b: Leg) -> bool:
    """Whether a pair that keeps its spacing is very close, yet neither in close formation nor using an airfield."""
    explained = _either_in(Airspace.IGNORED, a, b) or _both_in(Airspace.AIRFIELD, a, b) or _on_parallel_finals(a, b)
    steady = length(b.velocity - a.velocity) < 2 * _STEADY_MPS
    return _FORMATION_M < length(b.position - a.position) < _WELL_CLEAR_AT_AIRFIELD_M and steady and not explained


@helper
def is_echo(first: Any, second: Any, a: Leg, b: Leg) -> bool:
    """Whether a radar track with no ICAO address is where the other aircraft is, and moves as it does."""
    if not ((first.address & NON_ICAO and not first.own_gnss) or (second.address & NON_ICAO and not second.own_gnss)):
        return False
    pair, speed_mps = relative(a, b), max(length(a.velocity), length(b.velocity))
    return (
        length(pair.offset) <= _ECHO_M + _ECHO_LAG_S * speed_mps
        and abs(pair.above_m) <= WANDER_M + _ECHO_LAG_S * max(abs(a.climb_mps), abs(b.climb_mps))
        and length(pair.velocity) <= _ECHO_VELOCITY_SHARE * speed_mps
    )
