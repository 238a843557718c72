"""The one way from bytes to reports, for files, sockets and topics.

`parser` turns bytes into `Parsed` reports, `clock` gives them Unix times, and `order` sorts them.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from geoatf.ingest.options import Options
from geoatf.reports import Reports

__all__ = ["Options", "read"]


def read(sources: Any, dropped: Counter[str], *, start_s: float | None = None, **options: Any) -> Iterator[Reports]:
    """Batches of reports in time order from files, folders, `-` or tables. What is left out is counted in `dropped`.

    `options` are the fields of `Options`, and `start_s` is another name for its `clock_start`.
    """
    chosen = Options(**options) if start_s is None else Options(clock_start=start_s, **options)
    return chosen.select(chosen.open(sources, dropped), dropped)
