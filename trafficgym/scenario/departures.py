"""Expands flows into single departures, an hour at a time, from a seed."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy as duplicate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.scenario.demand import Flow
from trafficgym.scenario.scenario import Scenario

BLOCK = 3600.0  # s
PEOPLE = 0x9E3779B9  # changes a seed, to part the draws of people from those of vehicles
Indices = NDArray[np.int64]


class Departures(NamedTuple):
    """Arrays of equal length, in order of time."""

    time: NDArray[np.float64]  # from the window's start
    flow: Indices
    number: Indices  # within the flow
    copy: Indices  # above 0 for the repeats of scaled-up demand
    route: Indices
    driver: Indices

    def each(self, change: Callable[..., Any], *others: Sequence[Any]) -> "Departures":
        """Apply a function to every column, and to the like columns of others."""
        return Departures._make(change(*columns) for columns in zip(self, *others, strict=True))


def counting(counts: Indices) -> Indices:
    """0 to n - 1 for each count n, end to end."""
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def _ranks(keys: Indices) -> Indices:
    """For each key, how many equal keys come before it."""
    ranks = np.empty_like(keys)
    ranks[np.argsort(keys, kind="stable")] = counting(np.bincount(keys))
    return ranks


class _Choices:
    """One weighted choice for each flow."""

    def __init__(self, choices: Sequence[tuple[tuple[int, ...], tuple[float, ...] | None]]) -> None:
        self.values = np.array([value for values, _ in choices for value in values], np.int64)
        self.is_random = len(self.values) > len(choices)
        bounds: list[float] = []  # the options of flow i share out the interval from i to i + 1
        for index, (values, weights) in enumerate(choices):
            if len(values) > 1:
                shares = np.cumsum(weights or [1.0] * len(values))
                bounds.extend(index + shares[:-1] / shares[-1])
            bounds.append(index + 1)
        self.bounds = np.array(bounds)

    def draw(self, flows: Indices, rng: np.random.Generator) -> Indices:
        if not self.is_random:
            return self.values[flows]
        points = flows + rng.random(len(flows)) * (1 - 1e-7)
        return self.values[np.searchsorted(self.bounds, points, side="right")]


class Timetable:
    """The flows of a scenario as arrays."""

    def __init__(self, flows: Sequence[Flow], start: float) -> None:
        self.begin = np.array([flow.begin for flow in flows]) - start
        self.end = np.array([flow.end for flow in flows]) - start
        self.period = np.array([flow.period for flow in flows])
        self.count = np.array([np.inf if flow.count is None else flow.count for flow in flows])
        self.even, self.poisson, self.bernoulli = (
            np.flatnonzero([flow.arrivals == kind for flow in flows])
            for kind in ("even", "poisson", "bernoulli")
        )
        self.routes = _Choices([(flow.routes, flow.route_weights) for flow in flows])
        self.drivers = _Choices([(flow.drivers, flow.driver_weights) for flow in flows])
        self.is_random = len(self.even) < len(flows)
        self.is_random |= self.routes.is_random or self.drivers.is_random

    @classmethod
    def of(cls, scenario: Scenario) -> "Timetable":
        return scenario.derived(cls, lambda: cls(scenario.demand.flows, scenario.begin))

    @property
    def last_departure(self) -> float:
        """When it is due; for a random flow with a count, when it is expected."""
        last = self.begin + np.where(self.count > 0, self.count - 1, -np.inf) * self.period
        return float(np.minimum(self.end, last).max(initial=0))

    def sent_by(self, time: float) -> Indices:
        """How many vehicles each evenly spaced flow has sent before a time."""
        return self._due_by(time).astype(int)

    def _due_by(self, time: float) -> NDArray[np.float64]:
        flows = self.even
        span = np.minimum(self.end[flows], time) - self.begin[flows]
        return np.clip(np.ceil(span / self.period[flows] - 1e-9), 0, self.count[flows])

    def _scaled(self, scale: float) -> tuple["Timetable", NDArray[np.bool_]]:
        """With evenly spaced flows at another rate; and, by flow, whether it is a single trip,
        which has no rate. What rounding takes from one flow, it gives to the next."""
        totals, scaled = np.zeros(len(self.count)), duplicate(self)
        totals[self.even] = self._due_by(np.inf)
        scaled.period, scaled.count = self.period.copy(), self.count.copy()
        scaled.period[totals > 1] /= max(scale, 1e-9)
        finite = np.flatnonzero((totals > 1) & (totals < np.inf))
        counts = np.diff(np.floor(totals[finite].cumsum() * scale + 0.5), prepend=0)
        span = np.minimum(self.end - self.begin, totals * self.period)[finite]
        scaled.count[finite] = counts
        scaled.period[finite] = np.minimum(scaled.period[finite], span / np.maximum(counts, 1))
        scaled.count[(totals == np.inf) & (scale == 0)] = 0
        return scaled, totals == 1

    def block(self, index: int, seed: int, scale: float, sent: Indices) -> Departures:
        """The departures of one hour. `sent` counts each random flow's earlier vehicles."""
        rng = np.random.default_rng([seed, index])
        start, stop = index * BLOCK, (index + 1) * BLOCK
        listed = self._listed(start, stop, scale)
        time, flow = self._random(start, stop, scale, rng)
        number = sent[flow] + _ranks(flow)
        drawn = (time, flow, number, np.zeros_like(flow))
        within = number < self.count[flow] * scale
        time, flow, number, copy = (
            np.concatenate([a, b[within]]) for a, b in zip(listed, drawn, strict=True)
        )
        order = np.argsort(time, kind="stable")
        flow = flow[order]
        chosen = self.routes.draw(flow, rng), self.drivers.draw(flow, rng)
        return Departures(time[order], flow, number[order], copy[order], *chosen)

    def blocks(self, hours: int, seed: int, scale: float) -> Iterator[Departures]:
        """Those of the first hours."""
        sent = np.zeros(len(self.count), int)
        for hour in range(hours):
            new = self.block(hour, seed, scale, sent)
            sent += np.bincount(new.flow, minlength=len(sent))
            yield new

    def _listed(self, start: float, stop: float, scale: float) -> tuple[NDArray[Any], ...]:
        table, is_single = (self, None) if scale == 1 else self._scaled(scale)
        before = table.sent_by(start)
        counts = table.sent_by(stop) - before
        flow = np.repeat(self.even, counts)
        number = np.repeat(before, counts) + counting(counts)
        time = np.maximum(self.begin[flow] + number * table.period[flow], start)
        copies = np.ones_like(flow)
        if is_single is not None:
            # Counting through one route after another keeps each route's share.
            order = np.lexsort(
                (time, self.routes.values[np.searchsorted(self.routes.bounds, flow, "right")])
            )
            order = order[is_single[flow[order]]]
            copies[order] = np.diff(np.floor(np.arange(len(order) + 1) * scale + 0.5))
        return *(np.repeat(column, copies) for column in (time, flow, number)), counting(copies)

    def _random(
        self, start: float, stop: float, scale: float, rng: np.random.Generator
    ) -> tuple[NDArray[np.float64], Indices]:
        begin = np.maximum(self.begin, start)
        span = np.maximum(np.minimum(self.end, stop) - begin, 0)
        rate = scale / self.period
        flow = np.repeat(self.poisson, rng.poisson((rate * span)[self.poisson]))
        times, flows = [begin[flow] + rng.random(len(flow)) * span[flow]], [flow]
        for index in self.bernoulli[span[self.bernoulli] > 0]:  # one draw a second
            seconds = np.arange(span[index])
            counts = np.floor(rate[index] + rng.random(len(seconds))).astype(int)
            times.append(begin[index] + np.repeat(seconds, counts))
            flows.append(np.full(counts.sum(), index))
        time, flow = np.concatenate(times), np.concatenate(flows)
        order = np.argsort(time, kind="stable")
        return time[order], flow[order]


def vehicle_id(flow: Flow, number: int, copy: int) -> str:
    id = flow.id if flow.separator is None else f"{flow.id}{flow.separator}{number}"
    return f"{id}~{copy}" if copy else id
