"""What calls a phase and what extends it. Programmes, rings and `actuated` all go by these."""

from trafficgym.core.model import FAR
from trafficgym.core.signals.colours import is_green
from trafficgym.core.signals.detectors import demand
from trafficgym.core.signals.phases import GreenPhase
from trafficgym.core.signals.state import Measure, Signals
from trafficgym.core.signals.walks import is_pushed, time_walk
from trafficgym.jit import Double, kernel

INSTANT = 1e-4  # s: times that differ by less are the same


@kernel
def now(signals: Signals) -> Double:
    return signals.tick * signals.model.dt


@kernel
def is_occupied(signals: Signals, detector: int) -> bool:
    return signals.plans.detectors[detector].seen == signals.tick


@kernel
def is_unserved(signals: Signals, detector: int) -> bool:
    """Whether it has seen a vehicle since its last green."""
    return signals.plans.detectors[detector].seen > signals.plans.detectors[detector].served


@kernel
def gap_at(signals: Signals, detector: int) -> float:
    """Seconds since its last vehicle, or FAR if it has gapped out or is jammed."""
    row, state = signals.model.plans.detectors[detector], signals.plans.detectors[detector]
    gap = (signals.tick - state.seen) * signals.model.dt
    is_jammed = gap == 0.0 and (signals.tick - state.vacant) * signals.model.dt >= row.jam
    return FAR if is_jammed or gap >= max(row.passage - INSTANT, INSTANT) else gap


@kernel
def shortest_gap(signals: Signals, phase: GreenPhase) -> float:
    gap = FAR
    for i in range(phase.first_detector, phase.first_detector + phase.detectors):
        gap = min(gap, gap_at(signals, signals.model.plans.phase_detectors[i]))
    return gap


@kernel
def mark_served(signals: Signals, phase: GreenPhase) -> None:
    for i in range(phase.first_detector, phase.first_detector + phase.detectors):
        signals.plans.detectors[signals.model.plans.phase_detectors[i]].served = signals.tick


@kernel
def _served_lane(signals: Signals, i: int) -> Measure:
    return signals.measures[signals.model.movements[signals.model.served[i]].sensor]


@kernel
def has_vehicle_call(signals: Signals, phase: GreenPhase) -> bool:
    for i in range(phase.first_served, phase.first_served + phase.served):
        if demand(_served_lane(signals, i)) > 0:
            return True
    for i in range(phase.first_detector, phase.first_detector + phase.detectors):
        detector = signals.model.plans.phase_detectors[i]
        locks = signals.model.plans.detectors[detector].locks
        if is_occupied(signals, detector) or (locks and is_unserved(signals, detector)):
            return True
    return phase.has_recall


@kernel
def has_pedestrian_call(signals: Signals, phase: GreenPhase) -> bool:
    return phase.has_pedestrian_recall or is_pushed(signals, phase)


@kernel
def is_priority_coming(signals: Signals, phase: GreenPhase) -> bool:
    """Whether a vehicle with priority is near a light that the phase shows green."""
    layout = signals.model.layouts[phase.signal]
    for link in range(layout.links if len(signals.priority_calls) else 0):
        is_called = signals.priority_calls[layout.first_link + link] >= signals.tick > 0
        if is_called and is_green(signals.model.patterns[phase.pattern + link]):
            return True
    return False


@kernel
def has_priority_call(signals: Signals, phase: GreenPhase) -> bool:
    """Whether it is called and extended whatever its detectors see."""
    return phase.has_max_recall or is_priority_coming(signals, phase)


@kernel
def has_call(signals: Signals, phase: GreenPhase) -> bool:
    return (
        has_vehicle_call(signals, phase)
        or has_pedestrian_call(signals, phase)
        or has_priority_call(signals, phase)
    )


@kernel
def begin_walk(signals: Signals, phase: GreenPhase, time_left: Double) -> float:
    """For a phase that times its walk, if `time_left` has room for that. Returns the seconds for
    which its green must be held."""
    if phase.walk == 0.0:
        return 0.0
    needed = phase.walk + phase.pedestrian_clearance
    is_called = has_pedestrian_call(signals, phase) and needed <= time_left + INSTANT
    time_walk(signals, phase, phase.walk if is_called else 0.0)
    return needed if is_called else 0.0


@kernel
def is_extended(signals: Signals, phase: GreenPhase, time_left: Double) -> bool:
    """Whether a green has neither gapped out nor come to its maximum, which is `time_left` off."""
    if time_left < INSTANT:
        return False
    for i in range(phase.first_served, phase.first_served + phase.served):
        if _served_lane(signals, i).near > 0:
            return True
    return shortest_gap(signals, phase) < FAR or has_priority_call(signals, phase)
