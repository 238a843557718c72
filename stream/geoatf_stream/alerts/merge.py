"""Reads every partition of the forecasts topic as one stream in time order, as far as that costs no delay."""

import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S
from geoatf.messages import Forecast, decode_forecast

_STUCK_S = 5.0  # a partition that has lag but gives nothing holds the others up for this long
_REBUILD_S = STANDS_S + 15
_MOST_WAITING = 20_000


@dataclass(slots=True)
class _Read:
    """A forecast's place, from when it is read until a new run would no longer need it."""

    time_s: float
    offset: int
    released: bool = False


@dataclass
class _Partition:
    position: int
    heard_at: float = field(default_factory=time.monotonic)
    time_s: float = -math.inf
    recent: deque[_Read] = field(default_factory=deque)


class Merge:
    """A partition with unread records holds the others back. One that is merely silent or slow does not."""

    def __init__(self, consumer: AIOKafkaConsumer, positions: dict[TopicPartition, int], dropped: Counter[str]) -> None:
        self._consumer, self._dropped = consumer, dropped
        self._partitions = {tp: _Partition(position) for tp, position in positions.items()}
        self._waiting: list[tuple[_Read, Forecast]] = []
        self._ripe_s = self._newest_s = self._now_s = -math.inf

    @property
    def positions(self) -> dict[TopicPartition, int]:
        return {tp: partition.position for tp, partition in self._partitions.items()}

    def read_up_to_s(self) -> float:
        """The time of the slowest partition that has more to read, or infinity."""
        times_s = [math.inf]
        for tp, partition in self._partitions.items():
            ends = (self._consumer.last_stable_offset(tp), self._consumer.highwater(tp))
            end = next((end for end in ends if end is not None and end >= 0), math.inf)
            if partition.position < end and time.monotonic() - partition.heard_at < _STUCK_S:
                times_s.append(partition.time_s)
        return min(times_s)

    async def read(self, timeout_s: float) -> int:
        """Reads what has come, and gives the number of forecasts."""
        until_s = self.read_up_to_s() if len(self._waiting) > _MOST_WAITING else math.inf
        wanted = [tp for tp, partition in self._partitions.items() if partition.time_s <= until_s]
        times_s = []
        for tp, records in (await self._consumer.getmany(*wanted, timeout_ms=1000 * timeout_s)).items():
            times_s += self._take(self._partitions[tp], records)
        for tp, partition in self._partitions.items():
            partition.position = await self._consumer.position(tp)
            if tp not in wanted:
                partition.heard_at = time.monotonic()
        # What has just come waits for the next read, since older forecasts may be on their way to other partitions.
        self._ripe_s, self._newest_s = self._newest_s if times_s else math.inf, max(times_s, default=self._newest_s)
        return len(times_s)

    def release(self, everything: bool = False) -> list[Forecast]:
        until_s = math.inf if everything else min(self._ripe_s, self.read_up_to_s())
        due = [pair for pair in self._waiting if pair[0].time_s <= until_s]
        self._waiting = [pair for pair in self._waiting if pair[0].time_s > until_s]
        for read, _ in due:
            read.released = True
        forecasts = sorted((forecast for _, forecast in due), key=lambda forecast: (forecast.time, forecast.icao24))
        if forecasts:
            self._now_s = forecasts[-3:][0].time
        return forecasts

    def resume_offsets(self, stopped: bool) -> dict[TopicPartition, int]:
        """Where a new run must begin, to have every forecast that still stands, even for the slowest partition."""
        slowest_s = min(partition.time_s for partition in self._partitions.values())
        since_s = min(max(slowest_s, self._now_s - MAX_LAG_S / 2), self._now_s) - _REBUILD_S
        until_s = -math.inf if stopped else self._now_s + MAX_LAG_S
        for recent in (partition.recent for partition in self._partitions.values()):
            while recent and recent[0].released and not since_s <= recent[0].time_s <= until_s:
                recent.popleft()
        return {tp: each.recent[0].offset if each.recent else each.position for tp, each in self._partitions.items()}

    def _take(self, partition: _Partition, records: Sequence[ConsumerRecord]) -> list[float]:
        times_s = []
        for record in records:
            if forecast := decode_forecast(record.value, self._dropped):
                partition.recent.append(_Read(forecast.time, record.offset))
                self._waiting.append((partition.recent[-1], forecast))
                times_s.append(forecast.time)
        partition.time_s = min(times_s[-3:], default=partition.time_s)  # the least of three, since one may be wild
        partition.heard_at = time.monotonic()
        return times_s
