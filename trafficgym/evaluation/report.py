"""An evaluation as one HTML page."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trafficgym.evaluation.playing import Controller
from trafficgym.evaluation.policy import TrainedPolicy
from trafficgym.evaluation.results import Evaluation
from trafficgym.formats.files import write_whole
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

DRAWN = 3  # baselines beside a learning curve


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


def _learning(evaluation: Evaluation) -> Iterator[tuple[str, str, Any]]:
    names = [each.name for each in evaluation.controllers]
    baselines = [each for each in evaluation.controllers if each.is_baseline]
    baselines.sort(key=lambda each: evaluation.values(each.name, "mean_delay").mean())
    for each in evaluation.controllers:
        if curves := each.curves(evaluation.scenario, evaluation.seeds, baselines[:DRAWN]):
            note = f"The training of {each.name}."
            if isinstance(each, TrainedPolicy):
                note += " The run keeps the weights that earn the most, whatever their delay."
            if curves[0].levels:
                note += " Dashed lines are the strongest baselines, under the same options."
            elif baselines:
                note += " It is not known to have been on this scenario, so no baseline is drawn."
            yield "Learning", note, learning_chart(each.name, curves, names)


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
    yield from _learning(evaluation)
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


def report(evaluation: Evaluation, out: str | os.PathLike[str]) -> None:
    """Writes what `evaluate` has returned as one HTML file."""
    write_whole(Path(out), report_page(evaluation).encode())
