"""Level crossings. A barrier closes the road from well before a train comes until it has left."""

from trafficgym.core.driving.idm import ticks_in, time_to
from trafficgym.core.junctions.lights import show_colour
from trafficgym.core.model import Track
from trafficgym.core.occupancy import front, rear
from trafficgym.core.signals.colours import Colour
from trafficgym.core.state import State
from trafficgym.jit import kernel, optional

WARNING, OPENING = 20.0, 6.0  # s before a train comes, and after it has left


@optional
def work_barriers(s: State) -> None:
    for i in range(len(s.model.tracks)):
        track = s.model.tracks[i]
        if _has_train(s, track):
            s.barriers_open_at[track.crossing] = s.tick + ticks_in(s, OPENING)
    for i in range(len(s.model.barriers)):
        c = s.model.barriers[i].connector
        is_open = s.tick >= s.barriers_open_at[s.model.barriers[i].crossing]
        if is_open != (s.segments[c].colour == Colour.GO):
            show_colour(s, c, Colour.GO if is_open else Colour.RED)


@kernel
def _has_train(s: State, track: Track) -> bool:
    p = s.segments[track.segment].head
    while p:
        occupancy = s.occupancies[p]
        v, distance = occupancy.vehicle, track.distance - front(s, occupancy)
        if s.model.drivers[s.vehicles[v].driver].class_bit & track.classes:
            if distance < 0.0 and rear(s, occupancy) < s.model.segments[track.segment].length:
                return True
            if distance >= 0.0 and not s.vehicles[v].is_held and time_to(s, v, distance) < WARNING:
                return True
        p = occupancy.behind
    return False
