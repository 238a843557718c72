"""What every format is given, and what it gives back."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.options import Options
from geoatf.ingest.order import MOST_STALE_MS, join
from geoatf.reports import Reports
from geoatf.units import Floats, Ints, Mask


class OptionNeededError(GeoATFError):
    """The input is ambiguous, and an option would settle it."""


@dataclass
class Reading:
    """One pass over one input."""

    options: Options = field(default_factory=Options)
    dropped: Counter[str] = field(default_factory=Counter)
    found: dict[str, str] = field(default_factory=dict)  # what the reader worked out, for people to read
    live: bool = False  # a socket or a topic, which must go on after what it cannot read
    skipped_for: GeoATFError | None = None  # why a live input's lines were last skipped

    def refuse(self, error: GeoATFError) -> None:
        if not self.live:
            raise error
        self.skipped_for = error


class Clock(IntEnum):
    """What a stamp counts."""

    NONE = 0
    UNIX = 1  # seconds
    LOCAL = 2  # seconds as in Unix time, in a zone that the input omits
    TICKS = 3  # a receiver's 48-bit counter


@dataclass
class Parsed:
    """Reports that are not yet timed, in the input's order. Each other column has an entry for each report."""

    reports: Reports
    stamps: NDArray[np.float64]
    clock: NDArray[np.uint8]
    rows: Ints  # which line, frame or row of its piece of the input it came from

    @classmethod
    def of(
        cls, kept: tuple[Reports, Ints], stamps: ArrayLike, clock: Clock, written_s: Floats | None = None
    ) -> "Parsed":
        """`stamps` has one for each row, kept or not. So has `written_s`, for rows that may repeat an older fix."""
        reports, rows = kept
        own = np.asarray(stamps, np.float64)[rows]
        if written_s is not None:
            reports["stale_ms"] = np.nan_to_num(written_s[rows] - own).clip(0, MOST_STALE_MS / 1000) * 1000
        return cls(reports, own, np.full(len(rows), clock, np.uint8), rows)

    @classmethod
    def joined(cls, parts: Sequence["Parsed"]) -> "Parsed":
        if len(parts := [part for part in parts if len(part.rows)]) == 1:
            return parts[0]
        return cls(
            join([part.reports for part in parts]),
            np.concatenate([np.empty(0), *(part.stamps for part in parts)]),
            np.concatenate([np.empty(0, np.uint8), *(part.clock for part in parts)]),
            np.concatenate([np.empty(0, np.int64), *(part.rows for part in parts)]),
        )

    def take(self, which: Ints) -> "Parsed":
        return Parsed(self.reports.take(which), self.stamps[which], self.clock[which], self.rows[which])

    def where(self, keep: Mask) -> "Parsed":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def renumbered(self, rows: Ints) -> "Parsed":
        """For what was parsed from only these rows of a larger piece."""
        return Parsed(self.reports, self.stamps, self.clock, rows.take(self.rows))
