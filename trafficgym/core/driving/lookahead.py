"""A vehicle looks along its way, and leaves `drive` a leader, a line and a point at which to wake.

It then sleeps until its odometer reaches that point, its wake tick comes, or a change to a list of
occupancies wakes it. Anything in its way besides the leader and the line is handled here, tick by tick.
"""

from trafficgym.core.driving.idm import EMERGENCY, FIRM, follow, halt, reach, ticks_in
from trafficgym.core.driving.lane_change import change_line
from trafficgym.core.driving.movement import BUMPER
from trafficgym.core.junctions.claims import goes_first
from trafficgym.core.junctions.requests import STALE, asking_distance
from trafficgym.core.measure.totals import cruising_speed, desired_speed
from trafficgym.core.meso.queues import handover
from trafficgym.core.model import DIVERGE, FAR, NEVER, SWING
from trafficgym.core.occupancy import front, is_clear_from, line_of, rear
from trafficgym.core.parallel.sharing import LOOKING, first_part, next_part
from trafficgym.core.state import ARRIVE, GAP, GRANTED, LIGHT, NO_EXIT, Occupancy, State
from trafficgym.jit import kernel


@kernel
def look_around(s: State) -> None:
    start, stop = first_part(s, LOOKING, s.awake_count)
    while start < stop:
        look_some(s, start, stop)
        start, stop = next_part(s)
    s.awake_count = 0


@kernel
def look_some(s: State, start: int, stop: int) -> None:
    for i in range(start, stop):
        v = s.awake[i]
        s.vehicles[v].listed = 0
        _look(s, v)


@kernel
def _look(s: State, v: int) -> None:
    car, x = s.vehicles[v], s.x[v]
    s.leader[v], s.offset[v], s.wake_tick[v] = 0, FAR, NEVER
    s.stop_at[v] = s.max_x[v] = s.max_accel[v] = FAR
    s.firm_decel[v] = min(1.25 * car.decel, EMERGENCY)
    here = s.occupancies[car.here]
    wake_x = here.origin + min(s.model.segments[here.segment].length, handover(s, here.segment))
    if car.rear != car.here:
        hindmost = s.occupancies[car.rear]
        wake_x = min(
            wake_x, hindmost.origin + s.model.segments[hindmost.segment].clear + car.length
        )
    s.wake_x[v] = wake_x
    _set_speed(s, v)
    sight = reach(s, v, max(s.speed[v], car.desired))

    p = car.here
    while p:
        occupancy = s.occupancies[p]
        # One that has not left the segment before is watched there, or as a conflict.
        if occupancy.ahead != 0 and (p == car.here or s.occupancies[occupancy.ahead].previous == 0):
            _mind_vehicle_ahead(s, v, occupancy, sight)
        if s.segments[occupancy.segment].blocked_at < FAR:
            _mind_block(s, v, occupancy)
        p = occupancy.onward
    p = car.rear
    while p:
        occupancy = s.occupancies[p]
        if occupancy.is_contested:
            _mind_claims(s, v, occupancy, sight)
        elif (
            occupancy.onward == car.here and occupancy.ahead != 0
        ):  # it may have turned off another way
            _mind_vehicle_ahead(s, v, occupancy, sight)
        p = occupancy.onward
    _mind_line(s, v, sight)

    if car.shadow:
        if s.occupancies[car.shadow].ahead:
            _mind_vehicle_ahead(s, v, s.occupancies[car.shadow], sight)
        s.wake_tick[v] = min(s.wake_tick[v], car.change_end)
    if s.tick < car.courtesy_until:
        _let_in(s, v)
    if car.last != car.here:
        s.wake_tick[v] = min(s.wake_tick[v], s.tick + ticks_in(s, STALE))
    if car.must_recheck:
        s.wake_tick[v] = 0
    if s.tick < car.command_until:
        s.max_accel[v], s.wake_tick[v] = min(s.max_accel[v], car.command), 0
    if car.is_held:
        s.max_accel[v] = min(s.max_accel[v], -car.decel)
    s.wake_tick[v] = min(s.wake_tick[v], car.route_tick)
    s.wake_x[v] = max(s.wake_x[v], x + 0.01)  # a standing vehicle sleeps


@kernel
def _set_speed(s: State, v: int) -> None:
    """Take up a lower limit ahead in time to brake for it."""
    car = s.vehicles[v]
    target_speed = car.desired
    fastest = max(target_speed, s.speed[v])
    p = s.occupancies[car.here].onward
    while p:
        occupancy = s.occupancies[p]
        slower = desired_speed(s, v, occupancy.segment)
        if slower < target_speed:
            braking = (fastest * fastest - slower * slower) * car.stopping
            start = occupancy.origin - braking - fastest * s.dt
            if s.x[v] >= start:
                target_speed = slower
            else:
                s.wake_x[v] = min(s.wake_x[v], start)
        p = occupancy.onward
    target_speed = cruising_speed(target_speed, car.dawdle)
    s.target_speed[v], s.inverse_speed[v] = target_speed, 1.0 / target_speed


