"""Arrays of environments by agents, for multi-agent training loops."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.control import Classical
from trafficgym.core.episode import Episode, checked_seed
from trafficgym.envs.adapters.common import RENDER_FPS, RENDER_MODES, Adapter, EnvSnapshot
from trafficgym.envs.adapters.single import joint_spaces
from trafficgym.envs.imitation import Advisor
from trafficgym.envs.make import make_batch
from trafficgym.formats import Source
from trafficgym.simulation import Traffic

Array = NDArray[Any]
Info = dict[str, Any]


class BatchedEnv(Adapter):
    """Copies of one scenario, in which every signal is an agent. docs/own-agent.md has the details.

    Action: (envs, agents), each the green phase to show next.
    Observation: (envs, agents, features), in one padded `layout`.
    Reward: (envs, agents).
    End: truncation, as (envs,). The same step starts the next episode, and its info has the ended
    one's `final_obs`, `final_state`, `final_action_mask` and `metrics`.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        scenario: Source = "intersection",
        num_envs: int = 1,
        threads: int = 1,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if isinstance(scenario, list | tuple):
            raise ValueError("expected one scenario; sb3_vec_env takes several")
        self.batch = batch = make_batch(scenario, num_envs, options, shared=True, threads=threads)
        self._set_render_mode(render_mode)
        self.state_space = joint_spaces(batch, False)[0]
        self.num_envs, self.num_agents = batch.num_envs, len(self.signal_ids)
        spaces = batch.spaces()
        self.single_observation_space = spaces[0][0]  # of one agent, as is the next
        self.single_action_space = batch.action_space(batch.arrays.width)
        self.observation_labels = [labels for _, labels, _ in spaces]
        self._shape = self.num_envs, self.num_agents
        self._advisors: dict[Classical, Advisor] = {}
        self._ended: dict[int, Episode] = {}  # in the last step
        self._spares: dict[int, Episode] = {}  # to be written over, which is faster than a new copy

    @property
    def adjacency(self) -> NDArray[np.bool_]:
        """(agents, agents): whether traffic passes between two with no other signal on the way."""
        graph, ids = self.signal_graph, self.signal_ids
        return np.array([np.isin(ids, graph[id]) for id in ids])

    def _observations(self) -> Array:
        return self.batch.observations.reshape(*self._shape, -1).copy()

    def action_masks(self) -> NDArray[np.bool_]:
        return self.batch.masks.reshape(*self._shape, -1).astype(bool)

    def state(self) -> Array:
        """(envs, features): all agents' observations, end to end."""
        self._check_ready("state()")
        return self.batch.observations.reshape(self.num_envs, -1).copy()

    def _check_ready(self, what: str) -> None:
        if not self.batch.is_ready:
            raise RuntimeError(f"call reset() before {what}")

    def reset(
        self, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """With the seed k, environment i has the seed k + i. `options["reset_mask"]` picks some."""
        count = self.num_envs
        if not isinstance(seed, Sequence | np.ndarray):
            seeds: Any = [seed if seed is None else checked_seed(seed) + e for e in range(count)]
        else:
            seeds = seed
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(count)), bool)
        if len(seeds) != count or chosen.shape != (count,):
            raise ValueError(f"expected a seed and a reset_mask entry for each of {count} envs")
        envs = np.flatnonzero(chosen).tolist()
        self._restart(envs, [seeds[e] for e in envs])
        return self._start(envs)

    def _restart(self, envs: list[int], seeds: Sequence[int | None]) -> None:
        self.batch.reset(envs, seeds)
        for advisor in self._advisors.values():
            advisor.forget(envs)

    def _start(self, envs: Sequence[int]) -> tuple[Array, Info]:
        for e in envs:
            self._ended.pop(e, None)
        if self.render_mode == "human":
            self._frame()
        return self._observations(), {"action_mask": self.action_masks()}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        batch, arrays, shape = self.batch, self.batch.arrays, self._shape
        has_ended = batch.step(actions, shape)
        self._ended = {}
        for advisor in self._advisors.values():
            advisor.note_step()
        rewards = batch.rewards.astype(np.float32).reshape(*shape, *batch.rewards.shape[1:])
        truncated = arrays.is_over != 0
        info: Info = {
            "waiting": arrays.terms.astype(np.float32).reshape(shape),
            "starvation": arrays.starvation.astype(np.float32).reshape(shape),
        }
        if batch.is_padded:
            info["invalid_action"] = batch.padded_actions().reshape(shape)
        if has_ended:
            info |= self._end(np.flatnonzero(truncated).tolist())
        if self.render_mode == "human":
            self._frame()
        info["action_mask"] = self.action_masks()
        return self._observations(), rewards, np.zeros(self.num_envs, bool), truncated, info

    def _end(self, envs: list[int]) -> Info:
        batch = self.batch
        rows = [batch.metrics(e).as_dict() for e in envs]
        metrics = {name: np.full(self.num_envs, np.nan) for name in rows[0]}
        for name, values in metrics.items():
            values[envs] = np.array([row[name] for row in rows], float)
        final = {
            "final_obs": self._observations(),
            "final_state": self.state(),
            "final_action_mask": self.action_masks(),
            "metrics": metrics,
        }
        for e in envs:
            if e in self._spares:
                self._spares[e].assign(batch.episodes[e])
            else:
                self._spares[e] = batch.episodes[e].copy()
            self._ended[e] = self._spares[e]
        self._restart(envs, [None] * len(envs))
        return final

    def actions_of(self, controller: str) -> NDArray[np.int64]:
        """(envs, agents): what a classical controller, such as "max-pressure:10", would do now."""
        self._check_ready("actions_of()")
        return self._advisor(Classical.parse(controller)).actions().reshape(self._shape)

    def _advisor(self, controller: Classical) -> Advisor:
        if controller not in self._advisors:
            self._advisors[controller] = Advisor(self.batch, controller)
        return self._advisors[controller]

    def traffic(self, env: int = 0) -> Traffic:
        """Just after a truncation, it is still the episode that has ended."""
        running = super().traffic(self._index(env))
        if env not in self._ended:
            return running
        self._spares.pop(env, None)  # the caller may keep it
        return Traffic(self._ended[env])

    def snapshot(self, env: int | None = None) -> EnvSnapshot:
        """Of one environment, or of all."""
        self._check_ready("snapshot()")
        envs = slice(None) if env is None else [self._index(env)]
        advice = {
            name: [rows[envs].copy() for rows in advisor.memory]
            for name, advisor in self._advisors.items()
        }
        return replace(self._snapshot(env), advice=advice)

    def restore(
        self, snapshot: EnvSnapshot, env: int | Sequence[int] | None = None
    ) -> tuple[Array, Info]:
        """A snapshot of one environment goes back into that one, or into `env`: any other, or
        several. Returns what `reset` does."""
        envs = self._restore(snapshot, env)
        for advisor in self._advisors.values():
            advisor.forget(envs)
        for name, saved in snapshot.advice.items():
            for rows, values in zip(self._advisor(name).memory, saved, strict=True):
                rows[envs] = values
        return self._start(envs)

    def render(self) -> Any:
        """The first environment."""
        return self._frame()

    def close(self) -> None:
        self._close()


def batched_env(scenario: Source = "intersection", num_envs: int = 1, **options: Any) -> BatchedEnv:
    return BatchedEnv(scenario, num_envs, **options)
