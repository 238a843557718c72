"""Runs a torch network on batches of any size: as it is on a CPU, and as CUDA graphs on a GPU."""

import warnings
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geoatf.errors import GeoATFError
from geoatf.models.network import Inputs, Network

CUDA_BUCKETS = (1, 8, 32, 128, 512, 1024, 2048, 4096)
_WARM_UPS = 3


def _gpu_fault() -> str | None:
    """A GPU may be visible although this build of PyTorch has no kernels for it, so one is tried."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return f"PyTorch cannot run on this GPU ({str(error).splitlines()[0]})"
    return None


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise GeoATFError(f"the device must be auto, cpu or cuda, not {name!r}")
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (fault := _gpu_fault() if torch.cuda.is_available() else "PyTorch finds no GPU"):
        return torch.device("cuda")
    if name == "cuda":
        raise GeoATFError(f"the device is cuda, but {fault}; use auto or cpu")
    warnings.warn(f"{fault}, so the CPU is used", stacklevel=2)
    return torch.device("cpu")


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """cuDNN's default of TF32 would round a position by hundreds of metres."""
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


class CpuRunner:
    def __init__(self, network: Network) -> None:
        self._network = network.eval()

    @torch.inference_mode()
    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        batches = zip(*(torch.from_numpy(array).split(self._network.cpu_batch) for array in inputs), strict=True)
        return torch.cat([self._network(*batch) for batch in batches]).float().numpy()


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    output: Tensor


class CudaRunner:
    """A batch is padded to a bucket, each of which is a graph. `example` is any input; its first row is the padding."""

    @torch.inference_mode()
    def __init__(self, network: Network, example: Inputs) -> None:
        self._network = network.eval().cuda()
        self._inputs = [torch.from_numpy(np.repeat(array[:1], CUDA_BUCKETS[-1], 0)).cuda() for array in example]
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        self._captured: dict[int, _Captured] = {}
        for bucket in reversed(CUDA_BUCKETS):  # the largest first, so that the others fit in its memory
            rows, graph = [buffer[:bucket] for buffer in self._inputs], torch.cuda.CUDAGraph()
            torch.cuda.synchronize()
            with exact_convolutions(), torch.cuda.stream(stream):
                for _ in range(_WARM_UPS):
                    self._network(*rows)
                with torch.cuda.graph(graph, pool, stream):
                    self._captured[bucket] = _Captured(graph, self._network(*rows).float().contiguous())

    @torch.inference_mode()
    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        """Nothing waits until the end, so the host pins each piece while the GPU works on the one before."""
        count, most = len(inputs[0]), CUDA_BUCKETS[-1]
        result = torch.empty((count, *self._captured[most].output.shape[1:]), pin_memory=True)
        for first in range(0, count, most):
            rows = min(most, count - first)
            for buffer, array in zip(self._inputs, inputs, strict=True):
                buffer[:rows].copy_(torch.from_numpy(array[first : first + rows]).pin_memory(), non_blocking=True)
            graph, output = self._captured[CUDA_BUCKETS[bisect_left(CUDA_BUCKETS, rows)]]
            graph.replay()
            result[first : first + rows].copy_(output[:rows], non_blocking=True)
        torch.cuda.current_stream().synchronize()
        return result.numpy()
