"""Serves the map, and keeps its sky up to date from Kafka."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import structlog
from aiokafka import ConsumerRecord
from aiokafka.errors import KafkaError

from geoatf.errors import GeoATFError
from geoatf.messages import decode_alert, decode_forecast
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.listening import listening
from geoatf_stream.map.app import LOOPBACK, build_app
from geoatf_stream.map.sky import Sky

_BACKLOG = 5000  # a new map starts this many records before the end of each partition, and never lags more
_RECENT_S = 300
_ROUND_S, _RETRY_S = 0.1, 2.0

log = structlog.get_logger()


async def _follow(kafka: Kafka, topic: str, take: Callable[[Sequence[ConsumerRecord], float], None]) -> None:
    while True:
        try:
            async with clients.reader(kafka, topic, "earliest") as consumer:
                began_ms = 1000 * (time.time() - _RECENT_S)
                ends = await consumer.end_offsets(list(consumer.assignment()))
                while True:
                    for tp, end in ends.items():
                        if await consumer.position(tp) < (first := (consumer.highwater(tp) or end) - _BACKLOG):
                            consumer.seek(tp, first)
                    batches = (await consumer.getmany(timeout_ms=1000)).values()
                    records = (record for batch in batches for record in batch)
                    recent = [r for r in records if r.timestamp > began_ms or r.offset >= ends[r.topic, r.partition]]
                    take(recent, time.time())
                    await asyncio.sleep(_ROUND_S)
        except (KafkaError, GeoATFError) as error:
            log.warning("the map lost Kafka, and will try again", topic=topic, cause=str(error))
            await asyncio.sleep(_RETRY_S)


async def keep_up(sky: Sky, kafka: Kafka) -> None:
    """Runs until it is cancelled."""
    dropped: Counter[str] = Counter()

    def forecasts(records: Sequence[ConsumerRecord], at: float) -> None:
        decoded = filter(None, (decode_forecast(record.value, dropped) for record in records))
        for forecast in sorted(decoded, key=lambda forecast: forecast.time):
            sky.add(forecast, at)

    def alerts(records: Sequence[ConsumerRecord], at: float) -> None:
        for alert in filter(None, (decode_alert(record.value) for record in records)):
            sky.add_alert(alert, at)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_follow(kafka, kafka.topic("forecasts"), forecasts))
        tasks.create_task(_follow(kafka, kafka.topic("alerts"), alerts))
        while True:
            await asyncio.sleep(1)
            sky.expire(time.time())


@asynccontextmanager
async def serve_map(
    kafka: Kafka,
    host: str = "127.0.0.1",
    port: int = 8080,
    *,
    tiles: str | None = None,
    attribution: str = "",
    label: str = "",
) -> AsyncIterator[str]:
    """Serves the map while the block runs, and gives its URL. `label` says on the page what the traffic is."""
    sky = Sky()
    app = build_app(sky, local=host in LOOPBACK, tiles=tiles, attribution=attribution, label=label)
    async with listening(app, host, port) as url:
        await ensure_topics(kafka, "forecasts", "alerts")
        following = asyncio.create_task(keep_up(sky, kafka))
        following.add_done_callback(
            lambda task: task.cancelled() or log.error("the map stopped", exc_info=task.exception())
        )
        try:
            yield url
        finally:
            following.cancel()
            await asyncio.wait([following])
