"""PPO on a semi-Markov process: from one choice of a signal to its next.

During a change and a minimum green only one action is allowed. The network is not asked then, and
the rewards of those steps go, discounted, to the choice that led to them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Space
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.type_aliases import RolloutBufferSamples

Array = NDArray[Any]


class ChoiceBuffer:
    """Stands in for SB3's rollout buffer. A choice is *open* until its slot makes another, which
    may be in a later rollout. An episode's last choice has no successor, and is left out."""

    def __init__(
        self, _: int, observations: Space[Any], __: Space[Any], n_envs: int, **settings: Any
    ) -> None:
        self.device, self.gamma = settings["device"], settings["gamma"]
        self.gae_lambda = settings["gae_lambda"]
        self._open: list[Array] = [
            np.zeros((n_envs, *(observations.shape or ())), np.float32),
            np.zeros(n_envs, np.int64),  # actions, then values and log-probabilities
            np.zeros(n_envs, np.float32),
            np.zeros(n_envs, np.float32),
        ]
        self._episode = np.zeros(n_envs, int)
        self._is_open = np.zeros(n_envs, bool)
        self._reward, self._steps = np.zeros(n_envs), np.zeros(n_envs, int)  # since that choice
        self._closed: list[list[Array]] = []  # a block for each step, as is the next
        self._errors: list[tuple[Array, ...]] = []  # slots, episodes, steps and TD errors

    def add_choices(self, slots: Array, *choices: Array) -> None:
        """Observations, actions, values and log-probabilities. They close the slots' open ones."""
        has_open = self._is_open[slots]
        closing = slots[has_open]
        steps, values = self._steps[closing], self._open[2][closing]
        errors = self._reward[closing] + self.gamma**steps * choices[2][has_open] - values
        self._closed.append([column[closing] for column in self._open])
        self._errors.append((closing, self._episode[closing], steps, errors))
        for column, new in zip(self._open, choices, strict=True):
            column[slots] = new
        self._is_open[slots], self._reward[slots], self._steps[slots] = True, 0.0, 0

    def add_rewards(self, rewards: Array, dones: Array) -> None:
        self._reward += self.gamma**self._steps * rewards
        self._steps += 1
        self._episode += dones
        self._is_open &= ~dones

    def end_rollout(self) -> None:
        """Generalised advantage estimation, over the choices that were closed in it."""
        later, later_episode = np.zeros(len(self._episode)), self._episode.copy()
        advantages = []
        for slots, episodes, steps, errors in reversed(self._errors):
            decay = (self.gamma * self.gae_lambda) ** steps * (episodes == later_episode[slots])
            advantages.append(errors + decay * later[slots])
            later[slots], later_episode[slots] = advantages[-1], episodes
        columns = [np.concatenate(blocks) for blocks in zip(*self._closed, strict=True)]
        advantage = np.concatenate(advantages[::-1]).astype(np.float32)
        self.values, self.returns = columns[2], columns[2] + advantage
        self._samples = [
            torch.as_tensor(column, device=self.device)
            for column in (*columns, advantage, self.returns)
        ]
        self._closed, self._errors = [], []

    def get(self, batch_size: int) -> Iterator[RolloutBufferSamples]:
        """In equal parts of about that size."""
        count = len(self.values)
        for rows in np.array_split(np.random.permutation(count), max(1, round(count / batch_size))):
            index = torch.as_tensor(rows, device=self.device)
            yield RolloutBufferSamples(*(column.index_select(0, index) for column in self._samples))


class ChoicePPO(PPO):
    """For a policy with `allowed`, which reads the masks from an array of observations."""

    policy: Any
    rollout_buffer: Any
    _last_obs: Any

    def __init__(self, *args: Any, **settings: Any) -> None:
        super().__init__(*args, rollout_buffer_class=ChoiceBuffer, **settings)  # type: ignore[arg-type,misc]

    def collect_rollouts(
        self, env: Any, callback: Any, rollout_buffer: Any, n_rollout_steps: int
    ) -> bool:
        callback.on_rollout_start()
        for _ in range(n_rollout_steps):
            allowed = self.policy.allowed(self._last_obs)
            actions, slots = allowed.argmax(1), np.flatnonzero(allowed.sum(1) > 1)
            seen = self._last_obs[slots]
            with torch.no_grad():
                outputs = self.policy(torch.as_tensor(seen, device=self.device))
            chosen, values, logs = (output.numpy(force=True).ravel() for output in outputs)
            actions[slots] = chosen
            rollout_buffer.add_choices(slots, seen, chosen, values, logs)
            self._last_obs, rewards, dones, _ = env.step(actions)
            rollout_buffer.add_rewards(rewards, dones)
            self.num_timesteps += env.num_envs
            if not callback.on_step():
                return False
        rollout_buffer.end_rollout()
        callback.on_rollout_end()
        return True

    def train(self) -> None:
        if len(self.rollout_buffer.values):
            super().train()
