"""A second light, at the waiting point inside a junction."""

from trafficgym.core.signals.colours import must_stop
from trafficgym.core.state import State
from trafficgym.jit import kernel


@kernel
def is_red_inside(s: State, c: int) -> bool:
    link = s.model.segments[c].inner_link
    return link >= 0 and must_stop(s.signals.colours[link])
