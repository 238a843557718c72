"""The bytes of one input, decompressed and within limits."""

import bz2
import gzip
import io
import lzma
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from geoatf.errors import GeoATFError
from geoatf.ingest.formats.scan import MAX_LINE_BYTES

MAX_EXPANSION = 200  # real recordings compress 2 to 30 times
BLOCK_BYTES = 1 << 20

_FREE_BYTES = 16 << 20  # small inputs may expand by any factor
_HEAD_BYTES = 4096  # the least by which a format is told; a slow pipe must not take long to give it
_BOM = b"\xef\xbb\xbf"


def _arrow_stream(codec: str, file: Any) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, codec)


_CODECS: dict[bytes, tuple[str, Callable[[Any], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"BZh": ("bzip2", bz2.open),
    b"\xfd7zXZ\x00": ("xz", lzma.open),
    b"\x28\xb5\x2f\xfd": ("zstd", partial(_arrow_stream, "zstd")),
    b"\x04\x22\x4d\x18": ("lz4", partial(_arrow_stream, "lz4")),
}


def check_expansion(stored: int, expanded: int) -> None:
    if expanded > _FREE_BYTES + MAX_EXPANSION * stored:
        raise GeoATFError(f"it expands to over {MAX_EXPANSION} times its size, which is the limit")


def file_blocks(path: Path, offset: int, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(offset)
        while block := file.read(min(size, BLOCK_BYTES)):
            size -= len(block)
            yield block


class LineJoiner:
    """Turns pieces of text into runs of whole lines. An overlong line is dropped without being held."""

    def __init__(self, dropped: Counter[str], limit: int = MAX_LINE_BYTES) -> None:
        self._dropped, self._limit = dropped, limit
        self._rest: bytes | None = b""  # None while an overlong line goes by

    def push(self, piece: bytes) -> bytes:
        if b"\n" not in piece:
            piece = piece.replace(b"\r", b"\n")
        if self._rest is None:
            _, ended, piece = piece.partition(b"\n")
            if not ended:
                return b""
        whole = piece.rfind(b"\n") + 1
        if whole:
            lines, self._rest = b"".join([self._rest or b"", memoryview(piece)[:whole]]), piece[whole:]
        else:
            lines, self._rest = b"", (self._rest or b"") + piece
        if len(self._rest) > self._limit:
            self._dropped["line_too_long"] += 1
            self._rest = None
        return lines


class _BlockFile(io.RawIOBase):
    """Blocks as the file that a decompressor wants."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block, self.consumed = blocks, io.BytesIO(), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (count := self._block.readinto(buffer)):
            self._block = io.BytesIO(next(self._blocks, b""))
            count = self._block.readinto(buffer)
        self.consumed += count
        return count


class Content:
    """An input that can be read once. `head` is its beginning, which `blocks` gives again."""

    def __init__(self, stored: Iterable[bytes], whole_file: Path | None = None, *, piped: bool = False) -> None:
        self.piped = piped
        self.compression: str | None = None
        self.consumed = 0  # stored bytes so far
        self._whole_file = whole_file
        self._blocks = iter(stored)
        self.head = self._first_bytes()
        for magic, (name, decompress) in _CODECS.items():
            if self.head.startswith(magic) and not self.compression:
                self.compression, self._whole_file = name, None
                self._blocks = self._expand(decompress, _BlockFile(chain([self.head], self._blocks)))
                self.head = self._first_bytes()
        self.head = self.head.removeprefix(_BOM)

    def _first_bytes(self) -> bytes:
        head = b""
        while len(head) < _HEAD_BYTES and (block := next(self._blocks, b"")):
            head += block
        return head

    def _expand(self, decompress: Callable[[Any], Any], stored: _BlockFile) -> Iterator[bytes]:
        expanded = 0
        try:
            with decompress(io.BufferedReader(stored)) as file:
                while block := file.read(BLOCK_BYTES):
                    expanded += len(block)
                    self.consumed = stored.consumed
                    check_expansion(self.consumed, expanded)
                    yield block
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise GeoATFError(
                f"its {self.compression} data is damaged or cut short ({error}). "
                "To use the part before the damage, decompress it into a pipe and read `-`"
            ) from None

    def blocks(self) -> Iterator[bytes]:
        for block in chain([self.head], self._blocks):
            self.consumed += 0 if self.compression else len(block)
            yield block

    def lines(self, dropped: Counter[str], at_least: int = 1, limit: int = MAX_LINE_BYTES) -> Iterator[bytes]:
        """Runs of whole lines, each but the last of `at_least` bytes or more."""
        joiner, held, size = LineJoiner(dropped, limit), [], 0
        for block in self.blocks():
            held.append(joiner.push(block))
            size += len(held[-1])
            if size >= at_least:
                yield b"".join(held)
                held, size = [], 0
        if (rest := b"".join([*held, joiner.push(b"\n")])).strip():
            yield rest[:-1] if rest.endswith(b"\n\n") else rest

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The content as a file, for formats that keep their index at the end."""
        with self._whole_file.open("rb") if self._whole_file else TemporaryFile() as file:
            if not self._whole_file:
                file.writelines(self.blocks())
                file.seek(0)
            yield file


def first_lines(head: bytes, count: int = 200) -> list[bytes]:
    """The lines by which a text format is told."""
    return [line for line in head[: 4 * MAX_LINE_BYTES].splitlines()[: 5 * count] if line.strip()][:count]
