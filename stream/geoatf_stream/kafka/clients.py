"""aiokafka clients with safe settings, one clear error when they cannot connect, and a stop that cannot hang."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, Self

import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from geoatf.errors import GeoATFError
from geoatf_stream.kafka.settings import Kafka

log = structlog.get_logger()

CONNECT_S = 20
STOP_S = 1.0
METADATA_AGE_MS = 10_000  # producers and workers must soon agree on a changed number of partitions
BATCH_BYTES = 900_000  # under the 1 MiB that a broker takes by default
_FETCH_BYTES = 4 << 20  # from each broker: this bounds a batch, however far behind its reader is
_INSIST_S, _ATTEMPT_S, _RETRY_S = 30, 10, 0.2
_SILENCE_S = 10.0

Reader = AbstractAsyncContextManager[AIOKafkaConsumer]


class Unreachable(GeoATFError):
    """No broker let us in."""


class _Causes(logging.Handler):
    """aiokafka only logs why it could not connect, and raises an error that does not say."""

    last: object = None

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.args, tuple) and record.args and isinstance(record.args[-1], Exception):
            self.last = record.args[-1]

    def __enter__(self) -> Self:
        logging.getLogger("aiokafka").addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("aiokafka").removeHandler(self)


@asynccontextmanager
async def _running(
    kafka: Kafka, client: Any, stop: Callable[[], Awaitable[None]], patience_ms: int = 0
) -> AsyncIterator[Any]:
    # A host that lost power refuses nothing, and holds up each client that tries it until this has passed.
    # aiokafka's own request_timeout_ms would also cut short the wait for a partition's new leader.
    connections = client.client if isinstance(client, AIOKafkaProducer) else client._client
    connections._request_timeout_ms = timeout_ms = kafka.request_timeout_ms + patience_ms
    try:
        try:
            with _Causes() as causes:
                await asyncio.wait_for(client.start(), CONNECT_S + timeout_ms / 1000)
        except (KafkaError, OSError) as error:
            cause = str(causes.last or error) or "no answer"
            raise Unreachable(
                f"cannot connect to Kafka at {kafka.bootstrap_servers} with {kafka.security_protocol}: {cause}. "
                "Check --bootstrap-servers and the security options."
            ) from None
        yield client
    finally:
        stopping = asyncio.ensure_future(stop())
        stopping.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.wait([stopping], timeout=STOP_S)


def producer(kafka: Kafka) -> AbstractAsyncContextManager[AIOKafkaProducer]:
    """Idempotent and acknowledged by all replicas. Leaving does not wait long, so await what you sent first."""
    client = AIOKafkaProducer(
        **kafka.connection(), enable_idempotence=True, max_batch_size=BATCH_BYTES, metadata_max_age_ms=METADATA_AGE_MS
    )
    return _running(kafka, client, client.stop)


def consumer(kafka: Kafka, **config: Any) -> Reader:
    """Started but not subscribed. It commits nothing by itself and skips aborted transactions."""
    # The embedded broker answers a waiting fetch only when the wait is over.
    defaults = (
        {"fetch_max_wait_ms": 20} if kafka.embedded else {"fetch_max_wait_ms": 100, "isolation_level": "read_committed"}
    )
    settings = {"enable_auto_commit": False, "metadata_max_age_ms": METADATA_AGE_MS, "fetch_max_bytes": _FETCH_BYTES}
    client = AIOKafkaConsumer(**kafka.connection(), **settings | defaults | config)
    # Joining a group is answered only when a dead member's session has run out.
    return _running(kafka, client, client.stop, config.get("session_timeout_ms", 0))


def admin(kafka: Kafka) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    """Make its requests through `insist`."""
    client = AIOKafkaAdminClient(**kafka.connection(), metadata_max_age_ms=METADATA_AGE_MS)
    return _running(kafka, client, client.close)


async def insist(request: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
    """The admin client asks any one broker, once, and a dead broker stays on its list for some seconds."""
    deadline = time.monotonic() + _INSIST_S
    while True:
        try:
            with _Causes() as causes:
                return await asyncio.wait_for(request(*arguments), _ATTEMPT_S)
        except (KafkaError, TimeoutError) as error:
            if isinstance(error, KafkaError) and not error.retriable:
                raise
            if time.monotonic() > deadline:
                raise Unreachable(
                    f"Kafka let us in, and then gave no answer for {_INSIST_S} s: {causes.last or repr(error)}. "
                    "Check that the brokers' advertised.listeners can be reached from here."
                ) from None
        await asyncio.sleep(_RETRY_S)


async def outwait(answer: "asyncio.Future[Any]", topic: str) -> None:
    """aiokafka waits out an outage without a word, so say when one begins and ends."""
    if not (await asyncio.wait([answer], timeout=_SILENCE_S))[0]:
        log.warning("Kafka does not answer; waiting", topic=topic, hint="on a slow link, raise --request-timeout-ms")
        await answer
        log.info("Kafka answers again", topic=topic)
    answer.result()


async def _watch(reading: AIOKafkaConsumer, partitions: list[TopicPartition]) -> None:
    async def ask() -> None:
        while True:
            with suppress(KafkaError, TimeoutError):
                await reading.end_offsets(partitions)
                return
            await asyncio.sleep(_RETRY_S)

    while True:
        await asyncio.sleep(_SILENCE_S / 2)
        async with asyncio.TaskGroup() as asking:
            await outwait(asking.create_task(ask()), partitions[0].topic)


@asynccontextmanager
async def reader(kafka: Kafka, topic: str, start: str = "latest", **config: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of all partitions of an existing topic, in no group. Its positions are fixed on entry."""
    async with admin(kafka) as client:
        # Asking about a missing topic by name would create it, with the broker's defaults.
        if not kafka.embedded and topic not in await insist(client.list_topics):
            raise GeoATFError(f"Kafka at {kafka.bootstrap_servers} has no topic {topic}, or none that we may read")
        (described,) = await insist(client.describe_topics, [topic])
    partitions = [TopicPartition(topic, partition["partition"]) for partition in described["partitions"]]
    async with consumer(kafka, auto_offset_reset="earliest", **config) as reading:
        reading.assign(partitions)
        await (reading.seek_to_end if start == "latest" else reading.seek_to_beginning)(*partitions)
        watching = asyncio.create_task(_watch(reading, partitions))
        try:
            yield reading
        finally:
            watching.cancel()
