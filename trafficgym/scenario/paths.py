"""Turns the demand's routes into unbroken lists of roads, at free-flow times."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from trafficgym.scenario import limits
from trafficgym.scenario.demand import Demand, Route
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Network

Path = tuple[int, ...]  # road indices
Paths = dict[tuple[int, str], Path]  # by route index and vehicle class


class RoadGraph:
    """The turns that one vehicle class may make, or that several all may."""

    def __init__(self, network: Network, *classes: str) -> None:
        self.network, self.vehicle_class = network, " and ".join(classes)
        usable = {id for id, lane in network.lanes.items() if all(map(lane.permits, classes))}
        road_of = network.road_of_lane
        self.roads = {road_of[id] for id in usable}
        self.turns: dict[tuple[int, int], float] = {}  # seconds from one road's end to the next's
        for c in network.connectors:
            if c.source in usable and c.target in usable and all(map(c.permits, classes)):
                lane, turn = network.lanes[c.target], (road_of[c.source], road_of[c.target])
                time = c.routing_time + lane.length / lane.speed
                self.turns[turn] = min(time, self.turns.get(turn, time))
        self._joins: dict[tuple[int, int], list[int] | None] = {}
        self._reached: tuple[Sequence[str], Any, Any] = (), (), ()  # from the last `nearest`

    def search_routes(self, routes: Iterable[Route]) -> None:
        number = self.network.road_index
        self.search(
            (number[start], number[goal])
            for route in routes
            for start, goal in pairwise(route.roads)
            if start in number and goal in number
        )

    def search(self, gaps: Iterable[tuple[int, int]]) -> None:
        """Find the fastest path across each gap, with one search for each origin."""
        goals = defaultdict(list)
        for start, goal in set(gaps) - self._joins.keys() - self.turns.keys():
            goals[start].append(goal)
            self._joins[start, goal] = None
        if not goals or not self.turns:
            return
        for start, ends in goals.items():
            before = self._predecessors(start)
            for goal in (end for end in ends if before[end] >= 0):
                path = [goal]
                while before[path[-1]] != start:
                    path.append(before[path[-1]])
                self._joins[start, goal] = path[::-1]

    @cached_property
    def _matrix(self) -> Any:
        from scipy.sparse import csr_array  # slow to import, and often not needed

        size = len(self.network.roads)
        rows, columns = np.array(list(self.turns), np.int32).T
        return csr_array((list(self.turns.values()), (rows, columns)), shape=(size, size))

    def _predecessors(self, start: int) -> list[int]:
        """By road, the one before it on the best path from `start`; below 0 if there is none."""
        from scipy.sparse import csgraph

        return csgraph.dijkstra(self._matrix, indices=start, return_predecessors=True)[1].tolist()

    def nearest(self, starts: Sequence[str], goals: Sequence[str]) -> tuple[str, str]:
        """The ids of the pair with the fastest way between them; the first of each, if none has
        a way."""
        from scipy.sparse import csgraph

        number = self.network.road_index
        sources, sinks = (
            [number[id] for id in ids if number.get(id) in self.roads] for ids in (starts, goals)
        )
        if not (sources and sinks and self.turns):
            return starts[0], goals[0]
        if self._reached[0] != starts:
            times, _, origins = csgraph.dijkstra(
                self._matrix, indices=sources, return_predecessors=True, min_only=True
            )
            self._reached = starts, times, origins
        _, times, origins = self._reached
        goal = min(sinks, key=times.__getitem__)
        start = origins[goal] if times[goal] < math.inf else sources[0]
        return self.network.roads[start].id, self.network.roads[goal].id

    def way_round(self, id: str) -> list[str]:
        """The next road on the fastest way from a road back to itself, if there is one."""
        road = self.network.road_index.get(id, -1)
        laps = [(t + self.time(to, road), to) for (of, to), t in self.turns.items() if of == road]
        time, following = min(laps, default=(math.inf, 0))
        return [self.network.roads[following].id] if time < math.inf else []

    def connects(self, start: int, goal: int) -> bool:
        self.search([(start, goal)])
        return (start, goal) in self.turns or self._joins[start, goal] is not None

    def time(self, start: int, goal: int) -> float:
        """Seconds at free flow, from the end of one road to the end of another."""
        if start == goal or not self.connects(start, goal):
            return 0.0 if start == goal else math.inf
        path = [start, *(self._joins.get((start, goal)) or [goal])]
        return sum(self.turns[turn] for turn in pairwise(path))

    def stops(self, route: Route) -> list[int]:
        if not 1 <= len(route.roads) <= limits.ROUTE_ROADS:
            raise ScenarioError(f"expected a route of 1 to {limits.ROUTE_ROADS} roads")
        for id in route.roads:
            if id not in self.network.road_index:
                raise ScenarioError(f"unknown road {id!r} in its route")
            if self.network.road_index[id] not in self.roads:
                raise ScenarioError(f"road {id!r} has no lane for class {self.vehicle_class!r}")
        return [self.network.road_index[id] for id, _ in groupby(route.roads)]

    def path(self, route: Route) -> Path:
        stops = self.stops(route)
        path = stops[:1]
        for gap in pairwise(stops):
            if gap in self.turns:
                path.append(gap[1])
                continue
            self.search([gap])
            if route.kind == "path" or (join := self._joins[gap]) is None:
                start, goal = (self.network.roads[road].id for road in gap)
                raise ScenarioError(
                    f"its route cannot be driven: no {'turn' if route.kind == 'path' else 'way'} "
                    f"from road {start!r} to {goal!r} for class {self.vehicle_class!r}"
                )
            path += join
        stop_legs(self.network, route, path)  # raises if one is off the path
        return tuple(path)


def stop_legs(network: Network, route: Route, path: Sequence[int]) -> list[int]:
    """For each stop, the index of its road in the path. One that lies no further than the last is
    made when the path next comes by, or else at once."""
    legs: list[int] = []
    position = -1.0
    for stop in route.stops:
        road, first = network.road_index.get(stop.road), legs[-1] if legs else 0
        visits = (leg for leg in range(first, len(path)) if path[leg] == road)
        if (leg := next(visits, None)) is None:
            raise ScenarioError(f"its stop on road {stop.road!r} is not on its route, in order")
        legs.append(next(visits, leg) if leg == first and stop.position <= position else leg)
        position = stop.position
    return legs


def find_paths(network: Network, demand: Demand) -> tuple[Paths, dict[int, str]]:
    """The path of each route and class in use, and by flow index what is wrong with any others."""
    users: dict[tuple[int, str], list[int]] = defaultdict(list)
    for index, flow in enumerate(demand.flows):
        for vehicle_class in {demand.drivers[driver].vehicle_class for driver in flow.drivers}:
            for route in flow.routes:
                users[route, vehicle_class].append(index)
    paths: Paths = {}
    faults: dict[int, str] = {}
    for vehicle_class in demand.vehicle_classes:
        graph = RoadGraph(network, vehicle_class)
        routes = [route for route, of_class in users if of_class == vehicle_class]
        graph.search_routes(demand.routes[route] for route in routes)
        for route in routes:
            try:
                paths[route, vehicle_class] = graph.path(demand.routes[route])
            except ScenarioError as error:
                faults.update(dict.fromkeys(users[route, vehicle_class], str(error)))
    for index, flow in enumerate(demand.flows):
        if isinstance(flow.lane, int) and index not in faults:
            if fault := _lane_fault(network, demand, index, flow.lane):
                faults[index] = fault
    return paths, {i: f"flow {demand.flows[i].id!r}: {faults[i]}" for i in sorted(faults)}


def _lane_fault(network: Network, demand: Demand, flow: int, lane: int) -> str | None:
    for route in demand.flows[flow].routes:
        road = network.roads[network.road_index[demand.routes[route].roads[0]]]
        if not 0 <= lane < len(road.lanes):
            return f"road {road.id!r} has no lane {lane}"
        for driver in demand.flows[flow].drivers:
            if not road.lanes[lane].permits(kind := demand.drivers[driver].vehicle_class):
                return f"lane {road.lanes[lane].id!r} is closed to class {kind!r}"
    return None
