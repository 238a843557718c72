"""What the `geoatf` and `geoatf-lab` commands have in common."""

import dataclasses
import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, get_type_hints

import typer
from typer.core import TyperGroup, TyperOption

from geoatf.errors import GeoATFError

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
