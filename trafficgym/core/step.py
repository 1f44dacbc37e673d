"""One tick: the stages in order."""

from trafficgym.core.demand.costs import update_costs
from trafficgym.core.demand.departures import insert, queue_due_trips
from trafficgym.core.demand.placement import LONGEST_TAIL
from trafficgym.core.demand.routing import reroute
from trafficgym.core.driving.lane_change import change_lanes
from trafficgym.core.driving.lookahead import look_around
from trafficgym.core.driving.movement import drive
from trafficgym.core.driving.progress import progress
from trafficgym.core.junctions.gridlock import check_for_gridlock
from trafficgym.core.junctions.lights import show_signals
from trafficgym.core.junctions.requests import gather_requests, grant_requests
from trafficgym.core.measure.classes import call_for_priority
from trafficgym.core.measure.detectors import read_detectors
from trafficgym.core.measure.emissions import add_co2, add_stops
from trafficgym.core.meso.discharge import call_queues, serve_queues
from trafficgym.core.occupancy import spare_occupancies
from trafficgym.core.pedestrians.walking import move_people
from trafficgym.core.signals.crossings import work_barriers
from trafficgym.core.state import Need, State
from trafficgym.jit import flagged, kernel

SPARE_VEHICLES = 65  # beyond the last vehicle: flags are read 64 at a time


@kernel
def step(s: State) -> Need:
    """If it needs anything, Python must supply that before the same tick is tried again."""
    if not s.junctions.is_granting:
        has_queues = len(s.meso.queues) > 0
        if not (queue_due_trips(s) and reroute(s)) or (has_queues and not call_queues(s)):
            return Need.ROUTES
        need = _lacking_space(s)
        if need != Need.NOTHING:
            return need
        if s.signals.plans.is_detecting:
            read_detectors(s)
        if len(s.signals.priority_calls):
            call_for_priority(s)
        show_signals(s)
        if len(s.model.crosswalks):
            move_people(s)
        if len(s.model.tracks):
            work_barriers(s)
        change_lanes(s)
        if has_queues:
            serve_queues(s)
        insert(s)
        gather_requests(s)
    if not grant_requests(s):
        return Need.OCCUPANCIES
    look_around(s)
    s.tick = s.signals.tick = s.tick + 1
    drive(s)
    is_sampled = s.tick % s.second == 0
    if is_sampled:
        add_co2(s)
    progress(s)
    if is_sampled:
        add_stops(s)
    check_for_gridlock(s)
    update_costs(s)
    return Need.NOTHING


@kernel
def _lacking_space(s: State) -> Need:
    newcomers = s.demand.entrance_count + s.meso.returning + s.demand.parked
    if s.count + newcomers + SPARE_VEHICLES > len(s.vehicles):
        return Need.VEHICLES
    spare = spare_occupancies(s) - (1 + 2 * LONGEST_TAIL) * newcomers
    if spare < s.count:  # each lane change takes one
        for _ in flagged(s.lane_changing.is_due, 0, s.count + 1):
            spare -= 1
    return Need.OCCUPANCIES if spare < 0 else Need.NOTHING
