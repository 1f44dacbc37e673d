"""A scan over cycles finds where to start, CMA-ES refines that, and a race on fresh seeds picks
the plan. Plans are only ever compared on the same seeds. The budget counts simulated work."""

import itertools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec
import numpy as np

from trafficgym.control.plans.limits import templates_of
from trafficgym.control.plans.progression import in_progression, platoons_of
from trafficgym.control.plans.templates import Array, Template, Timing, used
from trafficgym.control.plans.trials import Conditions, Outcome, Trials
from trafficgym.control.webster import LONGEST_CYCLE
from trafficgym.scenario.departures import Timetable
from trafficgym.scenario.errors import is_real
from trafficgym.scenario.retiming import with_signals
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.protocol import Protocol
from trafficgym.scenario.settings.variation import JITTER
from trafficgym.scenario.signals import Signal

FIRST_SEED = 2**63  # above those that people type, and those that training draws
BUDGET = 200e6  # vehicle-seconds
FEWEST_RUNS, MOST_RUNS = 48, 400  # that the budget allows
RUNS_A_SIGNAL = 200  # at most: a lone one is soon done
MOST_EFFORT = 100.0
POPULATION = 8  # plans that run on one seed, whatever the number of cores
TOLERATED_WAIT = 120.0  # s; a longer wait is allowed only where the start has one
LONGER_WAIT = 1.2  # times the start's longest wait, which varies by as much from seed to seed
PENALTY = 0.3  # the share of delay that is added for a wait of twice what is allowed
# The first steps of the search. The offset's is in cycles, and the others are logarithms.
GREEN_STEP, OFFSET_STEP, CYCLE_STEP, CONTRAST_STEP = 0.15, 0.07, 0.07, 0.05
FURTHEST = 19.0  # such steps from the start


class Plan(NamedTuple):
    """Without timings, it is the scenario's own."""

    timings: tuple[Timing, ...] = ()
    has_common_cycle: bool = False


class Found(NamedTuple):
    signals: tuple[Signal, ...]  # those that it has timed
    start: str  # the better of `plan` and `webster`
    start_delay: float  # this and the next are on the seeds of the race
    delay: float
    runs: int


