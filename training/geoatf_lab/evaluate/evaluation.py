"""Scores forecasts against a recording, beside dead reckoning. It keeps sums, and about 100 bytes of each forecast."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from geoatf import geodesy
from geoatf.forecaster import Forecaster
from geoatf.points import Points
from geoatf.reports import Kind, Reports
from geoatf.scoring.misses import Misses
from geoatf.scoring.truth import Flown
from geoatf.tracks import by_address_then_time, decoded
from geoatf.units import STEP_S, STEPS, Floats, Mask
from geoatf_lab.data import recordings
from geoatf_lab.data.recordings import Part, Recording

HORIZONS = (1, 4, 8, 16)
AXES = ("along_m", "cross_m", "alt_m")
INPUTS = {"velocity": ("speed_mps", "track_deg", "vertical_rate_mps"), "selected-altitude": ("selected_alt_m",)}

_AT_HORIZONS = np.array(HORIZONS) - 1
_BAND_EDGES = np.array([0, 0.1, 0.2, 0.35, 1])  # of an alternative's probability
_BATCH_REPORTS = 16_384

Figures = dict[str, Any]


def _beside(model: float, reckoned: float) -> dict[str, float]:
    return {"model": model, "dead_reckoning": reckoned, "ratio": model / max(reckoned, 1e-9)}


def _spread_m(paths: Floats, probabilities: Floats) -> Floats:
    """The mean distance between two paths that are each drawn by the probabilities."""
    spread_m = np.zeros(len(paths))
    forked = np.flatnonzero(probabilities[:, 0] < 1)
    ecef_m = geodesy.to_ecef(paths[forked])
    for one, other in zip(*np.triu_indices(paths.shape[1], 1), strict=True):
        apart_m = np.linalg.norm(ecef_m[:, one] - ecef_m[:, other], axis=-1).mean(1)
        spread_m[forked] += 2 * probabilities[forked, one] * probabilities[forked, other] * apart_m
    return spread_m


class _Sums:
    """Of one group of forecasts. A pair is the model's, and then dead reckoning's."""

    def __init__(self) -> None:
        self.forecasts, self.known = 0, np.zeros(STEPS)
        self.distance_m, self.alt_m = np.zeros((2, STEPS)), np.zeros(2)
        self.inside = np.zeros((len(HORIZONS), len(AXES)))
        self.bounds_m: list[Floats] = []  # [n, horizons, axes], NaN where not scored
        # Of the forecasts whose whole future is known
        self.whole, self.paths, self.best_of_m, self.energy_m, self.reckoned_m = 0, 0, 0.0, 0.0, 0.0
        self.bands = np.zeros((3, len(_BAND_EDGES) - 1))  # alternatives, their probabilities, those that came closest

    def add(self, points: Points, misses: Misses, rows: Mask) -> None:
        known = misses.truth.known & rows[:, None]
        self.forecasts += int(known.any(1).sum())
        self.known += known.sum(0)
        self.distance_m += np.sum([misses.distance_m[:, 0], misses.reckoned_distance_m], 1, where=known)
        self.alt_m += np.sum([misses.by_axis_m[:, 0, :, 2], misses.reckoned_alt_m], (1, 2), where=known)
        bounds_m = np.where(known[..., None], points.bound90, np.nan)[:, _AT_HORIZONS]
        self.inside += (misses.by_axis_m[:, 0, _AT_HORIZONS] <= bounds_m).sum(0)
        self.bounds_m.append(bounds_m[rows].astype(np.float32))

        whole = known.all(1)
        present, probabilities, mde_m = (
            points.present[whole],
            points.probabilities[whole],
            misses.distance_m[whole].mean(2),
        )
        self.whole += len(mde_m)
        self.paths += int(present.sum())
        self.best_of_m += mde_m.min(1).sum()
        self.energy_m += (probabilities * np.where(present, mde_m, 0)).sum()
        self.energy_m -= _spread_m(points.paths[whole], probabilities).sum() / 2
        self.reckoned_m += misses.reckoned_distance_m[whole].mean(1).sum()
        row, rank = np.nonzero(present & (np.arange(present.shape[1]) > 0))
        offered = probabilities[row, rank]
        weights = None, offered, (mde_m.argmin(1)[row] == rank).astype(float)
        self.bands += [np.histogram(offered, _BAND_EDGES, weights=each)[0] for each in weights]

    def figures(self) -> Figures:
        figures: Figures = {"forecasts": self.forecasts}
        figures["mde_km"] = {
            STEP_S * steps: _beside(*(self.distance_m[:, :steps].sum(1) / count / 1000).tolist())
            for steps in HORIZONS
            if (count := self.known[:steps].sum())
        }
        figures["alt_mae_m"] = _beside(*(self.alt_m / self.known.sum()).tolist())
        for steps, inside, bounds_m in zip(
            HORIZONS, self.inside, np.concatenate(self.bounds_m).swapaxes(0, 1), strict=True
        ):
            if len(bounds_m := bounds_m[np.isfinite(bounds_m).all(1)]):
                for name, values in (("inside", inside / len(bounds_m)), ("median", np.median(bounds_m, 0))):
                    by_axis = dict(zip(AXES, values.tolist(), strict=True))
                    figures.setdefault(f"bound90_{name}", {})[STEP_S * steps] = by_axis
        if self.whole:
            figures["paths"] = self.paths / self.whole
            for name, sum_m in (("best_of_km", self.best_of_m), ("energy_km", self.energy_m)):
                figures[name] = _beside(sum_m / self.whole / 1000, self.reckoned_m / self.whole / 1000)
            figures["closest"] = [
                {"up_to": edge, "alternatives": int(count), "probability": said / count, "came_closest": came / count}
                for edge, (count, said, came) in zip(_BAND_EDGES[1:].tolist(), self.bands.T.tolist(), strict=True)
                if count
            ]
        return figures


def without(recording: Recording, inputs: Iterable[str]) -> Recording:
    """The recording as a feed that lacks some of `INPUTS` would give it."""
    reports = recording.reports
    for name in inputs:
        kind = Kind.VELOCITY if name == "velocity" else Kind.TARGET
        reports = reports.compress(reports["kind"] != kind)
        for field in INPUTS[name]:
            reports[field] = np.nan
    return replace(recording, reports=reports)


def _batches(reports: Reports) -> Iterator[Reports]:
    return (reports[first : first + _BATCH_REPORTS] for first in range(0, len(reports), _BATCH_REPORTS))


class _Chooser:
    """Picks the forecasts that count: those of the part, and of two for one aircraft and time, the first."""

    def __init__(self, recording: Recording, part: Part | None, seed: int) -> None:
        self._from_s = recording.test_from_s if part == Part.TEST else -np.inf
        self._changes, self._seen = None, set[complex]()
        if part not in (None, Part.TEST):
            keys = by_address_then_time(recording.reports["address"], recording.reports["time_ms"] / 1000)
            inside = (recordings.flights(recording, seed)[1] == part)[order := keys.argsort()]
            self._changes = keys[order[np.diff(inside, prepend=False)]]  # where the part begins, ends, begins...

    def __call__(self, points: Points) -> Mask:
        keys = by_address_then_time(points.address, points.time_s)
        chosen: Mask = points.time_s >= self._from_s
        if self._changes is not None:
            chosen &= self._changes.searchsorted(keys, "right") % 2 == 1
        for row, key in zip(np.flatnonzero(chosen).tolist(), keys[chosen].tolist(), strict=True):
            chosen[row] = key not in self._seen
            self._seen.add(key)
        return chosen


def score(batches: Iterable[Points], recording: Recording, part: Part | None, seed: int) -> dict[str, Figures]:
    """Figures for the middle of flights, where the paper scores, and for their first and last four minutes."""
    flown, choose = Flown(decoded(_batches(recording.reports))), _Chooser(recording, part, seed)
    groups = {name: _Sums() for name in ("middle", "first 240 s", "last 240 s")}
    for points in batches:
        if (chosen := choose(points)).any():
            misses = Misses.of(points, flown)
            young, ending = misses.truth.age_s < STEP_S * (STEPS - 1), misses.truth.left_s < STEP_S * STEPS
            for sums, rows in zip(groups.values(), (~young & misses.truth.known.all(1), young, ending), strict=True):
                sums.add(points, misses, rows & chosen)
    return {name: sums.figures() for name, sums in groups.items() if sums.forecasts}


def evaluate(forecaster: Forecaster, recording: Recording, part: Part | None, seed: int) -> dict[str, Figures]:
    """`score` for a model as it is served. The whole recording is played, so that memory fills as it would."""
    return score((Points.of(forecaster.update(batch)) for batch in _batches(recording.reports)), recording, part, seed)
