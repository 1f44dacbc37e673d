"""Watches over one SB3 `learn` call: the budget, validation, checkpoints and logs."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnvWrapper

from trafficgym.learn.acting import Actor
from trafficgym.learn.config import Config
from trafficgym.learn.runs import Checkpoint, Curve, Run
from trafficgym.learn.validation import signed_log, validation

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
            rewards = signed_log(rewards)
        if self._scales:
            sizes = np.array(self.sizes)
            sizes += max(self.MEMORY, 1 / self.steps) * (
                np.bincount(self._groups, rewards**2) / self._counts - sizes
            )
            self.sizes = sizes.tolist()
            rewards = (0.1 * rewards / np.sqrt(sizes + 1e-3)[self._groups]).astype(np.float32)
        return observations, rewards, dones, infos


def budget_used(config: Config, steps: int, seconds: float) -> float:
    return min(steps / config.steps if config.steps else seconds / (60 * (config.minutes or 1)), 1)


class Session(BaseCallback):
    def __init__(
        self,
        run: Run,
        model: Any,
        checkpoint: Checkpoint,
        validators: list[Actor],
        scaler: RewardScaler,
        report: Callable[[float, str], None],
    ) -> None:
        super().__init__()
        self.run, self.model, self.report = run, model, report
        self.validators, self.scaler = validators, scaler
        self.curve: Curve = checkpoint.curve
        model.num_timesteps, self._earlier_seconds = checkpoint.steps, checkpoint.seconds
        if checkpoint.reward_sizes:
            scaler.sizes, scaler.steps = checkpoint.reward_sizes, checkpoint.decisions
        self._reward_mark = scaler.steps, 0.0
        self._kept: dict[str, float] = {}  # the validation of the kept weights
        if run.has_weights:  # played again, for the curve may come from another simulator
            for actor in validators:
                run.load_weights(actor.model)
            self._kept = validation(validators, run.config)
        self._started = self._saved = time.monotonic()
        self._period = self._validation_period()

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    @property
    def progress(self) -> float:
        return budget_used(self.run.config, self.model.num_timesteps, self.seconds)

    @property
    def is_finished(self) -> bool:
        is_validated = bool(self.curve) and self.curve[-1]["steps"] == self.model.num_timesteps
        return self.progress >= 1 and is_validated and bool(self._kept)

    def _validation_period(self) -> int:
        return int(self.progress * self.run.config.validations)

    def _on_training_start(self) -> None:
        self._started = time.monotonic()

        def follow_budget(*_: Any) -> None:  # SB3's schedules know only steps; ours may be minutes
            self.model._current_progress_remaining = 1 - self.progress

        self.model._update_current_progress_remaining = follow_budget  # type: ignore[method-assign,assignment]

    def _on_rollout_start(self) -> None:
        if self._period < (period := self._validation_period()) < self.run.config.validations:
            self._period = period
            self.validate()
        if time.monotonic() - self._saved > CHECKPOINT_PERIOD:
            self.save()
        self.show()

    def _on_step(self) -> bool:
        return self.progress < 1

    def show(self) -> None:
        text = f"{self.model.num_timesteps:,} steps"
        if self._kept:
            best = f"{min(row['score'] for row in [*self.curve, self._kept]):.1f} s"
            kept = f"{self._kept['score']:.1f} s"
            text += f", best delay {best}" + ("" if kept == best else f" (kept: {kept})")
        self.report(self.progress, text)

    def validate(self) -> None:
        """Play the validation seeds greedily, and keep the weights if they earn the most so far."""
        for actor in self.validators:
            actor.model.policy.load_state_dict(self.model.policy.state_dict())
        figures = validation(self.validators, self.run.config)
        if not self._kept or _merit(figures) > _merit(self._kept):
            self.run.save_weights(self.model)
            self._kept = figures
        steps, total = self._reward_mark
        self._reward_mark = self.scaler.steps, self.scaler.total
        reward = (self.scaler.total - total) / max(self.scaler.steps - steps, 1)
        figures = {"training_reward": reward} | figures
        when = {"steps": self.model.num_timesteps, "seconds": round(self.seconds, 1)}
        self.curve.append(when | figures)
        for name, value in figures.items():
            self.logger.record(f"validation/{name}", value)
        self.logger.dump(self.model.num_timesteps)
        self.save()

    def save(self) -> None:
        steps, scaler = self.model.num_timesteps, self.scaler
        checkpoint = Checkpoint(steps, self.seconds, self.curve, scaler.sizes, scaler.steps)
        self.run.save_checkpoint(self.model, checkpoint)
        self._saved = time.monotonic()


def _merit(figures: dict[str, float]) -> tuple[float, float]:
    return figures["validation_return"], -figures["score"]
