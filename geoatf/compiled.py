"""numba's `njit`, with a disk cache that cannot go stale.

numba bakes constants and called functions into a kernel, yet checks only the kernel's own file for edits.
"""

import gc
import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast, overload

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from geoatf.errors import GeoATFError

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's passes for closures, `with`, array expressions and the release of references
_NO_USE_TO_HELPERS = {"inline_closure_likes", "with_lifting", "nopython_rewrites", "ir_legalization"}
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


class _CheckedFiles(IndexDataCacheFile):
    """Takes for missing what a full disk, a kill or a power cut has left behind.

    numba writes the index first and uses file names again, so a new index could name the code of the last release.
    """

    def save(self, key: object, data: object) -> None:
        super().save(key, ((self._source_stamp, key), data))  # type: ignore[no-untyped-call]

    def load(self, key: object) -> object:
        with suppress(EOFError, pickle.UnpicklingError):
            if (saved := super().load(key)) and saved[0] == (self._source_stamp, key):  # type: ignore[no-untyped-call]
                return saved[1]
        return None

    def _load_index(self) -> Any:
        with suppress(EOFError, pickle.UnpicklingError):
            return super()._load_index()  # type: ignore[no-untyped-call]
        return {}


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            super().__init__(function)  # type: ignore[no-untyped-call]
        except RuntimeError as error:
            raise GeoATFError(
                "there is nowhere to keep compiled code: set NUMBA_CACHE_DIR to a writable folder"
            ) from error
        self._cache_file.__class__ = _CheckedFiles

    def _index_key(self, signature: object, codegen: object) -> object:
        key = super()._index_key(signature, codegen)  # type: ignore[no-untyped-call]
        return key, _imports_digest(Path(self._py_func.__code__.co_filename))


def is_cached(function: Any) -> bool:
    """Whether a kernel has been compiled since it, or anything that it imports, last changed."""
    digest = _imports_digest(Path(function.py_func.__code__.co_filename))
    return any(key[-1] == digest for key in function._cache._cache_file._load_index())


class _OptimisedOnce(JITCodeLibrary):
    """For a kernel that counts no references. numba optimises three times so as to prune the counting."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        """Without the collector of cycles, which would walk the compiler's millions of objects again and again."""
        if not self.state.flags.nrt:
            self.state.library = _OptimisedOnce(self.state.targetctx.codegen(), function.__qualname__)  # type: ignore[no-untyped-call]
            self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)  # type: ignore[no-untyped-call]
        finally:
            if collecting:
                gc.enable()

    # CPython keeps frames in chunks of 16 kB, and maps and unmaps one whenever a call crosses the end of the last.
    # numba's deep calls do that 100,000 times. A frame of just over 512 kB gets a chunk of 1 MB, which holds them all.
    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=1 << 16)


@overload
def kernel(function: Function, /, **options: object) -> Function: ...
@overload
def kernel(**options: object) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: object) -> Any:
    """Use as `@kernel`, or with numba's options as `@kernel(inline="always")`.

    Give `_nrt=False` if it makes no array. It then counts no references, and both compiles and runs sooner.
    """
    if function is None:
        return partial(kernel, **options)
    dispatcher = cast(Any, njit)(function, pipeline_class=_KernelCompiler, no_cfunc_wrapper=True, **options)
    dispatcher._cache = _Cache(function)
    return dispatcher


class _Unfinished(JITCodeLibrary):
    """A helper's code, which only the kernel that links it in optimises and assembles.

    numba would do both at every level of calls, which takes a third of the time to compile.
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


class _HelperCompiler(Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()  # type: ignore[no-untyped-call]
        pipeline.passes = [(step, text) for step, text in pipeline.passes if step.name() not in _NO_USE_TO_HELPERS]
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)  # type: ignore[no-untyped-call]
        return super().compile_extra(function)  # type: ignore[no-untyped-call]


def helper(function: Function, *, inline: bool = True) -> Function:
    """For a function that only kernels call, and that makes no array and no closure.

    It compiles sooner than a kernel, since Python cannot call its compiled form, and counts no references.
    """
    register_jitable(
        _nrt=False, error_model="numpy", forceinline=inline, pipeline_class=_HelperCompiler, no_cfunc_wrapper=True
    )(function)
    return function


def large_helper(function: Function) -> Function:
    """For a helper with several callers, whose copies would cost more to compile than its calls cost to run."""
    return helper(function, inline=False)
