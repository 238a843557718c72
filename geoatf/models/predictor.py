"""From trails to forecasts, with a model or without."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from geoatf.forecasts import Forecasts
from geoatf.models import paths
from geoatf.models.loading import Model
from geoatf.models.names import DEAD_RECKONING
from geoatf.models.preparer import Prepared, Preparer, example_trails
from geoatf.scoring.calibration import Calibration
from geoatf.tracking.trails import Trails
from geoatf.tracking.windows import Windows, resample
from geoatf.units import STEPS, Floats, Mask

_RECKONED = DEAD_RECKONING, DEAD_RECKONING
_RECKONING_BATCH = 1024


class Inferred(NamedTuple):
    trails: Trails
    windows: Windows  # of the trails that are ready
    served: Mask  # which of those the model has forecast
    outputs: Floats  # for all of them


def _floors_m(windows: Windows) -> Floats:
    """No path goes below these."""
    floors_m: Floats = np.minimum(windows.field_alt_m, windows.anchor[:, 2])
    if windows.passes is not None:
        # Under high pressure a runway reads lower than its elevation, and earlier landings show by how much.
        floors_m = np.minimum(floors_m, windows.anchor[:, 2] + windows.passes["points_m"][:, :, -1, 2].min(1))
    return floors_m


class Predictor:
    """Dead reckoning stands wherever the model serves nothing, or gives what is not a number."""

    def __init__(self, model: Model | None, memory_s: float, dropped: Counter[str]) -> None:
        self._model, self._dropped = model, dropped
        self._preparer = Preparer(model.features, memory_s) if model else None
        self.memory = self._preparer.memory if self._preparer else None
        self.calibration = Calibration(model.model_id if model else DEAD_RECKONING)
        self(example_trails())  # so that numba compiles now, and not on the first batch

    def __call__(self, trails: Trails) -> Forecasts:
        return self.finish(trails, map(self.infer, self.prepare(trails)))

    def prepare(self, trails: Trails) -> Iterator[tuple[Trails, Prepared]]:
        """Windows and passes, a piece at a time. This alone touches memory."""
        batch = self._model.batch if self._model else _RECKONING_BATCH
        for first in range(0, len(trails), batch):
            piece = trails[first : first + batch]
            if self._preparer:
                yield piece, self._preparer.prepare(piece)
            else:
                windows = resample(piece)
                yield piece, Prepared(windows, np.zeros(len(windows.anchor), np.bool_), ())

    def infer(self, piece: tuple[Trails, Prepared]) -> Inferred:
        """This alone touches the network."""
        trails, (windows, served, inputs) = piece
        given = np.empty((0, STEPS, paths.BOUNDS), np.float32)
        if self._model and served.any():
            given = self._model.run(inputs)
            if not (usable := paths.usable(given)).all():
                self._dropped["model_not_finite"] += int(np.count_nonzero(~usable))
                served[served], given = usable, given[usable]
        if served.all():
            return Inferred(trails, windows, served, np.ascontiguousarray(given))
        outputs = np.zeros((len(served), *given.shape[1:]), np.float32)
        outputs[..., : paths.BOUNDS] = windows.dead_reckoning_m()
        outputs[served] = given
        return Inferred(trails, windows, served, outputs)

    def finish(self, trails: Trails, pieces: Iterable[Inferred]) -> Forecasts:
        """This alone touches the calibration."""
        forecasts, done = Forecasts.for_trails(trails), 0
        for piece in pieces:
            done += self._fill(piece, forecasts, done)
        return forecasts

    def _fill(self, piece: Inferred, forecasts: Forecasts, first: int) -> int:
        trails, windows, served, outputs = piece
        rows = slice(first, first + len(served))
        forecasts.anchor[rows] = windows.anchor
        speed_mps, track_deg, vertical_rate_mps = forecasts.velocity[rows].T
        speed_mps[:], track_deg[:] = windows.speed_mps, np.rad2deg(windows.course_rad) % 360
        vertical_rate_mps[:] = windows.velocity_mps[:, 2]
        placed = forecasts.path[rows], forecasts.alternatives[rows], forecasts.probabilities[rows]
        paths.place_paths(windows.anchor, _floors_m(windows), outputs, *placed)
        if outputs.shape[2] > paths.BOUNDS:
            bounds_m = forecasts.bound90[rows]
            bounds_m[:] = outputs[..., paths.BOUNDS : paths.FIRST_ALTERNATIVE]
            bounds_m[~served] = np.nan
            paths.widen(bounds_m, trails)
            self.calibration.rescale(trails, windows, outputs, forecasts.path[rows], bounds_m)
        identity = (self._model.name, self._model.model_id) if self._model else _RECKONED
        forecasts.model.extend([identity if taken else _RECKONED for taken in served.tolist()])
        return len(served)
