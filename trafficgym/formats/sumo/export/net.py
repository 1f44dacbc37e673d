"""Writes a network as a SUMO net, with its own shapes and right of way."""

import math
from collections import defaultdict
from collections.abc import Iterator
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
_ORDER = ("location", "edge", "tlLogic", "junction", "connection")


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
        parts += (
            own_programme(signal, self._crosswalks_of(signal.id)) for signal in network.signals
        )
        parts += (part for junction in network.junctions for part in self._junction(junction))
        parts.sort(key=lambda part: (_ORDER.index(part.tag), part.get("type") == "internal"))
        root = element("net", version=VERSION, lefthand=network.left_hand or None)
        return "".join(lines(root, parts))

    def _crosswalks_of(self, signal: str) -> set[int]:
        return {c.link for own in self._crosswalks.values() for c in own if c.signal == signal}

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
        return element("edge", *lanes, id=names.roads[road.id], **ends)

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
        first = {index: f":{id}_{number}" for number, index in enumerate(order)}
        waiting = [index for index in order if rules.waits[index]]
        second = {index: f":{id}_{number}" for number, index in enumerate(waiting, count)}
        on_foot = [crossing_lanes(crosswalk, self.names) for crosswalk in crosswalks]
        crossings = [crossing for _, crossing in on_foot]
        vias = [f"{first[index]}_0" for index in range(count)] + crossings
        for index in order:
            edges = [first[index], *([second[index]] if index in second else [])]
            yield from self._link(junction, index, rules, edges)
            if index in second:
                yield self._waiting_point(junction, index, rules, vias, second[index])
        for crosswalk, state in zip(crosswalks, rules.states[count:], strict=True):
            yield from crossing_elements(crosswalk, self.names, state)
        links = [*order, *range(count, count + len(crosswalks))]
        requests = (
            element(
                "request",
                index=number,
                response=_bits(rules.response[link, links]),
                foes=_bits(rules.foes[link, links]),
                cont=int(link in second),
            )
            for number, link in enumerate(links)
        )
        yield element(
            "junction",
            *requests,
            type=rules.kind,
            **place,
            incLanes=lanes + [lane for before, _ in on_foot for lane in before],
            intLanes=[f"{second.get(index, first[index])}_0" for index in order] + crossings,
        )

    def _pieces(self, c: Connector, wait: float) -> list[tuple[Line, float]]:
        """The shapes and lengths of its internal lanes."""
        if not wait:
            return [(c.shape, c.length)]
        drawn = geometry.length(c.shape)
        at = drawn * wait / c.length
        before, after = geometry.cut(c.shape, 0, at), geometry.cut(c.shape, at, drawn)
        return [(before, wait), (after, c.length - wait)]

    def _waiting_point(
        self, junction: Junction, index: int, rules: RightOfWay, vias: list[str], edge: str
    ) -> Element:
        x, y = self._pieces(junction.connectors[index], rules.waits[index])[0][0][-1]
        streams = zip(junction.connectors, rules.response[index], strict=False)
        watched = dict.fromkeys(self.names.lanes[c.source] for c, yields in streams if yields)
        return element(
            "junction",
            id=f"{edge}_0",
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

    def _link(
        self, junction: Junction, index: int, rules: RightOfWay, edges: list[str]
    ) -> Iterator[Element]:
        """A connector's internal edges, and the connections that lead through them."""
        c, state, names = junction.connectors[index], rules.states[index], self.names
        width, permissions = self.network.lanes[c.source].width, names.permissions(c)
        for edge, (shape, length) in zip(edges, self._pieces(c, rules.waits[index]), strict=True):
            drawn = {"speed": c.speed, "length": length, "width": width, "shape": shape}
            lane = element("lane", id=f"{edge}_0", index=0, **permissions, **drawn)
            yield element("edge", lane, id=edge, function="internal")
        light, link = (sumo_id(c.signal), c.link) if c.signal else (None, None)
        if rules.kind == "rail_crossing":
            light, link = sumo_id(junction.id), 0 if c.has_barrier else -1
        sight = min(c.visibility, MERGING) if state == "Z" else c.visibility
        keep_clear = None if c.keep_clear else False
        steps: list[dict[str, object]] = [
            {"tl": light, "linkIndex": link, "state": state}
            | {"visibility": sight, "keepClear": keep_clear}
        ]
        if len(edges) > 1:
            inner = {} if c.inner_link is None else {"tl": light, "linkIndex": c.inner_link}
            steps.append({**inner, "state": "m", "visibility": sight})
        starts = [names.places[c.source], *((edge, 0) for edge in edges)]
        vias = [*(f"{edge}_0" for edge in edges), None]
        to, to_lane = names.places[c.target]
        steps.append({"state": "M"})
        for (start, number), via, more in zip(starts, vias, steps, strict=True):
            ends = {"from_": start, "to": to, "fromLane": number, "toLane": to_lane}
            yield element("connection", **ends, via=via, dir=self._direction(c), **more)
