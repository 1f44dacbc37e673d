"""Searches for a better route by the roads' costs, and switches a vehicle to it."""

import math

from trafficgym.core.demand.costs import CLOSED, MEMORY
from trafficgym.core.demand.lane_plan import plan_route
from trafficgym.core.demand.state import LANDMARKS
from trafficgym.core.draws import DIVERSION, TASTE, uniform
from trafficgym.core.driving.idm import can_stop, reach, ticks_in
from trafficgym.core.driving.lane_change import has_time, schedule_lane_check
from trafficgym.core.heap import pop, push
from trafficgym.core.measure.totals import adopt_segment, update_totals
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.occupancy import front, lane_plan, next_in_line, revoke_from, wake
from trafficgym.core.state import State
from trafficgym.jit import kernel, subroutine

CONGESTED = 1.3  # times its free-flow cost: only then is a route worth a search
WORTHWHILE = 0.9  # a new route must cost less than this share of the old
ANY_GAIN = 0.99  # the same, where costs are measured
TASTE_SPREAD = 0.3  # the range of each driver's own factor on each road's cost
REROUTE_PERIOD = 60  # s
SPARE = -1  # in place of a leg: there is no space left for a new route


@kernel
def _expect(s: State, leg: int, vehicles: float) -> None:
    """Count a change of route before it shows in the traffic, or all would make the same."""
    for onward in range(leg + 1, leg + s.routing.legs[leg].remaining + 1):
        load = s.routing.loads[s.routing.legs[onward].road]
        load.demand = max(load.demand + vehicles * load.free_time / MEMORY, 0.0)


@kernel
def _is_closed_to(s: State, trip: int, road: int) -> bool:
    load = s.routing.loads[road]
    return load.is_closed or (
        load.avoided_by != 0
        and s.demand.trip_states[trip].is_diverted
        and load.avoided_by & s.model.drivers[s.demand.trips[trip].driver].class_bit != 0
    )


@kernel
def _cost(s: State, trip: int, road: int) -> float:
    if _is_closed_to(s, trip, road):
        return CLOSED
    cost = s.routing.loads[road].cost
    if s.routing.by_speeds:
        return cost
    return cost * (1.0 + TASTE_SPREAD * (uniform(s.seed, trip, TASTE + road) - 0.5))


@kernel
def _is_congested(s: State, trip: int, leg: int) -> bool:
    cost = free = 0.0
    for later in range(leg + 1, leg + 1 + s.routing.legs[leg].remaining):
        road = s.routing.legs[later].road
        cost += CLOSED if _is_closed_to(s, trip, road) else s.routing.loads[road].cost
        free += s.routing.loads[road].free_time
    return cost > (1.0 if s.routing.by_speeds else CONGESTED) * free


@kernel
def meets_closure(s: State, trip: int, leg: int) -> bool:
    for later in range(leg + 1, leg + 1 + s.routing.legs[leg].remaining):
        if _is_closed_to(s, trip, s.routing.legs[later].road):
            return True
    return False


@kernel
def hears_of_diversion(s: State, trip: int, road: int) -> bool:
    """As a driver comes onto a road."""
    if s.routing.closures == 0 or s.routing.loads[road].diverts == 0.0:
        return False
    hears = uniform(s.seed, trip, DIVERSION + road) < s.routing.loads[road].diverts
    s.demand.trip_states[trip].is_diverted |= hears
    return hears


@kernel
def _route_cost(s: State, trip: int, leg: int) -> float:
    total = 0.0
    for at in range(leg, leg + s.routing.legs[leg].remaining):
        road, following = s.model.roads[s.routing.legs[at].road], s.routing.legs[at + 1].road
        total += _cost(s, trip, following)
        for t in range(road.first_turn, road.first_turn + road.turns):
            total += s.model.turns[t].time if s.model.turns[t].road == following else 0.0
    return total


@kernel
def _leads_to(s: State, lane: int, road: int, class_bit: int) -> bool:
    segment = s.model.segments[lane]
    for c in range(segment.first_connector, segment.first_connector + segment.connectors):
        if s.model.segments[c].road == road and s.model.segments[c].allowed & class_bit:
            return True
    return False


@kernel
def _least_cost(s: State, road: int, goal: int) -> float:
    """From the end of one road to the end of another: by the triangle inequality on the times from
    and to landmarks, or without them as the crow flies."""
    times, least = s.routing.landmark_times, 0.0
    if len(times) == 0:
        start, end = s.model.roads[road], s.model.roads[goal]
        return math.hypot(start.x - end.x, start.y - end.y) / s.model.top_speed
    for i in range(2 * LANDMARKS):
        least = max(least, times[2 * LANDMARKS * goal + i] - times[2 * LANDMARKS * road + i])
    return least if s.routing.by_speeds else least * (1.0 - 0.5 * TASTE_SPREAD)


