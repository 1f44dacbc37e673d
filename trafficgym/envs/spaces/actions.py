"""The three kinds of action, and their masks."""

from trafficgym.control.rules import ask_for, is_allowed
from trafficgym.core.signals.state import Panel
from trafficgym.core.signals.timing import may_change
from trafficgym.envs.arrays import Task
from trafficgym.jit import kernel

PHASE, KEEP_OR_ADVANCE, PHASE_AND_DURATION = range(3)
ACTIONS = {"phase": PHASE, "advance": KEEP_OR_ADVANCE, "duration": PHASE_AND_DURATION}


@kernel
def _green_of(panel: Panel, task: Task, signal: int, action: int) -> int:
    if task.action == PHASE:
        return action
    if task.action == KEEP_OR_ADVANCE:
        return (panel.lights[signal].green + action) % panel.wiring.heads[signal].greens
    return action // len(task.holds)


@kernel
def act(panel: Panel, task: Task, signal: int, action: int) -> None:
    light, green = panel.lights[signal], _green_of(panel, task, signal, action)
    if green >= panel.wiring.heads[signal].greens:  # padding: a request that is never allowed
        green = light.green
    could_change = may_change(panel, signal)
    ask_for(panel, signal, green)
    if task.action == PHASE_AND_DURATION:
        light.hold = task.holds[action % len(task.holds)]
        if could_change and light.request < 0:
            light.held_until = panel.tick + light.hold


@kernel
def may_act(panel: Panel, task: Task, signal: int, action: int, overdue: int) -> bool:
    green = _green_of(panel, task, signal, action)
    if task.action == KEEP_OR_ADVANCE and action == 1 and overdue >= 0:
        return may_change(panel, signal)  # it moves on as far as the lane that is overdue
    return green < panel.wiring.heads[signal].greens and is_allowed(panel, signal, green, overdue)
