"""Plain threads for kernels, which run without the GIL; and helpers for one large simulation."""

import functools
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from trafficgym.core.driving.lane_change import ponder_some
from trafficgym.core.driving.lookahead import look_some
from trafficgym.core.driving.movement import drive_some, gather_leaders
from trafficgym.core.junctions.requests import consider_some
from trafficgym.core.parallel import sharing as crew
from trafficgym.core.state import State
from trafficgym.jit import atomic_add, atomic_read, entry
from trafficgym.scenario.errors import is_whole

MOST_THREADS = 1_024
WORTHWHILE = 2_000  # vehicles: with fewer, sharing a stage costs more than it saves
PATIENCE = 1 << 20  # idle looks at the board, after which a helper offers its core to others


def checked_count(name: str, count: Any, most: int = MOST_THREADS) -> int:
    if not is_whole(count) or not 1 <= count <= most:
        raise ValueError(f"{name} is {count!r}, expected 1 to {most:,}")
    return int(count)


@functools.cache
def pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(threads, thread_name_prefix="trafficgym")


@entry
def _work_until_idle(s: State, patience: int) -> None:
    idle = 0
    while idle < patience and not atomic_read(s.board, crew.DISMISSED):
        start, stop = crew.take_part(s)
        idle += 1
        if start < stop:
            if s.stage == crew.PONDERING:
                ponder_some(s, start, stop)
            elif s.stage == crew.CONSIDERING:
                consider_some(s, start, stop)
            elif s.stage == crew.LOOKING:
                look_some(s, start, stop)
            elif s.stage == crew.GATHERING:
                gather_leaders(s, start, stop)
            else:
                drive_some(s, start, stop)
            atomic_add(s.board, crew.DONE, 1)
            idle = 0


def _help(state: State) -> None:
    try:
        while not state.board[crew.DISMISSED]:
            _work_until_idle(state, PATIENCE)
            time.sleep(0)
    finally:
        state.board[crew.DISMISSED] = 1


def with_helpers(state: State, threads: int, run: Callable[..., int], *arguments: Any) -> int:
    """Make one compiled call that runs `state`, on up to so many threads."""
    if threads == 1 or state.count < WORTHWHILE:
        return run(*arguments)
    _work_until_idle(state, 0)  # compiles here, and not in each helper
    state.board[:] = 0
    state.helpers = count = min(threads, max(os.cpu_count() or 1, 2)) - 1
    helpers = []
    try:
        helpers += [pool(count, os.getpid()).submit(_help, state) for _ in range(count)]
        return run(*arguments)
    finally:
        state.board[crew.DISMISSED], state.helpers = 1, 0
        for helper in helpers:
            if not helper.cancel():  # the pool may be busy with another simulation
                helper.result()
