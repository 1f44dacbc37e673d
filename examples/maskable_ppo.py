"""sb3-contrib's MaskablePPO on one signal. It never asks for a phase that the timing forbids."""

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

import trafficgym

torch.set_num_threads(1)  # the network is small
envs = trafficgym.sb3_vec_env("intersection", num_envs=32, duration=600, min_green=10)
scaled = VecNormalize(envs, norm_obs=False, gamma=0.9)  # PPO needs rewards of about unit size
settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 4, "learning_rate": 0.002, "gamma": 0.9}
model = MaskablePPO("MlpPolicy", scaled, seed=0, device="cpu", **settings)
model.learn(50_000)

# A whole hour, on a seed that training has not met.
env = trafficgym.sb3_vec_env("intersection", min_green=10)
env.seed(100)
observations, dones = env.reset(), [False]
while not dones[0]:
    actions, _ = model.predict(observations, action_masks=env.action_masks(), deterministic=True)
    observations, _, dones, infos = env.step(actions)
delay = infos[0]["metrics"]["mean_delay"]
(baseline,) = trafficgym.evaluate("intersection", ["cycle:30"], seeds=[100], min_green=10).rows()
print(f"A mean delay of {delay:.0f} s; a fixed cycle has {baseline['mean_delay']:.0f} s")

# The plain Gymnasium environments offer their masks too.
network = Monitor(gymnasium.make("trafficgym/Network-v0", scenario="arterial", duration=600))
MaskablePPO("MlpPolicy", network, n_steps=128, seed=0, device="cpu").learn(256)
