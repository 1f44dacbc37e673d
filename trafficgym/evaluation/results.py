"""The outcome of an evaluation, its statistics, and the forms that it converts to."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trafficgym.core.measure.metrics import Metrics
from trafficgym.core.setup.compiled import UNVARIED
from trafficgym.envs.options import Options
from trafficgym.evaluation import markup, text
from trafficgym.evaluation.playing import Controller
from trafficgym.evaluation.tuning import Tuning
from trafficgym.formats.tables import csv_of_rows, dataframe_of_rows
from trafficgym.scenario.departures import Timetable
from trafficgym.scenario.scenario import Scenario
from trafficgym.simulation import Gridlock

NORMAL = "as given"


def has_fixed_departures(scenario: Scenario, options: dict[str, Any]) -> bool:
    return not Timetable.of(scenario).is_random and Options(**options).variation == UNVARIED


def is_traffic_fixed(scenario: Scenario, options: dict[str, Any]) -> bool:
    """Whether every seed has the same departures and the same drivers."""
    drivers_differ = any(driver.spread or driver.speed_spread for driver in scenario.demand.drivers)
    is_sumo = options.get("backend") == "sumo"  # its drivers dawdle at random
    return has_fixed_departures(scenario, options) and not drivers_differ and not is_sumo


@dataclass(frozen=True)
class Result:
    controller: str
    seed: int
    condition: str
    metrics: Metrics
    longest_waits: dict[str, float]  # by signalled lane
    gridlock: Gridlock | None


class Interval(NamedTuple):
    """A mean, and half the width of its 95% confidence interval. That is NaN where the values
    cannot give one: from one seed, or from seeds that meet the same traffic."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: Any, seeds_differ: bool = True) -> "Interval":
        from scipy.special import stdtrit

        count = len(values)
        spread = (
            stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count)
            if seeds_differ and np.ptp(values) > 0
            else math.nan
        )
        return cls(float(np.mean(values)), float(spread))

    def __format__(self, spec: str) -> str:
        margin = "" if math.isnan(self.margin) else f" ± {max(self.margin, 0.1):.1f}"
        return f"{self.mean:{spec}}{margin}"


class Summary(NamedTuple):
    """One controller under one condition, over all seeds."""

    controller: str
    condition: str
    travel_time: Interval
    delay: Interval
    versus: Interval | None  # its delay less that of the strongest baseline, seed by seed
    best_baseline: str | None
    approach_time: float
    finished: float  # as a share of those due
    worst_seed: int
    worst_delay: float
    longest_wait: float
    longest_wait_lane: str | None
    gridlocks: int | None  # another simulator cannot tell
    pedestrian_delay: float | None = None  # as is the next, in a scenario without any
    longest_pedestrian_wait: float | None = None


