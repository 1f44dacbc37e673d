"""What departures and routing keep."""

from trafficgym.core.indices import (
    VehicleIndex,
)
from trafficgym.jit import (
    Double,
    Floats,
    Group,
    Ints,
    Row,
    Table,
)

# In place of a connector: it must change lane; its route ends; it is leaving this lane.
NO_EXIT, ARRIVE, SHADOW = -1, -2, -3
BEST_LANE, RANDOM_LANE, FIRST_LANE, ANY_LANE = -1, -2, -3, -4  # in place of a lane of departure
AT_BASE, AT_RANDOM = -1e6, -2e6  # in place of a position of departure
AT_END = 0.0  # in place of a position of arrival
LANDMARKS = 6  # roads that guide the search for a route


class Trip(Row):
    tick: int
    leg: int
    driver: int
    lane: int  # an index, or a rule such as BEST_LANE
    speed: float  # negative: the fastest that is safe
    position: float
    arrival: float  # a position; negative from the end
    speed_factor: float  # 0: it is drawn
    is_routed: bool  # at departure, by the traffic


class TripState(Row):
    """What has become of a trip. Ticks, unless said."""

    vehicle: VehicleIndex  # 0 unless it is running in detail
    leg: int  # the one that it is on, while it has no occupancy to say so
    next_waiting: int
    entered: int  # 1 + the tick; 0 until then
    arrived: Double  # s; 0 until then
    free_time: float  # s that its distance would have taken at its desired speeds
    waited: int
    longest: int
    queued: int  # waiting on signalled lanes
    approach: int  # on signalled lanes
    was_seen: bool  # on one
    is_diverted: bool  # it has heard of the diversions
    is_parked: bool


class Dwell(Row):
    """A trip's, at the stop that it is making."""

    end: int  # a tick
    counted: int  # the tick up to which it has been counted
    lane: int  # beside which it is parked, and where
    position: float


class EntryQueue(Row):
    """The trips that wait to enter one lane."""

    first: int
    last: int
    count: int
    retry: int  # the tick at which to try the first again


class DemandState(Group):
    shared = frozenset({"trips"})

    trips: Table[Trip]
    trip_states: Table[TripState]
    dwells: Table[Dwell]  # by trip; empty if no route has a stop
    next_trip: int  # the first that is not yet due
    entrances: Ints  # lanes with trips waiting
    entrance_count: int
    first_parked: int  # a trip; the others follow by `next_waiting`
    parked: int


class RoadLoad(Row):
    demand: float  # vehicles on it or waiting for it, smoothed
    free_time: float
    slowness: float  # the share of their speed limit that its vehicles lack, smoothed
    cost: float  # s
    is_closed: bool
    avoided_by: int  # the classes that go round it, once they have heard of the diversion
    diverts: float  # the share of its drivers who hear of that
    search: int  # the route search that last reached it, and what that found
    reached: float
    via: int


class Leg(Row):
    """One road of a route. The legs of a route are consecutive."""

    road: int
    first_plan: int
    remaining: int  # legs after this one
    stop: int  # at which these legs end, or 0


class Stop(Row):
    lane: int  # an index from the kerb, or -1 for any
    start: float  # of the stopping place
    position: float  # of the front
    duration: float  # s
    until: float  # s after the trip fell due
    is_parking: bool
    onward: int  # the first leg after it, on the same road


class LanePlan(Row):
    """What a route means for one lane of one leg."""

    exit: int
    shift: int  # lanes to move: positive inward
    cost: float  # of the lane changes from here on
    is_urgent: bool
    beyond: float  # m past the end of this lane, by which it must have been left
    seen_by: int
    to_line: float  # from the start of this lane to the line of `seen_by`
    charged_to: int


class Rerouting(Row):
    """One vehicle's."""

    tick: int  # at which it next looks for a better route
    is_regular: bool  # it does so from time to time
    is_lost: bool  # it has given up on reaching the lane that its route needs


class RoutingState(Group):
    shared = frozenset({"legs", "lane_plans", "stops", "landmark_times"})

    legs: Table[Leg]  # only appended to, and copied before the first write; so is the next
    lane_plans: Table[LanePlan]
    stops: Table[Stop]  # from index 1
    legs_used: int
    plans_used: int
    owns_routes: bool  # it has made that copy
    loads: Table[RoadLoad]
    landmark_times: Floats  # by road: at free flow from each landmark, and minus those to each
    tracks_costs: bool
    by_speeds: bool  # costs are travel times at the measured speeds, in place of BPR's
    next_update: int  # of the costs, a tick
    reroute_share: float
    closures: int  # roads, those of diversions too
    searches: int
    reroutes: int
