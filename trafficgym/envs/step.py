"""One decision for a batch: apply the actions, run the ticks, measure, observe, reward."""

from trafficgym.control.loop import advance
from trafficgym.control.rules import overdue_lane
from trafficgym.core.measure.lanes import measure
from trafficgym.core.prefetching import prefetch_state
from trafficgym.core.signals.timing import next_decision
from trafficgym.core.state import Need
from trafficgym.envs.arrays import Action, BatchArrays, Env, Status
from trafficgym.envs.spaces.actions import act, may_act, time_green
from trafficgym.envs.spaces.measurements import observed
from trafficgym.envs.spaces.rewards import shared_terms, update_rewards
from trafficgym.jit import entry, kernel

FITS_IN_CACHE = 4  # environments
BAD_ACTION, HAS_NEEDS, HAS_ENDED = 1, 2, 4  # bits of what a step returns


@kernel
def begin_step(batch: BatchArrays) -> int:
    """Nothing is touched unless every action is valid."""
    for slot in range(len(batch.actions)):
        if not 0 <= batch.actions[slot] < batch.choices[slot]:
            return BAD_ACTION
    for e in range(len(batch.envs)):
        if batch.status[e] == Status.IDLE:
            batch.status[e] = Status.STARTING
    return 0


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


@kernel
def end_step(batch: BatchArrays, e: int) -> int:
    env = batch.envs[e]
    batch.status[e], batch.is_over[e] = Status.IDLE, env.signals.tick >= env.end
    return HAS_ENDED * batch.is_over[e]


@entry
def step_envs(batch: BatchArrays, begins: bool, start: int, stop: int) -> int:
    """Take the environments in a range as far as they can go. Only one caller `begins` a step."""
    if begins and begin_step(batch):
        return BAD_ACTION
    outcome = 0
    for e in range(start, stop):
        env, status = batch.envs[e], batch.status[e]
        if status == Status.IDLE:
            continue
        state = env.state
        if status == Status.STARTING:
            start_step(batch, env)
        if status != Status.RESET:
            batch.status[e], batch.needs[e] = Status.RUNNING, advance(state, env.until)
            if batch.needs[e] != Need.NOTHING:
                outcome |= HAS_NEEDS
                continue
        measure(state)
        pay(batch, env, status == Status.RESET)
        observe(batch, env)
        outcome |= end_step(batch, e)
    return outcome


@entry
def exchange(batch: BatchArrays, e: int, status: Status) -> None:
    """The two halves of a step, for signals that another simulator feeds."""
    if status == Status.STARTING:
        start_step(batch, batch.envs[e])
    else:
        pay(batch, batch.envs[e], status == Status.RESET)
        observe(batch, batch.envs[e])
