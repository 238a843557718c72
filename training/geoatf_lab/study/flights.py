"""From recordings to the study's windows: flights, their screening, their parts and their phases."""

import math
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import starmap
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from geoatf import geodesy
from geoatf.errors import GeoATFError
from geoatf.forecaster import MAX_AIRCRAFT
from geoatf.models.paper import PositionsOnly
from geoatf.models.preparer import Prepared, Preparer
from geoatf.reports import Reports
from geoatf.scoring import truth
from geoatf.tracking.tracker import Tracker
from geoatf.tracking.trails import Column, Trails
from geoatf.units import STEP_S, STEPS, Floats, Ints, Mask
from geoatf_lab.data import recordings
from geoatf_lab.data.dataset import Examples
from geoatf_lab.data.recordings import Part, Recording

UNSEEN_M = 100_000.0
# The paper's 766, 94 and 85 flights
_TEST_SHARE, _VALIDATION_SHARE = 85 / 945, 94 / 860
_LONGEST_SAMPLE_GAP_S = STEP_S + truth.LONGEST_GAP_S  # that gap may begin just as a sample falls due
_SHARE_REPORTS, _REPORTS_WORTH_PROCESSES = 50_000, 500_000
_FASTEST_MPS, _STEEPEST_MPS = 450.0, 60.0
_LEVEL_MPS, _CRUISE_SHARE = 2.0, 0.85
_PHASE_STEPS = 4  # the vertical rate is taken over this many steps on each side of the anchor


class Phase(IntEnum):
    CLIMB = 0
    CRUISE = 1
    DESCENT = 2


@dataclass(frozen=True)
class Windows(Examples):
    """Examples with a whole history and a whole future. Their one input is the history's points."""

    row: Ints  # of the anchor, in its recording's reports
    time_s: Floats
    phase: Ints
    callsign: np.typing.NDArray[np.bytes_]

    @property
    def flight_key(self) -> Ints:
        return self.recording.astype(np.int64) << 32 | self.flight

    @property
    def flights(self) -> int:
        return len(np.unique(self.flight_key))

    def for_network(self, network: PositionsOnly) -> Self:
        """With the network's own inputs in place of the points."""
        return replace(self, inputs=network.from_points(self.inputs[0]))

    def every(self, stride: int, among: Mask | None = None, backwards: bool = False) -> Self:
        """Each flight's first window, and every `stride`th after it; or its last, and those before.

        They come in the order of their recordings, and then of arrival.
        """
        rows = np.arange(len(self)) if among is None else np.flatnonzero(among)
        rows = rows[np.lexsort((-self.row[rows] if backwards else self.row[rows], self.flight_key[rows]))]
        keys = self.flight_key[rows]
        rows = rows[(np.arange(len(keys)) - keys.searchsorted(keys)) % stride == 0]
        return self[rows[np.lexsort((self.row[rows], self.recording[rows]))]]


@dataclass(frozen=True)
class Data:
    recordings: list[Recording]
    windows: Windows  # at a stride of one, on disk
    rejected: Counter[str]  # flights, by reason


def track(reports: Reports) -> Trails:
    return Tracker(Counter(), MAX_AIRCRAFT).track(reports)


def histories(trails: Trails, wanted: Mask) -> tuple[Ints, Prepared]:
    """Which of the wanted trails have a whole history, and what serving would make of them."""
    rows = np.flatnonzero(trails["ready"] & wanted)
    prepared = Preparer(PositionsOnly(None)).prepare(trails.take(rows))
    return rows[prepared.served], prepared


def flight_means(values: Floats, flight: Ints) -> Floats:
    """The mean over each flight's rows, in the order of `np.unique(flight)`."""
    _, index, counts = np.unique(flight, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), *values.shape[1:]))
    np.add.at(sums, index, values)
    means: Floats = (sums.T / counts).T
    return means


def _starts_s(flight: Ints, time_s: Floats) -> Floats:
    starts_s = np.full(flight.max(initial=0) + 1, np.inf)
    np.minimum.at(starts_s, flight, time_s)
    return starts_s


def _cut_s(starts_s: Floats, share: float) -> float:
    """The time from which the last `share` of the flights start."""
    return float(np.sort(starts_s)[-math.ceil(share * len(starts_s))]) if len(starts_s) > 1 else math.inf


def _with_test_part(sources: list[Recording]) -> list[Recording]:
    if any(recording.test_from_s < math.inf for recording in sources):
        return sources
    starts_s = []
    for recording in sources:
        flight, time_s = recordings.flights(recording, 0)[0], recording.reports["time_ms"] / 1000
        first_s, last_s = _starts_s(flight, time_s), -_starts_s(flight, -time_s)
        starts_s.append(first_s[last_s - first_s >= 2 * STEPS * STEP_S])
    return [replace(recording, test_from_s=_cut_s(np.concatenate(starts_s), _TEST_SHARE)) for recording in sources]


def phases(rate_mps: Floats, alt_m: Floats, time_s: Floats, flight: Ints) -> Ints:
    """By the vertical rate. Level flight well below a flight's top belongs to its climb or its descent."""
    order = np.lexsort((alt_m, flight))
    top = order[flight[order].searchsorted(flight, "right") - 1]
    when_level = np.where(time_s < time_s[top], Phase.CLIMB, Phase.DESCENT)
    when_level[alt_m >= _CRUISE_SHARE * alt_m[top]] = Phase.CRUISE
    return np.select([rate_mps > _LEVEL_MPS, rate_mps < -_LEVEL_MPS], [Phase.CLIMB, Phase.DESCENT], when_level)


