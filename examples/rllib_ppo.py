"""RLlib's PPO on the PettingZoo environment: one policy for all signals, on remote runners.

It needs the `ray` extra. Set RAY_ADDRESS to use a cluster; otherwise Ray starts on this machine.
"""

import os
import sys

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")  # or Ray reports its use to its makers

import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

import trafficgym

torch.set_num_threads(1)  # the network is small, and the runners need the cores
scenario = trafficgym.load("grid-2x2")  # travels to the runners with the function below
register_env(
    "traffic",
    lambda _: ParallelPettingZooEnv(trafficgym.parallel_env(scenario, shared=True, duration=600)),
)
algorithm = (
    PPOConfig()
    .environment("traffic")
    .env_runners(num_env_runners=2, sample_timeout_s=300)  # a new machine compiles first
    .multi_agent(policies={"signal"}, policy_mapping_fn=lambda *_, **__: "signal")
    .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64, 64]))
    .training(train_batch_size_per_learner=960, minibatch_size=256, num_epochs=4)
    .training(lr=0.002, gamma=0.9, lambda_=0.8, vf_clip_param=1e4, use_kl_loss=False)
    .debugging(seed=0)
    .build_algo()
)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 20):
    runners = algorithm.train()["env_runners"]
    print(f"return {runners['episode_return_mean']:.1f}", flush=True)
print("remote runners", algorithm.env_runner_group.num_healthy_remote_workers())
algorithm.stop()
