"""Puts an agent's weights in charge of a scenario."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import get_device

from trafficgym.envs.adapters.sb3 import SharedVecEnv
from trafficgym.envs.batch import Batch
from trafficgym.learn.config import Config
from trafficgym.scenario.scenario import Scenario


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def checked_device(name: str) -> str:
    """SB3 would take the CPU in place of a missing GPU, without a word."""
    if name == "auto":
        return str(get_device())
    try:
        torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # it depends on torch's build
        reason = str(error).partition("\n")[0].partition(". ")[0]
        raise ValueError(f"the device {name!r} is not available: {reason}") from None
    return name


class Actor:
    """An untrained model on an environment of its own; load weights into `model`."""

    def __init__(
        self, config: Config, scenario: Scenario | Sequence[Scenario], episodes: int, **options: Any
    ) -> None:
        agent = config.make_agent()
        self.env = SharedVecEnv(
            scenario, episodes, infos=False, restarts=False, **config.options(False) | options
        )
        self.batch = self.env.batch
        self.wrapped = agent.wrap(self.env)
        with torch.random.fork_rng(devices=[]):  # building a model must not disturb a training run
            self.model = agent.build(self.wrapped, None)
        self.gamma: float = getattr(self.model, "gamma", 0.0)

    def play(self, seeds: Sequence[int]) -> Iterator[Batch]:
        """Yields after the reset and after every decision, to the episodes' end."""
        self.env.seed_each(seeds)
        self.observations, is_over = self.wrapped.reset(), False
        yield self.batch
        self.model.policy.set_training_mode(False)
        while not is_over:
            with torch.no_grad():
                actions = self.model.policy._predict(
                    torch.as_tensor(np.asarray(self.observations), device=self.model.device), True
                )
            if self.batch.is_continuous:  # as in training
                actions = actions.clamp(-1, 1)
            self.observations, _, dones, _ = self.wrapped.step(actions.numpy(force=True))
            is_over = dones[0]
            yield self.batch