class _Share(NamedTuple):
    """The reports of some of a recording's aircraft, with each one's row, flight and `Part` in the whole."""

    recording: int
    reports: Reports
    row: Ints
    flight: Ints
    part: Ints


def _shares(recording: Recording, index: int) -> Iterator[_Share]:
    """Small enough to hold all their windows in memory. A validation cut that is not given is made later."""
    reports = recording.reports
    flight, part = recordings.flights(
        recording if recording.val_from_s is not None else replace(recording, val_from_s=math.inf), 0
    )
    count = math.ceil(len(reports) / _SHARE_REPORTS)
    share = np.unique(reports["address"], return_inverse=True)[1] % count
    for number in np.unique(share):
        rows = np.flatnonzero(share == number)
        yield _Share(index, reports.take(rows), rows, flight[rows], part[rows])


def _windows(share: _Share) -> tuple[Windows, Counter[str]]:
    reports, flight = share.reports, share.flight
    trails = track(reports)
    future = truth.follow(trails, reports)
    unbroken = ~(np.diff(trails["samples"][..., Column.TIME_S]) > _LONGEST_SAMPLE_GAP_S).any(1)
    chosen, (served, taken, inputs) = histories(trails, unbroken & future.known.all(1))
    rows, anchor, time_s = trails["row"][chosen], served.anchor[taken], trails["time_ms"][chosen] / 1000
    truth_m = geodesy.to_chart(anchor[:, None], future.points[chosen]).astype(np.float32)
    path_m = np.concatenate([served.offsets_m[taken], truth_m], 1)
    climbed_m = path_m[:, STEPS - 1 + _PHASE_STEPS, 2] - path_m[:, STEPS - 1 - _PHASE_STEPS, 2]
    windows = Windows(
        inputs=inputs,
        anchor=anchor,
        truth_m=truth_m,
        known=future.known[chosen],
        landed=future.landed[chosen],
        reckoned_mps=served.velocity_mps[taken],
        height_m=anchor[:, 2] - served.field_alt_m[taken],
        recording=np.full(len(rows), share.recording),
        copy=np.zeros_like(rows),
        flight=flight[rows],
        part=share.part[rows],
        row=share.row[rows],
        time_s=time_s,
        phase=phases(climbed_m / (2 * _PHASE_STEPS * STEP_S), anchor[:, 2], time_s, flight[rows]),
        callsign=trails["callsign"][chosen],
    )

    east_mps, north_mps, up_mps = np.diff(path_m, axis=1).T / STEP_S
    wild = ((np.hypot(east_mps, north_mps) > _FASTEST_MPS) | (np.abs(up_mps) > _STEEPEST_MPS)).any(0)
    plausible = windows[~np.isin(windows.flight, windows.flight[wild])]
    kept = plausible[plausible.part != Part.UNUSED]
    left = np.array([len(np.unique(flight)), windows.flights, plausible.flights, kept.flights])
    rejected = Counter(dict(zip(("too short", "implausible", "at the cut"), (-np.diff(left)).tolist(), strict=True)))
    return kept, rejected


def _cut_validation(windows: Windows, recording: Recording, index: int) -> None:
    starts_s = _starts_s(recordings.flights(recording, 0)[0], recording.reports["time_ms"] / 1000)
    early = np.flatnonzero((windows.recording == index) & (windows.part == Part.TRAIN))
    cut_s = _cut_s(starts_s[np.unique(windows.flight[early])], _VALIDATION_SHARE)
    windows.part[early[starts_s[windows.flight[early]] >= cut_s]] = Part.VALIDATION


def missing_part(windows: Windows) -> str | None:
    return next((p.name.lower() for p in (Part.TRAIN, Part.VALIDATION, Part.TEST) if p not in windows.part), None)


def prepare(sources: list[Recording], within: Path | None = None) -> Data:
    """Cuts that are not given fall where they leave the paper's shares of the flights. The windows lie in
    nameless files in the folder `within`, or else in the system's temporary one."""
    sources = _with_test_part(sources)
    rejected = Counter[str]()

    def counted(windows: Windows, left_out: Counter[str]) -> Windows:
        rejected.update(left_out)
        return windows

    shares = (share for index, recording in enumerate(sources) for share in _shares(recording, index))
    large = sum(len(recording.reports) for recording in sources) > _REPORTS_WORTH_PROCESSES
    with ProcessPoolExecutor() if large else ThreadPoolExecutor(1) as pool:
        windows = Windows.join(starmap(counted, pool.map(_windows, shares)), within)
    for index, recording in enumerate(sources):
        if recording.val_from_s is None:
            _cut_validation(windows, recording, index)
    if missing := missing_part(windows):
        raise GeoATFError(
            f"the recordings leave no {missing} flight with eight unbroken minutes in the air "
            f"({windows.flights} in all); give more data, or move --val-from and --test-from"
        )
    return Data(sources, windows, rejected)


def unseen(windows: Windows) -> Mask:
    """The windows of test flights that spend most of their time far from every training window."""
    test, mask = windows.part == Part.TEST, np.zeros(len(windows), np.bool_)
    trained_on = KDTree(geodesy.to_ecef(windows.anchor[windows.part == Part.TRAIN]))
    distance_m, _ = trained_on.query(geodesy.to_ecef(windows.anchor[test]), distance_upper_bound=UNSEEN_M)
    far = flight_means(distance_m > UNSEEN_M, windows.flight_key[test]) > 0.5
    mask[test] = far[np.unique(windows.flight_key[test], return_inverse=True)[1]]
    return mask
