"""The batch behind the APIs of Gymnasium, PettingZoo and Stable-Baselines3."""
