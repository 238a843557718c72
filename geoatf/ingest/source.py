"""What every reader is given, and what it must provide."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from geoatf.errors import GeoATFError
from geoatf.ingest.content import Content
from geoatf.reports import Reports


class Units(StrEnum):
    METRIC = "metric"  # m, m/s, m/s
    AVIATION = "aviation"  # ft, kt, ft/min


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"


class UnknownFormatError(GeoATFError):
    """Not a recording at all, which in a folder or an archive is no fault."""


@dataclass(frozen=True)
class Options:
    """What a file cannot say about itself."""

    start_s: float | None = None  # Unix time of the first report in files that have only a receiver's clock
    units: Units | None = None
    date_order: DateOrder | None = None

    @classmethod
    def of(cls, start_s: float | None = None, units: str | None = None, date_order: str | None = None) -> "Options":
        return cls(start_s, Units(units) if units else None, DateOrder(date_order) if date_order else None)


@dataclass
class Reading:
    """One pass over one input."""

    options: Options = field(default_factory=Options)
    dropped: Counter[str] = field(default_factory=Counter)
    found: dict[str, str] = field(default_factory=dict)  # what the reader worked out, for people to read


@dataclass(frozen=True)
class Format:
    """A kind of file. `read` gives batches in the file's own order."""

    name: str
    recognises: Callable[[bytes], bool]  # given the first bytes
    read: Callable[[Content, Reading], Iterator[Reports]]
    by_arrival: bool = False  # written as it was received, so that a pipe of it need not end before it is used
    receiver_clock: bool = False  # `time_ms` holds a receiver's ticks


@dataclass
class Source:
    """One recording: a file, a member of an archive, or a pipe."""

    name: str
    origin: Path  # the file that the user has
    size: int  # as stored; 0 for a pipe
    open: Callable[[], Content]
    format: Format
    found: dict[str, str] = field(default_factory=dict)
    done: float = 0.0  # the share of it that has been handed on
