"""The default policy, training, and saved runs. Importing this loads torch."""

from trafficgym.learn import ppo as _registers_the_default_agent  # noqa: F401
from trafficgym.learn.agent import Agent, Settings
from trafficgym.learn.dqn import DQNAgent, DQNSettings
from trafficgym.learn.network import Junction, PhaseScorer

__all__ = ["Agent", "DQNAgent", "DQNSettings", "Junction", "PhaseScorer", "Settings"]
