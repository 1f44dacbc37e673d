"""Turns what a peer reports into lane measures, with the core's own sensors."""

from trafficgym.core.measure.lanes import clear, sense, sense_exit
from trafficgym.core.signals.state import Panel
from trafficgym.jit import Row, Struct, Table, entry


class Seen(Row):
    seen_by: int
    exit_sensor: int
    charged_to: int
    is_on_gate: bool
    distance: float  # to the line of `seen_by`
    speed: float
    waited: float
    entry_wait: float  # the part of that which it spent outside the network


class Crowd(Struct):
    vehicles: Table[Seen]


@entry
def sense_crowd(panel: Panel, crowd: Crowd) -> None:
    panel.measured = panel.tick
    for sensor in range(len(panel.measures)):
        clear(panel.measures[sensor])
    for v in range(len(crowd.vehicles)):
        car = crowd.vehicles[v]
        sense(panel, car.seen_by, car.is_on_gate, car.distance, car.speed, car.waited)
        if car.is_on_gate:
            panel.measures[car.seen_by].wait_sum += car.waited - car.entry_wait
        sense_exit(panel, car.exit_sensor, car.speed)
        charged = panel.measures[car.charged_to]
        charged.starved = max(charged.starved, car.waited)
