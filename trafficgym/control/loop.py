"""Runs the core with its controllers in the loop."""

from trafficgym.control.classical import decide
from trafficgym.core.episode import World
from trafficgym.core.measure.lanes import measure
from trafficgym.core.parallel.workers import with_helpers
from trafficgym.core.state import PAUSED, READY, State
from trafficgym.core.step import step
from trafficgym.jit import entry, kernel


@kernel
def advance(s: State) -> int:
    """Run to the tick `until`. Returns READY, or what Python must see to before another call."""
    while s.tick < s.until:
        if s.tick >= s.pause:
            return PAUSED
        if s.tick >= s.panel.next_decision:
            measure(s)
            decide(s.panel)
        need = step(s)
        if need != READY:
            return need
    return READY


@entry
def _advance(s: State, until: int) -> int:
    s.until = until
    return advance(s)


def run_to(world: World, tick: int, threads: int = 1) -> None:
    while (need := with_helpers(world.state, threads, _advance, world.state, tick)) != READY:
        world.serve(need)
