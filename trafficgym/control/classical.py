"""The controllers' rules. Each returns the green phase that it wants next."""

from trafficgym.control.rules import ask_for, seconds
from trafficgym.core.draws import PHASE, uniform
from trafficgym.core.driving.idm import real
from trafficgym.core.model import NEVER
from trafficgym.core.signals.state import Movement, Panel
from trafficgym.core.signals.timing import green_phase, may_change, next_decision
from trafficgym.jit import entry, kernel

AGENT, CYCLE, WEBSTER, ACTUATED, SOTL, MAX_PRESSURE, EFFICIENT_MP, ADVANCED_MP, RANDOM = range(
    1, 10
)
VEHICLES, QUEUES, MOVING, NEARBY, DEMAND = range(5)  # what a phase's movements can be summed by
STANDSTILL = 30.0  # s
SHORT_PLATOON = 3  # vehicles that SOTL will not cut off


@kernel
def _count(panel: Panel, sensor: int, what: int) -> int:
    lane = panel.measures[sensor]
    if what == VEHICLES:
        return lane.count
    if what == QUEUES:
        return lane.queue
    if what == MOVING:
        return lane.near + lane.middle + lane.outer
    return lane.near if what == NEARBY else lane.near + lane.middle + lane.halted


@kernel
def exit_mean(panel: Panel, movement: Movement, what: int) -> float:
    leaving = 0
    for i in range(movement.first_exit, movement.first_exit + movement.exits):
        leaving += _count(panel, panel.wiring.exits[i], what)
    return real(leaving) / real(movement.exits)


@kernel
def movement_pressure(panel: Panel, movement: Movement, what: int) -> float:
    return real(_count(panel, movement.sensor, what)) - exit_mean(panel, movement, what)


@kernel
def _total(panel: Panel, signal: int, green: int, what: int) -> int:
    phase, total = green_phase(panel, signal, green), 0
    for i in range(phase.first_served, phase.first_served + phase.served):
        total += _count(panel, panel.wiring.movements[panel.wiring.served[i]].sensor, what)
    return total


@kernel
def phase_pressure(panel: Panel, signal: int, green: int, what: int) -> float:
    phase, pressure = green_phase(panel, signal, green), 0.0
    for i in range(phase.first_served, phase.first_served + phase.served):
        pressure += movement_pressure(panel, panel.wiring.movements[panel.wiring.served[i]], what)
    return pressure


@kernel
def _highest_pressure(panel: Panel, signal: int, what: int) -> tuple[int, float]:
    """Ties go to the lowest index."""
    wiring, best, highest = panel.wiring, 0, -1e9
    for green in range(wiring.heads[signal].greens):
        pressure = phase_pressure(panel, signal, green, what)
        if pressure > highest + 1e-3:
            best, highest = green, pressure
    return best, highest


@kernel
def _following(panel: Panel, signal: int) -> int:
    return (panel.lights[signal].green + 1) % panel.wiring.heads[signal].greens


@kernel
def _is_standstill(panel: Panel, signal: int) -> bool:
    """Vehicles wait and none has crossed for a while. Pressure alone can hold a phase for ever,
    when the first vehicle on a shared lane wants another."""
    head, light = panel.wiring.heads[signal], panel.lights[signal]
    passed = queue = 0
    for sensor in range(head.first_sensor, head.first_sensor + head.sensors):
        passed += panel.measures[sensor].passed
        queue += panel.measures[sensor].starved > 0.0
    if passed != light.passed or queue == 0:
        light.passed, light.flowed = passed, panel.tick
    return seconds(panel, panel.tick - light.flowed) >= STANDSTILL


@kernel
def _by_pressure(panel: Panel, signal: int) -> int:
    light = panel.lights[signal]
    if _is_standstill(panel, signal):
        return _following(panel, signal)
    if seconds(panel, panel.tick - light.since) < light.setting:
        return light.green
    best, highest = _highest_pressure(
        panel, signal, VEHICLES if light.controller == MAX_PRESSURE else QUEUES
    )
    if (
        light.controller == ADVANCED_MP
        and real(_total(panel, signal, light.green, MOVING)) >= highest
    ):
        return light.green
    return best


@kernel
def _actuated(panel: Panel, signal: int) -> int:
    light, greens = panel.lights[signal], panel.wiring.heads[signal].greens
    is_used = _total(panel, signal, light.green, NEARBY) > 0
    if is_used and seconds(panel, panel.tick - light.since) < light.setting:
        return light.green
    for step in range(1, greens):
        green = (light.green + step) % greens
        if _total(panel, signal, green, DEMAND) > 0:
            return green
    return light.green


@kernel
def _sotl(panel: Panel, signal: int) -> int:
    """`memory` holds the vehicle-seconds of demand at red since the last change."""
    light, head = panel.lights[signal], panel.wiring.heads[signal]
    at_red = -_total(panel, signal, light.green, DEMAND)
    is_idle = at_red == 0
    for m in range(head.first_movement, head.first_movement + head.movements):
        at_red += _count(panel, panel.wiring.movements[m].sensor, DEMAND)
    light.memory += real(at_red) * light.decision * panel.wiring.dt
    is_crossing = 0 < _total(panel, signal, light.green, NEARBY) <= SHORT_PLATOON
    is_due = light.memory >= light.setting * (2.0 if is_crossing else 1.0) or is_idle
    for step in range(1, head.greens if is_due else 0):
        green = (light.green + step) % head.greens
        if _total(panel, signal, green, DEMAND) > 0:
            light.memory = 0.0
            return green
    return light.green


@kernel
def _fixed_time(panel: Panel, signal: int) -> int:
    """Each phase ends at the nearest decision. Under `cycle`, `memory` holds the ticks by which
    the last one overran, so that phases have their length on average."""
    light, head = panel.lights[signal], panel.wiring.heads[signal]
    half = 0.5 * light.decision
    overrun = panel.tick - light.began + light.memory - panel.splits[head.first_green + light.green]
    if overrun <= -half:
        return light.green
    if light.controller == CYCLE:
        light.memory = min(overrun, half)
    return _following(panel, signal)


@kernel
def _choose(panel: Panel, signal: int) -> int:
    light, head = panel.lights[signal], panel.wiring.heads[signal]
    if light.controller == CYCLE or light.controller == WEBSTER:
        return _fixed_time(panel, signal)
    if light.controller == RANDOM:
        return int(uniform(panel.seed, (panel.tick << 20) + signal, PHASE) * head.greens)
    if light.controller == ACTUATED:
        return _actuated(panel, signal)
    if light.controller == SOTL:
        return _sotl(panel, signal)
    return _by_pressure(panel, signal)


@kernel
def decide(panel: Panel) -> None:
    """Every classical controller whose time has come, and that may change, makes its request."""
    panel.next_decision = NEVER
    for signal in range(len(panel.lights)):
        light = panel.lights[signal]
        if light.next_decision <= panel.tick:
            light.next_decision = next_decision(light.decision, panel.tick)
            if may_change(panel, signal):
                ask_for(panel, signal, _choose(panel, signal))
        panel.next_decision = min(panel.next_decision, light.next_decision)


@entry
def decide_alone(panel: Panel) -> None:
    """For a panel whose measures come from another simulator."""
    decide(panel)
