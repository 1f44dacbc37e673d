"""Drivers stop before a crosswalk for those who are in their path or coming to it."""

from trafficgym.core.driving.idm import can_stop
from trafficgym.core.model import FAR
from trafficgym.core.occupancy import front, rear
from trafficgym.core.state import State
from trafficgym.jit import optional


@optional
def mind_people(s: State, v: int) -> float:
    """The odometer reading to halt at, or FAR. One who stands on a crosswalk stays there."""
    line, p, speed = FAR, s.vehicles[v].rear, s.driving.speed[v]
    while p:
        claim = s.occupancies[p]
        for i in range(s.model.first_zone[claim.segment], s.model.first_zone[claim.segment + 1]):
            z = s.model.zones_by_connector[i]
            zone, seen = s.model.crosswalk_zones[z], s.pedestrians.zones[z]
            if seen.near != s.tick or rear(s, claim) > zone.leave:
                continue
            s.driving.wake_tick[v] = 0
            distance = zone.enter - front(s, claim)
            if seen.inside == s.tick or can_stop(speed, distance):
                line = min(line, s.driving.x[v] + max(distance, 0.0))
        p = claim.onward
    return line
