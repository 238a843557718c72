"""Tables as text: a header, then rows with commas, semicolons, tabs or bars between the cells."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from geoatf.errors import GeoATFError
from geoatf.ingest.ahead import one_ahead
from geoatf.ingest.content import Content
from geoatf.ingest.formats.layouts import Header, header_of
from geoatf.ingest.formats.table import Table
from geoatf.ingest.parsed import Parsed, Reading

_RUN_BYTES = 4 << 20


def read(content: Content, reading: Reading) -> Iterator[Parsed]:
    header = header_of(content.head)
    assert header is not None
    reading.found["separator"] = repr(header.separator)
    table = Table(header.layout, reading)
    runs = enumerate(content.lines(reading.dropped, _RUN_BYTES))
    parsed = (_parse(run if index else run.partition(header.line)[2], header) for index, run in runs)
    # Decompressing and splitting are half of the work and need no GIL, so they run one step ahead.
    # Not for a pipe, since an interrupt could not end another thread's wait for it.
    for rows, bad in parsed if content.piped else one_ahead(parsed):
        reading.dropped.update(+Counter(bad_line=bad))
        yield table.parse({role: rows[str(place)].combine_chunks() for role, place in header.layout.columns.items()})
    pa.default_memory_pool().release_unused()  # or the next file's thread would start a heap beside this one's


def _parse(run: bytes, header: Header) -> tuple[Any, int]:
    """The rows, with every cell as text, and the number of lines that are not rows."""
    rows, bad = _split(run, header, header.width)
    if len(bad) > rows.num_rows and (width := max(set(bad), key=bad.count)) > max(header.layout.columns.values()):
        # Only a separator at the end of the header, or of each row, may explain another width.
        ending = header.separator.encode()
        longer = header.line if width < header.width else run.strip().rpartition(b"\n")[2]
        if abs(width - header.width) == 1 and longer.rstrip(b"\r ").endswith(ending):
            rows, bad = _split(run, header, width)
    if len(bad) > max(rows.num_rows, 20):
        raise GeoATFError(f"its header has {header.width} cells, but most rows have {max(set(bad), key=bad.count)}")
    if b'"' in run and rows.num_rows + len(bad) < run.strip().count(b"\n"):
        # A stray quote takes all the lines up to the next one into a single cell.
        mended = b"\n".join(line.replace(b'"', b"") if line.count(b'"') % 2 else line for line in run.splitlines())
        if (again := _split(mended, header, header.width))[0].num_rows > rows.num_rows:
            rows, bad = again
    return rows, len(bad)


def _split(run: bytes, header: Header, width: int) -> tuple[Any, list[int]]:
    bad: list[int] = []

    def skip(row: Any) -> str:
        bad.append(row.actual_columns)
        return "skip"

    wanted = [str(place) for place in set(header.layout.columns.values())]
    rows = arrow_csv.read_csv(
        pa.BufferReader((run if run.isascii() else run.decode(errors="replace").encode()) or b"\n"),
        arrow_csv.ReadOptions(
            use_threads=False, block_size=len(run) * 3 + 1, column_names=[str(place) for place in range(width)]
        ),
        arrow_csv.ParseOptions(delimiter=header.separator, invalid_row_handler=skip),
        arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(wanted, pa.string()),
            include_columns=wanted,
            strings_can_be_null=True,
        ),
    )
    return rows, bad
