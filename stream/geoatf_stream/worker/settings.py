"""A worker's own options."""

from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from geoatf.command_line import Device
from geoatf.forecaster import DEFAULT_MODEL, MAX_AIRCRAFT
from geoatf_stream.cli.options import MaxAircraft, Model


@dataclass(frozen=True)
class Settings:
    model: Model = DEFAULT_MODEL
    device: Device = "auto"
    max_aircraft: MaxAircraft = MAX_AIRCRAFT
    group_id: Annotated[str | None, typer.Option(help="In place of PREFIX.serve.")] = None
    shadow: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Try a model beside the live one, publishing only to PREFIX.forecasts.NAME."),
    ] = None
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Publish to a forecasts topic that another group wrote until now.")
    ] = False
    start: Annotated[
        Literal["earliest", "latest"] | None,
        typer.Option(help="Where to begin with no committed offset. Unless given: earliest; for a shadow, latest."),
    ] = None
    session_timeout_ms: Annotated[
        int, typer.Option(min=1_000, help="A worker that is silent for this long loses its partitions.")
    ] = 10_000
    stall_timeout_s: Annotated[
        float, typer.Option(min=1, help="/healthz fails after this long with work to do and none done.")
    ] = 90
