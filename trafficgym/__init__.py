"""The place to train and judge traffic-signal controllers."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

from trafficgym.formats import load
from trafficgym.plugins import (
    register_agent,
    register_controller,
    register_observation,
    register_reward,
)
from trafficgym.scenario import Builder, Driver, Incident, Scenario, ScenarioError, ScenarioWarning
from trafficgym.scenario.settings.detail import Detail
from trafficgym.scenario.settings.protocol import Protocol
from trafficgym.scenario.settings.variation import Variation
from trafficgym.simulation import Simulation

if TYPE_CHECKING:
    from trafficgym.envs.adapters.batched import batched_env
    from trafficgym.envs.adapters.sb3 import sb3_vec_env
    from trafficgym.envs.adapters.zoo import aec_env, parallel_env
    from trafficgym.evaluation import evaluate
    from trafficgym.evaluation.optimising import optimise
    from trafficgym.evaluation.policy import Policy, load_policy
    from trafficgym.evaluation.render import render
    from trafficgym.evaluation.report import report
    from trafficgym.evaluation.run import rewards_of
    from trafficgym.formats.sumo.export.files import export_sumo
    from trafficgym.learn.onnx import export_onnx
    from trafficgym.learn.training import train
    from trafficgym.sweeps.run import sweep

__version__ = "0.2.0"
__all__ = [
    "Builder",
    "Detail",
    "Driver",
    "Incident",
    "Policy",
    "Protocol",
    "Scenario",
    "ScenarioError",
    "ScenarioWarning",
    "Simulation",
    "Variation",
    "aec_env",
    "batched_env",
    "evaluate",
    "export_onnx",
    "export_sumo",
    "load",
    "load_policy",
    "optimise",
    "parallel_env",
    "register_agent",
    "register_controller",
    "register_observation",
    "register_reward",
    "render",
    "report",
    "rewards_of",
    "sb3_vec_env",
    "sweep",
    "train",
]
_ON_FIRST_USE = {  # these import large libraries, torch among them
    "aec_env": "envs.adapters.zoo",
    "batched_env": "envs.adapters.batched",
    "parallel_env": "envs.adapters.zoo",
    "sb3_vec_env": "envs.adapters.sb3",
    "evaluate": "evaluation",
    "export_onnx": "learn.onnx",
    "export_sumo": "formats.sumo.export.files",
    "Policy": "evaluation.policy",
    "load_policy": "evaluation.policy",
    "optimise": "evaluation.optimising",
    "render": "evaluation.render",
    "report": "evaluation.report",
    "rewards_of": "evaluation.run",
    "sweep": "sweeps.run",
    "train": "learn.training",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'trafficgym' has no attribute {name!r}")
    return getattr(importlib.import_module(f"trafficgym.{_ON_FIRST_USE[name]}"), name)


for _name in ("Signal", "Network"):
    gymnasium.register(
        f"trafficgym/{_name}-v0",
        entry_point=f"trafficgym.envs.adapters.single:{_name}Env",
        vector_entry_point=f"trafficgym.envs.adapters.vector:{_name}VectorEnv",
    )
