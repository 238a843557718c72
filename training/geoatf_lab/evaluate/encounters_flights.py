"""Real flights to make encounters from: each one's forecasts, from its own past, and where it then flew."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from geoatf import geodesy, messages
from geoatf.conflicts.airspace import Airspace
from geoatf.conflicts.bounds import FITTED_AT_S, phase_of
from geoatf.conflicts.paths import Paths, to_paths
from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEAD_RECKONING, Forecaster
from geoatf.messages import Forecast
from geoatf.scoring import truth
from geoatf.scoring.errors import axis_errors_m
from geoatf.units import AHEAD_S, STEP_S, STEPS, Floats
from geoatf_lab.data import recordings
from geoatf_lab.data.recordings import Part, Recording
from geoatf_lab.trajair.protocol import Scenes
from geoatf_lab.trajair.served import reports_of

_EXACT = messages.Bounds(*[[0.0] * STEPS] * 3)


def read_trajair(path: Path) -> Recording:
    return Recording(path.name, reports_of(Scenes.read(path)), test_from_s=0)


def paths_of(forecasts: Iterable[Forecast], exact: bool = False) -> Paths:
    """If `exact`, the best guesses are taken for certain."""
    if exact:
        forecasts = (replace(forecast, bound90=_EXACT, alternatives=[]) for forecast in forecasts)
    return to_paths(forecasts, Rules(), Counter())


class Flights:
    """The flights of one part of a recording, or of all of it. `seed` is the one that split it for training."""

    def __init__(self, recording: Recording, part: Part | None = None, seed: int = 0) -> None:
        trails = Forecaster(DEAD_RECKONING).track(recording.reports)
        flight, parts = (each[trails["row"]] for each in recordings.flights(recording, seed))
        chosen = trails["ready"] & (True if part is None else parts == part)
        if not chosen.any():
            raise GeoATFError(f"{recording.name} gives no forecast to make encounters from")
        self.name, self.hours = recording.name, int(chosen.sum()) * STEP_S / 3600
        # A model is given all that came before, so that its memory and its bounds are as they would be live.
        seen = np.flatnonzero(chosen)[-1] + 1
        self._trails, self._chosen = trails[:seen], chosen[:seen][trails["ready"][:seen]]
        future = truth.follow(trails, recording.reports)
        self._points, self._known = future.points[chosen], future.known[chosen]

        self._reckoned = self.forecast(DEAD_RECKONING)
        flown = zip(self._reckoned, self._points.transpose(0, 2, 1).tolist(), strict=True)
        self.flown = paths_of((replace(f, path=messages.Path(*path), selected_alt_m=None) for f, path in flown), True)
        self.flown["airspace"][:, 0, 1:][~self._known] = Airspace.IGNORED
        # Each forecast's flight is numbered from 0.
        self.flight = np.unique(flight[chosen], return_inverse=True)[1]
        # For how long each forecast's flight had been forecast, and is yet followed. One that lands is known to stop.
        time_s = self.flown["time_s"]
        age_s = np.minimum(future.age_s[chosen] - 2 * STEP_S, time_s - time_s.min())
        left_s = np.where(future.landed[chosen].any(1), np.inf, future.left_s[chosen])
        spans = np.stack([time_s, age_s, left_s])
        self.spans = [spans[:, self.flight == number] for number in range(self.flight.max() + 1)]

    def forecast(self, model: str, device: str = "auto") -> list[Forecast]:
        return list(Forecaster(model, device=device).predict(self._trails)[self._chosen])

    def seen_s(self, flight: int, time_s: float) -> tuple[float, float]:
        """For how long a flight had been forecast at a time of its own, and for how long it is then followed."""
        times_s, age_s, left_s = self.spans[flight]
        row = max(int(times_s.searchsorted(time_s + 1e-3)) - 1, 0)
        return age_s[row] + time_s - times_s[row], left_s[row] - time_s + times_s[row]

    def reckoning_errors_m(self) -> tuple[list[tuple[str, str]], Floats]:
        """Each forecast's phase of flight, and dead reckoning's errors `[n, FITTED_AT_S, axis]`: NaN where unknown."""
        anchor = np.array([[[f.lat, f.lon, f.alt_m]] for f in self._reckoned])
        path = np.array([[f.path.lat, f.path.lon, f.path.alt_m] for f in self._reckoned]).transpose(0, 2, 1)
        errors_m = axis_errors_m(geodesy.to_chart(anchor, path), geodesy.to_chart(anchor, self._points))
        errors_m[~self._known] = np.nan
        return list(map(phase_of, self._reckoned)), errors_m[:, AHEAD_S.searchsorted(FITTED_AT_S)]
