"""Whether a lane will have room for one more vehicle once its traffic has come to rest."""

from trafficgym.core.demand.state import ARRIVE, NO_EXIT
from trafficgym.core.driving.idm import can_stop, real, ticks_in
from trafficgym.core.junctions.claims import STALLED, light_may_stop
from trafficgym.core.junctions.state import waits_for_traffic
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.occupancy import QUEUE_SLACK, front, lane_plan, needs_exit, rear, space
from trafficgym.core.signals.colours import is_green
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel, subroutine

STANDING = 0.5  # m/s
SHORT = 30.0  # m
LET_IN = 30.0  # s of waiting for room, after which others let a driver in
LOOKED_THROUGH = 4  # short lanes


@subroutine
def has_room(s: State, v: int, lane: int, needed: float, trusts: bool) -> bool:
    """Whether the front of `v` could get `needed` metres along the lane. With `trusts`, a green
    light at the end of a short lane is trusted to stay green."""
    segment_state = s.segments[lane]
    if segment_state.blocked_at < needed:
        return False
    queue = arriving = 0.0
    if segment_state.tail != 0 or segment_state.reserved != 0:
        queue = s.driving.min_gap[v] + QUEUE_SLACK + 0.01 * real(segment_state.reserved)
    end = min(s.model.segments[lane].stop_line, segment_state.blocked_at)
    is_full = end - queue - 0.01 * real(segment_state.load) < needed
    is_full = is_full and needs_exit(s.occupancies[segment_state.head])  # and nobody is leaving
    p = segment_state.tail
    while p:
        occupancy = s.occupancies[p]
        if occupancy.vehicle == v or rear(s, occupancy) - queue - arriving >= needed:
            return True
        if _is_stuck(s, occupancy) or (is_full and _is_queued(s, occupancy)):
            return False
        if _is_leaving(s, occupancy, trusts):
            break
        if (
            occupancy.exit == ARRIVE and segment_state.blocked_at == FAR
        ):  # it takes room only if someone ahead holds it up
            arriving += space(s, occupancy.vehicle)
        else:
            queue += arriving + space(s, occupancy.vehicle)
            arriving = 0.0
        p = occupancy.ahead
    if queue <= s.driving.min_gap[v] + QUEUE_SLACK:
        return True  # the lane will be its own
    return end - queue >= needed


@kernel
def _is_queued(s: State, occupancy: Occupancy) -> bool:
    return s.driving.speed[occupancy.vehicle] == 0.0 and front(s, occupancy) > 0.0


@kernel
def _is_stuck(s: State, occupancy: Occupancy) -> bool:
    """Standing for a reason of its own. Others will close up as the queue ahead of them leaves."""
    car = s.vehicles[occupancy.vehicle]
    if s.driving.speed[occupancy.vehicle] >= STANDING or front(s, occupancy) <= 0.0:
        return False
    has_stalled = occupancy.onward != 0 and s.tick - s.occupancies[
        occupancy.onward
    ].since > ticks_in(s, STALLED)
    return (
        has_stalled
        or occupancy.exit == NO_EXIT
        or car.is_held
        or s.tick < car.lane_change.courtesy_until
    )


@kernel
def _is_leaving(s: State, occupancy: Occupancy, trusts: bool) -> bool:
    if occupancy.onward == 0 or s.occupancies[occupancy.onward].late_ticket == NEVER:
        return False
    lane, connector = s.model.segments[occupancy.segment], s.model.segments[occupancy.exit]
    if light_may_stop(s, occupancy) and not (trusts and lane.length < SHORT):
        return False
    next_lane = connector.target
    storage = s.model.segments[next_lane].length + connector.length
    return connector.is_box or 0.01 * real(s.segments[next_lane].load) <= storage + space(
        s, occupancy.vehicle
    )


@kernel
def drains(s: State, v: int, leg: int, lane: int, trusts: bool) -> bool:
    """Whether a short lane needs no room of its own: nobody stands on it, its way out is open,
    and the lanes beyond can take all its traffic."""
    queue = 0.01 * real(s.segments[lane].reserved) + space(s, v)
    for onward in range(leg, leg + LOOKED_THROUGH):
        segment, exit = s.model.segments[lane], lane_plan(s, onward, lane).exit
        if onward > leg and not segment.is_in_cluster:
            return has_room(s, v, lane, queue, trusts)
        if exit < 0 or not segment.is_in_cluster or s.segments[lane].blocked_at < FAR:
            return exit == ARRIVE and onward > leg
        if not is_green(s.segments[exit].colour):
            return False
        p = s.segments[lane].tail
        while p:
            other = s.occupancies[p]
            if s.driving.speed[other.vehicle] < STANDING and front(s, other) > 0.0:
                return False
            queue += 0.0 if other.onward else space(s, other.vehicle)
            p = other.ahead
        lane = s.model.segments[exit].target
    return True


@kernel
def _has_waited(s: State, v: int, seconds: float) -> bool:
    request = s.vehicles[v].request
    return waits_for_traffic(request.answer) and s.tick - request.asked > ticks_in(s, seconds)


@kernel
def ask_to_be_next(s: State, v: int, lane: int) -> None:
    """Otherwise a stream with priority would take all the room that a full lane frees."""
    next_in, trip = s.segments[lane].next_in, s.vehicles[v].trip
    if (next_in.trip == trip or next_in.until <= s.tick) and _has_waited(s, v, LET_IN):
        next_in.trip, next_in.until = trip, s.tick + ticks_in(s, STALLED)


@kernel
def lets_other_in(s: State, v: int, lane: int, line: float) -> bool:
    """For a limited time, so that this can lock nothing."""
    next_in = s.segments[lane].next_in
    return (
        s.tick < next_in.until
        and next_in.trip != s.vehicles[v].trip
        and can_stop(s.driving.speed[v], line - s.driving.x[v])
        and not _has_waited(s, v, 2.0 * LET_IN)
    )
