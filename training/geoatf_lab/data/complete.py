"""Makes position-only recordings, which hold most of the airports to learn from, look like a full feed.

It looks one fix ahead, so it is for the degraded copies alone, and never for a figure that is quoted.
"""

import numpy as np

from geoatf import geodesy
from geoatf.reports import Kind, Reports
from geoatf.units import Floats, Ints

_LONGEST_LEG_S = 35.0
_SLOWEST_MPS = 30.0
_SMOOTHING_FIXES = 6  # each way
_MOST_SHIFT_S = 10.0
_FORWARD_SHARE = 0.35  # half would be the present velocity; a reported one lags


def _smoothed(values: Floats, run: Ints) -> Floats:
    """The mean of the nearby values of the same run."""
    index, totals = np.arange(len(values)), np.r_[0, values.cumsum()]
    first = np.maximum(index - _SMOOTHING_FIXES, run.searchsorted(run))
    end = np.minimum(index + _SMOOTHING_FIXES + 1, run.searchsorted(run, "right"))
    means: Floats = (totals[end] - totals[first]) / (end - first)
    return means


def complete(reports: Reports, flight: Ints) -> Reports:
    """A copy with missing track angles and vertical rates derived, and those fixes dated by the distance flown."""
    reports = reports.copy()
    rows = np.flatnonzero(reports["kind"] == Kind.STATE)
    rows = rows[np.lexsort((reports["time_ms"][rows], flight[rows]))]
    if len(rows) < 3:
        return reports
    states = reports.take(rows)
    points = np.stack([states["lat"], states["lon"], states["alt_m"]], -1)
    time_s, speed_mps = (states["time_ms"] - states["time_ms"].min()) / 1000, states["speed_mps"]
    legs_m, leg_speed_mps = geodesy.to_chart(points[:-1], points[1:]), (speed_mps[1:] + speed_mps[:-1]) / 2
    joined = (np.diff(flight[rows]) == 0) & (np.diff(time_s) <= _LONGEST_LEG_S) & (leg_speed_mps > _SLOWEST_MPS)
    flown_s = np.where(joined, np.hypot(legs_m[:, 0], legs_m[:, 1]) / np.fmax(leg_speed_mps, 1), 0)
    late_s, run = time_s - np.r_[0, flown_s.cumsum()], np.r_[0, (~joined).cumsum()]
    shift_s = np.clip(_smoothed(late_s, run) - late_s, -_MOST_SHIFT_S, _MOST_SHIFT_S)
    reports["time_ms"][rows] += np.where(np.isnan(states["track_deg"]), np.rint(1000 * shift_s), 0).astype(np.int64)

    legs_mps = np.where((flown_s > 0.5)[:, None], legs_m / np.maximum(flown_s, 0.5)[:, None], np.nan)
    east_mps, north_mps, up_mps = ((1 - _FORWARD_SHARE) * legs_mps[:-1] + _FORWARD_SHARE * legs_mps[1:]).T
    for name, derived in (("track_deg", np.rad2deg(np.arctan2(east_mps, north_mps))), ("vertical_rate_mps", up_mps)):
        reports[name][rows[1:-1]] = np.where(np.isnan(states[name][1:-1]), derived, states[name][1:-1])
    return reports
