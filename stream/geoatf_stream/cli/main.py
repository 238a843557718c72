"""The `geoatf` command."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module, metadata
from typing import Annotated, Literal

import typer
from typer.core import TyperGroup

from geoatf.command_line import application, flatten, run, with_variables
from geoatf_stream import logs

# Each is the function of that name, in the module of that name.
COMMANDS = (
    "demo",
    "forecast",
    "tracks",
    "inspect",
    "serve",
    "feed",
    "replay",
    "alerts",
    "map",
    "sink",
    "tail",
    "schema",
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(metadata.version("geoatf"))
        raise typer.Exit


def _root(
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(help="Least level shown.")
    ] = "info",
    log_format: Annotated[
        Literal["auto", "json", "text"], typer.Option(help="auto is text on a terminal and JSON elsewhere.")
    ] = "auto",
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Four-minute aircraft trajectory forecasts from raw ADS-B, on Kafka."""
    logs.configure(log_level, log_format)


def build(names: Iterable[str] = COMMANDS) -> TyperGroup:
    app = application()
    app.callback()(_root)
    for name in names:
        app.command(name)(flatten(getattr(import_module(f"{__package__}.{name}"), name)))
    return with_variables(app)


def _kafka_errors() -> tuple[type[Exception], ...]:
    """None, if the command had no use for Kafka."""
    errors = sys.modules.get("aiokafka.errors")
    return (errors.KafkaError,) if errors else ()


def main(args: list[str] | None = None) -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # on batches as small as ours, more threads only spin
    # Only the command that runs is imported: the others would bring Kafka's and HTTP's libraries.
    first = (sys.argv[1:] if args is None else args)[:1]
    try:
        run(build(first if set(first) & set(COMMANDS) else COMMANDS), "geoatf", args)
    except _kafka_errors() as error:
        sys.exit(f"error: Kafka failed: {error!r}")
