"""Measures a recording along a route: at a point, or over cells of time and space."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.recording import Recording
from trafficgym.scenario.demand import Route
from trafficgym.scenario.paths import RoadGraph
from trafficgym.scenario.scenario import Scenario

Table = dict[str, NDArray[Any]]
Roads = str | Sequence[str] | None


def main_route(scenario: Scenario) -> list[int]:
    """The path with the most vehicle-kilometres, up to where it would come round again."""
    demand, use = scenario.demand, Counter[tuple[int, ...]]()
    for flow in demand.flows:
        weights = np.array(flow.route_weights or [1.0] * len(flow.routes))
        vehicles = (
            flow.expected(scenario.begin, scenario.begin + scenario.duration)
            * weights
            / weights.sum()
        )
        for route, count in zip(flow.routes, vehicles, strict=True):
            use[
                tuple(
                    dict.fromkeys(
                        scenario.paths[route, demand.drivers[flow.drivers[0]].vehicle_class]
                    )
                )
            ] += count
    if not use:
        raise ValueError("there is no demand, so name a route")
    roads = scenario.network.roads
    return list(
        max(use, key=lambda path: use[path] * sum(roads[road].lanes[0].length for road in path))
    )


class Corridor:
    """A recording seen along one route. Positions are metres from the route's start.

    Each vehicle's move between two frames is a straight piece: `x0` to `x1`, starting at `time`.
    """

    def __init__(self, recording: Recording, route: Roads = None) -> None:
        scenario, model = recording.scenario, recording.episode.compiled.map.model
        self.recording, self.period = recording, recording.period
        if route is None:
            self.path = main_route(scenario)
        else:
            roads = (route,) if isinstance(route, str) else tuple(route)
            graph = RoadGraph(scenario.network, scenario.demand.drivers[0].vehicle_class)
            self.path = list(dict.fromkeys(graph.path(Route(roads))))
        self._lay_out(model.segments[:], model.roads["length"])
        if len(recording) < 2:
            raise ValueError("the recording has fewer than two frames: run the simulation first")
        self._find_moves(recording.samples, np.repeat(recording.times, recording.counts))

    def _lay_out(self, segments: NDArray[Any], lengths: NDArray[Any]) -> None:
        self.starts, self.stretch = np.full(len(segments), np.nan), np.ones(len(segments))
        self.lane_metres: list[tuple[float, float]] = [
            (0.0, 0.0)
        ]  # the area of road up to each position
        self.lines: list[tuple[float, int]] = []  # the position and link of each signal
        self.length = 0.0
        is_connector = segments["is_connector"]
        source_road = segments["road"][segments["source"]]
        for road, following in pairwise([*self.path, self.path[0]]):
            lanes = np.flatnonzero(~is_connector & (segments["road"] == road))
            joins = np.flatnonzero(
                is_connector & (source_road == road) & (segments["road"] == following)
            )
            self._append(lanes, segments["length"][lanes], float(lengths[road]), len(lanes))
            if len(joins):
                self.lines += [
                    (self.length, link) for link in segments["link"][joins][:1] if link >= 0
                ]
                self._append(
                    joins,
                    segments["length"][joins],
                    float(segments["length"][joins].min()),
                    len(lanes),
                )

    def _append(self, segments: Any, lengths: Any, length: float, lanes: int) -> None:
        self.starts[segments], self.stretch[segments] = self.length, length / lengths
        self.length += length
        self.lane_metres.append((self.length, self.lane_metres[-1][1] + lanes * length))

    def _find_moves(self, samples: NDArray[Any], times: NDArray[Any]) -> None:
        order = np.argsort(samples["trip"], kind="stable")
        trip = samples["trip"][order]
        segment = samples["segment"][order]
        speed = samples["speed"][order]
        times = times[order]
        x = self.starts[segment] + samples["s"][order] * self.stretch[segment]
        # A vehicle that has left the road by the next frame is taken to have driven on.
        is_last = np.append(trip[1:] != trip[:-1], True)[: len(trip)]
        next_x = np.where(is_last, np.nan, np.roll(x, -1))
        next_speed = np.where(is_last, speed, np.roll(speed, -1))
        moved = (speed + next_speed) / 2 * self.period
        is_wrapping = next_x < x - self.length / 2
        x0 = np.where(np.isnan(x) | is_wrapping, next_x - moved, x)
        x1 = np.where(np.isnan(next_x), x + moved, next_x)
        kept = np.flatnonzero(~np.isnan(x0) & (times < self.recording.times[-1]))
        twice = np.flatnonzero(
            is_wrapping
        )  # on a loop, one move both ends a lap and begins the next
        rows = np.concatenate([kept, twice])
        self.x0 = np.concatenate([x0[kept], x[twice]])
        self.x1 = np.maximum(np.concatenate([x1[kept], x[twice] + moved[twice]]), self.x0)
        self.time, self.trip, self.speed = times[rows], trip[rows], ((speed + next_speed) / 2)[rows]

    def intervals(self, interval: float) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The edges of the intervals, which are whole frames, and the interval of each move."""
        if not 0 < interval < np.inf:
            raise ValueError(f"interval is {interval}, expected some seconds above 0")
        times, frames = self.recording.times, max(1, round(interval / self.period))
        edges = np.append(times[:-1:frames], times[-1])
        return edges, np.searchsorted(edges, self.time, "right") - 1

    def cells(self, borders: NDArray[np.float64], interval: float) -> Table:
        """Edie's measures for each interval (rows) and each section between two borders."""
        edges, row = self.intervals(interval)
        distance, seconds = np.zeros((2, len(edges) - 1, len(borders) - 1))
        first = np.searchsorted(borders, self.x0, "right") - 1
        last, moved = np.searchsorted(borders, self.x1, "right") - 1, self.x1 - self.x0
        for offset in range(int((last - first).max(initial=0)) + 1):
            at = np.flatnonzero(
                (first + offset <= last)
                & (first + offset >= 0)
                & (first + offset < len(borders) - 1)
            )
            column = first[at] + offset
            inside = np.minimum(self.x1[at], borders[column + 1]) - np.maximum(
                self.x0[at], borders[column]
            )
            np.add.at(distance, (row[at], column), inside)
            np.add.at(
                seconds,
                (row[at], column),
                self.period
                * np.divide(inside, moved[at], out=np.ones(len(at)), where=moved[at] > 0),
            )
        area = np.outer(np.diff(edges), np.diff(borders))
        return {
            "edges": edges,
            "flow": 3600 * distance / area,
            "density": 1000 * seconds / area,
            "space_mean_speed": np.divide(
                distance, seconds, out=np.full(area.shape, np.nan), where=seconds > 0
            ),
            "lanes": np.diff(np.interp(borders, *np.transpose(self.lane_metres)))
            / np.diff(borders),
        }

    def check(self, *positions: float) -> None:
        if not (
            0 <= positions[0]
            and positions[-1] <= self.length
            and all(a < b for a, b in pairwise(positions))
        ):
            raise ValueError(
                f"expected rising positions from 0 to {self.length:.1f} m, not {positions}"
            )


