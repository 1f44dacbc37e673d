"""Vehicles ask for the junction ahead, and their requests are answered in a stable order."""

from trafficgym.core.driving.idm import can_stop, reach, ticks_in
from trafficgym.core.heap import pop, push
from trafficgym.core.junctions.clusters import may_give_back
from trafficgym.core.junctions.grants import LONGEST_CHAIN, answer_request
from trafficgym.core.junctions.state import Answer, waits_for_traffic
from trafficgym.core.model import FAR
from trafficgym.core.occupancy import (
    front,
    is_clear_from,
    line_of,
    next_in_line,
    revoke_from,
    spare_occupancies,
    wake,
)
from trafficgym.core.parallel.sharing import first_part, next_part
from trafficgym.core.parallel.state import SharedStage
from trafficgym.core.signals.colours import Colour, must_stop
from trafficgym.core.state import State
from trafficgym.jit import flagged, kernel, subroutine

STALE = 10  # s


@kernel
def asking_distance(s: State, v: int) -> float:
    speed = s.driving.speed[v]
    return reach(s, v, max(speed, min(speed + 2.0, s.vehicles[v].desired)))


@kernel
def gather_requests(s: State) -> None:
    for i in range(s.driving.awake_count):
        v = s.driving.awake[i]
        if s.vehicles[v].request.must_recheck or (
            s.driving.speed[v] == 0.0 and _has_stale_claim(s, v)
        ):
            push(s, 0, s.vehicles[v].trip)
    while s.heap_size:
        _retreat(s, s.demand.trip_states[pop(s)].vehicle)
    start, stop = first_part(s, SharedStage.CONSIDERING, s.driving.awake_count)
    while start < stop:
        consider_some(s, start, stop)
        start, stop = next_part(s)
    for i in flagged(s.junctions.is_to_ask, 0, s.driving.awake_count):
        _ask(s, s.driving.awake[i])


@kernel
def consider_some(s: State, start: int, stop: int) -> None:
    for i in range(start, stop):
        s.junctions.is_to_ask[i] = _is_to_ask(s, s.driving.awake[i])


@subroutine
def grant_requests(s: State) -> bool:
    """Returns False, with requests still queued, if the occupancies are about to run out."""
    while s.heap_size:
        s.junctions.is_granting = spare_occupancies(s) < 2 * LONGEST_CHAIN
        if s.junctions.is_granting:
            return False
        v = s.demand.trip_states[pop(s)].vehicle
        car = s.vehicles[v]
        car.request.is_asking = False
        line = car.last
        _answer(s, v, answer_request(s, v))
        if car.request.answer == Answer.GRANTED:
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
    """Give up the claims that the vehicle can still stop for; it will ask for them again. Once in
    a cluster it keeps its way out, unless a light or an incident stops it."""
    car = s.vehicles[v]
    car.request.must_recheck = False
    p = car.here
    while s.occupancies[p].onward:
        occupancy = s.occupancies[p]
        segment = s.model.segments[occupancy.segment]
        if not segment.is_connector:
            is_shut = must_stop(s.segments[occupancy.exit].colour)
            if not can_stop(s.driving.speed[v], line_of(s, occupancy) - s.driving.x[v]):
                car.request.must_recheck |= is_shut  # something may yet slow it enough to stop
            elif is_shut or car.is_held or may_give_back(s, p):
                revoke_from(s, p)
                return
        p = occupancy.onward


@kernel
def _answer(s: State, v: int, answer: Answer) -> None:
    car = s.vehicles[v]
    if not waits_for_traffic(car.request.answer):
        car.request.asked = s.tick
    car.request.answer = answer


@kernel
def _consider(s: State, v: int) -> None:
    if not s.vehicles[v].request.is_asking and _is_to_ask(s, v):
        _ask(s, v)


@kernel
def _is_to_ask(s: State, v: int) -> bool:
    """Whether the vehicle is first in line, and near enough. If not, it has its answer."""
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    distance, c = line_of(s, last) - s.driving.x[v], last.segment
    if not s.model.segments[c].is_connector:
        c = last.exit
        if c < 0 or not is_clear_from(s, last.ahead):
            car.request.answer = Answer.GRANTED
            return False
        if distance > reach(s, v, max(s.driving.speed[v], car.desired)):
            car.request.answer = Answer.GRANTED
            return False
        if must_stop(s.segments[c].colour):
            car.request.answer = Answer.LIGHT
            return False
        is_blocked = front(s, last) <= s.segments[last.segment].blocked_at < FAR
        if is_blocked or car.is_held or s.tick < car.lane_change.courtesy_until:
            _answer(s, v, Answer.BLOCKED)
            return False
    if waits_for_traffic(car.request.answer) or distance <= asking_distance(s, v):
        return True
    car.request.answer = Answer.GRANTED
    return False


@kernel
def _ask(s: State, v: int) -> None:
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    c = last.segment if s.model.segments[last.segment].is_connector else last.exit
    arrival = car.request.asked if waits_for_traffic(car.request.answer) else s.tick
    if not can_stop(s.driving.speed[v], line_of(s, last) - s.driving.x[v]):
        arrival = 0  # as one that has just departed at speed
    car.request.is_asking = True
    push(s, (s.segments[c].colour != Colour.GO) << 30 | arrival, car.trip)
