"""Users' own agents: `batched_env`, `actions_of`, snapshots of one environment, and `Policy`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np

import trafficgym
from benchmarks.speed_envs import actions_for
from benchmarks.timing import DATA, Row, slowdown, timed

NETWORKS = {  # with the environments in a batch
    "cologne1": (DATA / "sumo" / "cologne1", 64),
    "Manhattan": (DATA / "cityflow" / "manhattan_16x3", 8),
}
SEEDS = 5


def _episode(env: Any, choose: Any) -> int:
    env.reset(seed=0)
    step, truncated = 0, [False]
    while not truncated[0]:
        *_, truncated, info = env.step(choose(step))
        step += 1
    return int(info["metrics"]["finished"][0])


def _evaluated(scenario: Any, controller: Any, seeds: int) -> int:
    return (
        trafficgym.evaluate(scenario, controller, seeds=seeds, jitter=1).results[0].metrics.finished
    )


def _batches(name: str, scenario: Any, count: int) -> Iterator[Row]:
    env = trafficgym.batched_env(scenario, count)
    vector = gymnasium.make_vec("trafficgym/Network-v0", count, scenario=scenario)
    actions = np.repeat(actions_for(scenario)[:, None], count, axis=1)
    ours, theirs = (timed(partial(_episode, e, actions.__getitem__), 1) for e in (env, vector))
    yield slowdown(f"`batched_env` of {count} on {name}, against `make_vec`", ours, theirs, 1.3)

    taken: dict[int, Any] = {}

    def ask(step: int) -> Any:
        taken[step] = env.actions_of("max-pressure:10")
        return taken[step]

    asking = timed(partial(_episode, env, ask), 1)
    told = timed(partial(_episode, trafficgym.batched_env(scenario, count), taken.get), 1)
    yield slowdown("The same with `actions_of` at each step, against without", asking, told, 1.3)

    for step in range(360):
        env.step(taken[step])
    took = timed(lambda: env.restore(env.snapshot(0), 1) and None, 0.2)
    yield Row(f"A snapshot of one {name} environment into another", str(took), "", "", "", True)


def batched_envs() -> Iterator[Row]:
    for name, (path, count) in NETWORKS.items():
        yield from _batches(name, trafficgym.load(path), count)


def _by_pressure(layout: Any, observations: Any, masks: Any) -> Any:
    return np.where(masks, layout.split(observations)[1][..., 0], -np.inf).argmax(1)


def policies() -> Iterator[Row]:
    for name, (path, _) in NETWORKS.items():
        scenario = trafficgym.load(path)
        baseline = timed(partial(_evaluated, scenario, "max-pressure", SEEDS), 1)
        act = partial(_by_pressure, trafficgym.batched_env(scenario, observation="pressure").layout)
        for batched in (False, True):
            policy = trafficgym.Policy(act, batched=batched, observation="pressure")
            work = f"`evaluate` of a {'batched ' * batched}`Policy` on {name}, {SEEDS} seeds"
            ours = timed(partial(_evaluated, scenario, policy, SEEDS), 1)
            yield slowdown(f"{work}, against max-pressure", ours, baseline, 3)
