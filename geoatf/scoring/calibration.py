"""Keeps the bounds honest on feeds and in airspace unlike those that they were trained on.

Some forecasts of each sound track are kept, and checked against the anchors that follow. Each miss widens the later
bounds of its region, and each hit narrows them a ninth as much, so the scale settles where nine in ten are hits.
"""

from math import cos, exp, floor, hypot, isnan, radians
from typing import Any

import numpy as np

from geoatf.chart import chart_at, to_offset_m
from geoatf.compiled import helper, kernel
from geoatf.memory.table import claim, new_table
from geoatf.messages import REGION, decode_calibration, encode_calibration
from geoatf.scoring.truth import LONGEST_GAP_S
from geoatf.tracking.trails import Column, Trails
from geoatf.tracking.windows import Windows
from geoatf.units import STEP_S, STEPS, Floats

COVERAGE = 0.9
_REGION_DEG = 6  # 670 km
_ROWS, _COLUMNS = 180 // _REGION_DEG + 1, 360 // _REGION_DEG
_HEIGHT_BANDS_M = (1500.0, 7000.0)  # each band, and young tracks, have scales of their own
_YOUNG = len(_HEIGHT_BANDS_M) + 1
_CHECKED_STEPS = (0, 3, 7, 15)  # the scales of the others lie between these
_KEEP_EVERY_S = 37.0  # forecasts that are closer together teach little more
_KEPT = 7
_AIRCRAFT = 1 << 16
# The step in log scale: at first enough to settle within a few dozen flights, then an eighth of that
_FIRST_RATE, _LAST_RATE, _HALVING_CHECKS = 0.08, 0.01, 1000
_MOST_LOG_SCALE = 1.1  # a factor of three

_CHECK = np.dtype([("offset_m", "f4", 2), ("alt_m", "f4"), ("leg_m", "f4", 2), ("bound_m", "f4", 3)])
_FORECAST = np.dtype([("time_s", "f8"), ("lat", "f8"), ("lon", "f8"), ("group", "i8")])


@helper
def _region(lat: float, lon: float) -> int:
    row = floor((lat + 90) / _REGION_DEG)
    columns = max(floor(_COLUMNS * cos(radians((row + 0.5) * _REGION_DEG - 90))), 1)
    return row * _COLUMNS + floor((lon + 180) / 360 * columns) % columns


@helper
def _check(region: Any, forecast: Any, horizon: int, check: Any, before: Any, after: Any, share: float) -> None:
    """Against the truth, which lies this share of the way from one sample to the next."""
    chart = chart_at(forecast.lat, forecast.lon)
    start_m = to_offset_m(chart, before[Column.LAT.value], before[Column.LON.value])
    end_m = to_offset_m(chart, after[Column.LAT.value], after[Column.LON.value])
    east_m = start_m[0] + (end_m[0] - start_m[0]) * share - check.offset_m[0]
    north_m = start_m[1] + (end_m[1] - start_m[1]) * share - check.offset_m[1]
    alt_m = before[Column.ALT_M.value] + (after[Column.ALT_M.value] - before[Column.ALT_M.value]) * share
    leg_m = max(hypot(check.leg_m[0], check.leg_m[1]), 1e-6)
    errors_m = (
        abs(east_m * check.leg_m[0] + north_m * check.leg_m[1]) / leg_m,
        abs(east_m * check.leg_m[1] - north_m * check.leg_m[0]) / leg_m,
        abs(alt_m - check.alt_m),
    )
    log_scales = region.log_scales[forecast.group, horizon]
    rate = max(_FIRST_RATE / (1 + region.checks[forecast.group, horizon] / _HALVING_CHECKS), _LAST_RATE)
    region.checks[forecast.group, horizon] += 1
    for axis in range(3):
        hit = errors_m[axis] <= check.bound_m[axis] * exp(log_scales[axis])
        log_scales[axis] = min(max(log_scales[axis] + rate * (COVERAGE - hit), -_MOST_LOG_SCALE), _MOST_LOG_SCALE)


@helper
def _check_due(region: Any, forecasts: Any, checks: Any, before: Any, after: Any) -> None:
    """Checks the steps of an aircraft's kept forecasts that fall between its last two samples."""
    before_s, after_s = before[Column.TIME_S.value], after[Column.TIME_S.value]
    if after_s - before_s <= LONGEST_GAP_S:
        for kept in range(_KEPT):
            for horizon in range(len(_CHECKED_STEPS)):
                due_s = forecasts[kept].time_s + STEP_S * (_CHECKED_STEPS[horizon] + 1)
                if before_s < due_s <= after_s:
                    share = (due_s - before_s) / (after_s - before_s)
                    _check(region, forecasts[kept], horizon, checks[kept, horizon], before, after, share)


