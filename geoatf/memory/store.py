"""The arrays of flow memory, and writing to them.

A track is a chain of blocks, each of 16 consecutive points. Four tables lead to the points:

    tails     by address: the last blocks of its latest tracks, to which new samples are added
    starts    by address and time: the first block of a track, so that one that comes again is known
    places    by place: the points at which the last 32 tracks to come through it entered
    flights   by callsign and cell: the same for that callsign's last 4

Nothing here goes by a clock. A busy place soon lets go of its earlier passes, and when memory is full their blocks are
used again first, so a quiet place keeps its passes longest. A table may lead into a block that has been used again,
so whoever follows an index checks `is_live`, and where the point is.
"""

from math import atan2, floor, pi, sqrt
from typing import Any, NamedTuple

import numpy as np

from geoatf.chart import xyz_m
from geoatf.compiled import helper
from geoatf.geodesy import RADIUS_M
from geoatf.memory.places import OVERLAP, SECTORS, band_of, cell_of, flight_key, place_key
from geoatf.memory.table import Table, claim, find, new_table
from geoatf.prefetch import aligned_zeros

BLOCK = 16
NONE = 0  # no point and no block: block 0 is never used, so that zeroed rows are empty
TICK_MS = 32
HALF_TURN = 1 << 15  # of a point's `course`
PLACE_SLOTS, FLIGHT_SLOTS, _TAIL_SLOTS = 32, 4, 4
_TRACKS = 1 << 18
_BLOCKS_CONSIDERED = 16
_LONGEST_LEG_MS, _LONGEST_LEG_M = 120_000, 100_000.0  # more than a track can have between two samples
_SAME_POINT_M = 50.0

_POINT = np.dtype(
    [
        ("x", "f4"),  # metres from the Earth's centre, on the sphere
        ("y", "f4"),
        ("z", "f4"),
        ("ticks", "u2"),  # after its block's `first_ms`, rounded up so that no point seems earlier than it was
        ("alt_m", "i2"),
        ("speed_dmps", "i2"),  # as reported, or -1
        ("course", "i2"),  # of the leg that ends here
    ]
)
BLOCK_BYTES = BLOCK * _POINT.itemsize
_BLOCK = np.dtype(
    [
        ("first_ms", "i8"),
        ("last_ms", "i8"),
        ("track_ms", "i8"),  # when its track began
        ("callsign", "i8"),  # its eight bytes
        ("serial", "i8"),  # the order of arrival, from 1
        ("place", "i4"),  # the low bits of where its track was last filed
        ("address", "u4"),
        ("before", "i4"),
        ("after", "i4"),
        ("count", "u2"),
        ("entries", "u2"),  # a bit for each of its points at which the track entered a place
        ("listed", "u2"),  # and for each of those that its place still lists
    ],
    align=True,  # to 64 bytes, a line of the cache
)
_CURSOR = np.dtype([("block", "i8"), ("serial", "i8")])  # of the block that was last looked at, and last taken


class Store(NamedTuple):
    points: Any
    blocks: Any
    tails: Table
    starts: Table
    places: Table
    flights: Table
    cursor: Any  # [1]


def allocate(blocks: int, places: int) -> Store:
    """The system hands out zeroed pages as they are first written, so a small feed uses little of this."""
    tracks = min(_TRACKS, places)
    sizes = (tracks, _TAIL_SLOTS), (tracks, 1), (places, PLACE_SLOTS), (places, FLIGHT_SLOTS)
    tables = (new_table(keys, np.dtype((np.int32, (slots,)))) for keys, slots in sizes)
    return Store(aligned_zeros(blocks * BLOCK, _POINT), aligned_zeros(blocks, _BLOCK), *tables, np.zeros(1, _CURSOR))  # type: ignore[call-arg]


