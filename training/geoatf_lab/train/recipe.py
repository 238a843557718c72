"""How a model is trained: its objective and its defaults."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from geoatf import geodesy
from geoatf.models.network import Network
from geoatf.scoring.errors import distance_m
from geoatf.units import Floats
from geoatf_lab.data.dataset import Examples


class Batch(NamedTuple):
    inputs: tuple[Tensor, ...]
    anchor: Tensor
    truth_m: Tensor
    known: Tensor
    landed: Tensor
    reckoned_mps: Tensor

    @classmethod
    def of(cls, examples: Examples, device: torch.device) -> "Batch":
        def tensor(array: Any) -> Tensor:
            return torch.from_numpy(array).to(device)

        return cls(tuple(map(tensor, examples.inputs)), *(tensor(getattr(examples, name)) for name in cls._fields[1:]))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def mde_km(offsets_m: Tensor, batch: Batch) -> Tensor:
    """The mean ECEF distance from the truth, after decoding to WGS-84 (15, 17)."""
    guess, truth = (geodesy.from_chart(batch.anchor[:, None], x.double()) for x in (offsets_m, batch.truth_m))
    return masked_mean(distance_m(guess, truth), batch.known).float() / 1000


class Recipe:
    """Adam on the mean distance error, which also picks the best epoch."""

    learning_rate = 1e-3
    batch_size = 128
    epoch_windows = 100_000
    epochs = 20
    size_power = 0.5  # a recording counts by this power of its size, so that none drowns the rest
    copies = 0  # degraded copies of each small recording

    def optimisers(self, network: Network, learning_rate: float) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(network.parameters(), learning_rate, betas=(0.9, 0.98), fused=True)]

    def weights(self, examples: Examples) -> Floats:
        """How often each example is drawn."""
        sizes = np.bincount(examples.recording, examples.copy == 0)
        weights: Floats = (sizes**self.size_power / np.maximum(np.bincount(examples.recording), 1))[examples.recording]
        return weights

    def augment(self, batch: Batch) -> Batch:
        return batch

    def forward(self, network: Any) -> Callable[..., Any]:
        """The part of a step that is worth compiling."""
        forward: Callable[..., Any] = network.forward
        return forward

    def loss(self, output: Any, batch: Batch) -> Tensor:
        return mde_km(output, batch)

    def error(self, output: Tensor, batch: Batch) -> Tensor:
        """The validation error of what the network serves."""
        return mde_km(output, batch)

    def finish(self, network: Network, validation: Examples, device: torch.device) -> None:
        """Last changes to the best weights."""
