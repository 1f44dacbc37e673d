"""Trains an agent from a config, into a run folder."""

import math
import os
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from stable_baselines3.common.logger import configure

from trafficgym.envs.adapters.sb3 import SharedVecEnv
from trafficgym.formats import Source
from trafficgym.learn.acting import Actor, checked_device, torch_threads
from trafficgym.learn.config import Config, given_keys
from trafficgym.learn.runs import Checkpoint, Run
from trafficgym.learn.scenarios import Origins
from trafficgym.learn.session import RewardScaler, Session, budget_used
from trafficgym.scenario.errors import located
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
    if resume and out is None:
        raise ValueError("--resume needs --out, the folder of the run to continue")
    folder = None if out is None else Path(out)
    run = Run(folder) if resume and folder else None
    keys = given_keys(config if isinstance(config, Config) else Path(config)) if config else {}
    chosen = (_on_this_machine(run) if run else Config()).changed(**keys).changed(**changes)
    chosen = chosen.resolved()
    if run:
        run.check(chosen)
    device = checked_device(str(chosen.device))
    given = keys.get("scenario") if scenario is None else scenario
    scenarios, origins = _scenarios(run, chosen, given)
    chosen = chosen.changed(scenario=origins.names)
    with torch_threads(1):  # the networks are small: more threads only get in the simulator's way
        env, validators = _environments(chosen, scenarios)
        agent = chosen.make_agent()
        agent.device = device
        kinds = np.repeat(
            np.arange(env.batch.num_envs) % len(scenarios), np.diff(env.batch.first_slot)
        )
        scaler = RewardScaler(agent.wrap(env), kinds, agent.scales_rewards, chosen.compress_rewards)
        model = agent.build(scaler, chosen.seed)
        if torch.device(device).type not in ("cpu", model.device.type):
            raise ValueError(f"agent {chosen.agent!r} must give device=self.device to its model")
        if run:
            checkpoint = run.load_checkpoint(model)
            _check_budget(run, chosen, checkpoint)
            run.extend(chosen, origins)
        else:
            agent.check(scaler)
            name = scenarios[0].name if len(scenarios) == 1 else "several"
            run = Run.create(chosen, origins, folder, f"{name}-{chosen.agent}")
            checkpoint = Checkpoint()
        env.seed(TRAINING_SEEDS + (chosen.seed << 30) + checkpoint.steps)
        _learn(run, model, checkpoint, scaler, validators, quiet)
    return run.folder


def _on_this_machine(run: Run) -> Config:
    """The run's config, on the CPU if the device that it was trained on is not here."""
    try:
        checked_device(run.config.device or "cpu")
    except ValueError as error:
        warnings.warn(f"{run.folder} was trained elsewhere, and {error}", stacklevel=1)
        return msgspec.structs.replace(run.config, device="cpu")
    return run.config


def _scenarios(run: Run | None, config: Config, given: Any) -> tuple[list[Scenario], Origins]:
    """Those that are given, or else those of the run that is resumed."""
    if run and given is None:
        with located(run.folder):
            given = run.origins().sources()
    given = config.scenarios if given is None else given
    sources = list(given) if isinstance(given, list | tuple) else [given]
    scenarios = [config.load(source) for source in sources]
    origins = Origins.of(sources, scenarios)
    if run:
        with located(run.folder):
            origins = run.origins().continued_by(origins)
    return scenarios, origins


def _check_budget(run: Run, config: Config, spent: Checkpoint) -> None:
    is_new = (config.steps, config.minutes) != (run.config.steps, run.config.minutes)
    if is_new and budget_used(config, spent.steps, spent.seconds) >= 1:
        raise ValueError(
            f"{run.folder}: has already trained for {spent.steps:,} steps, in "
            f"{spent.seconds / 60:.2g} minutes; a budget counts from the run's start, so give more"
        )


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
    checkpoint: Checkpoint,
    scaler: RewardScaler,
    validators: list[Actor],
    quiet: bool,
) -> None:
    columns = (
        BarColumn(12),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.description}"),
    )
    with Progress(*columns, console=Console(stderr=True), disable=quiet) as bar:
        task = bar.add_task("", total=1)
        session = Session(
            run,
            model,
            checkpoint,
            validators,
            scaler,
            lambda done, text: bar.update(task, completed=done, description=text),
        )
        session.show()
        if session.is_finished:
            run.save_curve(session.curve)  # a kill may have come between the two files
            return
        model.set_logger(configure(str(run.folder / "tensorboard"), ["tensorboard"]))
        try:
            model.learn(FOR_EVER, session, log_interval=None, reset_num_timesteps=False)
            session.validate()
            session.show()
        except KeyboardInterrupt:
            session.save()
            bar.console.print(
                f"Stopped. Continue with: trafficgym train --resume --out {run.folder}",
                markup=False,
            )
            raise
        finally:
            model.logger.close()
    if not model._n_updates:
        warnings.warn("the budget ended before any update, so nothing was learnt", stacklevel=1)
