"""A base for agents that are a Q-network on SB3's DQN."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from stable_baselines3 import DQN
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from trafficgym.learn.agent import Agent, Settings
from trafficgym.learn.ppo import Count, Share


class DQNSettings(Settings):
    width: Count = 32
    learning_rate: Share = 0.001
    buffer: Annotated[int, Meta(ge=1)] = 200_000  # transitions
    minibatch: Count = 256
    updates: Count = 2  # after each decision
    target_period: Count = 200  # decisions between copies to the target network
    gamma: Share = 0.9
    exploration: Share = 0.3  # the part of training over which epsilon falls
    final_epsilon: Share = 0.02


class _Policy(DQNPolicy):
    def __init__(self, *args: Any, network: Callable[[], nn.Module], **kwargs: Any) -> None:
        self._network = network
        super().__init__(*args, **kwargs)

    def make_q_net(self) -> QNetwork:
        wrapper = super().make_q_net()
        wrapper.q_net = self._network()  # type: ignore[assignment]
        return wrapper


class _MaskedDQN(DQN):
    """Each slot explores on its own, among the allowed phases. SB3 would toss one coin for all."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> Any:
        actions, state = self.policy.predict(observation, state, episode_start, True)
        if not deterministic:
            masks = self.get_env().unwrapped.action_masks()  # type: ignore[union-attr]
            explores = np.random.random(len(actions)) < self.exploration_rate
            actions = np.where(explores, (np.random.random(masks.shape) * masks).argmax(1), actions)
        return actions, state


class DQNAgent(Agent):
    """A subclass supplies `network`, which maps observations to masked Q-values."""

    settings_type = DQNSettings

    def network(self, env: Any) -> nn.Module:
        raise NotImplementedError

    def build(self, env: Any, seed: int | None) -> DQN:
        settings: DQNSettings = self.settings
        return _MaskedDQN(
            _Policy,
            env,
            learning_rate=settings.learning_rate,
            buffer_size=settings.buffer,
            learning_starts=0,
            batch_size=settings.minibatch,
            gamma=settings.gamma,
            train_freq=1,
            gradient_steps=settings.updates,
            target_update_interval=settings.target_period * env.num_envs,
            exploration_fraction=settings.exploration,
            exploration_final_eps=settings.final_epsilon,
            policy_kwargs={"network": lambda: self.network(env), "net_arch": []},
            seed=seed,
            device=self.device,
        )
