"""The thin layer over Numba that every kernel is written on: records, columns, decorators."""

from trafficgym.jit.compile import entry, kernel, subroutine
from trafficgym.jit.intrinsics import atomic_add, atomic_read, atomic_swap, flagged, prefetch
from trafficgym.jit.records import (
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
    "atomic_add",
    "atomic_read",
    "atomic_swap",
    "enlarged",
    "entry",
    "flagged",
    "kernel",
    "prefetch",
    "subroutine",
]
