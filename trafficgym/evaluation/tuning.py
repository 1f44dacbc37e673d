"""Finds each classical controller's best setting and decision interval, on seeds of its own.

A search on one seed spreads out from the settings that did well. The best few then race on more
seeds. The budget counts simulated vehicle-seconds, so the choice is the same on every machine.
"""

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from trafficgym.control import CONTROLLERS, Classical
from trafficgym.core.measure.metrics import trips_of
from trafficgym.envs.definition import EnvDefinition
from trafficgym.envs.options import Options
from trafficgym.scenario.scenario import Scenario

FIRST_SEED = 2_000_000  # apart from the usual seeds of evaluation, and those of validation
BUDGET = 600e6  # vehicle-seconds
FEWEST_RUNS = 80  # that the budget allows, however large the network
SEARCH_SHARE = 0.75  # of the budget; the race has the rest
ROUND = 8  # runs that are chosen together, whatever the number of cores
STEP = 1.1  # the factor by which each step away from a known setting makes another less promising
PROMISING = 1.4  # times a controller's least delay
RACE = ((6, 3), (3, 8))  # so many candidates on so many seeds


class Tuning(NamedTuple):
    chosen: dict[Classical, Classical]  # by the controller as it was asked for
    runs: int
    was_cut: bool  # by the budget


class _Grid:
    """The candidates for one controller, and the delays that they have had so far, by seed."""

    def __init__(self, asked: Classical, usual_decision: float | None) -> None:
        kind = CONTROLLERS[asked.name]
        decisions: Sequence[float | None] = (asked.decision,)
        if asked.decision is None and usual_decision is not None:
            decisions = sorted({*kind.decisions, usual_decision})
        self.position = {
            Classical(asked.name, setting, decision): (i, j)
            for (i, setting), (j, decision) in itertools.product(
                enumerate(kind.settings), enumerate(decisions)
            )
        }
        untuned = Classical(asked.name, kind.default, asked.decision or usual_decision)
        spread = [c for c, (i, j) in self.position.items() if i % 4 == 1 and j == 0]
        self.first = list(dict.fromkeys([untuned, *spread]))
        self.delays: dict[Classical, list[float]] = {}

    def best(self, count: int = 1) -> list[Classical]:
        """Candidates are compared on the seeds that all the leaders have run."""
        seeds = max(map(len, self.delays.values()))
        leaders = [c for c, delays in self.delays.items() if len(delays) == seeds]
        return sorted(leaders, key=lambda c: sum(self.delays[c]))[:count]

    @property
    def least_delay(self) -> float:
        return max(min(delays[0] for delays in self.delays.values()), 1e-3)

    def promising(self) -> dict[Classical, float]:
        """Untried candidates, each with a guess at its delay over the least so far."""
        tried = np.array([self.position[c] for c in self.delays])
        ratios = np.array([max(d[0], 1e-3) for d in self.delays.values()]) / self.least_delay
        guesses = {
            candidate: float((ratios * STEP ** np.abs(tried - position).sum(axis=1)).min())
            for candidate, position in self.position.items()
            if candidate not in self.delays
        }
        return {candidate: guess for candidate, guess in guesses.items() if guess < PROMISING}


