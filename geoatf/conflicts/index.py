"""Recent paths, found by place and time.

Paths lie in a ring. Each is chained to the one before it in its cell of a hashed grid over x, y, z and time, so adding
one takes constant time, nothing is ever deleted, and neither the poles nor the date line are special.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoatf.compiled import kernel
from geoatf.conflicts.geometry import Limits
from geoatf.conflicts.paths import PATH, Paths
from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S
from geoatf.rows import as_rows
from geoatf.units import STEP_S, Ints

MAX_PATHS = 1 << 19  # 300 MB: six minutes of 20,000 aircraft

_CELL_M, _CELL_S = 100_000.0, 30.0
_HIGH_M = 12_000  # well below where the vertical minimum doubles
_CHAINS = 1 << 18
_ENTRY = np.dtype(
    [
        ("time_s", "f8"),
        ("replaced_s", "f8"),  # the time of the aircraft's next forecast
        ("heard_s", "f8"),
        ("earlier", "i8"),  # the number of the path before it in its chain
        ("centre", "f4", 4),  # the box that holds the path, its errors and half of the minima
        ("half", "f4", 4),
    ]
)


@kernel
def _chain(x: int, y: int, z: int, period: int) -> int:
    return (x * 73_856_093 + y * 19_349_663 + z * 83_492_791 + period * 2_654_435_761) % _CHAINS


@kernel
def _cells(centre: float, reach: float, size: float) -> tuple[int, int]:
    return math.floor((centre - reach) / size), math.floor((centre + reach) / size) + 1


@kernel
def _overlap(a: Any, b: Any) -> bool:
    apart = False
    for axis in range(4):
        apart |= abs(a.centre[axis] - b.centre[axis]) > a.half[axis] + b.half[axis]
    return not apart


@kernel
def _add(entries: Any, heads: Any, number: int, oldest: int, replaces: int, heard_s: float, reach_m: float) -> Ints:
    size = len(entries)
    new = entries[number % size]
    new.heard_s = heard_s
    if replaces >= oldest:
        entries[replaces % size].replaced_s = new.time_s
    x, y, z = new.centre[0], new.centre[1], new.centre[2]
    # The other aircraft's forecast is its newest up to a step after this one's time, if that still stands.
    first_s, last_s = new.time_s - STANDS_S, new.time_s + STEP_S
    found = []
    for period in range(*_cells((first_s + last_s) / 2, (last_s - first_s) / 2, _CELL_S)):
        for i in range(*_cells(x, new.half[0] + reach_m, _CELL_M)):
            for j in range(*_cells(y, new.half[1] + reach_m, _CELL_M)):
                for k in range(*_cells(z, new.half[2] + reach_m, _CELL_M)):
                    other = heads[_chain(i, j, k, period)]
                    while other >= oldest and entries[other % size].heard_s >= heard_s - MAX_LAG_S:
                        old = entries[other % size]
                        if first_s <= old.time_s <= last_s < old.replaced_s and _overlap(old, new):
                            found.append(other % size)
                        other = old.earlier
    own = _chain(int(x // _CELL_M), int(y // _CELL_M), int(z // _CELL_M), int(new.time_s // _CELL_S))
    new.earlier, heads[own] = heads[own], number
    return np.array(found, np.int64)


def _entries(paths: Paths, limits: Limits) -> NDArray[np.void]:
    entries = np.zeros(len(paths), _ENTRY)
    entries["time_s"], entries["replaced_s"] = paths["time_s"], np.inf
    low, high, sigma_up_m = paths["point"].min(1), paths["point"].max(1), paths["sigma"][..., 2].max(1)
    entries["centre"], entries["half"] = (low + high) / 2, (high - low) / 2 + 1
    entries["half"][:, :3] += limits.sigmas * paths["widest_sigma_m"][:, None] + limits.widest_m / 2
    entries["half"][:, 3] += limits.sigmas * sigma_up_m + limits.vertical_m * np.where(high[:, 3] > _HIGH_M, 1, 0.5)
    return entries


class Index:
    """`stage` a batch of paths, then `add` each of them in turn."""

    def __init__(self, limits: Limits, size: int = 4096) -> None:
        self.paths = Paths(as_rows(np.zeros(size, PATH)))
        self._entries = np.zeros(size, _ENTRY)
        self._heads = np.full(_CHAINS, -1)
        self._limits = limits
        self._count = self._oldest = 0
        self._reaches_m: dict[int, float] = {}  # the widest box of each recent period

    def stage(self, paths: Paths, now_s: float) -> range:
        """Stores paths, not yet to be found, and gives their numbers. Path `n` is at `paths[n % len(paths)]`."""
        numbers = range(self._count, self._count + len(paths))
        while (size := len(self.paths)) < MAX_PATHS and numbers.stop - size > self._oldest:
            last_lost = numbers.stop - size - 1
            if last_lost < self._count and self._entries["heard_s"][last_lost % size] < now_s - MAX_LAG_S:
                break
            # Path n moves from row n % size to n % (2 * size). With the old ring in both halves, it is there.
            self.paths, self._entries = Paths(as_rows(np.tile(self.paths, 2))), np.tile(self._entries, 2)
        self._count, self._oldest = numbers.stop, max(self._oldest, numbers.stop - size)
        rows, entries = np.arange(numbers.start, numbers.stop) % size, _entries(paths, self._limits)
        entries["heard_s"] = now_s
        self.paths[rows], self._entries[rows] = paths, entries
        period = int(now_s // MAX_LAG_S)
        self._reaches_m = {past: reach_m for past, reach_m in self._reaches_m.items() if past >= period - 2}
        self._reaches_m[period] = float(entries["half"][:, :3].max(initial=self._reaches_m.get(period, 0)))
        return numbers

    def add(self, number: int, replaces: int, now_s: float) -> Ints:
        """Puts a staged path in place of its aircraft's last (or -1), and gives the rows of those it may meet."""
        return _add(self._entries, self._heads, number, self._oldest, replaces, now_s, max(self._reaches_m.values()))
