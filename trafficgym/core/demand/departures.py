"""Trips fall due, queue at a lane, and enter when there is a gap. None is ever dropped.
Queued vehicles return from the queue model in the same way."""

from trafficgym.core import draws
from trafficgym.core.demand.costs import QUEUE_CM
from trafficgym.core.demand.placement import ANY_SPEED, FASTEST, start_position, try_to_place
from trafficgym.core.demand.routing import (
    SPARE,
    better_route,
    hears_of_diversion,
    meets_closure,
)
from trafficgym.core.demand.state import ANY_LANE, AT_RANDOM, FIRST_LANE, RANDOM_LANE
from trafficgym.core.draws import uniform
from trafficgym.core.driving.idm import desired_speed, real
from trafficgym.core.driving.merging import leader_before
from trafficgym.core.heap import pop, push
from trafficgym.core.meso.queues import is_full, is_meso, lane_for, leave, update_queued_totals
from trafficgym.core.model import FAR
from trafficgym.core.occupancy import (
    find_follower,
    lane_plan,
    rear,
)
from trafficgym.core.state import State
from trafficgym.jit import kernel, optional, subroutine


@subroutine
def queue_due_trips(s: State) -> bool:
    """Returns False if a new route found no space."""
    while (
        s.demand.next_trip < len(s.demand.trips)
        and s.demand.trips[s.demand.next_trip].tick <= s.tick
    ):
        t = s.demand.next_trip
        trip, trip_state = s.demand.trips[t], s.demand.trip_states[t]
        leg = trip.leg
        hears_of_diversion(s, t, s.routing.legs[leg].road)
        if trip.is_routed or (s.routing.closures > 0 and meets_closure(s, t, leg)):
            leg = better_route(s, t, leg, -1, False)
            if leg == SPARE:
                return False
        lane = _choose_lane(s, t, leg)
        segment_state = s.segments[lane]
        totals = s.sensor_totals[lane_plan(s, leg, lane).charged_to]
        trip_state.leg = leg
        if segment_state.entry.count:
            s.demand.trip_states[segment_state.entry.last].next_waiting = t
        else:
            segment_state.entry.first, segment_state.entry.retry = t, s.tick
            s.demand.entrances[s.demand.entrance_count] = lane
            s.demand.entrance_count += 1
        segment_state.entry.last = t
        segment_state.entry.count += 1
        totals.backlog += 1
        totals.backlog_ticks += trip.tick
        s.demand.next_trip += 1
    return True


@kernel
def _choose_lane(s: State, t: int, leg: int) -> int:
    rule, road = s.demand.trips[t].lane, s.model.roads[s.routing.legs[leg].road]
    if rule >= 0 and lane_plan(s, leg, road.first_lane + rule).cost < FAR:
        return road.first_lane + rule
    class_bit = s.model.drivers[s.demand.trips[t].driver].class_bit
    best, best_rank = road.first_lane, 2.0 * FAR
    for lane in range(road.first_lane, road.first_lane + road.lanes):
        plan, segment_state = lane_plan(s, leg, lane), s.segments[lane]
        if not s.model.segments[lane].allowed & class_bit:
            continue
        rank = 0.0
        if plan.cost >= FAR:
            rank = FAR
        elif rule == ANY_LANE and not road.is_short:
            rank = uniform(s.seed, t, draws.LANE + (lane << 8))
        elif rule != FIRST_LANE:  # among the lanes that need no change: by lot, or the emptiest
            rank = 1000.0 * (plan.cost if road.is_short else real(abs(plan.shift)))
            rank += 0.5 * uniform(s.seed, t, draws.LANE + (lane << 8))
            if rule != RANDOM_LANE:
                rank += min(
                    real(segment_state.entry.count) + real(segment_state.load) / QUEUE_CM, 999.0
                )
        if rank < best_rank:
            best, best_rank = lane, rank
    return best


