"""Tells the traffic that an incident has begun or ended. Python has already changed the state."""

from trafficgym.core.draws import STAGGER, uniform
from trafficgym.core.driving.lane_change import schedule_lane_check
from trafficgym.core.measure.totals import adopt_segment, update_totals
from trafficgym.core.occupancy import wake
from trafficgym.core.state import State
from trafficgym.jit import entry

NEWS = 10.0  # s over which drivers learn of a closure


@entry
def alert_all(s: State, has_closed: bool) -> None:
    """Incidents are rare, so every vehicle simply looks around again."""
    for v in range(1, s.count + 1):
        car = s.vehicles[v]
        update_totals(s, v, s.driving.x[v])
        adopt_segment(s, v)
        if car.lane_change.shadow == 0:
            schedule_lane_check(s, v)
        car.request.must_recheck = True
        if has_closed:
            delay = uniform(s.seed, car.trip, STAGGER) * NEWS * s.rate
            car.rerouting.tick = min(car.rerouting.tick, s.tick + int(delay))
        wake(s, v)
