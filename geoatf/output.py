"""Output files that appear whole or not at all."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from geoatf.errors import GeoATFError


@contextmanager
def output_file(path: Path | None, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """Stdout, or a file that takes the place of `path` only if the block succeeds. It may not be one of `inputs`."""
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
        with draft.open("wb") as file:
            if not special and target.exists():
                shutil.copymode(target, draft)
            yield file
        if not special:
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise GeoATFError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if not special:
            with suppress(OSError):
                draft.unlink()
