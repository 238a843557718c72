"""How far behind a worker is. Its commits trail by minutes on purpose, so Kafka's own figure cannot say."""

import asyncio
import time

import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition

from geoatf_stream.kafka.clients import Unreachable
from geoatf_stream.worker.engine import Fetched
from geoatf_stream.worker.health import Health
from geoatf_stream.worker.metrics import Metrics

log = structlog.get_logger()

_ASK_EVERY_S = 1.0
_ANSWER_S = 4.0
_GIVE_UP_S = 30.0  # aiokafka never goes back to the bootstrap servers, and the brokers may have moved


class Lag:
    def __init__(self, consumer: AIOKafkaConsumer, topic: str, metrics: Metrics, health: Health) -> None:
        self._consumer, self._topic, self._metrics, self._health = consumer, topic, metrics, health
        self._positions: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._read_until_s: dict[int, float] = {}  # nothing unread is older

    def behind(self, positions: dict[int, int]) -> set[int]:
        """The partitions that had more to give at their last fetch, or have not been fetched yet."""
        ends = {p: self._consumer.last_stable_offset(TopicPartition(self._topic, p)) for p in positions}
        return {p for p, end in ends.items() if end is None or positions[p] < end}

    def update(self, positions: dict[int, int], fetched: Fetched, worked: bool) -> None:
        if worked or positions != self._positions or all(at >= self._ends.get(p, 0) for p, at in positions.items()):
            self._health.progressed()
        self._positions = positions
        for partition, records in fetched.items():
            self._read_until_s[partition] = max(records[-1].timestamp / 1000, self._read_until_s.get(partition, 0))

    async def watch(self) -> None:
        """Asks the brokers apart from the loop, so that a stalled loop shows as lag."""
        answered_at = time.monotonic()
        while True:
            tps = [TopicPartition(self._topic, partition) for partition in self._positions or [0]]
            try:
                ends = await asyncio.wait_for(self._consumer.end_offsets(tps), _ANSWER_S)
            except TimeoutError:
                if self._health.reachable:
                    log.warning("Kafka does not answer; waiting")
                self._health.reachable = False
                if time.monotonic() - answered_at > _GIVE_UP_S:
                    raise Unreachable(f"no answer for {_GIVE_UP_S:.0f} s") from None
                continue
            if not self._health.reachable:
                log.info("Kafka answers again")
                self._health.progressed()
            self._health.reachable, answered_at = True, time.monotonic()
            self._show({tp.partition: end for tp, end in ends.items()})
            await asyncio.sleep(_ASK_EVERY_S)

    def _show(self, ends: dict[int, int]) -> None:
        self._ends, now_s, oldest_s = ends, time.time(), 0.0
        self._metrics.lag_records.clear()
        for partition, position in self._positions.items():
            unread = max(ends.get(partition, 0) - position, 0)
            self._metrics.lag_records.labels(partition).set(unread)
            if not unread and partition in ends:
                self._read_until_s[partition] = now_s
            oldest_s = max(oldest_s, now_s - self._read_until_s.get(partition, now_s))
        self._read_until_s = {p: at_s for p, at_s in self._read_until_s.items() if p in self._positions}
        self._metrics.lag_seconds.set(oldest_s)
        self._metrics.partitions.set(len(self._positions))
