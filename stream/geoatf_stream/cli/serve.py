"""`geoatf serve`"""

import asyncio
import os
from typing import TYPE_CHECKING, Annotated

import structlog
import typer

from geoatf_stream.cli.options import Host
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import after, on_stop_signal, start_exit_deadline, until_first
from geoatf_stream.worker.settings import Settings

if TYPE_CHECKING:
    from geoatf_stream.worker.worker import Worker

log = structlog.get_logger()

_USUAL_PORT = 9464
_HAND_OVER_S = 6.0
_SUMMARY_S = 60


def serve(
    settings: Settings,
    kafka: Kafka,
    host: Host = "127.0.0.1",
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Of /metrics, /healthz and /readyz. Unless given: 9464 if free, or any."),
    ] = None,
) -> None:
    """Read raw ADS-B from Kafka and publish forecasts. Run more of them to share the work."""
    asyncio.run(_serve(kafka, settings, host, metrics_port))


async def _serve(kafka: Kafka, settings: Settings, host: str, port: int | None) -> None:
    from geoatf_stream.listening import listening
    from geoatf_stream.monitoring import endpoints
    from geoatf_stream.worker.engine import ModelFailure
    from geoatf_stream.worker.worker import Worker

    worker = Worker(kafka, settings)
    on_stop_signal(worker.stopping.set)
    try:
        app = endpoints(worker.health, worker.metrics)
        async with listening(app, host, port, "--metrics-port", _USUAL_PORT) as url:
            topics = {"topic": kafka.topic("raw"), "forecasts_topic": worker.kafka.topic("forecasts")}
            log.info("starting", model=settings.model, **topics, metrics=f"{url}metrics")
            await until_first(worker.run(), _give_up(worker), _summarise(worker))
    except BaseException as error:
        start_exit_deadline()
        if isinstance(error, ModelFailure):
            log.exception("the model failed; nothing past it is committed")
            raise typer.Exit(1) from None
        raise
    log.info("stopped")
    os._exit(0)  # nothing is left to save, and unloading PyTorch takes seconds on a busy machine


async def _give_up(worker: "Worker") -> None:
    await after(worker.stopping, _HAND_OVER_S)
    log.warning("stopping without a last commit; the next owner may repeat some forecasts")
    os._exit(1)


async def _summarise(worker: "Worker") -> None:
    while True:
        await asyncio.sleep(_SUMMARY_S)
        if engine := worker.engine:
            ratio = engine.scorecard.ratio
            log.info(
                "running",
                **{name: round(worker.metrics.value(name)) for name in ("aircraft", "forecasts_total", "lag_seconds")},
                error_over_dead_reckoning=ratio and round(ratio, 2),
            )
            if worker.metrics.value("records_total") and not worker.metrics.value("forecasts_total"):
                log.warning("no forecasts", cause=await engine.call(engine.forecaster.explain))
