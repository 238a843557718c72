"""A worker's loop over one set of connections: fetch, forecast, publish, commit."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import OffsetOutOfRangeError, UnknownTopicOrPartitionError

from geoatf_stream.kafka.merge import Fetched
from geoatf_stream.monitoring import Lag
from geoatf_stream.worker.checkpoint import Checkpoint
from geoatf_stream.worker.engine import Engine, Output
from geoatf_stream.worker.group import Group
from geoatf_stream.worker.metrics import Metrics

log = structlog.get_logger()

_POLL_S = 0.1
_COMMIT_EVERY_S = 1.0  # what was published since is published again after a crash


@dataclass
class Session:
    engine: Engine
    consumer: AIOKafkaConsumer
    group: Group
    lag: Lag
    metrics: Metrics
    publish: Callable[[Output], Awaitable[None]]  # returns once the brokers have it all
    start: str  # where to begin a partition that has no commit
    joined: bool = False

    async def run(self, stopping: asyncio.Event) -> None:
        """Returns once `stopping` is set, with all that it published committed."""
        engine, commit_at = self.engine, 0.0
        while not stopping.is_set():
            await self._follow_group()
            # 1. Fetch.
            fetched = await self._fetch()
            if not self.joined:
                continue
            # 2. Forecast, and 3. wait until the brokers have it all.
            if fetched or engine.merge.held:
                if not (partitions := len(self.consumer.partitions_for_topic(self.group.topic) or ())):
                    raise UnknownTopicOrPartitionError(self.group.topic)
                await self.publish(await engine.call(engine.step, fetched, partitions))
            self.lag.update(engine.merge.positions, fetched, worked=engine.merge.due > 0)
            # 4. Only then commit.
            if time.monotonic() >= commit_at:
                await self._commit()
                commit_at = time.monotonic() + _COMMIT_EVERY_S
        await self._hand_over()

    async def _follow_group(self) -> None:
        while self.group.changes:
            change = self.group.changes[0]
            if isinstance(change, asyncio.Event):
                await self._hand_over()
                change.set()
            else:
                await self._take_over(change)
            self.group.changes.popleft()

    async def _hand_over(self) -> None:
        if self.joined:
            await self.publish(await self.engine.call(self.engine.finish))
            await self._commit()
        self.joined = False

    async def _take_over(self, partitions: set[int]) -> None:
        stored, unchanged = await self.group.stored(partitions)
        kept = unchanged & self.engine.merge.positions.keys()
        await self.engine.call(self.engine.keep_only, kept)
        for partition, extent in (await self.group.extents(partitions - kept)).items():
            first = extent.start if self.start == "earliest" else extent.stop
            await self._open(partition, stored.get(partition, Checkpoint(first, first)), extent)
        for partition, position in self.engine.merge.positions.items():
            self.consumer.seek(self.group.tp(partition), position)
            self.consumer.resume(self.group.tp(partition))
            tracks = "kept" if partition in kept else "rebuilt" if partition in self.engine.rebuilding() else "new"
            self.metrics.takeovers.labels(tracks).inc()
        self.joined = True
        await self._commit()  # with --start latest, a crash must not move the start
        log.info("partitions assigned", partitions=sorted(partitions), kept=sorted(kept))

    async def _open(self, partition: int, checkpoint: Checkpoint, extent: range) -> None:
        """Takes a partition up at a checkpoint, or as near to it as the partition still reaches."""
        if checkpoint.published > extent.stop:
            log.error("the partition ends before its offset, so it is read from its start", partition=partition)
            checkpoint = Checkpoint(extent.start, extent.start)
        elif (lost := extent.start - checkpoint.published) > 0:
            log.error("retention removed input before it was read", partition=partition, records=lost)
            self.metrics.lost.inc(lost)
        elif checkpoint.rebuild < extent.start:
            log.warning("retention removed history, so some tracks start anew", partition=partition)
        reachable = Checkpoint(*(max(offset, extent.start) for offset in checkpoint))
        await self.engine.call(self.engine.open, partition, reachable)
        self.consumer.seek(self.group.tp(partition), reachable.rebuild)

    async def _fetch(self) -> Fetched:
        try:
            async with asyncio.timeout(2 * _POLL_S):  # aiokafka ignores its own timeout during a rebalance
                return await self.engine.merge.fetch(self.consumer, _POLL_S)
        except TimeoutError:
            return {}
        except OffsetOutOfRangeError as error:
            await self.publish(await self.engine.call(self.engine.finish, True))
            for partition, extent in (await self.group.extents(tp.partition for tp in error.args[0])).items():
                await self._open(partition, self.engine.checkpoints()[partition], extent)
            return {}

    async def _commit(self) -> None:
        await self.engine.call(self.engine.take_stock)
        with self.metrics.stage("commit"):
            await self.group.commit(await self.engine.call(self.engine.checkpoints))
