"""The lanes of the queue model, and the totals of the vehicles on them.

A queued vehicle has no index and no occupancies. It knows when it would reach its goal on a free
road, and waits there for those ahead. The goal is the end of a mesoscopic lane; on a detailed lane
it is the point at which it returns to the detailed model. Times are ticks, and need not be whole.
"""

import math

from trafficgym.core.demand.state import NO_EXIT
from trafficgym.core.demand.stops import arrival_position, stop_position
from trafficgym.core.driving.idm import cruising_speed, desired_speed, real
from trafficgym.core.measure.emissions import add_queued_emissions
from trafficgym.core.measure.totals import add_time, add_waiting, update_totals
from trafficgym.core.meso.state import QueuedVehicle
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.occupancy import front, lane_plan, space
from trafficgym.core.state import State
from trafficgym.jit import Double, entry, kernel, optional, subroutine

EASING = 1.25  # IDM eases off near its desired speed, and takes this much longer to get there
WAVE = 3.0  # m/s by which the moving part of a discharging queue grows
SETTLING = 6.0  # s of delay in which a vehicle that has to stop is still moving
ROLLING = 0.7  # the speed in that part, as a share of the cruising speed


@kernel
def handover(s: State, lane: int) -> float:
    """The position from which a lane runs as a queue."""
    return s.meso.queues[lane].handover if lane < len(s.meso.queues) else FAR


@kernel
def is_meso(s: State, lane: int) -> bool:
    return handover(s, lane) < FAR


@kernel
def has_choice(s: State, lane: int) -> bool:
    """Whether queued vehicles may pick their lane on this one's road, and pass each other."""
    road = s.model.roads[s.model.segments[lane].road]
    return (
        s.lane_changing.is_discretionary
        and road.lanes > 1
        and not road.is_short
        and is_meso(s, lane)
    )


@subroutine
def lane_for(s: State, leg: int, lane: int) -> int:
    """The lane that a vehicle coming onto `lane` queues in: the emptiest that its route allows."""
    if not is_meso(s, lane):
        return lane
    road, best = s.model.roads[s.model.segments[lane].road], lane + lane_plan(s, leg, lane).shift
    for other in range(road.first_lane, road.first_lane + road.lanes):
        plan = lane_plan(s, leg, other)
        is_better = has_choice(s, lane) and s.segments[other].load < s.segments[best].load
        if plan.shift == 0 and plan.exit != NO_EXIT:
            best = other if is_better or lane_plan(s, leg, best).exit == NO_EXIT else best
    return best


@kernel
def is_full(s: State, lane: int, needed: float) -> bool:
    """A detailed lane stores no queued vehicles, and a mesoscopic one at least one."""
    storage = s.model.segments[lane].stop_line if is_meso(s, lane) else 0.0
    return s.meso.queues[lane].count > 0 and 0.01 * real(s.segments[lane].load) + needed > storage


@kernel
def spills_back(s: State, lane: int, needed: float) -> bool:
    """Full, and held up. Traffic that flows needs no storage, however short the lane."""
    return (
        is_full(s, lane, needed)
        and s.meso.vehicles[s.meso.queues[lane].head].ready + s.second < s.tick
    )


@kernel
def spilling_lane(s: State, c: int, leg: int, needed: float) -> int:
    """The lane that a vehicle would queue in beyond a connector, if it spills back; or -1."""
    lane = lane_for(s, leg, s.model.segments[c].target)
    return lane if spills_back(s, lane, needed) else -1


@kernel
def cruise_on(s: State, queued: QueuedVehicle, segment: int) -> float:
    return cruising_speed(desired_speed(s, queued.preference, segment), queued.preference.dawdle)


@kernel
def time_lost(speed: float, cruise: float, accel: float) -> float:
    """Seconds, by changing between a lower speed and the cruising speed."""
    shortfall = max(cruise - speed, 0.0)
    return EASING * shortfall * shortfall / (2.0 * accel * cruise)


@kernel
def end_on(s: State, t: int, lane: int) -> float:
    """How far a queued vehicle goes on a lane: to its end, a stop, or the end of the trip."""
    leg = s.demand.trip_states[t].leg
    if s.routing.legs[leg].remaining == 0 and s.routing.legs[leg].stop == 0:
        return arrival_position(s, t, lane)
    return min(stop_position(s, leg, lane), s.model.segments[lane].length)


@kernel
def move_goal(s: State, queued: QueuedVehicle, lane: int, goal: float) -> None:
    distance = goal - queued.goal
    queued.goal, queued.cruise = goal, cruise_on(s, queued, lane)
    queued.free_left += distance / desired_speed(s, queued.preference, lane)
    queued.ready += distance / queued.cruise * s.rate


@subroutine
def join(s: State, t: int, lane: int, overtakes: bool) -> None:
    """Put a vehicle last in a lane's queue; or, if it `overtakes`, before those who are ready
    later."""
    queued, queue = s.meso.vehicles[t], s.meso.queues[lane]
    ahead, behind = (queue.tail if queue.count else -1), -1
    if overtakes and queue.count > 0 and s.meso.vehicles[ahead].ready > queued.ready:
        ahead, behind = -1, queue.head
        while s.meso.vehicles[behind].ready <= queued.ready:
            ahead, behind = behind, s.meso.vehicles[behind].behind
    plan = lane_plan(s, s.demand.trip_states[t].leg, lane)
    queued.seen_by, queued.to_line, queued.charged_to = plan.seen_by, plan.to_line, plan.charged_to
    queued.exit, queued.lane, queued.behind = plan.exit, lane, behind
    if behind < 0:
        queue.tail = t
    if ahead < 0:
        queue.head = t
        call_at(s, lane, queued.ready)
    else:
        s.meso.vehicles[ahead].behind = t
    queue.count += 1
    s.meso.count += 1
    s.segments[lane].load += int(queued.space * 100.0)