class _Search:
    def __init__(
        self,
        own: Trials,
        templates: list[Template],
        pool: ThreadPoolExecutor,
        show: Callable[[int, int], None],
    ) -> None:
        self._own, self.templates, self._pool, self._show = own, templates, pool, show
        scenario, conditions = own.compiled.scenario, own.conditions
        unit = max((template.unit for template in templates), default=1.0)
        longest = min(LONGEST_CYCLE, conditions.protocol.max_red or math.inf)
        self.longest_cycle = max(longest // unit, 1) * unit  # cycles are rounded to whole units
        self.platoons = platoons_of(scenario, templates)
        self.linked = {place for p in self.platoons for place in (p.source, p.target)}
        self.webster = self._apart([t.timing_of(t.webster) for t in templates], 1.0)
        signals = self.signals(self.webster).values()
        self._retimed = Trials(with_signals(scenario, signals), conditions)
        self._seeds = itertools.count(FIRST_SEED)
        self.runs, self.allowed, self.wait_limit = 0, MOST_RUNS, math.inf

    def signals(self, plan: Plan) -> dict[int, Signal]:
        return {
            template.index: template.timed(t._replace(cycle=min(t.cycle, self.longest_cycle)))
            for template, t in zip(self.templates, plan.timings, strict=False)
        }

    def _simulate(self, plan: Plan, seed: int) -> Outcome:
        return (self._retimed if plan.timings else self._own).run(self.signals(plan), seed)

    def run(self, plans: Sequence[Plan], seeds: int = 1) -> list[list[Outcome]]:
        """By plan and seed, on seeds that no plan has had yet."""
        jobs = list(itertools.product(plans, itertools.islice(self._seeds, seeds)))
        outcomes = []
        for outcome in self._pool.map(lambda job: self._simulate(*job), jobs):
            outcomes.append(outcome)
            self.runs += 1
            self._show(self.runs, self.allowed)
        return [outcomes[first : first + seeds] for first in range(0, len(jobs), seeds)]

    def _penalty(self, waits: float | Array) -> Array:
        return 1 + PENALTY * np.maximum(waits / self.wait_limit - 1, 0)

    def score(self, outcomes: Sequence[Outcome]) -> float:
        return float(np.mean([o.delay * self._penalty(o.longest_wait) for o in outcomes]))

    def ranked(self, plans: Sequence[Plan], seeds: int = 1) -> list[Plan]:
        scores = [self.score(outcomes) for outcomes in self.run(plans, seeds)]
        return [plans[index] for index in np.argsort(scores, kind="stable")]

    def _apart(self, timings: Sequence[Timing], factor: float) -> Plan:
        return Plan(tuple(timing._replace(cycle=timing.cycle * factor) for timing in timings))

    def _together(self, greens: Sequence[Array], cycle: float) -> Plan:
        """A signal that shares no traffic with another keeps to Webster's cycle."""
        timings = [
            Timing(cycle if place in self.linked or not self.linked else webster.cycle, own)
            for place, (own, webster) in enumerate(zip(greens, self.webster.timings, strict=True))
        ]
        return Plan(tuple(in_progression(self.templates, timings, self.platoons)), True)

    def scan(self, runs: int) -> Plan:
        """Webster's cycles, the scenario's, and a common one with the greens of either."""
        templates = self.templates
        own = tuple(template.timing_of(template.own) for template in templates)
        plans = [Plan(own, len({round(timing.cycle) for timing in own}) == 1)]
        plans += [self._apart(self.webster.timings, factor) for factor in (1.0, 1.4)]
        shortest = float(np.quantile([template.cycles[0] for template in templates], 0.75))
        longest = max(min(2 * max(t.cycle for t in self.webster.timings), 150), 2 * shortest, 90)
        cycles = np.geomspace(1.15 * shortest, min(longest, self.longest_cycle), runs // 3)
        for index, cycle in enumerate(cycles.round().tolist()):
            plans.append(self._together([used(template.webster) for template in templates], cycle))
            if index % 2:
                plans.append(self._together([used(template.own) for template in templates], cycle))
        best = self.ranked(plans)
        return self.ranked(best[:4], runs // 12)[0] if runs >= 24 else best[0]

    def _moved(self, start: Plan, common: Array, steps: Sequence[Array]) -> Plan:
        """A signal's last variable is its offset, or its cycle if that is its own."""
        timings, common = [], np.clip(common, -FURTHEST, FURTHEST)
        steps = [np.clip(step, -FURTHEST, FURTHEST) for step in steps]
        for place, (timing, step) in enumerate(zip(start.timings, steps, strict=True)):
            greens = timing.greens ** (1 + CONTRAST_STEP * common[1])
            cycle, centre = timing.cycle * math.exp(CYCLE_STEP * common[0]), timing.centre
            if start.has_common_cycle and place in self.linked:
                centre += OFFSET_STEP * step[-1]
            else:
                cycle *= math.exp(2 * CYCLE_STEP * step[-1])
            timings.append(Timing(cycle, greens * np.exp(GREEN_STEP * step[:-1]), centre))
        return start._replace(timings=tuple(timings))

    def _local_scores(self, outcome: Outcome) -> list[float]:
        """For each signal, the delay at it and at its neighbours. The delay elsewhere would only be
        noise to it; it has its share of what belongs to no signal."""
        views = self._own.compiled.signals
        delays = outcome.delays * self._penalty(outcome.longest_waits)
        delays += (outcome.delay - outcome.delays.sum()) / len(views)
        return [delays[[t.index, *views[t.index].neighbours]].sum() for t in self.templates]

    def refine(self, start: Plan, generations: int) -> list[Plan]:
        """One optimiser for what the signals have in common, and one for each, which all sample at
        once. Returns their last mean, and the average of their last four."""
        from cmaes import SepCMA

        pairs = zip(self.templates, start.timings, strict=True)
        start = start._replace(
            timings=tuple(t._replace(greens=used(own.greens(t))) for own, t in pairs)
        )
        sizes = [2, *(len(timing.greens) + 1 for timing in start.timings)]
        optimisers = [
            SepCMA(np.zeros(size), 1.0, seed=seed, population_size=POPULATION)
            for seed, size in enumerate(sizes)
        ]
        means = []
        for _ in range(generations):
            samples = [[each.ask() for each in optimisers] for _ in range(POPULATION // 2)]
            samples += [  # mirrored, so that in each pair the two differ by the slope alone
                [2 * each.mean - x for each, x in zip(optimisers, own, strict=True)]
                for own in samples
            ]
            outcomes = self.run([self._moved(start, common, steps) for common, *steps in samples])
            scores = [[self.score(own), *self._local_scores(own[0])] for own in outcomes]
            for i, each in enumerate(optimisers):
                each.tell([(x[i], score[i]) for x, score in zip(samples, scores, strict=True)])
            means.append([each.mean.copy() for each in optimisers])
        found = []
        for count in (1, 4):
            common, *steps = (np.mean(own, axis=0) for own in zip(*means[-count:], strict=True))
            found.append(self._moved(start, common, steps))
        return found

    def find(self, may_keep_own: bool, effort: float) -> Found:
        starts = {"plan": Plan()} if may_keep_own else {}
        starts["webster"] = self.webster
        first = min((own[0] for own in self.run(list(starts.values()))), key=lambda o: o.delay)
        most = min(MOST_RUNS, RUNS_A_SIGNAL * len(self.templates))
        affordable = min(max(BUDGET / max(first.vehicle_seconds, 1), FEWEST_RUNS), most)
        self.allowed = max(round(affordable * effort), FEWEST_RUNS)
        self.wait_limit = max(first.longest_wait, TOLERATED_WAIT)
        scanned = self.scan(min(self.allowed // 4, 48))
        seeds = min(max(self.allowed // 64, 1), 20)
        left = self.allowed - self.runs - seeds * (len(starts) + 3)
        plans = [*starts.values(), scanned, *self.refine(scanned, max(left // POPULATION, 1))]
        results = np.array([np.mean([o[:2] for o in own], 0) for own in self.run(plans, seeds)])
        delays, waits = results.T
        start = int(delays[: len(starts)].argmin())
        is_fair = waits <= max(LONGER_WAIT * waits[start], TOLERATED_WAIT)
        best = int(np.where(is_fair, delays, math.inf).argmin())
        signals = tuple(self.signals(plans[best]).values())
        return Found(
            signals, list(starts)[start], float(delays[start]), float(delays[best]), self.runs
        )


def find_plan(
    scenario: Scenario,
    conditions: Conditions,
    effort: float = 1.0,
    show: Callable[[int, int], None] = lambda runs, allowed: None,
) -> Found:
    """`effort` multiplies the budget. `show` is told of each run."""
    if not is_real(effort) or not 0 < effort <= MOST_EFFORT:
        raise ValueError(f"effort is {effort!r}, expected more than 0 and at most {MOST_EFFORT:g}")
    if not Timetable.of(scenario).is_random and not conditions.variation.jitter:
        jittered = msgspec.structs.replace(conditions.variation, jitter=JITTER)
        conditions = conditions._replace(variation=jittered)
    rules, own = conditions.protocol, Trials(scenario, conditions)
    is_free = conditions.is_interval_free and rules == Protocol(sensor_range=rules.sensor_range)
    unit = 1.0 if conditions.is_interval_free else rules.decision
    if not (templates := templates_of(own.compiled, own.indices, None if is_free else unit)):
        return Found((), "plan", math.nan, math.nan, 0)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, POPULATION)) as pool:
        return _Search(own, templates, pool, show).find(is_free, effort)
