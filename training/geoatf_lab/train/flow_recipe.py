"""How `geoatf-flow` is trained, and its bounds and probabilities calibrated."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoatf.models.network import Network
from geoatf.models.paths import BOUNDS, EACH_ALTERNATIVE, FIRST_ALTERNATIVE, PROBABILITY
from geoatf.scoring.calibration import COVERAGE
from geoatf.scoring.errors import axis_errors_m
from geoatf.units import STEPS, Floats
from geoatf_lab.data.examples import Examples
from geoatf_lab.train import flow_augment, loop
from geoatf_lab.train.muon import muon_and_adam
from geoatf_lab.train.recipe import Batch, Recipe, masked_mean

_ALTITUDE_WEIGHT = 8.0
_BOUND_WEIGHT, _ALTERNATIVES_WEIGHT, _PROBABILITY_WEIGHT = 0.4, 2.0, 0.3
_LOSERS_WEIGHT = 0.003  # keeps an alternative that never wins within reach
_TERMINAL_HEIGHT_M, _TERMINAL_SPEED_MPS, _TERMINAL_WEIGHT = 7000.0, 60.0, 2.0
_WEIGHT_DECAY = 0.25
_TEMPERATURES = np.geomspace(0.7, 1.6, 25)


class _Output(NamedTuple):
    paths_m: Tensor  # [n, paths, 16, 3], the best guess first
    bounds_m: Tensor
    probabilities: Tensor  # [n, paths]

    @classmethod
    def of(cls, output: Tensor) -> "_Output":
        others = output[..., FIRST_ALTERNATIVE:]
        others = others.unflatten(-1, (others.shape[-1] // EACH_ALTERNATIVE, EACH_ALTERNATIVE)).transpose(1, 2)
        chances = others[:, :, 0, PROBABILITY]
        return cls(
            torch.cat([output[:, None, :, :BOUNDS], others[..., :PROBABILITY]], 1),
            output[..., BOUNDS:FIRST_ALTERNATIVE],
            torch.cat([1 - chances.sum(1, keepdim=True), chances], 1).clamp(min=1e-6),
        )


def _path_loss(path_m: Tensor, batch: Batch) -> Tensor:
    """Near steps count for more than their errors would have it. After a landing only altitude is known."""
    weights = torch.arange(1, STEPS + 1, device=path_m.device) ** -0.5
    errors_km = (path_m - batch.truth_m) / 1000 * (weights / weights.mean())[:, None]
    horizontal = masked_mean(errors_km[..., :2].norm(dim=-1), batch.known)
    return horizontal + _ALTITUDE_WEIGHT * masked_mean(errors_km[..., 2].abs(), batch.known | batch.landed)


def _closest(paths_m: Tensor, batch: Batch) -> Tensor:
    """1 for the path that came closest to the truth, and 0 for the others."""
    missed_m = ((paths_m.detach() - batch.truth_m[:, None]).norm(dim=-1) * batch.known[:, None]).sum(-1)
    closest: Tensor = missed_m.argmin(1, keepdim=True) == torch.arange(paths_m.shape[1], device=paths_m.device)
    return closest.float()


def _alternatives_loss(paths_m: Tensor, closest: Tensor, batch: Batch) -> Tensor:
    """Winner takes all: an alternative learns from the flights to which it came closest."""
    errors_km = (paths_m[:, 1:] - batch.truth_m[:, None]) / 1000
    missed_km: Tensor = errors_km[..., :2].norm(dim=-1) * batch.known[:, None]
    missed_km += errors_km[..., 2].abs() * (batch.known | batch.landed)[:, None]
    return (missed_km.mean(-1) * (closest[:, 1:] + _LOSERS_WEIGHT)).sum(1).mean()


def _bounds_loss(output: _Output, batch: Batch) -> Tensor:
    """The quantile loss on logarithms has the same optimum, and lets 10 m and 10 km count alike."""
    excess = (axis_errors_m(output.paths_m[:, 0].detach(), batch.truth_m) + 0.01).log() - output.bounds_m.log()
    return masked_mean((functional.relu(excess) - (1 - COVERAGE) * excess).mean(-1), batch.known)


def _surprise(probabilities: Tensor, closest: Tensor, batch: Batch) -> Tensor:
    """Which path came closest is unclear where most of the future is unknown."""
    return masked_mean(-(closest * probabilities.log()).sum(1), batch.known.sum(1) > STEPS // 2)


class BoundsRecipe(Recipe):
    """For any network that gives bounds, with alternatives or without."""

    learning_rate = 4e-3
    batch_size = 1024
    epoch_windows = 500_000
    epochs = 20
    size_power = 0.7
    copies = 6

    def optimisers(self, network: Network, learning_rate: float) -> list[torch.optim.Optimizer]:
        return muon_and_adam(network, learning_rate, _WEIGHT_DECAY)

    def weights(self, examples: Examples) -> Floats:
        """Cruise is most of the data, and terminal traffic most of the error."""
        fast = np.hypot(*examples.reckoned_mps[:, :2].T) > _TERMINAL_SPEED_MPS
        return super().weights(examples) * np.where(
            fast & (examples.height_m < _TERMINAL_HEIGHT_M), _TERMINAL_WEIGHT, 1
        )

    def loss(self, output: Any, batch: Batch) -> Tensor:
        output = _Output.of(output)
        closest = _closest(output.paths_m, batch)
        return (
            _path_loss(output.paths_m[:, 0], batch)
            + _BOUND_WEIGHT * _bounds_loss(output, batch)
            + _ALTERNATIVES_WEIGHT * _alternatives_loss(output.paths_m, closest, batch)
            + _PROBABILITY_WEIGHT * _surprise(output.probabilities, closest, batch)
        )

    def error(self, output: Tensor, batch: Batch) -> Tensor:
        return _path_loss(output[..., :BOUNDS], batch)

    def finish(self, network: Any, validation: Examples, device: torch.device) -> None:
        """Scales each bound to hold 90% of the validation truth, and tempers the probabilities to fit it best."""
        ratios, surprises = [], np.zeros(len(_TEMPERATURES))
        for raw, batch in loop.outputs(network, validation, device):
            output = _Output.of(raw)
            ratios.append((axis_errors_m(output.paths_m[:, 0], batch.truth_m) / output.bounds_m).cpu().numpy())
            closest, logits = _closest(output.paths_m, batch), output.probabilities.log()
            surprises += [float(_surprise((logits / each).softmax(1), closest, batch)) for each in _TEMPERATURES]
        if hasattr(network, "temperature"):
            network.temperature *= _TEMPERATURES[surprises.argmin()]
        by_window = np.concatenate(ratios)
        for step in np.flatnonzero(validation.known.any(0)) if hasattr(network, "bound_scale") else ():
            scale = np.quantile(by_window[validation.known[:, step], step], COVERAGE, 0)
            network.bound_scale[step] *= torch.from_numpy(scale).to(device)


class FlowRecipe(BoundsRecipe):
    def augment(self, batch: Batch) -> Batch:
        return flow_augment.augment(batch)
