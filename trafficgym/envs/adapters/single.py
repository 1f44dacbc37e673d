"""The Gymnasium environments `Signal-v0` and `Network-v0`."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, MultiDiscrete
from numpy.typing import NDArray

from trafficgym.core.episode import checked_seed
from trafficgym.envs.adapters.common import RENDER_FPS, RENDER_MODES, Adapter
from trafficgym.envs.batch import Batch, draw_seed
from trafficgym.envs.definition import BUSIEST
from trafficgym.envs.make import make_batch
from trafficgym.formats import Source

Observation = NDArray[np.float32]


def one_signal(signal: str | None, options: dict[str, Any]) -> dict[str, Any]:
    if "signals" in options:
        raise TypeError("Signal-v0 takes signal=; signals= is for the environments with several")
    return options | {"signals": [BUSIEST if signal is None else signal]}


def joint_spaces(batch: Batch, is_single: bool) -> tuple[Any, Any, list[str]]:
    """One environment's observation space, action space and labels, all its agents together."""
    spaces = batch.spaces()
    choices = batch.definitions[0].choices
    views = batch.definitions[0].views
    if not spaces:
        raise ValueError("signals is empty, expected at least one id")
    low, high = (
        np.concatenate([getattr(space, end) for space, _, _ in spaces]) for end in ("low", "high")
    )
    box = Box(low.astype(np.float32), high.astype(np.float32))
    if is_single:
        return box, batch.action_space(choices[0]), spaces[0][1]
    labels = [
        f"{view.id}/{label}"
        for view, (_, own, _) in zip(views, spaces, strict=True)
        for label in own
    ]
    actions = Box(-1, 1, (len(choices),)) if batch.is_continuous else MultiDiscrete(choices)
    return box, actions, labels


class NetworkEnv(Adapter, gymnasium.Env[Observation, Any]):
    """One agent controls all signals. docs/environments.md has the details.

    Action: for each signal, the green phase to show next.
    Observation: each signal's, end to end; `observation_labels` names every entry.
    Reward: the mean of the signals' rewards.
    Start: an empty network, or a warm-up. End: truncation, when the scenario's window is over.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012
    _is_single = _is_seeded = False

    def __init__(
        self,
        scenario: Source = "intersection",
        render_mode: str | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        self.batch = make_batch(scenario, 1, options, threads=threads)
        self._set_render_mode(render_mode)
        self.observation_space, self.action_space, self.observation_labels = joint_spaces(
            self.batch, self._is_single
        )
        self._real = np.arange(self.batch.arrays.width) < self.batch.own_choices[:, None]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=None if seed is None else checked_seed(seed))
        self._is_seeded |= seed is not None
        self.batch.reset([0], [draw_seed(self.np_random) if seed is None else seed])
        if self.render_mode == "human":
            self.render()
        return self.batch.observations.copy(), {"action_mask": self._mask()}

    def step(self, action: Any) -> tuple[Observation, Any, bool, bool, dict[str, Any]]:
        batch = self.batch
        is_over = batch.step(action, () if self._is_single else None)
        reward: Any
        reward, info = self._outcome()
        if batch.reward_dim:
            reward = batch.rewards.mean(axis=0, dtype=np.float32)
        if is_over:
            info["metrics"] = batch.metrics(0).as_dict()
        if self.render_mode == "human":
            self.render()
        return batch.observations.copy(), reward, False, is_over, info

    def _outcome(self) -> tuple[float, dict[str, Any]]:
        arrays, count = self.batch.arrays, self.batch.slots
        term = sum(arrays.terms.tolist()) / count
        starvation = sum(arrays.starvation.tolist()) / count
        info = {"action_mask": self._mask(), "waiting": term, "starvation": starvation}
        return term + starvation, info | {"signal_rewards": self.batch.rewards.copy()}

    def _mask(self) -> Any:
        """As `MultiDiscrete.sample` takes it: a mask for each signal."""
        rows = self.batch.masks.copy()
        return tuple(
            [row[:size] for row, size in zip(rows, self.batch.definitions[0].choices, strict=True)]
        )

    def action_masks(self) -> NDArray[np.bool_]:
        return self.batch.masks[self._real].astype(bool)

    def render(self) -> Any:
        return self._frame()

    def close(self) -> None:
        self._close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy of an environment that was never seeded draws its own episodes."""
        is_chosen = self._is_seeded or self._np_random_seed == -1  # -1: given its generator
        unseeded = {} if is_chosen else {"_np_random": None, "_np_random_seed": None}
        return super().__getstate__() | unseeded


class SignalEnv(NetworkEnv):
    """One agent controls one signal, by default the busiest; `background` runs the others.

    Action: the green phase to show next.
    Observation: queues, moving vehicles and waits by lane, then the signal's own state.
    Reward: minus the waiting for this signal, minus a starvation penalty.
    Start: an empty network, or a warm-up. End: truncation, when the scenario's window is over.
    """

    _is_single = True

    def __init__(
        self, scenario: Source = "intersection", signal: str | None = None, **options: Any
    ) -> None:
        super().__init__(scenario, **one_signal(signal, options))

    def _outcome(self) -> tuple[float, dict[str, Any]]:
        arrays = self.batch.arrays
        term, starvation = arrays.terms.item(), arrays.starvation.item()
        return term + starvation, {
            "action_mask": self._mask(),
            "waiting": term,
            "starvation": starvation,
        }

    def _mask(self) -> Any:
        return self.batch.arrays.masks.astype(np.int8)
