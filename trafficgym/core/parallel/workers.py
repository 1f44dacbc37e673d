"""Plain threads for kernels, which run without the GIL; and workers for one large simulation."""

import functools
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from trafficgym.core.driving.lane_change import check_some_lanes
from trafficgym.core.driving.lookahead import look_some
from trafficgym.core.driving.movement import accelerate_some, move_some
from trafficgym.core.junctions.requests import consider_some
from trafficgym.core.parallel import sharing
from trafficgym.core.parallel.state import SharedStage
from trafficgym.core.state import State
from trafficgym.jit import atomic_add, atomic_read, entry
from trafficgym.scenario.errors import is_whole

MOST_THREADS = 1_024
WORTHWHILE = 2_000  # vehicles: with fewer, sharing a stage costs more than it saves
PATIENCE = 1 << 20  # idle looks at the counters, after which a worker offers its core to others


def checked_count(name: str, count: Any, most: int = MOST_THREADS) -> int:
    if not is_whole(count) or not 1 <= count <= most:
        raise ValueError(f"{name} is {count!r}, expected 1 to {most:,}")
    return int(count)


@functools.cache
def pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads, thread_name_prefix="trafficgym")


def for_each(items: Iterable[Any], work: Callable[[Any], None], threads: int) -> None:
    """No work goes on after it has returned or raised."""
    if threads == 1:
        for item in items:
            work(item)
        return
    jobs = [pool(threads, os.getpid()).submit(work, item) for item in items]
    try:
        for job in jobs:
            job.result()
    finally:
        wait([job for job in jobs if not job.cancel()])


@entry
def _work_until_idle(s: State, patience: int) -> None:
    idle = 0
    while idle < patience and not atomic_read(s.parallel.counters, sharing.DISMISSED):
        start, stop = sharing.take_part(s)
        idle += 1
        if start < stop:
            if s.parallel.stage == SharedStage.CHECKING_LANES:
                check_some_lanes(s, start, stop)
            elif s.parallel.stage == SharedStage.CONSIDERING:
                consider_some(s, start, stop)
            elif s.parallel.stage == SharedStage.LOOKING:
                look_some(s, start, stop)
            elif s.parallel.stage == SharedStage.ACCELERATING:
                accelerate_some(s, start, stop)
            else:
                move_some(s, start, stop)
            atomic_add(s.parallel.counters, sharing.DONE, 1)
            idle = 0


def _work(state: State) -> None:
    try:
        while not state.parallel.counters[sharing.DISMISSED]:
            _work_until_idle(state, PATIENCE)
            time.sleep(0)
    finally:
        state.parallel.counters[sharing.DISMISSED] = 1


def with_workers(state: State, threads: int, run: Callable[..., int], *arguments: Any) -> int:
    """Make one compiled call that runs `state`, on up to so many threads."""
    if threads == 1 or state.count < WORTHWHILE:
        return run(*arguments)
    _work_until_idle(state, 0)  # compiles here, and not in each worker
    state.parallel.counters[:] = 0
    state.parallel.workers = count = min(threads, max(os.cpu_count() or 1, 2)) - 1
    workers = []
    try:
        workers += [pool(count, os.getpid()).submit(_work, state) for _ in range(count)]
        return run(*arguments)
    finally:
        state.parallel.counters[sharing.DISMISSED], state.parallel.workers = 1, 0
        for worker in workers:
            if not worker.cancel():  # the pool may be busy with another simulation
                worker.result()
