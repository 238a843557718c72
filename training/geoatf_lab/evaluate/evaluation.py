"""Scores a model as it is served, beside dead reckoning from the same anchors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geoatf import geodesy
from geoatf.forecaster import Forecaster
from geoatf.reports import Kind
from geoatf.scoring import truth
from geoatf.scoring.errors import axis_errors_m, distance_m
from geoatf.tracking.windows import resample
from geoatf.units import STEP_S, STEPS, Floats, Mask
from geoatf_lab.data import recordings
from geoatf_lab.data.recordings import Part, Recording

HORIZONS = (1, 4, 8, 16)
AXES = ("along_m", "cross_m", "alt_m")
INPUTS = {"velocity": ("speed_mps", "track_deg", "vertical_rate_mps"), "selected-altitude": ("selected_alt_m",)}


@dataclass(frozen=True)
class Errors:
    """For each forecast and step. The first axis of the errors is (the model, dead reckoning)."""

    distance_m: Floats
    alt_m: Floats
    by_axis_m: Floats  # [n, 16, AXES], the model's
    bound90_m: Floats
    known: Mask

    def figures(self, rows: Mask) -> dict[str, Any]:
        known = self.known & rows[:, None]

        def beside(errors: Floats, steps: int, unit: float) -> dict[str, float]:
            model, reckoned = errors[:, :, :steps][:, known[:, :steps]].mean(1).tolist()
            return {"model": model / unit, "dead_reckoning": reckoned / unit, "ratio": model / max(reckoned, 1e-9)}

        figures: dict[str, Any] = {"forecasts": int(known.any(1).sum())}
        figures["mde_km"] = {STEP_S * h: beside(self.distance_m, h, 1000) for h in HORIZONS if known[:, :h].any()}
        figures["alt_mae_m"] = beside(self.alt_m, STEPS, 1)
        bounded = known & np.isfinite(self.bound90_m[..., 0])
        for h in (h for h in HORIZONS if bounded[:, h - 1].any()):
            errors_m, bounds_m = (x[bounded[:, h - 1], h - 1] for x in (self.by_axis_m, self.bound90_m))
            for name, values in (("inside", (errors_m <= bounds_m).mean(0)), ("median", np.median(bounds_m, 0))):
                figures.setdefault(f"bound90_{name}", {})[STEP_S * h] = dict(zip(AXES, values.tolist(), strict=True))
        return figures


def without(recording: Recording, inputs: list[str]) -> Recording:
    """The recording as a feed that lacks some of `INPUTS` would give it."""
    reports = recording.reports
    for name in inputs:
        kind = Kind.VELOCITY if name == "velocity" else Kind.TARGET
        reports = reports.compress(reports["kind"] != kind)
        for field in INPUTS[name]:
            reports[field] = np.nan
    return replace(recording, reports=reports)


def evaluate(forecaster: Forecaster, recording: Recording, part: Part | None, seed: int) -> dict[str, dict[str, Any]]:
    """Figures for the middle of flights, where the paper scores, and for their first and last four minutes."""
    trails = forecaster.track(recording.reports)
    future = truth.follow(trails, recording.reports)
    ready, forecasts = trails["ready"], forecaster.predict(trails)
    known = future.known[ready]
    if part is not None:
        known &= (recordings.flights(recording, seed)[1][trails["row"][ready]] == part)[:, None]
    anchor, points = forecasts.anchor[:, None], future.points[ready]
    both = np.stack([forecasts.path, geodesy.from_chart(anchor, resample(trails.compress(ready)).dead_reckoning_m())])
    by_axis_m = axis_errors_m(geodesy.to_chart(anchor, forecasts.path), geodesy.to_chart(anchor, points))
    errors = Errors(distance_m(both, points), np.abs(both - points)[..., 2], by_axis_m, forecasts.bound90, known)
    young, ending = future.age_s[ready] < STEP_S * (STEPS - 1), future.left_s[ready] < STEP_S * STEPS
    groups = {"middle": ~young & errors.known.all(1), "first 240 s": young, "last 240 s": ending}
    return {name: errors.figures(rows) for name, rows in groups.items() if errors.known[rows].any()}
