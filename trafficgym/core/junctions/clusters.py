"""Keeps a cluster of junctions, joined by short lanes, from locking.

A vehicle in a cluster *waits for* another if that one is ahead of it on a short lane of its way
out, or may come to rest across a connector of it. The invariant is that no grant, departure or lane
change closes a ring of this relation. Without a ring, some vehicle waits for nobody, and can leave
as soon as its lights and gaps allow, and so all can in turn. The relation errs on the safe side, so
it may show a ring for a moment among vehicles that are still moving.
"""

from trafficgym.core.demand.state import NO_EXIT
from trafficgym.core.junctions.claims import goes_first, has_stalled, may_rest_in, row_of
from trafficgym.core.model import Conflict, ConflictKind, Segment, cuts_across
from trafficgym.core.occupancy import front, lane_plan, needs_exit, rear
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import entry, kernel, subroutine

LONGEST_WAY = 32  # junctions that are followed


@kernel
def _lane_to_leave_by(s: State, leg: int, lane: int) -> int:
    plan = lane_plan(s, leg, lane)
    return lane + plan.shift if plan.exit == NO_EXIT else lane


@subroutine
def ring_through(s: State, v: int) -> int:
    """The vehicle that `v` waits for, in a ring of those who wait for each other; or 0."""
    search = s.gridlock
    _begin(s)
    _reach_from(s, v, -1)
    for first in range(search.reached_count - 1, -1, -1):
        other = search.reached[first]
        while search.reached_count > first:
            _reach_from(s, _next(s), -1)
            if search.visit[v] == search.visits:
                return other
    return 0


@kernel
def may_join(s: State, v: int, leg: int, lane: int, follower: int, sticks_out: bool) -> bool:
    """Whether a vehicle may depart on a lane, or change to it, ahead of `follower`. If it
    `sticks_out`, its tail will lie in the junction before."""
    if not s.model.segments[lane].is_in_cluster:
        return True
    if follower != 0 and not may_give_back(s, follower):
        return False
    return not _is_needed(s, v, leg, lane, s.model.segments[lane].upstream if sticks_out else lane)


@subroutine
def _is_needed(s: State, v: int, leg: int, lane: int, wanted: int) -> bool:
    """Whether anyone that a vehicle on a lane would wait for needs the segment `wanted`."""
    _begin(s)
    _reach_beyond(s, v, lane_plan(s, leg, _lane_to_leave_by(s, leg, lane)).exit, leg + 1, -1)
    w = _next(s)
    while w:
        if _reach_from(s, w, wanted):
            return True
        w = _next(s)
    return False


@subroutine
def may_give_back(s: State, p: int) -> bool:
    """Whether the vehicles on a lane, from `p` back, could do without their claims beyond it."""
    if not s.model.segments[s.occupancies[p].segment].is_in_cluster:
        return True
    while p != 0 and not needs_exit(s.occupancies[p]):
        occupancy = s.occupancies[p]
        car = s.vehicles[occupancy.vehicle]
        onward, last = occupancy.onward, car.last
        if onward:
            occupancy.onward, car.last = 0, p  # for the time of the search
            other = ring_through(s, occupancy.vehicle)
            occupancy.onward, car.last = onward, last
            if other:
                return False
        p = occupancy.behind
    return True


@kernel
def _begin(s: State) -> None:
    s.gridlock.visits += 1
    s.gridlock.reached_count = 0


@kernel
def _reach(s: State, v: int, other: int) -> None:
    search = s.gridlock
    if other != 0 and other != v and search.visit[other] != search.visits:
        search.visit[other], search.reached[search.reached_count] = search.visits, other
        search.reached_count += 1


@kernel
def _next(s: State) -> int:
    if s.gridlock.reached_count == 0:
        return 0
    s.gridlock.reached_count -= 1
    return s.gridlock.reached[s.gridlock.reached_count]


