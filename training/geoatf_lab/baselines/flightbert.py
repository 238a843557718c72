"""FlightBERT++ (Guo et al., AAAI 2024) on positions alone: bits in, and the bits of each step's change out."""

from collections.abc import Callable
from typing import Any

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoatf import geodesy
from geoatf.models import blocks
from geoatf.models.paper import PositionsOnly
from geoatf.units import STEPS
from geoatf_lab.baselines.attention import causal_mask, encoder
from geoatf_lab.baselines.standardised import sinusoids
from geoatf_lab.train.recipe import Batch, Recipe, masked_mean

FULL_WIDTH = 768
_QUANTUM = (0.001, 0.001, 10.0)  # degrees and metres
_ORIGIN = (-90.0, -180.0, -1000.0)
_FULL_CIRCLE = 360_000  # of longitude, in quanta
_POSITION_BITS = (18, 19, 12)
_MAGNITUDE_BITS = 8  # 0.255 degrees of longitude in 15 s is 300 m/s at 81 degrees north
_CHANGE_BITS = 3 * (1 + _MAGNITUDE_BITS)


class FlightBertConfig(msgspec.Struct, frozen=True):
    width: int = FULL_WIDTH
    heads: int = 4
    encoder_layers: int = 4
    decoder_layers: int = 2
    dropout: float = 0.1
    steps: int = STEPS


def quantise(points: Tensor) -> Tensor:
    axes = zip(points.unbind(-1), _ORIGIN, _QUANTUM, strict=True)
    return torch.stack([(values - origin) / quantum for values, origin, quantum in axes], -1).round().long()


def _bits(values: Tensor, count: int) -> Tensor:
    return (values.clamp(0, 2**count - 1)[..., None] >> torch.arange(count, device=values.device) & 1).float()


def change_bits(quanta: Tensor) -> Tensor:
    """Each step's change in each coordinate, as a sign and a magnitude."""
    changes = (quanta.diff(dim=1) + _FULL_CIRCLE // 2) % _FULL_CIRCLE - _FULL_CIRCLE // 2
    return torch.cat([changes[..., None] < 0, _bits(changes.abs(), _MAGNITUDE_BITS)], -1).flatten(-2)


def decode(last: Tensor, bits: Tensor) -> Tensor:
    """The points that follow the point `last`. The inverse of `change_bits`."""
    bits = bits.long().unflatten(-1, (3, -1))
    changes = (1 - 2 * bits[..., 0]) * (bits[..., 1:] << torch.arange(_MAGNITUDE_BITS, device=bits.device)).sum(-1)
    axes = zip((quantise(last) + changes.cumsum(1)).double().unbind(-1), _ORIGIN, _QUANTUM, strict=True)
    return torch.stack([origin + quanta * quantum for quanta, origin, quantum in axes], -1)


class FlightBert(PositionsOnly):
    name = "flightbert"
    Config = FlightBertConfig
    cpu_batch = 64

    def __init__(self, config: FlightBertConfig) -> None:
        super().__init__(config)
        width = config.width
        self.embed_positions = nn.Conv1d(sum(_POSITION_BITS), width, 3, padding=1)
        self.encoder = encoder(width, config.heads, width, config.encoder_layers, config.dropout)
        self.importance = blocks.mlp(width, width // 8, 1)
        self.horizons = nn.Parameter(torch.randn(config.steps, width))
        self.contexts = nn.Linear(2 * width, width)
        self.embed_changes = nn.Conv1d(_CHANGE_BITS, width, 3, padding=1)
        self.decoder = encoder(width, config.heads, 4 * width, config.decoder_layers, config.dropout)
        self.head = blocks.ExactLinear(width, _CHANGE_BITS)

    def logits(self, points: Tensor) -> Tensor:
        quanta = quantise(points)
        bits = torch.cat([_bits(quanta[..., axis], count) for axis, count in enumerate(_POSITION_BITS)], -1)
        tokens = self.embed_positions(bits.mT).mT
        encoded = self.encoder(tokens + sinusoids(tokens))
        summary = (self.importance(encoded).softmax(1) * encoded).sum(1, keepdim=True)
        contexts = self.contexts(torch.cat(torch.broadcast_tensors(summary, self.horizons), -1))
        # The observed changes prompt the decoder, which then gives all the horizons in one pass.
        tokens = torch.cat([self.embed_changes(change_bits(quanta).mT).mT, contexts], 1)
        tokens = tokens + sinusoids(tokens)
        for layer in self.decoder:
            tokens = layer(tokens, causal_mask(tokens), is_causal=True)
        logits: Tensor = self.head(tokens[:, -len(self.horizons) :])
        return logits

    def forward(self, points: Tensor) -> Tensor:
        return geodesy.to_chart(points[:, -1:], decode(points[:, -1:], self.logits(points) > 0)).float()


class FlightBertRecipe(Recipe):
    """Binary cross-entropy on every bit."""

    def forward(self, network: FlightBert) -> Callable[..., Any]:
        return network.logits

    def loss(self, output: Tensor, batch: Batch) -> Tensor:
        anchor = batch.anchor[:, None]
        wanted = change_bits(quantise(torch.cat([anchor, geodesy.from_chart(anchor, batch.truth_m.double())], 1)))
        losses = functional.binary_cross_entropy_with_logits(output, wanted, reduction="none")
        return masked_mean(losses.mean(-1), batch.known)
