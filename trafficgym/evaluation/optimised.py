"""The controller `optimised`: `plan`, with the times that a search has found."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from trafficgym.control.plans.search import Found, find_plan
from trafficgym.control.plans.trials import Conditions
from trafficgym.control.registry import OPTIMISED
from trafficgym.envs.batch import Batch
from trafficgym.envs.definition import EnvDefinition
from trafficgym.envs.options import Options
from trafficgym.evaluation.playing import Controller
from trafficgym.evaluation.tuning import is_interval_free, progress_of
from trafficgym.formats.plan_files import sumo_programmes
from trafficgym.scenario.network import Network
from trafficgym.scenario.retiming import with_signals
from trafficgym.scenario.scenario import Scenario

Playing = Callable[[Scenario, Sequence[int], dict[str, Any]], Iterator[Batch]]


def search(scenario: Scenario, options: dict[str, Any], effort: float, quiet: bool) -> Found:
    """Always in our own simulator."""
    parsed = dataclasses.replace(Options(**options), backend="trafficgym")
    definition = EnvDefinition(scenario, parsed, "plan")
    conditions = Conditions(
        parsed.rules,
        is_interval_free(options),
        parsed.dt,
        parsed.variation,
        definition.end * parsed.dt,
        definition.controlled,
        parsed.background,
        definition.compiled.detail,
    )
    with progress_of("Optimising plans", quiet) as show:
        return find_plan(scenario, conditions, effort, lambda runs, most: show(runs, runs / most))


class Optimised(Controller):
    """It keeps its plan for as long as it meets the same network, whatever the traffic."""

    name, is_baseline = OPTIMISED, True
    found: Found

    def __init__(self, plan: Controller) -> None:
        self._plan, self.effort = plan, 1.0
        self._network: Network | None = None
        self._timed: tuple[Scenario, Scenario] | None = None

    def prepare(self, scenario: Scenario, options: dict[str, Any], quiet: bool = True) -> None:
        if options.get("backend") == "cityflow":
            raise ValueError("optimised cannot run in CityFlow, which shows only its file's phases")
        if scenario.network is not self._network:
            self.found = search(scenario, options, self.effort, quiet)
            self._network = scenario.network

    def timed(self, scenario: Scenario) -> Scenario:
        if self._timed is None or self._timed[0] is not scenario:
            self._timed = scenario, with_signals(scenario, self.found.signals)
        return self._timed[1]

    def _as_plan(
        self, how: Playing, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        """SUMO runs the scenario's own files, as it does for the others, and one more."""
        self.prepare(scenario, options)
        timed, files = self.timed(scenario), scenario.files
        if options.get("backend") != "sumo" or "sumo" not in files:
            yield from how(timed, seeds, options)
            return
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "plans.add.xml")
            path.write_text(sumo_programmes(scenario, self.found.signals), encoding="utf-8")
            files = {**files, "additional": (*files["additional"], str(path))}
            yield from how(timed.replace(files=files), seeds, options)

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        return self._as_plan(self._plan.play, scenario, seeds, options)

    def earn(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        return self._as_plan(self._plan.earn, scenario, seeds, options)
