"""The network. Its sizes and the order of its outputs are fixed by the weights that users have stored."""

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoatf import geodesy
from geoatf.models import blocks
from geoatf.models.flow_v1 import features
from geoatf.models.network import Inputs, Network
from geoatf.tracking.windows import Windows
from geoatf.units import AHEAD_S, STEP_S, STEPS

_ABSENT = -1e4  # the logit of an empty slot


class FlowConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: int = 128
    layers: int = 2
    temporal_width: int = 16
    kinematic_width: int = 16
    dilations: tuple[int, ...] = (1, 4)
    pass_width: int = 64
    dropout: float = 0.15


class Residual(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), *blocks.mlp(width, width, width), nn.Dropout(dropout))

    def forward(self, state: Tensor) -> Tensor:
        change: Tensor = self.layers(state)
        return state + change


class MemoryBranch(nn.Module):
    """Weighs the passes by how like the aircraft, and how like each other, they are."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        width = config.pass_width
        self.embed = nn.Linear(features.PASS_FEATURES, width)
        self.ask = nn.Linear(config.width, width)
        self.read = nn.Linear(width, width + 1)
        self.consensus = nn.Linear(width, width)
        self.compare = nn.Linear(width, width)
        # A weight at the first and the last step, for the path and for the altitude; and one for the summary
        self.logits = nn.Linear(width, 5)
        self.unknown_logit = nn.Parameter(torch.full((2, 1), -2.0))
        self.summarise = nn.Linear(2 * width + 3 * STEPS + 8, config.width)

    @staticmethod
    def _weights(logits: Tensor, present: Tensor) -> Tensor:
        """A softmax over the passes and one more slot, which stands for following none of them."""
        logits = logits.float().masked_fill(~present[..., None], _ABSENT)
        return functional.pad(logits, (0, 0, 1, 0)).softmax(1)[:, 1:]

    def forward(self, state: Tensor, passes: features.Passes, horizon: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A summary, the weighted changes of velocity `[n, 16, 3]`, and the weighted offset `[n, 1, 3]`."""
        read = self.read((self.embed(passes.features) + self.ask(state)[:, None]).relu())
        each = read[..., 1:]
        first = (self._weights(read[..., :1], passes.present) * each).sum(1)
        each = (each + self.compare((each - self.consensus(first)[:, None]).abs())).relu()
        logits = self.logits(each)
        by_step = (
            logits[..., :2, None] + logits[..., 2:4, None] * horizon + self.unknown_logit * passes.unknown[:, :, None]
        )
        weights = self._weights(torch.cat([by_step.flatten(2), logits[..., 4:]], -1), passes.present)
        second = (weights[..., -1:] * each).sum(1)
        path, level = weights[..., :STEPS], weights[..., STEPS:-1]
        by_axis = torch.stack([path, path, level], -1)
        changes = (by_axis * passes.changes).sum(1)
        offset = (by_axis[:, :, STEPS // 2] * passes.offset).sum(1)
        shares = weights.sum(1)[:, :: STEPS // 2]
        shape = features.squash(2 * torch.cat([changes.flatten(1), offset], -1)) / 2
        return self.summarise(torch.cat([first, second, shape, shares], -1)), changes, offset[:, None]


class FlowV1(Network):
    name = "geoatf-flow"
    Config = FlowConfig
    has_memory = True
    cpu_batch = 512
    ahead_s: Tensor
    bound_scale: Tensor

    def __init__(self, config: FlowConfig) -> None:
        super().__init__(config)
        width, narrow = config.width, config.temporal_width
        self.temporal = blocks.PatchTST(narrow, heads=8, feed_forward=2 * narrow, layers=1, patch=STEPS, stride=4)
        self.kinematic = blocks.DilatedConvolutions(features.STEP_FEATURES, config.kinematic_width, config.dilations)
        sizes = 3 * self.temporal.patches * narrow + STEPS * config.kinematic_width + features.STEP_FEATURES
        self.join = nn.Sequential(nn.Linear(sizes + features.STATE_FEATURES, width), Residual(width, config.dropout))
        self.memory = MemoryBranch(config)
        self.trunk = nn.Sequential(
            *(Residual(width, config.dropout) for _ in range(config.layers)), nn.LayerNorm(width)
        )
        # For each step: the kinematic forecast (3), its gate (1), and shares of the temporal forecast (1), of the
        # passes' changes (3), of their offset (3) and of levelling off (1); then the bounds (3)
        self.head = blocks.ExactLinear(width, STEPS * 15)
        nn.init.zeros_(self.head.weight)  # so that training starts from dead reckoning
        nn.init.zeros_(self.head.bias)
        self.gate = blocks.GateCalibration()
        self.register_buffer("ahead_s", torch.from_numpy(AHEAD_S).float(), persistent=False)
        self.register_buffer("bound_scale", torch.ones(STEPS, 3))  # calibrated on validation flights

    def inputs(self, windows: Windows) -> Inputs:
        return features.inputs(windows)

    def forward(self, history: Tensor, state: Tensor, pass_rows: Tensor) -> Tensor:
        own = features.own(history, state, self.ahead_s)
        passes = features.passes(pass_rows, history, own, self.ahead_s)
        horizon = self.ahead_s / (STEPS * STEP_S)
        temporal, temporal_features = self.temporal(own.changes)
        learned = torch.cat([temporal_features.flatten(1), self.kinematic(own.steps).flatten(1)], -1)
        branches = [functional.dropout(learned, self.config.dropout, self.training), own.steps[:, -1], own.state]
        joined = self.join(torch.cat(branches, -1))
        summary, followed, offset = self.memory(joined, passes, horizon)
        out = self.head(self.trunk(joined + summary)).unflatten(-1, (STEPS, -1))
        kinematic, gate, trust, follow, converge, level, log_bounds = out.split([3, 1, 1, 3, 3, 1, 3], -1)

        changes = blocks.blend(temporal * trust, 2 * kinematic, self.gate(gate))
        changes = changes + followed * follow + offset * converge / 8
        levelling_mps = functional.pad(own.to_selected_mps[..., None] * level, (2, 0))
        offsets_m = (own.reckoned_mps + changes * own.unit_mps + levelling_mps).cumsum(1) * STEP_S
        bounds_m = log_bounds.clamp(-8, 4).exp() * own.unit_mps * self.ahead_s[:, None] * self.bound_scale
        return torch.cat([geodesy.turn(offsets_m, -state[:, features.COURSE_RAD, None]), bounds_m], -1)
