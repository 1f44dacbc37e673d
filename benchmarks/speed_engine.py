"""The simulator alone: simulated hours, controllers, loading, start-up and scale."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium

import trafficgym
from benchmarks.cityflow_grid import write_grid
from benchmarks.corpus import config_of, load_quietly, public_scenarios
from benchmarks.peers import optional
from benchmarks.timing import CITYFLOW_SETS, DATA, Row, Timed, speed_up, timed
from trafficgym.control import CONTROLLERS
from trafficgym.envs.backends.cityflow import new_engine
from trafficgym.scenario import Demand, Driver, Flow, Route, Scenario
from trafficgym.scenario.builtin import grid

JINAN = DATA / "cityflow" / "jinan_3x4"


def our_hour(sim: trafficgym.Simulation) -> int:
    sim.reset()
    sim.run()
    return sim.metrics().finished


@cache
def _due_in_jinan() -> int:
    sim = trafficgym.Simulation(JINAN)
    sim.run()
    return sim.metrics().due


def finished_in_jinan(engine: Any) -> int:
    """After an hour in an `Engine`, which has no such count."""
    return _due_in_jinan() - len(engine.get_vehicles(include_waiting=True))


def time_hour(sim: trafficgym.Simulation) -> Timed:
    return timed(partial(our_hour, sim), least=3)


def _cityflow_hour(engine: Any) -> None:
    engine.reset(True)
    for _ in range(3600):
        engine.next_step()


def _against_cityflow(name: str, roadnet: Path, flow: Path) -> Row:
    sim = trafficgym.Simulation(trafficgym.load(roadnet, flow))
    ours, engine = time_hour(sim), new_engine(roadnet, flow, False)
    peer = timed(partial(_cityflow_hour, engine), least=1)
    finished = sim.metrics().due - len(engine.get_vehicles(include_waiting=True))
    return speed_up(
        f"An hour of {name}, against CityFlow", ours, peer._replace(result=finished), 35
    )


def cityflow_hours() -> Iterator[Row]:
    if optional("cityflow"):
        for name in CITYFLOW_SETS:
            folder = DATA / "cityflow" / name
            yield _against_cityflow(name, folder / "roadnet.json", folder / "flow.json")


def large_grid() -> Iterator[Row]:
    if optional("cityflow"):
        with tempfile.TemporaryDirectory() as folder:
            files = write_grid(Path(folder), 30)
            yield _against_cityflow("a 30x30 grid", *files)
            ours = timed(lambda: trafficgym.Simulation(trafficgym.load(*files)) and None)
            peer = timed(lambda: new_engine(*files, False) and None)
            yield speed_up(
                f"Loading that grid ({files[0].stat().st_size / 1e6:.0f} MB)", ours, peer, 1
            )


def sumo_hours() -> Iterator[Row]:
    libsumo = optional("libsumo")

    def sumo_hour(config: Path, end: float) -> int:
        quiet = ["--no-warnings", "--no-step-log", "--device.tripinfo.probability", "1"]
        libsumo.start(["sumo", "-c", str(config), "--time-to-teleport", "-1", *quiet])
        libsumo.simulationStep(end)
        finished = int(libsumo.simulation.getParameter("", "device.tripinfo.count"))
        libsumo.close()
        return finished

    for name in public_scenarios() if libsumo else ():
        scenario = load_quietly(name)
        scenario = scenario.until(min(scenario.duration, 3600))
        ours = time_hour(trafficgym.Simulation(scenario))
        end = scenario.begin + scenario.duration
        peer = timed(partial(sumo_hour, config_of(name), end), least=1)
        span = "An hour" if scenario.duration == 3600 else f"{scenario.duration / 60:.0f} minutes"
        yield speed_up(f"{span} of {name}, against libsumo", ours, peer, 60)


def controllers() -> Iterator[Row]:
    scenario, costs = trafficgym.load(JINAN), {}
    for name in CONTROLLERS:
        sim = trafficgym.Simulation(scenario, name)
        costs[name] = time_hour(sim).seconds / sim.episode.state.driving.updates * 1e9
    worst = max(costs, key=costs.__getitem__)
    ratio = costs[worst] / costs["plan"]
    work = f"The slowest controller (`{worst}`) on Jinan, against `plan`, per vehicle update"
    yield Row(
        work,
        f"{costs[worst]:.1f} ns",
        f"{costs['plan']:.1f} ns",
        f"{ratio:.2f}x",
        "at most 1.3x",
        ratio <= 1.3,
    )


def snapshots() -> Iterator[Row]:
    sim = trafficgym.Simulation(JINAN, "advanced-mp")
    twenty = Timed(time_hour(sim).seconds * 20 / 720, None)
    saved = sim.snapshot()
    for name, work in (
        ("snapshot", sim.snapshot),
        ("restore", partial(sim.restore, saved)),
        ("reset", sim.reset),
    ):
        yield speed_up(f"`{name}` on Jinan, against 20 decisions", timed(work, 0.3), twenty, 1)


def start_up() -> Iterator[Row]:
    code = (
        "import gymnasium, trafficgym; e = gymnasium.make('trafficgym/Signal-v0');"
        " e.reset(); e.step(0); trafficgym.Simulation('intersection').run(1);"
        " trafficgym.evaluate('intersection', 'actuated', seeds=1)"
    )
    with tempfile.TemporaryDirectory() as cache:
        run = partial(subprocess.run, [sys.executable, "-c", code], check=True, capture_output=True)
        for name, limit, least in (("cold", 20, 1), ("warm", 2, 3)):
            took = timed(partial(run, env=os.environ | {"NUMBA_CACHE_DIR": cache}), 0, least)
            yield Row(
                f"Process start to a first step, `Simulation` and `evaluate`, {name} cache",
                str(took),
                "",
                "",
                f"{limit} s",
                took.seconds <= limit,
            )


def filled_grid(side: int, per_road: int = 78) -> Scenario:
    """Roads of 1 km, each given its vehicles in the first 100 s, at random positions."""
    network = grid(side, side, spacing=1000.0).network
    straight = {}
    for road in network.roads:
        (x, y), (to_x, to_y) = (map(int, end[1:].split("_")) for end in (road.start, road.end))
        straight[road.id] = f"{road.end}-J{2 * to_x - x}_{2 * to_y - y}"
    routes = []
    for road in network.roads:
        roads = [road.id]
        while len(roads) < 6 and straight[roads[-1]] in straight:
            roads.append(straight[roads[-1]])
        routes.append(Route(tuple(roads), "path"))
    flows = [
        Flow(f"f{i}", (i,), (0,), 0, period=100 / per_road, count=per_road, position="random")
        for i in range(len(routes))
    ]
    return Scenario(f"filled-{side}", network, Demand(tuple(flows), tuple(routes), (Driver(),)))


def scale() -> Iterator[Row]:
    import resource

    costs = []
    for side in (6, 60):
        sim = trafficgym.Simulation(filled_grid(side))
        sim.run(120)
        state = sim.episode.state
        before, count = state.driving.updates, state.count
        took = timed(partial(sim.run, 60), 0, 1)
        costs.append((took.seconds / (state.driving.updates - before) * 1e9, count))
    ratio = costs[1][0] / costs[0][0]
    large, small = (f"{cost:.1f} ns ({count:,} running)" for cost, count in costs[::-1])
    yield Row(
        "A vehicle update on a large grid, against a small one",
        large,
        small,
        f"{ratio:.2f}x",
        "at most 3x",
        ratio <= 3,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    yield Row("The process's peak memory by then", f"{peak:.2f} GB", "", "", "under 4 GB", peak < 4)


def memory() -> Iterator[Row]:
    scenario, sizes = trafficgym.load(JINAN), []
    trafficgym.Simulation(scenario)
    for count in (1, 1, 17):
        tracemalloc.start()
        envs = gymnasium.make_vec("trafficgym/Network-v0", count, scenario=scenario)
        envs.reset(seed=0)
        envs.action_space.seed(0)
        for _ in range(720):
            envs.step(envs.action_space.sample())
        sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    each = (sizes[2] - sizes[1]) / 16e6
    yield Row(
        "Memory for each further Jinan environment, under random actions",
        f"{each:.2f} MB",
        "",
        "",
        "0.5 MB",
        each <= 0.5,
    )
