"""Two machine operations that Numba has no name for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from trafficgym.core.jit.lowering import BYTE, WORD, element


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
