"""The lanes of the queue model, and the accounts of the vehicles on them, the *riders*.

A rider has no slot and no places. It knows when it would reach its goal on a free road, and waits
there for those ahead. The goal is the end of a coarse lane; on a detailed lane it is the point at
which the rider returns to the detailed model. Times are ticks, and may fall between two.
"""

import math

from trafficgym.core.driving.idm import real
from trafficgym.core.measure.totals import book_time, book_waiting, cruising_speed, settle
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.occupancy import front, space, step_of
from trafficgym.core.state import NO_EXIT, Rider, State
from trafficgym.jit import Double, entry, kernel, subroutine

EASING = 1.25  # IDM eases off near its desired speed, and takes this much longer to get there
WAVE = 3.0  # m/s by which the moving part of a discharging queue grows
SETTLING = 6.0  # s of delay in which a vehicle that has to stop is still moving
ROLLING = 0.7  # the speed in that part, as a share of the cruising speed


@kernel
def handover(s: State, lane: int) -> float:
    """The position from which a lane runs as a queue."""
    return s.queues[lane].handover if lane < len(s.queues) else FAR


@kernel
def is_coarse(s: State, lane: int) -> bool:
    return handover(s, lane) < FAR


@kernel
def has_choice(s: State, lane: int) -> bool:
    """Whether riders may pick their lane on this one's road, and pass each other."""
    road = s.model.roads[s.model.segments[lane].road]
    return s.changes_freely and road.lanes > 1 and not road.is_short and is_coarse(s, lane)


@subroutine
def lane_for(s: State, leg: int, lane: int) -> int:
    """The lane that a vehicle coming onto `lane` queues in: the emptiest that its route allows."""
    if not is_coarse(s, lane):
        return lane
    road, best = s.model.roads[s.model.segments[lane].road], lane + step_of(s, leg, lane).shift
    for other in range(road.first_lane, road.first_lane + road.lanes):
        step = step_of(s, leg, other)
        is_better = has_choice(s, lane) and s.live[other].load < s.live[best].load
        if step.shift == 0 and step.exit != NO_EXIT:
            best = other if is_better or step_of(s, leg, best).exit == NO_EXIT else best
    return best


@kernel
def is_full(s: State, lane: int, needed: float) -> bool:
    """A detailed lane stores no riders, and a coarse one at least one."""
    storage = s.model.segments[lane].hold if is_coarse(s, lane) else 0.0
    return s.queues[lane].count > 0 and 0.01 * real(s.live[lane].load) + needed > storage


@kernel
def spills_back(s: State, lane: int, needed: float) -> bool:
    """Full, and held up. Traffic that flows needs no storage, however short the lane."""
    return is_full(s, lane, needed) and s.riders[s.queues[lane].head].ready + s.second < s.tick


@kernel
def desired_on(s: State, rider: Rider, segment: int) -> float:
    return min(rider.max_speed, rider.speed_factor * s.live[segment].limit)


@kernel
def cruise_on(s: State, rider: Rider, segment: int) -> float:
    return cruising_speed(desired_on(s, rider, segment), rider.dawdle)


@kernel
def time_lost(speed: float, cruise: float, accel: float) -> float:
    """Seconds, by changing between a lower speed and the cruising speed."""
    shortfall = max(cruise - speed, 0.0)
    return EASING * shortfall * shortfall / (2.0 * accel * cruise)


@kernel
def move_goal(s: State, rider: Rider, lane: int, goal: float) -> None:
    distance = goal - rider.goal
    rider.goal, rider.cruise = goal, cruise_on(s, rider, lane)
    rider.free_left += distance / desired_on(s, rider, lane)
    rider.ready += distance / rider.cruise * s.rate


@subroutine
def join(s: State, t: int, lane: int, overtakes: bool) -> None:
    """Put a rider last in a lane's queue; or, if it `overtakes`, before those who are ready
    later."""
    rider, queue = s.riders[t], s.queues[lane]
    ahead, behind = (queue.tail if queue.count else -1), -1
    if overtakes and queue.count > 0 and s.riders[ahead].ready > rider.ready:
        ahead, behind = -1, queue.head
        while s.riders[behind].ready <= rider.ready:
            ahead, behind = behind, s.riders[behind].behind
    step = step_of(s, s.records[t].leg, lane)
    rider.seen_by, rider.to_line, rider.charged_to = step.seen_by, step.to_line, step.charged_to
    rider.exit, rider.lane, rider.behind = step.exit, lane, behind
    if behind < 0:
        queue.tail = t
    if ahead < 0:
        queue.head = t
        call_at(s, lane, rider.ready)
    else:
        s.riders[ahead].behind = t
    queue.count += 1
    s.riding += 1
    s.live[lane].load += int(rider.space * 100.0)


