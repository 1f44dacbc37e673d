"""Whether a lane will have room for one more vehicle once its traffic has come to rest."""

from trafficgym.core.driving.idm import real, ticks_in
from trafficgym.core.junctions.claims import STALLED, light_may_stop
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.occupancy import QUEUE_SLACK, front, rear, space
from trafficgym.core.state import ARRIVE, NO_EXIT, Place, State
from trafficgym.jit import kernel

STANDING = 0.5  # m/s
SHORT = 30.0  # m


@kernel
def has_room(s: State, v: int, lane: int, needed: float, trusts: bool) -> bool:
    """Whether the front of `v` could get `needed` metres along the lane. With `trusts`, a green
    light at the end of a short lane is trusted to stay green."""
    live = s.live[lane]
    if live.blocked_at < needed:
        return False
    queue = arriving = 0.0
    if live.tail != 0 or live.booked != 0:
        queue = s.min_gap[v] + QUEUE_SLACK + 0.01 * real(live.booked)
    p = live.tail
    while p:
        place = s.places[p]
        if rear(s, place) - queue - arriving >= needed:
            return True
        if _is_stuck(s, place):
            return False
        if _is_leaving(s, place, trusts):
            break
        if (
            place.exit == ARRIVE and live.blocked_at == FAR
        ):  # it takes room only if someone ahead holds it up
            arriving += space(s, place.vehicle)
        else:
            queue += arriving + space(s, place.vehicle)
            arriving = 0.0
        p = place.ahead
    if queue <= s.min_gap[v] + QUEUE_SLACK:
        return True  # the lane will be its own
    end = min(s.model.segments[lane].hold, live.blocked_at)
    return end - queue >= needed


@kernel
def _is_stuck(s: State, place: Place) -> bool:
    """Standing for a reason of its own. Others will close up as the queue ahead of them leaves."""
    car = s.vehicles[place.vehicle]
    if s.speed[place.vehicle] >= STANDING or front(s, place) <= 0.0:
        return False
    has_stalled = place.onward != 0 and s.tick - s.places[place.onward].since > ticks_in(s, STALLED)
    return has_stalled or place.exit == NO_EXIT or car.is_held or s.tick < car.courtesy_until


@kernel
def _is_leaving(s: State, place: Place, trusts: bool) -> bool:
    if place.onward == 0 or s.places[place.onward].late_ticket == NEVER:
        return False
    lane, connector = s.model.segments[place.segment], s.model.segments[place.exit]
    if light_may_stop(s, place) and not (trusts and lane.length < SHORT):
        return False
    next_lane = connector.target
    storage = s.model.segments[next_lane].length + connector.length
    return connector.is_box or 0.01 * real(s.live[next_lane].load) <= storage + space(
        s, place.vehicle
    )
