"""Opens a model for serving, in the quickest way that its folder and the machine allow."""

import ctypes
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.models.manifest import GRAPH, WEIGHTS, locate, read_checked, read_manifest
from geoatf.models.names import DEAD_RECKONING, own_class
from geoatf.models.preparer import Features, Inputs, example_inputs

_FEATURES_OF_GRAPHS = {"geoatf-flow": "geoatf.models.flow_inputs", "geoatf": "geoatf.models.paper_inputs"}
_CPU_BATCH = 256  # of trails: their windows, passes and features then stay in the cache


class Model(NamedTuple):
    name: str
    model_id: str
    features: Features
    run: Callable[[Inputs], NDArray[np.float32]]
    batch: int = _CPU_BATCH


def _has_gpu_driver() -> bool:
    """Without one there is no need to ask torch, which takes seconds and 500 MB to import."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _need_torch(what: str) -> None:
    if not find_spec("torch"):
        raise GeoATFError(f"{what} needs PyTorch, which is not installed: pip install torch")


def _uses_gpu(device: str) -> bool:
    if device == "cpu" or (device == "auto" and not (_has_gpu_driver() and find_spec("torch"))):
        return False
    _need_torch(f"--device {device}")
    from geoatf.models.runner import choose_device

    return choose_device(device).type == "cuda"


def _from_graph(folder: Path) -> Model | None:
    manifest = read_manifest(folder)
    if manifest.graph is None or manifest.model not in _FEATURES_OF_GRAPHS:
        return None
    from geoatf.models.graph_runner import GraphRunner

    read_checked(folder, WEIGHTS, manifest.sha256)  # a folder is damaged or not, whichever device opens it
    runner = GraphRunner(read_checked(folder, GRAPH, manifest.graph.sha256), manifest.graph.batch)
    return Model(manifest.model, manifest.model_id, import_module(_FEATURES_OF_GRAPHS[manifest.model]), runner)


def open_model(model: str | Path, device: str) -> Model | None:
    """None for dead reckoning."""
    if model == DEAD_RECKONING:
        if device != "auto":
            _uses_gpu(device)  # a device that was asked for must be there, whatever the model
        return None
    on_gpu = _uses_gpu(device)
    if not (on_gpu or own_class(model)) and (exported := _from_graph(locate(model))):
        return exported
    _need_torch(f"the model {model}, which has no exported graph,")
    from geoatf.models import folder, runner

    network, model_id = folder.load(model)
    if not on_gpu:
        return Model(network.name, model_id, network, runner.CpuRunner(network))
    run = runner.CudaRunner(network, example_inputs(network))
    return Model(network.name, model_id, network, run, runner.CUDA_BUCKETS[-1])
