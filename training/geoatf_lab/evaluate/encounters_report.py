"""Runs the encounters for each model and threshold, and shows the result as tables and a plot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from geoatf.conflicts.bounds import FITTED_AT_S
from geoatf.conflicts.conflict import Severity
from geoatf.conflicts.rules import Rules
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEAD_RECKONING
from geoatf_lab.evaluate.encounters import BANDS, WARNINGS_S, Encounters
from geoatf_lab.evaluate.encounters_flights import Flights, paths_of
from geoatf_lab.tables import markdown

THRESHOLDS = sorted({0.1, 0.17, 0.35, 0.5, 0.7, 0.85, Rules.threshold})
STRAIGHT = "straight lines"  # dead reckoning taken for certain, as a state-based detector does
_WANTED_RECALL = 0.9  # of collision risks

# recording, severity, model, threshold (None as flown), hours, and the counts of `Encounters`
Row = dict[str, Any]


def shifted(
    flights: Flights, severity: Severity, models: Sequence[str], copies: int, seed: int, device: str
) -> Iterator[Row]:
    encounters = Encounters(flights, severity, copies, seed)
    for model in dict.fromkeys([*models, DEAD_RECKONING, STRAIGHT]):
        paths = paths_of(flights.forecast(DEAD_RECKONING if model == STRAIGHT else model, device), model == STRAIGHT)
        thresholds = [Rules.threshold] if model == STRAIGHT else THRESHOLDS
        for threshold, counts in zip(thresholds, encounters.scores(paths, thresholds), strict=True):
            setting = {"recording": flights.name, "severity": severity, "model": model, "threshold": threshold}
            yield setting | {"hours": encounters.hours, **counts}


def as_flown(flights: Flights, model: str, device: str) -> Row:
    encounters = Encounters(flights, "separation")
    setting = {"recording": flights.name, "severity": None, "model": model, "threshold": None, "hours": flights.hours}
    return setting | {"lost": len(encounters.losses), **encounters.raised(paths_of(flights.forecast(model, device)))}


def false_rate_at(recall: float, curve: list[tuple[float, float]]) -> float:
    """The fewest false alerts with which a curve reaches a recall, between its points; NaN if it never does."""
    rates = [rate for rate, reached in curve if reached >= recall]
    for (rate_a, a), (rate_b, b) in pairwise(curve):
        if min(a, b) < recall < max(a, b):
            rates.append(rate_a + (rate_b - rate_a) * (recall - a) / (b - a))
    return min(rates, default=np.nan)


@dataclass(frozen=True)
class _Rows:
    rows: list[Row]

    def where(self, **values: object) -> "_Rows":
        return _Rows([row for row in self.rows if values.items() <= row.items()])

    def each(self, name: str) -> dict[Any, "_Rows"]:
        return {value: self.where(**{name: value}) for value in dict.fromkeys(row[name] for row in self.rows)}

    def total(self, name: str) -> float:
        return sum(row.get(name, 0) for row in self.rows)

    def share(self, name: str, of: str) -> float:
        return self.total(name) / self.total(of) if self.total(of) else np.nan

    def recall(self, warning_s: int) -> float:
        return self.share(f"warned_{warning_s}", f"due_{warning_s}")

    def curve(self, warning_s: int) -> list[tuple[float, float]]:
        """False alerts per flight-hour, and recall, at each threshold."""
        return [(rows.share("false", "hours"), rows.recall(warning_s)) for rows in self.each("threshold").values()]

    def ratio(self, model: str, warning_s: int) -> float:
        """A model's false alerts at the recall of straight lines, over theirs."""
        ((rate, recall),) = self.where(model=STRAIGHT).curve(warning_s)
        return false_rate_at(recall, self.where(model=model).curve(warning_s)) / rate if rate else np.nan


