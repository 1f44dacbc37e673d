"""Rewards, from lane measures alone."""

from trafficgym.control.classical import VEHICLES, movement_pressure
from trafficgym.core.driving.idm import real
from trafficgym.core.signals.state import Signals
from trafficgym.envs.arrays import Env
from trafficgym.jit import Double, kernel

WAITING, DELAY, THROUGHPUT, DIFF_WAITING, QUEUE, PRESSURE = range(6)
REWARDS = {
    "waiting": WAITING,
    "delay": DELAY,
    "throughput": THROUGHPUT,
    "diff-waiting-time": DIFF_WAITING,
    "queue": QUEUE,
    "pressure": PRESSURE,
}
PATIENCE = 60.0  # s of waiting before the starvation penalty begins; each further 60 s costs 1


@kernel
def _total(signals: Signals, signal: int, kind: int) -> Double:
    layout, total = signals.model.layouts[signal], 0.0 * signals.model.dt
    if kind == PRESSURE:
        for m in range(layout.first_movement, layout.first_movement + layout.movements):
            total += movement_pressure(signals, signals.model.movements[m], VEHICLES)
        return abs(total)
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        lane = signals.measures[sensor]
        if kind == WAITING:
            total += lane.waited * signals.model.dt
        elif kind == DELAY:
            total += lane.delay
        elif kind == THROUGHPUT:
            total -= lane.passed
        else:
            total += lane.wait_sum if kind == DIFF_WAITING else real(lane.queue)
    return total


@kernel
def update_rewards(env: Env) -> None:
    """Each signal's two terms for the step just taken, both scaled to about unit size."""
    signals, kind = env.signals, env.task.reward
    step = signals.model.decision * signals.model.dt
    for signal in range(len(signals.states)):
        layout, earned = signals.model.layouts[signal], env.signal_rewards[signal]
        total, lanes = _total(signals, signal, kind), real(max(layout.sensors, 1))
        if kind >= QUEUE:
            earned.term = -total / lanes
        elif kind == DIFF_WAITING:
            earned.term = (earned.total - total) / 100.0
        else:
            earned.term = (earned.total - total) / (step if kind == THROUGHPUT else step * lanes)
        earned.total, overdue = total, 0.0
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
