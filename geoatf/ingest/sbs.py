"""SBS, or BaseStation: the decoded messages of port 30003, one a line."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoatf.ingest import cells
from geoatf.ingest.cells import Column
from geoatf.ingest.content import Content, first_lines
from geoatf.ingest.lines.states import callsign_of
from geoatf.ingest.order import join
from geoatf.ingest.source import Reading
from geoatf.ingest.times import TimeReader
from geoatf.reports import Reports, from_states
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS, Floats, Ints, Mask

_USED_TYPES, _OTHER_TYPES = ("MSG", "MLAT"), ("AIR", "ID", "STA", "SEL", "CLK")
_OTHER_SEPARATORS = ";\t|"
_START = re.compile(rf'"?(?:{"|".join(_USED_TYPES)})"?[,{_OTHER_SEPARATORS}]'.encode(), re.IGNORECASE)
_ANY_START = re.compile(
    rf'\s*"?(?:{"|".join(_USED_TYPES + _OTHER_TYPES)})"?[,{_OTHER_SEPARATORS}]'.encode(), re.IGNORECASE
)
_QUOTED_COMMA = re.compile(rb'"(-?[0-9:]+),([0-9.]+)"')
_INNER_COMMA = b"\x1f"  # stands for a comma inside a field, while lines are cut at the others
_TYPE, _ADDRESS, _DATE, _TIME, _CALLSIGN, _ALTITUDE, _SPEED, _TRACK, _LAT, _LON, _RATE = 1, 4, 6, 7, *range(10, 17)
_GROUND = 21
_VELOCITY_LASTS_S = 10  # it is sent twice a second, so an older one means that the aircraft may have turned
_CALLSIGN_LASTS_S = 1800


class _Latest:
    """Each aircraft's latest value of something that comes on lines of its own, from one batch to the next."""

    def __init__(self, no_values: NDArray[Any]) -> None:
        self._kept: list[NDArray[Any]] = [np.empty(0, np.int64), np.empty(0), no_values, np.empty(0, np.bool_)]

    def at(self, address: Ints, time_s: Floats, values: NDArray[Any], given: Mask) -> tuple[NDArray[Any], Floats]:
        """For each row, the last value given up to it, and its age, which is NaN where there is none."""
        held, now_s = len(self._kept[0]), np.median(time_s[-9:])
        columns = [np.concatenate(pair) for pair in zip(self._kept, (address, time_s, values, given), strict=True)]
        address, time_s, values, given = columns
        order = np.argsort(address, kind="stable")
        source = np.empty_like(order)
        source[order] = order[np.maximum.accumulate(np.arange(len(order)) * given[order])]
        found = given[source] & (address[source] == address)
        last = order[np.diff(address[order], append=address.max() + 1) != 0]
        kept = source[last[found[last] & ~(time_s[source[last]] < now_s - _CALLSIGN_LASTS_S)]]
        self._kept = [column[kept] for column in columns]
        return values[source[held:]], np.where(found, time_s - time_s[source], np.nan)[held:]


class _Fields:
    """Lines of any width, each cut at the separator that follows its first word."""

    def __init__(self, data: bytes) -> None:
        data = _QUOTED_COMMA.sub(rb"\1%s\2" % _INNER_COMMA, data).replace(b'"', b"")
        lines = pa.array(data.splitlines(), pa.binary()).view(pa.string())
        if others := [separator for separator in _OTHER_SEPARATORS if separator.encode() in data]:
            guarded = pc.replace_substring(lines, ",", _INNER_COMMA)
            for separator in others:
                uses_it = cells.matches(lines, f"^[A-Za-z]+[{separator}]")
                lines = pc.if_else(uses_it, pc.replace_substring(guarded, separator, ","), lines)
        split = pc.split_pattern(lines, ",")
        offsets = split.offsets.to_numpy()
        self._first, self.widths = offsets[:-1], np.diff(offsets)
        self._cells = pc.ascii_trim_whitespace(split.values)
        if others or _INNER_COMMA in data:
            self._cells = pc.replace_substring(self._cells, _INNER_COMMA, ",")
        self._filled: Mask = pc.binary_length(self._cells).to_numpy() > 0

    def texts(self, field: int, rows: Ints | slice = slice(None)) -> Column:
        """Null where the field is empty or the line ends before it."""
        return self._cells.take(pa.array(self._first[rows] + field, mask=~self.given(field, rows)))

    def given(self, field: int, rows: Ints | slice = slice(None)) -> Mask:
        given: Mask = (self.widths[rows] > field) & self._filled.take(self._first[rows] + field, mode="clip")
        return given


