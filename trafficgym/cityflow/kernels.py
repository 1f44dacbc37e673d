"""What CityFlow's API asks of the core that nothing else does."""

from trafficgym.core.demand.routing import adopt_route
from trafficgym.core.demand.state import NO_EXIT
from trafficgym.core.driving.idm import can_stop
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.occupancy import front, lane_plan, wake
from trafficgym.core.state import State
from trafficgym.jit import Ints, Struct, entry


class LaneCounts(Struct):
    rank: Ints  # by segment, its occupancy in the counts; connectors share the last
    counts: Ints


@entry
def count_by_lane(s: State, lanes: LaneCounts, only_waiting: bool) -> None:
    for i in range(len(lanes.counts)):
        lanes.counts[i] = 0
    for v in range(1, s.count + 1):
        if s.driving.speed[v] < WAITING_SPEED or not only_waiting:
            lanes.counts[lanes.rank[s.occupancies[s.vehicles[v].here].segment]] += 1


@entry
def change_route(s: State, v: int, leg: int) -> bool:
    """Refused if its lane does not lead there, or if it is too late to stop for the junction."""
    here = s.occupancies[s.vehicles[v].here]
    if lane_plan(s, leg, here.segment).exit == NO_EXIT:
        return False
    if here.onward != 0 and not can_stop(s.driving.speed[v], here.stop_line - front(s, here)):
        return False
    adopt_route(s, v, leg)
    return True


@entry
def command_speed(s: State, v: int, speed: float, ticks: int) -> None:
    car = s.vehicles[v]
    car.command, car.command_until = (speed - s.driving.speed[v]) * s.rate / ticks, s.tick + ticks
    wake(s, v)
