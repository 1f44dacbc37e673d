"""Drives generated towns and all the public data hard, and checks each episode from outside.

    python -m benchmarks.soak [--episodes N] [--first K] [--workers W]

Episode K is the same everywhere, so `--first K --episodes 1` repeats a failure. Of each 5,000,
the towns of episodes 3,000 to 4,499 have pedestrians and bus lines. Set NUMBA_BOUNDSCHECK=1 to have
every index checked too.
"""

import argparse
import functools
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import trafficgym
from benchmarks.referee import Referee
from benchmarks.referee_people import CrosswalkReferee
from benchmarks.soak_signals import light_faults, with_logic
from benchmarks.timing import DATA
from trafficgym.core.measure.metrics import Metrics
from trafficgym.scenario import Scenario
from trafficgym.scenario.builtin import GENERATORS
from trafficgym.scenario.generators.town import town

STEPS = (0.05, 0.1, 0.2, 0.25, 0.3, 0.5, 0.5, 0.5, 0.5, 0.75, 1.0, 1.0)
LOOKS, CLOSE_LOOKS = 20, 40  # spread over an episode; and one step apart
DATA_EVERY, TWIN_EVERY, QUEUES_EVERY, CITY_EVERY = 10, 25, 7, 50  # episodes
SAME_TOWN = 5  # episodes: to build a town takes longer than to run it
WITH_LOGIC = (0, 4)  # of each six towns: these have turn pockets, and signals with plans
WITH_PEOPLE = range(600, 900)  # of each thousand towns
RULES = ("actuated", "cycle", "max-pressure", "sotl", "webster")
CITY = "grid-8x8"  # large enough for threads inside one simulation


@functools.cache
def _named(source: str | Path, duration: float) -> Scenario:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", trafficgym.ScenarioWarning)
        return trafficgym.load(source).until(duration)


@functools.lru_cache(2)
def _town(seed: int, duration: float) -> Scenario:
    people = seed % 1000 in WITH_PEOPLE
    if seed % 6 not in WITH_LOGIC:
        return town(seed, signalled=0.6, people=people).until(duration)
    scenario = town(seed, signalled=0.6, pockets=0.4, people=people).until(duration)
    return with_logic(scenario, np.random.default_rng(seed))


