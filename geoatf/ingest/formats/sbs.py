"""SBS, or BaseStation: the decoded messages of port 30003, one a line."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoatf.ingest.formats import cells
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.formats.dates import TimeReader
from geoatf.ingest.formats.states import callsign_of
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.reports import sift_states
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS, Floats, Ints, Mask

_USED_TYPES, _OTHER_TYPES = ("MSG", "MLAT"), ("AIR", "ID", "STA", "SEL", "CLK")
_OTHER_SEPARATORS = ";\t|"
START = rf'(?i)^\s*"?(?:{"|".join(_USED_TYPES + _OTHER_TYPES)})"?[,{_OTHER_SEPARATORS}]'
_QUOTED_COMMA = r'"(-?[0-9:]+),([0-9.]+)"'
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
        return self._cells.take(pa.array(self._first[rows] + field, mask=~self.given(field, rows)))

    def given(self, field: int, rows: Ints | slice = slice(None)) -> Mask:
        given: Mask = (self.widths[rows] > field) & self._filled.take(self._first[rows] + field, mode="clip")
        return given


def _used_rows(fields: _Fields, dropped: Counter[str]) -> tuple[Ints, Mask, Mask]:
    """The lines that hold a position, a velocity or a callsign, and which of them hold the first and the second."""
    first = fields.texts(0)
    whole = cells.each_distinct(first, lambda text: text.upper() in _USED_TYPES, np.bool_) & (fields.widths > _RATE)
    other = cells.each_distinct(first, lambda text: text.upper() in _OTHER_TYPES, np.bool_)
    has_fix, has_velocity = fields.given(_LAT), fields.given(_SPEED)
    used = whole & (has_fix | has_velocity | fields.given(_CALLSIGN))
    unused, bad = (whole | other) & ~used, ~(whole | other)
    dropped.update(+Counter(unused_type=int(unused.sum()), bad_line=int(bad.sum())))
    return np.flatnonzero(used), has_fix[used], has_velocity[used]


class SbsParser:
    """A position line has no velocity or callsign, so each takes its aircraft's latest."""

    def __init__(self, reading: Reading) -> None:
        self._dropped, self._found, self._times = reading.dropped, reading.found, TimeReader(reading)
        self._velocities, self._callsigns = _Latest(np.empty((0, 3))), _Latest(np.empty(0, "S8"))

    def parse(self, lines: Column) -> Parsed:
        self._found["units"] = "ft, kt, ft/min (fixed by the format)"
        fields = _Fields(lines)
        rows, has_fix, has_velocity = _used_rows(fields, self._dropped)
        if not len(rows):
            return Parsed.joined([])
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
        kept = sift_states(
            self._dropped,
            time_s=np.zeros(len(fixes)),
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
        return Parsed.of(kept, time_s[has_fix], Clock.LOCAL).renumbered(fixes)
