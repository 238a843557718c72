"""How `geoatf-flow` is trained and its bounds calibrated."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoatf import geodesy
from geoatf.memory import layout
from geoatf.models import flow_features as features
from geoatf.models.network import Network
from geoatf.scoring.calibration import COVERAGE
from geoatf.scoring.errors import axis_errors_m
from geoatf.units import STEPS, Floats
from geoatf_lab.data.dataset import Examples
from geoatf_lab.train import loop
from geoatf_lab.train.muon import muon_and_adam
from geoatf_lab.train.recipe import Batch, Recipe, masked_mean

_ALTITUDE_WEIGHT = 8.0
_BOUND_WEIGHT = 0.5
_TERMINAL_HEIGHT_M, _TERMINAL_SPEED_MPS, _TERMINAL_WEIGHT = 7000.0, 60.0, 3.0
_PASS_DROPOUT, _NO_MEMORY, _SHORT_MEMORY, _SHORT_HISTORY = 0.15, 0.08, 0.25, 0.05
_STRETCH = 0.18
_COPY_WEIGHT = 2.0
_WEIGHT_DECAY = 0.25
_HEIGHT_JITTER = 0.2


def _path_loss(offsets_m: Tensor, batch: Batch) -> Tensor:
    """Near steps count for more than their errors would have it. After a landing only altitude is known."""
    weights = torch.arange(1, STEPS + 1, device=offsets_m.device) ** -0.5
    errors_km = (offsets_m - batch.truth_m) / 1000 * (weights / weights.mean())[:, None]
    horizontal = masked_mean(errors_km[..., :2].norm(dim=-1), batch.known)
    return horizontal + _ALTITUDE_WEIGHT * masked_mean(errors_km[..., 2].abs(), batch.known | batch.landed)


class FlowRecipe(Recipe):
    learning_rate = 4e-3
    batch_size = 1024
    epoch_windows = 500_000
    epochs = 12
    size_power = 0.75
    copies = 6

    def optimisers(self, network: Network, learning_rate: float) -> list[torch.optim.Optimizer]:
        return muon_and_adam(network, learning_rate, _WEIGHT_DECAY)

    def weights(self, examples: Examples) -> Floats:
        """Cruise is most of the data, and terminal traffic most of the error."""
        terminal = (examples.height_m < _TERMINAL_HEIGHT_M) & (
            np.hypot(*examples.reckoned_mps[:, :2].T) > _TERMINAL_SPEED_MPS
        )
        return (
            super().weights(examples)
            * np.where(terminal, _TERMINAL_WEIGHT, 1)
            * np.where(examples.copy > 0, _COPY_WEIGHT, 1)
        )

    def augment(self, batch: Batch) -> Batch:
        """Mirror and stretch the scene, and forget some of the passes and the history."""
        history, state, passes = batch.inputs
        count, device = len(state), state.device

        def draw(*shape: int) -> Tensor:
            return torch.rand(count, *shape, device=device)

        mirror, stretch = torch.where(draw() < 0.5, -1.0, 1.0), 1 + _STRETCH * (2 * draw() - 1)
        scale = torch.stack([mirror * stretch, stretch, torch.ones_like(stretch)], -1)[:, None]
        truth_m = geodesy.turn(batch.truth_m, state[:, features.COURSE_RAD, None]) * scale
        state[:, features.COURSE_RAD] = 0
        state[:, features.SPEED_MPS] *= stretch
        state[:, features.RATES.start + 1] *= mirror
        # Exact heights would let the network know a flight by heart. Flight levels stay flight levels.
        jitter_m = state[:, features.HEIGHT_M] * _HEIGHT_JITTER * (2 * draw() - 1)
        state[:, features.HEIGHT_M] += jitter_m
        state[:, features.ALT_M] += (jitter_m / features.LEVEL_M / 2).round() * features.LEVEL_M * 2
        history[..., features.OFFSET_M] *= scale
        history[..., features.REPORTED_MPS] *= scale
        history[..., features.REPORTED_SPEED_MPS] *= stretch[:, None]
        forgotten = torch.where(draw(1) < _SHORT_HISTORY, draw(1) * (STEPS - 4), 0)
        history[..., features.KNOWN] *= torch.arange(STEPS, device=device) >= forgotten
        passes.flatten(2)[..., : 3 * layout.TIMING] *= scale.repeat(1, 1, layout.TIMING)
        ages_s = passes[:, :, layout.TIMING, 0]
        memory_s = torch.where(draw(1) < _SHORT_MEMORY, 600 * 20 ** draw(1), torch.inf)
        ages_s *= (draw(layout.PASSES) > _PASS_DROPOUT) & (draw(1) > _NO_MEMORY) & (ages_s < memory_s)
        return batch._replace(truth_m=truth_m)

    def loss(self, output: Any, batch: Batch) -> Tensor:
        # The quantile loss on logarithms has the same optimum, and lets 10 m and 10 km count alike.
        excess = (axis_errors_m(output[..., :3].detach(), batch.truth_m) + 0.01).log() - output[..., 3:].log()
        quantile = (functional.relu(excess) - (1 - COVERAGE) * excess).mean(-1)
        return _path_loss(output[..., :3], batch) + _BOUND_WEIGHT * masked_mean(quantile, batch.known)

    def error(self, output: Tensor, batch: Batch) -> Tensor:
        return _path_loss(output[..., :3], batch)

    def finish(self, network: Any, validation: Examples, device: torch.device) -> None:
        """Scale each step's and axis's bound so that it holds 90% of the validation truth."""
        ratios = torch.cat(
            [
                axis_errors_m(out[..., :3], batch.truth_m) / out[..., 3:]
                for out, batch in loop.outputs(network, validation, device)
            ]
        ).cpu()
        weights = super().weights(validation)
        for step in np.flatnonzero(validation.known.any(0)):
            known = validation.known[:, step]
            scale = np.quantile(
                ratios[:, step].numpy()[known], COVERAGE, 0, weights=weights[known], method="inverted_cdf"
            )
            network.bound_scale[step] *= torch.from_numpy(scale).to(device)
