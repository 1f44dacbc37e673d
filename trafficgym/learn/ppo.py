"""The default agent: SB3's PPO, with one policy that all signals share."""

from typing import Annotated, Any, ClassVar

import torch
from msgspec import Meta
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor

from trafficgym.envs.spaces.layout import Shape
from trafficgym.learn.agent import Agent, Settings
from trafficgym.learn.choices import ChoicePPO
from trafficgym.learn.network import Junction, PhaseScorer
from trafficgym.plugins import register_agent

LAST_RESORT = -1e4  # added to the score of a phase to show only if no other is allowed
Count = Annotated[int, Meta(ge=1, le=1 << 20)]
Share = Annotated[float, Meta(ge=0, le=1)]


class PPOSettings(Settings):
    width: Count = 16
    prior: Annotated[float, Meta(ge=0, le=100)] = 5.0  # see PhaseScorer; 0 learns from nothing
    learning_rate: Share = 0.003  # falls in a straight line to 0
    rollout: Count = 32  # decisions between updates
    minibatch: Annotated[int, Meta(ge=2)] = 1024  # about: a rollout is cut into equal parts
    epochs: Count = 1
    gamma: Share = 0.95
    gae_lambda: Share = 0.9
    clip: Share = 0.2
    entropy: Share = 0.003
    patience: Annotated[float, Meta(gt=0, le=290)] | None = None  # s; see PhasePolicy


class PhasePolicy(ActorCriticPolicy):
    """Played greedily, a policy can hold for ever a green that a blocked lane cannot use; training
    never shows this, since it samples. With `patience`, greedy play gives up a stale green."""

    def __init__(
        self,
        *args: Any,
        layout: Shape,
        width: int,
        prior: float = 0.0,
        patience: float | None = None,
        **kwargs: Any,
    ) -> None:
        self._sizes, self._patience = (layout, width, prior), patience
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.scorer = PhaseScorer(*self._sizes)
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5, fused=True)

    def allowed(self, observations: Any) -> Any:
        return self.scorer.layout.split(observations)[1][..., -1]

    def forward(self, obs: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        scores, values = self.scorer(obs)
        if deterministic and self._patience:
            seen = Junction.of(obs, self.scorer.layout)
            is_stale = seen.is_stale(self.scorer.layout, self._patience)
            scores = scores + LAST_RESORT * seen.is_target * is_stale.unsqueeze(1)
        noise = (
            0 if deterministic else torch.rand_like(scores).clamp_(min=1e-20).log_().neg_().log_()
        )
        actions = (scores - noise).argmax(1)  # with Gumbel noise, a sample of the softmax
        return actions, values, scores.log_softmax(1).gather(1, actions[:, None])[:, 0]

    def evaluate_actions(self, obs: Any, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores, values = self.scorer(obs)
        logs = scores.log_softmax(1)
        return values, logs.gather(1, actions[:, None])[:, 0], -(logs.exp() * logs).sum(1)

    def predict_values(self, obs: Any) -> Tensor:
        return self.scorer(obs)[1]

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self(observation, deterministic)[0]


def _scores_phases(env: Any) -> bool:
    layout = env.unwrapped.layout
    shows_phase = layout is not None and "is_target" in layout.phase_features
    return shows_phase and env.unwrapped.batch.options.action == "phase"


@register_agent("ppo")
class PPOAgent(Agent):
    settings_type = PPOSettings
    env: ClassVar[dict[str, Any]] = {"observation": "bands+exits"}
    scales_rewards = True

    def check(self, env: Any) -> None:
        for name in () if _scores_phases(env) else ("width", "prior"):
            if getattr(self.settings, name) not in (getattr(PPOSettings(), name), 0):
                raise ValueError(
                    f"{name} needs phases as actions, and a built-in observation that shows the "
                    "phase; otherwise the policy is SB3's MlpPolicy, which has no such setting"
                )
        if self.settings.prior not in (PPOSettings().prior, 0):
            if "longest_wait" not in env.unwrapped.layout.lane_features:
                raise ValueError("prior needs the observation default or bands")

    def build(self, env: Any, seed: int | None) -> PPO:
        settings: PPOSettings = self.settings
        layout, is_scored = env.unwrapped.layout, _scores_phases(env)
        if settings.patience and not (is_scored and "longest_wait" in layout.lane_features):
            raise ValueError("patience needs phases as actions, and an observation with waits")
        scoring = {
            "layout": layout,
            "width": settings.width,
            "prior": settings.prior,
            "patience": settings.patience,
        }
        samples = settings.rollout * env.num_envs
        parts = max(1, round(samples / settings.minibatch))
        while samples % parts:
            parts -= 1
        return (ChoicePPO if is_scored else PPO)(
            PhasePolicy if is_scored else "MlpPolicy",
            env,
            learning_rate=lambda remaining: settings.learning_rate * remaining,
            n_steps=settings.rollout,
            batch_size=samples // parts,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip,
            ent_coef=settings.entropy,
            policy_kwargs=scoring if is_scored else {},
            seed=seed,
            device=self.device,
        )
