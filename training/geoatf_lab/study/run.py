"""Trains what is missing and scores every system on the same windows."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from geoatf.models import folder
from geoatf.models.network import Network
from geoatf.reports import Reports
from geoatf.units import STEPS, Floats, Ints, Mask
from geoatf_lab.baselines.flightbert import FULL_WIDTH, FlightBert
from geoatf_lab.baselines.rules import RULES
from geoatf_lab.data.recordings import Part, Recording
from geoatf_lab.study import cases, flights, resources, scoring
from geoatf_lab.study.flights import Data, Windows
from geoatf_lab.study.protocol import Model, Protocol, train
from geoatf_lab.study.resources import Footprint
from geoatf_lab.study.scoring import Contender, Errors
from geoatf_lab.study.systems import FLOW, GEOATF, SAMPLED, SYSTEMS, TRAINED
from geoatf_lab.train.loop import console

Scores = dict[str, Errors]  # by system


@dataclass(frozen=True)
class Results:
    data: Data
    protocol: Protocol
    device: torch.device
    labels: dict[str, str]
    models: dict[str, Model]
    footprints: dict[str, Footprint]
    test: Windows  # later flights in the regions of the training part, as in the paper
    scores: Scores
    gate: Floats  # [test, steps]
    unseen: Windows
    unseen_scores: Scores
    flight: Windows
    flight_scores: Scores
    faults: dict[str, Scores]  # on the windows that survive every fault
    fault_windows: int  # before any fault
    sampling: dict[int, Scores]  # by interval


def _source(data: Data, stride: int) -> list[object]:
    """What a trained model depends on, whatever the files are called."""

    def checksum(reports: Reports) -> int:
        return zlib.crc32(reports["time_ms"].tobytes() + reports["lat"].tobytes())

    return [stride, *((checksum(each.reports), each.test_from_s, each.val_from_s) for each in data.recordings)]


def _whole_flight(windows: Windows, among: Mask) -> Mask:
    """The flight that has the most of its scarcest phase, or else the longest."""
    keys, index = np.unique(windows.flight_key[among], return_inverse=True)
    counts = np.zeros((len(keys), len(flights.Phase)), np.int64)
    np.add.at(counts, (index, windows.phase[among]), 1)
    chosen: Mask = among & (windows.flight_key == keys[np.lexsort((counts.sum(1), counts.min(1)))[-1]])
    return chosen


class Study:
    def __init__(self, sources: list[Recording], protocol: Protocol, home: Path, device: torch.device) -> None:
        # The nearest folder that exists, so that a study that cannot run leaves none behind
        within = next(path for path in (home, *home.resolve().parents) if path.is_dir())
        self.data, self.protocol, self.home, self.device = flights.prepare(sources, within), protocol, home, device
        test, far = self.data.windows.part == Part.TEST, flights.unseen(self.data.windows)
        self.far = far & (test & ~far).any()  # with no other test flight, these are the main test
        self.tested = test & ~self.far
        self._examples = self.data.windows.every(protocol.stride, ~test)
        self._source = _source(self.data, protocol.stride)

    def train(self, name: str) -> Model:
        return train(
            TRAINED[name], self._examples, self._source, self.protocol, self.home / "models" / name, self.device
        )

    def _score(self, contenders: list[Contender], asked: cases.Cases) -> Scores:
        return {contender.name: contender.score(asked, self.home / "forecasts") for contender in contenders}

    def _faults(self, contenders: list[Contender], sparse: cases.Cases) -> dict[str, Scores]:
        common: Ints = np.arange(len(sparse.windows))
        scored = {"clean": (self._score(contenders, sparse), common)}
        for name in cases.FAULTS:
            heard, survivors = cases.faulty(name, sparse, self.protocol.seed)
            scored[name], common = (self._score(contenders, heard), survivors), np.intersect1d(common, survivors)
        return {
            fault: {name: errors[np.isin(survivors, common)] for name, errors in scores.items()}
            for fault, (scores, survivors) in scored.items()
        }

    def _sampling(self, names: list[str]) -> dict[int, Scores]:
        budget, scores = self.protocol.sampling_budget, {}
        protocol = replace(self.protocol, budget=budget or self.protocol.budget)
        for interval_s, windows in ({} if budget == 0 else cases.resampled(self.data, ~self.far)).items():
            if not flights.missing_part(windows):
                console.print(f"Sampling at {interval_s} s")
                examples, home = windows[windows.part != Part.TEST], self.home / f"models-{interval_s}s"
                models = [train(TRAINED[n], examples, self._source, protocol, home / n, self.device) for n in names]
                asked = cases.clean(f"{interval_s}s", self.data, windows[windows.part == Part.TEST])
                scores[interval_s] = self._score([scoring.of_model(model, self.device) for model in models], asked)
        return scores

    def run(self, names: Sequence[str]) -> Results:
        data, protocol, device = self.data, self.protocol, self.device
        models = {name: self.train(name) for name in TRAINED if name in names}
        networks: dict[str, Network] = {name: model.network for name, model in models.items()}
        labels = {name: system.label for name, system in SYSTEMS.items()}
        if protocol.flightbert_width != FULL_WIDTH:
            labels[FlightBert.name] += f", width {protocol.flightbert_width}"
        contenders = [scoring.of_model(model, device) for model in models.values()]
        contenders += map(scoring.of_rule, RULES)
        if FLOW in names:
            networks[FLOW], model_id = folder.load(FLOW)
            contenders.append(scoring.of_flow(model_id, device))

        console.print("Scoring")
        test = cases.clean("test", data, data.windows.every(protocol.stride, self.tested))
        unseen = cases.clean("unseen", data, data.windows.every(protocol.stride, self.far))
        flight = cases.clean("flight", data, data.windows.every(1, _whole_flight(data.windows, self.tested)))
        # Faults spare the anchors, so these lie a whole history apart. They are counted back from each flight's
        # end, because its first window is lost with its first report.
        sparse = cases.clean("sparse", data, data.windows.every(STEPS + 1, self.tested, backwards=True))
        return Results(
            data=data,
            protocol=protocol,
            device=device,
            labels=labels,
            models=models,
            footprints={name: resources.measure(network, device) for name, network in networks.items()},
            test=test.windows,
            scores=self._score(contenders, test),
            gate=scoring.of_gate(models[GEOATF], device).run(test, self.home / "forecasts"),
            unseen=unseen.windows,
            unseen_scores=self._score(contenders, unseen),
            flight=flight.windows,
            flight_scores=self._score(contenders, flight),
            faults=self._faults(contenders, sparse),
            fault_windows=len(sparse.windows),
            sampling=self._sampling([name for name in SAMPLED if name in names]),
        )