@helper
def block_of(index: int) -> Any:
    """The number of a point's block. Unsigned, which spares numba a check for a negative index."""
    return np.uint32(np.uint32(index) // np.uint32(BLOCK))


@helper
def time_ms(points: Any, blocks: Any, index: int) -> Any:
    return blocks[block_of(index)].first_ms + TICK_MS * points[np.uint32(index)].ticks


@helper
def is_live(blocks: Any, index: int) -> Any:
    return index % BLOCK < blocks[block_of(index)].count


@helper
def block_after(blocks: Any, number: int) -> Any:
    """The next block of a track, or NONE if there is none or it has been used again."""
    after = blocks[number].after
    return after if blocks[after].before == number else NONE


@helper
def block_before(blocks: Any, number: int) -> Any:
    before = blocks[number].before
    return before if blocks[before].after == number else NONE


@helper
def following(blocks: Any, index: int) -> Any:
    """The next point of a track, or NONE."""
    if index % BLOCK + 1 < blocks[block_of(index)].count:
        return index + 1
    return block_after(blocks, block_of(index)) * BLOCK


@helper
def preceding(blocks: Any, index: int) -> Any:
    if index % BLOCK:
        return index - 1
    before = block_before(blocks, block_of(index))
    return NONE if before == NONE else before * BLOCK + blocks[before].count - 1


@helper
def _is_wanted(blocks: Any, number: int) -> Any:
    """Whether a place leads to this block, or to a pass whose past or future runs through it."""
    before = block_before(blocks, number)
    near = (
        blocks[before].listed | blocks[block_before(blocks, before)].listed | blocks[block_after(blocks, number)].listed
    )
    return blocks[number].listed | near != 0


@helper
def _take_block(store: Store) -> int:
    """Goes round the blocks, and takes the next that nobody wants, or else the oldest of those that it looked at."""
    blocks, cursor, oldest = store.blocks, store.cursor[0], NONE
    for _ in range(_BLOCKS_CONSIDERED):
        number = cursor.block = cursor.block % (len(blocks) - 1) + 1
        if not _is_wanted(blocks, number):
            return int(number)
        if oldest == NONE or blocks[number].serial < blocks[oldest].serial:
            oldest = number
    return oldest


@helper
def _row_of(table: Table, key: Any) -> int:
    row, is_new = claim(table, key)
    if is_new:
        for slot in range(table.rows.shape[1]):
            table.rows[row, slot] = NONE
    return row


@helper
def _push(slots: Any, value: int) -> Any:
    """Puts a value first, and gives the one that falls off the end."""
    lost = slots[-1]
    for slot in range(len(slots) - 1, 0, -1):
        slots[slot] = slots[slot - 1]
    slots[0] = value
    return lost


@helper
def _apart_m(point: Any, xyz: tuple[float, float, float]) -> float:
    return sqrt((point.x - xyz[0]) ** 2 + (point.y - xyz[1]) ** 2 + (point.z - xyz[2]) ** 2)


@helper
def _enter_place(store: Store, sample: Any, index: int, again: bool) -> None:
    """Lists a point under its place, if the leg that ends there has entered another, or `again` after it was let go."""
    end, block = store.points[index], store.blocks[block_of(index)]
    start = store.points[preceding(store.blocks, index)]
    x, y, z = np.float64(end.x), np.float64(end.y), np.float64(end.z)
    dx, dy, dz = x - start.x, y - start.y, z - start.z
    course_rad = atan2((x * dy - y * dx) * RADIUS_M, dz * (x * x + y * y) - z * (x * dx + y * dy))
    end.course = min(floor(course_rad / pi * HALF_TURN), HALF_TURN - 1)
    sector = floor(course_rad / (2 * pi) * SECTORS)
    speed_mps = sample.speed_mps if end.speed_dmps >= 0 else 1000 * _apart_m(start, (x, y, z)) / max(sample.since_ms, 1)
    slower, faster = band_of(speed_mps / OVERLAP), band_of(speed_mps * OVERLAP)
    if not again:
        # Near the edge of a band it lies in two places, which counts as a place of its own.
        place = 2 * place_key(cell_of(slower, sample.lat, sample.lon, 0.0, 0.0), sector) + (faster > slower)
        if np.int32(place) == block.place:
            return
        block.place = place
    for band in range(slower, faster + 1):
        cell = cell_of(band, sample.lat, sample.lon, 0.0, 0.0)
        lost = _push(store.places.rows[_row_of(store.places, place_key(cell, sector))], index)
        store.blocks[block_of(lost)].listed &= ~(1 << lost % BLOCK)
        if block.callsign:
            _push(store.flights.rows[_row_of(store.flights, flight_key(cell, block.callsign))], index)
    block.entries |= 1 << index % BLOCK
    block.listed |= 1 << index % BLOCK


@helper
def _start_block(store: Store, sample: Any, before: Any) -> int:
    blocks, number = store.blocks, _take_block(store)
    block, before = blocks[number], NONE if before == number else before
    store.cursor[0].serial += 1
    block.first_ms, block.address, block.serial = sample.time_ms, sample.address, store.cursor[0].serial
    block.before, block.after, block.count, block.entries, block.listed = before, NONE, 0, 0, 0
    block.track_ms, block.place = sample.time_ms, -1
    if before != NONE:
        block.track_ms, block.place, blocks[before].after = blocks[before].track_ms, blocks[before].place, number
    return number


@helper
def _held_at(store: Store, tail: int, sample: Any, xyz: tuple[float, float, float]) -> int:
    """The point at which the track that ends in the block `tail` holds this very sample, or NONE."""
    blocks, number = store.blocks, int(tail)
    if not blocks[tail].track_ms <= sample.time_ms <= blocks[tail].last_ms:
        return NONE
    while number != NONE and blocks[number].first_ms > sample.time_ms:
        number = block_before(blocks, number)
    for index in range(number * BLOCK, number * BLOCK + blocks[number].count):
        same_time = abs(time_ms(store.points, blocks, index) - sample.time_ms) < 2 * TICK_MS
        if same_time and _apart_m(store.points[index], xyz) < _SAME_POINT_M:
            return index
    return NONE


@helper
def _follows(store: Store, tail: int, sample: Any, xyz: tuple[float, float, float]) -> bool:
    block = store.blocks[tail]
    return bool(
        0 < sample.since_ms <= _LONGEST_LEG_MS
        and sample.time_ms > block.last_ms
        and abs(sample.time_ms - sample.since_ms - block.last_ms) < TICK_MS  # a memory file's times are whole ticks
        and _apart_m(store.points[tail * BLOCK + block.count - 1], xyz) < _LONGEST_LEG_M
    )


@helper
def _start_key(sample: Any) -> int:
    return int(sample.time_ms << 25 ^ sample.address)


@helper
def _tail_of_same_track(store: Store, sample: Any, xyz: tuple[float, float, float]) -> int:
    """The last block of a track that began with this very sample, as when a recording is run again, or NONE."""
    number = int(store.starts.rows[find(store.starts, _start_key(sample)), 0])
    if number == NONE or store.blocks[number].address != sample.address or _held_at(store, number, sample, xyz) == NONE:
        return NONE
    while block_after(store.blocks, number) != NONE:
        number = block_after(store.blocks, number)
    return int(number)


@helper
def add(store: Store, sample: Any, callsign: int) -> None:
    """Appends a sample to its track, unless it is held already or could be no aircraft's."""
    if not (abs(sample.lat) <= 90 and abs(sample.lon) <= 180 and abs(sample.alt_m) < 32_000):
        return
    blocks, tails = store.blocks, store.tails.rows[_row_of(store.tails, np.int64(sample.address))]
    xyz, own_slot = xyz_m(sample.lat, sample.lon), -1
    for slot in range(len(tails)):
        if tails[slot] != NONE and blocks[tails[slot]].address == sample.address:
            held = _held_at(store, tails[slot], sample, xyz)
            if held != NONE:
                let_go = (blocks[block_of(held)].entries & ~blocks[block_of(held)].listed) >> held % BLOCK & 1
                if let_go and preceding(blocks, held) != NONE:
                    _enter_place(store, sample, held, True)
                return
            if _follows(store, tails[slot], sample, xyz):
                own_slot = slot
    if own_slot < 0:
        same_track, own_slot = _tail_of_same_track(store, sample, xyz), 0
        if same_track != NONE:
            _push(tails, same_track)
            return
        _push(tails, _start_block(store, sample, NONE))
        store.starts.rows[_row_of(store.starts, _start_key(sample)), 0] = tails[0]
    elif blocks[tails[own_slot]].count == BLOCK:
        tails[own_slot] = _start_block(store, sample, np.int64(tails[own_slot]))
    block = blocks[tails[own_slot]]
    index = tails[own_slot] * BLOCK + np.int64(block.count)
    block.count, block.last_ms, block.callsign = block.count + 1, sample.time_ms, callsign
    point = store.points[index]
    point.x, point.y, point.z = xyz
    point.ticks = (sample.time_ms - block.first_ms + TICK_MS - 1) // TICK_MS
    point.alt_m = round(sample.alt_m)
    point.speed_dmps = round(sample.speed_mps * 10) if 0 <= sample.speed_mps < 3000 else -1
    if preceding(blocks, index) != NONE:
        _enter_place(store, sample, index, False)
