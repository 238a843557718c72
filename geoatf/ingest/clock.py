"""Turns the 48-bit clock of Beast and AVR receivers into time."""

from collections.abc import Iterable, Iterator

import numpy as np

from geoatf.errors import GeoATFError
from geoatf.ingest.order import JUMP_MS, drop_wild, join
from geoatf.ingest.source import Reading
from geoatf.reports import Reports

EPOCH_MS = 946_684_800_000  # 2000-01-01: plainly not a real date of ADS-B, and still unmistakably Unix time
DAY_MS = 86_400_000

_TICKS_A_MS = 12_000
_MARKERS = 0xFF004D4C41  # and one more byte: "MLAT" for multilateration, or the next value for UAT
_NANOSECOND_BITS = 30  # a GPS clock has the second of the day above them
_INTERVALS = 9
_PATIENCE = 5000  # reports to wait for that many intervals
_GPS_INTERVAL = 3e8  # frames of a kind are at least 0.4 s apart: 4e8 on a GPS clock, which at 12 MHz is over 30 s
_RESET_GAP_MS = 600_000  # nobody knows how long the receiver was off; this is enough to end every track
_MOST_RESETS = 20


def is_clocked(ticks: np.ndarray) -> np.ndarray:
    """Zero and markers stand where a frame has no time."""
    clocked: np.ndarray = (ticks != 0) & (ticks >> 8 != _MARKERS)
    return clocked


class TickReader:
    """Replaces ticks by milliseconds on the receiver's clock. Holds the first reports until they show its rate."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._held: list[Reports] = []
        self._last_ticks = 0
        self.gps: bool | None = None

    def push(self, reports: Reports, final: bool = False) -> Reports:
        if self.gps is None:
            reports = join([*self._held, reports])
            self._decide(
                reports.compress(is_clocked(reports["time_ms"]))[:_PATIENCE], final or len(reports) > _PATIENCE
            )
            self._held = [reports] if self.gps is None else []
            if self._held:
                return reports[:0]
        ticks = reports["time_ms"].copy()
        if not (clocked := is_clocked(ticks)).all():
            # Such a frame came just after the one before it.
            latest = np.maximum.accumulate(np.where(clocked, np.arange(len(ticks)), -1))
            ticks = np.append(ticks, self._last_ticks)[latest]
            if not ticks.all():
                self._reading.dropped["no_time"] += int(np.count_nonzero(ticks == 0))
                reports, ticks = reports.compress(ticks != 0), ticks[ticks != 0]
        self._last_ticks = int(ticks[-1]) if len(ticks) else self._last_ticks
        if self.gps:
            reports["time_ms"] = (ticks >> _NANOSECOND_BITS) * 1000 + np.rint(ticks % (1 << _NANOSECOND_BITS) / 1e6)
        else:
            reports["time_ms"] = (ticks + _TICKS_A_MS // 2) // _TICKS_A_MS
        return reports

    def _decide(self, reports: Reports, must: bool) -> None:
        last: dict[tuple[int, int], tuple[int, bytes]] = {}
        intervals: list[int] = []
        for report in reports:
            key, ticks, frame = (report["address"], report["kind"]), int(report["time_ms"]), report["frame"].tobytes()
            if key in last and last[key][1] != frame:
                intervals.append(abs(ticks - last[key][0]))
            last[key] = ticks, frame
            if len(intervals) == _INTERVALS:
                break
        if len(intervals) == _INTERVALS or must:
            self.gps = bool(intervals) and sorted(intervals)[len(intervals) // 4] > _GPS_INTERVAL
            self._reading.found["time"] = "the receiver's " + ("GPS time of day" if self.gps else "12 MHz clock")


def receiver_time(batches: Iterable[Reports], reading: Reading) -> Iterator[Reports]:
    """Reports timed at `EPOCH_MS` plus the receiver's clock. Time goes on through midnight and after a reset."""
    reader = TickReader(reading)

    def in_ms() -> Iterator[Reports]:
        yield from map(reader.push, batches)
        yield reader.push(join([]), final=True)

    reading.found["date"] = (
        "from --clock-start" if reading.options.start_s else "none, so 2000-01-01 (see --clock-start)"
    )
    epoch_ms, last_ms, resets, count = EPOCH_MS, None, 0, 0
    for reports in drop_wild(in_ms(), reading.dropped):
        if not len(reports):
            continue
        clock_ms = reports["time_ms"].copy()
        steps = np.diff(clock_ms, prepend=clock_ms[0] if last_ms is None else last_ms)
        back = steps < -JUMP_MS
        midnight = back & (steps < -DAY_MS + _RESET_GAP_MS) & bool(reader.gps)
        epochs = epoch_ms + np.cumsum(np.where(midnight, DAY_MS, back * (_RESET_GAP_MS - steps)))
        reports["time_ms"] = clock_ms + epochs
        last_ms, epoch_ms, count = clock_ms[-1], int(epochs[-1]), count + len(reports)
        if resets := resets + int(np.count_nonzero(back & ~midnight)):
            reading.found["clock resets"] = str(resets)
        if resets > max(_MOST_RESETS, count / 1000):
            raise GeoATFError(
                f"its clock jumps back {resets} times in {count} frames, so it mixes the clocks of several receivers. "
                "Record each receiver by itself, or record with Unix times"
            )
        yield reports
