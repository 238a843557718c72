"""The demo's status: one live line on a terminal, and elsewhere a log line now and then."""

import asyncio
from collections.abc import Callable

import structlog
from rich.console import Console
from rich.live import Live
from rich.text import Text

from geoatf_stream.cli.recordings import time_text
from geoatf_stream.demo.pipeline import Pipeline

log = structlog.get_logger()

_REDRAW_S, _LOG_S = 0.25, 10


def status_line(pipeline: Pipeline, open_alerts: int | None) -> str:
    engine = pipeline.worker.engine
    if engine is None or pipeline.time_ms is None:
        return "Waiting for reports" if engine else "Loading the model"
    parts = [
        time_text(pipeline.time_ms),
        f"{pipeline.worker.metrics.value('aircraft'):,.0f} aircraft",
        f"{pipeline.reports:,} reports",
        f"{pipeline.forecasts:,} forecasts",
    ]
    if open_alerts is not None:
        parts.append(f"open alerts: {open_alerts}")
    if ratio := engine.scorecard.ratio:
        parts.append(f"4 min error {ratio:.2f} x dead reckoning")
    return "  |  ".join(parts)


async def show(line: Callable[[], str]) -> None:
    console = Console(stderr=True)
    while not console.is_terminal:
        await asyncio.sleep(_LOG_S)
        log.info(line())
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        while True:
            live.update(Text(line(), "cyan"), refresh=True)
            await asyncio.sleep(_REDRAW_S)
