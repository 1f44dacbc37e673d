"""Writes a network as a SUMO net, with its own shapes and right of way."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from trafficgym.formats.sumo.export.elements import element, lines
from trafficgym.formats.sumo.export.names import Names, sumo_id
from trafficgym.formats.sumo.export.people import crossing_elements, crossing_lanes
from trafficgym.formats.sumo.export.programmes import own_programme
from trafficgym.formats.sumo.export.right_of_way import RightOfWay, Table, right_of_way
from trafficgym.scenario import geometry
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.network import Connector, Junction, Road
from trafficgym.scenario.pedestrians import Crosswalk
from trafficgym.scenario.scenario import Scenario

VERSION = "1.20"
MOST_LINKS = 256  # of one junction, in SUMO
STRAIGHT, U_TURN = math.radians(40), math.radians(160)
MERGING = 100.0  # m before a zipper at which SUMO's drivers begin to take turns, at the most
ALIKE = 0.05  # the share by which the lengths of the lanes of an internal edge may differ
Place = tuple[str, int]  # a lane's edge and index
_ORDER = ("location", "edge", "tlLogic", "junction", "connection")


class _InternalLane(NamedTuple):
    edge: str
    number: int
    shape: Line
    length: float

    @property
    def id(self) -> str:
        return f"{self.edge}_{self.number}"


def _bits(row: Table) -> str:
    return "".join("01"[bit] for bit in reversed(row.tolist()))


class NetWriter:
    def __init__(self, scenario: Scenario, names: Names) -> None:
        self.network, self.names = scenario.network, names
        self._signals = {signal.id: signal for signal in self.network.signals}
        self._crosswalks: dict[str, list[Crosswalk]] = defaultdict(list)
        self._entering: dict[str, list[Road]] = defaultdict(list)
        self._leaving: dict[str, list[Road]] = defaultdict(list)
        for crosswalk in scenario.pedestrians.crosswalks:
            self._crosswalks[crosswalk.junction].append(crosswalk)
        for road in self.network.roads:
            self._entering[road.end].append(road)
            self._leaving[road.start].append(road)

    def text(self) -> str:
        network = self.network
        parts = [self._location(), *map(self._edge, network.roads)]
        parts += (own_programme(signal, self.names.walks[signal.id]) for signal in network.signals)
        parts += (part for junction in network.junctions for part in self._junction(junction))
        parts.sort(key=lambda part: (_ORDER.index(part.tag), part.get("type") == "internal"))
        root = element("net", version=VERSION, lefthand=network.left_hand or None)
        return "".join(lines(root, parts))

    def _location(self) -> Element:
        points = np.concatenate([lane.shape for lane in self.network.lanes.values()])
        box = ",".join(f"{value:.2f}" for value in (*points.min(axis=0), *points.max(axis=0)))
        return element(
            "location", netOffset="0,0", convBoundary=box, origBoundary=box, projParameter="!"
        )

    def _edge(self, road: Road) -> Element:
        names = self.names
        lanes = (
            element(
                "lane",
                id=names.lanes[lane.id],
                index=index,
                **names.permissions(lane),
                speed=lane.speed,
                length=names.lengths[lane.id],
                width=lane.width,
                shape=lane.shape,
            )
            for index, lane in enumerate(road.lanes)
        )
        ends = {"from_": sumo_id(road.start), "to": sumo_id(road.end)}
        # duarouter refuses an edge without a priority
        return element("edge", *lanes, id=names.roads[road.id], **ends, priority=-1)

    def _outline(self, junction: Junction) -> Line | None:
        """Through the corners of its lanes, for pictures."""
        corners = [
            lane.shape[end] + side * geometry.right_normals(lane.shape)[end] * lane.width / 2
            for roads, end in ((self._entering, -1), (self._leaving, 0))
            for road in roads[junction.id]
            for lane in (road.lanes[0], road.lanes[-1])
            for side in (-1, 1)
        ]
        if not corners:
            return None
        spokes = corners - np.mean(corners, axis=0)
        return np.array(corners)[np.argsort(np.arctan2(*spokes.T))]

    def _junction(self, junction: Junction) -> Iterator[Element]:
        id, crosswalks = sumo_id(junction.id), self._crosswalks.get(junction.id, [])
        incoming = [lane.id for road in self._entering[junction.id] for lane in road.lanes]
        count = len(junction.connectors)
        if count + len(crosswalks) > MOST_LINKS:
            raise ScenarioError(
                f"junction {junction.id!r} has {count + len(crosswalks)} connectors and "
                f"crosswalks, and SUMO allows {MOST_LINKS}"
            )
        place = {"id": id, "x": junction.x, "y": junction.y, "shape": self._outline(junction)}
        lanes = [self.names.lanes[lane] for lane in incoming]
        if not count and not crosswalks:
            yield element("junction", type="dead_end", **place, incLanes=lanes, intLanes="")
            return
        rules = right_of_way(junction, crosswalks, self._signals)
        # SUMO numbers the links by incoming lane.
        order = sorted(range(count), key=lambda i: incoming.index(junction.connectors[i].source))
        ways = self._ways_across(junction, rules, order)
        on_foot = [crossing_lanes(crosswalk, self.names) for crosswalk in crosswalks]
        crossings = [crossing for _, crossing in on_foot]
        vias = [ways[index][0].id for index in range(count)] + crossings
        yield from self._internal_edges(junction, ways)
        for index, way in ways.items():
            yield from self._connections(junction, index, rules, way)
            if len(way) > 1:
                yield self._waiting_point(junction, index, rules, vias, way[1])
        for link, crosswalk in enumerate(crosswalks, count):
            over = itertools.compress(junction.connectors, rules.foes[link])
            yield from crossing_elements(crosswalk, over, self.names, rules.states[link])
        links = [*order, *range(count, count + len(crosswalks))]
        requests = (
            element(
                "request",
                index=number,
                response=_bits(rules.response[link, links]),
                foes=_bits(rules.foes[link, links]),
                cont=int(len(ways.get(link, ())) > 1),
            )
            for number, link in enumerate(links)
        )
        yield element(
            "junction",
            *requests,
            type=rules.kind,
            **place,
            incLanes=lanes + [lane for before, _ in on_foot for lane in before],
            intLanes=[way[-1].id for way in ways.values()] + crossings,
        )

    def _ways_across(
        self, junction: Junction, rules: RightOfWay, order: list[int]
    ) -> dict[int, list[_InternalLane]]:
        """By connector, its internal lane, or those before and after its waiting point. Lanes that
        run side by side share an edge, on which drivers may change between them."""
        ways, numbers = dict[int, list[_InternalLane]](), itertools.count()
        last: dict[tuple[Place, Place], _InternalLane] = {}
        for index in order:
            c, wait = junction.connectors[index], rules.waits[index]
            edges = (f":{sumo_id(junction.id)}_{number}" for number in numbers)
            if wait:
                drawn = geometry.length(c.shape)
                at = drawn * wait / c.length
                ways[index] = [
                    _InternalLane(next(edges), 0, geometry.cut(c.shape, 0, at), wait),
                    _InternalLane(
                        next(edges), 0, geometry.cut(c.shape, at, drawn), c.length - wait
                    ),
                ]
                continue
            (start, i), (end, j) = self.names.places[c.source], self.names.places[c.target]
            beside = last.pop(((start, i - 1), (end, j - 1)), None)
            if beside and math.isclose(beside.length, c.length, rel_tol=ALIKE):
                ways[index] = [_InternalLane(beside.edge, beside.number + 1, c.shape, c.length)]
            else:
                ways[index] = [_InternalLane(next(edges), 0, c.shape, c.length)]
            last[(start, i), (end, j)] = ways[index][0]
        return ways

    def _internal_edges(
        self, junction: Junction, ways: dict[int, list[_InternalLane]]
    ) -> Iterator[Element]:
        edges = defaultdict(list)
        for index, way in ways.items():
            c = junction.connectors[index]
            width, permissions = self.network.lanes[c.source].width, self.names.permissions(c)
            for lane in way:
                drawn = {"length": lane.length, "width": width, "shape": lane.shape}
                edges[lane.edge].append(
                    element(
                        "lane", id=lane.id, index=lane.number, **permissions, speed=c.speed, **drawn
                    )
                )
        return (element("edge", *own, id=id, function="internal") for id, own in edges.items())

    def _waiting_point(
        self,
        junction: Junction,
        index: int,
        rules: RightOfWay,
        vias: list[str],
        beyond: _InternalLane,
    ) -> Element:
        x, y = beyond.shape[0]
        streams = zip(junction.connectors, rules.response[index], strict=False)
        watched = dict.fromkeys(self.names.lanes[c.source] for c, yields in streams if yields)
        return element(
            "junction",
            id=beyond.id,
            type="internal",
            x=x,
            y=y,
            incLanes=[vias[index], *watched],
            intLanes=[vias[foe] for foe in np.flatnonzero(rules.foes[index])],
        )

    def _direction(self, c: Connector) -> str:
        before, after = self.network.lanes[c.source].shape, self.network.lanes[c.target].shape
        angle = geometry.turn_angle(geometry.heading(*before[-2:]), geometry.heading(*after[:2]))
        if abs(angle) > U_TURN:
            return "tT"[self.network.left_hand]
        return "s" if abs(angle) < STRAIGHT else "l" if angle > 0 else "r"

    def _connections(
        self, junction: Junction, index: int, rules: RightOfWay, way: list[_InternalLane]
    ) -> Iterator[Element]:
        """From a connector's lane, and from each of its internal lanes."""
        c, state, names = junction.connectors[index], rules.states[index], self.names
        light, link = (sumo_id(c.signal), c.link) if c.signal else (None, None)
        if rules.kind == "rail_crossing":
            light, link = sumo_id(junction.id), 0 if c.has_barrier else -1
        sight = min(c.visibility, MERGING) if state == "Z" else c.visibility
        keep_clear = None if c.keep_clear else False
        steps: list[dict[str, object]] = [
            {"tl": light, "linkIndex": link, "state": state}
            | {"visibility": sight, "keepClear": keep_clear}
        ]
        if len(way) > 1:
            inner = {} if c.inner_link is None else {"tl": light, "linkIndex": c.inner_link}
            steps.append({**inner, "state": "m", "visibility": sight})
        starts = [names.places[c.source], *((lane.edge, lane.number) for lane in way)]
        vias = [*(lane.id for lane in way), None]
        to, to_lane = names.places[c.target]
        steps.append({"state": "M"})
        for (start, number), via, more in zip(starts, vias, steps, strict=True):
            ends = {"from_": start, "to": to, "fromLane": number, "toLane": to_lane}
            yield element("connection", **ends, via=via, dir=self._direction(c), **more)
