"""A vehicle looks along its way, and leaves `drive` a leader, a line and a point at which to wake.

It then sleeps until it reaches that point, its wake tick comes, or a change to a list of
occupancies wakes it. Whatever else is in its way is handled here, tick by tick.
"""

from trafficgym.core.demand.state import ARRIVE, NO_EXIT
from trafficgym.core.demand.stops import mind_stop
from trafficgym.core.driving.idm import (
    EMERGENCY,
    FIRM,
    FIRMER,
    cruising_speed,
    desired_speed,
    follow,
    halt,
    reach,
    ticks_in,
)
from trafficgym.core.driving.lane_change import POLITE_BRAKING, change_line
from trafficgym.core.driving.movement import BUMPER
from trafficgym.core.junctions.claims import goes_first
from trafficgym.core.junctions.requests import STALE, asking_distance
from trafficgym.core.junctions.state import Answer
from trafficgym.core.meso.queues import handover
from trafficgym.core.model import FAR, NEVER, SWING, ConflictKind
from trafficgym.core.occupancy import end_of, front, is_clear_from, line_of, rear
from trafficgym.core.parallel.sharing import first_part, next_part
from trafficgym.core.parallel.state import SharedStage
from trafficgym.core.pedestrians.giving_way import mind_people
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel, subroutine

PASSING, ROLLING = 2.0, 1.0  # m/s by which the next lane is faster, for a merger to gain m/s2


@subroutine
def look_around(s: State) -> None:
    start, stop = first_part(s, SharedStage.LOOKING, s.driving.awake_count)
    while start < stop:
        look_some(s, start, stop)
        start, stop = next_part(s)
    s.driving.awake_count = 0


@kernel
def look_some(s: State, start: int, stop: int) -> None:
    for i in range(start, stop):
        v = s.driving.awake[i]
        s.vehicles[v].listed = 0
        _look(s, v)


@kernel
def _look(s: State, v: int) -> None:
    car = s.vehicles[v]
    s.driving.leader[v], s.driving.offset[v], s.driving.wake_tick[v] = 0, FAR, NEVER
    s.driving.stop_at[v] = s.driving.max_x[v] = s.driving.max_accel[v] = FAR
    s.driving.firm_decel[v] = min(FIRMER * car.decel, EMERGENCY)
    here = s.occupancies[car.here]
    end = min(s.model.segments[here.segment].length, handover(s, here.segment))
    s.driving.wake_x[v] = here.origin + end
    _set_speed(s, v)
    sight = reach(s, v, max(s.driving.speed[v], car.desired))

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
    if car.has_stops:
        place = mind_stop(s, v)
        if place < FAR:
            _stop_at(s, v, place)
    if len(s.model.crosswalks):
        place = mind_people(s, v)
        if place < FAR:
            _stop_at(s, v, place)

    if car.lane_change.shadow:
        if s.occupancies[car.lane_change.shadow].ahead:
            _mind_vehicle_ahead(s, v, s.occupancies[car.lane_change.shadow], sight)
        s.driving.wake_tick[v] = min(s.driving.wake_tick[v], car.lane_change.end)
    if s.tick < car.lane_change.courtesy_until:
        _let_in(s, v)
    if s.tick < car.lane_change.follows_until:
        _follow_beside(s, v)
    if car.last != car.here:
        s.driving.wake_tick[v] = min(s.driving.wake_tick[v], s.tick + ticks_in(s, STALE))
    if car.request.must_recheck:
        s.driving.wake_tick[v] = 0
    if s.tick < car.command_until:
        s.driving.max_accel[v], s.driving.wake_tick[v] = min(s.driving.max_accel[v], car.command), 0
    if car.is_held:
        s.driving.max_accel[v] = min(s.driving.max_accel[v], -car.decel)
    s.driving.wake_tick[v] = min(s.driving.wake_tick[v], car.rerouting.tick)
    car.look_at = s.driving.wake_x[v]
    set_alarm(s, v)


