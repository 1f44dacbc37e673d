"""CO2 from speed and acceleration, by SUMO's fit of the Handbook of Emission Factors for Road
Transport, HBEFA 4.2: https://sumo.dlr.de/docs/Models/Emissions/HBEFA4-based.html"""

from typing import NamedTuple

from trafficgym.jit import Row, kernel

ROLLING = 0.5  # m/s, above which an engine that is braking burns nothing
CREEPING = 10 / 3.6  # m/s, below which drag fades out


class Exhaust(Row):
    """Coefficients of 1, v, a, v², v³, a v and a v², which give mg/s."""

    idle: float
    v: float
    a: float
    v2: float
    v3: float
    av: float
    av2: float
    drag: float  # m/s2 that it loses when it coasts, and more for each m/s
    drag_v: float


class Coefficients(NamedTuple):
    """An `Exhaust`, outside kernels."""

    idle: float = 0.0
    v: float = 0.0
    a: float = 0.0
    v2: float = 0.0
    v3: float = 0.0
    av: float = 0.0
    av2: float = 0.0
    drag: float = 0.1079
    drag_v: float = 0.01298


# Each vehicle class has the emission class that SUMO gives it by default. Two-wheelers coast as
# cars do, since SUMO has them burn nothing at a steady speed in town.
CAR = Coefficients(1521, 15.59, 695.1, 0, 0.1199, 132.5, 3.434)  # PC_petrol_Euro-4
_VAN = Coefficients(1949, 34.07, 659.6, 0, 0.2332, 230.6, 8.244, 0.151, 0.00896)
_NO_EXHAUST = """evehicle tram rail rail_urban rail_electric rail_fast subway ship scooter bicycle
    pedestrian wheelchair"""
_BY_CLASS = {
    "delivery": _VAN,
    "emergency": _VAN,
    "truck": Coefficients(1936, 0, 0, 16.21, 0.0064, 551.1, 12.03, 0.15, 0.00928),
    "trailer": Coefficients(7734, 719.4, 18330, 0, 0, 1751, 0, 0.13, 0.00572),
    "bus": Coefficients(2775, 651, 2643, 0, 0, 1627, 0, 0.151, 0.00524),
    "coach": Coefficients(2381, 839.1, 4333, 0, 0, 2056, 0, 0.0544, 0.00312),
    "motorcycle": Coefficients(1405, 0, 744.2, 2.35, 0.0294, 0, 0.6179),
    "moped": Coefficients(v3=0.839),
    **dict.fromkeys(_NO_EXHAUST.split(), Coefficients()),
}


def exhaust_of(vehicle_class: str) -> Coefficients:
    return _BY_CLASS.get(vehicle_class, CAR)


@kernel
def co2_rate(c: Exhaust, speed: float, accel: float) -> float:
    """mg/s. Python may pass `Coefficients`."""
    steady = c.idle + speed * (c.v + speed * (c.v2 + speed * c.v3))
    rate = steady + accel * (c.a + speed * (c.av + speed * c.av2))
    coasting = c.drag * min(speed * (1.0 / CREEPING), 1.0) + c.drag_v * speed
    return rate * ((speed <= ROLLING) | (accel >= -coasting))


@kernel
def co2_of_a_stop(c: Exhaust, speed: float, decel: float) -> float:
    """mg more than at a steady speed: it gathers that speed again, but brakes on no fuel."""
    gathering = speed * (c.a + speed * (c.av / 2.0 + speed * c.av2 / 3.0))
    return gathering - c.idle * speed / decel
