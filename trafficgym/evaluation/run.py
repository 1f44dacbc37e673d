"""Plays each controller on the same seeds."""

import dataclasses
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.control import CONTROLLERS
from trafficgym.control.registry import OPTIMISED
from trafficgym.core.episode import checked_seed
from trafficgym.envs.options import Options
from trafficgym.evaluation import tuning
from trafficgym.evaluation.conditions import robustness_conditions
from trafficgym.evaluation.controllers import (
    Baseline,
    controller_of,
    controllers_of,
    named_apart,
    shared_options,
)
from trafficgym.evaluation.playing import Controller
from trafficgym.evaluation.results import NORMAL, Evaluation, Result, is_traffic_fixed
from trafficgym.formats import Source, load
from trafficgym.scenario.errors import is_whole
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.protocol import Protocol
from trafficgym.scenario.settings.variation import JITTER
from trafficgym.simulation import Traffic

DEFAULT_CONTROLLERS = (*(name for name in CONTROLLERS if name != "random"), OPTIMISED)
MOST_SEEDS = 100_000


def evaluate(
    scenario: Source = "intersection",
    controllers: Any = None,
    *,
    protocol: str | Protocol | None = None,
    seeds: Any = 5,
    tune: bool | None = None,
    robustness: bool = False,
    quiet: bool = False,
    **options: Any,
) -> Evaluation:
    """A controller is a name, a run's folder, a `Policy`, an object with SB3's `predict`, or a
    function or class that takes `Readings`. Give one, a list, or a dict whose keys name them. By
    default they are `plan`, `optimised` and every classical controller, tuned.

    Without `protocol`, everything plays by the rules that the policies were trained under, if any.
    `options` are those of the environments, such as `backend=`, `jitter=` or `max_red=`.
    """
    scenario, chosen = load(scenario), _checked_seeds(seeds)
    tune = controllers is None if tune is None else tune
    if controllers is None:
        is_cityflow = options.get("backend") == "cityflow"
        controllers = [name for name in DEFAULT_CONTROLLERS if name != OPTIMISED or not is_cityflow]
    compared = named_apart(controllers_of(controllers))
    options = _options_for(compared, scenario, options | {"protocol": protocol})
    conditions = (
        robustness_conditions(scenario, options) if robustness else [(NORMAL, scenario, {})]
    )

    def results_of(each: Controller) -> list[Result]:
        each.prepare(scenario, options, quiet)
        return [
            result
            for condition, changed, more in conditions
            for result in play(each, changed, chosen, options | more, condition)
        ]

    untuned = [
        each
        for each in compared
        if tune and isinstance(each, Baseline) and tuning.is_tunable(each.controller)
    ]
    # The others play first, so that their errors do not wait for the tuning.
    played = {each.name: results_of(each) for each in compared if each not in untuned}
    tuned = None
    if untuned:
        tuned = tuning.tune(
            list(dict.fromkeys(each.controller for each in untuned)),
            scenario,
            options,
            seeds_differ=not is_traffic_fixed(scenario, options),
            avoided=chosen,
            quiet=quiet,
        )
        better: dict[Controller, Controller] = {
            each: Baseline(tuned.chosen[each.controller], each.label) for each in untuned
        }
        compared = named_apart([better.get(each, each) for each in compared])
    results = [r for each in compared for r in played.get(each.name) or results_of(each)]
    order = [condition for condition, _, _ in conditions]
    results.sort(key=lambda result: order.index(result.condition))
    evaluation = Evaluation(scenario, options, compared, results, tuned)
    return dataclasses.replace(evaluation, jittered=_jittered(evaluation, chosen))


def rewards_of(
    scenario: Source, controller: Any, *, seeds: Any = 5, **options: Any
) -> NDArray[np.float64]:
    """(seeds, decisions, agents): what any one controller earns in the environment with those
    options. So `.sum(1).mean()` is its episode reward, to draw beside a learning curve."""
    scenario, each = load(scenario), controller_of(controller)
    return each.rewards(scenario, _checked_seeds(seeds), _options_for([each], scenario, options))


def _options_for(
    compared: Sequence[Controller], scenario: Scenario, given: dict[str, Any]
) -> dict[str, Any]:
    if not compared:
        raise ValueError("expected at least one seed and one controller")
    options = checked_options(scenario, shared_options(compared, given, scenario))
    _check_intervals(compared, options)
    return options


def _checked_seeds(seeds: Any) -> list[int]:
    listed = list(islice(range(seeds) if is_whole(seeds) else seeds, MOST_SEEDS + 1))
    if len(listed) > MOST_SEEDS:
        raise ValueError(f"expected at most {MOST_SEEDS:,} seeds")
    if not listed:
        raise ValueError("expected at least one seed and one controller")
    chosen = [checked_seed(seed) for seed in listed]
    if repeated := [seed for seed, count in Counter(chosen).items() if count > 1]:
        raise ValueError(f"seed {repeated[0]} is given twice, which would narrow the intervals")
    return chosen


def _check_intervals(compared: Sequence[Controller], options: dict[str, Any]) -> None:
    protocol = options.get("protocol")
    for each in compared if isinstance(protocol, str) else ():
        if isinstance(each, Baseline) and each.controller.decision is not None:
            raise ValueError(
                f"controller {each.name!r}: the {protocol} protocol fixes how often all decide"
            )


def _jittered(evaluation: Evaluation, seeds: Sequence[int]) -> Evaluation | None:
    """The same controllers, on traffic that differs from seed to seed."""
    is_own = evaluation.options.get("backend", "trafficgym") == "trafficgym"
    if not is_own or len(seeds) == 1 or not evaluation.has_same_traffic:
        return None
    scenario, options = evaluation.scenario, evaluation.options | {"jitter": JITTER}
    results = [r for each in evaluation.controllers for r in play(each, scenario, seeds, options)]
    return dataclasses.replace(evaluation, options=options, results=results)


def checked_options(scenario: Scenario, options: dict[str, Any]) -> dict[str, Any]:
    """Raises if any is wrong."""
    parsed = Options(**options)
    _ = parsed.rules, parsed.variation
    return options


def play(
    each: Controller,
    scenario: Scenario,
    seeds: Sequence[int],
    options: dict[str, Any],
    condition: str = NORMAL,
) -> Iterator[Result]:
    for group in each.groups(scenario, seeds, options):
        (batch,) = deque(each.play(scenario, group, options), maxlen=1)
        for e, seed in enumerate(group):
            yield Result(
                each.name,
                seed,
                condition,
                batch.metrics(e),
                batch.longest_waits(e),
                Traffic(batch.episodes[e]).gridlock(),
            )
