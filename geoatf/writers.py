"""Writes forecasts and tables in the format that a file's name asks for.

Arrow is imported only where it is used: JSON lines do without it, and start sooner.
"""

import gzip
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from geoatf import geojson
from geoatf.errors import GeoATFError
from geoatf.forecasts import Forecasts
from geoatf.messages import Forecast, decode_forecast
from geoatf.output import output_file

if TYPE_CHECKING:
    import pyarrow as pa

TABLES = (".parquet", ".csv")

_ROW_GROUP_ROWS = 1 << 15
_FORMULA = r"^([=+\-@\s])"  # a spreadsheet would run a cell that begins so
_ENCODER = msgspec.json.Encoder()


class _KeptOpen:
    """Arrow closes the file under a stream, which is `output_file`'s to do."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.write, self.flush, self.close = file.write, file.flush, file.flush


def _zstd(file: BinaryIO) -> Any:
    import pyarrow as pa

    return pa.CompressedOutputStream(pa.PythonFile(_KeptOpen(file), "w"), "zstd")


_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 3, file, mtime=0),  # level 9 takes six times as long, to save a tenth
    ".zst": _zstd,
}


def format_of(path: Path | None) -> str:
    """`.parquet`, `.csv`, `.geojson`, or `.jsonl` for any other name."""
    name = Path(path.name.lower() if path else "")
    suffix = Path(name.stem).suffix if name.suffix in _COMPRESSORS else name.suffix
    if suffix == ".parquet" and name.suffix in _COMPRESSORS:
        raise GeoATFError(f"{path}: Parquet is compressed inside the file. Leave out the {name.suffix}")
    return suffix if suffix in (*TABLES, ".geojson") else ".jsonl"


@contextmanager
def compressed_file(path: Path | None, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """`output_file`, compressed if its name ends in `.gz` or `.zst`."""
    with output_file(path, inputs) as file:
        if compressor := _COMPRESSORS.get(path.suffix.lower() if path else ""):
            with compressor(file) as compressed:
                yield compressed
        else:
            yield file


def parquet_writer(file: Any, schema: "pa.Schema") -> Any:
    """Takes a quarter of the time that Arrow's defaults would. Only what repeats is worth compressing."""
    import pyarrow.parquet as pq

    from geoatf import points

    text = [field.name for field in schema if field.type == points.TEXT]
    varying = (*points.POINT_COLUMNS, *points.BOUND_COLUMNS)
    return pq.ParquetWriter(
        file,
        schema,
        use_dictionary=text,
        compression={name: "none" if name in varying else "snappy" for name in schema.names},
        write_statistics=["time"],
        write_batch_size=_ROW_GROUP_ROWS,
        store_schema=False,  # so that text is read as plain text
    )


@contextmanager
def _parquet(file: BinaryIO, schema: "pa.Schema") -> Iterator[Callable[["pa.Table"], None]]:
    import pyarrow as pa

    held: list[pa.Table] = []

    def write(table: "pa.Table", least_rows: int = _ROW_GROUP_ROWS) -> None:
        held.append(table)
        if sum(map(len, held)) >= least_rows:
            writer.write_table(pa.concat_tables(held).unify_dictionaries())
            held.clear()

    with parquet_writer(file, schema) as writer:
        yield write
        if held:
            write(held.pop(), 1)


@contextmanager
def _csv(file: BinaryIO, schema: "pa.Schema") -> Iterator[Callable[["pa.Table"], None]]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    def as_text(column: Any) -> Any:
        if not pa.types.is_dictionary(column.type):
            return column
        texts = column.combine_chunks()
        guarded = pc.replace_substring_regex(texts.dictionary, _FORMULA, r"'\1")
        return pa.DictionaryArray.from_arrays(texts.indices, guarded)

    with pyarrow.csv.CSVWriter(file, schema) as writer:
        yield lambda table: writer.write_table(pa.table(list(map(as_text, table.columns)), schema=schema))


@contextmanager
def _feature_collection(file: BinaryIO) -> Iterator[Callable[[Iterable[geojson.Feature]], None]]:
    separator = b"\n"

    def write(features: Iterable[geojson.Feature]) -> None:
        nonlocal separator
        if lines := b",\n".join(map(_ENCODER.encode, features)):
            file.write(separator + lines)
            separator = b",\n"

    file.write(b'{"type":"FeatureCollection","features":[')
    yield write
    file.write(b"\n]}\n")


@contextmanager
def table_writer(
    path: Path | None,
    schema: "pa.Schema",
    inputs: Iterable[Path] = (),
    feature: Callable[[dict[str, Any]], geojson.Feature] | None = None,
) -> Iterator[Callable[["pa.Table"], Any]]:
    """Gives a function that takes one table after another. In GeoJSON, each row is what `feature` makes of it."""
    suffix = format_of(path)
    with compressed_file(path, inputs) as file:
        if suffix in TABLES:
            with (_parquet if suffix == ".parquet" else _csv)(file, schema) as write:
                yield write
        elif suffix == ".geojson" and feature:
            with _feature_collection(file) as add:
                yield lambda table: add(map(feature, table.to_pylist()))
        else:
            yield lambda table: file.write(_ENCODER.encode_lines(table.to_pylist()))


class ForecastWriter:
    """Writes JSON lines. The other formats' writers take the same calls."""

    def __init__(self, write: Callable[[Any], Any]) -> None:
        self._write = write

    def write(self, forecasts: Forecasts) -> None:
        self.write_messages(forecasts.to_json())

    def write_messages(self, messages: Sequence[bytes]) -> None:
        """Takes JSON, as `adsb.forecasts` has it."""
        if messages:
            self._write(b"\n".join([*messages, b""]))


def _decoded(messages: Sequence[bytes]) -> list[Forecast]:
    return list(filter(None, (decode_forecast(message, Counter()) for message in messages)))


class _TableWriter(ForecastWriter):
    def __init__(self, write: Callable[[Any], Any]) -> None:
        from geoatf.points import Points

        self._write, self._points = write, Points

    def write(self, forecasts: Forecasts) -> None:
        if len(forecasts):
            self._write(self._points.of(forecasts).table())

    def write_messages(self, messages: Sequence[bytes]) -> None:
        if messages:
            self._write(self._points.of_messages(_decoded(messages)).table())


class _FeatureWriter(ForecastWriter):
    def write(self, forecasts: Iterable[Forecast]) -> None:
        self._write(feature for forecast in forecasts for feature in geojson.forecast_features(forecast))

    def write_messages(self, messages: Sequence[bytes]) -> None:
        self.write(_decoded(messages))


@contextmanager
def forecast_writer(path: Path | None, inputs: Iterable[Path] = ()) -> Iterator[ForecastWriter]:
    """With no path, JSON lines go to stdout. A file appears only if the block succeeds, and is none of `inputs`."""
    if (suffix := format_of(path)) in TABLES:
        from geoatf.points import SCHEMA

        with table_writer(path, SCHEMA, inputs) as write:
            yield _TableWriter(write)
        return
    with compressed_file(path, inputs) as file:
        if suffix == ".geojson":
            with _feature_collection(file) as add:
                yield _FeatureWriter(add)
        elif path and path.suffix.lower() in _COMPRESSORS:
            yield ForecastWriter(file.write)
        else:
            yield ForecastWriter(lambda lines: (file.write(lines), file.flush()))  # a pipe's reader may be waiting