@dataclass(frozen=True)
class Evaluation:
    scenario: Scenario
    options: dict[str, Any]
    controllers: Sequence[Controller]
    results: Sequence[Result]
    tuning: Tuning | None = None
    jittered: "Evaluation | None" = None  # a second comparison, if the seeds meet the same traffic

    def of(self, controller: str, condition: str = NORMAL) -> list[Result]:
        """A tuned controller goes by the name that it was asked for by, too."""
        tuned = self.tuning.chosen if self.tuning else {}
        names = [each.name for each in self.controllers]
        renamed = {str(asked): str(found) for asked, found in tuned.items()}
        name = controller if controller in names else renamed.get(controller, controller)
        if name not in names:
            raise ValueError(f"unknown controller {name!r}, expected one of {', '.join(names)}")
        return [r for r in self.results if r.controller == name and r.condition == condition]

    @property
    def seeds(self) -> list[int]:
        return [result.seed for result in self.of(self.controllers[0].name)]

    @property
    def has_same_departures(self) -> bool:
        return has_fixed_departures(self.scenario, self.options)

    @cached_property
    def has_same_traffic(self) -> bool:
        """On every seed, so that the seeds say nothing of how sure a difference is."""
        is_repeated = len(self.seeds) > 1 and not any(
            np.ptp(self.values(each.name, "mean_delay")) for each in self.controllers
        )
        return is_repeated or is_traffic_fixed(self.scenario, self.options)

    def difference(self, controller: str, other: str, condition: str = NORMAL) -> Interval:
        """One controller's delay less another's, seed by seed."""
        mine, theirs = (self.values(name, "mean_delay", condition) for name in (controller, other))
        return self._interval(mine - theirs, condition)

    def _interval(self, values: Any, condition: str) -> Interval:
        return Interval.of(values, condition != NORMAL or not self.has_same_traffic)

    def values(self, controller: str, metric: str, condition: str = NORMAL) -> Any:
        """One metric, by seed."""
        return np.array(
            [getattr(result.metrics, metric) for result in self.of(controller, condition)]
        )

    def longest_waits(self, controller: str, condition: str = NORMAL) -> dict[str, float]:
        """By signalled lane, over all seeds."""
        results = self.of(controller, condition)
        return {
            lane: max(r.longest_waits[lane] for r in results) for lane in results[0].longest_waits
        }

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(result.condition for result in self.results))

    def summary(self) -> list[Summary]:
        """For each condition, the controllers from the least delay to the most."""
        rows = []
        for condition in self.conditions:
            delays = {
                each.name: self.values(each.name, "mean_delay", condition)
                for each in self.controllers
            }
            baselines = [each.name for each in self.controllers if each.is_baseline]
            best = min(baselines, key=lambda name: delays[name].mean(), default=None)
            for name in sorted(delays, key=lambda name: delays[name].mean()):
                is_other = best is not None and best != name
                versus = self.difference(name, str(best), condition) if is_other else None
                rows.append(self._summarise(name, condition, versus, best))
        return rows

    def _summarise(
        self, name: str, condition: str, versus: Interval | None, best: str | None
    ) -> Summary:
        def values(metric: str) -> Any:
            return self.values(name, metric, condition)

        worst = max(self.of(name, condition), key=lambda result: result.metrics.mean_delay)
        waits = self.longest_waits(name, condition)
        has_people = worst.metrics.pedestrians is not None
        return Summary(
            name,
            condition,
            self._interval(values("mean_travel_time"), condition),
            self._interval(values("mean_delay"), condition),
            versus,
            best,
            float(values("mean_approach_time").mean()),
            float(values("finished").sum() / max(values("due").sum(), 1)),
            worst.seed,
            worst.metrics.mean_delay,
            float(values("longest_wait").max()),
            max(waits, key=waits.__getitem__, default=None),
            None if worst.metrics.gridlocked is None else int(values("gridlocked").sum()),
            float(values("mean_pedestrian_delay").mean()) if has_people else None,
            float(values("longest_pedestrian_wait").max()) if has_people else None,
        )

    def rows(self) -> list[dict[str, Any]]:
        """One for each controller and seed, with every metric."""
        has_conditions = any(result.condition != NORMAL for result in self.results)
        return [
            {"controller": r.controller, "seed": r.seed}
            | ({"condition": r.condition} if has_conditions else {})
            | r.metrics.as_dict()
            for r in self.results
        ]

    def to_json(self) -> str:
        rows = [
            row | {"longest_wait_by_lane": r.longest_waits}
            for row, r in zip(self.rows(), self.results, strict=True)
        ]
        return json.dumps(rows, indent=1)

    def to_csv(self) -> str:
        return csv_of_rows(self.rows())

    def to_dataframe(self) -> Any:
        """The rows, in pandas."""
        return dataframe_of_rows(self.rows())

    def to_markdown(self) -> str:
        """The table, its caption and the verdict."""
        return markup.markdown(self)

    def to_latex(self) -> str:
        """The table with its caption. It needs the packages booktabs and graphicx."""
        return markup.latex(self)

    @property
    def caption(self) -> str:
        return text.caption(self)

    @property
    def verdict(self) -> str:
        """Who wins, by how much, and whether the seeds can tell."""
        return text.verdict(self)

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The summary as a header and rows of text."""
        return text.cells(self)

    def __str__(self) -> str:
        return text.table(self)
