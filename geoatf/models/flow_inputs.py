"""Works out the features that `flow_layout` names. Each is continuous, so that rounding cannot move a path."""

from math import copysign, cos, exp, isnan, log, pi, sin, sqrt, tanh
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoatf.compiled import helper, kernel
from geoatf.memory.layout import ABEAM, PASSES, PAST_STEPS
from geoatf.models import flow_layout
from geoatf.models.flow_layout import CLIMB_UNIT_MPS, MOTION, ONE, OWN, PASS, width
from geoatf.tracking.windows import Windows
from geoatf.units import FOOT_M, STEP_S, STEPS, Mask

has_memory = True

_THOUSAND_FEET_M = 1000 * FOOT_M
_OVERSHOT_LEVEL_M = 60.0  # this far past its selected altitude, an aircraft is not going to level off there
_LEAST_TRUST = 0.1
_LONGEST_SPACING_S = 900.0
_unit_mps = helper(flow_layout.unit_mps)


class _Axes(NamedTuple):
    sin_course: float
    cos_course: float
    speed_mps: float
    climb_mps: float
    per_unit: float  # 1 / unit_mps


@helper
def _stored(value: float) -> int:
    """What is not reported becomes 0."""
    return 0 if isnan(value) else round(min(max(value * ONE, -32767.0), 32767.0))


@helper
def _fine(value: float) -> int:
    """Linear near zero and logarithmic beyond: a drift of 1 m/s and a turn of 200 must both be legible."""
    return _stored(copysign(log(np.float32(abs(value) + 1)), value) / 2)


@helper
def _given(value: float) -> int:
    return 0 if isnan(value) else ONE


@helper
def _turned(axes: _Axes, east: float, north: float) -> tuple[float, float]:
    return east * axes.cos_course - north * axes.sin_course, east * axes.sin_course + north * axes.cos_course


@helper
def _describe_history(
    axes: _Axes, offsets_m: Any, reported_mps: Any, speeds_mps: Any, selected_m: Any, known: Any, own: Any
) -> None:
    in_all = of_late = noise = 0.0
    for step in range(STEPS):
        if not known[step]:
            continue
        end = max(step, 1)
        right_m, ahead_m = _turned(
            axes, offsets_m[end, 0] - offsets_m[end - 1, 0], offsets_m[end, 1] - offsets_m[end - 1, 1]
        )
        own.moved_right[step] = _fine(4 * right_m / STEP_S * axes.per_unit)
        own.moved_ahead[step] = _fine(4 * (ahead_m / STEP_S - axes.speed_mps) * axes.per_unit)
        up_mps = (offsets_m[end, 2] - offsets_m[end - 1, 2]) / STEP_S
        own.moved_up[step] = _fine(4 * (up_mps - axes.climb_mps) / CLIMB_UNIT_MPS)
        right_mps, ahead_mps = _turned(axes, reported_mps[step, 0], reported_mps[step, 1])
        own.reported_right[step] = _fine(8 * right_mps * axes.per_unit)
        own.reported_ahead[step] = _fine(8 * (ahead_mps - axes.speed_mps) * axes.per_unit)
        own.reported_up[step] = _fine(8 * (reported_mps[step, 2] - axes.climb_mps) / CLIMB_UNIT_MPS)
        own.reported_speed[step] = _fine(4 * (speeds_mps[step] - axes.speed_mps) * axes.per_unit)
        own.selected_change[step] = _fine((selected_m[step] - selected_m[-1]) / _THOUSAND_FEET_M)
        own.known[step] = ONE // 2
        moved_mps = sqrt(right_m**2 + ahead_m**2) / STEP_S
        overshoot = 4 * (moved_mps - (speeds_mps[end] + speeds_mps[end - 1]) / 2) * axes.per_unit
        own.overshoot[step] = _fine(overshoot)
        if not isnan(overshoot):
            in_all, noise = in_all + overshoot, noise + abs(overshoot)
            of_late += overshoot * (step >= STEPS - 4)
    own.overshoot_in_all, own.overshoot_of_late, own.timing_noise = _fine(in_all), _fine(of_late), _fine(noise / 4)
    own.has_course, own.has_climb = _given(reported_mps[-1, 0]), _given(reported_mps[-1, 2])
    own.has_speed = _given(speeds_mps[-1])


