"""`geoatf feed`"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing
from typing import Annotated, Any

import structlog
import typer

from geoatf.ingest.command_options import BoxOption, DateOrderOption, UnitsOption
from geoatf.reports import Reports
from geoatf_stream.cli.options import Start
from geoatf_stream.feed import Live, listen
from geoatf_stream.feed.settings import EXAMPLES
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import on_stop_signal, until_first

log = structlog.get_logger()

_STATUS_S = 60


def feed(
    urls: Annotated[list[str], typer.Argument(metavar="URL...", help=EXAMPLES)],
    live: Live,
    kafka: Kafka,
    bbox: BoxOption = None,
    units: UnitsOption = None,
    date_order: DateOrderOption = None,
    start: Start = "earliest",
) -> None:
    """Read live receivers, or another topic, into the raw topic until stopped."""
    dropped: Counter[str] = Counter()
    batches = listen(urls, dropped, live, kafka=kafka, bbox=bbox, units=units, date_order=date_order, start=start)
    asyncio.run(_until_stopped(_publish(batches, kafka, dropped)))


async def _until_stopped(feeding: Coroutine[Any, Any, None]) -> None:
    stop = asyncio.Event()
    on_stop_signal(stop.set)
    await until_first(feeding, stop.wait())


async def _publish(batches: AsyncGenerator[Reports, None], kafka: Kafka, dropped: Counter[str]) -> None:
    from geoatf_stream.kafka.raw import raw_publisher

    count, status_s = 0, time.monotonic()
    try:
        async with raw_publisher(kafka) as publisher, aclosing(batches):
            async for batch in batches:
                await publisher.publish(batch)
                await publisher.flush()  # asking for the next batch says that this one is stored
                count += len(batch)
                if time.monotonic() >= status_s:
                    status_s = time.monotonic() + _STATUS_S
                    log.info("feeding", topic=kafka.topic("raw"), reports=count, dropped=dict(dropped))
    finally:
        log.info("stopped", reports=count, dropped=dict(dropped))