@kernel
def leave(s: State, lane: int) -> None:
    """Take the first rider off a lane."""
    queue = s.queues[lane]
    rider = s.riders[queue.head]
    queue.head = rider.behind
    queue.count -= 1
    s.riding -= 1
    s.live[lane].load -= int(rider.space * 100.0)
    call_at(s, lane, max(s.riders[queue.head].ready, queue.free_at) if queue.count else NEVER)


@kernel
def call_at(s: State, lane: int, tick: Double) -> None:
    s.queue_tick[lane] = min(math.ceil(tick), NEVER)


@kernel
def may_board(s: State, v: int) -> bool:
    """Whether a detailed vehicle has come far enough onto a coarse lane to become a rider."""
    car = s.vehicles[v]
    here = s.places[car.here]
    start = handover(s, here.segment)
    return front(s, here) >= start and (start == 0.0 or car.rear == car.here) and not car.is_held


@subroutine
def board(s: State, v: int) -> None:
    """Make a rider of a detailed vehicle. The caller frees its slot."""
    car = s.vehicles[v]
    here, rider = s.places[car.here], s.riders[car.trip]
    settle(s, v, s.x[v])
    rider.length, rider.space, rider.min_gap = car.length, space(s, v), s.min_gap[v]
    rider.max_speed, rider.speed_factor, rider.dawdle = car.max_speed, car.speed_factor, car.dawdle
    rider.accel, rider.decel, rider.headway = s.accel[v], car.decel, s.headway[v]
    rider.reroutes, rider.route_tick = car.reroutes, car.route_tick if car.reroutes else 0
    rider.waited, rider.since, rider.free_left = s.waited[v], s.tick, 0.0
    rider.entry_wait = car.entry_wait
    s.records[car.trip].leg = here.leg
    lane = lane_for(s, here.leg, here.segment)
    lost = time_lost(s.speed[v], cruise_on(s, rider, lane), rider.accel)
    rider.goal, rider.ready = front(s, here), s.tick + lost * s.rate
    move_goal(s, rider, lane, max(s.model.segments[lane].length, rider.goal))
    join(s, car.trip, lane, True)


@kernel
def unbooked(s: State, rider: Rider) -> tuple[float, int]:
    """Since its accounts were settled: the free time that it has covered, and ticks of waiting."""
    if s.tick >= rider.ready:
        halts = math.ceil(rider.ready + SETTLING * s.rate)
        return rider.free_left, max(s.tick - max(rider.since, halts), 0)
    return rider.free_left * (s.tick - rider.since) / (rider.ready - rider.since), 0


@kernel
def settle_rider(s: State, t: int) -> None:
    rider = s.riders[t]
    free_time, waited = unbooked(s, rider)
    rider.waited += waited
    is_on_gate = s.model.segments[rider.lane].is_gate
    book_waiting(s, t, rider.charged_to, waited, rider.waited, is_on_gate)
    book_time(s, t, rider.charged_to, s.tick - rider.since, free_time, is_on_gate)
    rider.since, rider.free_left = s.tick, rider.free_left - free_time


@entry
def settle_riders(s: State) -> None:
    for t in range(s.next_trip):
        record = s.records[t]
        if record.entered > 0 and record.slot == 0 and record.arrived == 0.0:
            settle_rider(s, t)


@kernel
def line_up(s: State, lane: int) -> None:
    """Estimate the positions and speeds of a lane's riders, for sensors and pictures."""
    queue, line = s.queues[lane], s.model.segments[lane].hold
    limit, t = line, queue.head
    has_settled = queue.is_halted and real(s.tick - queue.shut) * s.dt > SETTLING
    rolling = -1.0 if has_settled else WAVE * real(s.tick - queue.started) * s.dt
    for _ in range(queue.count):
        rider = s.riders[t]
        free = rider.goal - (rider.ready - s.tick) * s.dt * rider.cruise
        rider.position, rider.speed = max(min(free, limit, rider.goal), 0.0), rider.cruise
        if free > rider.position:
            is_joining = free < rider.position + SETTLING * rider.cruise
            is_rolling = is_joining or (is_coarse(s, lane) and line - limit <= rolling)
            rider.speed = ROLLING * rider.cruise if is_rolling else 0.0
        limit, t = rider.position - rider.space, rider.behind
