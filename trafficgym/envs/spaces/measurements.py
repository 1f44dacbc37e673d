"""Observations, from lane measures and signal state alone."""

from trafficgym.control.classical import QUEUES, VEHICLES, exit_mean, phase_pressure
from trafficgym.control.rules import is_allowed, overdue_lane, seconds
from trafficgym.core import draws
from trafficgym.core.driving.idm import real
from trafficgym.core.signals.state import Panel
from trafficgym.core.signals.timing import may_change
from trafficgym.envs.arrays import Entry
from trafficgym.jit import kernel

HALTED, CLOSE, NEAR, MIDDLE, OUTER, DISTANT, BEYOND, COUNT, QUEUE = range(9)  # vehicles on a lane
EXIT_COUNT, EXIT_QUEUE, PRESSURE, QUEUE_PRESSURE, SIGNAL_QUEUE, LONGEST = range(9, 15)
STARVED, IS_TARGET, IS_ALLOWED, AGE, MAY_CHANGE, PHASE, WAITED, DELAY, PASSED = range(15, 24)


@kernel
def _exits(panel: Panel, entry: Entry, what: int) -> float:
    """The mean over the lane's movements."""
    head, total, count = panel.wiring.heads[entry.signal], 0.0, 0
    for m in range(head.first_movement, head.first_movement + head.movements):
        if panel.wiring.movements[m].sensor == entry.subject:
            total += exit_mean(panel, panel.wiring.movements[m], what)
            count += 1
    return total / real(max(count, 1))


@kernel
def _count(panel: Panel, kind: int, sensor: int) -> int:
    lane = panel.measures[sensor]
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
def _value(panel: Panel, entry: Entry) -> float:
    kind, signal, subject = entry.kind, entry.signal, entry.subject
    if kind <= QUEUE:
        return real(_count(panel, kind, subject))
    if kind == LONGEST:
        return panel.measures[subject].longest
    if kind == IS_TARGET:
        return real(panel.lights[signal].green == subject)
    if kind == IS_ALLOWED:
        return real(is_allowed(panel, signal, subject, overdue_lane(panel, signal)))
    if kind == AGE:
        return max(seconds(panel, panel.tick - panel.lights[signal].since), 0.0)
    if kind == MAY_CHANGE:
        return real(may_change(panel, signal))
    if kind <= EXIT_QUEUE:
        return _exits(panel, entry, VEHICLES if kind == EXIT_COUNT else QUEUES)
    if kind <= QUEUE_PRESSURE:
        return phase_pressure(panel, signal, subject, VEHICLES if kind == PRESSURE else QUEUES)
    if kind == SIGNAL_QUEUE:
        head, total = panel.wiring.heads[signal], 0
        for sensor in range(head.first_sensor, head.first_sensor + head.sensors):
            total += panel.measures[sensor].halted
        return real(total) / real(max(head.sensors, 1))
    if kind == PHASE:
        return real(panel.lights[signal].green)
    lane = panel.measures[subject]
    if kind == WAITED:
        return lane.waited * panel.wiring.dt
    if kind == DELAY:
        return lane.delay
    return lane.starved if kind == STARVED else real(lane.passed)


@kernel
def observed(panel: Panel, entry: Entry, noise: float) -> float:
    """Noise is relative, and only on what sensors report."""
    value = _value(panel, entry)
    if noise > 0.0 and entry.kind <= LONGEST:
        subject = (panel.tick << 32) + (entry.signal << 20) + entry.subject
        value *= 1.0 + noise * draws.normal(panel.seed, subject, draws.NOISE + (entry.kind << 8))
    return min(max(value * entry.scale, entry.low), entry.high)
