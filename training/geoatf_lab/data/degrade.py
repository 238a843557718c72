"""Copies of a recording as other feeds would have heard it, so that a model learns to do without."""

import numpy as np

from geoatf.reports import Reports, is_state
from geoatf.units import Ints

_NO_VELOCITY, _NO_VERTICAL_RATE, _NO_SELECTED = 0.12, 0.05, 0.3
_INTERVALS_S = (0, 0, 0, 2, 5, 10)
_WHOLE_SECONDS, _MISDATED, _PATCHY = 0.15, 0.1, 0.15
_MISDATING_S = 0.7
_GAP_S, _GAP_SHARE = 20, 0.15


def degrade(reports: Reports, flight: Ints, rng: np.random.Generator) -> tuple[Reports, Ints]:
    """The changed reports and the rows that they came from. Each flight draws its own faults."""
    reports, flights = reports.copy(), flight.max() + 1

    def some(share: float) -> Ints:
        return np.flatnonzero((rng.random(flights) < share)[flight] & is_state(reports))

    reports["address"] ^= np.uint32(rng.integers(1, 1 << 24))  # another address is due at other instants
    without = some(_NO_VELOCITY)
    for name in ("speed_mps", "track_deg", "vertical_rate_mps"):
        reports[name][without] = np.nan
    reports["vertical_rate_mps"][some(_NO_VERTICAL_RATE)] = np.nan
    reports["selected_alt_m"][some(_NO_SELECTED)] = np.nan

    time_ms = reports["time_ms"]
    interval_ms = np.maximum(1000 * rng.choice(_INTERVALS_S, flights)[flight] * is_state(reports), 1)
    keep = np.zeros(len(reports), np.bool_)
    keep[np.unique(flight * (1 << 40) + (time_ms - time_ms.min()) // interval_ms, return_index=True)[1]] = True
    patchy = some(_PATCHY)
    _, stretch = np.unique(flight[patchy] * (1 << 40) + time_ms[patchy] // (1000 * _GAP_S), return_inverse=True)
    keep[patchy] &= rng.random(len(patchy))[stretch] > _GAP_SHARE

    misdated, rounded = some(_MISDATED), some(_WHOLE_SECONDS)
    time_ms[misdated] += rng.exponential(1000 * _MISDATING_S, len(misdated)).astype(np.int64)
    time_ms[rounded] += -time_ms[rounded] % 1000
    rows = np.flatnonzero(keep)
    rows = rows[np.argsort(time_ms[rows], kind="stable")]
    return reports.take(rows), rows
