"""One tick: the stages in order."""

from trafficgym.core.demand.departures import insert, queue_due_trips
from trafficgym.core.demand.placement import LONGEST_TAIL
from trafficgym.core.demand.routing import reroute, update_costs
from trafficgym.core.driving.idm import ticks_in
from trafficgym.core.driving.lane_change import change_lanes
from trafficgym.core.driving.lookahead import look_around
from trafficgym.core.driving.movement import drive
from trafficgym.core.driving.progress import progress
from trafficgym.core.junctions import gridlock
from trafficgym.core.junctions.gridlock import patrol
from trafficgym.core.junctions.requests import gather_requests, grant_requests
from trafficgym.core.meso.discharge import call_queues, serve_queues, show_queue
from trafficgym.core.meso.queues import is_coarse
from trafficgym.core.model import YELLOW, YIELD
from trafficgym.core.occupancy import next_in_line, wake
from trafficgym.core.signals.timing import update_lights
from trafficgym.core.state import NEEDS_LEGS, NEEDS_PLACES, NEEDS_SLOTS, READY, State
from trafficgym.jit import kernel

SPARE_SLOTS = 65  # beyond the last vehicle: flags are read 64 at a time


@kernel
def step(s: State) -> int:
    """Returns READY, or what Python must supply before the same tick is tried again."""
    if not s.is_granting:
        if not (queue_due_trips(s) and reroute(s) and call_queues(s)):
            return NEEDS_LEGS
        newcomers = s.entrance_count + s.returning
        if s.count + newcomers + SPARE_SLOTS > len(s.x):
            return NEEDS_SLOTS
        if s.count + (1 + 2 * LONGEST_TAIL) * newcomers > s.spare_places:
            return NEEDS_PLACES
        if s.tick >= s.panel.due or s.tick == 0:
            update_lights(s.panel)
            show_lights(s)
        change_lanes(s)
        serve_queues(s)
        insert(s)
        gather_requests(s)
    s.is_granting = not grant_requests(s)
    if s.is_granting:
        return NEEDS_PLACES
    look_around(s)
    s.tick += 1
    s.panel.tick = s.tick
    drive(s)
    progress(s)
    if s.tick >= s.next_patrol:
        s.next_patrol += ticks_in(s, gridlock.PERIOD)
        patrol(s)
        if s.tracks_costs:
            update_costs(s)
    return READY


@kernel
def show_lights(s: State) -> None:
    """Pass changed colours on to the connectors, and to the drivers whom they concern."""
    panel = s.panel
    for signal in range(len(panel.lights)):
        if not panel.lights[signal].has_changed:
            continue
        panel.lights[signal].has_changed = False
        head = panel.wiring.heads[signal]
        for i in range(head.first_connector, head.first_connector + head.connectors):
            colour = panel.colours[panel.wiring.links[i]]
            if colour != s.shown[i]:
                s.shown[i] = colour
                _show_colour(s, panel.wiring.connectors[i], colour)


@kernel
def _show_colour(s: State, c: int, colour: int) -> None:
    lane, live = s.model.segments[c].source, s.live[c]
    before, live.colour = live.colour, colour
    if is_coarse(s, lane):
        show_queue(s, lane, before, colour)
    if before <= YELLOW < colour:
        wake(s, s.places[next_in_line(s, s.live[lane].head)].vehicle)
    elif colour < min(before, YIELD):
        p = live.head
        while p:
            s.vehicles[s.places[p].vehicle].must_recheck = True
            wake(s, s.places[p].vehicle)
            p = s.places[p].behind
