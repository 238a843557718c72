"""Measures alerts on encounters made by shifting real flights in time, since controllers remove the real ones.

A shift changes no forecast, so each flight is forecast once, from its own past. The truth is what the same rules
make of where the aircraft then flew.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geoatf import geodesy
from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.paths import Airspace, Paths, to_paths
from geoatf.conflicts.recorded import all_alerts
from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEAD_RECKONING, Forecaster
from geoatf.forecasts import Forecasts
from geoatf.messages import Alert
from geoatf.scoring import truth
from geoatf.scoring.errors import axis_errors_m
from geoatf.tracking.trails import samples
from geoatf.units import AHEAD_S, STEP_S, Floats, Mask
from geoatf_lab.data.recordings import Recording

WARNINGS_S = (60, 120)
SHIFT_S = 600.0  # each way: short enough that the runways in use and the density of traffic stay as they were

_LEVEL_MPS = 1.5


class Episode(NamedTuple):
    """An alert from its beginning to its end."""

    first: Alert
    last: Alert


class Flights:
    """The test part of a recording, or all of it if it has none."""

    def __init__(self, recording: Recording) -> None:
        trails = Forecaster(DEAD_RECKONING).track(recording.reports)
        scored = trails["time_ms"] / 1000 >= (recording.test_from_s if np.isfinite(recording.test_from_s) else 0)
        self.name = recording.name
        self._earlier, self._trails = samples(trails.compress(~scored)), trails.compress(scored)
        future, rows = truth.follow(trails, recording.reports), scored & trails["ready"]
        if not rows.any():
            raise GeoATFError(f"{recording.name} gives no forecast to make encounters from")
        self._points, self._known = future.points[rows], future.known[rows]
        self.hours = len(self._points) * STEP_S / 3600

        flown = self.forecast(DEAD_RECKONING)
        self.flown = paths_of(replace(flown, path=self._points, selected_alt_m=np.full(len(flown), np.nan)))
        self.flown["airspace"][:, 1:][~self._known] = Airspace.IGNORED
        # For how long each forecast's flight had been forecast, and is yet followed. One that lands is known to stop.
        age_s = np.minimum(future.age_s[rows] - 2 * STEP_S, flown.time_s - flown.time_s.min())
        left_s = np.where(future.landed[rows].any(1), np.inf, future.left_s[rows])
        self.addresses = np.unique(flown.address)
        spans = np.stack([flown.time_s, age_s, left_s])
        self._spans = [spans[:, flown.address == address] for address in self.addresses]

    def forecast(self, model: str, device: str = "auto") -> Forecasts:
        forecaster = Forecaster(model, device=device)
        forecaster.remember(self._earlier)
        return forecaster.predict(self._trails)

    def with_fitted_bounds(self, forecasts: Forecasts) -> Forecasts:
        """Gives a model without bounds the best fixed ones: its own errors here, in level flight and out of it."""
        path_m, truth_m = (geodesy.to_chart(forecasts.anchor[:, None], each) for each in (forecasts.path, self._points))
        errors_m = np.where(self._known[..., None], axis_errors_m(path_m, truth_m), np.nan)
        level: Mask = np.abs(forecasts.velocity[:, 2]) < _LEVEL_MPS
        bounds_m = np.zeros_like(errors_m)
        for group in (level, ~level):
            if self._known[group].any(0).all():
                bounds_m[group] = np.nanquantile(errors_m[group], 0.9, axis=0)
        return replace(forecasts, bound90=bounds_m)

    def seen_s(self, aircraft: int, time_s: float) -> tuple[float, float]:
        """For how long an aircraft had been forecast at a time of its own, and for how long it is then followed."""
        times_s, age_s, left_s = self._spans[aircraft]
        row = max(int(times_s.searchsorted(time_s + 1e-3)) - 1, 0)
        return age_s[row] + time_s - times_s[row], left_s[row] - time_s + times_s[row]


def paths_of(forecasts: Forecasts) -> Paths:
    return to_paths(forecasts, Rules(), Counter())


class Encounters:
    """Copies of every flight, each with a shift of its own, and the losses of separation between them.

    Alerts concern two aircraft at a time, so k copies hold k squared shufflings of the traffic for the cost of k.
    With no seed, the flights stay as they flew.
    """

    def __init__(self, flights: Flights, copies: int = 1, seed: int | None = None) -> None:
        most_s, self._flights = 0 if seed is None else SHIFT_S, flights
        self._shifts_s = np.random.default_rng(seed).uniform(-most_s, most_s, (len(flights.addresses), copies)).round(3)
        self.hours = flights.hours * copies**2
        self.losses = self._episodes(flights.flown, Rules(look_ahead_s=2 * STEP_S))

    def _episodes(self, paths: Paths, rules: Rules) -> dict[tuple[int, int], list[Episode]]:
        copies = self._shifts_s.shape[1]
        numbers = self._flights.addresses.searchsorted(paths["address"])[:, None] * copies + np.arange(copies)
        shifted = paths.take(np.arange(len(paths)).repeat(copies))
        shifted["address"] = numbers.ravel()
        shifted["time_s"] += self._shifts_s.take(numbers).ravel()
        began, found = {}, defaultdict(list)
        for alert in all_alerts(shifted, Monitor(rules)):
            if alert.state == "new":
                began[alert.id] = alert
            elif alert.state == "end":
                one, other = (int(number, 16) for number in alert.aircraft)
                if one // copies != other // copies:
                    found[one, other].append(Episode(began.pop(alert.id), alert))
        return dict(found)

    def _seen_s(self, pair: tuple[int, int], time_s: float) -> Floats:
        copies = self._shifts_s.shape[1]
        seen_s: Floats = np.min([self._flights.seen_s(n // copies, time_s - self._shifts_s.flat[n]) for n in pair], 0)
        return seen_s

    def score(self, paths: Paths, rules: Rules) -> Counter[str]:
        """Counts of `alerts`, `false` ones, and for each warning the losses `due_` it and `warned_` by it."""
        alerts, counts = self._episodes(paths, rules), Counter[str]()
        for pair, losses in self.losses.items():
            for loss_s in (loss.first.loss_time for loss in losses):
                # The warning is that of the alert which is still open when separation is lost.
                standing = (a.first.time for a in alerts.get(pair, ()) if a.last.time >= loss_s - STEP_S)
                warning_s = loss_s - min(standing, default=np.inf)
                for least_s in (least_s for least_s in WARNINGS_S if self._seen_s(pair, loss_s)[0] >= least_s + STEP_S):
                    counts[f"due_{least_s}"] += 1
                    counts[f"warned_{least_s}"] += warning_s >= least_s
        for pair, raised in alerts.items():
            losses = self.losses.get(pair, [])
            for first, last in raised:
                until_s = max(last.time, first.time + AHEAD_S[-1])
                true = any(a.first.loss_time <= until_s and a.last.time >= first.time for a in losses)
                counts["alerts"] += 1
                # If a track leaves the recording before the forecast loss, nobody knows.
                counts["false"] += not true and bool(self._seen_s(pair, first.time)[1] >= first.loss_time - first.time)
        return counts
