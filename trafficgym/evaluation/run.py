"""Plays each controller on the same seeds."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trafficgym.control import CONTROLLERS, Classical
from trafficgym.control.webster import lane_flows
from trafficgym.core.setup import Setup
from trafficgym.core.world import checked_seed
from trafficgym.envs.options import Options
from trafficgym.evaluation.contenders import Baseline, Contender, common_rules, contender
from trafficgym.evaluation.results import NORMAL, Evaluation, Result
from trafficgym.formats import Source, load
from trafficgym.scenario.detail import detail_of
from trafficgym.scenario.errors import is_whole
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.protocol import Protocol
from trafficgym.scenario.scenario import Scenario
from trafficgym.simulation import Traffic

DEFAULT_CONTROLLERS = ("plan", "cycle", "max-pressure", "efficient-mp", "advanced-mp")
TUNING_SEEDS = range(2_000_000, 2_000_003)  # apart from those of evaluation and of validation
AT_ONCE = 32  # seeds in one batch


def evaluate(
    scenario: Source = "intersection",
    controllers: Any = DEFAULT_CONTROLLERS,
    *,
    protocol: str | Protocol | None = None,
    seeds: Any = 5,
    tune: bool = False,
    robustness: bool = False,
    **options: Any,
) -> Evaluation:
    """A controller is a name, a run's folder, or a function or class that takes `Readings`.

    Without `protocol`, everything plays by the rules of the trained runs, if there are any.
    `options` are those of the environments, such as `backend=`, `jitter=` or `max_red=`.
    """
    scenario = load(scenario)
    listed = controllers if isinstance(controllers, list | tuple) else [controllers]
    contenders = [contender(controller) for controller in listed]
    chosen = list(range(seeds)) if is_whole(seeds) else [checked_seed(s) for s in seeds]
    if not chosen or not contenders:
        raise ValueError("expected at least one seed and one controller")
    options = checked_options(scenario, common_rules(contenders, protocol) | options)
    if tune:
        contenders = [tuned(each, scenario, options) for each in contenders]
    contenders = _named_apart(contenders)
    conditions = _conditions(scenario, options) if robustness else [(NORMAL, scenario, {})]
    results = [
        result
        for condition, changed, more in conditions
        for each in contenders
        for result in play(each, changed, chosen, options | more, condition)
    ]
    return Evaluation(scenario, options, contenders, results)


def checked_options(scenario: Scenario, options: dict[str, Any]) -> dict[str, Any]:
    """Raises if any is wrong. Baselines control no signal, so they are told the detailed area."""
    parsed = Options(**options)
    _ = parsed.rules, parsed.variation
    if detail := detail_of(parsed.detail):
        controlled = parsed.signals or [signal.id for signal in scenario.network.signals]
        return options | {"detail": detail.around(controlled)}
    return options


def play(
    each: Contender,
    scenario: Scenario,
    seeds: Sequence[int],
    options: dict[str, Any],
    condition: str = NORMAL,
) -> Iterator[Result]:
    is_own = options.get("backend", "trafficgym") == "trafficgym"
    size = AT_ONCE if is_own and scenario.expected_vehicles < 100_000 else 1
    for start in range(0, len(seeds), size):
        group = seeds[start : start + size]
        (batch,) = deque(each.play(scenario, group, options), maxlen=1)
        for e, seed in enumerate(group):
            yield Result(
                each.name,
                seed,
                condition,
                batch.metrics(e),
                batch.longest_waits(e),
                Traffic(batch.worlds[e]).gridlock(),
            )


def tuned(each: Contender, scenario: Scenario, options: dict[str, Any]) -> Contender:
    """The same controller, with the setting that gives the least delay on the tuning seeds."""
    if not isinstance(each, Baseline) or ":" in each.name:
        return each
    name = each.controller.name
    candidates = [Baseline(Classical(name, setting)) for setting in CONTROLLERS[name].candidates]

    def delay(candidate: Baseline) -> float:
        results = play(candidate, scenario, TUNING_SEEDS, options | {"backend": "trafficgym"})
        return float(np.mean([result.metrics.mean_delay for result in results]))

    return min(candidates, key=delay, default=each)


def _named_apart(contenders: list[Contender]) -> list[Contender]:
    seen: dict[str, Contender] = {}
    for each in contenders:
        if each.name in seen and isinstance(each, Baseline):
            continue
        each.name = f"{each.name} ({len(seen) + 1})" if each.name in seen else each.name
        seen[each.name] = each
    return list(seen.values())


def _conditions(
    scenario: Scenario, options: dict[str, Any]
) -> list[tuple[str, Scenario, dict[str, Any]]]:
    found: list[tuple[str, Scenario, dict[str, Any]]] = [(NORMAL, scenario, {})]
    found += [
        (f"demand {factor:g}x", scenario.scale_demand(factor), {})
        for factor in (0.5, 0.75, 1.25, 1.5)
    ]
    found += [("aggressive drivers", scenario, {"drivers": (0.3, 0.7, 0.0)})]
    found += [("cautious drivers", scenario, {"drivers": (0.3, 0.0, 0.7)})]
    setup = Setup(scenario, Protocol(), 0.5)
    if setup.map.gates:  # the busiest signalled lane is blocked for a sixth of the window
        lane = setup.map.lanes[setup.map.sensor_lanes[1 + int(lane_flows(setup)[1:].argmax())]]
        block = Incident(
            "block", lane.id, scenario.duration / 3, scenario.duration / 2, max(lane.length - 5, 0)
        )
        found.append(("blocked lane", scenario.replace(incidents=(*scenario.incidents, block)), {}))
    return found
