"""Passes changed colours on to the connectors, and to the drivers whom they concern."""

from trafficgym.core.meso.discharge import show_queue
from trafficgym.core.meso.queues import is_meso
from trafficgym.core.occupancy import next_in_line, wake
from trafficgym.core.signals.colours import is_green, is_stricter, must_stop
from trafficgym.core.signals.timing import update_signals
from trafficgym.core.state import State
from trafficgym.jit import kernel


@kernel
def show_signals(s: State) -> None:
    signals = s.signals
    if s.tick < signals.due and s.tick != 0:
        return
    update_signals(signals)
    for signal in range(len(signals.states)):
        if not signals.states[signal].has_changed:
            continue
        signals.states[signal].has_changed = False
        layout = signals.model.layouts[signal]
        for i in range(layout.first_connector, layout.first_connector + layout.connectors):
            colour = signals.colours[signals.model.links[i]]
            if colour != s.junctions.shown[i]:
                s.junctions.shown[i] = colour
                show_colour(s, signals.model.connectors[i], colour)


@kernel
def show_colour(s: State, c: int, colour: int) -> None:
    lane, segment_state = s.model.segments[c].source, s.segments[c]
    before, segment_state.colour = segment_state.colour, colour
    if is_meso(s, lane):
        show_queue(s, lane, before, colour)
    if must_stop(before) and not must_stop(colour):
        wake(s, s.occupancies[next_in_line(s, s.segments[lane].head)].vehicle)
    elif is_stricter(colour, before) and not is_green(colour):
        p = segment_state.head
        while p:
            s.vehicles[s.occupancies[p].vehicle].request.must_recheck = True
            wake(s, s.occupancies[p].vehicle)
            p = s.occupancies[p].behind
