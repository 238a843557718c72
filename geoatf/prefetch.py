"""For tables too large for the cache: rows that begin on its lines, and a hint to fetch one before it is needed."""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LINE_BYTES = 64


def aligned_zeros(count: int, row: np.dtype[Any]) -> Any:
    memory = np.zeros(count * row.itemsize + _LINE_BYTES, np.uint8)
    return np.frombuffer(memory, row, count, -memory.ctypes.data % _LINE_BYTES)


def _prefetch(typing: Any, row: Any, size: Any) -> Any:
    """Call as `prefetch(table[row], size)` for the first `size` bytes of a row, where `size` is a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        is_array = isinstance(row, types.Array)
        start = context.make_array(row)(context, builder, arguments[0]).data if is_array else arguments[0]
        start = builder.bitcast(start, cgutils.voidptr_t)
        for offset in sorted({*range(0, size.literal_value, _LINE_BYTES), size.literal_value - 1}):
            # For reading, into every level of cache, as data
            builder.call(hint, [builder.gep(start, [word(offset)]), word(0), word(3), word(1)])

    return types.void(row, size), generate


prefetch: Any = intrinsic(prefer_literal=True)(_prefetch)
