"""The arrays of flow memory, and writing to them.

A track is a chain of blocks, each of 16 consecutive points. Three tables lead to the points:

    tails     by address: the last blocks of its latest tracks, to which new samples are added
    places    by place: the points at which the last 32 tracks to come through it entered
    flights   by callsign and cell: the same for that callsign's last 4

Nothing here goes by a clock. A busy place soon lets go of its earlier passes, and when memory is full their blocks are
used again first, so a quiet place keeps its passes longest. Whoever follows an index checks the point that it leads to.
"""

from math import atan2, floor, pi, sqrt
from typing import Any, NamedTuple

import numpy as np

from geoatf.chart import xyz_m
from geoatf.compiled import helper
from geoatf.geodesy import RADIUS_M
from geoatf.memory.places import OVERLAP, SECTORS, band_of, cell_of, flight_key, place_key
from geoatf.memory.table import Table, claim, new_table

BLOCK = 16
NONE = 0  # no point and no block: block 0 is never used, so that zeroed rows are empty
TICK_MS = 32
HALF_TURN = 1 << 15  # of a point's `course`
_PLACE_SLOTS, _FLIGHT_SLOTS, _TAIL_SLOTS = 32, 4, 4
_ADDRESSES = 1 << 18
_BLOCKS_CONSIDERED = 16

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
_BLOCK = np.dtype(
    [
        ("first_ms", "i8"),
        ("last_ms", "i8"),
        ("track_ms", "i8"),  # when its track began
        ("callsign", "i8"),  # its eight bytes
        ("place", "i8"),  # where its track was last filed
        ("serial", "i8"),  # the order of arrival, from 1
        ("address", "u4"),
        ("before", "i4"),
        ("after", "i4"),
        ("count", "u2"),
        ("filed", "u2"),  # a bit for each of its points that a place still leads to
    ]
)
_CURSOR = np.dtype([("block", "i8"), ("serial", "i8")])  # of the block that was last looked at, and last taken


class Store(NamedTuple):
    points: Any
    blocks: Any
    tails: Table
    places: Table
    flights: Table
    cursor: Any  # [1]


def allocate(blocks: int, places: int) -> Store:
    """The system hands out zeroed pages as they are first written, so a small feed uses little of this."""
    sizes = (min(_ADDRESSES, places), _TAIL_SLOTS), (places, _PLACE_SLOTS), (places, _FLIGHT_SLOTS)
    tables = (new_table(keys, np.dtype((np.int32, slots))) for keys, slots in sizes)
    return Store(np.zeros(blocks * BLOCK, _POINT), np.zeros(blocks, _BLOCK), *tables, np.zeros(1, _CURSOR))  # type: ignore[call-arg]