@helper
def _keep(forecasts: Any, checks: Any, sample: Any, group: int, output: Any, path: Any, bounds_m: Any) -> None:
    """Keeps a forecast in place of its aircraft's oldest, unless a recent one is kept already."""
    time_s, oldest = sample[Column.TIME_S.value], 0
    for kept in range(_KEPT):
        if abs(time_s - forecasts[kept].time_s) < _KEEP_EVERY_S:
            return
        if abs(time_s - forecasts[kept].time_s) > abs(time_s - forecasts[oldest].time_s):
            oldest = kept
    forecast = forecasts[oldest]
    forecast.time_s, forecast.group = time_s, group
    forecast.lat, forecast.lon = sample[Column.LAT.value], sample[Column.LON.value]
    for horizon in range(len(_CHECKED_STEPS)):
        step, check = _CHECKED_STEPS[horizon], checks[oldest, horizon]
        for axis in range(2):
            check.offset_m[axis] = output[step, axis]
            check.leg_m[axis] = output[step, axis] - (output[step - 1, axis] if step else 0)
        check.alt_m = path[step, 2]
        for axis in range(3):
            check.bound_m[axis] = bounds_m[step, axis]


@helper
def _scale(log_scales: Any, bounds_m: Any) -> None:
    for axis in range(3):
        scale = exp(log_scales[0, axis])
        bounds_m[0, axis] *= scale
        for horizon in range(1, len(_CHECKED_STEPS)):
            first, last = _CHECKED_STEPS[horizon - 1], _CHECKED_STEPS[horizon]
            growth = exp((log_scales[horizon, axis] - log_scales[horizon - 1, axis]) / np.float32(last - first))
            for step in range(first + 1, last + 1):
                scale *= growth
                bounds_m[step, axis] *= scale


@kernel(_nrt=False, nogil=True)
def _calibrate(
    regions: Any,
    kept: Any,
    checks: Any,
    trails: Any,
    heights_m: Any,
    ages_s: Any,
    outputs: Any,
    paths: Any,
    bounds_m: Any,
) -> None:
    window = -1
    for trail in trails:
        window += trail.ready
        if not trail.ready or isnan(bounds_m[window, 0, 0]):
            continue
        anchor = trail.samples[-1]
        number = _region(anchor[Column.LAT.value], anchor[Column.LON.value])
        group = int(heights_m[window] > _HEIGHT_BANDS_M[0]) + int(heights_m[window] > _HEIGHT_BANDS_M[1])
        group = _YOUNG if ages_s[window] < STEP_S * (STEPS - 1) else group
        if trail.sound:
            row, is_new = claim(kept, number << 32 | trail.address)
            forecasts = kept.rows[row]
            for slot in range(_KEPT * is_new):
                forecasts[slot].time_s = -np.inf
            _check_due(regions[number], forecasts, checks[row], trail.samples[-2], anchor)
            _keep(forecasts, checks[row], anchor, group, outputs[window], paths[window], bounds_m[window])
        _scale(regions[number].log_scales[group], bounds_m[window])


class Calibration:
    """The scales of one model's bounds."""

    def __init__(self, model_id: str) -> None:
        self._model_id = model_id
        self._regions = np.zeros(_ROWS * _COLUMNS, REGION)
        self._regions["number"] = range(len(self._regions))
        self._kept = new_table(_AIRCRAFT, np.dtype((_FORECAST, _KEPT)))
        self._checks = np.zeros((len(self._kept.rows), _KEPT, len(_CHECKED_STEPS)), _CHECK)

    def rescale(self, trails: Trails, windows: Windows, outputs: Floats, paths: Floats, bounds_m: Floats) -> None:
        """Scales the bounds of the trails that are ready, in place, by what the forecasts before each have shown."""
        about = windows.height_m, windows.age_s.copy()
        _calibrate(self._regions, self._kept, self._checks, trails, *about, outputs, paths, bounds_m)

    def to_record(self) -> bytes:
        return encode_calibration(self._model_id, self._regions[self._regions["checks"].any((1, 2))])

    def restore(self, record: bytes | None) -> bool:
        """Takes this model's scales where they have had more checks than ours. False for another kind of record."""
        if (decoded := decode_calibration(record)) is None:
            return False
        model_id, theirs = decoded
        sane = (theirs["number"] < len(self._regions)) & (np.abs(theirs["log_scales"]) < _MOST_LOG_SCALE + 0.01).all(
            (1, 2, 3)
        )
        if model_id == self._model_id:
            theirs = theirs[sane]
            ours = self._regions[theirs["number"]]
            better = theirs["checks"] > ours["checks"]
            ours["log_scales"][better], ours["checks"][better] = theirs["log_scales"][better], theirs["checks"][better]
            self._regions[theirs["number"]] = ours
        return True
