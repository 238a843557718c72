"""The life of alerts: each begins once, is updated, and ends once.

There is no time of the stream as a whole. An alert rests on the forecasts of its two aircraft and their neighbours,
and on the host's clock, so traffic elsewhere cannot change it.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from itertools import repeat, takewhile

from msgspec.structs import replace

from geoatf.conflicts import geometry, minima
from geoatf.conflicts.conflict import (
    HOLDING_SHARE,
    Conflict,
    Pair,
    Severity,
    Witness,
    needed_for_collision,
    needed_for_separation,
)
from geoatf.conflicts.geometry import Meeting
from geoatf.conflicts.history import Held, History
from geoatf.conflicts.index import Index
from geoatf.conflicts.paths import Paths, to_paths
from geoatf.conflicts.rules import Rules
from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S
from geoatf.messages import Alert, Forecast, Path
from geoatf.reports import NON_ICAO, address_of
from geoatf.units import STEP_S, STEPS, Floats

MOST_ALERTS = 8  # of one aircraft at a time. In a crowd, its nearest threats get them.

_SEVERITIES: tuple[Severity, ...] = ("collision", "separation")
_WITNESS_M = 150_000.0  # one receiver hears this far
_MOST_ENDED = 20_000


class Monitor:
    """Takes forecasts as they arrive and returns the alerts that they begin, update and end.

    The alerts depend on the order of the forecasts, and not on how they are batched.
    """

    def __init__(self, rules: Rules | None = None, most_alerts: int = MOST_ALERTS) -> None:
        self.rules = rules = rules or Rules()
        self.dropped: Counter[str] = Counter()
        self._most_alerts, self._only = most_alerts, {address_of(text) for text in rules.only}
        self._opening = {each: minima.limits(rules, collision=each == "collision") for each in _SEVERITIES}
        self._holding = {
            each: minima.limits(rules, collision=each == "collision", holding=True) for each in _SEVERITIES
        }
        self._least_held = {
            "collision": HOLDING_SHARE * needed_for_collision(rules.threshold),
            "separation": HOLDING_SHARE * rules.threshold,
        }
        self._severities = [each for each in _SEVERITIES if getattr(rules, each)]
        self._index = Index(
            *(
                self._opening[each] if getattr(rules, each) else self._opening[each]._replace(look_ahead_s=0.0)
                for each in _SEVERITIES
            )
        )
        self._history = History(self._index)
        self._open: OrderedDict[Conflict, None] = OrderedDict()  # by when each was last compared
        self._conflicts: dict[int, list[Conflict]] = {}  # of each address
        self._witnessed: dict[int, list[Conflict]] = {}
        self._ended: OrderedDict[Pair, Conflict] = OrderedDict()  # so that a forecast delivered again reopens nothing
        self._clock_s, self._has_clock = 0.0, False
        self._alerts: list[Alert] = []

    @property
    def open(self) -> int:
        """How many alerts have begun and not ended."""
        return len(self._open)

    @property
    def aircraft(self) -> int:
        """How many aircraft have a forecast that stands."""
        return self._history.heard_since(self._clock_s - STANDS_S)

    def update(self, forecasts: Iterable[Forecast]) -> list[Alert]:
        return self.check(to_paths(forecasts, self.rules, self.dropped))

    def check(self, paths: Paths, waits_s: Floats | None = None) -> list[Alert]:
        """As `update`, for forecasts that are already paths. `waits_s` is what `waited` would be told before each."""
        heads = paths[["address", "time_s", "callsign", "light"]].tolist()
        self._has_clock |= waits_s is not None
        for path, head, wait_s in zip(paths, heads, repeat(0) if waits_s is None else waits_s.tolist(), strict=False):
            if wait_s:
                self._wait(wait_s)
            if added := self._history.add(path, head, self._clock_s):
                self._hear(*added)
            else:
                self.dropped["late"] += 1
        return self._take()

    def waited(self, seconds: float) -> list[Alert]:
        """Counts time on the host's clock in which every source was being read. 45 s of silence ends an alert."""
        self._has_clock = True
        self._wait(seconds)
        return self._take()

    def close(self) -> list[Alert]:
        """Ends every alert, since the stream has stopped. It may then go on from any time."""
        self._wait(STANDS_S + 1)
        for conflict in list(self._open):
            self._end(conflict)
        return self._take()

    def restore(self, published: Iterable[Alert]) -> list[Alert]:
        """Takes over from an earlier run, given what it published. Forecasts that it had seen may then come again."""
        for alert in {alert.id: alert for alert in published}.values():
            conflict = Conflict.resume(alert, self._clock_s)
            if alert.state == "end":
                self._ended[conflict.pair] = conflict
                continue
            for earlier in self._conflicts_of(conflict.pair[0], alert.time):
                if earlier.pair == conflict.pair:  # two runs overlapped, and each began an alert for the pair
                    self._end(earlier)
            self._begin(conflict)
        return self._take()

    def _take(self) -> list[Alert]:
        alerts, self._alerts = self._alerts, []
        return alerts

    def _wait(self, seconds: float) -> None:
        self._clock_s += seconds
        for conflict in list(takewhile(lambda each: self._clock_s - each.clock_s > STANDS_S, self._open)):
            if self._clock_s - conflict.clock_s > conflict.silence_s + 1e-3:
                self._end(conflict)
        self._history.forget_before(self._clock_s - MAX_LAG_S)

    def _conflicts_of(self, address: int, time_s: float) -> list[Conflict]:
        """Not those of another flight of that address, such as in an old recording."""
        return [each for each in self._conflicts.get(address, ()) if abs(time_s - each.time_s) <= MAX_LAG_S]

    def _hear(self, own: Held, follows: bool) -> None:
        """Compares a forecast with the partners in its aircraft's alerts, and then with its other threats."""
        for conflict in tuple(self._witnessed.get(own.address, ())) if follows else ():
            if abs(own.time_s - conflict.time_s) <= MAX_LAG_S and conflict.both_are_silent(own.time_s):
                self._end(conflict)
        partners = set()
        for conflict in self._conflicts_of(own.address, own.time_s):
            other = self._history.standing(conflict.partner(own.address), own.time_s)
            gap_s = max(own.time_s, other.time_s) - conflict.time_s if other else -1
            if (follows and conflict.partner_is_silent(own.address, own.time_s, other)) or gap_s > conflict.silence_s:
                self._end(conflict)
                continue
            partners.add(conflict.partner(own.address))
            if other and gap_s >= 0:
                self._compare(conflict, *sorted((own, other)))
        for row in self._index.threats(own.row, 2 * self._most_alerts):
            other = self._history.held[row]
            if other.address not in partners and (not self._only or self._only & {own.address, other.address}):
                self._consider(*sorted((own, other)))

    def _meet(self, first: Held, second: Held, limits: minima.Limits) -> Meeting:
        return geometry.meet(self._index.paths, first.row, second.row, limits, geometry.ERRORS)

    def _raises(self, first: Held, second: Held, severity: Severity, meeting: Meeting, warned: bool = False) -> bool:
        if not meeting.probability:
            return False
        if severity == "collision":
            return meeting.probability >= needed_for_collision(
                self.rules.threshold, not (first.light or second.light), warned
            )
        ahead_s = meeting.loss_time_s - max(first.time_s, second.time_s)
        return meeting.probability >= needed_for_separation(self.rules.threshold, ahead_s)

    def _consider(self, first: Held, second: Held) -> None:
        """Opens an alert for a pair that has none, if it needs one."""
        for severity in self._severities:
            if self._raises(first, second, severity, self._meet(first, second, self._opening[severity])):
                break
        else:
            return
        pair, time_s = (first.address, second.address), max(first.time_s, second.time_s)
        ended = self._ended.get(pair)
        if ended and 0 <= ended.time_s - time_s <= MAX_LAG_S and self._clock_s - ended.clock_s <= STANDS_S:
            return
        if second.address & NON_ICAO and geometry.is_echo(self._index.paths, first.row, second.row):
            return
        if self._make_room(pair, time_s, self._index.threat_m(first.row, second.row)):
            self._begin(conflict := Conflict.begin(pair, time_s, self._clock_s))
            self._compare(conflict, first, second)

    def _make_room(self, pair: Pair, time_s: float, threat_m: float) -> bool:
        """Where an aircraft has all the alerts that it may, ends its least urgent for one that is twice as near."""
        full = (each for address in pair if len(each := self._conflicts_of(address, time_s)) >= self._most_alerts)
        least_urgent = [max(conflicts, key=lambda each: each.threat_m) for conflicts in full]
        if any(each.threat_m <= 2 * threat_m for each in least_urgent):
            self.dropped["crowded"] += 1
            return False
        for conflict in least_urgent:
            self._end(conflict)
        return True

    def _compare(self, conflict: Conflict, first: Held, second: Held) -> None:
        """Brings an open alert up to date, and ends it if the pair has stayed clear."""
        conflict.time_s, conflict.clock_s = max(first.time_s, second.time_s), self._clock_s
        conflict.threat_m = self._index.threat_m(first.row, second.row)
        conflict.silence_s = max(STANDS_S, 1.5 * first.interval_s, 1.5 * second.interval_s)
        self._open.move_to_end(conflict)
        meetings = {severity: self._meet(first, second, self._opening[severity]) for severity in self._severities}
        warned = conflict.risk["separation"].on
        for severity, meeting in meetings.items():
            latch, least = conflict.risk[severity], self._least_held[severity]
            held = latch.on and (
                meeting.probability >= least or self._meet(first, second, self._holding[severity]).probability >= least
            )
            latch.update(conflict.time_s, self._raises(first, second, severity, meeting, warned), held)
        standing = [severity for severity in meetings if conflict.risk[severity].on]
        severity = conflict.severity = next(
            each for each in (*standing, conflict.severity, *meetings) if each in meetings
        )
        conflict.set_level(meetings)
        picture = geometry.picture(
            self._index.paths, first.row, second.row, meetings[severity], self._opening[severity]
        )
        last, conflict.alert = conflict.alert, conflict.describe(first, second, meetings[severity], picture)
        if not standing:
            self._end(conflict)
            return
        if not last or last.time != conflict.time_s or conflict.alert != replace(last, state="update"):
            self._alerts.append(conflict.alert)
        if not self._has_clock:
            self._find_witness(conflict, first)

    def _find_witness(self, conflict: Conflict, own: Held) -> None:
        """With no clock, only a neighbour that flies on can show that both aircraft have fallen silent."""
        if conflict.witness and abs(conflict.witness.time_s - conflict.time_s) <= STEP_S + 5:
            return
        self._dismiss_witness(conflict)
        for address in self._index.around(own.row, _WITNESS_M)[:3].tolist():
            if address not in conflict.pair:
                conflict.witness = Witness(address, conflict.time_s, conflict.time_s)
                self._witnessed.setdefault(address, []).append(conflict)
                return

    def _dismiss_witness(self, conflict: Conflict) -> None:
        if conflict.witness:
            _unlist(self._witnessed, conflict.witness.address, conflict)
            conflict.witness = None

    def _begin(self, conflict: Conflict) -> None:
        self._open[conflict] = None
        for address in conflict.pair:
            self._conflicts.setdefault(address, []).append(conflict)

    def _end(self, conflict: Conflict) -> None:
        del self._open[conflict]
        for address in conflict.pair:
            _unlist(self._conflicts, address, conflict)
        self._dismiss_witness(conflict)
        self._ended[conflict.pair] = conflict
        self._ended.move_to_end(conflict.pair)
        if len(self._ended) > _MOST_ENDED:
            self._ended.popitem(last=False)
        assert conflict.alert
        at_risk = any(latch.held for latch in conflict.risk.values())
        self._alerts.append(replace(conflict.alert, state="end", reason="lost" if at_risk else "clear"))


def _unlist(lists: dict[int, list[Conflict]], address: int, conflict: Conflict) -> None:
    lists[address].remove(conflict)
    if not lists[address]:
        del lists[address]


def compile_kernels() -> None:
    """Does now what would otherwise delay the first alert after an install by several seconds."""
    here = Path([0.0] * STEPS, [0.0] * STEPS, [0.0] * STEPS)
    Monitor().update(
        Forecast(1, icao24, None, "", "", 0, 0, 0, 0, 0, 0, 0, STEP_S, here, None) for icao24 in ("1", "2", "~3")
    )