def _used_rows(fields: _Fields, dropped: Counter[str]) -> tuple[Ints, Mask, Mask]:
    """The lines that hold a position, a velocity or a callsign, and which of them hold the first and the second."""
    first = fields.texts(0)
    whole = cells.each_distinct(first, lambda text: text.upper() in _USED_TYPES, np.bool_) & (fields.widths > _RATE)
    other = cells.each_distinct(first, lambda text: text.upper() in _OTHER_TYPES, np.bool_)
    blank = (fields.widths == 1) & ~fields.given(0)
    has_fix, has_velocity = fields.given(_LAT), fields.given(_SPEED)
    used = whole & (has_fix | has_velocity | fields.given(_CALLSIGN))
    unused, bad = (whole | other) & ~used, ~(whole | other | blank)
    dropped.update(+Counter(unused_type=int(unused.sum()), bad_line=int(bad.sum())))
    return np.flatnonzero(used), has_fix[used], has_velocity[used]


class SbsParser:
    """A position line has no velocity or callsign, so each takes its aircraft's latest."""

    def __init__(self, reading: Reading) -> None:
        self._dropped, self._times = reading.dropped, TimeReader(reading)
        self._velocities, self._callsigns = _Latest(np.empty((0, 3))), _Latest(np.empty(0, "S8"))

    def parse(self, data: bytes) -> Reports:
        fields = _Fields(data)
        rows, has_fix, has_velocity = _used_rows(fields, self._dropped)
        if not len(rows):
            return join([])
        fixes = rows[has_fix]
        lat, altitude = fields.texts(_LAT, fixes), fields.texts(_ALTITUDE, fixes)
        decimal_comma = cells.has_decimal_comma(lat)

        def numbers(texts: Column, name: str) -> NDArray[np.float64]:
            return cells.numbers_of(texts, name, decimal_comma)

        when = pc.binary_join_element_wise(fields.texts(_DATE, rows), fields.texts(_TIME, rows), " ")
        time_s, address = self._times.read(when, "time"), cells.addresses_of(fields.texts(_ADDRESS, rows))
        named = (_SPEED, "speed"), (_TRACK, "track"), (_RATE, "climb")
        sent = np.stack([numbers(fields.texts(field, rows), name) for field, name in named], 1)
        velocity, age_s = self._velocities.at(address, time_s, sent, has_velocity)
        velocity[~((age_s >= 0) & (age_s <= _VELOCITY_LASTS_S))] = np.nan
        speed_kt, track, rate_fpm = velocity[has_fix].T
        sent_callsign = cells.each_distinct(fields.texts(_CALLSIGN, rows), callsign_of, "S8")
        callsign, age_s = self._callsigns.at(address, time_s, sent_callsign, sent_callsign != b"")
        gnss_height = pc.ends_with(altitude, "H")
        return from_states(
            self._dropped,
            time_s=time_s[has_fix],
            address=address[has_fix],
            lat=numbers(lat, "latitude"),
            lon=numbers(fields.texts(_LON, fixes), "longitude"),
            alt_m=numbers(pc.if_else(gnss_height, pa.NULL, altitude), "altitude") * FOOT_M,
            speed_mps=speed_kt * KNOT_MPS,
            track_deg=track,
            vertical_rate_mps=rate_fpm * FOOT_PER_MINUTE_MPS,
            callsign=np.where(np.abs(age_s) <= _CALLSIGN_LASTS_S, callsign, b"")[has_fix],
            on_ground=cells.each_distinct(fields.texts(_TYPE, fixes), "2".__eq__, np.bool_)
            | cells.flags_of(fields.texts(_GROUND, fixes)),
        )


def begins(data: bytes) -> bool:
    """Whether the first line is one of this format's, of any type."""
    return _ANY_START.match(data) is not None


def recognises(head: bytes) -> bool:
    sample = first_lines(head)
    return 5 * sum(_START.match(line) is not None for line in sample) > len(sample)


def read(content: Content, reading: Reading) -> Iterator[Reports]:
    reading.found["units"] = "ft, kt, ft/min (fixed by the format)"
    return map(SbsParser(reading).parse, content.lines(reading.dropped))
