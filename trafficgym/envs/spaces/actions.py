"""The kinds of action, and their masks."""

from trafficgym.control.rules import FREE, ask_for, following, is_allowed, overdue_lane
from trafficgym.core.signals.state import Control, Signals
from trafficgym.core.signals.timing import last_change, may_change, request
from trafficgym.envs.arrays import Action, Task
from trafficgym.jit import kernel

ACTIONS = {
    "phase": Action.PHASE,
    "advance": Action.KEEP_OR_ADVANCE,
    "duration": Action.PHASE_AND_DURATION,
    "continuous": Action.CONTINUOUS,
}
LONGEST_GREEN = 60.0  # s, for a continuous action without a maximum green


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
def time_green(signals: Signals, signal: int, hold: int) -> None:
    """Greens follow in turn. A new one takes the duration, which only the maximum red cuts."""
    state = signals.states[signal]
    if state.control != Control.AGENT:
        return
    if state.request < 0:
        state.held_until = max(state.held_until, state.since + hold)
    if overdue_lane(signals, signal) != FREE:
        state.held_until = max(state.walk_until, state.since + last_change(signals, signal).hold)
    request(signals, signal, following(signals, signal))


@kernel
def may_act(signals: Signals, task: Task, signal: int, action: int, overdue: int) -> bool:
    if task.action == Action.CONTINUOUS:
        return signals.states[signal].request < 0
    green = _green_of(signals, task, signal, action)
    if task.action == Action.KEEP_OR_ADVANCE and action == 1 and overdue >= 0:
        return may_change(signals, signal)  # it moves on as far as the lane that is overdue
    return green < signals.model.layouts[signal].greens and is_allowed(
        signals, signal, green, overdue
    )
