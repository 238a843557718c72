"""Prints the tables of docs/accuracy.md and draws its curve.

    python -m benchmarks.accuracy SHARED [--unseen MODEL_FOLDER] [--plot PNG]

SHARED holds `data/tracks/*.parquet` and `tools/score.py`, an outside scorer that shares no code with GeoATF.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from geoatf import Forecaster
from geoatf.memory import layout
from geoatf.memory.flow import FlowMemory
from geoatf.scoring.calibration import Calibration
from geoatf.units import STEPS
from geoatf_lab.data import recordings
from geoatf_lab.evaluate import evaluation
from tests.support.command import geoatf

TEST_FROM_S = {
    "paris": 1633615800,
    "helsinki": 1767697200,
    "switzerland": 1533142800,
    "southwest-france": 0,
    "japan": 0,
}
MINUTES = (0, 10, 30, 60, 120, 360, 1440)


def table(title, rows):
    print(f"\n| {title} | {' | '.join(TEST_FROM_S)} |\n|---|{'---:|' * len(TEST_FROM_S)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def joined(values, form):
    return " / ".join(format(value, form) for value in values)


def outside_scores(shared, model):
    for name, after_s in TEST_FROM_S.items():
        tracks = shared / f"data/tracks/{name}.parquet"
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as output:
            geoatf("forecast", tracks, "--model", model, "-o", output.name)
            scorer = [sys.executable, shared / "tools/score.py", output.name, tracks, "--after", str(after_s), "--json"]
            yield json.loads(subprocess.check_output(scorer))


def headline(shared):
    flow, paper = (list(outside_scores(shared, model)) for model in ("geoatf-flow", "geoatf"))
    systems = {
        "dead reckoning": (flow, "dead_reckoning"),
        "`geoatf`": (paper, "forecast"),
        "`geoatf-flow`": (flow, "forecast"),
    }
    for key, title, form in [(f"mde_{s}s", f"MDE at {s} s, km", ".3f") for s in (15, 60, 120, 240)] + [
        ("alt_mae_m", "Altitude error, m", ".0f")
    ]:
        rows = {name: [format(score[row][key], form) for score in scores] for name, (scores, row) in systems.items()}
        for name, scores in (("`geoatf`", paper), ("`geoatf-flow`", flow)):
            rows[name] = [f"{cell} ({score['ratio'][key]:.2f})" for cell, score in zip(rows[name], scores, strict=True)]
        if key == "mde_240s":
            ratios = (ours["forecast"][key] / theirs["forecast"][key] for ours, theirs in zip(flow, paper, strict=True))
            rows["`geoatf-flow` over `geoatf`"] = [f"{ratio:.2f}" for ratio in ratios]
        table(title, rows)
    rows = {axis: [joined(100 * np.array(s["inside_bound90"][axis]), ".0f") for s in flow] for axis in evaluation.AXES}
    table("Inside, %", rows)
    table(
        "Forecasts",
        {key: [f"{score[key]:,}" for score in flow] for key in ("scored", "share_of_due", "share_with_bounds")},
    )


def figures(sources, model="geoatf-flow", withheld=(), **options):
    return [
        evaluation.evaluate(Forecaster(model, **options), evaluation.without(source, withheld), recordings.Part.TEST, 0)
        for source in sources
    ]


def ratios(groups, group="middle"):
    return [joined((g[group]["mde_km"][240]["ratio"], g[group]["alt_mae_m"]["ratio"]), ".2f") for g in groups]


def coverage(groups, group="middle"):
    shares = [[100 * x for axes in g[group]["bound90_inside"].values() for x in axes.values()] for g in groups]
    return [f"{min(values):.0f}-{max(values):.0f}" for values in shares]


def hiding(which):
    """Hides from the network the passes that `which` picks."""
    observe = FlowMemory.observe

    def changed(*arguments):
        passes = observe(*arguments)
        passes[which(passes)] = 0
        return passes

    return mock.patch.object(FlowMemory, "observe", changed)


def details(sources):
    whole = figures(sources)
    medians = [g["middle"]["bound90_median"].values() for g in whole]
    table(
        "Median bound, m", {axis: [joined((m[axis] for m in ms), ".0f") for ms in medians] for axis in evaluation.AXES}
    )
    rows = {}
    for group in ("first 240 s", "last 240 s"):
        errors = [g[group]["mde_km"][240] for g in whole]
        rows[f"{group}, MDE km, model / dead reckoning"] = [
            joined((e["model"], e["dead_reckoning"]), ".2f") for e in errors
        ]
        rows[f"{group}, ratios"], rows[f"{group}, inside, %"] = ratios(whole, group), coverage(whole, group)
    table("Ends of a track", rows)

    rows = {"Nothing": ratios(whole), "Flow memory": ratios(figures(sources, memory_s=0))}
    with hiding(lambda passes: np.s_[:, layout.NEAR_PASSES :]):
        rows["The search from two minutes ahead"] = ratios(figures(sources))
    with hiding(lambda passes: passes[:, :, layout.TIMING, 1] < STEPS):
        rows["Passes under way or cut short"] = ratios(figures(sources))
    for name in evaluation.INPUTS:
        rows[f"The {name.replace('-', ' ')}"] = ratios(figures(sources, withheld=[name]))
    rows["Memory, velocity and selected altitude"] = ratios(figures(sources, withheld=evaluation.INPUTS, memory_s=0))
    table("Left out", rows)
    with mock.patch.object(Calibration, "rescale"):
        table("Inside, %", {"As served": coverage(whole), "Without live calibration": coverage(figures(sources))})


def draw(sources, unseen, path):
    from matplotlib.figure import Figure

    curves = {source.name.removesuffix(".parquet"): ("geoatf-flow", source) for source in sources[:3]}
    if unseen:
        curves["helsinki, left out of training"] = unseen, sources[1]
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for label, (model, source) in curves.items():
        groups = [figures([source], model, memory_s=60 * minutes)[0] for minutes in MINUTES]
        axes.plot(
            [g["middle"]["mde_km"][240]["ratio"] for g in groups], "o--" if model == unseen else "o-", label=label
        )
        by_minutes = dict(zip(MINUTES, ratios(groups), strict=True))
        print(f"\n{label}, by minutes of memory: {by_minutes}, inside {coverage(groups)[-1]}")
    axes.set_xticks(range(len(MINUTES)), map(str, MINUTES))
    axes.set(xlabel="Minutes of memory, at most", ylabel="240 s MDE over dead reckoning's", ylim=(0.3, 1))
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--unseen", help="a model that was trained without helsinki")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    headline(options.shared)
    sources = [
        recordings.load(str(options.shared / f"data/tracks/{name}.parquet"), at) for name, at in TEST_FROM_S.items()
    ]
    details(sources)
    if options.plot:
        draw(sources, options.unseen, options.plot)