@kernel
def set_alarm(s: State, v: int) -> None:
    """For the next look, or for when its rear leaves a segment. A standing vehicle sleeps."""
    car = s.vehicles[v]
    cleared = end_of(s, s.occupancies[car.rear]) + car.length
    wake_x = min(car.look_at, FAR if car.rear == car.here else cleared)
    s.driving.wake_x[v] = max(wake_x, s.driving.x[v] + 0.01)


@kernel
def _set_speed(s: State, v: int) -> None:
    """Take up a lower limit ahead in time to brake for it."""
    car = s.vehicles[v]
    target_speed = car.desired
    fastest = max(target_speed, s.driving.speed[v])
    p = s.occupancies[car.here].onward
    while p:
        occupancy = s.occupancies[p]
        slower = desired_speed(s, car.preference, occupancy.segment)
        if slower < target_speed:
            braking = (fastest * fastest - slower * slower) * car.stopping
            start = occupancy.origin - braking - fastest * s.dt
            if s.driving.x[v] >= start:
                target_speed = slower
            else:
                s.driving.wake_x[v] = min(s.driving.wake_x[v], start)
        p = occupancy.onward
    target_speed = cruising_speed(target_speed, car.preference.dawdle)
    here = s.model.segments[s.occupancies[car.here].segment]
    on_road = desired_speed(s, car.preference, here.target) if here.is_connector else 0.0
    s.driving.target_speed[v] = target_speed
    s.driving.inverse_speed[v] = 1.0 / cruising_speed(
        max(car.desired, on_road), car.preference.dawdle
    )


@kernel
def _mind_vehicle_ahead(s: State, v: int, occupancy: Occupancy, sight: float) -> None:
    ahead = s.occupancies[occupancy.ahead]
    if ahead.vehicle == s.driving.leader[v] or ahead.vehicle == v:
        return
    offset = occupancy.origin - ahead.origin - s.vehicles[ahead.vehicle].length
    apart = s.driving.x[ahead.vehicle] - s.driving.x[v]
    if s.model.segments[occupancy.segment].is_tight:
        offset -= max(0.0, min(_swing(s, ahead), apart + offset - 0.3 - s.driving.speed[v] * s.dt))
    if s.driving.leader[v] == 0:
        s.driving.leader[v], s.driving.offset[v] = ahead.vehicle, offset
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
    lead_speed = s.driving.speed[other]
    room = max(gap - BUMPER, floor)
    s.driving.max_x[v] = min(s.driving.max_x[v], s.driving.x[v] + room)
    its_braking = lead_speed * lead_speed * (0.5 / EMERGENCY) if gap > 0.0 else 0.0
    slack = max(gap + its_braking, floor) - sight
    if slack > 0.0:
        s.driving.wake_x[v] = min(
            s.driving.wake_x[v],
            s.driving.x[v] + min(slack, room - 2.0 * s.dt * s.driving.target_speed[v]),
        )
        return
    accel = follow(s, v, gap, lead_speed)
    if floor > gap:
        accel = max(accel, halt(s, v, floor)) if gap > 0.0 else follow(s, v, floor + 1.0, 0.0)
    s.driving.max_accel[v] = min(s.driving.max_accel[v], accel)
    s.driving.wake_tick[v] = 0


@kernel
def _mind_claims(s: State, v: int, occupancy: Occupancy, sight: float) -> None:
    """Let earlier claims through each conflict first."""
    position, contested = front(s, occupancy), False
    q = s.junctions.claims[s.model.segments[occupancy.segment].junction]
    while q:
        other = s.occupancies[q]
        q = other.next_claim
        conflict = s.model.conflicts[occupancy.row + other.column]
        if not goes_first(s, other, occupancy, conflict):
            continue
        contested = True
        if conflict.kind == ConflictKind.DIVERGE and other.previous != 0:
            continue  # it is still ahead of me in my own lane
        gap = rear(s, other) - conflict.lag - position
        _keep_behind(s, v, other.vehicle, gap, conflict.enter - position, sight)
    occupancy.is_contested = contested


