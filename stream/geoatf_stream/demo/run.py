"""Starts the demo's parts together."""

import asyncio
import itertools
import math
import socket
from collections.abc import AsyncIterator, Callable
from typing import BinaryIO

import structlog

from geoatf.reports import Reports
from geoatf.simulator import simulate
from geoatf_stream.alerts import AlertService
from geoatf_stream.demo.pipeline import Pipeline
from geoatf_stream.demo.status import show, status_line
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.map.server import serve_map
from geoatf_stream.replay import paced
from geoatf_stream.tasks import on_stop_signal, until_first
from geoatf_stream.worker.settings import Settings

log = structlog.get_logger()

_PORT = 8080
_HEAD_START_S = 45  # played flat out, so that there are forecasts to see at once


async def simulated(aircraft: int, duration_s: float | None, speed: float) -> AsyncIterator[Reports]:
    batch_s = _HEAD_START_S if math.isinf(speed) else 1
    batches = simulate(aircraft, duration_s, batch_s=batch_s)
    for part, pace in ((itertools.islice(batches, _HEAD_START_S), math.inf), (batches, speed)):
        async for batch in paced(part, pace):
            yield batch


def _default_port(host: str) -> int:
    try:
        socket.create_server((host, _PORT)).close()
    except OSError:
        return 0
    return _PORT


def _stop_on_signal() -> asyncio.Event:
    stop = asyncio.Event()
    on_stop_signal(stop.set)
    return stop


async def to_file(kafka: Kafka, settings: Settings, batches: AsyncIterator[Reports], file: BinaryIO) -> Pipeline:
    pipeline = Pipeline(kafka, settings, file, lambda: math.inf)
    await until_first(pipeline.run(batches, _stop_on_signal()), show(lambda: status_line(pipeline, None)))
    return pipeline


async def to_map(
    kafka: Kafka,
    settings: Settings,
    batches: AsyncIterator[Reports],
    at_end: Callable[[Pipeline], None],
    *,
    label: str,
    host: str,
    port: int | None,
    tiles: str | None,
    attribution: str,
) -> None:
    """The map stays up after the input ends."""
    port = _default_port(host) if port is None else port
    stop, alerts = _stop_on_signal(), AlertService(kafka, round_s=0.05)
    pipeline = Pipeline(kafka, settings, None, lambda: sum(alerts.positions.values()))

    async def play() -> None:
        await until_first(pipeline.run(batches, stop), show(lambda: status_line(pipeline, alerts.open)))
        at_end(pipeline)
        if pipeline.forecasts and not stop.is_set():
            log.info("the input has ended; the map stays up until Ctrl-C")
            await stop.wait()

    async with serve_map(kafka, host, port, tiles=tiles, attribution=attribution, label=label) as url:
        log.info(f"{label}: open {url}", kafka=kafka.bootstrap_servers)
        await until_first(play(), alerts.run())
