"""Reads the detectors of the plans that are running, once a tick."""

from trafficgym.core.demand.state import NO_EXIT
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.meso.queues import line_up
from trafficgym.core.occupancy import front
from trafficgym.core.signals.phases import Zone
from trafficgym.core.signals.state import Control
from trafficgym.core.state import Occupancy, State
from trafficgym.jit import kernel, optional


@optional
def read_detectors(s: State) -> None:
    signals, plans = s.signals, s.signals.model.plans
    for signal in range(len(signals.states)):
        schedule = signals.model.layouts[signal].schedule
        if schedule < 0 or signals.states[signal].control != Control.PLAN:
            continue
        plan = plans.plans[signals.plans.controllers[schedule].plan]
        for index in range(plan.first_zone, plan.first_zone + plan.zones):
            if s.segments[plans.zones[index].segment].head != 0 or len(s.meso.queues) > 0:
                _read_zone(s, plans.zones[index])


@kernel
def _read_zone(s: State, zone: Zone) -> None:
    p = s.segments[zone.segment].head
    while p != 0 and front(s, s.occupancies[p]) >= zone.start:
        v = s.occupancies[p].vehicle
        car, position, speed = s.vehicles[v], front(s, s.occupancies[p]), s.driving.speed[v]
        if speed >= WAITING_SPEED or not _is_in_wrong_lane(s, s.occupancies[p]):
            _see(s, zone, car.trip, position, car.length, speed, car.desired)
        p = s.occupancies[p].behind
    if zone.segment < len(s.meso.queues) and s.meso.queues[zone.segment].count > 0:
        line_up(s, zone.segment)
        t = s.meso.queues[zone.segment].head
        while t >= 0 and s.meso.vehicles[t].position >= zone.start:
            queued = s.meso.vehicles[t]
            _see(s, zone, t, queued.position, queued.length, queued.speed, queued.cruise)
            t = queued.behind


@kernel
def _is_in_wrong_lane(s: State, occupancy: Occupancy) -> bool:
    """One that stands there, waiting to change lanes, would hold a green that it cannot use."""
    if s.model.segments[occupancy.segment].is_connector or occupancy.exit != NO_EXIT:
        return False
    return not s.vehicles[occupancy.vehicle].is_held


@kernel
def _see(
    s: State,
    zone: Zone,
    trip: int,
    position: float,
    length: float,
    speed: float,
    desired: float,
) -> None:
    """A vehicle counts if any of it was on the zone at any time in the last tick."""
    if position - length - speed * s.dt > zone.end:
        return
    detector = zone.detector
    state = s.signals.plans.detectors[detector]
    if state.seen < s.tick - 1:
        state.vacant = s.tick - 1
    if state.seen < s.tick:
        state.seen, state.clearing = s.tick, 0.0
    least_delay = s.signals.model.plans.detectors[detector].least_delay
    if least_delay >= 0.0 and position < zone.end:
        lost = s.signals.plans.delays[trip % len(s.signals.plans.delays)]
        if lost.trip != trip or lost.detector != detector:
            lost.trip, lost.detector, lost.delay = trip, detector, 0.0
        lost.delay += s.dt * max(1.0 - speed / desired, 0.0)
        if lost.delay > least_delay:
            distance = zone.end - position + zone.beyond
            state.clearing = max(state.clearing, distance / s.segments[zone.segment].limit)
