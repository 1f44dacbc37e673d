"""Signal timing: programmes, and for controlled signals minimum green, yellow and all-red."""

import math

from trafficgym.core.model import GO, NEVER, RED, STOP, YELLOW, YIELD
from trafficgym.core.signals.state import ALL_RED, AMBER, PLAN, SHOWING, Change, GreenPhase, Panel
from trafficgym.jit import Double, entry, kernel


@kernel
def green_phase(panel: Panel, signal: int, green: int) -> GreenPhase:
    return panel.wiring.greens[panel.wiring.heads[signal].first_green + green]


@kernel
def _last_change(panel: Panel, signal: int) -> Change:
    head, light = panel.wiring.heads[signal], panel.lights[signal]
    return panel.wiring.changes[head.first_change + light.previous * head.greens + light.green]


@kernel
def decision_tick(period: Double, count: int) -> int:
    """The first tick by which so many periods have passed. A period need not be whole ticks."""
    return min(math.ceil(count * period - 1e-4), NEVER)


@kernel
def next_decision(period: Double, tick: int) -> int:
    return decision_tick(period, int((tick + 1e-4) / period) + 1)


@kernel
def may_change(panel: Panel, signal: int) -> bool:
    light = panel.lights[signal]
    return panel.tick >= max(light.since + panel.wiring.min_green, light.held_until)


@kernel
def request(panel: Panel, signal: int, green: int) -> None:
    """Ask for a green phase. The request waits until the timing allows it, or is replaced."""
    light = panel.lights[signal]
    light.request = -1 if green == light.green else green
    if light.request >= 0 and light.stage == SHOWING:
        light.due = min(light.due, max(light.since + panel.wiring.min_green, light.held_until))
        panel.due = min(panel.due, light.due)


@kernel
def update_lights(panel: Panel) -> None:
    """Bring the colours up to the panel's tick."""
    due = NEVER
    for signal in range(len(panel.lights)):
        light = panel.lights[signal]
        if light.due <= panel.tick:
            if light.controller == PLAN:
                _follow_programme(panel, signal)
            else:
                _follow_requests(panel, signal)
        due = min(due, light.due)
    panel.due = due


@entry
def tick_lights(panel: Panel) -> None:
    update_lights(panel)


@entry
def show_interval(panel: Panel, signal: int, interval: int) -> None:
    wiring = panel.wiring
    _show(panel, signal, wiring.intervals[wiring.heads[signal].first_interval + interval].pattern)
    panel.due = 0


@kernel
def _show(panel: Panel, signal: int, pattern: int) -> None:
    head = panel.wiring.heads[signal]
    for link in range(head.links):
        panel.colours[head.first_link + link] = panel.wiring.patterns[pattern + link]
    panel.lights[signal].has_changed = True


@kernel
def _follow_programme(panel: Panel, signal: int) -> None:
    wiring, light = panel.wiring, panel.lights[signal]
    head = wiring.heads[signal]
    if light.interval < 0:
        light.interval_end = -head.start
    while light.interval < 0 or light.interval_end <= panel.tick * wiring.dt + 1e-6:
        light.interval = (light.interval + 1) % head.intervals
        light.interval_end += wiring.intervals[head.first_interval + light.interval].duration
    interval = wiring.intervals[head.first_interval + light.interval]
    _show(panel, signal, interval.pattern)
    light.due = int(min(math.ceil(light.interval_end / wiring.dt - 1e-6), NEVER))
    light.green = interval.green
    light.since = panel.tick if interval.is_green else light.due


@kernel
def _follow_requests(panel: Panel, signal: int) -> None:
    wiring, light = panel.wiring, panel.lights[signal]
    if light.stage == SHOWING:
        greens = wiring.heads[signal].greens
        if light.request < 0 and greens > 1 and panel.tick - light.since >= wiring.max_green:
            light.request = (light.green + 1) % greens
            light.held_until = 0
        if light.request >= 0 and may_change(panel, signal):
            light.previous, light.green, light.request = light.green, light.request, -1
            light.stage, light.began = AMBER, panel.tick
            change = _last_change(panel, signal)
            light.since = panel.tick + change.yellow + change.all_red
            light.held_until = light.since + max(light.hold, change.hold)
    amber_end = light.since - _last_change(panel, signal).all_red
    if light.stage == AMBER and panel.tick >= amber_end:
        light.stage = ALL_RED
    if light.stage == ALL_RED and panel.tick >= light.since:
        light.stage = SHOWING
    if light.stage == SHOWING:
        _show(panel, signal, green_phase(panel, signal, light.green).pattern)
        light.due = min(light.since + wiring.max_green, NEVER)
        if light.request >= 0:
            light.due = min(light.due, max(light.since + wiring.min_green, light.held_until))
    else:
        _show_transition(panel, signal)
        light.due = amber_end if light.stage == AMBER else light.since


@kernel
def _show_transition(panel: Panel, signal: int) -> None:
    """Links that lose right of way show yellow, then red. The others keep what they had."""
    wiring, light = panel.wiring, panel.lights[signal]
    head = wiring.heads[signal]
    old = green_phase(panel, signal, light.previous).pattern
    new = green_phase(panel, signal, light.green).pattern
    for link in range(head.links):
        before, after = wiring.patterns[old + link], wiring.patterns[new + link]
        if head.clearance >= 0:
            after = min(after, wiring.patterns[head.clearance + link])
        if before == GO and after == YIELD and _last_change(panel, signal).ends_protection:
            after = RED
        colour = before
        if before > STOP >= after:
            colour = YELLOW if light.stage == AMBER else after
        elif before == STOP and after == RED:
            colour = RED
        panel.colours[head.first_link + link] = colour
    light.has_changed = True
