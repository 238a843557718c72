"""Reads a model folder without torch: `model.json`, and the files whose checksums it holds.

`weights.safetensors` is the model. `graph.onnx`, if there is one, is the same network as ONNX Runtime runs it.
Neither can hold code.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from geoatf.errors import GeoATFError

FORMAT = 2  # in format 1 there was no graph, and `geoatf-flow` was the network of `flow_v1`
SHIPPED = ("geoatf-flow", "geoatf")
MANIFEST, WEIGHTS, GRAPH = "model.json", "weights.safetensors", "graph.onnx"
ID_DIGITS = 12


class _Version(msgspec.Struct):
    format: int


class Graph(msgspec.Struct):
    sha256: str
    batch: int  # the most windows that it is worth giving at once


class Manifest(_Version):
    model: str
    config: dict[str, Any]
    sha256: str
    graph: Graph | None = None
    training: dict[str, Any] = {}

    @property
    def model_id(self) -> str:
        return self.sha256[:ID_DIGITS]


def locate(model: str | Path) -> Path:
    folder = Path(__file__).parents[1] / "weights" / model if model in SHIPPED else Path(model)
    if not (folder / MANIFEST).is_file():
        raise GeoATFError(
            f"no model {str(model)!r}: give one of {', '.join(SHIPPED)}, dead-reckoning, "
            f"a folder that holds {MANIFEST}, or package.module:Class"
        )
    return folder


@contextmanager
def blaming(folder: Path, *errors: type[Exception]) -> Iterator[None]:
    expected: tuple[type[Exception], ...] = (OSError, ValueError, *errors)
    try:
        yield
    except expected as error:
        raise GeoATFError(f"the model in {folder} is damaged: {' '.join(str(error).split())[:300]}") from error


def read_manifest(folder: Path) -> Manifest:
    with blaming(folder):
        text = (folder / MANIFEST).read_bytes()
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise GeoATFError(f"{folder} has format {version}, newer than this release's {FORMAT}; upgrade geoatf")
        return msgspec.json.decode(text, type=Manifest)


def read_checked(folder: Path, name: str, sha256: str) -> bytes:
    with blaming(folder):
        content = (folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != sha256:
            raise ValueError(f"{name} does not match the checksum in {MANIFEST}")
    return content
