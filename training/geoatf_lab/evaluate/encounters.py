"""Measures alerts on encounters made by shifting real flights in time, since controllers remove the real ones.

A shift changes no forecast, so each flight is forecast once, from its own past. The truth is what the same rules
make of where the aircraft then flew.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from geoatf.conflicts.conflict import Pair, Severity
from geoatf.conflicts.minima import COLLISION_LOOK_AHEAD_S
from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.paths import Paths
from geoatf.conflicts.rules import Rules
from geoatf.conflicts.timing import STANDS_S
from geoatf.messages import Alert
from geoatf.units import STEP_S, Floats
from geoatf_lab.evaluate.encounters_flights import Flights

WARNINGS_S: dict[Severity, tuple[int, ...]] = {"separation": (60, 120), "collision": (30,)}
BANDS = 5  # of probability
SHIFT_S = 600.0  # each way: short enough that the runways in use and the density of traffic stay as they were

_AIRBORNE = 2  # light aircraft fly days apart, so they are brought together until this many of each copy are in the air
_UNCROWDED = 1000  # alerts for one aircraft, so that no copy takes another's place
_BATCH = 8192

Life = list[Alert]  # an alert's messages, from its beginning to its end
Lives = dict[Pair, list[Life]]


class Loss(NamedTuple):
    first_s: float
    last_s: float


class Encounters:
    """Copies of every flight, each with a shift of its own, and the losses between them.

    Alerts concern two aircraft at a time, so k copies hold k squared shufflings of the traffic for the cost of k.
    With no seed, the flights stay as they flew.
    """

    def __init__(self, flights: Flights, severity: Severity, copies: int = 1, seed: int | None = None) -> None:
        self._flights, self._severity, self._copies = flights, severity, copies
        self.hours = flights.hours * copies**2
        self._shifts_s = np.zeros((len(flights.spans), copies))
        if seed is not None:
            share = np.random.default_rng(seed).uniform(size=self._shifts_s.shape)
            began_s = np.array([[span[0, 0]] for span in flights.spans])
            gathered_s = began_s.min() - began_s + share * 3600 * flights.hours / _AIRBORNE
            self._shifts_s = (gathered_s if severity == "collision" else SHIFT_S * (2 * share - 1)).round(3)
        self.rules = Rules(collision=severity == "collision", separation=severity == "separation")
        self._look_ahead_s = COLLISION_LOOK_AHEAD_S if severity == "collision" else self.rules.look_ahead_s
        flown = self.lives(flights.flown, replace(self.rules, look_ahead_s=2 * STEP_S))
        self.losses = {
            pair: [Loss(life[0].loss_time, max(a.loss_time for a in life if a.probability)) for life in lives]
            for pair, lives in flown.items()
        }

    def lives(self, paths: Paths, rules: Rules, during: Lives | None = None) -> Lives:
        """The alerts between copies of different flights. A copy's number is its address.

        With `during`, only the forecasts around those alerts are looked at.
        """
        numbers = (self._flights.flight[:, None] * self._copies + np.arange(self._copies)).ravel()
        times_s = paths["time_s"].repeat(self._copies) + self._shifts_s.take(numbers)
        order = np.lexsort((numbers, times_s))
        if during is not None:
            spans_s = defaultdict[int, list[tuple[float, float]]](list)
            for pair, lives in during.items():
                for number in pair:
                    spans_s[number] += [(life[0].time - STANDS_S - STEP_S, life[-1].time) for life in lives]
            rows = zip(numbers[order].tolist(), times_s[order].tolist(), strict=True)
            order = order[[any(a <= time_s <= b + 1 for a, b in spans_s[number]) for number, time_s in rows]]
        waits_s = np.diff(times_s[order], prepend=times_s.min())
        monitor, alerts = Monitor(rules, _UNCROWDED), []
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            shifted = paths.take(batch // self._copies)
            shifted["address"], shifted["time_s"] = numbers[batch], times_s[batch]
            alerts += monitor.check(shifted, waits_s[start : start + _BATCH])
        by_id, found = defaultdict(list), defaultdict(list)
        for alert in alerts + monitor.close():
            by_id[alert.id].append(alert)
        for life in by_id.values():
            one, other = (int(number, 16) for number in life[0].aircraft)
            if one // self._copies != other // self._copies:
                found[one, other].append(life)
        return dict(found)

    def _seen_s(self, pair: Pair, time_s: float) -> Floats:
        each = [self._flights.seen_s(number // self._copies, time_s - self._shifts_s.flat[number]) for number in pair]
        return np.minimum(each[0], each[1])

    def _came_true(self, pair: Pair, alert: Alert, until_s: float = 0.0) -> bool | None:
        """Whether a loss followed a message. None if a track leaves the recording before the forecast loss."""
        until_s = max(until_s, alert.time + self._look_ahead_s)
        if any(loss.first_s <= until_s and loss.last_s >= alert.time for loss in self.losses.get(pair, ())):
            return True
        return False if self._seen_s(pair, alert.time)[1] >= alert.loss_time - alert.time else None

    def scores(self, paths: Paths, thresholds: Sequence[float] = (Rules.threshold,)) -> Iterator[Counter[str]]:
        """For rising thresholds. Each one's alerts lie within those of the one before, which saves most of the work."""
        alerts = None
        for threshold in thresholds:
            alerts = self.lives(paths, replace(self.rules, threshold=threshold), alerts)
            yield self._score(alerts)

    def _score(self, alerts: Lives) -> Counter[str]:
        """Counts of:

        - `alerts` and `false` ones, and those that `reached` the level `alert` and were then `reached_true`;
        - for each warning, the losses `due_` it and `warned_` by it;
        - for each band, the messages that `said_` so before a loss, their `expected_` losses, and those that `came_`.
        """
        counts = Counter[str]()
        for pair, losses in self.losses.items():
            for loss_s, _ in losses:
                # The warning is that of the alert which is still open when the loss comes.
                standing = (life[0].time for life in alerts.get(pair, ()) if life[-1].time >= loss_s - STEP_S)
                warning_s = loss_s - min(standing, default=np.inf)
                for least_s in WARNINGS_S[self._severity]:
                    if self._seen_s(pair, loss_s)[0] >= least_s + STEP_S:
                        counts[f"due_{least_s}"] += 1
                        counts[f"warned_{least_s}"] += warning_s >= least_s
        for pair, life in ((pair, life) for pair, lives in alerts.items() for life in lives):
            counts["alerts"] += 1
            counts["false"] += self._came_true(pair, life[0], life[-1].time) is False
            reached = next((alert for alert in life if alert.level == "alert"), None)
            if reached and (true := self._came_true(pair, reached, life[-1].time)) is not None:
                counts.update(reached=1, reached_true=true)
            for alert in life[:-1]:
                if alert.loss_time > alert.time and (true := self._came_true(pair, alert)) is not None:
                    band = min(int((alert.probability or 0) * BANDS), BANDS - 1)
                    counts.update({f"said_{band}": 1, f"expected_{band}": alert.probability, f"came_{band}": true})
        return counts

    def raised(self, paths: Paths) -> Counter[str]:
        """What a user would get: `alerts`, `pairs` that reach the level `alert`, and alerts of `collisions`."""
        counts = Counter[str]()
        for lives in self.lives(paths, Rules()).values():
            counts["alerts"] += len(lives)
            counts["pairs"] += any(alert.level == "alert" for life in lives for alert in life)
            counts["collisions"] += sum(any(alert.severity == "collision" for alert in life) for life in lives)
        return counts
