"""Everything that a stopped run needs to go on, in one safetensors file."""

import json
from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors import torch as safetensors
from torch import Tensor
from torch.optim import Optimizer

from geoatf.errors import GeoATFError
from geoatf.models.folder import replace_file
from geoatf.models.network import Network


class Progress(msgspec.Struct):
    run: dict[str, Any]  # the settings and the data, which a resumed run must share
    errors: list[float] = []  # on validation, one for each epoch done
    seconds: float = 0.0
    starting_error: float | None = None  # of the model that it went on from, known once the run has ended

    @property
    def kept_starting_weights(self) -> bool:
        return self.starting_error is not None and self.starting_error <= min(self.errors)

    @property
    def best_epoch(self) -> int:
        return self.errors.index(min(self.errors))


def save(
    path: Path, progress: Progress, network: Network, best: dict[str, Tensor], optimisers: list[Optimizer]
) -> None:
    tensors = {f"now/{name}": tensor for name, tensor in network.state_dict().items()}
    tensors |= {f"best/{name}": tensor for name, tensor in best.items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in state.items()}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, safetensors.save(tensors, {"progress": msgspec.json.encode(progress).decode()}))


def restore(
    path: Path, run: dict[str, Any], network: Network, optimisers: list[Optimizer]
) -> tuple[Progress, dict[str, Tensor]]:
    """The progress so far and the best weights. The network and the optimisers are set to where they were."""
    if not path.exists():
        return Progress(run), {}
    try:
        with safe_open(path, "pt") as file:
            progress = msgspec.json.decode(file.metadata()["progress"], type=Progress)
        tensors = safetensors.load(path.read_bytes())
    except (SafetensorError, ValueError) as error:
        raise GeoATFError(f"{path} is damaged ({error}); delete it to train afresh") from error
    if changed := [name for name, value in json.loads(json.dumps(run)).items() if progress.run.get(name) != value]:
        raise GeoATFError(f"{path.parent} holds a run with other {', '.join(changed)}; give another folder")

    def under(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

    network.load_state_dict(under("now/"))
    for number, optimiser in enumerate(optimisers):
        indices = {name.split("/")[0] for name in under(f"{number}/")}
        state = {int(index): under(f"{number}/{index}/") for index in indices}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return progress, under("best/")
