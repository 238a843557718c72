"""A small relative of `geoatf-flow` for a circuit: its memory and its several paths, at 5 s steps.

Unlike the served model it is told where the runway is, as every model on this benchmark is.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from geoatf import geodesy
from geoatf_lab.trajair.protocol import AHEAD_S, PATHS, SEEN_S, Windows

PASSES = 12

_RUNWAY_MIDDLE_KM = (0.73, 0.0, 0.35)
_SPEED_KMPS = 0.04  # a light aircraft's
_UP = 4.0  # heights count this much more than distances, among the features
_BLOCK, _MEMORY_STRIDE = 12, 4  # memory keeps every fourth second, and gives at most one pass from 12 of those
_RECENT = -5  # 4 s ago
_PAST = [0, _RECENT, -1]  # the seconds of its history that a pass keeps
_PASS_STEPS = slice(2, None, 3)
_MOTION_FEATURES = 9
_OWN_FEATURES = 3 * (SEEN_S - 1) + 3 * _MOTION_FEATURES + 3 + 3  # legs; motion, its sine and cosine; wind; facing
_PASS_FEATURES = 3 * (len(_PAST) + len(AHEAD_S[_PASS_STEPS]))


class Batch(NamedTuple):
    """`Windows` as tensors, measured from the middle of the runway."""

    history_km: Tensor
    truth_km: Tensor
    wind_mps: Tensor  # [n, 3]
    scene: Tensor

    @classmethod
    def of(cls, windows: Windows, device: torch.device) -> "Batch":
        history_km, truth_km, wind_mps, scene = (
            torch.tensor(getattr(windows, name), device=device) for name in cls._fields
        )
        middle_km = history_km.new_tensor(_RUNWAY_MIDDLE_KM)
        return cls(history_km - middle_km, truth_km - middle_km, nn.functional.pad(wind_mps, (0, 1)), scene)

    def take(self, rows: Tensor) -> "Batch":
        return Batch(*(column[rows] for column in self))

    def scaled(self, scale: Tensor) -> "Batch":
        """With each window's axes scaled by `[n, 3]`. (-1, -1, 1) is the same circuit to the runway's other end."""
        by_row = scale[:, None]
        return Batch(self.history_km * by_row, self.truth_km * by_row, self.wind_mps * scale, self.scene)


def from_middle_km(paths_km: Tensor) -> Tensor:
    return paths_km + paths_km.new_tensor(_RUNWAY_MIDDLE_KM)


def _motion(history_km: Tensor) -> Tensor:
    """What passes are matched on: place, height, and the motion of the last 4 and 15 s."""
    now_km = history_km[..., -1, :]
    parts = now_km, 7 * (now_km - history_km[..., _RECENT, :]), now_km - history_km[..., 0, :]
    return (torch.stack(parts, -2) * now_km.new_tensor([1, 1, _UP])).flatten(-2)


class Memory:
    """The training scenes, to both ends of the runway. A search gives what others did next from a like state."""

    def __init__(self, train: Batch) -> None:
        rows = torch.arange(0, len(train.scene), _MEMORY_STRIDE, device=train.scene.device)
        kept = train.take(torch.cat([rows, rows[-1:].repeat(-len(rows) % _BLOCK)]))  # whole blocks
        turned = kept.scaled(kept.wind_mps.new_tensor([-1, -1, 1]).expand(len(kept.scene), 3))
        history_km, truth_km, _, self._scene = (torch.cat(pair) for pair in zip(kept, turned, strict=True))
        self._motion = _motion(history_km)
        self.passes_km = torch.cat([history_km[:, _PAST], truth_km], 1)

    def search(self, batch: Batch, count: int, other_scenes: bool) -> Tensor:
        """The rows of `passes_km` for each window. In training, a window must not find its own scene."""
        found = []
        squares = self._motion.square().sum(1)
        for motion, scene in zip(_motion(batch.history_km).split(256), batch.scene.split(256), strict=True):
            nearness = torch.addmm(-squares, motion, self._motion.T, alpha=2).unflatten(1, (-1, _BLOCK))
            by_block = nearness.amax(2)
            if other_scenes:
                ends = self._scene.view(-1, _BLOCK)
                by_block[(ends[:, 0] <= scene[:, None]) & (scene[:, None] <= ends[:, -1])] = -torch.inf
            blocks = by_block.topk(min(count, by_block.shape[1])).indices
            found.append(blocks * _BLOCK + nearness.gather(1, blocks[..., None].expand(-1, -1, _BLOCK)).argmax(2))
        return torch.cat(found)


def _own_axes(vectors: Tensor, course_rad: Tensor) -> Tensor:
    """`[n, ..., (x, y, z)]` as (right, ahead, up)."""
    return geodesy.turn(vectors.flatten(1, -2), course_rad[:, None]).view(vectors.shape)


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, outputs))


class Circuit(nn.Module):
    """Each path is its own velocities, and a share of those of the passes that it weighs."""

    def __init__(self, width: int = 128, layers: int = 3, pass_width: int = 64, dropout: float = 0.15) -> None:
        super().__init__()
        self.own = _mlp(_OWN_FEATURES, width, width)
        self.embed, self.ask = nn.Linear(_PASS_FEATURES, pass_width), nn.Linear(width, pass_width)
        self.read = nn.Linear(pass_width, PATHS + pass_width)
        self.join = nn.Linear(2 * pass_width, width)
        self.trunk = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), _mlp(width, 2 * width, width), nn.Dropout(dropout))
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        # For each path: its logit, and at each step a velocity (3) and its share of the passes' (1)
        self.head = nn.Linear(width, PATHS * (1 + 4 * len(AHEAD_S)))

    def forward(self, batch: Batch, passes_km: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
        """Paths `[n, 5, 24, 3]` and their logits. `end` is -1 where the scene is turned round, and else 1."""
        history_km, now_km, up = batch.history_km, batch.history_km[:, -1], batch.history_km.new_tensor([1, 1, _UP])
        moved_km = now_km - history_km[:, _RECENT]
        course_rad = torch.atan2(moved_km[:, 0], moved_km[:, 1])
        legs, motion = _own_axes(history_km.diff(dim=1), course_rad) * up / _SPEED_KMPS, _motion(history_km)
        facing = torch.stack([course_rad.sin(), course_rad.cos(), end], 1)
        own = [legs.flatten(1), motion / 2, motion.sin(), motion.cos(), batch.wind_mps / 4, facing]
        state = self.own(torch.cat(own, 1))

        past_km, future_km = passes_km.split([len(_PAST), len(AHEAD_S)], 2)
        apart_km, ahead_km = past_km - history_km[:, None, _PAST], future_km[:, :, _PASS_STEPS] - now_km[:, None, None]
        features = _own_axes(torch.cat([3 * apart_km, ahead_km / 1.5], 2), course_rad) * up
        read = self.read(nn.functional.silu(self.embed(features.flatten(2)) + self.ask(state)[:, None]))
        weights, each = read[..., :PATHS].softmax(1), read[..., PATHS:]
        state = state + self.join(torch.cat([each.mean(1), each.amax(1)], 1))
        for layer in self.trunk:
            state = state + layer(state)

        out = self.head(self.norm(state)).unflatten(1, (PATHS, -1))
        logits, (velocity, follow) = out[..., 0], out[..., 1:].unflatten(2, (-1, 4)).split([3, 1], -1)
        pass_legs_km = future_km.diff(dim=2, prepend=past_km[:, :, -1:])
        followed_km = (weights.mT @ pass_legs_km.flatten(2)).unflatten(2, (-1, 3))
        own_legs_km = geodesy.turn(velocity / up * 2.5 * _SPEED_KMPS, -course_rad[:, None, None])
        return now_km[:, None, None] + (own_legs_km + followed_km * (1 + follow) / 2).cumsum(2), logits
