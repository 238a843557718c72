"""`geoatf-lab train`"""

from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from geoatf.command_line import Device
from geoatf.errors import GeoATFError
from geoatf.models.names import own_class
from geoatf_lab.commands.options import Files, Input, Seed, TestFrom, ValFrom

_FINE_TUNING_RATE_SHARE = 0.1
_FINE_TUNING_EPOCHS = 5


def train(
    files: Files,
    source: Input,
    output: Annotated[
        Path, typer.Option("--output", "-o", file_okay=False, help="The model folder. A stopped run goes on from it.")
    ] = Path("runs/model"),
    model: Annotated[
        str, typer.Option(metavar="NAME", help="What to train afresh: geoatf-flow, geoatf or package.module:Class.")
    ] = "geoatf-flow",
    start: Annotated[
        str | None, typer.Option("--from", metavar="NAME|DIR", help="Fine-tune and recalibrate this model instead.")
    ] = None,
    test_from: TestFrom = None,
    val_from: ValFrom = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="The most epochs to run.")] = None,
    epoch_windows: Annotated[int | None, typer.Option(min=1, help="Windows drawn in an epoch.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=2, help="Windows in a step.")] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0, help="The peak rate.")] = None,
    patience: Annotated[int, typer.Option(min=1, help="Stop after this many epochs with no better one.")] = 30,
    seed: Seed = 2021,
    device: Device = "auto",
    bfloat16: Annotated[bool, typer.Option(help="Mixed precision: faster where the hardware has it.")] = False,
    compile: Annotated[bool, typer.Option(help="Use torch.compile, which needs a C++ compiler.")] = False,
) -> None:
    """Train a model on recordings. Options that are not given take the model's own defaults."""
    import torch

    from geoatf.models import folder, runner
    from geoatf_lab.data import dataset, recordings
    from geoatf_lab.train import loop
    from geoatf_lab.train.choice import recipe_for

    if (output / "model.json").exists() and not (output / loop.CHECKPOINT).exists():
        raise GeoATFError(f"{output} already holds a model; give another folder with -o")
    chosen = runner.choose_device(device)
    torch.manual_seed(seed)
    if model not in folder.NETWORKS and not own_class(model):
        raise GeoATFError(f"--model takes geoatf-flow, geoatf or package.module:Class, not {model!r}; see also --from")
    kind = folder.NETWORKS.get(model) or folder.import_network(model)
    network, parent = folder.load(start) if start else (kind(kind.Config()), None)
    recipe = recipe_for(network)
    sources = recordings.load_all(files, test_from, val_from, source)
    with loop.console.status("Building the windows"):
        examples = dataset.build(network, sources, seed, recipe.copies, output)
    settings = loop.Settings(
        epochs=epochs or (_FINE_TUNING_EPOCHS if start else recipe.epochs),
        epoch_windows=epoch_windows or min(recipe.epoch_windows, len(examples)),
        batch_size=batch_size or recipe.batch_size,
        learning_rate=learning_rate or recipe.learning_rate * (_FINE_TUNING_RATE_SHARE if start else 1),
        patience=patience,
        seed=seed,
        bfloat16=bfloat16,
        compile=compile,
        parent=parent,
    )
    progress = loop.fit(recipe, network, examples, settings, output, chosen)
    history = {"recordings": [Path(file).name for file in files], "examples": len(examples), **asdict(settings)}
    history |= {"validation_errors": [round(error, 4) for error in progress.errors], "seconds": round(progress.seconds)}
    if progress.starting_error is not None:
        history["starting_error"] = round(progress.starting_error, 4)
        history["kept_starting_weights"] = progress.kept_starting_weights
    folder.save(network, output, history)  # first without the graph, so that a failed export loses nothing
    if find_spec("onnxscript"):
        with loop.console.status("Exporting the graph"):
            folder.save(network, output, history, with_graph=True)
    own = own_class(start or model)
    loop.console.print(f"Saved. Use it with: geoatf forecast FILE --model {f'{own.name}@' if own else ''}{output}")
