"""Lines that the byte-level scan cannot read: SBS, JSON in other names, and frames among other columns."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoatf.ingest.formats import cells, sbs
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.formats.dates import TimeReader
from geoatf.ingest.formats.json import DocumentParser
from geoatf.ingest.formats.scan import Form, Lines
from geoatf.ingest.formats.text import FRAME_PATTERN, frames_in
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.units import Ints

_DATE = r"[0-9]{1,4}[-/. ][0-9A-Za-z]{1,9}[-/. ][0-9]{1,4}[T ,]+[0-9]{1,2}:[0-9:]+(?:\.[0-9]+|,[0-9]+[;\t\"])?"
_UNIX = r"[0-9][.,][0-9]+[eE]\+?[0-9]+|[0-9]{9,19}(?:\.[0-9]+|,[0-9]+[;\t\"])?"
_TIME = rf"(?P<time>{_DATE}(?: ?[AP]M)?(?: ?(?:Z|UTC|[+-][0-9:]{{2,5}}))?|{_UNIX})"


class LooseParser:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._times = reading, TimeReader(reading)
        self._sbs, self._json = sbs.SbsParser(reading), DocumentParser(reading)

    def parse(self, lines: Lines, rows: Ints) -> list[Parsed]:
        starts = pc.binary_slice(_column(lines, rows), 0, 8).dictionary_encode()  # few, in SBS
        is_sbs = np.asarray(cells.matches(starts.dictionary, sbs.START).take(starts.indices))
        if not (rest := rows[~is_sbs]).size:
            return self._read(self._sbs.parse, lines, rows)
        has_frame = np.asarray(cells.matches(_column(lines, rest), FRAME_PATTERN))
        timed = pc.match_substring_regex(_without_frame(_column(lines, rest[has_frame])), _TIME)
        return [
            *self._read(self._sbs.parse, lines, rows[is_sbs]),
            *self._read(self._frames, lines, rest[has_frame][np.asarray(timed)]),
        ]

    def parse_json(self, lines: Lines, rows: Ints) -> list[Parsed]:
        parts = self._read(lambda texts: self._json.parse_lines(texts.to_pylist()), lines, rows)
        lines.form[rows[self._json.unreadable]] = Form.OTHER
        return parts

    def _read(self, parse: Callable[[Column], Parsed], lines: Lines, rows: Ints) -> list[Parsed]:
        lines.form[rows] = Form.TAKEN
        return [parse(_column(lines, rows)).renumbered(rows)] if rows.size else []

    def _frames(self, texts: Column) -> Parsed:
        """Finds a frame and a time wherever they stand."""
        times = pc.struct_field(pc.extract_regex(_without_frame(texts), _TIME), 0)
        times = pc.replace_substring(pc.ascii_rtrim(cells.texts_of(times), ';\t"'), ",", ".")
        time_s = self._times.read(times, "time")
        parsed = frames_in(cells.frames_of(pc.struct_field(pc.extract_regex(texts, FRAME_PATTERN), 0)), self._reading)
        return Parsed.of((parsed.reports, parsed.rows), time_s, Clock.UNIX)


def _without_frame(texts: Column) -> Column:
    return pc.replace_substring_regex(texts, FRAME_PATTERN, ";", max_replacements=1)


def _column(lines: Lines, rows: Ints) -> Column:
    buffers = [None, pa.py_buffer(lines.offsets), pa.py_buffer(lines.data)]
    return pa.Array.from_buffers(pa.large_binary(), len(lines.form), buffers).take(rows).cast(pa.binary())
