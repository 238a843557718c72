"""Draws a flight with its forecasts."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoatf import api, geodesy
from geoatf.errors import GeoATFError
from geoatf.points import BOUND_COLUMNS, POINT_COLUMNS
from geoatf.units import STEPS, Floats

_FLIGHT_GAP_S = 900
_ANCHOR_COLUMNS = [f"anchor_{name}" for name in POINT_COLUMNS]
_FLOWN, _BEST, _OTHER = "0.15", "tab:blue", "tab:orange"


def _numbers(table: pa.Table, names: Any) -> Floats:
    return np.stack([table[name].cast(pa.float64()).to_numpy() for name in names], -1)


def _flight(points: pa.Table, name: str | None) -> pa.Table:
    """The rows of an address's or a callsign's longest flight, in order."""
    addresses = points["icao24"].cast(pa.string())
    if name is not None:
        callsigns = points["callsign"].cast(pa.string())
        addresses = addresses.filter(
            pc.or_kleene(pc.equal(addresses, name.strip().lower()), pc.equal(callsigns, name.strip().upper()))
        )
    if not len(addresses):
        raise GeoATFError("there is no forecast to plot" + (f" for {name!r}" if name else ""))
    counts = addresses.value_counts()
    address = counts.field("values")[int(np.argmax(counts.field("counts")))]
    own = points.filter(pc.equal(points["icao24"].cast(pa.string()), address))
    own = own.sort_by([(column, "ascending") for column in ("time", "rank", "ahead_s")])
    flight = np.r_[0, np.cumsum(np.diff(own["time"].to_numpy()) > _FLIGHT_GAP_S)]
    by_callsign = name is not None and name.strip().lower() != address.as_py()
    wanted = np.array(own["callsign"].to_pylist()) == name.strip().upper() if name and by_callsign else None
    return own.filter(flight == np.bincount(flight, wanted).argmax())


def _corridor(line: Floats, cross_m: Floats) -> Floats:
    """The outline of a path's cross-track bounds. `line` begins at the anchor."""
    back_m = geodesy.to_chart(line[1:], line[:-1])
    course_rad = np.arctan2(-back_m[:, 0], -back_m[:, 1])
    right_m = geodesy.turn(cross_m[:, None] * [1.0, 0, 0], -course_rad)
    right, left = (geodesy.from_chart(line[1:], side * right_m) for side in (1, -1))
    return np.concatenate([line[:1], right, left[::-1]])


def plot(source: Any, flight: str | None = None, *, every_s: float = 240, **options: Any) -> Any:
    """A Matplotlib figure of one flight from above and from the side, with a forecast every `every_s`.

    `source` is a table of points, or whatever `forecast` takes, with its options. `flight` is an `icao24` or a
    callsign; without it, the aircraft with the most points is drawn.
    """
    try:
        from matplotlib import pyplot
    except ImportError:
        raise GeoATFError("plot needs Matplotlib: pip install matplotlib") from None

    names = getattr(source, "column_names", None) or list(getattr(source, "columns", ()))
    own = _flight(pa.table(source) if "ahead_s" in names else api.forecast(source, **options), flight)
    if len(own) % STEPS:
        raise GeoATFError(f"plot needs all {STEPS} points of each path")
    paths = own.take(np.arange(0, len(own), STEPS))
    time_s, rank, probability = _numbers(paths, ["time", "rank", "probability"]).T
    anchors, minutes = _numbers(paths, _ANCHOR_COLUMNS), (time_s - time_s[0]) / 60
    lines = np.concatenate([anchors[:, None], _numbers(own, POINT_COLUMNS).reshape(-1, STEPS, 3)], 1)
    ahead_minutes = np.pad(own["ahead_s"].to_numpy().reshape(-1, STEPS), ((0, 0), (1, 0))) / 60
    bounds_m = _numbers(own, BOUND_COLUMNS).reshape(-1, STEPS, 3)

    def lon_lat(points: Floats) -> tuple[Floats, Floats]:
        return (points[:, 1] - anchors[0, 1] + 180) % 360 - 180 + anchors[0, 1], points[:, 0]  # over the date line

    figure, (above, side) = pyplot.subplots(2, figsize=(9, 9), height_ratios=[3, 1], layout="constrained")
    above.plot(*lon_lat(anchors), color=_FLOWN, linewidth=1, label="flown", zorder=4)
    side.plot(minutes, anchors[:, 2], color=_FLOWN, linewidth=1, zorder=4)
    shown_s = time_s[np.unique((time_s - time_s[0] + every_s / 2) // every_s, return_index=True)[1]]
    for row in np.flatnonzero(np.isin(time_s, shown_s)):
        line, when = lines[row], minutes[row] + ahead_minutes[row]
        best = {"color": _BEST, "linewidth": 2, "marker": "o", "markevery": [0], "markersize": 4, "zorder": 3}
        style = {"color": _OTHER, "linewidth": 0.6 + 5 * probability[row]} if rank[row] else best
        above.plot(*lon_lat(line), label="alternative (wider is likelier)" if rank[row] else "forecast", **style)
        side.plot(when, line[:, 2], **style)
        if np.isfinite(bounds_m[row]).all():
            shade = {"color": _BEST, "alpha": 0.12, "linewidth": 0}
            above.fill(*lon_lat(_corridor(line, bounds_m[row, :, 1])), label="90% bounds", **shade)
            alt_bound_m = np.r_[0, bounds_m[row, :, 2]]
            side.fill_between(when, line[:, 2] - alt_bound_m, line[:, 2] + alt_bound_m, **shade)

    handles, labels = above.get_legend_handles_labels()
    by_label = dict(zip(labels, handles, strict=True))
    above.legend(by_label.values(), by_label)
    last = paths.slice(len(paths) - 1).to_pylist()[0]
    names = filter(None, (last["callsign"], last["icao24"], f"by {last['model']}"))
    above.set_title(" ".join(names), parse_math=False)
    above.set(xlabel="Longitude", ylabel="Latitude")
    above.set_aspect(1 / max(np.cos(np.deg2rad(anchors[:, 0].mean())), 0.01), adjustable="datalim")
    side.set(xlabel=f"Minutes from {np.datetime64(int(time_s[0]), 's')}Z", ylabel="Pressure altitude, m")
    return figure
