"""Runs a plan by writing its times into a compiled scenario."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.control.loop import run_to
from trafficgym.control.registry import install
from trafficgym.core.episode import Episode
from trafficgym.core.measure.metrics import longest_waits, signal_delays, trips_of
from trafficgym.core.setup.compiled import UNVARIED, CompiledScenario
from trafficgym.core.setup.initial import initial_signals
from trafficgym.core.setup.plans import ring_times
from trafficgym.core.signals.state import SignalModel
from trafficgym.scenario.retiming import ring_plan_of
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.detail import Detail
from trafficgym.scenario.settings.protocol import Protocol
from trafficgym.scenario.settings.variation import Variation
from trafficgym.scenario.signals import Signal


class Conditions(NamedTuple):
    """Under which a plan is to run. They are options of the environments."""

    protocol: Protocol = Protocol()
    is_interval_free: bool = True  # whether a green may end between the protocol's decisions
    dt: float = 0.5
    variation: Variation = UNVARIED
    duration: float | None = None
    signals: Sequence[int] | None = None  # those to time; None is all
    background: str = "plan"
    detail: Detail | None = None


class Outcome(NamedTuple):
    """Of one run. People on foot count as vehicles do."""

    delay: float  # s, the mean
    longest_wait: float
    delays: NDArray[np.float64]  # the part of `delay` at each signal
    longest_waits: NDArray[np.float64]  # by signal
    vehicle_seconds: float


def outcome_of(episode: Episode) -> Outcome:
    trips, layer, dt = trips_of(episode), episode.state.pedestrians, episode.compiled.dt
    people, waits = layer.people[: layer.next_outing], longest_waits(episode)
    count = max(len(trips.delay) + len(people), 1)
    driven = np.fmin(trips.arrived, episode.state.tick * dt) - trips.entered
    views = episode.compiled.signals
    return Outcome(
        float(trips.delay.sum() + people["delay"].sum() * dt) / count,
        float(max(trips.longest_wait.max(initial=0), people["longest"].max(initial=0) * dt)),
        np.array([signal.delay for signal in signal_delays(episode).values()]) / count,
        np.array([max((waits.get(lane, 0) for lane in v.lanes), default=0) for v in views]),
        float(np.nansum(driven)),
    )


class Trials:
    def __init__(self, scenario: Scenario, conditions: Conditions) -> None:
        self.conditions = c = conditions
        self.compiled = compiled = CompiledScenario(scenario, c.protocol, c.dt, c.variation)
        self.indices = range(len(compiled.signals)) if c.signals is None else c.signals
        compiled.start_with(c.detail, [compiled.signals[index].id for index in self.indices])
        self.end = compiled.end_tick if c.duration is None else max(1, round(c.duration / c.dt))

    def run(self, signals: dict[int, Signal], seed: int) -> Outcome:
        """`signals`, by index, differ from the scenario's in their times alone."""
        compiled = copy.copy(self.compiled)
        model, compiled.initial = compiled.signal_model.copy(), compiled.initial.copy()
        for index, signal in signals.items():
            _write(model, index, signal, compiled.scenario.begin)
        compiled.initial.signals = initial_signals(compiled.map, model)
        install(compiled, self.conditions.background)
        install(compiled, "plan", self.indices)
        episode = Episode(compiled, seed)
        run_to(episode, self.end)
        self.compiled.make_space(len(episode.state.vehicles), len(episode.state.occupancies))
        return outcome_of(episode)


def _write(model: SignalModel, index: int, signal: Signal, begin: float) -> None:
    layout, plans = model.layouts[:][index], model.plans
    if plan := ring_plan_of(signal):
        row = plans.plans[:][plans.schedules["first_plan"][layout["schedule"]]]
        own, by_phase = ring_times(plan)
        for name, value in (own | {"offset": plan.offset - begin}).items():
            row[name] = value
        for name in by_phase[0]:
            column = plans.ring_phases[name][row["first_phase"] :]
            column[: len(by_phase)] = [times[name] for times in by_phase]
    else:
        durations = [phase.duration for phase in signal.phases]
        model.intervals["duration"][layout["first_interval"] :][: len(durations)] = durations
        layout["start"] = (begin - signal.offset) % sum(durations)
