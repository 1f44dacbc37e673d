"""Observations, from lane measures and signal state alone."""

from trafficgym.control.classical import QUEUES, VEHICLES, exit_mean, phase_pressure
from trafficgym.control.rules import is_allowed, overdue_lane, seconds
from trafficgym.core import draws
from trafficgym.core.driving.idm import real
from trafficgym.core.signals.state import Signals
from trafficgym.core.signals.timing import may_change
from trafficgym.envs.arrays import ObservationEntry
from trafficgym.jit import kernel

HALTED, CLOSE, NEAR, MIDDLE, OUTER, DISTANT, BEYOND, COUNT, QUEUE = range(9)  # vehicles on a lane
EXIT_COUNT, EXIT_QUEUE, PRESSURE, QUEUE_PRESSURE, SIGNAL_QUEUE, LONGEST = range(9, 15)
STARVED, IS_TARGET, IS_ALLOWED, AGE, MAY_CHANGE, PHASE, WAITED, DELAY, PASSED = range(15, 24)


@kernel
def _exits(signals: Signals, entry: ObservationEntry, what: int) -> float:
    """The mean over the lane's movements."""
    layout, total, count = signals.model.layouts[entry.signal], 0.0, 0
    for m in range(layout.first_movement, layout.first_movement + layout.movements):
        if signals.model.movements[m].sensor == entry.subject:
            total += exit_mean(signals, signals.model.movements[m], what)
            count += 1
    return total / real(max(count, 1))


@kernel
def _count(signals: Signals, kind: int, sensor: int) -> int:
    lane = signals.measures[sensor]
    if kind == HALTED:
        return lane.halted
    if kind == CLOSE:
        return lane.near + lane.middle
    if kind == NEAR:
        return lane.near
    if kind == MIDDLE:
        return lane.middle
    if kind == OUTER:
        return lane.outer
    if kind == DISTANT:
        return lane.distant
    if kind == BEYOND:
        return lane.beyond
    return lane.count if kind == COUNT else lane.queue


@kernel
def _value(signals: Signals, entry: ObservationEntry) -> float:
    kind, signal, subject = entry.kind, entry.signal, entry.subject
    if kind <= QUEUE:
        return real(_count(signals, kind, subject))
    if kind == LONGEST:
        return signals.measures[subject].longest
    if kind == IS_TARGET:
        return real(signals.states[signal].green == subject)
    if kind == IS_ALLOWED:
        return real(is_allowed(signals, signal, subject, overdue_lane(signals, signal)))
    if kind == AGE:
        return max(seconds(signals, signals.tick - signals.states[signal].since), 0.0)
    if kind == MAY_CHANGE:
        return real(may_change(signals, signal))
    if kind <= EXIT_QUEUE:
        return _exits(signals, entry, VEHICLES if kind == EXIT_COUNT else QUEUES)
    if kind <= QUEUE_PRESSURE:
        return phase_pressure(signals, signal, subject, VEHICLES if kind == PRESSURE else QUEUES)
    if kind == SIGNAL_QUEUE:
        layout, total = signals.model.layouts[signal], 0
        for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
            total += signals.measures[sensor].halted
        return real(total) / real(max(layout.sensors, 1))
    if kind == PHASE:
        return real(signals.states[signal].green)
    lane = signals.measures[subject]
    if kind == WAITED:
        return lane.waited * signals.model.dt
    if kind == DELAY:
        return lane.delay
    return lane.starved if kind == STARVED else real(lane.passed)


@kernel
def observed(signals: Signals, entry: ObservationEntry, noise: float) -> float:
    """Noise is relative, and only on what sensors report."""
    value = _value(signals, entry)
    if noise > 0.0 and entry.kind <= LONGEST:
        subject = (signals.tick << 32) + (entry.signal << 20) + entry.subject
        value *= 1.0 + noise * draws.normal(signals.seed, subject, draws.NOISE + (entry.kind << 8))
    return min(max(value * entry.scale, entry.low), entry.high)