def scenario_of(episode: int, duration: float) -> Scenario:
    """Its demand ends after `duration`, so that it can drain."""
    if episode % CITY_EVERY == 5:
        return _named(CITY, duration).scale_demand(2)
    if episode % DATA_EVERY:
        return _town(episode // SAME_TOWN, duration)
    sources = [*sorted(DATA.glob("cityflow/*")), *sorted(DATA.glob("sumo/*")), *GENERATORS]
    sources[sources.index("ring")] = "grid-3x3"  # the ring's vehicles never leave
    return _named(sources[episode // DATA_EVERY % len(sources)], duration)


def _incident(sim: trafficgym.Simulation, rng: np.random.Generator) -> None:
    network, cars, duration = sim.scenario.network, sim.vehicles(True), rng.uniform(10, 120)
    road = network.roads[rng.integers(len(network.roads))]
    match rng.integers(4):
        case 0 if len(cars):
            sim.stop_vehicle(str(rng.choice(cars.id)), duration)
        case 1:
            lane = road.lanes[rng.integers(len(road.lanes))]
            sim.block_lane(lane.id, rng.uniform(0, lane.length), duration)
        case 2:
            sim.close_road(road.id, duration)
        case _:
            sim.set_speed_limit(road.id, rng.uniform(2, 25), duration)


def _move_area(sim: trafficgym.Simulation, rng: np.random.Generator) -> None:
    signals = [signal.id for signal in sim.scenario.network.signals if rng.random() < 0.4]
    sim.set_detail(None if rng.random() < 0.2 else trafficgym.Detail(tuple(signals)))


def start(episode: int) -> tuple[trafficgym.Simulation, np.random.Generator, float]:
    rng = np.random.default_rng(episode)
    dt = float(rng.choice(STEPS))
    duration = 200.0 if dt < 0.2 else 600.0
    scenario = scenario_of(episode, duration).scale_demand(rng.uniform(0.5, 3))
    has_logic = any(signal.schedule for signal in scenario.network.signals)
    controller = "plan" if has_logic and episode % SAME_TOWN else "random"
    protocol = trafficgym.Protocol()
    if scenario.pedestrians.flows:  # every kind of control, and some that is very hasty
        controller = str(rng.choice([controller, controller, "plan", rng.choice(RULES)]))
        hasty = trafficgym.Protocol(1, 1, max_green=(None, 3)[episode % 2])
        protocol = trafficgym.Protocol(max_red=(None, 30)[episode % 2])
        protocol = hasty if rng.random() < 0.5 else protocol
    sim = trafficgym.Simulation(scenario, controller, episode, dt, protocol=protocol)
    return sim, rng, duration


def run_episode(episode: int) -> tuple[Referee, trafficgym.Simulation]:
    sim, rng, duration = start(episode)
    referee, close_at = Referee(sim), rng.integers(LOOKS)
    if sim.scenario.pedestrians.flows:
        CrosswalkReferee(sim, referee.fault)
    for look in range(LOOKS):
        sim.run(duration / LOOKS)
        if rng.random() < 0.15:
            _incident(sim, rng)
        if episode % QUEUES_EVERY == 3 and rng.random() < 0.3:
            _move_area(sim, rng)
        referee.look()
        shown = []
        for _ in range(CLOSE_LOOKS if look == close_at else 0):
            sim.step()
            referee.look()
            shown.append(sim.signals())
        if shown and any(signal.schedule for signal in referee.network.signals):
            walks, min_green = (
                sim.scenario.pedestrians.used,
                sim.episode.compiled.protocol.min_green,
            )
            for fault in light_faults(referee.network, shown, sim.dt, walks, min_green):
                referee.fault("lights", fault)
    referee.count()
    saved = sim.snapshot()
    sim.run(60)
    ahead = sim.metrics()
    sim.restore(saved)
    sim.threads = 2
    sim.run(60)
    if sim.metrics() != ahead:
        referee.fault("snapshot", "a restored run on two threads went another way")
    sim.threads = 1
    referee.drain()
    state = sim.episode.state
    if hard_brakes := sim.metrics().hard_brakes:
        referee.fault(
            "braking",
            f"the safety bound outranked the braking cap {hard_brakes} times",
        )
    held = (
        state.junctions.claims,
        *(state.segments[name] for name in ("head", "reserved", "load")),
    )
    if not sim.episode.running and any(column.any() for column in held):
        referee.fault("claim", "the network is empty, but something is still held")
    if episode % TWIN_EVERY == 1 and sim.scenario.network.signals:
        _compare_batches(referee, sim.scenario, episode)
    return referee, sim


def _compare_batches(referee: Referee, scenario: Scenario, seed: int) -> None:
    """The first environment must not depend on the size of its batch, nor on threads."""
    ends: list[Any] = []
    for count, threads in ((1, 1), (3, 2)):
        envs: Any = gymnasium.make_vec(
            "trafficgym/Network-v0", count, scenario=scenario, threads=threads
        )
        envs.reset(seed=seed)
        envs.single_action_space.seed(seed)
        for _ in range(40):
            observations = envs.step(np.tile(envs.single_action_space.sample(), (count, 1)))[0]
        ends.append((observations[0].tolist(), envs.traffic().metrics()))
    if ends[0] != ends[1]:
        referee.fault("batch", "results depend on the batch size or on threads")


def outcome(episode: int) -> tuple[list[str], int, Metrics]:
    referee, sim = run_episode(episode)
    return referee.faults, sim.episode.state.driving.updates, sim.metrics()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("episodes", 10_000), ("first", 0), ("workers", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    episodes = range(args.first, args.first + args.episodes)
    here = outcome(args.first)  # compiles before the workers start
    kinds: Counter[str] = Counter()
    updates = gridlocks = failed = 0
    with ProcessPoolExecutor(args.workers) as pool:
        for episode, result in zip(episodes, pool.map(outcome, episodes, chunksize=5), strict=True):
            faults, count, metrics = result
            if episode == args.first and result != here:
                faults = [*faults, "process: another process gave another result"]
            updates, gridlocks, failed = (
                updates + count,
                gridlocks + bool(metrics.gridlocked),
                failed + bool(faults),
            )
            kinds.update({fault.split()[0] for fault in faults})
            if faults:
                print(f"episode {episode}: {faults[0]}", flush=True)
    print(
        f"{len(episodes):,} episodes, {updates:,} vehicle updates, {gridlocks} "
        f"gridlocked, {failed} with faults {dict(kinds)}"
    )
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
