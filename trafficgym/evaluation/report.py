"""An evaluation as one HTML page."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trafficgym.evaluation.controllers import Controller
from trafficgym.evaluation.results import Evaluation
from trafficgym.simulation import Traffic
from trafficgym.view.charts import as_data_url
from trafficgym.view.pages import page
from trafficgym.view.report import (
    Trace,
    comparison_chart,
    learning_chart,
    queue_chart,
    timeline,
    wait_maps,
)
from trafficgym.view.screen import picture


def _replayed(evaluation: Evaluation, each: Controller, seed: int) -> Iterator[Any]:
    return each.play(evaluation.scenario, [seed], evaluation.options)


def _trace(evaluation: Evaluation, each: Controller, seed: int) -> Trace:
    rows = []
    for batch in _replayed(evaluation, each, seed):
        compiled, signals = batch.episodes[0].compiled, batch.episodes[0].state.signals
        queues = np.concatenate([[0], signals.measures["queue"].cumsum()])
        first = compiled.signal_model.layouts["first_sensor"]
        count = compiled.signal_model.layouts["sensors"]
        rows.append(
            (
                signals.tick * compiled.dt,
                queues[first + count] - queues[first],
                signals.states["green"].copy(),
                signals.states["since"] * compiled.dt,
            )
        )
    return Trace(compiled, *map(np.array, zip(*rows, strict=True)))


def _sections(evaluation: Evaluation) -> Iterator[tuple[str, str, Any]]:
    yield "Comparison", "Over all seeds.", comparison_chart(evaluation)
    seed = evaluation.results[0].seed
    if evaluation.scenario.network.signals:
        traces = {each.name: _trace(evaluation, each, seed) for each in evaluation.controllers}
        yield "Queues", f"Seed {seed}, averaged over a minute.", queue_chart(traces)
        yield (
            "Waits by approach",
            "The longest wait for each signalled approach, over all seeds.",
            wait_maps(
                evaluation.scenario.network,
                {name: evaluation.longest_waits(name) for name in traces},
            ),
        )
        first = next(iter(traces.values()))
        signal = int(first.queues.sum(0).argmax())
        yield (
            "Phases",
            f"Signal {first.compiled.signals[signal].id}, seed {seed}. Gaps are changes.",
            timeline(traces, signal),
        )
    if curves := {each.name: curve for each in evaluation.controllers if (curve := each.curve())}:
        yield (
            "Learning",
            "The run keeps the weights that earn the most reward, whatever their delay.",
            learning_chart(curves),
        )
    for each in evaluation.controllers:
        for result in [result for result in evaluation.of(each.name) if result.gridlock][:1]:
            *_, batch = _replayed(evaluation, each, result.seed)
            yield (
                f"Gridlock under {each.name}",
                f"Seed {result.seed}: {result.gridlock}",
                picture(Traffic(batch.episodes[0])),
            )


def report_page(evaluation: Evaluation) -> str:
    shown = [each for each in (evaluation, evaluation.jittered) if each]
    return page(
        "report.html",
        scenario=evaluation.scenario.name,
        verdict=evaluation.verdict,
        tables=[(*each.cells(), each.caption) for each in shown],
        sections=[(*text, as_data_url(image)) for *text, image in _sections(evaluation)],
    )
