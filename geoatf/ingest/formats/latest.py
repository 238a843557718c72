"""For input with one message a row, where a position comes without the aircraft's velocity or callsign."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoatf.units import Floats, Ints

VELOCITY_LASTS_S = 10  # it is sent twice a second, so an older one means that the aircraft may have turned
SETTING_LASTS_S = 120
NAME_LASTS_S = 1800

_MOST_AIRCRAFT = 200_000


class Latest:
    """Each aircraft's latest value of one quantity, from one batch to the next."""

    def __init__(self, nothing: float | bytes, lasts_s: float) -> None:
        self._nothing, self._lasts_s = nothing, lasts_s
        layout = [("time_s", "f8"), ("value", "S8" if isinstance(nothing, bytes) else "f8")]
        # Sorted by address. The last entry is no aircraft's, so that every search ends on an entry.
        self._address, self._kept = np.array([2**62]), np.zeros(1, layout)

    def fill(self, address: Ints, time_s: Floats, values: NDArray[Any]) -> NDArray[Any]:
        """`values`, with each missing one taken from its aircraft's latest row that had one, if that is recent."""
        given = values != b"" if isinstance(self._nothing, bytes) else ~np.isnan(values)
        order = np.argsort(address, kind="stable")
        source = np.empty_like(order)
        source[order] = order[np.maximum.accumulate(np.arange(len(order)) * given[order])]
        in_batch = given[source] & (address[source] == address)
        place = np.searchsorted(self._address, address)
        earlier, known = self._kept.take(place), self._address[place] == address
        age_s = time_s - np.where(in_batch, time_s[source], np.where(known, earlier["time_s"], np.nan))
        filled = np.where(in_batch, values[source], earlier["value"])
        last = source[order[(np.diff(address[order], append=-2) != 0) & in_batch[order]]]
        self._keep(address[last], time_s[last], values[last])
        return np.where(given | ((age_s >= 0) & (age_s <= self._lasts_s)), filled, self._nothing)

    def _keep(self, address: Ints, time_s: Floats, values: NDArray[Any]) -> None:
        if len(self._address) > _MOST_AIRCRAFT:
            self._address, self._kept = self._address[-1:], self._kept[-1:]
        place = np.searchsorted(self._address, address)
        if (new := self._address[place] != address).any():
            self._address = np.insert(self._address, place[new], address[new])
            self._kept = np.insert(self._kept, place[new], self._kept[-1])
            place = np.searchsorted(self._address, address)
        self._kept["time_s"][place], self._kept["value"][place] = time_s, values
