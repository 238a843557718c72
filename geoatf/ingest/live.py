"""Times what arrives live: from a receiver by the host's clock, and from a topic by its records' timestamps."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from geoatf.ingest.clock import ReceiverClock, has_ticks, record_times, timed
from geoatf.ingest.order import JUMP_MS, join
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.reports import Reports, is_time

_SLEW = 0.001  # ten times what a poor crystal drifts, and too little to disturb a speed
_PARTED_MS = 2000  # more than a receiver's buffering and the network's delay
_DATES_PARTED_MS = 10_000  # more than a web service keeps a reply in its cache
_STEADY_MS = 2000  # for so long a lag must stay the same, to be a clock's and not a backlog's
_WAITING = 8  # more reports than are ever held to see whether their times are wild

# The time zones in use, in hours ahead of UTC.
_ZONES_S = 3600 * np.array([*range(-11, 15), -9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75])
_EARLY_S, _LATE_S = 120, 300  # how far a record's timestamp may be from its lines' times, and still show their zone
_BACKLOG_S = 3600


class _Lag:
    """How late reports arrive by their clock. A backlog's lag shrinks as it is read, and a wrong clock's stays."""

    def __init__(self) -> None:
        self.ms = np.inf
        self._since_ms = 0
        self.steady = False

    def note(self, lag_ms: float, now_ms: int) -> None:
        if abs(lag_ms - self.ms) > _PARTED_MS / 2 or now_ms < self._since_ms:
            self.ms, self._since_ms = lag_ms, now_ms
        self.steady = now_ms - self._since_ms >= _STEADY_MS


class LiveClock:
    """Times one source's reports by the host's clock. The source's own gives the intervals between them.

    Arrival times alone are off by the receiver's buffering and the network's, at 250 m a second. So a receiver's clock
    is set against the host's at the start, follows its drift, and is set again when the two have parted. Unix times
    are left as they are, until they too have parted from the host's.
    """

    def __init__(self, reading: Reading) -> None:
        self._dropped, self.receiver = reading.dropped, ReceiverClock(reading)
        self._offset_ms: float | None = None  # from the receiver's time to the host's
        self._last_ms = self._heard_ms = 0  # the last report's time, on the receiver's clock and on the host's
        self._arrivals_ms = deque[int](maxlen=_WAITING)
        self._lag, self._dates_lag = _Lag(), _Lag()
        self.dates_offset_ms = 0  # what is added to Unix times

    def push(self, parsed: Parsed, now_ms: int) -> Reports:
        clocked = (has_ticks(parsed) | (parsed.clock == Clock.LOCAL)) & (not self.receiver.mixed)
        parts = []
        if clocked.any():
            self._arrivals_ms.extend([now_ms] * min(int(clocked.sum()), _WAITING))
            if len(reports := self.receiver.push(parsed.where(clocked))):
                parts.append(self._to_host(reports, self._arrivals_ms[-1 - len(self.receiver.wild.held)]))
        if not clocked.all():
            rest = parsed.where(~clocked)
            if (dated := (rest.clock == Clock.UNIX) & is_time(rest.stamps)).any():
                # A reply lists old positions too, so its clock shows in when it was written.
                written_ms = 1000 * rest.stamps[dated] + rest.reports["stale_ms"][dated]
                self._check_dates(now_ms - float(np.median(written_ms)), now_ms)
            time_s = np.where(rest.clock == Clock.UNIX, rest.stamps + self.dates_offset_ms / 1000, now_ms / 1000)
            parts.append(timed(rest.reports, time_s, self._dropped))
        return join(parts)

    def _check_dates(self, lag_ms: float, now_ms: int) -> None:
        self._dates_lag.note(lag_ms, now_ms)
        if abs(lag_ms) <= _DATES_PARTED_MS / 2:
            self.dates_offset_ms = 0
        elif self._dates_lag.steady and abs(lag_ms - self.dates_offset_ms) > _DATES_PARTED_MS:
            self.dates_offset_ms = round(lag_ms)

    def _to_host(self, reports: Reports, now_ms: int) -> Reports:
        """`now_ms` is when the last of them arrived."""
        clock_ms = reports["time_ms"].copy()
        if self._offset_ms is None:
            self._offset_ms, self._last_ms, self._heard_ms = float(now_ms - clock_ms[-1]), int(clock_ms[0]), now_ms
        lag_ms = now_ms - (clock_ms[-1] + self._offset_ms)
        # A jump in a clock that was keeping step is no backlog, so there is no need to wait and see.
        jumps = np.flatnonzero(np.diff(clock_ms, prepend=self._last_ms) > JUMP_MS)
        jumped = jumps.size and self._lag.steady and abs(self._lag.ms) <= _PARTED_MS
        self._lag.note(lag_ms, now_ms)
        if abs(lag_ms) <= _PARTED_MS:
            most_ms = _SLEW * abs(now_ms - self._heard_ms)
            self._offset_ms += float(np.clip(lag_ms, -most_ms, most_ms))
        reports["time_ms"] += round(self._offset_ms)
        if abs(lag_ms) > _PARTED_MS and (jumped or self._lag.steady):
            reports["time_ms"][jumps[-1] if jumped else 0 :] += round(lag_ms)
            self._offset_ms, self._lag.ms = self._offset_ms + lag_ms, 0
        self._last_ms, self._heard_ms = int(clock_ms[-1]), now_ms
        return reports


class TopicClock:
    """Times the reports of other producers' records. Each record with local times is put in its own zone."""

    def __init__(self) -> None:
        self._seen = _ZONES_S == 0  # the zones that records have shown
        self._zone_of: dict[int, int] = {}  # the zone in which each aircraft was last heard on time

    def times(self, parsed: Parsed, written_s: NDArray[np.float64]) -> NDArray[np.float64]:
        time_s = record_times(parsed, written_s)
        if (local := np.flatnonzero((parsed.clock == Clock.LOCAL) & is_time(time_s))).size:
            records, which = np.unique(parsed.rows[local], return_inverse=True)
            last = np.zeros(len(records), np.int64)  # each record's last local line
            last[which] = local
            zones = self._zones(written_s[records] - time_s[last], parsed.reports["address"][last].tolist())
            time_s[local] -= _ZONES_S[zones][which]
        return time_s

    def _zones(self, apart_s: NDArray[np.float64], addresses: list[int]) -> NDArray[np.int64]:
        """The zone that makes a record arrive on time. A late one takes its aircraft's, or the likeliest."""
        delay_s = apart_s[:, None] + _ZONES_S
        delay_s[delay_s < -_EARLY_S] = np.inf
        zones: NDArray[np.int64] = delay_s.argmin(axis=1)
        on_time = delay_s.min(axis=1) <= _LATE_S
        for row, (address, zone) in enumerate(zip(addresses, zones.tolist(), strict=True)):
            known = self._zone_of.get(address)
            # A backlog may by chance be late by just the gap to a zone of half hours, which no record has shown.
            if on_time[row] and (known is None or self._seen[zone] or (_ZONES_S[zone] - _ZONES_S[known]) % 3600 == 0):
                self._seen[zone], self._zone_of[address] = True, zone
            elif known is not None and delay_s[row, known] < np.inf:
                zones[row] = known
            else:
                zones[row] = self._likeliest(delay_s[row])
        if len(self._zone_of) > 1 << 17:
            self._zone_of.clear()
        return zones

    def _likeliest(self, delay_s: NDArray[np.float64]) -> int:
        """The least delay in a zone that is known to be in use, or else in one of whole hours, or else UTC."""
        seen_s, whole_s = (np.where(zones, delay_s, np.inf) for zones in (self._seen, _ZONES_S % 3600 == 0))
        if seen_s.min() < 14 * 3600:
            return int(seen_s.argmin())
        return int(whole_s.argmin() if whole_s.min() < _BACKLOG_S else np.argmax(_ZONES_S == 0))
