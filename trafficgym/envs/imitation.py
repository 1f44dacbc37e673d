"""What a classical controller would do with the signals that agents control.

A controller keeps its setting and its memory in its signal's state, in fields that an agent has no
use for. Here they are kept apart for each controller, and put there only while it chooses.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.control.classical import CONTROLLERS, choose
from trafficgym.control.registry import Classical
from trafficgym.control.rules import allowed_green
from trafficgym.core.setup.initial import initial_signal_state
from trafficgym.core.signals.state import Service, Signals, SignalState
from trafficgym.core.signals.timing import may_change, next_decision
from trafficgym.envs.arrays import Action, BatchArrays, Task
from trafficgym.envs.batch import Batch
from trafficgym.envs.definition import EnvDefinition
from trafficgym.jit import Bytes, Double, Ints, Longs, Struct, Table, entry, kernel

NO_ACTION = -1


class Advice(Struct):
    """One controller, for a batch of one scenario."""

    rule: int
    setting: float
    decision: Double  # ticks
    start: int  # the tick of its first decision
    splits: Ints  # by green
    is_asked: Bytes  # by environment: since its last step
    actions: Longs  # by slot, as are the next two
    memories: Table[SignalState]
    next_memories: Table[SignalState]  # if its action is taken
    services: Table[Service]  # by environment and sensor, as is the next
    next_services: Table[Service]


@kernel
def _copy_memory(to: SignalState, source: SignalState) -> None:
    to.red_demand, to.overrun = source.red_demand, source.overrun
    to.passed, to.flowed = source.passed, source.flowed
    to.relieved, to.relieved_at = source.relieved, source.relieved_at


@kernel
def _copy_service(to: Service, source: Service) -> None:
    to.passed, to.tick, to.green = source.passed, source.tick, source.green


@kernel
def _wanted(signals: Signals, signal: int, advice: Advice, e: int, slot: int) -> int:
    state, layout = signals.states[signal], signals.model.layouts[signal]
    first, sensors = e * len(signals.services), layout.first_sensor + layout.sensors
    state.setting, state.decision = advice.setting, advice.decision
    _copy_memory(state, advice.memories[slot])
    for sensor in range(layout.first_sensor, sensors):
        _copy_service(signals.services[sensor], advice.services[first + sensor])
    for i in range(layout.first_green, layout.first_green + layout.greens):
        signals.splits[i] = advice.splits[i]
    green = state.green
    is_due = next_decision(advice.decision, signals.tick - 1) == signals.tick
    if (is_due or signals.tick == advice.start) and may_change(signals, signal):
        green = allowed_green(signals, signal, choose(advice.rule, signals, signal))
    elif state.request >= 0 and state.request == advice.memories[slot].request:
        green = state.request  # its own still waits, and to keep the green would withdraw it
    memory = advice.next_memories[slot]
    _copy_memory(memory, state)
    memory.green, memory.request = state.green, -1 if green == state.green else green
    for sensor in range(layout.first_sensor, sensors):
        _copy_service(advice.next_services[first + sensor], signals.services[sensor])
    return green


@kernel
def _action_for(signals: Signals, task: Task, signal: int, green: int) -> int:
    if task.action == Action.PHASE:
        return green
    if task.action == Action.KEEP_OR_ADVANCE:
        shown = signals.states[signal].green
        following = (shown + 1) % signals.model.layouts[signal].greens
        if green == shown:
            return 0
        return 1 if green == allowed_green(signals, signal, following) else NO_ACTION
    shortest = 0
    for i in range(len(task.holds)):
        shortest = i if task.holds[i] < task.holds[shortest] else shortest
    return green * len(task.holds) + shortest


@entry
def _advise(batch: BatchArrays, advice: Advice) -> bool:
    """Whether there is an action for everything that it wants."""
    is_whole = True
    for e in range(len(batch.envs)):
        env, advice.is_asked[e] = batch.envs[e], True
        for i in range(len(env.task.agents)):
            signal, slot = env.task.agents[i], env.first_slot + i
            green = _wanted(env.signals, signal, advice, e, slot)
            advice.actions[slot] = _action_for(env.signals, env.task, signal, green)
            is_whole &= advice.actions[slot] != NO_ACTION
    return is_whole


@entry
def _remember(batch: BatchArrays, advice: Advice) -> None:
    """A choice that was overruled leaves no trace, so the controller will make it again."""
    for e in range(len(batch.envs)):
        env = batch.envs[e]
        first = e * len(env.signals.services)
        for i in range(len(env.task.agents) if advice.is_asked[e] else 0):
            signal, slot = env.task.agents[i], env.first_slot + i
            memory, layout = advice.memories[slot], env.signals.model.layouts[signal]
            memory.request = -1
            if batch.actions[slot] == advice.actions[slot]:
                _copy_memory(memory, advice.next_memories[slot])
                memory.request = advice.next_memories[slot].request
                for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
                    at = first + sensor
                    _copy_service(advice.services[at], advice.next_services[at])
            elif env.signals.states[signal].green != advice.next_memories[slot].green:
                memory.red_demand = memory.overrun = 0.0
        advice.is_asked[e] = False


def _why_not(controller: Classical, definition: EnvDefinition) -> str | None:
    """The reason why the environment's actions cannot repeat a controller, if there is one."""
    rules, model = definition.compiled.protocol, definition.compiled.signal_model
    if CONTROLLERS[controller.name].rule is None:
        return (
            "it keeps the timing of the scenario's own programme, which ends a green at any "
            "moment and has its own transitions, while an agent chooses a green at each decision"
        )
    if controller.decision is not None:
        steps = controller.decision_ticks(definition.compiled) / model.decision
        if abs(steps - round(steps)) > 1e-6 or round(steps) < 1 or (steps > 1.5 and rules.max_red):
            return (
                f"it decides every {controller.decision:g} s and the environment every "
                f"{rules.decision:g} s; make the environment with decision={controller.decision:g}"
            )
    if definition.task.action == Action.CONTINUOUS:
        return "it decides anew at each decision, while a continuous action fixes a whole green"
    longest = min(rules.min_green, rules.decision)
    if definition.task.action == Action.PHASE_AND_DURATION:
        if definition.task.holds.min() > min(model.min_green, model.decision):
            return f"every duration holds a green too long for it; add one of at most {longest:g} s"
    return None


