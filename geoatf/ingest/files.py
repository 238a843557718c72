"""Finds the recordings in what the user named: files, folders, archives and pipes."""

import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, cast

from geoatf.errors import GeoATFError
from geoatf.ingest.content import BLOCK_BYTES, Content, check_expansion, file_blocks
from geoatf.ingest.parser import TABLE, Format, UnknownFormatError, recognise

_DEEPEST = 2  # a zip of tars is real; deeper nesting only multiplies the expansion limit


@dataclass
class Source:
    """One recording: a file, a member of an archive, a pipe, or a table in memory."""

    name: str
    origin: Path | None  # the file that the user has
    size: int  # as stored; 0 for a pipe
    open: Callable[[], Any]  # gives what its format reads
    format: Format
    found: dict[str, str] = field(default_factory=dict)
    done: float = 0.0  # the share of it that has been handed on


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Puts the file's name before whatever goes wrong in reading it."""
    try:
        yield
    except GeoATFError as error:
        raise type(error)(f"{name}: {error}") from None
    except OSError as error:
        raise GeoATFError(f"{name}: {error.strerror or error}") from None
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
        raise GeoATFError(f"{name}: the archive cannot be read ({error})") from None


class Finder:
    """Collects sources. Archives that cannot be read in place are unpacked into `scratch`."""

    def __init__(self, scratch: Callable[[], Path]) -> None:
        self.sources: list[Source] = []
        self.skipped: list[str] = []  # files in folders and archives that are not recordings
        self._scratch = scratch
        self._seen: set[Path] = set()

    def add_table(self, table: Any) -> None:
        if not any(hasattr(table, name) for name in ("collect", "columns", "data", "__arrow_c_stream__")):
            raise GeoATFError(f"a recording is a path or a table, not {type(table).__name__}")
        self.sources.append(Source("the table", None, 1, lambda: table, TABLE))

    def add(self, path: Path) -> None:
        if str(path) == "-":
            self._add_pipe("stdin", Path("/dev/stdin"), cast(BufferedReader, sys.stdin.buffer))
        elif path.is_dir():
            files = (file for file in sorted(path.rglob("*")) if file.is_file())
            visible = (file for file in files if not _is_aside(file.relative_to(path)))
            self._add_each(str(path), (partial(self.add, file) for file in visible))
        elif path.resolve() not in self._seen:
            self._seen.add(path.resolve())
            with blaming(str(path)):
                size = path.stat().st_size
                pipe = None if path.is_file() else path.open("rb")
            if pipe:
                self._add_pipe(str(path), path, pipe)
            else:
                self._add_stored(str(path), path, path, 0, size, 0)

    def _add_each(self, container: str, members: Iterable[Callable[[], None]]) -> None:
        before = len(self.sources)
        refusals = []
        for add in members:
            try:
                add()
            except UnknownFormatError as error:
                refusals.append(str(error))
        if len(self.sources) == before and (refusals or not self.sources):
            raise UnknownFormatError(f"{container} holds no recording" + "".join(f". {why}" for why in refusals[:1]))
        self.skipped += refusals

    def _add_pipe(self, name: str, origin: Path, pipe: BufferedReader) -> None:
        with blaming(name):
            content = Content(iter(partial(pipe.read1, BLOCK_BYTES), b""), piped=True)
        if _is_tar(content) or _is_zip(content):
            copy = self._store(name, content.blocks())
            self._add_stored(name, origin, copy, 0, copy.stat().st_size, 0)
        else:
            with blaming(name):
                self.sources.append(Source(name, origin, 0, lambda: content, recognise(content.head)))

    def _add_stored(self, name: str, origin: Path, path: Path, offset: int, size: int, depth: int) -> None:
        def open_() -> Content:
            return Content(file_blocks(path, offset, size), None if offset else path)

        with blaming(name):
            content = open_()
            if not (_is_tar(content) or _is_zip(content)):
                self.sources.append(Source(name, origin, size, open_, recognise(content.head)))
                return
            if depth == _DEEPEST:
                raise GeoATFError(f"archives may be nested only {_DEEPEST} deep")
        if content.compression or offset:
            path = self._store(name, content.blocks())
        with blaming(name):
            members = _tar_members(path) if _is_tar(content) else self._zip_members(path)
        self._add_each(
            name,
            (
                partial(self._add_stored, f"{name}/{member}", origin, file, offset, size, depth + 1)
                for member, file, offset, size in sorted(members)
                if not _is_aside(Path(member))
            ),
        )

    def _store(self, name: str, blocks: Iterable[bytes]) -> Path:
        """Writes to a name of our own, never to one that an archive gives."""
        with blaming(name), NamedTemporaryFile(dir=self._scratch(), delete=False) as file:
            file.writelines(blocks)
        return Path(file.name)

    def _zip_members(self, path: Path) -> list[tuple[str, Path, int, int]]:
        members = []
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                raise UnknownFormatError("it is an Excel workbook; save it as CSV")
            check_expansion(path.stat().st_size, sum(entry.file_size for entry in archive.infolist()))
            for entry in archive.infolist():
                if entry.flag_bits & 1:
                    raise GeoATFError("the archive is encrypted")
                if not entry.is_dir():
                    with archive.open(entry) as file:
                        copy = self._store(entry.filename, iter(partial(file.read, BLOCK_BYTES), b""))
                    members.append((entry.filename, copy, 0, entry.file_size))
        return members


def _is_aside(member: Path) -> bool:
    """Hidden files, and the notes that come with a data set, which may well quote its header."""
    hidden = any(part.startswith(".") and part != ".." for part in member.parts)
    return hidden or member.name.lower().startswith(("readme", "licen")) or member.suffix.lower() in (".md", ".pdf")


def _tar_members(path: Path) -> list[tuple[str, Path, int, int]]:
    with tarfile.open(path, "r:") as archive:
        return [(entry.name, path, entry.offset_data, entry.size) for entry in archive if entry.isreg()]


def _is_tar(content: Content) -> bool:
    return content.head[257:262] == b"ustar"


def _is_zip(content: Content) -> bool:
    return content.head.startswith(b"PK\x03\x04")
