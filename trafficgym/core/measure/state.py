"""What is kept so that waiting and delay can be added up, and the samples of a recording."""

from trafficgym.core.indices import VehicleFlags
from trafficgym.jit import (
    Bytes,
    Double,
    Group,
    Long,
    Longs,
    Row,
    Struct,
    Table,
)


class Sensing(Row):
    """The sensors that one vehicle counts towards, and how far it has been counted."""

    seen_by: int  # of the signalled lane that it is on or coming to
    exit_sensor: int  # of the lane that it is on, if that is only an exit
    charged_to: int  # of its next signalled movement
    delayed_by: int  # the same, but it stays with a signal while the vehicle crosses its junction
    line_at: float  # its odometer at the line of `seen_by`
    counted_wait: int  # `waited`, the tick and its odometer when its totals were last updated
    counted_tick: int
    counted_x: float
    free_speed: float  # its desired speed since then
    entry_wait: int  # the part of `waited` that it spent outside the network
    is_on_approach: bool


class SensorTotals(Row):
    """The waiting charged to one sensor by vehicles that have moved on, or cannot enter."""

    waited: Long
    delay: Double
    backlog_ticks: Long  # the sum of the ticks at which the backlog fell due
    backlog: int
    passed: int
    longest: int


class MeasuringState(Group):
    """Sums over all vehicles, and what a warm-up leaves out."""

    co2: Double  # mg
    stops: Long
    was_moving: VehicleFlags  # a second ago
    is_no_car: VehicleFlags  # by its exhaust
    start: int  # the tick from which metrics count
    before: Table[SensorTotals]  # as they stood then; empty without a warm-up


class Sample(Row):
    trip: int
    segment: int  # under its front
    s: float
    rear_segment: int
    rear_s: float
    d: float  # to the left of the lane's centre
    speed: float


class SampleBuffer(Struct):
    samples: Table[Sample]
    ends: Longs  # by frame, the number of samples so far
    colours: Bytes  # frames by links
    frames: int
    used: int
    due: int  # the tick of the next frame
    period: int
