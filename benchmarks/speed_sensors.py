"""What each option of sensors, rewards, actions and warm-up costs, against a batch without it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import trafficgym
from benchmarks.speed_engine import JINAN
from benchmarks.timing import Row, Timed, slowdown, timed

STEPS = 120  # timed, after as many that fill the roads


def _queues(readings: Any) -> Any:
    return readings.queue


def _nearest(readings: Any) -> Any:
    return readings.nearest_distance.reshape(len(readings), -1)


OPTIONS: tuple[tuple[str, dict[str, Any], dict[str, Any], float], ...] = (
    ("cells", {"observation": "cells"}, {}, 2),
    (
        "the 4 nearest vehicles",
        {"observation": _nearest, "nearest": 4},
        {"observation": _queues},
        2,
    ),
    ("30% penetration", {"penetration": 0.3}, {}, 2),
    ("loops alone", {"loops": True}, {}, 2),
    ("readings 10 s late", {"sensor_delay": 10}, {}, 2),
    ("10% failed detectors", {"failed_detectors": 0.1}, {}, 2),
    ("a vector of three rewards", {"reward": ["waiting", "stops", "co2"]}, {}, 1.5),
    ("continuous greens", {"action": "continuous"}, {}, 1.2),
)


def _steps(scenario: Any, count: int, options: dict[str, Any]) -> Timed:
    """Every green lasts 25 s, whatever the kind of action."""
    env = trafficgym.batched_env(scenario, count, max_green=25, **options)
    env.reset(seed=0)
    shape = env.num_envs, env.num_agents

    def run() -> None:
        for _ in range(STEPS):
            env.step(actions)

    actions = np.ones(shape) if options.get("action") == "continuous" else np.zeros(shape, int)
    run()
    saved = env.snapshot()
    return min((env.restore(saved), timed(run, 0, 1))[1] for _ in range(3))


def _warmup(scenario: trafficgym.Scenario, count: int) -> Row:
    warm, cold = (trafficgym.batched_env(scenario, count, warmup=each) for each in (600, 0))
    sim = trafficgym.Simulation(scenario)

    def by_hand() -> None:
        cold.reset(seed=0)
        for seed in range(count):
            sim.reset(seed)
            sim.run(600)

    work = f"A reset of {count} of {scenario.name} with 600 s of warm-up, against bare runs"
    return slowdown(work, timed(lambda: warm.reset(seed=0), 0.3), timed(by_hand, 0.3), 1.3)


def options() -> Iterator[Row]:
    for source, count in (("intersection", 64), (JINAN, 8)):
        scenario, plain = trafficgym.load(source), {"action": "advance"}
        for label, given, usual, most in OPTIONS:
            ours, other = (_steps(scenario, count, plain | each) for each in (given, usual))
            work = f"{STEPS} steps of {count} of {scenario.name} with {label}, against without"
            yield slowdown(work, ours, other, most)
        yield _warmup(scenario, count)
