"""The three kinds of action, and their masks."""

from trafficgym.control.rules import ask_for, is_allowed
from trafficgym.core.signals.state import Control, Signals
from trafficgym.core.signals.timing import may_change
from trafficgym.envs.arrays import Action, Task
from trafficgym.jit import kernel

ACTIONS = {
    "phase": Action.PHASE,
    "advance": Action.KEEP_OR_ADVANCE,
    "duration": Action.PHASE_AND_DURATION,
}


@kernel
def _green_of(signals: Signals, task: Task, signal: int, action: int) -> int:
    if task.action == Action.PHASE:
        return action
    if task.action == Action.KEEP_OR_ADVANCE:
        return (signals.states[signal].green + action) % signals.model.layouts[signal].greens
    return action // len(task.holds)


@kernel
def act(signals: Signals, task: Task, signal: int, action: int) -> None:
    state, green = signals.states[signal], _green_of(signals, task, signal, action)
    if state.control != Control.AGENT:  # a baseline runs it, for the rewards that it earns
        return
    if green >= signals.model.layouts[signal].greens:  # padding: a request that is never allowed
        green = state.green
    could_change = may_change(signals, signal)
    ask_for(signals, signal, green)
    if task.action == Action.PHASE_AND_DURATION:
        state.hold = task.holds[action % len(task.holds)]
        if could_change and state.request < 0:
            state.held_until = signals.tick + state.hold


@kernel
def may_act(signals: Signals, task: Task, signal: int, action: int, overdue: int) -> bool:
    green = _green_of(signals, task, signal, action)
    if task.action == Action.KEEP_OR_ADVANCE and action == 1 and overdue >= 0:
        return may_change(signals, signal)  # it moves on as far as the lane that is overdue
    return green < signals.model.layouts[signal].greens and is_allowed(
        signals, signal, green, overdue
    )
