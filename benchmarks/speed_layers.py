"""What actuated control, people and the default table cost, at the usual size and ten times it."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product

import trafficgym
from benchmarks.corpus import load_quietly, public_scenarios
from benchmarks.speed_engine import time_hour
from benchmarks.timing import Row, Timed, timed

PHASES = [{"movements": ["EB", "WB"]}, {"movements": ["NB", "SB"]}]


def _town(side: int, is_actuated: bool = False, has_people: bool = False) -> trafficgym.Scenario:
    builder, inner = trafficgym.Builder(), range(1, side + 1)
    for i, j in product(range(side + 2), repeat=2):
        if i in inner and j in inner:
            builder.junction(f"J{i}_{j}", 300 * i, 300 * j, control="signal")
        elif i in inner or j in inner:
            builder.junction(f"J{i}_{j}", 300 * i, 300 * j)
    for i, j in product(inner, range(side + 1)):
        builder.road(f"J{i}_{j}", f"J{i}_{j + 1}", two_way=True, lanes=2)
        builder.road(f"J{j}_{i}", f"J{j + 1}_{i}", two_way=True, lanes=2)
    for i, j in product(inner, inner):
        for x, y in ((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)) if has_people else ():
            builder.crosswalk(f"J{i}_{j}", 100, arm=f"J{x}_{y}")
        if is_actuated:
            builder.signal(f"J{i}_{j}", max_green=30, phases=PHASES)
    return builder.random_trips(1000 * side).build()


def _row(work: str, took: Timed, other: Timed | None = None) -> Row:
    ratio = f"{took.seconds / other.seconds:.2f}x" if other else ""
    return Row(work, str(took), str(other or ""), ratio, "", True)


def layers() -> Iterator[Row]:
    for side in (3, 10):
        plain = time_hour(trafficgym.Simulation(_town(side)))
        for name, scenario in (
            ("actuated timing sheets", _town(side, is_actuated=True)),
            ("400 people an hour at each", _town(side, has_people=True)),
        ):
            work = f"An hour of {side * side} signals with {name}, against without"
            yield _row(work, time_hour(trafficgym.Simulation(scenario)), plain)


def loading() -> Iterator[Row]:
    importing = partial(subprocess.run, [sys.executable, "-c", "import trafficgym"], check=True)
    yield _row("`import trafficgym`, with the start of Python", timed(importing))
    loads = {
        name: timed(lambda name=name: trafficgym.Simulation(load_quietly(name)), 0, 1)  # type: ignore[misc]
        for name in public_scenarios()
    }
    if loads:
        slowest = max(loads, key=lambda name: loads[name].seconds)
        yield _row(
            f"Loading the slowest of {len(loads)} SUMO scenarios ({slowest})", loads[slowest]
        )


def default_tables() -> Iterator[Row]:
    for name in ("intersection", "grid-3x3", "grid-10x10"):
        took = timed(partial(trafficgym.evaluate, name, quiet=True), 0, 1)
        yield _row(f"The default table of {name}, tuned, on two cores", took)
