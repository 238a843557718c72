"""Training examples in columns, which lie on disk, so that a data set need not fit in memory."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from geoatf.models.network import Inputs
from geoatf.units import Floats, Ints, Mask


def map_file(path: Path, like: NDArray[Any]) -> NDArray[Any]:
    """The rows in a file, which have the type and shape of those of `like`. Writing to them leaves it unchanged."""
    if not path.stat().st_size:
        return like[:0]
    return np.asarray(np.memmap(path, like.dtype, "c")).reshape(-1, *like.shape[1:])


def scratch(within: Path | None) -> "tempfile.TemporaryDirectory[str]":
    """A mapped file outlasts its name, so the folder can go as soon as its files are mapped."""
    if within:
        within.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix=".examples-", dir=within, ignore_cleanup_errors=True)


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    anchor: Floats  # [n, (lat, lon, alt_m)]
    truth_m: Floats  # [n, 16, (east_m, north_m, up_m)]
    known: Mask  # [n, 16]
    landed: Mask  # [n, 16]
    reckoned_mps: Floats  # [n, 3]: dead reckoning's velocity
    height_m: Floats  # [n], above the nearest airfield
    recording: Ints
    copy: Ints  # 0 for the recording as it is, or which degraded copy of it
    flight: Ints  # within its recording
    part: Ints

    def __len__(self) -> int:
        return len(self.anchor)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self._columns())

    def _columns(self) -> list[NDArray[Any]]:
        return [*self.inputs, *(getattr(self, field.name) for field in fields(self)[1:])]

    def _rebuilt(self, columns: list[NDArray[Any]]) -> Self:
        return type(self)(tuple(columns[: len(self.inputs)]), *columns[len(self.inputs) :])

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return self._rebuilt([column[rows] for column in self._columns()])

    def append_to(self, folder: Path) -> None:
        for number, column in enumerate(self._columns()):
            with (folder / str(number)).open("ab") as file:
                np.ascontiguousarray(column).tofile(file)

    def stored_in(self, folder: Path) -> Self:
        """All that examples like these have appended to a folder."""
        return self._rebuilt([map_file(folder / str(number), like) for number, like in enumerate(self._columns())])

    @classmethod
    def join(cls, parts: Iterable[Self], within: Path | None = None) -> Self:
        """One or more parts as one, on disk: in the folder `within`, or else in the system's temporary one."""
        with scratch(within) as name:
            for part in parts:
                part.append_to(Path(name))
            return part.stored_in(Path(name))
