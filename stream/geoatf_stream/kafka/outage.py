"""Saying when Kafka stops answering and when it answers again, since aiokafka waits through an outage in silence."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from geoatf.errors import GeoATFError

log = structlog.get_logger()
Answer = TypeVar("Answer")
Ends = dict[TopicPartition, int]

SILENCE_S, _ASK_EVERY_S = 2.5, 0.5
_GIVE_UP_S = 30.0  # aiokafka never goes back to the bootstrap servers, and the brokers may have moved


class Unreachable(GeoATFError):
    """No broker answers."""


class RetryLog:
    """Logs why a client must connect again: once, and then only when the cause changes."""

    def __init__(self, **fields: str) -> None:
        self._fields = fields
        self._cause: str | None = None

    def failed(self, error: Exception) -> None:
        if (cause := str(error) or repr(error)) != self._cause:
            log.warning("connecting again", **self._fields, cause=cause)
        self._cause = cause

    def connected(self) -> None:
        if self._cause:
            log.info("connected again", **self._fields)
        self._cause = None


async def answer(
    request: Awaitable[Answer], topic: str, give_up_s: float | None, on_silence: Callable[[], None] = lambda: None
) -> Answer:
    """Waits for a request's answer, and logs an outage that holds it up."""
    waiting = asyncio.ensure_future(request)
    try:
        if not (await asyncio.wait([waiting], timeout=SILENCE_S))[0]:
            log.warning("Kafka does not answer; waiting", topic=topic)
            on_silence()
            if not (await asyncio.wait([waiting], timeout=give_up_s))[0]:
                raise Unreachable(
                    f"Kafka has not answered about {topic} for {give_up_s:.0f} s. "
                    "If the brokers are up and the link is slow, raise --request-timeout-ms"
                )
            log.info("Kafka answers again", topic=topic)
        return waiting.result()
    finally:
        waiting.cancel()


async def watch(
    consumer: AIOKafkaConsumer,
    partitions: Callable[[], list[TopicPartition]],
    show: Callable[[Ends | None], None] = lambda ends: None,
    give_up_s: float | None = _GIVE_UP_S,
) -> None:
    """Shows the partitions' end offsets twice a second, and None when an outage begins."""

    async def ask() -> Ends:
        while True:
            with suppress(KafkaError, TimeoutError):
                return dict(await consumer.end_offsets(partitions()))
            await asyncio.sleep(_ASK_EVERY_S)

    while True:
        show(await answer(ask(), partitions()[0].topic, give_up_s, lambda: show(None)))
        await asyncio.sleep(_ASK_EVERY_S)
