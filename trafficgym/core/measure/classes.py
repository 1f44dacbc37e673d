"""Tells vehicles apart by class: for observations and rewards that ask, and for signal priority."""

from trafficgym.core.driving.idm import real
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.meso.queues import line_up
from trafficgym.core.model import DriverClass, VehicleKind
from trafficgym.core.occupancy import front, lane_plan
from trafficgym.core.signals.state import UPSTREAM, ClassMeasure
from trafficgym.core.state import State
from trafficgym.jit import kernel, optional

CALLING = 150.0  # m before a signal, from which a vehicle with priority calls its green


@optional
def measure_classes(s: State) -> None:
    for sensor in range(len(s.signals.classes)):
        clear_classes(s.signals.classes[sensor])
    for i in range(len(s.signals.model.crosswalks)):
        row = s.signals.classes[s.signals.model.crosswalks[i].sensor]
        row.people = row.people_waiting = real(s.signals.crosswalks[i].waiting)
    for v in range(1, s.count + 1):
        car, distance = s.vehicles[v], s.sensing[v].line_at - s.driving.x[v]
        driver = s.model.drivers[car.driver]
        if s.sensing[v].is_on_approach or distance <= UPSTREAM:
            _sense(s, s.sensing[v].seen_by, driver, distance)
        if s.driving.speed[v] < WAITING_SPEED and not car.is_dwelling:
            s.signals.classes[s.sensing[v].charged_to].people_waiting += driver.occupancy
    for lane in range(len(s.meso.queues)):
        line_up(s, lane)
        t = s.meso.queues[lane].head if s.meso.queues[lane].count else -1
        while t >= 0:
            queued, driver = s.meso.vehicles[t], s.model.drivers[s.demand.trips[t].driver]
            if s.model.segments[lane].is_approach or queued.to_line - queued.position <= UPSTREAM:
                _sense(s, queued.seen_by, driver, queued.to_line - queued.position)
            if queued.speed < WAITING_SPEED:
                s.signals.classes[queued.charged_to].people_waiting += driver.occupancy
            t = queued.behind
    for i in range(s.demand.entrance_count):
        _count_outside(s, s.demand.entrances[i])


@kernel
def clear_classes(row: ClassMeasure) -> None:
    row.transit = row.emergency = row.trucks = row.bicycles = 0
    row.people = row.people_waiting = 0.0


@kernel
def sense_class(row: ClassMeasure, kind: VehicleKind, occupancy: float) -> None:
    row.people += occupancy
    row.transit += kind == VehicleKind.TRANSIT
    row.emergency += kind == VehicleKind.EMERGENCY
    row.trucks += kind == VehicleKind.TRUCK
    row.bicycles += kind == VehicleKind.BICYCLE


@kernel
def _sense(s: State, sensor: int, driver: DriverClass, distance: float) -> None:
    if distance <= s.signals.model.sensor_range:
        sense_class(s.signals.classes[sensor], driver.kind, driver.occupancy)


@kernel
def _count_outside(s: State, lane: int) -> None:
    t = s.segments[lane].entry.first
    for _ in range(s.segments[lane].entry.count):
        sensor = lane_plan(s, s.demand.trip_states[t].leg, lane).charged_to
        driver = s.model.drivers[s.demand.trips[t].driver]
        s.signals.classes[sensor].people_waiting += driver.occupancy
        t = s.demand.trip_states[t].next_waiting


@optional
def call_for_priority(s: State) -> None:
    """A vehicle calls the light at the end of its lane, unless it has a stop to make first."""
    for v in range(1, s.count + 1):
        car = s.vehicles[v]
        here = s.occupancies[car.here]
        lane = s.model.segments[here.segment]
        if s.model.drivers[car.driver].has_priority and not lane.is_connector and here.exit >= 0:
            link = s.model.segments[here.exit].link
            if link >= 0 and lane.length - front(s, here) <= CALLING:
                s.signals.priority_calls[link] = s.tick + 1
