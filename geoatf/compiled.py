"""numba's `njit`, with a disk cache that cannot go stale.

numba bakes constants and called functions into a kernel, yet checks only the kernel's own file for edits.
"""

import gc
import hashlib
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast, overload

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.targetconfig import ConfigStack
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_USE_TO_HELPERS = {"inline_closure_likes", "nopython_rewrites"}  # numba's passes for closures and array expressions
_IMPORT = re.compile(r"^from (\w+)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _imported_files(file: Path) -> frozenset[Path]:
    """The files of its own package that a module imports at its top level."""
    packages = {folder.name: folder for folder in file.parents if (folder / "__init__.py").exists()}
    found = set()
    for package, module, names in _IMPORT.findall(file.read_text("utf-8")):
        if package in packages:
            path = packages[package].joinpath(*module.split("."))
            found |= {path.with_suffix(".py"), *(path / f"{name}.py" for name in re.findall(r"\w+", names))}
    return frozenset(filter(Path.is_file, found))


@cache
def _imports_digest(file: Path) -> str:
    files, unread = set[Path](), [file]
    while unread:
        unread += (new := _imported_files(unread.pop()) - files)
        files |= new
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()


class _Cache(FunctionCache):
    def _index_key(self, signature: object, codegen: object) -> object:
        key = super()._index_key(signature, codegen)  # type: ignore[no-untyped-call]
        return key, _imports_digest(Path(self._py_func.__code__.co_filename))


def is_cached(function: Any) -> bool:
    """Whether a kernel has been compiled since it, or anything that it imports, last changed."""
    digest = _imports_digest(Path(function.py_func.__code__.co_filename))
    return any(key[-1] == digest for key in function._cache._cache_file._load_index())


class _Unfinished(JITCodeLibrary):
    """Code that Python cannot call, which only the kernel that links it in optimises and assembles.

    numba would do both at every level of calls, down to each `max`, which takes a third of the time to compile.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_functions(self, module: object) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()  # type: ignore[no-untyped-call]
        return 0


def _create_library(codegen: Any, name: str) -> Any:
    kind: Any = _Unfinished if ConfigStack().top().no_cpython_wrapper else JITCodeLibrary
    return kind(codegen, name)


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        """Without the collector of cycles, which would walk the compiler's millions of objects again and again."""
        collecting, codegen = gc.isenabled(), self.state.targetctx.codegen()
        create_library = codegen.create_library
        gc.disable()
        codegen.create_library = partial(_create_library, codegen)  # numba's lock keeps other threads from compiling
        try:
            return super().compile_extra(function)  # type: ignore[no-untyped-call]
        finally:
            codegen.create_library = create_library
            if collecting:
                gc.enable()


@overload
def kernel(function: Function, /, **options: object) -> Function: ...
@overload
def kernel(**options: object) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: object) -> Any:
    """Use as `@kernel`, or with numba's options as `@kernel(inline="always")`."""
    if function is None:
        return partial(kernel, **options)
    dispatcher = cast(Any, njit)(function, pipeline_class=_KernelCompiler, no_cfunc_wrapper=True, **options)
    dispatcher._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return dispatcher


class _HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()  # type: ignore[no-untyped-call]
        pipeline.passes = [(step, text) for step, text in pipeline.passes if step.name() not in _NO_USE_TO_HELPERS]
        return [pipeline]


def helper(function: Function) -> Function:
    """For a function that only kernels call, and that makes no array and no closure.

    It compiles sooner than a kernel, since Python cannot call its compiled form, and counts no references.
    """
    register_jitable(_nrt=False, error_model="numpy", pipeline_class=_HelperCompiler, no_cfunc_wrapper=True)(function)
    return function
