"""Answers one request for a junction.

A grant gives a vehicle occupancies on the connector and on the lane beyond it, and a ticket. Where
that lane is too short to clear the junction, the grant covers the whole chain or none of it.
"""

from trafficgym.core.driving.idm import LINE_MARGIN, ticks_in
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.junctions.claims import Part, check_claims, is_behind_a_turner
from trafficgym.core.junctions.clusters import ring_through
from trafficgym.core.junctions.gap_acceptance import has_gap
from trafficgym.core.junctions.room_beyond import (
    STANDING,
    ask_to_be_next,
    drains,
    has_room,
    lets_other_in,
)
from trafficgym.core.junctions.state import Answer
from trafficgym.core.meso.queues import is_meso, spilling_lane
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.occupancy import (
    drop_onward,
    extend,
    is_clear_from,
    lane_plan,
    line_of,
    list_claim,
    space,
    space_cm,
    stop_line_for,
)
from trafficgym.core.signals.colours import Colour, is_green, must_stop
from trafficgym.core.signals.inner import is_red_inside
from trafficgym.core.state import State
from trafficgym.jit import kernel, subroutine

LONGEST_CHAIN = 64  # junctions in one grant
AT_THE_LINE = 2.5  # m
BETWEEN_LIGHTS = 20  # s of waiting, after which a driver will stand between two lights


@kernel
def answer_request(s: State, v: int) -> Answer:
    car = s.vehicles[v]
    car.request.waits_for, car.request.sees_from = -1, -FAR
    if s.model.segments[s.occupancies[car.last].segment].is_connector:
        return _request_rest(s, v)
    answer, junctions, waits_inside = _check_chain(s, v)
    if answer != Answer.GRANTED:
        return answer
    line = car.last
    _grant(s, v, junctions, waits_inside)
    if junctions == 1 and not s.model.segments[s.occupancies[car.last].segment].is_in_cluster:
        return Answer.GRANTED
    other = ring_through(s, v)
    if other == 0:
        return Answer.GRANTED
    drop_onward(s, line)
    if ring_through(s, v):  # a new route has made one already, and to move on can only help
        _grant(s, v, junctions, waits_inside)
        return Answer.GRANTED
    car.request.waits_for = s.vehicles[other].trip
    return Answer.BLOCKED


@kernel
def _check_chain(s: State, v: int) -> tuple[Answer, int, bool]:
    """The answer, the number of junctions that it covers, and whether it lets the vehicle only as
    far as the waiting point in the last."""
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    c, leg, line = last.exit, last.leg, line_of(s, last)
    origin = last.origin + s.model.segments[last.segment].length
    clear_at = -FAR  # where its front must get to be out of everyone's way
    count, is_lit = 0, False
    while True:
        connector = s.model.segments[c]
        lane, lane_origin = connector.target, origin + connector.length
        count, leg, is_lit = count + 1, leg + 1, is_lit or connector.link >= 0
        if connector.is_box:
            clear_at = origin + connector.box_end + car.length
        exit = lane_plan(s, leg, lane).exit
        is_clear = clear_at <= lane_origin + stop_line_for(s, v, lane) - LINE_MARGIN
        ends = is_clear or exit < 0 or count == LONGEST_CHAIN
        ends = ends or (is_lit and _settles_between_lights(s, v, lane, exit))
        answer = _check_way(s, v, c, leg)
        if answer == Answer.GRANTED and ends and clear_at > lane_origin:
            is_roomy = has_room(s, v, lane, clear_at - lane_origin, not is_lit)
            if not (is_roomy or drains(s, v, leg, lane, not is_lit)):
                ask_to_be_next(s, v, lane)
                answer = Answer.ROOM
        if answer == Answer.GRANTED and lets_other_in(s, v, lane, line):
            answer = Answer.ROOM
        if answer == Answer.GRANTED and _has_yet_to_stop(s, v, c, line):
            answer = Answer.GAP
        if answer != Answer.GRANTED:
            return answer, 0, False
        answer = _may_cross(s, v, c, origin, line if count == 1 else origin, Part.WHOLE)
        if answer != Answer.GRANTED:
            may_wait = ends and _may_wait_inside(s, v, c, origin)
            return Answer.GRANTED if may_wait else answer, count, True
        if ends:
            return Answer.GRANTED, count, False
        tail = s.segments[lane].tail
        if tail != 0 and s.occupancies[tail].vehicle != v and not _is_flowing(s, tail, exit):
            return Answer.ROOM, 0, False
        c, origin = exit, lane_origin + s.model.segments[lane].length


