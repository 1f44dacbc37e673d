"""One PPO policy for all signals, through PettingZoo and SuperSuit.

`trafficgym.sb3_vec_env` does the same much faster; this is for pipelines that use SuperSuit.
"""

import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor

import trafficgym

env = trafficgym.parallel_env("grid-2x2", shared=True, duration=600)
envs = supersuit.concat_vec_envs_v1(
    supersuit.pettingzoo_env_to_vec_env_v1(env), 4, base_class="stable_baselines3"
)
model = PPO("MlpPolicy", VecMonitor(envs), n_steps=128, batch_size=512)  # SuperSuit takes no seed
model.learn(4096)
print(f"{len(model.ep_info_buffer)} episodes of single signals")
