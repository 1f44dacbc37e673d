"""Plain typed data that describes a scenario, its checks, and ways to generate it."""

from trafficgym.scenario.demand import Demand, Flow, Route
from trafficgym.scenario.drivers import Driver
from trafficgym.scenario.errors import ScenarioError, ScenarioWarning
from trafficgym.scenario.generators.builder import Builder
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.network import Connector, Junction, Lane, Network, Road
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.signals import Green, Phase, Signal

__all__ = [
    "Builder",
    "Connector",
    "Demand",
    "Driver",
    "Flow",
    "Green",
    "Incident",
    "Junction",
    "Lane",
    "Network",
    "Phase",
    "Road",
    "Route",
    "Scenario",
    "ScenarioError",
    "ScenarioWarning",
    "Signal",
]