@kernel
def _search(s: State, trip: int, start: int, lane: int, goal: int, bound: float) -> bool:
    """A* from the end of road `start`, leaving by `lane` unless that is -1, for less than `bound`.
    Each road reached notes the one before it in `via`; -1 stands for the start."""
    class_bit = s.model.drivers[s.demand.trips[trip].driver].class_bit
    s.routing.searches += (
        2  # `search` is this number once a road is reached, and one more once it is done
    )
    at, reached = -1, 0.0
    while at != goal:
        road = s.model.roads[start if at < 0 else at]
        for t in range(road.first_turn, road.first_turn + road.turns):
            turn = s.model.turns[t]
            load = s.routing.loads[turn.road]
            if load.search > s.routing.searches or not turn.allowed & class_bit:
                continue
            if at < 0 and lane >= 0 and not _leads_to(s, lane, turn.road, class_bit):
                continue
            cost = reached + turn.time + _cost(s, trip, turn.road)
            if load.search == s.routing.searches and cost >= load.reached:
                continue
            at_best = cost + _least_cost(s, turn.road, goal)
            if at_best < bound:
                load.search, load.reached, load.via = s.routing.searches, cost, at
                push(s, int(at_best * 1000.0), turn.road)
        while True:
            if s.heap_size == 0:
                return False
            at = pop(s)
            if s.routing.loads[at].search == s.routing.searches:
                break
        s.routing.loads[at].search, reached = s.routing.searches + 1, s.routing.loads[at].reached
    s.heap_size = 0
    return True


@kernel
def _is_drivable(s: State, leg: int, lane: int) -> bool:
    """The roads join up, but a short one may leave no room for a lane change that they need."""
    road = s.model.roads[s.routing.legs[leg].road]
    for start in range(road.first_lane, road.first_lane + road.lanes):
        if (lane < 0 or start == lane) and lane_plan(s, leg, start).cost < FAR:
            return True
    return False


@subroutine
def better_route(s: State, trip: int, leg: int, lane: int, is_forced: bool) -> int:
    """The first leg of a better route from the same road, or `leg` itself, or SPARE."""
    if s.routing.legs[leg].remaining == 0 or not (is_forced or _is_congested(s, trip, leg)):
        return leg
    start, goal = s.routing.legs[leg].road, s.routing.legs[leg + s.routing.legs[leg].remaining].road
    share = ANY_GAIN if s.routing.by_speeds else WORTHWHILE
    bound = 0.5 * CLOSED if is_forced else min(share * _route_cost(s, trip, leg), 0.5 * CLOSED)
    if not _search(s, trip, start, lane, goal, bound):
        return leg
    count, plans, at = 1, s.model.roads[start].lanes, goal
    while at >= 0:
        count, plans, at = count + 1, plans + s.model.roads[at].lanes, s.routing.loads[at].via
    first = s.routing.legs_used
    if (
        not s.routing.owns_routes
        or first + count > len(s.routing.legs)
        or s.routing.plans_used + plans > len(s.routing.lane_plans)
    ):
        return SPARE
    s.routing.legs[first].road, at = start, goal
    for new in range(first + count - 1, first, -1):
        s.routing.legs[new].road, at = at, s.routing.loads[at].via
    for new in range(first, first + count):
        s.routing.legs[new].stop = s.routing.legs[leg].stop
    plan_route(s, first, count, s.model.drivers[s.demand.trips[trip].driver].class_bit)
    if not _is_drivable(s, first, lane):
        s.routing.plans_used -= plans
        return leg
    s.routing.legs_used += count
    s.routing.reroutes += 1
    _expect(s, leg, -1.0)
    _expect(s, first, 1.0)
    return first


@kernel
def adopt_route(s: State, v: int, leg: int) -> None:
    """Switch a vehicle on a lane, which can stop for the junction ahead, to a new route."""
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    update_totals(s, v, s.driving.x[v])
    here.leg = leg
    exit = lane_plan(s, leg, here.segment).exit
    revoke_from(s, car.here if here.onward else here.behind)
    here.exit = exit
    wake(s, v)
    wake(s, s.occupancies[next_in_line(s, here.behind)].vehicle)
    adopt_segment(s, v)
    schedule_lane_check(s, v)


@kernel
def reroute(s: State) -> bool:
    """Give each driver whose time has come a look for a better route. False: out of space."""
    for i in range(s.driving.awake_count):
        v = s.driving.awake[i]
        car = s.vehicles[v]
        if s.tick < car.rerouting.tick:
            continue
        here = s.occupancies[car.here]
        segment = s.model.segments[here.segment]
        room = here.stop_line - front(s, here)
        if segment.is_connector or not can_stop(s.driving.speed[v], room):
            car.rerouting.tick = s.tick + s.second
            continue
        is_cut_off = s.routing.closures > 0 and meets_closure(s, car.trip, here.leg)
        if car.rerouting.is_regular or car.rerouting.is_lost or is_cut_off:
            is_near = (
                car.rerouting.is_lost
                or room < 2.0 * reach(s, v, car.desired) + 2.0 * s.model.longest
            )
            leg = better_route(
                s, car.trip, here.leg, here.segment if is_near else -1, car.rerouting.is_lost
            )
            if (
                leg == here.leg
                and is_cut_off
                and is_near
                and has_time(s, here)
                and not s.model.roads[segment.road].is_short
            ):
                leg = better_route(s, car.trip, here.leg, -1, False)
            if leg == SPARE:
                return False
            if leg != here.leg:
                adopt_route(s, v, leg)
                s.junctions.deadlocks_broken += car.rerouting.is_lost
        car.rerouting.is_lost = False
        car.rerouting.tick = (
            s.tick + ticks_in(s, REROUTE_PERIOD)
            if car.rerouting.is_regular or is_cut_off
            else NEVER
        )
    return True
