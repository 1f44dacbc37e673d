"""Keeps each segment's ordered list of occupancies, and wakes whoever a change to it concerns."""

from trafficgym.core.demand.state import ARRIVE, SHADOW, LanePlan
from trafficgym.core.model import NEVER
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel

QUEUE_SLACK = 0.3  # m by which a settled gap exceeds the minimum


@kernel
def wake(s: State, v: int) -> None:
    """Have a vehicle look around before it next moves."""
    car = s.vehicles[v]
    if v != 0 and car.listed == 0:
        s.driving.awake[s.driving.awake_count] = v
        s.driving.awake_count += 1
        car.listed = s.driving.awake_count


@kernel
def wake_behind(s: State, p: int) -> None:
    wake(s, s.occupancies[s.occupancies[p].behind].vehicle)


@kernel
def front(s: State, occupancy: Occupancy) -> float:
    """The position of its vehicle's front along the occupancy's segment; negative before it."""
    return s.driving.x[occupancy.vehicle] - occupancy.origin


@kernel
def rear(s: State, occupancy: Occupancy) -> float:
    return front(s, occupancy) - s.vehicles[occupancy.vehicle].length


@kernel
def line_of(s: State, last: Occupancy) -> float:
    """The odometer reading at which a vehicle's claims end."""
    return last.origin + last.stop_line


@kernel
def end_of(s: State, occupancy: Occupancy) -> float:
    """The odometer reading that a vehicle's rear must pass to be free of a segment."""
    return occupancy.origin + s.model.segments[occupancy.segment].clear


@kernel
def stop_line_for(s: State, v: int, segment: int) -> float:
    row = s.model.segments[segment]
    return row.long_stop_line if s.vehicles[v].size else row.stop_line


@kernel
def space(s: State, v: int) -> float:
    """The length of queue that a vehicle takes."""
    return s.vehicles[v].length + s.driving.min_gap[v] + QUEUE_SLACK


@kernel
def space_cm(s: State, v: int) -> int:
    return int(space(s, v) * 100.0)


@kernel
def lane_plan(s: State, leg: int, lane: int) -> LanePlan:
    return s.routing.lane_plans[s.routing.legs[leg].first_plan + s.model.segments[lane].index]


@kernel
def ends_at_stop(s: State, leg: int) -> bool:
    return s.routing.legs[leg].stop != 0 and s.routing.legs[leg].remaining == 0


@kernel
def spare_occupancies(s: State) -> int:
    return len(s.occupancies) - s.occupancies_used + s.released_count


@kernel
def occupy(s: State, v: int, segment: int, origin: float, leg: int, behind: int) -> int:
    """Put a vehicle on a segment's list: just ahead of `behind`, or last if that is 0."""
    if s.released_count:
        s.released_count -= 1
        p = s.released[s.released_count]
    else:
        p = s.occupancies_used
        s.occupancies_used += 1
    occupancy, segment_state = s.occupancies[p], s.segments[segment]
    occupancy.vehicle, occupancy.segment, occupancy.origin, occupancy.leg = v, segment, origin, leg
    occupancy.stop_line = stop_line_for(s, v, segment)
    occupancy.onward = occupancy.previous = 0
    occupancy.is_contested = False
    occupancy.behind = behind
    if behind:
        occupancy.ahead = s.occupancies[behind].ahead
        s.occupancies[behind].ahead = p
        wake_behind(s, p)
    else:
        occupancy.ahead = segment_state.tail
        segment_state.tail = p
    if occupancy.ahead:
        s.occupancies[occupancy.ahead].behind = p
    else:
        segment_state.head = p
    segment_state.load += space_cm(s, v)
    if leg >= 0 and not s.model.segments[segment].is_connector:
        occupancy.exit = lane_plan(s, leg, segment).exit
    return p


@kernel
def extend(s: State, v: int, segment: int, leg: int) -> int:
    """Add the next segment of a vehicle's way to its occupancies."""
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    p = occupy(s, v, segment, last.origin + s.model.segments[last.segment].length, leg, 0)
    last.onward, s.occupancies[p].previous = p, car.last
    car.last = p
    return p


