"""The options of every command that reads recordings, and what such a command tells the user."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
import structlog
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from geoatf.errors import GeoATFError
from geoatf.forecaster import Forecaster
from geoatf.reports import Box, Reports

if TYPE_CHECKING:
    from geoatf.ingest import Recording

log = structlog.get_logger()

_OFFSET = re.compile(r"\+(\d+(?:\.\d+)?)([smh]?)")


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Input")


Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Recordings in any format, folders of them, or - for stdin.")
]
UnitsOption = Annotated[
    Literal["metric", "aviation"] | None, _option("m and m/s, or ft, kt and ft/min. For tables that leave it unclear.")
]
DateOrderOption = Annotated[Literal["day-first", "month-first"] | None, _option("For dates such as 01/02/2024.")]
BoxOption = Annotated[str | None, _option("Keep only what is in this box, in degrees.", "WEST,SOUTH,EAST,NORTH")]


@dataclass(frozen=True)
class Input:
    since: Annotated[
        str | None, _option("Skip what is earlier: a date, Unix time, or +10m into the input.", "TIME")
    ] = None
    until: Annotated[str | None, _option("Stop at this time, written as for --since.", "TIME")] = None
    bbox: BoxOption = None
    clock_start: Annotated[str | None, _option("When Beast or AVR files begin. They have no date.", "TIME")] = None
    units: UnitsOption = None
    date_order: DateOrderOption = None

    def open(self, files: Iterable[Path], dropped: Counter[str]) -> "Recording":
        """Fails at once on a file that is missing or in no known format."""
        from geoatf.ingest import Options, Recording
        from geoatf.ingest.times import parse_time

        start_s = parse_time(self.clock_start) if self.clock_start else None
        recording = Recording(files, dropped, Options.of(start_s, self.units, self.date_order))
        for why in recording.skipped:
            log.warning("skipped", why=why[:300])
        return recording

    def select(self, batches: Iterable[Reports], dropped: Counter[str]) -> Iterator[Reports]:
        """The reports within the time range and the box. Bad options fail here, not on the first batch."""
        from geoatf.ingest.selection import Fence, between

        chosen = iter(batches)
        if self.since or self.until:
            chosen = between(chosen, _bound(self.since, -np.inf), _bound(self.until, np.inf), dropped)
        if self.bbox:
            chosen = map(Fence(*Box.parse(self.bbox), dropped), chosen)
        return _unless_empty(chosen, dropped)


def _bound(text: str | None, default_ms: float) -> Callable[[int], float]:
    """A time in milliseconds, given that of the first report."""
    from geoatf.ingest.times import parse_time

    if text and (offset := _OFFSET.fullmatch(text)):
        return lambda first_ms: first_ms + float(offset[1]) * {"m": 60_000, "h": 3_600_000}.get(offset[2], 1000)
    time_ms = parse_time(text) * 1000 if text else default_ms
    return lambda _: time_ms


def _unless_empty(batches: Iterator[Reports], dropped: Counter[str]) -> Iterator[Reports]:
    count = 0
    for batch in batches:
        count += len(batch)
        if len(batch):
            yield batch
    if not count:
        where = "--bbox WEST,SOUTH,EAST,NORTH" if dropped["outside_box"] else "--since and --until"
        raise GeoATFError(f"no report lies within {where}. `geoatf inspect` shows when and where the input is")


def why_no_forecast(forecaster: Forecaster, dropped: Counter[str], reports: int) -> str:
    """The tracker's reason, and the reader's where it dropped more than it kept."""
    from geoatf.ingest.reasons import main_fault

    fault = None if dropped["outside_time_range"] else main_fault(dropped, more_than=reports)
    return forecaster.explain() + (f"; the input holds {fault}" if fault else "")


def time_text(time_ms: int) -> str:
    try:
        return f"{datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time_ms):%Y-%m-%d %H:%M:%S}Z"
    except OverflowError:
        return f"{time_ms / 1000:.0f} s"


@contextmanager
def progress_bar(recording: "Recording", show: bool = True) -> Iterator[Callable[[Reports], None]]:
    """Call what this gives with each batch once it is used. There is a bar only on a terminal."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not (show and console.is_terminal)
    ) as bar:
        task, count = bar.add_task("reading", total=None), 0

        def advance(reports: Reports) -> None:
            nonlocal count
            count += len(reports)
            if len(reports) and not bar.disable:
                description = f"{time_text(int(reports['time_ms'][-1]))}  {count:,} reports"
                bar.update(task, description=description, completed=count, total=recording.expected)

        yield advance
