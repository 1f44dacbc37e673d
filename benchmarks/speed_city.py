"""A whole city: the queue model around a detailed centre, and threads inside one simulation."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import trafficgym
from benchmarks.cityflow_grid import write_grid
from benchmarks.speed_engine import filled_grid, our_hour
from benchmarks.timing import Row, Timed, speed_up, timed
from trafficgym.scenario import Scenario

SIDE, CENTRE = 30, range(14, 17)


def delay_at(sim: trafficgym.Simulation, signals: list[str]) -> float:
    """The mean over the vehicles that have passed any of some signals, for each signal passed."""
    delays = sim.signal_delays()
    return sum(delays[id].delay for id in signals) / sum(delays[id].passed for id in signals)


def _centre(name: str, scenario: Scenario, pattern: str, controller: str) -> Iterator[Row]:
    signals = [pattern.format(x, y) for x in CENTRE for y in CENTRE]
    times, delays = [], []
    for detail in (trafficgym.Detail(signals), None):
        sim = trafficgym.Simulation(scenario, controller, detail=detail)
        sim.run(60)  # compiles
        sim.metrics()
        times.append(timed(partial(our_hour, sim), least=1))
        delays.append(delay_at(sim, signals))
    work = f"An hour of {name} under `{controller}` with a detailed 3x3 centre, against full detail"
    yield speed_up(work, times[0], times[1], 5)
    error = delays[0] / delays[1] - 1
    ours, full = (f"{delay:.1f} s" for delay in delays)
    yield Row(
        "Its delay at each central signal", ours, full, f"{error:+.1%}", "10%", abs(error) <= 0.1
    )


def detail() -> Iterator[Row]:
    scenario = trafficgym.load(f"grid-{SIDE}x{SIDE}")
    for controller in ("plan", "max-pressure"):
        yield from _centre(scenario.name, scenario, "J{}_{}", controller)
    with tempfile.TemporaryDirectory() as folder:
        scenario = trafficgym.load(*write_grid(Path(folder), SIDE))
    yield from _centre("CityFlow's 30x30 grid", scenario, "i_{}_{}", "plan")


def shared_stages() -> Iterator[Row]:
    sim = trafficgym.Simulation(filled_grid(SIDE, 30))
    sim.run(180)
    start, running = sim.snapshot(), sim.metrics().running
    best, speeds = {1: np.inf, 2: np.inf}, {}
    for sim.threads in (2, 1) * 3:
        sim.restore(start)
        best[sim.threads] = min(best[sim.threads], timed(partial(sim.run, 60), 0, 1).seconds)
        speeds[sim.threads] = sim.vehicles().speed
    if not np.array_equal(speeds[1], speeds[2]):
        raise RuntimeError("two threads gave another result than one")
    work = f"A minute of one grid with {running:,} vehicles, on two threads against one"
    yield speed_up(work, Timed(best[2], None), Timed(best[1], None), 1.5)