def _tables(rows: _Rows, severity: Severity) -> Iterator[str]:
    warnings_s, first, default = WARNINGS_S[severity], rows.rows[0]["model"], rows.where(threshold=Rules.threshold)
    columns = {f"Recall, {each} s": ".0%" for each in warnings_s} | {"False per flight-hour": ".2f"}
    ratios = {f"False alerts at straight lines' recall, over theirs, {each} s": ".2f" for each in warnings_s}
    if severity == "collision":
        ratios[f"False per flight-hour at {_WANTED_RECALL:.0%} recall"] = ".2f"

    def figures(rows: _Rows) -> list[float]:
        return [*map(rows.recall, warnings_s), rows.share("false", "hours")]

    def compared(rows: _Rows, model: str) -> list[float]:
        wanted = false_rate_at(_WANTED_RECALL, rows.where(model=model).curve(warnings_s[0]))
        return [*(rows.ratio(model, each) for each in warnings_s), wanted][: len(ratios)]

    yield markdown(
        {severity.title(): "", **columns, "Lost after reaching `alert`": ".0%", **ratios},
        (
            [model, *figures(part), part.share("reached_true", "reached"), *compared(rows, model)]
            for model, part in default.each("model").items()
        ),
    )
    by_threshold = rows.where(model=first).each("threshold").items()
    yield markdown({f"Threshold, {first}": "g", **columns}, ([each, *figures(part)] for each, part in by_threshold))
    yield markdown(
        {"Recording": "", "Flight-hours": ",.0f", "Losses": ",.0f", **columns, **ratios},
        (
            [name, own.total("hours"), own.total(f"due_{warnings_s[0]}"), *figures(own), *compared(part, first)]
            for name, part in (rows.each("recording") | {"all": rows}).items()
            for own in [part.where(model=first, threshold=Rules.threshold)]
        ),
    )
    bands = [f"{band / BANDS:.1f} to {(band + 1) / BANDS:.1f}" for band in range(BANDS)]
    yield markdown(
        dict.fromkeys(["Probability: said, came true", *bands], ""),
        (
            [
                model,
                *(
                    ", ".join(f"{part.share(f'{n}_{k}', f'said_{k}'):.2f}" for n in ("expected", "came"))
                    for k in range(BANDS)
                ),
            ]
            for model, part in default.each("model").items()
            if model != STRAIGHT
        ),
    )


def tables(rows: list[Row]) -> str:
    """Markdown, as the documentation has it."""
    parts = _Rows(rows).each("severity")
    found = [table for severity in WARNINGS_S if severity in parts for table in _tables(parts[severity], severity)]
    if None in parts:
        counts = {"hours": "Flight-hours", "lost": "Pairs that lose separation", "alerts": "Alerts"}
        counts |= {"pairs": "Pairs that reach `alert`", "collisions": "`collision` alerts"}
        body = ([name, *map(part.total, counts)] for name, part in parts[None].each("recording").items())
        found.append(markdown({"As flown": ""} | dict.fromkeys(counts.values(), ",.0f"), body))
    return "\n\n".join(found)


def fitted_bounds(all_flights: list[Flights]) -> str:
    """The table of `geoatf.conflicts.bounds`."""
    phases, errors_m = map(np.concatenate, zip(*(each.reckoning_errors_m() for each in all_flights), strict=True))
    axes = [f"{axis}, at {', '.join(map(str, FITTED_AT_S))} s" for axis in ("Along", "Across", "Altitude")]
    body = []
    for phase in np.unique(phases, axis=0):
        bounds_m = np.nanquantile(errors_m[(phases == phase).all(1)], 0.9, axis=0)
        body.append([", ".join(phase), *(", ".join(f"{max(each, 1):.0f}" for each in axis) for axis in bounds_m.T)])
    return markdown(dict.fromkeys(["90% errors in metres", *axes], ""), body)


def draw(rows: list[Row], path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise GeoATFError("--plot needs matplotlib: pip install 'geoatf[lab]'") from None

    parts = _Rows(rows).each("severity")
    panels = [(severity, each) for severity in WARNINGS_S if severity in parts for each in WARNINGS_S[severity]]
    figure = Figure(figsize=(4.2 * len(panels), 4.2), layout="constrained")
    for axes, (severity, warning_s) in zip(
        figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True
    ):
        for number, (model, part) in enumerate(parts[severity].each("model").items()):
            rate, recall = np.transpose(part.curve(warning_s))
            form, colour = {STRAIGHT: ("D", "0.2"), DEAD_RECKONING: (".--", "0.45")}.get(model, ("o-", f"C{number}"))
            axes.plot(rate, 100 * recall, form, color=colour, label=model, markersize=7 if form == "D" else 4)
            for threshold, x, y in zip(THRESHOLDS, rate, 100 * recall, strict=True) if number == 0 else ():
                axes.annotate(
                    f"{threshold}", (x, y), (-3, 4), textcoords="offset points", fontsize=8, color=colour, ha="right"
                )
        axes.set(
            title=f"{severity.title()}, {warning_s} s ahead", xlabel="False alerts per flight-hour", xlim=(0, None)
        )
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set(ylabel="Losses warned of, %", ylim=(0, 100))
    figure.axes[0].legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=130)
