"""Who may enter a connector now: by the claims that others hold, and by gap acceptance."""

from trafficgym.core.driving.idm import LINE_MARGIN, can_stop, real, ticks_in, time_to
from trafficgym.core.model import APART, DIVERGE, GO, NEVER, YELLOW, Conflict, Segment
from trafficgym.core.occupancy import front, line_of, needs_exit, rear, space
from trafficgym.core.state import ARRIVE, BLOCKED, GAP, GRANTED, Occupancy, State
from trafficgym.jit import kernel

EARLY, LATE, WHOLE = 1, 2, 3  # the parts of a connector, before and beyond its waiting point
SAFE_GAP = 3.0  # s: the least that a critical gap shrinks to
PATIENCE = 60.0  # s of waiting over which it does
WATCHED = 4  # vehicles without a claim on each foe lane
STALLED = 3  # s after its grant from which a standing vehicle counts as stuck
CRAWL = 3.0  # m/s: slower traffic lets in a driver who has run out of patience


@kernel
def row_of(s: State, v: int, connector: Segment) -> int:
    return connector.row + s.vehicles[v].size * connector.row_step


@kernel
def goes_first(s: State, other: Occupancy, mine: Occupancy, conflict: Conflict) -> bool:
    """Whether a claim on another connector has yet to pass a conflict before my claim may."""
    if conflict.kind == APART or other.segment == mine.segment:
        return False
    my_ticket = mine.late_ticket if conflict.is_late else mine.ticket
    their_ticket = other.late_ticket if conflict.their_late else other.ticket
    return their_ticket < my_ticket < NEVER and rear(s, other) <= conflict.leave


@kernel
def claim_ahead(s: State, p: int, q: int) -> tuple[int, int]:
    """The next pair of a vehicle's occupancy and a claim that goes first there. Start with its hindmost
    occupancy and 0; the occupancy is 0 when no pair is left."""
    while p:
        occupancy = s.occupancies[p]
        if q:
            q = s.occupancies[q].next_claim
        elif occupancy.is_contested:
            q = s.claims[s.model.segments[occupancy.segment].junction]
        other = s.occupancies[q]
        if q == 0:
            p = occupancy.onward
        elif goes_first(s, other, occupancy, s.model.conflicts[occupancy.row + other.column]):
            break
    return p, q


@kernel
def light_may_stop(s: State, occupancy: Occupancy) -> bool:
    """Whether a claim beyond this occupancy would be given up, should its light change now."""
    if (
        s.model.segments[occupancy.segment].is_connector
        or s.model.segments[occupancy.exit].link < 0
    ):
        return False
    return can_stop(s.speed[occupancy.vehicle], occupancy.stop_line - front(s, occupancy))


@kernel
def _may_stay(s: State, other: Occupancy, conflict: Conflict, queue: float) -> bool:
    """Whether a vehicle's claims end, or a light may end them, before it is out of a conflict,
    if it has to stop `queue` metres short of its line."""
    car, last = s.vehicles[other.vehicle], other
    while last.onward != 0 and not light_may_stop(s, last):
        last = s.occupancies[last.onward]
    leave = min(conflict.leave, s.model.segments[other.segment].clear)
    is_arriving = last.exit == ARRIVE and not s.model.segments[last.segment].is_connector
    return line_of(s, last) - queue - other.origin - car.length < leave and not is_arriving


@kernel
def _queue_beyond(s: State, claim: Occupancy) -> float:
    """The length of those who may stop ahead of a vehicle, on the lane that its claim leads to."""
    p, queue = s.occupancies[claim.onward].ahead if claim.onward else 0, 0.0
    while p:
        occupancy = s.occupancies[p]
        if occupancy.onward == 0 or light_may_stop(s, occupancy):
            queue += space(s, occupancy.vehicle)
        p = occupancy.ahead
    return queue


@kernel
def is_crossed_for_long(s: State, v: int, c: int) -> bool:
    """Whether a vehicle that may stay where it is lies across connector `c`."""
    connector = s.model.segments[c]
    q = s.claims[connector.junction]
    while q:
        other = s.occupancies[q]
        conflict = s.model.conflicts[row_of(s, v, connector) + other.column]
        is_across = conflict.kind > DIVERGE and other.vehicle != v
        if is_across and _may_stay(s, other, conflict, _queue_beyond(s, other)):
            s.vehicles[v].waits_for = s.vehicles[other.vehicle].trip
            return True
        q = other.next_claim
    return False


