"""The same environments on real SUMO or CityFlow, which feed the same lane measures."""

from trafficgym.envs.backends.batch import OtherSimulatorBatch

__all__ = ["OtherSimulatorBatch"]
