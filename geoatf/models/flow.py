"""`geoatf-flow`: five paths with their probabilities, from an aircraft's own history and the passes before it.

Each path is dead reckoning plus a change of velocity at each step. That change is part free and part a weighted mean of
what the passes did, so that a route which others kept to is followed exactly.
"""

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoatf.memory.layout import PASSES
from geoatf.models import flow_inputs
from geoatf.models.blocks import ExactLinear
from geoatf.models.flow_layout import CLIMB_UNIT_MPS, MOTION, ONE, OWN, PASS, columns, unit_mps, width
from geoatf.models.network import Inputs, Network
from geoatf.tracking.windows import Windows
from geoatf.units import AHEAD_S, ALTERNATIVES, STEP_S, STEPS

PATHS = 1 + ALTERNATIVES
_SUREST = 70.0  # the largest logit whose odds a float can sum
# The head gives each curve at these steps, which lie closer where the errors are smaller.
_KNOTS = (0, 1, 2, 4, 7, 11, 15)
# The head's curves. Those of three axes have a row for each axis of each path.
_CURVES = {"free": 3 * PATHS, "follow": 3 * PATHS, "converge": 3 * PATHS, "level_off": PATHS, "log_bounds": 3}
# So that the alternatives differ from the start: left, right, faster and higher, slower and lower
_FIRST_GUESSES = [[0, 0, 0], [-1, 0, 0], [1, 0, 0], [0, 0.3, 0.3], [0, -0.3, -0.3]]


class FlowConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    width: int = 160
    layers: int = 2
    pass_width: int = 64
    dropout: float = 0.15


def _softened(values: Tensor, one: float = 1.0) -> Tensor:
    """Steep near zero and gentle beyond, so that small differences and large ones are both legible."""
    return values / (values.abs() + 0.1 * one).sqrt()


def _by_window(rows: Tensor) -> Tensor:
    return rows.reshape(-1, PASSES, rows.shape[1])


class Residual(nn.Sequential):
    def __init__(self, width: int, dropout: float) -> None:
        layers = nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width), nn.Dropout(dropout)
        super().__init__(*layers)

    def forward(self, input: Tensor) -> Tensor:
        change: Tensor = super().forward(input)  # type: ignore[no-untyped-call]
        return input + change


