"""Runs the encounters for each model and threshold, and shows the result as tables and a plot."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEAD_RECKONING, Forecaster
from geoatf_lab.data.recordings import load
from geoatf_lab.evaluate.encounters import WARNINGS_S, Encounters, Flights, paths_of
from geoatf_lab.tables import markdown

THRESHOLDS = sorted({0.1, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, Rules.threshold})

# recording, model, bounds (own, fitted or none), threshold, shifted, hours, and the counts of `Encounters.score`
Row = dict[str, Any]


def measure(recordings: Sequence[str], models: Sequence[str], copies: int, seed: int, device: str) -> list[Row]:
    rows: list[Row] = []
    for model in models:
        Forecaster(model, device=device)  # a wrong name fails now, not minutes later
    for argument in track(recordings, "Encounters", console=Console(stderr=True), transient=True):
        flights = Flights(load(argument))
        shifted, untouched = Encounters(flights, copies, seed), Encounters(flights)
        for model in dict.fromkeys([*models, DEAD_RECKONING]):
            forecasts = flights.forecast(model, device)
            paths = paths_of(forecasts)
            bounds = "own" if paths["bounded"].any() else "none"
            runs = [(paths, bounds, Rules.threshold, untouched)]
            if bounds == "none":  # the threshold has nothing to turn, so a second curve lends it bounds
                runs.append((paths, bounds, Rules.threshold, shifted))
                paths, bounds = paths_of(flights.with_fitted_bounds(forecasts)), "fitted"
            runs += [(paths, bounds, threshold, shifted) for threshold in THRESHOLDS]
            for paths, bounds, threshold, encounters in runs:
                counts = encounters.score(paths, Rules(threshold))
                setting = {"model": model, "bounds": bounds, "threshold": threshold, "shifted": encounters is shifted}
                rows.append({"recording": flights.name, **setting, "hours": encounters.hours, **counts})
    return rows


def _total(rows: list[Row], name: str, **where: object) -> float:
    return sum(row.get(name, 0) for row in rows if where.items() <= row.items())


def _point(rows: list[Row], warning_s: int, **where: object) -> tuple[float, float]:
    """False alerts per flight-hour, and recall."""
    names = "false", "hours", f"warned_{warning_s}", f"due_{warning_s}"
    false, hours, warned, due = (_total(rows, name, shifted=True, **where) for name in names)
    return false / hours, warned / due if due else np.nan


def _series(rows: list[Row]) -> list[tuple[str, str]]:
    return list(dict.fromkeys((row["model"], row["bounds"]) for row in rows))


def _curve(rows: list[Row], warning_s: int, model: str, bounds: str) -> list[tuple[float, float]]:
    thresholds = [Rules.threshold] if bounds == "none" else THRESHOLDS
    return [_point(rows, warning_s, model=model, bounds=bounds, threshold=threshold) for threshold in thresholds]


def false_rate_at(recall: float, curve: list[tuple[float, float]]) -> float:
    """The fewest false alerts with which a curve reaches a recall, between its points; NaN if it never does."""
    rates = [rate for rate, reached in curve if reached >= recall]
    for (rate_a, a), (rate_b, b) in pairwise(curve):
        if min(a, b) < recall < max(a, b):
            rates.append(rate_a + (rate_b - rate_a) * (recall - a) / (b - a))
    return min(rates, default=np.nan)


def _ratio(rows: list[Row], warning_s: int, model: str, bounds: str) -> str:
    """False alerts at dead reckoning's recall, over dead reckoning's."""
    ((rate, recall),) = _curve(rows, warning_s, DEAD_RECKONING, "none")
    ours = false_rate_at(recall, _curve(rows, warning_s, model, bounds))
    return "" if bounds == "none" or not rate else "not reached" if np.isnan(ours) else f"{ours / rate:.2f}"


def tables(rows: list[Row]) -> str:
    """Markdown, as the documentation has it."""
    series, warnings = _series(rows), " / ".join(f"{warning_s} s" for warning_s in WARNINGS_S)

    def figures(rows: list[Row], model: str, bounds: str, threshold: float = Rules.threshold) -> list[str]:
        points = [_point(rows, each, model=model, bounds=bounds, threshold=threshold) for each in WARNINGS_S]
        return [" / ".join(f"{recall:.0%}" for _, recall in points), f"{points[0][0]:.2f}"]

    def ratios(rows: list[Row], model: str, bounds: str) -> str:
        return " / ".join(filter(None, (_ratio(rows, warning_s, model, bounds) for warning_s in WARNINGS_S)))

    def size(rows: list[Row]) -> list[str]:
        once = {"model": DEAD_RECKONING, "bounds": "none", "shifted": True}
        return [f"{_total(rows, name, **once):,.0f}" for name in ("hours", f"due_{WARNINGS_S[0]}")]

    def untouched(rows: list[Row], model: str) -> str:
        alerts, hours = (_total(rows, name, model=model, shifted=False) for name in ("alerts", "hours"))
        return f"{alerts / hours:.2f}"

    head = [f"Recall, {warnings}", "False per flight-hour"]
    ratio = f"False alerts at dead reckoning's recall, over its own, {warnings}"
    models, (first, bounds) = list(dict(series)), next(each for each in series if each[1] != "none")
    parts = {name: [row for row in rows if row["recording"] == name] for name in (row["recording"] for row in rows)}
    untouched_head = f"Untouched: {' / '.join(models)}"
    found = {
        ("Model", "Bounds", *head, ratio): [[*s, *figures(rows, *s), ratios(rows, *s)] for s in series],
        (f"Threshold, {first}", *head): [[f"{t}", *figures(rows, first, bounds, t)] for t in THRESHOLDS],
        ("Recording", "Flight-hours", "Losses", f"That ratio for {first}", untouched_head): [
            [name, *size(part), ratios(part, first, bounds), " / ".join(untouched(part, m) for m in models)]
            for name, part in (parts | {"all": rows}).items()
        ],
    }
    return "\n\n".join(markdown(dict.fromkeys(columns, ""), body) for columns, body in found.items())


def draw(rows: list[Row], path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise GeoATFError("--plot needs matplotlib: pip install 'geoatf[lab]'") from None

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    colours = {model: f"C{k}" for k, model in enumerate(dict(_series(rows)))} | {DEAD_RECKONING: "0.35"}
    for axes, warning_s in zip(figure.subplots(1, len(WARNINGS_S), sharey=True), WARNINGS_S, strict=True):
        for model, bounds in _series(rows):
            rate, recall = np.transpose(_curve(rows, warning_s, model, bounds))
            form = {"own": "o-", "fitted": ".--", "none": "D"}[bounds]
            label = model + (", given fitted bounds" if bounds == "fitted" else "")
            axes.plot(rate, 100 * recall, form, color=colours[model], label=label, markersize=7 if form == "D" else 4)
            for threshold, x, y in zip(THRESHOLDS, rate, 100 * recall, strict=True) if bounds == "own" else ():
                style = {"fontsize": 8, "color": colours[model], "ha": "right"}
                axes.annotate(f"{threshold}", (x, y), (-3, 4), textcoords="offset points", **style)
        axes.set(title=f"At least {warning_s} s of warning", xlabel="False alerts per flight-hour", xlim=(0, None))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set(ylabel="Losses of separation warned of, %", ylim=(0, 100))
    figure.axes[0].legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=130)
