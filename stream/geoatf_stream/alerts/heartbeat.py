"""A record a second, from which subscribers can tell "no conflict" from "nobody is checking"."""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from geoatf.errors import GeoATFError
from geoatf.messages import Heartbeat, decode_heartbeat
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics

VALID_S = 4.0
_EVERY_S, _ZONES_EVERY = 1.0, 5


async def _newest(kafka: Kafka) -> Heartbeat | None:
    beats = [
        decode_heartbeat(record.value) async for record in clients.last_records(kafka, kafka.topic("heartbeat"), 1)
    ]
    return beats[-1] if beats else None


async def refuse_a_second_service(kafka: Kafka) -> None:
    """Two services on one topic would take over, and end, each other's alerts."""
    last = await _newest(kafka)
    if not last or last.state == "stopped":
        return
    # A service that was just killed has left a valid heartbeat too, so only a further one shows that it lives.
    await asyncio.sleep(min(last.time + VALID_S - time.time(), VALID_S))
    if (newer := await _newest(kafka)) and newer != last and newer.state != "stopped":
        raise GeoATFError(
            f"another alert service is publishing to {kafka.topic('alerts')}. "
            "Stop it, or give this one its own --alerts-topic, --zones-topic and --alerts-group"
        )


async def beat(kafka: Kafka, describe: Callable[[], Heartbeat]) -> None:
    """Runs until it is cancelled, and then says `stopped`. It has connections of its own, so no alert delays it."""
    while True:
        with suppress(KafkaError, clients.Unreachable, TimeoutError):  # the reader of forecasts logs an outage
            async with clients.producer(kafka) as producer:
                await _beat(producer, kafka.topic("heartbeat"), describe)
        await asyncio.sleep(_EVERY_S)
        with suppress(KafkaError, GeoATFError):
            await ensure_topics(kafka, "heartbeat")


async def _beat(producer: AIOKafkaProducer, topic: str, describe: Callable[[], Heartbeat]) -> None:
    async def send(heartbeat: Heartbeat, within_s: float) -> None:
        async with asyncio.timeout(within_s):
            await producer.send_and_wait(topic, msgspec.json.encode(heartbeat), partition=0)

    try:
        for count in itertools.count():
            heartbeat = describe()
            await send(msgspec.structs.replace(heartbeat, zones=None) if count % _ZONES_EVERY else heartbeat, VALID_S)
            await asyncio.sleep(_EVERY_S)
    except asyncio.CancelledError:
        with suppress(KafkaError, TimeoutError):
            await send(msgspec.structs.replace(describe(), state="stopped"), _EVERY_S)
        raise
