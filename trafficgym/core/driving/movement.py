"""Moves every vehicle by one tick. The main loop is free of branches, and runs as vector code."""

from trafficgym.core.driving.idm import (
    EMERGENCY,
    accel_limit,
    advance,
    closing_up,
    follow,
    free,
    halt,
    real,
    stays,
)
from trafficgym.core.driving.state import COLLISIONS, HARD_BRAKES, WAITING_SPEED
from trafficgym.core.parallel.sharing import first_part, next_part
from trafficgym.core.parallel.state import SharedStage
from trafficgym.core.state import State
from trafficgym.jit import atomic_add, kernel, subroutine

BUMPER = 0.05  # m that the safety bound leaves between two vehicles
# At longer steps drivers react so late that an emergency stop can end at the bound, and there the
# corners of two bodies touch in a curve. So the bound stands further off.
USUAL_STEP, BUMPER_GROWTH = 0.5, 1.2  # s, and m for each s beyond
REACTION = 0.75  # s: a standing driver follows a leader who has been pulling away for so long
OVERLAP = 0.3  # m: more than this is a collision


@kernel
def whole_vectors(s: State) -> int:
    """The indices that vector loops run over. The spare ones are all zeros, and stay put."""
    return (s.count + 16) & ~15


@subroutine
def drive(s: State) -> None:
    """The clock already shows the end of the step."""
    running = whole_vectors(s)
    start, stop = first_part(s, SharedStage.ACCELERATING, running)
    while start < stop:
        accelerate_some(s, start, stop)
        start, stop = next_part(s)
    start, stop = first_part(s, SharedStage.MOVING, running)
    while start < stop:
        move_some(s, start, stop)
        start, stop = next_part(s)
    s.driving.updates += s.count


@kernel
def accelerate_some(s: State, start: int, stop: int) -> None:
    _gather_leaders(s, start, stop)
    cars, collisions = s.driving, False
    for v in range(start, stop):
        gap = cars.lead_x[v] + cars.offset[v] - cars.x[v]
        cars.gap[v] = gap
        following = max(follow(s, v, gap, cars.lead_speed[v]), closing_up(s, v, gap))
        cars.next_accel[v] = following
        collisions |= gap < -OVERLAP
    for v in range(start, stop):
        speed, following = cars.speed[v], cars.next_accel[v]
        accel = min(following, halt(s, v, cars.stop_at[v] - cars.x[v]), cars.max_accel[v])
        limit = accel_limit(speed, cars.target_speed[v], cars.engine[v], cars.firm_decel[v], s.rate)
        is_drawn = (accel == following) & (cars.lead_speed[v] >= REACTION * cars.engine[v])
        is_staying = stays(speed, accel, free(s, v)) & (not is_drawn)
        cars.next_accel[v] = min(accel, limit) * real(not is_staying)
    if collisions:
        for v in range(start, stop):
            atomic_add(cars.faults, COLLISIONS, cars.gap[v] < -OVERLAP)


@kernel
def _gather_leaders(s: State, start: int, stop: int) -> None:
    cars = s.driving
    x, speed, lead_x, lead_speed = cars.x, cars.speed, cars.lead_x, cars.lead_speed
    for first in range(start, stop, 8):  # unrolled, or its speed depends on where the code lies
        for v in range(first, first + 8):
            leader = cars.leader[v]
            if leader < 0:  # never; it keeps the loop scalar, which is faster than vector gathers
                return
            lead_x[v], lead_speed[v] = x[leader], speed[leader]


@kernel
def move_some(s: State, start: int, stop: int) -> None:
    cars, dt, tick = s.driving, s.dt, s.tick
    bumper, is_too_hard = BUMPER + BUMPER_GROWTH * max(dt - USUAL_STEP, 0.0), False
    for v in range(start, stop):
        x, speed = cars.x[v], cars.speed[v]
        new, distance = advance(speed, cars.next_accel[v], dt)
        room = max(0.0, min(cars.gap[v] - bumper, cars.max_x[v] - x))
        new = min(new, room * s.rate)
        cars.x[v], cars.speed[v] = x + min(distance, room), new
        cars.next_accel[v] = (new - speed) * s.rate
        is_too_hard |= _is_too_hard(s, v)
    for v in range(start, stop):
        cars.waited[v] += cars.speed[v] < WAITING_SPEED
        cars.is_alert[v] = (cars.x[v] >= cars.wake_x[v]) | (tick >= cars.wake_tick[v])
        s.lane_changing.is_due[v] = tick >= s.lane_changing.check_tick[v]
    if is_too_hard:
        for v in range(start, stop):
            atomic_add(cars.faults, HARD_BRAKES, _is_too_hard(s, v))


@kernel
def _is_too_hard(s: State, v: int) -> bool:
    return s.driving.next_accel[v] < -EMERGENCY - 0.25 * s.rate