@helper
def _describe_anchor(axes: _Axes, alt_m: float, height_m: float, rates: Any, age_s: float, own: Any) -> None:
    own.speed, own.log_speed = _stored(axes.speed_mps / 100 - 1.5), _stored(log(axes.speed_mps + 10) - 5)
    own.climb, own.fine_climb = _stored(axes.climb_mps / 8), _fine(axes.climb_mps)
    own.is_level = _stored(exp(-5 * abs(axes.climb_mps)))
    own.altitude, own.above_fl100 = _stored(alt_m / 4000 - 1.5), _stored(tanh(alt_m / _THOUSAND_FEET_M - 10))
    own.height, own.log_height = _stored(min(height_m / 1000, 3.0)), _fine(height_m / 100)
    own.time_to_ground = _fine(height_m / max(-axes.climb_mps, 0.5) / 60)
    phase = 2 * pi * alt_m / _THOUSAND_FEET_M
    own.thousands_sin, own.thousands_cos = _stored(sin(phase)), _stored(cos(phase))
    own.odd_even_sin, own.odd_even_cos = _stored(sin(phase / 2)), _stored(cos(phase / 2))
    own.off_level = _fine(12 * sin(phase))
    acceleration_mps2, turn_deg_per_s, vertical_acceleration_mps2 = rates[0], rates[1], rates[2]
    own.acceleration, own.vertical_acceleration = _fine(10 * acceleration_mps2), _fine(10 * vertical_acceleration_mps2)
    own.turn_right, own.fine_turn_right = _stored(3 * tanh(turn_deg_per_s / 6)), _fine(10 * turn_deg_per_s)
    own.has_acceleration, own.has_turn = _given(acceleration_mps2), _given(turn_deg_per_s)
    own.track_age = _stored(log(min(age_s, 225.0) / 225 + 0.01) / 2)


@helper
def _describe_selected(climb_mps: float, to_go_m: float, own: Any) -> None:
    if isnan(to_go_m):
        return
    own.has_selected, own.fine_to_selected = ONE, _fine(to_go_m / 100)
    own.to_selected = _stored(min(max(to_go_m / 2000, -2.0), 2.0))
    own.time_to_selected = _fine(to_go_m * climb_mps / (climb_mps**2 + 1) / 30)
    onward_m = to_go_m * copysign(1.0, climb_mps)
    towards = min(max(1 + onward_m / _OVERSHOT_LEVEL_M, 0.0), 1.0)
    for step in range(STEPS):
        past_s = min(max(STEP_S * (step + 1) - onward_m / (abs(climb_mps) + 1e-6), 0.0), STEP_S)
        own.levelling[step] = _stored(-towards * climb_mps * past_s / STEP_S / CLIMB_UNIT_MPS)


@helper
def _spacing_s(passes: Any, age_s: float) -> float:
    """How long before the moment of this age the last of the passes had come by."""
    spacing_s = _LONGEST_SPACING_S
    for rank in range(PASSES):
        if passes[rank].age_s > age_s:
            spacing_s = min(spacing_s, passes[rank].age_s - age_s)
    return spacing_s + 30


