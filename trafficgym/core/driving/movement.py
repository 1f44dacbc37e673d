"""Moves every vehicle by one tick. The main loop is free of branches, and runs as vector code."""

from trafficgym.core.driving.idm import (
    EMERGENCY,
    accel_limit,
    advance,
    closing_up,
    follow,
    free,
    halt,
    stays,
)
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.parallel.sharing import first_part, next_part
from trafficgym.core.parallel.state import SharedStage
from trafficgym.core.state import State
from trafficgym.jit import kernel

BUMPER = 0.05  # m that the safety bound leaves between two vehicles
# At longer steps drivers react so late that an emergency stop can end at the bound, and there the
# corners of two bodies touch in a curve. So the bound stands further off.
USUAL_STEP, BUMPER_GROWTH = 0.5, 1.2  # s, and m for each s beyond
REACTION = 0.75  # s: a standing driver follows a leader who has been pulling away for so long
OVERLAP = 0.3  # m: more than this is a collision


@kernel
def drive(s: State) -> None:
    """The clock already shows the end of the step."""
    running = (s.count + 16) & ~15  # whole vectors; the spare indices are all zeros, and stay put
    start, stop = first_part(s, SharedStage.GATHERING, running)
    while start < stop:
        gather_leaders(s, start, stop)
        start, stop = next_part(s)
    start, stop = first_part(s, SharedStage.DRIVING, running)
    while start < stop:
        drive_some(s, start, stop)
        start, stop = next_part(s)
    if s.driving.has_faults:
        _count_faults(s)
    s.driving.updates += s.count


@kernel
def gather_leaders(s: State, start: int, stop: int) -> None:
    cars = s.driving
    for first in range(start, stop, 8):  # unrolled, or its speed depends on where the code lies
        for v in range(first, first + 8):
            leader = cars.leader[v]
            if leader < 0:  # never; it keeps the loop scalar, which is faster than vector gathers
                return
            cars.lead_x[v], cars.lead_speed[v] = cars.x[leader], cars.speed[leader]


@kernel
def drive_some(s: State, start: int, stop: int) -> None:
    cars, dt, tick = s.driving, s.dt, s.tick
    bumper, faults = BUMPER + BUMPER_GROWTH * max(dt - USUAL_STEP, 0.0), False
    for v in range(start, stop):
        x, speed = cars.x[v], cars.speed[v]
        gap = cars.lead_x[v] + cars.offset[v] - x
        following, halting = follow(s, v, gap, cars.lead_speed[v]), halt(s, v, cars.stop_at[v] - x)
        following = max(following, closing_up(s, v, gap))
        limit = accel_limit(speed, cars.target_speed[v], cars.engine[v], cars.firm_decel[v], s.rate)
        accel = min(following, halting, cars.max_accel[v])
        is_drawn = (accel == following) & (cars.lead_speed[v] >= REACTION * cars.engine[v])
        is_staying = stays(speed, accel, free(s, v)) & (not is_drawn)
        new, distance = advance(speed, min(accel, limit), is_staying, dt)
        room = max(0.0, min(gap - bumper, cars.max_x[v] - x))
        new = min(new, room * s.rate)
        x += min(distance, room)
        cars.x[v], cars.speed[v] = x, new
        cars.waited[v] += new < WAITING_SPEED
        cars.is_alert[v] = (x >= cars.wake_x[v]) | (tick >= cars.wake_tick[v])
        s.lane_changing.is_due[v] = tick >= s.lane_changing.check_tick[v]
        overlaps, is_too_hard = gap < -OVERLAP, speed - new - EMERGENCY * dt - 0.25 > 0.0
        cars.overlaps[v] = overlaps
        cars.is_too_hard[v] = is_too_hard
        faults |= overlaps | is_too_hard
    if faults:
        cars.has_faults = True


@kernel
def _count_faults(s: State) -> None:
    s.driving.has_faults = False
    for v in range(1, s.count + 1):
        s.driving.collisions += s.driving.overlaps[v]
        s.driving.hard_brakes += s.driving.is_too_hard[v]
