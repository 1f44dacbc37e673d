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
from trafficgym.core.junctions.gridlock import check_for_gridlock
from trafficgym.core.junctions.requests import gather_requests, grant_requests
from trafficgym.core.meso.discharge import call_queues, serve_queues, show_queue
from trafficgym.core.meso.queues import is_meso
from trafficgym.core.model import YELLOW, YIELD
from trafficgym.core.occupancy import next_in_line, wake
from trafficgym.core.signals.timing import update_signals
from trafficgym.core.state import NEEDS_LEGS, NEEDS_OCCUPANCIES, NEEDS_VEHICLES, READY, State
from trafficgym.jit import kernel

SPARE_VEHICLES = 65  # beyond the last vehicle: flags are read 64 at a time


@kernel
def step(s: State) -> int:
    """Returns READY, or what Python must supply before the same tick is tried again."""
    if not s.is_granting:
        if not (queue_due_trips(s) and reroute(s) and call_queues(s)):
            return NEEDS_LEGS
        newcomers = s.entrance_count + s.returning
        if s.count + newcomers + SPARE_VEHICLES > len(s.x):
            return NEEDS_VEHICLES
        if s.count + (1 + 2 * LONGEST_TAIL) * newcomers > s.spare_occupancies:
            return NEEDS_OCCUPANCIES
        if s.tick >= s.signals.due or s.tick == 0:
            update_signals(s.signals)
            show_signals(s)
        change_lanes(s)
        serve_queues(s)
        insert(s)
        gather_requests(s)
    s.is_granting = not grant_requests(s)
    if s.is_granting:
        return NEEDS_OCCUPANCIES
    look_around(s)
    s.tick += 1
    s.signals.tick = s.tick
    drive(s)
    progress(s)
    if s.tick >= s.next_gridlock_check:
        s.next_gridlock_check += ticks_in(s, gridlock.PERIOD)
        check_for_gridlock(s)
        if s.tracks_costs:
            update_costs(s)
    return READY


@kernel
def show_signals(s: State) -> None:
    """Pass changed colours on to the connectors, and to the drivers whom they concern."""
    signals = s.signals
    for signal in range(len(signals.states)):
        if not signals.states[signal].has_changed:
            continue
        signals.states[signal].has_changed = False
        layout = signals.model.layouts[signal]
        for i in range(layout.first_connector, layout.first_connector + layout.connectors):
            colour = signals.colours[signals.model.links[i]]
            if colour != s.shown[i]:
                s.shown[i] = colour
                _show_colour(s, signals.model.connectors[i], colour)


@kernel
def _show_colour(s: State, c: int, colour: int) -> None:
    lane, segment_state = s.model.segments[c].source, s.segments[c]
    before, segment_state.colour = segment_state.colour, colour
    if is_meso(s, lane):
        show_queue(s, lane, before, colour)
    if before <= YELLOW < colour:
        wake(s, s.occupancies[next_in_line(s, s.segments[lane].head)].vehicle)
    elif colour < min(before, YIELD):
        p = segment_state.head
        while p:
            s.vehicles[s.occupancies[p].vehicle].must_recheck = True
            wake(s, s.occupancies[p].vehicle)
            p = s.occupancies[p].behind
