"""Changes to `geoatf-flow`'s examples that leave them true, so that it cannot learn flights by heart."""

import torch
from torch import Tensor

from geoatf import geodesy
from geoatf.memory.layout import PASSES
from geoatf.models.flow_layout import MOTION, ONE, OWN, PASS, columns, unit_mps
from geoatf.units import STEP_S, STEPS
from geoatf_lab.train.recipe import Batch

_PASS_DROPOUT, _NO_MEMORY, _SHORT_MEMORY = 0.3, 0.06, 0.2
_STRETCH = 0.3
_HEIGHT_JITTER = 0.2


def _draw(like: Tensor, *shape: int) -> Tensor:
    return torch.rand(len(like), *shape, device=like.device)


def _mirror(own: Tensor, passes: Tensor, sign: Tensor) -> None:
    for features, values, signs in ((OWN, own, sign), (PASS, passes, sign[..., None])):
        for name in features.names or ():
            if name.endswith("_right"):
                values[..., columns(features, name)] *= signs


def _jitter_height(own: Tensor) -> None:
    """Whole thousands of feet stay where they are."""
    share = _HEIGHT_JITTER * (2 * _draw(own, 1) - 1)
    own[:, columns(OWN, "altitude")] += share * (own[:, columns(OWN, "altitude")] + 1.5 * ONE) / 2
    own[:, columns(OWN, "height")] *= 1 + share
    own[:, columns(OWN, "log_height", "time_to_ground")] += share * ONE / 2


def _forget_passes(passes: Tensor) -> None:
    # As `flow_inputs` gives ages, this lies between 10 minutes and 3 hours.
    oldest = torch.where(_draw(passes, 1, 1) < _SHORT_MEMORY, ONE * (0.35 + 1.15 * _draw(passes, 1, 1)), torch.inf)
    kept = (_draw(passes, PASSES, 1) > _PASS_DROPOUT) & (_draw(passes, 1, 1) > _NO_MEMORY)
    passes *= kept & (passes[..., columns(PASS, "age")] < oldest)


def augment(batch: Batch) -> Batch:
    """Mirrors and stretches each scene, and forgets some of its passes. The result heads north."""
    own, passes, motion = (column.to(torch.float32, copy=True) for column in batch.inputs)
    course_rad, speed_mps, _ = (motion[:, columns(MOTION, name)] for name in MOTION.names or ())
    right_m, ahead_m, up_m = geodesy.turn(batch.truth_m, course_rad).unbind(-1)
    sign = torch.where(_draw(own, 1) < 0.5, -1.0, 1.0)
    _mirror(own, passes, sign)
    _jitter_height(own)
    _forget_passes(passes)
    # Velocities are in a unit that grows with speed, so at another speed only the speed's own features change.
    stretch = 1 + _STRETCH * (2 * _draw(own, 1) - 1)
    own[:, columns(OWN, "speed")] += ONE * speed_mps * (stretch - 1) / 100
    own[:, columns(OWN, "log_speed")] += ONE * stretch.log()
    growth = unit_mps(speed_mps * stretch) / unit_mps(speed_mps)
    ahead_s = STEP_S * torch.arange(1, STEPS + 1, device=own.device)
    ahead_m = (ahead_m - speed_mps * ahead_s) * growth + speed_mps * stretch * ahead_s
    course_rad.zero_()
    speed_mps *= stretch
    return batch._replace(
        inputs=(own, passes, motion), truth_m=torch.stack([right_m * sign * growth, ahead_m, up_m], -1)
    )
