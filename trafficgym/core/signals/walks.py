"""The lights and push buttons of crosswalks."""

from trafficgym.core.driving.idm import real
from trafficgym.core.signals.colours import is_green
from trafficgym.core.signals.phases import GreenPhase
from trafficgym.core.signals.state import Signals
from trafficgym.jit import kernel


@kernel
def shows_walk(signals: Signals, crosswalk: int) -> bool:
    is_open = is_green(signals.colours[signals.model.crosswalks[crosswalk].link])
    return is_open and signals.tick < signals.crosswalks[crosswalk].walk_until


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
    """Let people start across its crosswalks only for so long."""
    layout = signals.model.layouts[phase.signal]
    for i in range(layout.first_crosswalk, layout.first_crosswalk + layout.crosswalks):
        if lets_cross(signals, phase, i):
            signals.crosswalks[i].walk_until = signals.tick + int(seconds / signals.model.dt + 0.5)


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
