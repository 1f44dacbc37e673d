"""Every few seconds, finds vehicles that are stuck: frees those it can, and reports gridlock.

Who waits for whom is a graph of *members*: a vehicle's index, or -1 - a lane for its queue.
"""

from trafficgym.core.demand.state import NO_EXIT
from trafficgym.core.driving.idm import ticks_in
from trafficgym.core.driving.merging import leader_before
from trafficgym.core.junctions.claims import CLOSE, claim_in_the_way
from trafficgym.core.junctions.state import Answer
from trafficgym.core.meso.queues import is_meso, spilling_lane
from trafficgym.core.occupancy import find_follower, lane_plan, rear, space, wake
from trafficgym.core.state import State
from trafficgym.jit import entry, kernel, subroutine

PERIOD = 10  # s
SEARCH_EVERY = 3  # checks
GIVING_UP = 60  # s of standing in a ring, after which a driver leaves by the wrong lane
GRIDLOCK = 300  # s


@kernel
def check_for_gridlock(s: State) -> None:
    if s.tick < s.gridlock.next_check:
        return
    s.gridlock.next_check += ticks_in(s, PERIOD)
    stuck, tick, long_ago = 0, s.tick, s.tick - ticks_in(s, GIVING_UP)
    for v in range(s.count + 1):
        since = s.gridlock.still_since[v]
        since += (tick - since) * (s.driving.x[v] != s.gridlock.still_at[v])
        s.gridlock.still_at[v], s.gridlock.still_since[v] = s.driving.x[v], since
        stuck += since <= long_ago
    s.gridlock.checks += 1
    is_stuck = stuck > 2 or s.meso.count > 0  # vehicle 0 never moves
    if is_stuck and s.gridlock.checks % SEARCH_EVERY == 0:
        _find_rings(s)


@kernel
def _is_queueing(s: State, v: int) -> bool:
    return (
        s.driving.x[s.driving.leader[v]] + s.driving.offset[v] - s.driving.x[v]
        < s.driving.min_gap[v] + CLOSE
    )


@subroutine
def blocker(s: State, v: int) -> int:
    """The member that has to move before a standing one can, whatever the lights show; or 0."""
    if v < 0:
        return _blocker_of_queue(s, -1 - v)
    car, leader = s.vehicles[v], s.driving.leader[v]
    if _is_queueing(s, v):
        return leader
    foe = claim_in_the_way(s, v)
    if foe:
        return foe
    if s.tick < car.lane_change.courtesy_until:
        return s.demand.trip_states[car.lane_change.courtesy].vehicle
    if s.tick < car.lane_change.follows_until:
        return s.demand.trip_states[car.lane_change.follows].vehicle
    if (
        car.request.answer == Answer.GAP or car.request.answer == Answer.BLOCKED
    ) and car.request.waits_for >= 0:
        return s.demand.trip_states[car.request.waits_for].vehicle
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
    t = s.meso.queues[lane].head
    first, leg = s.meso.vehicles[t], s.demand.trip_states[t].leg
    return -1 - spilling_lane(s, first.exit, leg + 1, first.space) if first.exit >= 0 else 0


@kernel
def _vehicle_beside(s: State, v: int) -> int:
    last = s.occupancies[s.vehicles[v].last]
    shift = lane_plan(s, last.leg, last.segment).shift
    if shift == 0:
        return 0
    lane = last.segment + (1 if shift > 0 else -1)
    follower = find_follower(s, lane, rear(s, last) - s.driving.min_gap[v], 0)
    beside = s.occupancies[leader_before(s, lane, follower)]
    other = s.vehicles[beside.vehicle]
    is_helping = (
        other.lane_change.courtesy == s.vehicles[v].trip
        and s.tick < other.lane_change.courtesy_until
    )
    return s.occupancies[beside.ahead].vehicle if is_helping else beside.vehicle


@kernel
def _exit_tail(s: State, v: int) -> int:
    """The last vehicle just beyond the junction ahead, or beyond a chain of short roads."""
    last = s.occupancies[s.vehicles[v].last]
    c, leg, distance = last.exit, last.leg, 0.0
    while c >= 0 and distance < 3.0 * s.model.longest:
        lane = s.model.segments[c].target
        full = spilling_lane(s, c, leg + 1, space(s, v)) if is_meso(s, lane) else -1
        if full >= 0:
            return -1 - full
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
        return s.gridlock.still_since[v]
    queue = s.meso.queues[-1 - v]
    return int(max(s.meso.vehicles[queue.head].ready, queue.free_at)) if queue.count else s.tick


@kernel
def _trip_of(s: State, v: int) -> int:
    return s.vehicles[v].trip if v > 0 else s.meso.queues[-1 - v].head


@kernel
def _last_visit(s: State, v: int) -> int:
    return s.gridlock.visit[v] if v > 0 else s.meso.queues[-1 - v].visit


@kernel
def _find_rings(s: State) -> None:
    """Follows who waits for whom. Each member is visited once."""
    before, long_ago = s.gridlock.visits, s.tick - ticks_in(s, GIVING_UP)
    for start in range(-len(s.meso.queues), s.count + 1):
        s.gridlock.visits += 1
        v = start
        while v != 0 and _standing_since(s, v) <= long_ago and _last_visit(s, v) <= before:
            if v > 0:
                s.gridlock.visit[v] = s.gridlock.visits
            else:
                s.meso.queues[-1 - v].visit = s.gridlock.visits
            v = blocker(s, v)
            if v != 0 and _last_visit(s, v) == s.gridlock.visits:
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
    if s.gridlock.since == 0 and s.tick - youngest >= ticks_in(s, GRIDLOCK):
        s.gridlock.since, v = youngest, first
        while s.gridlock.ring_size == 0 or v != first:
            s.gridlock.ring[s.gridlock.ring_size] = _trip_of(s, v)
            s.gridlock.ring_segments[s.gridlock.ring_size] = (
                s.occupancies[s.vehicles[v].here].segment if v > 0 else -1 - v
            )
            s.gridlock.ring_size += 1
            v = blocker(s, v)


@kernel
def _give_up_lane_change(s: State, v: int, held_by: int) -> None:
    car = s.vehicles[v]
    here = s.occupancies[car.here]
    if not s.model.segments[here.segment].is_connector and here.exit == NO_EXIT:
        if here.ahead == 0 or held_by != s.driving.leader[v]:
            car.rerouting.is_lost, car.rerouting.tick = True, s.tick
            wake(s, v)


@entry
def blocker_of(s: State, v: int) -> int:
    return blocker(s, v)
