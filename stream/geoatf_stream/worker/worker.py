"""The worker: one model on one thread, and sessions with Kafka, one after another, until it is asked to stop."""

import asyncio
import contextlib
import gc
from dataclasses import replace
from functools import partial

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, errors
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from geoatf import Forecaster
from geoatf_stream.first_start import rehearse, rehearsing_beside
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.outage import RetryLog
from geoatf_stream.kafka.partitioning import partitions_of
from geoatf_stream.kafka.sending import Acks, send_keyed
from geoatf_stream.kafka.settings import Kafka, Role
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.monitoring import Health, Lag
from geoatf_stream.tasks import until_first
from geoatf_stream.worker.engine import Engine, Output
from geoatf_stream.worker.group import Group
from geoatf_stream.worker.metrics import Metrics, ScoreCollector
from geoatf_stream.worker.rivals import refuse_second_writer
from geoatf_stream.worker.session import Session
from geoatf_stream.worker.settings import Settings
from geoatf_stream.worker.sharing import Sharing

_TOPICS: tuple[Role, ...] = ("raw", "forecasts", "rejected")
_RETRY_S = 1.0
_REBALANCE_MS = 60_000
_ACK_S = 60  # then we connect again, since the topic may have been deleted


class Worker:
    """The demo's worker overrides the public methods after `run`."""

    expects_live = True

    def __init__(self, kafka: Kafka, settings: Settings) -> None:
        self.group = settings.group_id or kafka.group("serve")
        if settings.shadow:  # never the live group, whose input it would take and commit
            self.group = f"{self.group}.shadow.{settings.shadow}"
            kafka = replace(kafka, forecasts_topic=f"{kafka.topic('forecasts')}.{settings.shadow}")
        self.kafka, self.settings = kafka, settings
        self.metrics = Metrics()
        self.health = Health(settings.stall_timeout_s, self._waiting_for)
        self.stopping = asyncio.Event()
        self.engine: Engine | None = None
        self.published: dict[int, int] = {}  # each partition's offset before which all output is acknowledged
        self._session: Session | None = None
        self._sharing: Sharing | None = None
        self._retries = RetryLog()

    async def run(self) -> None:
        """Brokers that cannot be reached at the start are an error. Later they are waited for."""
        partitions = (await ensure_topics(self.kafka, *_TOPICS))["raw"]
        await self.check_alone(partitions)
        self.engine = engine = await asyncio.to_thread(self._load)
        self.metrics.registry.register(ScoreCollector(engine.scorecard, self.settings.model))
        self._sharing = await self.share(engine)
        self.health.progressed()
        again = False
        while not self.stopping.is_set():
            try:
                if again:  # a topic may have been deleted
                    await ensure_topics(self.kafka, *((*_TOPICS, "tracks") if self._sharing else _TOPICS))
                await self._connect_and_serve(engine, partitions)
            except clients.FATAL:
                raise
            except (errors.KafkaError, clients.Unreachable, OSError) as error:
                self._retries.failed(error)
                self.metrics.reconnects.inc()
                self.health.reachable &= not isinstance(error, clients.Unreachable)
                self._session, again = None, True
                # Output may be unacknowledged, so the tracks are no longer known to match a commit.
                await engine.call(engine.keep_only, ())
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.stopping.wait(), _RETRY_S)

    async def check_alone(self, partitions: int) -> None:
        await refuse_second_writer(self.kafka, self.group, partitions, self.settings.take_over)

    def make_forecaster(self) -> Forecaster:
        return Forecaster(self.settings.model, device=self.settings.device, max_aircraft=self.settings.max_aircraft)

    async def share(self, engine: Engine) -> Sharing | None:
        if not engine.forecaster.has_memory:
            return None
        await ensure_topics(self.kafka, *_TOPICS, "tracks")
        sharing = Sharing(self.kafka, self.metrics, engine)
        await sharing.start()
        return sharing

    def join(self, consumer: AIOKafkaConsumer, group: Group, partitions: int) -> None:
        """Asks for a share of the raw topic's partitions."""
        consumer.subscribe([group.topic], listener=group)

    async def send_forecasts(self, producer: AIOKafkaProducer, forecasts: list[tuple[bytes, bytes]]) -> Acks:
        return await send_keyed(producer, self.kafka.topic("forecasts"), forecasts)

    def _waiting_for(self) -> str | None:
        if not self.engine:
            return "the model to load"
        if not (self._session and self._session.joined):
            return "the consumer group"
        if not self._session.group.has_commits:
            return "its first commit"
        return "tracks to be rebuilt" if self.engine.rebuilding() else None

    def _load(self) -> Engine:
        with rehearsing_beside():
            forecaster = self.make_forecaster()
        rehearse()  # numba compiles on first use, which is best done while no partition waits
        partitions_of(np.empty(0, np.int64), 1)
        # From here on a full collection would hold forecasts up for 0.1 s, looking at the libraries' objects.
        gc.collect()
        gc.freeze()
        return Engine(forecaster, self.metrics, self.kafka.topic("raw"), self.expects_live)

    async def _connect_and_serve(self, engine: Engine, partitions: int) -> None:
        kafka, topic = self.kafka, self.kafka.topic("raw")
        start = self.settings.start or ("latest" if self.settings.shadow else "earliest")
        config = {
            "group_id": self.group,
            "auto_offset_reset": "none",
            "partition_assignment_strategy": [StickyPartitionAssignor],
            "session_timeout_ms": self.settings.session_timeout_ms,
            "heartbeat_interval_ms": min(self.settings.session_timeout_ms // 6, 1_000),
            "rebalance_timeout_ms": _REBALANCE_MS,
        }
        async with (
            clients.admin(kafka) as admin,
            clients.producer(kafka) as producer,
            clients.consumer(kafka, **config) as consumer,
        ):
            with contextlib.closing(Group(consumer, admin, kafka, self.group)) as group:
                self._retries.connected()
                self.join(consumer, group, partitions)
                lag, publish = Lag(consumer, topic, self.metrics, self.health), partial(self._publish, engine, producer)
                self._session = Session(engine, consumer, group, lag, self.metrics, publish, start)
                sharing = [self._sharing.run(producer)] if self._sharing else []
                await until_first(self._session.run(self.stopping), lag.watch(), *sharing)
                if self._sharing:
                    await self._sharing.save_calibration(producer)

    async def _publish(self, engine: Engine, producer: AIOKafkaProducer, output: Output) -> None:
        if self.settings.shadow:  # the live workers write the dead letters and the samples
            output = Output(output.forecasts, output.stamps_ms)
        if output.forecasts or output.rejected or output.samples is not None:
            with self.metrics.stage("publish"):
                acks = await self.send_forecasts(producer, output.forecasts)
                acks += await send_keyed(producer, self.kafka.topic("rejected"), output.rejected)
                if self._sharing and output.samples is not None:
                    acks += await self._sharing.send(producer, output.samples)
                async with asyncio.timeout(_ACK_S):
                    await asyncio.gather(*acks)
            self.metrics.count_output(output.stamps_ms, len(output.rejected))
        self.published = engine.published()
