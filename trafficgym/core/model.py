"""The map as kernels see it. It never changes, and all copies of a simulation share it."""

from enum import IntEnum

from trafficgym.core.measure.exhaust import Exhaust
from trafficgym.jit import Double, Ints, Row, Struct, Table, kernel

FAR = 1e9  # m: further than anything
NEVER = 2**31 - 1  # a tick that does not come
SWING = 1.0  # m that a body may reach back beyond the point under its rear, within any gap


class ConflictKind(IntEnum):
    APART = 0
    DIVERGE = 1
    MERGE = 2
    CROSS = 3


@kernel
def cuts_across(kind: ConflictKind) -> bool:
    """Whether one stream gets in the other's way."""
    return (kind == ConflictKind.MERGE) | (kind == ConflictKind.CROSS)


class Segment(Row):
    """A lane or a connector. Lanes come first; a lane's connectors are consecutive."""

    length: float
    clear: float  # where a vehicle's rear is free of it and of its conflicts
    stop_line: float  # a lane's stop line; on a connector, the waiting point inside, or 0
    long_stop_line: float  # the same for long vehicles
    box_end: float  # where a vehicle's rear is out of the way of cars
    is_connector: bool
    is_box: bool  # a connector to keep clear: a vehicle standing on it would block other streams
    is_tight: bool  # a curve, or the lane before one, in which bodies reach well back
    is_approach: bool  # a lane that ends at a signal
    is_in_cluster: bool  # a short lane, or a connector into one; see `junctions.clusters`
    yields_on_green: bool  # a turn with a full green across another; it lets claimed ones pass
    is_detour: bool  # a connector that stands in for a lane change on a road too short for one
    allowed: int  # a bit for each vehicle class
    road: int  # a connector's is the road that it leads to
    index: int  # of a lane within its road, from the kerb
    sensor: int  # a lane's row of measures; 0 if nothing watches it
    first_connector: int
    connectors: int
    upstream: int  # the fastest connector into a lane, or -1
    source: int  # the lanes that a connector joins
    target: int
    junction: int
    link: int  # the signal link that controls a connector, or -1
    inner_link: int  # the one at its waiting point, or -1
    visibility: float
    row: int  # in the conflict table, for the smallest size of vehicle
    row_step: int  # to the row for the next size
    column: int
    first_foe: int
    foes: int


class Conflict(Row):
    """How my connector meets another, for one size of vehicle on each.

    Behind an earlier claim, my front may go as far as `enter`, or to `lag` short of the other's
    rear, whichever is further. The conflict is over once that rear passes `leave`.
    """

    enter: float
    lag: float
    leave: float
    their_enter: float
    kind: ConflictKind
    yields: bool
    is_late: bool  # it lies beyond my waiting point
    their_late: bool


class Road(Row):
    first_lane: int
    lanes: int
    first_turn: int
    turns: int
    length: float
    setback: float  # how far the furthest of its stop lines is before the end of its lane
    is_short: bool  # no room to change lane
    x: float  # of its end
    y: float


class Turn(Row):
    road: int
    allowed: int
    time: float  # s across the junction


class Barrier(Row):
    connector: int
    crossing: int


class Track(Row):
    """A segment on which trains come to a level crossing."""

    crossing: int
    segment: int
    distance: float  # from its start to the crossing
    classes: int  # of the trains


class Crosswalk(Row):
    """Those with a signal come first, by signal."""

    length: float
    width: float
    sensor: int  # 0 if it has no signal
    has_priority: bool
    first_zone: int
    zones: int


class CrosswalkZone(Row):
    """The part of a crosswalk that the vehicles of one connector sweep."""

    connector: int
    enter: float  # where a front reaches it, and a rear has left it
    leave: float
    start: float  # along the crosswalk
    end: float


class WalkLeg(Row):
    after: float  # m of walking
    crosswalk: int  # -1 at the end of a walk
    is_reversed: bool


class Outline(Row):
    """Where a segment's points are."""

    first_point: int
    points: int
    width: float


class Point(Row):
    x: Double
    y: Double
    along: Double  # scaled to the segment's length


class VehicleKind(IntEnum):
    """The classes that sensors tell apart."""

    CAR = 0
    TRANSIT = 1
    EMERGENCY = 2
    TRUCK = 3
    BICYCLE = 4


class DriverClass(Row):
    length: float
    max_speed: float
    speed_factor: float
    speed_spread: float
    min_speed_factor: float
    max_speed_factor: float
    desired_max_speed: float
    dawdle: float
    accel: float
    decel: float
    headway: float
    min_gap: float
    politeness: float
    threshold: float
    bias: float
    critical_gap: float
    clearing_margin: float
    engine: float
    spread: float
    occupancy: float
    has_priority: bool
    kind: VehicleKind
    class_bit: int
    size: int  # 0 for cars, 1 for long vehicles
    exhaust: Exhaust
    is_no_car: bool  # its exhaust is not `car_exhaust`


class Model(Struct):
    segments: Table[Segment]
    conflicts: Table[Conflict]
    foe_lanes: Ints  # for each connector, the lanes that its drivers watch for a gap
    roads: Table[Road]
    turns: Table[Turn]
    barriers: Table[Barrier]
    tracks: Table[Track]
    crosswalks: Table[Crosswalk]
    crosswalk_zones: Table[CrosswalkZone]
    zones_by_connector: Ints
    first_zone: Ints  # in that, by segment; and one more, for the end
    walk_legs: Table[WalkLeg]
    outlines: Table[Outline]
    points: Table[Point]
    drivers: Table[DriverClass]
    car_exhaust: Table[Exhaust]  # one row
    has_only_cars: bool
    longest: float  # vehicle
    inward: float  # 1 where the inner lanes are to the left, else -1
    top_speed: float  # of any lane
