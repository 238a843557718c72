"""Reads a file of forecasts from any model: messages as JSON lines, or a table of points as Parquet or CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from geoatf import messages
from geoatf.errors import GeoATFError
from geoatf.ingest.content import BLOCK_BYTES, Content, first_lines
from geoatf.ingest.files import blaming
from geoatf.ingest.formats import cells
from geoatf.ingest.formats.dates import TimeReader
from geoatf.ingest.options import Options
from geoatf.ingest.parsed import Reading
from geoatf.points import BOUND_COLUMNS, PATHS, POINT_COLUMNS, Points, with_best_guess
from geoatf.reports import address_text
from geoatf.tracks import by_address_then_time
from geoatf.units import AHEAD_S, STEP_S, STEPS

_NEEDED = ("icao24", "time", "ahead_s", *POINT_COLUMNS)
_OPTIONAL = {"rank": 0, "probability": np.nan, **dict.fromkeys(BOUND_COLUMNS, np.nan)}
_COLUMNS = (*_NEEDED, *_OPTIONAL)
_ROW = np.dtype([(name, "f8") for name in _COLUMNS])
_HELD_ROWS = 250_000  # the rows of one forecast may lie this far apart
_RUN_BYTES, _BATCH = 8 << 20, 4096


class _Message(msgspec.Struct):
    """As much of a forecast's message as a score needs."""

    icao24: str
    time: float
    path: messages.Path
    step_s: Annotated[int, msgspec.Meta(ge=STEP_S, le=STEP_S)] = STEP_S
    bound90: messages.Bounds | None = None
    alternatives: Annotated[list[messages.Alternative], msgspec.Meta(max_length=PATHS - 1)] = []


def read(path: Path, options: Options) -> Iterator[Points]:
    """Batches of forecasts. A bad one ends the reading, since a score without it would flatter the model."""
    with blaming(str(path)), path.open("rb") as file:
        content = Content(iter(partial(file.read, BLOCK_BYTES), b""), path if path.is_file() else None)
        try:
            if content.head.lstrip().startswith(b"{"):
                batches = _from_messages(content)
            else:
                tables = _parquet(content) if content.head.startswith(b"PAR1") else _csv(content)
                batches = _from_rows(_rows(tables, options))
            yield from map(_checked, batches)
        except pa.ArrowException as error:
            raise GeoATFError(f"its table cannot be read ({str(error)[:200]!r})") from None


def _checked(points: Points) -> Points:
    paths = np.where(points.present[..., None, None], points.paths, 0)
    faults = {
        "an icao24 that is no address, or no time": (points.address < 0) | ~np.isfinite(points.time_s),
        "a point that is not on the Earth": ~(np.abs(paths) <= [90, 360, 1e6]).all((1, 2, 3)),
        "alternatives whose probabilities are missing, or add up to over 1": ~(points.probabilities.sum(1) < 1.001),
    }
    for fault, rows in faults.items():
        if rows.any():
            first = points.fields.slice(int(rows.argmax()), 1).to_pylist()[0]
            raise GeoATFError(f"the forecast of {first['icao24']!r} at {first['time']} has {fault}")
    return points


def _from_messages(content: Content) -> Iterator[Points]:
    decoder, dropped = msgspec.json.Decoder(_Message), Counter[str]()
    for run in content.lines(dropped, _RUN_BYTES, limit=BLOCK_BYTES):
        try:
            batch: list[Any] = decoder.decode_lines(run)
        except (ValueError, RecursionError) as error:
            remedy = "give JSON lines as `geoatf forecast` writes them, or a Parquet or CSV table of points"
            raise GeoATFError(f"a line is no forecast ({error}): {remedy}") from None
        yield Points.of_messages(batch)
    if dropped:
        raise GeoATFError("a line is longer than 1 MiB, and so no forecast")


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name.strip().lower())


def _parquet(content: Content) -> Iterator[Any]:
    with content.seekable() as file:
        parquet = pq.ParquetFile(file)
        names = parquet.schema_arrow.names
        yield from parquet.iter_batches(columns=[name for name in names if _plain(name) in _COLUMNS] or names)


