"""Options that several commands share. Kafka's are the fields of `geoatf_stream.kafka.settings.Kafka`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer


def parse_speed(text: str | float) -> float:
    try:
        speed = math.inf if text == "max" else float(text)
    except ValueError:
        speed = math.nan
    if not speed > 0:
        raise typer.BadParameter("give a number above 0, or max")
    return speed


Model = Annotated[str, typer.Option(metavar="NAME|DIR", help="geoatf-flow, geoatf, dead-reckoning, or a model folder.")]
MaxAircraft = Annotated[int, typer.Option(min=1, help="Most aircraft tracked at once. Further ones are ignored.")]
Speed = Annotated[
    float, typer.Option(parser=parse_speed, metavar="N|max", help="Times real time, or max for flat out.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", dir_okay=False, help="Write here. Forecasts may be .jsonl, .parquet, .csv, .geojson."
    ),
]
Host = Annotated[str, typer.Option(help="Address to listen on.")]
Start = Annotated[Literal["earliest", "latest"], typer.Option(help="Where to begin when no offset is committed.")]
