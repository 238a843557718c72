"""A loaded network, ready to be given trails."""

import os
from typing import TYPE_CHECKING

import numpy as np
import torch

from geoatf.errors import GeoATFError
from geoatf.models.network import Inputs, Network
from geoatf.models.preparer import Preparer
from geoatf.models.reckoning import DeadReckoning, Prediction, to_path
from geoatf.models.runner import Runner
from geoatf.rows import as_rows
from geoatf.tracking.trails import POINT, TRAIL, TRAIL_SAMPLES, Column, Trails
from geoatf.units import STEP_S

if TYPE_CHECKING:
    from geoatf.scoring.calibration import Calibration


def _example() -> Trails:
    """One aircraft in level flight."""
    trails = np.zeros(1, TRAIL)
    trails["ready"], trails["samples"] = True, np.nan
    trails["samples"][0, :, Column.TIME_S] = STEP_S * np.arange(TRAIL_SAMPLES)
    trails["samples"][0, :, POINT] = np.linspace((0, 0, 9000), (0.3, 0.3, 9000), TRAIL_SAMPLES)
    return Trails(as_rows(trails))


def example_inputs(network: Network) -> Inputs:
    return Preparer(network).prepare(_example()).inputs


class Predictor:
    """Dead reckoning stands wherever the network serves nothing."""

    def __init__(self, network: Network, model_id: str, device: torch.device, memory_s: float) -> None:
        if "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(1)  # on batches this small, more threads only spin
        self._identity = network.name, model_id
        self._runner = Runner(network, example_inputs(network), device)
        self.batch = max(self._runner.buckets[-1], 512)
        self._start(network, memory_s)
        self(_example())  # so that numba compiles now, and not on a worker's first batch
        self._start(network, memory_s)

    def _start(self, network: Network, memory_s: float) -> None:
        self._preparer = Preparer(network, memory_s)
        self.memory = self._preparer.memory
        self._calibration: Calibration | None = None
        if network.has_memory:
            from geoatf.scoring import calibration

            self._calibration = calibration.Calibration()

    def __call__(self, trails: Trails) -> Prediction:
        windows, served, inputs, floor_m = self._preparer.prepare(trails)
        output = self._runner(inputs)
        if not np.isfinite(output).all():
            raise GeoATFError(f"the model {self._identity[0]} gave a number that is not finite")
        offsets_m = windows.dead_reckoning_m()
        offsets_m[served] = output[..., :3]
        path, bounds_m = to_path(windows, offsets_m, floor_m), None
        if self._calibration is not None:
            ready, bounds_m = trails["ready"], output[..., 3:].astype(np.float64)
            self._calibration.rescale(
                trails["address"][ready], trails["time_ms"][ready] / 1000, windows, path, bounds_m
            )
        models = [self._identity if taken else DeadReckoning.identity for taken in served.tolist()]
        return Prediction(windows, path, bounds_m, models)
