"""One batched environment, and thin adapters for Gymnasium, PettingZoo and Stable-Baselines3."""
