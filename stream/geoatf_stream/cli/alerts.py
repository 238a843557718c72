"""`geoatf alerts`"""

import asyncio
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import structlog
import typer

from geoatf.errors import GeoATFError
from geoatf.output import output_file
from geoatf_stream.alerts.settings import AlertSettings
from geoatf_stream.cli.options import Host, Output, Start
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import on_stop_signal, until_first

if TYPE_CHECKING:
    from geoatf.messages import Alert, Forecast, ZoneEvent
    from geoatf_stream.alerts.service import AlertService

log = structlog.get_logger()

_SUMMARY_S = 60
METRICS_PORT = 9465


def alerts(
    settings: AlertSettings,
    kafka: Kafka,
    source: Annotated[
        Path | None,
        typer.Option("--from", dir_okay=False, help="Read forecasts from this file (- is stdin), not Kafka."),
    ] = None,
    output: Output = None,
    start: Start = "earliest",
    alerts_group: Annotated[str | None, typer.Option(help="In place of PREFIX.alerts.")] = None,
    host: Host = "127.0.0.1",
    metrics_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Of /metrics, /healthz and /readyz. Unless given: 9465 if free."),
    ] = None,
) -> None:
    """Turn forecasts into alerts of collision risk, lost separation and entry to zones. Not certified for any use."""
    if source:
        if settings.webhook:
            raise GeoATFError("--webhook does not go with --from. To try one on a recording, use `geoatf demo`")
        _from_file(source, output, settings)
    elif output:
        raise GeoATFError("-o goes with --from. To save the alerts on Kafka, run `geoatf tail alerts`")
    else:
        from geoatf_stream.alerts.service import AlertService

        asyncio.run(_from_kafka(AlertService(kafka, settings, start=start, group=alerts_group), host, metrics_port))


async def _from_kafka(service: "AlertService", host: str, port: int | None) -> None:
    from geoatf_stream.listening import listening
    from geoatf_stream.monitoring import endpoints

    stopping = asyncio.Event()
    on_stop_signal(stopping.set)
    app = endpoints(service.health, service.metrics)
    async with listening(app, host, port, "--metrics-port", usual_port=METRICS_PORT) as url:
        log.info("starting", metrics=f"{url}metrics")
        await until_first(service.run(), _summarise(service), stopping.wait())


async def _summarise(service: "AlertService") -> None:
    while True:
        await asyncio.sleep(_SUMMARY_S)
        forecasts = round(service.metrics.value("forecasts_total"))
        log.info(
            "running", state=service.state, forecasts=forecasts, open=service.open, dropped=dict(service.metrics.drops)
        )


def _from_file(source: Path, output: Path | None, settings: AlertSettings) -> None:
    from geoatf.conflicts.monitor import Monitor
    from geoatf.conflicts.recorded import all_alerts, read_paths
    from geoatf.conflicts.zones import ZoneMonitor

    rules = settings.rules()
    monitor, zones = Monitor(rules), ZoneMonitor(settings.read_zones(), rules)
    near_zones: dict[tuple[float, str], Forecast] = {}

    def keep_near_zones(forecasts: "list[Forecast]") -> None:
        near_zones.update({(each.time, each.icao24): each for each in filter(zones.is_near, forecasts)})

    begun = {"Alert": 0, "ZoneEvent": 0}
    with output_file(output, filter(None, [source, settings.zones, settings.ignore])) as file:
        paths = read_paths(source, monitor, keep_near_zones if zones.zones else None)
        events = zones.update(near_zones[key] for key in sorted(near_zones)) + zones.close()
        messages: Iterable[Alert | ZoneEvent] = chain(all_alerts(paths, monitor), events)
        for message in messages:
            file.write(msgspec.json.encode(message) + b"\n")
            begun[type(message).__name__] += message.state == "new"
    counts = {"forecasts": len(paths), "alerts": begun["Alert"], "zone_visits": begun["ZoneEvent"]}
    log.info("done", **counts, dropped=dict(monitor.dropped))
