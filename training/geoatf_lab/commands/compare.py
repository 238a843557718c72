"""`geoatf-lab compare`"""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from geoatf.command_line import Device
from geoatf.errors import GeoATFError
from geoatf_lab.commands.options import Files, Input, Seed


def compare(
    files: Files,
    source: Input,
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The study's folder. A stopped run goes on from it.")
    ] = Path("runs/comparison"),
    test_from: Annotated[
        str | None, typer.Option(metavar="TIME", show_default="the last 9% of flights", help="Start of the test part.")
    ] = None,
    val_from: Annotated[
        str | None,
        typer.Option(metavar="TIME", show_default="the last 11% before the test", help="Start of the validation part."),
    ] = None,
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Compare GeoATF with only this system. Repeatable.")
    ] = None,
    budget: Annotated[
        int | None, typer.Option(min=2, help="Train every network on this many windows, in place of --epochs.")
    ] = None,
    sampling_budget: Annotated[
        int | None, typer.Option(min=0, help="Another budget for the sampling-interval study; 0 leaves it out.")
    ] = None,
    trial_budget: Annotated[
        int | None, typer.Option(min=2, help="Choose each network's learning rate by trials of this many windows.")
    ] = None,
    stride: Annotated[int, typer.Option(min=1, help="Steps of 15 s from one window of a flight to the next.")] = 5,
    epochs: Annotated[int, typer.Option(min=1, help="The most epochs to run.")] = 100,
    patience: Annotated[int, typer.Option(min=1, help="Stop after this many epochs with no better one.")] = 30,
    batch_size: Annotated[int | None, typer.Option(min=2, help="One size for all, in place of the paper's.")] = None,
    learning_rate: Annotated[
        float | None, typer.Option(min=1e-9, help="One peak rate for all, in place of the paper's.")
    ] = None,
    flightbert_width: Annotated[int, typer.Option(min=8, help="A multiple of 8. The report labels any other.")] = 768,
    seed: Seed = 2021,
    device: Device = "auto",
    bfloat16: Annotated[bool, typer.Option(help="Train FlightBERT++ in mixed precision, which is faster.")] = False,
) -> None:
    """Redo the paper's comparison on recordings: train what is missing, then write report.md, figures and CSV."""
    if not find_spec("matplotlib"):
        raise GeoATFError("the report needs matplotlib: pip install 'geoatf[lab]'")
    if trial_budget and learning_rate:
        raise GeoATFError("--trial-budget chooses the learning rates, so leave out it or --learning-rate")
    if flightbert_width % 8:
        raise GeoATFError(f"--flightbert-width must be a multiple of 8, not {flightbert_width}")

    from geoatf.models import runner
    from geoatf_lab.data import recordings
    from geoatf_lab.study import report, systems
    from geoatf_lab.study.protocol import Protocol
    from geoatf_lab.study.run import Study
    from geoatf_lab.train import loop

    if unknown := set(system or ()) - set(systems.SYSTEMS):
        raise GeoATFError(f"no system {min(unknown)!r}: give one of {', '.join(systems.SYSTEMS)}")
    protocol = Protocol(
        stride=stride,
        epochs=epochs,
        patience=patience,
        seed=seed,
        budget=budget,
        sampling_budget=sampling_budget,
        trial_budget=trial_budget,
        batch_size=batch_size,
        learning_rate=learning_rate,
        flightbert_width=flightbert_width,
        bfloat16=bfloat16,
    )
    chosen = runner.choose_device(device)
    with loop.console.status("Building the windows"):
        study = Study(recordings.load_all(files, test_from, val_from, source), protocol, output, chosen)
    results = study.run([systems.GEOATF, *(system or systems.SYSTEMS)])
    loop.console.print(f"Wrote {report.write(results, output)}")
