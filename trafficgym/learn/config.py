"""An experiment's config, as YAML files give it and as runs store it."""

import contextlib
import dataclasses
import typing
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from trafficgym.envs.options import Options
from trafficgym.formats import Source, load
from trafficgym.formats.files import read_yaml
from trafficgym.learn.agent import Agent, agent_class
from trafficgym.learn.scenarios import full_name
from trafficgym.plugins import AGENTS
from trafficgym.scenario.builtin import is_built_in
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.protocol import Protocol

VERSION = 2  # version 1 differs only in a run's folder: see `Run`
# The options of an environment, less what cannot be written in a file.
_TYPES = {
    "observation": str,
    "reward": str | list[Any] | dict[str, Any],
    "protocol": str | Protocol | None,
}


def _with_numbers(reward: Any, is_weight: bool = False) -> Any:
    """A file's values are text until a type says otherwise, and none tells a weight from a name."""
    if isinstance(reward, dict):
        return {key: _with_numbers(value, True) for key, value in reward.items()}
    if isinstance(reward, list):
        return [_with_numbers(each) for each in reward]
    with contextlib.suppress(msgspec.ValidationError):
        return msgspec.convert(reward, float, strict=False) if is_weight else reward
    return reward


def _read_weights(env: Any) -> None:
    env.reward = _with_numbers(env.reward)


EnvConfig: Any = msgspec.defstruct(
    "EnvConfig",
    [
        (name, _TYPES.get(name, kind) | msgspec.UnsetType, msgspec.UNSET)
        for name, kind in typing.get_type_hints(Options).items()
        if name not in ("observation_space", "backend")
    ],
    namespace={"__post_init__": _read_weights},
    forbid_unknown_fields=True,
)
# These are off when a run is validated or evaluated.
TRAINING_ONLY: tuple[str, ...] = ("demand", "jitter", "drivers", "duration", "detail")
TRAINING_ONLY += ("warmup", "sensor_noise", "failed_detectors")


def given_options(env: Any) -> dict[str, Any]:
    return {k: v for k, v in msgspec.structs.asdict(env).items() if v is not msgspec.UNSET}


class Config(Struct, forbid_unknown_fields=True):
    """docs/training.md explains each key."""

    version: Annotated[int, Meta(ge=1)] = VERSION
    scenario: str | list[str] = "intersection"
    demand_files: str | list[str] = []
    skip_bad_trips: bool = False
    begin: float | None = None
    end: float | None = None
    agent: str = "ppo"
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    minutes: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    steps: Annotated[int, Meta(ge=1)] | None = None
    slots: Annotated[int, Meta(ge=1, le=1 << 20)] = 384
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None
    device: str | None = None
    validations: Annotated[int, Meta(ge=1, le=10_000)] = 10
    validation_seeds: Annotated[int, Meta(ge=1, le=1000)] = 2
    compress_rewards: bool = False
    env: EnvConfig = msgspec.field(default_factory=EnvConfig)
    settings: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.version > VERSION:
            raise ValueError(
                f"version {self.version} is newer than this trafficgym, which reads up to {VERSION}"
            )
        if self.minutes is not None and self.steps is not None:
            raise ValueError("give minutes or steps, not both")
        if not self.scenario:
            raise ValueError("scenario is empty, expected a name, a path or a list of them")

    @property
    def scenarios(self) -> list[str]:
        return [self.scenario] if isinstance(self.scenario, str) else self.scenario

    @property
    def demand(self) -> list[str]:
        return [self.demand_files] if isinstance(self.demand_files, str) else self.demand_files

    def load(self, source: Source) -> Scenario:
        """One of its scenarios, with its demand files and its window."""
        skip = self.skip_bad_trips
        return load(
            source, self.demand or None, skip_bad_trips=skip, begin=self.begin, end=self.end
        )

    def make_agent(self) -> Agent:
        kind = agent_class(self.agent)
        try:
            return kind(msgspec.convert(self.settings, kind.settings_type, strict=False))
        except msgspec.ValidationError as error:
            raise ValueError(f"the settings of agent {self.agent!r}: {error}") from None

    def options(self, training: bool) -> dict[str, Any]:
        options = agent_class(self.agent).env | given_options(self.env)
        return {k: v for k, v in options.items() if training or k not in TRAINING_ONLY}

    def changed(self, **changes: Any) -> "Config":
        """With other values for some keys, checked. `protocol` goes under `env`, and `device`
        comes out of `settings`, unless the agent has such a setting of its own."""
        values = msgspec.to_builtins(self)
        changes = {key: value for key, value in changes.items() if value is not None}
        if changes.keys() & {"minutes", "steps"}:
            values |= {"minutes": None, "steps": None}
        for group in ("env", "settings"):
            if not isinstance(changes.setdefault(group, {}), dict):
                raise ValueError(f"{group} is {changes[group]!r}, expected keys and their values")
            changes[group] = dict(changes[group])
        _move("protocol", changes, changes["env"])
        kind = AGENTS.get(changes.get("agent", self.agent))
        if kind and "device" not in kind.settings_type.__struct_fields__:
            for keys in (values, changes):
                _move("device", keys["settings"], keys)
        for group in ("env", "settings"):
            values[group] |= changes.pop(group)
        try:
            return msgspec.convert(
                msgspec.to_builtins(values | changes, enc_hook=str), Config, strict=False
            )
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None

    def resolved(self) -> "Config":
        """With every default written out, so that a later release reads the same experiment."""
        options = Options(**self.options(training=True))
        env = {
            f.name: getattr(options, f.name)
            for f in dataclasses.fields(options)
            if f.name in EnvConfig.__struct_fields__
        }
        minutes = 1.0 if self.minutes is None and self.steps is None else self.minutes
        paths = list(map(full_name, self.scenarios))
        settings = msgspec.to_builtins(self.changed().make_agent().settings)
        config = self.changed(env=env, settings=settings, minutes=minutes, scenario=paths)
        demand = [str(Path(file).expanduser().resolve()) for file in self.demand]
        return config.changed(version=VERSION, demand_files=demand, device=config.device or "cpu")


def _move(key: str, source: dict[str, Any], target: dict[str, Any]) -> None:
    if (value := source.pop(key, None)) is not None:
        if target.get(key) not in (None, value):
            raise ValueError(f"{key} is given twice, as {target[key]!r} and {value!r}")
        target[key] = value


def beside(folder: Path, source: str) -> str:
    """A scenario's path may be relative to the config."""
    return source if is_built_in(source) or not (folder / source).exists() else str(folder / source)


def read_config(path: Path) -> Config:
    config = read_yaml(path, Config)
    return config.changed(
        scenario=[beside(path.parent, source) for source in config.scenarios],
        demand_files=[beside(path.parent, file) for file in config.demand],
    )


def given_keys(config: Path | Config) -> dict[str, Any]:
    """Those that a file names, with their values; of an object, all."""
    if isinstance(config, Config):
        return msgspec.to_builtins(config.changed())
    named = {"device", *read_yaml(config, dict[str, Any])}
    return {key: value for key, value in given_keys(read_config(config)).items() if key in named}
