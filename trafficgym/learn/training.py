"""Trains an agent from a config, into a run folder."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from stable_baselines3.common.logger import configure

from trafficgym.envs.sb3 import SharedVecEnv
from trafficgym.formats import Source, load
from trafficgym.learn.acting import Actor, torch_threads
from trafficgym.learn.config import Config, read_config
from trafficgym.learn.runs import Run
from trafficgym.learn.session import RewardScaler, Session
from trafficgym.scenario.scenario import Scenario

TRAINING_SEEDS = 2**40  # the first of them, far from those of validation and evaluation
FOR_EVER = 2**62  # steps; the session ends training


def train(
    config: str | os.PathLike[str] | Config | None = None,
    *,
    scenario: Source | list[Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    quiet: bool = False,
    **changes: Any,
) -> Path:
    """Returns the run's folder. Keywords such as `minutes=` or `protocol=` override the config."""
    sources = scenario if isinstance(scenario, list) else [] if scenario is None else [scenario]
    if resume:
        if out is None:
            raise ValueError("--resume needs --out, the folder of the run to continue")
        run = Run(Path(out))
        chosen = run.config
    else:
        chosen = (
            config
            if isinstance(config, Config)
            else read_config(Path(config))
            if config
            else Config()
        )
    names = [s.name if isinstance(s, Scenario) else os.fspath(s) for s in sources]
    chosen = chosen.changed(scenario=names or None, **changes).resolved()
    if resume:
        run.extend(chosen)
    scenarios = [load(source) for source in sources or chosen.scenarios]
    with torch_threads(1):  # the networks are small: more threads only get in the simulator's way
        env, validators = _environments(chosen, scenarios)
        agent = chosen.make_agent()
        kinds = np.repeat(
            np.arange(env.batch.num_envs) % len(scenarios), np.diff(env.batch.first_slot)
        )
        scaler = RewardScaler(agent.wrap(env), kinds, agent.scales_rewards, chosen.compress_rewards)
        model = agent.build(scaler, chosen.seed)
        if not resume:
            name = scenarios[0].name if len(scenarios) == 1 else "several"
            run = Run.create(chosen, None if out is None else Path(out), f"{name}-{chosen.agent}")
        _learn(run, model, env, scaler, validators, quiet)
    return run.folder


def _environments(config: Config, scenarios: list[Scenario]) -> tuple[SharedVecEnv, list[Actor]]:
    options = config.options(training=True)
    signals = sum(len(options["signals"] or s.network.signals) for s in scenarios)
    copies = len(scenarios) * math.ceil(config.slots / max(signals, 1))
    threads = config.threads or min(os.cpu_count() or 1, 8)
    env = SharedVecEnv(scenarios, copies, threads, infos=False, staggered=True, **options)
    return env, [Actor(config, scenario, config.validation_seeds) for scenario in scenarios]


def _learn(
    run: Run,
    model: Any,
    env: SharedVecEnv,
    scaler: RewardScaler,
    validators: list[Actor],
    quiet: bool,
) -> None:
    columns = (
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=Console(stderr=True), disable=quiet) as bar:
        task = bar.add_task("", total=1)
        session = Session(
            run,
            validators,
            scaler,
            lambda done, text: bar.update(task, completed=done, description=text),
        )
        session.resume(model)
        if (
            session.curve
            and session.progress(model) >= 1
            and session.curve[-1]["steps"] == model.num_timesteps
        ):
            return
        env.seed(TRAINING_SEEDS + (run.config.seed << 30) + model.num_timesteps)
        model.set_logger(configure(str(run.folder / "tensorboard"), ["tensorboard"]))
        try:
            model.learn(FOR_EVER, session, log_interval=None, reset_num_timesteps=False)
            session.validate()
            bar.update(task, completed=1)
        except KeyboardInterrupt:
            session.model = model
            session.save()
            bar.console.print(
                f"Stopped. Continue with: trafficgym train --resume --out {run.folder}",
                markup=False,
            )
            raise
        finally:
            model.logger.close()
