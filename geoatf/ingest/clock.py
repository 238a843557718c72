"""Gives parsed reports their Unix times: by their own stamps, a receiver's clock, or a Kafka record's."""

from collections import Counter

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
RESET_GAP_MS = 600_000  # nobody knows how long the receiver was off; this is enough to end every track
_MOST_RESETS = 20


def timed(reports: Reports, time_s: NDArray[np.float64], dropped: Counter[str]) -> Reports:
    """`reports` with these times, less those whose time cannot be one."""
    keep = screen({"bad_time": is_time(time_s)}, dropped)
    if not keep.all():
        reports, time_s = reports.compress(keep), time_s[keep]
    reports["time_ms"] = np.rint(time_s * 1000)
    return reports


def record_times(parsed: Parsed, written_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """On a topic, a line with no date takes the time at which its record was written."""
    undated = (parsed.clock == Clock.NONE.value) | (parsed.clock == Clock.TICKS.value)
    return np.where(undated, written_s[parsed.rows], parsed.stamps) if undated.any() else parsed.stamps


def has_ticks(parsed: Parsed) -> Mask:
    """Zero, all ones and markers stand where a frame has no time."""
    ticks = parsed.stamps
    has: Mask = (
        (parsed.clock == Clock.TICKS) & (ticks != 0) & (ticks != 2**48 - 1) & (np.floor(ticks / 256) != _MARKERS)
    )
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
            self._tell_rate(parsed.where(has_ticks(parsed)), must=final or len(parsed.rows) > _PATIENCE)
            self._held = [parsed] if self._gps is None else []
            if self._held:
                return join([])
        reports, ticks = parsed.reports, parsed.stamps.astype(np.int64)
        if not (clocked := has_ticks(parsed)).all():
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
        midnight = (steps < -DAY_MS + RESET_GAP_MS) & bool(self._gps)
        added_ms = self._added_ms + np.cumsum(np.where(midnight, DAY_MS, back * (RESET_GAP_MS - steps)))
        reports["time_ms"] = clock_ms + added_ms
        self._last_ms, self._added_ms = int(clock_ms[-1]), int(added_ms[-1])
        self.count += len(reports)
        self.resets += int(np.count_nonzero(back & ~midnight))
        return reports
