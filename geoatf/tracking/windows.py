"""Windows: trails resampled backwards from their anchors. Models are trained and served on these."""

from dataclasses import dataclass
from math import atan2, cos, hypot, isnan, nan, radians, sin
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoatf import ground
from geoatf.chart import chart_at, to_offset_m
from geoatf.compiled import helper, kernel
from geoatf.tracking.trails import TRAIL_SAMPLES, Column, Trails
from geoatf.units import AHEAD_S, STEP_S, STEPS, Floats, Mask

# A reported velocity further than this from the recent motion is another aircraft's, or jammed.
_VELOCITY_SLACK_MPS = 30.0
_VELOCITY_SLACK_SHARE = 0.45
# The columns that are interpolated: an offset, a reported velocity, a reported speed and a selected altitude
_EAST_M, _NORTH_M, _UP_M, _EAST_MPS, _NORTH_MPS, _UP_MPS, _SPEED_MPS, _SELECTED_ALT_M, _COLUMNS = range(9)
_AT_ANCHOR = np.dtype(
    [("velocity_mps", "f4", 3), ("speed_mps", "f4"), ("course_rad", "f4"), ("rates", "f4", 3), ("age_s", "f4")]
)


@dataclass(frozen=True)
class Windows:
    """Offsets and velocities are (east, north, up) in the chart around each anchor, oldest point first."""

    anchor: Floats  # [n, (lat, lon, alt_m)]
    offsets_m: Floats  # [n, 16, 3]; before the track began, its first leg is run backwards
    known: Mask  # [n, 16]: the track had begun
    reported_mps: Floats  # [n, 16, 3], or NaN
    reported_speed_mps: Floats  # [n, 16], or NaN; some sources have it without a track angle
    selected_alt_m: Floats  # [n, 16], as a pressure altitude, or NaN
    velocity_mps: Floats  # [n, 3] at the anchor: as reported, or else the last 15 s of motion
    speed_mps: Floats  # [n], of that velocity over the ground
    course_rad: Floats  # [n], likewise
    rates: Floats  # [n, (acceleration_mps2, turn_deg_per_s, vertical_acceleration_mps2)], or NaN
    age_s: Floats  # [n]: how far back the trail goes
    field_alt_m: Floats  # [n]: the elevation of the lowest airfield nearby
    passes: NDArray[np.void] | None = None  # [n, 12] of `memory.layout.PASS`, for a model that has memory

    @property
    def height_m(self) -> Floats:
        height_m: Floats = self.anchor[:, 2] - self.field_alt_m
        return height_m

    def dead_reckoning_m(self) -> Floats:
        """The offsets of the next 16 steps at constant velocity."""
        offsets_m: Floats = self.velocity_mps[:, None] * AHEAD_S[:, None]
        return offsets_m


@helper
def _chart_samples(samples: Any, first: int, values: Any) -> None:
    chart = chart_at(samples[-1, Column.LAT.value], samples[-1, Column.LON.value])
    for row in range(first, TRAIL_SAMPLES):
        sample, value = samples[row], values[row]
        value[_EAST_M], value[_NORTH_M] = to_offset_m(chart, sample[Column.LAT.value], sample[Column.LON.value])
        value[_UP_M] = sample[Column.ALT_M.value] - samples[-1, Column.ALT_M.value]
        speed_mps, track_rad = sample[Column.SPEED_MPS.value], np.float32(radians(sample[Column.TRACK_DEG.value]))
        value[_EAST_MPS], value[_NORTH_MPS] = speed_mps * sin(track_rad), speed_mps * cos(track_rad)
        value[_UP_MPS], value[_SPEED_MPS] = sample[Column.VERTICAL_RATE_MPS.value], speed_mps
        value[_SELECTED_ALT_M] = sample[Column.SELECTED_ALT_M.value]