class _Search:
    def __init__(
        self,
        scenario: Scenario,
        options: Options,
        seeds: Sequence[int],
        pool: ThreadPoolExecutor,
        show: Callable[[int, float], None],
    ) -> None:
        self.scenario, self.options, self.seeds = scenario, options, seeds
        self._pool, self._show = pool, show
        self.runs, self._vehicle_seconds, self.was_cut = 0, 0.0, False

    @property
    def spent(self) -> float:
        """As a share of the budget."""
        return min(self._vehicle_seconds / BUDGET, self.runs / FEWEST_RUNS)

    def _simulate(self, controller: Classical, seed: int) -> tuple[float, float]:
        """The mean delay, and the vehicle-seconds that it took."""
        definition = EnvDefinition(self.scenario, self.options, str(controller))
        trips = trips_of(definition.play(seed))
        driven = np.fmin(trips.arrived, definition.end * definition.compiled.dt) - trips.entered
        return float(trips.delay.sum() / max(len(trips.delay), 1)), float(np.nansum(driven))

    def run(self, candidates: Iterable[tuple[_Grid, Classical]], seeds: int = 1) -> None:
        jobs = [
            (grid, candidate, seed)
            for grid, candidate in candidates
            for seed in self.seeds[len(grid.delays.get(candidate, ())) : seeds]
        ]
        outcomes = self._pool.map(lambda job: self._simulate(*job[1:]), jobs)
        for (grid, candidate, _), (delay, cost) in zip(jobs, outcomes, strict=True):
            grid.delays.setdefault(candidate, []).append(delay)
            self.runs, self._vehicle_seconds = self.runs + 1, self._vehicle_seconds + cost
            self._show(self.runs, self.spent)

    def explore(self, grids: Sequence[_Grid], share: float) -> None:
        """Controllers that are far behind the best come later."""
        self.run((grid, candidate) for grid in grids for candidate in grid.first)
        while queue := [
            (guess * grid.least_delay**0.25, grid, candidate)
            for grid in grids
            for candidate, guess in grid.promising().items()
        ]:
            if self.spent >= share:
                self.was_cut = True
                return
            self.run(job[1:] for job in sorted(queue, key=lambda job: job[0])[:ROUND])

    def race(self, grids: Sequence[_Grid]) -> None:
        for grid in sorted(grids, key=lambda grid: grid.least_delay):
            for count, seeds in RACE:
                if self.spent >= 1:
                    self.was_cut = True
                    return
                self.run(((grid, candidate) for candidate in grid.best(count)), seeds)


@contextmanager
def progress_of(title: str, quiet: bool) -> Iterator[Callable[[int, float], None]]:
    """Yields a function of the runs so far, and of the share of all that they are."""
    columns = (title, BarColumn(), "{task.fields[runs]} runs", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), disable=quiet) as progress:
        bar = progress.add_task("", total=1, runs=0)
        yield lambda runs, share: progress.update(bar, completed=min(share, 0.99), runs=runs)
        progress.update(bar, completed=1)


def is_interval_free(options: dict[str, Any]) -> bool:
    """Whether a baseline may decide as often as suits it."""
    return options.get("decision") is None and options.get("protocol") is None


def is_tunable(controller: Classical) -> bool:
    """One that was given a setting stays just as it was given."""
    return controller.setting is None and bool(CONTROLLERS[controller.name].settings)


def tune(
    controllers: Sequence[Classical],
    scenario: Scenario,
    options: dict[str, Any],
    *,
    seeds_differ: bool,
    avoided: Iterable[int] = (),
    quiet: bool = False,
) -> Tuning:
    """No seed in `avoided` is used."""
    parsed = dataclasses.replace(Options(**options), backend="trafficgym")
    usual_decision = parsed.rules.decision if is_interval_free(options) else None
    grids = {asked: _Grid(asked, usual_decision) for asked in controllers}
    free = itertools.filterfalse(set(avoided).__contains__, itertools.count(FIRST_SEED))
    seeds = list(itertools.islice(free, RACE[-1][1]))
    most = sum(len(grid.position) for grid in grids.values())
    with (
        progress_of("Tuning baselines", quiet) as show,
        ThreadPoolExecutor(min(os.cpu_count() or 1, ROUND)) as pool,
    ):
        search = _Search(
            scenario, parsed, seeds, pool, lambda runs, spent: show(runs, max(spent, runs / most))
        )
        search.explore(list(grids.values()), SEARCH_SHARE if seeds_differ else 1.0)
        if seeds_differ:
            search.race(list(grids.values()))
    return Tuning({c: grid.best()[0] for c, grid in grids.items()}, search.runs, search.was_cut)
