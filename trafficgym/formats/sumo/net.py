"""Reads a SUMO net: lanes, connections with their internal lanes, right of way and lights."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

import msgspec
import numpy as np
from numpy.typing import NDArray

from trafficgym.formats.sumo.values import describe, index, invalid, number, text
from trafficgym.formats.sumo.vehicle_types import classes
from trafficgym.scenario import geometry, limits
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.network import Connector, Junction, Lane, Network, Road
from trafficgym.scenario.signals import Signal

ROAD_CLASSES = ("passenger", "bus", "truck")
RULES = {"m": "g", "=": "g", "o": "g", "s": "s", "w": "s"}  # any other state has priority
MINOR_VISIBILITY = 4.5  # m, SUMO's default
MINOR_PENALTY, U_TURN_PENALTY = 1.5, 5.0  # s, the same
Lights = dict[str, Signal | None]  # None: it is off, and its junctions go by right of way


def _goes_dark(light: str | None, signals: Lights) -> bool:
    """Whether a light is off, or has a phase in which nobody has red."""
    if light not in signals:
        return False
    signal = signals[light]
    return signal is None or any(set(state) <= set("Ggs") for state in signal.states)


def _unlit(
    connectors: tuple[Connector, ...], links: list[Element], yields: NDArray[np.bool_]
) -> tuple[Connector, ...]:
    """Without lights, the major road does not give way to the minor one, whose drivers may not
    wait inside the junction. A net's requests allow both, for the change from green to green."""
    major = {link.get("from") for link in links if link.get("state") == "O"}
    is_major = np.array([link.get("from") in major for link in links])
    yields &= ~(yields.T & np.outer(is_major, ~is_major))
    return tuple(
        c if is_on_major or c.inner_link is not None else msgspec.structs.replace(c, wait_inside=0)
        for c, is_on_major in zip(connectors, is_major, strict=True)
    )


def _shape(lane: Element) -> Line:
    try:
        points = [point.split(",")[:2] for point in text(lane, "shape").split()]
        return geometry.polyline(np.array(points, float).reshape(len(points), 2))
    except ValueError:
        raise invalid(lane, "shape", "points such as 0,0 10,0") from None


def _permissions(element: Element) -> dict[str, Any]:
    allow, deny = (classes(element, key) for key in ("allow", "disallow"))
    return {
        "allow": frozenset() if "all" in deny else allow if allow and "all" not in allow else None,
        "deny": deny,
    }


def _lane(element: Element) -> Lane:
    return Lane(
        text(element, "id"),
        _shape(element),
        number(element, "length"),
        number(element, "width", 3.2),
        number(element, "speed"),
        **_permissions(element),
    )


def _penalty(connection: Element | None) -> float:
    """For giving way, at the line or inside the junction."""
    if connection is None or connection.get("tl") or connection.get("state") not in RULES:
        return 0.0
    return U_TURN_PENALTY if connection.get("dir") in ("t", "T") else MINOR_PENALTY


