"""What training and evaluation need from a learning agent."""

from typing import Any, ClassVar

import msgspec
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from trafficgym.plugins import AGENTS


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    """The base of an agent's typed settings, which a config gives under `settings`."""


class Agent:
    """Subclass it, and register the class with `trafficgym.register_agent`."""

    settings_type: ClassVar[type[Settings]] = Settings
    env: ClassVar[dict[str, Any]] = {}  # its defaults for the environment's options
    scales_rewards: ClassVar[bool] = False  # by a running estimate of the returns' spread
    device: str = "cpu"  # where `build` is to put the model

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def wrap(self, env: Any) -> VecEnv:
        """Applied to `sb3_vec_env` in training and in evaluation alike."""
        return env

    def check(self, env: Any) -> None:
        """Called before a new run. Raises if a setting would have no effect on this environment."""

    def build(self, env: Any, seed: int | None) -> BaseAlgorithm:
        """An untrained SB3 model for the wrapped environment, on `self.device`."""
        raise NotImplementedError


def agent_class(name: str) -> type[Agent]:
    if name not in AGENTS:
        raise ValueError(
            f"unknown agent {name!r}, expected one of {', '.join(AGENTS)}; "
            f"load the plugin that registers it, as in --plugin agents/{name}.py"
        )
    return AGENTS[name]
