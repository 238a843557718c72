"""Reads every record of a topic, whatever happens to the topic or its brokers, and says what was lost."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

import msgspec
import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, OffsetOutOfRangeError

from geoatf_stream.kafka import clients, outage
from geoatf_stream.kafka.merge import Batch, Merge
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.monitoring import Health, Lag, ServiceMetrics
from geoatf_stream.tasks import until_first

log = structlog.get_logger()

_LOOK_EVERY_S, _STALL_S = 1.0, 90.0


class Oldest(NamedTuple):
    """A partition's oldest record. Retention only moves its offset up."""

    offset: int
    timestamp_ms: int


class Place(msgspec.Struct):
    """How far each partition was read, and what shows that the topic is still the same one."""

    offsets: dict[int, int] = {}
    oldest: dict[int, Oldest] = {}


class _Changed(Exception):
    """The topic is not as it was when the connections were made."""


class FollowerMetrics(ServiceMetrics):
    def __init__(self, namespace: str) -> None:
        super().__init__(namespace)
        self.drops: Counter[str] = Counter()  # for the log
        self.remade = self.counter("topic_remade", "Times that the topic was found deleted and made again")

    def count_drops(self, dropped: Counter[str]) -> None:
        self.drops.update(dropped)
        for reason, count in dropped.items():
            self.dropped.labels(reason).inc(count)


