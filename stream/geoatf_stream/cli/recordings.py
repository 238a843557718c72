"""The options of every command that reads recordings, and what such a command tells the user."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from geoatf.ingest.command_options import Input
from geoatf.reports import Reports

if TYPE_CHECKING:
    from geoatf.ingest.recording import Recording

__all__ = ["Files", "Input", "progress_bar", "time_text"]

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Recordings in any format, folders of them, or - for stdin.")
]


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
