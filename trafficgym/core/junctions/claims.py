"""Who may enter a connector now, by the claims that others hold on its junction."""

from enum import IntEnum

from trafficgym.core.demand.state import ARRIVE
from trafficgym.core.driving.idm import can_stop, ticks_in, time_to
from trafficgym.core.junctions.state import Answer
from trafficgym.core.model import NEVER, Conflict, ConflictKind, Segment, cuts_across
from trafficgym.core.occupancy import front, line_of, rear, space
from trafficgym.core.signals.colours import Colour
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel, subroutine

STALLED = 3  # s after its grant from which a standing vehicle counts as stuck
SHORT_OF_A_LINE = 1.5  # m at most, that a driver comes to rest
ANTICIPATION = 1.5  # s before a foe has left the junction, at which a driver may enter it
CLOSE = 3.0  # m beyond its minimum gap, within which another vehicle is what holds one


class Part(IntEnum):
    """Of a connector, as bits: before its waiting point, beyond it, or both."""

    EARLY = 1
    LATE = 2
    WHOLE = 3


@kernel
def row_of(s: State, v: int, connector: Segment) -> int:
    return connector.row + s.vehicles[v].size * connector.row_step


@kernel
def goes_first(s: State, other: Occupancy, mine: Occupancy, conflict: Conflict) -> bool:
    """Whether a claim on another connector has yet to pass a conflict before my claim may."""
    if conflict.kind == ConflictKind.APART or other.segment == mine.segment:
        return False
    if other.vehicle == mine.vehicle:  # round a tiny loop, its own tail
        return False
    my_ticket = mine.late_ticket if conflict.is_late else mine.ticket
    their_ticket = other.late_ticket if conflict.their_late else other.ticket
    return their_ticket < my_ticket < NEVER and rear(s, other) <= conflict.leave


@kernel
def claim_in_the_way(s: State, v: int) -> int:
    """The first vehicle that goes before `v` through some conflict, and so holds it; or 0."""
    p = s.vehicles[v].rear
    while p:
        mine = s.occupancies[p]
        q = s.junctions.claims[s.model.segments[mine.segment].junction] if mine.is_contested else 0
        while q:
            other = s.occupancies[q]
            conflict = s.model.conflicts[mine.row + other.column]
            limit = max(conflict.enter, rear(s, other) - conflict.lag - s.driving.min_gap[v])
            if goes_first(s, other, mine, conflict) and limit - front(s, mine) < CLOSE:
                return other.vehicle
            q = other.next_claim
        p = mine.onward
    return 0


@kernel
def light_may_stop(s: State, occupancy: Occupancy) -> bool:
    """Whether a claim beyond this occupancy would be given up, should its light change now."""
    if (
        s.model.segments[occupancy.segment].is_connector
        or s.model.segments[occupancy.exit].link < 0
    ):
        return False
    return can_stop(s.driving.speed[occupancy.vehicle], occupancy.stop_line - front(s, occupancy))


@subroutine
def may_rest_in(s: State, claim: Occupancy, conflict: Conflict) -> bool:
    """Whether a vehicle may have to stand before its rear is out of a conflict: where its claims
    end or a light may end them, or behind others on a short lane."""
    leave = min(conflict.leave, s.model.segments[claim.segment].clear)
    if rear(s, claim) > leave:
        return False
    queue, last = 0.0, claim
    while last.onward != 0 and not light_may_stop(s, last):
        last = s.occupancies[last.onward]
        if (
            not s.model.segments[last.segment].is_connector
            and s.model.segments[last.segment].is_in_cluster
        ):
            queue += _queue_ahead(s, last)
    if last.exit == ARRIVE and not s.model.segments[last.segment].is_connector and queue == 0.0:
        return False
    resting = line_of(s, last) - SHORT_OF_A_LINE - queue - s.vehicles[claim.vehicle].length
    return resting - claim.origin < leave


@kernel
def _queue_ahead(s: State, occupancy: Occupancy) -> float:
    """The length of those who may stop ahead of a vehicle on its lane."""
    p, queue = occupancy.ahead, 0.0
    while p:
        ahead = s.occupancies[p]
        is_stopping = ahead.onward == 0 and ahead.exit != ARRIVE
        if is_stopping or (ahead.onward != 0 and _may_be_held(s, ahead)):
            queue += space(s, ahead.vehicle)
        p = ahead.ahead
    return queue


@kernel
def _may_be_held(s: State, occupancy: Occupancy) -> bool:
    """Though it has claimed the junction at the end of this lane."""
    claim = s.occupancies[occupancy.onward]
    return claim.late_ticket == NEVER or has_stalled(s, claim) or light_may_stop(s, occupancy)


@kernel
def has_stalled(s: State, claim: Occupancy) -> bool:
    return s.driving.speed[claim.vehicle] == 0.0 and s.tick - claim.since > ticks_in(s, STALLED)


@kernel
def _resting_rear(s: State, occupancy: Occupancy) -> float:
    """Where the rear of a turner will be while it waits inside the junction."""
    position = occupancy.stop_line - SHORT_OF_A_LINE - s.vehicles[occupancy.vehicle].length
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
    row = row_of(s, v, connector)
    gives_way = s.segments[c].colour != Colour.GO or connector.yields_on_green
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
        elif other.segment != c and may_rest_in(s, other, conflict):
            answer = Answer.BLOCKED if s.driving.speed[foe] == 0.0 else Answer.GAP
        elif conflict.kind != ConflictKind.DIVERGE:
            if has_stalled(s, other):
                answer = Answer.BLOCKED
            elif gives_way and conflict.yields:
                answer = (
                    Answer.GRANTED if _passes_first(s, other, conflict, v, origin) else Answer.GAP
                )
        if answer != Answer.GRANTED:
            s.vehicles[v].request.waits_for = s.vehicles[foe].trip
            return answer
    return Answer.GRANTED


@kernel
def is_behind_a_turner(s: State, mine: Occupancy) -> bool:
    """Whether another turner waits in my way, beyond my waiting point. It goes first there, so it
    must also be the first to get a ticket for the rest of its way, or the two orders would lock."""
    q = s.junctions.claims[s.model.segments[mine.segment].junction]
    while q:
        other = s.occupancies[q]
        conflict = s.model.conflicts[mine.row + other.column]
        is_across = cuts_across(conflict.kind) and conflict.is_late and not conflict.their_late
        is_waiting = other.late_ticket == NEVER and other.segment != mine.segment
        if is_across and is_waiting and _resting_rear(s, other) < conflict.leave:
            s.vehicles[mine.vehicle].request.waits_for = s.vehicles[other.vehicle].trip
            return True
        q = other.next_claim
    return False


@kernel
def _passes_first(s: State, foe: Occupancy, conflict: Conflict, v: int, origin: float) -> bool:
    """Whether a foe is by before `v` gets there. Until then, `v` cannot see what follows it."""
    margin, x = s.model.drivers[s.vehicles[v].driver].clearing_margin, s.driving.x[v]
    if margin == 0.0:
        theirs = time_to(s, foe.vehicle, conflict.their_enter - front(s, foe))
        return theirs <= time_to(s, v, origin + conflict.enter - x)
    theirs = time_to(s, foe.vehicle, s.model.segments[foe.segment].length - rear(s, foe))
    line = origin + (conflict.enter if conflict.is_late else 0.0)
    return theirs <= time_to(s, v, line - x) + ANTICIPATION
