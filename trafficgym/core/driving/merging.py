"""Whether a vehicle fits into a lane at some position, for lane changes and departures alike."""

from trafficgym.core.driving.idm import can_stop, follow
from trafficgym.core.occupancy import front, rear, space_cm
from trafficgym.core.state import State
from trafficgym.jit import kernel

TIGHTEST = 0.5  # m between bumpers


@kernel
def leader_before(s: State, lane: int, follower: int) -> int:
    """The occupancy ahead of the gap that `follower` is behind."""
    return s.occupancies[follower].ahead if follower else s.segments[lane].tail


@kernel
def copes(s: State, v: int, gap: float, lead_speed: float, braking: float) -> bool:
    """Whether `v` could have a new leader without braking harder than `braking`."""
    return gap >= TIGHTEST + s.driving.speed[v] * s.dt and follow(s, v, gap, lead_speed) >= -braking


@kernel
def followers_cope(s: State, v: int, lane: int, back: float, follower: int, braking: float) -> bool:
    """Whether those from `follower` back can take `v` ahead of them, with its rear at `back`.
    They will lose their claims on the junction ahead, so they must be able to stop for it."""
    segment = s.model.segments[lane]
    p = follower
    while p:
        occupancy = s.occupancies[p]
        position = front(s, occupancy)
        if p == follower or position < 0.0:  # those still to enter are in no order of position
            if not copes(s, occupancy.vehicle, back - position, s.driving.speed[v], braking):
                return False
        elif occupancy.onward == 0:
            break
        if occupancy.onward != 0 and not can_stop(
            s.driving.speed[occupancy.vehicle], occupancy.stop_line - position
        ):
            return False
        p = occupancy.behind
    tail = s.occupancies[s.segments[lane].tail]
    if follower != 0 and tail.previous != 0 and s.driving.speed[tail.vehicle] > 0.0:
        is_promised_room = s.model.segments[s.occupancies[tail.previous].segment].is_box
        return (
            not is_promised_room or s.segments[lane].load + space_cm(s, v) <= 100.0 * segment.length
        )
    return True


@kernel
def fits(s: State, v: int, lane: int, position: float, follower: int, braking: float) -> bool:
    """Whether the front of `v` may be put at `position`, ahead of the occupancy `follower`."""
    leader = s.occupancies[leader_before(s, lane, follower)]
    if leader.vehicle != 0 and not copes(
        s, v, rear(s, leader) - position, s.driving.speed[leader.vehicle], braking
    ):
        return False
    return followers_cope(s, v, lane, position - s.vehicles[v].length, follower, braking)
