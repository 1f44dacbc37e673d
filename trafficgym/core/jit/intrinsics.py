"""Machine operations that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from trafficgym.core.jit.lowering import BYTE, WORD, element, item_size
from trafficgym.core.jit.records import CACHE_LINE


@intrinsic
def set_flags(typing_context: Any, column: Any, start: Any) -> Any:
    """A bit for each of the 64 bytes of `column` from `start`, set where the byte is not zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(BYTE, 64)
        address = element(context, builder, column, *args)
        flags = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", flags, vector(None)), WORD)

    return types.int64(column, types.int64), generate


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The index of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def prefetch(typing_context: Any, column: Any, count: Any) -> Any:
    """Start to bring the first `count` elements of a column into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [BYTE.as_pointer(), word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        size = builder.mul(args[1], WORD(item_size(column)))
        with cgutils.for_range_slice(builder, WORD(0), size, WORD(CACHE_LINE)) as (offset, _):
            address = builder.gep(builder.extract_value(args[0], 0), [offset])
            builder.call(hint, [address, word(0), word(2), word(1)])  # to read, into level 2, data
        return context.get_dummy_value()

    return types.none(column, types.int64), generate
