"""What follows from moving: fronts cross into new segments, rears leave old ones, and vehicles
arrive or pass into the queue model."""

from trafficgym.core.driving.lane_change import plan_pondering
from trafficgym.core.heap import pop, push
from trafficgym.core.measure.totals import aim, pass_signal, settle
from trafficgym.core.meso.queues import board, is_coarse, may_board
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
        if _has_arrived(s, v) or (len(s.queues) > 0 and may_board(s, v)):
            push(s, 0, s.vehicles[v].trip)
    while s.heap_size:
        v = s.records[pop(s)].slot
        if _has_arrived(s, v):
            _arrive(s, v)
        else:
            board(s, v)
        _remove(s, v)


@kernel
def _move_on(s: State, v: int) -> None:
    car, x = s.vehicles[v], s.x[v]
    if car.shadow != 0 and s.tick >= car.change_end:
        release(s, car.shadow)
        car.shadow = 0
    here = s.places[car.here]
    while here.onward != 0 and x > s.places[here.onward].origin:
        lane = here.segment
        car.here = here.onward
        here = s.places[car.here]
        settle(s, v, here.origin)
        if s.model.segments[here.segment].link >= 0:
            pass_signal(s, v, lane)
        aim(s, v)
        plan_pondering(s, v)
    while car.rear != car.here:
        hindmost = s.places[car.rear]
        if x - car.length < hindmost.origin + s.model.segments[hindmost.segment].clear:
            break
        onward = hindmost.onward
        release(s, car.rear)
        car.rear = onward
        s.places[onward].previous = 0
        wake_behind(s, onward)  # who has had no need to watch it there until now
    if here.origin > REBASE:
        _rebase(s, v)


@kernel
def _has_arrived(s: State, v: int) -> bool:
    here = s.places[s.vehicles[v].here]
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
        s.places[car.shadow].origin -= REBASE
        wake_behind(s, car.shadow)
    p = car.rear
    while p:
        s.places[p].origin -= REBASE
        wake_behind(s, p)
        p = s.places[p].onward


@kernel
def _arrive(s: State, v: int) -> None:
    car = s.vehicles[v]
    here, record = s.places[car.here], s.records[car.trip]
    end = here.origin + s.model.segments[here.segment].length
    settle(s, v, end)
    overshoot = min((s.x[v] - end) / max(s.speed[v], 0.01), 0.999 * s.dt)
    record.arrived = s.tick * s.panel.wiring.dt - overshoot


@kernel
def _remove(s: State, v: int) -> None:
    car = s.vehicles[v]
    s.records[car.trip].slot = 0
    if car.shadow:
        release(s, car.shadow)
    p = car.rear
    while p:
        place = s.places[p]
        onward = place.onward
        if is_coarse(s, place.segment) and needs_exit(place):
            wake(s, s.places[next_in_line(s, place.behind)].vehicle)
        release(s, p)
        p = onward
    s.awake_count -= 1
    other = s.awake[s.awake_count]
    s.awake[car.listed - 1] = other
    s.vehicles[other].listed = car.listed
    last = s.count
    s.count -= 1
    if v != last:
        _move_slot(s, last, v)
    clear_slot(s, last)


@kernel
def clear_slot(s: State, v: int) -> None:
    s.x[v] = s.speed[v] = s.offset[v] = s.cap[v] = 0.0
    s.leader[v] = 0


@kernel
def _move_slot(s: State, old: int, v: int) -> None:
    """Keeps the slots dense. Nothing about the traffic changes."""
    s.x[v], s.speed[v], s.waited[v] = s.x[old], s.speed[old], s.waited[old]
    s.leader[v], s.offset[v] = s.leader[old], s.offset[old]
    s.stop_at[v], s.wall[v], s.cap[v] = s.stop_at[old], s.wall[old], s.cap[old]
    s.top[v], s.pace[v], s.accel[v], s.firm[v] = s.top[old], s.pace[old], s.accel[old], s.firm[old]
    s.headway[v], s.min_gap[v], s.braking[v] = s.headway[old], s.min_gap[old], s.braking[old]
    s.alarm[v], s.wake_tick[v] = s.alarm[old], s.wake_tick[old]
    s.ponder_tick[v], s.is_pondering[v] = s.ponder_tick[old], s.is_pondering[old]
    s.still_at[v], s.still_since[v] = s.still_at[old], s.still_since[old]
    s.vehicles[v] = s.vehicles[old]
    car = s.vehicles[v]
    s.records[car.trip].slot = v
    if car.listed:
        s.awake[car.listed - 1] = v
    if car.shadow:
        _pass_place(s, car.shadow, old, v)
    p = car.rear
    while p:
        _pass_place(s, p, old, v)
        p = s.places[p].onward


@kernel
def _pass_place(s: State, p: int, old: int, v: int) -> None:
    s.places[p].vehicle = v
    follower = s.places[s.places[p].behind].vehicle
    if s.leader[follower] == old:
        s.leader[follower] = v
