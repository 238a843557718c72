"""The `geoatf` command."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable
from importlib import import_module, metadata
from typing import Annotated, Any, Literal, get_type_hints

import typer
from aiokafka.errors import KafkaError
from typer.core import TyperGroup

from geoatf.command_line import application, run, with_variables
from geoatf_stream import logs

# Each is the function of that name, in the module of that name.
COMMANDS = ("demo", "forecast", "inspect", "serve", "feed", "replay", "alerts", "map", "tail", "schema")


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


def _flatten(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces each dataclass parameter with its fields, so that commands can share a group of options."""
    parameters, groups = [], {}
    hints = get_type_hints(command, include_extras=True)
    for name, parameter in inspect.signature(command).parameters.items():
        group = hints[name]
        if isinstance(group, type) and dataclasses.is_dataclass(group):
            fields = inspect.signature(group).parameters
            groups[name] = group, [field for field in fields if hasattr(fields[field].annotation, "__metadata__")]
            parameters += [fields[field] for field in groups[name][1]]
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, (group, fields) in groups.items():
            values[name] = group(**{field: values.pop(field) for field in fields})
        command(**values)

    call.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in parameters}
    return call


def build() -> TyperGroup:
    app = application()
    app.callback()(_root)
    for name in COMMANDS:
        app.command(name)(_flatten(getattr(import_module(f"{__package__}.{name}"), name)))
    return with_variables(app)


def main(args: list[str] | None = None) -> None:
    try:
        run(build(), "geoatf", args)
    except KafkaError as error:
        sys.exit(f"error: Kafka failed: {error!r}")
