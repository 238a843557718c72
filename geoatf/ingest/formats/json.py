"""JSON and JSON lines: tables as pandas writes them, and the replies of receivers and of OpenSky."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa

from geoatf.errors import GeoATFError
from geoatf.ingest.content import BLOCK_BYTES, Content
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.formats.layouts import layout_of
from geoatf.ingest.formats.replies import rows_of
from geoatf.ingest.formats.table import Table
from geoatf.ingest.parsed import Parsed, Reading

MAX_DOCUMENT_BYTES = 512 << 20  # a document is parsed whole
MAX_REPLY_BYTES = 16 << 20  # OpenSky's reply for the whole world is about 2 MiB

_BATCH_ROWS = 65_536


def load(data: bytes) -> Any:
    """Python writes NaN into JSON, where it is not allowed."""
    try:
        return msgspec.json.decode(data.replace(b"NaN", b"null"))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def _column(values: Sequence[Any]) -> Column:
    with suppress(pa.ArrowException, OverflowError):
        if not pa.types.is_nested((column := pa.array(values)).type):
            return column
    return pa.array([None if value is None else str(value) for value in values], pa.string())


class DocumentParser:
    """Turns decoded JSON into reports."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._tables: dict[tuple[str, ...], Table] = {}

    def parse(self, values: list[Any]) -> Iterator[Parsed]:
        """Each value is a reply, a whole table, or one row of a table."""
        records = []
        replies: dict[tuple[str, ...], list[Any]] = {}
        for value in values:
            if isinstance(value, list) and value and isinstance(value[0], dict):
                yield from self.parse(value)
            elif not isinstance(value, dict):
                self.reading.dropped["bad_line"] += 1
            elif reply := self._reply(value):
                replies.setdefault(reply[0], []).extend(reply[1])
            elif isinstance(data := value.get("data"), list):  # pandas' "split" and "table"
                names = value.get("columns")
                yield from self.parse([dict(zip(names, row, strict=False)) for row in data] if names else data)
            elif value and all(isinstance(cells, dict | list) for cells in value.values()):
                yield from self._columns(value)
            else:
                records.append(value)
        for names, rows in replies.items():
            if rows:
                yield self._reports(names, list(zip(*rows, strict=True)))
        for start in range(0, len(records), _BATCH_ROWS):
            yield from self._records(records[start : start + _BATCH_ROWS])

    def _reply(self, value: dict[str, Any]) -> tuple[tuple[str, ...], list[Any]] | None:
        try:
            if not (reply := rows_of(value)):
                return None
        except (TypeError, ValueError, KeyError, AttributeError, OverflowError):
            self.reading.dropped["bad_reply"] += 1
            return (), []
        self.reading.found.update(layout=reply[0], columns="", units="")
        return reply[1:]

    def _columns(self, table: dict[str, Any]) -> Iterator[Parsed]:
        if all(name.isdigit() for name in table):  # pandas' "index": the keys number the rows
            yield from self.parse(list(table.values()))
            return
        columns = [cells if isinstance(cells, dict) else dict(enumerate(cells)) for cells in table.values()]
        index = list(dict.fromkeys(key for cells in columns for key in cells))
        yield self._reports(tuple(table), [list(map(cells.get, index)) for cells in columns])

    def _records(self, records: list[dict[str, Any]]) -> Iterator[Parsed]:
        names = sorted(set().union(*records))
        layout = layout_of(names)
        if layout.missing and self._tables:
            self.reading.dropped["bad_line"] += len(records)
            return
        used = tuple(dict.fromkeys(names[place] for place in layout.columns.values()))
        yield self._reports(used, [[record.get(name) for record in records] for name in used])

    def _reports(self, names: tuple[str, ...], columns: Sequence[Sequence[Any]]) -> Parsed:
        layout = layout_of(names)
        if names not in self._tables:
            self._tables[names] = Table(layout, self.reading)
        return self._tables[names].parse({role: _column(columns[place]) for role, place in layout.columns.items()})

    def parse_lines(self, lines: list[bytes]) -> Parsed:
        values = []
        for line in lines:
            try:
                values += [load(line)] if line.strip() else []
            except ValueError:
                self.reading.dropped["bad_line"] += 1
        parsed = Parsed.joined(list(self.parse(values)))
        parsed.rows[:] = 0  # JSON has its own times, so its lines need not be told apart
        return parsed


def read_lines(content: Content, reading: Reading) -> Iterator[Parsed]:
    parser = DocumentParser(reading)
    for run in content.lines(reading.dropped, 4 * BLOCK_BYTES, MAX_REPLY_BYTES):
        yield parser.parse_lines(run.splitlines())


def read(content: Content, reading: Reading) -> Iterator[Parsed]:
    data = bytearray()
    for block in content.blocks():
        data += block
        if len(data) > MAX_DOCUMENT_BYTES:
            raise GeoATFError(f"a JSON document may be at most {MAX_DOCUMENT_BYTES >> 20} MiB. Save it as Parquet")
    parser = DocumentParser(reading)
    try:
        document = load(bytes(data))
    except ValueError as error:
        if "trailing characters" in str(error) and data[: data.find(b"\n")].rstrip().endswith(b"}"):
            return iter([parser.parse_lines(bytes(data).splitlines())])  # lines too long to be told by the first bytes
        raise GeoATFError(f"it is not valid JSON: {error}") from None
    return parser.parse([document])
