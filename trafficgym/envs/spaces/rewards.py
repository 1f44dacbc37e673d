"""Rewards, from lane measures alone. Each is a kernel that gives one signal's term for the step
just taken, scaled to about unit size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trafficgym.control.pressure import Count, movement_pressure
from trafficgym.core.driving.idm import real
from trafficgym.core.signals.state import SignalLayout, Signals
from trafficgym.envs.arrays import BatchArrays, Env, SignalReward
from trafficgym.jit import Double, Switch, entry, kernel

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


@reward("stops", starvation=1.0)
def _stops(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.emissions[sensor].stops
    return _fall(earned, total) / _lanes(layout)


@reward("co2", starvation=1.0)
def _co2(signals: Signals, signal: int, earned: SignalReward) -> Double:
    layout, total = signals.model.layouts[signal], np.float64(0)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        total += signals.emissions[sensor].co2
    return _fall(earned, total) / (1000.0 * _step(signals) * _lanes(layout))


def _nothing(signals: Signals, signal: int, earned: SignalReward) -> Double:
    return 0.0


NOTHING = _TERMS.add(_nothing)


@kernel
def _overdue(signals: Signals, signal: int) -> float:
    """The seconds by which its lanes' longest waits are past `PATIENCE`."""
    layout, overdue = signals.model.layouts[signal], 0.0
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        overdue += max(signals.measures[sensor].starved - PATIENCE, 0.0)
    return overdue


@kernel
def update_rewards(env: Env) -> None:
    signals, count = env.signals, len(env.signals.states)
    for k in range(len(env.task.rewards)):
        for signal in range(count):
            earned = env.signal_rewards[k * count + signal]
            earned.term = _term(env.task.rewards[k], signals, signal, earned)
    for signal in range(count):
        overdue = _overdue(signals, signal)
        env.signal_rewards[signal].starvation = 0.0 - env.task.starvation * overdue / PATIENCE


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


@kernel
def _mix(batch: BatchArrays, env: Env, i: int, objective: int) -> None:
    """One objective of one rewarded signal."""
    task, signal = env.task, env.task.rewarded[i]
    built_in, total = len(task.rewards) - 1, np.float64(0)
    at = (i * batch.objectives + objective) * (built_in + batch.functions + 1)
    for k in range(built_in):
        term = env.signal_rewards[(k + 1) * len(env.signals.states) + signal].term
        total += task.weights[at + k] * term
    for k in range(batch.functions):
        term = batch.own_terms[(env.first_rewarded + i) * batch.functions + k]
        total += task.weights[at + built_in + k] * term
    earned, weight = env.signal_rewards[signal], task.weights[at + built_in + batch.functions]
    earned.term, earned.starvation = total, 0.0 - weight * _overdue(env.signals, signal) / PATIENCE


@entry
def mix_rewards(batch: BatchArrays) -> None:
    """After a step, for all but one built-in reward. A slot's reward is the sum of its vector."""
    for e in range(len(batch.envs)):
        env = batch.envs[e]
        for objective in range(batch.objectives):
            for i in range(len(env.task.rewarded)):
                _mix(batch, env, i, objective)
            for i in range(len(env.task.agents)):
                slot = env.first_slot + i
                term, starvation = shared_terms(env, env.task.agents[i])
                if not env.is_new:
                    batch.terms[slot] += term
                    batch.starvation[slot] += starvation
                    batch.rewards[slot] = batch.terms[slot] + batch.starvation[slot]
                if len(batch.vectors):
                    reward = 0.0 if env.is_new else term + starvation
                    batch.vectors[slot * batch.objectives + objective] = reward
