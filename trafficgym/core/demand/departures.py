"""Trips fall due, queue at a lane, and enter when there is a gap. None is ever dropped.
Riders return from the queue model in the same way."""

from trafficgym.core import draws
from trafficgym.core.demand.placement import ANY_SPEED, FASTEST, start_position, try_to_place
from trafficgym.core.demand.routing import QUEUE_CM, SPARE, better_route, meets_closure
from trafficgym.core.draws import uniform
from trafficgym.core.driving.idm import real
from trafficgym.core.driving.merging import leader_before
from trafficgym.core.heap import pop, push
from trafficgym.core.meso.queues import (
    desired_on,
    is_coarse,
    is_full,
    lane_for,
    leave,
    settle_rider,
)
from trafficgym.core.model import FAR
from trafficgym.core.occupancy import (
    find_follower,
    rear,
    step_of,
)
from trafficgym.core.state import (
    AT_RANDOM,
    FIRST_LANE,
    RANDOM_LANE,
    State,
)
from trafficgym.jit import kernel, subroutine


@kernel
def queue_due_trips(s: State) -> bool:
    """Returns False if a new route found no space."""
    while s.next_trip < len(s.trips) and s.trips[s.next_trip].tick <= s.tick:
        t = s.next_trip
        trip, record = s.trips[t], s.records[t]
        leg = trip.leg
        if trip.is_routed or (s.closures > 0 and meets_closure(s, leg)):
            leg = better_route(s, t, leg, -1, False)
            if leg == SPARE:
                return False
        lane = _choose_lane(s, t, leg)
        live, ledger = s.live[lane], s.ledgers[step_of(s, leg, lane).charged_to]
        record.leg = leg
        if live.waiting:
            s.records[live.last_waiting].next_waiting = t
        else:
            live.first_waiting, live.retry = t, s.tick
            s.entrances[s.entrance_count] = lane
            s.entrance_count += 1
        live.last_waiting = t
        live.waiting += 1
        ledger.backlog += 1
        ledger.backlog_ticks += trip.tick
        s.next_trip += 1
    return True


@kernel
def _choose_lane(s: State, t: int, leg: int) -> int:
    rule, road = s.trips[t].lane, s.model.roads[s.legs[leg].road]
    if rule >= 0 and step_of(s, leg, road.first_lane + rule).cost < FAR:
        return road.first_lane + rule
    class_bit = s.model.drivers[s.trips[t].driver].class_bit
    best, best_rank = road.first_lane, 2.0 * FAR
    for lane in range(road.first_lane, road.first_lane + road.lanes):
        step, live = step_of(s, leg, lane), s.live[lane]
        if not s.model.segments[lane].allowed & class_bit:
            continue
        rank = 0.0
        if step.cost >= FAR:
            rank = FAR
        elif rule != FIRST_LANE:  # among the lanes that need no change: by lot, or the emptiest
            rank = 1000.0 * (step.cost if road.is_short else real(abs(step.shift)))
            rank += 0.5 * uniform(s.seed, t, draws.LANE + (lane << 8))
            if rule != RANDOM_LANE:
                rank += min(real(live.waiting) + real(live.load) / QUEUE_CM, 999.0)
        if rank < best_rank:
            best, best_rank = lane, rank
    return best


@kernel
def insert(s: State) -> None:
    """Each lane admits its first waiting trip, at most. Earlier trips go first."""
    for i in range(s.entrance_count):
        live = s.live[s.entrances[i]]
        if live.retry <= s.tick:
            # The slot carries the lane through the heap.
            s.records[live.first_waiting].slot = -s.entrances[i]
            push(s, 0, live.first_waiting)
    emptied = False
    while s.heap_size:
        t = pop(s)
        lane = -s.records[t].slot
        s.records[t].slot = 0
        if _try_to_enter(s, t, lane):
            live = s.live[lane]
            live.first_waiting = s.records[t].next_waiting
            live.waiting -= 1
            emptied |= live.waiting == 0
    if emptied:
        kept = 0
        for i in range(s.entrance_count):
            s.entrances[kept] = s.entrances[i]
            kept += s.live[s.entrances[i]].waiting > 0
        s.entrance_count = kept


@kernel
def _try_to_enter(s: State, t: int, lane: int) -> bool:
    trip, record = s.trips[t], s.records[t]
    if trip.position == AT_RANDOM:
        s.live[lane].retry = s.tick + s.second
    if s.loads[s.model.segments[lane].road].is_closed:
        return False
    if is_coarse(s, lane) and is_full(s, lane_for(s, record.leg, lane), 0.01 * QUEUE_CM):
        return False
    if not try_to_place(s, t, lane, start_position(s, t, lane, trip.position), trip.speed):
        return False
    v, waited = s.count, s.tick - trip.tick
    ledger = s.ledgers[s.vehicles[v].charged_to]
    ledger.backlog -= 1
    ledger.backlog_ticks -= trip.tick
    ledger.waited += waited
    ledger.delay += real(waited) * s.dt
    s.waited[v] = s.vehicles[v].lane_waited = record.waited = waited
    s.vehicles[v].entry_wait = waited
    record.entered = s.tick + 1
    return True


@subroutine
def try_to_return(s: State, lane: int) -> bool:
    """The first rider of a detailed lane takes the gap at its goal, if there is one."""
    t = s.queues[lane].head
    rider = s.riders[t]
    wanted = start_position(s, t, lane, rider.goal)
    leader = s.places[leader_before(s, lane, find_follower(s, lane, wanted - rider.length, 0))]
    if leader.vehicle:
        wanted = max(min(wanted, rear(s, leader) - rider.space + rider.length), 0.0)
    speed = FASTEST if rider.goal == rider.length else ANY_SPEED  # it enters; or the area moved
    if not try_to_place(s, t, lane, start_position(s, t, lane, wanted), speed):
        return False
    v = s.count
    rider.free_left += (s.x[v] - rider.goal) / desired_on(s, rider, lane)
    settle_rider(s, t)
    s.waited[v] = s.vehicles[v].lane_waited = rider.waited
    s.vehicles[v].entry_wait = rider.entry_wait
    leave(s, lane)
    return True