@kernel
def _stop_at(s: State, v: int, line: float) -> None:
    s.driving.stop_at[v] = min(s.driving.stop_at[v], line)
    s.driving.max_x[v] = min(s.driving.max_x[v], line)
    needed = s.driving.speed[v] * s.driving.speed[v] * 0.6 / max(line - s.driving.x[v], 0.1)
    s.driving.firm_decel[v] = min(max(s.driving.firm_decel[v], needed), EMERGENCY)


@kernel
def _mind_block(s: State, v: int, occupancy: Occupancy) -> None:
    distance = s.segments[occupancy.segment].blocked_at - front(s, occupancy)
    if (
        s.driving.speed[v] * s.driving.speed[v] <= 2.0 * EMERGENCY * distance
    ):  # else it was too late to stop
        _stop_at(s, v, s.driving.x[v] + distance)


@kernel
def _mind_line(s: State, v: int, sight: float) -> None:
    """The end of what the vehicle has claimed."""
    car = s.vehicles[v]
    last = s.occupancies[car.last]
    is_lane = not s.model.segments[last.segment].is_connector
    if is_lane and last.exit == ARRIVE:
        return
    line = line_of(s, last)
    s.driving.max_x[v] = min(s.driving.max_x[v], line)
    if is_lane and last.exit == NO_EXIT:
        _stop_at(s, v, change_line(s, v, last))
    elif car.request.answer != Answer.GRANTED:
        _stop_at(s, v, line)
        if car.request.answer != Answer.LIGHT:  # a light wakes whoever waits for it
            is_blind = s.driving.x[v] < car.request.sees_from
            is_watching = car.request.answer == Answer.GAP and not is_blind
            retry = s.tick + (1 if is_watching else s.second * (1 + is_blind))
            s.driving.wake_tick[v] = min(s.driving.wake_tick[v], retry)
            if is_blind:
                s.driving.wake_x[v] = min(s.driving.wake_x[v], car.request.sees_from)
    elif not is_lane or is_clear_from(s, last.ahead):
        halfway = s.driving.x[v] + 0.4 * (line - s.driving.x[v] - asking_distance(s, v))
        s.driving.wake_x[v] = min(s.driving.wake_x[v], max(line - sight, halfway))


@kernel
def _let_in(s: State, v: int) -> None:
    """Open a gap for a vehicle on the next lane."""
    car = s.vehicles[v]
    s.driving.wake_tick[v] = 0
    other = s.demand.trip_states[car.lane_change.courtesy].vehicle
    theirs = s.occupancies[s.vehicles[other].here]
    road = s.model.segments[theirs.segment].road
    p = car.here
    while p != 0 and other != 0:
        segment = s.model.segments[s.occupancies[p].segment]
        if segment.road == road and not segment.is_connector:
            gap = rear(s, theirs) - front(s, s.occupancies[p])
            if gap > 0.0:
                s.driving.max_accel[v] = min(
                    s.driving.max_accel[v], max(follow(s, v, gap, s.driving.speed[other]), -FIRM)
                )
            return
        p = s.occupancies[p].onward


@kernel
def _follow_beside(s: State, v: int) -> None:
    """Drop behind a vehicle on the lane that the driver needs."""
    car = s.vehicles[v]
    s.driving.wake_tick[v] = 0
    other = s.demand.trip_states[car.lane_change.follows].vehicle
    here, theirs = s.occupancies[car.here], s.occupancies[s.vehicles[other].here]
    if other != 0 and theirs.segment == here.segment + car.lane_change.side:
        speed = s.driving.speed[other]
        least = ROLLING if speed > s.driving.speed[v] + PASSING else -POLITE_BRAKING
        accel = max(follow(s, v, rear(s, theirs) - front(s, here), speed), least)
        s.driving.max_accel[v] = min(s.driving.max_accel[v], accel)
