"""The functions for Python programs. Each counts what it leaves out, by reason, in `dropped`."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from geoatf import ingest
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEFAULT_MODEL, Forecaster
from geoatf.reports import Reports

if TYPE_CHECKING:
    import pyarrow as pa  # slow to import, as numba is, so each function imports what it needs


def _counter(dropped: Counter[str] | None) -> Counter[str]:
    return Counter() if dropped is None else dropped


def _listed(sources: tuple[Any, ...]) -> list[Any]:
    """Sources may come one by one, or in a list such as a glob's."""
    return [
        each for source in sources for each in (source if isinstance(source, list | tuple | Iterator) else [source])
    ]


def read(*sources: Any, dropped: Counter[str] | None = None, **options: Any) -> Iterator[Reports]:
    """Batches of reports in time order, from paths, or from pandas, Polars, Arrow or `traffic` tables.

    The options are `geoatf forecast`'s: `since`, `until`, `bbox`, `clock_start`, `units` and `date_order`.
    """
    return ingest.read(_listed(sources), _counter(dropped), **options)


def parse(
    text: str | bytes | Iterable[str | bytes], time_s: float = math.nan, *, dropped: Counter[str] | None = None
) -> Reports:
    """The reports in lines as `adsb.raw` has them. `time_s` is for those with no time of their own."""
    from geoatf.ingest import lines

    whole = isinstance(text, os.PathLike) or hasattr(text, "columns") or not isinstance(text, Iterable)
    pieces: list[Any] = [text] if whole else list(text.splitlines() if isinstance(text, str | bytes) else text)
    if others := [piece for piece in pieces if not isinstance(piece, str | bytes)]:
        raise GeoATFError(
            f"parse takes lines of text, not a {type(others[0]).__name__}. geoatf.read takes files and tables"
        )
    records = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
    return lines.decode(records, np.full(len(records), time_s * 1000), _counter(dropped)).reports


def forecast(
    *sources: Any,
    model: str | Path | Forecaster = DEFAULT_MODEL,
    truth: bool = False,
    device: str = "auto",
    dropped: Counter[str] | None = None,
    **options: Any,
) -> "pa.Table":
    """The table of points, for whatever `read` takes. `truth` adds where each aircraft then flew, and the errors.

    A `Forecaster` as `model` goes on with the tracks and the memory that it has.
    """
    import pyarrow as pa

    from geoatf.offline import why_no_forecast
    from geoatf.points import Points, with_plain_text
    from geoatf.scoring import misses
    from geoatf.scoring.truth import Flown
    from geoatf.tracks import decoded

    dropped, reports = _counter(dropped), 0
    batches: Iterable[Reports] = read(*sources, dropped=dropped, **options)
    flown = Flown(decoded(batches := list(batches))) if truth else None
    forecaster = model if isinstance(model, Forecaster) else Forecaster(model, device=device)
    dropped_before, tables = forecaster.dropped.copy(), []
    for batch in batches:
        points = Points.of(forecaster.update(batch))
        tables.append(misses.with_truth(points, flown) if flown else points.table())
        reports += len(batch)
    if not any(map(len, tables)):
        warnings.warn(f"no forecast: {why_no_forecast(forecaster, dropped, reports)}", stacklevel=2)
    dropped.update(forecaster.dropped - dropped_before)
    return with_plain_text(pa.concat_tables(tables))


def positions(*sources: Any, dropped: Counter[str] | None = None, **options: Any) -> "pa.Table":
    """Every airborne position in whatever `read` takes, decoded and checked, as `geoatf tracks` writes them."""
    import pyarrow as pa

    from geoatf import track_table, tracks
    from geoatf.points import with_plain_text

    dropped = _counter(dropped)
    batches = tracks.decoded(read(*sources, dropped=dropped, **options), dropped)
    return with_plain_text(pa.concat_tables(map(track_table.to_table, batches)))
