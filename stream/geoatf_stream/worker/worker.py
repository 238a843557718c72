"""The worker: one model on one thread, and sessions with Kafka, one after another, until it is asked to stop."""

import asyncio
import contextlib
import gc
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import structlog
from aiokafka import errors
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from geoatf import Forecaster
from geoatf.errors import GeoATFError
from geoatf.ingest import lines
from geoatf.messages import Samples
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka, Role
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.tasks import until_first
from geoatf_stream.worker.engine import Engine
from geoatf_stream.worker.group import Group
from geoatf_stream.worker.health import Health
from geoatf_stream.worker.metrics import Metrics, ScoreCollector
from geoatf_stream.worker.session import Session
from geoatf_stream.worker.settings import Settings
from geoatf_stream.worker.sharing import Sharing

log = structlog.get_logger()
Result = TypeVar("Result")

_ANY_FRAME = b"8D00F005593E0664204C695D2078"
_RETRY_S = 1.0
_REBALANCE_MS = 60_000
# Trying again would not help.
_FATAL = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidSessionTimeoutError,
    errors.MessageSizeTooLargeError,
    errors.UnsupportedCodecError,
)


class ModelFailure(Exception):
    """Kept apart from Kafka's errors and timeouts, since it must end the process."""


async def _always_room(forecasts: int) -> None:
    pass


class Worker:
    """`make_room` is awaited before so many forecasts are sent."""

    def __init__(
        self, kafka: Kafka, settings: Settings, make_room: Callable[[int], Awaitable[None]] = _always_room
    ) -> None:
        self.kafka, self.settings, self.make_room = kafka, settings, make_room
        self.metrics = Metrics()
        self.health = Health(settings.stall_timeout_s)
        self.stopping = asyncio.Event()
        self.engine: Engine | None = None
        self.published: dict[int, int] = {}  # each partition's offset up to which all output is acknowledged
        self.sharing: Sharing | None = None
        self._thread = ThreadPoolExecutor(1, "model")

    async def compute(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Runs a call on the model's thread."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
        except GeoATFError:
            raise
        except Exception as error:
            raise ModelFailure(repr(error)) from error

    async def run(self) -> None:
        """Brokers that cannot be reached at the start are an error. Later they are waited for."""
        roles: list[Role] = ["raw", "forecasts", "rejected"]
        await ensure_topics(self.kafka, *roles)
        self.engine = engine = await self.compute(self._load)
        self.metrics.registry.register(ScoreCollector(engine.scorecard))
        if engine.forecaster.has_memory and not self.kafka.embedded:
            await ensure_topics(self.kafka, *roles, "tracks")
            self.sharing = Sharing(self.kafka, self.metrics, lambda samples: self.compute(self._remember, samples))
        self.health.progressed()
        while not self.stopping.is_set():
            self.health.waiting_for = "the consumer group"
            try:
                await self._session(engine)
            except _FATAL:
                raise
            except (errors.KafkaError, clients.Unreachable, OSError) as error:
                log.warning("connecting again", cause=str(error) or repr(error))
                self.metrics.reconnects.inc()
                self.health.reachable &= not isinstance(error, clients.Unreachable)
                # Output may be unacknowledged, so the tracks are no longer known to match a commit.
                await self.compute(engine.keep_only, ())
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.stopping.wait(), _RETRY_S)
        self._thread.shutdown()

    def _load(self) -> Engine:
        settings = self.settings
        forecaster = Forecaster(settings.model, device=settings.device, max_aircraft=settings.max_aircraft)
        # Numba compiles on first use, which is best done while no partition waits.
        Forecaster("dead-reckoning").track(lines.decode([_ANY_FRAME], [0], Counter()).reports)
        # From here on a full collection would hold forecasts up for 0.1 s, looking at objects of torch and numba.
        gc.collect()
        gc.freeze()
        return Engine(forecaster, self.metrics)

    def _remember(self, samples: Samples) -> None:
        assert self.engine
        with self.metrics.stage("remember"):
            self.engine.forecaster.remember(samples)

    async def _session(self, engine: Engine) -> None:
        kafka, topic = self.kafka, self.kafka.topic("raw")
        name = self.settings.group_id or kafka.group("serve")
        config = {
            "group_id": name,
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
            with contextlib.closing(Group(consumer, admin, topic, name)) as group:
                if kafka.embedded:  # its groups take three seconds to form, and have one member anyway
                    consumer.assign(list(map(group.tp, await producer.partitions_for(topic))))
                    group.on_partitions_assigned(consumer.assignment())
                else:
                    consumer.subscribe([topic], listener=group)
                session = Session(self, engine, consumer, producer, group)
                await until_first(session.run(), session.lag.watch(), *([self.sharing.run()] if self.sharing else []))
