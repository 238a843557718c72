"""Baselines that read longitude, latitude and altitude as three ordinary numbers."""

import math
from typing import Any

import torch
from torch import Tensor

from geoatf import geodesy
from geoatf.models.paper import PositionsOnly

_LEAST_SPREAD = (1e-3, 1e-3, 1.0)  # degrees and metres; a channel may be constant in the training part


def minus(points: Tensor, origin: Tensor) -> Tensor:
    """A difference of points, the short way round in longitude."""
    lat, lon, alt_m = (points - origin).unbind(-1)
    return torch.stack([lat, (lon + 180) % 360 - 180, alt_m], -1)


def sinusoids(tokens: Tensor) -> Tensor:
    """The Transformer's position encoding for `[n, time, width]`."""
    steps, width = tokens.shape[1:]
    rates = (torch.arange(0, width, 2, device=tokens.device) / width * -math.log(10_000)).exp()
    angles = torch.arange(steps, device=tokens.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class Standardised(PositionsOnly):
    """Holds the standardiser, which is fitted on the training part alone and saved with the weights."""

    mean: Tensor
    spread: Tensor
    travel: Tensor  # the spread of a history around its own last point

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        for name in ("mean", "spread", "travel"):
            self.register_buffer(name, torch.ones(3, dtype=torch.float64))

    def standardise_on(self, points: Tensor) -> None:
        least = points.new_tensor(_LEAST_SPREAD)
        self.mean = points.mean((0, 1))
        self.spread = points.std((0, 1)).maximum(least)
        self.travel = minus(points, points[:, -1:]).std((0, 1)).maximum(least)

    def absolute(self, points: Tensor) -> Tensor:
        return ((points - self.mean) / self.spread).float()

    def centred(self, points: Tensor) -> Tensor:
        """For models that remove each window's mean: the same as `absolute` to them, less float32's rounding."""
        return (minus(points, points[:, -1:]) / self.spread).float()

    @staticmethod
    def offsets_m(points: Tensor, residuals: Tensor) -> Tensor:
        """From residuals to the last point, in degrees and metres."""
        return geodesy.to_chart(points[:, -1:], points[:, -1:] + residuals).float()
