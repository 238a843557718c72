"""Recordings, cut into flights and split into training, validation and test parts."""

import math
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from geoatf.errors import GeoATFError
from geoatf.ingest import Options
from geoatf.ingest.order import join
from geoatf.ingest.times import parse_time
from geoatf.reports import Reports
from geoatf.units import Ints

FLIGHT_GAP_S = 900  # an address that is silent for longer starts another flight
VALIDATION_SHARE = 0.12


class Part(IntEnum):
    TRAIN = 0
    VALIDATION = 1
    TEST = 2
    UNUSED = 3  # before the test part, but of a flight that reaches into it


@dataclass(frozen=True)
class Recording:
    name: str
    reports: Reports
    test_from_s: float = math.inf
    val_from_s: float | None = None


def load(
    argument: str, test_from_s: float = math.inf, val_from_s: float | None = None, source: Options | None = None
) -> Recording:
    """A file or a folder. `PATH@TEST_FROM` or `PATH@VAL_FROM,TEST_FROM` gives it parts of its own."""
    path = Path(argument)
    if "@" in path.name and not path.exists():
        name, _, times = argument.rpartition("@")
        path, (val_from, _, test_from) = Path(name), times.rpartition(",")
        val_from_s = parse_time(val_from) if val_from else val_from_s
        test_from_s = parse_time(test_from) if test_from or not val_from else test_from_s
    source, dropped = source or Options(), Counter[str]()
    batches = list(source.select(source.open([path], dropped), dropped))
    if not sum(map(len, batches)):
        raise GeoATFError(f"{path} holds no ADS-B report; `geoatf inspect` says why")
    return Recording(path.name, join(batches), test_from_s, val_from_s)


def load_all(
    arguments: list[str], test_from: str | None, val_from: str | None, source: Options | None = None
) -> list[Recording]:
    test_from_s = math.inf if test_from is None else parse_time(test_from)
    val_from_s = None if val_from is None else parse_time(val_from)
    return [load(argument, test_from_s, val_from_s, source) for argument in arguments]


def flights(recording: Recording, seed: int) -> tuple[Ints, Ints]:
    """Each report's flight and `Part`. No flight gives windows to more than one part."""
    address, time_s = recording.reports["address"], recording.reports["time_ms"] / 1000
    order = np.lexsort((time_s, address))
    begins = np.r_[True, (np.diff(address[order]) != 0) | (np.diff(time_s[order]) > FLIGHT_GAP_S)]
    first_s, last_s = time_s[order][begins], time_s[order][np.r_[begins[1:], True]]
    if recording.val_from_s is None:
        chosen = np.random.default_rng(seed).permutation(len(first_s)) < math.ceil(VALIDATION_SHARE * len(first_s))
        parts = np.where(chosen, Part.VALIDATION, Part.TRAIN)
    else:
        parts = np.where(first_s >= recording.val_from_s, Part.VALIDATION, Part.TRAIN)
    # A flight that falls silent just before the cut may still be in the air at it.
    parts[last_s >= recording.test_from_s - 60] = Part.UNUSED
    flight = np.empty(len(order), np.int64)
    flight[order] = np.cumsum(begins) - 1
    return flight, np.where(time_s >= recording.test_from_s, Part.TEST, parts[flight])
