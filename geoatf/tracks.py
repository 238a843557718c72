"""Every airborne position of a recording, decoded and checked.

A forecast needs one position in 15 s, so the tracker decodes no more. Here its anchors vouch for the positions that
follow them: each is decoded near where the last anchor's aircraft should be by then, and left out if it is far off.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf
from typing import Any, NewType

import numpy as np

from geoatf import geodesy
from geoatf.compiled import kernel
from geoatf.forecaster import DEAD_RECKONING, Forecaster
from geoatf.reports import REPORT, Kind, Reports
from geoatf.rows import Rows, as_rows
from geoatf.tracking import decode
from geoatf.tracking.trails import POINT, Column, Trails
from geoatf.units import Floats, Ints

POSITION = np.dtype(
    [
        ("time_ms", "i8"),
        ("point", "f8", 3),  # lat, lon, alt_m
        ("velocity", "f4", 3),  # speed_mps, track_deg, vertical_rate_mps: as last reported, or NaN
        ("selected_alt_m", "f4"),
        ("address", "u4"),
        ("callsign", "S8"),
        ("begins", "?"),  # the first position of a track
    ]
)
Positions = NewType("Positions", Rows)

_ANCHOR = np.dtype(
    [
        ("position", POSITION),
        ("motion_mps", "f8", 3),  # east, north and up, since the anchor before
        ("before_ms", "f8"),  # the time of that one
        ("first_ms", "f8"),  # of the track, or NaN if its trail no longer reaches back to it
        ("source", "u1"),
        ("alt_from_gnss", "?"),
    ]
)
_VELOCITY = slice(Column.SPEED_MPS, Column.VERTICAL_RATE_MPS + 1)
_VOUCHES_MS = 30_000  # an anchor, for the positions after it
_HELD_MS = 300_000  # longer than a trail, so that no track is taken for a new one
_VELOCITY_LASTS_MS = 10_000
# A position further than this from where the aircraft should be is wild. A level-off adds to the height each second.
_OFF_PATH_M, _OFF_HEIGHT_M, _OFF_HEIGHT_MPS = 2_500.0, 150.0, 10.0


def by_address_then_time(address: Ints, time: Ints | Floats) -> np.ndarray:
    """A key to sort and search by. NumPy orders complex numbers by their real part, and then by the other."""
    key: np.ndarray = address + 1j * time
    return key


def _key(rows: np.ndarray) -> np.ndarray:
    return by_address_then_time(rows["address"], rows["time_ms"])


def _from_samples(trails: Trails, rows: Ints, places: Ints | int) -> np.ndarray:
    samples, positions = trails["samples"][rows, places], np.zeros(len(rows), POSITION)
    positions["time_ms"] = np.rint(1000 * samples[:, Column.TIME_S])
    positions["point"], positions["velocity"] = samples[:, POINT], samples[:, _VELOCITY]
    positions["selected_alt_m"] = samples[:, Column.SELECTED_ALT_M]
    positions["address"], positions["callsign"] = trails["address"][rows], trails["callsign"][rows]
    return positions


def _anchors(trails: Trails, rows: Ints) -> np.ndarray:
    anchors, before = np.zeros(len(rows), _ANCHOR), _from_samples(trails, rows, -2)
    anchors["position"] = newest = _from_samples(trails, rows, -1)
    since_s = np.maximum(newest["time_ms"] - before["time_ms"], 1) / 1000
    anchors["motion_mps"] = -geodesy.to_chart(newest["point"], before["point"]) / since_s[:, None]
    times_s = trails["samples"][rows, :, Column.TIME_S]
    anchors["before_ms"] = before["time_ms"]
    anchors["first_ms"] = np.where(np.isnan(times_s[:, 0]), np.rint(1000 * np.fmin.reduce(times_s, 1)), np.nan)
    anchors["source"], anchors["alt_from_gnss"] = trails["source"][rows], trails["alt_from_gnss"][rows]
    return anchors


class PositionDecoder:
    """Takes one batch of reports after another, in time order, each with the trails that it gave."""

    def __init__(self) -> None:
        self._latest = np.zeros(0, _ANCHOR)  # of each aircraft
        self._velocity_frames = np.zeros(0, REPORT)  # the recent ones

    def push(self, reports: Reports, trails: Trails) -> Positions:
        """The positions, by address and then time. A track's first anchors come with the one that confirms it."""
        rows = np.flatnonzero(trails["ready"])
        anchors = np.concatenate([self._latest, _anchors(trails, rows)])
        order = _key(anchors["position"]).argsort(kind="stable")
        anchors, rows = anchors[order], np.r_[np.full(len(self._latest), -1), rows][order]  # -1: of an earlier batch
        own = anchors["position"]
        same = np.diff(own["address"], prepend=-1) == 0
        previous_ms = np.where(same, np.roll(own["time_ms"], 1), -inf)
        young = (rows >= 0) & (previous_ms < anchors["first_ms"])
        own["begins"] = ~young & (previous_ms != anchors["before_ms"])

        parts = [own[rows >= 0], self._first_anchors(trails, rows[young]), self._between(reports, anchors)]
        positions = np.concatenate(parts)
        positions = positions[np.unique(_key(positions), return_index=True)[1]]  # of two at one time, the anchor
        if len(reports):
            recent = np.abs(own["time_ms"] - reports["time_ms"][-1]) <= _HELD_MS
            self._latest = anchors[recent & ~np.roll(same, -1)]
        return Positions(as_rows(positions))

    @staticmethod
    def _first_anchors(trails: Trails, rows: Ints) -> np.ndarray:
        trail, place = np.nonzero(np.isfinite(trails["samples"][rows, :-1, Column.TIME_S]))
        positions = _from_samples(trails, rows[trail], place)
        positions["begins"] = np.diff(trail, prepend=-1) != 0
        return positions

    def _between(self, reports: Reports, anchors: np.ndarray) -> np.ndarray:
        """The positions that the anchors vouch for."""
        is_position = reports["kind"] <= Kind.STATE
        reports, velocity_payloads = reports.compress(is_position), self._velocity_payloads(reports)[is_position]
        if not len(anchors):
            return np.zeros(0, POSITION)
        anchors = anchors[_key(anchors["position"]).searchsorted(_key(reports), "right") - 1]
        positions = anchors["position"].copy()
        since_ms = reports["time_ms"] - positions["time_ms"]
        vouched = (positions["address"] == reports["address"]) & (since_ms > 0) & (since_ms <= _VOUCHES_MS)
        vouched &= reports["source"] == anchors["source"]
        since_s = np.where(vouched, since_ms / 1000, 0)
        expected = geodesy.from_chart(positions["point"], anchors["motion_mps"] * since_s[:, None])

        positions["time_ms"], positions["begins"] = reports["time_ms"], False
        points = np.stack([reports[name] for name in ("lat", "lon", "alt_m")], -1)
        velocities = np.stack([reports[name] for name in ("speed_mps", "track_deg", "vertical_rate_mps")], -1)
        if len(frames := np.flatnonzero(vouched & (reports["kind"] != Kind.STATE))):
            _decode(frames, _payloads(reports), velocity_payloads, expected, points, velocities)
        positions["point"], positions["velocity"] = points, velocities
        np.copyto(positions["point"][:, 2], expected[:, 2], where=anchors["alt_from_gnss"])
        east_m, north_m, up_m = geodesy.to_chart(expected, positions["point"]).T
        near = (np.hypot(east_m, north_m) < _OFF_PATH_M) & (np.abs(up_m) < _OFF_HEIGHT_M + _OFF_HEIGHT_MPS * since_s)
        kept: np.ndarray = positions[vouched & near]
        return kept

    def _velocity_payloads(self, reports: Reports) -> Ints:
        """For each report, that of its aircraft's last velocity frame, or 0 if there is no recent one."""
        frames = np.concatenate([self._velocity_frames, reports.compress(reports["kind"] == Kind.VELOCITY)])
        if not (len(frames) and len(reports)):
            return np.zeros(len(reports), np.int64)
        self._velocity_frames = frames[np.abs(frames["time_ms"] - reports["time_ms"][-1]) <= _VELOCITY_LASTS_MS]
        order = (keys := _key(frames)).argsort(kind="stable")
        last = order[keys[order].searchsorted(_key(reports), "right") - 1]
        age_ms = reports["time_ms"] - frames["time_ms"][last]
        recent = (frames["address"][last] == reports["address"]) & (age_ms >= 0) & (age_ms <= _VELOCITY_LASTS_MS)
        return np.where(recent, _payloads(frames)[last], 0)