def _csv(content: Content) -> Iterator[Any]:
    header = next(
        (line for line in first_lines(content.head) if re.search(rb"(?i)icao24.*[,;\t|]|[,;\t|].*icao24", line)), None
    )
    if header is None:
        raise GeoATFError(f"it is neither JSON lines nor a table with the columns {', '.join(_NEEDED)}")
    separator = max(",;\t|", key=lambda each: header.count(each.encode()))
    names = next(csv.reader([header.decode(errors="replace")], delimiter=separator))
    wanted = [name for name in names if _plain(name) in _COLUMNS]
    for number, run in enumerate(content.lines(Counter(), _RUN_BYTES)):
        run = re.sub(rb"(?m)^[,;\t| ]+\r?$", b"", run if number else run.partition(header)[2])
        yield pyarrow.csv.read_csv(
            pa.BufferReader(run + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted, strings_can_be_null=True
            ),
        ).combine_chunks()


def _rows(tables: Iterable[Any], options: Options) -> Iterator[np.ndarray]:
    """The rows that are one of the 16 steps, as numbers."""
    for table in tables:
        columns = {_plain(name): pa.chunked_array(table[name]).combine_chunks() for name in table.column_names}
        if missing := [name for name in _NEEDED if name not in columns]:
            raise GeoATFError(f"a table of points needs the columns {', '.join(_NEEDED)}; it has no {missing[0]}")
        comma, rows = cells.has_decimal_comma(columns["lat"]), np.empty(len(table), _ROW)
        rows["icao24"] = cells.addresses_of(columns.pop("icao24"))
        rows["time"] = TimeReader(Reading(options), comma).read(columns.pop("time"), "time")
        for name in (*_NEEDED[2:], *_OPTIONAL):
            rows[name] = cells.numbers_of(columns[name], name, comma) if name in columns else _OPTIONAL[name]
        if not (np.isin(rows["rank"], range(PATHS)) & (rows["icao24"] >= 0) & np.isfinite(rows["time"])).all():
            raise GeoATFError(f"each row needs an address in icao24, a time, and a rank from 0 to {PATHS - 1} if any")
        yield rows[np.isin(rows["ahead_s"], AHEAD_S)]


def _from_rows(batches: Iterable[np.ndarray]) -> Iterator[Points]:
    """Rows may come in any order, if a forecast's are within `_HELD_ROWS` of each other."""
    held = [np.empty(0, _ROW)]
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) > 2 * _HELD_ROWS:
            rows = np.concatenate(held)
            keys = by_address_then_time(rows["icao24"], rows["time"])
            early = np.isin(keys, np.unique(keys[:-_HELD_ROWS]))
            yield from _grouped(rows[early])
            held = [rows[~early]]
    yield from _grouped(np.concatenate(held))


def _grouped(rows: np.ndarray) -> Iterator[Points]:
    keys, forecast = np.unique(by_address_then_time(rows["icao24"], rows["time"]), return_inverse=True)
    for first in range(0, len(keys), _BATCH):
        own_keys, own = keys[first : first + _BATCH], (forecast >= first) & (forecast < first + _BATCH)
        yield _points(own_keys, forecast[own] - first, rows[own])


def _points(keys: np.ndarray, forecast: np.ndarray, rows: np.ndarray) -> Points:
    rank, step = rows["rank"].astype(int), rows["ahead_s"].astype(int) // STEP_S - 1
    addresses = [address_text(address) for address in keys.real.astype(int).tolist()]
    given = np.zeros((len(keys), PATHS, STEPS), np.bool_)
    given[forecast, rank, step] = True
    if (partial_paths := (given.any(2) != given.all(2)).any(1) | ~given[:, 0, 0]).any():
        row = partial_paths.argmax()
        raise GeoATFError(
            f"the forecast of {addresses[row]} at {keys[row].imag} lacks points. Each path needs ahead_s from 15 to "
            "240, each forecast a path of rank 0, and a large table must be sorted by icao24 and time"
        )
    paths, bound90 = np.zeros((*given.shape, 3)), np.full((*given.shape, 3), np.nan)
    paths[forecast, rank, step] = np.stack([rows[name] for name in POINT_COLUMNS], -1)
    bound90[forecast, rank, step] = np.stack([rows[name] for name in BOUND_COLUMNS], -1)
    probabilities = np.zeros(given.shape[:2])
    probabilities[forecast, rank] = np.where(rows["probability"] >= 0, rows["probability"], np.nan)
    fields = pa.table({"icao24": addresses, "time": keys.imag})
    return Points(fields, paths, with_best_guess(probabilities[:, 1:]), bound90[:, 0])
