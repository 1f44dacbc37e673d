"""A dual-ring controller. Each ring times one phase at a time, and both cross a barrier together.

Under coordination, times in the cycle count from when the first group is due to begin. The
coordinated phases, which are in that group, are always called, and last until their force-offs.
"""

import math

from trafficgym.core.signals.actuation import (
    INSTANT,
    begin_walk,
    has_call,
    is_extended,
    mark_served,
    now,
)
from trafficgym.core.signals.phases import Controller, Plan, Ring, Span, Stage
from trafficgym.core.signals.ring_colours import ring_of, show_rings
from trafficgym.core.signals.state import Signals
from trafficgym.core.signals.walks import is_pushed, show_timed_walks
from trafficgym.jit import Double, kernel, subroutine

NONE = -1
LATENESS = 3.0  # s by which rounding to ticks may delay a phase, without its missing the cycle


@kernel
def _span(signals: Signals, plan: Plan, group: int, r: int) -> Span:
    return signals.model.plans.spans[plan.first_span + 2 * group + r]


@subroutine
def begin_rings(signals: Signals, signal: int, controller: Controller) -> None:
    """With the first phases; under coordination, with those that the clock points to."""
    plan, phases = signals.model.plans.plans[controller.plan], signals.model.plans.ring_phases
    into = (now(signals) - plan.offset + INSTANT) % plan.cycle - INSTANT if plan.cycle else -1.0
    group = 0
    while plan.cycle and into >= phases[_span(signals, plan, group, 0).stop - 1].force_off:
        group += 1
        if group == plan.barriers:
            group, into = 0, into - plan.cycle
    controller.group, controller.is_crossing = group, False
    controller.origin = now(signals) - into
    for r in range(2):
        ring, span = ring_of(signals, signal, r), _span(signals, plan, group, r)
        ring.target = span.first
        while plan.cycle and into >= phases[ring.target].force_off and ring.target + 1 < span.stop:
            ring.target += 1
        # Under coordination it is part of the way through, and so must not overrun.
        _turn_green(signals, ring, phases[ring.target].force_off - into if plan.cycle else math.inf)
    show_rings(signals, signal, controller)


@subroutine
def follow_rings(signals: Signals, signal: int, controller: Controller) -> None:
    first, second = ring_of(signals, signal, 0), ring_of(signals, signal, 1)
    has_changed = False
    if not controller.is_crossing:
        has_changed = _time_greens(signals, signal, controller)
    has_changed |= _end_yellow(signals, first) | _end_yellow(signals, second)
    may_cross = _has_cleared(signals, first) and _has_cleared(signals, second)
    for r in range(2):
        ring = ring_of(signals, signal, r)
        if may_cross or (_has_cleared(signals, ring) and not controller.is_crossing):
            plan = signals.model.plans.plans[controller.plan]
            if controller.is_crossing and not plan.overlaps:  # nothing is promised to the target
                ring.target = _entry(signals, controller, controller.group, r, 0.0, ring.target)
            _turn_green(signals, ring, math.inf)
            has_changed = True
    controller.is_crossing &= not may_cross
    if has_changed:
        show_rings(signals, signal, controller)
    show_timed_walks(signals, signal)


@kernel
def _turn_green(signals: Signals, ring: Ring, time_left: Double) -> None:
    row = signals.model.plans.ring_phases[ring.target]
    ring.phase, ring.stage = ring.target, Stage.GREEN
    ring.since = ring.opposed_since = now(signals)
    ring.shortest = min(max(row.min_green, begin_walk(signals, row.phase, time_left)), time_left)
    ring.is_ready = ring.has_rested = False


@kernel
def _turn_yellow(signals: Signals, ring: Ring, target: int) -> None:
    ring.target, ring.stage, ring.since = target, Stage.YELLOW, now(signals)


@kernel
def _end_yellow(signals: Signals, ring: Ring) -> bool:
    yellow = signals.model.plans.ring_phases[ring.phase].yellow
    if ring.stage != Stage.YELLOW or now(signals) < ring.since + yellow - INSTANT:
        return False
    ring.stage, ring.since = Stage.ALL_RED, now(signals)
    return True


@kernel
def _has_cleared(signals: Signals, ring: Ring) -> bool:
    all_red = signals.model.plans.ring_phases[ring.phase].all_red
    return ring.stage == Stage.ALL_RED and now(signals) >= ring.since + all_red - INSTANT


@kernel
def _clearance(signals: Signals, ring: Ring) -> Double:
    row = signals.model.plans.ring_phases[ring.phase]
    return row.yellow + row.all_red


@kernel
def _time_greens(signals: Signals, signal: int, controller: Controller) -> bool:
    """Ends the greens that are over and have somewhere to go. Returns whether any did."""
    plan = signals.model.plans.plans[controller.plan]
    first, second = ring_of(signals, signal, 0), ring_of(signals, signal, 1)
    clearance = max(_clearance(signals, first), _clearance(signals, second))
    group, is_open = _called_group(signals, controller, clearance)
    is_resting = plan.cycle > 0.0 and group == NONE
    if is_resting and now(signals) >= controller.origin + plan.last_yield - INSTANT:
        controller.origin += plan.cycle
        first.has_rested = second.has_rested = True
        first.is_ready = second.is_ready = False
    may_cross, has_changed = is_open, False
    for r in range(2):
        ring = ring_of(signals, signal, r)
        if ring.stage == Stage.GREEN:
            has_changed |= _time_green(signals, controller, ring, r, group != NONE)
        may_cross &= ring.stage == Stage.GREEN and ring.is_ready
    if may_cross:
        _cross(signals, signal, controller, group, clearance)
    return has_changed or may_cross


