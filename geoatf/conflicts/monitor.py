"""The life of alerts: each begins once, is updated, and ends once."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from geoatf.conflicts import geometry
from geoatf.conflicts.index import Index
from geoatf.conflicts.paths import PATH, Paths, to_paths
from geoatf.conflicts.rules import Rules
from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S, UNKNOWN, Latest, Timing
from geoatf.messages import Alert, Forecast
from geoatf.reports import address_of, address_text
from geoatf.rows import as_rows

ALERT_WITHIN_S = 120
CLEAR_AFTER_S = 20.0  # by then both aircraft have a newer forecast than the one that first showed them clear

_BATCH = 2048
_FLATTENED = 0.993_305_620_01  # the square of the Earth's polar radius over its equatorial one

Pair = tuple[int, int]


@dataclass(slots=True)
class _Conflict:
    alert: Alert  # the last that was published
    checked: Latest  # when the pair was last compared
    clear_since_s: float = math.inf


def _describe(pair: Pair, id: str | None, time_s: float, meeting: geometry.Meeting, bounded: bool) -> Alert:
    (x, y, z), loss_s = meeting.middle, meeting.loss_time_s
    aircraft = address_text(pair[0]), address_text(pair[1])
    return Alert(
        v=1,
        id=id or f"{aircraft[0]}-{aircraft[1]}-{round(time_s * 1000)}",
        state="update" if id else "new",
        time=time_s,
        aircraft=aircraft,
        level="alert" if round(loss_s, 3) - time_s <= ALERT_WITHIN_S else "advisory",
        loss_time=max(round(loss_s, 3), time_s),
        closest_time=max(round(meeting.closest_time_s, 3), time_s),
        horizontal_m=round(meeting.horizontal_m, 1),
        vertical_m=round(meeting.vertical_m, 1),
        lat=round(math.degrees(math.atan2(z, _FLATTENED * math.hypot(x, y))), 5),
        lon=round(math.degrees(math.atan2(y, x)), 5),
        alt_m=round(meeting.alt_m, 1),
        probability=round(meeting.probability, 3) if bounded else None,
    )


class Monitor:
    """Takes forecasts as they arrive and returns the alerts that they begin, update and end.

    The alerts depend on the order of the forecasts, and not on how they are batched.
    """

    def __init__(self, rules: Rules | None = None) -> None:
        self.rules = rules or Rules()
        self.dropped: Counter[str] = Counter()
        self._opening, self._holding = (geometry.limits(self.rules, holding=holding) for holding in (False, True))
        self._index, self._timing = Index(self._holding), Timing()
        self._open: dict[Pair, _Conflict] = {}
        self._partners: defaultdict[int, set[int]] = defaultdict(set)
        self._ended: dict[Pair, Latest] = {}  # so that a forecast delivered again cannot reopen an alert
        self._swept_s = 0
        self._alerts: list[Alert] = []

    @property
    def open(self) -> int:
        """How many alerts have begun and not ended."""
        return len(self._open)

    def update(self, forecasts: Iterable[Forecast]) -> list[Alert]:
        return self.check(to_paths(forecasts, self.rules, self.dropped))

    def check(self, paths: Paths) -> list[Alert]:
        """As `update`, for forecasts that are already paths."""
        for start in range(0, len(paths), _BATCH):
            batch = paths[start : start + _BATCH]
            numbers = self._index.stage(batch, self._timing.elapsed_s)
            for number, (address, time_s) in zip(numbers, batch[["address", "time_s"]].tolist(), strict=True):
                if (last := self._timing.admit(address, time_s, number)) is None:
                    self.dropped["late"] += 1
                    continue
                if int(self._timing.elapsed_s) > self._swept_s:
                    self._sweep(time_s)
                self._compare(number, last.number, address, time_s)
        return self._take()

    def close(self) -> list[Alert]:
        """Ends every alert, since the stream has stopped. It may then go on from any time."""
        for pair in sorted(self._open):
            self._end(pair)
        self._ended.clear()
        self._timing.start_over()
        return self._take()

    def restore(self, published: Iterable[Alert]) -> list[Alert]:
        """Takes over from an earlier run, given what it published. Forecasts that it had seen may then come again."""
        for alert in {alert.id: alert for alert in published}.values():
            pair = address_of(alert.aircraft[0]), address_of(alert.aircraft[1])
            if alert.state == "end":
                self._ended[pair] = Latest(alert.time, self._timing.elapsed_s)
                continue
            if pair in self._open:  # two runs overlapped, and each began an alert for the pair
                self._end(pair)
            self._set(pair, alert)
        return self._take()

    def _take(self) -> list[Alert]:
        alerts, self._alerts = self._alerts, []
        return alerts

    def _compare(self, number: int, replaces: int, address: int, time_s: float) -> None:
        rows = self._index.add(number, replaces, self._timing.elapsed_s)
        paths, met = self._index.paths, {}
        own = number % len(paths)
        found = geometry.meetings(paths, own, rows, self._opening, self._holding) if len(rows) else []
        for row, opens, meeting in sorted(found, key=lambda each: paths["time_s"][each[0]]):
            other = int(paths["address"][row])
            if other != address and (opens or other in self._partners.get(address, ())):
                bounded = bool(paths["bounded"][row] or paths["bounded"][own])
                met[other] = max(time_s, float(paths["time_s"][row])), opens, meeting, bounded
        for other in sorted(met.keys() | self._partners.get(address, ())):
            pair = min(address, other), max(address, other)
            if other in met:
                self._in_conflict(pair, *met[other])
            elif -MAX_LAG_S <= time_s - self._timing.latest.get(other, UNKNOWN).time_s <= STANDS_S:
                self._apart(pair, time_s)

    def _in_conflict(self, pair: Pair, time_s: float, opens: bool, meeting: geometry.Meeting, bounded: bool) -> None:
        if conflict := self._open.get(pair):
            gap_s = time_s - conflict.checked.time_s
            if -MAX_LAG_S <= gap_s < 0:
                return
            if 0 <= gap_s <= STANDS_S:
                alert = _describe(pair, conflict.alert.id, time_s, meeting, bounded)
                if alert != replace(conflict.alert, state="update"):
                    self._alerts.append(alert)
                self._set(pair, alert)
                return
            self._end(pair)
        if opens and not 0 <= self._ended.get(pair, UNKNOWN).time_s - time_s <= MAX_LAG_S:
            self._alerts.append(_describe(pair, None, time_s, meeting, bounded))
            self._set(pair, self._alerts[-1])

    def _apart(self, pair: Pair, time_s: float) -> None:
        conflict = self._open[pair]
        gap_s = time_s - conflict.checked.time_s
        if 0 <= gap_s <= STANDS_S:
            conflict.checked = Latest(time_s, self._timing.elapsed_s)
            conflict.clear_since_s = min(conflict.clear_since_s, time_s)
            if time_s - conflict.clear_since_s >= CLEAR_AFTER_S:
                self._end(pair)

    def _sweep(self, time_s: float) -> None:
        """Once a second, ends the alerts of aircraft that fell silent. Once a minute, forgets what is long past."""
        timing = self._timing
        for pair, conflict in list(self._open.items()):
            # A restored alert's aircraft may not have been heard yet.
            heard = timing.latest.get(pair[0], conflict.checked), timing.latest.get(pair[1], conflict.checked)
            if any(timing.has_passed(STANDS_S, since, time_s) for since in (*heard, conflict.checked)):
                self._end(pair)
        if timing.elapsed_s // 60 > self._swept_s // 60:
            timing.forget_silent()
            for pair in [pair for pair, end in self._ended.items() if timing.has_passed(MAX_LAG_S, end, time_s)]:
                del self._ended[pair]
        self._swept_s = int(timing.elapsed_s)

    def _set(self, pair: Pair, alert: Alert) -> None:
        self._open[pair] = _Conflict(alert, Latest(alert.time, self._timing.elapsed_s))
        self._partners[pair[0]].add(pair[1])
        self._partners[pair[1]].add(pair[0])

    def _end(self, pair: Pair) -> None:
        conflict = self._open.pop(pair)
        self._ended[pair] = conflict.checked
        for one, other in (pair, pair[::-1]):
            self._partners[one].remove(other)
            if not self._partners[one]:
                del self._partners[one]
        reason = "clear" if conflict.clear_since_s < math.inf else "lost"
        self._alerts.append(replace(conflict.alert, state="end", time=conflict.checked.time_s, reason=reason))


def compile_kernels() -> None:
    """Does now what would otherwise delay the first alert after an install by several seconds."""
    pair = Paths(as_rows(np.zeros(2, PATH)))
    pair["address"], pair["step_s"] = (1, 2), 1
    Monitor().check(pair)