@helper
def _describe_pass(axes: _Axes, offsets_m: Any, found: Any, out: Any) -> None:
    points_m, per_step, per_step_up = found.points_m, axes.per_unit / STEP_S, 1 / (CLIMB_UNIT_MPS * STEP_S)
    ahead, up = axes.speed_mps * axes.per_unit, axes.climb_mps / CLIMB_UNIT_MPS
    nearest_m = np.inf
    for step in range(STEPS):
        row, trust = ABEAM + 1 + step, min(max(found.known_steps - step, _LEAST_TRUST), 1.0)
        out.flew_right[step] = _stored(trust * (points_m[row, 0] - points_m[row - 1, 0]) * per_step)
        out.flew_ahead[step] = _stored(trust * ((points_m[row, 1] - points_m[row - 1, 1]) * per_step - ahead))
        out.flew_up[step] = _stored(trust * ((points_m[row, 2] - points_m[row - 1, 2]) * per_step_up - up))
        out.trust[step] = _stored(trust)
        nearest_m = min(nearest_m, abs(points_m[row, 0]))
    for minute in range(4):
        out.beside_right[minute] = _stored(points_m[ABEAM + 4 * minute + 4, 0] * per_step / 8)
    offset = points_m[ABEAM, 0] * per_step, points_m[ABEAM, 1] * per_step, points_m[ABEAM, 2] * per_step_up
    out.offset_right, out.offset_ahead, out.offset_up = _stored(offset[0]), _stored(offset[1]), _stored(offset[2])
    drift, climb = found.velocity_mps[0] * axes.per_unit, found.velocity_mps[2] / CLIMB_UNIT_MPS - up
    out.abeam_right, out.abeam_up = _stored(2 * drift), _stored(climb)
    out.abeam_ahead = _stored(2 * (found.velocity_mps[1] * axes.per_unit - ahead))
    unlikeness = abs(offset[0]) + abs(offset[1]) + abs(offset[2]) + abs(drift) + abs(climb)
    for row in range(ABEAM):
        steps, then_m = PAST_STEPS[row], offsets_m[PAST_STEPS[row] - 1]
        right_m, ahead_m = _turned(axes, then_m[0], then_m[1])
        came_right = (points_m[row, 0] - points_m[ABEAM, 0] - right_m) * per_step / steps
        came_ahead = (points_m[row, 1] - points_m[ABEAM, 1] - ahead_m) * per_step / steps
        came_up = (points_m[row, 2] - points_m[ABEAM, 2] - then_m[2]) * per_step_up / steps
        out.came_right[row], out.came_ahead[row] = _stored(came_right), _stored(came_ahead)
        out.came_up[row] = _stored(came_up)
        unlikeness += abs(came_right) + abs(came_ahead) + abs(came_up)
    out.nearest, out.unlikeness = _fine(4 * nearest_m * per_step), 2 * _fine(unlikeness) - 2 * ONE
    out.converging = _stored(offset[0] * drift)
    out.age, out.recent = _fine(found.age_s / 600), _stored(1 / (1 + found.age_s / 1200))
    out.pace = _stored(4 * min(found.pace - 1, 1.0))
    out.same_aircraft, out.same_airline = ONE * found.same_aircraft, ONE * found.same_airline
    out.same_callsign, out.ended, out.present = ONE * found.same_callsign, ONE * found.ended, ONE


class _Columns(NamedTuple):
    """The fields of `Windows` that the features are made of, in a form that numba takes."""

    anchor: Any
    offsets_m: Any
    known: Any
    reported_mps: Any
    reported_speed_mps: Any
    selected_alt_m: Any
    rates: Any
    age_s: Any
    height_m: Any
    passes: Any


@kernel(_nrt=False, nogil=True, fastmath={"contract", "arcp", "nsz"})
def _describe(windows: _Columns, motions: Any, own: Any, passes: Any) -> None:
    for row in range(len(motions)):
        motion, offsets_m, selected_m = motions[row], windows.offsets_m[row], windows.selected_alt_m[row]
        course_rad, alt_m, found = motion.course_rad, windows.anchor[row, 2], windows.passes[row]
        axes = _Axes(
            sin(course_rad), cos(course_rad), motion.speed_mps, motion.climb_mps, 1 / _unit_mps(motion.speed_mps)
        )
        reported_mps, speeds_mps = windows.reported_mps[row], windows.reported_speed_mps[row]
        _describe_history(axes, offsets_m, reported_mps, speeds_mps, selected_m, windows.known[row], own[row])
        _describe_anchor(axes, alt_m, windows.height_m[row], windows.rates[row], windows.age_s[row], own[row])
        _describe_selected(axes.climb_mps, selected_m[-1] - alt_m, own[row])
        own_spacing_s = _spacing_s(found, 0.0)
        for rank in range(PASSES):
            if found[rank].age_s > 0:
                _describe_pass(axes, offsets_m, found[rank], passes[row, rank])
                passes[row, rank].spacing = _stored(log(_spacing_s(found, found[rank].age_s) / own_spacing_s))


def serves(windows: Windows) -> Mask:
    return np.ones(len(windows.anchor), np.bool_)


def inputs(windows: Windows) -> tuple[NDArray[Any], ...]:
    """`OWN` as `[n, features]`, `PASS` as `[n, passes, features]`, and `MOTION` as `[n, 3]`."""
    count = len(windows.anchor)
    own, passes, motion = np.zeros(count, OWN), np.zeros((count, PASSES), PASS), np.empty(count, MOTION)
    motion["course_rad"], motion["speed_mps"] = windows.course_rad, windows.speed_mps
    motion["climb_mps"] = windows.velocity_mps[:, 2]
    _describe(
        _Columns(*(np.ascontiguousarray(getattr(windows, name)) for name in _Columns._fields)), motion, own, passes
    )
    return (
        own.view(np.int16).reshape(count, width(OWN)),
        passes.view(np.int16).reshape(count, PASSES, width(PASS)),
        motion.view(np.float32).reshape(count, width(MOTION)),
    )
