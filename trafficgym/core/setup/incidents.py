"""Writes the incidents that are under way into a state."""

from collections.abc import Sequence

import numpy as np

from trafficgym.core.demand.incidents import alert_all
from trafficgym.core.model import FAR
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.initial import free_times
from trafficgym.core.setup.landmarks import landmark_times
from trafficgym.core.setup.routes import Schedule
from trafficgym.core.state import State
from trafficgym.scenario.incidents import Incident


def apply_incidents(
    state: State, compiled: CompiledScenario, schedule: Schedule, incidents: Sequence[Incident]
) -> None:
    """Whatever earlier incidents wrote is undone."""
    map, network = compiled.map, compiled.map.network
    segments, loads, cars = state.segments, state.routing.loads, state.vehicles
    segments["limit"], segments["blocked_at"] = compiled.initial.segments["limit"], FAR
    loads["is_closed"] = cars["is_broken_down"] = False
    loads["avoided_by"] = loads["diverts"] = 0
    for incident in incidents:
        target = incident.target
        if incident.kind == "stop":
            vehicle = state.demand.trip_states["vehicle"][schedule.trip_of[target]]
            cars["is_broken_down"][vehicle] = True
        elif incident.kind == "divert":
            classes = (bit for name, bit in map.class_bits.items() if name not in incident.exempt)
            loads["avoided_by"][network.road_index[target]] |= sum(classes)
            signs = [network.road_index[road] for road in incident.signs]
            loads["diverts"][signs] = np.maximum(loads["diverts"][signs], incident.share)
        elif incident.kind == "close":
            loads["is_closed"][network.road_index[target]] = True
        elif incident.kind == "block":
            lane, at = map.lane_index[target], incident.position
            at = network.lanes[target].length / 2 if at is None else at
            segments["blocked_at"][lane] = min(segments["blocked_at"][lane], at)
        else:
            road = network.road_index.get(target)
            ids = [target] if road is None else [lane.id for lane in network.roads[road].lanes]
            segments["limit"][[map.lane_index[id] for id in ids]] = incident.speed
    cars["is_held"] = cars["is_broken_down"] | cars["is_dwelling"]
    free = free_times(map, segments)
    if (free < loads["free_time"]).any():  # a higher limit may have made them too long
        state.routing.landmark_times = landmark_times(map.model, free)
    loads["free_time"] = free
    loads["cost"] = np.maximum(loads["cost"], loads["free_time"])
    state.routing.closures = int((loads["is_closed"] | (loads["avoided_by"] != 0)).sum())
    state.routing.tracks_costs = True
    alert_all(state, state.routing.closures > 0)
