"""Finds a scenario's best plan, judges it on other seeds, and writes it to a file."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trafficgym.control import Classical
from trafficgym.control.plans.search import Found
from trafficgym.control.registry import OPTIMISED
from trafficgym.evaluation.controllers import Baseline
from trafficgym.evaluation.optimised import Optimised
from trafficgym.evaluation.results import Evaluation, Interval
from trafficgym.evaluation.run import evaluate
from trafficgym.formats import Source, load
from trafficgym.formats.files import write_whole
from trafficgym.formats.outputs import check_writable
from trafficgym.formats.plan_files import sumo_programmes, timing_sheets
from trafficgym.formats.source import File
from trafficgym.scenario.errors import ScenarioError, ScenarioWarning
from trafficgym.scenario.retiming import cycle_of
from trafficgym.scenario.scenario import Scenario

RIVALS = ("plan", "webster")


@dataclass(frozen=True)
class Optimisation:
    scenario: Scenario  # whose `plan` is the one that was found
    found: Found
    evaluation: Evaluation  # against `plan` and a tuned `webster`, on seeds that the search had not

    def gain(self, rival: str = "plan") -> Interval:
        """Seconds less of delay; on jittered traffic, if every seed else meets the same."""
        return (self.evaluation.jittered or self.evaluation).difference(rival, OPTIMISED)

    def _sentences(self) -> Iterator[str]:
        judged, found = self.evaluation.jittered or self.evaluation, self.found
        if cycles := sorted(map(cycle_of, found.signals)):
            same = cycles[0] == cycles[-1]
            span = (
                f"a cycle of {cycles[0]:g}"
                if same
                else f"cycles of {cycles[0]:g} to {cycles[-1]:g}"
            )
            yield (
                f"The search timed {len(cycles)} of {len(self.scenario.network.signals)} signals "
                f"in {found.runs} runs, with {span} s."
            )
        elif not found.runs:
            yield "No signal could be timed: each has one green, or a WAUT in its SUMO files."
        else:
            yield f"In {found.runs} runs, the search found nothing better than the scenario's plan."
        for rival in RIVALS:
            gain, delay = self.gain(rival), judged.values(rival, "mean_delay").mean()
            interval = "" if math.isnan(gain.margin) else ", with a 95% interval"
            yield (
                f"The gain in delay over {rival} is {gain:.1f} s ({gain.mean / (delay or 1):.1%}) "
                f"on {len(judged.seeds)} unseen seed{'s' * (len(judged.seeds) > 1)}{interval}."
            )

    def __str__(self) -> str:
        return "\n".join([str(self.evaluation), "", *self._sentences()])


def _check_out(out: Path, base: File | None) -> None:
    if out.suffix.lower() not in (".yaml", ".yml", ".xml"):
        raise ValueError(f"{out}: expected .yaml for timing sheets, or .add.xml for SUMO")
    if out.suffix.lower() != ".xml" and base is None:
        raise ValueError(f"{out}: timing sheets need base=, the name or file of the scenario")
    if os.path.lexists(out):
        raise ScenarioError(f"{out}: it exists already; choose another name")
    check_writable([out])


def _note_schedules(scenario: Scenario, found: Found) -> None:
    timed = {signal.id for signal in found.signals}
    if any(s.id in timed and s.schedule and s.schedule.switches for s in scenario.network.signals):
        note = "one plan takes the place of those by time of day; SUMO must not load their WAUTs"
        warnings.warn(f"{scenario.name}: {note}", ScenarioWarning, stacklevel=3)


def optimise(
    scenario: Source = "intersection",
    out: File | None = None,
    *,
    effort: float = 1.0,
    seeds: Any = 10,
    base: File | None = None,
    base_demand: Sequence[File] = (),
    quiet: bool = False,
    **options: Any,
) -> Optimisation:
    """Search cycles, splits and offsets. `effort` multiplies the budget, `seeds` judge the result,
    and `options` are those of `evaluate`, such as `protocol=` or `signals=`.

    `out` is a new file: `.yaml` for a scenario with timing sheets, or `.xml` for SUMO. The first
    names its `base` and `base_demand`, which must be given if `scenario` is already loaded.
    """
    base = scenario if base is None and not isinstance(scenario, Scenario) else base
    path = None if out is None else Path(out).expanduser()
    if not isinstance(scenario, Scenario):
        scenario = load(scenario, list(base_demand) or None)
    if path:
        _check_out(path, base)
    if not scenario.network.signals:
        raise ScenarioError(f"{scenario.name}: there is no signal to time")
    controller = Optimised(Baseline(Classical("plan")))
    controller.effort = effort
    judged = evaluate(
        scenario, [*RIVALS, controller], seeds=seeds, tune=True, quiet=quiet, **options
    )
    found = controller.found
    if path:
        _check_out(path, base)  # again, after the search
        if base is None or path.suffix.lower() == ".xml":
            _note_schedules(scenario, found)
            text = sumo_programmes(scenario, found.signals)
        else:
            text = timing_sheets(scenario, found.signals, base, base_demand, path.parent)
        write_whole(path, text.encode())
    return Optimisation(controller.timed(scenario), found, judged)
