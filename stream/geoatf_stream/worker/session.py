"""A worker's loop over one set of connections: fetch, forecast, publish, commit."""

import asyncio
import time
from typing import TYPE_CHECKING

import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import OffsetOutOfRangeError

from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.worker.checkpoint import Checkpoint
from geoatf_stream.worker.engine import Engine, Fetched, Output
from geoatf_stream.worker.group import Group
from geoatf_stream.worker.lag import Lag

if TYPE_CHECKING:
    from geoatf_stream.worker.worker import Worker

log = structlog.get_logger()

_POLL_MS = 100
_COMMIT_EVERY_S = 1.0  # what was published since is published again after a crash


class Session:
    def __init__(
        self, worker: "Worker", engine: Engine, consumer: AIOKafkaConsumer, producer: AIOKafkaProducer, group: Group
    ) -> None:
        self._worker, self._engine, self._consumer, self._producer, self._group = (
            worker,
            engine,
            consumer,
            producer,
            group,
        )
        self._kafka, self._metrics, self._health = worker.kafka, worker.metrics, worker.health
        self._joined = False
        self.lag = Lag(consumer, self._kafka.topic("raw"), self._metrics, self._health)

    async def run(self) -> None:
        """Returns when the worker is asked to stop, with all that it published committed."""
        commit_at = 0.0
        while not self._worker.stopping.is_set():
            await self._follow_group()
            # 1. Fetch.
            fetched = await self._fetch()
            if not self._joined:
                continue
            # 2. Forecast, and 3. wait until the brokers have it all.
            await self._step(fetched)
            # 4. Only then commit.
            if time.monotonic() >= commit_at:
                await self._commit()
                commit_at = time.monotonic() + _COMMIT_EVERY_S
        await self._hand_over()

    async def _follow_group(self) -> None:
        while self._group.changes:
            change = self._group.changes[0]
            if isinstance(change, asyncio.Event):
                await self._hand_over()
                change.set()
            else:
                await self._take_over(change)
            self._group.changes.popleft()

    async def _hand_over(self) -> None:
        if self._joined:
            await self._publish(await self._worker.compute(self._engine.finish_records))
            await self._commit()
        self._joined, self._health.waiting_for = False, "the consumer group"

    async def _take_over(self, partitions: set[int]) -> None:
        stored, unchanged = await self._group.stored(partitions)
        kept = unchanged & self._engine.lanes.keys()
        await self._worker.compute(self._engine.keep_only, kept)
        for partition, extent in (await self._group.extents(partitions - kept)).items():
            first = extent.start if self._worker.settings.start == "earliest" else extent.stop
            await self._open(partition, stored.get(partition, Checkpoint(first, first)), extent)
        for partition, lane in self._engine.lanes.items():
            self._consumer.seek(self._group.tp(partition), lane.position)
            self._metrics.takeovers.labels(
                "kept" if partition in kept else "rebuilt" if lane.rebuilding else "new"
            ).inc()
        self._joined = True
        self._steer()
        await self._commit()  # with --start latest, a crash must not move the start
        log.info("partitions assigned", partitions=sorted(partitions), kept=sorted(kept))

    async def _open(self, partition: int, checkpoint: Checkpoint, extent: range) -> None:
        """Takes a partition up at a checkpoint, or as near to it as the partition still reaches."""
        if checkpoint.published > extent.stop:
            log.error("the partition ends before its offset, so it is read from its start", partition=partition)
            checkpoint = Checkpoint(extent.start, extent.start)
        elif (lost := extent.start - checkpoint.published) > 0:
            log.error("retention removed input before it was read", partition=partition, records=lost)
            self._metrics.lost.inc(lost)
        elif checkpoint.rebuild < extent.start:
            log.warning("retention removed history, so some tracks start anew", partition=partition)
        reachable = Checkpoint(*(max(offset, extent.start) for offset in checkpoint))
        await self._worker.compute(self._engine.open, partition, reachable)
        self._consumer.seek(self._group.tp(partition), reachable.rebuild)

    async def _fetch(self) -> Fetched:
        try:
            async with asyncio.timeout(2 * _POLL_MS / 1000):  # getmany ignores its own timeout during a rebalance
                batches = await self._consumer.getmany(
                    timeout_ms=0 if self._joined and self._engine.backlog else _POLL_MS
                )
        except TimeoutError:
            return {}
        except OffsetOutOfRangeError as error:
            while self._engine.waiting:
                await self._publish(await self._worker.compute(self._engine.step, {}, 0, ()))
            for partition, extent in (await self._group.extents(tp.partition for tp in error.args[0])).items():
                await self._open(partition, self._engine.lanes[partition].checkpoint(), extent)
            return {}
        return {tp.partition: records for tp, records in batches.items()}

    async def _step(self, fetched: Fetched) -> None:
        lanes = self._engine.lanes
        # Positions also pass over transaction markers, which are not records.
        positions = {partition: await self._consumer.position(self._group.tp(partition)) for partition in lanes}
        if fetched or self._engine.waiting:
            partitions = len(self._consumer.partitions_for_topic(self._kafka.topic("raw")))
            lagging = self.lag.behind(positions)
            await self._publish(await self._worker.compute(self._engine.step, fetched, partitions, lagging))
        for partition, position in positions.items():
            lanes[partition].position = position
        self._worker.published = {partition: lane.published for partition, lane in lanes.items()}
        self.lag.update(positions, fetched, worked=self._engine.backlog)
        self._steer()

    def _steer(self) -> None:
        """Stops fetching partitions that are far ahead of the others, which bounds memory."""
        for partition, lane in self._engine.lanes.items():
            (self._consumer.pause if lane.full else self._consumer.resume)(self._group.tp(partition))
        rebuilding = any(lane.rebuilding for lane in self._engine.lanes.values())
        self._health.waiting_for = "tracks to be rebuilt" if rebuilding else None

    async def _publish(self, output: Output) -> None:
        if not (output.forecasts or output.rejected or output.samples is not None):
            return
        with self._metrics.stage("publish"):
            await self._worker.make_room(len(output.forecasts))
            acks = await send_keyed(self._producer, self._kafka.topic("forecasts"), output.forecasts)
            acks += await send_keyed(self._producer, self._kafka.topic("rejected"), output.rejected)
            if self._worker.sharing and output.samples is not None:
                acks += await self._worker.sharing.send(self._producer, output.samples)
            await asyncio.gather(*acks)
        self._metrics.count_output(output.stamps_ms, len(output.rejected))

    async def _commit(self) -> None:
        with self._metrics.stage("commit"):
            await self._group.commit({partition: lane.checkpoint() for partition, lane in self._engine.lanes.items()})
