"""What follows from moving: fronts cross into new segments, rears leave old ones, and vehicles
arrive or pass into the queue model."""

from trafficgym.core.driving.lane_change import schedule_lane_check
from trafficgym.core.heap import pop, push
from trafficgym.core.measure.totals import adopt_segment, pass_signal, update_totals
from trafficgym.core.meso.queues import enqueue, is_meso, may_enqueue
from trafficgym.core.occupancy import needs_exit, next_in_line, release, wake, wake_behind
from trafficgym.core.state import ARRIVE, State
from trafficgym.jit import flagged, kernel

REBASE = 4096.0  # m: an odometer is turned back here, before single precision gets coarse


@kernel
def progress(s: State) -> None:
    """Leaves the vehicles that need attention in the next tick awake."""
    for v in flagged(s.is_alert, 0, s.count + 1):
        wake(s, v)
    for i in range(s.awake_count):
        v = s.awake[i]
        _move_on(s, v)
        if _has_arrived(s, v) or (len(s.queues) > 0 and may_enqueue(s, v)):
            push(s, 0, s.vehicles[v].trip)
    while s.heap_size:
        v = s.trip_states[pop(s)].vehicle
        if _has_arrived(s, v):
            _arrive(s, v)
        else:
            enqueue(s, v)
        _remove(s, v)


@kernel
def _move_on(s: State, v: int) -> None:
    car, x = s.vehicles[v], s.x[v]
    if car.shadow != 0 and s.tick >= car.change_end:
        release(s, car.shadow)
        car.shadow = 0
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
    while car.rear != car.here:
        hindmost = s.occupancies[car.rear]
        if x - car.length < hindmost.origin + s.model.segments[hindmost.segment].clear:
            break
        onward = hindmost.onward
        release(s, car.rear)
        car.rear = onward
        s.occupancies[onward].previous = 0
        wake_behind(s, onward)  # who has had no need to watch it there until now
    if here.origin > REBASE:
        _rebase(s, v)


@kernel
def _has_arrived(s: State, v: int) -> bool:
    here = s.occupancies[s.vehicles[v].here]
    segment = s.model.segments[here.segment]
    return (
        not segment.is_connector and here.exit == ARRIVE and s.x[v] >= here.origin + segment.length
    )


@kernel
def _rebase(s: State, v: int) -> None:
    car = s.vehicles[v]
    s.x[v] -= REBASE
    car.mark -= REBASE
    car.line_at -= REBASE
    if car.shadow:
        s.occupancies[car.shadow].origin -= REBASE
        wake_behind(s, car.shadow)
    p = car.rear
    while p:
        s.occupancies[p].origin -= REBASE
        wake_behind(s, p)
        p = s.occupancies[p].onward


@kernel
def _arrive(s: State, v: int) -> None:
    car = s.vehicles[v]
    here, trip_state = s.occupancies[car.here], s.trip_states[car.trip]
    end = here.origin + s.model.segments[here.segment].length
    update_totals(s, v, end)
    overshoot = min((s.x[v] - end) / max(s.speed[v], 0.01), 0.999 * s.dt)
    trip_state.arrived = s.tick * s.signals.model.dt - overshoot


@kernel
def _remove(s: State, v: int) -> None:
    car = s.vehicles[v]
    s.trip_states[car.trip].vehicle = 0
    if car.shadow:
        release(s, car.shadow)
    p = car.rear
    while p:
        occupancy = s.occupancies[p]
        onward = occupancy.onward
        if is_meso(s, occupancy.segment) and needs_exit(occupancy):
            wake(s, s.occupancies[next_in_line(s, occupancy.behind)].vehicle)
        release(s, p)
        p = onward
    s.awake_count -= 1
    other = s.awake[s.awake_count]
    s.awake[car.listed - 1] = other
    s.vehicles[other].listed = car.listed
    last = s.count
    s.count -= 1
    if v != last:
        _move_vehicle(s, last, v)
    clear_vehicle(s, last)


@kernel
def clear_vehicle(s: State, v: int) -> None:
    s.x[v] = s.speed[v] = s.offset[v] = s.max_accel[v] = 0.0
    s.leader[v] = 0


@kernel
def _move_vehicle(s: State, old: int, v: int) -> None:
    """Keeps the indices dense. Nothing about the traffic changes."""
    s.x[v], s.speed[v], s.waited[v] = s.x[old], s.speed[old], s.waited[old]
    s.leader[v], s.offset[v] = s.leader[old], s.offset[old]
    s.stop_at[v], s.max_x[v], s.max_accel[v] = s.stop_at[old], s.max_x[old], s.max_accel[old]
    s.target_speed[v], s.inverse_speed[v], s.accel[v], s.firm_decel[v] = (
        s.target_speed[old],
        s.inverse_speed[old],
        s.accel[old],
        s.firm_decel[old],
    )
    s.headway[v], s.min_gap[v], s.braking[v] = s.headway[old], s.min_gap[old], s.braking[old]
    s.wake_x[v], s.wake_tick[v] = s.wake_x[old], s.wake_tick[old]
    s.lane_check_tick[v], s.is_checking_lanes[v] = s.lane_check_tick[old], s.is_checking_lanes[old]
    s.still_at[v], s.still_since[v] = s.still_at[old], s.still_since[old]
    s.vehicles[v] = s.vehicles[old]
    car = s.vehicles[v]
    s.trip_states[car.trip].vehicle = v
    if car.listed:
        s.awake[car.listed - 1] = v
    if car.shadow:
        _pass_occupancy(s, car.shadow, old, v)
    p = car.rear
    while p:
        _pass_occupancy(s, p, old, v)
        p = s.occupancies[p].onward


@kernel
def _pass_occupancy(s: State, p: int, old: int, v: int) -> None:
    s.occupancies[p].vehicle = v
    follower = s.occupancies[s.occupancies[p].behind].vehicle
    if s.leader[follower] == old:
        s.leader[follower] = v
