"""`geoatf demo`"""

import asyncio
import math
from pathlib import Path
from typing import Annotated

import typer

from geoatf.command_line import Device
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEFAULT_MODEL, Forecaster
from geoatf_stream.alerts.settings import AlertSettings
from geoatf_stream.cli.options import Host, Model, Output, parse_speed
from geoatf_stream.cli.recordings import Input
from geoatf_stream.feed import Live
from geoatf_stream.worker.settings import Settings

_AIRCRAFT = 60
_SAVED_SIMULATION_S = 600


def demo(
    source: Input,
    live: Live,
    alerts: AlertSettings,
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
    memory: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Keep flow memory in this file. Live traffic has one unless given."),
    ] = None,
    no_memory: Annotated[bool, typer.Option("--no-memory", help="Keep no such file for live traffic.")] = False,
    aircraft: Annotated[int, typer.Option(min=1, max=100_000, help="Of simulated traffic.")] = _AIRCRAFT,
    duration_s: Annotated[
        float | None, typer.Option(min=1, help="Of simulated traffic. Unless given: endless, or 600 with -o.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Of the map. Unless given: 8080 if free.")] = None,
    tiles: Annotated[str | None, typer.Option(help="Tile URL of a base map, with {z}, {x} and {y}.")] = None,
    attribution: Annotated[str, typer.Option(help="The credit that those tiles ask for.")] = "",
) -> None:
    """Run a broker, a worker, alerts and the map in one. With -o, save the forecasts and exit at the input's end."""
    from geoatf.writers import forecast_writer
    from geoatf_stream.alerts.service import AlertService
    from geoatf_stream.demo.run import run
    from geoatf_stream.demo.traffic import given, simulated
    from geoatf_stream.demo.worker import usual_memory_file
    from geoatf_stream.kafka.embedded import embedded_broker
    from geoatf_stream.map.server import serve_map

    if output and alerts != AlertSettings():
        raise GeoATFError("with -o the demo raises no alerts. Give their options to `geoatf alerts --from FILE`")
    if inputs and (aircraft != _AIRCRAFT or duration_s):
        raise GeoATFError("--aircraft and --duration-s are for simulated traffic. Cut other input with --until")
    speed = speed or (math.inf if output else 1.0)
    if inputs:
        traffic = given(inputs, source, live, speed)
    else:
        traffic = simulated(aircraft, duration_s or (_SAVED_SIMULATION_S if output else None), source, speed)
    if traffic.source.kind == "live" and not (memory or no_memory) and Forecaster(model, device="cpu").has_memory:
        memory = usual_memory_file()
    settings = Settings(model, device)
    with embedded_broker() as kafka:
        if output:
            with forecast_writer(output, traffic.files) as writer:
                asyncio.run(run(kafka, settings, traffic, memory, writer=writer))
        else:
            service = AlertService(kafka, alerts, round_s=0.05, linger_s=0.3)
            server = serve_map(kafka, host, port, tiles=tiles, attribution=attribution, source=traffic.source)
            asyncio.run(run(kafka, settings, traffic, memory, alerts=service, map_server=server))
