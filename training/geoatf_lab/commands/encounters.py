"""`geoatf-lab encounters`"""

import json
import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from geoatf.command_line import Device
from geoatf.errors import GeoATFError
from geoatf_lab.commands.options import Input


def encounters(
    source: Input,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE[@TIME]...", help="Controlled traffic, for separation. Its test part is from @TIME on."
        ),
    ] = None,
    light: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE[@TIME]", help="Light aircraft, for collision risk. Repeat for several."),
    ] = None,
    trajair: Annotated[Path | None, typer.Option(dir_okay=False, help="TrajAir's scenes, for collision risk.")] = None,
    part: Annotated[
        Literal["test", "validation", "train"],
        typer.Option(help="A FILE with no @TIME is tested whole; a --light one, on its validation flights."),
    ] = "test",
    split_seed: Annotated[int, typer.Option(min=0, help="The --seed that the model was trained with.")] = 2021,
    models: Annotated[
        list[str] | None, typer.Option("--model", help="Repeat for several. Unless given: geoatf-flow.")
    ] = None,
    copies: Annotated[int, typer.Option(min=1, max=20, help="Of each flight. Encounters grow with its square.")] = 3,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the shifts.")] = 0,
    device: Device = "auto",
    plot: Annotated[Path | None, typer.Option(dir_okay=False, help="Draw the curves into this PNG or SVG.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every count, and no tables.")] = False,
    fit_bounds: Annotated[bool, typer.Option("--fit-bounds", help="Only print dead reckoning's 90% errors.")] = False,
) -> None:
    """Measure recall and false alerts on real flights shifted in time, beside dead reckoning."""
    from rich.console import Console
    from rich.progress import track

    from geoatf.conflicts.conflict import Severity
    from geoatf.forecaster import DEFAULT_MODEL, Forecaster
    from geoatf_lab.data.recordings import Part, load
    from geoatf_lab.evaluate import encounters_report as report
    from geoatf_lab.evaluate.encounters_flights import Flights, read_trajair

    if not (files or light or trajair):
        raise GeoATFError("give a recording, or one with --light or --trajair")
    if plot and not (plot.parent.is_dir() and plot.suffix in (".png", ".svg", ".pdf")):
        raise GeoATFError(f"--plot takes a .png, .svg or .pdf file in a folder that exists, not {plot}")
    models = models or [DEFAULT_MODEL]
    for model in models:
        Forecaster(model, device=device)  # a wrong name fails now, not minutes later

    chosen = Part[part.upper()]
    work: list[tuple[Flights, Severity | None]] = []  # with no severity, as flown
    for recording in (load(file, source=source) for file in files or ()):
        whole = chosen == Part.TEST and recording.test_from_s == math.inf
        flights = Flights(recording, None if whole else chosen, split_seed)
        work += (flights, "separation"), (Flights(recording) if chosen == Part.TEST and not whole else flights, None)
    for recording in (load(file, source=source) for file in light or ()):
        unseen = chosen == Part.TEST and recording.test_from_s == math.inf
        work.append((Flights(recording, Part.VALIDATION if unseen else chosen, split_seed), "collision"))
    if trajair:
        flights = Flights(read_trajair(trajair))
        work += (flights, "collision"), (flights, None)
    if fit_bounds:
        typer.echo(report.fitted_bounds([flights for flights, severity in work if severity]))
        return

    rows: list[report.Row] = []
    for flights, severity in track(work, "Encounters", console=Console(stderr=True), transient=True):
        rows += (
            report.shifted(flights, severity, models, copies, seed, device)
            if severity
            else [report.as_flown(flights, models[0], device)]
        )
    typer.echo(json.dumps(rows) if as_json else report.tables(rows))
    if plot:
        report.draw(rows, plot)
