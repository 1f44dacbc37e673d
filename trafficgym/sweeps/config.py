"""A sweep's config, and the jobs that it stands for."""

import itertools
import math
import pickle
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from trafficgym.envs.options import Options
from trafficgym.envs.spaces.reward_mix import names_in
from trafficgym.evaluation.controllers import controller_of, shared_options
from trafficgym.evaluation.optimised import Optimised
from trafficgym.evaluation.playing import RULES, Controller
from trafficgym.evaluation.policy import TrainedPolicy
from trafficgym.evaluation.run import checked_options
from trafficgym.formats import load
from trafficgym.formats.files import read_yaml, reading
from trafficgym.learn.config import TRAINING_ONLY, Config, EnvConfig, beside, given_options
from trafficgym.learn.digests import code_digest
from trafficgym.learn.runs import CONFIG, WEIGHTS
from trafficgym.plugins import load_plugin, registrars
from trafficgym.scenario.digest import digest
from trafficgym.scenario.scenario import Scenario
from trafficgym.sweeps.code import versions
from trafficgym.sweeps.jobs import Job

VERSION = 1
MOST_JOBS = 1_000_000
# A policy is judged with the options of these that it learnt with.
INTERFACE = (
    "observation",
    "cells",
    "cell_length",
    "nearest",
    "action",
    "durations",
    "clearance_actions",
)
Seeds = Annotated[int, Meta(ge=1, le=MOST_JOBS)] | list[Annotated[int, Meta(ge=0, lt=2**31)]]


class SweepConfig(Struct, forbid_unknown_fields=True):
    """docs/sweeps.md explains each key."""

    scenarios: list[str]
    version: Annotated[int, Meta(le=VERSION)] = VERSION
    controllers: list[str] = []
    training: dict[str, dict[str, Any]] = {}
    vary: dict[str, list[Any]] = {}
    seeds: Seeds = 5
    training_seeds: Seeds = 1
    env: EnvConfig = msgspec.field(default_factory=EnvConfig)


class Part(NamedTuple):
    """All of a sweep that concerns one scenario."""

    name: str
    scenario: Scenario
    packed: bytes  # as it travels
    options: dict[str, Any]
    controllers: list[Controller]
    jobs: list[Job]


def _listed(seeds: Any) -> tuple[int, ...]:
    return tuple(range(seeds) if isinstance(seeds, int) else dict.fromkeys(seeds))


def read_sweep(path: Path, plugins: list[Path]) -> list[Part]:
    """Whatever can be checked is, before any job starts."""
    modules = [vars(load_plugin(plugin)) for plugin in plugins]
    config = read_yaml(path, SweepConfig)
    with reading(path):
        _check(config)
        listed = [_contender(path.parent, name) for name in config.controllers]
        given = list({each.name: each for each in listed}.values())
        env = given_options(config.env)
        options = shared_options(given, env) | env
        trainings = _trainings(config, options)
        if any("signals" not in each.area for each in given):
            _check_signals(trainings, options)
        sources = {f"{i}/{plugin.name}": plugin.read_bytes() for i, plugin in enumerate(plugins)}
        common = Job({}, "", "", _listed(config.seeds), options, sources)
        jobs = _jobs(common, given, trainings, modules)
        return [
            _part(name, load(beside(path.parent, name)), given, jobs)
            for name in dict.fromkeys(config.scenarios)
        ]


def _check(config: SweepConfig) -> None:
    seeds, runs = len(_listed(config.seeds)), len(_listed(config.training_seeds))
    runs *= len(config.training) * math.prod(map(len, config.vary.values()))
    jobs = len(config.scenarios) * (len(config.controllers) * seeds + runs)
    if config.vary and not runs:
        raise ValueError("vary needs an entry under training, and a value for each of its keys")
    if not jobs or not seeds:
        raise ValueError("expected scenarios and seeds, with controllers or training")
    if jobs > MOST_JOBS:
        raise ValueError(f"it has {jobs:,} jobs, more than the limit of {MOST_JOBS:,}")


def _contender(folder: Path, name: str) -> Controller:
    if not (folder / name / CONFIG).is_file():
        return controller_of(name)
    return TrainedPolicy(folder / name, name)


