"""The one object that turns reports into forecasts."""

import math
from collections import Counter
from pathlib import Path

from geoatf.errors import GeoATFError
from geoatf.forecasts import Forecasts
from geoatf.messages import Samples
from geoatf.models.names import DEAD_RECKONING as DEAD_RECKONING
from geoatf.models.names import DEFAULT_MODEL as DEFAULT_MODEL
from geoatf.reports import Reports
from geoatf.tracking.trails import Trails
from geoatf.units import Ints

MAX_AIRCRAFT = 100_000


class Forecaster:
    """Takes batches of reports in arrival order and returns the forecasts that they make due.

    Use one from a single thread. `model` is a model's name or folder; `device` is `auto`, `cpu` or `cuda`;
    `memory_s` is how far back flow memory looks; `memory` is a file that it starts from and `save_memory` writes.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        *,
        device: str = "auto",
        max_aircraft: int = MAX_AIRCRAFT,
        memory_s: float = math.inf,
        memory: str | Path | None = None,
    ) -> None:
        # numba is slow to import, and `geoatf --help` has no need of it.
        from geoatf.models.loading import open_model
        from geoatf.models.predictor import Predictor
        from geoatf.tracking.tracker import Tracker

        self.dropped: Counter[str] = Counter()
        self._tracker = Tracker(self.dropped, max_aircraft)
        self._reports = self._samples = 0
        self.predictor = Predictor(open_model(model, device), memory_s, self.dropped)
        self._memory_file = None if memory is None else Path(memory)
        if self._memory_file:
            self._load_memory(self._memory_file)

    @property
    def aircraft(self) -> int:
        """How many addresses are being tracked."""
        return len(self._tracker)

    @property
    def has_memory(self) -> bool:
        return self.predictor.memory is not None

    def update(self, reports: Reports) -> Forecasts:
        return self.predict(self.track(reports))

    def track(self, reports: Reports, partition: int | Ints = 0) -> Trails:
        """The first half of `update`. Each partition has its own tracks."""
        trails = self._tracker.track(reports, partition)
        self._reports += len(reports)
        self._samples += len(trails)
        return trails

    def forget(self, partition: int) -> None:
        """Drop a partition's tracks."""
        self._tracker.forget(partition)

    def remember(self, samples: Samples) -> None:
        """Add samples from another `Forecaster` to flow memory."""
        if self.predictor.memory is not None:
            self.predictor.memory.remember(samples)

    def predict(self, trails: Trails) -> Forecasts:
        """The second half of `update`: one forecast for each trail that is `ready`."""
        return self.predictor(trails)

    def calibration(self) -> bytes:
        """How the bounds have been rescaled so far, as a record for `adsb.tracks`."""
        return self.predictor.calibration.to_record()

    def restore_calibration(self, record: bytes | None) -> bool:
        """Takes up what `calibration` gave, if it is of this model. False for any other kind of record."""
        return self.predictor.calibration.restore(record)

    def _load_memory(self, path: Path) -> None:
        from geoatf.memory import file

        if self.predictor.memory is None:
            raise GeoATFError(f"this model has no flow memory to keep in {path}; {DEFAULT_MODEL} has")
        if path.exists():
            self.restore_calibration(file.load(path, self.predictor.memory))
        elif not path.parent.is_dir():  # better now than when there is something to lose
            raise GeoATFError(f"cannot keep memory in {path}: there is no folder {path.parent}")

    def save_memory(self) -> None:
        """Writes flow memory and the calibration to the file given as `memory`, if any."""
        if self._memory_file and self.predictor.memory:
            from geoatf.memory import file

            file.save(self._memory_file, self.predictor.memory, self.calibration())

    def explain(self) -> str:
        """Why the reports so far gave no forecast."""
        if self.dropped["zero_parity"] > self._reports:
            return "the frames' parity is all zero, so none can be checked; have the receiver send frames unchanged"
        if not self._reports:
            return "there was no intact ADS-B frame or state vector"
        if not self._samples:
            return "there was no airborne position with an altitude"
        if self.dropped["lone_position"]:
            return "no aircraft was followed in the air for three seconds, with each position within 100 s of the last"
        return "no aircraft was followed in the air for three seconds"
