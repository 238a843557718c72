"""Benchmarks that need no broker, each beside another install of GeoATF or a decoder.

python -m benchmarks.offline RECORDING OTHER/bin/python [BENCHMARK...]
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import geoatf
from benchmarks.load import Load
from benchmarks.table import HEAD, cpu_s, row
from geoatf.ingest import lines
from geoatf.ingest.order import join
from geoatf.reports import from_states
from geoatf.simulator.broadcast import START_S
from tests.support import recordings as write
from tests.support.broker import free_port
from tests.support.command import environment

WARM_S = 240  # after this every track has a whole history
_FRAMES = 2_000_000
_ROUNDS = 3  # in turns, so that a busy neighbour slows both
# Run by a small parent, since a child starts with its parent's peak memory
_MEASURE = """import resource, subprocess, sys, time
started_s = time.monotonic()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, time.monotonic() - started_s])"""


def _histories(load):
    """State vectors up to `WARM_S`, which are far fewer than the frames would be."""
    step, place = np.divmod(np.arange(WARM_S // 5 * load.aircraft), load.aircraft)
    time_s = 5.0 * step + 5 * place / load.aircraft
    columns = dict(zip(("lat", "lon", "alt_m"), load.position(place, time_s).T, strict=True))
    columns |= zip(("speed_mps", "track_deg", "vertical_rate_mps"), load.velocity(place, time_s).T, strict=True)
    return from_states(Counter(), time_s=START_S + time_s, address=load.address(place, time_s), **columns)


def _write_load(load, folder):
    """Gives the frames that are timed."""
    for number, lap in enumerate(load.history()):
        np.save(folder / f"lap-{number:03}.npy", lap)
    (folder / "histories.jsonl").write_bytes(lines.encode(_histories(load)))
    timed_s = min(_FRAMES // (5 * load.aircraft), 600)
    seconds = [batch for second, batch in enumerate(load.frames(WARM_S + 5 + timed_s + 6)) if second >= WARM_S]
    parts = {"before": join(seconds[:5]), "frames": join(seconds[5:-6]), "after": join(seconds[-6:])[:15_000]}
    for name, frames in parts.items():
        (folder / f"{name}.csv").write_bytes(lines.encode(frames))
    return parts["frames"]


def _probe(python, folder):
    command = [python, "-P", Path(__file__).with_name("probe.py"), folder, "geoatf-flow"]
    return json.loads(subprocess.check_output(command, cwd=folder, env=environment()))


def _dump1090_cpu_s(frames):
    """It decodes and tracks what is sent to its Beast port."""
    port, closed = free_port(), [(f"--net-{name}-port", "0") for name in ("ro", "ri", "sbs", "bo")]
    command = ["dump1090-mutability", "--net-only", "--quiet", "--net-bind-address", "127.0.0.1", "--net-bi-port", port]
    process = subprocess.Popen(
        [*map(str, command), *(word for pair in closed for word in pair)], stderr=subprocess.DEVNULL
    )
    time.sleep(1)
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(write.beast(frames))
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)  # it closes the connection when it has read everything
    process.terminate()
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def _decoders(frames, rate):
    """These only decode, or only track. The Python ones are handed hex strings in memory."""
    import rs1090

    texts, times_s = write.hexes(frames[:200_000]), (frames["time_ms"][:200_000] / 1000).tolist()
    pieces = [slice(first, first + 50_000) for first in range(0, len(texts), 50_000)]
    spent_s = sum(cpu_s(rs1090.decode, texts[piece], times_s[piece]) for piece in pieces)
    row("The same", rate, "rs1090", len(texts) / spent_s)
    clocked = frames[:500_000].copy()  # the writer counts a receiver's clock from its own start
    clocked["time_ms"] += 1000 * write.START_S - frames["time_ms"][0]
    row("The same", rate, "dump1090-mutability", len(clocked) / _dump1090_cpu_s(clocked))


def forecast(recording, other, scratch):
    """From a file of frames to a file of JSON, with six hours in flow memory."""
    for aircraft in (500, 20_000):
        frames = _write_load(Load(recording, aircraft), scratch)
        rounds = [[_probe(python, scratch) for python in (sys.executable, other)] for _ in range(_ROUNDS)]
        ours, theirs = (min(runs, key=lambda run: sum(run["spent_s"].values())) for runs in zip(*rounds, strict=True))
        rate, their_rate = (len(frames) / sum(run["spent_s"].values()) for run in (ours, theirs))
        row(f"{aircraft:,} aircraft, frames per CPU-second", rate, "the other", their_rate)
        if aircraft == 500:
            _decoders(frames, rate)
            row("A call that gives one forecast, ms", 1000 * ours["single_s"], "the other", 1000 * theirs["single_s"])
        for stage in ours["spent_s"]:
            cost_us, their_cost_us = (1e6 * run["spent_s"][stage] / run["forecasts"] for run in (ours, theirs))
            row(f"{aircraft:,} aircraft, µs a forecast to {stage}", cost_us, "the other", their_cost_us)


def start(recording, other, scratch):
    """`geoatf forecast` on five minutes of 17 aircraft: the first time after an install, and later."""
    (scratch / "few.csv").write_bytes(lines.encode(join(list(Load(recording, 17).frames(300)))))

    def run(python, turn):
        command = [Path(python).with_name("geoatf"), "--log-level", "error", "forecast", "few.csv", "-o", "out.jsonl"]
        variables = environment(NUMBA_CACHE_DIR=str(scratch / f"cache-{python == other}-{turn}"))
        printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *command], cwd=scratch, env=variables)
        return json.loads(printed)

    def medians():
        return np.median([[run(python, turn) for python in (sys.executable, other)] for turn in range(_ROUNDS)], 0)

    (first_spent_s, _, first_wait_s), (their_first_spent_s, _, their_first_wait_s) = medians()
    (spent_s, peak_mb, _), (their_spent_s, their_peak_mb, _) = medians()
    row("The first start, seconds", first_wait_s, "the other", their_first_wait_s)
    row("The first start, CPU-seconds", first_spent_s, "the other", their_first_spent_s)
    row("A small `geoatf forecast`, CPU-seconds", spent_s, "the other", their_spent_s)
    row("Its peak memory, MB", peak_mb, "the other", their_peak_mb)


def paper(recording, other, scratch):
    """The paper's network alone."""
    from benchmarks import plain
    from geoatf.models.loading import open_model
    from geoatf.models.preparer import Preparer

    trails = geoatf.Forecaster("dead-reckoning").track(join(list(Load(recording, 1000).frames(WARM_S + 60))))
    model, plain_model = open_model("geoatf", "cpu"), plain.plain_model()
    inputs = Preparer(model.features).prepare(trails[-2048:]).inputs
    rates = len(inputs[0]) / np.median([(cpu_s(model.run, inputs), cpu_s(plain_model, *inputs)) for _ in range(7)], 0)
    row("The paper's network, windows per CPU-second", rates[0], "plain eager", rates[1])
    difference_m = np.linalg.norm(model.run(inputs) - plain_model(*inputs), axis=-1).max()
    row("Its largest difference from plain eager, m", difference_m)


if __name__ == "__main__":
    benchmarks = {benchmark.__name__: benchmark for benchmark in (forecast, start, paper)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recording", type=Path, help="state vectors of many aircraft over at least 17 minutes")
    parser.add_argument("other", help="the Python of another install")
    parser.add_argument("benchmarks", nargs="*", help=f"any of {', '.join(benchmarks)}; all of them if none is named")
    options = parser.parse_args()
    print(HEAD)
    for name in options.benchmarks or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](options.recording, options.other, Path(scratch))
