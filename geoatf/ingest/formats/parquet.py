"""Typed tables: Parquet files, and tables in memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from geoatf.errors import GeoATFError
from geoatf.ingest.content import Content, check_expansion
from geoatf.ingest.formats.layouts import layout_of
from geoatf.ingest.formats.table import Table
from geoatf.ingest.parsed import Parsed, Reading

_BATCH_ROWS = 65_536
_BATCH_BYTES = 64 << 20
_LONGEST_CELL = 256
_LEAST_ROW_BYTES = 32  # a time and a position


def read_table(source: Any, reading: Reading) -> Iterator[Parsed]:
    """A table in memory: pandas, Polars, Arrow, or a Flight or Traffic of `traffic`."""
    source = source.data if hasattr(getattr(source, "data", None), "columns") else source
    try:
        if hasattr(source, "reset_index"):  # pandas, whose index may be the time and other columns anything
            source = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
            titles = list(map(str, source.columns))
            source = {titles[at]: _from_pandas(source.iloc[:, at]) for at in layout_of(titles).columns.values()}
        rows = pa.table(source.collect() if hasattr(source, "collect") else source)
        yield from _parse(rows.schema, lambda names: rows.select(names).to_batches(_BATCH_ROWS), reading)
    except pa.ArrowException as error:
        raise GeoATFError(f"it has a column of an unusable type ({error})") from None


def _from_pandas(series: Any) -> Any:
    try:
        return pa.array(series)
    except pa.ArrowException:  # mixed types, such as altitudes beside "ground"
        return pa.array(series.astype(str))


def _parse(schema: Any, batches: Callable[[list[str]], Iterable[Any]], reading: Reading) -> Iterator[Parsed]:
    names = [field.name for field in schema if _is_plain(field.type)]
    layout = layout_of(names)
    table, wanted = Table(layout, reading), {role: names[place] for role, place in layout.columns.items()}
    for batch in batches(sorted(set(wanted.values()))):
        yield table.parse({role: batch[name] for role, name in wanted.items()})


def _batches(file: IO[bytes], parquet: Any, names: list[str]) -> Iterator[Any]:
    """A file may store a long text once for any number of rows, so texts are measured before they are spelled out."""
    size, expanded, rows = os.fstat(file.fileno()).st_size, 0, _BATCH_ROWS
    coded = set(names)
    for group in map(parquet.metadata.row_group, range(parquet.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema in names and any(name.endswith("_BYTE_ARRAY") for name in chunk.encodings):
                # Arrow can only spell such texts out. None is longer than its chunk, so fewer rows bound the whole.
                coded.discard(chunk.path_in_schema)
                rows = min(rows, max(_BATCH_BYTES // max(chunk.total_uncompressed_size, 1), 16))
    held: list[Any] = []
    for batch in pq.ParquetFile(file, read_dictionary=sorted(coded)).iter_batches(rows, None, names, use_threads=False):
        expanded += sum(map(_text_bytes, batch.columns))
        check_expansion(size, expanded)
        held.append(pa.RecordBatch.from_arrays(list(map(_spelled_out, batch.columns)), batch.schema.names))
        if len(held) * rows >= _BATCH_ROWS:
            yield pa.concat_batches(held) if len(held) > 1 else held[0]
            held = []
    if held:
        yield pa.concat_batches(held)


def _is_plain(kind: Any) -> bool:
    return not (pa.types.is_nested(kind) or (pa.types.is_fixed_size_binary(kind) and kind.byte_width > _LONGEST_CELL))


def _is_text(column: Any) -> bool:
    return str(column.type).removeprefix("large_") in ("string", "binary")


def _text_bytes(column: Any) -> int:
    if pa.types.is_dictionary(column.type) and _is_text(column.dictionary):
        return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
    return int(column.nbytes) if _is_text(column) else 0


def _spelled_out(column: Any) -> Any:
    """A cell that is too long to mean anything becomes empty."""
    coded = pa.types.is_dictionary(column.type)
    texts = column.dictionary if coded else column
    if _is_text(texts):
        texts = pc.if_else(pc.greater(pc.binary_length(texts), _LONGEST_CELL), None, texts)
    return texts.take(column.indices) if coded else texts


def read(content: Content, reading: Reading) -> Iterator[Parsed]:
    with content.seekable() as file:
        try:
            parquet = pq.ParquetFile(file)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            expanded = sum(max(group.total_byte_size, group.num_rows * _LEAST_ROW_BYTES) for group in groups)
            check_expansion(os.fstat(file.fileno()).st_size, expanded)
            yield from _parse(parquet.schema_arrow, partial(_batches, file, parquet), reading)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise GeoATFError(f"it is damaged, cut short, or has a column of an unusable type ({error})") from None
