"""What the two rings of a controller show together."""

from trafficgym.core.model import NEVER
from trafficgym.core.signals.colours import Colour, is_green
from trafficgym.core.signals.phases import Controller, Ring, Stage
from trafficgym.core.signals.state import Signals
from trafficgym.jit import kernel, subroutine


@kernel
def ring_of(signals: Signals, signal: int, r: int) -> Ring:
    return signals.plans.rings[2 * signals.model.layouts[signal].schedule + r]


@kernel
def _colour(signals: Signals, phase: int, link: int) -> int:
    return signals.model.patterns[signals.model.plans.ring_phases[phase].phase.pattern + link]


@kernel
def _shown_by(signals: Signals, ring: Ring, link: int, kept: int) -> int:
    """`kept` is the colour that the link is to have next, if it may run on into that."""
    colour = _colour(signals, ring.phase, link)
    if ring.stage == Stage.GREEN or colour <= kept:
        return colour
    if ring.stage == Stage.YELLOW:
        return Colour.YELLOW if is_green(colour) else colour
    return Colour.STOP if kept == Colour.STOP else Colour.RED


@subroutine
def show_rings(signals: Signals, signal: int, controller: Controller) -> None:
    """A phase that protects a link rules it, through its yellow and all-red too."""
    layout, state = signals.model.layouts[signal], signals.states[signal]
    plan = signals.model.plans.plans[controller.plan]
    first, second = ring_of(signals, signal, 0), ring_of(signals, signal, 1)
    for link in range(layout.links):
        after = max(_colour(signals, first.target, link), _colour(signals, second.target, link))
        kept = after if plan.overlaps else Colour.RED
        one, other = _shown_by(signals, first, link, kept), _shown_by(signals, second, link, kept)
        is_first = _colour(signals, first.phase, link) == Colour.GO
        if is_first != (_colour(signals, second.phase, link) == Colour.GO):
            colour = one if is_first else other
        elif min(one, other) == Colour.YELLOW and max(one, other) == Colour.STOP:
            colour = Colour.YELLOW
        else:
            colour = max(one, other)
        signals.colours[layout.first_link + link] = colour
    pair = (first.target - plan.first_phase) * plan.phases + second.target - plan.first_phase
    state.green, state.has_changed = signals.model.plans.pairs[plan.first_pair + pair], True
    is_changing = first.stage != Stage.GREEN or second.stage != Stage.GREEN
    state.since = NEVER // 2 if is_changing else signals.tick
