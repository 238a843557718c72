"""A hint to the processor to fetch memory that a kernel will soon need. numba has no function for it."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LINE_BYTES = 64


def _prefetch(typing: Any, record: Any, size: Any) -> Any:
    """Call as `prefetch(table[row], size)` for the first `size` bytes of a record, where `size` is a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = builder.bitcast(arguments[0], cgutils.voidptr_t)
        for offset in range(0, size.literal_value + _LINE_BYTES - 1, _LINE_BYTES):
            # For reading, into every level of cache, as data
            builder.call(hint, [builder.gep(start, [word(offset)]), word(0), word(3), word(1)])

    return types.void(record, size), generate


prefetch: Any = intrinsic(prefer_literal=True)(_prefetch)
