"""The report's figures. Each function draws on an empty figure."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from scipy.ndimage import uniform_filter1d

from geoatf import geodesy
from geoatf.units import AHEAD_S, STEP_S
from geoatf_lab.study import error_tables
from geoatf_lab.study.flights import Phase
from geoatf_lab.study.run import Results
from geoatf_lab.study.systems import FLOW, GEOATF, RECKONING, SYSTEMS

_SHOWN = (RECKONING, "flightbert", "patchtst", GEOATF, FLOW)
_COLOURS = dict(zip(_SHOWN, ("0.45", "#cc79a7", "#009e73", "#d55e00", "#0072b2"), strict=True))
_OTHER_COLOURS = ("#e69f00", "#56b4e9", "#8c564b", "#9467bd", "#bcbd22")
_PHASE_COLOURS = ("#009e73", "#0072b2", "#d55e00")
_FLIGHT_PANELS: Any = [["map", "altitude"], ["map", "horizontal"], ["map", "vertical"]]
_SMOOTHED_WINDOWS = 5
_TURN_DEG = 45
_DRAWN_POINTS = 20  # of an example: the forecast, and the last minute of its history


def _style(results: Results, name: str) -> dict[str, Any]:
    """Each system keeps its look in every figure, and has a marker of its own for print in grey."""
    index, other = list(SYSTEMS).index(name), [each for each in SYSTEMS if each not in _SHOWN]
    return {
        "label": results.labels[name],
        "color": _COLOURS.get(name) or _OTHER_COLOURS[other.index(name) % len(_OTHER_COLOURS)],
        "linestyle": "-" if name in _SHOWN else "--",
        "linewidth": 1.6 if name in _SHOWN else 1,
        "marker": "<>p*^Dodh+x1|vs"[index % 15],
        "markersize": 3.5,
    }


def _shown(results: Results) -> list[str]:
    return [name for name in _SHOWN if name in results.scores]


def steps(figure: Figure, results: Results) -> None:
    errors_axes, curves_axes = figure.subplots(1, 2)
    for name, errors in results.scores.items():
        errors_axes.plot(AHEAD_S, errors.distance_m.mean(0) / 1000, **_style(results, name))
    for name, model in results.models.items():
        curve = model.progress.errors
        drawn = model.progress.run["epoch_windows"] * np.arange(1, len(curve) + 1) / 1000
        curves_axes.plot(drawn, curve, **_style(results, name))
    errors_axes.set(title="Test error at each step", xlabel="Seconds ahead", ylabel="km", yscale="log")
    curves_axes.set(title="Validation MDE in training", xlabel="Thousands of windows", yscale="log")
    for axes in figure.axes:
        axes.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    figure.legend(*errors_axes.get_legend_handles_labels(), loc="outside right center", frameon=False)


def flight(figure: Figure, results: Results) -> None:
    windows, axes = results.flight, figure.subplot_mosaic(_FLIGHT_PANELS, width_ratios=(1, 2))
    minutes = (windows.time_s - windows.time_s[0]) / 60
    east_km, north_km, _ = geodesy.to_chart(windows.anchor[:1], windows.anchor).T / 1000
    for phase, colour in zip(Phase, _PHASE_COLOURS, strict=True):
        own = windows.phase == phase
        axes["map"].plot(east_km[own], north_km[own], ".", color=colour, markersize=4, label=phase.name.lower())
        axes["altitude"].plot(minutes[own], windows.anchor[own, 2] / 1000, ".", color=colour, markersize=4)
    for name in _shown(results):
        miss_m = results.flight_scores[name].offsets_m - windows.truth_m
        horizontal_km, vertical_m = np.hypot(miss_m[..., 0], miss_m[..., 1]) / 1000, np.abs(miss_m[..., 2])
        for key, error in (("horizontal", horizontal_km), ("vertical", vertical_m)):
            smooth = uniform_filter1d(error.mean(1), _SMOOTHED_WINDOWS)
            axes[key].plot(minutes, smooth, markevery=0.1, **_style(results, name))
    axes["map"].set(xlabel="East, km", ylabel="North, km", aspect="equal", adjustable="datalim")
    axes["map"].legend(frameon=False)
    axes["altitude"].set(ylabel="Altitude, km")
    axes["horizontal"].set(ylabel="Horizontal, km")
    axes["vertical"].set(ylabel="Vertical, m", xlabel="Minutes")
    figure.legend(*axes["horizontal"].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)


def gate(figure: Figure, results: Results) -> None:
    axes, rows = figure.subplots(), error_tables.gate(results).rows
    for phase, colour in zip(Phase, _PHASE_COLOURS, strict=True):
        if own := [row[1:] for row in rows if row[0] == phase.name.lower()]:
            ahead_s, mean, deviation = np.transpose(own)
            axes.plot(ahead_s, mean, "^os"[phase] + "-", color=colour, markersize=4, label=phase.name.lower())
            axes.fill_between(ahead_s, mean - deviation, mean + deviation, color=colour, alpha=0.12, linewidth=0)
    axes.set(xlabel="Seconds ahead", ylabel="Weight of the kinematic branch", ylim=(0, 1))
    axes.legend(frameon=False)


def examples(figure: Figure, results: Results) -> None:
    windows = results.test
    history_m = geodesy.to_chart(windows.anchor[:, None], windows.inputs[0])
    course_rad = np.arctan2(-history_m[:, -2, 0], -history_m[:, -2, 1])
    right_m, ahead_m, _ = geodesy.turn(windows.truth_m[:, -1] - windows.truth_m[:, -2], course_rad).T
    turning = np.abs(np.rad2deg(np.arctan2(right_m, ahead_m))) > _TURN_DEG
    regimes = {phase.name.capitalize(): (windows.phase == phase) & ~turning for phase in Phase} | {"Turn": turning}
    times_s = np.r_[STEP_S - AHEAD_S[::-1], AHEAD_S]
    columns = figure.subplots(2, len(regimes), height_ratios=(2, 1)).T
    for (plan, profile), (title, mask) in zip(columns, regimes.items(), strict=True):
        plan.set(title=title, xlabel="East, km", aspect="equal", adjustable="datalim")
        profile.set(xlabel="Seconds")
        if not (rows := np.flatnonzero(mask)).size:
            continue
        row = rows[np.argsort(results.scores[GEOATF].distance_m[rows].mean(1))[len(rows) // 2]]
        flown = np.r_[history_m[row], windows.truth_m[row]], {"color": "black", "linewidth": 2.5, "label": "Flown"}
        forecasts = [(results.scores[name].offsets_m[row], _style(results, name)) for name in _shown(results)]
        for path_m, style in (flown, *forecasts):
            drawn_m = path_m[-_DRAWN_POINTS:]
            plan.plot(*drawn_m[:, :2].T / 1000, markevery=[-1], **style)
            profile.plot(times_s[-len(drawn_m) :], windows.anchor[row, 2] + drawn_m[:, 2], markevery=[-1], **style)
        handles = plan.get_legend_handles_labels()
    columns[0, 0].set(ylabel="North, km")
    columns[0, 1].set(ylabel="Altitude, m")
    figure.legend(*handles, loc="outside lower center", ncols=6, frameon=False)
