"""Times that are written as numbers, or typed by a user, as Unix seconds."""

import re

import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.options import Time
from geoatf.ingest.parsed import Reading

_DAY_S = 86_400
_ENOUGH = 9  # values for their median to be safe from a wild one
# A number up to each bound is a date before the year 5138 in that unit, and before 1973 in the next.
_UNITS = ((1e11, "s", 1e6), (1e14, "ms", 1e3), (1e17, "µs", 1.0), (np.inf, "ns", 1e-3))
_SPREADSHEET_1970, _SPREADSHEET_2100 = 25_569, 73_051  # spreadsheets count days from 1899


class NumberedTimes:
    """Reads one column, batch after batch. The unit is settled once, so one odd value cannot change it."""

    def __init__(self, reading: Reading) -> None:
        self._found, self._live = reading.found, reading.live
        self._unit: tuple[float, float] | None = None  # the value at 1970, and microseconds in a unit

    def read(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        if self._live:  # each producer has its own unit
            bounds, sizes = np.array([(bound, micros) for bound, _, micros in _UNITS]).T
            with np.errstate(over="ignore"):
                return np.asarray(np.rint(values * np.take(sizes, np.searchsorted(bounds[:-1], values))) / 1e6)
        unit = self._unit
        if unit is None:
            given = values[np.isfinite(values) & (values != 0)]
            if not given.size:
                return values
            low, middle, high = np.percentile(given[:10_000], [5, 50, 95], method="nearest")
            if _SPREADSHEET_1970 < middle < _SPREADSHEET_2100 and 0 < high - low < 1 and middle % 1:
                unit, name = (_SPREADSHEET_1970, _DAY_S * 1e6), "spreadsheet days"
            else:
                _, symbol, micros = next(row for row in _UNITS if middle < row[0])
                unit, name = (0, micros), f"Unix time in {symbol}"
            self._found.setdefault("time", name)
            self._unit = unit if given.size >= _ENOUGH else None
        # Through whole microseconds, so that every spelling of a time rounds to the same millisecond.
        with np.errstate(over="ignore"):
            return np.rint((values - unit[0]) * unit[1]) / 1e6


def parse_time(time: Time) -> float:
    """One time that a user gave. A date with no offset is UTC."""
    import pyarrow as pa

    from geoatf.ingest.formats.dates import TimeReader

    in_full = re.sub(r"^\d{4}-\d\d-\d\d$", r"\g<0>T00:00", str(time).strip())
    in_full = re.sub(r"([T ]\d\d:\d\d)(?!:)", r"\1:00", in_full)
    try:
        time_s = float(TimeReader(Reading()).read(pa.array([in_full]), "time")[0])
    except GeoATFError:
        time_s = np.nan
    if not 0 <= time_s < _UNITS[0][0]:
        raise GeoATFError(f"{time!r} is not a time. Write it like 2026-01-06T07:57:53Z, or as Unix time")
    return time_s
