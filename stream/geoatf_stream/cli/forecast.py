"""`geoatf forecast`"""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import structlog
import typer

from geoatf.command_line import Device, loading
from geoatf.errors import GeoATFError
from geoatf.forecaster import DEFAULT_MODEL, MAX_AIRCRAFT, Forecaster
from geoatf.forecasts import Forecasts
from geoatf.offline import forecast_all, why_no_forecast
from geoatf.reports import Reports
from geoatf_stream.cli.options import MaxAircraft, Model, Output
from geoatf_stream.cli.recordings import Files, Input, progress_bar
from geoatf_stream.first_start import rehearsing_beside

if TYPE_CHECKING:
    from geoatf.ingest.recording import Recording

log = structlog.get_logger()


@contextmanager
def _writer(
    output: Path | None, recording: "Recording", again: Callable[[], Iterator[Reports]] | None
) -> Iterator[Callable[[Forecasts], object]]:
    """With `again`, which reads the input once more, the truth is joined."""
    from geoatf import writers

    if again is None:
        with writers.forecast_writer(output, recording.inputs) as writer:
            yield writer.write
        return

    from geoatf.points import Points
    from geoatf.scoring import misses
    from geoatf.scoring.truth import Flown
    from geoatf.tracks import decoded

    if writers.format_of(output) not in writers.TABLES:
        raise GeoATFError("--truth adds columns to a table: give -o a .parquet or .csv file")
    if not all(each.size for each in recording.sources):
        raise GeoATFError("--truth reads the input twice, which a pipe does not allow. Save it to a file")
    with writers.table_writer(output, misses.SCHEMA, recording.inputs) as write:
        flown = Flown(decoded(again()))
        yield lambda forecasts: write(misses.with_truth(Points.of(forecasts), flown))


def forecast(
    files: Files,
    source: Input,
    output: Output = None,
    model: Model = DEFAULT_MODEL,
    truth: Annotated[
        bool, typer.Option("--truth", help="Add where each aircraft then flew, and the errors, to a table.")
    ] = False,
    memory: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Start with the flow memory in this file, if it exists, and save it there."),
    ] = None,
    device: Device = "auto",
    max_aircraft: MaxAircraft = MAX_AIRCRAFT,
) -> None:
    """Forecast from recordings, with no broker. Writes to -o, in the format of its name, or JSON lines to stdout."""
    if memory and output and memory.resolve() == output.resolve():
        raise GeoATFError("--memory and -o are the same file, so one would be lost")
    if memory and not os.access(memory.parent, os.W_OK):
        raise GeoATFError(f"cannot write {memory}: its folder is missing or read-only")
    dropped: Counter[str] = Counter()
    counts = Counter(forecasts=0, reports=0)
    with loading():
        recording = source.open(files, dropped)
    batches = source.select(recording, dropped)
    again = (lambda: source.select(source.open(files, Counter()), Counter())) if truth else None
    with _writer(output, recording, again) as write:
        with loading(), rehearsing_beside():
            forecaster = Forecaster(model, device=device, max_aircraft=max_aircraft, memory=memory)

        def counted() -> Iterator[Reports]:
            with progress_bar(recording, show=output is not None or not sys.stdout.isatty()) as advance:
                for batch in batches:
                    yield batch
                    counts["reports"] += len(batch)
                    advance(batch)

        def write_and_count(forecasts: Forecasts) -> None:
            write(forecasts)
            counts["forecasts"] += len(forecasts)

        forecast_all(forecaster, counted(), write_and_count)
    if memory:
        forecaster.save_memory()
    log.info("done", **counts, dropped=dict(dropped + forecaster.dropped))
    if not counts["forecasts"]:
        log.warning("no forecast", why=why_no_forecast(forecaster, dropped, counts["reports"]))
