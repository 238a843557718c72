"""What each aircraft did after a given time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from geoatf import geodesy, ground
from geoatf.reports import Reports
from geoatf.tracking.trails import Trails
from geoatf.tracks import POSITION, PositionDecoder, Positions, by_address_then_time
from geoatf.units import AHEAD_S, STEP_S, Floats, Ints, Mask

LONGEST_GAP_S = 31.0  # between the two fixes that a true position is interpolated from
# A track that ends this near a field's elevation, after coming down, has landed. Receivers lose sight of
# aircraft before they touch down, and pressure altitude is off by up to 200 m.
_LANDED_HEIGHT_M, _LANDED_DESCENT_M, _DESCENT_S = 350.0, 100.0, STEP_S * np.arange(8)
_BETWEEN_TRACKS_S = 1000.0
_SAME_TIME_S = 0.001
_CHUNK = 8192


@dataclass(frozen=True)
class Truth:
    points: Floats  # [n, 16, (lat, lon, alt_m)]; past the end of a track, its last point
    known: Mask  # [n, 16]
    landed: Mask  # [n, 16]: past the end of a track that landed
    age_s: Floats  # [n]: since the track began
    left_s: Floats  # [n]: until it ends


def interpolate(
    times_s: Floats, fix_times_s: Floats, fixes: Floats, lon_column: int | None = None
) -> tuple[Floats, Mask]:
    """The values `[fixes, columns]` at other times, and where those lie between two fixes that are close enough."""
    after = fix_times_s.searchsorted(times_s)
    before, after = np.maximum(after - 1, 0), np.minimum(after, len(fixes) - 1)
    start_s, end_s = fix_times_s[before], fix_times_s[after]
    change = fixes[after] - fixes[before]
    if lon_column is not None:
        change[..., lon_column] = _short_way(change[..., lon_column])
    values = fixes[before] + change * ((times_s - start_s) / np.maximum(end_s - start_s, 1e-9)).clip(0, 1)[..., None]
    if lon_column is not None:
        values[..., lon_column] = _short_way(values[..., lon_column])
    return values, (times_s == end_s) | ((before < after) & (end_s - start_s <= LONGEST_GAP_S))


def _short_way(lon: Floats) -> Floats:
    return lon - 360 * np.round(lon / 360)


def points_at(times_s: Floats, fix_times_s: Floats, fixes: Floats) -> tuple[Floats, Mask]:
    """`interpolate` for (lat, lon, alt_m), which may cross the date line."""
    return interpolate(times_s, fix_times_s, fixes, lon_column=1)


class Flown:
    """Every track of a recording, to look up by address and time.

    The tracks are laid end to end on one axis of time, so that one search serves them all.
    """

    def __init__(self, batches: Iterable[Positions]) -> None:
        no_track = np.zeros(1, POSITION)  # comes first, and answers for what is not there
        no_track["time_ms"], no_track["begins"] = -1000, True
        positions = np.concatenate([no_track, *batches])
        order = np.lexsort((positions["time_ms"], positions["address"]))
        address, time_s = positions["address"][order], positions["time_ms"][order] / 1000
        self._points, self._velocity = positions["point"][order], positions["velocity"][order]
        first = np.flatnonzero(positions["begins"][order] | (np.diff(address, prepend=-1) != 0))
        last = np.r_[first[1:], len(order)] - 1
        self._address, self._start_s, self._end_s = address[first], time_s[first], time_s[last]
        self._starts = by_address_then_time(self._address, self._start_s)
        self._offset_s = np.r_[0, np.cumsum(np.ceil(self._end_s - self._start_s) + _BETWEEN_TRACKS_S)[:-1]]
        self._axis_s = self._on_axis_s(np.arange(len(first)).repeat(last + 1 - first), time_s)

        ends = self._points[last]
        top_m = self._at(np.arange(len(first))[:, None], self._end_s[:, None] - _DESCENT_S)[0][..., 2].max(1)
        low = ends[:, 2] - ground.field_alt_m(ends) < _LANDED_HEIGHT_M
        self._landed = low & (top_m - ends[:, 2] > _LANDED_DESCENT_M)

    def _track(self, address: Ints, time_s: Floats) -> Ints:
        track = np.maximum(self._starts.searchsorted(by_address_then_time(address, time_s + _SAME_TIME_S)) - 1, 0)
        return np.where((self._address[track] == address) & (time_s <= self._end_s[track] + _SAME_TIME_S), track, 0)

    def _on_axis_s(self, track: Ints, time_s: Floats) -> Floats:
        start_s = self._start_s[track]
        axis_s: Floats = time_s.clip(start_s, self._end_s[track]) - start_s + self._offset_s[track]
        return axis_s

    def _at(self, track: Ints, time_s: Floats) -> tuple[Floats, Mask]:
        points, known = points_at(self._on_axis_s(track, time_s), self._axis_s, self._points)
        return points, known & (time_s >= self._start_s[track]) & (time_s <= self._end_s[track]) & (track > 0)

    def after(self, address: Ints, time_s: Floats, ahead_s: Floats = AHEAD_S) -> Truth:
        """Nothing is known of an aircraft that had no track at its time."""
        track, shape = self._track(address, time_s), (len(address), len(ahead_s))
        points, known = np.empty((*shape, 3)), np.empty(shape, np.bool_)
        for rows in (slice(first, first + _CHUNK) for first in range(0, len(track), _CHUNK)):
            points[rows], known[rows] = self._at(track[rows, None], time_s[rows, None] + ahead_s)
        age_s, left_s = np.where(track > 0, [time_s - self._start_s[track], self._end_s[track] - time_s], 0)
        return Truth(points, known, self._landed[track, None] & (ahead_s > left_s[:, None]), age_s, left_s)

    def dead_reckoning(self, address: Ints, time_s: Floats) -> tuple[Floats, Floats]:
        """Where each aircraft was, and its next 16 points at the velocity that it reported, or else had for 15 s."""
        track = self._track(address, time_s)
        past_s = (time_s - self._start_s[track]).clip(_SAME_TIME_S, STEP_S)
        here, before = self._at(track, time_s)[0], self._at(track, time_s - past_s)[0]
        fix = self._axis_s.searchsorted(self._on_axis_s(track, time_s) + _SAME_TIME_S) - 1
        reported_mps = geodesy.velocity_mps(self._velocity[fix])
        velocity_mps = np.where(np.isnan(reported_mps), -geodesy.to_chart(here, before) / past_s[:, None], reported_mps)
        return here, geodesy.from_chart(here[:, None], velocity_mps[:, None] * AHEAD_S[:, None])


def follow(trails: Trails, reports: Reports, ahead_s: Floats = AHEAD_S) -> Truth:
    """The truth for all the trails that these reports gave, in the tracker's order."""
    flown = Flown([PositionDecoder().push(reports, trails)])
    return flown.after(trails["address"], trails["time_ms"] / 1000, ahead_s)
