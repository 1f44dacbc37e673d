"""Every few seconds, finds vehicles that are stuck: frees those it can, and reports gridlock.

Who waits for whom is a graph of *members*: a vehicle's index, or -1 - a lane for the queued vehicles on it.
"""

from trafficgym.core.driving.idm import ticks_in
from trafficgym.core.driving.merging import leader_before
from trafficgym.core.junctions.claims import claim_ahead
from trafficgym.core.meso.queues import is_meso, lane_for, spills_back
from trafficgym.core.occupancy import find_follower, front, lane_plan, rear, space, wake
from trafficgym.core.state import BLOCKED, GAP, NO_EXIT, State
from trafficgym.jit import kernel, subroutine

PERIOD = 10  # s
SEARCH_EVERY = 3  # checks
GIVING_UP = 60  # s of standing in a ring, after which a driver leaves by the wrong lane
GRIDLOCK = 300  # s
CLOSE = 3.0  # m beyond its minimum gap, within which a leader is what holds a vehicle


@kernel
def check_for_gridlock(s: State) -> None:
    stuck, tick, long_ago = 0, s.tick, s.tick - ticks_in(s, GIVING_UP)
    for v in range(s.count + 1):
        since = s.still_since[v]
        since += (tick - since) * (s.x[v] != s.still_at[v])
        s.still_at[v], s.still_since[v] = s.x[v], since
        stuck += since <= long_ago
    s.gridlock_checks += 1
    if (
        stuck > 2 or s.queued_count > 0
    ) and s.gridlock_checks % SEARCH_EVERY == 0:  # index 0 never moves
        _find_rings(s)


@kernel
def _is_queueing(s: State, v: int) -> bool:
    return s.x[s.leader[v]] + s.offset[v] - s.x[v] < s.min_gap[v] + CLOSE


@subroutine
def blocker(s: State, v: int) -> int:
    """The member that has to move before a standing one can, whatever the lights show; or 0."""
    if v < 0:
        return _blocker_of_queue(s, -1 - v)
    car, leader = s.vehicles[v], s.leader[v]
    if _is_queueing(s, v):
        return leader
    foe = _claim_in_the_way(s, v)
    if foe:
        return foe
    if s.tick < car.courtesy_until:
        return s.trip_states[car.courtesy].vehicle
    if (car.answer == GAP or car.answer == BLOCKED) and car.waits_for >= 0:
        return s.trip_states[car.waits_for].vehicle
    last = s.occupancies[car.last]
    if s.model.segments[last.segment].is_connector:
        return leader
    if last.exit == NO_EXIT:
        return _vehicle_beside(s, v)
    if last.exit < 0:
        return leader
    return _exit_tail(s, v)


@kernel
def _blocker_of_queue(s: State, lane: int) -> int:
    if not is_meso(s, lane):
        return s.occupancies[s.segments[lane].tail].vehicle
    t = s.queues[lane].head
    c = s.queued[t].exit
    return _queue_in_the_way(s, c, s.trip_states[t].leg, s.queued[t].space) if c >= 0 else 0


@kernel
def _queue_in_the_way(s: State, c: int, leg: int, needed: float) -> int:
    lane = lane_for(s, leg + 1, s.model.segments[c].target)
    return -1 - lane if spills_back(s, lane, needed) else 0


@kernel
def _claim_in_the_way(s: State, v: int) -> int:
    p, q = claim_ahead(s, s.vehicles[v].rear, 0)
    while p:
        occupancy, other = s.occupancies[p], s.occupancies[q]
        conflict = s.model.conflicts[occupancy.row + other.column]
        limit = max(conflict.enter, rear(s, other) - conflict.lag - s.min_gap[v])
        if limit - front(s, occupancy) < CLOSE:
            return other.vehicle
        p, q = claim_ahead(s, p, q)
    return 0


