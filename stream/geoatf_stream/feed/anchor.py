"""Sets a receiver's own clock against ours."""

from collections import Counter

import numpy as np
import structlog

from geoatf.ingest.order import JUMP_MS, first_ms
from geoatf.reports import Reports

log = structlog.get_logger()

_SLEW = 0.001  # ten times what a poor crystal drifts, and too little to disturb a speed
_STRIKES = 3  # so many times in a row that fit each other, but not the clock, are a new clock
_LONGEST_SKIP_MS = 3_600_000
_MOST_WILD = 20


class Anchor:
    """Keeps the receiver's intervals, which are exact, and takes the date from when its frames arrive.

    Arrival times alone are off by the receiver's buffering and the network's, at 250 m a second.
    """

    def __init__(self, name: str, dropped: Counter[str]) -> None:
        self._name, self._dropped = name, dropped
        self._offset_ms: float | None = None
        self._last_ms = self._heard_ms = self._count = self._wild = 0
        self._strays: list[int] = []
        self._mixed = False

    def __call__(self, reports: Reports, now_ms: int) -> Reports:
        if not len(reports):
            return reports
        clock_ms = reports["time_ms"].copy()
        if self._offset_ms is None:
            self._last_ms, self._heard_ms = first_ms(clock_ms), now_ms
            newest_ms = -first_ms(-clock_ms[::-1])  # the frame that has waited least
            self._offset_ms = float(now_ms - newest_ms)
        since_ms, self._heard_ms = max(now_ms - self._heard_ms, 0), now_ms
        lag_ms = now_ms - (clock_ms[-1] + self._offset_ms)
        self._offset_ms += float(np.clip(lag_ms, -_SLEW * since_ms, _SLEW * since_ms))
        self._count += len(reports)
        steps = np.diff(clock_ms, prepend=self._last_ms)
        if self._mixed:
            reports["time_ms"] = now_ms
        elif steps.min() >= -JUMP_MS and steps.max() <= JUMP_MS:
            reports["time_ms"], self._last_ms, self._strays = clock_ms + round(self._offset_ms), int(clock_ms[-1]), []
        else:
            reports["time_ms"] = [self._place(time_ms, now_ms, since_ms) for time_ms in clock_ms.tolist()]
            reports = reports.compress(reports["time_ms"] >= 0)
        return reports

    def _place(self, clock_ms: int, now_ms: int, since_ms: int) -> int:
        """One report's time, or -1 for a wild one."""
        assert self._offset_ms is not None
        if self._mixed:
            return now_ms
        step_ms = clock_ms - self._last_ms
        if not -JUMP_MS <= step_ms <= JUMP_MS + since_ms:
            self._strays = [*(stray for stray in self._strays if abs(stray - clock_ms) <= JUMP_MS), clock_ms]
            if len(self._strays) < _STRIKES:
                self._count_wild()
                return -1
            if not 0 < step_ms < _LONGEST_SKIP_MS:  # a reset, or midnight on a GPS clock
                self._offset_ms = max(now_ms, self._last_ms + self._offset_ms) - clock_ms
        self._last_ms, self._strays = clock_ms, []
        return round(clock_ms + self._offset_ms)

    def _count_wild(self) -> None:
        self._dropped["wild_time"] += 1
        self._wild += 1
        if self._wild > max(_MOST_WILD, self._count / 50):
            self._mixed = True
            log.warning("the port mixes several receivers' clocks, so frames are timed by arrival", source=self._name)
