"""Its features, in the order that stored weights expect. Axes are (right, ahead, up) along the aircraft's course."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from geoatf import geodesy
from geoatf.memory import layout
from geoatf.models import blocks
from geoatf.models.network import Inputs
from geoatf.tracking.windows import Windows
from geoatf.units import FOOT_M, STEP_S, STEPS

# Columns of the `history` input, which has a row for each of the 16 points
OFFSET_M, REPORTED_MPS, REPORTED_SPEED_MPS, SELECTED_M, KNOWN = slice(0, 3), slice(3, 6), 6, 7, 8
# Columns of the `state` input
COURSE_RAD, SPEED_MPS, UP_MPS, ALT_M, HEIGHT_M, RATES = 0, 1, 2, 3, 4, slice(5, 8)

# Rows of each pass: its points, then these three.
POINTS = layout.ABEAM + 1 + STEPS
VELOCITY, TIMING, KINSHIP = POINTS, POINTS + 1, POINTS + 2

STEP_FEATURES = 12
STATE_FEATURES = 32
PASS_FEATURES = 3 * STEPS + 3 * layout.ABEAM + 23
LEVEL_M = 1000 * FOOT_M


def inputs(windows: Windows) -> Inputs:
    """`history`, `state` and the passes, in metres and seconds. What is not reported is NaN."""
    course_rad, alt_m = windows.course_rad, windows.anchor[:, 2]
    history = np.empty((len(alt_m), STEPS, KNOWN + 1), np.float32)
    history[..., OFFSET_M] = geodesy.turn(windows.offsets_m, course_rad[:, None])
    history[..., REPORTED_MPS] = geodesy.turn(windows.reported_mps, course_rad[:, None])
    history[..., REPORTED_SPEED_MPS] = windows.reported_speed_mps
    history[..., SELECTED_M] = windows.selected_alt_m - alt_m[:, None]
    history[..., KNOWN] = windows.known
    east_mps, north_mps, up_mps = windows.velocity_mps.T
    state = [course_rad, np.hypot(east_mps, north_mps), up_mps, alt_m, alt_m - windows.field_alt_m, *windows.rates.T]
    found = windows.passes
    assert found is not None
    timing = np.stack([found["age_s"], found["known_steps"], found["pace"]], -1)
    kinship = np.stack([found["same_aircraft"], found["same_airline"], found["ended"]], -1)
    rows = np.concatenate([found["points_m"], np.stack([found["velocity_mps"], timing, kinship], 2)], 2)
    return history, np.stack(state, -1, dtype=np.float32), rows


def squash(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic beyond: a drift of 1 m/s and a turn of 200 must both be legible."""
    return (values.abs() + 1).log().copysign(values)


def _given(values: Tensor) -> Tensor:
    return (~values.isnan()).float()


class Own(NamedTuple):
    reckoned_mps: Tensor  # [n, 1, 3]
    unit_mps: Tensor  # [n, 1, 3]: the size of a telling change of velocity
    changes: Tensor  # [n, 16, 3]: each past step's velocity less the present one
    steps: Tensor  # [n, 16, STEP_FEATURES]
    state: Tensor  # [n, STATE_FEATURES]
    to_selected_mps: Tensor  # [n, 16]: what levelling off at the selected altitude adds to each step's climb


