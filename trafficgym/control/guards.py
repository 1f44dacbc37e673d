"""What keeps a rule that follows queues or pressure from leaving a lane unserved for ever."""

from trafficgym.control.rules import following, seconds, serves
from trafficgym.core.signals.state import Signals
from trafficgym.jit import kernel, subroutine

STANDSTILL = 30.0  # s in which nobody has crossed at a signal
NEGLECT = 300.0  # s in which nobody has left a lane, though someone waits for it
RETRY = 60.0  # s after a green that did not move it
LEAST_RELIEF, MOST_RELIEF = 10.0, 30.0  # s of green for such a lane


@subroutine
def needed_green(signals: Signals, signal: int) -> int:
    """The green that must come before the rule's own choice, or -1."""
    green = _relief(signals, signal)
    return following(signals, signal) if _is_standstill(signals, signal) and green < 0 else green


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
def _relief(signals: Signals, signal: int) -> int:
    """The green for a lane that has been neglected, or -1 if there is none."""
    layout, state = signals.model.layouts[signal], signals.states[signal]
    neglected = 0
    for m in range(layout.first_movement, layout.first_movement + layout.movements):
        sensor = signals.model.movements[m].sensor
        lane, service = signals.measures[sensor], signals.services[sensor]
        if lane.passed != service.passed or lane.starved == 0.0:
            service.passed, service.tick = lane.passed, signals.tick
        elif seconds(signals, signals.tick - service.tick) >= NEGLECT:
            neglected = sensor
    if state.relieved != 0 and _is_draining(signals, signal):
        return state.green
    state.relieved = neglected
    if neglected == 0:
        return -1
    service = signals.services[neglected]
    service.tick = signals.tick - int((NEGLECT - RETRY) / signals.model.dt)
    for _ in range(layout.greens):  # its first vehicle may need any of the greens that serve it
        service.green = (service.green + 1) % layout.greens
        if serves(signals, signal, service.green, neglected):
            state.relieved_at = signals.tick
            return service.green
    return -1


@kernel
def _is_draining(signals: Signals, signal: int) -> bool:
    state = signals.states[signal]
    lane, service = signals.measures[state.relieved], signals.services[state.relieved]
    age = seconds(signals, signals.tick - max(state.since, state.relieved_at))
    is_moving = seconds(signals, signals.tick - service.tick) < LEAST_RELIEF
    return lane.starved > 0.0 and age < (MOST_RELIEF if is_moving else LEAST_RELIEF)
