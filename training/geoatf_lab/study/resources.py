"""Size, memory and speed of a forward pass, at the paper's batch of 128 in float32."""

import os
import time
from typing import NamedTuple

import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from geoatf.models.network import Network
from geoatf.models.preparer import example_inputs

BATCH = 128
_LEAST_S = 0.2


class Footprint(NamedTuple):
    parameters: int
    memory_mb: float  # the peak above the model and its inputs
    windows_per_s: float  # a CPU-second, or a second on a GPU


def _peak_bytes(network: Network, inputs: list[torch.Tensor]) -> int:
    if inputs[0].is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        network(*inputs)
        return torch.cuda.max_memory_allocated() - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler announces itself on stderr
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True, acc_events=True) as profiler:
        network(*inputs)
    assert profiler.profiler is not None
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    return int(np.cumsum([event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]).max())


@torch.no_grad()
def measure(network: Network, device: torch.device) -> Footprint:
    inputs = [torch.from_numpy(array.repeat(BATCH, 0)).to(device) for array in example_inputs(network)]
    clock = time.process_time if device.type == "cpu" else time.perf_counter
    network.to(device)(*inputs)
    passes_s: list[float] = []
    while sum(passes_s) < _LEAST_S:
        started_s = clock()
        network(*inputs).cpu()
        passes_s.append(clock() - started_s)
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return Footprint(parameters, _peak_bytes(network, inputs) / 2**20, BATCH / float(np.median(passes_s)))
