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

from trafficgym.core.state import State
from trafficgym.jit import atomic_add, atomic_read, atomic_swap, kernel

CHECKING_LANES, CONSIDERING, LOOKING, GATHERING, DRIVING = range(5)  # the shared stages
# The counters, a cache line apart. They count parts, and only grow.
OFFERED, TAKEN, DONE, DISMISSED = range(0, 32, 8)
COUNTERS = 32
PARTS = 8  # for each thread, so that one that finishes early takes over some work


@kernel
def first_part(s: State, stage: int, size: int) -> tuple[int, int]:
    if s.workers == 0:
        return 0, size
    s.stage, s.stage_size, s.stage_first = stage, size, s.counters[OFFERED]
    s.part_size = (size // (PARTS * (s.workers + 1)) | 63) + 1  # flags are read 64 at a time
    atomic_add(s.counters, OFFERED, -(-size // s.part_size))
    return _take_or_wait(s)


@kernel
def next_part(s: State) -> tuple[int, int]:
    if s.workers == 0:
        return 0, 0
    atomic_add(s.counters, DONE, 1)
    return _take_or_wait(s)


@kernel
def take_part(s: State) -> tuple[int, int]:
    """An empty range if none is left. The stage cannot change while a part of it is held."""
    while True:
        part = atomic_read(s.counters, TAKEN)
        if part >= atomic_read(s.counters, OFFERED):
            return 0, 0
        if atomic_swap(s.counters, TAKEN, part, part + 1):
            start = (part - s.stage_first) * s.part_size
            return start, min(start + s.part_size, s.stage_size)


@kernel
def _take_or_wait(s: State) -> tuple[int, int]:
    start, stop = take_part(s)
    while start == stop and atomic_read(s.counters, DONE) < s.counters[OFFERED]:
        if atomic_read(s.counters, DISMISSED):  # a worker has raised, and will not finish
            break
    return start, stop
