"""`geoatf tracks`"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import structlog
import typer

from geoatf.command_line import loading
from geoatf.reports import Reports
from geoatf_stream.cli.recordings import Files, Input, progress_bar

log = structlog.get_logger()


def tracks(
    files: Files,
    source: Input,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="A .parquet, .csv, .geojson or .jsonl file."),
    ] = None,
) -> None:
    """Write every airborne position of recordings, decoded and checked, with OpenSky's columns."""
    dropped: Counter[str] = Counter()
    with loading():
        from geoatf import track_table, tracks, writers

        recording = source.open(files, dropped)
    batches, positions = source.select(recording, dropped), 0
    with (
        writers.table_writer(output, track_table.SCHEMA, recording.inputs, track_table.to_feature) as write,
        progress_bar(recording, show=output is not None) as advance,
    ):

        def shown() -> Iterator[Reports]:
            for batch in batches:
                yield batch
                advance(batch)

        for decoded in tracks.decoded(shown(), dropped):
            write(track_table.to_table(decoded))
            positions += len(decoded)
    log.info("done", positions=positions, dropped=dict(dropped))
    if not positions:
        log.warning("no position", why="no aircraft was followed in the air; `geoatf inspect` says why")
