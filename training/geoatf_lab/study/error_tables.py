"""The tables of errors. An MDE at a horizon is the mean over every step up to it."""

import numpy as np

from geoatf.units import STEP_S, STEPS, Floats
from geoatf_lab.evaluate.evaluation import HORIZONS
from geoatf_lab.study import statistics
from geoatf_lab.study.flights import Phase, flight_means
from geoatf_lab.study.run import Results, Scores
from geoatf_lab.study.systems import FLOW, GEOATF, RECKONING, SYSTEMS
from geoatf_lab.tables import Table

_BY_HORIZON = {f"{STEP_S * h} s": ".3f" for h in HORIZONS}
_SAMPLING_HORIZONS_S = (30, 60, 120, 180, 240)


def _mde_rows(results: Results, scores: Scores) -> list[list[object]]:
    return [[results.labels[name], *map(errors.mde_km, HORIZONS)] for name, errors in scores.items()]


def headline(results: Results) -> Table:
    papers = (" / ".join(f"{km:.3f}" for km in SYSTEMS[name].paper_mde_km) for name in results.scores)
    flow = f" `{FLOW}` is the shipped model: it had other training data, another budget and more inputs."
    return Table(
        "mde",
        "Mean distance error (Tables 4 and 7)",
        f"Kilometres, on {len(results.test):,} windows of {results.test.flights:,} test flights. The last column is "
        "the paper's result on its own data." + (flow if FLOW in results.scores else ""),
        {"System": "", **_BY_HORIZON, "The paper, on other data": ""},
        [[*row, paper] for row, paper in zip(_mde_rows(results, results.scores), papers, strict=True)],
    )


def coordinates(results: Results) -> Table:
    forms = {"lon, °": ".4f", "lat, °": ".4f", "alt, m": ".1f"}
    columns = {f"{metric} {name}": form for metric in ("MAE", "RMSE") for name, form in forms.items()}
    return Table(
        "coordinates",
        "Errors by coordinate (Tables 4 and 7)",
        "Over every step up to the horizon.",
        {"System": "", "Steps": "d", **columns, "MDE, km": ".4f"},
        [
            [results.labels[name], h, *errors.mae(h), *errors.rmse(h), errors.mde_km(h)]
            for name, errors in results.scores.items()
            for h in HORIZONS
        ],
    )


def by_step(results: Results) -> Table:
    return Table(
        "steps",
        "Error at each step",
        "The mean distance in kilometres at that step alone.",
        {"System": ""} | {f"{STEP_S * (step + 1)} s": ".2f" for step in range(STEPS)},
        [[results.labels[name], *errors.distance_m.mean(0) / 1000] for name, errors in results.scores.items()],
    )


def significance(results: Results) -> Table:
    def by_flight(name: str) -> Floats:
        distance_km = results.scores[name].distance_m / 1000
        return flight_means(np.stack([distance_km[:, :h].mean(1) for h in HORIZONS], 1), results.test.flight_key)

    own, rows = by_flight(GEOATF), []
    for family in ("baseline", "ablation", "added"):
        if names := [name for name in results.scores if SYSTEMS[name].role == family]:
            theirs = np.hstack([by_flight(name) for name in names])
            ours = np.tile(own, len(names))
            tests = statistics.paired(theirs - ours, results.protocol.seed)
            heads = [(family, results.labels[name], h) for name in names for h in HORIZONS]
            rows += [[*head, *rest] for head, *rest in zip(heads, ours.mean(0), theirs.mean(0), *tests, strict=True)]
    distances = dict.fromkeys(("GeoATF", "Other", "Reduction", "95% from", "95% to"), ".3f")
    return Table(
        "significance",
        "Paired tests by flight (Table 5)",
        f"MDE in kilometres, averaged within each flight first. A positive reduction favours GeoATF. Intervals are "
        f"from {statistics.RESAMPLES:,} resamples of the flights, p is Wilcoxon's, and Holm corrects within each "
        "family. They cover the choice of flights, and not that of the training seed.",
        {"Family": "", "System": "", "Steps": "d", **distances, "p": ".1e", "Holm p": ".1e"},
        rows,
    )


