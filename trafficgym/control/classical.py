"""The classical controllers. Each is a kernel that returns the green that it wants next."""

from collections.abc import Callable
from typing import Any, NamedTuple

from trafficgym.control.guards import needed_green
from trafficgym.control.pressure import (
    Count,
    highest_pressure,
    lane_count,
    phase_count,
    phase_queue,
)
from trafficgym.control.rules import ask_for, following, overdue_lane, seconds
from trafficgym.control.webster import webster_splits
from trafficgym.core.draws import PHASE, uniform
from trafficgym.core.driving.idm import real
from trafficgym.core.model import NEVER
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.signals.actuation import has_call, is_extended, is_priority_coming
from trafficgym.core.signals.state import Signals
from trafficgym.core.signals.timing import green_phase, may_change, next_decision
from trafficgym.jit import Double, Switch, entry, kernel, subroutine

PRIORITY_EXTENSION = 15.0  # s beyond the maximum green
PRIORITY_PATIENCE = 120.0  # s that anyone else may wait, before priority is suspended
SHORT_PLATOON = 3  # vehicles that SOTL will not cut off


class Kind(NamedTuple):
    rule: int | None  # its number in `_RULES`; None is the file's programme
    default: float = 0.0  # of its one setting
    settings: tuple[float, ...] = ()  # what tuning tries; none if it has no setting
    decisions: tuple[float, ...] = (1, 2, 3, 5, 10, 15)  # s between decisions, likewise
    splits: Callable[[CompiledScenario, float], Any] | None = None  # s for each green, by setting


CONTROLLERS = {"plan": Kind(None)}
_RULES = Switch()
choose = _RULES.call


def controller(name: str, **kind: Any) -> Callable[[Callable[[Signals, int], int]], None]:
    def register(rule: Callable[[Signals, int], int]) -> None:
        CONTROLLERS[name] = Kind(_RULES.add(rule), **kind)

    return register


@kernel
def _next_called(signals: Signals, signal: int) -> int:
    """The next green in turn that has a call, or else the one that shows."""
    green, greens = signals.states[signal].green, signals.model.layouts[signal].greens
    for step in range(1, greens):
        phase = green_phase(signals, signal, (green + step) % greens)
        if not phase.is_optional and has_call(signals, phase):
            return (green + step) % greens
    return green


@kernel
def _green_for_priority(signals: Signals, signal: int) -> int:
    """The first green, from the one that shows, that a vehicle with priority calls; or -1."""
    green, layout = signals.states[signal].green, signals.model.layouts[signal]
    for sensor in range(layout.first_sensor, layout.first_sensor + layout.sensors):
        if signals.measures[sensor].longest > PRIORITY_PATIENCE:
            return -1
    for step in range(layout.greens):
        if is_priority_coming(
            signals, green_phase(signals, signal, (green + step) % layout.greens)
        ):
            return (green + step) % layout.greens
    return -1


@kernel
def _overrun(signals: Signals, signal: int) -> Double:
    """Ticks by which the green has outlasted its split, with any overrun that was carried over."""
    state, first = signals.states[signal], signals.model.layouts[signal].first_green
    return signals.tick - state.began + state.overrun - signals.splits[first + state.green]


@controller(
    "cycle",
    default=30.0,  # s for each phase
    settings=(10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 40, 45, 50, 60, 75, 90),
    decisions=(1,),
    splits=lambda _, seconds: seconds,
)
def _cycle(signals: Signals, signal: int) -> int:
    """A phase ends at the nearest decision, and the next makes up the difference."""
    state, overrun = signals.states[signal], _overrun(signals, signal)
    if overrun <= -0.5 * state.decision:
        return state.green
    state.overrun = min(overrun, 0.5 * state.decision)
    return following(signals, signal)


@controller(
    "webster",
    default=1.0,  # a factor on the cycle
    settings=(0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3),
    decisions=(1,),
    splits=webster_splits,
)
def _webster(signals: Signals, signal: int) -> int:
    state = signals.states[signal]
    is_over = _overrun(signals, signal) > -0.5 * state.decision
    green = following(signals, signal)
    return green if is_over and green_phase(signals, signal, green).served else state.green


