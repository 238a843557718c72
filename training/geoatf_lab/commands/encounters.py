"""`geoatf-lab encounters`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from geoatf.command_line import Device
from geoatf.errors import GeoATFError


def encounters(
    recordings: Annotated[
        list[str], typer.Argument(metavar="PATH[@TIME]...", help="With @TIME, the part from then on.")
    ],
    models: Annotated[
        list[str] | None, typer.Option("--model", help="Repeat for several. Unless given: geoatf-flow and geoatf.")
    ] = None,
    copies: Annotated[int, typer.Option(min=1, max=20, help="Of each flight. Encounters grow with its square.")] = 3,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = "auto",
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the curves into this PNG or SVG.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every count, and no tables.")] = False,
) -> None:
    """Measure recall and false alerts on real flights shifted in time, beside dead reckoning."""
    from geoatf_lab.evaluate import encounters_report as report

    if plot and not (plot.parent.is_dir() and plot.suffix in (".png", ".svg", ".pdf")):
        raise GeoATFError(f"--plot takes a .png, .svg or .pdf file in a folder that exists, not {plot}")
    results = report.measure(recordings, models or ["geoatf-flow", "geoatf"], copies, seed, device)
    typer.echo(json.dumps(results) if as_json else report.tables(results))
    if plot:
        report.draw(results, plot)