@kernel
def _vehicle_beside(s: State, v: int) -> int:
    last = s.occupancies[s.vehicles[v].last]
    shift = lane_plan(s, last.leg, last.segment).shift
    if shift == 0:
        return 0
    lane = last.segment + (1 if shift > 0 else -1)
    follower = find_follower(s, lane, rear(s, last) - s.min_gap[v], 0)
    beside = s.occupancies[leader_before(s, lane, follower)]
    other = s.vehicles[beside.vehicle]
    is_helping = other.courtesy == s.vehicles[v].trip and s.tick < other.courtesy_until
    return s.occupancies[beside.ahead].vehicle if is_helping else beside.vehicle


@kernel
def _exit_tail(s: State, v: int) -> int:
    """The last vehicle just beyond the junction ahead, or beyond a chain of short roads."""
    last = s.occupancies[s.vehicles[v].last]
    c, leg, distance = last.exit, last.leg, 0.0
    while c >= 0 and distance < 3.0 * s.model.longest:
        lane = s.model.segments[c].target
        if is_meso(s, lane) and _queue_in_the_way(s, c, leg, space(s, v)):
            return _queue_in_the_way(s, c, leg, space(s, v))
        tail = s.occupancies[s.segments[lane].tail]
        if tail.vehicle:
            return tail.vehicle if distance + rear(s, tail) < 3.0 * s.model.longest else 0
        leg += 1
        c = lane_plan(s, leg, lane).exit
        distance += s.model.segments[lane].length + (s.model.segments[c].length if c >= 0 else 0.0)
    return 0


@kernel
def _standing_since(s: State, v: int) -> int:
    if v > 0:
        return s.still_since[v]
    queue = s.queues[-1 - v]
    return int(max(s.queued[queue.head].ready, queue.free_at)) if queue.count else s.tick


@kernel
def _trip_of(s: State, v: int) -> int:
    return s.vehicles[v].trip if v > 0 else s.queues[-1 - v].head


@kernel
def _last_visit(s: State, v: int) -> int:
    return s.vehicles[v].visit if v > 0 else s.queues[-1 - v].visit


@kernel
def _find_rings(s: State) -> None:
    """Follows who waits for whom. Each member is visited once."""
    before, long_ago = s.visits, s.tick - ticks_in(s, GIVING_UP)
    for start in range(-len(s.queues), s.count + 1):
        s.visits += 1
        v = start
        while v != 0 and _standing_since(s, v) <= long_ago and _last_visit(s, v) <= before:
            if v > 0:
                s.vehicles[v].visit = s.visits
            else:
                s.queues[-1 - v].visit = s.visits
            v = blocker(s, v)
            if v != 0 and _last_visit(s, v) == s.visits:
                _judge_ring(s, v)


@kernel
def _judge_ring(s: State, start: int) -> None:
    youngest, first, v = 0, start, start
    while True:
        since, onward = _standing_since(s, v), blocker(s, v)
        youngest = max(youngest, since)
        if (since, _trip_of(s, v)) < (_standing_since(s, first), _trip_of(s, first)):
            first = v
        if v > 0:
            _give_up_lane_change(s, v, onward)
        v = onward
        if v == start:
            break
    if s.gridlock_tick == 0 and s.tick - youngest >= ticks_in(s, GRIDLOCK):
        s.gridlock_tick, v = youngest, first
        while s.ring_size == 0 or v != first:
            s.ring[s.ring_size] = _trip_of(s, v)
            s.ring_segments[s.ring_size] = (
                s.occupancies[s.vehicles[v].here].segment if v > 0 else -1 - v
            )
            s.ring_size += 1
            v = blocker(s, v)


@kernel
def _give_up_lane_change(s: State, v: int, held_by: int) -> None:
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    if not s.model.segments[here.segment].is_connector and here.exit == NO_EXIT:
        if here.ahead == 0 or held_by != s.leader[v]:
            car.is_lost, car.route_tick = True, s.tick
            wake(s, v)
