"""Shares a stage of a tick among threads.

A shared stage works through a range, and each item writes only what is its own. So the range can
be cut anywhere, and the result does not depend on who takes which part. The leading thread runs
`step` as always, with this loop in each such stage:

    start, stop = first_part(s, STAGE, size)
    while start < stop:
        ...
        start, stop = next_part(s)

Alone, that is one pass over the whole range. With workers, it ends when every part is done.
"""

from trafficgym.core.parallel.state import SharedStage
from trafficgym.core.state import State
from trafficgym.jit import atomic_add, atomic_read, atomic_swap, kernel

# The counters, a cache line apart. They count parts, and only grow.
OFFERED, TAKEN, DONE, DISMISSED = range(0, 32, 8)
COUNTERS = 32
PARTS = 8  # for each thread, so that one that finishes early takes over some work


@kernel
def first_part(s: State, stage: SharedStage, size: int) -> tuple[int, int]:
    if s.parallel.workers == 0:
        return 0, size
    s.parallel.stage = stage
    s.parallel.stage_size = size
    s.parallel.stage_first = s.parallel.counters[OFFERED]
    s.parallel.part_size = (
        size // (PARTS * (s.parallel.workers + 1)) | 63
    ) + 1  # flags are read 64 at a time
    atomic_add(s.parallel.counters, OFFERED, -(-size // s.parallel.part_size))
    return _take_or_wait(s)


@kernel
def next_part(s: State) -> tuple[int, int]:
    if s.parallel.workers == 0:
        return 0, 0
    atomic_add(s.parallel.counters, DONE, 1)
    return _take_or_wait(s)


@kernel
def take_part(s: State) -> tuple[int, int]:
    """An empty range if none is left. The stage cannot change while a part of it is held."""
    while True:
        part = atomic_read(s.parallel.counters, TAKEN)
        if part >= atomic_read(s.parallel.counters, OFFERED):
            return 0, 0
        if atomic_swap(s.parallel.counters, TAKEN, part, part + 1):
            start = (part - s.parallel.stage_first) * s.parallel.part_size
            return start, min(start + s.parallel.part_size, s.parallel.stage_size)


@kernel
def _take_or_wait(s: State) -> tuple[int, int]:
    start, stop = take_part(s)
    while start == stop and atomic_read(s.parallel.counters, DONE) < s.parallel.counters[OFFERED]:
        if atomic_read(s.parallel.counters, DISMISSED):  # a worker has raised, and will not finish
            break
    return start, stop
