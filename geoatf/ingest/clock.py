"""Gives parsed reports their Unix times: by their own stamps, a receiver's clock, the host's, or a Kafka record's."""

from collections import Counter, deque

import numpy as np
from numpy.typing import NDArray

from geoatf.ingest.order import JUMP_MS, WildTimes, join
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.reports import Reports, is_time, screen
from geoatf.units import Mask

EPOCH_MS = 946_684_800_000  # 2000-01-01: plainly not a real date of ADS-B, and still unmistakably Unix time
DAY_MS = 86_400_000

_TICKS_A_MS = 12_000
_MARKERS = 0xFF004D4C41  # and one more byte: "MLAT" for multilateration, or the next value for UAT
_NANOSECOND_BITS = 30  # a GPS clock has the second of the day above them
_INTERVALS = 9  # between an aircraft's frames of one kind, by which a clock's rate is told
_PATIENCE = 5000  # reports to wait for that many intervals
_GPS_INTERVAL = 3e8  # frames of a kind are at least 0.4 s apart: 4e8 on a GPS clock, which at 12 MHz is over 30 s
_RESET_GAP_MS = 600_000  # nobody knows how long the receiver was off; this is enough to end every track
_MOST_RESETS = 20

_SLEW = 0.001  # ten times what a poor crystal drifts, and too little to disturb a speed
_WAITING = 8  # more reports than are ever held to see whether their times are wild
_PARTED_MS = 2000  # more than a receiver's buffering and the network's delay
_STEADY_MS = 2000  # for so long a lag must stay the same, to be a clock's and not a backlog's


def timed(reports: Reports, time_s: NDArray[np.float64], dropped: Counter[str]) -> Reports:
    """`reports` with these times, less those whose time cannot be one."""
    keep = screen({"bad_time": is_time(time_s)}, dropped)
    if not keep.all():
        reports, time_s = reports.compress(keep), time_s[keep]
    reports["time_ms"] = np.rint(time_s * 1000)
    return reports


