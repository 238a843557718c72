"""Recent forecasts, found by place and time.

Each has a box that holds its paths, its errors and half of the minima. The boxes of one cell of a grid over x, y, z
and time are linked in a chain. Cells are hashed, so that neither the poles nor the date line are special. Boxes too
large for that grid go into a coarser one, so that they do not widen every search.
"""

import math
from typing import Any

import numpy as np

from geoatf.compiled import helper, kernel
from geoatf.conflicts import minima
from geoatf.conflicts.geometry import within_reach_s
from geoatf.conflicts.minima import Limits
from geoatf.conflicts.paths import LONGEST_PATH_M, PATH, WIDEST_BOUND_M, Paths
from geoatf.conflicts.timing import STANDS_S
from geoatf.rows import as_rows
from geoatf.units import STEP_S, STEPS, Ints

_CELL_M = (80_000.0, 600_000.0)  # of the fine grid and the coarse one
_LARGEST_HALF_M = (60_000.0, LONGEST_PATH_M + 2 * WIDEST_BOUND_M)  # of the boxes in each
_CELL_S = 60.0
_CELLS = 1 << 16
# A cell has two chains: its aircraft's newest forecasts, and replaced ones, which only a source that lags looks at.
_CELL = np.dtype([("head", "i4", 2), ("replaced_s", "f8")])
_TRIES = 8  # in a crowd, how many neighbours get a first look for each one that is wanted
# A threat's distance counts a metre of height as 8 m, as well clear does, and a second of waiting as 20 m.
_UP_WEIGHT, _WAIT_MPS = 8.0, 20.0
_BOX = np.dtype(
    [
        ("time_s", "f8"),
        ("replaced_s", "f8"),  # the time of the aircraft's next forecast
        ("address", "u4"),
        ("cell", "i4"),
        ("older", "i4"),  # the rows next to it in its chain, or -1
        ("newer", "i4"),
        ("centre", "f4", 4),  # x, y, z and altitude
        ("half", "f4", 4),
        ("start", "f4", 4),
        ("velocity", "f4", 4),
    ]
)


@helper
def _cell(grid: int, x: int, y: int, z: int, period: int) -> int:
    return (grid * 40_503 + x * 73_856_093 + y * 19_349_663 + z * 83_492_791 + period * 2_654_435_761) % _CELLS


@helper
def _span(centre: float, reach: float, size: float) -> tuple[int, int]:
    return math.floor((centre - reach) / size), math.floor((centre + reach) / size) + 1


@helper
def _link(boxes: Any, cells: Any, row: int) -> None:
    box = boxes[row]
    head, chain = cells[box.cell].head, int(box.replaced_s < math.inf)
    box.older, box.newer, head[chain] = head[chain], -1, row
    if box.older >= 0:
        boxes[box.older].newer = row


@kernel
def _unlink(boxes: Any, cells: Any, row: int) -> None:
    box = boxes[row]
    if box.older >= 0:
        boxes[box.older].newer = box.newer
    if box.newer >= 0:
        boxes[box.newer].older = box.older
    else:
        cells[box.cell].head[int(box.replaced_s < math.inf)] = box.older


