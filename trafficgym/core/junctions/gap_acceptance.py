"""Gap acceptance: whether the streams with priority leave a driver who gives way enough time."""

import math

from trafficgym.core.driving.idm import desired_speed, real, time_to
from trafficgym.core.junctions.claims import row_of
from trafficgym.core.junctions.state import Answer, is_going_nowhere
from trafficgym.core.model import ConflictKind
from trafficgym.core.occupancy import front, needs_exit
from trafficgym.core.signals.colours import Colour, must_stop
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel

SAFE_GAP = 3.0  # s: the least that a critical gap shrinks to
PATIENCE = 120.0  # s of waiting over which it does
MERGING = 0.6  # of the time that it takes to reach the speed of a stream, which a merge needs
WATCHED = 4  # vehicles without a claim on each foe lane
CRAWL = 3.0  # m/s: slower traffic lets in a driver who has run out of patience


@kernel
def has_gap(s: State, v: int, c: int, line: float) -> bool:
    """Whether the streams with priority leave the driver enough time at odometer `line`."""
    car, connector = s.vehicles[v], s.model.segments[c]
    row, impatience = row_of(s, v, connector), _impatience(s, v)
    to_line = time_to(s, v, line - s.driving.x[v])
    needed = _needed_time(s, v, c, line, impatience)
    speeding_up = _speeding_up(s, v, c)
    if s.segments[c].colour == Colour.GO:  # two greens conflict, and neither has the right of way
        needed = SAFE_GAP
    for i in range(connector.first_foe, connector.first_foe + connector.foes):
        lane = s.model.foe_lanes[i]
        length, p, watched = s.model.segments[lane].length, s.segments[lane].head, 0
        while p != 0 and watched < WATCHED:
            occupancy = s.occupancies[p]
            p, foe = occupancy.behind, occupancy.vehicle
            if not needs_exit(occupancy):
                continue
            watched += 1
            other, speed = s.vehicles[foe], s.driving.speed[foe]
            distance = length - front(s, occupancy)
            if _is_standing_by(s, occupancy) or distance > (to_line + needed + speeding_up) * max(
                other.desired, speed
            ):
                break  # and so for everyone behind it
            conflict = s.model.conflicts[row + s.model.segments[occupancy.exit].column]
            window = (
                to_line + needed + (speeding_up if conflict.kind == ConflictKind.MERGE else 0.0)
            )
            is_soon = time_to(s, foe, distance) < window
            lets_in = impatience == 1.0 and speed < CRAWL
            if conflict.yields and is_soon and not lets_in:
                car.request.waits_for = other.trip
                return _breaks_deadlock(s, v)
            if other.request.answer == Answer.GAP and speed == 0.0:
                break
    return True


@kernel
def _impatience(s: State, v: int) -> float:
    """From 0 to 1."""
    request = s.vehicles[v].request
    waited = 0 if request.answer == Answer.GRANTED else s.tick - request.asked
    return min(real(waited) * s.dt / PATIENCE, 1.0)


@kernel
def _needed_time(s: State, v: int, c: int, line: float, impatience: float) -> float:
    """From the line on: the critical gap, less for a rolling start; or the time to get across."""
    car, speed, accel = s.vehicles[v], s.driving.speed[v], s.driving.engine[v]
    needed = car.critical_gap - min(0.5 * speed / accel, 0.5 * car.critical_gap)
    margin = s.model.drivers[car.driver].clearing_margin
    if margin > 0.0:
        last, connector = s.occupancies[car.last], s.model.segments[c]
        length = connector.length - (last.stop_line if last.segment == c else 0.0)
        turning = desired_speed(s, car.preference, c)
        entering = min(
            math.sqrt(speed * speed + 2.0 * accel * max(line - s.driving.x[v], 0.0)),
            turning,
        )
        leaving = min(math.sqrt(entering * entering + 2.0 * accel * length), turning)
        needed = max(needed, 2.0 * (length + car.length) / (entering + leaving) + margin)
    return needed - impatience * max(max(needed, car.critical_gap) - SAFE_GAP, 0.0)


@kernel
def _is_standing_by(s: State, foe: Occupancy) -> bool:
    """Whether a vehicle is not about to take its junction, though it may have priority."""
    car = s.vehicles[foe.vehicle]
    if foe.exit < 0 or must_stop(s.segments[foe.exit].colour) or car.is_held:
        return True
    is_held_back = s.driving.speed[foe.vehicle] == 0.0 and car.request.answer == Answer.GRANTED
    return is_held_back or is_going_nowhere(car.request.answer)


@kernel
def _breaks_deadlock(s: State, v: int) -> bool:
    """Whether `v` is the lowest trip in a cycle of standing drivers who all yield to the next."""
    mine = s.vehicles[v].trip
    w = v
    for _ in range(16):
        trip = s.vehicles[w].request.waits_for
        if s.driving.speed[w] > 0.0 or s.vehicles[w].request.answer != Answer.GAP or trip < mine:
            return False
        if trip == mine:
            s.junctions.deadlocks_broken += 1
            return True
        w = s.demand.trip_states[trip].vehicle
        if w == 0:
            return False
    return False


@kernel
def _speeding_up(s: State, v: int, c: int) -> float:
    """The further time that a merge takes, to get from the turn's speed to that of the stream."""
    if s.model.drivers[s.vehicles[v].driver].clearing_margin == 0.0:
        return 0.0
    shortfall = s.segments[s.model.segments[c].target].limit - s.segments[c].limit
    return MERGING * max(shortfall, 0.0) / s.driving.engine[v]
