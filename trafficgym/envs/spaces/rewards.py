"""Rewards, from lane measures alone. Each is a kernel that gives one signal's term for the step
just taken, scaled to about unit size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trafficgym.control.pressure import Count, movement_pressure
from trafficgym.core.driving.idm import real
from trafficgym.core.signals.state import SignalLayout, Signals
from trafficgym.envs.arrays import Env, SignalReward
from trafficgym.jit import Double, Switch, kernel

PATIENCE = 60.0  # s of waiting before the starvation penalty begins; each further 60 s costs 1


class Reward(NamedTuple):
    number: int  # in `_TERMS`
    starvation: float  # the penalty's default weight


REWARDS: dict[str, Reward] = {}
_TERMS = Switch()
_term = _TERMS.call
Term = Callable[[Signals, int, SignalReward], float]


def reward(name: str, starvation: float = 0.0) -> Callable[[Term], None]:
    def register(term: Term) -> None:
        REWARDS[name] = Reward(_TERMS.add(term), starvation)

    return register


@kernel
def _fall(earned: SignalReward, total: Double) -> Double:
    """Of a running total, since the last step."""
    before, earned.total = earned.total, total
    return before - total


@kernel
def _lanes(layout: SignalLayout) -> Double:
    return max(layout.sensors, 1)


@kernel
def _step(signals: Signals) -> Double:
    return signals.model.decision * signals.model.dt


@reward("waiting", starvation=1.0)
def _waiting(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.measures[sensor].waited * signals.model.dt
    return _fall(earned, total) / (_step(signals) * _lanes(layout))


@reward("delay", starvation=1.0)
def _delay(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.measures[sensor].delay
    return _fall(earned, total) / (_step(signals) * _lanes(layout))


@reward("people-waiting", starvation=1.0)
def _people_waiting(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.classes[sensor].people_waiting
    return -total / _lanes(layout)


@reward("throughput")
def _throughput(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total -= signals.measures[sensor].passed
    return _fall(earned, total) / _step(signals)


@reward("diff-waiting-time")
def _diff_waiting_time(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.measures[sensor].wait_sum
    return _fall(earned, total) / 100.0


@reward("queue")
def _queue(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.measures[sensor].queue
    return -total / _lanes(layout)


@reward("pressure")
def _pressure(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for m in range(layout.first_movement, layout.first_movement + layout.movements):
        total += movement_pressure(signals, signals.model.movements[m], Count.VEHICLES)
    return -abs(total) / _lanes(layout)


@kernel
def update_rewards(env: Env) -> None:
    signals = env.signals
    for signal in range(len(signals.states)):
        layout, earned, overdue = signals.model.layouts[signal], env.signal_rewards[signal], 0.0
        earned.term = _term(env.task.reward, signals, signal, earned)
        for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
            overdue += max(signals.measures[sensor].starved - PATIENCE, 0.0)
        earned.starvation = 0.0 - env.task.starvation * overdue / PATIENCE


@kernel
def shared_terms(env: Env, signal: int) -> tuple[Double, float]:
    """A signal's own terms, mixed with the mean of its neighbours'."""
    layout, own = env.signals.model.layouts[signal], env.signal_rewards[signal]
    share = env.task.neighbour_share if layout.neighbours else 0.0
    term, starvation = (1.0 - share) * own.term, (1.0 - share) * own.starvation
    for i in range(
        layout.first_neighbour, layout.first_neighbour + (layout.neighbours if share else 0)
    ):
        theirs = env.signal_rewards[env.signals.model.neighbours[i]]
        term += share * theirs.term / real(layout.neighbours)
        starvation += share * theirs.starvation / real(layout.neighbours)
    return term, starvation
