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
from geoatf.units import Ints
from geoatf_lab.data.dataset import Examples
from geoatf_lab.data.recordings import Part
from geoatf_lab.train import checkpoint
from geoatf_lab.train.checkpoint import Progress
from geoatf_lab.train.recipe import Batch, Recipe

CHECKPOINT = "checkpoint.safetensors"
_WARM_UP_SHARE = 0.03
_PRIMING_WINDOWS = 1024
_FIXED_NORMS_FROM = 0.65
_MAX_GRADIENT_NORM = 1.0
console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


@dataclass(frozen=True)
class Settings:
    epochs: int
    epoch_windows: int
    batch_size: int
    learning_rate: float
    patience: int = 30
    seed: int = 2021
    validation_windows: int = 8192
    bfloat16: bool = False
    compile: bool = False
    parent: str | None = None  # the `model_id` that fine-tuning starts from


def outputs(network: Network, examples: Examples, device: torch.device) -> Iterator[tuple[Tensor, Batch]]:
    """What the network would serve for the examples, a batch at a time."""
    network.eval()
    size = network.cpu_batch if device.type == "cpu" else 4096
    for first in range(0, len(examples), size):
        batch = Batch.of(examples[first : first + size], device)
        with torch.no_grad():
            output = network(*batch.inputs)
        yield output, batch


def _draw(recipe: Recipe, examples: Examples, part: Part, count: int, *seed: int) -> Ints:
    weights = recipe.weights(examples) * (examples.part == part)
    return np.random.default_rng(seed).choice(len(weights), count, p=weights / weights.sum())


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
    run = {"model": network.name, "data": zlib.crc32(examples.anchor.tobytes() + examples.part.tobytes())}
    run |= {name: value for name, value in asdict(settings).items() if name not in ("patience", "compile")}
    progress, best = checkpoint.restore(folder / CHECKPOINT, run, network, optimisers)
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    clock_s = time.process_time if device.type == "cpu" else time.monotonic
    validation = examples[_draw(recipe, examples, Part.VALIDATION, settings.validation_windows, settings.seed)]
    if not (progress.errors or settings.parent):
        _prime_batch_norms(
            network, Batch.of(examples[_draw(recipe, examples, Part.TRAIN, _PRIMING_WINDOWS, settings.seed)], device)
        )
    forward = torch.compile(recipe.forward(network), dynamic=False, disable=not settings.compile)
    steps = math.ceil(settings.epoch_windows / settings.batch_size)

    for epoch in range(len(progress.errors), settings.epochs):
        if epoch and epoch - 1 - progress.best_epoch >= settings.patience:
            break
        started_s = clock_s()
        torch.manual_seed(settings.seed * 100_003 + epoch)
        network.train()
        if epoch >= _FIXED_NORMS_FROM * settings.epochs:
            # A batch's own statistics move a forecast by hundreds of metres, so the last epochs use the served ones.
            for norm in _batch_norms(network):
                norm.eval()
        drawn = _draw(recipe, examples, Part.TRAIN, steps * settings.batch_size, settings.seed, epoch).reshape(
            steps, -1
        )
        title = f"{network.name}, epoch {epoch + 1} of {settings.epochs}"
        for step in track(range(steps), title, console=console, transient=True, disable=not console.is_terminal):
            for group, rate in groups:
                group["lr"] = rate * _rate_share((epoch * steps + step + 0.5) / (settings.epochs * steps))
            batch = recipe.augment(Batch.of(examples[drawn[step]], device))
            with torch.autocast(device.type, torch.bfloat16, enabled=settings.bfloat16):
                output = forward(*batch.inputs)
            network.zero_grad()
            recipe.loss(output, batch).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
            for optimiser in optimisers:
                optimiser.step()

        scored = [(float(recipe.error(*pair)), len(pair[0])) for pair in outputs(network, validation, device)]
        error = sum(mean * count for mean, count in scored) / len(validation)
        if not math.isfinite(error):
            raise GeoATFError(f"training diverged in epoch {epoch + 1}; lower --learning-rate")
        progress.errors.append(error)
        progress.seconds += clock_s() - started_s
        if progress.best_epoch == epoch:
            best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        checkpoint.save(folder / CHECKPOINT, progress, network, best, optimisers)
        console.print(f"{title}: validation error {error:.4f}, best {min(progress.errors):.4f}")

    network.load_state_dict(best)
    recipe.finish(network, examples[examples.part == Part.VALIDATION], device)
    return progress
