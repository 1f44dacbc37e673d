"""How benchmarks time things, and what they print."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(os.environ.get("TRAFFICGYM_DATA", "../shared/data"))
CITYFLOW_SETS = ("hangzhou_1x1", "hangzhou_4x4", "jinan_3x4", "manhattan_16x3", "atlanta_1x5")
RESCO_SETS = ("cologne1", "cologne8", "ingolstadt1", "ingolstadt21", "grid4x4", "arterial4x4")


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    figure: str
    target: str
    is_met: bool

    def __str__(self) -> str:
        return (
            f"| {self.work} | {self.ours} | {self.peer} | {self.figure} | "
            f"{self.target}{'' if self.is_met else ' (missed)'} |"
        )


class Timed(NamedTuple):
    seconds: float
    result: Any

    def __str__(self) -> str:
        time = f"{self.seconds * 1e3:.3g} ms" if self.seconds < 0.9995 else f"{self.seconds:.3g} s"
        return time + (f" ({self.result:,})" if isinstance(self.result, int) else "")


def timed(work: Callable[[], Any], budget: float = 2.0, least: int = 2) -> Timed:
    """The fastest of the runs that fit in the budget."""
    runs: list[Timed] = []
    while len(runs) < least or (sum(run.seconds for run in runs) < budget and len(runs) < 1000):
        start = time.perf_counter()
        result = work()
        runs.append(Timed(time.perf_counter() - start, result))
    return min(runs, key=lambda run: run.seconds)


def speed_up(work: str, ours: Timed, peer: Timed, target: float) -> Row:
    ratio = peer.seconds / ours.seconds
    return Row(work, str(ours), str(peer), f"{ratio:.3g}x", f"{target:g}x", ratio >= target)


def slowdown(work: str, ours: Timed, other: Timed, most: float) -> Row:
    ratio = ours.seconds / other.seconds
    return Row(work, str(ours), str(other), f"{ratio:.2f}x", f"at most {most:g}x", ratio <= most)


@contextmanager
def one_core() -> Iterator[None]:
    """Threads and processes started inside inherit the pinning."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