class Follower:
    """`run` connects, and calls its `work` anew after each fault. The work uses the other methods.

    Reading begins at `place`, or else at the group's commits, or else at `start`.
    """

    def __init__(
        self,
        kafka: Kafka,
        topic: str,
        metrics: FollowerMetrics,
        *,
        start: str,
        group: str | None = None,
        place: Place | None = None,
        linger_s: float = 0.0,
    ) -> None:
        self.merge = Merge(topic, capacity=100_000, linger_s=linger_s)
        self.opened = asyncio.Event()  # from now on, nothing that is written to the topic is missed
        self.waiting_for: str | None = "Kafka"
        self.health = Health(_STALL_S, lambda: self.waiting_for)
        self._kafka, self._topic, self._metrics, self._start, self._group = kafka, topic, metrics, start, group
        self._oldest = dict(place.oldest) if place else {}
        self._rescued = self.merge.release()
        self._retries = outage.RetryLog(topic=topic)
        self._consumer: AIOKafkaConsumer
        self._lag: Lag
        for partition, offset in place.offsets.items() if place else ():
            self.merge.open(partition, offset)

    @property
    def place(self) -> Place:
        return Place(self.merge.unreleased, dict(self._oldest))

    async def run(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Returns when `work` does."""
        while True:
            try:
                return await self._connect(work)
            except clients.FATAL:
                raise
            except (_Changed, OffsetOutOfRangeError):
                pass  # the next connection finds out what changed
            except (KafkaError, clients.Unreachable, TimeoutError) as error:
                self._retries.failed(error)
                self._metrics.reconnects.inc()
                self.waiting_for, self.health.reachable = "Kafka", False
                await asyncio.sleep(_LOOK_EVERY_S)

    async def fetch(self, timeout_s: float) -> list[ConsumerRecord]:
        fetched = await self.merge.fetch(self._consumer, timeout_s)
        self._lag.update(self.merge.positions, fetched, worked=self.merge.held > 0)
        for partition, records in fetched.items():
            if records[0].offset == 0:
                self._oldest.setdefault(partition, Oldest(0, records[0].timestamp))
        return [record for records in fetched.values() for record in records]

    def release(self, *, everything: bool = False) -> Batch:
        """As the merge's own, with the items that it held when a partition had to be taken up anew."""
        rescued, self._rescued = self._rescued, self._rescued.select(slice(0))
        return rescued.join(self.merge.release(everything=everything))

    async def ends(self) -> dict[int, int]:
        ends = await self._consumer.end_offsets(list(self._consumer.assignment()))
        return {tp.partition: end for tp, end in ends.items()}

    def has_read(self, ends: dict[int, int]) -> bool:
        return all(position >= ends.get(partition, 0) for partition, position in self.merge.positions.items())

    async def commit(self, offsets: dict[int, int]) -> None:
        by_partition = {TopicPartition(self._topic, partition): offset for partition, offset in offsets.items()}
        with suppress(TimeoutError):  # an older commit only makes a new run read more
            async with asyncio.timeout(clients.CONNECT_S):
                await self._consumer.commit(by_partition)

    async def _connect(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async with clients.admin(self._kafka) as admin:
            partitions = await self._await_topic(admin)
            async with clients.consumer(self._kafka, group_id=self._group, auto_offset_reset="none") as consumer:
                self._consumer, self._lag = consumer, Lag(consumer, self._topic, self._metrics, self.health)
                consumer.assign(partitions)
                for tp in partitions:
                    consumer.seek(tp, 0)
                consumer.pause(*partitions)  # nothing is fetched until it is known where to begin
                await self._open(partitions)
                consumer.resume(*partitions)
                self._lag.update(self.merge.positions, {}, worked=True)
                self.waiting_for = None
                self._retries.connected()
                self.opened.set()
                await until_first(work(), self._lag.watch(), self._watch_topic(admin, partitions))

    async def _await_topic(self, admin: AIOKafkaAdminClient) -> list[TopicPartition]:
        """We do not create it: whoever deleted it may be about to make it in another shape."""
        while not (partitions := await clients.partitions_of_topic(admin, self._topic)):
            if self.waiting_for != (awaited := f"the topic {self._topic}"):
                log.error("the topic is gone; waiting for it to be made again", topic=self._topic)
            self.waiting_for, self.health.reachable = awaited, True
            self.health.progressed()
            await asyncio.sleep(_LOOK_EVERY_S)
        return partitions

    async def _open(self, partitions: list[TopicPartition]) -> None:
        """Goes on in each partition from where we were, or as near to it as the partition still reaches."""
        consumer, known = self._consumer, self.merge.positions
        if not known and self._group:
            commits = {tp.partition: await consumer.committed(tp) for tp in partitions}
            known = {partition: offset for partition, offset in commits.items() if offset is not None}
        firsts, ends = await consumer.beginning_offsets(partitions), await consumer.end_offsets(partitions)
        self._rescued = self.release(everything=True)
        if await self._is_remade(partitions) or any(partition >= len(partitions) for partition in known):
            self._report_remade()
            # What was read of the new topic at the old one's offsets would come out of turn, and is read again.
            began_ms = min((first.timestamp_ms for first in (await self._oldest_now(partitions)).values()), default=inf)
            self._rescued = self._rescued.select(self._rescued.tags["stamp_ms"] < began_ms)
            known, self._oldest = {0: firsts[partitions[0]]}, {}
        elif beyond := [tp for tp in partitions if known.get(tp.partition, 0) > ends[tp]]:
            self._report_remade()
            for tp in beyond:
                known[tp.partition] = firsts[tp]
                self._oldest.pop(tp.partition, None)  # or its first new record would look like one more new topic
        elif self.merge.positions and len(partitions) > len(known):
            log.info("the topic has gained partitions", topic=self._topic, partitions=len(partitions))

        for partition in self.merge.positions:
            self.merge.close(partition)
        for tp in partitions:
            offset = known.get(tp.partition, ends[tp] if self._start == "latest" and not known else firsts[tp])
            if (lost := firsts[tp] - offset) > 0:
                log.error("retention removed unread records", topic=self._topic, partition=tp.partition, records=lost)
                self._metrics.lost.inc(lost)
            consumer.seek(tp, max(offset, firsts[tp]))
            self.merge.open(tp.partition, max(offset, firsts[tp]))
        if self._group and not known:  # with --start latest, a crash must not move the start
            await self.commit(self.merge.positions)

    def _report_remade(self) -> None:
        log.error("the topic was made again or cut short, and what was unread is lost", topic=self._topic)
        self._metrics.remade.inc()

    async def _oldest_now(self, partitions: list[TopicPartition]) -> dict[int, Oldest]:
        found = await self._consumer.offsets_for_times(dict.fromkeys(partitions, 0))
        return {tp.partition: Oldest(*first[:2]) for tp, first in found.items() if first}

    async def _is_remade(self, partitions: list[TopicPartition]) -> bool:
        """A new topic may already reach past our offsets. But it begins no further on than the old one, and later."""
        oldest = await self._oldest_now(partitions)
        for partition, was in self._oldest.items():
            if (now := oldest.get(partition)) and now.offset <= was.offset and now.timestamp_ms > was.timestamp_ms:
                return True
        self._oldest |= oldest
        return False

    async def _watch_topic(self, admin: AIOKafkaAdminClient, partitions: list[TopicPartition]) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            with suppress(KafkaError, clients.Unreachable, TimeoutError):  # an outage is for the lag's watcher
                async with asyncio.timeout(2 * _LOOK_EVERY_S):
                    now = await clients.partitions_of_topic(admin, self._topic)
                    if now != partitions or await self._is_remade(partitions):
                        raise _Changed
