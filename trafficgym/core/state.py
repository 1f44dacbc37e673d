"""Everything that changes while a simulation runs.

A vehicle's position `x` is an odometer reading of its front bumper. It holds an occupancy on every
segment that its body touches or that it has claimed, which says at what reading that segment
starts. Each segment lists its occupancies in order, so a leader is the occupancy ahead, even across a
junction, and the gap to it is the difference of two odometers plus a constant.

Index 0 and occupancy 0 stand for nobody.
"""

from trafficgym.core.model import Model
from trafficgym.core.signals.state import Signals
from trafficgym.jit import (
    Bytes,
    Double,
    Floats,
    Ints,
    Long,
    Longs,
    Row,
    Struct,
    Table,
    Unsigned,
)

NO_EXIT, ARRIVE, SHADOW = (
    -1,
    -2,
    -3,
)  # instead of a connector: change lane; route ends; lane being left
GRANTED, LIGHT, GAP, ROOM, BLOCKED = range(5)  # answers to a request for a junction
BEST_LANE, RANDOM_LANE, FIRST_LANE = -1, -2, -3
AT_BASE, AT_RANDOM = -1e6, -2e6  # positions of departure
READY, NEEDS_VEHICLES, NEEDS_OCCUPANCIES, NEEDS_LEGS, PAUSED = range(
    5
)  # why a run came back to Python
WAITING_SPEED = 0.1  # m/s


class Occupancy(Row):
    vehicle: int
    segment: int
    origin: float  # the vehicle's odometer at the start of the segment
    stop_line: float  # the segment's, for this vehicle's size
    ahead: int  # other vehicles' occupancies on the segment
    behind: int
    onward: int  # this vehicle's occupancies on the next and the last segment
    previous: int
    leg: int  # -1 where only its tail lies, before the start of its way
    exit: int  # on a lane: the connector that it will take
    ticket: int  # on a connector: claims pass each conflict in the order of their tickets
    late_ticket: int  # for conflicts beyond the waiting point; NEVER until granted
    since: int
    row: int  # in the conflict table
    column: int
    next_claim: int  # at the same junction
    is_contested: bool  # some earlier claim may still be in the way


class Vehicle(Row):
    """What a vehicle needs only at events. What it needs every tick is in the state's columns."""

    trip: int
    length: float
    decel: float
    stopping: float  # 1 / (2 decel)
    max_speed: float
    speed_factor: float
    dawdle: float
    desired: float  # speed, on the segment under its front
    rear: int  # occupancies: the hindmost, the one under its front, the furthest claimed
    here: int
    last: int
    shadow: int  # its occupancy on the lane that it is leaving
    listed: int  # 1 + its position among the awake
    answer: int  # the last answer to its request
    asked: int  # the tick of the first refusal
    waits_for: int  # a trip, or -1
    courtesy: int  # a trip that it is letting in, until the next field's tick
    courtesy_until: int
    route_tick: int
    command: float  # a cap on its acceleration from outside, until the next field's tick
    command_until: int
    is_asking: bool  # its request is in the heap
    must_recheck: bool  # its claims
    is_held: bool  # by an incident
    reroutes: bool  # from time to time
    is_lost: bool  # it has given up on reaching the lane that its route needs
    is_on_approach: bool
    driver: int
    size: int
    critical_gap: float
    wish: int  # a lane change: 1 inward, -1 to the kerb
    lateral: float  # its offset when the change began
    change_start: int
    change_end: int
    inner_hint: int  # occupancies near it on the two sides
    kerb_hint: int
    seen_by: int  # sensors: of the signalled lane that it is on or coming to
    exit_sensor: int  # of the lane that it is on, if that is only an exit
    charged_to: int  # of its next signalled movement
    delayed_by: int  # the same, but it stays with a signal while the vehicle crosses its junction
    line_at: float  # its odometer at the line of `seen_by`
    lane_waited: int  # `waited`, the tick and its odometer when its totals were last updated
    lane_tick: int
    mark: float
    entry_wait: int  # the part of `waited` that it spent outside the network
    visit: Long  # marks it during a search for rings


class SegmentState(Row):
    """The changing side of a segment."""

    head: int  # occupancies
    tail: int
    limit: float
    colour: int
    load: int  # cm of queue that its vehicles would make
    reserved: int  # cm for vehicles that wait inside the junction before it
    blocked_at: float
    first_waiting: int  # trips that wait to enter, or -1
    last_waiting: int
    waiting: int
    retry: int  # the tick at which to try the first again


class RoadLoad(Row):
    demand: float  # vehicles on it or waiting for it, smoothed
    free_time: float
    cost: float  # s
    is_closed: bool
    search: int  # the route search that last reached it, and what that found
    reached: float
    via: int


class Leg(Row):
    """One road of a route. The legs of a route are consecutive."""

    road: int
    first_plan: int
    remaining: int  # legs after this one


class LanePlan(Row):
    """What a route means for one lane of one leg."""

    exit: int
    shift: int  # lanes to move: positive inward
    cost: float  # of the lane changes from here on
    is_urgent: bool
    seen_by: int
    to_line: float  # from the start of this lane to the line of `seen_by`
    charged_to: int


