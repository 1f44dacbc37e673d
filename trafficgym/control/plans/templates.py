"""What may change in each signal's plan, and what must be kept: its clearances and minimums."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.control.webster import START_UP, webster_splits
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.initial import initial_signal_state, initial_signals
from trafficgym.core.signals.phases import Stage
from trafficgym.core.signals.state import Control, Signals
from trafficgym.core.signals.timing import update_signals
from trafficgym.scenario.generators.walk_phases import DEFAULT_WALK, time_to_clear
from trafficgym.scenario.plans import Programme, RingPlan
from trafficgym.scenario.retiming import (
    cycle_of,
    offset_of,
    ring_plan_of,
    with_durations,
    with_splits,
    with_steps,
)
from trafficgym.scenario.signals import LETTERS, Phase, Signal

Array = NDArray[np.float64]
LONGEST = 3600.0  # s: as good as no limit on a green


class Timing(NamedTuple):
    cycle: float
    greens: Array  # effective ones, of which only the proportions matter
    centre: float = 0.0  # of the main green, in cycles from the window's start


class Window(NamedTuple):
    """A state, and when it shows: in seconds on the scenario's clock, in any one cycle."""

    state: str
    start: float
    end: float


def used(greens: Array) -> Array:
    """The effective greens, of those that are shown."""
    return np.maximum(greens - START_UP, 0.5)


def share_out(total: int, lost: Array, weights: Array, least: Array, most: Array) -> Array:
    """Whole numbers within their bounds that come to `total`. Each is its lost time and a green in
    proportion to its weight, as nearly as may be."""
    factors = np.sort(np.concatenate([(least - lost) / weights, (most - lost) / weights]))
    sums = np.clip(lost + factors[:, None] * weights, least, most).sum(axis=1)
    exact = np.clip(lost + np.interp(total, sums, factors) * weights, least, most)
    return least + np.diff(np.floor(np.cumsum(exact - least) + 0.5 + 1e-9), prepend=0)


class Template:
    """A signal whose splits are whole multiples of `unit` seconds. Arrays have an entry for each
    green that may be made longer or shorter."""

    signal: Signal
    lost: Array  # s of each split that are not green
    own: Array  # the greens of the scenario's plan
    webster: Array
    cycles: tuple[float, float]  # the shortest and the longest

    def __init__(self, index: int, begin: float, unit: float) -> None:
        self.index, self.begin, self.unit = index, begin, unit

    def greens(self, timing: Timing) -> Array:
        """Seconds, within all limits."""
        raise NotImplementedError

    def build(self, greens: Array, offset: float) -> Signal:
        raise NotImplementedError

    def windows(self, signal: Signal) -> list[Window]:
        """Of a signal that this has built; those of the arrays' greens come first."""
        raise NotImplementedError

    def _units(self, cycle: float) -> int:
        return round(min(max(cycle, self.cycles[0]), self.cycles[1]) / self.unit)

    def middle(self, signal: Signal) -> float:
        """Of the main green, in seconds from the window's start."""
        main = self.windows(signal)[int(self.webster.argmax())]
        return (main.start + main.end) / 2 - self.begin

    def timed(self, timing: Timing) -> Signal:
        greens = self.greens(timing)
        unshifted = self.build(greens, self.begin)
        cycle = cycle_of(unshifted)
        shift = round((timing.centre * cycle - self.middle(unshifted)) / self.unit) * self.unit
        return self.build(greens, round((self.begin + shift) % cycle, 3))

    def timing_of(self, greens: Array) -> Timing:
        """With the cycle that those greens make, and the scenario's own offset."""
        signal = self.build(greens, offset_of(self.signal))
        return Timing(cycle_of(signal), used(greens), self.middle(signal) / cycle_of(signal))


class Limits(NamedTuple):
    """For one step of a programme, in seconds."""

    least: float
    most: float
    webster: float


class FixedTemplate(Template):
    """Each green goes with the steps before it, as a controller's decision does."""

    def __init__(
        self, index: int, begin: float, unit: float, signal: Signal, limits: dict[int, Limits]
    ) -> None:
        super().__init__(index, begin, unit)
        self.signal, self.steps = signal, sorted(limits)
        least, most, self.webster = np.array([limits[step] for step in self.steps]).T
        durations = np.array([phase.duration for phase in signal.phases])
        self.own = np.maximum(durations[self.steps], least)
        durations[self.steps] = 0
        before = np.cumsum(durations)[self.steps]
        self.lost = np.diff(before, prepend=before[-1] - durations.sum())
        self._least = np.ceil((self.lost + least) / unit - 1e-6)
        self._most = np.maximum(np.floor((self.lost + most) / unit + 1e-6), self._least)
        self.cycles = self._least.sum() * unit, self._most.sum() * unit

    def greens(self, timing: Timing) -> Array:
        total, lost = self._units(timing.cycle), (self.lost + START_UP) / self.unit
        splits = share_out(total, lost, timing.greens, self._least, self._most)
        return splits * self.unit - self.lost

    def build(self, greens: Array, offset: float) -> Signal:
        durations = dict(zip(self.steps, greens.tolist(), strict=True))
        return with_durations(self.signal, durations, offset)

    def windows(self, signal: Signal) -> list[Window]:
        time, found = signal.offset, []
        for phase in signal.phases:
            found.append(Window(phase.state, time, time := time + phase.duration))
        others = (window for step, window in enumerate(found) if step not in self.steps)
        return [*(found[step] for step in self.steps), *others]


