"""Times the shipped networks from NumPy arrays in to NumPy arrays out: eager, `torch.compile`, and as served.

    python -m benchmarks.runner [--device auto|cpu|cuda] [--compile SIZE]... [SIZE...]

As served is CUDA graphs on a GPU, and the exported graph on a CPU. The inputs are those of simulated traffic.
"""

import argparse
import statistics
import time

import numpy as np
import torch

from geoatf import Forecaster
from geoatf.ingest.order import join
from geoatf.models import folder
from geoatf.models.loading import open_model
from geoatf.models.preparer import Preparer
from geoatf.models.runner import choose_device
from geoatf.simulator import simulate

SIZES = [1, 8, 128, 1024, 20_000]
_SECONDS = 0.5


def median_ms(function, inputs):
    times_s = []
    for _ in range(3):  # `torch.compile` compiles, warms up and records its own graph
        function(inputs)
    while len(times_s) < 3 or sum(times_s) < _SECONDS:
        started_s = time.perf_counter()
        function(inputs)
        times_s.append(time.perf_counter() - started_s)
    return 1000 * statistics.median(times_s)


def through(network, device):
    @torch.inference_mode()
    def call(inputs):
        return network(*(torch.from_numpy(array).to(device) for array in inputs)).cpu().numpy()

    return call


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--model", action="append", help="a name or a folder; unless given, both shipped models")
    parser.add_argument("--compile", type=int, action="append", default=[], help="a size to time torch.compile at")
    options = parser.parse_args(arguments)
    device = choose_device(options.device)
    torch.set_num_threads(1)
    trails = Forecaster("dead-reckoning").track(join(list(simulate(100, 600, batch_s=600))))
    print(f"torch {torch.__version__} on {torch.cuda.get_device_name() if device.type == 'cuda' else 'one CPU core'}\n")
    print("| Model | Windows | Eager, ms | Compiled, ms | Served, ms | Eager / served | Compiled / served |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for model in options.model or folder.NETWORKS:
        network, served = folder.load(model)[0].to(device), open_model(model, device.type)
        windows = Preparer(network).prepare(trails).inputs
        for size in options.sizes:
            inputs = tuple(array[np.arange(size) % len(array)] for array in windows)
            eager_ms, served_ms = median_ms(through(network, device), inputs), median_ms(served.run, inputs)
            compiled_ms = np.nan
            if size in options.compile:
                compiled = torch.compile(network, mode="reduce-overhead", dynamic=False)
                compiled_ms = median_ms(through(compiled, device), inputs)
            figures = eager_ms, compiled_ms, served_ms, eager_ms / served_ms, compiled_ms / served_ms
            cells = ("" if np.isnan(figure) else f"{figure:.2f}" for figure in figures)
            print(f"| {network.name} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
