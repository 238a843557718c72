"""The one training loop: seeded, resumable after each epoch, and stopped early by validation."""

import math
import time
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor

from geoatf.errors import GeoATFError
from geoatf.models.network import Network
from geoatf.models.runner import exact_convolutions
from geoatf.units import Floats
from geoatf_lab.data.dataset import Examples
from geoatf_lab.data.recordings import Part
from geoatf_lab.train import checkpoint
from geoatf_lab.train.checkpoint import Progress
from geoatf_lab.train.recipe import Batch, Recipe
from geoatf_lab.train.step import Batches, Step

CHECKPOINT = "checkpoint.safetensors"
_WARM_UP_SHARE = 0.03
_PRIMING_WINDOWS = 1024
_FIXED_NORMS_FROM = 0.65
_MOST_SKIPPED_SHARE = 0.01
console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


class Diverged(GeoATFError):
    pass


@dataclass(frozen=True)
class Settings:
    epochs: int
    epoch_windows: int
    batch_size: int
    learning_rate: float
    patience: int = 30
    seed: int = 2021
    validation_windows: int = 16_384
    bfloat16: bool = False
    compile: bool = False
    parent: str | None = None  # the `model_id` that fine-tuning starts from


def outputs(network: Network, examples: Examples, device: torch.device) -> Iterator[tuple[Tensor, Batch]]:
    """What the network would serve for the examples, a batch at a time."""
    network.eval()
    size = network.cpu_batch if device.type == "cpu" else 4096
    for first in range(0, len(examples), size):
        batch = Batch.of(examples[first : first + size], device)
        with torch.no_grad(), exact_convolutions():
            output = network(*batch.inputs)
        yield output, batch


def _validation_error(recipe: Recipe, network: Network, validation: Examples, device: torch.device) -> float:
    scored = ((float(recipe.error(*pair)), len(pair[0])) for pair in outputs(network, validation, device))
    return sum(mean * count for mean, count in scored) / len(validation)


def _copied_weights(network: Network) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


class _Sampler:
    """Draws rows of one part, each as often as its weight says."""

    def __init__(self, weights: Floats, device: torch.device) -> None:
        self._ends = torch.from_numpy(np.cumsum(weights / weights.sum(), dtype=np.float64)).to(device)

    def draw(self, count: int, seed: int) -> Tensor:
        generator = torch.Generator(self._ends.device).manual_seed(seed)
        shares = torch.rand(count, generator=generator, dtype=torch.float64, device=self._ends.device)
        return torch.searchsorted(self._ends, shares * self._ends[-1])


def _rate_share(done: float) -> float:
    """A short warm-up, then straight down to zero."""
    return min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE))


def _batch_norms(network: Network) -> list[torch.nn.BatchNorm1d]:
    return [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm1d)]


def _prime_batch_norms(network: Network, batch: Batch) -> None:
    """Their statistics start at a variance of 1, which a short run would never forget."""
    momenta = {norm: norm.momentum for norm in _batch_norms(network)}
    for norm in momenta:
        norm.momentum = 1.0
    with torch.no_grad():
        network.train()(*batch.inputs)
    for norm, momentum in momenta.items():
        norm.momentum = momentum


def fit(
    recipe: Recipe, network: Network, examples: Examples, settings: Settings, folder: Path, device: torch.device
) -> Progress:
    """Train until the epochs or the patience run out, and leave the network with its best weights."""
    network.to(device)
    optimisers = recipe.optimisers(network, settings.learning_rate)
    checksum = zlib.crc32(examples.part.tobytes(), zlib.crc32(np.ascontiguousarray(examples.anchor).data))
    run = {"model": network.name, "data": checksum}
    run |= {name: value for name, value in asdict(settings).items() if name not in ("patience", "compile")}
    first_weights = _copied_weights(network)
    progress, best = checkpoint.restore(folder / CHECKPOINT, run, network, optimisers)
    clock_s = time.process_time if device.type == "cpu" else time.monotonic
    weights, batches = recipe.weights(examples), Batches(examples, device)
    training = _Sampler(weights * (examples.part == Part.TRAIN), device)
    validating = _Sampler(weights * (examples.part == Part.VALIDATION), torch.device("cpu"))
    validation = examples[validating.draw(settings.validation_windows, settings.seed).numpy()]
    if not (progress.errors or settings.parent):
        _prime_batch_norms(network, batches[training.draw(_PRIMING_WINDOWS, settings.seed)])
    learn = Step(recipe, network, optimisers, bfloat16=settings.bfloat16, compile=settings.compile)
    first_fixed_epoch = 0 if settings.parent else math.ceil(_FIXED_NORMS_FROM * settings.epochs)
    steps = math.ceil(settings.epoch_windows / settings.batch_size)

    for epoch in range(len(progress.errors), settings.epochs):
        if epoch and epoch - 1 - progress.best_epoch >= settings.patience:
            break
        started_s = clock_s()
        # Going on from a model on its own data must not draw the very windows that made it.
        seed = settings.seed * 100_003 + 2 * epoch + int(settings.parent or "0", 16)
        torch.manual_seed(seed)
        network.train()
        if epoch >= first_fixed_epoch:
            # A batch's own statistics move a forecast by hundreds of metres, so the last epochs use the served ones.
            for norm in _batch_norms(network):
                norm.eval()
        if epoch == first_fixed_epoch:
            learn.forget_graph()
        drawn = training.draw(steps * settings.batch_size, seed + 1).view(steps, -1)
        title = f"{network.name}, epoch {epoch + 1} of {settings.epochs}"
        for step in track(range(steps), title, console=console, transient=True, disable=not console.is_terminal):
            learn(batches[drawn[step]], _rate_share((epoch * steps + step + 0.5) / (settings.epochs * steps)))

        error = _validation_error(recipe, network, validation, device)
        skipped = int(learn.skipped)
        learn.skipped.zero_()
        if not math.isfinite(error) or skipped > max(_MOST_SKIPPED_SHARE * steps, 1):
            raise Diverged(f"training diverged in epoch {epoch + 1}; lower --learning-rate")
        progress.errors.append(error)
        progress.seconds += clock_s() - started_s
        if progress.best_epoch == epoch:
            best = _copied_weights(network)
        checkpoint.save(folder / CHECKPOINT, progress, network, best, optimisers)
        note = f"; {skipped} of {steps} gradients were not finite, and left out" * bool(skipped)
        console.print(f"{title}: validation error {error:.4f}, best {min(progress.errors):.4f}{note}")

    if settings.parent:
        network.load_state_dict(first_weights)
        progress.starting_error = error = _validation_error(recipe, network, validation, device)
        if progress.kept_starting_weights:
            console.print(f"No epoch beat the starting validation error of {error:.4f}, so those weights are kept")
            best = first_weights
    network.load_state_dict(best)
    recipe.finish(network, validation, device)
    return progress
