"""The controllers' rules. Each returns the green phase that it wants next."""

from trafficgym.control.rules import ask_for, seconds
from trafficgym.core.draws import PHASE, uniform
from trafficgym.core.driving.idm import real
from trafficgym.core.model import NEVER
from trafficgym.core.signals.state import Movement, Signals
from trafficgym.core.signals.timing import green_phase, may_change, next_decision
from trafficgym.jit import entry, kernel

AGENT, CYCLE, WEBSTER, ACTUATED, SOTL, MAX_PRESSURE, EFFICIENT_MP, ADVANCED_MP, RANDOM = range(
    1, 10
)
VEHICLES, QUEUES, MOVING, NEARBY, DEMAND = range(5)  # what a phase's movements can be summed by
STANDSTILL = 30.0  # s
SHORT_PLATOON = 3  # vehicles that SOTL will not cut off


@kernel
def _count(signals: Signals, sensor: int, what: int) -> int:
    lane = signals.measures[sensor]
    if what == VEHICLES:
        return lane.count
    if what == QUEUES:
        return lane.queue
    if what == MOVING:
        return lane.near + lane.middle + lane.outer
    return lane.near if what == NEARBY else lane.near + lane.middle + lane.halted


@kernel
def exit_mean(signals: Signals, movement: Movement, what: int) -> float:
    leaving = 0
    for i in range(movement.first_exit, movement.first_exit + movement.exits):
        leaving += _count(signals, signals.model.exits[i], what)
    return real(leaving) / real(movement.exits)


@kernel
def movement_pressure(signals: Signals, movement: Movement, what: int) -> float:
    return real(_count(signals, movement.sensor, what)) - exit_mean(signals, movement, what)


@kernel
def _total(signals: Signals, signal: int, green: int, what: int) -> int:
    phase, total = green_phase(signals, signal, green), 0
    for i in range(phase.first_served, phase.first_served + phase.served):
        total += _count(signals, signals.model.movements[signals.model.served[i]].sensor, what)
    return total


@kernel
def phase_pressure(signals: Signals, signal: int, green: int, what: int) -> float:
    phase, pressure = green_phase(signals, signal, green), 0.0
    for i in range(phase.first_served, phase.first_served + phase.served):
        pressure += movement_pressure(
            signals, signals.model.movements[signals.model.served[i]], what
        )
    return pressure


@kernel
def _highest_pressure(signals: Signals, signal: int, what: int) -> tuple[int, float]:
    """Ties go to the lowest index."""
    model, best, highest = signals.model, 0, -1e9
    for green in range(model.layouts[signal].greens):
        pressure = phase_pressure(signals, signal, green, what)
        if pressure > highest + 1e-3:
            best, highest = green, pressure
    return best, highest


@kernel
def _following(signals: Signals, signal: int) -> int:
    return (signals.states[signal].green + 1) % signals.model.layouts[signal].greens


@kernel
def _is_standstill(signals: Signals, signal: int) -> bool:
    """Vehicles wait and none has crossed for a while. Pressure alone can hold a phase for ever,
    when the first vehicle on a shared lane wants another."""
    layout, state = signals.model.layouts[signal], signals.states[signal]
    passed = queue = 0
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        passed += signals.measures[sensor].passed
        queue += signals.measures[sensor].starved > 0.0
    if passed != state.passed or queue == 0:
        state.passed, state.flowed = passed, signals.tick
    return seconds(signals, signals.tick - state.flowed) >= STANDSTILL


@kernel
def _by_pressure(signals: Signals, signal: int) -> int:
    state = signals.states[signal]
    if _is_standstill(signals, signal):
        return _following(signals, signal)
    if seconds(signals, signals.tick - state.since) < state.setting:
        return state.green
    best, highest = _highest_pressure(
        signals, signal, VEHICLES if state.controller == MAX_PRESSURE else QUEUES
    )
    if (
        state.controller == ADVANCED_MP
        and real(_total(signals, signal, state.green, MOVING)) >= highest
    ):
        return state.green
    return best


@kernel
def _actuated(signals: Signals, signal: int) -> int:
    state, greens = signals.states[signal], signals.model.layouts[signal].greens
    is_used = _total(signals, signal, state.green, NEARBY) > 0
    if is_used and seconds(signals, signals.tick - state.since) < state.setting:
        return state.green
    for step in range(1, greens):
        green = (state.green + step) % greens
        if _total(signals, signal, green, DEMAND) > 0:
            return green
    return state.green


@kernel
def _sotl(signals: Signals, signal: int) -> int:
    """`memory` holds the vehicle-seconds of demand at red since the last change."""
    state, layout = signals.states[signal], signals.model.layouts[signal]
    at_red = -_total(signals, signal, state.green, DEMAND)
    is_idle = at_red == 0
    for m in range(layout.first_movement, layout.first_movement + layout.movements):
        at_red += _count(signals, signals.model.movements[m].sensor, DEMAND)
    state.memory += real(at_red) * state.decision * signals.model.dt
    is_crossing = 0 < _total(signals, signal, state.green, NEARBY) <= SHORT_PLATOON
    is_due = state.memory >= state.setting * (2.0 if is_crossing else 1.0) or is_idle
    for step in range(1, layout.greens if is_due else 0):
        green = (state.green + step) % layout.greens
        if _total(signals, signal, green, DEMAND) > 0:
            state.memory = 0.0
            return green
    return state.green


@kernel
def _fixed_time(signals: Signals, signal: int) -> int:
    """Each phase ends at the nearest decision. Under `cycle`, `memory` holds the ticks by which
    the last one overran, so that phases have their length on average."""
    state, layout = signals.states[signal], signals.model.layouts[signal]
    half = 0.5 * state.decision
    overrun = (
        signals.tick - state.began + state.memory - signals.splits[layout.first_green + state.green]
    )
    if overrun <= -half:
        return state.green
    if state.controller == CYCLE:
        state.memory = min(overrun, half)
    return _following(signals, signal)


@kernel
def _choose(signals: Signals, signal: int) -> int:
    state, layout = signals.states[signal], signals.model.layouts[signal]
    if state.controller == CYCLE or state.controller == WEBSTER:
        return _fixed_time(signals, signal)
    if state.controller == RANDOM:
        return int(uniform(signals.seed, (signals.tick << 20) + signal, PHASE) * layout.greens)
    if state.controller == ACTUATED:
        return _actuated(signals, signal)
    if state.controller == SOTL:
        return _sotl(signals, signal)
    return _by_pressure(signals, signal)


@kernel
def decide(signals: Signals) -> None:
    """Every classical controller whose time has come, and that may change, makes its request."""
    signals.next_decision = NEVER
    for signal in range(len(signals.states)):
        state = signals.states[signal]
        if state.next_decision <= signals.tick:
            state.next_decision = next_decision(state.decision, signals.tick)
            if may_change(signals, signal):
                ask_for(signals, signal, _choose(signals, signal))
        signals.next_decision = min(signals.next_decision, state.next_decision)


@entry
def decide_alone(signals: Signals) -> None:
    """For signals whose measures come from another simulator."""
    decide(signals)