@kernel
def is_held_up(s: State, v: int) -> bool:
    """Whether `v` follows, through some conflict, a vehicle that has not got its next junction
    yet. To take that junction first could leave each waiting for the other."""
    p, q = claim_ahead(s, s.vehicles[v].rear, 0)
    while p:
        other = s.occupancies[q]
        if _may_stay(s, other, s.model.conflicts[s.occupancies[p].row + other.column], 0.0):
            s.vehicles[v].waits_for = s.vehicles[other.vehicle].trip
            return True
        p, q = claim_ahead(s, p, q)
    return False


@kernel
def _resting_rear(s: State, occupancy: Occupancy) -> float:
    """Where the rear of a turner will be while it waits inside the junction."""
    position = occupancy.stop_line - LINE_MARGIN - s.vehicles[occupancy.vehicle].length
    p = occupancy.ahead
    while p != 0 and s.occupancies[p].late_ticket == NEVER:
        position -= space(s, s.occupancies[p].vehicle)
        p = s.occupancies[p].ahead
    return position


@kernel
def check_claims(s: State, v: int, c: int, origin: float, part: int) -> int:
    """Whether the claims at its junction allow a part of connector `c`, which starts at odometer
    `origin`."""
    connector = s.model.segments[c]
    row, gives_way = row_of(s, v, connector), s.segments[c].colour != GO
    q = s.claims[connector.junction]
    while q:
        other = s.occupancies[q]
        q = other.next_claim
        conflict, foe = s.model.conflicts[row + other.column], other.vehicle
        if conflict.kind == APART or foe == v or not part & (LATE if conflict.is_late else EARLY):
            continue
        if rear(s, other) > conflict.leave:
            continue
        answer = GRANTED
        if other.late_ticket == NEVER:
            resting = _resting_rear(s, other)
            if conflict.their_late:
                answer = GAP if gives_way and conflict.yields else GRANTED
            elif other.segment == c and part == EARLY and resting > space(s, v):
                answer = GRANTED  # there is room to queue behind it
            elif resting < conflict.leave:
                answer = BLOCKED if s.speed[foe] == 0.0 else GAP
        elif other.segment != c and _may_stay(s, other, conflict, 0.0):
            answer = BLOCKED if s.speed[foe] == 0.0 else GAP
        elif conflict.kind != DIVERGE:
            if s.speed[foe] == 0.0 and s.tick - other.since > ticks_in(s, STALLED):
                answer = BLOCKED
            elif gives_way and conflict.yields:
                theirs = time_to(s, foe, conflict.their_enter - front(s, other))
                if theirs > time_to(s, v, origin + conflict.enter - s.x[v]):
                    answer = GAP  # too soon to tell what will be coming after it
        if answer != GRANTED:
            s.vehicles[v].waits_for = s.vehicles[foe].trip
            return answer
    return GRANTED


@kernel
def has_gap(s: State, v: int, c: int, line: float) -> bool:
    """Whether the streams with priority leave the driver's critical gap at odometer `line`."""
    car, connector = s.vehicles[v], s.model.segments[c]
    row = row_of(s, v, connector)
    impatience = min(real(s.tick - car.asked) * s.dt / PATIENCE, 1.0) if car.answer else 0.0
    critical = car.critical_gap - impatience * max(car.critical_gap - SAFE_GAP, 0.0)
    rolling_start = min(0.5 * s.speed[v] / s.accel[v], 0.5 * critical)
    window = time_to(s, v, line - s.x[v]) + critical - rolling_start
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
                or s.segments[occupancy.exit].colour <= YELLOW
                or other.answer > GAP
            ):
                break  # it is going nowhere, and nor is anyone behind it
            distance = length - front(s, occupancy)
            if other.is_held or distance > window * max(other.desired, s.speed[foe]):
                break
            conflict = s.model.conflicts[row + s.model.segments[occupancy.exit].column]
            is_soon = time_to(s, foe, distance + max(conflict.their_enter, 0.0)) < window
            lets_in = impatience == 1.0 and s.speed[foe] < CRAWL
            if conflict.yields and is_soon and not lets_in:
                car.waits_for = other.trip
                return _breaks_deadlock(s, v)
            if other.answer == GAP and s.speed[foe] == 0.0:
                break
    return True


@kernel
def _breaks_deadlock(s: State, v: int) -> bool:
    """Whether `v` is the lowest trip in a cycle of standing drivers who all yield to the next."""
    mine = s.vehicles[v].trip
    w = v
    for _ in range(16):
        trip = s.vehicles[w].waits_for
        if s.speed[w] > 0.0 or s.vehicles[w].answer != GAP or trip < mine:
            return False
        if trip == mine:
            s.deadlocks_broken += 1
            return True
        w = s.trip_states[trip].vehicle
        if w == 0:
            return False
    return False
