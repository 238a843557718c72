"""The one object that turns reports into forecasts."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from geoatf.forecasts import Forecasts
from geoatf.memory.layout import MAX_AGE_S
from geoatf.messages import Samples
from geoatf.models.reckoning import DEAD_RECKONING as DEAD_RECKONING
from geoatf.models.reckoning import DeadReckoning
from geoatf.reports import Reports
from geoatf.tracking.tracker import Tracker
from geoatf.tracking.trails import Column, Trails
from geoatf.units import STEPS

if TYPE_CHECKING:
    from geoatf.models.predictor import Predictor

DEFAULT_MODEL = "geoatf-flow"
MAX_AIRCRAFT = 100_000


class Forecaster:
    """Takes batches of reports in arrival order and returns the forecasts that they make due.

    Use one from a single thread. `model` is a model's name or folder; `device` is `auto`, `cpu` or `cuda`;
    `memory_s` is how far back flow memory looks.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        *,
        device: str = "auto",
        max_aircraft: int = MAX_AIRCRAFT,
        memory_s: float = MAX_AGE_S,
    ) -> None:
        self.dropped: Counter[str] = Counter()
        self._tracker = Tracker(self.dropped, max_aircraft)
        self._reports = self._samples = 0
        self._predictor: Predictor | DeadReckoning = DeadReckoning()
        if model != DEAD_RECKONING or device not in ("auto", "cpu"):
            from geoatf.models import (
                folder,
                predictor,
                runner,  # torch takes seconds to import
            )

            chosen = runner.choose_device(device)
            if model != DEAD_RECKONING:
                self._predictor = predictor.Predictor(*folder.load(model), chosen, memory_s)

    @property
    def aircraft(self) -> int:
        """How many addresses are being tracked."""
        return len(self._tracker)

    @property
    def has_memory(self) -> bool:
        return self._predictor.memory is not None

    def update(self, reports: Reports) -> Forecasts:
        return self.predict(self.track(reports))

    def track(self, reports: Reports, partition: int = 0) -> Trails:
        """The first half of `update`. Each partition has its own tracks and its own clock."""
        trails = self._tracker.track(reports, partition)
        self._reports += len(reports)
        self._samples += len(trails)
        return trails

    def forget(self, partition: int) -> None:
        """Drop a partition's tracks."""
        self._tracker.forget(partition)

    def remember(self, samples: Samples) -> None:
        """Add samples from another `Forecaster` to flow memory."""
        if self._predictor.memory is not None:
            self._predictor.memory.remember(samples)

    def predict(self, trails: Trails) -> Forecasts:
        """The second half of `update`: one forecast for each trail that is `ready`."""
        ready = trails["ready"]
        count = int(np.count_nonzero(ready))
        forecasts = Forecasts(
            address=trails["address"][ready],
            callsign=trails["callsign"][ready],
            time_s=trails["time_ms"][ready] / 1000,
            anchor=np.empty((count, 3)),
            velocity=np.empty((count, 3)),
            path=np.empty((count, STEPS, 3)),
            bound90=np.empty((count, STEPS, 3)),
            selected_alt_m=trails["samples"][ready, -1, Column.SELECTED_ALT_M],
            model=[],
        )
        # In pieces, which bounds the memory that a large batch needs and keeps its arrays in cache
        for first in range(0, len(trails), self._predictor.batch):
            windows, path, bound90_m, models = self._predictor(trails[first : first + self._predictor.batch])
            rows = slice(len(forecasts.model), len(forecasts.model) + len(models))
            east_mps, north_mps, up_mps = windows.velocity_mps.T
            forecasts.velocity[rows].T[:] = np.hypot(east_mps, north_mps), np.rad2deg(windows.course_rad) % 360, up_mps
            forecasts.anchor[rows], forecasts.path[rows] = windows.anchor, path
            forecasts.bound90[rows] = np.nan if bound90_m is None else bound90_m
            forecasts.model.extend(models)
        return forecasts

    def explain(self) -> str:
        """Why the reports so far gave no forecast."""
        if self.dropped["zero_parity"] > self._reports:
            return "the frames' parity is all zero, so none can be checked; have the receiver send frames unchanged"
        if not self._reports:
            return "there was no intact ADS-B frame or state vector"
        if not self._samples:
            return "there was no airborne position with a pressure altitude"
        return "no aircraft was followed in the air for half a minute"
