"""Alerts from a file of forecasts."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np

from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.paths import PATH, Paths, to_paths
from geoatf.errors import GeoATFError
from geoatf.ingest.content import BLOCK_BYTES, Content
from geoatf.ingest.files import blaming
from geoatf.messages import Alert, Forecast, decode_forecast
from geoatf.rows import as_rows

_LONGEST_LINE = 1 << 20
_BATCH = 8192


def read_paths(path: Path, monitor: Monitor, also: Callable[[list[Forecast]], None] | None = None) -> Paths:
    """The forecasts in a file of JSON lines, which may be compressed. `-` is stdin. `also` sees each batch."""
    parts = [np.zeros(0, PATH)]
    with blaming(str(path)), nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
        for lines in Content(iter(partial(file.read, BLOCK_BYTES), b"")).lines(monitor.dropped, limit=_LONGEST_LINE):
            decoded = (decode_forecast(line, monitor.dropped) for line in lines.splitlines() if line.strip())
            parts.append(to_paths(forecasts := list(filter(None, decoded)), monitor.rules, monitor.dropped))
            if also:
                also(forecasts)
        paths = np.concatenate(parts, dtype=PATH)
        if monitor.dropped and not len(paths):
            reasons = ", ".join(f"{count} {reason}" for reason, count in monitor.dropped.items())
            raise GeoATFError(f"no line is a forecast ({reasons}); `geoatf forecast` makes them as JSON lines")
    return Paths(as_rows(paths))


def all_alerts(paths: Paths, monitor: Monitor) -> Iterator[Alert]:
    """Every alert from beginning to end, whatever order the paths are in. Of duplicates the last counts."""
    order = np.lexsort((paths["address"], paths["time_s"]))
    superseded = (np.diff(paths["time_s"][order]) == 0) & (np.diff(paths["address"][order]) == 0)
    order = np.delete(order, np.flatnonzero(superseded))
    waits_s = np.diff(paths["time_s"][order], prepend=paths["time_s"][order[:1]])  # as if each came at its own time
    for start in range(0, len(order), _BATCH):
        yield from monitor.check(paths.take(order[start : start + _BATCH]), waits_s[start : start + _BATCH])
    yield from monitor.close()
