"""What the `geoatf` and `geoatf-lab` commands have in common."""

import dataclasses
import functools
import gc
import inspect
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, get_type_hints

import structlog
import typer
from typer.core import TyperGroup, TyperOption

from geoatf.errors import GeoATFError

_PROGRESS_S = 3.0

Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU where there is one.")]


def application(help: str | None = None) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def flatten(command: Callable[..., None]) -> Callable[..., None]:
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


def with_variables(app: typer.Typer) -> TyperGroup:
    """The application, with a GEOATF_* variable for every option."""
    group = typer.main.get_group(app)
    for command in (group, *group.commands.values()):
        command.epilog = "Every option is also a variable: --some-option is GEOATF_SOME_OPTION."
        for option in command.params:
            if isinstance(option, TyperOption) and option.name != "version":
                option.envvar = "GEOATF_" + max(option.opts, key=len).lstrip("-").replace("-", "_").upper()
                option.show_envvar = False
    return group


@functools.cache
def _announce_compiling() -> None:
    """From now on, says every few seconds that numba is compiling, if it is."""
    from numba.core import event

    class Announcer(event.Listener):
        compiled, said_s = 0, -math.inf

        def on_start(self, _: object) -> None:
            if time.monotonic() - self.said_s >= _PROGRESS_S:
                self.said_s = time.monotonic()
                structlog.get_logger().info("compiling, which only the first start does", functions=self.compiled)

        def on_end(self, _: object) -> None:
            self.compiled += 1

    event.register("numba:compile", Announcer())


@contextmanager
def loading() -> Iterator[None]:
    """For importing torch and numba. Their objects last, and each collection would spend 0.1 s looking at them."""
    gc.disable()
    try:
        _announce_compiling()
        yield
    finally:
        gc.freeze()
        gc.enable()


def run(group: TyperGroup, name: str, args: list[str] | None) -> None:
    """A fault of the input or the setup ends in one line, not a traceback."""
    try:
        group(args, prog_name=name)
    except (GeoATFError, OSError) as error:
        sys.exit(f"error: {error}")