@helper
def _interpolate(times_s: Any, first: int, values: Any, history: Any, known: Any) -> None:
    leg = first
    for step in range(STEPS - 1):
        at_s = times_s[-1] - STEP_S * (STEPS - 1 - step)
        while leg < TRAIL_SAMPLES - 2 and times_s[leg + 1] <= at_s:
            leg += 1
        share = np.float32((at_s - times_s[leg]) / max(times_s[leg + 1] - times_s[leg], 1e-3))
        known[step] = share >= 0
        for column in range(_COLUMNS):
            history[step, column] = values[leg, column] + (values[leg + 1, column] - values[leg, column]) * share
    known[-1] = True
    for column in range(_COLUMNS):  # the anchor's own values, even where the sample before lacks them
        history[-1, column] = values[-1, column]


@helper
def _contradicts_motion(history: Any, steps: int) -> bool:
    now, then = history[-1], history[-1 - steps]
    east_mps, north_mps = -then[_EAST_M] / (steps * STEP_S), -then[_NORTH_M] / (steps * STEP_S)
    speed_mps = hypot(east_mps, north_mps)
    slack_mps = _VELOCITY_SLACK_MPS + _VELOCITY_SLACK_SHARE * speed_mps
    miss_mps = hypot(now[_EAST_MPS] - east_mps, now[_NORTH_MPS] - north_mps)
    return bool(miss_mps > slack_mps or abs(now[_SPEED_MPS] - speed_mps) > slack_mps)


@helper
def _settle_velocity(anchor_sample: Any, history: Any, out: Any) -> None:
    # The last step and the last three: a misdated fix spoils the first, and a turn the second.
    wrong = _contradicts_motion(history, 1) and _contradicts_motion(history, 3)
    for step in range(STEPS * wrong):
        for column in range(_EAST_MPS, _SPEED_MPS + 1):
            history[step, column] = nan
    now, before = history[-1], history[-2]
    stretch = now[_SPEED_MPS] / max(hypot(before[_EAST_M], before[_NORTH_M]) / STEP_S, 1)
    for axis in range(3):
        moved_mps = -before[_EAST_M + axis] / STEP_S * (1 if axis == 2 or isnan(stretch) else stretch)
        out.velocity_mps[axis] = moved_mps if isnan(now[_EAST_MPS + axis]) else now[_EAST_MPS + axis]
        out.rates[axis] = nan if wrong else anchor_sample[Column.ACCELERATION_MPS2.value + axis]
    out.speed_mps = hypot(out.velocity_mps[0], out.velocity_mps[1])
    out.course_rad = atan2(out.velocity_mps[0], out.velocity_mps[1])


@kernel(_nrt=False, nogil=True)
def _resample(trails: Any, values: Any, anchors: Any, histories: Any, known: Any, at_anchor: Any) -> None:
    window = 0
    for row in range(len(trails)):
        if trails[row].ready:
            samples, first = trails[row].samples, 0
            times_s = samples[:, Column.TIME_S.value]
            while first < TRAIL_SAMPLES - 2 and isnan(times_s[first]):
                first += 1
            _chart_samples(samples, first, values)
            _interpolate(times_s, first, values, histories[window], known[window])
            _settle_velocity(samples[-1], histories[window], at_anchor[window])
            at_anchor[window].age_s = times_s[-1] - times_s[first]
            for axis in range(3):
                anchors[window, axis] = samples[-1, Column.LAT.value + axis]
            window += 1


def resample(trails: Trails) -> Windows:
    """The windows of those trails that are `ready`."""
    count = np.count_nonzero(trails["ready"])
    anchor, history = np.empty((count, 3)), np.empty((count, STEPS, _COLUMNS), np.float32)
    known, at_anchor = np.empty((count, STEPS), np.bool_), np.empty(count, _AT_ANCHOR)
    _resample(trails, np.empty((TRAIL_SAMPLES, _COLUMNS), np.float32), anchor, history, known, at_anchor)
    return Windows(
        anchor=anchor,
        offsets_m=history[..., _EAST_M : _UP_M + 1],
        known=known,
        reported_mps=history[..., _EAST_MPS : _UP_MPS + 1],
        reported_speed_mps=history[..., _SPEED_MPS],
        selected_alt_m=history[..., _SELECTED_ALT_M],
        velocity_mps=at_anchor["velocity_mps"],
        speed_mps=at_anchor["speed_mps"],
        course_rad=at_anchor["course_rad"],
        rates=at_anchor["rates"],
        age_s=at_anchor["age_s"],
        field_alt_m=ground.field_alt_m(anchor),
    )
