"""Reads the sensors from trafficgym's own vehicles."""

from trafficgym.core.driving.idm import real
from trafficgym.core.measure.lanes import measure
from trafficgym.core.measure.sensors import Sighting
from trafficgym.core.meso.queues import uncounted
from trafficgym.core.model import FAR
from trafficgym.core.occupancy import front, lane_plan
from trafficgym.core.state import State
from trafficgym.envs.sensors.faults import ADVANCE_LOOP
from trafficgym.envs.sensors.frames import begin_frame, finish_frame, misses_vehicles, see, sees
from trafficgym.jit import entry, kernel


@entry
def read_sensors(s: State) -> None:
    if not misses_vehicles(s.sensors) or len(s.meso.queues) or len(s.model.crosswalks):
        measure(s)  # else nothing of it would be kept
    if not begin_frame(s):
        return
    if misses_vehicles(s.sensors) or s.sensors.width:
        reach = ADVANCE_LOOP if s.sensors.has_loops else FAR
        for v in range(1, s.count + 1):
            if s.sensing[v].line_at - s.driving.x[v] <= reach and sees(s, s.vehicles[v].trip):
                see(s, _sighting(s, v))
        for lane in range(len(s.meso.queues)):
            _see_queued(s, lane)
    if misses_vehicles(s.sensors):
        for i in range(len(s.signals.model.lit_inside)):
            _see_inside(s, s.signals.model.lit_inside[i])
        for i in range(0 if s.sensors.has_loops else s.demand.entrance_count):
            _see_outside(s, s.demand.entrances[i])
    finish_frame(s)


@kernel
def _of_class(s: State, driver: int) -> Sighting:
    seen, row = s.sensors.scratch[0], s.model.drivers[driver]
    seen.length, seen.kind, seen.occupancy = row.length, row.kind, row.occupancy
    return seen


@kernel
def _sighting(s: State, v: int) -> Sighting:
    car, sensing = s.vehicles[v], s.sensing[v]
    seen = _of_class(s, car.driver)
    seen.seen_by, seen.exit_sensor = sensing.seen_by, sensing.exit_sensor
    seen.charged_to, seen.is_on_approach = sensing.charged_to, sensing.is_on_approach
    seen.distance, seen.speed = sensing.line_at - s.driving.x[v], s.driving.speed[v]
    seen.waited = real(s.driving.waited[v]) * s.dt
    seen.lost = 0.0 if car.is_dwelling else 1.0 - seen.speed / car.desired
    return seen


@kernel
def _see_inside(s: State, c: int) -> None:
    """Those who have yet to pass a light inside the junction count for the lane behind them."""
    connector, p = s.model.segments[c], s.segments[c].head
    while p:
        occupancy = s.occupancies[p]
        is_before_light = 0.0 < front(s, occupancy) <= connector.stop_line
        if is_before_light and sees(s, s.vehicles[occupancy.vehicle].trip):
            seen = _sighting(s, occupancy.vehicle)
            seen.seen_by = seen.charged_to = s.model.segments[connector.source].sensor
            seen.is_on_approach, seen.exit_sensor = True, 0
            seen.distance = seen.lost = seen.length = 0.0
            see(s, seen)
        p = occupancy.behind


@kernel
def _see_queued(s: State, lane: int) -> None:
    """`measure` has lined them up."""
    segment, t = s.model.segments[lane], s.meso.queues[lane].head
    for _ in range(s.meso.queues[lane].count):
        queued = s.meso.vehicles[t]
        if sees(s, t):
            seen = _of_class(s, s.demand.trips[t].driver)
            seen.seen_by, seen.charged_to = queued.seen_by, queued.charged_to
            seen.is_on_approach = segment.is_approach
            seen.exit_sensor = 0 if segment.is_approach else segment.sensor
            seen.distance, seen.speed = queued.to_line - queued.position, queued.speed
            seen.waited = real(queued.waited + uncounted(s, queued)[1]) * s.dt
            seen.lost = 1.0 - queued.speed / queued.cruise
            see(s, seen)
        t = queued.behind


@kernel
def _see_outside(s: State, lane: int) -> None:
    """The first that is seen, of those who wait to enter."""
    t = s.segments[lane].entry.first
    for _ in range(s.segments[lane].entry.count):
        if sees(s, t):
            row = s.signals.measures[lane_plan(s, s.demand.trip_states[t].leg, lane).charged_to]
            row.starved = max(row.starved, real(s.tick - s.demand.trips[t].tick) * s.dt)
            return
        t = s.demand.trip_states[t].next_waiting
