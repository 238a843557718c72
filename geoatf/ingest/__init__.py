"""Recordings as users have them, read into reports in time order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from geoatf.ingest.recording import Recording
from geoatf.ingest.source import Options
from geoatf.reports import Reports

__all__ = ["Options", "Recording", "read"]


def read(
    paths: Iterable[str | Path],
    dropped: Counter[str],
    *,
    start_s: float | None = None,
    units: str | None = None,
    date_order: str | None = None,
) -> Iterator[Reports]:
    """Batches of reports in time order from files, folders or `-`. What is left out is counted in `dropped`."""
    return iter(Recording(paths, dropped, Options.of(start_s, units, date_order)))
