"""The charts of a report."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.scenario import geometry
from trafficgym.scenario.network import Network
from trafficgym.view.charts import COLOURS, new_figure, plain

TIMELINE = 600.0  # s


class Trace(NamedTuple):
    """One episode, sampled at each decision."""

    compiled: CompiledScenario
    times: Any
    queues: Any  # times by signals
    greens: Any
    since: Any  # when each green began, or will begin


def comparison_chart(evaluation: Any) -> Figure:
    """Of what `trafficgym.evaluate` returns."""
    rows = [row for row in evaluation.summary() if row.condition == evaluation.conditions[0]][::-1]
    colour = {each.name: COLOURS[i % len(COLOURS)] for i, each in enumerate(evaluation.controllers)}
    figure, (delay, wait) = new_figure(8, 1.0 + 0.36 * len(rows), columns=2, sharey=True)
    names = [plain(row.controller) for row in rows]
    colours = [colour[row.controller] for row in rows]
    margins = np.nan_to_num([row.delay.margin for row in rows])
    for axes, bars, label in (
        (
            delay,
            delay.barh(names, [row.delay.mean for row in rows], 0.65, xerr=margins, color=colours),
            "Mean delay, with its 95% interval (s)",
        ),
        (
            wait,
            wait.barh(names, [row.longest_wait for row in rows], 0.65, color=colours),
            "Longest wait (s)",
        ),
    ):
        axes.bar_label(bars, fmt="%.1f" if axes is delay else "%.0f", padding=4, fontsize=9)
        axes.set_xlabel(label)
        axes.margins(x=0.15)
    return figure


def queue_chart(traces: dict[str, Trace]) -> Figure:
    figure, (axes,) = new_figure(8, 3.2)
    lines = []
    for trace in traces.values():
        window = np.ones(max(1, int(np.searchsorted(trace.times, 60))))
        smooth = np.convolve(trace.queues.sum(1), window)[: len(trace.times)] / len(window)
        lines += axes.plot(trace.times / 60, smooth, linewidth=1.3)
    axes.set(xlabel="Time (min)", ylabel="Vehicles queued at signals", ylim=(0, None))
    figure.legend(lines, map(plain, traces), loc="outside right upper", frameon=False)
    return figure


def wait_maps(network: Network, waits: dict[str, dict[str, float]]) -> Figure:
    """`waits` are by controller and signalled lane."""
    names = list(waits)
    scale = Normalize(
        0, max(1.0, float(np.percentile([w for each in waits.values() for w in each.values()], 98)))
    )
    width, height = np.ptp(np.concatenate([lane.shape for lane in network.lanes.values()]), axis=0)
    extent, columns = max(width, height), min(2 if width > 1.5 * height else 3, len(names))
    rows = -(-len(names) // columns)
    panel_height = 7 / columns * float(np.clip(height / max(width, 1), 0.3, 1.3)) + 0.3
    figure, panels = new_figure(8, min(rows * panel_height, 12) + 0.3, columns, rows)
    for axes in panels:
        axes.set_axis_off()
    for axes, name in zip(panels, names, strict=False):
        by_road: dict[int, float] = {}
        for lane, wait in waits[name].items():
            by_road[network.road_of_lane[lane]] = max(
                wait, by_road.get(network.road_of_lane[lane], 0)
            )
        axes.add_collection(
            LineCollection(
                [road.lanes[0].shape for road in network.roads], colors="#ccc", linewidths=0.6
            )
        )
        stubs = []
        for road in by_road:  # the last stretch of each approach, drawn long enough to see
            before, end = network.roads[road].lanes[0].shape[-2:]
            stubs.append(
                [
                    end
                    - geometry.direction(before, end)
                    * extent
                    * min(0.3, 0.2 / len(network.signals) ** 0.5),
                    end,
                ]
            )
        marks = axes.add_collection(
            LineCollection(
                stubs, array=list(by_road.values()), cmap="YlOrRd", norm=scale, linewidths=4
            )
        )
        axes.autoscale()
        axes.set_aspect("equal")
        axes.set_title(plain(name), fontsize=10)
    figure.colorbar(marks, ax=list(panels), label="Longest wait (s)", shrink=0.7, extend="max")
    return figure


def timeline(traces: dict[str, Trace], signal: int) -> Figure:
    figure, (axes,) = new_figure(8, 1.0 + 0.36 * len(traces))
    for row, trace in enumerate(traces.values()):
        start = max(0.0, (trace.times[-1] - TIMELINE) / 2)
        greens = trace.greens[1:, signal]
        begins = np.clip(trace.since[1:, signal], trace.times[:-1], trace.times[1:])
        shown = np.flatnonzero((trace.times[1:] > start) & (begins < start + TIMELINE))
        spans = [(begins[i] / 60, (trace.times[i + 1] - begins[i]) / 60) for i in shown]
        axes.broken_barh(
            spans,
            (row - 0.35, 0.7),
            facecolors=colormaps["tab10"](greens[shown] % 10),
            antialiased=False,
        )
        axes.set_xlim(start / 60, min(start + TIMELINE, trace.times[-1]) / 60)
    phases = range(min(10, len(trace.compiled.signals[signal].greens)))
    keys = [axes.fill_between([], [], color=colormaps["tab10"](phase)) for phase in phases]
    figure.legend(
        keys,
        [f"phase {phase}" for phase in phases],
        loc="outside upper center",
        ncols=8,
        frameon=False,
        fontsize=8,
    )
    axes.set_yticks(range(len(traces)), map(plain, traces))
    axes.set_xlabel("Time (min)")
    axes.invert_yaxis()
    return figure


def learning_chart(name: str, curves: Sequence[Any], names: Sequence[str]) -> Figure:
    """One learner's curves. The `names` of all controllers give each its colour."""
    figure, panels = new_figure(8, 3.2, columns=len(curves))
    colour = dict(zip(names, cycle(COLOURS)))
    for axes, curve in zip(panels, curves, strict=True):
        steps = np.array(curve.steps) / 1e6
        lines = axes.plot(steps, curve.values, "o-", color=colour[name], markersize=3)
        for baseline, level in curve.levels.items():
            lines += axes.plot([0, steps[-1]], [level] * 2, "--", color=colour[baseline])
        axes.set(xlabel="Agent steps (millions)", ylabel=curve.label)
    labels = map(plain, [name, *curves[-1].levels])
    figure.legend(lines, labels, loc="outside upper center", ncols=4, frameon=False)
    return figure
