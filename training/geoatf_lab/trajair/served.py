"""TrajAir as a feed, through the same `Forecaster` that serves."""

from collections import Counter

import numpy as np

from geoatf import geodesy, units
from geoatf.forecaster import Forecaster
from geoatf.points import Points
from geoatf.reports import Reports, from_states
from geoatf.scoring.truth import interpolate
from geoatf.tracks import by_address_then_time
from geoatf.units import Floats, Ints
from geoatf_lab.trajair.protocol import AHEAD_S, Scenes

_THRESHOLD, _FAR_END = np.array([40.774548, -79.959237, 0]), np.array([40.778630, -79.942803, 0])
# Turning by this takes (east, north, up) to the benchmark's axes
_AXES_RAD = np.arctan2(*geodesy.to_chart(_THRESHOLD, _FAR_END)[:2]) - np.pi / 2
_START_S, _DAY_S = 1_600_000_000, 86_400
_BATCH_REPORTS = 16_384


def _times_s(scene: Ints, second: Ints) -> Floats:
    """Scenes are numbered in the order that they were recorded, and `second` starts again with each day's recording."""
    numbers, of_row = np.unique(scene, return_inverse=True)
    first = np.full(len(numbers), np.inf)
    np.minimum.at(first, of_row, second)
    day = np.cumsum(np.diff(first, prepend=0) < 0)
    times_s: Floats = _START_S + _DAY_S * day[of_row] + second.astype(float)
    return times_s


def reports_of(scenes: Scenes) -> Reports:
    """Positions alone, in time order. Each run has an address of its own, 1 more than its number."""
    offsets_m = geodesy.turn(1000 * scenes.position_km.astype(float), -_AXES_RAD)
    (lat, lon, alt_m), time_s = geodesy.from_chart(_THRESHOLD, offsets_m).T, _times_s(scenes.scene, scenes.second)
    reports = from_states(Counter(), time_s=time_s, address=1 + scenes.run, lat=lat, lon=lon, alt_m=alt_m)
    return reports.take(reports["time_ms"].argsort(kind="stable"))


def forecast(forecaster: Forecaster, earlier: Scenes, scored: Scenes) -> tuple[Ints, Floats]:
    """Plays both in time order. Gives the windows of `scored` that got a forecast, and the paths.

    That is one window in 15, and the model has seen the whole track until then.
    """
    both = scored.join(earlier)
    reports, anchors = reports_of(both), scored.anchors()
    keys = by_address_then_time(1 + both.run[anchors], _times_s(both.scene, both.second)[anchors])
    windows, paths = [], []
    for first in range(0, len(reports), _BATCH_REPORTS):
        points = Points.of(forecaster.update(reports[first : first + _BATCH_REPORTS]))
        made = by_address_then_time(points.address, points.time_s)
        _, window, row = np.intersect1d(keys, made, return_indices=True)
        windows.append(window)
        paths.append(np.where(points.present[..., None, None], points.paths, points.paths[:, :1])[row])
    window = np.concatenate(windows)
    paths_km = geodesy.turn(geodesy.to_chart(_THRESHOLD, np.concatenate(paths)), _AXES_RAD) / 1000
    anchors_km = np.broadcast_to(scored.position_km[anchors[window], None, None], paths_km[:, :, :1].shape)
    by_step = np.moveaxis(np.concatenate([anchors_km, paths_km], 2), 2, 0)
    at_5_s, _ = interpolate(AHEAD_S.astype(float), np.r_[0, units.AHEAD_S], by_step.reshape(len(by_step), -1))
    return window, np.moveaxis(at_5_s.reshape(len(AHEAD_S), *by_step.shape[1:]), 0, 2)
