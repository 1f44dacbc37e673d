"""Whether a vehicle fits into a lane at some position, for lane changes and departures alike."""

from trafficgym.core.driving.idm import can_stop, follow
from trafficgym.core.occupancy import front, rear, space_cm
from trafficgym.core.state import State
from trafficgym.jit import kernel

TIGHTEST = 0.5  # m between bumpers


@kernel
def leader_before(s: State, lane: int, follower: int) -> int:
    """The place ahead of the gap that `follower` is behind."""
    return s.places[follower].ahead if follower else s.live[lane].tail


@kernel
def copes(s: State, v: int, gap: float, lead_speed: float, braking: float) -> bool:
    """Whether `v` could have a new leader without braking harder than `braking`."""
    return gap >= TIGHTEST + s.speed[v] * s.dt and follow(s, v, gap, lead_speed) >= -braking


@kernel
def followers_cope(s: State, v: int, lane: int, back: float, follower: int, braking: float) -> bool:
    """Whether the places from `follower` back can take `v` ahead of them, with its rear at `back`.
    They will lose their claims on the junction ahead, so they must be able to stop for it."""
    segment = s.model.segments[lane]
    p = follower
    while p:
        place = s.places[p]
        position = front(s, place)
        if p == follower or position < 0.0:  # those still to enter are in no order of position
            if not copes(s, place.vehicle, back - position, s.speed[v], braking):
                return False
        elif place.onward == 0:
            break
        if place.onward != 0 and not can_stop(s.speed[place.vehicle], place.hold - position):
            return False
        p = place.behind
    tail = s.places[s.live[lane].tail]
    if follower != 0 and tail.previous != 0 and s.speed[tail.vehicle] > 0.0:
        is_promised_room = s.model.segments[s.places[tail.previous].segment].is_box
        return not is_promised_room or s.live[lane].load + space_cm(s, v) <= 100.0 * segment.length
    return True


@kernel
def fits(s: State, v: int, lane: int, position: float, follower: int, braking: float) -> bool:
    """Whether the front of `v` may be put at `position`, ahead of the place `follower`."""
    leader = s.places[leader_before(s, lane, follower)]
    if leader.vehicle != 0 and not copes(
        s, v, rear(s, leader) - position, s.speed[leader.vehicle], braking
    ):
        return False
    return followers_cope(s, v, lane, position - s.vehicles[v].length, follower, braking)
