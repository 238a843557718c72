"""How the functions inside the tracker's one kernel are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# They allocate nothing and raise nothing. Leaving out reference counts and error checks halves the time to compile.
OPTIONS = {"_nrt": False, "error_model": "numpy"}


def inner(function: Function) -> Function:
    """A function that stays plain Python, and is compiled as a part of any kernel that calls it."""
    return cast(Function, cast(Any, register_jitable)(**OPTIONS)(function))
