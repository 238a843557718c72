"""A model folder: `model.json` and `weights.safetensors`. Nothing in it is ever executed."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError
from safetensors import torch as safetensors

from geoatf.errors import GeoATFError
from geoatf.models.flow import Flow
from geoatf.models.network import Network
from geoatf.models.paper import GeoATF
from geoatf.output import output_file

FORMAT = 1
NETWORKS: dict[str, type[Network]] = {network.name: network for network in (Flow, GeoATF)}
_SHIPPED = Path(__file__).parents[1] / "weights"
_MANIFEST, _WEIGHTS = "model.json", "weights.safetensors"
_ID_DIGITS = 12


class _Version(msgspec.Struct):
    format: int


class _Manifest(_Version):
    model: str
    config: dict[str, Any]
    sha256: str
    training: dict[str, Any] = {}


def replace_file(path: Path, content: bytes) -> None:
    """Write so that a crash leaves the old file or the new one."""
    with output_file(path) as file:
        file.write(content)


def save(network: Network, folder: Path, training: dict[str, Any]) -> None:
    """`training` says how the weights came about. It is for people: loading ignores it."""
    weights = safetensors.save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()})
    config = msgspec.to_builtins(network.config)
    manifest = _Manifest(FORMAT, network.name, config, hashlib.sha256(weights).hexdigest(), training)
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / _WEIGHTS, weights)
    replace_file(folder / _MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def load(model: str | Path, networks: Mapping[str, type[Network]] = NETWORKS) -> tuple[Network, str]:
    """The network of a shipped model's name or of a folder, and its `model_id`."""
    folder = _SHIPPED / model if model in NETWORKS else Path(model)
    if not (folder / _MANIFEST).is_file():
        names = ", ".join([*NETWORKS, "dead-reckoning"])
        raise GeoATFError(f"no model {str(model)!r}: give one of {names}, or a folder that holds {_MANIFEST}")
    try:
        text = (folder / _MANIFEST).read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise GeoATFError(f"{folder} has format {version}, newer than this release's {FORMAT}; upgrade geoatf")
        manifest = msgspec.json.decode(text, type=_Manifest)
        if manifest.model not in networks:
            raise GeoATFError(f"{folder} holds a {manifest.model!r} model, which this release cannot serve")
        weights = (folder / _WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != manifest.sha256:
            raise ValueError(f"{_WEIGHTS} does not match the checksum in {_MANIFEST}")
        kind = networks[manifest.model]
        network = kind(msgspec.convert(manifest.config, kind.Config))
        network.load_state_dict(safetensors.load(weights))
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise GeoATFError(f"the model in {folder} is damaged: {' '.join(str(error).split())[:300]}") from error
    return network.eval(), manifest.sha256[:_ID_DIGITS]
