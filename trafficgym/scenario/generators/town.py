"""Irregular towns from a seed: junctions of three to six arms, tiny roads, lane drops, and every
kind of right of way. They train the general policy and feed the soak."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from trafficgym.scenario import geometry
from trafficgym.scenario.generators.builder import Builder
from trafficgym.scenario.generators.compass import Movements
from trafficgym.scenario.generators.pockets import sections_of
from trafficgym.scenario.paths import RoadGraph
from trafficgym.scenario.scenario import Scenario

NARROWEST = math.radians(50)  # between two arms
UNSIGNALLED = ("priority", "right-before-left", "stop", "all-way-stop")
LANE_RATE = 160.0  # vehicles an hour for each lane of an entry, about
Point = tuple[float, float]


class _Plan:
    """Junctions and the streets between them."""

    def __init__(self, rng: np.random.Generator) -> None:
        rows, columns = rng.integers(1, 4, 2)
        spacing = rng.uniform(150, 380)
        cells = [(x, y) for x in range(columns) for y in range(rows)]
        self.points: list[Point] = [
            tuple(spacing * (cell + rng.uniform(-0.15, 0.15, 2))) for cell in cells
        ]
        self.inner = len(cells)
        self.streets: list[tuple[int, int]] = []
        pairs = [
            (math.dist(cells[a], cells[b]), a, b) for a, b in combinations(range(len(cells)), 2)
        ]
        for apart, a, b in sorted(pairs):
            is_rising = cells[b][1] > cells[a][1]  # one diagonal only, so that none cross
            if apart == 1 or (apart < 1.5 and is_rising and rng.random() < 0.3):
                self._join(a, self.points[b], b)
        centre = np.mean(self.points, axis=0)
        for a in range(self.inner):
            wanted = rng.choice([3, 4, 4, 4, 4, 5, 6])
            start = rng.uniform(0, math.tau)
            for step in rng.permutation(24) if self.inner > 1 else range(wanted):
                angle = start + step * math.tau / (24 if self.inner > 1 else wanted)
                end = np.add(
                    self.points[a], 0.45 * spacing * np.array([math.cos(angle), math.sin(angle)])
                )
                is_outward = math.dist(end, centre) > math.dist(self.points[a], centre)
                if len(self.headings(a)) < wanted and is_outward:
                    self._join(a, tuple(end), None)

    def headings(self, a: int) -> list[float]:
        ends = [q if p == a else p for p, q in self.streets if a in (p, q)]
        return [geometry.heading(self.points[a], self.points[end]) for end in ends]

    def _fits(self, a: int, point: Point) -> bool:
        heading = geometry.heading(self.points[a], point)
        return all(
            abs(geometry.turn_angle(heading, other)) > NARROWEST for other in self.headings(a)
        )

    def _join(self, a: int, point: Point, b: int | None) -> None:
        if self._fits(a, point) and (b is None or self._fits(b, self.points[a])):
            self.streets.append((a, len(self.points) if b is None else b))
            self.points += [point] if b is None else []


def town(
    seed: int,
    signalled: float = 0.8,
    split: bool = False,
    pockets: float = 0.0,
    people: bool = False,
) -> Scenario:
    """`signalled` is the share of junctions with a light; the first always has one. With
    `split`, phases overlap: each arm has its own, besides the one that it shares. `pockets` is the
    share of roads into a signal that get a turn pocket, where one fits. With `people`, it has
    crosswalks of every kind, and bus lines of which some have priority."""
    rng = np.random.default_rng([seed, 7])
    plan = _Plan(rng)
    builder = Builder(f"town-{seed}", left_hand=bool(rng.random() < 0.15))
    for index, point in enumerate(plan.points[: plan.inner]):
        builder.junction(
            f"J{index}",
            *point,
            control="signal"
            if index == 0 or rng.random() < signalled
            else str(rng.choice(UNSIGNALLED)),
            turns_across=str(rng.choice(["split"] * 2 if split else ["protected", "permissive"])),
            offset=rng.uniform(0, 60),
        )
    entries, exits = {}, []
    for a, b in plan.streets:
        lanes = int(rng.choice([1, 2, 2, 3]))
        style: dict[str, Any] = {
            "speed": rng.choice([8.33, 11.11, 13.89, 13.89, 16.67]),
            "priority": lanes,
        }
        if b < plan.inner:
            _street(builder, rng, f"J{a}", f"J{b}", plan.points[a], plan.points[b], lanes, style)
            continue
        far = np.add(
            plan.points[b], np.subtract(plan.points[b], plan.points[a]) * (plan.inner == 1)
        )
        builder.junction(f"E{b}", *far)
        outer = _street(builder, rng, f"J{a}", f"E{b}", plan.points[a], tuple(far), lanes, style)
        entries[f"E{b}-{outer}"] = lanes
        exits.append(f"{outer}-E{b}")
    if pockets:
        _add_pockets(builder, np.random.default_rng([seed, 8]), pockets)
    if people:
        _add_crosswalks(builder, np.random.default_rng([seed, 9]))
    _add_demand(builder, rng, entries, exits)
    if people:
        _add_lines(builder, np.random.default_rng([seed, 10]))
    return builder.build(reroute_share=0.1)


def _street(
    builder: Builder,
    rng: np.random.Generator,
    a: str,
    b: str,
    start: Point,
    end: Point,
    lanes: int,
    style: dict[str, Any],
) -> str:
    """Some streets change their number of lanes half way, around a tiny road. Returns the
    junction next to `b`."""
    length = math.dist(start, end)
    if rng.random() > 0.3 or length < 110:
        builder.road(a, b, lanes=lanes, two_way=True, **style)
        return a
    near, far = f"{a}{b}a", f"{a}{b}b"
    for name, distance in ((near, length / 2), (far, length / 2 + 4.3 + rng.choice([0, 2, 6]))):
        point = np.add(start, np.subtract(end, start) * distance / length)
        builder.junction(name, *point, control=str(rng.choice(["priority", "zipper"])))
    builder.road(a, near, lanes=lanes, two_way=True, **style).road(
        near, far, lanes=lanes, two_way=True, **style
    )
    builder.road(far, b, lanes=max(1, lanes + int(rng.choice([-1, 1]))), two_way=True, **style)
    return far


def _add_pockets(builder: Builder, rng: np.random.Generator, share: float) -> None:
    network, pockets = builder.network, dict[str, dict[str, int]]()
    for junction in (j for j in network.junctions if any(c.signal for c in j.connectors)):
        for movement in Movements(network, junction.connectors).all:
            room = network.roads[network.road_index[movement.source]].lanes[0].length - 50
            if movement.turn in "LR" and room > 20 and rng.random() < share:
                hand = "left" if movement.turn == "L" else "right"
                pockets.setdefault(movement.source, {})[hand] = round(
                    rng.uniform(15, min(room, 90))
                )
    roads, builder.roads = [each for road in builder.roads for each in road.directions()], []
    for road in roads:
        style = {"lanes": road.lanes, "speed": road.speed, "priority": road.priority}
        builder.road(road.start, road.end, pockets=pockets.get(road.name, {}), **style)


def _add_crosswalks(builder: Builder, rng: np.random.Generator) -> None:
    """Over most arms of the junctions, and over some streets where their lanes change."""
    for junction in builder.junctions:
        arms = dict.fromkeys(
            road.end if road.start == junction.id else road.start
            for road in builder.roads
            if junction.id in (road.start, road.end)
        )
        is_mid_block = junction.id[-1] in "ab"
        for arm in list(arms)[: 1 if is_mid_block else None] * (len(arms) > 1):
            if rng.random() < (0.3 if is_mid_block else 0.7):
                control = (
                    "signal" if junction.control == "signal" else rng.choice(["zebra", "plain"])
                )
                width = 2.0 if is_mid_block else rng.uniform(2, 5)
                options = {"control": str(control), "width": width, "speed": rng.uniform(0.9, 1.8)}
                builder.crosswalk(junction.id, rng.uniform(10, 250), arm=arm, **options)


def _add_lines(builder: Builder, rng: np.random.Generator) -> None:
    """Each takes a route of the traffic, and stops on its first road and on its last."""
    network, routes = builder.network, builder.demand.routes
    for number, index in enumerate(rng.permutation(len(routes))[:3]):
        roads, stops = routes[index].roads, [f"first{number}", f"last{number}"]
        for id, road in zip(stops, roads, strict=True):
            length = sum(part.lanes[0].length for part in sections_of(network, road))
            options = {"dwell": rng.uniform(0, 40), "bay": bool(rng.random() < 0.5)}
            builder.stop(id, road, length * rng.uniform(0.05, 1), **options)
        timetable: dict[str, Any] = {
            "headway": rng.uniform(60, 300),
            "times": {stops[1]: rng.uniform(0, 120)},
        }
        builder.line(f"line{number}", roads, stops=stops, priority=bool(number), **timetable)


def _add_demand(
    builder: Builder, rng: np.random.Generator, entries: dict[str, int], exits: list[str]
) -> None:
    network = builder.network
    graph, number = RoadGraph(network, "passenger"), network.road_index
    graph.search((number[entry], number[exit]) for entry in entries for exit in exits)
    level = LANE_RATE * rng.uniform(0.5, 1.2) * min(1, (4 / len(entries)) ** 0.5)
    for (entry, lanes), own_exit in zip(entries.items(), exits, strict=True):
        reachable = [e for e in exits if e != own_exit and graph.connects(number[entry], number[e])]
        weights = rng.dirichlet(np.ones(len(reachable))) * [
            len(network.roads[number[e]].lanes) for e in reachable
        ]
        if reachable:
            routes = {
                (entry, exit): weight for exit, weight in zip(reachable, weights, strict=True)
            }
            builder.flow(routes, level * lanes * rng.uniform(0.3, 1.6), id=entry)
