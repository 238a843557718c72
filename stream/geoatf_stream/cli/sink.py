"""`geoatf sink`"""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import structlog
import typer

from geoatf_stream.cli.options import Host, Start
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import on_stop_signal

if TYPE_CHECKING:
    from geoatf_stream.sink.service import Sink

log = structlog.get_logger()

METRICS_PORT = 9466


def sink(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Gets date=YYYY-MM-DD/hour=HH/*.parquet.")],
    kafka: Kafka,
    start: Start = "earliest",
    follow: Annotated[bool, typer.Option(help="Wait for more, or else store all there is and stop.")] = True,
    flush_s: Annotated[float, typer.Option(min=0, max=3600, help="Finish the open files this often.")] = 300,
    host: Host = "127.0.0.1",
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Of /metrics, /healthz and /readyz. Unless given: 9466 if free."),
    ] = None,
) -> None:
    """Store the forecasts topic as Parquet files, by the hour, with each forecast once."""
    from geoatf_stream.sink.service import Sink

    asyncio.run(_run(Sink(kafka, folder, start=start, flush_s=flush_s, follow=follow), host, metrics_port))


async def _run(service: "Sink", host: str, port: int | None) -> None:
    from geoatf_stream.listening import listening
    from geoatf_stream.monitoring import endpoints

    on_stop_signal(service.stopping.set)
    app = endpoints(service.health, service.metrics)
    async with listening(app, host, port, "--metrics-port", usual_port=METRICS_PORT) as url:
        log.info("starting", metrics=f"{url}metrics")
        await service.run()
    log.info("stopped", stored=round(service.metrics.value("forecasts_total")), dropped=dict(service.metrics.drops))
