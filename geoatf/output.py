"""Output files that appear whole or not at all."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

from geoatf.errors import GeoATFError

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_temporary: dict[Path, int] = {}  # each with the process that made it, since a forked one inherits this


def _remove(path: Path) -> None:
    with suppress(OSError):
        if _temporary.pop(path, None) == os.getpid():
            (shutil.rmtree if path.is_dir() else os.unlink)(path)


def _remove_all_and_stop(number: int, _: object) -> None:
    for path in list(_temporary):
        _remove(path)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _replace_handlers(old: object, new: Any) -> None:
    for number in _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
        if signal.getsignal(number) is old:
            signal.signal(number, new)


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    """Removes a file or a folder when the block ends, and also before a signal ends the process."""
    _temporary[path] = os.getpid()
    _replace_handlers(signal.SIG_DFL, _remove_all_and_stop)
    try:
        yield path
    finally:
        _remove(path)
        if not _temporary:
            _replace_handlers(_remove_all_and_stop, signal.SIG_DFL)


def _sync_folder(path: Path) -> None:
    with suppress(PermissionError):  # on Windows, or where it may be written but not read
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


@contextmanager
def output_file(path: Path | None, inputs: Iterable[Path] = (), *, durable: bool = False) -> Iterator[BinaryIO]:
    """Stdout, or a file that takes the place of `path` only if the block succeeds. It may not be one of `inputs`.

    A `durable` file survives a power cut once the block has ended. Until then the old one does.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.is_file() and any(source.exists() and path.samefile(source) for source in inputs):
        raise GeoATFError(f"-o {path} is one of the inputs, which would be lost. Name another file")
    target = path.resolve()  # a link keeps pointing at the result
    special = path.exists() and not path.is_file()  # /dev/stdout or a pipe, which must not be replaced
    draft = path if special else target.with_name(f".{target.name[:100]}.{uuid4().hex[:8]}.part")
    try:
        with nullcontext() if special else temporary(draft):
            with draft.open("wb") as file:
                if not special and target.exists():
                    shutil.copymode(target, draft)
                yield file
                if durable and not special:
                    file.flush()
                    os.fsync(file.fileno())
            if not special:
                draft.replace(target)
                if durable:
                    _sync_folder(target.parent)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GeoATFError(f"cannot write {path}: {error.strerror or error}") from None
