"""Who may enter a connector now, by the claims that others hold on its junction."""

from enum import IntEnum

from trafficgym.core.demand.state import ARRIVE
from trafficgym.core.driving.idm import LINE_MARGIN, can_stop, ticks_in, time_to
from trafficgym.core.junctions.state import Answer
from trafficgym.core.model import NEVER, Conflict, ConflictKind, Segment, cuts_across
from trafficgym.core.occupancy import front, line_of, rear, space
from trafficgym.core.signals.colours import Colour
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel

STALLED = 3  # s after its grant from which a standing vehicle counts as stuck
CLOSE = 3.0  # m beyond its minimum gap, within which another vehicle is what holds one


class Part(IntEnum):
    """Of a connector, as bits: before its waiting point, beyond it, or both."""

    EARLY = 1
    LATE = 2
    WHOLE = 3


class Hindrance(IntEnum):
    MAY_STAY = 0  # in the conflict, for want of its next junction
    IS_CLOSE = 1  # so that the vehicle behind it cannot move


@kernel
def row_of(s: State, v: int, connector: Segment) -> int:
    return connector.row + s.vehicles[v].size * connector.row_step


@kernel
def goes_first(s: State, other: Occupancy, mine: Occupancy, conflict: Conflict) -> bool:
    """Whether a claim on another connector has yet to pass a conflict before my claim may."""
    if conflict.kind == ConflictKind.APART or other.segment == mine.segment:
        return False
    my_ticket = mine.late_ticket if conflict.is_late else mine.ticket
    their_ticket = other.late_ticket if conflict.their_late else other.ticket
    return their_ticket < my_ticket < NEVER and rear(s, other) <= conflict.leave


@kernel
def claim_ahead(s: State, v: int, hindrance: Hindrance) -> int:
    """The first vehicle that goes before `v` through some conflict and hinders it so; or 0."""
    p = s.vehicles[v].rear
    while p:
        mine = s.occupancies[p]
        q = s.junctions.claims[s.model.segments[mine.segment].junction] if mine.is_contested else 0
        while q:
            other = s.occupancies[q]
            conflict = s.model.conflicts[mine.row + other.column]
            if goes_first(s, other, mine, conflict) and _hinders(
                s, other, mine, conflict, hindrance
            ):
                return other.vehicle
            q = other.next_claim
        p = mine.onward
    return 0


@kernel
def _hinders(
    s: State, other: Occupancy, mine: Occupancy, conflict: Conflict, hindrance: Hindrance
) -> bool:
    if hindrance == Hindrance.MAY_STAY:
        return _may_stay(s, other, conflict, 0.0)
    limit = max(conflict.enter, rear(s, other) - conflict.lag - s.driving.min_gap[mine.vehicle])
    return limit - front(s, mine) < CLOSE


@kernel
def light_may_stop(s: State, occupancy: Occupancy) -> bool:
    """Whether a claim beyond this occupancy would be given up, should its light change now."""
    if (
        s.model.segments[occupancy.segment].is_connector
        or s.model.segments[occupancy.exit].link < 0
    ):
        return False
    return can_stop(s.driving.speed[occupancy.vehicle], occupancy.stop_line - front(s, occupancy))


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
    q = s.junctions.claims[connector.junction]
    while q:
        other = s.occupancies[q]
        conflict = s.model.conflicts[row_of(s, v, connector) + other.column]
        is_across = cuts_across(conflict.kind) and other.vehicle != v
        if is_across and _may_stay(s, other, conflict, _queue_beyond(s, other)):
            s.vehicles[v].request.waits_for = s.vehicles[other.vehicle].trip
            return True
        q = other.next_claim
    return False


@kernel
def is_held_up(s: State, v: int) -> bool:
    """Whether `v` follows, through some conflict, a vehicle that has not got its next junction
    yet. To take that junction first could leave each waiting for the other."""
    other = claim_ahead(s, v, Hindrance.MAY_STAY)
    if other:
        s.vehicles[v].request.waits_for = s.vehicles[other].trip
    return other != 0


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
def check_claims(s: State, v: int, c: int, origin: float, part: Part) -> Answer:
    """Whether the claims at its junction allow a part of connector `c`, which starts at odometer
    `origin`."""
    connector = s.model.segments[c]
    row, gives_way = row_of(s, v, connector), s.segments[c].colour != Colour.GO
    q = s.junctions.claims[connector.junction]
    while q:
        other = s.occupancies[q]
        q = other.next_claim
        conflict, foe = s.model.conflicts[row + other.column], other.vehicle
        if (
            conflict.kind == ConflictKind.APART
            or foe == v
            or not part & (Part.LATE if conflict.is_late else Part.EARLY)
        ):
            continue
        if rear(s, other) > conflict.leave:
            continue
        answer = Answer.GRANTED
        if other.late_ticket == NEVER:
            resting = _resting_rear(s, other)
            if conflict.their_late:
                answer = Answer.GAP if gives_way and conflict.yields else Answer.GRANTED
            elif other.segment == c and part == Part.EARLY and resting > space(s, v):
                answer = Answer.GRANTED  # there is room to queue behind it
            elif resting < conflict.leave:
                answer = Answer.BLOCKED if s.driving.speed[foe] == 0.0 else Answer.GAP
        elif other.segment != c and _may_stay(s, other, conflict, 0.0):
            answer = Answer.BLOCKED if s.driving.speed[foe] == 0.0 else Answer.GAP
        elif conflict.kind != ConflictKind.DIVERGE:
            if s.driving.speed[foe] == 0.0 and s.tick - other.since > ticks_in(s, STALLED):
                answer = Answer.BLOCKED
            elif gives_way and conflict.yields:
                theirs = time_to(s, foe, conflict.their_enter - front(s, other))
                if theirs > time_to(s, v, origin + conflict.enter - s.driving.x[v]):
                    answer = Answer.GAP  # too soon to tell what will be coming after it
        if answer != Answer.GRANTED:
            s.vehicles[v].request.waits_for = s.vehicles[foe].trip
            return answer
    return Answer.GRANTED
