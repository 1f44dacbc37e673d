"""Turns what another simulator reports into lane measures, with the core's own sensors."""

from trafficgym.core.signals.detectors import clear, sense, sense_exit
from trafficgym.core.signals.state import Signals
from trafficgym.core.signals.walks import sense_crosswalks
from trafficgym.jit import Row, Struct, Table, entry


class SeenVehicle(Row):
    seen_by: int
    exit_sensor: int
    charged_to: int
    is_on_approach: bool
    distance: float  # to the line of `seen_by`
    speed: float
    waited: float
    entry_wait: float  # the part of that which it spent outside the network


class SeenVehicles(Struct):
    vehicles: Table[SeenVehicle]


@entry
def sense_all(signals: Signals, seen: SeenVehicles) -> None:
    signals.measured = signals.tick
    for sensor in range(len(signals.measures)):
        clear(signals.measures[sensor])
    sense_crosswalks(signals)
    for v in range(len(seen.vehicles)):
        car = seen.vehicles[v]
        sense(signals, car.seen_by, car.is_on_approach, car.distance, car.speed, car.waited)
        if car.is_on_approach:
            signals.measures[car.seen_by].wait_sum += car.waited - car.entry_wait
        sense_exit(signals, car.exit_sensor, car.speed)
        charged = signals.measures[car.charged_to]
        charged.starved = max(charged.starved, car.waited)
