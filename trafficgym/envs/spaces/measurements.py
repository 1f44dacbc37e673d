"""The numbers that observations are made of, each a kernel over lane measures and signal state.

An entry's `subject` is a lane's sensor or a green phase, by the scope of its feature.
"""

from collections.abc import Callable
from typing import NamedTuple

from trafficgym.control import rules
from trafficgym.control.pressure import Count, exit_mean, phase_pressure
from trafficgym.core import draws
from trafficgym.core.driving.idm import real
from trafficgym.core.signals import timing
from trafficgym.core.signals.state import Signals
from trafficgym.envs.arrays import ObservationEntry
from trafficgym.jit import Switch, kernel, subroutine

_KERNELS = Switch()
_value = _KERNELS.call


class Measurement(NamedTuple):
    number: int  # in `_KERNELS`
    is_sensed: bool  # so that noise applies
    is_detail: bool = False  # then `number` is a place in a lane's details


def sensed(function: Callable[[Signals, ObservationEntry], float]) -> Measurement:
    return Measurement(_KERNELS.add(function), True)


def exact(function: Callable[[Signals, ObservationEntry], float]) -> Measurement:
    return Measurement(_KERNELS.add(function), False)


@kernel
def _exits(signals: Signals, entry: ObservationEntry, what: Count) -> float:
    """The mean over the lane's movements."""
    layout, total, count = signals.model.layouts[entry.signal], 0.0, 0
    for m in range(layout.first_movement, layout.first_movement + layout.movements):
        if signals.model.movements[m].sensor == entry.subject:
            total += exit_mean(signals, signals.model.movements[m], what)
            count += 1
    return total / real(max(count, 1))


@sensed
def halted(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].halted)


@sensed
def close(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].near + signals.measures[entry.subject].middle)


@sensed
def near(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].near)


@sensed
def middle(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].middle)


@sensed
def outer(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].outer)


@sensed
def distant(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].distant)


@sensed
def beyond(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].beyond)


@sensed
def count(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].count)


@sensed
def queue(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].queue)


@sensed
def exit_count(signals: Signals, entry: ObservationEntry) -> float:
    return _exits(signals, entry, Count.VEHICLES)


@sensed
def exit_queue(signals: Signals, entry: ObservationEntry) -> float:
    return _exits(signals, entry, Count.QUEUES)


@sensed
def pressure(signals: Signals, entry: ObservationEntry) -> float:
    return phase_pressure(signals, entry.signal, entry.subject, Count.VEHICLES)


@sensed
def queue_pressure(signals: Signals, entry: ObservationEntry) -> float:
    return phase_pressure(signals, entry.signal, entry.subject, Count.QUEUES)


@sensed
def signal_queue(signals: Signals, entry: ObservationEntry) -> float:
    layout, total = signals.model.layouts[entry.signal], 0
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.measures[sensor].halted
    return real(total) / real(max(layout.sensors, 1))


@sensed
def longest(signals: Signals, entry: ObservationEntry) -> float:
    return signals.measures[entry.subject].longest


@sensed
def transit(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.classes[entry.subject].transit)


@sensed
def emergency(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.classes[entry.subject].emergency)


@sensed
def trucks(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.classes[entry.subject].trucks)


@sensed
def bicycles(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.classes[entry.subject].bicycles)


@sensed
def people(signals: Signals, entry: ObservationEntry) -> float:
    return signals.classes[entry.subject].people


@exact
def starved(signals: Signals, entry: ObservationEntry) -> float:
    return signals.measures[entry.subject].starved


@exact
def is_target(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.states[entry.signal].green == entry.subject)


@exact
def is_allowed(signals: Signals, entry: ObservationEntry) -> float:
    overdue = rules.overdue_lane(signals, entry.signal)
    return real(rules.is_allowed(signals, entry.signal, entry.subject, overdue))


@exact
def age(signals: Signals, entry: ObservationEntry) -> float:
    return max(rules.seconds(signals, signals.tick - signals.states[entry.signal].since), 0.0)


@exact
def may_change(signals: Signals, entry: ObservationEntry) -> float:
    return real(timing.may_change(signals, entry.signal))


@exact
def phase(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.states[entry.signal].green)


@exact
def waited(signals: Signals, entry: ObservationEntry) -> float:
    return signals.measures[entry.subject].waited * signals.model.dt


@exact
def delay(signals: Signals, entry: ObservationEntry) -> float:
    return signals.measures[entry.subject].delay


@exact
def passed(signals: Signals, entry: ObservationEntry) -> float:
    return real(signals.measures[entry.subject].passed)


@kernel
def as_observed(signals: Signals, entry: ObservationEntry, value: float, noise: float) -> float:
    """Noise is relative."""
    if noise > 0.0 and entry.is_sensed:
        subject = (signals.tick << 32) + (entry.signal << 20) + entry.subject
        purpose = draws.NOISE + (entry.measurement << 8)
        value *= 1.0 + noise * draws.normal(signals.seed, subject, purpose)
    return min(max(value * entry.scale, entry.low), entry.high)


@subroutine
def observed(signals: Signals, entry: ObservationEntry, noise: float) -> float:
    return as_observed(signals, entry, _value(entry.measurement, signals, entry), noise)
