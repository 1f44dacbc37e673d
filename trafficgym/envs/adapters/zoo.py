"""The PettingZoo environments: an agent for each signal."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from trafficgym.core.model import NEVER
from trafficgym.core.parallel.workers import checked_count
from trafficgym.envs.adapters.common import RENDER_FPS, RENDER_MODES, Adapter, EnvSnapshot
from trafficgym.envs.adapters.single import joint_spaces
from trafficgym.envs.make import make_batch
from trafficgym.formats import Source

Observations = dict[str, NDArray[np.float32]]
Infos = dict[str, dict[str, Any]]


class SignalsEnv(Adapter, ParallelEnv):
    """Agents are named by their signals' ids. Each has its own spaces, unless `shared` pads them
    all to one layout. `state()` is all their observations, end to end."""

    metadata = {  # noqa: RUF012
        "name": "trafficgym_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": True,
    }

    def __init__(
        self,
        scenario: Source = "intersection",
        shared: bool = False,
        max_cycles: int | None = None,
        render_mode: str | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        self.batch, self.max_cycles = make_batch(scenario, 1, options, shared, threads), max_cycles
        self._set_render_mode(render_mode)
        self.possible_agents = self.signal_ids
        self.agents: list[str] = []
        self.state_space = joint_spaces(self.batch, False)[0]
        spaces = dict(zip(self.possible_agents, self.batch.spaces(), strict=True))
        choices = dict(zip(self.possible_agents, self.batch.arrays.choices.tolist(), strict=True))
        self.observation_spaces = {id: space for id, (space, _, _) in spaces.items()}
        self.observation_labels = {id: labels for id, (_, labels, _) in spaces.items()}
        self.action_spaces: dict[str, Any] = {
            id: self.batch.action_space(size) for id, size in choices.items()
        }
        self._slices = {id: at for id, (_, _, at) in spaces.items()}
        width = self.batch.arrays.width
        self._masks = {
            id: slice(i * width, i * width + size) for i, (id, size) in enumerate(choices.items())
        }
        self._parts = [(i, id, self._slices[id], self._masks[id]) for i, id in enumerate(spaces)]
        self._nobody = dict.fromkeys(spaces, False)

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reward_space(self, agent: str) -> Any:
        """Where rewards are vectors, as MOMAland has it."""
        return self.batch.reward_space

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        self.batch.reset([0], [seed])
        if self.max_cycles is not None:
            self.batch.end_after(0, checked_count("max_cycles", self.max_cycles, NEVER))
        if self.render_mode == "human":
            self.render()
        self.agents = list(self.possible_agents)
        values, masks = self.state(), self.batch.arrays.masks.astype(np.int8)
        observations = {id: values[at] for id, at in self._slices.items()}
        return observations, {id: {"action_mask": masks[at]} for id, at in self._masks.items()}

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        batch = self.batch
        if actions.keys() != self._slices.keys() or not self.agents:
            self._refuse(actions)
        is_over = batch.step(list(map(actions.__getitem__, self._slices)))
        arrays, values = batch.arrays, batch.observations.copy()
        masks = arrays.masks.astype(np.int8)
        terms, starvation = arrays.terms.tolist(), arrays.starvation.tolist()
        earned: Any = (
            batch.rewards.astype(np.float32) if batch.reward_dim else arrays.rewards.tolist()
        )
        observations, rewards, infos = {}, {}, {}
        for i, id, observed, mask in self._parts:  # one loop is far faster than a loop for each
            observations[id], rewards[id] = values[observed], earned[i]
            infos[id] = {
                "action_mask": masks[mask],
                "waiting": terms[i],
                "starvation": starvation[i],
            }
        if batch.is_padded:
            batch.flag_padding(list(infos.values()))
        if is_over:
            self.agents, metrics = [], batch.metrics(0).as_dict()
            for info in infos.values():
                info |= {"metrics": dict(metrics), "TimeLimit.truncated": True}
        if self.render_mode == "human":
            self.render()
        truncated = dict.fromkeys(rewards, True) if is_over else self._nobody.copy()
        return observations, rewards, self._nobody.copy(), truncated, infos

    def _refuse(self, actions: dict[str, Any]) -> None:
        if not self.agents:
            raise RuntimeError("no episode is running: call reset()")
        if unknown := [id for id in actions if id not in self._slices]:
            raise ValueError(
                f"unknown agent {unknown[0]!r}, expected one of {', '.join(self.agents[:30])}"
            )
        raise ValueError(
            f"no action for {', '.join(id for id in self.agents if id not in actions)}"
        )

    def action_masks(self) -> dict[str, NDArray[np.bool_]]:
        return {id: self.batch.arrays.masks[at].astype(bool) for id, at in self._masks.items()}

    def state(self) -> NDArray[np.float32]:
        return self.batch.observations.copy()

    def restore(self, snapshot: EnvSnapshot) -> None:
        super().restore(snapshot)
        is_running = self.batch.is_ready and not self.batch.arrays.is_over[0]
        self.agents = list(self.possible_agents) if is_running else []

    def render(self) -> Any:
        return self._frame()

    def close(self) -> None:
        self._close()


def parallel_env(scenario: Source = "intersection", **options: Any) -> SignalsEnv:
    return SignalsEnv(scenario, **options)


def aec_env(scenario: Source = "intersection", **options: Any) -> AECEnv:
    """The same, one agent at a time. The traffic moves when the last has acted."""
    return parallel_to_aec(SignalsEnv(scenario, **options))
