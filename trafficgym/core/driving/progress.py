"""What follows from moving: fronts cross into new segments, rears leave old ones, and vehicles
arrive or pass into the queue model."""

from trafficgym.core.demand.routing import hears_of_diversion
from trafficgym.core.demand.state import ARRIVE
from trafficgym.core.demand.stops import arrival_position, park, serve_stop
from trafficgym.core.driving.lane_change import schedule_lane_check
from trafficgym.core.driving.lookahead import set_alarm
from trafficgym.core.heap import pop, push
from trafficgym.core.indices import VEHICLE
from trafficgym.core.measure.totals import adopt_segment, pass_signal, update_totals
from trafficgym.core.meso.queues import enqueue, is_meso, may_enqueue
from trafficgym.core.occupancy import (
    end_of,
    front,
    needs_exit,
    next_in_line,
    release,
    wake,
    wake_behind,
)
from trafficgym.core.state import State
from trafficgym.jit import copier, flagged, kernel, subroutine

REBASE = 4096.0  # m: an odometer is turned back here, before single precision gets coarse
_copy_vehicle = copier(State, VEHICLE)


@subroutine
def progress(s: State) -> None:
    """Leaves the vehicles that need attention in the next tick awake."""
    for v in flagged(s.driving.is_alert, 0, s.count + 1):
        if _only_clears(s, v):
            _release_rear(s, v)
            set_alarm(s, v)
        else:
            wake(s, v)
    for i in range(s.driving.awake_count):
        v = s.driving.awake[i]
        _move_on(s, v)
        parks = s.vehicles[v].has_stops and serve_stop(s, v)
        if parks or _has_arrived(s, v) or (len(s.meso.queues) > 0 and may_enqueue(s, v)):
            push(s, 0, s.vehicles[v].trip)
    while s.heap_size:
        v = s.demand.trip_states[pop(s)].vehicle
        if _has_arrived(s, v):
            _arrive(s, v)
        elif s.vehicles[v].has_stops and serve_stop(s, v):
            last = s.occupancies[s.vehicles[v].last]
            update_totals(s, v, s.driving.x[v])
            park(s, s.vehicles[v].trip, last.leg, last.segment, max(front(s, last), 0.0))
        else:
            enqueue(s, v)
        _remove(s, v)


@kernel
def _move_on(s: State, v: int) -> None:
    car, x = s.vehicles[v], s.driving.x[v]
    if car.lane_change.shadow != 0 and s.tick >= car.lane_change.end:
        release(s, car.lane_change.shadow)
        car.lane_change.shadow = 0
    here = s.occupancies[car.here]
    while here.onward != 0 and x > s.occupancies[here.onward].origin:
        lane = here.segment
        car.here = here.onward
        here = s.occupancies[car.here]
        update_totals(s, v, here.origin)
        if s.model.segments[here.segment].link >= 0:
            pass_signal(s, v, lane)
        adopt_segment(s, v)
        schedule_lane_check(s, v)
        if hears_of_diversion(s, car.trip, s.model.segments[here.segment].road):
            car.rerouting.tick = s.tick
    _release_rear(s, v)
    if here.origin > REBASE:
        _rebase(s, v)


@kernel
def _only_clears(s: State, v: int) -> bool:
    """Whether all that is new is that its rear has left a segment, on which it minded nobody."""
    car = s.vehicles[v]
    hindmost = s.occupancies[car.rear]
    is_early = (s.driving.x[v] < car.look_at) & (s.tick < s.driving.wake_tick[v])
    return is_early & (hindmost.ahead == 0) & (hindmost.onward == car.here) & (not car.has_stops)


@kernel
def _release_rear(s: State, v: int) -> None:
    car = s.vehicles[v]
    while car.rear != car.here:
        hindmost = s.occupancies[car.rear]
        if s.driving.x[v] - car.length < end_of(s, hindmost):
            break
        onward = hindmost.onward
        release(s, car.rear)
        car.rear = onward
        s.occupancies[onward].previous = 0
        wake_behind(s, onward)  # who has had no need to watch it there until now


@kernel
def _has_arrived(s: State, v: int) -> bool:
    here = s.occupancies[s.vehicles[v].here]
    segment = s.model.segments[here.segment]
    return not segment.is_connector and here.exit == ARRIVE and s.driving.x[v] >= _end_of_trip(s, v)


@kernel
def _end_of_trip(s: State, v: int) -> float:
    """The odometer reading, for a vehicle on its last lane."""
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    if car.has_stops:
        return here.origin + arrival_position(s, car.trip, here.segment)
    return here.origin + s.model.segments[here.segment].length


@kernel
def _rebase(s: State, v: int) -> None:
    car = s.vehicles[v]
    s.driving.x[v] -= REBASE
    s.sensing[v].counted_x -= REBASE
    s.sensing[v].line_at -= REBASE
    if car.lane_change.shadow:
        s.occupancies[car.lane_change.shadow].origin -= REBASE
        wake_behind(s, car.lane_change.shadow)
    p = car.rear
    while p:
        s.occupancies[p].origin -= REBASE
        wake_behind(s, p)
        p = s.occupancies[p].onward


@kernel
def _arrive(s: State, v: int) -> None:
    car = s.vehicles[v]
    trip_state = s.demand.trip_states[car.trip]
    end = max(_end_of_trip(s, v), s.sensing[v].counted_x)
    update_totals(s, v, end)
    overshoot = min((s.driving.x[v] - end) / max(s.driving.speed[v], 0.01), 0.999 * s.dt)
    trip_state.arrived = s.tick * s.signals.model.dt - overshoot


@kernel
def _remove(s: State, v: int) -> None:
    car = s.vehicles[v]
    s.demand.trip_states[car.trip].vehicle = 0
    if car.lane_change.shadow:
        release(s, car.lane_change.shadow)
    p = car.rear
    while p:
        occupancy = s.occupancies[p]
        onward = occupancy.onward
        if is_meso(s, occupancy.segment) and needs_exit(occupancy):
            wake(s, s.occupancies[next_in_line(s, occupancy.behind)].vehicle)
        release(s, p)
        p = onward
    s.driving.awake_count -= 1
    other = s.driving.awake[s.driving.awake_count]
    s.driving.awake[car.listed - 1] = other
    s.vehicles[other].listed = car.listed
    last = s.count
    s.count -= 1
    if v != last:
        _move_vehicle(s, last, v)
    clear_vehicle(s, last)


@kernel
def clear_vehicle(s: State, v: int) -> None:
    s.driving.x[v] = s.driving.speed[v] = s.driving.offset[v] = s.driving.max_accel[v] = 0.0
    s.driving.leader[v] = s.measuring.was_moving[v] = 0


@kernel
def _move_vehicle(s: State, old: int, v: int) -> None:
    """Keeps the indices dense. Nothing about the traffic changes."""
    _copy_vehicle(s, old, v)
    car = s.vehicles[v]
    s.demand.trip_states[car.trip].vehicle = v
    if car.listed:
        s.driving.awake[car.listed - 1] = v
    if car.lane_change.shadow:
        _pass_occupancy(s, car.lane_change.shadow, old, v)
    p = car.rear
    while p:
        _pass_occupancy(s, p, old, v)
        p = s.occupancies[p].onward


@kernel
def _pass_occupancy(s: State, p: int, old: int, v: int) -> None:
    s.occupancies[p].vehicle = v
    follower = s.occupancies[s.occupancies[p].behind].vehicle
    if s.driving.leader[follower] == old:
        s.driving.leader[follower] = v
