"""What the sensors on a lane make of one vehicle."""

from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.signals.state import DISTANT, MIDDLE, NEAR, OUTER, UPSTREAM, Measure, Signals
from trafficgym.jit import kernel


@kernel
def clear(row: Measure) -> None:
    row.count = row.queue = row.halted = 0
    row.near = row.middle = row.outer = row.distant = row.beyond = 0
    row.longest = row.starved = row.wait_sum = 0.0


@kernel
def demand(row: Measure) -> int:
    """The vehicles that call for a green: waiting in sensor range, or moving within 100 m."""
    return row.near + row.middle + row.halted


@kernel
def sense(
    signals: Signals, sensor: int, is_on_lane: bool, distance: float, speed: float, waited: float
) -> None:
    """Count a vehicle that is `distance` before the line of an incoming lane."""
    row, in_range = signals.measures[sensor], distance <= signals.model.sensor_range
    if is_on_lane or (in_range and distance <= UPSTREAM):
        is_waiting = speed < WAITING_SPEED
        row.count += 1
        row.queue += is_waiting
        if in_range:
            is_moving = not is_waiting
            row.halted += is_waiting
            row.near += is_moving & (distance <= NEAR)
            row.middle += is_moving & (distance > NEAR) & (distance <= MIDDLE)
            row.outer += is_moving & (distance > MIDDLE) & (distance <= OUTER)
            row.distant += is_moving & (distance > OUTER) & (distance <= DISTANT)
            row.beyond += is_moving & (distance > DISTANT)
            row.longest = max(row.longest, waited)


@kernel
def sense_exit(signals: Signals, sensor: int, speed: float) -> None:
    signals.measures[sensor].count += 1
    signals.measures[sensor].queue += speed < WAITING_SPEED
