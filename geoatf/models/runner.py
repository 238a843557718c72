"""Runs a network on batches of any size, through fixed buffers. On a GPU each bucket is a CUDA graph."""

from bisect import bisect_left

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geoatf.errors import GeoATFError
from geoatf.models.network import Inputs, Network

CUDA_BUCKETS = (1, 8, 32, 128, 512, 1024, 2048, 4096)
# Padding costs a CPU as much as real rows do, so its buckets lie close together.
_CPU_BUCKETS = (*range(1, 16), *range(16, 64, 4), *range(64, 1025, 16))
_WARM_UPS = 3


def choose_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise GeoATFError(f"the device must be auto, cpu or cuda, not {name!r}")
    if name != "cpu" and torch.cuda.is_available():
        torch.backends.cudnn.allow_tf32 = False  # its default would round a position by hundreds of metres
        return torch.device("cuda")
    if name == "cuda":
        raise GeoATFError("the device is cuda, but PyTorch finds no GPU; use auto or cpu")
    return torch.device("cpu")


class Runner:
    """Call it from the thread that made it. `example` is any input; its first row pads short batches."""

    def __init__(self, network: Network, example: Inputs, device: torch.device) -> None:
        self._network = network.eval().requires_grad_(False).to(device)
        self._cuda = device.type == "cuda"
        self.buckets = CUDA_BUCKETS if self._cuda else tuple(size for size in _CPU_BUCKETS if size <= network.cpu_batch)
        self._host = [torch.from_numpy(np.repeat(array[:1], self.buckets[-1], axis=0)) for array in example]
        if self._cuda:
            self._host = [buffer.pin_memory() for buffer in self._host]
        self._staging = [buffer.numpy() for buffer in self._host]
        self._inputs = [buffer.to(device) for buffer in self._host]  # on a CPU, the same memory
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        with torch.inference_mode():
            shape = (self.buckets[-1], *self._forward(1).shape[1:])
            self._output = torch.empty(shape, pin_memory=self._cuda)
            if self._cuda:
                self._capture()

    def _forward(self, bucket: int) -> Tensor:
        output: Tensor = self._network(*(buffer[:bucket] for buffer in self._inputs))
        return output

    def _capture(self) -> None:
        """Largest bucket first, so that the others fit in its memory pool."""
        pool, side = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        for bucket in reversed(self.buckets):
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                for _ in range(_WARM_UPS):
                    self._forward(bucket)
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool):
                self._graphs[bucket] = graph, self._forward(bucket)

    def _run(self, rows: int) -> Tensor:
        bucket = self.buckets[bisect_left(self.buckets, rows)]
        if not self._cuda:
            return self._forward(bucket)[:rows]
        for on_gpu, on_host in zip(self._inputs, self._host, strict=True):
            on_gpu[:rows].copy_(on_host[:rows], non_blocking=True)
        graph, output = self._graphs[bucket]
        graph.replay()
        # The graphs share a pool, so the next replay may overwrite this output.
        self._output[:rows].copy_(output[:rows], non_blocking=True)
        torch.cuda.current_stream().synchronize()
        return self._output[:rows]

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        count, most = len(inputs[0]), self.buckets[-1]
        result = np.empty((count, *self._output.shape[1:]), np.float32)
        with torch.inference_mode():
            for first in range(0, count, most):
                rows = min(most, count - first)
                for buffer, array in zip(self._staging, inputs, strict=True):
                    buffer[:rows] = array[first : first + rows]
                result[first : first + rows] = self._run(rows).numpy()
        return result
