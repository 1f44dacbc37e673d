"""Where vehicles stand, here and in SUMO: ranks roads and movements by the difference.

    python -m benchmarks.standing [--rows N] [NAME ...]

Both run `plan` on three seeds, and are read once a second. A vehicle stands if it is below
0.1 m/s. A road counts those on its lanes; a movement also those in the junction that ends it.
"""

import argparse
from collections import Counter

import numpy as np

import trafficgym
from benchmarks.corpus import config_of, load_quietly
from benchmarks.peers import optional
from trafficgym.core.driving.state import WAITING_SPEED

CITIES = ("cologne1", "cologne3", "cologne8", "ingolstadt1", "ingolstadt7", "ingolstadt21")
SEEDS = range(3)
Standing = Counter[tuple[str, str, bool]]  # seconds by road, next road, and whether on its lanes


def standing_here(name: str, seed: int) -> Standing:
    sim = trafficgym.Simulation(load_quietly(name), seed=seed)
    ids, found = [road.id for road in sim.scenario.network.roads], Standing()
    while sim.time < sim.scenario.duration:
        sim.run(1)
        state = sim.episode.state
        standing = 1 + np.flatnonzero(state.driving.speed[1 : state.count + 1] < WAITING_SPEED)
        here, legs = state.occupancies[state.vehicles["here"][standing]], state.routing.legs
        is_inside = state.model.segments["is_connector"][here["segment"]]
        leg = here["leg"] - is_inside
        roads = legs["road"][leg], legs["road"][leg + (legs["remaining"][leg] > 0)]
        found.update(
            (ids[a], ids[b], not inside) for a, b, inside in zip(*roads, is_inside, strict=True)
        )
    return found


def standing_in_sumo(name: str, seed: int) -> Standing:
    sumo, found = optional("libsumo"), Standing()
    options = f"--seed {seed} --time-to-teleport -1 --no-warnings --no-step-log".split()
    sumo.start(["sumo", "-c", str(config_of(name)), *options])
    while sumo.simulation.getTime() < sumo.simulation.getEndTime():
        sumo.simulationStep()
        for id in sumo.vehicle.getIDList():
            if sumo.vehicle.getSpeed(id) < WAITING_SPEED and not sumo.vehicle.isStopped(id):
                roads = sumo.vehicle.getRoute(id)[sumo.vehicle.getRouteIndex(id) :][:2]
                found[roads[0], roads[-1], not sumo.vehicle.getLaneID(id).startswith(":")] += 1
    sumo.close()
    return found


def by_road(standing: Standing) -> Counter[str]:
    found: Counter[str] = Counter()
    for (road, _, is_on_lanes), seconds in standing.items():
        found[road] += seconds * is_on_lanes
    return found


def by_movement(standing: Standing) -> Counter[str]:
    found: Counter[str] = Counter()
    for (road, following, _), seconds in standing.items():
        found[f"{road} > {following}"] += seconds
    return found


def error(here: Counter[str], there: Counter[str]) -> float:
    """The sum of the absolute differences, over SUMO's total."""
    return sum(abs(here[key] - there[key]) for key in {*here, *there}) / there.total()


def report(name: str, here: Standing, there: Standing, rows: int) -> None:
    total = by_road(here).total() / by_road(there).total() - 1
    print(f"{name}: {error(by_road(here), by_road(there)):.0%} by road, {total:+.0%} in all")
    for group in (by_road, by_movement):
        mine, theirs = group(here), group(there)
        for key in sorted({*mine, *theirs}, key=lambda key: -abs(mine[key] - theirs[key]))[:rows]:
            means = [each[key] // len(SEEDS) for each in (mine, theirs)]
            print(f"  {means[0]:8,} s here {means[1]:8,} s there  {key}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=CITIES)
    parser.add_argument("--rows", type=int, default=5)
    args = parser.parse_args()
    for name in args.names:
        here, there = (
            sum((run(name, seed) for seed in SEEDS), Standing())
            for run in (standing_here, standing_in_sumo)
        )
        report(name, here, there, args.rows)


if __name__ == "__main__":
    main()
