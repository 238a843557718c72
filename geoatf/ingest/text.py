"""Text with one frame a line: time and hex, AVR, and jet1090's JSON."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geoatf.ingest import lines
from geoatf.ingest.cells import frames_of, texts_of
from geoatf.ingest.content import Content, first_lines
from geoatf.ingest.lines.scan import Form, Scan, scan
from geoatf.ingest.source import Reading
from geoatf.ingest.times import TimeReader
from geoatf.reports import Reports

_FRAME = r"(?i)(?:^|[^0-9a-z.])(?P<frame>1a33[0-9a-f]{42}|1a32[0-9a-f]{28}|[0-9a-f]{28}|[0-9a-f]{14})(?:[^0-9a-z.]|$)"
_DATE = r"[0-9]{1,4}[-/. ][0-9A-Za-z]{1,9}[-/. ][0-9]{1,4}[T ,]+[0-9]{1,2}:[0-9:]+(?:\.[0-9]+|,[0-9]+[;\t\"])?"
_UNIX = r"[0-9][.,][0-9]+[eE]\+?[0-9]+|[0-9]{9,19}(?:\.[0-9]+|,[0-9]+[;\t\"])?"
_TIME = rf"(?P<time>{_DATE}(?: ?[AP]M)?(?: ?(?:Z|UTC|[+-][0-9:]{{2,5}}))?|{_UNIX})"
_AVR = re.compile(rb"\s*[*@%<][0-9A-Fa-f]{4,};?\s*")
_LONGEST_BARE_LINE = 34  # *hex; and a line break


class TextParser:
    """Turns runs of whole lines into reports."""

    def __init__(self, reading: Reading) -> None:
        self._dropped, self._found = reading.dropped, reading.found
        self._numbers, self._texts = TimeReader(reading), TimeReader(reading)

    def parse(self, data: bytes) -> tuple[Reports, Scan]:
        """Reports not yet timed, and their lines. A line's stamp is Unix time, a receiver's ticks, or NaN."""
        scanned = scan(data)
        loose, loose_s = self._read_loose(data, scanned)
        reports, line = lines.to_reports(data, scanned, self._dropped)
        if "a bad line" not in self._found and (bad := np.flatnonzero(scanned.form == Form.OTHER)).size:
            start, end = scanned.offsets[bad[len(bad) // 2] :][:2]
            self._found["a bad line"] = repr(data[start:end].strip()[:80].decode(errors="replace"))
        numbered = np.zeros(len(scanned.form), np.bool_)
        numbered[line], numbered[loose] = scanned.form[line] != Form.CLOCKED, False
        scanned.stamp[numbered] = self._numbers.from_numbers(scanned.stamp[numbered])
        scanned.stamp[loose] = loose_s
        return reports, Scan(scanned.form[line], scanned.stamp[line], reports["frame"], scanned.offsets[line])

    def _read_loose(self, data: bytes, scanned: Scan) -> tuple[np.ndarray, np.ndarray]:
        """Finds a frame and a time wherever they stand in lines that are not plain `unix_time,hex`."""
        form = scanned.form
        wordy = (form == Form.UNTIMED) & (np.diff(scanned.offsets) > _LONGEST_BARE_LINE)
        rows = np.flatnonzero(wordy | (form == Form.OTHER) | (form == Form.TRUNCATED))
        if not rows.size:
            return rows, np.empty(0)
        buffers = [None, pa.py_buffer(scanned.offsets), pa.py_buffer(data)]
        loose = pa.Array.from_buffers(pa.large_binary(), len(form), buffers).take(rows)
        frames = pc.struct_field(pc.extract_regex(loose, _FRAME), 0)
        rest = pc.replace_substring_regex(loose, _FRAME, ";", max_replacements=1)
        times = pc.struct_field(pc.extract_regex(rest, _TIME), 0)
        both = pc.and_(frames.is_valid(), times.is_valid())
        rows, inner = rows[np.asarray(both)], frames_of(frames.filter(both))
        form[rows], scanned.frames[rows] = np.where(inner.form == Form.UNTIMED, Form.TIMED, inner.form), inner.frames
        times = pc.replace_substring(pc.ascii_rtrim(texts_of(times.filter(both)), ';\t"'), ",", ".")
        return rows, self._texts.read(times, "time")


def _timed(content: Content, reading: Reading, clocked: bool) -> Iterator[tuple[Reports, np.ndarray]]:
    parser = TextParser(reading)
    for data in content.lines(reading.dropped):
        reports, scanned = parser.parse(data)
        timed = ((scanned.form == Form.CLOCKED) == clocked) & (scanned.form != Form.UNTIMED)
        if not timed.all():
            reading.dropped["no_time"] += int(np.count_nonzero(~timed))
            reports = reports.compress(timed)
        yield reports, scanned.stamp[timed]


def read(content: Content, reading: Reading) -> Iterator[Reports]:
    for reports, time_s in _timed(content, reading, clocked=False):
        yield lines.stamped(reports, time_s, reading.dropped)


def read_avr(content: Content, reading: Reading) -> Iterator[Reports]:
    for reports, ticks in _timed(content, reading, clocked=True):
        reports["time_ms"] = ticks
        yield reports


def _many(matches: list[bool]) -> bool:
    """Banners, titles and damage may outnumber the good lines among the first few."""
    return 5 * sum(matches) > len(matches)


def recognises(head: bytes) -> bool:
    return _many([re.search(_FRAME.encode(), line[:200]) is not None for line in first_lines(head)])


def recognises_avr(head: bytes) -> bool:
    return _many([_AVR.fullmatch(line) is not None for line in first_lines(head)])


def recognises_jet1090(head: bytes) -> bool:
    sample = [line.strip() for line in first_lines(head)]
    return _many([line[:1] + line[-1:] == b"{}" and re.search(rb'"frame": ?"', line) is not None for line in sample])
