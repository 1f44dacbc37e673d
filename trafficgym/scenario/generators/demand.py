"""Demand for any network: random trips, origin-destination pairs and turning counts.

They give routes with shares or rates, as `Builder.flow` takes them.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from trafficgym.scenario import geometry
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Network
from trafficgym.scenario.paths import RoadGraph

Rates = dict[tuple[str, ...], float]
MOST_ORIGINS, GOALS_EACH = 300, 25  # a large network gets a fixed sample of its pairs
INSIDE = 0.2  # the share of trip ends that are not on the edge of the map
FINEST = 2e-4  # of a source's vehicles: a smaller stream is not split again
LONGEST_WALK = 500  # roads


def _onward(graph: RoadGraph) -> dict[int, list[int]]:
    """The turns from each road, U-turns aside."""
    roads, onward = graph.network.roads, defaultdict(list)
    for start, goal in sorted(graph.turns):
        before, after = roads[start].lanes[0].shape, roads[goal].lanes[0].shape
        angle = geometry.turn_angle(geometry.heading(*before[-2:]), geometry.heading(*after[:2]))
        if abs(angle) < 0.9 * math.pi:
            onward[start].append(goal)
    return onward


def random_trips(network: Network) -> Rates:
    """Most trips cross the map from edge to edge, favouring wide and fast roads."""
    graph = RoadGraph(network, "passenger")
    onward, rng = _onward(graph), np.random.default_rng(0)
    usable = np.array(sorted(graph.roads), int)
    sizes = np.array([sum(lane.speed for lane in network.roads[road].lanes) for road in usable])
    lengths = np.array([network.roads[road].lanes[0].length for road in usable])

    def weights(is_inside: np.ndarray) -> np.ndarray:
        inside, edge = sizes * lengths * is_inside * (lengths > 25), sizes * ~is_inside
        return INSIDE * inside / (inside.sum() or 1) + (1 - INSIDE) * edge / (edge.sum() or 1)

    def sample(shares: np.ndarray, most: int) -> dict[int, float]:
        if np.count_nonzero(shares) > most:
            shares = rng.multinomial(most, shares / shares.sum()) * shares.sum() / most
        return {int(usable[i]): float(shares[i]) for i in np.flatnonzero(shares)}

    origins = sample(
        weights(np.isin(usable, [goal for goals in onward.values() for goal in goals])),
        MOST_ORIGINS,
    )
    ends = weights(np.isin(usable, list(onward)))
    pairs = {(o, g): a * b for o, a in origins.items() for g, b in sample(ends, GOALS_EACH).items()}
    graph.search(pairs)
    roads = network.roads
    found: Rates = {
        (roads[o].id, roads[g].id): share
        for (o, g), share in pairs.items()
        if o != g and roads[o].start != roads[g].end and graph.connects(o, g)
    }
    if not found:
        raise ScenarioError("no road leads to another, so there can be no random trips")
    return found


def between(
    network: Network, pairs: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], tuple[str, str]]:
    """The first and last road for each origin and destination, which are roads or junctions."""
    graph = RoadGraph(network, "passenger")
    leaving, entering = defaultdict(list), defaultdict(list)
    for road in sorted(graph.roads):
        leaving[network.roads[road].start].append(road)
        entering[network.roads[road].end].append(road)

    def roads_at(id: str, by_junction: dict[str, list[int]]) -> list[int]:
        if id not in network.road_index and id not in leaving and id not in entering:
            raise ScenarioError(f"{id!r} is neither a road nor a junction")
        return [network.road_index[id]] if id in network.road_index else by_junction.get(id, [])

    options = {
        (o, d): [(a, b) for a in roads_at(o, leaving) for b in roads_at(d, entering)]
        for o, d in pairs
    }
    graph.search(gap for gaps in options.values() for gap in gaps)
    chosen = {}
    for (origin, destination), gaps in options.items():
        first, last = min(gaps, key=lambda gap: graph.time(*gap), default=(-1, -1))
        if not gaps or graph.time(first, last) == math.inf:
            raise ScenarioError(f"there is no way from {origin!r} to {destination!r}")
        chosen[origin, destination] = network.roads[first].id, network.roads[last].id
    return chosen


def from_turning_counts(network: Network, counts: Mapping[tuple[str, str], float]) -> Rates:
    """Routes that make each turn as often as it was counted. Where the counts into and out of a
    road differ, trips begin or end on it."""
    graph, number = RoadGraph(network, "passenger"), network.road_index
    turns: dict[int, dict[int, float]] = defaultdict(dict)
    after = {before: road for road, before in network.only_way_into.items()}
    lead_in: dict[int, tuple[int, ...]] = {}  # a count may name a road before its turn pockets
    for (start, end), count in counts.items():
        way = [start]
        while (number.get(way[-1]), number.get(end)) not in graph.turns:
            if after.get(way[-1], start) == start:
                raise ScenarioError(f"there is no turn from road {start!r} to road {end!r}")
            way.append(after[way[-1]])
        if count:
            road = number[way[-1]]
            turns[road][number[end]] = turns[road].get(number[end], 0.0) + count
            lead_in[road] = max(lead_in.get(road, ()), tuple(number[id] for id in way), key=len)
    onward = _onward(graph)

    def run_on(road: int) -> tuple[int, ...]:
        """A road and, while there is no choice and no count, those after it."""
        roads = [road]
        while (
            roads[-1] not in turns
            and len(onward[roads[-1]]) == 1
            and onward[roads[-1]][0] not in roads
        ):
            roads += onward[roads[-1]]
        return tuple(roads)

    arriving: dict[int, float] = defaultdict(float)
    for goals in turns.values():
        for goal, count in goals.items():
            arriving[run_on(goal)[-1]] += count
    rates: Rates = defaultdict(float)
    owed: dict[tuple[int, int], float] = defaultdict(float)
    for source in list(turns):
        total = sum(turns[source].values()) - arriving[source]
        streams: list[tuple[tuple[int, ...], float]] = (
            [(lead_in[source], total)] if total > 0 else []
        )
        while streams:
            path, rate = streams.pop()
            goals = turns.get(path[-1], {}) if len(path) < LONGEST_WALK else {}
            through = max(sum(goals.values()), arriving[path[-1]], 1e-9)
            shares = {goal: count / through for goal, count in goals.items()}
            shares[-1] = 1 - sum(shares.values())  # these end here
            if rate < FINEST * total:  # it goes whole to the turn that small streams owe most
                for goal, share in shares.items():
                    owed[path[-1], goal] += rate * share
                shares = {max(shares, key=lambda goal: owed[path[-1], goal]): 1.0}
                owed[path[-1], next(iter(shares))] -= rate
            for goal, share in shares.items():
                if goal >= 0:
                    streams.append((path + run_on(goal), rate * share))
                elif share > 1e-9:
                    rates[tuple(network.roads[road].id for road in path)] += rate * share
    if not rates:
        raise ScenarioError("the counts are all zero, or only go round in circles")
    return dict(rates)
