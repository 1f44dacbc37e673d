"""What is kept for sensors that are imperfect, or that tell more than lane totals. Only an
environment that asks for such sensors has any of it; `envs.sensors` reads them."""

from trafficgym.core import draws
from trafficgym.core.model import VehicleKind
from trafficgym.core.signals.state import ClassMeasure, Measure
from trafficgym.jit import Double, Floats, Long, Row, Struct, Table, Unsigned, kernel


class Sighting(Row):
    """One vehicle, as sensors could see it."""

    trip: int
    seen_by: int
    exit_sensor: int
    charged_to: int
    is_on_approach: bool
    distance: float  # to the line of `seen_by`
    speed: float
    waited: float
    entry_wait: float  # the part of that which it spent outside the network
    lost: float  # the share of its desired speed that it lacks; 0 at a stop
    length: float
    kind: VehicleKind
    occupancy: float


class SensorLane(Row):
    """The sensors of one lane."""

    is_crosswalk: bool
    signal: int  # whose greens serve it, or -1
    failure: float  # the chance that they are out of order for an episode
    served: int  # the last tick at which it had green
    counted: int  # vehicles between its two loops
    is_occupied: bool  # one stands on the loop at the line
    vacant: int  # the last tick at which none did
    waited: Long  # these three are as in `Measure`, of the vehicles that are seen
    delay: Double
    passed: int


class Sensors(Struct):
    """A frame is one reading of every lane. A delay needs a ring of them."""

    penetration: float
    has_loops: bool  # and nothing else
    delay: int  # ticks
    noise: float
    is_sampled: bool  # they are read every second, as well as at decisions
    cells: int
    cell_length: float
    nearest: int
    width: int  # of one lane's details
    lanes: Table[SensorLane]  # by sensor
    frames: int
    newest: int  # the first rows of two frames
    shown: int
    read: int  # the tick of the last reading
    measures: Table[Measure]  # frames by sensors, as are the next two
    classes: Table[ClassMeasure]
    details: Floats  # the cells, and then the nearest vehicles
    true_measures: Table[Measure]  # kept here while the signals hold a frame in their place
    true_classes: Table[ClassMeasure]
    scratch: Table[Sighting]


@kernel
def is_connected(sensors: Sensors, seed: Unsigned, trip: int) -> bool:
    return draws.uniform(seed, trip, draws.CONNECTED) < sensors.penetration
