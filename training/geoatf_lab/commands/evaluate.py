"""`geoatf-lab evaluate`"""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from geoatf.command_line import Device
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEFAULT_MODEL, Forecaster
from geoatf_lab.commands.options import Files, Input, Seed, TestFrom, ValFrom


def _table(title: str, groups: dict[str, dict[str, Any]]) -> Table:
    rows: dict[str, dict[str, str]] = {}
    for group, figures in groups.items():
        cells = {"forecasts": f"{figures['forecasts']:,}"}
        errors = {f"MDE {horizon_s} s, km": (error, 3) for horizon_s, error in figures["mde_km"].items()}
        errors["altitude, m"] = figures["alt_mae_m"], 0
        if figures.get("closest"):
            cells["paths a forecast"] = f"{figures['paths']:.2f}"
            errors |= {"best of, km": (figures["best_of_km"], 3), "energy, km": (figures["energy_km"], 3)}
        for name, (error, digits) in errors.items():
            cells[name] = f"{error['model']:.{digits}f}/{error['dead_reckoning']:.{digits}f} {error['ratio']:.2f}"
        for band in figures.get("closest", []):
            said, came = (100 * band[name] for name in ("probability", "came_closest"))
            cells[f"closest, to {band['up_to']:.0%}"] = f"{said:.0f}/{came:.0f} of {band['alternatives']:,}"
        for horizon_s, inside in figures.get("bound90_inside", {}).items():
            cells[f"inside {horizon_s} s, %"] = " ".join(f"{100 * share:.0f}" for share in inside.values())
            cells[f"bound {horizon_s} s, m"] = " ".join(
                f"{m:.0f}" for m in figures["bound90_median"][horizon_s].values()
            )
        for name, cell in cells.items():
            rows.setdefault(name, {})[group] = cell
    caption = (
        "Errors: model/dead reckoning, ratio. Bounds (median): along, cross, altitude. "
        "Closest: alternatives' mean probability/how often they came closest, in %."
    )
    table = Table("", *groups, title=Text(title), caption=caption, box=box.SIMPLE_HEAD)
    for name, row in rows.items():
        table.add_row(name, *(row.get(group, "") for group in groups))
    return table


def evaluate(
    files: Files,
    source: Input,
    forecasts: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Score this file from any model: JSON lines, Parquet or CSV."),
    ] = None,
    model: Annotated[
        str, typer.Option(metavar="NAME|DIR|CLASS", help="A model's name, folder, or package.module:Class.")
    ] = DEFAULT_MODEL,
    part: Annotated[
        Literal["test", "validation"], typer.Option(help="A recording with no test part is scored whole.")
    ] = "test",
    test_from: TestFrom = None,
    val_from: ValFrom = None,
    memory_minutes: Annotated[float, typer.Option(min=0, help="How far back flow memory looks.")] = math.inf,
    velocity: Annotated[bool, typer.Option(help="Give the reported velocity to both.")] = True,
    selected_altitude: Annotated[bool, typer.Option(help="Give the selected altitude to the model.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line for each recording.")] = False,
    seed: Seed = 2021,
    device: Device = "auto",
) -> None:
    """Score a model, or a file of forecasts, on recordings, beside dead reckoning."""
    from geoatf_lab.data import recordings
    from geoatf_lab.evaluate import evaluation, saved

    name = str(forecasts or model)
    withheld = [name for name, given in (("velocity", velocity), ("selected-altitude", selected_altitude)) if not given]
    for recording in recordings.load_all(files, test_from, val_from, source):
        scored = None if part == "test" and math.isinf(recording.test_from_s) else recordings.Part[part.upper()]
        recording = evaluation.without(recording, withheld)
        if forecasts:
            groups = evaluation.score(saved.read(forecasts, source), recording, scored, seed)
        else:
            forecaster = Forecaster(model, device=device, memory_s=60 * memory_minutes)
            groups = evaluation.evaluate(forecaster, recording, scored, seed)
        if not groups:
            why = f": none in {forecasts} has an icao24 and a time of its tracks" if forecasts else ""
            raise GeoATFError(f"{recording.name} has no forecast to score in its {part} part{why}")
        if as_json:
            print(json.dumps({"recording": recording.name, "model": name, **groups}))
        else:
            Console().print(_table(f"{name} on {recording.name}", groups))
