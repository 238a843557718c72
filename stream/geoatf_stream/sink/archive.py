"""A folder of Parquet files that holds each forecast once.

A file appears whole or not at all, and never changes. The files themselves say which forecasts they hold, so nothing
has to be stored in one step with them: after a crash the topic is read again, and what is there already is left out.
"""

import fcntl
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geoatf import points
from geoatf.errors import GeoATFError
from geoatf.messages import Forecast
from geoatf.output import output_file
from geoatf.reports import address_of
from geoatf.units import Ints
from geoatf.writers import parquet_writer

_HOUR_MS = 3_600_000
_GROUP_FORECASTS = 4_096  # in a row group
_OPEN_HOURS = 8


def _keys(addresses: Any, times_s: Any) -> Ints:
    """One number for each forecast of an hour."""
    keys: Ints = np.asarray(addresses, np.int64) * _HOUR_MS + np.rint(np.multiply(times_s, 1000)).astype(int) % _HOUR_MS
    return keys


def _stored_keys(path: Path) -> Ints:
    try:
        table = pq.read_table(path, columns=["icao24", "time"], read_dictionary=["icao24"], partitioning=None)
        table = table.unify_dictionaries().group_by(["icao24", "time"], use_threads=False).aggregate([])
    except (pa.ArrowException, OSError) as error:
        raise GeoATFError(f"cannot tell which forecasts {path} holds; move it away: {error}") from None
    return _keys(list(map(address_of, table["icao24"].to_pylist())), table["time"].to_numpy())


class _Hour:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stored = np.sort(np.concatenate([[-1], *map(_stored_keys, folder.glob("*.parquet"))]))
        self._new: set[int] = set()
        self._rows: list[Forecast] = []
        self._file, self._writer = ExitStack(), None

    def add(self, forecasts: list[Forecast]) -> int:
        """Returns how many were new."""
        keys, before = _keys([address_of(f.icao24) for f in forecasts], [f.time for f in forecasts]), len(self._new)
        stored = self._stored[np.searchsorted(self._stored, keys, "right") - 1] == keys
        for forecast, key, is_stored in zip(forecasts, keys.tolist(), stored.tolist(), strict=True):
            if not is_stored and key not in self._new:
                self._new.add(key)
                self._rows.append(forecast)
        if len(self._rows) >= _GROUP_FORECASTS:
            self._write_group()
        return len(self._new) - before

    def flush(self) -> None:
        if self._new:
            self._write_group()
            self._file.close()
            self._stored = np.sort(np.concatenate([self._stored, list(self._new)]))
            self._new, self._writer = set(), None

    def abandon(self, error: BaseException) -> None:
        self._file.__exit__(type(error), error, None)

    def _write_group(self) -> None:
        if self._writer is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid4().hex[:8]}.parquet"
            file = self._file.enter_context(output_file(self._folder / name, durable=True))
            self._writer = self._file.enter_context(parquet_writer(file, points.ARCHIVE_SCHEMA))
        assert self._writer
        if self._rows:
            self._writer.write_table(points.Points.of_messages(self._rows).table(points.ARCHIVE_SCHEMA))
            self._rows = []


class Archive:
    """What is added is in the files after the next `flush`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._hours: OrderedDict[int, _Hour] = OrderedDict()  # the longest unused first

    def add(self, forecasts: Iterable[Forecast]) -> int:
        """Returns how many were new."""
        by_hour = defaultdict(list)
        for forecast in forecasts:
            by_hour[round(forecast.time * 1000) // _HOUR_MS].append(forecast)
        return sum(self._hour(number).add(part) for number, part in by_hour.items())

    def flush(self) -> None:
        for hour in self._hours.values():
            hour.flush()

    def abandon(self, error: BaseException) -> None:
        """Removes the unfinished files."""
        for hour in self._hours.values():
            hour.abandon(error)

    def _hour(self, number: int) -> _Hour:
        if number not in self._hours:
            if len(self._hours) == _OPEN_HOURS:
                self._hours.popitem(last=False)[1].flush()
            self._hours[number] = _Hour(
                self._folder / time.strftime("date=%Y-%m-%d/hour=%H", time.gmtime(3600 * number))
            )
        self._hours.move_to_end(number)
        return self._hours[number]


@contextmanager
def open_archive(folder: Path) -> Iterator[Archive]:
    """Only one process at a time can have it, since two would each store the same forecast."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise GeoATFError(f"another sink is writing to {folder}") from None
        for unfinished in folder.glob("date=*/hour=*/.*.parquet.*.part"):  # of a run that was killed
            unfinished.unlink()
        archive = Archive(folder)
        try:
            yield archive
        except BaseException as error:
            archive.abandon(error)
            raise
