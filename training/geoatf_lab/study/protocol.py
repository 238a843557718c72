"""How every network of the study is trained, or found already trained."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import torch

from geoatf.errors import GeoATFError
from geoatf.models import folder
from geoatf.models.paper import PositionsOnly
from geoatf.output import output_file
from geoatf_lab.baselines.flightbert import FULL_WIDTH, FlightBert
from geoatf_lab.baselines.imm import Imm
from geoatf_lab.baselines.standardised import Standardised
from geoatf_lab.data.recordings import Part
from geoatf_lab.study.cases import SPAN_S
from geoatf_lab.study.flights import Windows
from geoatf_lab.study.systems import TRAINED, Trained
from geoatf_lab.train import loop
from geoatf_lab.train.checkpoint import Progress

_BUDGET_EPOCHS = 10
_FILTER_WINDOWS = 81_920  # 160 steps settle the filter's 27 numbers
_VALIDATION_WINDOWS = 8192
_TRIAL_RATES, _FIRST_TRIAL_RATE, _TRIAL_EPOCHS = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2), 1e-3, 3
_RECORD = "run.json"
_MAY_DIFFER = ("validation_windows", "bfloat16")  # these change a run's speed, and not what it is compared on


@dataclass(frozen=True)
class Protocol:
    """The defaults are the paper's. `None` leaves each system the paper's own value."""

    stride: int = 5
    epochs: int = 100
    patience: int = 30
    seed: int = 2021
    budget: int | None = None
    sampling_budget: int | None = None
    trial_budget: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    flightbert_width: int = FULL_WIDTH
    bfloat16: bool = False

    def settings(self, system: Trained, train_windows: int, validation_windows: int) -> loop.Settings:
        if system.kind is Imm:
            budget = min(self.budget or _FILTER_WINDOWS, _FILTER_WINDOWS)
            size = min(system.batch_size, budget)
            self = replace(self, budget=budget, batch_size=size, learning_rate=None)
        epochs, epoch_windows = self.epochs, train_windows
        if self.budget:
            # Whole batches of every system, so that all draw exactly the same number of windows
            unit = self.batch_size or max(each.batch_size for each in TRAINED.values())
            batches = math.ceil(self.budget / unit)
            epochs = min(_BUDGET_EPOCHS, epochs, batches)
            epoch_windows = batches // epochs * unit
        return loop.Settings(
            epochs=epochs,
            epoch_windows=epoch_windows,
            batch_size=self.batch_size or system.batch_size,
            learning_rate=self.learning_rate or system.learning_rate,
            patience=self.patience,
            seed=self.seed,
            validation_windows=min(validation_windows, _VALIDATION_WINDOWS),
            bfloat16=self.bfloat16 and system.kind is FlightBert,  # it reads and writes bits, which lose nothing
        )


@dataclass(frozen=True)
class Model:
    network: PositionsOnly
    model_id: str
    progress: Progress  # its `run` holds the settings


def _fit(
    system: Trained, examples: Windows, source: Any, protocol: Protocol, home: Path, device: torch.device
) -> Progress:
    """`source` says where the examples came from. A finished run is reused only if that and its settings agree."""
    steps, training = examples.truth_m.shape[1], examples.part == Part.TRAIN
    sizes = {"steps": steps, "step_s": SPAN_S / steps}
    if system.kind is FlightBert:
        sizes["width"] = protocol.flightbert_width
    settings = protocol.settings(system, int(training.sum()), int((examples.part == Part.VALIDATION).sum()))
    run = msgspec.json.decode(msgspec.json.encode({"recordings or cuts": source, **sizes, **asdict(settings)}))

    if not (home / _RECORD).exists():
        torch.manual_seed(protocol.seed)
        network = system.kind(msgspec.convert(sizes, system.kind.Config))
        if isinstance(network, Standardised):
            network.standardise_on(torch.from_numpy(examples.inputs[0][training]))
        recipe = system.recipe()
        recipe.size_power = 1.0  # every window counts the same, whichever recording it is from
        progress = loop.fit(recipe, network, examples.for_network(network), settings, home, device)
        folder.save(network, home, asdict(settings))
        with output_file(home / _RECORD) as file:
            file.write(msgspec.json.encode(msgspec.structs.replace(progress, run=run)))
        (home / loop.CHECKPOINT).unlink()

    progress = msgspec.json.decode((home / _RECORD).read_bytes(), type=Progress)
    if changed := [name for name in run if name not in _MAY_DIFFER and progress.run.get(name, run[name]) != run[name]]:
        raise GeoATFError(f"{home} was trained with other {', '.join(changed)}; give another folder with -o")
    return progress


def best_rate(error_at: Callable[[float], float]) -> float:
    """Steps downhill through the trial rates, until both neighbours of one are worse."""
    error_at, at = cache(error_at), _TRIAL_RATES.index(_FIRST_TRIAL_RATE)
    while True:
        best = min(_TRIAL_RATES[max(at - 1, 0) : at + 2], key=error_at)
        if best == _TRIAL_RATES[at]:
            return best
        at = _TRIAL_RATES.index(best)


def train(
    system: Trained, examples: Windows, source: Any, protocol: Protocol, home: Path, device: torch.device
) -> Model:
    """With a trial budget, short runs first choose the learning rate on validation."""

    def trial_error(rate: float) -> float:
        trial = replace(protocol, budget=protocol.trial_budget, epochs=_TRIAL_EPOCHS, learning_rate=rate)
        loop.console.print(f"Trying a learning rate of {rate:g}")
        try:
            return min(_fit(system, examples, source, trial, home / "trials" / f"{rate:g}", device).errors)
        except loop.Diverged:
            return math.inf

    if protocol.trial_budget and system.kind is not Imm:
        protocol = replace(protocol, learning_rate=best_rate(trial_error))
    progress = _fit(system, examples, source, protocol, home, device)
    network, model_id = folder.load(home.resolve(), {system.kind.name: system.kind})
    assert isinstance(network, PositionsOnly)
    return Model(network.to(device), model_id, progress)
