"""An experiment's config, as YAML files give it and as runs store it."""

import dataclasses
import typing
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from trafficgym.envs.options import Options
from trafficgym.formats.files import read_yaml
from trafficgym.learn.agent import Agent, agent_class
from trafficgym.scenario.builtin import is_built_in
from trafficgym.scenario.protocol import Protocol

VERSION = 1
# The options of an environment, less what cannot be written in a file.
_TYPES = {"observation": str, "reward": str, "protocol": str | Protocol | None}
EnvConfig: Any = msgspec.defstruct(
    "EnvConfig",
    [
        (name, _TYPES.get(name, kind) | msgspec.UnsetType, msgspec.UNSET)
        for name, kind in typing.get_type_hints(Options).items()
        if name not in ("observation_space", "backend")
    ],
    forbid_unknown_fields=True,
)
# These are off when a run is validated or evaluated.
TRAINING_ONLY = ("demand", "jitter", "drivers", "duration", "sensor_noise", "detail")


def given_options(env: Any) -> dict[str, Any]:
    return {k: v for k, v in msgspec.structs.asdict(env).items() if v is not msgspec.UNSET}


class Config(Struct, forbid_unknown_fields=True):
    """docs/training.md explains each key."""

    version: int = VERSION
    scenario: str | list[str] = "intersection"
    agent: str = "ppo"
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    minutes: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    steps: Annotated[int, Meta(ge=1)] | None = None
    slots: Annotated[int, Meta(ge=1, le=1 << 20)] = 384
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None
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

    @property
    def scenarios(self) -> list[str]:
        return [self.scenario] if isinstance(self.scenario, str) else self.scenario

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
        """With other values for some keys, checked. `protocol` goes under `env`."""
        values = msgspec.to_builtins(self)
        changes = {key: value for key, value in changes.items() if value is not None}
        if changes.keys() & {"minutes", "steps"}:
            values |= {"minutes": None, "steps": None}
        if "protocol" in changes:
            values["env"]["protocol"] = changes.pop("protocol")
        for key in ("env", "settings"):
            values[key] |= changes.pop(key, {})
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
        paths = [
            str(Path(s).resolve()) if Path(s).exists() and not is_built_in(s) else s
            for s in self.scenarios
        ]
        settings = msgspec.to_builtins(self.make_agent().settings)
        return self.changed(env=env, settings=settings, minutes=minutes, scenario=paths)


def beside(folder: Path, source: str) -> str:
    """A scenario's path may be relative to the config."""
    return source if is_built_in(source) or not (folder / source).exists() else str(folder / source)


def read_config(path: Path) -> Config:
    config = read_yaml(path, Config)
    return config.changed(scenario=[beside(path.parent, source) for source in config.scenarios])
