"""Keeps each segment's ordered list of places, and wakes whoever a change to it concerns."""

from trafficgym.core.model import NEVER
from trafficgym.core.state import ARRIVE, SHADOW, Place, State, Step
from trafficgym.jit import kernel

QUEUE_SLACK = 0.3  # m by which a settled gap exceeds the minimum


@kernel
def wake(s: State, v: int) -> None:
    """Have a vehicle look around before it next moves."""
    car = s.vehicles[v]
    if v != 0 and car.listed == 0:
        s.awake[s.awake_count] = v
        s.awake_count += 1
        car.listed = s.awake_count


@kernel
def wake_behind(s: State, p: int) -> None:
    wake(s, s.places[s.places[p].behind].vehicle)


@kernel
def front(s: State, place: Place) -> float:
    """The position of its vehicle's front along the place's segment; negative before it."""
    return s.x[place.vehicle] - place.origin


@kernel
def rear(s: State, place: Place) -> float:
    return front(s, place) - s.vehicles[place.vehicle].length


@kernel
def line_of(s: State, last: Place) -> float:
    """The odometer reading at which a vehicle's claims end."""
    return last.origin + last.hold


@kernel
def hold_for(s: State, v: int, segment: int) -> float:
    row = s.model.segments[segment]
    return row.long_hold if s.vehicles[v].size else row.hold


@kernel
def space(s: State, v: int) -> float:
    """The length of queue that a vehicle takes."""
    return s.vehicles[v].length + s.min_gap[v] + QUEUE_SLACK


@kernel
def space_cm(s: State, v: int) -> int:
    return int(space(s, v) * 100.0)


@kernel
def step_of(s: State, leg: int, lane: int) -> Step:
    return s.steps[s.legs[leg].first_step + s.model.segments[lane].index]


@kernel
def take_place(s: State, v: int, segment: int, origin: float, leg: int, behind: int) -> int:
    """Put a vehicle on a segment's list, just ahead of the place `behind`, or last if that is 0."""
    p = s.free_place
    if p:
        s.free_place = s.places[p].onward
    else:
        p = s.places_used
        s.places_used += 1
    s.spare_places -= 1
    place, live = s.places[p], s.live[segment]
    place.vehicle, place.segment, place.origin, place.leg = v, segment, origin, leg
    place.hold = hold_for(s, v, segment)
    place.onward = place.previous = 0
    place.is_contested = False
    place.behind = behind
    if behind:
        place.ahead = s.places[behind].ahead
        s.places[behind].ahead = p
        wake_behind(s, p)
    else:
        place.ahead = live.tail
        live.tail = p
    if place.ahead:
        s.places[place.ahead].behind = p
    else:
        live.head = p
    live.load += space_cm(s, v)
    if leg >= 0 and not s.model.segments[segment].is_connector:
        place.exit = step_of(s, leg, segment).exit
    return p


@kernel
def extend(s: State, v: int, segment: int, leg: int) -> int:
    """Add the next segment of a vehicle's way to its places."""
    car = s.vehicles[v]
    last = s.places[car.last]
    p = take_place(s, v, segment, last.origin + s.model.segments[last.segment].length, leg, 0)
    last.onward, s.places[p].previous = p, car.last
    car.last = p
    return p


@kernel
def list_claim(s: State, p: int, late_ticket: int) -> None:
    """Enter a place on a connector among its junction's claims, with the current ticket."""
    place = s.places[p]
    connector = s.model.segments[place.segment]
    size = s.vehicles[place.vehicle].size
    place.ticket, place.late_ticket, place.since = s.tickets, late_ticket, s.tick
    place.row, place.column = connector.row + size * connector.row_step, connector.column + size
    place.next_claim = s.claims[connector.junction]
    place.is_contested = place.next_claim != 0
    s.claims[connector.junction] = p
    if late_ticket == NEVER:
        s.live[connector.target].booked += space_cm(s, place.vehicle)


@kernel
def _unlist_claim(s: State, p: int) -> None:
    place = s.places[p]
    connector = s.model.segments[place.segment]
    before = s.claims[connector.junction]
    if before == p:
        s.claims[connector.junction] = place.next_claim
    else:
        while s.places[before].next_claim != p:
            before = s.places[before].next_claim
        s.places[before].next_claim = place.next_claim
    if place.late_ticket == NEVER:
        s.live[connector.target].booked -= space_cm(s, place.vehicle)


@kernel
def release(s: State, p: int) -> None:
    """Take a place off its segment's list. The caller mends the vehicle's own chain."""
    place = s.places[p]
    live = s.live[place.segment]
    if s.model.segments[place.segment].is_connector:
        _unlist_claim(s, p)
    if place.behind:
        s.places[place.behind].ahead = place.ahead
        wake_behind(s, p)
    else:
        live.tail = place.ahead
    if place.ahead:
        s.places[place.ahead].behind = place.behind
    else:
        live.head = place.behind
    live.load -= space_cm(s, place.vehicle)
    place.segment = -1
    place.onward = s.free_place
    s.free_place = p
    s.spare_places += 1


@kernel
def drop_onward(s: State, p: int) -> None:
    """Give up all that the vehicle has claimed beyond a place."""
    place = s.places[p]
    q = place.onward
    while q:
        onward = s.places[q].onward
        release(s, q)
        q = onward
    place.onward = 0
    s.vehicles[place.vehicle].last = p
    wake(s, place.vehicle)


@kernel
def revoke_from(s: State, p: int) -> None:
    """Take back the junction at a lane's end from one place and from all behind it: on every
    lane, those with a claim are ahead of those without."""
    while p:
        place = s.places[p]
        if place.onward:
            drop_onward(s, p)
            if front(s, place) < 0.0:  # it may have been let into the last junction on that account
                s.vehicles[place.vehicle].must_recheck = True
        elif needs_exit(place):
            wake(s, place.vehicle)
            return
        p = place.behind


@kernel
def needs_exit(place: Place) -> bool:
    """Whether a place on a lane has yet to get past the line."""
    return place.onward == 0 and place.exit != ARRIVE and place.exit != SHADOW


@kernel
def next_in_line(s: State, p: int) -> int:
    """The first place, from `p` back, that needs the line."""
    while p != 0 and not needs_exit(s.places[p]):
        p = s.places[p].behind
    return p


@kernel
def is_clear_from(s: State, p: int) -> bool:
    """Whether no place, from `p` forward, still needs the line."""
    while p != 0 and s.places[p].onward == 0:
        if needs_exit(s.places[p]):
            return False
        p = s.places[p].ahead
    return True


@kernel
def find_follower(s: State, lane: int, position: float, hint: int) -> int:
    """The first place on a lane whose front is behind a position, searching from a hint."""
    p = hint if hint != 0 and s.places[hint].segment == lane else s.live[lane].tail
    while p != 0 and front(s, s.places[p]) >= position:
        p = s.places[p].behind
    while p != 0 and s.places[p].ahead != 0 and front(s, s.places[s.places[p].ahead]) < position:
        p = s.places[p].ahead
    return p
