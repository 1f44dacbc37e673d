"""One decision for a batch: apply the actions, run the ticks, measure, observe, reward."""

from trafficgym.control.loop import advance
from trafficgym.core.measure.lanes import measure
from trafficgym.core.state import Need
from trafficgym.envs.arrays import BatchArrays, Status
from trafficgym.envs.exchange import exchange
from trafficgym.envs.sensors.step import advance_with_sensors, exchange_with_sensors
from trafficgym.jit import entry, kernel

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
def _exchange(batch: BatchArrays, e: int) -> None:
    if batch.envs[e].state.has_sensors:
        exchange_with_sensors(batch, e)
    else:
        exchange(batch, e, batch.status[e])


@entry
def step_envs(batch: BatchArrays, begins: bool, start: int, stop: int) -> int:
    """Take the environments in a range as far as they can go. Only one caller `begins` a step."""
    if begins and _begin(batch):
        return BAD_ACTION
    outcome = 0
    for e in range(start, stop):
        env, state = batch.envs[e], batch.envs[e].state
        if batch.status[e] == Status.IDLE:
            continue
        if batch.status[e] == Status.STARTING:
            _exchange(batch, e)
            batch.status[e] = Status.RUNNING
        if batch.status[e] == Status.RUNNING:
            batch.needs[e] = (
                advance_with_sensors(env) if state.has_sensors else advance(state, env.until)
            )
            if batch.needs[e] != Need.NOTHING:
                outcome |= HAS_NEEDS
                continue
        measure(state)
        _exchange(batch, e)
        batch.status[e], batch.is_over[e] = Status.IDLE, state.tick >= env.end
        outcome |= HAS_ENDED * batch.is_over[e]
    return outcome
