"""Test windows as a worse feed would give them, and windows at other sampling intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from geoatf import geodesy
from geoatf.reports import Kind, Reports
from geoatf.scoring import truth
from geoatf.units import STEP_S, STEPS, Floats, Ints, Mask
from geoatf_lab.data.recordings import FLIGHT_GAP_S
from geoatf_lab.study import flights
from geoatf_lab.study.flights import Data, Windows

INTERVALS_S = (5, 10, 15)
SPAN_S = STEP_S * STEPS
_SAMPLING_STRIDE = 4  # 60 s
_FINEST_MS = 5_050  # 5 s, and the jitter of a source that is recorded at that interval
_OUTAGE_MS = 45_000


@dataclass(frozen=True)
class Cases:
    """Windows, with the reports that they came from: `geoatf-flow` is given those, as it is when it serves."""

    name: str
    windows: Windows
    reports: dict[int, Reports]  # by recording


def clean(name: str, data: Data, windows: Windows) -> Cases:
    return Cases(name, windows, {i: data.recordings[i].reports for i in np.unique(windows.recording).tolist()})


# The milliseconds by which each report is misdated, or NaN where it is lost
Fault = Callable[[Reports, np.random.Generator], Floats]


def _lose(share: float) -> Fault:
    return lambda reports, rng: np.where(rng.random(len(reports)) < share, np.nan, 0)


def _outages(reports: Reports, rng: np.random.Generator) -> Floats:
    """Each aircraft goes unheard for one in four stretches of 45 s, never two running, so that its track lasts."""
    stretch = reports["time_ms"] // _OUTAGE_MS
    _, index = np.unique(stretch << 25 | reports["address"], return_inverse=True)
    return np.where((stretch % 2 == 0) & (rng.random(len(reports))[index] < 0.5), np.nan, 0)


FAULTS: dict[str, Fault] = {
    "50% lost": _lose(0.5),
    "80% lost": _lose(0.8),
    "45 s outages": _outages,
    "times off by up to 1 s": lambda reports, rng: rng.uniform(-1000, 1000, len(reports)),
}


def faulty(name: str, cases: Cases, seed: int) -> tuple[Cases, Ints]:
    """The cases that survive a fault, tracked anew, and which they are. Their anchors and truths stay as they were."""
    parts, survivors, changed = [], [], {}
    for index, reports in cases.reports.items():
        own = np.flatnonzero(cases.windows.recording == index)
        anchors = cases.windows.row[own]
        shift_ms = FAULTS[name](reports, np.random.default_rng([seed, index]))
        shift_ms[anchors] = 0
        rows = np.flatnonzero(np.isfinite(shift_ms))
        times_ms = reports["time_ms"][rows] + shift_ms[rows].astype(np.int64)
        order = np.argsort(times_ms, kind="stable")
        rows = rows[order]
        changed[index] = reports.take(rows)
        changed[index]["time_ms"] = times_ms[order]

        first = times_ms[order].searchsorted(1000 * (cases.windows.time_s[own].min() - FLIGHT_GAP_S))
        trails = flights.track(changed[index][first:])
        anchor_rows = first + trails["row"]
        chosen, (served, taken, inputs) = flights.histories(trails, np.isin(rows[anchor_rows], anchors))
        kept = own[anchors.searchsorted(rows[anchor_rows[chosen]])]
        heard = replace(cases.windows[kept], row=anchor_rows[chosen])
        parts.append(replace(heard, inputs=inputs, reckoned_mps=served.velocity_mps[taken]))
        survivors.append(kept)
    return Cases(f"fault-{list(FAULTS).index(name)}", Windows.join(parts), changed), np.concatenate(survivors)


def _recorded_finely(reports: Reports) -> bool:
    """Frames do not count: only one position in 15 s is decoded from them."""
    states = reports.compress(reports["kind"] == Kind.STATE)
    order = np.lexsort((states["time_ms"], states["address"]))
    gaps_ms = np.diff(states["time_ms"][order])[np.diff(states["address"][order]) == 0]
    return bool(gaps_ms.any() and np.median(gaps_ms[gaps_ms > 0]) <= _FINEST_MS)


def resampled(data: Data, among: Mask | None = None) -> dict[int, Windows]:
    """The same windows at each interval, from the recordings that are fine enough. Empty if there is none."""
    windows, finest_s = data.windows.every(_SAMPLING_STRIDE, among), INTERVALS_S[0]
    times_s = np.arange(finest_s - SPAN_S, SPAN_S + 1.0, finest_s)
    parts: dict[int, list[Windows]] = {}
    for index, reports in clean("", data, windows).reports.items():
        if not _recorded_finely(reports):
            continue
        trails = flights.track(reports)
        around = truth.follow(trails, reports, times_s)
        own = windows[windows.recording == index]
        rows = trails["row"].searchsorted(own.row)
        whole = np.flatnonzero(around.known[rows].all(1))
        own, points = own[whole], around.points[rows[whole]]
        for interval_s in INTERVALS_S:
            history, future = np.split(points[:, times_s % interval_s == 0], 2, axis=1)
            truth_m = geodesy.to_chart(own.anchor[:, None], future).astype(np.float32)
            known = np.ones(truth_m.shape[:2], np.bool_)
            made = replace(own, inputs=(history,), truth_m=truth_m, known=known, landed=~known)
            parts.setdefault(interval_s, []).append(made)
    return {interval_s: Windows.join(made) for interval_s, made in parts.items()}
