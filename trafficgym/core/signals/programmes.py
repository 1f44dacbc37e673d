"""Runs a programme whose steps name the next, or whose greens are extended by gaps or by delay.
A green that may be extended is looked at once a second."""

import math

from trafficgym.core.model import FAR, NEVER
from trafficgym.core.signals.actuation import (
    INSTANT,
    gap_at,
    has_pedestrian_call,
    is_extended,
    is_occupied,
    is_unserved,
    mark_served,
    now,
    shortest_gap,
)
from trafficgym.core.signals.phases import Controller, GreenPhase, Logic, Plan, Step
from trafficgym.core.signals.state import Signals, show_pattern
from trafficgym.jit import Double, kernel, subroutine

STAY = -1
CALLING, FLOWING, CROSSING = 1, 10, 100  # weights in a choice of step: at red, at green, on foot


@subroutine
def begin_programme(signals: Signals, signal: int, controller: Controller) -> None:
    """At the step to which its offset points. Only a fixed programme is part of the way through."""
    plan, steps = signals.model.plans.plans[controller.plan], signals.model.plans.steps
    step, into = plan.first_phase, (now(signals) - plan.offset + INSTANT) % plan.length
    while into >= steps[step].duration and step + 1 < plan.first_phase + plan.phases:
        into -= steps[step].duration
        step += 1
    controller.origin = now(signals) - into + INSTANT
    controller.check_at = now(signals) - (into - INSTANT if plan.logic == Logic.FIXED else 0.0)
    _enter(signals, signal, controller, step)


@subroutine
def follow_programme(signals: Signals, signal: int, controller: Controller) -> int:
    """Returns the tick at which to come back."""
    plan = signals.model.plans.plans[controller.plan]
    for _ in range(plan.phases + 1):
        if controller.check_at > now(signals) + INSTANT:
            break
        following = _decide(signals, plan, controller)
        if following != STAY:
            _enter(signals, signal, controller, following)
    due = int(min(math.ceil((controller.check_at - INSTANT) / signals.model.dt), NEVER))
    if not signals.model.plans.steps[controller.step].is_action:
        signals.states[signal].since = due
    return due


@subroutine
def _enter(signals: Signals, signal: int, controller: Controller, index: int) -> None:
    plan, step = signals.model.plans.plans[controller.plan], signals.model.plans.steps[index]
    state, time = signals.states[signal], controller.check_at
    if index == plan.first_phase:
        controller.origin = time
    controller.step, controller.began = index, time
    controller.check_at = time + max(step.min_duration, _until_earliest(signals, plan, controller))
    signals.plans.step_starts[index] = time
    mark_served(signals, step.phase)
    show_pattern(signals, signal, step.phase.pattern)
    state.green, state.since = step.action, signals.tick


@kernel
def _into_cycle(plan: Plan, controller: Controller) -> Double:
    origin = plan.offset if plan.is_coordinated else controller.origin
    return (controller.check_at - origin + INSTANT) % plan.cycle - INSTANT


@kernel
def _until_earliest(signals: Signals, plan: Plan, controller: Controller) -> Double:
    """For a step that begins now. It ends once in a cycle, and its window may span two."""
    step = signals.model.plans.steps[controller.step]
    if step.earliest_end < 0.0:
        return 0.0
    into, earliest = _into_cycle(plan, controller), step.earliest_end
    is_too_late = 0.0 <= step.latest_end < into + step.min_duration - INSTANT
    has_run = signals.plans.step_starts[controller.step] >= controller.began - into - INSTANT
    if has_run or (is_too_late and step.latest_end > earliest):
        earliest += plan.cycle
    elif not is_too_late and 0.0 <= step.latest_end < earliest:
        earliest -= plan.cycle
    return min(earliest - into, step.max_duration)


