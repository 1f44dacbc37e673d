"""After CoLight (Wei et al., CIKM 2019): one DQN for all signals, in which each signal attends to
its neighbours' observations. The reward is the queue.

    python train.py configs/colight.yaml
"""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnvWrapper
from torch import Tensor, nn

import trafficgym
from trafficgym.learn import DQNAgent, DQNSettings, Junction

NEIGHBOURS = 4


class CoLightSettings(DQNSettings):
    heads: int = 2
    buffer: int = 50_000

    def __post_init__(self) -> None:
        if self.heads < 1 or self.width % self.heads:
            raise ValueError(f"heads is {self.heads}, expected a divisor of width, {self.width}")


class WithNeighbours(VecEnvWrapper):
    """Each slot sees its own observation and then its neighbours', with zeros where there are
    none."""

    def __init__(self, env: Any) -> None:
        self.rows = np.full((env.num_envs, 1 + NEIGHBOURS), -1)
        self.rows[:, 0] = np.arange(env.num_envs)
        self.rows[:, 1 : 1 + env.neighbours.shape[1]] = env.neighbours[:, :NEIGHBOURS]
        low, high = (
            np.tile(bound, 1 + NEIGHBOURS)
            for bound in (env.observation_space.low, env.observation_space.high)
        )
        super().__init__(env, Box(low, high))

    def _gathered(self, observations: Any) -> Any:
        return np.vstack([observations, 0 * observations[:1]])[self.rows].reshape(self.num_envs, -1)

    def reset(self) -> Any:
        return self._gathered(self.venv.reset())

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        if dones.any():
            last = [
                info.get("terminal_observation", row)
                for info, row in zip(infos, observations, strict=True)
            ]
            for slot, row in zip(
                np.flatnonzero(dones), self._gathered(np.array(last))[dones], strict=True
            ):
                infos[slot]["terminal_observation"] = row
        return self._gathered(observations), rewards, dones, infos


class GraphAttention(nn.Module):
    def __init__(self, layout: Any, width: int, heads: int) -> None:
        super().__init__()
        self.layout = layout
        self.inputs = layout.lanes * len(layout.lane_features) + layout.phases * len(
            layout.phase_features
        )
        self.embed = nn.Sequential(
            nn.Linear(self.inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.values = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, layout.phases)
        )

    def forward(self, observations: Tensor) -> Tensor:
        junctions = observations.unflatten(1, (1 + NEIGHBOURS, -1))
        is_absent = Junction.of(junctions, self.layout).exists.sum(2) == 0
        nodes = self.embed(junctions[..., : self.inputs])
        heard, _ = self.attention(
            nodes[:, :1], nodes, nodes, key_padding_mask=is_absent, need_weights=False
        )
        return Junction.of(junctions[:, 0], self.layout).masked(
            self.values(nodes[:, 0] + heard[:, 0])
        )


@trafficgym.register_agent("colight")
class CoLight(DQNAgent):
    settings_type = CoLightSettings
    env: ClassVar[dict[str, Any]] = {"observation": "counts", "reward": "queue"}
    scales_rewards = True

    def wrap(self, env: Any) -> Any:
        return WithNeighbours(env)

    def network(self, env: Any) -> nn.Module:
        return GraphAttention(env.unwrapped.layout, self.settings.width, self.settings.heads)
