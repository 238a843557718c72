"""Keeps the best few candidates by unlikeness: a sum of squared differences in telling units, and a term for age."""

from math import log
from typing import Any

import numpy as np

from geoatf.compiled import helper
from geoatf.memory.query import Query
from geoatf.memory.store import NONE

CANDIDATE = np.dtype([("unlikeness", "f8"), ("time_s", "f8"), ("address", "i8"), ("index", "i8")])
COURSE_RAD = 0.15  # counts as one unit
SAME_CALLSIGN_BONUS = 5.0
_AGE_S = 3_600.0
_MOST_UNLIKE = 80.0
_OWN_PAST_S = 120.0  # an aircraft's own track counts as a pass only after this: a holding pattern, a circuit
_SAME_PASS_S = 120.0


@helper
def history_term(block: Any, time_s: float, query: Query) -> float:
    """The part of unlikeness that comes of when a pass was flown and by whom. It rules out what is not in the past."""
    if time_s >= (-_OWN_PAST_S if block.address == query.address else 0.0) or time_s < -query.max_age_s:
        return _MOST_UNLIKE
    same_callsign = (block.callsign == query.callsign) & (query.callsign != 0)
    return float(log(np.float32(1 - time_s / _AGE_S)) - SAME_CALLSIGN_BONUS * same_callsign)


@helper
def clear(best: Any) -> None:
    for rank in range(len(best)):
        best[rank].unlikeness, best[rank].address, best[rank].index = _MOST_UNLIKE, -1, NONE


@helper
def keep(best: Any, unlikeness: float, time_s: float, address: int, index: int) -> None:
    """Puts a candidate in its rank among the best. A pass that is met twice is kept once."""
    rank = len(best) - 1
    if unlikeness >= best[rank].unlikeness:
        return
    for other in range(len(best)):
        if best[other].address == address and abs(best[other].time_s - time_s) < _SAME_PASS_S:
            if unlikeness >= best[other].unlikeness:
                return
            rank = other
            break
    while rank and best[rank - 1].unlikeness > unlikeness:
        best[rank] = best[rank - 1]
        rank -= 1
    kept = best[rank]
    kept.unlikeness, kept.time_s, kept.address, kept.index = unlikeness, time_s, address, index