def sampling(results: Results) -> Table:
    rows = [
        [results.labels[name], interval_s, *(scores[name].mde_km(s // interval_s) for s in _SAMPLING_HORIZONS_S)]
        for name in results.scores
        for interval_s, scores in results.sampling.items()
        if name in scores
    ]
    note = "Left out: it needs state vectors at 5 s or finer in all three parts, and a --sampling-budget other than 0."
    if rows:
        budget = results.protocol.sampling_budget
        windows = len(next(iter(results.sampling.values()))[GEOATF].distance_m)
        note = f"MDE in kilometres on {windows:,} windows, 60 s apart, of the recordings at 5 s or finer. Each row is "
        note += f"a model of its own, with a budget of {budget:,} windows." if budget else "a model of its own."
    columns = {"System": "", "Interval, s": "d"} | {f"{s} s": ".3f" for s in _SAMPLING_HORIZONS_S}
    return Table("sampling", "Sampling interval (Table 6)", note, columns, rows)


def by_phase(results: Results) -> Table:
    masks = {phase.name.capitalize(): results.test.phase == phase for phase in Phase}
    counts = ", ".join(f"{mask.sum():,} in {name.lower()}" for name, mask in masks.items())
    return Table(
        "phases",
        "Flight phases (Table 8)",
        f"MDE in kilometres. Windows: {counts}.",
        {"System": "", "Steps": "d", **dict.fromkeys(masks, ".3f")},
        [
            [results.labels[name], h, *(errors[mask].mde_km(h) for mask in masks.values())]
            for name, errors in results.scores.items()
            for h in HORIZONS
        ],
    )


def gate(results: Results) -> Table:
    rows = []
    for phase in map(Phase, np.unique(results.test.phase)):
        own = results.test.phase == phase
        weights = flight_means(results.gate[own], results.test.flight_key[own])
        rows += [[phase.name.lower(), STEP_S * (step + 1), w.mean(), w.std()] for step, w in enumerate(weights.T)]
    return Table(
        "gate",
        "The gate (Figure 5)",
        "The kinematic branch's weight, averaged within each flight. Bands are one standard deviation across flights.",
        {"Phase": "", "Ahead, s": "d", "Mean": ".3f", "Deviation": ".3f"},
        rows,
    )


def unseen(results: Results) -> Table:
    scores, rows = results.unseen_scores, []
    note = "No test flight was set apart. To do so, add a recording from elsewhere as FILE@0."
    if len(results.unseen):
        note = (
            f"MDE in kilometres on {len(results.unseen):,} windows of {results.unseen.flights:,} flights. Regions "
            "differ in difficulty, so the last columns give the 240 s MDE over dead reckoning's, unseen and seen."
        )
        rows = [
            [*row, *(each[name].mde_km() / each[RECKONING].mde_km() for each in (scores, results.scores))]
            for name, row in zip(scores, _mde_rows(results, scores), strict=True)
        ]
    return Table("unseen", "Unseen regions", note, {"System": "", **_BY_HORIZON, "Ratio": ".2f", "Seen": ".2f"}, rows)


def faults(results: Results) -> Table:
    survivors = len(results.faults["clean"][GEOATF].distance_m)
    return Table(
        "faults",
        "Lost and irregular messages",
        "MDE at 240 s in kilometres, with no retraining. Reports are dropped or misdated before tracking; the anchor "
        f"and the truth are spared. Scored on the {survivors:,} of {results.fault_windows:,} windows that keep their "
        "anchor and a whole history under every fault.",
        {"System": ""} | {fault.capitalize(): ".3f" for fault in results.faults},
        [[results.labels[name], *(each[name].mde_km() for each in results.faults.values())] for name in results.scores],
    )
