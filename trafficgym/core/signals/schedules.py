"""Runs the plan that a signal's schedule names for the time of day."""

import math

from trafficgym.core.model import NEVER
from trafficgym.core.signals.actuation import INSTANT, now
from trafficgym.core.signals.phases import Controller, Logic, Schedule
from trafficgym.core.signals.programmes import begin_programme, follow_programme
from trafficgym.core.signals.rings import begin_rings, follow_rings
from trafficgym.core.signals.state import Signals
from trafficgym.jit import kernel, optional


@optional
def follow_schedule(signals: Signals, signal: int) -> None:
    """Rings take up another ring plan at a barrier. Any other change of plan is made at once."""
    state, index = signals.states[signal], signals.model.layouts[signal].schedule
    controller, plans = signals.plans.controllers[index], signals.model.plans.plans
    is_new, state.interval = state.interval < 0, 0
    if is_new or signals.tick >= controller.switch_tick:
        _look_up(signals, signals.model.plans.schedules[index], controller)
    wants_rings = plans[controller.wanted].logic == Logic.RINGS
    can_wait = wants_rings and plans[controller.plan].logic == Logic.RINGS
    if is_new or (controller.wanted != controller.plan and not can_wait):
        controller.plan = controller.wanted
        if wants_rings:
            begin_rings(signals, signal, controller)
        else:
            begin_programme(signals, signal, controller)
    if wants_rings:
        follow_rings(signals, signal, controller)
        state.due = signals.tick + 1
    else:
        state.due = min(follow_programme(signals, signal, controller), controller.switch_tick)


@kernel
def _look_up(signals: Signals, schedule: Schedule, controller: Controller) -> None:
    controller.wanted, controller.switch_tick = schedule.first_plan, NEVER
    if schedule.switches == 0:
        return
    switches, time = signals.model.plans.switches, now(signals) + INSTANT
    start = switches[schedule.first_switch].time
    repeats = schedule.period > 0.0 and time >= start
    shift = (time - start) // schedule.period * schedule.period if repeats else 0.0
    following = start + shift + schedule.period if repeats else math.inf
    for i in range(schedule.first_switch, schedule.first_switch + schedule.switches):
        if switches[i].time + shift > time:
            following = min(following, switches[i].time + shift)
            break
        controller.wanted = switches[i].plan
    controller.switch_tick = math.ceil(min((following - INSTANT) / signals.model.dt, NEVER))