@kernel
def _add(boxes: Any, cells: Any, paths: Paths, row: int, replaces: int, separation: Limits) -> None:
    box, path = boxes[row], paths[row]
    box.time_s, box.replaced_s, box.address = path.time_s, math.inf, path.address
    if replaces >= 0:
        _unlink(boxes, cells, replaces)
        boxes[replaces].replaced_s = path.time_s
        _link(boxes, cells, replaces)
        cell = cells[boxes[replaces].cell]
        cell.replaced_s = max(cell.replaced_s, path.time_s)
    for axis in range(4):
        low, high = math.inf, -math.inf
        for k in range(STEPS + 1):
            low = min(low, path.point[0, k, axis] - path.stray_m[k, 1 if axis == 3 else 0])
            high = max(high, path.point[0, k, axis] + path.stray_m[k, 2 if axis == 3 else 0])
        if axis < 3:
            minimum_m = max(separation.en_route_m, separation.terminal_m, minima.WELL_CLEAR_M)
        else:
            minimum_m = max(separation.vertical_m, minima.WELL_CLEAR_VERTICAL_M) * (2 if high > 12_000 else 1)
        box.centre[axis], box.half[axis] = (low + high) / 2, (high - low + minimum_m) / 2 + 1
        box.start[axis] = path.point[0, 0, axis]
        box.velocity[axis] = (path.point[0, 1, axis] - path.point[0, 0, axis]) / path.step_s
    grid = int(box.half[:3].max() > _LARGEST_HALF_M[0])
    x, y, z = box.centre[0] // _CELL_M[grid], box.centre[1] // _CELL_M[grid], box.centre[2] // _CELL_M[grid]
    box.cell = _cell(grid, int(x), int(y), int(z), int(box.time_s // _CELL_S))
    _link(boxes, cells, row)


@helper
def _overlap(a: Any, b: Any, margin_m: float) -> bool:
    apart = False
    for axis in range(4):
        apart |= abs(a.centre[axis] - b.centre[axis]) > a.half[axis] + b.half[axis] + margin_m
    return not apart


@helper
def _threat_m(a: Any, b: Any) -> float:
    """How near and how soon two aircraft pass on straight lines, as one distance. Less is more urgent."""
    now_s = max(a.time_s, b.time_s)
    offset2, closing, speed2 = 0.0, 0.0, _WAIT_MPS**2
    for axis in range(4):
        weight = _UP_WEIGHT if axis == 3 else 1.0
        offset_m = (
            b.start[axis]
            - a.start[axis]
            + b.velocity[axis] * (now_s - b.time_s)
            - a.velocity[axis] * (now_s - a.time_s)
        )
        offset_m, velocity_mps = weight * offset_m, weight * (b.velocity[axis] - a.velocity[axis])
        offset2, closing, speed2 = offset2 + offset_m**2, closing - offset_m * velocity_mps, speed2 + velocity_mps**2
    return math.sqrt(max(offset2 - max(closing, 0.0) ** 2 / speed2, 0.0))


@kernel
def _cells_around(cells: Any, own: Any, margin_m: float, first_s: float, last_s: float) -> list[int]:
    """Those that hold any box, and could hold the centre of one that overlaps `own`."""
    numbers = [0][:0]  # empty, but of a type that numba can tell
    for grid in range(2):
        reach_m = _LARGEST_HALF_M[grid] + margin_m
        for period in range(*_span((first_s + last_s) / 2, (last_s - first_s) / 2, _CELL_S)):
            for x in range(*_span(own.centre[0], own.half[0] + reach_m, _CELL_M[grid])):
                for y in range(*_span(own.centre[1], own.half[1] + reach_m, _CELL_M[grid])):
                    for z in range(*_span(own.centre[2], own.half[2] + reach_m, _CELL_M[grid])):
                        number = _cell(grid, x, y, z, period)
                        if max(cells[number].head[0], cells[number].head[1]) >= 0 and number not in numbers:
                            numbers.append(number)
    return numbers


@kernel
def _neighbours(boxes: Any, cells: Any, row: int, margin_m: float) -> Ints:
    """The forecasts of other aircraft whose boxes overlap a row's, the nearest threat first."""
    own = boxes[row]
    # The other aircraft's forecast is its newest up to a step after this one's time, if that still stands.
    first_s, last_s = own.time_s - STANDS_S, own.time_s + STEP_S
    found = []
    for number in _cells_around(cells, own, margin_m, first_s, last_s):
        for chain in range(1 + (cells[number].replaced_s > last_s)):
            other = cells[number].head[chain]
            while other >= 0:
                box = boxes[other]
                stands = first_s <= box.time_s <= last_s < box.replaced_s
                if stands and box.address != own.address and _overlap(box, own, margin_m):
                    found.append(other)
                other = box.older
    rows = np.array(found, np.int64)
    # The address breaks ties, since the order of the rows depends on traffic elsewhere.
    threats_m = np.array([_threat_m(own, boxes[other]) + boxes[other].address * 1e-10 for other in rows])
    return rows[threats_m.argsort()]


@helper
def _in_reach(first: Any, second: Any, limits: Limits) -> bool:
    return within_reach_s(first, second, limits)[0] < math.inf


@kernel
def _threats(boxes: Any, cells: Any, paths: Paths, row: int, most: int, collision: Limits, separation: Limits) -> Ints:
    own, rows, count = paths[row], _neighbours(boxes, cells, row, 0.0), 0
    for other in rows[: most * _TRIES]:
        if count == most:
            break
        separated = not (own.light and paths[other].light)
        if (separated and _in_reach(own, paths[other], separation)) or _in_reach(own, paths[other], collision):
            rows[count], count = other, count + 1
    return rows[:count]


@kernel
def _threat_of_rows_m(boxes: Any, first: int, second: int) -> float:
    return _threat_m(boxes[first], boxes[second])


class Index:
    """A forecast keeps its row of `paths` from `add` until `remove`."""

    def __init__(self, collision: Limits, separation: Limits) -> None:
        self.paths = Paths(as_rows(np.zeros(0, PATH)))
        self._boxes = np.zeros(0, _BOX)
        self._cells = np.zeros(_CELLS, _CELL)
        self._cells["head"] = -1
        self._free: list[int] = []
        self._collision, self._separation = collision, separation

    def __len__(self) -> int:
        return len(self.paths) - len(self._free)

    def add(self, path: Any, replaces: int) -> int:
        """Gives the new row. `replaces` is that of the aircraft's forecast before, or -1."""
        if not self._free:
            size = len(self.paths)
            self._free = list(reversed(range(size, size + 1024 + size // 8)))
            for array in (self.paths, self._boxes):
                array.resize(size + len(self._free), refcheck=False)  # in place, so that no second copy is held
        row = self._free.pop()
        self.paths[row] = path
        _add(self._boxes, self._cells, self.paths, row, replaces, self._separation)
        return row

    def remove(self, row: int) -> None:
        _unlink(self._boxes, self._cells, row)
        self._free.append(row)

    def threats(self, row: int, most: int) -> list[int]:
        """The rows that could come too close to one, the nearest threat first."""
        rows = _threats(self._boxes, self._cells, self.paths, row, most, self._collision, self._separation)
        return rows.tolist()  # type: ignore[no-any-return]

    def threat_m(self, first: int, second: int) -> float:
        return _threat_of_rows_m(self._boxes, first, second)

    def around(self, row: int, margin_m: float) -> Ints:
        """The addresses of the aircraft that are within a margin of a row's box, the nearest first."""
        addresses: Ints = self._boxes["address"][_neighbours(self._boxes, self._cells, row, margin_m)]
        return addresses
