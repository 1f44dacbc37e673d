"""Moves every vehicle by one tick. The main loop is free of branches, and runs as vector code."""

from trafficgym.core.driving.idm import EMERGENCY, advance, follow, free, halt
from trafficgym.core.parallel.sharing import DRIVING, GATHERING, first_part, next_part
from trafficgym.core.state import WAITING_SPEED, State
from trafficgym.jit import kernel

BUMPER = 0.05  # m that the safety bound leaves between two vehicles
# At longer steps drivers react so late that an emergency stop can end at the bound, and there the
# corners of two bodies touch in a curve. So the bound stands further off.
USUAL_STEP, BUMPER_GROWTH = 0.5, 1.2  # s, and m for each s beyond
OVERLAP = 0.3  # m: more than this is a collision


@kernel
def drive(s: State) -> None:
    """The clock already shows the end of the step."""
    running = (s.count + 16) & ~15  # whole vectors; the spare indices are all zeros, and stay put
    start, stop = first_part(s, GATHERING, running)
    while start < stop:
        gather_leaders(s, start, stop)
        start, stop = next_part(s)
    start, stop = first_part(s, DRIVING, running)
    while start < stop:
        drive_some(s, start, stop)
        start, stop = next_part(s)
    if s.has_faults:
        _count_faults(s)
    s.updates += s.count


@kernel
def gather_leaders(s: State, start: int, stop: int) -> None:
    for v in range(start, stop):
        leader = s.leader[v]
        if leader < 0:  # never; it keeps the loop scalar, which is faster than vector gathers
            break
        s.lead_x[v] = s.x[leader]
        s.lead_speed[v] = s.speed[leader]


@kernel
def drive_some(s: State, start: int, stop: int) -> None:
    dt, tick = s.dt, s.tick
    bumper, faults = BUMPER + BUMPER_GROWTH * max(dt - USUAL_STEP, 0.0), False
    for v in range(start, stop):
        x, speed = s.x[v], s.speed[v]
        gap = s.lead_x[v] + s.offset[v] - x
        accel = min(
            follow(s, v, gap, s.lead_speed[v]), halt(s, v, s.stop_at[v] - x), s.max_accel[v]
        )
        new, distance = advance(speed, accel, free(s, v), dt)
        room = max(0.0, min(gap - bumper, s.max_x[v] - x))
        new = min(new, room * s.rate)
        x += min(distance, room)
        s.x[v], s.speed[v] = x, new
        s.waited[v] += new < WAITING_SPEED
        s.is_alert[v] = (x >= s.wake_x[v]) | (tick >= s.wake_tick[v])
        s.is_checking_lanes[v] = tick >= s.lane_check_tick[v]
        excess = speed - new - EMERGENCY * dt - 0.25
        s.lead_x[v], s.lead_speed[v] = gap, excess
        faults |= (gap < -OVERLAP) | (excess > 0.0)
    if faults:
        s.has_faults = True


@kernel
def _count_faults(s: State) -> None:
    """`drive` leaves each gap in `lead_x`, and the braking beyond the cap in `lead_speed`."""
    s.has_faults = False
    for v in range(1, s.count + 1):
        s.collisions += s.lead_x[v] < -OVERLAP
        s.hard_brakes += s.lead_speed[v] > 0.0
