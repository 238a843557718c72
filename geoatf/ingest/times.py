"""Times as people write them, as Unix seconds."""

import calendar
import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest import cells
from geoatf.ingest.cells import Column
from geoatf.ingest.source import DateOrder, Reading

_DAY_S = 86_400
_ENOUGH = 9  # values for their median to be safe from a wild one
# A number up to each bound is a date before the year 5138 in that unit, and before 1973 in the next.
_UNITS = ((1e11, "s", 1e6), (1e14, "ms", 1e3), (1e17, "µs", 1.0), (np.inf, "ns", 1e-3))
_SPREADSHEET_1970, _SPREADSHEET_2100 = 25_569, 73_051  # spreadsheets count days from 1899
_PARTS = (
    r"(?i)^(?P<date>.*?[0-9])[T_ ,.]+(?P<h>[0-9]{1,2}):(?P<m>[0-9]{2}):(?P<s>[0-9]{2}(?:[.,][0-9]+)?)"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-][0-9]{2}(?::?[0-9]{2})?)?$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


class TimeReader:
    """Reads one column, batch after batch. The unit is settled once, so one odd value cannot change it."""

    def __init__(self, reading: Reading, decimal_comma: bool = False) -> None:
        self._found, self._order, self._decimal_comma = reading.found, reading.options.date_order, decimal_comma
        self._unit: tuple[float, float] | None = None  # the value at 1970, and microseconds in a unit

    def read(self, column: Column, name: str) -> NDArray[np.float64]:
        if pa.types.is_timestamp(column.type):
            self._found.setdefault("time", "dates")
            micros = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
            return cells.numbers_of(micros, name) / 1e6
        if not cells.is_numeric(column):
            sample = cells.texts_of(column.drop_null()[:100])
            if 2 * cells.matches(sample, r":|[0-9][-/][0-9A-Za-z]").true_count > len(sample):
                return self._from_texts(cells.texts_of(column), name)
        return self.from_numbers(cells.numbers_of(column, name, self._decimal_comma))

    def from_numbers(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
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

    def _from_texts(self, texts: Column, name: str) -> NDArray[np.float64]:
        self._found.setdefault("time", "dates, in UTC unless they give an offset")
        if cells.matches(texts[:1], r":[0-9]{2}:[0-9]{2}|[0-9]{2}:[0-9]{2}\.").true_count:
            dashed = pc.replace_substring(texts, "/", "-")  # SBS writes 2024/01/16
            for zone in ("UTC", None):
                try:
                    dashed[:1].cast(pa.timestamp("ns", zone))  # Arrow is slow to fail on a whole column
                    return self.read(dashed.cast(pa.timestamp("ns", zone)), name)
                except pa.ArrowInvalid:
                    continue
        day, hour, minute, second, half, zone = pc.extract_regex(texts.view(pa.binary()), _PARTS).flatten()
        # Among dates that begin with the year, one that does not is a damaged cell, and no cause to ask for an order.
        if 2 * (year_first := cells.matches(day, r"^[0-9]{4}")).true_count > len(day) and self._order is None:
            day = pc.if_else(pc.or_(year_first, cells.matches(day, r"[A-Za-z.]")), day, None)
        hours = cells.numbers_of(cells.texts_of(hour), name)
        afternoon = cells.each_distinct(half, lambda text: {"am": 0, "pm": 12}.get(text.lower(), -1), np.int64)
        seconds = (
            cells.each_distinct(day, self._midnight_s, np.float64)
            + np.where(afternoon < 0, hours, hours % 12 + afternoon) * 3600
            + cells.numbers_of(cells.texts_of(minute), name) * 60
            - cells.each_distinct(zone, _offset_s, np.float64)
        )
        micros = np.rint(cells.numbers_of(pc.replace_substring(cells.texts_of(second), ",", "."), name) * 1e6)
        time_s: NDArray[np.float64] = (seconds * 1e6 + micros) / 1e6
        cells.refuse_if_unreadable(texts, time_s, name, "Unix time, or a date with a time of day to the second")
        return time_s

    def _midnight_s(self, text: str) -> float:
        words = re.findall(r"[a-z]+|[0-9]+", text.lower())
        numbers = [int(word) for word in words if word.isdigit() and len(word) <= 4]
        months = [_MONTHS.index(word[:3]) + 1 for word in words if word[:3] in _MONTHS]
        if len(months) == 1 and len(numbers) == 2:
            (day, year), month = sorted(numbers) if numbers[0] > 31 else numbers, months[0]
        elif len(numbers) != 3:
            return np.nan
        elif numbers[0] > 31:
            year, month, day = numbers
        else:
            day, month, year = numbers
            if self._month_comes_first(text, day, month):
                day, month = month, day
        try:
            return calendar.timegm(date(year + 2000 if year < 100 else year, month, day).timetuple())
        except ValueError:
            return np.nan

    def _month_comes_first(self, text: str, first: int, second: int) -> bool:
        if self._order is None and first != second:
            if first <= 12 and second <= 12 and "." not in text:
                raise GeoATFError(
                    f"the date {text!r} could have the day or the month first. "
                    "Say which with --date-order day-first or --date-order month-first"
                )
            self._order = DateOrder.MONTH_FIRST if second > 12 else DateOrder.DAY_FIRST
        return self._order == DateOrder.MONTH_FIRST


def _offset_s(zone: str) -> int:
    digits = re.sub(r"[^0-9]", "", zone).ljust(4, "0")
    return (-60 if "-" in zone else 60) * (int(digits[:2]) * 60 + int(digits[2:]))


def parse_time(text: str) -> float:
    """One time that a user typed."""
    in_full = re.sub(r"^\d{4}-\d\d-\d\d$", r"\g<0>T00:00", text.strip())
    in_full = re.sub(r"([T ]\d\d:\d\d)(?!:)", r"\1:00", in_full)
    try:
        time_s = float(TimeReader(Reading()).read(pa.array([in_full]), "time")[0])
    except GeoATFError:
        time_s = np.nan
    if not 0 <= time_s < _UNITS[0][0]:
        raise GeoATFError(f"{text!r} is not a time. Write it like 2026-01-06T07:57:53Z, or as Unix time")
    return time_s
