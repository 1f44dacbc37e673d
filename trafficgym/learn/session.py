"""Watches over one SB3 `learn` call: the budget, validation, checkpoints and logs."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnvWrapper

from trafficgym.learn.acting import Actor
from trafficgym.learn.runs import Run

VALIDATION_SEEDS = 1_000_000  # the first of them; evaluation counts from 0
CHECKPOINT_PERIOD = 20.0  # s


class RewardScaler(VecEnvWrapper):
    """Keeps rewards near unit size by a recent estimate, since they shrink a hundredfold as the
    policy learns. Each scenario has its own scale, so that a jammed one does not drown the rest."""

    MEMORY = 0.005  # the weight of each new step

    def __init__(self, env: Any, groups: Any, scales: bool, compresses: bool) -> None:
        super().__init__(env)
        self._groups, self._scales, self._compresses = groups, scales, compresses
        self._counts = np.bincount(groups)
        self.sizes: list[float] = [0.0] * len(self._counts)
        self.steps, self.total = 0, 0.0  # the sum of the raw rewards' means

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        self.steps, self.total = self.steps + 1, self.total + float(rewards.mean())
        if self._compresses:
            rewards = np.sign(rewards) * np.log1p(np.abs(rewards))
        if self._scales:
            sizes = np.array(self.sizes)
            sizes += max(self.MEMORY, 1 / self.steps) * (
                np.bincount(self._groups, rewards**2) / self._counts - sizes
            )
            self.sizes = sizes.tolist()
            rewards = (0.1 * rewards / np.sqrt(sizes + 1e-3)[self._groups]).astype(np.float32)
        return observations, rewards, dones, infos


class Session(BaseCallback):
    def __init__(
        self,
        run: Run,
        validators: list[Actor],
        scaler: RewardScaler,
        report: Callable[[float, str], None],
    ) -> None:
        super().__init__()
        self.run, self.validators, self.scaler, self.report = run, validators, scaler, report
        self.curve: list[dict[str, float]] = []
        self._earlier_seconds = 0.0
        self._started = self._saved = time.monotonic()
        self._reward_mark = 0, 0.0

    def resume(self, model: Any) -> None:
        if saved := self.run.load_checkpoint(model):
            model.num_timesteps, self._earlier_seconds = saved["steps"], saved["seconds"]
            self.curve, self.scaler.sizes = saved["curve"], saved["reward_sizes"]
            self.scaler.steps = saved["decisions"]
            self._reward_mark = self.scaler.steps, 0.0

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    def progress(self, model: Any) -> float:
        config = self.run.config
        done = (
            model.num_timesteps / config.steps
            if config.steps
            else self.seconds / (60 * (config.minutes or 1))
        )
        return min(done, 1.0)

    def _on_training_start(self) -> None:
        self._started = time.monotonic()

        def follow_budget(*_: Any) -> None:  # SB3's schedules know only steps; ours may be minutes
            self.model._current_progress_remaining = 1 - self.progress(self.model)

        self.model._update_current_progress_remaining = follow_budget  # type: ignore[method-assign,assignment]

    def _on_rollout_start(self) -> None:
        done, config = self.progress(self.model), self.run.config
        if done < 1 and done * config.validations >= len(self.curve) + 1:
            self.validate()
        if time.monotonic() - self._saved > CHECKPOINT_PERIOD:
            self.save()
        best = min((row["score"] for row in self.curve), default=math.inf)
        delay = f", best delay {best:.1f} s" if self.curve else ""
        self.report(done, f"{self.num_timesteps:,} steps{delay}")

    def _on_step(self) -> bool:
        return self.progress(self.model) < 1

    def validate(self) -> None:
        """Play the validation seeds greedily, and keep the weights if they are the best so far."""
        results = []
        for actor in self.validators:
            actor.model.policy.load_state_dict(self.model.policy.state_dict())
            episodes = range(actor.batch.num_envs)
            for _ in actor.play([VALIDATION_SEEDS + e for e in episodes]):
                pass
            results.append([actor.batch.metrics(e) for e in episodes])
        delays = [np.mean([metrics.mean_delay for metrics in each]) for each in results]
        everything = [metrics for each in results for metrics in each]
        steps, total = self._reward_mark
        self._reward_mark = self.scaler.steps, self.scaler.total
        row = {
            "steps": self.num_timesteps,
            "seconds": round(self.seconds, 1),
            "training_reward": (self.scaler.total - total) / max(self.scaler.steps - steps, 1),
            "score": float(np.expm1(np.mean(np.log1p(np.maximum(delays, 0))))),
            "mean_travel_time": float(
                np.mean([metrics.mean_travel_time for metrics in everything])
            ),
            "longest_wait": max(metrics.longest_wait for metrics in everything),
        }
        if all(row["score"] < earlier["score"] for earlier in self.curve):
            self.run.save_weights(self.model)
        self.curve.append(row)
        for name in list(row)[2:]:
            self.logger.record(f"validation/{name}", row[name])
        self.logger.dump(self.num_timesteps)
        self.save()

    def save(self) -> None:
        progress = {
            "steps": self.model.num_timesteps,
            "seconds": self.seconds,
            "curve": self.curve,
            "reward_sizes": self.scaler.sizes,
            "decisions": self.scaler.steps,
        }
        self.run.save_checkpoint(self.model, progress)
        self._saved = time.monotonic()
