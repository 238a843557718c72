"""`geoatf replay`"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from typing import Annotated

import structlog
import typer

from geoatf.errors import GeoATFError
from geoatf.reports import Reports
from geoatf_stream.cli.options import Speed
from geoatf_stream.cli.recordings import Files, Input, progress_bar
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.replay import paced

log = structlog.get_logger()


def replay(
    files: Files,
    source: Input,
    kafka: Kafka,
    speed: Speed = 1.0,
    shift_to_now: Annotated[bool, typer.Option(help="Move all times so that the first report is now.")] = False,
    force: Annotated[bool, typer.Option(help="Replay even into a topic that carries live traffic.")] = False,
) -> None:
    """Play recordings into the raw topic."""
    dropped: Counter[str] = Counter()
    recording = source.open(files, dropped)
    batches = paced(source.select(recording, dropped), speed, shift_to_now=shift_to_now)
    with progress_bar(recording) as advance:
        reports = asyncio.run(_publish(batches, kafka, force, advance))
    log.info("done", topic=kafka.topic("raw"), reports=reports, dropped=dict(dropped))


async def _publish(
    batches: AsyncIterator[Reports], kafka: Kafka, force: bool, advance: Callable[[Reports], None]
) -> int:
    from geoatf_stream.feed.liveness import carries_live_traffic
    from geoatf_stream.kafka.raw import raw_publisher

    count = 0
    async with raw_publisher(kafka) as publisher:
        if not force and await carries_live_traffic(kafka):
            raise GeoATFError(
                f"{kafka.topic('raw')} carries live traffic, whose subscribers would take a replay for real aircraft. "
                "Give the replay its own topics with --topic-prefix, or pass --force"
            )
        async for batch in batches:
            await publisher.publish(batch)
            count += len(batch)
            advance(batch)
    return count
