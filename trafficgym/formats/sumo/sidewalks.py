"""The ways that people can walk in a SUMO net: sidewalks and crossings between walking areas."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from trafficgym.formats.sumo.net import NetReader
from trafficgym.formats.sumo.values import index, text
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Network
from trafficgym.scenario.pedestrians import Crossing, Crosswalk

Step = Crossing | float  # a crosswalk, or metres of walking


class _Link(NamedTuple):
    """A sidewalk or a crossing. Its ends are walking areas, or junctions where there are none."""

    ends: tuple[int, int]
    junctions: tuple[str, str]
    length: float


class Sidewalks:
    def __init__(self, reader: NetReader, network: Network) -> None:
        self._nodes: dict[str, int] = {}
        self._links: dict[str, _Link] = {}
        self._trees: dict[int, tuple[Any, Any]] = {}
        self.crosswalks: dict[str, Crosswalk] = {}
        is_area = {id for id, function in reader.functions.items() if function == "walkingarea"}
        connections = reader.net.findall("connection")
        into = {text(c, "to"): c for c in connections if text(c, "from") in is_area}
        out_of = {text(c, "from"): text(c, "to") for c in connections if text(c, "to") in is_area}
        lanes = {id: lane for (id, _), lane in reader.lanes.items() if lane.permits("pedestrian")}
        signals = {signal.id for signal in network.signals}
        for edge in reader.net.findall("edge"):
            id = text(edge, "id")
            if id not in lanes or reader.functions[id] not in ("normal", "crossing"):
                continue
            inside = id[1:].rpartition("_")[0]
            junctions = edge.get("from", inside), edge.get("to", inside)
            names = (
                text(into[id], "from") if id in into else junctions[0],
                out_of.get(id, junctions[1]),
            )
            start, end = (self._nodes.setdefault(name, len(self._nodes)) for name in names)
            self._links[id] = _Link((start, end), junctions, lanes[id].length)
            if reader.functions[id] == "crossing" and id in into:
                first, last = lanes[id].shape[[0, -1]].tolist()
                self.crosswalks[id] = Crosswalk(
                    id,
                    inside,
                    tuple(first),
                    tuple(last),
                    lanes[id].width,
                    **_rule(into[id], signals),
                )
        self._by_ends: dict[tuple[int, ...], str] = {}
        for id in sorted(self._links, key=lambda id: -self._links[id].length):
            self._by_ends[tuple(sorted(self._links[id].ends))] = id

    def length(self, edge: str) -> float:
        if edge not in self._links:
            raise ScenarioError(f"there is no edge {edge!r} that people may walk on")
        return self._links[edge].length

    def _tree(self, node: int) -> tuple[Any, Any]:
        """The distances from a node, and the node before each."""
        from scipy.sparse import csgraph, csr_array

        if not self._trees:
            lengths = [self._links[id].length for id in self._by_ends.values()]
            ends = np.array(list(self._by_ends), np.int32).T
            self._graph = csr_array((lengths, tuple(ends)), shape=(len(self._nodes),) * 2)
        if node not in self._trees:
            self._trees[node] = csgraph.dijkstra(self._graph, False, node, True)
        return self._trees[node]

    def _steps(self, start: int, goal: int) -> list[Step]:
        nodes, steps = [goal], list[Step]()
        while nodes[-1] != start:
            nodes.append(int(self._tree(start)[1][nodes[-1]]))
        for here, there in pairwise(reversed(nodes)):
            id = self._by_ends[tuple(sorted((here, there)))]
            is_reversed = self._links[id].ends[0] != here
            steps.append(Crossing(id, is_reversed) if id in self.crosswalks else self.length(id))
        return steps

    def way(self, edges: Sequence[str], depart: float, arrival: float) -> list[Step]:
        """The shortest, from a position on the first edge, along the whole of any others in either
        direction, to a position on the last."""
        lengths = [self.length(edge) for edge in edges]
        if len(edges) == 1:
            return [abs(arrival - depart)]
        rests = depart, lengths[0] - depart
        best: list[tuple[float, list[Step]]] = [(rest, [rest]) for rest in rests]  # by end
        for i, (before, edge) in enumerate(pairwise(edges), 1):
            is_last = i == len(edges) - 1
            along = (arrival, lengths[i] - arrival) if is_last else (lengths[i], lengths[i])
            best = [
                self._extend(best, self._links[before], self._links[edge], entry, along[entry])
                for entry in (1, 0)  # whoever enters at one end leaves at the other
            ]
        distance, steps = min(best, key=lambda way: way[0])
        if distance == math.inf:
            raise ScenarioError(f"there is no way on foot from {edges[0]!r} to {edges[-1]!r}")
        return steps

    def _extend(
        self, best: list[tuple[float, list[Step]]], old: _Link, new: _Link, entry: int, along: float
    ) -> tuple[float, list[Step]]:
        """Where two edges meet, people go from one to the other at that junction."""
        do_meet, goal = bool({*old.junctions} & {*new.junctions}), new.ends[entry]
        options = [
            (best[end][0] + self._tree(old.ends[end])[0][goal], end)
            for end in (1, 0)
            if old.junctions[end] == new.junctions[entry] or not do_meet
        ]
        distance, end = min(options, default=(math.inf, 0))
        if distance == math.inf:
            return math.inf, []
        return distance + along, [*best[end][1], *self._steps(old.ends[end], goal), along]


def _rule(connection: Element, signals: set[str]) -> dict[str, Any]:
    if connection.get("tl") in signals:
        return {"signal": connection.get("tl"), "link": index(connection, "linkIndex")}
    return {"has_priority": connection.get("state", "M") in ("M", "O")}
