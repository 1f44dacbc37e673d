"""Reads a CityFlow roadnet."""

import math
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from trafficgym.formats.files import read_json
from trafficgym.scenario import geometry, limits
from trafficgym.scenario.errors import ScenarioError, located, raise_any
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.network import Connector, Junction, Lane, Network, Road
from trafficgym.scenario.signals import Phase, Signal, greens_of

TURN_SPEED = 8.3333  # m/s, CityFlow's constant
RANK = {"go_straight": 3, "turn_left": 2, "turn_right": 1}
LONGEST_TRANSITION = 5.0  # s
MISS = 0.5  # m: a link whose points miss the lane ends by more is drawn again


class Point(Struct, gc=False):
    x: float
    y: float


class _Lane(Struct, rename="camel"):
    width: float
    max_speed: float


class _Road(Struct, rename="camel"):
    id: str
    start_intersection: str
    end_intersection: str
    points: list[Point]
    lanes: list[_Lane]


class _LaneLink(Struct, rename="camel", gc=False):
    start_lane_index: int
    end_lane_index: int
    points: list[Point] = []


class _RoadLink(Struct, rename="camel"):
    type: Literal["go_straight", "turn_left", "turn_right"]
    start_road: str
    end_road: str
    lane_links: list[_LaneLink]


class _Phase(Struct, rename="camel"):
    time: float
    available_road_links: list[int]


class _Light(Struct):
    lightphases: list[_Phase] = []


class _Intersection(Struct, rename="camel"):
    id: str
    point: Point
    virtual: bool
    width: float = 0.0
    roads: list[str] = []
    road_links: list[_RoadLink] = []
    traffic_light: _Light | None = None


class Roadnet(Struct):
    intersections: list[_Intersection]
    roads: list[_Road]


def read_roadnet(path: Path) -> Network:
    roadnet = read_json(path, Roadnet)
    with located(path), np.errstate(all="ignore"):
        widths = {j.id: 0.0 if j.virtual else j.width for j in roadnet.intersections}
        roads = tuple(_road(road, widths) for road in roadnet.roads)
        by_id = {road.id: road for road in roads}
        junctions, signals = [], []
        for source in roadnet.intersections:
            with located(f"intersection {source.id!r}"):
                signal = None if source.virtual else _signal(source)
                junctions.append(_junction(source, by_id, signal))
                signals += [signal] if signal else []
        network = Network(roads, tuple(junctions), tuple(signals))
        raise_any(network.problems)
    return network


def _line(points: list[Point]) -> Line:
    return np.array([value for p in points for value in (p.x, p.y)]).reshape(-1, 2)


def _road(road: _Road, widths: dict[str, float]) -> Road:
    if len(road.points) < 2:
        raise ScenarioError(f"road {road.id!r}: expected at least 2 points")
    edge = geometry.polyline(_line(road.points))
    for end, next_to, junction in (
        (0, 1, road.start_intersection),
        (-1, -2, road.end_intersection),
    ):
        edge[end] += geometry.direction(edge[end], edge[next_to]) * widths.get(junction, 0.0)
    normals, offset, lanes = geometry.right_normals(edge), 0.0, []
    for index, lane in enumerate(road.lanes):
        shape = edge + normals * (offset + lane.width / 2)
        offset += lane.width
        length = max(geometry.length(shape), 0.1)
        lanes.append(Lane(f"{road.id}_{index}", shape, length, lane.width, lane.max_speed))
    return Road(road.id, road.start_intersection, road.end_intersection, tuple(lanes[::-1]))


def _lane(roads: dict[str, Road], road: str, index: int) -> Lane:
    if road not in roads:
        raise ScenarioError(f"a roadLink names the unknown road {road!r}")
    lanes = roads[road].lanes
    if not 0 <= index < len(lanes):
        raise ScenarioError(
            f"a laneLink names lane {index} of road {road!r}, which has {len(lanes)}"
        )
    return lanes[-1 - index]  # CityFlow counts from the centre


def _shape(points: list[Point], source: Lane, target: Lane) -> Line:
    if len(points) >= 2:
        start = math.dist((points[0].x, points[0].y), source.shape[-1].tolist())
        end = math.dist((points[-1].x, points[-1].y), target.shape[0].tolist())
        if start <= MISS and end <= MISS:
            return _line(points)
    return geometry.join(source.shape, target.shape)


def _junction(source: _Intersection, roads: dict[str, Road], signal: Signal | None) -> Junction:
    connectors: dict[str, Connector] = {}
    ranks = []
    for link, movement in enumerate([] if source.virtual else source.road_links):
        for path in movement.lane_links:
            start = _lane(roads, movement.start_road, path.start_lane_index)
            end = _lane(roads, movement.end_road, path.end_lane_index)
            id = f"{start.id}_TO_{end.id}"
            if id in connectors:
                continue
            shape = _shape(path.points, start, end)
            speed = max(start.speed, end.speed)  # in CityFlow a link has no limit of its own
            speed = speed if movement.type == "go_straight" else min(speed, TURN_SPEED)
            length = max(geometry.length(shape), 0.05)
            light = signal.id if signal else None
            connectors[id] = Connector(id, start.id, end.id, shape, length, speed, "g", light, link)
            ranks.append(RANK[movement.type])
    if len(ranks) > limits.CONNECTORS_PER_JUNCTION:
        raise ScenarioError(
            f"{len(ranks)} laneLinks, the limit is {limits.CONNECTORS_PER_JUNCTION}"
        )
    yields = np.less.outer(ranks, ranks)
    return Junction(source.id, source.point.x, source.point.y, tuple(connectors.values()), yields)


def _signal(source: _Intersection) -> Signal | None:
    """None where every movement is always open."""
    steps = source.traffic_light.lightphases if source.traffic_light else []
    links = range(len(source.road_links))
    opened = [set(step.available_road_links) for step in steps]
    for index, movements in enumerate(opened):
        if unknown := movements - set(links):
            raise ScenarioError(f"phase {index} opens roadLink {min(unknown)}, of {len(links)}")
    if all(len(movements) == len(links) for movements in opened):
        return None
    phases = tuple(
        Phase(step.time, "".join("g" if link in movements else "r" for link in links))
        for step, movements in zip(steps, opened, strict=True)
    )
    always = set.intersection(*opened)
    is_green = [movements > always or len(steps) == 1 for movements in opened]
    if any(
        green and step.time > LONGEST_TRANSITION
        for green, step in zip(is_green, steps, strict=True)
    ):
        # In files made from SUMO nets, short phases that open nothing new are the yellows.
        for index, step in enumerate(steps):
            is_repeat = len(steps) > 1 and opened[index] <= opened[index - 1]
            is_green[index] &= not (step.time <= LONGEST_TRANSITION and is_repeat)
    if not any(is_green):
        is_green[0] = True
    clearance = is_green.index(False) if is_green.count(False) == 1 else None
    return Signal(source.id, phases, greens_of(phases, is_green), clearance=clearance)
