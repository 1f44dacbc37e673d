"""The thin layer over Numba that every kernel is written on: records, columns, decorators."""

from trafficgym.jit.columns import copier, prefetcher, reorder, resize
from trafficgym.jit.compile import entry, kernel, subroutine
from trafficgym.jit.intrinsics import atomic_add, atomic_read, atomic_swap, flagged, prefetch
from trafficgym.jit.records import (
    Along,
    Bytes,
    Double,
    Doubles,
    Floats,
    Group,
    Into,
    Ints,
    Long,
    Longs,
    Row,
    Short,
    Struct,
    Structs,
    Table,
    Unsigned,
    enlarged,
)
from trafficgym.jit.switch import Switch

__all__ = [
    "Along",
    "Bytes",
    "Double",
    "Doubles",
    "Floats",
    "Group",
    "Into",
    "Ints",
    "Long",
    "Longs",
    "Row",
    "Short",
    "Struct",
    "Structs",
    "Switch",
    "Table",
    "Unsigned",
    "atomic_add",
    "atomic_read",
    "atomic_swap",
    "copier",
    "enlarged",
    "entry",
    "flagged",
    "kernel",
    "prefetch",
    "prefetcher",
    "reorder",
    "resize",
    "subroutine",
]
