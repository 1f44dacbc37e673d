"""Webster's cycle and splits, from the flows that the demand implies."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.model import FAR
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.routes import Routes
from trafficgym.core.setup.signals import SignalView
from trafficgym.scenario.scenario import Scenario

SATURATION = 0.5  # vehicles a second of green, on one lane
START_UP = 2.0  # s of each green that is lost
LONGEST_CYCLE = 180.0  # s
MOST_SATURATED = 0.95


def route_vehicles(scenario: Scenario) -> dict[tuple[int, int], float]:
    """How many are expected in the window, before any scaling: by route, and by the first driver
    of their flow."""
    found: dict[tuple[int, int], float] = defaultdict(float)
    for flow in scenario.demand.flows:
        vehicles = flow.expected(scenario.begin, scenario.begin + scenario.duration)
        weights = flow.route_weights or (1.0,) * len(flow.routes)
        total = sum(weights)
        for route, weight in zip(flow.routes, weights, strict=True):
            found[route, flow.drivers[0]] += vehicles * weight / total
    return found


def lane_flows(compiled: CompiledScenario) -> NDArray[np.float64]:
    """Vehicles a second by sensor. A route's flow is shared among the lanes that serve it."""
    scenario, routes, model = compiled.scenario, Routes.of(compiled.scenario), compiled.map.model
    by_leg = np.zeros(len(routes.legs))
    for (route, driver), vehicles in route_vehicles(scenario).items():
        by_leg[routes.first_leg[route, routes.class_of[driver]]] += vehicles
    flows = np.zeros(len(compiled.map.sensor_lanes))
    if not len(by_leg):
        return flows
    ends = (routes.legs["remaining"] == 0) & (routes.legs["stop"] == 0)
    starts = np.flatnonzero(np.roll(ends, 1))
    by_leg = np.repeat(by_leg[starts], np.flatnonzero(ends) - starts + 1)
    leg = np.repeat(np.arange(len(by_leg)), model.roads["lanes"][routes.legs["road"]])
    exits = routes.lane_plans["exit"]
    is_used = (exits >= 0) & (routes.lane_plans["shift"] == 0) & (routes.lane_plans["cost"] < FAR)
    is_used[is_used] = model.segments["link"][exits[is_used]] >= 0
    share = by_leg / np.maximum(np.bincount(leg, is_used), 1)
    np.add.at(flows, routes.lane_plans["charged_to"][is_used], share[leg[is_used]])
    return flows * scenario.scale / scenario.duration


def critical_ratios(view: SignalView, flows: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each green, the flow over the saturation flow of its busiest lane. A lane that several
    phases serve asks each for its part; one that is always served asks none."""
    ratios = flows[view.first_sensor : view.first_sensor + len(view.lanes)] / SATURATION
    serves = view.serves * (view.serves.min(axis=0) < 1)
    return (serves / np.maximum(serves.sum(axis=0), 1e-9) * ratios).max(axis=1, initial=0)


def webster_splits(compiled: CompiledScenario, cycle_scale: float) -> list[float]:
    """Seconds for each green of each signal, the change into it included."""
    flows, splits = lane_flows(compiled), []
    for view, layout in zip(compiled.signals, compiled.signal_model.layouts[:], strict=True):
        rows = compiled.signal_model.greens[layout["first_green"] :][: layout["greens"]]
        greens, own = np.flatnonzero(~rows["is_optional"]), np.zeros(len(rows))
        into = compiled.signal_model.changes[
            layout["first_change"] + np.roll(greens, 1) * len(rows) + greens
        ]
        change = (into["yellow"] + into["all_red"]) * compiled.dt
        critical = critical_ratios(view._replace(serves=view.serves[greens]), flows)
        lost, total = change.sum() + START_UP * len(change), critical.sum()
        cycle = min(
            (1.5 * lost + 5) / (1 - min(total, MOST_SATURATED)), max(LONGEST_CYCLE, 2 * lost)
        )
        shares = critical / total if total else np.full(len(change), 1 / len(change))
        own[greens] = change + START_UP + shares * max(cycle * cycle_scale - lost, 0)
        splits += own.tolist()
    return splits