@kernel
def list_claim(s: State, p: int, late_ticket: int) -> None:
    """Enter an occupancy on a connector among its junction's claims, with the current ticket."""
    occupancy = s.occupancies[p]
    connector = s.model.segments[occupancy.segment]
    size = s.vehicles[occupancy.vehicle].size
    occupancy.ticket = s.junctions.tickets
    occupancy.late_ticket = late_ticket
    occupancy.since = s.tick
    occupancy.row = connector.row + size * connector.row_step
    occupancy.column = connector.column + size
    occupancy.next_claim = s.junctions.claims[connector.junction]
    occupancy.is_contested = occupancy.next_claim != 0
    s.junctions.claims[connector.junction] = p
    if late_ticket == NEVER:
        s.segments[connector.target].reserved += space_cm(s, occupancy.vehicle)


@kernel
def _unlist_claim(s: State, p: int) -> None:
    occupancy = s.occupancies[p]
    connector = s.model.segments[occupancy.segment]
    before = s.junctions.claims[connector.junction]
    if before == p:
        s.junctions.claims[connector.junction] = occupancy.next_claim
    else:
        while s.occupancies[before].next_claim != p:
            before = s.occupancies[before].next_claim
        s.occupancies[before].next_claim = occupancy.next_claim
    if occupancy.late_ticket == NEVER:
        s.segments[connector.target].reserved -= space_cm(s, occupancy.vehicle)


@kernel
def release(s: State, p: int) -> None:
    """Take an occupancy off its segment's list. The caller mends the vehicle's own chain."""
    occupancy = s.occupancies[p]
    segment_state = s.segments[occupancy.segment]
    if s.model.segments[occupancy.segment].is_connector:
        _unlist_claim(s, p)
    if occupancy.behind:
        s.occupancies[occupancy.behind].ahead = occupancy.ahead
        wake_behind(s, p)
    else:
        segment_state.tail = occupancy.ahead
    if occupancy.ahead:
        s.occupancies[occupancy.ahead].behind = occupancy.behind
    else:
        segment_state.head = occupancy.behind
    segment_state.load -= space_cm(s, occupancy.vehicle)
    occupancy.segment = -1
    s.released[s.released_count] = p
    s.released_count += 1


@kernel
def drop_onward(s: State, p: int) -> None:
    """Give up all that the vehicle has claimed beyond an occupancy."""
    occupancy = s.occupancies[p]
    q = occupancy.onward
    while q:
        onward = s.occupancies[q].onward
        release(s, q)
        q = onward
    occupancy.onward = 0
    s.vehicles[occupancy.vehicle].last = p
    wake(s, occupancy.vehicle)


@kernel
def revoke_from(s: State, p: int) -> None:
    """Take back the junction at a lane's end from one occupancy and from all behind it: on every
    lane, those with a claim are ahead of those without."""
    while p:
        occupancy = s.occupancies[p]
        if occupancy.onward:
            drop_onward(s, p)
            if (
                front(s, occupancy) < 0.0
            ):  # it may have been let into the last junction on that account
                s.vehicles[occupancy.vehicle].request.must_recheck = True
        elif needs_exit(occupancy):
            wake(s, occupancy.vehicle)
            return
        p = occupancy.behind


@kernel
def needs_exit(occupancy: Occupancy) -> bool:
    """Whether an occupancy on a lane has yet to get past the line."""
    return occupancy.onward == 0 and occupancy.exit != ARRIVE and occupancy.exit != SHADOW


@kernel
def next_in_line(s: State, p: int) -> int:
    """The first occupancy, from `p` back, that needs the line."""
    while p != 0 and not needs_exit(s.occupancies[p]):
        p = s.occupancies[p].behind
    return p


@kernel
def is_clear_from(s: State, p: int) -> bool:
    """Whether no occupancy, from `p` forward, still needs the line."""
    while p != 0 and s.occupancies[p].onward == 0:
        if needs_exit(s.occupancies[p]):
            return False
        p = s.occupancies[p].ahead
    return True


@kernel
def find_follower(s: State, lane: int, position: float, hint: int) -> int:
    """The first occupancy on a lane whose front is behind a position, searching from a hint."""
    p = hint if hint != 0 and s.occupancies[hint].segment == lane else s.segments[lane].tail
    while p != 0 and front(s, s.occupancies[p]) >= position:
        p = s.occupancies[p].behind
    while (
        p != 0
        and s.occupancies[p].ahead != 0
        and front(s, s.occupancies[s.occupancies[p].ahead]) < position
    ):
        p = s.occupancies[p].ahead
    return p
