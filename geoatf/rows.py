"""The base of the NumPy structured arrays that data moves in, so that mypy can tell one kind from another.

A kind is a `NewType` of `Rows`, and a plain array at run time. Slicing or selecting rows keeps the kind.
"""

from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:

    class Rows(NDArray[np.void]):
        @overload  # type: ignore[override]
        def __getitem__(self, index: str | list[str] | int, /) -> Any: ...
        @overload
        def __getitem__(self, index: slice | NDArray[Any], /) -> Self: ...
        def __getitem__(self, index: Any, /) -> Any: ...
        def take(self, rows: Any) -> Self: ...  # type: ignore[override]
        def compress(self, keep: Any) -> Self: ...  # type: ignore[override]

else:
    Rows = np.ndarray


def as_rows(array: NDArray[Any]) -> Rows:
    """For making a kind from an array, as in `Reports(as_rows(np.zeros(count, REPORT)))`."""
    return array  # type: ignore[return-value]
