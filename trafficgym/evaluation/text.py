"""An evaluation in words: its table, the caption under it, and the verdict."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trafficgym.envs.definition import idle_note
from trafficgym.envs.options import Options
from trafficgym.evaluation.controllers import Baseline
from trafficgym.evaluation.optimised import Optimised
from trafficgym.evaluation.tuning import is_tunable

if TYPE_CHECKING:
    from trafficgym.evaluation.results import Evaluation, Interval

NAMES = ("condition", "controller")  # the columns that hold no numbers
_HEADER = (
    *NAMES,
    "travel time",
    "delay",
    "vs reference",
    "worst delay (seed)",
    "approach time",
    "finished",
    "longest wait",
    "gridlocks",
)
_PEDESTRIANS = ("pedestrian delay", "longest pedestrian wait")


def cells(evaluation: "Evaluation") -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            row.condition,
            row.controller,
            f"{row.travel_time:.1f}",
            f"{row.delay:.1f}",
            f"{row.versus:+.1f}" if row.versus else "reference" if row.best_baseline else "",
            f"{row.worst_delay:.1f} ({row.worst_seed})",
            f"{row.approach_time:.1f}",
            f"{row.finished:.1%}",
            f"{row.longest_wait:.0f}",
            "" if row.gridlocks is None else str(row.gridlocks),
        ]
        for row in evaluation.summary()
    ]
    skip, has_people = int(len(evaluation.conditions) == 1), evaluation.scenario.pedestrians.flows
    for cells, row in zip(rows, evaluation.summary() if has_people else (), strict=False):
        cells += [f"{row.pedestrian_delay:.1f}", f"{row.longest_pedestrian_wait:.0f}"]
    header = (*_HEADER, *(_PEDESTRIANS if has_people else ()))
    return list(header[skip:]), [row[skip:] for row in rows]


def caption(evaluation: "Evaluation") -> str:
    notes = *_on_sensors(evaluation), *_on_seeds(evaluation), *_on_baselines(evaluation)
    return " ".join([_setting(evaluation), *notes])


def _setting(evaluation: "Evaluation") -> str:
    options, seeds = Options(**evaluation.options), len(evaluation.seeds)
    parts = [f"{evaluation.scenario.name} in {options.backend}"]
    if isinstance(options.protocol, str):
        parts.append(f"the {options.protocol} protocol")
    if options.decision is not None or not isinstance(options.protocol, str):
        parts.append(f"decisions every {options.rules.decision:g} s")
    if options.signals is not None:
        parts.append(f"control of {' '.join(options.signals)} with {options.background} elsewhere")
    if evaluation.scenario.scale != 1:
        parts.append(f"{evaluation.scenario.scale:g} times the demand")
    if options.jitter:
        parts.append(f"departures jittered by up to {options.jitter:g} s")
    if options.warmup:
        parts.append(f"a warm-up of {options.warmup:g} s under {options.background}")
    return f"{', '.join(parts)}, {seeds} seed{'s' * (seeds > 1)}. Times are seconds."


def _on_sensors(evaluation: "Evaluation") -> Iterator[str]:
    found = {"Everybody has": Options(**evaluation.options).imperfections}
    for each in evaluation.controllers:
        found[f"{each.name} has its own"] = each.own_sensors(evaluation.options)
    for who, sensors in found.items():
        if sensors:
            yield f"{who} {', '.join(f'{name}={value}' for name, value in sensors.items())}."


def _on_seeds(evaluation: "Evaluation") -> Iterator[str]:
    if evaluation.has_same_traffic:
        yield "Every seed meets the same traffic, so the seeds give no interval."
    elif len(evaluation.seeds) > 1:
        yield "± is a 95% interval."
        if evaluation.has_same_departures:
            yield "Every seed has the same departures, and only the drivers differ."
    duration, warmup = evaluation.options.get("duration"), evaluation.options.get("warmup", 0)
    if duration and (note := idle_note(evaluation.scenario, warmup + duration)):
        yield f"{note[0].upper()}{note[1:]}."


def _on_baselines(evaluation: "Evaluation") -> Iterator[str]:
    baselines = [each.controller for each in evaluation.controllers if isinstance(each, Baseline)]
    if any(each.is_baseline for each in evaluation.controllers):
        yield "The reference is the baseline with the least delay."
    if named := [
        f"{each.name} is {each.controller}"
        for each in evaluation.controllers
        if isinstance(each, Baseline) and each.name != str(each.controller)
    ]:
        yield f"Here {', '.join(named)}."
    for each in evaluation.controllers:
        if (signals := each.area.get("signals")) and "signals" not in evaluation.options:
            yield f"{each.name} controls only {' '.join(signals)}."
    if tuning := evaluation.tuning:
        yield (
            f"Baselines were tuned in {tuning.runs} runs on other seeds"
            + (", where the budget cut the search short." if tuning.was_cut else ".")
        )
    if untuned := [str(each) for each in baselines if is_tunable(each)]:
        yield f"Not tuned: {', '.join(untuned)}."
    if any(each.decision is not None for each in baselines):
        yield "A name that ends in @N decides every N s."
    if any(each.name == "plan" for each in baselines):
        yield "Only plan keeps the scenario's own timing."
    for each in evaluation.controllers:
        if isinstance(each, Optimised):
            yield f"The cycles, splits and offsets of {each.name} were searched on other seeds."


def verdict(evaluation: "Evaluation") -> str:
    judged = evaluation.jittered or evaluation
    first, *others = [row for row in judged.summary() if row.condition == judged.conditions[0]]
    if not others:
        return f"{first.controller} has a delay of {first.delay.mean:.1f} s, and no rival here."
    rivals = [others[0]]
    if first.best_baseline not in (None, first.controller, others[0].controller):
        rivals += [row for row in others if row.controller == first.best_baseline]
    leads = [judged.difference(rival.controller, first.controller) for rival in rivals]
    if leads[0].mean == 0:
        return f"{first.controller} and {others[0].controller} tie at {first.delay.mean:.1f} s."
    margins = " and ".join(
        f"{_rounded(lead.mean)} s ({_rounded(100 * lead.mean / (rival.delay.mean or 1))}%) less "
        f"delay than {rival.controller}"
        for lead, rival in zip(leads, rivals, strict=True)
    )
    where = "On jittered traffic, " if evaluation.jittered else ""
    where += "With the scenario as given, " * (not where and len(evaluation.conditions) > 1)
    outcome = "wins" if all(map(_is_clear, leads)) else "is ahead"
    doubted = [r.controller for r, lead in zip(rivals, leads, strict=True) if not _is_clear(lead)]
    return f"{where}{first.controller} {outcome}, with {margins}, {_certainty(judged, doubted)}."


def _rounded(value: float) -> str:
    return f"{value:.1f}" if value >= 0.05 else "under 0.1"


def _is_clear(lead: "Interval") -> bool:
    return not math.isnan(lead.margin) and lead.mean > lead.margin


def _certainty(evaluation: "Evaluation", doubted: list[str]) -> str:
    seeds = len(evaluation.seeds)
    if not doubted:
        return f"and the {seeds} seeds can tell them apart"
    if seeds == 1:
        return "but one seed cannot tell whether that is chance"
    if evaluation.has_same_traffic:
        return "but seeds that meet the same traffic cannot tell whether that is chance"
    return f"but the {seeds} seeds cannot tell it from {' or '.join(doubted)}"


def _columns(evaluation: "Evaluation") -> str:
    header, rows = cells(evaluation)
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        width = max(*(len(row[index]) for row in rows), *map(len, name.split()))
        drawn.add_column(name, justify="left" if name in NAMES else "right", width=width)
    for row in rows:
        drawn.add_row(*map(Text, row))
    console = Console(width=1000, color_system=None)
    with console.capture() as captured:
        console.print(drawn)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _worst_cases(evaluation: "Evaluation") -> Iterator[str]:
    worst = max(evaluation.summary(), key=lambda row: row.longest_wait)
    if worst.longest_wait_lane:
        yield f"The longest wait, under {worst.controller}, was for lane {worst.longest_wait_lane}."
    for result in [result for result in evaluation.results if result.gridlock][:1]:
        yield f"Under {result.controller}, seed {result.seed}: {result.gridlock}"


def table(evaluation: "Evaluation") -> str:
    lines = [_columns(evaluation), caption(evaluation), *_worst_cases(evaluation)]
    if jittered := evaluation.jittered:
        notes = " ".join([_setting(jittered), *_on_seeds(jittered)])
        lines += ["", _columns(jittered), notes, *_worst_cases(jittered)]
    return "\n".join([*lines, verdict(evaluation)])
