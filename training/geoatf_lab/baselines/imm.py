"""An interacting multiple model (IMM) Kalman filter on positions, whose noises are tuned by gradient descent."""

import msgspec
import torch
from torch import Tensor, nn

from geoatf import geodesy
from geoatf.models.paper import PositionsOnly
from geoatf.units import STEPS


class ImmConfig(msgspec.Struct, frozen=True):
    steps: int = STEPS


class Imm(PositionsOnly):
    """A steady and a manoeuvring mode for each of the axes across the course, along it and up.

    A state is a position, a velocity and an acceleration, in metres and steps. Arrays are `[n, axis, mode, ...]`.
    """

    name = "imm"
    Config = ImmConfig
    cpu_batch = 4096
    kinematics: Tensor  # a step of constant acceleration, less the shares that are learned
    push_effect: Tensor  # of a change of acceleration, on a state
    first_variances: Tensor  # of a state made from two fixes, in fix variances

    def __init__(self, config: ImmConfig) -> None:
        super().__init__(config)
        self.log_fix_noise_m = nn.Parameter(torch.tensor([20.0, 80.0, 8.0]).log())
        self.log_push_m = nn.Parameter(torch.tensor([[5.0, 150.0], [5.0, 50.0], [1.0, 20.0]]).log())
        # Logits: the share of velocity and of acceleration left after a step, and the probability that a mode lasts
        self.keep_velocity = nn.Parameter(torch.tensor([[5.0], [7.0], [3.0]]).repeat(1, 2))
        self.keep_acceleration = nn.Parameter(torch.zeros(3, 2))
        self.keep_mode = nn.Parameter(torch.tensor([3.0, 1.5]).repeat(3, 1))
        self.register_buffer("kinematics", torch.tensor([[1, 1, 0.5], [0, 0, 1], [0, 0, 0]]).double(), False)
        self.register_buffer("push_effect", torch.tensor([0.5, 1, 1]).double(), False)
        self.register_buffer("first_variances", torch.tensor([1, 2, 0]).double(), False)

    def _motion(self) -> Tensor:
        kept = torch.stack([self.keep_velocity, self.keep_acceleration], -1).sigmoid()
        return self.kinematics + torch.diag_embed(nn.functional.pad(kept, (1, 0)))

    def _filter(self, fixes_m: Tensor, motion: Tensor) -> tuple[Tensor, Tensor]:
        """Each mode's state at the last fix, and its probability."""
        fix_variance = (2 * self.log_fix_noise_m).exp().double()[:, None]
        push = self.log_push_m.exp()[..., None] * self.push_effect
        process = push[..., None] * push[..., None, :]
        keep, same = self.keep_mode.sigmoid()[..., None], torch.eye(2, device=motion.device)
        switch = keep * same + (1 - keep) * (1 - same)  # [axis, from, to]

        state = torch.stack([fixes_m[:, 1], fixes_m[:, 1] - fixes_m[:, 0], 0 * fixes_m[:, 0]], -1)[:, :, None]
        covariance = process + torch.diag_embed(fix_variance[..., None] * self.first_variances)
        probability = torch.full_like(state[..., 0], 0.5)
        for fix_m in fixes_m[:, 2:].unbind(1):
            joint = probability[..., None] * switch
            prior = joint.sum(2)
            share = (joint / prior[:, :, None])[..., None]
            mixed = (share * state[:, :, :, None]).sum(2)
            apart = state[:, :, :, None] - mixed[:, :, None]
            covariance = (share[..., None] * (covariance.unsqueeze(-3) + apart[..., None] * apart[..., None, :])).sum(2)

            state = (motion * mixed[..., None, :]).sum(-1)
            covariance = motion @ covariance @ motion.mT + process
            innovation_m, variance = fix_m[..., None] - state[..., 0], covariance[..., 0, 0] + fix_variance
            gain = covariance[..., 0] / variance[..., None]
            state = state + gain * innovation_m[..., None]
            covariance = covariance - gain[..., None] * covariance[..., :1, :]
            probability = (prior.log() - (innovation_m.square() / variance + variance.log()) / 2).softmax(-1)
        return state, probability

    def forward(self, points: Tensor) -> Tensor:
        history_m, motion = geodesy.to_chart(points[:, -1:], points), self._motion()
        course_rad = torch.atan2(-history_m[:, -2:-1, 0], -history_m[:, -2:-1, 1])
        state, probability = self._filter(geodesy.turn(history_m, course_rad), motion)
        path_m = []
        for _ in range(self.config.steps):
            state = (motion * state[..., None, :]).sum(-1)
            path_m.append((probability * state[..., 0]).sum(-1))
        return geodesy.turn(torch.stack(path_m, 1), -course_rad).float()
