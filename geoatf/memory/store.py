"""The arrays of flow memory, and writing to them.

Samples lie in a ring of blocks, 16 consecutive samples of one track to a block. Two hash tables point into it:
`tails` by address and `places` by place and course. Neither is ever cleaned: every look-up checks the sample that
it is led to, so a collision or an overwritten block only costs a slot.
"""

from math import atan2, floor, hypot, pi
from typing import Any, NamedTuple

import numpy as np

from geoatf.compiled import kernel
from geoatf.geodesy import RADIUS_M, sphere_xyz_m

BLOCK = 16
CELL_M = 14_000.0
SECTORS = 8
PLACE_SLOTS = 32
_TAIL_ROWS, _TAIL_SLOTS = 1 << 16, 8
NONE = 0  # block 0 is never used, so that zeroed tables are empty

_POINT = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4"), ("after_ms", "i4"), ("alt_m", "i2"), ("speed_dmps", "i2")])
_BLOCK = np.dtype(
    [
        ("base_ms", "i8"),
        ("track_ms", "i8"),  # when its track began
        ("address", "u4"),
        ("airline", "u4"),
        ("before", "i4"),
        ("after", "i4"),
        ("place", "i4"),  # where its track was last filed
        ("count", "i4"),
    ]
)


class Store(NamedTuple):
    points: Any
    blocks: Any
    places: Any  # [place, slot], newest first
    tails: Any
    used: Any  # [1]: blocks ever taken


def allocate(blocks: int, places: int) -> Store:
    """The system hands out zeroed pages as they are first written, so a small feed uses little of this."""
    return Store(
        np.zeros(blocks * BLOCK, _POINT),
        np.zeros(blocks, _BLOCK),
        np.zeros((places, PLACE_SLOTS), np.int32),
        np.zeros((_TAIL_ROWS, _TAIL_SLOTS), np.int32),
        np.zeros(1, np.int64),
    )


@kernel(inline="always")
def time_ms(points: Any, blocks: Any, index: int) -> Any:
    return blocks[index // BLOCK].base_ms + points[index].after_ms


@kernel(inline="always")
def following(blocks: Any, index: int) -> Any:
    """The next sample of a track, or NONE."""
    block = blocks[index // BLOCK]
    if index % BLOCK + 1 < block.count:
        return index + 1
    return block.after * BLOCK if blocks[block.after].before == index // BLOCK else NONE


@kernel(inline="always")
def preceding(blocks: Any, index: int) -> Any:
    if index % BLOCK:
        return index - 1
    before = blocks[index // BLOCK].before
    return before * BLOCK + BLOCK - 1 if blocks[before].after == index // BLOCK else NONE


xyz_m = kernel(sphere_xyz_m)


@kernel
def place_of(cell_x: int, cell_y: int, cell_z: int, sector: int, places: int) -> int:
    # A cell's sectors lie side by side, since a search reads two of them.
    return ((cell_x * 73_856_093 ^ cell_y * 19_349_663 ^ cell_z * 83_492_791) * SECTORS + sector % SECTORS) % places


@kernel
def _file(store: Store, earlier: int, index: int) -> None:
    """File a leg under its place and course, once for each that the track enters."""
    points, blocks, places = store.points, store.blocks, store.places
    start, end = points[earlier], points[index]
    x, y, z = float(start.x), float(start.y), float(start.z)
    dx, dy, dz = end.x - x, end.y - y, end.z - z
    course = atan2((x * dy - y * dx) * RADIUS_M, dz * hypot(x, y) ** 2 - z * (x * dx + y * dy))
    sector = floor(course / (2 * pi) * SECTORS)
    place = place_of(floor(x / CELL_M), floor(y / CELL_M), floor(z / CELL_M), sector, len(places))
    if place == blocks[index // BLOCK].place:
        return
    blocks[index // BLOCK].place = place
    slots, when_ms = places[place], time_ms(points, blocks, earlier)
    for slot in range(PLACE_SLOTS):
        if slots[slot] == NONE or time_ms(points, blocks, slots[slot]) <= when_ms:
            for moved in range(PLACE_SLOTS - 1, slot, -1):
                slots[moved] = slots[moved - 1]
            slots[slot] = earlier
            return


@kernel
def add(store: Store, sample: Any, airline: int) -> None:
    """Append a sample to its track, unless it is there already."""
    points, blocks = store.points, store.blocks
    tails = store.tails[(sample.address * 2654435761 >> 12) % _TAIL_ROWS]
    earlier, chosen, oldest_ms = NONE, 0, np.iinfo(np.int64).max
    for slot in range(_TAIL_SLOTS):
        tail_ms = time_ms(points, blocks, tails[slot])
        if tails[slot] != NONE and blocks[tails[slot] // BLOCK].address == sample.address:
            if blocks[tails[slot] // BLOCK].track_ms <= sample.time_ms <= tail_ms:
                return
            if sample.since_ms > 0 and tail_ms == sample.time_ms - sample.since_ms:
                earlier, chosen = tails[slot], slot
        if earlier == NONE and tail_ms < oldest_ms:
            chosen, oldest_ms = slot, tail_ms
    index = earlier + 1
    if earlier == NONE or index % BLOCK == 0:
        number = 1 + store.used[0] % (len(blocks) - 1)
        store.used[0] += 1
        index, block, before = number * BLOCK, blocks[number], blocks[earlier // BLOCK]
        block.base_ms, block.address, block.before, block.after = sample.time_ms, sample.address, earlier // BLOCK, NONE
        block.track_ms, block.place = sample.time_ms, -1
        if earlier != NONE:
            block.track_ms, block.place, before.after = before.track_ms, before.place, number
    block, point = blocks[index // BLOCK], points[index]
    block.count, block.airline = index % BLOCK + 1, airline
    point.x, point.y, point.z = xyz_m(sample.lat, sample.lon)
    point.after_ms = sample.time_ms - block.base_ms
    point.alt_m = round(min(sample.alt_m, 32_000.0))
    point.speed_dmps = round(sample.speed_mps * 10) if sample.speed_mps >= 0 else -1
    tails[chosen] = index
    if earlier != NONE:
        _file(store, earlier, index)


@kernel
def add_all(store: Store, samples: Any, airlines: Any) -> None:
    for row in range(len(samples)):
        add(store, samples[row], airlines[row])
