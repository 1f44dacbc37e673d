"""Counts and pressures of lanes, movements and phases, from lane measures."""

from enum import IntEnum

from trafficgym.core.driving.idm import real
from trafficgym.core.signals.detectors import demand
from trafficgym.core.signals.state import Movement, Signals
from trafficgym.core.signals.timing import green_phase
from trafficgym.jit import kernel


class Count(IntEnum):
    VEHICLES = 0  # on the whole lane
    QUEUES = 1  # waiting, on the whole lane
    MOVING = 2  # within 150 m of the line
    NEARBY = 3  # moving, within 50 m
    DEMAND = 4  # waiting in sensor range, or moving within 100 m


@kernel
def lane_count(signals: Signals, sensor: int, what: Count) -> int:
    lane = signals.measures[sensor]
    if what == Count.VEHICLES:
        return lane.count
    if what == Count.QUEUES:
        return lane.queue
    if what == Count.MOVING:
        return lane.near + lane.middle + lane.outer
    return lane.near if what == Count.NEARBY else demand(lane)


@kernel
def exit_mean(signals: Signals, movement: Movement, what: Count) -> float:
    leaving = 0
    for i in range(movement.first_exit, movement.first_exit + movement.exits):
        leaving += lane_count(signals, signals.model.exits[i], what)
    return real(leaving) / real(max(movement.exits, 1))


@kernel
def movement_pressure(signals: Signals, movement: Movement, what: Count) -> float:
    return real(lane_count(signals, movement.sensor, what)) - exit_mean(signals, movement, what)


@kernel
def phase_count(signals: Signals, signal: int, green: int, what: Count) -> int:
    phase, total = green_phase(signals, signal, green), 0
    for i in range(phase.first_served, phase.first_served + phase.served):
        total += lane_count(signals, signals.model.movements[signals.model.served[i]].sensor, what)
    return total


@kernel
def phase_pressure(signals: Signals, signal: int, green: int, what: Count) -> float:
    phase, pressure = green_phase(signals, signal, green), 0.0
    for i in range(phase.first_served, phase.first_served + phase.served):
        pressure += movement_pressure(
            signals, signals.model.movements[signals.model.served[i]], what
        )
    return pressure


@kernel
def highest_pressure(signals: Signals, signal: int, what: Count) -> tuple[int, float]:
    """Ties go to the lowest index. A red for everybody is never the answer."""
    model, best, highest = signals.model, 0, -1e9
    for green in range(model.layouts[signal].greens):
        pressure = phase_pressure(signals, signal, green, what)
        if pressure > highest + 1e-3 and green_phase(signals, signal, green).served > 0:
            best, highest = green, pressure
    return best, highest


@kernel
def phase_queue(signals: Signals, signal: int, green: int) -> float:
    """Those who wait for a green, and those who soon will: the nearer, the more they count."""
    phase, total = green_phase(signals, signal, green), 0.0
    for i in range(phase.first_served, phase.first_served + phase.served):
        movement = signals.model.movements[signals.model.served[i]]
        lane = signals.measures[movement.sensor]
        coming = real(lane.near) + 0.5 * real(lane.middle) + 0.25 * real(lane.outer)
        total += movement.weight * (real(lane.halted) + coming)
    return total
