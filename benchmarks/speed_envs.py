"""The environments and training. Both sides get the same actions, for whole episodes: random
phases, each held for 20 s."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import gymnasium
import numpy as np

import trafficgym
from benchmarks.peers import optional
from benchmarks.speed_engine import JINAN, finished_in_jinan, time_hour
from benchmarks.timing import DATA, Row, Timed, one_core, slowdown, speed_up, timed
from trafficgym.envs.backends.cityflow import new_engine

STEPS, HOLD, BATCH = 720, 4, 256


def actions_for(scenario: Any) -> Any:
    greens = [
        len(signal.greens) for signal in trafficgym.Simulation(scenario).episode.compiled.signals
    ]
    return (
        np.random.default_rng(0)
        .integers(0, greens, (STEPS // HOLD, len(greens)))
        .repeat(HOLD, axis=0)
    )


def sumo_rl_env(name: str, single_agent: bool) -> Any:
    folder = DATA / "sumo" / name
    return optional("sumo_rl").SumoEnvironment(
        str(folder / f"{name}.net.xml"),
        str(folder / f"{name}.rou.xml"),
        begin_time=int(trafficgym.load(folder).begin),
        num_seconds=3600,
        single_agent=single_agent,
        add_system_info=False,
        add_per_agent_info=False,
        sumo_seed=0,
        sumo_warnings=False,
        additional_sumo_cmd="--no-step-log --device.tripinfo.probability 1",
    )


def has_sumo_rl() -> bool:
    sumo = optional("sumo")
    if not sumo:
        return False
    os.environ.update(LIBSUMO_AS_TRACI="1", SUMO_HOME=sumo.SUMO_HOME)
    sumo_rl = optional("sumo_rl")
    if sumo_rl:  # if TraCI was imported first, it would talk over a socket, at a fifth of the speed
        sumo_rl.environment.env.traci = optional("libsumo")
    return bool(sumo_rl)


@cache
def sumo_rl_episode(name: str) -> Timed:
    env = sumo_rl_env(name, single_agent=False)
    actions = [
        dict(zip(sorted(env.ts_ids), row, strict=True))
        for row in actions_for(DATA / "sumo" / name).tolist()
    ]

    def episode() -> int:
        env.reset()
        for action in actions:
            env.step(action)
        return int(env.sumo.simulation.getParameter("", "device.tripinfo.count"))

    took = timed(episode, least=1)
    env.close()
    return took


@cache
def cityflow_episode() -> Timed:
    """The thinnest loop: set the phases, step, and read the two lane counts."""
    engine = new_engine(JINAN / "roadnet.json", JINAN / "flow.json", True)
    ids, actions = (
        [signal.id for signal in trafficgym.load(JINAN).network.signals],
        actions_for(JINAN).tolist(),
    )

    def episode() -> int:
        engine.reset(True)
        for before, row in zip([actions[0], *actions], actions, strict=False):
            for id, old, new in zip(ids, before, row, strict=True):
                engine.set_tl_phase(id, new + 1 if new == old else 0)
            for _ in range(5):
                engine.next_step()
            engine.get_lane_vehicle_count(), engine.get_lane_waiting_vehicle_count()
        return finished_in_jinan(engine)

    return timed(episode)


def _episode(env: Any, actions: list[Any]) -> int:
    if hasattr(env, "step_async"):
        env.seed(0)
        env.reset()
    else:
        env.reset(seed=0)
    for action in actions:
        info = env.step(action)[-1]
    info = (
        info[0]
        if isinstance(info, list)
        else info
        if "metrics" in info
        else next(iter(info.values()))
    )
    return int(np.ravel(info["metrics"]["finished"])[0])


def single_envs() -> Iterator[Row]:
    for name in (
        ("cologne1", "cologne3", "cologne8", "ingolstadt7", "ingolstadt21") if has_sumo_rl() else ()
    ):
        scenario = trafficgym.load(DATA / "sumo" / name)
        actions = actions_for(scenario).tolist()
        if name == "cologne1":
            kind, env = "`gym.make`", gymnasium.make("trafficgym/Signal-v0", scenario=scenario)
            actions = [row[0] for row in actions]
        else:
            kind, env = "PettingZoo", trafficgym.parallel_env(scenario)
            actions = [dict(zip(env.possible_agents, row, strict=True)) for row in actions]
        ours = timed(partial(_episode, env, actions))
        yield speed_up(
            f"{kind} episode of {name}, against sumo-rl", ours, sumo_rl_episode(name), 50
        )


def _batch_episode(scenario: Any, kind: str, threads: int = 1, count: int = BATCH) -> Timed:
    actions = [np.tile(row, (count, 1)) for row in actions_for(scenario)]
    env: Any
    if kind == "SB3 VecEnv":
        env, actions = (
            trafficgym.sb3_vec_env(scenario, count, threads=threads),
            [row.ravel() for row in actions],
        )
    else:
        env = gymnasium.make_vec("trafficgym/Network-v0", count, scenario=scenario, threads=threads)
    took = timed(partial(_episode, env, actions), 5, 1)
    return took._replace(seconds=took.seconds / count)


def batches() -> Iterator[Row]:
    for kind in ("`make_vec`", "SB3 VecEnv"):
        work = f"{kind} of {BATCH}, for each episode of"
        if has_sumo_rl():
            ours = _batch_episode(DATA / "sumo" / "cologne1", kind)
            yield speed_up(
                f"{work} cologne1, against sumo-rl", ours, sumo_rl_episode("cologne1"), 100
            )
        ours, bare = _batch_episode(JINAN, kind), time_hour(trafficgym.Simulation(JINAN, "cycle"))
        yield slowdown(f"{work} Jinan, against a bare run under `cycle`", ours, bare, 1.25)
        if optional("cityflow"):
            yield speed_up(f"{work} Jinan, against a CityFlow loop", ours, cityflow_episode(), 25)


def threads() -> Iterator[Row]:
    two, one = (_batch_episode(JINAN, "`make_vec`", count, 64) for count in (2, 1))
    row = speed_up(
        "Two threads against one, 64 Jinan environments, for each episode", two, one, 1.8
    )
    yield row._replace(is_met=row.is_met and two.result == one.result)


def _training_rate(scenario: Any) -> float:
    from trafficgym.learn.runs import Run

    with tempfile.TemporaryDirectory() as folder:
        last = Run(trafficgym.train(scenario=scenario, out=folder, quiet=True)).curve()[-1]
    return last["steps"] / last["seconds"]


def training() -> Iterator[Row]:
    rate = _training_rate(JINAN)
    yield Row(
        "`train` on Jinan, two cores, agent steps a second",
        f"{rate:,.0f}",
        "",
        "",
        "80,000",
        rate >= 80_000,
    )
    if has_sumo_rl():
        from stable_baselines3 import PPO

        with one_core():  # where it is fastest
            import torch

            torch.set_num_threads(1)
            model, start = (
                PPO("MlpPolicy", sumo_rl_env("cologne1", single_agent=True)),
                time.perf_counter(),
            )
            peer = model.learn(6144).num_timesteps / (time.perf_counter() - start)
        rate = _training_rate(DATA / "sumo" / "cologne1")
        work = "`train` on cologne1, against SB3's default PPO on sumo-rl, steps a second"
        yield Row(
            work, f"{rate:,.0f}", f"{peer:,.0f}", f"{rate / peer:.3g}x", "20x", rate >= 20 * peer
        )
