"""`geoatf-lab trajair`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from geoatf.command_line import Device
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEFAULT_MODEL, Forecaster
from geoatf_lab.tables import markdown

_COLUMNS = {"System": "", "Windows": ",", "minADE, km": ".3f", "minFDE, km": ".3f"}
_HELD_OUT, _ONE_IN = 2, 5


def trajair(
    train: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The training scenes, as Parquet.")],
    test: Annotated[
        Path | None,
        typer.Argument(
            exists=True, dir_okay=False, help="The test scenes. Without them, a fifth of TRAIN is held out."
        ),
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME|DIR", help="The model of the row 'as served'.")] = DEFAULT_MODEL,
    members: Annotated[int, typer.Option(min=0, help="Networks to train by the protocol. 0 leaves that row out.")] = 4,
    steps: Annotated[int, typer.Option(min=1, help="Of training, for each.")] = 2000,
    seed: Annotated[int, typer.Option(min=0)] = 2021,
    device: Device = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line for each row.")] = False,
) -> None:
    """Score on the public TrajAir benchmark: by its own protocol, and as served."""
    from geoatf.models import runner
    from geoatf_lab.trajair import recipe, served
    from geoatf_lab.trajair.protocol import Scenes, Windows, constant_velocity, score

    known = Scenes.read(train)
    held_out = known.scene % _ONE_IN == _HELD_OUT
    known, scored = (known, Scenes.read(test)) if test else (known[~held_out], known[held_out])
    forecaster, windows, train_windows = Forecaster(model, device=device), Windows.of(scored), Windows.of(known)
    if not len(windows) or len(set(train_windows.scene.tolist())) < 2:
        raise GeoATFError("it takes two scenes to learn from and one to score, each with 136 s of one aircraft")

    results = [("Constant velocity, one path", constant_velocity(windows), windows)]
    if members:
        settings = recipe.Settings(members, steps, seed)
        paths_km = recipe.fit_and_forecast(train_windows, windows, settings, runner.choose_device(device))
        results.append(("By the protocol: 16 s seen, training scenes only", paths_km, windows))
    rows, paths_km = served.forecast(forecaster, known, scored)
    results.append((f"As served: {model}, whole tracks, 15 s steps", paths_km, windows[rows]))
    results.append(("Constant velocity, on the served windows", constant_velocity(windows[rows]), windows[rows]))

    table = [(name, len(own), *score(paths_km, own)) for name, paths_km, own in results if len(own)]
    lines = (
        json.dumps(dict(zip(("system", "windows", "min_ade_km", "min_fde_km"), row, strict=True))) for row in table
    )
    typer.echo("\n".join(lines) if as_json else markdown(_COLUMNS, table))
