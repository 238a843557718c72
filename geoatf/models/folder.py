"""Networks into model folders and out of them."""

import hashlib
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError
from safetensors import torch as safetensors

from geoatf.errors import GeoATFError
from geoatf.models import export
from geoatf.models.flow import Flow
from geoatf.models.flow_v1.network import FlowV1
from geoatf.models.manifest import (
    FORMAT,
    GRAPH,
    ID_DIGITS,
    MANIFEST,
    SHIPPED,
    WEIGHTS,
    Graph,
    Manifest,
    blaming,
    locate,
    read_checked,
    read_manifest,
)
from geoatf.models.names import own_class
from geoatf.models.network import Network
from geoatf.models.paper import GeoATF
from geoatf.output import output_file

NETWORKS: dict[str, type[Network]] = {network.name: network for network in (Flow, GeoATF)}


def replace_file(path: Path, content: bytes) -> None:
    with output_file(path) as file:
        file.write(content)


def _weights(network: Network) -> bytes:
    return safetensors.save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()})


def save(network: Network, folder: Path, training: dict[str, Any], *, with_graph: bool = False) -> None:
    """`training` says how the weights came about. It is for people: loading ignores it."""
    weights, version = _weights(network), 1 if isinstance(network, FlowV1) else FORMAT
    config = msgspec.to_builtins(network.config)
    manifest = Manifest(version, network.name, config, hashlib.sha256(weights).hexdigest(), training=training)
    folder.mkdir(parents=True, exist_ok=True)
    replace_file(folder / WEIGHTS, weights)
    if with_graph and type(network) in NETWORKS.values():
        replace_file(folder / GRAPH, graph := export.to_onnx(network))
        manifest.graph = Graph(hashlib.sha256(graph).hexdigest(), network.cpu_batch)
    replace_file(folder / MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def import_network(name: str) -> type[Network]:
    """The class that `package.module:Class` names."""
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise GeoATFError(f"cannot import {name}: {error}. Install its package, or put it on PYTHONPATH") from None
    if not (isinstance(kind, type) and issubclass(kind, Network) and hasattr(kind, "name") and hasattr(kind, "Config")):
        raise GeoATFError(f"{name} must be a subclass of geoatf.Network with a `name` and a `Config`")
    if kind.name in SHIPPED and kind not in NETWORKS.values():
        raise GeoATFError(f"{name} needs a `name` of its own, so that its forecasts are not taken for {kind.name}'s")
    return kind


def load(model: str | Path, networks: Mapping[str, type[Network]] = NETWORKS) -> tuple[Network, str]:
    """A network and its `model_id`: from a shipped model's name, a folder, or `package.module:Class[@FOLDER]`."""
    if own := own_class(model):
        kind = import_network(own.name)
        if own.folder is None:  # the class brings its own weights, or has none
            network = kind(kind.Config()).eval()
            return network, hashlib.sha256(_weights(network)).hexdigest()[:ID_DIGITS]
        model, networks = own.folder, {kind.name: kind}
    folder = locate(model)
    manifest = read_manifest(folder)
    if manifest.model not in networks:
        raise GeoATFError(
            f"{folder} holds a {manifest.model!r} model; give its class, as package.module:Class@{folder}"
        )
    kind = FlowV1 if (manifest.format, manifest.model) == (1, FlowV1.name) else networks[manifest.model]
    with blaming(folder, RuntimeError, SafetensorError):
        network = kind(msgspec.convert(manifest.config, kind.Config))
        network.load_state_dict(safetensors.load(read_checked(folder, WEIGHTS, manifest.sha256)))
    return network.eval(), manifest.model_id