@subroutine
def _reach_from(s: State, v: int, wanted: int) -> bool:
    """Reach all whom `v` waits for. Returns whether its way is barred by `wanted`, a segment."""
    car = s.vehicles[v]
    p = car.rear
    while p:
        mine = s.occupancies[p]
        if mine.onward != 0 or s.model.segments[mine.segment].is_in_cluster:
            _reach(s, v, s.occupancies[mine.ahead].vehicle)
        if s.model.segments[mine.segment].is_connector:
            _reach_at_claim(s, mine, _may_lose(s, mine))
        p = mine.onward
    last = s.occupancies[car.last]
    if s.model.segments[last.segment].is_connector:
        return _reach_beyond(s, v, last.segment, last.leg, wanted)
    if not s.model.segments[last.segment].is_in_cluster:
        return False
    lane = _lane_to_leave_by(s, last.leg, last.segment)
    if lane != last.segment:
        _reach(s, v, s.occupancies[s.segments[lane].head].vehicle)
    return _reach_beyond(s, v, lane_plan(s, last.leg, lane).exit, last.leg + 1, wanted)


@kernel
def _may_lose(s: State, claim: Occupancy) -> bool:
    """While the vehicle is inside the cluster."""
    before = s.occupancies[claim.previous]
    return front(s, claim) < 0.0 and s.model.segments[before.segment].is_in_cluster


@kernel
def _reach_at_claim(s: State, mine: Occupancy, may_lose_it: bool) -> None:
    """A claim that is given back, as at yellow, comes after all that cross it."""
    q = s.junctions.claims[s.model.segments[mine.segment].junction]
    while q:
        other = s.occupancies[q]
        conflict = s.model.conflicts[mine.row + other.column]
        crosses = may_lose_it and conflict.kind == ConflictKind.CROSS
        if (crosses or goes_first(s, other, mine, conflict)) and _may_hold_up(s, other, conflict):
            _reach(s, mine.vehicle, other.vehicle)
        q = other.next_claim


@subroutine
def _reach_beyond(s: State, v: int, c: int, leg: int, wanted: int) -> bool:
    """Follow a way out that is not claimed yet, from a connector onto the road of `leg`."""
    for onward in range(leg, leg + LONGEST_WAY):
        if c < 0:
            break
        connector = s.model.segments[c]
        q = s.junctions.claims[connector.junction]
        while q:
            other = s.occupancies[q]
            conflict = s.model.conflicts[row_of(s, v, connector) + other.column]
            if cuts_across(conflict.kind) and _may_hold_up(s, other, conflict):
                _reach(s, v, other.vehicle)
            q = other.next_claim
        lane = connector.target
        if wanted >= 0 and _is_barred(s, v, connector, wanted):
            return True
        if not s.model.segments[lane].is_in_cluster:
            break
        _reach(s, v, _last_ahead(s, v, lane))
        c = lane_plan(s, onward, _lane_to_leave_by(s, onward, lane)).exit
    return False


@kernel
def _may_hold_up(s: State, claim: Occupancy, conflict: Conflict) -> bool:
    is_stuck = has_stalled(s, claim) and rear(s, claim) <= conflict.leave
    return is_stuck or may_rest_in(s, claim, conflict)


@kernel
def _last_ahead(s: State, v: int, lane: int) -> int:
    """The vehicle that `v` would follow on a lane."""
    p, last = s.segments[lane].head, 0
    while p != 0 and s.occupancies[p].vehicle != v:
        p, last = s.occupancies[p].behind, s.occupancies[p].vehicle
    return last


@kernel
def _is_barred(s: State, v: int, connector: Segment, segment: int) -> bool:
    """By a vehicle that stands on a lane, or on a connector and the lane beyond it."""
    other = s.model.segments[segment]
    if not other.is_connector:
        return connector.target == segment
    if other.junction != connector.junction:
        return False
    kind = s.model.conflicts[row_of(s, v, connector) + other.column].kind
    return cuts_across(kind) or other.target == connector.target


@entry
def vehicle_in_a_ring(s: State, ticks: int) -> int:
    """One that has stood for so long in a cluster, and waits for itself; or 0."""
    for v in range(1, s.count + 1):
        last = s.model.segments[s.occupancies[s.vehicles[v].last].segment]
        has_stood = s.tick - s.gridlock.still_since[v] >= ticks
        if has_stood and last.is_in_cluster and ring_through(s, v):
            return v
    return 0
