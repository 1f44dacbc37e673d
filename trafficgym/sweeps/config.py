"""A sweep's config, and the jobs that it stands for."""

import dataclasses
import itertools
import math
import pickle
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from trafficgym.evaluation.contenders import RULES, Contender, Trained, common_rules, contender
from trafficgym.evaluation.run import checked_options
from trafficgym.formats import load
from trafficgym.formats.files import read_yaml, reading
from trafficgym.learn.config import TRAINING_ONLY, Config, EnvConfig, beside, given_options
from trafficgym.learn.runs import CONFIG, WEIGHTS
from trafficgym.scenario.scenario import Scenario
from trafficgym.sweeps.jobs import Files, Job, digest, engine_digest

VERSION = 1
MOST_JOBS = 1_000_000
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
    contenders: list[Contender]
    jobs: list[Job]


def _listed(seeds: Any) -> tuple[int, ...]:
    return tuple(range(seeds) if isinstance(seeds, int) else dict.fromkeys(seeds))


def read_sweep(path: Path, plugins: Files) -> list[Part]:
    """Whatever can be checked is, before any job starts."""
    config = read_yaml(path, SweepConfig)
    with reading(path):
        _check(config)
        listed = [_contender(path.parent, name) for name in config.controllers]
        given = list({each.name: each for each in listed}.values())
        env = given_options(config.env)
        options = common_rules(given, env.get("protocol")) | env
        trainings = _trainings(config, options)
        return [
            _part(name, load(beside(path.parent, name)), config, given, trainings, options, plugins)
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


def _contender(folder: Path, name: str) -> Contender:
    if not (folder / name / CONFIG).is_file():
        return contender(name)
    return Trained(folder / name, name)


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
        keys |= {"env": shared | keys["env"], "seed": seed, "threads": 1}
        found[f"{name} #{seed}"] = Config().changed(**keys).resolved()
    return found


def _digest_of(scenario: Scenario) -> str:
    """Of what it holds, wherever its files lie."""
    names = {field.name for field in dataclasses.fields(scenario)} - {"files", "notes", "_derived"}
    return digest({name: getattr(scenario, name) for name in names})


def _part(
    name: str,
    scenario: Scenario,
    config: SweepConfig,
    given: list[Contender],
    trainings: dict[str, Config],
    options: dict[str, Any],
    plugins: Files,
) -> Part:
    options, seeds = checked_options(scenario, options), _listed(config.seeds)
    common = Job(engine_digest(), _digest_of(scenario), "", seeds, options, plugins)
    contenders, jobs = list(given), []
    for each in given:
        run = {}
        if isinstance(each, Trained):
            run = {file: (each.run.folder / file).read_bytes() for file in (CONFIG, WEIGHTS)}
        jobs += [common._replace(name=each.name, seeds=(seed,), run=run) for seed in seeds]
    for label, training in trainings.items():
        contenders.append(Contender())
        contenders[-1].name = label
        keys = msgspec.to_builtins(training) | {"scenario": [scenario.name]}
        jobs.append(common._replace(name=label, training=keys))
    return Part(name, scenario, pickle.dumps(scenario), options, contenders, jobs)
