"""Makes a frame of readings from sightings, whichever simulator they come from.

The signals' own measures stay true, for metrics and rewards. A frame takes their place only between
`show_frame` and `show_truth`, while somebody observes or decides.
"""

from trafficgym.core.driving.idm import real
from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.measure.classes import clear_classes, sense_class
from trafficgym.core.measure.sensors import Sensors, Sighting, is_connected
from trafficgym.core.signals.detectors import clear, sense, sense_exit
from trafficgym.core.signals.state import UPSTREAM, Signals
from trafficgym.core.state import State
from trafficgym.envs.sensors.details import (
    average_speeds,
    cover_cells,
    first_detail,
    rank_by_distance,
)
from trafficgym.envs.sensors.faults import (
    has_failed,
    pass_over_loops,
    place_constant_call,
    read_loops,
)
from trafficgym.jit import entry, kernel


@kernel
def misses_vehicles(sensors: Sensors) -> bool:
    return sensors.penetration < 1.0 or sensors.has_loops


@kernel
def sense_vehicle(signals: Signals, car: Sighting) -> None:
    sense(signals, car.seen_by, car.is_on_approach, car.distance, car.speed, car.waited)
    if car.is_on_approach:
        signals.measures[car.seen_by].wait_sum += car.waited - car.entry_wait
    sense_exit(signals, car.exit_sensor, car.speed)
    charged = signals.measures[car.charged_to]
    charged.starved = max(charged.starved, car.waited)


@kernel
def _keep_truth(s: State) -> None:
    for sensor in range(len(s.signals.measures)):
        s.sensors.true_measures[sensor] = s.signals.measures[sensor]
    for sensor in range(len(s.signals.classes)):
        s.sensors.true_classes[sensor] = s.signals.classes[sensor]


@entry
def show_frame(s: State) -> None:
    _keep_truth(s)
    for sensor in range(len(s.signals.measures)):
        s.signals.measures[sensor] = s.sensors.measures[s.sensors.shown + sensor]
    for sensor in range(len(s.signals.classes)):
        s.signals.classes[sensor] = s.sensors.classes[s.sensors.shown + sensor]


@entry
def show_truth(s: State) -> None:
    for sensor in range(len(s.signals.measures)):
        s.signals.measures[sensor] = s.sensors.true_measures[sensor]
    for sensor in range(len(s.signals.classes)):
        s.signals.classes[sensor] = s.sensors.true_classes[sensor]


@kernel
def _elapsed(s: State) -> int:
    """The ticks that a reading stands for in the totals."""
    return s.second if s.signals.tick % s.second == 0 else 0


@kernel
def begin_frame(s: State) -> bool:
    """Returns whether one is due. It starts from the true measures, where it misses nobody."""
    sensors, signals = s.sensors, s.signals
    if sensors.read == signals.tick:
        return False
    sensors.read, count = signals.tick, len(signals.measures)
    sensors.newest = signals.tick // s.second % sensors.frames * count
    sensors.shown = (signals.tick - sensors.delay) // s.second % sensors.frames * count
    if sensors.delay and not _elapsed(s):
        return False
    _keep_truth(s)
    for at in range(first_detail(sensors, 0), first_detail(sensors, count)):
        sensors.details[at] = 0.0
    for sensor in range(count if misses_vehicles(sensors) else 0):
        lane = sensors.lanes[sensor]
        lane.counted, lane.is_occupied = 0, False
        if not lane.is_crosswalk:
            clear(signals.measures[sensor])
            if len(signals.classes):
                clear_classes(signals.classes[sensor])
    return True


@kernel
def sees(s: State, trip: int) -> bool:
    return s.sensors.penetration >= 1.0 or is_connected(s.sensors, s.seed, trip)


@kernel
def see(s: State, car: Sighting) -> None:
    """Of a vehicle that `sees` has passed."""
    sensors, signals = s.sensors, s.signals
    is_in_range = (
        (car.seen_by != 0)
        & (car.distance <= signals.model.sensor_range)
        & (car.is_on_approach | (car.distance <= UPSTREAM))
    )
    if sensors.has_loops:
        if is_in_range:
            pass_over_loops(sensors.lanes[car.seen_by], car)
        return
    if is_in_range and sensors.cells:
        cover_cells(sensors, car)
    if is_in_range and sensors.nearest:
        rank_by_distance(sensors, car)
    if sensors.penetration < 1.0:
        sense_vehicle(signals, car)
        if is_in_range and len(signals.classes):
            sense_class(signals.classes[car.seen_by], car.kind, car.occupancy)
        lane = sensors.lanes[car.charged_to]
        lane.waited += _elapsed(s) * ((car.speed < WAITING_SPEED) & (car.lost > 0.0))
        lane.delay += real(_elapsed(s)) * s.dt * car.lost


@entry
def finish_frame(s: State) -> None:
    sensors, signals = s.sensors, s.signals
    for sensor in range(len(signals.measures)):
        lane, row = sensors.lanes[sensor], signals.measures[sensor]
        average_speeds(sensors, sensor)
        if misses_vehicles(sensors) and not lane.is_crosswalk:
            if sensors.has_loops:
                read_loops(signals, sensor, lane, _elapsed(s))
            row.waited, row.delay, row.passed = lane.waited, lane.delay, lane.passed
        if lane.failure > 0.0 and has_failed(signals, sensor, lane):
            place_constant_call(signals, sensor, lane)
            for at in range(first_detail(sensors, sensor), first_detail(sensors, sensor + 1)):
                sensors.details[at] = 0.0
            if len(signals.classes):
                clear_classes(signals.classes[sensor])
        sensors.measures[sensors.newest + sensor] = row
    for sensor in range(len(signals.classes)):
        sensors.classes[sensors.newest + sensor] = signals.classes[sensor]
    show_truth(s)
