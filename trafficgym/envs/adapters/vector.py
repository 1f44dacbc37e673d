"""The native batches behind `gymnasium.make_vec`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from trafficgym.envs.adapters.common import RENDER_FPS, RENDER_MODES, Adapter
from trafficgym.envs.adapters.single import joint_spaces, one_signal
from trafficgym.envs.make import make_batch
from trafficgym.formats import Source

Array = NDArray[Any]


class NetworkVectorEnv(Adapter, VectorEnv[Array, Array, Array]):
    """Copies of `Network-v0`. Its `action_mask` has the signals' masks end to end."""

    metadata = {  # noqa: RUF012
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }
    _is_single = False

    def __init__(
        self,
        num_envs: int = 1,
        scenario: Source = "intersection",
        threads: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self.batch = make_batch(scenario, num_envs, options, threads=threads)
        self.num_envs, self._all = num_envs, np.ones(num_envs, bool)
        self._set_render_mode(render_mode)
        self._mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self._mode}
        observations, actions, self.observation_labels = joint_spaces(self.batch, self._is_single)
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batch_space(observations, num_envs)
        self.action_space = batch_space(actions, num_envs)
        choices = np.array(self.batch.definitions[0].choices)
        self._real = (np.arange(self.batch.arrays.width) < choices[:, None]).ravel()

    def _observations(self) -> Array:
        return self.batch.observations.reshape(self.num_envs, -1).copy()

    def _masks(self) -> NDArray[np.int8]:
        return self.batch.masks.reshape(self.num_envs, -1).compress(self._real, axis=1)

    def action_masks(self) -> NDArray[np.bool_]:
        return self._masks().astype(bool)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if seed is None or isinstance(seed, int | np.integer):
            super().reset(seed=None if seed is None else int(seed))
            seed = [None if seed is None else int(seed) + e for e in range(self.num_envs)]
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)), bool)
        if len(seed) != self.num_envs or chosen.shape != (self.num_envs,):
            raise ValueError(
                f"expected a seed and a reset_mask entry for each of {self.num_envs} environments"
            )
        envs = np.flatnonzero(chosen).tolist()
        self.batch.reset(envs, [seed[e] for e in envs])
        if self.render_mode == "human":
            self._frame()
        return self._observations(), {"action_mask": self._masks(), "_action_mask": chosen.copy()}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        batch, count = self.batch, self.num_envs
        signals = batch.slots // count
        restarts = self._mode == AutoresetMode.NEXT_STEP
        has_ended = batch.step(actions, self.action_space.shape, restarts)
        terms, starvation = (
            values.copy() if self._is_single else values.reshape(count, -1).sum(1) / signals
            for values in (batch.arrays.terms, batch.arrays.starvation)
        )
        info: dict[str, Any] = {
            "action_mask": self._masks(),
            "waiting": terms,
            "starvation": starvation,
        }
        rewards = terms + starvation
        if batch.reward_dim or not self._is_single:
            by_signal = batch.rewards.reshape(count, -1, *batch.rewards.shape[1:]).copy()
            rewards = by_signal.mean(axis=1, dtype=np.float32) if batch.reward_dim else rewards
            info |= {} if self._is_single else {"signal_rewards": by_signal}
        info |= {f"_{key}": self._all.copy() for key in info}
        observations, truncated = self._observations(), batch.arrays.is_over.astype(bool)
        if has_ended:
            ended = np.flatnonzero(truncated).tolist()
            for e in ended:
                self._add_info(info, {"metrics": batch.metrics(e).as_dict()}, e)
            if self._mode == AutoresetMode.SAME_STEP:
                final = np.full(count, None, object)
                for e in ended:
                    final[e] = observations[e]
                batch.reset(ended, [None] * len(ended))
                info = {"final_obs": final, "final_info": info, "action_mask": self._masks()}
                info |= {"_final_obs": truncated.copy(), "_final_info": truncated.copy()}
                info["_action_mask"], observations = self._all.copy(), self._observations()
        if self.render_mode == "human":
            self._frame()
        return observations, rewards, np.zeros(count, bool), truncated, info

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return self._frame()
        return tuple(self._frame(e) for e in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        self._close()


class SignalVectorEnv(NetworkVectorEnv):
    """Copies of `Signal-v0`."""

    _is_single = True

    def __init__(self, num_envs: int = 1, signal: str | None = None, **options: Any) -> None:
        super().__init__(num_envs, **one_signal(signal, options))
