"""Everything that changes while a simulation runs: what all layers share, and a record for each.

A vehicle's position `x` is an odometer reading of its front bumper. It has an occupancy on every
segment that its body touches or that it has claimed, which says at what reading that segment
starts. Each segment lists its occupancies in order, so a leader is the one ahead, even across a
junction, and the gap to it is the difference of two odometers plus a constant.
"""

from enum import IntEnum
from typing import Annotated

from trafficgym.core.demand.state import DemandState, EntryQueue, Rerouting, RoutingState
from trafficgym.core.driving.state import DrivingState, LaneChange, LaneChangeState, SpeedPreference
from trafficgym.core.indices import (
    OCCUPANCY,
    VEHICLE,
    OccupancyIndex,
    VehicleIndex,
)
from trafficgym.core.junctions.state import GridlockState, JunctionState, NextIn, Request
from trafficgym.core.measure.sensors import Sensors
from trafficgym.core.measure.state import MeasuringState, SampleBuffer, Sensing, SensorTotals
from trafficgym.core.meso.state import MesoState
from trafficgym.core.model import Model
from trafficgym.core.parallel.state import ParallelState
from trafficgym.core.pedestrians.state import PedestrianState
from trafficgym.core.signals.state import Signals
from trafficgym.jit import (
    Along,
    Ints,
    Longs,
    Row,
    Short,
    Struct,
    Table,
    Unsigned,
)


class Need(IntEnum):
    """Why a run came back to Python."""

    NOTHING = 0
    VEHICLES = 1  # space for more, as are the next two
    OCCUPANCIES = 2
    ROUTES = 3
    PAUSE = 4  # for an incident, a recording or more departures


class Occupancy(Row):
    """One vehicle on one segment. Kernels call its index `p`, or `q`."""

    vehicle: VehicleIndex
    segment: int
    origin: float  # the vehicle's odometer at the start of the segment
    stop_line: float  # the segment's, for this vehicle's size
    ahead: OccupancyIndex  # other vehicles' occupancies on the segment
    behind: OccupancyIndex
    onward: OccupancyIndex  # this vehicle's occupancies on the next and the last segment
    previous: OccupancyIndex
    leg: int  # -1 where only its tail lies, before the start of its way
    exit: int  # on a lane: the connector that it will take
    ticket: int  # on a connector: claims pass each conflict in the order of their tickets
    late_ticket: int  # for conflicts beyond the waiting point; NEVER until granted
    since: int
    row: int  # in the conflict table
    next_claim: OccupancyIndex  # at the same junction
    column: Short
    is_contested: bool  # some earlier claim may still be in the way


class Vehicle(Row):
    """What a vehicle needs only at events. Kernels call its index `v`."""

    trip: int
    driver: int  # its class
    size: int  # 0 for a car, 1 for a long vehicle
    length: float
    decel: float  # IDM's b
    stopping: float  # 1 / (2 b)
    critical_gap: float
    preference: SpeedPreference
    desired: float  # speed, on the segment under its front
    rear: OccupancyIndex  # the hindmost, the one under its front, and the furthest claimed
    here: OccupancyIndex
    last: OccupancyIndex
    look_at: float  # the odometer reading at which it next looks around
    listed: int  # 1 + its position among the awake
    command: float  # a limit on its acceleration from outside, until the next field's tick
    command_until: int
    is_held: bool  # for one of the next two reasons
    is_broken_down: bool  # by an incident
    is_dwelling: bool  # at a stop
    has_stops: bool  # or it ends its trip before the end of a road
    request: Request
    rerouting: Rerouting
    lane_change: LaneChange


class SegmentState(Row):
    head: OccupancyIndex
    tail: OccupancyIndex
    limit: float  # m/s
    colour: int  # a `Colour`
    load: int  # cm of queue that its vehicles would make
    reserved: int  # cm for vehicles that wait inside the junction before it
    next_in: NextIn
    blocked_at: float  # by an incident; or FAR
    entry: EntryQueue


class State(Struct):
    shared = frozenset({"model", "recording"})

    model: Model
    seed: Unsigned
    tick: int
    pause: int  # a tick at which Python has work to do
    dt: float
    rate: float  # 1 / dt
    second: int  # ticks, rounded: for what is done about once a second

    count: int  # of vehicles in the detailed model, whose indices are 1 to count
    vehicles: Annotated[Table[Vehicle], Along(VEHICLE)]
    sensing: Annotated[Table[Sensing], Along(VEHICLE)]  # apart, so that measuring reads only this
    segments: Table[SegmentState]
    occupancies: Annotated[Table[Occupancy], Along(OCCUPANCY)]
    occupancies_used: int  # the rest have never been
    released: Annotated[Ints, Along(OCCUPANCY, indexed=False)]  # a stack, to use again
    released_count: int
    heap: Longs
    heap_size: int

    driving: DrivingState
    lane_changing: LaneChangeState
    junctions: JunctionState
    gridlock: GridlockState
    demand: DemandState
    routing: RoutingState
    signals: Signals
    barriers_open_at: Ints  # by level crossing, a tick
    pedestrians: PedestrianState
    meso: MesoState
    sensor_totals: Table[SensorTotals]
    measuring: MeasuringState
    has_sensors: bool  # without, the next field is not set
    sensors: Sensors
    recording: SampleBuffer  # which the run fills by itself, until it is full
    parallel: ParallelState
