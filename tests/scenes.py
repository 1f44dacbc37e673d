"""Small scenarios that several test files use."""

import json
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.cityflow_grid import VEHICLE, write_grid
from benchmarks.referee import Referee
from trafficgym import Builder, Driver, Simulation
from trafficgym.scenario import Network, Phase
from trafficgym.scenario.signals import programme

PLAIN = Driver("plain", speed_spread=0, spread=0)
ARMS = {"E": (1, 0), "N": (0, 1), "W": (-1, 0), "S": (0, -1)}
THROUGH = {"E": ["E-C", "C-W"], "W": ["W-C", "C-E"], "N": ["N-C", "C-S"], "S": ["S-C", "C-N"]}
SAMPLES = Path(__file__).parent / "samples"


def driver(**changes):
    return msgspec.structs.replace(PLAIN, **changes)


def road(length=1000.0, duration=3600.0, **options):
    """One road, "A-B"."""
    return (
        Builder(duration=duration)
        .junction("A", 0, 0)
        .junction("B", length, 0)
        .road("A", "B", **options)
    )


def cross(
    control, arm=200.0, lanes=1, major="", duration=3600.0, speed=13.89, left_hand=False, **options
):
    builder = Builder(duration=duration, left_hand=left_hand).junction(
        "C", 0, 0, control=control, **options
    )
    for name, (x, y) in ARMS.items():
        builder.junction(name, arm * x, arm * y)
        builder.road(name, "C", lanes=lanes, two_way=True, priority=int(name in major), speed=speed)
    return builder


def lit_road(phases, before=300.0, speed=13.89, duration=3600.0):
    """Roads "A-B", of the given length, and "B-C", with one light between them."""
    sketch = (
        Builder()
        .junction("A", -before - 2, 0)
        .junction("B", 0, 0, control="signal")
        .junction("C", 200, 0)
    )
    network = sketch.road("A", "B", speed=speed).road("B", "C", speed=speed).network
    signal = programme("B", [Phase(*phase) for phase in phases])
    return Builder(duration=duration, network=Network(network.roads, network.junctions, (signal,)))


def locking_square():
    """Four short roads in a ring, which fill up from outside."""
    builder = Builder()
    corners = {"A": (0, 0), "B": (70, 0), "C": (70, 70), "D": (0, 70)}
    for (name, (x, y)), following, (dx, dy) in zip(
        corners.items(), "BCDA", [(-1, 0), (0, -1), (1, 0), (0, 1)], strict=True
    ):
        builder.junction(name, x, y).junction(f"in{name}", x + 150 * dx, y + 150 * dy)
        builder.junction(f"out{name}", x - 150 * dy, y + 150 * dx)
        builder.road(f"in{name}", name, priority=1).road(name, following).road(name, f"out{name}")
    for name, last in zip("ABCD", "DABC", strict=True):
        builder.flow([f"in{name}-{name}", f"{last}-out{last}"], 1500, drivers=PLAIN)
    return builder.build()


def track(sim, seconds):
    """For each vehicle, columns of its state after every step."""
    recording = sim.record(sim.dt)
    sim.run(seconds)
    rows = recording.trajectories()
    return {
        id: {name: column[rows["id"] == id] for name, column in rows.items()}
        for id in np.unique(rows["id"])
    }


def refereed(scenario, seconds, every=0.5, drain=True, **options):
    """Run under the outside checks, and insist that they find nothing."""
    sim = Simulation(scenario, **options)
    referee = Referee(sim)
    while sim.time < seconds:
        sim.run(every)
        referee.look()
    referee.drain() if drain else referee.count()
    assert referee.faults == []
    assert sim.metrics().hard_brakes == 0
    return sim


def cityflow_files(folder, size=1, flows=None, **config):
    """A standard grid, its flows and a config; returns the config's path."""
    folder.mkdir(parents=True, exist_ok=True)
    _, flow_file = write_grid(folder, size)
    if flows is not None:
        flow_file.write_text(
            json.dumps([{"vehicle": VEHICLE, "interval": 5, **flow} for flow in flows])
        )
    usual = {
        "interval": 1.0,
        "seed": 0,
        "dir": "./",
        "roadnetFile": "roadnet.json",
        "flowFile": "flow.json",
    }
    (folder / "config.json").write_text(
        json.dumps(usual | {"rlTrafficLight": False, "saveReplay": False} | config)
    )
    return folder / "config.json"
