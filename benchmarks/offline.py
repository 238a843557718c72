"""Benchmarks that need no broker."""

import itertools
from unittest import mock

import numpy as np
from pyModeS import PipeDecoder

import geoatf
from benchmarks import plain
from benchmarks.load import Load
from benchmarks.table import cpu_s, row
from geoatf.ingest import lines
from geoatf.ingest.order import join
from geoatf.models import folder
from geoatf.models.loading import open_model
from geoatf.models.preparer import Preparer
from geoatf_stream.cli.main import build
from tests.support.recordings import hexes

WARM_S = 240  # after this every track has a whole history


def command(*arguments, forecaster):
    """Runs `geoatf` in this process, on a forecaster that is already warm."""
    with mock.patch("geoatf_stream.cli.forecast.Forecaster", return_value=forecaster):
        build()(["--log-level", "error", *map(str, arguments)], standalone_mode=False)


def forecast(recording, scratch):
    """`geoatf forecast` from a file of frames to a file of JSON, beside decoders that are handed hex strings."""
    import rs1090

    load = Load(recording, 1000)
    batches = list(load.frames(WARM_S + 300))
    warm, timed = join(batches[:WARM_S]), join(batches[WARM_S:])
    (scratch / "frames.csv").write_bytes(lines.encode(timed))
    (scratch / "few.csv").write_bytes(lines.encode(timed[:1000]))
    command(
        "forecast", scratch / "few.csv", "-o", scratch / "out.jsonl", forecaster=geoatf.Forecaster("dead-reckoning")
    )
    texts, times_s, decoder = hexes(timed), (timed["time_ms"] / 1000).tolist(), PipeDecoder()

    def with_pymodes():
        for text, time_s in zip(texts, times_s, strict=True):
            decoder.decode(text, timestamp=time_s)

    def with_rs1090():  # in pieces, so that it is not charged for collecting a million dicts
        for first in range(0, len(texts), 50_000):
            rs1090.decode(texts[first : first + 50_000], times_s[first : first + 50_000])

    peers = {"rs1090": len(timed) / cpu_s(with_rs1090), "PipeDecoder": len(timed) / cpu_s(with_pymodes)}
    for model in ("geoatf-flow", "geoatf"):
        forecaster = load.forecaster(model)
        forecaster.track(warm)
        arguments = "forecast", scratch / "frames.csv", "-o", scratch / "out.jsonl"
        rate = len(timed) / cpu_s(lambda: command(*arguments, forecaster=forecaster))  # noqa: B023
        for peer, theirs in peers.items():
            row(f"`geoatf forecast --model {model}`, frames per CPU-second", rate, peer, theirs)


def models(recording, scratch):
    """Trails to forecasts, and the paper's network alone."""
    load = Load(recording, 1000)
    trails = geoatf.Forecaster("dead-reckoning").track(join(list(load.frames(WARM_S + 120))))[-8000:]
    flow, paper = (len(trails) / cpu_s(load.forecaster(model).predict, trails) for model in ("geoatf-flow", "geoatf"))
    row("`geoatf-flow` with its look-up, forecasts per CPU-second", flow, "`geoatf`", paper)

    network, plain_model = folder.load("geoatf")[0], plain.plain_model()
    inputs = Preparer(network).prepare(trails[:2048]).inputs
    runner, count = open_model("geoatf", "cpu").run, len(inputs[0])
    # In turns, so that a busy neighbour slows both.
    rates = count / np.median([(cpu_s(runner, inputs), cpu_s(plain_model, *inputs)) for _ in range(9)], 0)
    row("The paper's network, windows per CPU-second", rates[0], "plain eager", rates[1])
    row(
        "Its largest difference from plain eager, m",
        np.linalg.norm(runner(inputs) - plain_model(*inputs), axis=-1).max(),
    )


def scale(recording, scratch):
    """Lines to JSON in batches of 20,000 frames, with each aircraft's six hours in flow memory."""
    costs_us = {}
    for aircraft in (500, 5_000, 50_000):
        load = Load(recording, aircraft)
        forecaster, frames = load.forecaster(), load.frames(WARM_S + max(6, 300_000 // aircraft))
        for batch in itertools.islice(frames, WARM_S):
            forecaster.track(batch)
        timed = join(list(frames))
        records = [lines.encode(timed[first : first + 20_000]) for first in range(0, len(timed), 20_000)]
        stages, count = dict.fromkeys(("parse", "track", "predict", "encode"), 0.0), 0
        for record in records:
            steps = lambda data: geoatf.parse([data]), forecaster.track, forecaster.predict, geoatf.Forecasts.to_json
            results = [record]
            for stage, step in zip(stages, steps, strict=True):
                stages[stage] += cpu_s(lambda: results.append(step(results[-1])))  # noqa: B023
            count += len(results[-1])
        costs_us[aircraft] = 1e6 * sum(stages.values()) / count
        parts = ", ".join(f"{stage} {1e6 * seconds / count:.0f}" for stage, seconds in stages.items())
        row(f"{aircraft:,} aircraft, CPU µs per forecast ({parts})", costs_us[aircraft])
    row("The dearest of those, µs", max(costs_us.values()), "the cheapest", min(costs_us.values()))
