"""A Stable-Baselines3 VecEnv with a slot for each signal, for one shared policy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from trafficgym.envs.adapters.common import RENDER_FPS, RENDER_MODES, Adapter
from trafficgym.envs.make import make_batch
from trafficgym.formats import Source


class SharedVecEnv(Adapter, VecEnv):
    """`num_envs` simulations, so `self.num_envs` is that times the number of signals.

    `layout` describes the padded observation, and `neighbours` gives each slot's neighbours.
    With `infos=False`, a slot's info is empty until its episode ends, which is faster.
    `staggered` cuts each simulation's first episode short by a different amount, so that a batch
    covers the whole window at once. `restarts=False` leaves ended episodes as they are.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        scenario: Source | Sequence[Source] = "intersection",
        num_envs: int = 1,
        threads: int = 1,
        infos: bool = True,
        restarts: bool = True,
        staggered: bool = False,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.batch = batch = make_batch(scenario, num_envs, options, shared=True, threads=threads)
        self._set_render_mode(render_mode)
        if not batch.slots:
            raise ValueError("signals is empty, expected at least one id")
        if batch.reward_dim:
            raise ValueError("SB3 learns from one number: expected a reward or a sum, not a list")
        self._has_infos = infos
        self._restarts, self._is_staggered = restarts, staggered
        self._actions: Any = None
        self.observation_labels = [
            list(labels) for e in range(num_envs) for _, labels, _ in self._spaces(e)
        ]
        VecEnv.__init__(
            self, batch.slots, self._spaces(0)[0][0], batch.action_space(batch.arrays.width)
        )

    def _spaces(self, e: int) -> list[Any]:
        known = vars(self).setdefault("_known_spaces", {})
        definition = self.batch.definitions[e]
        if definition not in known:
            known[definition] = self.batch.spaces(e)
        return known[definition]

    @property
    def neighbours(self) -> NDArray[np.int64]:
        return self.batch.neighbours.copy()

    def _observations(self) -> NDArray[np.float32]:
        return self.batch.observations.reshape(self.num_envs, -1).copy()

    def reset(self) -> NDArray[np.float32]:
        """After `seed(k)`, simulation i has the seed k + i."""
        count = self.batch.num_envs
        self.batch.reset(range(count), self._seeds[:count])
        for e, env in enumerate(self.batch.arrays.envs if self._is_staggered else ()):
            length = env.end - self.batch.definitions[e].start
            decisions = length * (e + 1) // count / env.signals.model.decision
            self.batch.end_after(e, math.floor(decisions) + 1)
        self.reset_infos = [{"action_mask": mask} for mask in self.batch.masks.copy()]
        self._reset_seeds()
        self._reset_options()
        return self._observations()

    def seed_each(self, seeds: Sequence[int]) -> None:
        """A seed for each simulation, for the next reset."""
        self._seeds = list(seeds)

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        batch, arrays = self.batch, self.batch.arrays
        has_ended = batch.step(self._actions)
        observations, rewards = self._observations(), arrays.rewards.astype(np.float32)
        infos: list[dict[str, Any]]
        if self._has_infos:
            parts = zip(
                batch.masks.copy(), arrays.terms.tolist(), arrays.starvation.tolist(), strict=True
            )
            infos = [{"action_mask": m, "waiting": w, "starvation": s} for m, w, s in parts]
        else:
            infos = [{} for _ in range(self.num_envs)]
        if batch.is_padded:
            batch.flag_padding(infos)
        dones = np.zeros(self.num_envs, bool)
        if has_ended:
            ended = np.flatnonzero(arrays.is_over).tolist()
            for e in ended:
                metrics = batch.metrics(e).as_dict()
                for slot in range(batch.first_slot[e], batch.first_slot[e + 1]):
                    dones[slot] = infos[slot]["TimeLimit.truncated"] = True
                    infos[slot] |= {
                        "metrics": dict(metrics),
                        "terminal_observation": observations[slot].copy(),
                    }
        if has_ended and self._restarts:
            batch.reset(ended, [None] * len(ended))
            observations, masks = self._observations(), batch.masks.copy()
            for slot in np.flatnonzero(dones).tolist():
                self.reset_infos[slot] = {"action_mask": masks[slot]}
        if self.render_mode == "human":
            self._frame()
        return observations, rewards, dones, infos

    def action_masks(self) -> NDArray[np.bool_]:
        return self.batch.masks.astype(bool)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        value = getattr(self, attr_name)
        is_by_slot = attr_name == "observation_labels"
        return [value[slot] if is_by_slot else value for slot in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self, method_name)(*args, **kwargs)
        is_by_slot = method_name == "action_masks"
        return [result[slot] if is_by_slot else result for slot in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return [self._frame(e) for e in range(self.batch.num_envs)]

    def render(self, mode: str | None = None) -> Any:
        """The first simulation."""
        return self._frame()

    def close(self) -> None:
        self._close()


def sb3_vec_env(
    scenario: Source | Sequence[Source] = "intersection", num_envs: int = 1, **options: Any
) -> SharedVecEnv:
    return SharedVecEnv(scenario, num_envs, **options)
