"""Rewards, from lane measures alone."""

from trafficgym.control.classical import VEHICLES, movement_pressure
from trafficgym.core.driving.idm import real
from trafficgym.core.signals.state import Panel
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
def _total(panel: Panel, signal: int, kind: int) -> Double:
    head, total = panel.wiring.heads[signal], 0.0 * panel.wiring.dt
    if kind == PRESSURE:
        for m in range(head.first_movement, head.first_movement + head.movements):
            total += movement_pressure(panel, panel.wiring.movements[m], VEHICLES)
        return abs(total)
    for sensor in range(head.first_sensor, head.first_sensor + head.sensors):
        lane = panel.measures[sensor]
        if kind == WAITING:
            total += lane.waited * panel.wiring.dt
        elif kind == DELAY:
            total += lane.delay
        elif kind == THROUGHPUT:
            total -= lane.passed
        else:
            total += lane.wait_sum if kind == DIFF_WAITING else real(lane.queue)
    return total


@kernel
def earn(env: Env) -> None:
    """Each signal's two terms for the step just taken, both scaled to about unit size."""
    panel, kind = env.panel, env.task.reward
    step = panel.wiring.decision * panel.wiring.dt
    for signal in range(len(panel.lights)):
        head, earned = panel.wiring.heads[signal], env.earned[signal]
        total, lanes = _total(panel, signal, kind), real(max(head.sensors, 1))
        if kind >= QUEUE:
            earned.term = -total / lanes
        elif kind == DIFF_WAITING:
            earned.term = (earned.total - total) / 100.0
        else:
            earned.term = (earned.total - total) / (step if kind == THROUGHPUT else step * lanes)
        earned.total, overdue = total, 0.0
        for sensor in range(head.first_sensor, head.first_sensor + head.sensors):
            overdue += max(panel.measures[sensor].starved - PATIENCE, 0.0)
        earned.starvation = 0.0 - env.task.starvation * overdue / PATIENCE


@kernel
def shared_terms(env: Env, signal: int) -> tuple[Double, float]:
    """A signal's own terms, mixed with the mean of its neighbours'."""
    head, own = env.panel.wiring.heads[signal], env.earned[signal]
    share = env.task.neighbour_share if head.neighbours else 0.0
    term, starvation = (1.0 - share) * own.term, (1.0 - share) * own.starvation
    for i in range(head.first_neighbour, head.first_neighbour + (head.neighbours if share else 0)):
        theirs = env.earned[env.panel.wiring.neighbours[i]]
        term += share * theirs.term / real(head.neighbours)
        starvation += share * theirs.starvation / real(head.neighbours)
    return term, starvation