@subroutine
def insert(s: State) -> None:
    """Each lane admits its first waiting trip, at most. Earlier trips go first."""
    demand = s.demand
    if demand.parked:
        serve_parked(s)
    for i in range(demand.entrance_count):
        queue = s.segments[demand.entrances[i]].entry
        if queue.retry <= s.tick:
            push(s, queue.first, demand.entrances[i])
    emptied = False
    while s.heap_size:
        lane = pop(s)
        queue = s.segments[lane].entry
        if _try_to_enter(s, queue.first, lane):
            queue.first = demand.trip_states[queue.first].next_waiting
            queue.count -= 1
            emptied |= queue.count == 0
    if emptied:
        kept = 0
        for i in range(demand.entrance_count):
            demand.entrances[kept] = demand.entrances[i]
            kept += s.segments[demand.entrances[i]].entry.count > 0
        demand.entrance_count = kept


@kernel
def _try_to_enter(s: State, t: int, lane: int) -> bool:
    trip, trip_state = s.demand.trips[t], s.demand.trip_states[t]
    if trip.position == AT_RANDOM:
        s.segments[lane].entry.retry = s.tick + s.second
    if s.routing.loads[s.model.segments[lane].road].is_closed:
        return False
    if is_meso(s, lane) and is_full(s, lane_for(s, trip_state.leg, lane), 0.01 * QUEUE_CM):
        return False
    if not try_to_place(s, t, lane, start_position(s, t, lane, trip.position), trip.speed):
        return False
    v, waited = s.count, s.tick - trip.tick
    totals = s.sensor_totals[s.sensing[v].charged_to]
    totals.backlog -= 1
    totals.backlog_ticks -= trip.tick
    totals.waited += waited
    totals.delay += real(waited) * s.dt
    s.driving.waited[v] = s.sensing[v].counted_wait = waited
    trip_state.waited += waited
    s.sensing[v].entry_wait = waited
    trip_state.entered = s.tick + 1
    return True


@optional
def serve_parked(s: State) -> None:
    """Those whose time is up pull out, if there is a gap."""
    before, t = -1, s.demand.first_parked
    for _ in range(s.demand.parked):
        trip_state, dwell = s.demand.trip_states[t], s.demand.dwells[t]
        lane, following = dwell.lane, trip_state.next_waiting
        if s.tick < dwell.end:
            trip_state.free_time += s.dt
        elif try_to_place(s, t, lane, start_position(s, t, lane, dwell.position), 0.0):
            s.driving.waited[s.count] = 0
            trip_state.is_parked = False
            s.demand.parked -= 1
        else:
            trip_state.waited += 1
        if trip_state.is_parked:
            before = t
        elif before < 0:
            s.demand.first_parked = following
        else:
            s.demand.trip_states[before].next_waiting = following
        t = following


@subroutine
def try_to_return(s: State, lane: int) -> bool:
    """The first vehicle of a detailed lane takes the gap at its goal, if there is one."""
    t = s.meso.queues[lane].head
    queued = s.meso.vehicles[t]
    wanted = start_position(s, t, lane, queued.goal)
    leader = s.occupancies[
        leader_before(s, lane, find_follower(s, lane, wanted - queued.length, 0))
    ]
    if leader.vehicle:
        wanted = max(min(wanted, rear(s, leader) - queued.space + queued.length), 0.0)
    speed = FASTEST if queued.goal == queued.length else ANY_SPEED  # it enters; or the area moved
    if not try_to_place(s, t, lane, start_position(s, t, lane, wanted), speed):
        return False
    v = s.count
    queued.free_left += (s.driving.x[v] - queued.goal) / desired_speed(s, queued.preference, lane)
    update_queued_totals(s, t)
    s.driving.waited[v] = s.sensing[v].counted_wait = queued.waited
    s.sensing[v].entry_wait = queued.entry_wait
    leave(s, lane)
    return True
