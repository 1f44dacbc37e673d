"""Gap acceptance: whether the streams with priority leave a driver who gives way enough time."""

from trafficgym.core.driving.idm import real, time_to
from trafficgym.core.junctions.claims import row_of
from trafficgym.core.junctions.state import Answer, is_going_nowhere
from trafficgym.core.occupancy import front, needs_exit
from trafficgym.core.signals.colours import must_stop
from trafficgym.core.state import State
from trafficgym.jit import kernel

SAFE_GAP = 3.0  # s: the least that a critical gap shrinks to
PATIENCE = 60.0  # s of waiting over which it does
WATCHED = 4  # vehicles without a claim on each foe lane
CRAWL = 3.0  # m/s: slower traffic lets in a driver who has run out of patience


@kernel
def has_gap(s: State, v: int, c: int, line: float) -> bool:
    """Whether the streams with priority leave the driver's critical gap at odometer `line`."""
    car, connector = s.vehicles[v], s.model.segments[c]
    row = row_of(s, v, connector)
    impatience = (
        min(real(s.tick - car.request.asked) * s.dt / PATIENCE, 1.0)
        if car.request.answer != Answer.GRANTED
        else 0.0
    )
    critical = car.critical_gap - impatience * max(car.critical_gap - SAFE_GAP, 0.0)
    rolling_start = min(0.5 * s.driving.speed[v] / s.driving.accel[v], 0.5 * critical)
    window = time_to(s, v, line - s.driving.x[v]) + critical - rolling_start
    for i in range(connector.first_foe, connector.first_foe + connector.foes):
        lane = s.model.foe_lanes[i]
        length, p, watched = s.model.segments[lane].length, s.segments[lane].head, 0
        while p != 0 and watched < WATCHED:
            occupancy = s.occupancies[p]
            p, foe = occupancy.behind, occupancy.vehicle
            if not needs_exit(occupancy):
                continue
            watched += 1
            other = s.vehicles[foe]
            if (
                occupancy.exit < 0
                or must_stop(s.segments[occupancy.exit].colour)
                or is_going_nowhere(other.request.answer)
            ):
                break  # it is going nowhere, and nor is anyone behind it
            distance = length - front(s, occupancy)
            if other.is_held or distance > window * max(other.desired, s.driving.speed[foe]):
                break
            conflict = s.model.conflicts[row + s.model.segments[occupancy.exit].column]
            is_soon = time_to(s, foe, distance + max(conflict.their_enter, 0.0)) < window
            lets_in = impatience == 1.0 and s.driving.speed[foe] < CRAWL
            if conflict.yields and is_soon and not lets_in:
                car.request.waits_for = other.trip
                return _breaks_deadlock(s, v)
            if other.request.answer == Answer.GAP and s.driving.speed[foe] == 0.0:
                break
    return True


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
