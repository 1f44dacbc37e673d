"""The outcome of an evaluation, its statistics, and its forms as a table, CSV and JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trafficgym.core.metrics import Metrics
from trafficgym.envs.options import Options
from trafficgym.evaluation.contenders import Contender
from trafficgym.formats.tables import csv_of_rows
from trafficgym.scenario.scenario import Scenario
from trafficgym.simulation import Gridlock

NORMAL = "as given"


@dataclass(frozen=True)
class Result:
    controller: str
    seed: int
    condition: str
    metrics: Metrics
    longest_waits: dict[str, float]  # by signalled lane
    gridlock: Gridlock | None


class Interval(NamedTuple):
    """A mean, and half the width of its 95% confidence interval (NaN from one seed)."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: Any) -> "Interval":
        from scipy.special import stdtrit

        count = len(values)
        spread = (
            stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count)
            if count > 1
            else math.nan
        )
        return cls(float(np.mean(values)), float(spread))

    def __format__(self, spec: str) -> str:
        return f"{self.mean:{spec}}" + ("" if math.isnan(self.margin) else f" ± {self.margin:.1f}")


class Summary(NamedTuple):
    """One controller under one condition, over all seeds."""

    controller: str
    condition: str
    travel_time: Interval
    delay: Interval
    versus: Interval | None  # its delay less the best baseline's, seed by seed
    best_baseline: str | None
    approach_time: float
    finished: float  # as a share of those due
    worst_seed: int
    worst_delay: float
    longest_wait: float
    longest_wait_lane: str | None
    gridlocks: int | None  # a peer simulator cannot tell


@dataclass(frozen=True)
class Evaluation:
    scenario: Scenario
    options: dict[str, Any]
    contenders: Sequence[Contender]
    results: Sequence[Result]

    def of(self, controller: str, condition: str = NORMAL) -> list[Result]:
        return [r for r in self.results if r.controller == controller and r.condition == condition]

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

    def summary(self) -> list[Summary]:
        """For each condition, the controllers from the least delay to the most."""
        rows = []
        for condition in dict.fromkeys(result.condition for result in self.results):
            delays = {
                each.name: self.values(each.name, "mean_delay", condition)
                for each in self.contenders
            }
            baselines = [each.name for each in self.contenders if each.is_baseline]
            best = min(baselines, key=lambda name: delays[name].mean(), default=None)
            for name in sorted(delays, key=lambda name: delays[name].mean()):
                versus = (
                    None if best in (None, name) else Interval.of(delays[name] - delays[str(best)])
                )
                rows.append(self._summarise(name, condition, versus, best))
        return rows

    def _summarise(
        self, name: str, condition: str, versus: Interval | None, best: str | None
    ) -> Summary:
        def values(metric: str) -> Any:
            return self.values(name, metric, condition)

        worst = max(self.of(name, condition), key=lambda result: result.metrics.mean_delay)
        waits = self.longest_waits(name, condition)
        return Summary(
            name,
            condition,
            Interval.of(values("mean_travel_time")),
            Interval.of(values("mean_delay")),
            versus,
            best,
            float(values("mean_approach_time").mean()),
            float(values("finished").sum() / max(values("due").sum(), 1)),
            worst.seed,
            worst.metrics.mean_delay,
            float(values("longest_wait").max()),
            max(waits, key=waits.__getitem__, default=None),
            None if worst.metrics.gridlocked is None else int(values("gridlocked").sum()),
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

    @property
    def caption(self) -> str:
        options, seeds = Options(**self.options), len(self.of(self.contenders[0].name))
        rules = (
            f"the {options.protocol} protocol"
            if isinstance(options.protocol, str)
            else f"decisions every {options.rules.decision:g} s"
        )
        text = (
            f"{self.scenario.name} in {options.backend}, {rules}, {seeds} "
            "seeds. Seconds; ± is a 95% interval."
        )
        has_plan = any(each.name == "plan" for each in self.contenders)
        return text + (" Only plan keeps its own timing." if has_plan else "")

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The summary as a header and rows of text."""
        summary = self.summary()
        header = [
            "condition",
            "controller",
            "travel time",
            "delay",
            "vs best baseline",
            "worst delay (seed)",
        ]
        header += ["approach time", "finished", "longest wait", "gridlocks"]
        rows = [
            [
                row.condition,
                row.controller,
                f"{row.travel_time:.1f}",
                f"{row.delay:.1f}",
                f"{row.versus:+.1f}" if row.versus else "best" if row.best_baseline else "",
                f"{row.worst_delay:.1f} ({row.worst_seed})",
                f"{row.approach_time:.1f}",
                f"{row.finished:.1%}",
                f"{row.longest_wait:.0f}",
                "" if row.gridlocks is None else str(row.gridlocks),
            ]
            for row in summary
        ]
        skip = int(all(row.condition == NORMAL for row in summary))
        return header[skip:], [row[skip:] for row in rows]

    def __str__(self) -> str:
        header, rows = self.cells()
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for index, name in enumerate(header):
            width = max(*(len(row[index]) for row in rows), *map(len, name.split()))
            table.add_column(
                name,
                justify="left" if name in ("condition", "controller") else "right",
                width=width,
            )
        for row in rows:
            table.add_row(*map(Text, row))
        console = Console(width=1000, color_system=None)
        with console.capture() as captured:
            console.print(table)
        worst = max(self.summary(), key=lambda row: row.longest_wait)
        where = (
            f"\nThe longest wait, under {worst.controller}, was for lane {worst.longest_wait_lane}."
            if worst.longest_wait_lane
            else ""
        )
        for result in [result for result in self.results if result.gridlock][:1]:
            where += f"\nUnder {result.controller}, seed {result.seed}: {result.gridlock}"
        return (
            "\n".join(line.rstrip() for line in captured.get().splitlines())
            + f"\n{self.caption}{where}"
        )
