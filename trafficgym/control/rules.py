"""Which phases the timing allows now. Agents and controllers get the same answer."""

from trafficgym.core.driving.idm import real
from trafficgym.core.signals.state import Panel
from trafficgym.core.signals.timing import green_phase, may_change, request
from trafficgym.jit import kernel

FREE = -1


@kernel
def seconds(panel: Panel, ticks: int) -> float:
    return real(ticks) * panel.wiring.dt


@kernel
def serves(panel: Panel, signal: int, green: int, sensor: int) -> bool:
    phase = green_phase(panel, signal, green)
    for i in range(phase.first_served, phase.first_served + phase.served):
        if panel.wiring.movements[panel.wiring.served[i]].sensor == sensor:
            return True
    return False


@kernel
def overdue_lane(panel: Panel, signal: int) -> int:
    """The lane at red whose wait is furthest past the maximum, as a sensor; or FREE."""
    wiring = panel.wiring
    head = wiring.heads[signal]
    worst, longest = FREE, seconds(panel, wiring.max_red)
    if wiring.max_red <= panel.tick:
        for m in range(head.first_movement, head.first_movement + head.movements):
            sensor = wiring.movements[m].sensor
            wait = panel.measures[sensor].starved
            if wait >= longest and not serves(panel, signal, panel.lights[signal].green, sensor):
                for green in range(head.greens):
                    if serves(panel, signal, green, sensor):
                        worst, longest = sensor, wait
    return worst


@kernel
def is_allowed(panel: Panel, signal: int, green: int, overdue: int) -> bool:
    light = panel.lights[signal]
    if panel.wiring.heads[signal].greens == 1 or not may_change(panel, signal):
        return green == light.green
    if overdue != FREE:
        return serves(panel, signal, green, overdue)
    return green != light.green or panel.tick - light.since < panel.wiring.max_green


@kernel
def ask_for(panel: Panel, signal: int, green: int) -> None:
    """A request, unless a maximum red or green calls for another phase."""
    if may_change(panel, signal):
        overdue = overdue_lane(panel, signal)
        while not is_allowed(panel, signal, green, overdue):
            green = (green + 1) % panel.wiring.heads[signal].greens
    request(panel, signal, green)
