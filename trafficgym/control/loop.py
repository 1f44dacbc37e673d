"""Runs the core with its controllers in the loop."""

from collections.abc import Callable

from trafficgym.control.classical import decide
from trafficgym.core.episode import Episode
from trafficgym.core.measure.lanes import measure
from trafficgym.core.measure.samples import add_frame
from trafficgym.core.parallel.workers import with_workers
from trafficgym.core.state import Need, State
from trafficgym.core.step import step
from trafficgym.jit import entry


@entry
def advance(s: State, until: int) -> Need:
    """Run to a tick. Returns what Python must see to before another call, if anything."""
    while s.tick < until:
        if s.tick >= s.pause:
            return Need.PAUSE
        if s.tick >= s.recording.due and not add_frame(s, s.recording):
            return Need.PAUSE
        if s.tick >= s.signals.next_decision:
            measure(s)
            decide(s.signals)
        need = step(s)
        if need != Need.NOTHING:
            return need
    return Need.NOTHING


def run_to(
    episode: Episode, tick: int, threads: int = 1, run: Callable[[State, int], Need] = advance
) -> None:
    while (need := with_workers(episode.state, threads, run, episode.state, tick)) != Need.NOTHING:
        episode.serve(need)
