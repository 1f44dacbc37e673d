"""The lights and push buttons of crosswalks."""

from trafficgym.core.driving.idm import real
from trafficgym.core.model import NEVER
from trafficgym.core.signals.colours import Colour, is_green
from trafficgym.core.signals.phases import GreenPhase
from trafficgym.core.signals.state import Signals
from trafficgym.jit import kernel


@kernel
def shows_walk(signals: Signals, crosswalk: int) -> bool:
    return is_green(signals.colours[signals.model.crosswalks[crosswalk].link])


@kernel
def lets_cross(signals: Signals, phase: GreenPhase, crosswalk: int) -> bool:
    link = signals.model.crosswalks[crosswalk].link - signals.model.layouts[phase.signal].first_link
    return is_green(signals.model.patterns[phase.pattern + link])


@kernel
def is_pushed(signals: Signals, phase: GreenPhase) -> bool:
    """Whether somebody waits at one of its crosswalks."""
    layout = signals.model.layouts[phase.signal]
    for i in range(layout.first_crosswalk, layout.first_crosswalk + layout.crosswalks):
        if signals.crosswalks[i].waiting > 0 and lets_cross(signals, phase, i):
            return True
    return False


@kernel
def time_walk(signals: Signals, phase: GreenPhase, seconds: float) -> None:
    """Let people start across its crosswalks only for so long, or to the end of a walk that another
    phase has begun."""
    layout = signals.model.layouts[phase.signal]
    for i in range(layout.first_crosswalk, layout.first_crosswalk + layout.crosswalks):
        if lets_cross(signals, phase, i):
            crosswalk = signals.crosswalks[i]
            begun = crosswalk.walk_until if crosswalk.walk_until < NEVER else 0
            crosswalk.walk_until = max(begun, signals.tick + int(seconds / signals.model.dt + 0.5))


@kernel
def show_timed_walks(signals: Signals, signal: int) -> None:
    """Such a crosswalk has green only for its walk, and not for the rest of its phase."""
    layout = signals.model.layouts[signal]
    for i in range(layout.first_crosswalk, layout.first_crosswalk + layout.crosswalks):
        until = signals.crosswalks[i].walk_until
        if until < NEVER:
            colour = Colour.GO if signals.tick < until else Colour.RED
            signals.colours[signals.model.crosswalks[i].link] = colour


@kernel
def cleared_at(signals: Signals, old: GreenPhase, new: GreenPhase) -> int:
    """The tick by which the last to start will be across the crosswalks that a change closes."""
    layout, tick = signals.model.layouts[old.signal], 0
    for i in range(layout.first_crosswalk, layout.first_crosswalk + layout.crosswalks):
        if not lets_cross(signals, new, i):
            tick = max(tick, signals.crosswalks[i].entered + signals.model.crosswalks[i].clearance)
    return tick


@kernel
def sense_crosswalks(signals: Signals) -> None:
    """To a controller, a crosswalk is one more lane, with people for its queue."""
    for i in range(len(signals.model.crosswalks)):
        button, row = signals.crosswalks[i], signals.measures[signals.model.crosswalks[i].sensor]
        row.count = row.queue = row.halted = button.waiting
        waited = real(signals.tick - button.called) * signals.model.dt
        row.longest = row.starved = waited if button.waiting else 0.0