def record_times(parsed: Parsed, written_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """On a topic, a line with no date takes the time at which its record was written."""
    undated = (parsed.clock == Clock.NONE) | (parsed.clock == Clock.TICKS)
    return np.where(undated, written_s[parsed.rows], parsed.stamps) if undated.any() else parsed.stamps


def _has_ticks(parsed: Parsed) -> Mask:
    """Zero and markers stand where a frame has no time."""
    has: Mask = (parsed.clock == Clock.TICKS) & (parsed.stamps != 0) & (np.floor(parsed.stamps / 256) != _MARKERS)
    return has


class ReceiverClock:
    """One receiver's clock as a time that keeps its intervals, and goes on through midnight and after a reset.

    Ticks count from `EPOCH_MS`. The first reports are held until they show the clock's rate.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading, self.wild = reading, WildTimes(reading.dropped)
        self._held: list[Parsed] = []
        self._gps: bool | None = None
        self._last_ticks = self._added_ms = 0
        self._last_ms: int | None = None
        self.count = self.resets = 0

    @property
    def mixed(self) -> bool:
        """Whether the input holds the clocks of several receivers, which no interval can be taken from."""
        strays = self.wild.count if self._reading.live else 0
        return self.resets > max(_MOST_RESETS, self.count / 1000) or strays > max(_MOST_RESETS, self.count / 50)

    def push(self, parsed: Parsed, final: bool = False) -> Reports:
        local = parsed.where(parsed.clock == Clock.LOCAL)
        reports = self._from_ticks(parsed.where(parsed.clock == Clock.TICKS), final)
        if len(local.rows):
            reports = join([reports, timed(local.reports, local.stamps, self._reading.dropped)])
        return self._through_resets(self.wild.push(reports, final))

    def _from_ticks(self, parsed: Parsed, final: bool) -> Reports:
        if self._gps is None:
            parsed = Parsed.joined([*self._held, parsed])
            self._tell_rate(parsed.where(_has_ticks(parsed)), must=final or len(parsed.rows) > _PATIENCE)
            self._held = [parsed] if self._gps is None else []
            if self._held:
                return join([])
        reports, ticks = parsed.reports, parsed.stamps.astype(np.int64)
        if not (clocked := _has_ticks(parsed)).all():
            # Such a frame came just after the one before it.
            latest = np.maximum.accumulate(np.where(clocked, np.arange(len(ticks)), -1))
            ticks = np.append(ticks, self._last_ticks)[latest]
            keep = screen({"no_time": ticks != 0}, self._reading.dropped)
            reports, ticks = reports.compress(keep), ticks[keep]
        self._last_ticks = int(ticks[-1]) if len(ticks) else self._last_ticks
        if self._gps:
            seconds, nanoseconds = np.divmod(ticks, 1 << _NANOSECOND_BITS)
            reports["time_ms"] = EPOCH_MS + seconds * 1000 + np.rint(nanoseconds / 1e6)
        else:
            reports["time_ms"] = EPOCH_MS + (ticks + _TICKS_A_MS // 2) // _TICKS_A_MS
        return reports

    def _tell_rate(self, parsed: Parsed, must: bool) -> None:
        last: dict[tuple[int, int], tuple[float, bytes]] = {}
        intervals: list[float] = []
        for report, ticks in zip(parsed.reports, parsed.stamps[:_PATIENCE], strict=False):
            key, frame = (report["address"], report["kind"]), report["frame"].tobytes()
            last_ticks, last_frame = last.get(key, (ticks, frame))
            if frame != last_frame:
                intervals.append(abs(ticks - last_ticks))
            last[key] = ticks, frame
            if len(intervals) == _INTERVALS:
                break
        if len(intervals) == _INTERVALS or must:
            self._gps = bool(intervals and sorted(intervals)[len(intervals) // 4] > _GPS_INTERVAL)
            self._reading.found["time"] = "the receiver's " + ("GPS time of day" if self._gps else "12 MHz clock")

    def _through_resets(self, reports: Reports) -> Reports:
        if not len(reports):
            return reports
        clock_ms = reports["time_ms"].copy()
        steps = np.diff(clock_ms, prepend=self._last_ms or clock_ms[0])
        back = steps < -JUMP_MS
        midnight = (steps < -DAY_MS + _RESET_GAP_MS) & bool(self._gps)
        added_ms = self._added_ms + np.cumsum(np.where(midnight, DAY_MS, back * (_RESET_GAP_MS - steps)))
        reports["time_ms"] = clock_ms + added_ms
        self._last_ms, self._added_ms = int(clock_ms[-1]), int(added_ms[-1])
        self.count += len(reports)
        self.resets += int(np.count_nonzero(back & ~midnight))
        return reports


class LiveClock:
    """Times one connection's reports by the host's clock. The receiver's gives the intervals between them.

    Arrival times alone are off by the receiver's buffering and the network's, at 250 m a second. So the receiver's
    clock is set against the host's at the start, follows its drift, and is set again when the two have parted.
    """

    def __init__(self, reading: Reading) -> None:
        self._dropped, self.receiver = reading.dropped, ReceiverClock(reading)
        self._offset_ms: float | None = None  # from the receiver's time to the host's
        self._last_ms = self._heard_ms = 0  # the last report's time, on the receiver's clock and on the host's
        self._arrivals_ms = deque[int](maxlen=_WAITING)
        self._lag_ms, self._lag_since_ms = 0.0, 0  # how late reports have been arriving, and since when

    def push(self, parsed: Parsed, now_ms: int) -> Reports:
        clocked = (_has_ticks(parsed) | (parsed.clock == Clock.LOCAL)) & (not self.receiver.mixed)
        rest = parsed.where(~clocked)
        others = timed(rest.reports, np.where(rest.clock == Clock.UNIX, rest.stamps, now_ms / 1000), self._dropped)
        reports = self.receiver.push(parsed.where(clocked))
        self._arrivals_ms.extend([now_ms] * min(int(clocked.sum()), _WAITING))
        if not len(reports):
            return others
        return join([self._to_host(reports, self._arrivals_ms[-1 - len(self.receiver.wild.held)]), others])

    def _to_host(self, reports: Reports, now_ms: int) -> Reports:
        """`now_ms` is when the last of them arrived."""
        clock_ms = reports["time_ms"].copy()
        if self._offset_ms is None:
            self._offset_ms, self._last_ms = float(now_ms - clock_ms[-1]), int(clock_ms[0])
            self._heard_ms = self._lag_since_ms = now_ms
        lag_ms = now_ms - (clock_ms[-1] + self._offset_ms)
        jumps = np.flatnonzero(np.diff(clock_ms, prepend=self._last_ms) > JUMP_MS)
        was_in_step = abs(self._lag_ms) <= _PARTED_MS and self._heard_ms - self._lag_since_ms >= _STEADY_MS
        if abs(lag_ms - self._lag_ms) > _PARTED_MS / 2 or now_ms < self._lag_since_ms:
            self._lag_ms, self._lag_since_ms = lag_ms, now_ms
        # A backlog's lag shrinks as it is read. One that stays, or that came with a jump, is a clock's.
        parted = abs(lag_ms) > _PARTED_MS
        jumped, stayed = was_in_step and jumps.size, now_ms - self._lag_since_ms >= _STEADY_MS
        if parted and (jumped or stayed):
            reports["time_ms"] += round(self._offset_ms)
            reports["time_ms"][jumps[-1] if jumped else 0 :] += round(lag_ms)
            self._offset_ms, self._lag_ms = self._offset_ms + lag_ms, 0
        else:
            most_ms = 0 if parted else _SLEW * abs(now_ms - self._heard_ms)
            self._offset_ms += float(np.clip(lag_ms, -most_ms, most_ms))
            reports["time_ms"] += round(self._offset_ms)
        self._last_ms, self._heard_ms = int(clock_ms[-1]), now_ms
        return reports


_ZONE_STEP_S = 900  # every time zone is whole quarter hours from UTC
_FURTHEST_ZONE_S = 14 * 3600
_DELIVERY_S = 30


class TopicClock:
    """Times the reports of other producers' records."""

    def __init__(self, dropped: Counter[str]) -> None:
        self._dropped = dropped
        self._zone_s: int | None = None

    def push(self, parsed: Parsed, written_s: NDArray[np.float64]) -> Reports:
        """A record that was written whole quarter hours from its local times shows their zone."""
        time_s = record_times(parsed, written_s)
        if (local := np.flatnonzero((parsed.clock == Clock.LOCAL) & is_time(time_s))).size:
            apart_s = written_s[parsed.rows[local[-1]]] - time_s[local[-1]]
            zone_s = round(apart_s / _ZONE_STEP_S) * _ZONE_STEP_S
            fits = abs(zone_s) <= _FURTHEST_ZONE_S and abs(apart_s - zone_s) < _DELIVERY_S
            if self._zone_s is None or (fits and abs(zone_s - self._zone_s) == 3600):  # summer time
                self._zone_s = zone_s if fits else 0
            time_s[local] += self._zone_s
        return timed(parsed.reports, time_s, self._dropped)
