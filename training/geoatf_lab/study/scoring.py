"""One interface to every system, and the errors of its forecasts."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from geoatf import geodesy
from geoatf.forecaster import Forecaster
from geoatf.models.paper import GeoATF
from geoatf.output import output_file
from geoatf.scoring import errors
from geoatf.units import Floats, Ints, Mask
from geoatf_lab.baselines.rules import RULES
from geoatf_lab.study.cases import Cases
from geoatf_lab.study.flights import Windows
from geoatf_lab.study.protocol import Model
from geoatf_lab.study.systems import FLOW
from geoatf_lab.train import loop
from geoatf_lab.train.recipe import Batch

_REPLAYED_REPORTS = 50_000  # at a time


@dataclass(frozen=True)
class Errors:
    offsets_m: Floats  # [n, steps, (east_m, north_m, up_m)]: the forecasts themselves
    distance_m: Floats  # [n, steps], in ECEF (18)
    coordinates: Floats  # [n, steps, (lon_deg, lat_deg, alt_m)], absolute

    @classmethod
    def of(cls, offsets_m: Floats, windows: Windows) -> "Errors":
        anchor = windows.anchor[:, None]
        guess, truth = (geodesy.from_chart(anchor, x.astype(np.float64)) for x in (offsets_m, windows.truth_m))
        coordinates = np.abs(guess - truth)[..., [1, 0, 2]]
        coordinates[..., 0] = np.minimum(coordinates[..., 0], 360 - coordinates[..., 0])
        return cls(offsets_m, errors.distance_m(guess, truth), coordinates)

    def __getitem__(self, rows: Mask | Ints) -> "Errors":
        return Errors(self.offsets_m[rows], self.distance_m[rows], self.coordinates[rows])

    def mde_km(self, steps: int | None = None) -> float:
        return float(errors.mde_km(self.distance_m[:, :steps])) if len(self.distance_m) else np.nan

    def mae(self, steps: int) -> list[float]:
        return list(self.coordinates[:, :steps].mean((0, 1)))

    def rmse(self, steps: int) -> list[float]:
        return list(np.sqrt(np.square(self.coordinates[:, :steps]).mean((0, 1))))


@dataclass(frozen=True)
class Contender:
    name: str
    forecast: Callable[[Cases], Floats]
    model_id: str | None = None  # forecasts are kept until it or the cases change

    def run(self, cases: Cases, cache: Path) -> Floats:
        windows = cases.windows
        if not len(windows):
            return windows.truth_m
        if self.model_id is None:
            return self.forecast(cases)
        checksum = zlib.crc32(windows.inputs[0].tobytes() + windows.reckoned_mps.tobytes())
        path = cache / f"{self.name}.{cases.name}.{self.model_id}.{checksum:08x}.npy"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with output_file(path) as file:
                np.save(file, self.forecast(cases).astype(np.float32))
        kept: Floats = np.load(path)
        return kept

    def score(self, cases: Cases, cache: Path) -> Errors:
        return Errors.of(self.run(cases, cache), cases.windows)


def of_rule(name: str) -> Contender:
    return Contender(name, lambda cases: RULES[name](cases.windows))


def of_model(model: Model, device: torch.device) -> Contender:
    def forecast(cases: Cases) -> Floats:
        outputs = loop.outputs(model.network, cases.windows.for_network(model.network), device)
        return torch.cat([output for output, _ in outputs]).cpu().numpy()

    return Contender(model.network.name, forecast, model.model_id)


def of_gate(model: Model, device: torch.device) -> Contender:
    """Gives the kinematic branch's weight, `[n, steps]`, in place of a forecast."""
    network = model.network
    assert isinstance(network, GeoATF)

    @torch.no_grad()
    def weights(cases: Cases) -> Floats:
        inputs = Batch.of(cases.windows.for_network(network), device).inputs
        batches = zip(*(tensor.split(256) for tensor in inputs), strict=True)
        return torch.cat([network.branches(*batch).gate[..., 0] for batch in batches]).cpu().numpy()

    return Contender("gate", weights, model.model_id)


def of_flow(model_id: str, device: torch.device) -> Contender:
    """The shipped model as it is served. Each recording is replayed from its start, so that flow memory fills."""

    def forecast(cases: Cases) -> Floats:
        windows, paths = cases.windows, []
        for index, reports in cases.reports.items():
            forecaster, wanted = Forecaster(FLOW, device=device.type), windows.row[windows.recording == index]
            for first in range(0, wanted[-1] + 1, _REPLAYED_REPORTS):
                trails = forecaster.track(reports[first : first + _REPLAYED_REPORTS])
                trails["ready"] &= np.isin(first + trails["row"], wanted)  # the rest go to memory, with no forecast
                paths.append(forecaster.predict(trails).path)
        return geodesy.to_chart(windows.anchor[:, None], np.concatenate(paths))

    return Contender(FLOW, forecast, model_id)
