"""A column of times, as people write them, as Unix seconds."""

import calendar
import re
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoatf.ingest.formats import cells
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.parsed import OptionNeededError, Reading
from geoatf.ingest.times import NumberedTimes

_PARTS = (
    r"(?i)^(?P<date>.*?[0-9])[T_ ,.]+(?P<h>[0-9]{1,2}):(?P<m>[0-9]{2}):(?P<s>[0-9]{2}(?:[.,][0-9]+)?)"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-][0-9]{2}(?::?[0-9]{2})?)?$"
)
_DATED = r":|[0-9][-/][0-9A-Za-z]"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


class TimeReader:
    """Reads one column, batch after batch."""

    def __init__(self, reading: Reading, decimal_comma: bool = False) -> None:
        self._found, self._order, self._decimal_comma = reading.found, reading.options.date_order, decimal_comma
        self._reading, self._numbers = reading, NumberedTimes(reading)

    def read(self, column: Column, name: str) -> NDArray[np.float64]:
        if pa.types.is_timestamp(column.type):
            self._found.setdefault("time", "dates")
            micros = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
            return cells.numbers_of(micros, name) / 1e6
        if self._reading.live and not cells.is_numeric(column):  # each producer has its own spelling
            texts = cells.texts_of(column)
            dated = np.asarray(cells.matches(texts, _DATED))
            time_s = self._numbers.read(cells.numbers_of(pc.if_else(dated, None, texts), None))
            if dated.any():
                time_s[dated] = self._from_texts(texts.filter(dated), name)
            return time_s
        if not cells.is_numeric(column):
            sample = cells.texts_of(column.drop_null()[:100])
            if 2 * cells.matches(sample, _DATED).true_count > len(sample):
                return self._from_texts(cells.texts_of(column), name)
        return self._numbers.read(cells.numbers_of(column, name, self._decimal_comma))

    def _from_texts(self, texts: Column, name: str) -> NDArray[np.float64]:
        self._found.setdefault("time", "dates, in UTC unless they give an offset")
        if cells.matches(texts[:100], r"Z\.").true_count:  # Flightradar24 writes 08:00:00Z.250
            texts = pc.replace_substring_regex(texts, r"Z(\.[0-9]+)$", r"\1Z")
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
        title = None if self._reading.live else name
        cells.refuse_if_unreadable(texts, time_s, title, "Unix time, or a date with a time of day to the second")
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
            if (month_first := self._month_comes_first(text, day, month)) is None:
                return np.nan
            if month_first:
                day, month = month, day
        try:
            return calendar.timegm(date(year + 2000 if year < 100 else year, month, day).timetuple())
        except ValueError:
            return np.nan

    def _month_comes_first(self, text: str, first: int, second: int) -> bool | None:
        if self._order is None and first != second:
            if first <= 12 and second <= 12 and "." not in text:
                remedy = "Say which with --date-order day-first or --date-order month-first"
                self._reading.refuse(
                    OptionNeededError(f"the date {text!r} could have the day or the month first. {remedy}")
                )
                return None
            if self._reading.live:  # the next line may be another producer's
                return second > 12
            self._order = "month-first" if second > 12 else "day-first"
        return self._order == "month-first"


def _offset_s(zone: str) -> int:
    digits = re.sub(r"[^0-9]", "", zone).ljust(4, "0")
    return (-60 if "-" in zone else 60) * (int(digits[:2]) * 60 + int(digits[2:]))
