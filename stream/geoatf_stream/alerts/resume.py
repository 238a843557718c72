"""Where a new run must begin to read, to know every forecast that still stands."""

import time
from bisect import bisect
from collections import defaultdict, deque
from typing import NamedTuple

from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S
from geoatf_stream.kafka.merge import LIVE_MS, Batch

_REREAD_S = STANDS_S + 15


class _Checked(NamedTuple):
    offset: int
    time_s: float
    replayed: bool
    checked_at: float


class Resume:
    """A forecast is needed for a minute after its check. A replayed one, only until its replay has flown as long."""

    def __init__(self) -> None:
        self._needed: defaultdict[int, deque[_Checked]] = defaultdict(deque)

    def note(self, batch: Batch) -> None:
        now, tags = time.monotonic(), batch.tags[["partition", "offset", "stamp_ms"]].tolist()
        for (partition, offset, stamp_ms), forecast in sorted(zip(tags, batch.items, strict=True), key=lambda x: x[0]):
            replayed = abs(1000 * forecast.time - stamp_ms) > LIVE_MS
            self._needed[partition].append(_Checked(offset, forecast.time, replayed, now))

    def offsets(self, unchecked: dict[int, int]) -> dict[int, int]:
        """Takes each partition's first offset that has not been checked."""
        flown_s = sorted(each.time_s for needed in self._needed.values() for each in needed if each.replayed)

        def outdated(each: _Checked) -> bool:
            flown_on = bisect(flown_s, each.time_s + _REREAD_S) < bisect(flown_s, each.time_s + MAX_LAG_S)
            return (each.replayed and flown_on) or time.monotonic() - each.checked_at > _REREAD_S

        for needed in self._needed.values():
            while needed and outdated(needed[0]):
                needed.popleft()
        return {p: min([first, *(each.offset for each in self._needed[p])]) for p, first in unchecked.items()}