class PassReader(nn.Module):
    """Weighs the passes by how like the aircraft, and how like each other, they are."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        narrow = config.pass_width
        self.embed, self.ask = nn.Linear(width(PASS), narrow), nn.Linear(config.width, narrow, bias=False)
        self.read, self.vote = nn.Linear(narrow, narrow), nn.Linear(narrow, 1)
        self.consensus, self.compare = nn.Linear(narrow, narrow), nn.Linear(narrow, narrow)
        self.weigh = nn.Linear(narrow, 2 * PATHS + 1)

    @staticmethod
    def _weights(logits: Tensor, present: Tensor) -> Tensor:
        """From a row for each pass to `[n, mixtures, passes]`. What is left of 1 stands for following none."""
        odds = _by_window(logits.float().clamp(max=_SUREST).exp()).mT * present
        return odds / (ONE + odds.sum(-1))[..., None]

    def forward(self, state: Tensor, passes: Tensor) -> tuple[Tensor, Tensor]:
        """A summary, and the weights of the passes: for each path over the ground, then for each path's altitude.

        The passes are as stored, and flattened to a row each: ONNX Runtime then adds each bias within its product.
        """
        rows, present = passes.flatten(0, 1), passes[..., columns(PASS, "present")].reshape(-1, 1, PASSES)
        embedded = functional.linear(_softened(rows, ONE), self.embed.weight * ONE**-0.5)
        asked = functional.linear(state, self.ask.weight, self.embed.bias)
        hidden = (_by_window(embedded) + asked[:, None]).relu().flatten(0, 1)
        each = self.read(hidden)
        first = (self._weights(self.vote(hidden), present) @ _by_window(each)).flatten(1)
        each = (each + self.compare((_by_window(each) - self.consensus(first)[:, None]).abs().flatten(0, 1))).relu()
        weights, last = self._weights(self.weigh(each), present).split([2 * PATHS, 1], 1)
        return torch.cat([first, (last @ _by_window(each)).flatten(1)], 1), weights


class Flow(Network):
    name = "geoatf-flow"
    Config = FlowConfig
    has_memory = True
    cpu_batch = 256
    between_knots: Tensor
    flown_s: Tensor
    ahead_s: Tensor
    bound_scale: Tensor
    temperature: Tensor

    def __init__(self, config: FlowConfig) -> None:
        super().__init__(config)
        wide, dropout = config.width, config.dropout
        self.own = nn.Sequential(nn.Linear(width(OWN), wide), Residual(wide, dropout))
        self.reader = PassReader(config)
        self.summarise = nn.Linear(2 * config.pass_width + 3 * PATHS * (STEPS + 1) + 2 * PATHS, wide)
        self.trunk = nn.Sequential(*(Residual(wide, dropout) for _ in range(config.layers)), nn.LayerNorm(wide))
        self.head = ExactLinear(wide, sum(_CURVES.values()) * len(_KNOTS))
        self.head_logits = ExactLinear(wide, PATHS)
        with torch.no_grad():  # training starts from dead reckoning
            for parameter in (*self.head.parameters(), *self.head_logits.parameters()):
                parameter.zero_()
            first_guesses = torch.tensor(_FIRST_GUESSES).T.reshape(-1, 1) * torch.tensor(_KNOTS) / STEPS
            self.head.bias[: first_guesses.numel()] = first_guesses.flatten()
        constants = {
            "between_knots": [np.interp(range(STEPS), _KNOTS, knot) for knot in np.eye(len(_KNOTS))],
            "flown_s": np.triu(np.full((STEPS, STEPS), STEP_S)),  # sums velocities into offsets
            "ahead_s": AHEAD_S,
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(np.array(values), dtype=torch.float32), persistent=False)
        # These two are calibrated on validation flights.
        self.register_buffer("bound_scale", torch.ones(STEPS, 3))
        self.register_buffer("temperature", torch.ones(()))

    def inputs(self, windows: Windows) -> Inputs:
        return flow_inputs.inputs(windows)

    @staticmethod
    def _follow(weights: Tensor, passes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The weighted passes: their changes `[n, 3 * paths, 16]`, offsets `[n, 3 * paths]` and share."""
        mixed = (weights @ passes) * (1 / ONE)
        share = mixed[..., columns(PASS, "present")].flatten(1)
        # At each step, the passes that are known so far take over the weight of those that are not.
        ground_trust, up_trust = (mixed[..., columns(PASS, "trust")] + (1.001 - share)[..., None]).chunk(2, 1)
        ground, up = mixed.chunk(2, 1)
        axes = (ground, ground_trust, "right"), (ground, ground_trust, "ahead"), (up, up_trust, "up")
        changes = torch.cat([rows[..., columns(PASS, f"flew_{axis}")] / trust for rows, trust, axis in axes], 1)
        offsets = torch.cat([rows[..., columns(PASS, f"offset_{axis}")] for rows, _, axis in axes], 1)
        return changes, offsets.flatten(1), share

    def forward(self, own: Tensor, passes: Tensor, motion: Tensor) -> Tensor:
        own, passes = own.float() * (1 / ONE), passes.float()
        course_rad, speed_mps, climb_mps = (motion[:, None, columns(MOTION, name)] for name in MOTION.names or ())
        state = self.own(own)
        summary, weights = self.reader(state, passes)
        followed, offsets, share = self._follow(weights, passes)
        shapes = _softened(torch.cat([followed.flatten(1), offsets, share], -1))
        state = self.trunk(state + self.summarise(torch.cat([summary, shapes], -1)))

        curves = self.head(state).unflatten(-1, (-1, len(_KNOTS))) @ self.between_knots
        free, follow, converge, level_off, log_bounds = curves.split(list(_CURVES.values()), 1)
        right, ahead, up = (free + follow * followed + converge * (offsets / 8)[..., None]).chunk(3, 1)
        ground_unit_mps = unit_mps(speed_mps)
        right_mps, ahead_mps = right * ground_unit_mps, ahead * ground_unit_mps + speed_mps
        up_mps = (up + level_off * own[:, None, columns(OWN, "levelling")]) * CLIMB_UNIT_MPS + climb_mps
        sin, cos = course_rad.sin(), course_rad.cos()
        velocities_mps = torch.stack([ahead_mps * sin + right_mps * cos, ahead_mps * cos - right_mps * sin, up_mps], 2)
        paths_m = velocities_mps @ self.flown_s  # [n, paths, 3, 16]

        units_mps = torch.cat([ground_unit_mps, ground_unit_mps, torch.full_like(speed_mps, CLIMB_UNIT_MPS)], 1)
        bounds_m = log_bounds.clamp(-8, 4).exp() * units_mps * (self.ahead_s * self.bound_scale.T)
        probabilities = (self.head_logits(state) / self.temperature).softmax(-1)[:, 1:, None, None]
        alternatives = torch.cat([paths_m[:, 1:], probabilities * torch.ones_like(self.ahead_s)], 2)
        return torch.cat([paths_m[:, 0], bounds_m, alternatives.flatten(1, 2)], 1).mT