def _payloads(reports: np.ndarray) -> Ints:
    payloads: Ints = np.ascontiguousarray(reports["frame"][:, 3:11]).view(">i8")[:, 0] & 2**56 - 1
    return payloads


@kernel
def _decode(rows: Ints, payloads: Any, velocity_payloads: Any, expected: Floats, points: Any, velocities: Any) -> None:
    for row in rows:
        payload, points[row], velocities[row] = payloads[row], np.nan, np.nan
        if decode.has_position(payload):
            points[row, 0], points[row, 1] = decode.position_near(payload, expected[row, 0], expected[row, 1])
            points[row, 2] = np.nan if decode.has_gnss_height(payload) else decode.altitude_m(payload)
        if velocity_payloads[row]:
            velocities[row, 0], velocities[row, 1], velocities[row, 2] = decode.velocity(velocity_payloads[row])


def decoded(batches: Iterable[Reports], dropped: Counter[str] | None = None) -> Iterator[Positions]:
    """The positions in batches of reports. What the tracker leaves out is added to `dropped` at the end."""
    tracker, decoder = Forecaster(DEAD_RECKONING), PositionDecoder()
    for reports in batches:
        yield decoder.push(reports, tracker.track(reports))
    if dropped is not None:
        dropped.update(tracker.dropped)