class Trip(Row):
    tick: int
    leg: int
    driver: int
    lane: int  # an index, or a rule such as BEST_LANE
    speed: float  # negative: the fastest that is safe
    position: float
    is_routed: bool  # at departure, by the traffic


class TripState(Row):
    """What has become of a trip. Ticks, unless said."""

    vehicle: int  # 0 unless it is running in detail
    leg: int  # until it enters, and while it is a queued vehicle
    next_waiting: int
    entered: int  # 1 + the tick; 0 until then
    arrived: Double  # s; 0 until then
    free_time: float  # s that its distance would have taken at its desired speeds
    waited: int
    longest: int
    queued: int  # waiting on signalled lanes
    approach: int  # on signalled lanes
    was_seen: bool  # on one


class SensorTotals(Row):
    """The waiting charged to one sensor by vehicles that have moved on, or cannot enter."""

    waited: Long
    delay: Double
    backlog_ticks: Long  # the sum of the ticks at which the backlog fell due
    backlog: int
    passed: int
    longest: int


class Queue(Row):
    """One lane in the queue model; see `queues`."""

    handover: float  # where detailed vehicles become queued vehicles; FAR if the lane is detailed
    was_meso: bool  # before the area was last moved
    is_halted: bool  # its first vehicle has had to stop
    count: int
    head: int  # trips
    tail: int
    started: int  # the ticks at which it last moved off, and at which its light last shut
    shut: int
    lag: float  # s that the next queued vehicle still loses by that start
    free_at: Double  # when the next may leave, and when the next may enter
    entry_at: Double
    visit: Long


class QueuedVehicle(Row):
    """A trip while it is in the queue model."""

    ready: Double  # when it is at its goal, if nothing holds it up
    goal: float
    cruise: float  # its speed on this lane
    lane: int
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
    max_speed: float
    speed_factor: float
    dawdle: float
    route_tick: int
    reroutes: bool


class State(Struct):
    shared = frozenset({"model", "trips", "legs", "lane_plans"})

    model: Model
    signals: Signals
    seed: Unsigned
    tick: int
    until: int  # the tick to run to
    pause: int  # a tick at which Python has work to do
    is_granting: bool  # the tick was interrupted while claims were being granted
    dt: float
    rate: float  # 1 / dt
    second: int  # ticks, rounded: for what is done about once a second
    changes_freely: bool
    reroute_share: float
    tracks_costs: bool
    closures: int

    count: int  # vehicles, in indices 1 to count
    x: Floats
    speed: Floats
    waited: Ints  # ticks since it last passed a signal
    leader: Ints
    offset: Floats  # gap = leader's x + offset - x
    stop_at: Floats  # a line to brake for
    max_x: Floats  # a reading that it must not pass
    max_accel: Floats  # on acceleration, from whatever else is in the way
    target_speed: Floats  # IDM's v0, and its inverse
    inverse_speed: Floats
    accel: Floats
    firm_decel: Floats  # the hardest that it brakes for a line or a limit
    headway: Floats
    min_gap: Floats
    braking: Floats  # 1 / (2 sqrt(a b))
    wake_x: Floats  # it looks around again at this reading, or at this tick
    wake_tick: Ints
    lane_check_tick: Ints  # when it next thinks of changing lane
    still_at: Floats  # its odometer at the last check, and since when it has stood there
    still_since: Ints
    lead_x: Floats  # scratch, as is the next
    lead_speed: Floats
    is_alert: Bytes  # while requests are gathered: which of the awake will ask
    is_checking_lanes: Bytes  # once it has, whether it wants a change
    vehicles: Table[Vehicle]

    awake: Ints  # the indices that need attention in this tick
    awake_count: int
    heap: Longs
    heap_size: int
    occupancies: Table[Occupancy]
    occupancies_used: int
    free_occupancy: int
    spare_occupancies: int
    segments: Table[SegmentState]
    shown: Bytes  # the colours of the signals' connectors, again, where they are quick to compare
    claims: Ints  # by junction, the first occupancy that claims it
    tickets: int
    loads: Table[RoadLoad]
    searches: int

    trips: Table[Trip]
    trip_states: Table[TripState]
    next_trip: int
    entrances: Ints  # lanes with trips waiting
    entrance_count: int
    legs: Table[Leg]  # only appended to; copied before the first write
    lane_plans: Table[LanePlan]
    legs_used: int
    plans_used: int
    owns_routes: bool
    sensor_totals: Table[SensorTotals]

    queues: Table[Queue]  # by lane, as are the next two; empty while everything is detailed
    queue_tick: Ints  # when its first vehicle next needs attention
    is_called: Bytes
    queued: Table[QueuedVehicle]  # by trip
    queued_count: int
    returning: int  # queued vehicles who may need an index in this tick

    workers: int  # other threads; see `parallel.sharing`
    counters: Longs
    stage: int  # the one that is being shared, its range, and the number of its first part
    stage_size: int
    stage_first: Long
    part_size: int

    has_faults: bool  # in this tick
    next_gridlock_check: int
    gridlock_checks: int
    visits: Long
    updates: Long
    lane_changes: int
    reroutes: int
    deadlocks_broken: int
    collisions: int
    hard_brakes: int
    gridlock_tick: int  # 0 until there is one
    ring: Ints  # the trips in it, and where each stands
    ring_segments: Ints
    ring_size: int
