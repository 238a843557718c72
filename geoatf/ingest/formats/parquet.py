"""Typed tables: Parquet files, and tables in memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from geoatf.errors import GeoATFError
from geoatf.ingest.content import Content, check_expansion
from geoatf.ingest.formats.layouts import layout_of
from geoatf.ingest.formats.table import Table
from geoatf.ingest.parsed import Parsed, Reading

_BATCH_ROWS = 65_536
_LEAST_ROW_BYTES = 32  # a time and a position


def read_table(source: Any, reading: Reading) -> Iterator[Parsed]:
    """A table in memory: pandas, Polars, Arrow, or a Flight or Traffic of `traffic`."""
    source = source.data if hasattr(getattr(source, "data", None), "columns") else source
    try:
        if hasattr(source, "reset_index"):  # pandas, whose index may be the time and other columns anything
            source = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
            source = source.iloc[:, sorted(set(layout_of(list(map(str, source.columns))).columns.values()))]
            source = pa.Table.from_pandas(source, preserve_index=False)
        rows = pa.table(source.collect() if hasattr(source, "collect") else source)
        yield from _parse(rows.schema.names, lambda names: rows.select(names).to_batches(_BATCH_ROWS), reading)
    except pa.ArrowException as error:
        raise GeoATFError(f"it has a column of an unusable type ({error})") from None


def _parse(names: list[str], batches: Callable[[list[str]], Iterable[Any]], reading: Reading) -> Iterator[Parsed]:
    layout = layout_of(names)
    table, wanted = Table(layout, reading), {role: names[place] for role, place in layout.columns.items()}
    for batch in batches(sorted(set(wanted.values()))):
        yield table.parse({role: batch[name] for role, name in wanted.items()})


def read(content: Content, reading: Reading) -> Iterator[Parsed]:
    with content.seekable() as file:
        try:
            parquet = pq.ParquetFile(file)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            expanded = sum(max(group.total_byte_size, group.num_rows * _LEAST_ROW_BYTES) for group in groups)
            check_expansion(os.fstat(file.fileno()).st_size, expanded)
            batches = partial(parquet.iter_batches, _BATCH_ROWS, None, use_threads=False)
            yield from _parse(parquet.schema_arrow.names, batches, reading)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise GeoATFError(f"it is damaged, cut short, or has a column of an unusable type ({error})") from None
