"""sb3-contrib's MaskablePPO on one signal. It never asks for a phase that the timing forbids."""

import gymnasium
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecMonitor

import trafficgym

envs = VecMonitor(trafficgym.sb3_vec_env("intersection", num_envs=32, duration=600))
model = MaskablePPO("MlpPolicy", envs, n_steps=64, batch_size=512, gamma=0.95, seed=0)
model.learn(10_000)

# The same policy in the shared layout, on a whole hour.
mean_return, _ = evaluate_policy(model, VecMonitor(trafficgym.sb3_vec_env("intersection")), 1)
print(f"The return of one episode: {mean_return:.0f}")

# The plain Gymnasium environments offer their masks too.
network = Monitor(gymnasium.make("trafficgym/Network-v0", scenario="arterial", duration=600))
MaskablePPO("MlpPolicy", network, n_steps=128, seed=0).learn(256)
