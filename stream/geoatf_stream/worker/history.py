"""How far back each partition must be read again to rebuild its tracks.

Each aircraft needs the last `REBUILD_S` of its own time, so a fast replay or a backlog cannot shorten what a live
aircraft beside it gets. An aircraft needs nothing once its reports have stopped arriving.
"""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from aiokafka import ConsumerRecord

from geoatf.reports import Reports
from geoatf.tracking.tracker import REBUILD_S
from geoatf.units import Ints
from geoatf_stream.kafka.merge import LIVE_MS

_PERIOD_MS = 30_000  # of an aircraft's own time; its first report in each is marked
_PERIODS = 1000 * REBUILD_S // _PERIOD_MS + 1
_NEXT_PERIODS = (1, 0, 2, 3, 4, 5, -1, -2)  # a mark this far after a flight's last one belongs to that flight
_INDEX_BITS = 22  # two addresses that agree in so many bits are only marked more often than they need be
_MOST_FLIGHTS = 100_000
# The most that one pause of a whole partition moves its clock, so that it is not taken for the end of every flight.
_LONGEST_LIVE_TICK_MS, _LONGEST_TICK_MS = 30_000, 2_000
# A flight that is not live has ended after so many of its usual gaps, within these limits.
_PATIENCE_GAPS, _LEAST_PATIENCE_MS, _YOUNG_PATIENCE_MS, _MOST_PATIENCE_MS = 6, 5_000, 45_000, 180_000


class _Mark(NamedTuple):
    offset: int
    stamp_ms: int
    address: int | None = None  # None only moves the clock on
    time_ms: int = 0


@dataclass(slots=True)
class _Flight:
    arrived_ms: int  # of its last mark
    heard_ms: int = 0  # the same, by the partition's clock
    longest_gap_ms: int = 0  # between the arrivals of its marks
    live: bool = False
    marks: list[tuple[int, int]] = field(default_factory=list)  # period and offset

    def needs_from(self, clock_ms: int, outflown_ms: dict[int, int]) -> int | None:
        """The offset from which it must be read again, or None if it has ended."""
        silent_ms = clock_ms - self.heard_ms
        if self.live:  # its own time goes on while it is silent
            first = self.marks[-1][0] + silent_ms // _PERIOD_MS - _PERIODS
            return next((offset for period, offset in self.marks if period >= first), None)
        # Three marks show its pace. With fewer, it is waited for until a replay has flown far past its time.
        paced = len(self.marks) >= 3 or outflown_ms.get(self.marks[-1][0], -1) >= self.heard_ms
        least_ms = _LEAST_PATIENCE_MS if paced else _YOUNG_PATIENCE_MS
        ended = silent_ms > min(max(_PATIENCE_GAPS * self.longest_gap_ms, least_ms), _MOST_PATIENCE_MS)
        return None if ended else self.marks[0][1]


class _Partition:
    """Its clock counts the time between arrivals. No report's own time moves it."""

    def __init__(self, offset: int) -> None:
        self.unpublished: deque[_Mark] = deque()
        self._flights: dict[tuple[int, int], _Flight] = {}  # by address and last period, the longest silent first
        self._outflown_ms: dict[int, int] = {}  # by period: when a flight that is not live last left it behind
        self._arrived_ms = self._clock_ms = self._looked_ms = 0
        self._rebuild_offset = offset

    def rebuild_offset(self, published: int) -> int:
        now_ms = int(1000 * time.time())
        while self.unpublished and self.unpublished[0].offset < published:
            mark = self.unpublished.popleft()
            tick_ms = max(min(mark.stamp_ms, now_ms) - self._arrived_ms, 0)
            self._arrived_ms += tick_ms
            live = abs(mark.time_ms - self._arrived_ms) <= LIVE_MS
            self._clock_ms += min(tick_ms, _LONGEST_LIVE_TICK_MS if live else _LONGEST_TICK_MS)
            if mark.address is not None:
                self._extend(mark.address, mark, live)
        # An earlier answer is still safe, so many flights are looked at less often: one for each 10 ms of input.
        if self._clock_ms - self._looked_ms >= min(10 * len(self._flights), _PERIOD_MS // 2):
            needs = {key: flight.needs_from(self._clock_ms, self._outflown_ms) for key, flight in self._flights.items()}
            self._flights = {key: flight for key, flight in self._flights.items() if needs[key] is not None}
            self._rebuild_offset = min([published, *(offset for offset in needs.values() if offset is not None)])
            self._outflown_ms = {p: self._outflown_ms[p] for _, p in self._flights if p in self._outflown_ms}
            self._looked_ms = self._clock_ms
        for key in list(islice(self._flights, max(len(self._flights) - _MOST_FLIGHTS, 0))):
            del self._flights[key]
        return self._rebuild_offset

    def _extend(self, address: int, mark: _Mark, live: bool) -> None:
        period = mark.time_ms // _PERIOD_MS
        for step in _NEXT_PERIODS:
            if flight := self._flights.pop((address, period - step), None):
                break
        else:
            flight = _Flight(self._arrived_ms)
        if not flight.marks or period > flight.marks[-1][0]:
            flight.marks.append((period, mark.offset))
            while flight.marks[0][0] < period - _PERIODS:
                left_period, _ = flight.marks.pop(0)
                if not flight.live:
                    self._outflown_ms[left_period] = self._clock_ms
            flight.longest_gap_ms = max(flight.longest_gap_ms, self._arrived_ms - flight.arrived_ms)
            flight.arrived_ms, flight.heard_ms, flight.live = self._arrived_ms, self._clock_ms, live
        self._flights[address, flight.marks[-1][0]] = flight


class History:
    def __init__(self) -> None:
        self._partitions: dict[int, _Partition] = {}
        self._marked = np.zeros(0, np.uint32)  # by an address's low bits: its high bits and its last marked period

    def open(self, partition: int, offset: int) -> None:
        self._partitions[partition] = _Partition(offset)
        self._marked = np.zeros(1 << _INDEX_BITS, np.uint32)

    def close(self, partition: int) -> None:
        del self._partitions[partition]

    def note(self, reports: Reports, records: Sequence[ConsumerRecord], source: Ints) -> None:
        """Takes reports, and for each the index of its record."""
        addresses, times_ms = reports["address"], reports["time_ms"]
        periods, entries = times_ms // _PERIOD_MS, addresses % (1 << _INDEX_BITS)
        tags = (periods << 3 | addresses >> _INDEX_BITS).astype(np.uint32)
        rows = np.flatnonzero(self._marked[entries] != tags)
        self._marked[entries[rows]] = tags[rows]
        rows = np.sort(rows[np.unique(periods[rows] << 25 | addresses[rows], return_index=True)[1]])
        for index, address, time_ms in zip(*(c[rows].tolist() for c in (source, addresses, times_ms)), strict=True):
            record = records[index]
            self._partitions[record.partition].unpublished.append(
                _Mark(record.offset, record.timestamp, address, time_ms)
            )

    def tick(self, record: ConsumerRecord) -> None:
        """Takes a partition's latest record, so that flights end also where only noise arrives."""
        self._partitions[record.partition].unpublished.append(_Mark(record.offset, record.timestamp))

    def rebuild_offset(self, partition: int, published: int) -> int:
        """Reading from this offset up to `published` rebuilds every track that may go on after it."""
        return self._partitions[partition].rebuild_offset(published)
