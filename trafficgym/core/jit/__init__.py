"""The thin layer over Numba that every kernel is written on: records, columns, decorators."""

from trafficgym.core.jit.compile import entry, kernel
from trafficgym.core.jit.intrinsics import lowest_bit, prefetch, set_flags
from trafficgym.core.jit.records import (
    Bytes,
    Double,
    Doubles,
    Floats,
    Ints,
    Long,
    Longs,
    Row,
    Struct,
    Structs,
    Table,
    Unsigned,
    enlarged,
)

__all__ = [
    "Bytes",
    "Double",
    "Doubles",
    "Floats",
    "Ints",
    "Long",
    "Longs",
    "Row",
    "Struct",
    "Structs",
    "Table",
    "Unsigned",
    "enlarged",
    "entry",
    "kernel",
    "lowest_bit",
    "prefetch",
    "set_flags",
]
