"""MAPPO (Yu et al., 2022) in plain PyTorch, on `trafficgym.batched_env`.

All signals share one actor, which sees only its own signal. A central critic sees the whole
network, and values each signal's rewards. It is needed for training alone.

    python examples/mappo.py [SCENARIO]
"""

import sys
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import trafficgym


@dataclass
class Settings:
    envs: int = 16
    rollout: int = 30  # decisions between updates
    updates: int = 60
    epochs: int = 2
    minibatches: int = 4
    width: int = 64
    learning_rate: float = 0.003  # falls in a straight line to 0
    gamma: float = 0.9
    gae_lambda: float = 0.9
    clip: float = 0.2
    entropy: float = 0.01
    reward_scale: float = 0.05  # brings returns to about unit size
    seed: int = 0


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    hidden = nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


class Mappo(nn.Module):
    def __init__(self, env, width: int) -> None:
        super().__init__()
        self.actor = mlp(env.single_observation_space.shape[0], width, env.single_action_space.n)
        self.critic = mlp(env.state_space.shape[0], 2 * width, env.num_agents)

    def choices(self, observations: Tensor, masks: Tensor) -> Categorical:
        return Categorical(logits=self.actor(observations).masked_fill(~masks, -1e8))

    @torch.no_grad()
    def act(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The likeliest allowed actions, as `trafficgym.Policy` asks for them."""
        scores = self.actor(torch.from_numpy(observations)).numpy()
        return np.where(masks, scores, -np.inf).argmax(-1)


@torch.no_grad()
def collect(env, model: Mappo, observations: np.ndarray, settings: Settings):
    """A rollout, as tensors that begin with (decisions, envs), and the observations after it."""
    steps = []
    for _ in range(settings.rollout):
        step = {"observations": observations, "masks": env.action_masks(), "state": env.state()}
        step = {name: torch.from_numpy(array) for name, array in step.items()}
        choices = model.choices(step["observations"], step["masks"])
        actions = choices.sample()
        observations, rewards, _, truncated, info = env.step(actions.numpy())
        # Traffic goes on after a time limit, so the ended episode's last state is still valued.
        reached = info["final_state"] if truncated.any() else env.state()
        step["actions"], step["log_probs"] = actions, choices.log_prob(actions)
        step["rewards"], step["truncated"] = torch.from_numpy(rewards), torch.from_numpy(truncated)
        step["next_state"] = torch.from_numpy(reached)
        steps.append(step)
    return {name: torch.stack([step[name] for step in steps]) for name in steps[0]}, observations


@torch.no_grad()
def add_advantages(rollout: dict[str, Tensor], model: Mappo, settings: Settings) -> None:
    """Generalised advantage estimation, for each agent."""
    values, next_values = model.critic(rollout["state"]), model.critic(rollout["next_state"])
    advantages = settings.reward_scale * rollout["rewards"] + settings.gamma * next_values - values
    carried = settings.gamma * settings.gae_lambda * ~rollout["truncated"].unsqueeze(-1)
    for t in reversed(range(settings.rollout - 1)):
        advantages[t] += carried[t] * advantages[t + 1]
    rollout["returns"] = advantages + values
    rollout["advantages"] = (advantages - advantages.mean()) / (advantages.std() + 1e-8)


def loss_of(part: dict[str, Tensor], model: Mappo, settings: Settings) -> Tensor:
    choices = model.choices(part["observations"], part["masks"])
    ratio = (choices.log_prob(part["actions"]) - part["log_probs"]).exp()
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    gain = torch.minimum(ratio * part["advantages"], clipped * part["advantages"]).mean()
    value_loss = nn.functional.huber_loss(model.critic(part["state"]), part["returns"])
    return value_loss - gain - settings.entropy * choices.entropy().mean()


def train(scenario, settings: Settings, **options) -> trafficgym.Policy:
    """`options` are those of the environment."""
    torch.manual_seed(settings.seed)
    env = trafficgym.batched_env(scenario, settings.envs, **options)
    model = Mappo(env, settings.width)
    optimizer = torch.optim.Adam(model.parameters(), settings.learning_rate, eps=1e-5)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, settings.updates)
    # Evaluation counts its seeds from 0, so training keeps away from those.
    observations, _ = env.reset(seed=10_000 + settings.seed * settings.envs)
    curve, steps, earned = {}, 0, 0.0
    for _ in range(settings.updates):
        rollout, observations = collect(env, model, observations, settings)
        for rewards, truncated in zip(rollout["rewards"], rollout["truncated"], strict=True):
            steps, earned = steps + rewards.numel(), earned + rewards.mean().item()
            if truncated.all():
                curve[steps], earned = earned, 0.0
        add_advantages(rollout, model, settings)
        rows = {name: values.flatten(0, 1) for name, values in rollout.items()}
        for _ in range(settings.epochs):
            for chosen in torch.randperm(len(rows["state"])).chunk(settings.minibatches):
                optimizer.zero_grad()
                loss_of({name: rows[name][chosen] for name in rows}, model, settings).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
        schedule.step()
    return trafficgym.Policy(model.act, batched=True, curve=curve, **options)


if __name__ == "__main__":
    torch.set_num_threads(1)  # the networks are small
    scenario = sys.argv[1] if len(sys.argv) > 1 else "arterial"
    policy = train(scenario, Settings(), duration=600)
    print("Episode rewards:", *(f"{reward:.0f}" for reward in policy.curve.values()))
    baselines = {name: name for name in ("plan", "actuated", "max-pressure")}
    print(trafficgym.evaluate(scenario, {"mappo": policy, **baselines}, tune=True))
