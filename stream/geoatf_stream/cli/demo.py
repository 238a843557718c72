"""`geoatf demo`"""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import structlog
import typer

from geoatf.command_line import Device
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEFAULT_MODEL
from geoatf.output import output_file
from geoatf.reports import Reports
from geoatf_stream.cli.options import Host, Model, Output, parse_speed
from geoatf_stream.cli.recordings import Input, why_no_forecast
from geoatf_stream.feed import Live, is_url, listen
from geoatf_stream.replay import paced
from geoatf_stream.worker.settings import Settings

if TYPE_CHECKING:
    from geoatf_stream.demo.pipeline import Pipeline

log = structlog.get_logger()

_SAVED_SIMULATION_S = 600


def demo(
    source: Input,
    live: Live,
    inputs: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE... | URL...]", help="With none, the traffic is simulated.")
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(parser=parse_speed, metavar="N|max", help="Times real time. Unless given: 1, or max with -o."),
    ] = None,
    output: Output = None,
    model: Model = DEFAULT_MODEL,
    device: Device = "auto",
    aircraft: Annotated[int, typer.Option(min=1, max=100_000, help="Of simulated traffic.")] = 60,
    duration_s: Annotated[
        float | None, typer.Option(min=1, help="Of simulated traffic. Unless given: endless, or 600 with -o.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Of the map. Unless given: 8080 if free.")] = None,
    tiles: Annotated[str | None, typer.Option(help="Tile URL of a base map, with {z}, {x} and {y}.")] = None,
    attribution: Annotated[str, typer.Option(help="The credit that those tiles ask for.")] = "",
) -> None:
    """Run a broker, a worker, alerts and the map in one. With -o, save the forecasts and exit at the input's end."""
    from geoatf_stream.demo import run
    from geoatf_stream.kafka.embedded import embedded_broker

    dropped: Counter[str] = Counter()
    speed = speed or (math.inf if output else 1.0)
    batches: AsyncIterator[Reports]
    files: set[Path] = set()
    if not inputs:
        label = "Simulated traffic"
        batches = run.simulated(aircraft, duration_s or (_SAVED_SIMULATION_S if output else None), speed)
    elif all(map(is_url, inputs)):
        label = "Live traffic"
        batches = listen(inputs, dropped, live, bbox=source.bbox, units=source.units, date_order=source.date_order)
    elif any(map(is_url, inputs)):
        raise GeoATFError("give either recordings or live sources, since their times cannot be merged")
    else:
        recording = source.open(map(Path, inputs), dropped)
        label, batches, files = "Recorded traffic", paced(source.select(recording, dropped), speed), recording.inputs

    def summarise(pipeline: "Pipeline") -> None:
        if engine := pipeline.worker.engine:
            unused = dict(dropped + engine.forecaster.dropped)
            log.info("done", input=label, forecasts=pipeline.forecasts, reports=pipeline.reports, dropped=unused)
            if not pipeline.forecasts:
                log.warning("no forecast", why=why_no_forecast(engine.forecaster, dropped, pipeline.reports))

    settings = Settings(model, device)
    with embedded_broker() as kafka:
        if output:
            with output_file(output, files) as file:
                summarise(asyncio.run(run.to_file(kafka, settings, batches, file)))
        else:
            asyncio.run(
                run.to_map(
                    kafka,
                    settings,
                    batches,
                    summarise,
                    label=label,
                    host=host,
                    port=port,
                    tiles=tiles,
                    attribution=attribution,
                )
            )
