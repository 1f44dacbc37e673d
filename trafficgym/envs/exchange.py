"""What passes between agents and an environment: actions in, observations and rewards out."""

from trafficgym.control.rules import overdue_lane
from trafficgym.core.prefetching import prefetch_state
from trafficgym.core.signals.timing import next_decision
from trafficgym.envs.arrays import Action, BatchArrays, Env, Status
from trafficgym.envs.spaces.actions import act, may_act, time_green
from trafficgym.envs.spaces.measurements import observed
from trafficgym.envs.spaces.rewards import shared_terms, update_rewards
from trafficgym.jit import entry, kernel

FITS_IN_CACHE = 4  # environments


@kernel
def start_step(batch: BatchArrays, env: Env) -> None:
    signals, task = env.signals, env.task
    env.until = min(next_decision(signals.model.decision, signals.tick), env.end)
    if len(batch.envs) > FITS_IN_CACHE:
        prefetch_state(env.state, env.until)
    for i in range(len(task.agents)):
        if task.action == Action.CONTINUOUS:
            time_green(signals, task.agents[i], batch.holds[env.first_slot + i])
        else:
            act(signals, task, task.agents[i], batch.actions[env.first_slot + i])


@kernel
def observe(batch: BatchArrays, env: Env) -> None:
    signals, task = env.signals, env.task
    table, at = task.observation, env.first_observation
    for i in range(len(table.template)):
        batch.observations[at + i] = table.template[i]
    for i in range(len(table.entries)):
        batch.observations[at + table.entries[i].at] = observed(
            signals, table.entries[i], task.noise
        )
    for i in range(len(task.readings.entries)):
        reading = task.readings.entries[i]
        batch.readings[env.first_reading + reading.at] = observed(signals, reading, task.noise)
    for i in range(len(task.reward_readings.entries)):
        reading = task.reward_readings.entries[i]
        at = env.first_reward_reading + reading.at
        batch.reward_readings[at] = observed(signals, reading, task.noise)
    for i in range(len(task.agents)):
        signal, slot = task.agents[i], env.first_slot + i
        overdue = overdue_lane(signals, signal)
        for action in range(batch.width):
            batch.masks[slot * batch.width + action] = may_act(
                signals, task, signal, action, overdue
            )


@kernel
def pay(batch: BatchArrays, env: Env, is_reset: bool) -> None:
    update_rewards(env)
    env.is_new = is_reset
    for i in range(len(env.task.agents)):
        slot = env.first_slot + i
        term, starvation = shared_terms(env, env.task.agents[i])
        batch.terms[slot] = 0.0 if is_reset else term
        batch.starvation[slot] = 0.0 if is_reset else starvation
        batch.rewards[slot] = batch.terms[slot] + batch.starvation[slot]


@entry
def exchange(batch: BatchArrays, e: int, status: Status) -> None:
    """One of the two halves of a step, before the traffic moves or after."""
    if status == Status.STARTING:
        start_step(batch, batch.envs[e])
    else:
        pay(batch, batch.envs[e], status == Status.RESET)
        observe(batch, batch.envs[e])