@kernel
def leave(s: State, lane: int) -> None:
    """Take the first vehicle off a lane."""
    queue = s.meso.queues[lane]
    queued = s.meso.vehicles[queue.head]
    queue.head = queued.behind
    queue.count -= 1
    s.meso.count -= 1
    s.segments[lane].load -= int(queued.space * 100.0)
    call_at(
        s, lane, max(s.meso.vehicles[queue.head].ready, queue.free_at) if queue.count else NEVER
    )


@kernel
def call_at(s: State, lane: int, tick: Double) -> None:
    s.meso.queue_tick[lane] = min(math.ceil(tick), NEVER)


@kernel
def may_enqueue(s: State, v: int) -> bool:
    """Whether a detailed vehicle has come far enough onto a mesoscopic lane to join its queue."""
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    start = handover(s, here.segment)
    return front(s, here) >= start and (start == 0.0 or car.rear == car.here) and not car.is_held


@optional
def enqueue(s: State, v: int) -> None:
    """Make a queued vehicle of a detailed vehicle. The caller frees its index."""
    car = s.vehicles[v]
    here, queued = s.occupancies[car.here], s.meso.vehicles[car.trip]
    update_totals(s, v, s.driving.x[v])
    queued.length, queued.space, queued.min_gap = car.length, space(s, v), s.driving.min_gap[v]
    queued.preference, queued.driver = car.preference, car.driver
    queued.accel, queued.decel, queued.headway = (
        s.driving.engine[v],
        car.decel,
        s.driving.headway[v],
    )
    queued.reroutes = car.rerouting.is_regular
    queued.route_tick = car.rerouting.tick if car.rerouting.is_regular else 0
    queued.waited, queued.since, queued.free_left = s.driving.waited[v], s.tick, 0.0
    queued.entry_wait = s.sensing[v].entry_wait
    s.demand.trip_states[car.trip].leg = here.leg
    lane = lane_for(s, here.leg, here.segment)
    lost = time_lost(s.driving.speed[v], cruise_on(s, queued, lane), queued.accel)
    queued.goal, queued.ready = front(s, here), s.tick + lost * s.rate
    move_goal(s, queued, lane, max(end_on(s, car.trip, lane), queued.goal))
    join(s, car.trip, lane, True)


@kernel
def _halts_at(s: State, queued: QueuedVehicle) -> int:
    return math.ceil(queued.ready + SETTLING * s.rate)


@kernel
def uncounted(s: State, queued: QueuedVehicle) -> tuple[float, int]:
    """Since its totals were updated: the free time that it has covered, and ticks of waiting."""
    if s.tick >= queued.ready:
        return queued.free_left, max(s.tick - max(queued.since, _halts_at(s, queued)), 0)
    return queued.free_left * (s.tick - queued.since) / (queued.ready - queued.since), 0


@kernel
def update_queued_totals(s: State, t: int) -> None:
    queued = s.meso.vehicles[t]
    free_time, waited = uncounted(s, queued)
    has_stopped = waited > 0 and s.tick - waited == _halts_at(s, queued)
    add_queued_emissions(s, queued, free_time, has_stopped)
    queued.waited += waited
    is_on_approach = s.model.segments[queued.lane].is_approach
    add_waiting(s, t, queued.charged_to, waited, queued.waited, is_on_approach)
    add_time(s, t, queued.charged_to, s.tick - queued.since, free_time, is_on_approach)
    queued.since, queued.free_left = s.tick, queued.free_left - free_time


@entry
def update_all_queued_totals(s: State) -> None:
    for t in range(s.demand.next_trip):
        trip_state = s.demand.trip_states[t]
        is_on_road = trip_state.entered > 0 and trip_state.arrived == 0.0
        if is_on_road and trip_state.vehicle == 0 and not trip_state.is_parked:
            update_queued_totals(s, t)


@kernel
def line_up(s: State, lane: int) -> None:
    """Estimate the positions and speeds of a lane's queued vehicles, for sensors and pictures."""
    queue, line = s.meso.queues[lane], s.model.segments[lane].stop_line
    limit, t = line, queue.head
    has_settled = queue.is_halted and real(s.tick - queue.shut) * s.dt > SETTLING
    rolling = -1.0 if has_settled else WAVE * real(s.tick - queue.started) * s.dt
    for _ in range(queue.count):
        queued = s.meso.vehicles[t]
        free = queued.goal - (queued.ready - s.tick) * s.dt * queued.cruise
        queued.position, queued.speed = max(min(free, limit, queued.goal), 0.0), queued.cruise
        if free > queued.position:
            is_joining = free < queued.position + SETTLING * queued.cruise
            is_rolling = is_joining or (is_meso(s, lane) and line - limit <= rolling)
            queued.speed = ROLLING * queued.cruise if is_rolling else 0.0
        limit, t = queued.position - queued.space, queued.behind
