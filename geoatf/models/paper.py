"""GeoATF as its paper has it. Numbers in brackets are the paper's equations; docs/paper-model.md maps them all."""

from typing import NamedTuple

import msgspec
import torch
from torch import Tensor, nn

from geoatf.models import blocks, paper_inputs
from geoatf.models.network import Inputs, Network
from geoatf.tracking.windows import Windows
from geoatf.units import STEP_S, STEPS, Floats, Mask

HORIZONTAL_SCALE_M = 100_000.0
VERTICAL_SCALE_M = 10_000.0
KINEMATIC_FEATURES = 18


class PaperConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: int = 128
    heads: int = 32
    feed_forward: int = 256
    layers: int = 3
    patch: int = 8
    stride: int = 2
    kinematic_width: int = 128
    dilations: tuple[int, ...] = (1, 2, 4, 8)
    fusion_width: int = 64
    fusion_heads: int = 8
    steps: int = STEPS
    step_s: float = STEP_S


class Branches(NamedTuple):
    fused_m: Tensor
    kinematic_m: Tensor
    gate: Tensor


def local_states(history_m: Tensor) -> Tensor:
    """(up, east, north) from the last point, scaled (3)."""
    east_m, north_m, up_m = history_m.unbind(-1)
    return torch.stack([up_m / VERTICAL_SCALE_M, east_m / HORIZONTAL_SCALE_M, north_m / HORIZONTAL_SCALE_M], -1)


def offsets_m(states: Tensor) -> Tensor:
    """Local states as (east, north, up) in metres."""
    return torch.cat([states[..., 1:] * HORIZONTAL_SCALE_M, states[..., :1] * VERTICAL_SCALE_M], -1)


def kinematic_features(states: Tensor, legs_m: Tensor, step_s: float) -> Tensor:
    """Position, velocity and bearing (6), with their first and second differences (7)."""
    east_mps, north_mps, _ = (legs_m / step_s).unbind(-1)
    # Nudged, so that standing still is north and not rounding noise, and due south is +pi in every runtime
    bearing_rad = torch.atan2(east_mps + 1e-6, north_mps + 1e-3)
    descriptor = torch.cat([states, blocks.repeat_first(torch.stack([east_mps, north_mps, bearing_rad], -1))], -1)
    first = blocks.differences(descriptor)
    first = torch.cat([first[..., :-1], blocks.wrap_rad(first[..., -1:])], -1)
    second = blocks.repeat_first(blocks.differences(first[:, 1:]))
    return torch.cat([descriptor, first, second], -1)


class KinematicBranch(nn.Module):
    """GKFE: features, dilated convolutions and a forecast of its own (4, 8)."""

    horizon_scale: Tensor

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        width, steps = config.kinematic_width, config.steps
        self.step_s = config.step_s
        self.standardise = blocks.BatchNorm(KINEMATIC_FEATURES, affine=False, eps=1e-10, momentum=0.02)
        self.encoder = blocks.DilatedConvolutions(KINEMATIC_FEATURES, width, config.dilations)
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(steps * width, width), nn.GELU(), blocks.ExactLinear(width, steps * 3)
        )
        # Offsets grow with the horizon. Scaling the last layer to match lets one learning rate suit every step.
        self.register_buffer("horizon_scale", torch.arange(1, steps + 1)[:, None] / steps / 4, persistent=False)

    def forward(self, states: Tensor, legs_m: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder(self.standardise(kinematic_features(states, legs_m, self.step_s)))
        return self.head(features).view_as(states) * self.horizon_scale, features


class Fusion(nn.Module):
    """ABF: the branches attend to each other (10), and how well they agree (11-13) sets the gate (14)."""

    def __init__(self, config: PaperConfig, temporal_tokens: int) -> None:
        super().__init__()
        width, heads, steps = config.fusion_width, config.fusion_heads, config.steps
        self.to_width = nn.ModuleList(nn.Linear(size, width) for size in (config.width, config.kinematic_width))
        self.to_horizons = nn.ModuleList(nn.Linear(tokens, steps) for tokens in (temporal_tokens, steps))
        self.cross = nn.ModuleList(blocks.Attention(width, heads) for _ in range(2))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.alpha = nn.Parameter(torch.full((2,), 0.5))
        self.horizon = nn.Parameter(torch.randn(steps, width // 4) * 0.1)
        self.analyse = blocks.mlp(2 * width + 2 + width // 4, width, width)
        self.across_horizons = blocks.Attention(width, heads)
        self.logit = blocks.ExactLinear(width, 1)
        self.calibrate = blocks.GateCalibration(steps)

    def forward(self, *features: Tensor) -> Tensor:
        both = [
            self.to_horizons[i](self.to_width[i](x).mT).permute(2, 0, 1).contiguous() for i, x in enumerate(features)
        ]
        temporal, kinematic = (
            self.norms[i](both[i] + self.alpha[i] * self.cross[i](both[i], both[1 - i])) for i in (0, 1)
        )
        similarity = (temporal * kinematic).sum(-1) / (temporal.norm(dim=-1) * kinematic.norm(dim=-1) + 1e-8)
        distance = (temporal - kinematic).norm(dim=-1)
        agreement = torch.stack([similarity, distance], -1)
        analysed = self.analyse(
            torch.cat([temporal, kinematic, agreement, self.horizon[:, None].expand(-1, temporal.shape[1], -1)], -1)
        )
        gate: Tensor = self.calibrate(self.logit(analysed + self.across_horizons(analysed, analysed)).transpose(0, 1))
        return gate


class PositionsOnly(Network):
    """A model that sees 16 WGS-84 positions and nothing else."""

    def serves(self, windows: Windows) -> Mask:
        return paper_inputs.serves(windows)

    def inputs(self, windows: Windows) -> Inputs:
        return self.from_points(paper_inputs.positions(windows))

    def from_points(self, points: Floats) -> Inputs:
        return (points,)


class GeoATF(PositionsOnly):
    name = "geoatf"
    Config = PaperConfig
    cpu_batch = 64

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config)
        self.temporal = blocks.PatchTST(
            config.width, config.heads, config.feed_forward, config.layers, config.patch, config.stride, config.steps
        )
        self.kinematic: nn.Module = KinematicBranch(config)
        self.fusion: nn.Module = Fusion(config, 3 * self.temporal.patches)

    def from_points(self, points: Floats) -> Inputs:
        return paper_inputs.in_charts(points)

    def branches(self, history_m: Tensor, legs_m: Tensor) -> Branches:
        states = local_states(history_m)
        temporal, temporal_features = self.temporal(states)
        kinematic, kinematic_features = self.kinematic(states, legs_m)
        gate = self.fusion(temporal_features, kinematic_features)
        return Branches(offsets_m(blocks.blend(temporal, kinematic, gate)), offsets_m(kinematic), gate)

    def forward(self, history_m: Tensor, legs_m: Tensor) -> Tensor:
        return self.branches(history_m, legs_m).fused_m
