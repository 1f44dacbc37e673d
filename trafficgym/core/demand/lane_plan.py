"""Works out, backwards along a route, what each lane of each road means for it."""

from trafficgym.core.demand.state import ARRIVE, NO_EXIT
from trafficgym.core.driving.idm import real
from trafficgym.core.model import FAR
from trafficgym.core.occupancy import lane_plan
from trafficgym.core.state import State
from trafficgym.jit import Row, Struct, Table, entry, kernel

AMPLE = 200.0  # m of road on which a lane change costs 1; on a shorter road it costs more
FORESIGHT = 1500.0  # m
DETOUR_COST = 20.0
MISSED_STOP_COST = 50.0  # for making a stop on another lane than its own
URGENT_COST = 6.0  # a change that saves more than this is worth asking others for room
DRIFT_COST = 0.001  # for each lane that a connector moves sideways: it only settles ties


@kernel
def plan_route(s: State, first: int, count: int, class_bit: int) -> None:
    """Fill in the legs from `first`, whose roads are set, and append their lane plans."""
    _lay_out(s, first, count)
    _choose_lanes(s, first, count, class_bit)


@kernel
def _lay_out(s: State, first: int, count: int) -> None:
    for leg in range(first, first + count):
        s.routing.legs[leg].first_plan = s.routing.plans_used
        s.routing.legs[leg].remaining = first + count - 1 - leg
        s.routing.plans_used += s.model.roads[s.routing.legs[leg].road].lanes


@kernel
def _choose_lanes(s: State, first: int, count: int, class_bit: int) -> None:
    for leg in range(first + count - 1, first - 1, -1):
        road = s.model.roads[s.routing.legs[leg].road]
        for lane in range(road.first_lane, road.first_lane + road.lanes):
            _choose_exit(s, leg, lane, class_bit)
        if not road.is_short:
            for side in range(-1, 2, 2):
                _offer_changes(s, leg, side, class_bit)


@kernel
def _choose_exit(s: State, leg: int, lane: int, class_bit: int) -> None:
    segment, plan = s.model.segments[lane], lane_plan(s, leg, lane)
    plan.shift, plan.is_urgent = 0, False
    plan.seen_by = plan.charged_to = 0
    plan.exit, plan.cost, plan.beyond = NO_EXIT, FAR, 0.0
    if s.routing.legs[leg].remaining == 0 and segment.allowed & class_bit:
        plan.exit, plan.cost, plan.beyond = ARRIVE, 0.0, FAR
        if s.routing.legs[leg].stop:
            _plan_stop(s, leg, lane)
    best = FAR
    for c in range(segment.first_connector, segment.first_connector + segment.connectors):
        connector = s.model.segments[c]
        if s.routing.legs[leg].remaining == 0 or connector.road != s.routing.legs[leg + 1].road:
            continue
        after = lane_plan(s, leg + 1, connector.target)
        cost = after.cost + (DETOUR_COST if connector.is_detour else 0.0)
        rank = cost + DRIFT_COST * _drift(s, lane, connector.target)
        if connector.allowed & class_bit and rank < best:
            best, plan.exit, plan.cost = rank, c, cost
            plan.beyond = (
                connector.length + s.model.segments[connector.target].length + after.beyond
            )
            is_signalled = connector.link >= 0
            plan.charged_to = segment.sensor if is_signalled else after.charged_to
            plan.seen_by = 0 if is_signalled else after.seen_by
            plan.to_line = segment.length + connector.length + after.to_line
    if segment.is_approach:
        plan.seen_by, plan.to_line = segment.sensor, segment.length


@kernel
def _plan_stop(s: State, leg: int, lane: int) -> None:
    """The legs beyond the stop are planned already."""
    segment, stop = s.model.segments[lane], s.routing.stops[s.routing.legs[leg].stop]
    plan, after = lane_plan(s, leg, lane), lane_plan(s, stop.onward, lane)
    plan.exit = NO_EXIT
    plan.cost = after.cost if s.model.roads[segment.road].is_short or after.cost >= FAR else 0.0
    if stop.lane >= 0 and stop.lane != segment.index:
        plan.cost += MISSED_STOP_COST * real(abs(stop.lane - segment.index))
    plan.seen_by, plan.to_line, plan.charged_to = after.seen_by, after.to_line, after.charged_to


@kernel
def _drift(s: State, source: int, target: int) -> float:
    a, b = s.model.segments[source], s.model.segments[target]
    return real(
        abs((s.model.roads[a.road].lanes - a.index) - (s.model.roads[b.road].lanes - b.index))
    )


@kernel
def _offer_changes(s: State, leg: int, side: int, class_bit: int) -> None:
    """Let each lane take over its neighbour's plan on one side, where that is cheaper."""
    road = s.model.roads[s.routing.legs[leg].road]
    price = max(1.0, AMPLE / road.length)
    for i in range(1, road.lanes):
        lane = road.first_lane + (road.lanes - 1 - i if side > 0 else i)
        plan, beside = lane_plan(s, leg, lane), lane_plan(s, leg, lane + side)
        saving = plan.cost - beside.cost - price
        if beside.shift * side < 0 or not s.model.segments[lane].allowed & class_bit:
            continue
        if saving <= 0.01:  # the change could wait for a later road, but drivers get in lane early
            if plan.shift == 0 and beside.cost < plan.cost - 0.01 and plan.beyond < FORESIGHT:
                plan.shift = beside.shift + side
        else:
            plan.beyond = 0.0
            plan.cost, plan.shift = beside.cost + price, beside.shift + side
            plan.is_urgent |= saving > URGENT_COST
            if plan.exit == NO_EXIT:
                plan.charged_to = beside.charged_to
                if not s.model.segments[lane].is_approach:
                    plan.seen_by, plan.to_line = beside.seen_by, beside.to_line


class NewRoute(Row):
    first_leg: int
    legs: int
    class_bit: int


class NewRoutes(Struct):
    routes: Table[NewRoute]


@entry
def plan_routes(s: State, new: NewRoutes) -> None:
    for i in range(len(new.routes)):
        _lay_out(s, new.routes[i].first_leg, new.routes[i].legs)
    for i in range(len(new.routes) - 1, -1, -1):  # what follows a stop is planned first
        route = new.routes[i]
        _choose_lanes(s, route.first_leg, route.legs, route.class_bit)