def _trainings(config: SweepConfig, options: dict[str, Any]) -> dict[str, Config]:
    found = {}
    shared = {key: value for key, value in options.items() if key not in TRAINING_ONLY}
    for (name, given), values, seed in itertools.product(
        config.training.items(),
        itertools.product(*config.vary.values()),
        _listed(config.training_seeds),
    ):
        keys: dict[str, Any] = {"env": {}, "settings": {}} | given
        if not isinstance(keys["env"], dict) or not isinstance(keys["settings"], dict):
            raise ValueError(f"training {name!r}: expected keys under env and settings")
        for dotted, value in zip(config.vary, values, strict=True):
            group, _, key = dotted.rpartition(".")
            if group not in ("", "env", "settings") or key in ("env", "settings"):
                raise ValueError(f"vary: {dotted!r}, expected KEY, env.KEY or settings.KEY")
            keys |= {group: keys[group] | {key: value}} if group else {key: value}
            name += f" {key}={value}"
        if taken := {*keys, *keys["env"]} & {"scenario", "seed", *RULES}:
            raise ValueError(
                f"training {name!r}: {min(taken)} is the same for all; "
                "give it under scenarios, training_seeds or the sweep's own env"
            )
        judged = Config().changed(env=shared)
        training = judged.changed(**{"threads": 1} | keys, seed=seed).resolved()
        for key in shared.keys() & INTERFACE:
            if getattr(training.env, key) != getattr(judged.env, key):
                raise ValueError(f"training {name!r}: its {key} is not that of the sweep's env")
        found[f"{name} #{seed}"] = training
    return found


def _check_signals(trainings: dict[str, Config], options: dict[str, Any]) -> None:
    """Controllers that were not trained for certain signals get those of the sweep's options."""
    for (name, training), key in itertools.product(trainings.items(), ("signals", "background")):
        if key not in options and getattr(training.env, key) != getattr(Options, key):
            raise ValueError(
                f"training {name!r}: it would be judged with its own {key}, and the controllers "
                f"without; give {key} under the sweep's own env"
            )


def _jobs(
    common: Job,
    given: list[Controller],
    trainings: dict[str, Config],
    plugins: list[dict[str, Any]],
) -> list[Job]:
    """Those of any one scenario."""
    known: dict[tuple[str, ...], Job] = {}

    def job_of(name: str, config: Config | None) -> Job:
        """With the code behind the names that it uses, which a script may have registered."""
        own = config.options(training=True) if config else {}
        used: list[Any] = [config.agent if config else name]
        for options in (own, common.options):
            used += [options.get("observation"), *names_in(options.get("reward"))]
        names = tuple(each for each in used if registrars(each))
        if names not in known:
            scripts = [module for each in names for module in registrars(each)]
            files = sorted(filter(Path.is_file, {Path(m.get("__file__", "")) for m in scripts}))
            known[names] = common._replace(
                versions=versions([*plugins, *scripts]), scripts=tuple(map(code_digest, files))
            )
        return known[names]._replace(name=name)

    jobs = []
    for each in given:
        if isinstance(each, TrainedPolicy):
            run = {file: (each.run.folder / file).read_bytes() for file in (CONFIG, WEIGHTS)}
            job = job_of(each.name, each.run.config)._replace(run=run)
        else:
            job = job_of(each.name, None)
        is_whole = isinstance(each, Optimised)  # so that it searches once
        jobs += [job] if is_whole else [job._replace(seeds=(seed,)) for seed in common.seeds]
    for label, training in trainings.items():
        jobs.append(job_of(label, training)._replace(training=msgspec.to_builtins(training)))
    return jobs


def _part(name: str, scenario: Scenario, given: list[Controller], general: list[Job]) -> Part:
    options = checked_options(scenario, general[0].options)
    content = digest((scenario.name, digest(scenario)))
    compared, jobs = list(given), []
    for job in general:
        training = job.training and job.training | {"scenario": [scenario.name]}
        jobs.append(job._replace(scenario=content, options=options, training=training))
        if training:
            compared.append(Controller())
            compared[-1].name = job.name
    return Part(name, scenario, pickle.dumps(scenario), options, compared, jobs)
