"""JSON and JSON lines that hold tables, as pandas writes them. Replies among them go to `replies`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from geoatf.errors import GeoATFError
from geoatf.ingest.content import BLOCK_BYTES, Content
from geoatf.ingest.formats import replies
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.formats.layouts import layout_of
from geoatf.ingest.formats.replies import MAX_DOCUMENT_BYTES, MAX_REPLY_BYTES
from geoatf.ingest.formats.table import Table
from geoatf.ingest.parsed import Parsed, Reading

_BATCH_ROWS = 65_536
_MOST_TABLES = 1000
_SAMPLE_BYTES = 1 << 18
_FIRST_ROW = re.compile(rb"\s*(?P<list>\[)?\s*(?P<row>\{[^{}]*\})")
_NAME = re.compile(rb'"([^"\\]{1,40})"\s*:')
_DECODER = msgspec.json.Decoder()

Names = tuple[str, ...]
Numbered = tuple[int, Any]  # a value, and the line that it stood on


def load(data: bytes) -> list[Any]:
    """The values that stand one after another. Python writes NaN into JSON, where it is not allowed."""
    try:
        return _DECODER.decode_lines(data.replace(b"NaN", b"null"))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def _column(values: Sequence[Any]) -> Column:
    with suppress(pa.ArrowException, OverflowError):
        if not pa.types.is_nested((column := pa.array(values)).type):
            return column
    return pa.array([None if value is None else str(value) for value in values], pa.string())


@lru_cache(maxsize=_MOST_TABLES)
def _used(names: Names) -> Names:
    return tuple(dict.fromkeys(names[place] for place in layout_of(names).columns.values()))


@lru_cache(maxsize=_MOST_TABLES)
def _row_decoder(names: Names, listed: bool) -> Any:
    fields = {f"column{place}": name for place, name in enumerate(names)}
    row: Any = msgspec.defstruct("Row", [(field, Any, None) for field in fields], rename=fields, gc=False)
    return msgspec.json.Decoder(list[row] if listed else row)


class DocumentParser:
    """Its `Parsed.rows` number the lines. `unreadable` has those of the last call that held nothing known."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._tables: dict[Names, Table] = {}
        self.unreadable: list[int] = []

    def parse_lines(self, lines: Sequence[bytes]) -> Parsed:
        values, self.unreadable = [], []
        for number, line in enumerate(lines):
            try:
                values += [(number, value) for value in load(line)]
            except ValueError:
                self.unreadable.append(number)
        return Parsed.joined(list(self.parse(values)))

    def parse_rows(self, data: bytes) -> Iterator[Parsed] | None:
        """The quick way, which decodes only the columns that are used. None unless `data` is a whole table of rows."""
        first = _FIRST_ROW.match(data)
        try:
            if not first or layout_of(names := tuple(load(first["row"])[0])).missing:
                return None
            # Rows leave out what they lack, so the names come from them all, unless each has as many as the first.
            alike = first["row"].count(b'":') * data.count(b"{") == data.count(b'":')
            found = set(_NAME.findall(data, 0, _SAMPLE_BYTES if alike else len(data)))
            names = _used(tuple(sorted({*names, *map(bytes.decode, found)})))
            rows = _row_decoder(names, bool(first["list"])).decode_lines(data.replace(b"NaN", b"null"))
        except (ValueError, RecursionError):
            return None
        rows, self.unreadable = list(chain.from_iterable(rows)) if first["list"] else rows, []
        parts = (rows[start : start + _BATCH_ROWS] for start in range(0, len(rows), _BATCH_ROWS))
        return chain.from_iterable(
            self._table(
                names, [list(map(attrgetter(field), part)) for field in part[0].__struct_fields__], range(len(part))
            )
            for part in parts
        )

    def parse(self, values: list[Numbered]) -> Iterator[Parsed]:
        """Each value is a reply, a whole table, or one row of a table."""
        records, found = [], []
        for number, value in values:
            if isinstance(value, list) and value and isinstance(value[0], dict):
                yield from self.parse([(number, item) for item in value])
            elif not isinstance(value, dict):
                self.unreadable.append(number)
            elif replies.is_reply(value):
                found.append((number, replies.leniently(value, self._reading)))
            elif isinstance(data := value.get("data"), list):  # pandas' "split" and "table"
                if isinstance(names := value.get("columns"), list):
                    data = [dict(zip(map(str, names), row, strict=False)) for row in data if isinstance(row, list)]
                yield from self.parse([(number, row) for row in data])
            elif value and all(isinstance(cells, dict | list) for cells in value.values()):
                yield from self._columns(number, value)
            else:
                records.append((number, value))
        if found:
            numbers, each = zip(*found, strict=True)
            yield replies.parse(each, self._reading).renumbered(np.array(numbers))
        for start in range(0, len(records), _BATCH_ROWS):
            yield from self._records(records[start : start + _BATCH_ROWS])

    def _columns(self, number: int, table: dict[str, Any]) -> Iterator[Parsed]:
        if all(name.isdigit() for name in table):  # pandas' "index": the keys number the rows
            yield from self.parse([(number, row) for row in table.values()])
            return
        columns = [cells if isinstance(cells, dict) else dict(enumerate(cells)) for cells in table.values()]
        index = list(dict.fromkeys(key for cells in columns for key in cells))
        yield from self._table(tuple(table), [list(map(cells.get, index)) for cells in columns], [number] * len(index))

    def _records(self, records: list[Numbered]) -> Iterator[Parsed]:
        """A file's rows make one table. On a topic, each producer has its own names and units."""
        groups: dict[Names, list[Numbered]] = {}
        if self._reading.live:
            for record in records:
                groups.setdefault(_used(tuple(record[1])), []).append(record)
        else:
            groups[_used(tuple(sorted(set().union(*(row for _, row in records)))))] = records
        for names, group in groups.items():
            numbers, rows = zip(*group, strict=True)
            yield from self._table(names, [[row.get(name) for row in rows] for name in names], numbers)

    def _table(self, names: Names, columns: Sequence[Sequence[Any]], numbers: Sequence[int]) -> Iterator[Parsed]:
        layout = layout_of(names)
        try:
            if layout.missing and self._tables:
                self.unreadable += numbers
                return
            if len(self._tables) > _MOST_TABLES:
                self._tables.clear()
            if names not in self._tables:
                self._tables[names] = Table(layout, self._reading)
            parsed = self._tables[names].parse({role: _column(columns[at]) for role, at in layout.columns.items()})
        except GeoATFError as error:
            self._reading.refuse(error)
            self.unreadable += numbers
        else:
            yield parsed.renumbered(np.array(numbers, np.int64))

    def count_unreadable(self) -> None:
        if self.unreadable:
            self._reading.dropped["bad_line"] += len(self.unreadable)


def read_lines(content: Content, reading: Reading) -> Iterator[Parsed]:
    parser = DocumentParser(reading)
    for run in content.lines(reading.dropped, 4 * BLOCK_BYTES, MAX_REPLY_BYTES):
        yield from parser.parse_rows(run) or [parser.parse_lines(run.splitlines())]
        parser.count_unreadable()


def _document(data: bytes, parser: DocumentParser) -> Iterator[Parsed]:
    try:
        values = load(data)
    except ValueError as error:
        if not data[: data.find(b"\n")].rstrip().endswith(b"}"):
            raise GeoATFError(f"it is not valid JSON: {error}") from None
        yield parser.parse_lines(data.splitlines())  # lines too long to be told by the first bytes
    else:
        yield from parser.parse([(0, value) for value in values])
    parser.count_unreadable()


def read(content: Content, reading: Reading) -> Iterator[Parsed]:
    data = bytearray()
    for block in content.blocks():
        data += block
        if len(data) > MAX_DOCUMENT_BYTES:
            raise GeoATFError(f"a JSON document may be at most {MAX_DOCUMENT_BYTES >> 20} MiB. Save it as Parquet")
    parser = DocumentParser(reading)
    return parser.parse_rows(bytes(data)) or _document(bytes(data), parser)
