"""Starts the demo's parts together."""

import asyncio
import math
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import structlog

from geoatf.offline import why_no_forecast
from geoatf.writers import ForecastWriter
from geoatf_stream.alerts.service import AlertService
from geoatf_stream.demo.pipeline import Pipeline
from geoatf_stream.demo.status import show, status_line
from geoatf_stream.demo.traffic import Traffic
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import on_stop_signal, until_first
from geoatf_stream.worker.settings import Settings

log = structlog.get_logger()


async def run(
    kafka: Kafka,
    settings: Settings,
    traffic: Traffic,
    memory: Path | None,
    *,
    writer: ForecastWriter | None = None,
    alerts: AlertService | None = None,
    map_server: AbstractAsyncContextManager[str] | None = None,
) -> None:
    """Without a map it returns at the end of the input. A map stays up until Ctrl-C."""
    stop = asyncio.Event()
    on_stop_signal(stop.set)
    pipeline = Pipeline(kafka, settings, traffic, memory, writer, lambda: _read_by(alerts))

    async def play() -> None:
        await until_first(pipeline.run(stop), show(lambda: status_line(pipeline, alerts.open if alerts else None)))
        traffic.source.ended = True
        _summarise(pipeline, traffic)
        if map_server and pipeline.forecasts and not stop.is_set():
            log.info("the input has ended; the map stays up until Ctrl-C")
            await stop.wait()

    if map_server and alerts:
        async with map_server as url:
            log.info(f"{traffic.label}: open {url}", kafka=kafka.bootstrap_servers)
            await until_first(play(), alerts.run())
    else:
        await play()


def _read_by(alerts: AlertService | None) -> float:
    return sum(alerts.positions.values()) if alerts else math.inf


def _summarise(pipeline: Pipeline, traffic: Traffic) -> None:
    if engine := pipeline.worker.engine:
        unused = dict(traffic.dropped + engine.forecaster.dropped)
        log.info("done", input=traffic.label, forecasts=pipeline.forecasts, reports=pipeline.reports, dropped=unused)
        if not pipeline.forecasts:
            log.warning("no forecast", why=why_no_forecast(engine.forecaster, traffic.dropped, pipeline.reports))
