"""Turns what another simulator reports into lane measures, with the core's own sensors."""

from trafficgym.core.measure.sensors import Sighting
from trafficgym.core.signals.detectors import clear
from trafficgym.core.signals.state import Signals
from trafficgym.core.signals.walks import sense_crosswalks
from trafficgym.core.state import State
from trafficgym.envs.sensors.frames import begin_frame, finish_frame, see, sees, sense_vehicle
from trafficgym.jit import Struct, Table, entry


class Sightings(Struct):
    vehicles: Table[Sighting]


@entry
def sense_all(signals: Signals, seen: Sightings) -> None:
    signals.measured = signals.tick
    for sensor in range(len(signals.measures)):
        clear(signals.measures[sensor])
    sense_crosswalks(signals)
    for v in range(len(seen.vehicles)):
        sense_vehicle(signals, seen.vehicles[v])


@entry
def read_sensors_from(s: State, seen: Sightings) -> None:
    """Follows `sense_all`."""
    if begin_frame(s):
        for v in range(len(seen.vehicles)):
            if sees(s, seen.vehicles[v].trip):
                see(s, seen.vehicles[v])
        finish_frame(s)


@entry
def count_if_seen(s: State, trip: int, sensor: int) -> None:
    s.sensors.lanes[sensor].passed += sees(s, trip)
