"""aiokafka clients with safe settings, one clear error when they cannot connect, and a stop that cannot hang."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any, Self

import aiokafka.admin.client
import aiokafka.client
import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from geoatf.errors import GeoATFError
from geoatf_stream.kafka.outage import Unreachable as Unreachable
from geoatf_stream.kafka.outage import watch
from geoatf_stream.kafka.settings import Kafka

log = structlog.get_logger()

CONNECT_S, STOP_S = 20, 1.0
BATCH_BYTES = 900_000  # under the 1 MiB that a broker takes by default
_FETCH_BYTES = 4 << 20  # from each broker: this bounds a batch, however far behind its reader is
_RETRY_FOR_S, _ATTEMPT_S, _BACKOFF_S = 30, 10, 0.2
_SPREAD_S = 1.0  # for every broker to hear of a new topic

# Connecting again would not help.
FATAL = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidSessionTimeoutError,
    errors.MessageSizeTooLargeError,
    errors.UnsupportedCodecError,
)

# A broker creates a topic, with its own defaults, for a client that asks about it. aiokafka has no option to say no.
for _module in (aiokafka.client, aiokafka.admin.client):
    _module.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)

Reader = AbstractAsyncContextManager[AIOKafkaConsumer]


class _Causes(logging.Handler):
    """Catches the cause of a failed connection, which aiokafka logs but leaves out of its error."""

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
async def _running(kafka: Kafka, client: Any, extra_timeout_ms: int = 0) -> AsyncIterator[Any]:
    # A broker that lost power refuses no connection, so only a timeout moves a client on to the next one. We set it
    # on the connections alone: aiokafka's request_timeout_ms would also cut short the wait for a new leader.
    connections = client.client if isinstance(client, AIOKafkaProducer) else client._client
    connections._request_timeout_ms = timeout_ms = kafka.request_timeout_ms + extra_timeout_ms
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
        stopping = asyncio.ensure_future(client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop())
        stopping.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.wait([stopping], timeout=STOP_S)


def producer(kafka: Kafka) -> AbstractAsyncContextManager[AIOKafkaProducer]:
    """Idempotent and acknowledged by all replicas. Leaving does not wait long, so await what you sent first."""
    client = AIOKafkaProducer(**kafka.connection(), enable_idempotence=True, max_batch_size=BATCH_BYTES)
    return _running(kafka, client)


def consumer(kafka: Kafka, **config: Any) -> Reader:
    """Started but not subscribed. It commits nothing by itself and skips aborted transactions."""
    defaults = {
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "fetch_max_bytes": _FETCH_BYTES,
        "fetch_max_wait_ms": kafka.fetch_wait_ms,
    }
    client = AIOKafkaConsumer(**kafka.connection(), **defaults | config)
    # Joining a group is answered only when a dead member's session has run out.
    return _running(kafka, client, config.get("session_timeout_ms", 0))


def admin(kafka: Kafka) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    """Make its requests through `retry`."""
    return _running(kafka, AIOKafkaAdminClient(**kafka.connection()))


async def retry(request: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
    """Repeats an admin request, which goes to any one broker: a dead one stays on the list for some seconds."""
    deadline = time.monotonic() + _RETRY_FOR_S
    while True:
        try:
            with _Causes() as causes:
                return await asyncio.wait_for(request(*arguments), _ATTEMPT_S)
        except (KafkaError, TimeoutError) as error:
            if isinstance(error, KafkaError) and not error.retriable:
                raise
            if time.monotonic() > deadline:
                raise Unreachable(
                    f"Kafka let us in, and then gave no answer for {_RETRY_FOR_S} s: {causes.last or repr(error)}. "
                    "Check that the brokers' advertised.listeners can be reached from here."
                ) from None
        await asyncio.sleep(_BACKOFF_S)


async def partitions_of_topic(client: AIOKafkaAdminClient, topic: str) -> list[TopicPartition]:
    """A topic that does not exist has none."""
    (described,) = await retry(client.describe_topics, [topic])
    return sorted(TopicPartition(topic, partition["partition"]) for partition in described["partitions"])


async def wait_for_topic(kafka: Kafka, topic: str) -> bool:
    """Returns once the topic exists, and says whether it had to wait."""
    async with admin(kafka) as client:
        if await partitions_of_topic(client, topic):
            return False
        log.warning("there is no such topic yet, or none that we may read; waiting", topic=topic)
        while not await partitions_of_topic(client, topic):  # noqa: ASYNC110  Kafka has nothing to wait on
            await asyncio.sleep(_BACKOFF_S)
        await asyncio.sleep(_SPREAD_S)
        return True


async def last_records(kafka: Kafka, topic: str, most: int) -> AsyncIterator[ConsumerRecord]:
    """The newest records of each partition, oldest first."""
    async with reader(kafka, topic, "earliest") as client:
        for tp, end in (await client.end_offsets(list(client.assignment()))).items():
            client.seek(tp, max(await client.position(tp), end - most))
            while await client.position(tp) < end:
                for record in (await client.getmany(tp, timeout_ms=500)).get(tp, ()):
                    yield record


@asynccontextmanager
async def reader(kafka: Kafka, topic: str, start: str = "latest", **config: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of all partitions of an existing topic, in no group. Its positions are fixed on entry."""
    async with admin(kafka) as client:
        partitions = await partitions_of_topic(client, topic)
    if not partitions:
        raise GeoATFError(f"Kafka at {kafka.bootstrap_servers} has no topic {topic}, or none that we may read")
    async with consumer(kafka, auto_offset_reset="earliest", **config) as client:
        client.assign(partitions)
        await (client.seek_to_end if start == "latest" else client.seek_to_beginning)(*partitions)
        watching = asyncio.create_task(watch(client, lambda: partitions, give_up_s=None))
        try:
            yield client
        finally:
            watching.cancel()
