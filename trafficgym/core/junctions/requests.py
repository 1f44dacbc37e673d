"""Right of way: vehicles ask for the junction ahead, and requests are granted in a stable order.

A grant gives a vehicle occupancies on the connector and on the lane beyond it, and a ticket. Where
that lane is too short to clear the junction, the grant covers the whole chain or none of it.
"""

from trafficgym.core.driving.idm import LINE_MARGIN, can_stop, reach, ticks_in
from trafficgym.core.heap import pop, push
from trafficgym.core.junctions.claims import (
    EARLY,
    LATE,
    WHOLE,
    check_claims,
    has_gap,
    is_crossed_for_long,
    is_held_up,
)
from trafficgym.core.junctions.room_beyond import SHORT, STANDING, has_room
from trafficgym.core.meso.queues import is_meso, lane_for, spills_back
from trafficgym.core.model import FAR, GO, NEVER, STOP, YELLOW
from trafficgym.core.occupancy import (
    extend,
    front,
    is_clear_from,
    lane_plan,
    line_of,
    list_claim,
    next_in_line,
    revoke_from,
    space,
    space_cm,
    stop_line_for,
    wake,
)
from trafficgym.core.parallel.sharing import CONSIDERING, first_part, next_part
from trafficgym.core.state import BLOCKED, GAP, GRANTED, LIGHT, ROOM, WAITING_SPEED, State
from trafficgym.jit import flagged, kernel

LONGEST_CHAIN = 64  # junctions in one grant
STALE = 10  # s
AT_THE_LINE = 2.5  # m
BETWEEN_LIGHTS = 20  # s of waiting, after which a driver will stand between two lights


@kernel
def asking_distance(s: State, v: int) -> float:
    speed = s.speed[v]
    return reach(s, v, max(speed, min(speed + 2.0, s.vehicles[v].desired)))


@kernel
def gather_requests(s: State) -> None:
    for i in range(s.awake_count):
        v = s.awake[i]
        if s.vehicles[v].must_recheck or (s.speed[v] == 0.0 and _has_stale_claim(s, v)):
            push(s, 0, s.vehicles[v].trip)
    while s.heap_size:
        _retreat(s, s.trip_states[pop(s)].vehicle)
    start, stop = first_part(s, CONSIDERING, s.awake_count)
    while start < stop:
        consider_some(s, start, stop)
        start, stop = next_part(s)
    for i in flagged(s.is_alert, 0, s.awake_count):
        _ask(s, s.awake[i])


@kernel
def consider_some(s: State, start: int, stop: int) -> None:
    for i in range(start, stop):
        s.is_alert[i] = _is_to_ask(s, s.awake[i])


@kernel
def grant_requests(s: State) -> bool:
    """Returns False, with requests still queued, if the occupancies are about to run out."""
    while s.heap_size:
        if s.spare_occupancies < 2 * LONGEST_CHAIN:
            return False
        v = s.trip_states[pop(s)].vehicle
        car = s.vehicles[v]
        car.is_asking = False
        line = car.last
        _answer(s, v, _request(s, v))
        if car.answer == GRANTED:
            _consider(s, v)
            while line != car.last:  # the next in line on each lane that it has got past
                occupancy = s.occupancies[line]
                if not s.model.segments[occupancy.segment].is_connector:
                    follower = s.occupancies[next_in_line(s, occupancy.behind)].vehicle
                    if follower:
                        wake(s, follower)
                        _consider(s, follower)
                line = occupancy.onward
    return True


@kernel
def _has_stale_claim(s: State, v: int) -> bool:
    """A standing vehicle should not hold a junction that it has not entered."""
    last = s.occupancies[s.vehicles[v].last]
    claim = last if s.model.segments[last.segment].is_connector else s.occupancies[last.previous]
    return (
        claim.vehicle != 0 and front(s, claim) < 0.0 and s.tick - claim.since >= ticks_in(s, STALE)
    )


@kernel
def _retreat(s: State, v: int) -> None:
    """Give up the claims that the vehicle can still stop for; it will ask for them again."""
    car = s.vehicles[v]
    car.must_recheck = False
    p = car.here
    while s.occupancies[p].onward:
        occupancy = s.occupancies[p]
        if not s.model.segments[occupancy.segment].is_connector:
            if can_stop(s.speed[v], line_of(s, occupancy) - s.x[v]):
                revoke_from(s, p)
                return
            if s.segments[occupancy.exit].colour <= YELLOW:
                car.must_recheck = True  # something may yet slow it enough to stop
        p = occupancy.onward


@kernel
def _answer(s: State, v: int, answer: int) -> None:
    car = s.vehicles[v]
    if car.answer <= LIGHT:
        car.asked = s.tick
    car.answer = answer


@kernel
def _consider(s: State, v: int) -> None:
    if not s.vehicles[v].is_asking and _is_to_ask(s, v):
        _ask(s, v)


@kernel
def _is_to_ask(s: State, v: int) -> bool:
    """Whether the vehicle is first in line, and near enough. If not, it has its answer."""
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    distance, c = line_of(s, last) - s.x[v], last.segment
    if not s.model.segments[c].is_connector:
        c = last.exit
        if c < 0 or not is_clear_from(s, last.ahead):
            car.answer = GRANTED
            return False
        if distance > reach(s, v, max(s.speed[v], car.desired)):
            car.answer = GRANTED
            return False
        if s.segments[c].colour <= YELLOW:
            car.answer = LIGHT
            return False
        is_blocked = front(s, last) <= s.segments[last.segment].blocked_at < FAR
        if is_blocked or car.is_held or s.tick < car.courtesy_until:
            _answer(s, v, BLOCKED)
            return False
    if car.answer > LIGHT or distance <= asking_distance(s, v):
        return True
    car.answer = GRANTED
    return False