@controller(
    "actuated",
    default=45.0,  # s of maximum green
    settings=(5, 8, 10, 15, 20, 25, 30, 37, 45, 60, 75, 90, 120, 180),
)
def _actuated(signals: Signals, signal: int) -> int:
    state = signals.states[signal]
    time_left = state.setting - seconds(signals, signals.tick - state.since)
    favoured = _green_for_priority(signals, signal) if len(signals.priority_calls) else -1
    if favoured >= 0 and (favoured != state.green or time_left > -PRIORITY_EXTENSION):
        return favoured
    if is_extended(signals, green_phase(signals, signal, state.green), time_left):
        return state.green
    return _next_called(signals, signal)


@controller(
    "sotl",
    default=300.0,  # vehicle-seconds at red
    settings=(5, 15, 30, 50, 100, 150, 200, 300, 500, 800, 1200, 2000, 4000),
)
def _sotl(signals: Signals, signal: int) -> int:
    state, layout = signals.states[signal], signals.model.layouts[signal]
    at_red = -phase_count(signals, signal, state.green, Count.DEMAND)
    is_idle = at_red == 0
    for m in range(layout.first_movement, layout.first_movement + layout.movements):
        at_red += lane_count(signals, signals.model.movements[m].sensor, Count.DEMAND)
    state.red_demand += real(at_red) * state.decision * signals.model.dt
    is_crossing = 0 < phase_count(signals, signal, state.green, Count.NEARBY) <= SHORT_PLATOON
    is_due = state.red_demand >= state.setting * (2.0 if is_crossing else 1.0) or is_idle
    green = _next_called(signals, signal) if is_due else state.green
    if green != state.green:
        state.red_demand = 0.0
    return green


@subroutine
def _by_pressure(signals: Signals, signal: int, what: Count, keeps_platoons: bool) -> int:
    state = signals.states[signal]
    needed = needed_green(signals, signal)
    if needed >= 0:
        return needed
    if seconds(signals, signals.tick - state.since) < state.setting:
        return state.green
    best, highest = highest_pressure(signals, signal, what)
    if keeps_platoons and real(phase_count(signals, signal, state.green, Count.MOVING)) >= highest:
        return state.green
    return best


_LEAST_GREENS = (0, 7, 10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 40, 50, 60)  # s


@controller("max-pressure", settings=_LEAST_GREENS)
def _max_pressure(signals: Signals, signal: int) -> int:
    return _by_pressure(signals, signal, Count.VEHICLES, False)


@controller("efficient-mp", settings=_LEAST_GREENS)
def _efficient_mp(signals: Signals, signal: int) -> int:
    return _by_pressure(signals, signal, Count.QUEUES, False)


@controller("advanced-mp", settings=_LEAST_GREENS)
def _advanced_mp(signals: Signals, signal: int) -> int:
    return _by_pressure(signals, signal, Count.QUEUES, True)


@controller(
    "max-queue",
    default=1.5,  # a factor on the phase that shows
    settings=(1, 1.25, 1.5, 2, 2.5, 3, 4, 6, 9, 14),
)
def _max_queue(signals: Signals, signal: int) -> int:
    state, needed = signals.states[signal], needed_green(signals, signal)
    if needed >= 0:
        return needed
    best, longest = state.green, state.setting * phase_queue(signals, signal, state.green)
    for green in range(signals.model.layouts[signal].greens):
        queue = phase_queue(signals, signal, green)
        if queue > longest:
            best, longest = green, queue
    return best


@controller("random")
def _random(signals: Signals, signal: int) -> int:
    draw = uniform(signals.seed, (signals.tick << 20) + signal, PHASE)
    return int(draw * signals.model.layouts[signal].greens)


@entry
def decide(signals: Signals) -> None:
    """Every classical controller whose time has come, and that may change, makes its request."""
    signals.next_decision = NEVER
    for signal in range(len(signals.states)):
        state = signals.states[signal]
        if state.next_decision <= signals.tick:
            state.next_decision = next_decision(state.decision, signals.tick)
            if may_change(signals, signal):
                ask_for(signals, signal, choose(state.rule, signals, signal))
            else:  # the maximum red notes which lanes are green, as it does for an agent's mask
                overdue_lane(signals, signal)
        signals.next_decision = min(signals.next_decision, state.next_decision)
