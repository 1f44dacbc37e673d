"""What each road costs a route: by BPR's formula from its demand, or by its measured speed."""

from trafficgym.core.driving.idm import real, ticks_in
from trafficgym.core.meso.queues import is_meso
from trafficgym.core.model import Road
from trafficgym.core.occupancy import front
from trafficgym.core.state import State
from trafficgym.jit import kernel

LANE_CAPACITY = 0.5  # vehicles a second
UPDATE_PERIOD = 10.0  # s between counts
SMOOTHING = 0.15  # the weight of each new count
SPEED_SMOOTHING = 0.11  # the same for speeds: as old on average as SUMO's mean over 180 s
MEMORY = UPDATE_PERIOD / SMOOTHING  # s over which a road's demand is a mean
QUEUE_CM = 750.0  # that one vehicle takes
CLOSED = 1e6  # s


@kernel
def update_costs(s: State) -> None:
    if s.tick < s.routing.next_update:
        return
    s.routing.next_update += ticks_in(s, UPDATE_PERIOD)
    for r in range(len(s.model.roads) if s.routing.tracks_costs else 0):
        load = s.routing.loads[r]
        if s.routing.by_speeds and not is_meso(s, s.model.roads[r].first_lane):
            load.slowness += SPEED_SMOOTHING * (_slowness(s, s.model.roads[r]) - load.slowness)
            load.slowness *= real(load.slowness > 0.001)
            factor = 1.0 / max(1.0 - load.slowness, 0.001)
        else:
            factor = _bpr_factor(s, r)
        load.cost = min(load.free_time * factor, 0.01 * CLOSED)


@kernel
def _bpr_factor(s: State, r: int) -> float:
    """1 + 0.15 (q/c)^4. A stopped road has no flow, so q is the flow that would put as many
    vehicles on the road at free speed."""
    road, load, vehicles = s.model.roads[r], s.routing.loads[r], 0.0
    for lane in range(road.first_lane, road.first_lane + road.lanes):
        vehicles += real(s.segments[lane].load) / QUEUE_CM + real(s.segments[lane].entry.count)
    load.demand += SMOOTHING * (vehicles - load.demand)
    if load.demand < 0.01:
        load.demand = 0.0
    ratio = load.demand / (max(load.free_time, 5.0) * LANE_CAPACITY * real(road.lanes))
    return 1.0 + 0.15 * ratio * ratio * ratio * ratio


@kernel
def _slowness(s: State, road: Road) -> float:
    """The mean over its vehicles. An empty lane counts as one vehicle at the limit."""
    count = lack = 0.0
    for lane in range(road.first_lane, road.first_lane + road.lanes):
        p, on_lane = s.segments[lane].head, 0.0
        while p != 0 and front(s, s.occupancies[p]) >= 0.0:
            on_lane += 1.0
            lack += 1.0 - s.driving.speed[s.occupancies[p].vehicle] / s.segments[lane].limit
            p = s.occupancies[p].behind
        count += max(on_lane, 1.0)
    return lack / count