def own(history: Tensor, state: Tensor, ahead_s: Tensor) -> Own:
    speed_mps, up_mps, alt_m, height_m = (state[:, column] for column in (SPEED_MPS, UP_MPS, ALT_M, HEIGHT_M))
    reckoned_mps = torch.stack([torch.zeros_like(up_mps), speed_mps, up_mps], -1)[:, None]
    sideways_mps = 5 + speed_mps / 10
    unit_mps = torch.stack([sideways_mps, sideways_mps, torch.full_like(up_mps, 3.0)], -1)[:, None]
    known = history[..., KNOWN, None]
    moved_mps = blocks.differences(history[..., OFFSET_M]) / STEP_S
    reported_mps, reported_speed_mps = history[..., REPORTED_MPS], history[..., REPORTED_SPEED_MPS]
    changes = squash(4 * (moved_mps - reckoned_mps) / unit_mps) * known / 2
    # Distance flown beyond what the reported speed accounts for: the timing error of the fixes, the anchor's too
    mean_speed_mps = reported_speed_mps - blocks.differences(reported_speed_mps) / 2
    excess = (4 * (moved_mps[..., :2].norm(dim=-1) - mean_speed_mps) / sideways_mps[:, None]).nan_to_num()
    speed_change = (reported_speed_mps - speed_mps[:, None]) / sideways_mps[:, None]
    selected_m = history[..., SELECTED_M]
    scalars = [excess, 4 * speed_change, (selected_m - selected_m[:, -1:]) / LEVEL_M]
    flags = [_given(reported_mps[..., 0]), _given(reported_speed_mps), history[..., KNOWN]]
    reported = torch.cat([8 * (reported_mps - reckoned_mps) / unit_mps, torch.stack(scalars, -1)], -1)
    steps = torch.cat([changes, squash(reported.nan_to_num()) / 2, torch.stack(flags, -1)], -1) * known

    to_go_m = selected_m[:, -1]
    towards = to_go_m * up_mps > 0
    climb_m = up_mps[:, None] * ahead_s
    cut_m = torch.where(towards[:, None] & (climb_m.abs() > to_go_m.abs()[:, None]), to_go_m[:, None] - climb_m, 0.0)
    phase = 2 * torch.pi * alt_m / LEVEL_M  # aircraft level off at whole thousands of feet
    signed = [
        up_mps,
        to_go_m / 100,
        torch.where(towards, to_go_m / up_mps / 30, 0.0),
        excess.sum(1),
        excess[:, -4:].sum(1),
    ]
    signed += [state[:, RATES.start] * 10, state[:, RATES.start + 1] * 10, state[:, RATES.start + 2] * 10]
    signed += [height_m / 100, excess.abs().mean(1) * 4, (height_m / (-up_mps).clamp(min=0.5) / 60)]
    plain = [
        speed_mps / 100 - 1.5,
        (speed_mps + 10).log() - 5,
        alt_m / 4000 - 1.5,
        up_mps / 8,
        (height_m / 1000).clamp(max=3),
    ]
    plain += [(to_go_m / 2000).clamp(-2, 2), (state[:, RATES.start + 1] / 2).clamp(-3, 3), known.mean((1, 2))]
    plain += [phase.sin(), phase.cos(), (phase / 2).sin(), (phase / 2).cos(), (alt_m / LEVEL_M - 10).tanh()]
    off_level_m = alt_m - (alt_m / LEVEL_M).round() * LEVEL_M
    off_level_m = off_level_m * (LEVEL_M / 2 - off_level_m.abs()).clamp(0, 1)  # no jump at x,500 ft
    plain += [squash(off_level_m / 4) / 2, (up_mps.abs() < 0.1).float()]
    given = _given(torch.cat([reported_mps[:, -1, 1:], state[:, RATES], to_go_m[:, None]], -1))
    features = [squash(torch.stack(signed, -1).nan_to_num()) / 2, torch.stack(plain, -1).nan_to_num(), given]
    to_selected_mps = cut_m.diff(dim=1, prepend=torch.zeros_like(cut_m[:, :1])) / STEP_S
    return Own(reckoned_mps, unit_mps, changes, steps, torch.cat(features, -1), to_selected_mps)


class Passes(NamedTuple):
    present: Tensor  # [n, passes]
    unknown: Tensor  # [n, passes, 16]: 1 where a step lies past what is known of the pass
    changes: Tensor  # [n, passes, 16, 3]: each step's velocity less this aircraft's present one, in `unit_mps`
    offset: Tensor  # [n, passes, 3]: where it came abeam, in steps of `unit_mps`
    features: Tensor  # [n, passes, PASS_FEATURES]


def passes(rows: Tensor, history: Tensor, mine: Own, ahead_s: Tensor) -> Passes:
    reckoned_mps, unit_mps = mine.reckoned_mps, mine.unit_mps
    age_s, known_steps, pace = rows[:, :, TIMING].unbind(-1)
    abeam_m = rows[:, :, layout.ABEAM]
    path_m = rows[:, :, layout.ABEAM : POINTS].flatten(2)
    per_step = (1 / (STEP_S * unit_mps)).repeat(1, 1, STEPS)
    changes = (path_m[..., 3:] - path_m[..., :-3]) * per_step - (reckoned_mps / unit_mps).repeat(1, 1, STEPS)
    offset = abeam_m / (STEP_S * unit_mps)
    came = [
        (rows[:, :, row] - abeam_m - history[:, None, step - 1, OFFSET_M]) / (step * STEP_S * unit_mps)
        for row, step in enumerate(layout.PAST_STEPS)
    ]
    likeness = torch.cat([offset, (rows[:, :, VELOCITY] - reckoned_mps) / unit_mps, *came], -1)
    found_ahead = torch.zeros_like(pace)  # these weights also knew passes from a second search, further on
    sizes = likeness.abs()
    facts = [(age_s / 600 + 0.1).log() / 2, known_steps / 8 - 1, 4 * (pace - 1).clamp(-1, 1), found_ahead]
    facts += [(sizes[..., 0] + 0.1).log() / 2, (sizes[..., 3] + 0.05).log() / 2, (sizes.sum(-1) + 0.1).log() - 2]
    # A pass that meets our own line ahead may be bound for the same waypoint.
    beside = path_m[..., ::3] / (STEP_S * unit_mps[..., :1])
    facts += [(beside[..., 1:].abs().amin(-1) + 0.05).log() / 2]
    facts += [squash(beside[..., 0] * likeness[..., 3] * 4) / 2]
    shapes = squash(2 * torch.cat([changes, likeness, beside[..., 2:3], beside[..., 4::4]], -1)) / 2
    features = torch.cat([shapes, torch.stack(facts, -1), rows[:, :, KINSHIP]], -1)
    unknown = (ahead_s / STEP_S - known_steps[..., None]).clamp(0, 1)
    return Passes(age_s > 0, unknown, changes.unflatten(-1, (STEPS, 3)), offset, features)
