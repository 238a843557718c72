"""A hash table of fixed size for compiled code. Keys are exact, so one key never sees another's row."""

from typing import Any, NamedTuple

import numpy as np

from geoatf.compiled import helper
from geoatf.prefetch import aligned_zeros, prefetch

ABSENT = 0  # the row of every key that is not in the table. It stays zero.
_WAYS = 8  # a key may lie in this many entries, which are side by side
_SCATTER = np.int64(0x9E3779B97F4A7C15 - (1 << 64))  # Fibonacci hashing
_ENTRY = np.dtype([("key", "i8"), ("row", "i4"), ("written", "u4")])
_SET_BYTES = _WAYS * _ENTRY.itemsize
_COUNTS = np.dtype([("rows", "i8"), ("writes", "i8")])


class Table(NamedTuple):
    entries: Any  # [sets, _WAYS]
    rows: Any  # given out in order, so that a small feed touches little memory
    counts: Any  # [1]


def new_table(keys: int, row: np.dtype[Any]) -> Table:
    """`keys` is a power of two."""
    return Table(aligned_zeros(keys, _ENTRY).reshape(-1, _WAYS), aligned_zeros(keys + 1, row), np.zeros(1, _COUNTS))


@helper
def _set_of(table: Table, key: int) -> Any:
    return ((key ^ key >> 29) * _SCATTER >> 32) & (len(table.entries) - 1)


@helper
def expect(table: Table, key: int) -> None:
    """Call this a while before `find` or `claim`, which then do not wait for the cache."""
    prefetch(table.entries[_set_of(table, key)], _SET_BYTES)


@helper
def find(table: Table, key: int) -> int:
    entries, row = table.entries[_set_of(table, key)], ABSENT
    for way in range(_WAYS):
        row += entries[way].row * (entries[way].key == key)
    return row


@helper
def claim(table: Table, key: int) -> tuple[int, bool]:
    """The row to write a key's value in, and whether it is new to the key and so must be cleared.

    Where there is no room, the key that was written longest ago gives up its row.
    """
    entries, counts = table.entries[_set_of(table, key)], table.counts[0]
    counts.writes += 1
    chosen, longest = 0, -1
    for way in range(_WAYS):
        if entries[way].row == ABSENT or entries[way].key == key:
            chosen = way
            break
        since = (counts.writes - np.int64(entries[way].written)) & 0xFFFFFFFF
        if since > longest:
            chosen, longest = way, since
    entry = entries[chosen]
    is_new = entry.row == ABSENT or entry.key != key
    if entry.row == ABSENT:
        counts.rows += 1
        entry.row = counts.rows
    entry.key, entry.written = key, counts.writes & 0xFFFFFFFF
    return entry.row, is_new
