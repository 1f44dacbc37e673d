"""Drives a follower behind a recorded leader, with the simulator's own IDM."""

import math

from trafficgym.core.driving.idm import FIRMER, accel_limit, advance, crowding, free_term, stays
from trafficgym.jit import Doubles, Floats, Struct, entry


class Following(Struct):
    steps: Floats  # s to the next row
    leader_rear: Doubles
    leader_speed: Floats
    position: Doubles  # the first is given, and the rest are filled in
    first_speed: float


@entry
def follow_leader(
    run: Following, top: float, headway: float, min_gap: float, accel: float, decel: float
) -> None:
    speed, braking = run.first_speed, 0.5 / math.sqrt(accel * decel)
    for i in range(len(run.steps)):
        dt, gap = run.steps[i], run.leader_rear[i] - run.position[i]
        free = free_term(speed, 1.0 / top, accel, FIRMER * decel)
        limit = accel_limit(speed, top, accel, FIRMER * decel, 1.0 / dt)
        hindrance = accel * crowding(speed, gap, run.leader_speed[i], min_gap, headway, braking)
        is_staying = stays(speed, free - hindrance, free)
        speed, distance = advance(speed, 0.0 if is_staying else min(free - hindrance, limit), dt)
        run.position[i + 1] = run.position[i] + distance
