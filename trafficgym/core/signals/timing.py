"""Signal timing: programmes, and for controlled signals minimum green, yellow and all-red."""

import math

from trafficgym.core.model import NEVER
from trafficgym.core.signals.colours import Colour, is_green, is_stricter
from trafficgym.core.signals.phases import GreenPhase, Stage
from trafficgym.core.signals.schedules import follow_schedule
from trafficgym.core.signals.state import Change, Control, Signals, show_pattern
from trafficgym.core.signals.walks import cleared_at, is_pushed, lets_cross
from trafficgym.jit import Double, entry, kernel

SHORTEST_WALK = 4.0  # s


@kernel
def green_phase(signals: Signals, signal: int, green: int) -> GreenPhase:
    return signals.model.greens[signals.model.layouts[signal].first_green + green]


@kernel
def last_change(signals: Signals, signal: int) -> Change:
    layout, state = signals.model.layouts[signal], signals.states[signal]
    return signals.model.changes[layout.first_change + state.previous * layout.greens + state.green]


@kernel
def decision_tick(period: Double, count: int) -> int:
    """The first tick by which so many periods have passed. A period need not be whole ticks."""
    return min(math.ceil(count * period - 1e-4), NEVER)


@kernel
def next_decision(period: Double, tick: int) -> int:
    return decision_tick(period, int((tick + 1e-4) / period) + 1)


@kernel
def may_change(signals: Signals, signal: int) -> bool:
    state = signals.states[signal]
    return signals.tick >= max(state.since + signals.model.min_green, state.held_until)


@kernel
def request(signals: Signals, signal: int, green: int) -> None:
    """Ask for a green phase. The request waits until the timing allows it, or is replaced."""
    state = signals.states[signal]
    state.request = -1 if green == state.green else green
    if state.request >= 0 and state.stage == Stage.GREEN:
        state.due = min(state.due, max(state.since + signals.model.min_green, state.held_until))
        signals.due = min(signals.due, state.due)


@entry
def update_signals(signals: Signals) -> None:
    """Bring the colours up to the signals' tick."""
    due = NEVER
    for signal in range(len(signals.states)):
        state = signals.states[signal]
        if state.due <= signals.tick:
            if state.control != Control.PLAN:
                _follow_requests(signals, signal)
            elif signals.model.layouts[signal].schedule < 0:
                _follow_programme(signals, signal)
            else:
                follow_schedule(signals, signal)
        due = min(due, state.due)
    signals.due = due


@entry
def show_interval(signals: Signals, signal: int, interval: int) -> None:
    model = signals.model
    show_pattern(
        signals, signal, model.intervals[model.layouts[signal].first_interval + interval].pattern
    )
    signals.due = 0


@kernel
def _follow_programme(signals: Signals, signal: int) -> None:
    model, state = signals.model, signals.states[signal]
    layout = model.layouts[signal]
    if state.interval < 0:
        state.interval_end = -layout.start
    while state.interval < 0 or state.interval_end <= signals.tick * model.dt + 1e-6:
        state.interval = (state.interval + 1) % layout.intervals
        state.interval_end += model.intervals[layout.first_interval + state.interval].duration
    interval = model.intervals[layout.first_interval + state.interval]
    show_pattern(signals, signal, interval.pattern)
    state.due = int(min(math.ceil(state.interval_end / model.dt - 1e-6), NEVER))
    state.green = interval.green
    state.since = signals.tick if interval.is_green else state.due


@kernel
def _follow_requests(signals: Signals, signal: int) -> None:
    model, state = signals.model, signals.states[signal]
    if state.stage == Stage.GREEN:
        greens = model.layouts[signal].greens
        if state.request < 0 and greens > 1 and signals.tick - state.since >= model.max_green:
            state.request = (state.green + 1) % greens
            state.held_until = state.walk_until
        if state.request >= 0 and may_change(signals, signal):
            state.previous, state.green, state.request = state.green, state.request, -1
            state.stage, state.began = Stage.YELLOW, signals.tick
            change = last_change(signals, signal)
            old, new = (
                green_phase(signals, signal, state.previous),
                green_phase(signals, signal, state.green),
            )
            state.since = max(
                signals.tick + change.yellow + change.all_red, cleared_at(signals, old, new)
            )
            state.held_until = state.since + max(state.hold, change.hold)
    amber_end = state.since - last_change(signals, signal).all_red
    if state.stage == Stage.YELLOW and signals.tick >= amber_end:
        state.stage = Stage.ALL_RED
    if state.stage == Stage.ALL_RED and signals.tick >= state.since:
        state.stage = Stage.GREEN
        walking = _walking_time(signals, green_phase(signals, signal, state.green))
        state.walk_until = state.since + math.ceil(walking / model.dt - 1e-4)
        state.held_until = max(state.held_until, state.walk_until)
    if state.stage == Stage.GREEN:
        show_pattern(signals, signal, green_phase(signals, signal, state.green).pattern)
        state.due = min(state.since + model.max_green, NEVER)
        if state.request >= 0:
            state.due = min(state.due, max(state.since + model.min_green, state.held_until))
    else:
        _show_transition(signals, signal)
        state.due = amber_end if state.stage == Stage.YELLOW else state.since
        if signals.tick < _yellow_start(signals, signal):
            state.due = _yellow_start(signals, signal)


@kernel
def _walking_time(signals: Signals, phase: GreenPhase) -> float:
    """Seconds for which a green that begins now must be held. The walk goes on for as long as the
    green does, and its clearance is part of the next change."""
    if phase.has_pedestrian_recall:
        return phase.walk + phase.pedestrian_clearance
    return max(phase.walk, SHORTEST_WALK) if is_pushed(signals, phase) else 0.0


@kernel
def _yellow_start(signals: Signals, signal: int) -> int:
    """Until then, vehicles keep their green while people clear the crosswalks."""
    change = last_change(signals, signal)
    return signals.states[signal].since - change.all_red - change.yellow


@kernel
def _show_transition(signals: Signals, signal: int) -> None:
    """Links that lose right of way show yellow, then red. The others keep what they had."""
    model, state = signals.model, signals.states[signal]
    layout = model.layouts[signal]
    old = green_phase(signals, signal, state.previous).pattern
    new = green_phase(signals, signal, state.green).pattern
    is_clearing = signals.tick < _yellow_start(signals, signal)
    for link in range(layout.links):
        before, after = model.patterns[old + link], model.patterns[new + link]
        if layout.clearance >= 0:
            passing = model.patterns[layout.clearance + link]
            after = passing if is_stricter(passing, after) else after
        if (
            before == Colour.GO
            and after == Colour.YIELD
            and last_change(signals, signal).ends_protection
        ):
            after = Colour.RED
        colour = before
        if is_green(before) and not is_green(after):
            colour = Colour.YELLOW if state.stage == Stage.YELLOW else after
        elif before == Colour.STOP and after == Colour.RED:
            colour = Colour.RED
        signals.colours[layout.first_link + link] = before if is_clearing else colour
    for i in range(layout.first_crosswalk, layout.first_crosswalk + layout.crosswalks):
        if not lets_cross(signals, green_phase(signals, signal, state.green), i):
            signals.colours[model.crosswalks[i].link] = Colour.RED
    state.has_changed = True
