"""SBS, or BaseStation: the decoded messages of port 30003, one a line."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoatf.ingest.formats import cells
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.formats.dates import TimeReader
from geoatf.ingest.formats.fields import callsign_of, squawk_of
from geoatf.ingest.formats.latest import NAME_LASTS_S, VELOCITY_LASTS_S, Latest
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.reports import Source, sift_states
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS, Ints, Mask

_USED_TYPES, _OTHER_TYPES = ("MSG", "MLAT"), ("AIR", "ID", "STA", "SEL", "CLK")
_OTHER_SEPARATORS = ";\t|"
START = rf'(?i)^\s*"?(?:{"|".join(_USED_TYPES + _OTHER_TYPES)})"?[,{_OTHER_SEPARATORS}]'
_QUOTED_COMMA = r'"(-?[0-9:]+),([0-9.]+)"'
_INNER_COMMA = b"\x1f"  # stands for a comma inside a field, while lines are cut at the others
_TYPE, _ADDRESS, _DATE, _TIME, _CALLSIGN, _ALTITUDE, _SPEED, _TRACK, _LAT, _LON, _RATE = 1, 4, 6, 7, *range(10, 17)
_SQUAWK, _GROUND = 17, 21


class _Fields:
    """Lines of any width, each cut at the separator that follows its first word."""

    def __init__(self, lines: Column) -> None:
        if b'"' in (data := lines.buffers()[2].to_pybytes()):
            lines = pc.replace_substring_regex(lines, _QUOTED_COMMA, rb"\1%s\2" % _INNER_COMMA)
            lines = pc.replace_substring(lines, '"', "")
        lines = lines.view(pa.string())
        if others := [separator for separator in _OTHER_SEPARATORS if separator.encode() in data]:
            guarded = pc.replace_substring(lines, ",", _INNER_COMMA)
            for separator in others:
                uses_it = cells.matches(lines, f"^[A-Za-z]+[{separator}]")
                lines = pc.if_else(uses_it, pc.replace_substring(guarded, separator, ","), lines)
        split = pc.split_pattern(lines, ",")
        offsets = split.offsets.to_numpy()
        self._first, self.widths = offsets[:-1], np.diff(offsets)
        self._cells = pc.ascii_trim_whitespace(split.values)
        if others or b'"' in data:
            self._cells = pc.replace_substring(self._cells, _INNER_COMMA, ",")
        self._filled: Mask = pc.binary_length(self._cells).to_numpy() > 0

    def texts(self, field: int, rows: Ints | slice = slice(None)) -> Column:
        """Null where the field is empty or the line ends before it."""
        given, places = self.given(field, rows), self._first[rows] + field
        return self._cells.take(places if given.all() else pa.array(places, mask=~given))

    def given(self, field: int, rows: Ints | slice = slice(None)) -> Mask:
        given: Mask = (self.widths[rows] > field) & self._filled.take(self._first[rows] + field, mode="clip")
        return given


def _used_rows(fields: _Fields, dropped: Counter[str]) -> Ints:
    """The lines that hold a position, a velocity, a callsign or a squawk."""
    first = fields.texts(0)
    whole = cells.each_distinct(first, lambda text: text.upper() in _USED_TYPES, np.bool_) & (fields.widths > _RATE)
    other = cells.each_distinct(first, lambda text: text.upper() in _OTHER_TYPES, np.bool_)
    used = whole & np.any([fields.given(field) for field in (_LAT, _SPEED, _CALLSIGN, _SQUAWK)], axis=0)
    unused, bad = (whole | other) & ~used, ~(whole | other)
    dropped.update(+Counter(unused_type=int(unused.sum()), bad_line=int(bad.sum())))
    return np.flatnonzero(used)


class SbsParser:
    """A position line has no velocity, callsign or squawk, so each takes its aircraft's latest."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._times = reading, TimeReader(reading)
        self._latest = {field: Latest(np.nan, VELOCITY_LASTS_S) for field in (_SPEED, _TRACK, _RATE)}
        self._latest |= {field: Latest(b"", NAME_LASTS_S) for field in (_CALLSIGN, _SQUAWK)}

    def parse(self, lines: Column) -> Parsed:
        self._reading.found["units"] = "ft, kt, ft/min (fixed by the format)"
        fields = _Fields(lines)
        if not len(rows := _used_rows(fields, self._reading.dropped)):
            return Parsed.joined([])
        fixes = rows[has_fix := fields.given(_LAT, rows)]
        decimal_comma = cells.has_decimal_comma(fields.texts(_LAT, fixes))
        when = pc.binary_join_element_wise(fields.texts(_DATE, rows), fields.texts(_TIME, rows), " ")
        time_s, address = self._times.read(when, "time"), cells.addresses_of(fields.texts(_ADDRESS, rows))

        def numbers(field: int, name: str, rows: Ints) -> NDArray[np.float64]:
            texts = pc.ascii_rtrim(fields.texts(field, rows), "Hh")  # it marks a height or a climb measured by GNSS
            return cells.numbers_of(texts, None if self._reading.live else name, decimal_comma)

        def latest(field: int, read: Callable[[Ints], NDArray[Any]]) -> NDArray[Any]:
            own = np.flatnonzero(has_fix | fields.given(field, rows))
            return self._latest[field].fill(address[own], time_s[own], read(rows[own])).compress(has_fix[own])

        def codes(field: int, convert: Callable[[str], bytes], rows: Ints) -> NDArray[np.bytes_]:
            given, values = fields.given(field, rows), np.zeros(len(rows), "S8")
            values[given] = cells.each_distinct(fields.texts(field, rows[given]), convert, "S8")
            return values

        alt_m = numbers(_ALTITUDE, "altitude", fixes) * FOOT_M
        by_gnss = np.asarray(pc.ends_with(pc.ascii_upper(fields.texts(_ALTITUDE, fixes)), "H").fill_null(False))
        by_mlat = cells.each_distinct(fields.texts(0, fixes), lambda text: text.upper() == "MLAT", np.bool_)
        kept = sift_states(
            self._reading.dropped,
            time_s=np.zeros(len(fixes)),
            address=address[has_fix],
            lat=numbers(_LAT, "latitude", fixes),
            lon=numbers(_LON, "longitude", fixes),
            alt_m=np.where(by_gnss, np.nan, alt_m),
            gnss_alt_m=np.where(by_gnss, alt_m, np.nan),
            speed_mps=latest(_SPEED, partial(numbers, _SPEED, "speed")) * KNOT_MPS,
            track_deg=latest(_TRACK, partial(numbers, _TRACK, "track")),
            vertical_rate_mps=latest(_RATE, partial(numbers, _RATE, "climb")) * FOOT_PER_MINUTE_MPS,
            callsign=latest(_CALLSIGN, partial(codes, _CALLSIGN, callsign_of)),
            squawk=latest(_SQUAWK, partial(codes, _SQUAWK, squawk_of)),
            source=np.where(by_mlat, Source.MLAT, Source.ADSB),
            on_ground=cells.each_distinct(fields.texts(_TYPE, fixes), "2".__eq__, np.bool_)
            | cells.flags_of(fields.texts(_GROUND, fixes)),
        )
        return Parsed.of(kept, time_s[has_fix], Clock.LOCAL).renumbered(fixes)