@kernel
def _time_left(plan: Plan, controller: Controller, step: Step) -> Double:
    """Until the step's maximum, or its latest end."""
    age = controller.check_at - controller.began
    if step.latest_end < 0.0:
        return step.max_duration - age
    into = _into_cycle(plan, controller)
    if step.latest_end < step.earliest_end and age < into - INSTANT:  # that is in the next cycle
        return step.max_duration - age
    if into < INSTANT and step.latest_end >= plan.cycle:
        return 0.0
    return min(step.max_duration - age, step.latest_end - into)


@kernel
def _decide(signals: Signals, plan: Plan, controller: Controller) -> int:
    """The step to begin; or else it says when to look again."""
    step = signals.model.plans.steps[controller.step]
    following = signals.model.plans.successors[step.first_successor].step
    left, extension = _time_left(plan, controller, step), 0.0
    if plan.logic == Logic.GAPS and step.successors > 1:
        following = _most_wanted(signals, plan, controller, left)
    elif plan.logic == Logic.GAPS and step.is_green and is_extended(signals, step.phase, left):
        run_on = math.ceil(plan.run_on - shortest_gap(signals, step.phase))
        extension = min(max(run_on, 1.0), left)
    elif plan.logic == Logic.DELAY and step.is_green:
        extension = _extension_for_delay(signals, plan, step, left)
    if plan.logic == Logic.GAPS and following == controller.step:
        mark_served(signals, step.phase)
        extension = 1.0
    if extension < INSTANT:
        return following
    controller.check_at += extension
    return STAY


@kernel
def _has_detector(signals: Signals, phase: GreenPhase, detector: int) -> bool:
    for i in range(phase.first_detector, phase.first_detector + phase.detectors):
        if signals.model.plans.phase_detectors[i] == detector:
            return True
    return False


@kernel
def _extension_for_delay(signals: Signals, plan: Plan, step: Step, left: Double) -> Double:
    """Long enough for the delayed vehicles to pass, or a second while nobody comes to a red."""
    detectors, clearing, is_opposed = signals.model.plans.phase_detectors, 0.0, False
    for i in range(step.phase.first_detector, step.phase.first_detector + step.phase.detectors):
        if is_occupied(signals, detectors[i]):
            clearing = max(clearing, signals.plans.detectors[detectors[i]].clearing)
    for i in range(step.first_opposing, step.first_opposing + step.opposing):
        is_opposed |= is_occupied(signals, detectors[i])
    if clearing == 0.0 and is_opposed:
        return 0.0
    extension = max(math.floor(clearing), 1.0)
    return max(min(extension, left), 1.0 if plan.rests and not is_opposed else 0.0)


@subroutine
def _weight(signals: Signals, plan: Plan, current: int, target: int, can_extend: bool) -> int:
    steps, weight = signals.model.plans.steps, 0
    phase = steps[target].phase
    for i in range(phase.first_detector, phase.first_detector + phase.detectors):
        detector = signals.model.plans.phase_detectors[i]
        if gap_at(signals, detector) < FAR or is_unserved(signals, detector):
            waited = (signals.tick - signals.plans.detectors[detector].served) * signals.model.dt
            if waited > plan.patience:
                weight += int(waited)
            elif _has_detector(signals, steps[current].phase, detector):
                weight += FLOWING * can_extend
            else:
                weight += CALLING
    return weight + CROSSING * has_pedestrian_call(signals, phase)


@kernel
def _most_wanted(signals: Signals, plan: Plan, controller: Controller, left: Double) -> int:
    plans, current, can_extend = signals.model.plans, controller.step, left >= INSTANT
    step = plans.steps[current]
    most = _weight(signals, plan, current, current, True) if can_extend else 0
    best = current if most else plans.successors[step.first_successor].step
    for i in range(step.first_successor, step.first_successor + step.successors):
        successor, weight = plans.successors[i], 0
        for target in range(successor.first_target, successor.first_target + successor.targets):
            weight += _weight(signals, plan, current, plans.targets[target], can_extend)
        if weight > most:
            best, most = successor.step, weight
    return best
