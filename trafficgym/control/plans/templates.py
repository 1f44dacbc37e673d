"""Turns a cycle, the proportions of the greens and an offset into a signal that can run."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.control.webster import START_UP
from trafficgym.scenario.plans import RingPlan
from trafficgym.scenario.retiming import (
    cycle_of,
    offset_of,
    ring_plan_of,
    with_durations,
    with_splits,
)
from trafficgym.scenario.signals import LETTERS, Signal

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


def _green_for(state: str, webster: dict[str, float]) -> float:
    """Of a ring's phase: the greens of all the states that it is a part of."""
    return sum(
        green
        for other, green in webster.items()
        if all(LETTERS.find(a) <= LETTERS.find(b) for a, b in zip(state, other, strict=True))
    )
