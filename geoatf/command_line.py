"""What the `geoatf` and `geoatf-lab` commands have in common."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import typer
from typer.core import TyperGroup, TyperOption

from geoatf.errors import GeoATFError

Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="auto takes a GPU where there is one.")]


def application(help: str | None = None) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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


@contextmanager
def loading() -> Iterator[None]:
    """For importing torch and numba. Their objects last, and each collection would spend 0.1 s looking at them."""
    gc.disable()
    try:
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
