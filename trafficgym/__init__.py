"""The place to train and judge traffic-signal controllers."""

from trafficgym.formats import load
from trafficgym.scenario import Builder, Driver, Incident, Scenario, ScenarioError, ScenarioWarning
from trafficgym.simulation import Simulation