@kernel
def _mind_vehicle_ahead(s: State, v: int, occupancy: Occupancy, sight: float) -> None:
    ahead = s.occupancies[occupancy.ahead]
    if ahead.vehicle == s.leader[v]:
        return
    offset = occupancy.origin - ahead.origin - s.vehicles[ahead.vehicle].length
    apart = s.x[ahead.vehicle] - s.x[v]
    if s.model.segments[occupancy.segment].is_tight:
        offset -= max(0.0, min(_swing(s, ahead), apart + offset - 0.3 - s.speed[v] * s.dt))
    if s.leader[v] == 0:
        s.leader[v], s.offset[v] = ahead.vehicle, offset
    else:
        _keep_behind(s, v, ahead.vehicle, apart + offset, -FAR, sight)


@kernel
def _swing(s: State, occupancy: Occupancy) -> float:
    """How much longer a vehicle is for its follower, in the curve that it is in or has claimed."""
    claim = (
        occupancy
        if s.model.segments[occupancy.segment].is_connector
        else s.occupancies[occupancy.onward]
    )
    return s.model.conflicts[claim.row + claim.column].lag - SWING if claim.vehicle else 0.0


@kernel
def _keep_behind(s: State, v: int, other: int, gap: float, floor: float, sight: float) -> None:
    """Follow another vehicle at `gap`, or stop after `floor` metres, whichever allows more."""
    lead_speed = s.speed[other]
    room = max(gap - BUMPER, floor)
    s.max_x[v] = min(s.max_x[v], s.x[v] + room)
    slack = max(gap + lead_speed * lead_speed * (0.5 / EMERGENCY), floor) - sight
    if slack > 0.0:
        s.wake_x[v] = min(s.wake_x[v], s.x[v] + min(slack, room - 2.0 * s.dt * s.target_speed[v]))
        return
    accel = follow(s, v, gap, lead_speed)
    if floor > gap:
        accel = max(accel, halt(s, v, floor)) if gap > 0.0 else follow(s, v, floor + 1.0, 0.0)
    s.max_accel[v] = min(s.max_accel[v], accel)
    s.wake_tick[v] = 0


@kernel
def _mind_claims(s: State, v: int, occupancy: Occupancy, sight: float) -> None:
    """Let earlier claims through each conflict first."""
    position, contested = front(s, occupancy), False
    q = s.claims[s.model.segments[occupancy.segment].junction]
    while q:
        other = s.occupancies[q]
        q = other.next_claim
        conflict = s.model.conflicts[occupancy.row + other.column]
        if not goes_first(s, other, occupancy, conflict):
            continue
        contested = True
        if conflict.kind == DIVERGE and other.previous != 0:
            continue  # it is still ahead of me in my own lane
        gap = rear(s, other) - conflict.lag - position
        _keep_behind(s, v, other.vehicle, gap, conflict.enter - position, sight)
    occupancy.is_contested = contested


@kernel
def _stop_at(s: State, v: int, line: float) -> None:
    s.stop_at[v] = min(s.stop_at[v], line)
    s.max_x[v] = min(s.max_x[v], line)
    needed = s.speed[v] * s.speed[v] * 0.6 / max(line - s.x[v], 0.1)
    s.firm_decel[v] = min(max(s.firm_decel[v], needed), EMERGENCY)


@kernel
def _mind_block(s: State, v: int, occupancy: Occupancy) -> None:
    distance = s.segments[occupancy.segment].blocked_at - front(s, occupancy)
    if s.speed[v] * s.speed[v] <= 2.0 * EMERGENCY * distance:  # else it was too late to stop
        _stop_at(s, v, s.x[v] + distance)


@kernel
def _mind_line(s: State, v: int, sight: float) -> None:
    """The end of what the vehicle has claimed."""
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    is_lane = not s.model.segments[last.segment].is_connector
    if is_lane and last.exit == ARRIVE:
        return
    line = line_of(s, last)
    s.max_x[v] = min(s.max_x[v], line)
    if is_lane and last.exit == NO_EXIT:
        _stop_at(s, v, change_line(s, v, last))
    elif car.answer != GRANTED:
        _stop_at(s, v, line)
        if car.answer != LIGHT:  # a light wakes whoever waits for it
            s.wake_tick[v] = min(s.wake_tick[v], s.tick + (1 if car.answer == GAP else s.second))
    elif not is_lane or is_clear_from(s, last.ahead):
        halfway = s.x[v] + 0.4 * (line - s.x[v] - asking_distance(s, v))
        s.wake_x[v] = min(s.wake_x[v], max(line - sight, halfway))


@kernel
def _let_in(s: State, v: int) -> None:
    """Open a gap for a vehicle on the next lane."""
    car = s.vehicles[v]
    s.wake_tick[v] = 0
    other = s.trip_states[car.courtesy].vehicle
    theirs = s.occupancies[s.vehicles[other].here]
    road = s.model.segments[theirs.segment].road
    p = car.here
    while p != 0 and other != 0:
        segment = s.model.segments[s.occupancies[p].segment]
        if segment.road == road and not segment.is_connector:
            gap = rear(s, theirs) - front(s, s.occupancies[p])
            if gap > 0.0:
                s.max_accel[v] = min(s.max_accel[v], max(follow(s, v, gap, s.speed[other]), -FIRM))
            return
        p = s.occupancies[p].onward
