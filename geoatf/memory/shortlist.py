"""Reads what is listed in the places around an aircraft, and judges each track by that one point."""

from math import floor, pi
from typing import Any

import numpy as np

from geoatf.compiled import helper
from geoatf.memory.places import CELLS_M, SECTORS, band_of, cell_of, flight_key, place_key
from geoatf.memory.query import Query, in_axes
from geoatf.memory.ranking import COURSE_RAD, SAME_CALLSIGN_BONUS, clear, history_term, keep
from geoatf.memory.store import FLIGHT_SLOTS, HALF_TURN, NONE, PLACE_SLOTS, Store, block_of, is_live
from geoatf.memory.table import expect, find
from geoatf.prefetch import prefetch

_CELLS = ((-0.5, -0.5), (-0.5, 0.5), (0.5, -0.5), (0.5, 0.5))  # north and east of the aircraft
_TURNS = 2
_PLACE_BYTES = 4 * PLACE_SLOTS
MOST_LISTED = len(_CELLS) * (FLIGHT_SLOTS + _TURNS * PLACE_SLOTS)
# The keys of the four cells and two sectors nearest to an aircraft, and of its callsign's flights through those cells
NEARBY = np.dtype([("flights", "i8", len(_CELLS)), ("places", "i8", (len(_CELLS), _TURNS))])
# How much a track may stray, to the side and in height, for each metre from the point at which it is listed
_SIDE_DRIFT, _HEIGHT_DRIFT = 0.2, 0.03


@helper
def locate(store: Store, sample: Any, callsign: int, motion: Any, nearby: Any) -> None:
    band, sector = band_of(motion.speed_mps), floor(motion.course_rad / (2 * pi) * SECTORS - 0.5)
    for corner in range(len(_CELLS)):
        cell = cell_of(band, sample.lat, sample.lon, _CELLS[corner][0], _CELLS[corner][1])
        nearby.flights[corner] = flight_key(cell, callsign)
        expect(store.flights, nearby.flights[corner])
        for turn in range(_TURNS):
            nearby.places[corner, turn] = place_key(cell, sector + turn)
            expect(store.places, nearby.places[corner, turn])


@helper
def expect_rows(store: Store, nearby: Any) -> None:
    for corner in range(len(_CELLS)):
        prefetch(store.flights.rows[find(store.flights, nearby.flights[corner])], 1)
        for turn in range(_TURNS):
            prefetch(store.places.rows[find(store.places, nearby.places[corner, turn])], _PLACE_BYTES)


@helper
def _collect(store: Store, slots: Any, listed: Any, count: int) -> int:
    for index in slots:
        if index == NONE:
            break
        prefetch(store.points[np.uint32(index)], 1)
        prefetch(store.blocks[block_of(index)], 1)
        listed[np.uint32(count)].index = index
        count += 1
    return count


@helper
def list_nearby(store: Store, nearby: Any, listed: Any) -> int:
    """Gives the number of points listed, and asks the cache for each."""
    count: Any = np.int64(0)  # not a literal, for which numba would compile `_collect` once more
    for corner in range(len(_CELLS)):
        count = _collect(store, store.flights.rows[find(store.flights, nearby.flights[corner])], listed, count)
        for turn in range(_TURNS):
            count = _collect(store, store.places.rows[find(store.places, nearby.places[corner, turn])], listed, count)
    return int(count)


@helper
def choose(points: Any, blocks: Any, query: Query, listed: Any, count: int, shortlist: Any) -> None:
    band = band_of(query.speed_mps)
    for row in range(count):
        candidate = listed[row]
        point, fix = points[candidate.index], in_axes(points, blocks, candidate.index, query)
        turned_rad = np.int16(point.course - round(query.course_rad / pi * HALF_TURN)) * (pi / HALF_TURN)
        # The further the point is from the anchor, the more its track may have changed on the way.
        away_m = abs(fix.ahead_m)
        cells = away_m / CELLS_M[band]
        candidate.unlikeness = (
            ((fix.right_m - fix.ahead_m * turned_rad) / (query.side_unit_m + _SIDE_DRIFT * away_m)) ** 2
            + (turned_rad / (COURSE_RAD * (1 + 2 * cells))) ** 2
            + (
                (fix.up_m - fix.ahead_m * query.climb_mps / query.speed_mps)
                / (query.height_unit_m + _HEIGHT_DRIFT * away_m)
            )
            ** 2
            + cells**2
        )
        candidate.time_s, candidate.address = fix.time_s, blocks[block_of(candidate.index)].address
    clear(shortlist)
    for row in range(count):
        candidate = listed[row]
        if candidate.unlikeness - SAME_CALLSIGN_BONUS < shortlist[-1].unlikeness and is_live(blocks, candidate.index):
            term = history_term(blocks[block_of(candidate.index)], candidate.time_s, query)
            keep(shortlist, candidate.unlikeness + term, candidate.time_s, candidate.address, candidate.index)