@kernel
def _settles_between_lights(s: State, v: int, lane: int, exit: int) -> bool:
    """Two lights in a row may never be green together."""
    is_tired = s.driving.waited[v] > ticks_in(s, BETWEEN_LIGHTS)
    return must_stop(s.segments[exit].colour) and is_tired and s.segments[lane].tail == 0


@kernel
def _check_way(s: State, v: int, c: int, leg: int) -> Answer:
    """Whether a connector, and the road of `leg` beyond it, are open."""
    if must_stop(s.segments[c].colour) or s.routing.loads[s.model.segments[c].road].is_closed:
        return Answer.BLOCKED
    is_queue = is_meso(s, s.model.segments[c].target)
    if is_queue and spilling_lane(s, c, leg, space(s, v)) >= 0:
        return Answer.ROOM
    return Answer.GRANTED


@kernel
def _has_yet_to_stop(s: State, v: int, c: int, line: float) -> bool:
    if s.segments[c].colour != Colour.STOP:
        return False
    return s.driving.speed[v] >= WAITING_SPEED or line - s.driving.x[v] > AT_THE_LINE


@kernel
def _may_wait_inside(s: State, v: int, c: int, origin: float) -> bool:
    has_point = s.model.segments[c].stop_line != 0.0
    return has_point and check_claims(s, v, c, origin, Part.EARLY) == Answer.GRANTED


@subroutine
def _grant(s: State, v: int, junctions: int, waits_inside: bool) -> None:
    s.junctions.tickets += 1
    for index in range(junctions):
        last = s.occupancies[s.vehicles[v].last]
        is_whole = index < junctions - 1 or not waits_inside
        claim = extend(s, v, last.exit, last.leg + 1)
        list_claim(s, claim, s.junctions.tickets if is_whole else NEVER)
        if is_whole:
            extend(s, v, s.model.segments[last.exit].target, last.leg + 1)


@kernel
def _is_flowing(s: State, tail: int, exit: int) -> bool:
    """Whether the traffic on a short lane inside a chain will get out of the way."""
    occupancy = s.occupancies[tail]
    is_parting = occupancy.exit != exit and s.driving.speed[occupancy.vehicle] < STANDING
    return is_clear_from(s, tail) and not is_parting


@kernel
def _may_cross(s: State, v: int, c: int, origin: float, line: float, part: Part) -> Answer:
    connector = s.model.segments[c]
    if is_red_inside(s, c):
        return Answer.GAP
    gives_way = s.segments[c].colour != Colour.GO and connector.foes > 0
    is_next = (
        part == Part.LATE or c == s.occupancies[s.vehicles[v].last].exit
    )  # not further down a chain
    # A driver judges the gaps only from close to the line, or from a standstill.
    sees_from = max(line, origin + connector.stop_line) - connector.visibility - AT_THE_LINE
    if gives_way and is_next and s.driving.x[v] < sees_from and s.driving.speed[v] > 0.0:
        if part == Part.LATE or connector.stop_line == 0.0:
            s.vehicles[v].request.sees_from = sees_from
        return Answer.GAP
    answer = check_claims(s, v, c, origin, part)
    watches = gives_way or connector.yields_on_green
    if answer == Answer.GRANTED and watches and not has_gap(s, v, c, line):
        return Answer.GAP
    return answer


@kernel
def _request_rest(s: State, v: int) -> Answer:
    """A turner that waits inside the junction needs a gap, or the end of its green."""
    last = s.occupancies[s.vehicles[v].last]
    c = last.segment
    connector = s.model.segments[c]
    if last.ahead != 0 and s.occupancies[last.ahead].late_ticket == NEVER:
        return Answer.GAP
    if connector.link < 0 or is_green(s.segments[c].colour) or is_red_inside(s, c):
        answer = _may_cross(s, v, c, last.origin, line_of(s, last), Part.LATE)
        if answer != Answer.GRANTED:
            return answer
    elif is_behind_a_turner(s, last):
        return Answer.GAP
    s.junctions.tickets += 1
    last.late_ticket, last.since, last.is_contested = s.junctions.tickets, s.tick, True
    s.segments[connector.target].reserved -= space_cm(s, v)
    extend(s, v, connector.target, last.leg)
    return Answer.GRANTED
