"""Every option of reading. This module loads neither numba nor Arrow, so that `--help` is quick."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, get_args

from geoatf.errors import GeoATFError
from geoatf.reports import Box, Reports

if TYPE_CHECKING:
    from geoatf.ingest.recording import Recording

Units = Literal["metric", "aviation"]
DateOrder = Literal["day-first", "month-first"]
Time = str | float | datetime  # a date, Unix time, or for `since` and `until` an offset such as "+10m"


@dataclass(frozen=True)
class Options:
    """Which part of the input is wanted, and what the input cannot say about itself."""

    since: Time | None = None
    until: Time | None = None
    bbox: str | Sequence[float] | None = None  # west, south, east, north
    clock_start: Time | None = None  # of the first report in files that have only a receiver's clock
    units: Units | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        for name, choices in ("units", get_args(Units)), ("date_order", get_args(DateOrder)):
            if getattr(self, name) not in (None, *choices):
                raise GeoATFError(f"{name} is {' or '.join(choices)}, not {getattr(self, name)!r}")

    @property
    def box(self) -> Box | None:
        if self.bbox is None or isinstance(self.bbox, str):
            return Box.parse(self.bbox) if self.bbox else None
        return Box.parse(",".join(map(str, self.bbox)))

    def open(self, sources: Any, dropped: Counter[str]) -> "Recording":
        """Fails at once on a file that is missing or in no known format."""
        from geoatf.ingest.recording import Recording

        return Recording(sources, dropped, self)

    def select(self, batches: Iterable[Reports], dropped: Counter[str]) -> Iterator[Reports]:
        """The reports within the time range and the box. Bad options fail here, not on the first batch."""
        from geoatf.ingest.selection import Selection

        return Selection(self, dropped).of(batches)