@kernel
def _time_green(signals: Signals, controller: Controller, ring: Ring, r: int, waits: bool) -> bool:
    """`waits` says that another group is called. A green rests while nothing else is."""
    plan, time = signals.model.plans.plans[controller.plan], now(signals)
    row = signals.model.plans.ring_phases[ring.phase]
    mark_served(signals, row.phase)
    target = _called_in_group(signals, controller, ring, r, waits)
    if target == NONE and not waits:
        ring.opposed_since, ring.is_ready = time, False
        if time >= ring.since + ring.shortest and is_pushed(signals, row.phase):  # a further walk
            ring.shortest = time - ring.since + begin_walk(signals, row.phase, math.inf)
    if time < ring.since + ring.shortest - INSTANT or (target == NONE and not waits):
        return False
    left = ring.opposed_since + row.max_green - time
    if plan.cycle:
        forced = controller.origin + row.force_off - time
        left = forced if row.is_coordinated else min(left, forced)
    is_held = left >= INSTANT if row.is_coordinated else is_extended(signals, row.phase, left)
    ring.is_ready |= not is_held
    if target == NONE or not (ring.is_ready or (ring.has_rested and target < ring.phase)):
        return False
    _turn_yellow(signals, ring, target)
    return True


@subroutine
def _can_serve(signals: Signals, controller: Controller, phase: int, clearance: Double) -> bool:
    """Whether it is called; and, if the coordinated phases must yield to it, still in time."""
    row = signals.model.plans.ring_phases[phase]
    if row.is_coordinated or row.phase.has_recall:
        return True
    is_timed = signals.model.plans.plans[controller.plan].cycle > 0.0 and controller.group == 0
    end = now(signals) + clearance + row.min_green - 2 * signals.model.dt
    is_late = is_timed and end > controller.origin + row.force_off
    return not is_late and has_call(signals, row.phase)


@kernel
def _called_in_group(
    signals: Signals, controller: Controller, ring: Ring, r: int, waits: bool
) -> int:
    """The ring's next phase on this side of the barrier. It goes back to an earlier one only if no
    other group waits; from a coordinated phase, only as a new cycle begins."""
    plan, phases = signals.model.plans.plans[controller.plan], signals.model.plans.ring_phases
    span, clearance = _span(signals, plan, controller.group, r), _clearance(signals, ring)
    row = phases[ring.phase]
    goes_back = ring.has_rested if row.is_coordinated else not waits
    is_early = row.is_coordinated and now(signals) < controller.origin + row.force_off - INSTANT
    count = span.stop - span.first
    for i in range(1, count):
        phase = span.first + (ring.phase - span.first + i) % count
        is_due = goes_back if phase < ring.phase else not is_early
        is_missed = _is_past(signals, controller, phase, clearance)
        if is_due and not is_missed and _can_serve(signals, controller, phase, clearance):
            return phase
    return NONE


@kernel
def _is_past(signals: Signals, controller: Controller, phase: int, clearance: Double) -> bool:
    row = signals.model.plans.ring_phases[phase]
    end = now(signals) + clearance + row.min_green - LATENESS
    is_timed = signals.model.plans.plans[controller.plan].cycle > 0.0 and not row.is_coordinated
    return is_timed and end > controller.origin + row.force_off


@kernel
def _called_group(signals: Signals, controller: Controller, clearance: Double) -> tuple[int, bool]:
    """The next group with a call, and whether it may be served yet. A new plan calls the first."""
    plan, phases = signals.model.plans.plans[controller.plan], signals.model.plans.ring_phases
    is_timed = plan.cycle > 0.0 and controller.group == 0
    for i in range(1, plan.barriers + 1):
        group = (controller.group + i) % plan.barriers
        if group == 0 and controller.wanted != controller.plan:
            return 0, True
        if group == controller.group:
            break
        opens = math.inf
        for phase in range(
            _span(signals, plan, group, 0).first, _span(signals, plan, group, 1).stop
        ):
            if _can_serve(signals, controller, phase, clearance):
                opens = min(opens, phases[phase].opens)
        if opens < math.inf:
            return group, not is_timed or now(signals) >= controller.origin + opens - INSTANT
    return NONE, False


@subroutine
def _entry(
    signals: Signals, controller: Controller, group: int, r: int, clearance: Double, otherwise: int
) -> int:
    """The phase with which a ring enters a group."""
    span = _span(signals, signals.model.plans.plans[controller.plan], group, r)
    for phase in range(span.first, span.stop if otherwise == NONE else otherwise):
        if _can_serve(signals, controller, phase, clearance):
            return phase
    return span.dual_entry if otherwise == NONE else otherwise


@kernel
def _cross(
    signals: Signals, signal: int, controller: Controller, group: int, clearance: Double
) -> None:
    """The first group takes the next cycle that it is in time for. That is how a new plan comes
    into step: by one coordinated green that is shorter or longer."""
    if group == 0:
        controller.plan = controller.wanted
    plan = signals.model.plans.plans[controller.plan]
    if group == 0 and plan.cycle:
        earliest = now(signals) + clearance - plan.latest_entry - LATENESS
        controller.origin = earliest + (plan.offset - earliest) % plan.cycle
    for r in range(2):
        target = _entry(signals, controller, group, r, clearance, NONE)
        _turn_yellow(signals, ring_of(signals, signal, r), target)
    controller.group, controller.is_crossing = group, True
