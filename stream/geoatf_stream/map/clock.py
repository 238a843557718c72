"""The stream's time and speed, so that the page can move aircraft between forecasts at any replay speed."""

import math
import statistics
from collections import deque
from itertools import pairwise

from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S

_COAST_S = 20.0  # with no forecast for longer than a step, the stream has paused


class StreamClock:
    """`at` is always a wall-clock time."""

    def __init__(self) -> None:
        self.speed = 1.0
        self._time_s, self._heard_at = 0.0, -math.inf
        self._samples: deque[tuple[float, float]] = deque(maxlen=6)

    def hear(self, time_s: float, follows: bool, at: float) -> None:
        """Follows the fastest source. Only an aircraft that flies on from its last forecast can make the clock jump."""
        ahead_s = time_s - self._time_s
        jumped = follows and not -MAX_LAG_S < ahead_s <= 0
        if not (0 < ahead_s <= STANDS_S or jumped or at - self._heard_at > _COAST_S):
            return
        self._time_s, self._heard_at = time_s, at
        if not self._samples or at - self._samples[-1][0] >= 1:
            self._samples.append((at, time_s))
            speeds = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(self._samples)]
            self.speed = max(statistics.median_low(speeds), 0.05) if len(speeds) > 1 else 1.0

    def is_paused(self, at: float) -> bool:
        return at - self._heard_at > max(_COAST_S / self.speed, 3)

    def now_s(self, at: float) -> float:
        return self._time_s + min((at - self._heard_at) * self.speed, _COAST_S)
