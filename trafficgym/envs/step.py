"""One decision for a batch: apply the actions, run the ticks, measure, observe, reward."""

from trafficgym.control.loop import advance
from trafficgym.control.rules import overdue_lane
from trafficgym.core.measure.lanes import measure
from trafficgym.core.prefetching import prefetch_state
from trafficgym.core.signals.timing import next_decision
from trafficgym.core.state import Need
from trafficgym.envs.arrays import BatchArrays, Env, Status
from trafficgym.envs.spaces.actions import act, may_act
from trafficgym.envs.spaces.measurements import observed
from trafficgym.envs.spaces.rewards import shared_terms, update_rewards
from trafficgym.jit import entry, kernel

FITS_IN_CACHE = 4  # environments
BAD_ACTION, HAS_NEEDS, HAS_ENDED = 1, 2, 4  # bits of what a step returns


@kernel
def _begin(batch: BatchArrays) -> int:
    """Nothing is touched unless every action is valid."""
    for slot in range(len(batch.actions)):
        if not 0 <= batch.actions[slot] < batch.choices[slot]:
            return BAD_ACTION
    for e in range(len(batch.envs)):
        if batch.status[e] == Status.IDLE:
            batch.status[e] = Status.STARTING
    return 0


@kernel
def _act(batch: BatchArrays, env: Env) -> None:
    for i in range(len(env.task.agents)):
        act(env.signals, env.task, env.task.agents[i], batch.actions[env.first_slot + i])


@kernel
def _report(batch: BatchArrays, env: Env, is_reset: bool) -> None:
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
    update_rewards(env)
    for i in range(len(task.agents)):
        signal, slot = task.agents[i], env.first_slot + i
        term, starvation = shared_terms(env, signal)
        batch.terms[slot] = 0.0 if is_reset else term
        batch.starvation[slot] = 0.0 if is_reset else starvation
        batch.rewards[slot] = batch.terms[slot] + batch.starvation[slot]
        overdue = overdue_lane(signals, signal)
        for action in range(batch.width):
            batch.masks[slot * batch.width + action] = may_act(
                signals, task, signal, action, overdue
            )


@entry
def step_envs(batch: BatchArrays, begins: bool, start: int, stop: int) -> int:
    """Take the environments in a range as far as they can go. Only one caller `begins` a step."""
    if begins and _begin(batch):
        return BAD_ACTION
    outcome = 0
    for e in range(start, stop):
        env, status = batch.envs[e], batch.status[e]
        if status == Status.IDLE:
            continue
        state = env.state
        if status == Status.STARTING:
            env.until = min(next_decision(env.signals.model.decision, state.tick), env.end)
            if len(batch.envs) > FITS_IN_CACHE:
                prefetch_state(state, env.until)
            _act(batch, env)
        if status != Status.RESET:
            batch.status[e], batch.needs[e] = Status.RUNNING, advance(state, env.until)
            if batch.needs[e] != Need.NOTHING:
                outcome |= HAS_NEEDS
                continue
        measure(state)
        _report(batch, env, status == Status.RESET)
        batch.status[e], batch.is_over[e] = Status.IDLE, state.tick >= env.end
        outcome |= HAS_ENDED * batch.is_over[e]
    return outcome


@entry
def take_own_terms(batch: BatchArrays) -> None:
    """Put what a user's reward function gave in the place of the built-in term."""
    for e in range(len(batch.envs)):
        env = batch.envs[e]
        for i in range(len(env.task.rewarded)):
            env.signal_rewards[env.task.rewarded[i]].term = batch.own_terms[env.first_rewarded + i]
        for i in range(len(env.task.agents)):
            slot = env.first_slot + i
            batch.terms[slot] = shared_terms(env, env.task.agents[i])[0]
            batch.rewards[slot] = batch.terms[slot] + batch.starvation[slot]


@entry
def exchange(batch: BatchArrays, e: int, status: Status) -> None:
    """The two halves of a step, for signals that another simulator feeds."""
    if status == Status.STARTING:
        _act(batch, batch.envs[e])
    else:
        _report(batch, batch.envs[e], status != Status.RUNNING)
