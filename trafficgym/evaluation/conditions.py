"""The conditions under which `robustness` compares controllers."""

from typing import Any

from trafficgym.control.webster import lane_flows
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.envs.options import Options
from trafficgym.evaluation.results import NORMAL
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.protocol import Protocol

FAULTS: dict[str, dict[str, Any]] = {
    "sensor noise 20%": {"sensor_noise": 0.2},
    "penetration 30%": {"penetration": 0.3},
    "loops alone": {"loops": True},
    "readings 10 s late": {"sensor_delay": 10.0},
    "failed detectors 10%": {"failed_detectors": 0.1},
}


def robustness_conditions(
    scenario: Scenario, options: dict[str, Any]
) -> list[tuple[str, Scenario, dict[str, Any]]]:
    found: list[tuple[str, Scenario, dict[str, Any]]] = [(NORMAL, scenario, {})]
    found += [
        (f"demand {factor:g}x", scenario.scale_demand(factor), {})
        for factor in (0.5, 0.75, 1.25, 1.5)
    ]
    found += [("aggressive drivers", scenario, {"drivers": (0.3, 0.7, 0.0)})]
    found += [("cautious drivers", scenario, {"drivers": (0.3, 0.0, 0.7)})]
    compiled = CompiledScenario(scenario, Protocol(), 0.5)
    if compiled.map.approaches:  # the busiest signalled lane is blocked for a sixth of the window
        lane = compiled.map.lanes[
            compiled.map.sensor_lanes[1 + int(lane_flows(compiled)[1:].argmax())]
        ]
        block = Incident(
            "block", lane.id, scenario.duration / 3, scenario.duration / 2, max(lane.length - 5, 0)
        )
        found.append(("blocked lane", scenario.replace(incidents=(*scenario.incidents, block)), {}))
        found += [
            (name, scenario, fault) for name, fault in FAULTS.items() if _is_new(fault, options)
        ]
    return found


def _is_new(fault: dict[str, Any], options: dict[str, Any]) -> bool:
    """A condition never replaces a fault that the comparison has anyway."""
    return not fault.keys() & Options(**options).imperfections.keys()
