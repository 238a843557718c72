"""GeoATF with one of its two modules replaced, as in the paper's section 6.3."""

import torch
from torch import Tensor, nn

from geoatf.models import blocks
from geoatf.models.paper import GeoATF, KinematicBranch, PaperConfig


class _RecurrentBranch(KinematicBranch):
    """A two-layer LSTM on the local states takes the place of the features and convolutions. The head stays."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config)
        del self.standardise, self.encoder
        self.lstm = nn.LSTM(3, config.kinematic_width, 2, batch_first=True)

    def forward(self, states: Tensor, legs_m: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(states.device.type, enabled=False):  # bfloat16 would round a position by up to 200 m
            features = self.lstm(states)[0]
        return self.head(features).view_as(states) * self.horizon_scale, features


class _SimpleGate(nn.Linear):
    """One weight for all the horizons, from the mean features of the two branches."""

    def forward(self, *features: Tensor) -> Tensor:
        logit = super().forward(torch.cat([branch.mean(1, keepdim=True) for branch in features], -1))
        return logit.float().sigmoid().clamp(*blocks.GATE_RANGE)


class WithoutGKFE(GeoATF):
    name = "without-gkfe"

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config)
        self.kinematic = _RecurrentBranch(config)


class WithoutABF(GeoATF):
    name = "without-abf"

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config)
        self.fusion = _SimpleGate(config.width + config.kinematic_width, 1)
