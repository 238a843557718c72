"""Prints the tables of docs/accuracy.md.

    python -m benchmarks.accuracy SHARED [--model NAME|DIR] [headline] [paper] [details]

SHARED holds `data/tracks`, `data/routes` and `tools/score.py`, an outside scorer that shares no code with GeoATF.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from geoatf import Forecaster
from geoatf_lab.data import recordings
from geoatf_lab.evaluate import evaluation
from tests.support.command import geoatf

TEST_FROM_S = {
    "tracks/paris": 1633615800,
    "tracks/helsinki": 1767697200,
    "tracks/switzerland": 1533142800,
    "tracks/southwest-france": 0,
    "tracks/japan": 0,
    "routes/guangzhou-wuhan": 1717891200,
}
LIGHT = ("light-aircraft", "toulouse-low", "monterey", "butler")
_TRAINING_SEED = 2021


def table(title, rows, names=TEST_FROM_S):
    print(f"\n| {title} | {' | '.join(Path(name).name for name in names)} |\n|---|{'---:|' * len(names)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def joined(values, form):
    return " / ".join(format(value, form) for value in values)


def outside_scores(shared, model):
    for name, after_s in TEST_FROM_S.items():
        tracks = shared / f"data/{name}.parquet"
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as output:
            geoatf("forecast", tracks, "--model", model, "-o", output.name)
            scorer = [sys.executable, shared / "tools/score.py", output.name, tracks, "--after", str(after_s), "--json"]
            yield json.loads(subprocess.check_output(scorer))


def errors(model, scores):
    keys = {f"MDE at {horizon_s} s, km": (f"mde_{horizon_s}s", ".3f") for horizon_s in (240, 120, 60, 15)}
    rows = {
        title: [
            f"{joined((s['forecast'][key], s['dead_reckoning'][key]), form)} ({s['ratio'][key]:.2f})" for s in scores
        ]
        for title, (key, form) in (keys | {"Altitude error, m": ("alt_mae_m", ".0f")}).items()
    }
    table(f"`{model}` / dead reckoning", rows)


def paper(shared, _):
    errors("geoatf", list(outside_scores(shared, "geoatf")))


def headline(shared, model):
    scores = list(outside_scores(shared, model))
    errors(model, scores)
    rows = {"Paths in a forecast": [f"{score['paths']:.1f}" for score in scores]}
    for key, title in (("best_of", "The closest, over `path`"), ("energy", "Energy score, over `path`")):
        rows[title] = [f"{score[key]['km'] / score['forecast']['mde_240s']:.2f}" for score in scores]
    rows["Probability said / came true, %"] = [
        ", ".join(f"{100 * said:.0f}/{100 * true:.0f}" for _, said, true in score["closest"]) for score in scores
    ]
    table("Five paths", rows)
    inside = {
        axis: [joined(100 * np.array(s["inside_bound90"][axis]), ".0f") for s in scores] for axis in evaluation.AXES
    }
    table("Inside, %", inside)
    counts = ("scored", "share_of_due", "share_with_bounds", "first_forecast_s")
    table("Forecasts", {key: [f"{score[key]:,}" for score in scores] for key in counts})


def ratios(groups, group="middle"):
    return [joined((g[group]["mde_km"][240]["ratio"], g[group]["alt_mae_m"]["ratio"]), ".2f") for g in groups]


def coverage(groups, group="middle"):
    shares = [[100 * x for axes in g[group]["bound90_inside"].values() for x in axes.values()] for g in groups]
    return [f"{min(values):.0f}-{max(values):.0f}" for values in shares]


def details(shared, model):
    def figures(sources, part=recordings.Part.TEST, withheld=(), **options):
        return [
            evaluation.evaluate(Forecaster(model, **options), evaluation.without(each, withheld), part, _TRAINING_SEED)
            for each in sources
        ]

    sources = [recordings.load(str(shared / f"data/{name}.parquet"), at) for name, at in TEST_FROM_S.items()]
    whole = figures(sources)
    medians = [g["middle"]["bound90_median"][240] for g in whole]
    rows = {"Median bound at 240 s, along / cross / altitude, m": [joined(m.values(), ".0f") for m in medians]}
    for group in ("first 240 s", "last 240 s"):
        rows[f"The {group}"], rows[f"Inside in the {group}, %"] = ratios(whole, group), coverage(whole, group)
    rows["Everything given"] = ratios(whole)
    for title, memory_s in (("No memory", 0), ("30 minutes of memory", 1800), ("A day of memory", 86_400)):
        rows[title] = ratios(figures(sources, memory_s=memory_s))
    rows["No velocity or selected altitude"] = ratios(figures(sources, withheld=evaluation.INPUTS))
    table("", rows)

    sources = [recordings.load(str(shared / f"data/tracks/{name}.parquet")) for name in LIGHT]
    light = figures(sources, recordings.Part.VALIDATION)
    pairs = [(g["middle"]["mde_km"][240], g["middle"]) for g in light]
    rows = {
        "Forecasts": [f"{middle['forecasts']:,}" for _, middle in pairs],
        "MDE at 240 s, km": [
            f"{joined((e['model'], e['dead_reckoning']), '.2f')} ({e['ratio']:.2f})" for e, _ in pairs
        ],
        "The closest of five, km": [f"{middle['best_of_km']['model']:.2f}" for _, middle in pairs],
        "Inside, %": coverage(light),
    }
    table("Model / dead reckoning", rows, LIGHT)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (headline, paper, details)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--model", default="geoatf-flow")
    options = parser.parse_intermixed_args()
    for name in options.parts or parts:
        parts[name](options.shared, options.model)
