"""What sensors tell of a lane besides its totals: its cells, and its nearest vehicles.

A lane's details are a run of numbers for each name in `CELLS`, and then for each in `NEAREST`.
"""

from trafficgym.core.driving.idm import real
from trafficgym.core.measure.sensors import Sensors, Sighting
from trafficgym.jit import kernel

CELLS = ("occupancy", "speed")
NEAREST = ("exists", "distance", "speed", "wait", "class")
_EXISTS, _DISTANCE, _SPEED, _WAIT, _CLASS = range(_FIELDS := len(NEAREST))


@kernel
def first_detail(sensors: Sensors, sensor: int) -> int:
    return (sensors.newest + sensor) * sensors.width


@kernel
def cover_cells(sensors: Sensors, car: Sighting) -> None:
    """Speeds are summed here, and `average_speeds` ends the job."""
    first = first_detail(sensors, car.seen_by)
    front = max(car.distance, 0.0) / sensors.cell_length
    rear = front + car.length / sensors.cell_length
    for cell in range(int(front), min(int(rear) + 1, sensors.cells)):
        share = min(rear, real(cell + 1)) - max(front, real(cell))
        sensors.details[first + cell] += share
        sensors.details[first + sensors.cells + cell] += share * car.speed


@kernel
def average_speeds(sensors: Sensors, sensor: int) -> None:
    first = first_detail(sensors, sensor)
    for at in range(first, first + sensors.cells):
        sensors.details[at + sensors.cells] /= max(sensors.details[at], 1e-9)


@kernel
def rank_by_distance(sensors: Sensors, car: Sighting) -> None:
    """Insert it among its lane's nearest, if it is one of them."""
    values, count, distance = sensors.details, sensors.nearest, max(car.distance, 0.0)
    first = first_detail(sensors, car.seen_by) + 2 * sensors.cells
    at, last = first, first + count - 1
    while at <= last and values[at] > 0.0 and values[at + _DISTANCE * count] <= distance:
        at += 1
    if at > last:
        return
    while last > at and values[last - 1] == 0.0:
        last -= 1
    for behind in range(last, at, -1):
        for field in range(_FIELDS):
            values[behind + field * count] = values[behind - 1 + field * count]
    values[at + _EXISTS * count], values[at + _DISTANCE * count] = 1.0, distance
    values[at + _SPEED * count], values[at + _WAIT * count] = car.speed, car.waited
    values[at + _CLASS * count] = real(car.kind)