class Advisor:
    """A classical controller that looks on while agents act, and is asked what it would do."""

    def __init__(self, batch: Batch, controller: Classical) -> None:
        self.batch, self.controller = batch, controller
        if reason := _why_not(controller, batch.definitions[0]):
            raise ValueError(f"no actions can repeat {str(controller)!r}: {reason}")
        compiled, kind = batch.definitions[0].compiled, CONTROLLERS[controller.name]
        services = Service.zeros(batch.num_envs * len(compiled.initial.signals.services))
        self.advice = Advice(
            rule=kind.rule,
            setting=controller.setting_or_default,
            decision=controller.decision_ticks(compiled),
            start=batch.definitions[0].start,
            splits=controller.splits(compiled),
            is_asked=np.zeros(batch.num_envs),
            actions=np.zeros(batch.slots),
            memories=initial_signal_state().repeat(batch.slots),
            next_memories=SignalState.zeros(batch.slots),
            services=services,
            next_services=services.copy(),
        )

    def actions(self) -> NDArray[np.int64]:
        """By slot."""
        with self.batch.as_controllers_see():
            is_whole = _advise(self.batch.arrays, self.advice)
        if not is_whole:
            views = self.batch.definitions[0].views
            view = views[int(self.advice.actions.argmin()) % len(views)]
            raise ValueError(
                f"no actions can repeat {str(self.controller)!r}: it skips a green at signal "
                f'{view.id!r}, and action="advance" takes the greens in turn'
            )
        return self.advice.actions.copy()

    def note_step(self) -> None:
        _remember(self.batch.arrays, self.advice)

    @property
    def memory(self) -> list[NDArray[Any]]:
        """Views of all that changes, each with a row for each environment."""
        parts = self.advice.parts()
        return [parts[n].reshape(self.batch.num_envs, -1) for n in parts if n != "splits"]

    def forget(self, envs: Any) -> None:
        for rows in self.memory:
            rows[envs] = 0
        self.advice.memories["request"].reshape(self.batch.num_envs, -1)[envs] = -1
