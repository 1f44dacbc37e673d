"""Fills the gaps in a route as CityFlow does: by length, whatever the speed limits."""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from trafficgym.formats.cityflow.roadnet import Roadnet
from trafficgym.formats.files import read_json
from trafficgym.scenario.network import Network
from trafficgym.scenario.paths import RoadGraph


@dataclass(order=True, slots=True)
class _Reached:
    distance: float
    road: int = field(compare=False)


class ShortestPaths(RoadGraph):
    """On a grid most gaps have several ways of one length. The choice falls out of the order in
    which an intersection lists its roads, and of a binary heap that compares only distances."""

    def __init__(self, network: Network, roadnet_file: Path) -> None:
        super().__init__(network, "passenger")
        self._roadnet_file = roadnet_file

    @cached_property
    def _onward(self) -> dict[int, list[tuple[int, float]]]:
        """By road, those that follow it and the mean lengths of their lanes."""
        roads, onward = self.network.roads, defaultdict(list)
        rank = {
            (junction.id, road): index
            for junction in read_json(self._roadnet_file, Roadnet).intersections
            for index, road in enumerate(junction.roads)
        }
        for start, goal in sorted(
            self.turns, key=lambda turn: rank.get((roads[turn[0]].end, roads[turn[1]].id), 0)
        ):
            lanes = roads[goal].lanes[::-1]
            onward[start].append((goal, sum(lane.length for lane in lanes) / len(lanes)))
        return onward

    def _predecessors(self, start: int) -> list[int]:
        before, heap = [-1] * len(self.network.roads), [_Reached(0.0, start)]
        while heap:
            here = heapq.heappop(heap)
            for road, length in self._onward[here.road]:
                if before[road] < 0 and road != start:  # a road costs the same from any side
                    before[road] = here.road
                    heapq.heappush(heap, _Reached(here.distance + length, road))
        return before