class RingTemplate(Template):
    """Every split has room for its walk, though an actuated controller could overrun it."""

    def __init__(
        self, index: int, begin: float, signal: Signal, plan: RingPlan, webster: dict[str, float]
    ) -> None:
        super().__init__(index, begin, 1.0)
        self.signal, phases = signal, plan.phases
        self.names = [phase.name for phase in phases]
        self.lost = np.array([phase.clearance for phase in phases])
        least = np.array([max(p.min_green, p.walk + p.pedestrian_clearance, 1) for p in phases])
        own = [p.split - p.clearance if plan.cycle else min(p.max_green, 60) for p in phases]
        self.own = np.maximum(own, least)
        self.webster = np.array([max(_green_for(p.state, webster), 1) for p in phases])
        self._least = np.ceil(self.lost + least - 1e-6)
        self._groups = [
            [[self.names.index(phase.name) for phase in ring] for ring in group if ring]
            for group in plan.groups
        ]
        self._least_by_group = self._by_group(self._least)
        self.cycles = self._least_by_group.sum(), LONGEST

    def _by_group(self, values: Array) -> Array:
        return np.array([max(values[ring].sum() for ring in group) for group in self._groups])

    def greens(self, timing: Timing) -> Array:
        def shared(total: int, lost: Array, weights: Array, least: Array) -> Array:
            return share_out(total, lost, weights, least, least + total)

        unused = self.lost + START_UP
        lost, weights = self._by_group(unused), self._by_group(timing.greens)
        lengths = shared(self._units(timing.cycle), lost, weights, self._least_by_group)
        splits = np.zeros(len(self.names))
        for length, group in zip(lengths, self._groups, strict=True):
            for ring in group:
                splits[ring] = shared(length, unused[ring], timing.greens[ring], self._least[ring])
        return splits - self.lost

    def build(self, greens: Array, offset: float) -> Signal:
        splits = np.round(greens + self.lost, 3).tolist()
        return with_splits(self.signal, dict(zip(self.names, splits, strict=True)), offset)

    def windows(self, signal: Signal) -> list[Window]:
        plan = ring_plan_of(signal)
        assert plan is not None
        found = {
            p.name: Window(p.state, plan.offset + end + p.clearance - p.split, plan.offset + end)
            for p, end in zip(plan.phases, plan.force_offs(), strict=True)
        }
        return [found[name] for name in self.names]


def _opened(state: str) -> set[int]:
    return {link for link, letter in enumerate(state) if letter in "Gg"}


def _green_for(state: str, webster: dict[str, float]) -> float:
    """Of a ring's phase: the greens of all the states that it is a part of."""
    return sum(
        green
        for other, green in webster.items()
        if all(LETTERS.find(a) <= LETTERS.find(b) for a, b in zip(state, other, strict=True))
    )


