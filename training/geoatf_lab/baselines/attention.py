"""Transformer, iTransformer and PatchTST, on standardised coordinates."""

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional

from geoatf.models import blocks
from geoatf.models.paper import PaperConfig
from geoatf.units import STEPS
from geoatf_lab.baselines.standardised import Standardised, sinusoids


class AttentionConfig(msgspec.Struct, frozen=True):
    width: int = 128
    heads: int = 8
    feed_forward: int = 256
    layers: int = 3
    steps: int = STEPS


def encoder(width: int, heads: int, feed_forward: int, layers: int, dropout: float = 0.0) -> nn.Sequential:
    """Layers are made one by one, since `nn.TransformerEncoder` starts them all from the same weights."""
    sizes = width, heads, feed_forward, dropout
    return nn.Sequential(*(nn.TransformerEncoderLayer(*sizes, "gelu", batch_first=True) for _ in range(layers)))


def causal_mask(tokens: Tensor) -> Tensor:
    return nn.Transformer.generate_square_subsequent_mask(tokens.shape[1], tokens.device)


class Transformer(Standardised):
    """The decoder is given the later half of the history and then zeros, so no target can reach it."""

    name = "transformer"
    Config = AttentionConfig

    def __init__(self, config: AttentionConfig) -> None:
        super().__init__(config)
        sizes = config.width, config.heads, config.feed_forward
        self.embed = nn.ModuleList(nn.Linear(3, config.width) for _ in range(2))
        self.encoder = encoder(*sizes, config.layers)
        self.decoder = nn.TransformerDecoderLayer(*sizes, 0.0, "gelu", batch_first=True)
        self.head = nn.Linear(config.width, 3)

    def forward(self, points: Tensor) -> Tensor:
        series, steps = self.absolute(points), points.shape[1]
        prefixed = functional.pad(series[:, steps // 2 :], (0, 0, 0, steps))
        history, asking = self.embed[0](series), self.embed[1](prefixed)
        memory = self.encoder(history + sinusoids(history))
        decoded = self.decoder(asking + sinusoids(asking), memory, causal_mask(asking), tgt_is_causal=True)
        return self.offsets_m(points, self.head(decoded[:, -steps:]) * self.travel)


class ITransformer(Standardised):
    """Each coordinate's whole history is one token, normalised by its own mean and spread."""

    name = "itransformer"
    Config = AttentionConfig

    def __init__(self, config: AttentionConfig) -> None:
        super().__init__(config)
        self.layers = nn.Sequential(
            blocks.ExactLinear(config.steps, config.width),
            encoder(config.width, config.heads, config.feed_forward, config.layers),
            nn.LayerNorm(config.width),
            blocks.ExactLinear(config.width, config.steps),
        )

    def forward(self, points: Tensor) -> Tensor:
        series = self.centred(points).mT
        variance, mean = torch.var_mean(series, -1, correction=0, keepdim=True)
        spread = (variance + 1e-5).sqrt()
        forecast = self.layers((series - mean) / spread) * spread + mean
        return self.offsets_m(points, forecast.mT * self.spread)


class PatchTST(Standardised):
    """GeoATF's temporal branch on its own, and without the chart."""

    name = "patchtst"
    Config = PaperConfig
    cpu_batch = 64

    def __init__(self, config: PaperConfig) -> None:
        super().__init__(config)
        sizes = config.width, config.heads, config.feed_forward, config.layers
        self.temporal = blocks.PatchTST(*sizes, config.patch, config.stride, config.steps)

    def forward(self, points: Tensor) -> Tensor:
        return self.offsets_m(points, self.temporal(self.centred(points))[0] * self.spread)
