"""How the paper's model is trained: as the paper does it, and as the shipped weights are."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from geoatf import geodesy
from geoatf.models.network import Network
from geoatf.models.paper import GeoATF
from geoatf_lab.train.muon import muon_and_adam
from geoatf_lab.train.recipe import Batch, Recipe, mde_km

_AUXILIARY_WEIGHT = 0.1
_WEIGHT_DECAY = 0.1
_STRETCH = 0.25


class PaperRecipe(Recipe):
    """The paper's loss (15)."""

    def forward(self, network: GeoATF) -> Callable[..., Any]:
        return network.branches

    def loss(self, output: Any, batch: Batch) -> Tensor:
        return mde_km(output.fused_m, batch) + _AUXILIARY_WEIGHT * mde_km(output.kinematic_m, batch)


class AnywhereRecipe(PaperRecipe):
    """For traffic that the recordings do not show. The paper's model would know a route by its heading."""

    learning_rate = 2e-3
    batch_size = 256
    size_power = 0.25
    copies = 6

    def optimisers(self, network: Network, learning_rate: float) -> list[torch.optim.Optimizer]:
        return muon_and_adam(network, learning_rate, _WEIGHT_DECAY)

    def augment(self, batch: Batch) -> Batch:
        """Mirror, stretch and turn each window at random."""
        mirror, stretch, turn = 2 * torch.rand(3, len(batch.anchor), 1, device=batch.anchor.device) - 1
        stretch = 1 + _STRETCH * stretch
        scale = torch.stack([stretch.copysign(mirror), stretch, torch.ones_like(stretch)], -1)
        history_m, legs_m, truth_m = (geodesy.turn(x * scale, torch.pi * turn) for x in (*batch.inputs, batch.truth_m))
        return batch._replace(inputs=(history_m, legs_m), truth_m=truth_m)