class _Templates:
    def __init__(self, compiled: CompiledScenario, unit: float) -> None:
        self.compiled, self.unit, scenario = compiled, unit, compiled.scenario
        self.begin, self.model = scenario.begin, compiled.signal_model
        self._splits = np.array(webster_splits(compiled, 1.0))
        self._signals: Signals = initial_signals(compiled.map, self.model)
        self._driven: dict[str | None, set[int | None]] = {}
        for c in scenario.network.connectors:
            self._driven.setdefault(c.signal, set()).update((c.link, c.inner_link))

    def _in_turn(self, index: int) -> Iterator[tuple[int, int, float]]:
        """The actions that a cycle takes, each with the one before and Webster's green."""
        layout = self.model.layouts[:][index]
        rows = self.model.greens[layout["first_green"] :][: layout["greens"]]
        actions = np.flatnonzero(~rows["is_optional"]).tolist()
        for before, action in zip([actions[-1], *actions], actions, strict=False):
            change = self.model.changes[:][layout["first_change"] + before * len(rows) + action]
            lost = (change["yellow"] + change["all_red"]) * self.compiled.dt
            yield before, action, max(self._splits[layout["first_green"] + action] - lost, 1.0)

    def own(self, index: int, signal: Signal) -> Template | None:
        """The scenario's own steps or rings."""
        view, rules = self.compiled.signals[index], self.compiled.protocol
        if plan := ring_plan_of(signal):
            by_state = {view.greens[action]: green for _, action, green in self._in_turn(index)}
            template = RingTemplate(index, self.begin, signal, plan, by_state)
            return template if len(plan.phases) > 1 else None
        by_step = {view.steps[action]: green for _, action, green in self._in_turn(index)}
        walks = set(range(signal.links)) - self._driven.get(signal.id, set())
        steps = [g.phase for g in signal.greens if not _clears_people(signal, g.phase, walks)]
        limits = {}
        for step in steps:
            least = max(
                rules.min_green, _own_minimum(signal, step), self._walk(signal, step, walks)
            )
            limits[step] = Limits(least, LONGEST, by_step.get(step, least))
        return FixedTemplate(index, self.begin, 1.0, signal, limits) if len(limits) > 1 else None

    def _walk(self, signal: Signal, step: int, walks: Set[int]) -> float:
        """The least green for people, which is never more than they had. A step that is only for
        them is kept whole, since a programme does not say how far they have to go."""
        phases, opened = signal.phases, _opened(signal.phases[step].state)
        if not opened & walks:
            return 0.0
        following = (step + 1) % len(phases)
        clearing = phases[following].duration * _clears_people(signal, following, walks)
        crosswalks = [
            crosswalk
            for crosswalk in self.compiled.scenario.pedestrians.crosswalks
            if crosswalk.signal == signal.id and crosswalk.link in opened
        ]
        if opened <= walks or not (crosswalks or clearing):
            return phases[step].duration
        to_clear = time_to_clear(crosswalks) - clearing if crosswalks else 0.0
        green = next(green for green in signal.greens if clearing or green.phase == step)
        short = max(to_clear - green.yellow - green.all_red, 0.0)
        return min(DEFAULT_WALK + short, phases[step].duration)

    def as_controlled(self, index: int, signal: Signal) -> Template | None:
        """The steps that a controller shows when it takes the greens in turn."""
        view, rules = self.compiled.signals[index], self.compiled.protocol
        turns, steps, limits = list(self._in_turn(index)), list[Phase](), {}
        if len(turns) < 2:
            return None
        walks = {
            signal.phases[g.phase].state: g.walk + g.pedestrian_clearance for g in signal.greens
        }
        own = {phase.state: phase.duration for phase in signal.phases}
        for before, action, webster in turns:
            change, held = self._change(index, before, action)
            steps, state = steps + change, view.greens[action]
            least = max(rules.min_green, held, walks.get(state, 0.0), 1.0)
            limits[len(steps)] = Limits(least, rules.max_green or LONGEST, webster)
            steps.append(Phase(own.get(state, webster), state))
        signal = with_steps(signal, steps, signal.offset)
        return FixedTemplate(index, self.begin, self.unit, signal, limits)

    def _change(self, index: int, old: int, new: int) -> tuple[list[Phase], float]:
        """Its steps, and the time for which the new green is then held, with somebody at every
        crosswalk and somebody who has just set out across it."""
        signals, dt, steps = self._signals, self.compiled.dt, []
        layout = self.model.layouts[:][index]
        signals.states[:] = initial_signal_state(control=Control.AGENT, due=2**30)
        state = signals.states[:][index]
        state["green"], state["request"], state["due"] = old, new, 0
        state["since"] = -self.model.min_green
        signals.crosswalks["entered"], signals.crosswalks["waiting"], signals.tick = 0, 1, 0
        update_signals(signals)
        while state["stage"] != Stage.GREEN:
            colours = signals.colours[layout["first_link"] :][: layout["links"]]
            shown = "".join(LETTERS[colour] for colour in colours)
            steps.append(Phase(round(float(state["due"] - signals.tick) * dt, 3), shown))
            signals.tick = state["due"]
            update_signals(signals)
        return steps, float(state["held_until"] - state["since"]) * dt


def _clears_people(signal: Signal, step: int, walks: Set[int]) -> bool:
    """Whether it is the step before, with some crosswalks closed."""
    before, own = (_opened(signal.phases[i].state) for i in (step - 1, step))
    return "y" not in signal.phases[step].state and own < before and before - own <= walks


def _own_minimum(signal: Signal, step: int) -> float:
    """That of an actuated programme."""
    plans = signal.schedule.plans if signal.schedule else ()
    steps = (s for p in plans if isinstance(p, Programme) and p.logic != "fixed" for s in p.steps)
    state = signal.phases[step].state
    varying = (s for s in steps if s.state == state and s.min_duration < s.max_duration)
    return min((each.min_duration for each in varying), default=0.0)


def templates_of(
    compiled: CompiledScenario, indices: Sequence[int], unit: float | None
) -> list[Template]:
    """With a `unit`, the signals keep the rules of any other controller, and change only every so
    many seconds. A signal has no template if it has nothing to share out, or if a schedule in the
    scenario's SUMO files would take it back."""
    maker, scenario, found = _Templates(compiled, unit or 1.0), compiled.scenario, []
    for index in indices:
        signal = scenario.network.signals[index]
        if not ("sumo" in scenario.files and signal.schedule and signal.schedule.switches):
            has_transitions = signal.clearance is None
            make = maker.own if unit is None and has_transitions else maker.as_controlled
            found.append(make(index, signal))
    return [each for each in found if each]
