"""What the queue model keeps."""

from trafficgym.core.driving.state import SpeedPreference
from trafficgym.jit import (
    Bytes,
    Double,
    Group,
    Ints,
    Long,
    Row,
    Table,
)


class Queue(Row):
    """One lane in the queue model; see `queues`."""

    handover: float  # where detailed vehicles join the queue; FAR if the lane is detailed
    was_meso: bool  # before the area was last moved
    is_halted: bool  # its first vehicle has had to stop
    count: int
    head: int  # trips
    tail: int
    started: int  # the ticks at which it last moved off, and at which its light last shut
    shut: int
    lag: float  # s that the next vehicle still loses by that start
    free_at: Double  # when the next may leave, and when the next may enter
    entry_at: Double
    visit: Long


class QueuedVehicle(Row):
    """A trip while it is in the queue model."""

    ready: Double  # when it is at its goal, if nothing holds it up
    goal: float
    cruise: float  # its speed on this lane
    lane: int
    driver: int
    behind: int  # a trip, or -1
    since: int  # the tick at which its totals were last updated
    free_left: float  # s of free time from then to its goal
    waited: int  # ticks since it last passed a signal
    entry_wait: int
    exit: int  # this and the next three are from its `LanePlan`
    seen_by: int
    to_line: float
    charged_to: int
    position: float  # estimates, made on request
    speed: float
    space: float
    length: float
    min_gap: float
    headway: float
    accel: float
    decel: float
    preference: SpeedPreference
    route_tick: int
    reroutes: bool


class MesoState(Group):
    queues: Table[Queue]  # by lane, as are the next two; empty while everything is detailed
    queue_tick: Ints  # when its first vehicle next needs attention
    is_called: Bytes  # that tick has come
    vehicles: Table[QueuedVehicle]  # by trip
    count: int
    returning: int  # how many may return to the detailed model in this tick