class NetReader:
    """Leaves out lanes and turns, such as sidewalks, that no vehicle of the demand or of a road
    may use."""

    def __init__(self, net: Element, vehicle_classes: Iterable[str]) -> None:
        self.net = net
        self.lanes: dict[tuple[str, int], Lane] = {}  # by edge and index, internal ones too
        self.roads: list[Road] = []
        self.functions = {
            text(edge, "id"): edge.get("function", "normal") for edge in net.findall("edge")
        }
        self.wanted = wanted = {*ROAD_CLASSES, *vehicle_classes}
        for edge in net.findall("edge"):
            id = text(edge, "id")
            lanes = list(enumerate(map(_lane, edge.findall("lane"))))  # SUMO, too, goes by order
            self.lanes.update(((id, i), lane) for i, lane in lanes)
            usable = tuple(lane for _, lane in lanes if any(map(lane.permits, wanted)))
            if self.functions[id] in ("normal", "connector") and usable:
                self.roads.append(Road(id, text(edge, "from"), text(edge, "to"), usable))
        self.circles = {
            id for ring in net.findall("roundabout") for id in ring.get("edges", "").split()
        }
        self.by_id = {lane.id: lane for lane in self.lanes.values()}
        self.end_of = {lane.id: road.end for road in self.roads for lane in road.lanes}
        self.leaving: dict[str, list[Element]] = defaultdict(list)
        for connection in net.findall("connection"):
            self.lane_at(connection, "to")  # raises if there is none
            self.leaving[self.lane_at(connection, "from").id].append(connection)

    def lane_at(self, connection: Element, side: str) -> Lane:
        key = text(connection, side), index(connection, f"{side}Lane")
        if key not in self.lanes:
            raise ScenarioError(
                f"{describe(connection)}: there is no lane {key[1]} on edge {key[0]!r}"
            )
        return self.lanes[key]

    def network(self, signals: Lights) -> Network:
        junctions = tuple(
            self._junction(element, signals)
            for element in self.net.findall("junction")
            if element.get("type") != "internal"
        )
        used = {c.signal for junction in junctions for c in junction.connectors}
        lights = tuple(signal for id in sorted(signals) if id in used and (signal := signals[id]))
        left_hand = self.net.get("lefthand", "").lower() in ("true", "1")
        return Network(tuple(self.roads), junctions, lights, left_hand)

    def _has_request(self, connection: Element) -> bool:
        start, end = (self.functions[connection.attrib[side].strip()] for side in ("from", "to"))
        return end != "walkingarea" and (start != "walkingarea" or end == "crossing")

    def _is_usable(self, connection: Element) -> bool:
        if any(self.lane_at(connection, side).id not in self.end_of for side in ("from", "to")):
            return False
        own = _permissions(connection)
        return bool(
            (self.wanted if own["allow"] is None else self.wanted & own["allow"]) - own["deny"]
        )

    def requested(self, junction: Element) -> list[Element]:
        """Its connections, in the order of its requests."""
        return [
            connection
            for lane in junction.get("incLanes", "").split()
            for connection in self.leaving[lane]
            if self._has_request(connection)
        ]

    def _junction(self, element: Element, signals: Lights) -> Junction:
        links = self.requested(element)
        kept = [i for i, link in enumerate(links) if self._is_usable(link)]
        if len(kept) > limits.CONNECTORS_PER_JUNCTION:
            raise ScenarioError(
                f"{describe(element)}: more than {limits.CONNECTORS_PER_JUNCTION} links"
            )
        requests = {index(request, "index"): request for request in element.findall("request")}
        yields = np.zeros((len(kept), len(kept)), bool)
        if requests and element.get("type") not in ("allway_stop", "zipper"):  # first come, there
            for row, i in enumerate(kept):
                response = text(requests[i], "response")[::-1] if i in requests else ""
                if len(response) < len(links):
                    raise ScenarioError(
                        f"{describe(element)}: request {i} does not cover {len(links)} links"
                    )
                yields[row] = [response[j] == "1" for j in kept]
        connectors = tuple(self._connector(links[i], element, signals) for i in kept)
        if any(_goes_dark(links[i].get("tl"), signals) for i in kept):
            connectors = _unlit(connectors, [links[i] for i in kept], yields)
        return Junction(
            text(element, "id"), number(element, "x"), number(element, "y"), connectors, yields
        )

    def internal_lanes(self, connection: Element) -> list[Lane]:
        chain: list[Lane] = []
        while via := connection.get("via"):
            if via not in self.by_id or self.by_id[via] in chain:
                raise invalid(connection, "via", "an internal lane that leads to the exit")
            chain.append(self.by_id[via])
            if not self.leaving[via]:
                break
            connection = self.leaving[via][0]
        return chain

    def _turn_permissions(self, connection: Element, chain: list[Lane]) -> dict[str, Any]:
        """An older net has them only on the internal lane."""
        if chain and not (connection.get("allow") or connection.get("disallow")):
            return {"allow": chain[0].allow, "deny": chain[0].deny}
        return _permissions(connection)

    def _connector(self, connection: Element, junction: Element, signals: Lights) -> Connector:
        source, target = self.lane_at(connection, "from"), self.lane_at(connection, "to")
        chain = self.internal_lanes(connection)
        if chain:
            shape = geometry.polyline(np.concatenate([lane.shape for lane in chain]))
            length, speed = sum(lane.length for lane in chain), min(lane.speed for lane in chain)
        else:
            shape = geometry.join(source.shape, target.shape)
            length, speed = max(geometry.length(shape), 0.1), min(source.speed, target.speed)
        light = connection.get("tl") or None
        is_rail = junction.get("type", "").startswith("rail")
        has_barrier = junction.get("type") == "rail_crossing" and light is not None
        has_barrier = has_barrier and number(connection, "linkIndex", -1) >= 0
        if (
            has_barrier
            or (is_rail and light not in signals)
            or (light in signals and not signals[light])
        ):
            light = None
        rule = "G" if has_barrier else RULES.get(connection.get("state", "M"), "G")
        inside = self.leaving[chain[0].id][0] if len(chain) > 1 else None
        is_lit_inside = light and inside is not None and inside.get("tl") == light
        is_circulating = connection.get("from") in self.circles
        visibility = number(connection, "visibility", MINOR_VISIBILITY)
        return Connector(
            id=chain[0].id if chain else f"{source.id}>{target.id}",
            source=source.id,
            target=target.id,
            shape=shape,
            length=length,
            speed=speed,
            rule=rule,
            signal=light,
            link=index(connection, "linkIndex") if light else 0,
            wait_inside=chain[0].length if len(chain) > 1 else 0.0,
            keep_clear=not is_circulating and connection.get("keepClear") not in ("0", "false"),
            visibility=visibility,
            inner_link=index(inside, "linkIndex") if inside is not None and is_lit_inside else None,
            has_barrier=has_barrier,
            penalty=_penalty(connection) + _penalty(inside),
            **self._turn_permissions(connection, chain),
        )