@helper
def time_ms(points: Any, blocks: Any, index: int) -> Any:
    return blocks[index // BLOCK].first_ms + TICK_MS * points[index].ticks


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
    if index % BLOCK + 1 < blocks[index // BLOCK].count:
        return index + 1
    return block_after(blocks, index // BLOCK) * BLOCK


@helper
def preceding(blocks: Any, index: int) -> Any:
    if index % BLOCK:
        return index - 1
    before = block_before(blocks, index // BLOCK)
    return NONE if before == NONE else before * BLOCK + blocks[before].count - 1


@helper
def _is_wanted(blocks: Any, number: int) -> Any:
    """Whether a place leads to this block, or to a pass whose past or future runs through it."""
    before = block_before(blocks, number)
    near = blocks[before].filed | blocks[block_before(blocks, before)].filed | blocks[block_after(blocks, number)].filed
    return blocks[number].filed | near != 0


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
def _row_of(table: Table, key: int) -> int:
    row, is_new = claim(table, key)
    slots = table.rows[row]
    for slot in range(len(slots) * is_new):
        slots[slot] = NONE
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
def _file(store: Store, sample: Any, earlier: int, index: int) -> None:
    """Notes the course of a track's newest leg, and files its end if the track has entered another place."""
    start, end, block = store.points[earlier], store.points[index], store.blocks[index // BLOCK]
    x, y, z = np.float64(end.x), np.float64(end.y), np.float64(end.z)
    dx, dy, dz = x - start.x, y - start.y, z - start.z
    course_rad = atan2((x * dy - y * dx) * RADIUS_M, dz * (x * x + y * y) - z * (x * dx + y * dy))
    end.course = min(floor(course_rad / pi * HALF_TURN), HALF_TURN - 1)
    sector = floor(course_rad / (2 * pi) * SECTORS)
    speed_mps = sample.speed_mps if end.speed_dmps >= 0 else 1000 * sqrt(dx * dx + dy * dy + dz * dz) / sample.since_ms
    slower, faster = band_of(speed_mps / OVERLAP), band_of(speed_mps * OVERLAP)
    place = place_key(cell_of(slower, sample.lat, sample.lon, 0.0, 0.0), sector) * 2 + faster - slower
    if place == block.place:
        return
    block.place = place
    for band in range(slower, faster + 1):
        cell = cell_of(band, sample.lat, sample.lon, 0.0, 0.0)
        lost = _push(store.places.rows[_row_of(store.places, place_key(cell, sector))], index)
        store.blocks[lost // BLOCK].filed &= ~(1 << lost % BLOCK)
        if block.callsign:
            _push(store.flights.rows[_row_of(store.flights, flight_key(cell, block.callsign))], index)
    block.filed |= 1 << index % BLOCK


@helper
def _start_block(store: Store, sample: Any, before: int) -> int:
    blocks, number = store.blocks, _take_block(store)
    block, before = blocks[number], NONE if before == number else before
    store.cursor[0].serial += 1
    block.first_ms, block.address, block.serial = sample.time_ms, sample.address, store.cursor[0].serial
    block.before, block.after, block.count, block.filed = before, NONE, 0, 0
    block.track_ms, block.place = sample.time_ms, -1
    if before != NONE:
        block.track_ms, block.place, blocks[before].after = blocks[before].track_ms, blocks[before].place, number
    return number


@helper
def add(store: Store, sample: Any, callsign: int) -> None:
    """Appends a sample to its track, unless it is there already or could be no aircraft's."""
    if not (abs(sample.lat) <= 90 and abs(sample.lon) <= 180 and abs(sample.alt_m) < 32_000):
        return
    blocks, tails = store.blocks, store.tails.rows[_row_of(store.tails, int(sample.address))]
    own_slot = -1
    for slot in range(len(tails)):
        tail = blocks[tails[slot]]
        if tails[slot] != NONE and tail.address == sample.address:
            if tail.track_ms <= sample.time_ms <= tail.last_ms:
                return
            # Times that have been through a memory file are rounded to ticks.
            if sample.since_ms > 0 and abs(sample.time_ms - sample.since_ms - tail.last_ms) < TICK_MS:
                own_slot = slot
    if own_slot < 0:
        own_slot = 0
        _push(tails, _start_block(store, sample, NONE))
    elif blocks[tails[own_slot]].count == BLOCK or sample.time_ms - blocks[tails[own_slot]].first_ms > TICK_MS * 0xFFFF:
        tails[own_slot] = _start_block(store, sample, tails[own_slot])
    block = blocks[tails[own_slot]]
    index = tails[own_slot] * BLOCK + np.int64(block.count)
    block.count, block.last_ms, block.callsign = block.count + 1, sample.time_ms, callsign
    point = store.points[index]
    point.x, point.y, point.z = xyz_m(sample.lat, sample.lon)
    point.ticks = (sample.time_ms - block.first_ms + TICK_MS - 1) // TICK_MS
    point.alt_m = round(sample.alt_m)
    point.speed_dmps = round(sample.speed_mps * 10) if 0 <= sample.speed_mps < 3000 else -1
    earlier = preceding(blocks, index)
    if earlier != NONE:
        _file(store, sample, earlier, index)
