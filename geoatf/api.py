"""The two ways for a Python program to get reports. Each counts what it leaves out, by reason, in `dropped`."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from geoatf.reports import Reports


def read(*paths: str | Path, dropped: Counter[str] | None = None, **options: Any) -> Iterator[Reports]:
    """Batches of reports in time order, from recordings in any format. The options are `geoatf forecast`'s."""
    from geoatf import ingest  # numba and Arrow are slow to import

    return ingest.read(paths, Counter() if dropped is None else dropped, **options)


def parse(
    text: str | bytes | Iterable[str | bytes], time_s: float = math.nan, *, dropped: Counter[str] | None = None
) -> Reports:
    """The reports in lines as `adsb.raw` has them. `time_s` is for those with no time of their own."""
    from geoatf.ingest import lines

    pieces = text.splitlines() if isinstance(text, str | bytes) else text
    records = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
    return lines.decode(
        records, np.full(len(records), time_s * 1000), Counter() if dropped is None else dropped
    ).reports
