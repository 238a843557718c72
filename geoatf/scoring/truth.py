"""What each aircraft did after each anchor."""

from dataclasses import dataclass

import numpy as np

from geoatf import geodesy, ground
from geoatf.reports import Kind, Reports
from geoatf.tracking.trails import POINT, Column, Trails, samples
from geoatf.units import AHEAD_S, Floats, Mask

_LONGEST_GAP_S = 31.0  # between the two fixes that a true position is interpolated from
# A state vector further than this from the line through the anchors is wild.
_OFF_LINE_M, _OFF_LEVEL_M = 2_500.0, 150.0
# A track that ends this near a field's elevation, after coming down, has landed. Receivers lose sight of
# aircraft before they touch down, and pressure altitude is off by up to 200 m.
_LANDED_HEIGHT_M, _LANDED_DESCENT_M = 350.0, 100.0


@dataclass(frozen=True)
class Truth:
    points: Floats  # [n, 16, (lat, lon, alt_m)]; past the end of a track, its last point
    known: Mask  # [n, 16]
    landed: Mask  # [n, 16]: past the end of a track that landed
    age_s: Floats  # [n]: since the track began
    left_s: Floats  # [n]: until it ends


def interpolate(times_s: Floats, fix_times_s: Floats, fixes: Floats) -> tuple[Floats, Mask]:
    """The values `[fixes, columns]` at other times, and where those lie between two fixes that are close enough."""
    values = np.stack([np.interp(times_s, fix_times_s, column) for column in fixes.T], -1)
    gaps_s = np.r_[np.inf, np.diff(fix_times_s), np.inf]
    return values, gaps_s[fix_times_s.searchsorted(times_s)] <= _LONGEST_GAP_S


def points_at(times_s: Floats, fix_times_s: Floats, fixes: Floats) -> tuple[Floats, Mask]:
    """`interpolate` for (lat, lon, alt_m), which may cross the date line."""
    unwrapped = np.c_[fixes[:, 0], np.unwrap(fixes[:, 1], period=360), fixes[:, 2]]
    points, known = interpolate(times_s, fix_times_s, unwrapped)
    points[..., 1] -= 360 * np.round(points[..., 1] / 360)
    return points, known


def _fixes(times_s: Floats, anchors: Floats, states: Reports) -> tuple[Floats, Floats]:
    """The anchors, and the state vectors between them that are not wild. Frames are only decoded at anchors."""
    state_times_s = states["time_ms"] / 1000
    points = np.stack([states["lat"], states["lon"], states["alt_m"]], -1)
    east_m, north_m, up_m = geodesy.to_chart(points_at(state_times_s, times_s, anchors)[0], points).T
    sound = (np.hypot(east_m, north_m) < _OFF_LINE_M) & (np.abs(up_m) < _OFF_LEVEL_M)
    fix_times_s, first = np.unique(np.r_[times_s, state_times_s[sound]], return_index=True)
    return fix_times_s, np.r_[anchors, points[sound]][first]


def follow(trails: Trails, reports: Reports, ahead_s: Floats = AHEAD_S) -> Truth:
    """The truth for all the trails that these reports gave, in the tracker's order."""
    count = len(trails)
    shape = count, len(ahead_s)
    truth = Truth(np.empty((*shape, 3)), np.zeros(shape, np.bool_), np.zeros(shape, np.bool_), *np.empty((2, count)))
    if not count:
        return truth
    newest, linked = trails["samples"][:, -1], samples(trails)
    states = reports.compress(reports["kind"] == Kind.STATE)
    states = states.take(np.lexsort((states["time_ms"], states["address"])))
    addresses = np.ascontiguousarray(states["address"])
    order = np.argsort(trails["address"], kind="stable")
    breaks = (np.diff(linked["time_ms"][order]) != linked["since_ms"][order[1:]]) | (
        np.diff(linked["address"][order]) != 0
    )
    for rows in np.split(order, np.flatnonzero(breaks) + 1):
        times_s, anchors = newest[rows, Column.TIME_S], newest[rows, POINT]
        address = linked["address"][rows[0]]
        own = states[addresses.searchsorted(address) : addresses.searchsorted(address, "right")]
        span = slice(*own["time_ms"].searchsorted(linked["time_ms"][rows[[0, -1]]]))
        fix_times_s, fixes = _fixes(times_s, anchors, own[span])
        later_s = times_s[:, None] + ahead_s
        truth.points[rows], truth.known[rows] = points_at(later_s, fix_times_s, fixes)
        height_m = anchors[-1, 2] - ground.field_alt_m(anchors[-1:])[0]
        if height_m < _LANDED_HEIGHT_M and anchors[-8:, 2].max() - anchors[-1, 2] > _LANDED_DESCENT_M:
            truth.landed[rows] = later_s > fix_times_s[-1]
        truth.age_s[rows], truth.left_s[rows] = times_s - times_s[0], times_s[-1] - times_s
    return truth