def _periods(edges: NDArray[np.float64]) -> Table:
    return {"begin": edges[:-1].copy(), "end": edges[1:].copy()}


def loop_detector(
    recording: Recording, route: Roads, position: float, interval: float = 60.0
) -> Table:
    """Across all lanes at one position. Flow is vehicles an hour, density vehicles a km, and
    speeds m/s. The space-mean speed is the harmonic mean."""
    corridor = Corridor(recording, route)
    corridor.check(position)
    edges, row = corridor.intervals(interval)
    crosses = (corridor.x0 < position) & (position <= corridor.x1)
    speeds = np.maximum(corridor.speed[crosses], 0.01)
    count, total, slowness = (
        np.bincount(row[crosses], weights, len(edges) - 1) for weights in (None, speeds, 1 / speeds)
    )
    with np.errstate(invalid="ignore"):
        return {
            **_periods(edges),
            "count": count,
            "flow": 3600 * count / np.diff(edges),
            "density": 1000 * slowness / np.diff(edges),
            "time_mean_speed": total / count,
            "space_mean_speed": count / slowness,
        }


def section_detector(
    recording: Recording,
    route: Roads = None,
    start: float = 0.0,
    end: float | None = None,
    interval: float = 60.0,
) -> Table:
    """Across all lanes between two positions, by Edie's definitions, in the same units."""
    corridor = Corridor(recording, route)
    borders = np.array([start, corridor.length if end is None else end])
    corridor.check(*borders)
    cells = corridor.cells(borders, interval)
    measures = {name: cells[name][:, 0] for name in ("flow", "density", "space_mean_speed")}
    return _periods(cells["edges"]) | measures
