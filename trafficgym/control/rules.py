"""Which phases the timing allows now. Agents and controllers get the same answer."""

from trafficgym.core.driving.idm import real
from trafficgym.core.model import NEVER
from trafficgym.core.signals.state import Signals
from trafficgym.core.signals.timing import green_phase, may_change, request
from trafficgym.jit import kernel, subroutine

FREE = -1


@kernel
def seconds(signals: Signals, ticks: int) -> float:
    return real(ticks) * signals.model.dt


@kernel
def following(signals: Signals, signal: int) -> int:
    green, greens = signals.states[signal].green, signals.model.layouts[signal].greens
    for step in range(1, greens):
        if not green_phase(signals, signal, (green + step) % greens).is_optional:
            return (green + step) % greens
    return green


@kernel
def serves(signals: Signals, signal: int, green: int, sensor: int) -> bool:
    phase = green_phase(signals, signal, green)
    for i in range(phase.first_served, phase.first_served + phase.served):
        if signals.model.movements[signals.model.served[i]].sensor == sensor:
            return True
    return False


@subroutine
def overdue_lane(signals: Signals, signal: int) -> int:
    """A lane at red whose wait is past the maximum, as a sensor; or FREE. Of several, it is the one
    that has been red for longest, since a green may not end the wait on a blocked lane."""
    model = signals.model
    layout = model.layouts[signal]
    worst, shown, longest = FREE, NEVER, 0.0
    if model.max_red <= signals.tick:
        for m in range(layout.first_movement, layout.first_movement + layout.movements):
            sensor = model.movements[m].sensor
            wait, service = signals.measures[sensor].starved, signals.services[sensor]
            is_ahead = service.shown < shown or (service.shown == shown and wait >= longest)
            if serves(signals, signal, signals.states[signal].green, sensor):
                service.shown = signals.tick
            elif wait >= seconds(signals, model.max_red) and is_ahead:
                for green in range(layout.greens):
                    if serves(signals, signal, green, sensor):
                        worst, shown, longest = sensor, service.shown, wait
    return worst


@kernel
def is_allowed(signals: Signals, signal: int, green: int, overdue: int) -> bool:
    state = signals.states[signal]
    if signals.model.layouts[signal].greens == 1 or not may_change(signals, signal):
        return green == state.green
    if overdue != FREE:
        return serves(signals, signal, green, overdue)
    return green != state.green or signals.tick - state.since < signals.model.max_green


@kernel
def allowed_green(signals: Signals, signal: int, green: int) -> int:
    """That green, unless a maximum red or green calls for another."""
    if may_change(signals, signal):
        overdue = overdue_lane(signals, signal)
        while not is_allowed(signals, signal, green, overdue):
            green = (green + 1) % signals.model.layouts[signal].greens
    return green


@kernel
def ask_for(signals: Signals, signal: int, green: int) -> None:
    request(signals, signal, allowed_green(signals, signal, green))
