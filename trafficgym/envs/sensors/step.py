"""A run and a batch's step, in which controllers and agents go by what the sensors give."""

from trafficgym.control.classical import decide
from trafficgym.control.loop import advance
from trafficgym.core.state import Need, State
from trafficgym.envs.arrays import BatchArrays, Env, ObservationEntry, Status
from trafficgym.envs.exchange import observe, pay, start_step
from trafficgym.envs.sensors.faults import add_noise
from trafficgym.envs.sensors.frames import show_frame, show_truth
from trafficgym.envs.sensors.sightings import read_sensors
from trafficgym.envs.spaces.measurements import as_observed
from trafficgym.jit import entry, kernel, optional, prepare


@entry
def decide_by_sensors(s: State) -> None:
    show_frame(s)
    add_noise(s.signals, s.sensors.noise)
    decide(s.signals)
    show_truth(s)


@entry
def show_as_controllers_see(batch: BatchArrays, is_shown: bool) -> None:
    for e in range(len(batch.envs)):
        state = batch.envs[e].state
        if is_shown:
            show_frame(state)
            add_noise(state.signals, state.sensors.noise)
        else:
            show_truth(state)


@entry
def advance_by_sensors(s: State, until: int) -> Need:
    """As `advance`, which is never left a decision to make."""
    while s.tick < until:
        decides = s.tick >= s.signals.next_decision
        if decides or (s.sensors.is_sampled and s.tick % s.second == 0):
            read_sensors(s)
        if decides:
            decide_by_sensors(s)
        sample = (s.tick // s.second + 1) * s.second if s.sensors.is_sampled else until
        need = advance(s, min(until, s.signals.next_decision, sample))
        if need != Need.NOTHING:
            return need
    return Need.NOTHING


@kernel
def _detail(env: Env, detail: ObservationEntry) -> float:
    sensors = env.state.sensors
    value = sensors.details[(sensors.shown + detail.subject) * sensors.width + detail.measurement]
    return as_observed(env.signals, detail, value, env.task.noise)


@kernel
def _observe_details(batch: BatchArrays, env: Env) -> None:
    for i in range(len(env.task.observation.details)):
        detail = env.task.observation.details[i]
        batch.observations[env.first_observation + detail.at] = _detail(env, detail)
    for i in range(len(env.task.readings.details)):
        detail = env.task.readings.details[i]
        batch.readings[env.first_reading + detail.at] = _detail(env, detail)
    for i in range(len(env.task.reward_readings.details)):
        detail = env.task.reward_readings.details[i]
        batch.reward_readings[env.first_reward_reading + detail.at] = _detail(env, detail)


@entry
def exchange_by_sensors(batch: BatchArrays, e: int, status: Status) -> None:
    """As `exchange`. The sensors have been read."""
    env = batch.envs[e]
    if status != Status.STARTING:
        pay(batch, env, status == Status.RESET)
    show_frame(env.state)
    if status == Status.STARTING:
        start_step(batch, env)
    else:
        observe(batch, env)
        _observe_details(batch, env)
    show_truth(env.state)


@optional
def advance_with_sensors(env: Env) -> Need:
    return advance_by_sensors(env.state, env.until)


@optional
def exchange_with_sensors(batch: BatchArrays, e: int) -> None:
    if batch.status[e] != Status.STARTING:
        read_sensors(batch.envs[e].state)
    exchange_by_sensors(batch, e, batch.status[e])


def prepare_sensors() -> None:
    """Those two are how a batch's step gets here, so that one without sensors compiles none."""
    prepare(advance_with_sensors, exchange_with_sensors)
