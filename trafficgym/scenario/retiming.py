"""A signal with its own phases and other times. An offset here is a time on the scenario's clock:
that of a programme's first step, or of a ring controller's first coordinated green."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.plans import RingPlan, Schedule
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.signals import Phase, Signal, programme

DECIMALS = 6  # of a time, so that it is the same when a file has been through it


def ring_plan_of(signal: Signal) -> RingPlan | None:
    """Its first plan, if that is one."""
    first = signal.schedule.plans[0] if signal.schedule else None
    return first if isinstance(first, RingPlan) else None


def cycle_of(signal: Signal) -> float:
    """0 for rings that run free."""
    plan = ring_plan_of(signal)
    cycle = (plan.cycle or 0.0) if plan else sum(phase.duration for phase in signal.phases)
    return round(cycle, DECIMALS)


def splits_of(signal: Signal) -> dict[str, float]:
    """By the name of a ring's phase; a programme's greens are numbered from 1."""
    if plan := ring_plan_of(signal):
        return {phase.name: phase.split for phase in plan.phases}
    return {
        str(number): round(signal.phases[g.phase].duration + g.yellow + g.all_red, DECIMALS)
        for number, g in enumerate(signal.greens, 1)
    }


def offset_of(signal: Signal) -> float:
    plan = ring_plan_of(signal)
    return round(plan.offset + _lead(plan) if plan else signal.offset, DECIMALS)


def _lead(plan: RingPlan) -> float:
    return min((green[0] for green in plan.coordinated_greens()), default=0.0)


def with_steps(signal: Signal, steps: Sequence[Phase], offset: float) -> Signal:
    for index, step in enumerate(steps):
        if len(step.state) != signal.links:
            raise ScenarioError(
                f"step {index + 1} has {len(step.state)} letters, expected {signal.links}"
            )
    return programme(signal.id, steps, offset)


def with_durations(signal: Signal, durations: Mapping[int, float], offset: float) -> Signal:
    """As a fixed programme, in which some steps last for other times."""
    phases = tuple(
        Phase(round(durations[index], DECIMALS), phase.state) if index in durations else phase
        for index, phase in enumerate(signal.phases)
    )
    return replace(signal, phases=phases, offset=offset, schedule=None, listed=())


def with_splits(
    signal: Signal, splits: Mapping[str, float] | Sequence[float], offset: float
) -> Signal:
    """One plan for the whole day. Rings are coordinated, and keep their detectors; any other
    programme becomes a fixed one."""
    names, plan = list(splits_of(signal)), ring_plan_of(signal)
    if not isinstance(splits, Mapping):
        if plan or len(splits) != len(names):
            form = "by name" if plan else f"not {len(splits)}"
            raise ScenarioError(f"expected a split for each of {len(names)} phases, {form}")
        splits = dict(zip(names, splits, strict=True))
    if splits.keys() != set(names):
        raise ScenarioError(f"expected a split for each of the phases {', '.join(sorted(names))}")
    if plan:
        return replace(signal, schedule=Schedule((_coordinated(plan, splits, offset),)))
    durations = {}
    for name, green in zip(names, signal.greens, strict=True):
        durations[green.phase] = splits[name] - green.yellow - green.all_red
        if not durations[green.phase] >= min(1.0, signal.phases[green.phase].duration) - 1e-6:
            raise ScenarioError(
                f"the split of phase {name} is {splits[name]:g} s, which leaves no second of "
                f"green beside its {green.yellow + green.all_red:g} s of yellow and all-red"
            )
    return with_durations(signal, durations, offset)


def _coordinated(plan: RingPlan, splits: Mapping[str, float], offset: float) -> RingPlan:
    """In the first group, a ring that has no coordinated phase takes its last."""
    groups = sorted(plan.groups, key=lambda g: not any(p.is_coordinated for p in g[0] + g[1]))
    main = {
        next((p for p in ring if p.is_coordinated), ring[-1]).name for ring in groups[0] if ring
    }
    at = plan.groups.index(groups[0])
    timed = [
        [
            tuple(replace(p, split=splits[p.name], is_coordinated=p.name in main) for p in ring)
            for ring in group
        ]
        for group in (*plan.groups[at:], *plan.groups[:at])
    ]
    cycle = sum(max(sum(phase.split for phase in ring) for ring in group) for group in timed)
    plan = replace(plan, groups=tuple((a, b) for a, b in timed), cycle=cycle)
    return replace(plan, offset=round(offset - _lead(plan), DECIMALS))


def with_signals(scenario: Scenario, signals: Iterable[Signal]) -> Scenario:
    """In which those take the place of the signals with their ids."""
    if not (by_id := {signal.id: signal for signal in signals}):
        return scenario
    all_signals = tuple(by_id.get(signal.id, signal) for signal in scenario.network.signals)
    return scenario.replace(network=dataclasses.replace(scenario.network, signals=all_signals))
