"""Building blocks that the models share. Numbers in brackets are the paper's equations."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

from geoatf.units import STEPS

GATE_RANGE = (0.1, 0.9)


def differences(series: Tensor) -> Tensor:
    """Changes along `[n, time, ...]`, the first repeated so that slicing a window adds no jump (7)."""
    return repeat_first(series.diff(dim=1))


def repeat_first(series: Tensor) -> Tensor:
    return torch.cat([series[:, :1], series], 1)


def wrap_rad(angle_rad: Tensor) -> Tensor:
    return (angle_rad + torch.pi) % (2 * torch.pi) - torch.pi


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def blend(temporal: Tensor, kinematic: Tensor, weight: Tensor) -> Tensor:
    """The temporal branch's forecast, corrected towards the kinematic branch's (5)."""
    return temporal + weight * (kinematic - temporal)


def _in_float32(module: nn.Module, input: Tensor) -> AbstractContextManager[object]:
    """What mixed-precision training must leave alone: bfloat16 would round 60 km to 250 m."""
    return torch.autocast(input.device.type, enabled=False) if module.training else nullcontext()


class ExactLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        with _in_float32(self, input):
            return super().forward(input.float())


class BatchNorm(nn.BatchNorm1d):
    """Batch normalisation over the last axis."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).view_as(input)


def _softmax_over_keys(scores: Tensor) -> Tensor:
    """Spelled out, because ONNX Runtime's own is several times slower on any axis but the last."""
    weights = (scores - scores.amax(1, keepdim=True).detach()).exp()
    return weights / weights.sum(1, keepdim=True)


class Attention(nn.Module):
    """Multi-head attention (9) over `[tokens, n, width]`.

    A few tokens and narrow heads make matrix products tiny. With heads and batch as the last axis, plain products and
    sums vectorise. In ONNX Runtime, `scaled_dot_product_attention` would nearly double the paper model's time.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def _project(self, layer: nn.Linear, tokens: Tensor, scale: float = 1.0) -> Tensor:
        """Gives `[tokens, head_width, heads * n]`."""
        projected = torch.addmm(scale * layer.bias[:, None], scale * layer.weight, tokens.flatten(0, 1).T)
        return projected.view(-1, self.heads, *tokens.shape[:2]).permute(2, 0, 1, 3).flatten(2)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        query = self._project(self.query, queries, (self.heads / self.query.out_features) ** 0.5)
        key, value = self._project(self.key, keys), self._project(self.value, keys)
        weights = _softmax_over_keys((query[:, None] * key).sum(2))  # [queries, keys, heads * n]
        mixed = (weights[:, :, None] * value).sum(1)
        result: Tensor = self.out(mixed.view(queries.shape[0], self.out.in_features, -1).mT)
        return result


class EncoderLayer(nn.Module):
    """A Transformer layer as PatchTST has it, with batch normalisation after each residual."""

    def __init__(self, width: int, heads: int, feed_forward: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads)
        self.feed_forward = mlp(width, feed_forward, width)
        self.norms = nn.ModuleList(BatchNorm(width) for _ in range(2))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.norms[0](tokens + self.attention(tokens, tokens))
        encoded: Tensor = self.norms[1](tokens + self.feed_forward(tokens))
        return encoded


class PatchTST(nn.Module):
    """The temporal branch: each channel on its own, normalised by RevIN and cut into patches."""

    def __init__(
        self, width: int, heads: int, feed_forward: int, layers: int, patch: int, stride: int, steps: int = STEPS
    ) -> None:
        super().__init__()
        self.patch, self.stride = patch, stride
        self.patches = (steps - patch) // stride + 2  # the end is padded by one stride
        self.revin_weight = nn.Parameter(torch.ones(3, 1))
        self.revin_bias = nn.Parameter(torch.zeros(3, 1))
        self.embed = ExactLinear(patch, width)
        self.position = nn.Parameter(torch.empty(self.patches, width).uniform_(-0.02, 0.02))
        self.encoder = nn.Sequential(*(EncoderLayer(width, heads, feed_forward) for _ in range(layers)))
        self.head = ExactLinear(self.patches * width, steps)

    def forward(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """From `[n, steps, 3]`: the forecast in the same shape, and the features `[n, 3 * patches, width]`."""
        series = series.transpose(1, 2)
        mean = series.mean(-1, keepdim=True)
        spread = ((series - mean).square().mean(-1, keepdim=True) + 1e-5).sqrt()
        series = (series - mean) / spread * self.revin_weight + self.revin_bias
        padded = torch.cat([series, series[..., -1:].expand(-1, -1, self.stride)], -1)
        patches = padded.flatten(0, 1).unfold(-1, self.patch, self.stride).transpose(0, 1)
        encoded = self.encoder(self.embed(patches.contiguous()) + self.position[:, None])
        features = encoded.transpose(0, 1).contiguous().unflatten(0, (-1, 3))
        forecast = (self.head(features.flatten(2)) - self.revin_bias) / self.revin_weight * spread + mean
        return forecast.transpose(1, 2), features.flatten(1, 2)


class DilatedConvolutions(nn.Module):
    """The kinematic encoder: parallel convolutions of kernel 3 over `[n, time, features]`, then a projection (8)."""

    def __init__(self, features: int, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.dilations = dilations
        # As matrix products over gathered taps, which on a CPU is several times faster than Conv1d at this size
        self.kernels = nn.ModuleList(nn.Linear(3 * features, width, bias=False) for _ in dilations)
        self.norm = nn.BatchNorm1d(width * len(dilations))
        self.project = nn.Linear(width * len(dilations), width)

    def forward(self, series: Tensor) -> Tensor:
        reach, steps = max(self.dilations), series.shape[1]
        padded = functional.pad(series.permute(2, 0, 1), (reach, reach))
        starts = [reach + tap * dilation for dilation in self.dilations for tap in (-1, 0, 1)]
        taps = torch.stack([padded.narrow(2, start, steps) for start in starts])
        kernels = torch.stack(list(self.kernels.parameters()))
        with _in_float32(self, series):
            scales = kernels @ taps.view(len(kernels), kernels.shape[2], -1)
        features: Tensor = self.project(self.norm(scales.flatten(0, 1)[None]).relu_()[0].T)
        return features.view(*series.shape[:2], -1)


class GateCalibration(nn.Module):
    """From a logit for each horizon to the kinematic branch's weight (14)."""

    def __init__(self, steps: int = STEPS) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))
        self.bias = nn.Parameter(torch.zeros(steps, 1))

    def forward(self, logits: Tensor) -> Tensor:
        return (self.scale * logits.sigmoid() + self.bias).clamp(*GATE_RANGE)
