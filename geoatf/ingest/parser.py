"""Tells the format of any input, and turns its bytes into `Parsed` reports.

A format's module is imported when it is first met, since Arrow and each compiled loop take time to load.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

import numpy as np

from geoatf.errors import GeoATFError
from geoatf.ingest.content import BLOCK_BYTES, Content, LineJoiner, first_lines
from geoatf.ingest.formats import beast, layouts, text
from geoatf.ingest.formats.scan import MAX_LINE_BYTES, scan
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.units import Ints

MAX_RECORD_BYTES = 4 * 1024 * 1024

_TELLING_BYTES = 64  # more than the longest Beast frame
_JSON_NAMES = re.compile(
    rb'(?i)"(states|trace|aircraft|ac|icao24|rawmsg|frame|hex|baroaltitude|latitude)" ?[:,\]]|\{\s*"\d+":'
)
# An object with a list of aircraft or points, after any plain fields.
_REPLY = re.compile(
    rb'\s*\{[^{}\[]*"(?:(?:aircraft|ac)"\s*:\s*\[\s*[{\]]|(?:states|trace|path)"\s*:\s*\[\s*[\[\]]|states"\s*:\s*null\s*\})'
)


class UnknownFormatError(GeoATFError):
    """Not a recording at all, which in a folder or an archive is no fault."""


class Records(NamedTuple):
    parsed: Parsed  # its `rows` number the records
    rejected: dict[int, str]  # the records that held a bad line, each with one reason


class Parser:
    """Reads Beast, or lines in any mix of formats. With `plain`, only the lines that `adsb.raw` may hold."""

    def __init__(self, reading: Reading, *, plain: bool = False) -> None:
        self._reading, self._parse = reading, text.TextParser(reading, plain).parse
        self._binary: bool | None = None
        self._first = b""
        self._beast, self._joiner = beast.BeastParser(reading.dropped), LineJoiner(reading.dropped)

    def push(self, data: bytes) -> Parsed:
        """Takes a stream in pieces that are cut anywhere."""
        if self._binary is None:
            data = self._first = self._first + data
            if len(data) < _TELLING_BYTES:
                return Parsed.joined([])
            self._binary, self._first = beast.recognises(data), b""
        return self._beast.push(data) if self._binary else self._parse(scan(self._joiner.push(data)))

    def close(self) -> Parsed:
        """What is left at the end of a stream."""
        if self._binary or beast.recognises(self._first):
            return self._beast.push(self._first)
        return self._parse(scan(self._joiner.push(self._first + b"\n")))

    def push_reply(self, body: bytes) -> Parsed:
        """Takes the whole body of an HTTP reply."""
        if not is_reply(body) and not is_json(body):
            raise GeoATFError(f"its reply begins {body[:40]!r}, which is not aircraft.json")
        self._reading.skipped_for, read = None, _reader("replies" if is_reply(body) else "json")
        parsed = Parsed.joined(list(read(Content([body]), self._reading)))
        if self._reading.skipped_for and not len(parsed.rows):
            raise self._reading.skipped_for
        return parsed

    def push_records(self, records: Sequence[bytes | None]) -> Records:
        """Takes Kafka records, each of whole lines."""
        values = [record or b"" for record in records]
        rejected = {index: "record_too_large" for index, value in enumerate(values) if len(value) > MAX_RECORD_BYTES}
        for index in rejected:
            values[index] = b""
            self._reading.dropped["record_too_large"] += 1
        # A record that ends its last line needs no line break added, which would make a blank line of each.
        values = [value if value.endswith(b"\n") else value + b"\n" for value in values]
        lines = scan(b"".join(values))
        lines_each = np.diff(np.searchsorted(lines.offsets, np.cumsum(list(map(len, values)))), prepend=0)
        record: Ints = np.repeat(np.arange(len(values)), lines_each)
        parsed = self._parse(lines)
        if len(parsed.rows) < len(record):
            for form, reason in text.FAULTS.items():
                rejected.update(dict.fromkeys(record[lines.form == form.value].tolist(), reason))
        return Records(parsed.renumbered(record), rejected)


def _pushed(content: Content, reading: Reading) -> Iterator[Parsed]:
    parser = Parser(reading)
    yield from map(parser.push, content.blocks())
    yield parser.close()


def _reader(module: str, name: str = "read") -> Callable[[Content, Reading], Iterator[Parsed]]:
    return lambda content, reading: getattr(import_module(f"geoatf.ingest.formats.{module}"), name)(content, reading)


def _many_lines(pattern: str) -> Callable[[bytes], bool]:
    """Whether a fifth of the first lines match. Banners, titles and damage may outnumber the good ones there."""

    def recognises(head: bytes) -> bool:
        sample, search = first_lines(head), re.compile(pattern.encode()).search
        return 5 * sum(search(line[:4096]) is not None for line in sample) > len(sample)

    return recognises


def is_reply(head: bytes) -> bool:
    return _REPLY.match(head[:4096]) is not None


def is_json(head: bytes) -> bool:
    # The first column of a table can be longer than the head, and hide the others' names.
    return head.lstrip()[:1] in (b"{", b"[") and (_JSON_NAMES.search(head) is not None or len(head) > BLOCK_BYTES // 2)


def _is_json_lines(head: bytes) -> bool:
    sample = [line.strip() for line in first_lines(head)]
    if sample and b'"step_s":' in sample[0]:
        raise UnknownFormatError("it holds forecasts, not ADS-B")
    objects = sum(line[:1] + line[-1:] == b"{}" for line in sample)
    return 2 * objects > max(len(sample), 2) and _JSON_NAMES.search(head) is not None


class Format(NamedTuple):
    name: str
    recognises: Callable[[bytes], bool]  # given the first bytes
    clock: Clock = Clock.UNIX
    read: Callable[[Content, Reading], Iterator[Parsed]] = _pushed  # a table needs its header or its end

    @property
    def by_arrival(self) -> bool:
        """Written as it was received, so that a pipe of it need not end before it is used."""
        return self.read is _pushed


FORMATS = (
    Format("Parquet", lambda head: head.startswith(b"PAR1"), read=_reader("parquet")),
    Format("readsb dump", beast.is_dated),
    Format("Beast binary", beast.recognises, Clock.TICKS),
    Format("AVR", _many_lines(r"^\s*[*@%<][0-9A-Fa-f]{4,};?\s*$"), Clock.TICKS),
    Format("jet1090 JSON lines", _many_lines(r'^\s*\{.*"frame": ?"')),
    Format("JSON replies", is_reply, read=_reader("replies")),
    Format("JSON lines", _is_json_lines, read=_reader("json", "read_lines")),
    Format("JSON", is_json, read=_reader("json")),
    Format("SBS (BaseStation)", _many_lines(r'(?i)^"?(MSG|MLAT)"?[,;\t|]'), Clock.LOCAL),
    Format("CSV", layouts.has_header, read=_reader("csv")),
    Format("time and hex", _many_lines(text.FRAME_PATTERN)),
)
TABLE = Format("table in memory", lambda _: False, read=_reader("parquet", "read_table"))


def recognise(head: bytes) -> Format:
    for candidate in FORMATS:
        if candidate.recognises(head):
            return candidate
    if (header := layouts.header_of(head)) and len(header.layout.columns) >= 3:
        raise GeoATFError(header.layout.complaint())  # a table of positions that lacks a column
    raise UnknownFormatError(_why_not(head))


def _why_not(head: bytes) -> str:
    if not head.strip():
        return "it is empty"
    if head[0] == 0x80 and head[1:2] in b"\x02\x03\x04\x05":
        return "it is a pickle, which is never opened since it can run code; save it with `.to_parquet()`"
    if head.startswith(b"Obj\x01"):
        return "it is Avro; take the CSV of the same hour"
    if head[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return "it is UTF-16 text; save it as UTF-8"
    if len(head[: MAX_LINE_BYTES + 1].splitlines()[0]) > MAX_LINE_BYTES:
        return f"its first line is longer than the limit of {MAX_LINE_BYTES // 1024} KiB"
    names = ", ".join(candidate.name for candidate in FORMATS)
    return f"it begins {head[:40]!r}, which is not ADS-B in any of these forms: {names}"