@kernel
def _ask(s: State, v: int) -> None:
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    c = last.segment if s.model.segments[last.segment].is_connector else last.exit
    arrival = car.asked if car.answer > LIGHT else s.tick
    car.is_asking = True
    push(s, (s.segments[c].colour != GO) << 30 | arrival, car.trip)


@kernel
def _request(s: State, v: int) -> int:
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    car.waits_for = -1
    if s.model.segments[last.segment].is_connector:
        return _request_rest(s, v)
    if is_held_up(s, v):
        return BLOCKED
    c, leg, line = last.exit, last.leg, line_of(s, last)
    origin = last.origin + s.model.segments[last.segment].length
    clear_at, count, whole = -FAR, 0, True  # where its front must get to be out of everyone's way
    is_lit = False
    while True:
        connector = s.model.segments[c]
        lane = s.model.segments[connector.target]
        count, leg = count + 1, leg + 1
        if connector.is_box:
            clear_at = origin + connector.box_end + car.length
        lane_origin, exit = origin + connector.length, lane_plan(s, leg, connector.target).exit
        line_beyond = lane_origin + stop_line_for(s, v, connector.target) - LINE_MARGIN
        ends = clear_at <= line_beyond or exit < 0 or count == LONGEST_CHAIN
        is_lit |= connector.link >= 0
        if not ends and is_lit and s.segments[exit].colour <= YELLOW:
            # Two lights in a row may never be green together.
            ends = (
                s.waited[v] > ticks_in(s, BETWEEN_LIGHTS) and s.segments[connector.target].tail == 0
            )
        if s.segments[c].colour <= YELLOW or s.loads[lane.road].is_closed:
            return BLOCKED
        if is_meso(s, connector.target):
            if spills_back(s, lane_for(s, leg, connector.target), space(s, v)):
                return ROOM
        if (
            ends
            and clear_at > lane_origin
            and not has_room(s, v, connector.target, clear_at - lane_origin, not is_lit)
        ):
            return ROOM
        if ends and exit >= 0 and _may_stick_out(s, v, c) and is_crossed_for_long(s, v, exit):
            return BLOCKED  # each would stand with its tail across the other's way
        if s.segments[c].colour == STOP and (
            s.speed[v] >= WAITING_SPEED or line - s.x[v] > AT_THE_LINE
        ):
            return GAP
        answer = _may_cross(s, v, c, origin, line if count == 1 else origin, WHOLE)
        if answer != GRANTED:
            whole = False
            if (
                not ends
                or connector.stop_line == 0.0
                or check_claims(s, v, c, origin, EARLY) != GRANTED
            ):
                return answer
        if ends:
            break
        tail = s.segments[connector.target].tail
        if tail != 0 and not _is_flowing(s, tail, exit):
            return ROOM
        c, origin = exit, lane_origin + lane.length
    s.tickets += 1
    for link in range(count):
        last = s.occupancies[car.last]
        is_whole = whole or link < count - 1
        list_claim(s, extend(s, v, last.exit, last.leg + 1), s.tickets if is_whole else NEVER)
        if is_whole:
            extend(s, v, s.model.segments[last.exit].target, last.leg + 1)
    return GRANTED


@kernel
def _may_stick_out(s: State, v: int, c: int) -> bool:
    """Whether, stopped on the short lane beyond a junction, its tail would be in someone's way."""
    connector = s.model.segments[c]
    if not connector.is_box:
        return False
    lane, needed = connector.target, connector.clear - connector.length + s.vehicles[v].length
    if needed > stop_line_for(s, v, lane) - LINE_MARGIN:
        return True
    return s.model.segments[lane].length < SHORT and not has_room(s, v, lane, needed, False)


@kernel
def _is_flowing(s: State, tail: int, exit: int) -> bool:
    """Whether the traffic on a short lane inside a chain will get out of the way."""
    occupancy = s.occupancies[tail]
    is_parting = occupancy.exit != exit and s.speed[occupancy.vehicle] < STANDING
    return is_clear_from(s, tail) and not is_parting


@kernel
def _may_cross(s: State, v: int, c: int, origin: float, line: float, part: int) -> int:
    connector = s.model.segments[c]
    gives_way = s.segments[c].colour != GO and connector.foes > 0
    is_next = (
        part == LATE or c == s.occupancies[s.vehicles[v].last].exit
    )  # not further down a chain
    if gives_way and is_next and not _can_see(s, v, c, max(line, origin + connector.stop_line)):
        return GAP
    answer = check_claims(s, v, c, origin, part)
    if answer == GRANTED and gives_way and not has_gap(s, v, c, line):
        return GAP
    return answer


@kernel
def _can_see(s: State, v: int, c: int, line: float) -> bool:
    """A driver must be close to the line, or slow enough to stop within the view from there."""
    view, distance = s.model.segments[c].visibility, line - s.x[v]
    return distance <= view + AT_THE_LINE or can_stop(s.speed[v], view)


@kernel
def _request_rest(s: State, v: int) -> int:
    """A turner that waits inside the junction needs a gap, or the end of its green."""
    last = s.occupancies[s.vehicles[v].last]
    c = last.segment
    connector = s.model.segments[c]
    if last.ahead != 0 and s.occupancies[last.ahead].late_ticket == NEVER:
        return GAP
    if connector.link < 0 or s.segments[c].colour > STOP:
        answer = _may_cross(s, v, c, last.origin, line_of(s, last), LATE)
        if answer != GRANTED:
            return answer
    s.tickets += 1
    last.late_ticket, last.since, last.is_contested = s.tickets, s.tick, True
    s.segments[connector.target].reserved -= space_cm(s, v)
    extend(s, v, connector.target, last.leg)
    return GRANTED
