"""Scores forecasts while serving, against what the aircraft then did and beside dead reckoning.

One forecast of each aircraft is kept. Four minutes later, the aircraft's trail holds the truth for it: the forecast
is scored, and the newest takes its place. So about one forecast in sixteen is scored.
"""

import math
from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from geoatf import geodesy
from geoatf.forecasts import Forecasts
from geoatf.scoring.errors import axis_errors_m
from geoatf.scoring.truth import interpolate
from geoatf.tracking.trails import POINT, Column, Trails
from geoatf.units import AHEAD_S, STEPS, Floats, Ints

_SCORED_STEPS = [0, 3, 7, 15]
HORIZONS_S = AHEAD_S[_SCORED_STEPS]
SOURCES = ("model", "dead_reckoning")
ERROR_AXES = ("horizontal", "vertical")
BOUND_AXES = ("along", "cross", "vertical")

_LONGEST_SPAN_S = 1000.0  # from a forecast to the trail that scores it
_KEPT = np.dtype(
    [
        ("time_s", "f8"),
        ("anchor", "f8", 3),
        ("velocity", "f4", 3),
        ("path_m", "f4", (STEPS, 3)),  # offsets from the anchor
        ("bound90_m", "f4", (len(HORIZONS_S), 3)),
    ]
)


class _Chosen(NamedTuple):
    """Forecasts that are to be kept, with their trails' samples, which score the ones that they replace."""

    time_s: Floats
    anchor: Floats
    velocity: Floats
    path: Floats
    bound90: Floats
    samples: Floats
    replaced: Ints  # each one's number, or -1


class Scorecard:
    """Running totals by horizon. It keeps the last `capacity` forecasts that it chose, whatever their times."""

    def __init__(self, capacity: int = 65_536) -> None:
        self.scored = self.bounded = 0
        self.error_m = np.zeros((len(SOURCES), len(ERROR_AXES), len(HORIZONS_S)))
        self.inside = np.zeros((len(BOUND_AXES), len(HORIZONS_S)), np.int64)
        self._kept, self._kept_count = np.zeros(capacity, _KEPT), 0  # forecast number n is in row n % capacity
        self._unsettled: list[_Chosen] = []
        self._waiting: OrderedDict[int, tuple[float, int]] = OrderedDict()  # by address: its time and number

    @property
    def ratio(self) -> float | None:
        """The model's horizontal error at four minutes over dead reckoning's."""
        model_m, reckoned_m = self.error_m[:, 0, -1].tolist()
        return model_m / reckoned_m if reckoned_m else None

    def update(self, trails: Trails, forecasts: Forecasts) -> None:
        """Takes trails and what `Forecaster.predict` made of them. They count once `settle` has been called."""
        chosen: list[int] = []
        replaced: list[int] = []
        times_s = forecasts.time_s.tolist()
        for row, address in enumerate(forecasts.address.tolist()):
            made_s, number = self._waiting.get(address, (-math.inf, -1))
            if not 0 <= times_s[row] - made_s < AHEAD_S[-1]:
                self._waiting[address] = times_s[row], self._kept_count + len(chosen)
                self._waiting.move_to_end(address)
                chosen.append(row)
                replaced.append(number)
        if not chosen:
            return
        rows = np.array(chosen)
        columns = (getattr(forecasts, name).take(rows, 0) for name in _Chosen._fields[:-2])
        samples = trails["samples"][np.flatnonzero(trails["ready"])[rows]]
        self._unsettled.append(_Chosen._make([*columns, samples, np.array(replaced)]))
        self._kept_count += len(rows)
        while len(self._waiting) > len(self._kept):
            self._waiting.popitem(last=False)

    def settle(self) -> None:
        """Does the arithmetic, which costs about as much for a few forecasts as for a hundred."""
        if not self._unsettled:
            return
        chosen, self._unsettled = _Chosen._make(map(np.concatenate, zip(*self._unsettled, strict=True))), []
        kept, capacity = np.empty(len(chosen.time_s), _KEPT), len(self._kept)
        kept["time_s"], kept["anchor"], kept["velocity"] = chosen.time_s, chosen.anchor, chosen.velocity
        kept["path_m"] = geodesy.to_chart(chosen.anchor[:, None], chosen.path)
        kept["bound90_m"] = chosen.bound90[:, _SCORED_STEPS]
        self._kept[np.arange(self._kept_count - len(kept), self._kept_count) % capacity] = kept
        if (due := chosen.replaced >= max(self._kept_count - capacity, 0)).any():
            self._score(self._kept[chosen.replaced[due] % capacity], chosen.samples[due])

    def _score(self, kept: np.ndarray, samples: Floats) -> None:
        truth_m, known = _truth_m(kept, samples)
        kept, truth_m = kept[known], truth_m[known]
        velocity_mps = geodesy.velocity_mps(kept["velocity"])
        miss_m = (truth_m - np.stack([kept["path_m"], velocity_mps[:, None] * AHEAD_S[:, None]]))[:, :, _SCORED_STEPS]
        self.error_m += np.stack([np.hypot(miss_m[..., 0], miss_m[..., 1]), np.abs(miss_m[..., 2])], 1).sum(2)
        self.scored += len(kept)
        self.inside += (axis_errors_m(kept["path_m"], truth_m)[:, _SCORED_STEPS] <= kept["bound90_m"]).sum(0).T
        self.bounded += int(np.isfinite(kept["bound90_m"][:, 0, 0]).sum())


def _truth_m(kept: np.ndarray, samples: Floats) -> tuple[Floats, np.ndarray]:
    """Where each aircraft flew, as offsets from its forecast's anchor, and whether its trail shows all of that."""
    since_s = samples[..., Column.TIME_S] - kept["time_s"][:, None]
    later = (since_s > 0) & (since_s < _LONGEST_SPAN_S)
    # Each trail begins at the anchor, which also stands in for the samples that are not later than it.
    fix_times_s = np.maximum.accumulate(np.pad(np.where(later, since_s, 0), ((0, 0), (1, 0))), 1)
    fixes_m = np.where(later[..., None], geodesy.to_chart(kept["anchor"][:, None], samples[..., POINT]), 0)
    fixes_m = np.pad(fixes_m, ((0, 0), (1, 0), (0, 0)))
    # One call serves all the trails, if each is moved to a stretch of time of its own.
    starts_s = 2 * _LONGEST_SPAN_S * np.arange(len(kept))[:, None]
    truth_m, known = interpolate(starts_s + AHEAD_S, (starts_s + fix_times_s).ravel(), fixes_m.reshape(-1, 3))
    return truth_m, known.all(1) & later[:, -1]
