"""Trips between districts or junctions: they take the fastest way from any road of the one to any
road of the other."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.values import describe, finite, invalid, text
from trafficgym.scenario.demand import Route, Stop
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Network
from trafficgym.scenario.paths import RoadGraph

Roads = tuple[str, ...]
ROUND: Roads = ()  # as a place: whichever road soonest leads back to the last


class OpenRoute(NamedTuple):
    """A trip for which one road of each place is still to be chosen."""

    places: tuple[Roads, ...]
    vehicle_classes: frozenset[str]
    stops: tuple[Stop, ...]


class Districts:
    def __init__(self, net: Element) -> None:
        self._roads: dict[str, dict[str, Roads]] = {"fromTaz": {}, "toTaz": {}}
        for side in ("from", "to"):
            by_junction = defaultdict(list)
            for edge in net.iterfind(f"edge[@{side}]"):
                by_junction[edge.attrib[side]].append(text(edge, "id"))
            self._roads[f"{side}Junction"] = {id: tuple(r) for id, r in by_junction.items()}
            self._roads[f"{side}Taz"] |= self._roads[f"{side}Junction"]  # as with --junction-taz
        for district in net.findall("taz"):
            self.add(district)

    def add(self, district: Element) -> None:
        both = district.get("edges", "").split()
        for side, tag in (("fromTaz", "tazSource"), ("toTaz", "tazSink")):
            own = [text(child, "id") for child in district.findall(tag)]
            self._roads[side][text(district, "id")] = (*both, *own)

    def roads(self, trip: Element, side: str) -> Roads:
        """Where a trip may start (`side` is "from") or end ("to")."""
        if side in trip.attrib:
            return (text(trip, side),)
        for name in (f"{side}Taz", f"{side}Junction"):
            if name in trip.attrib:
                if not (roads := self._roads[name].get(text(trip, name))):
                    raise invalid(trip, name, f"the id of a district or junction to drive {side}")
                return roads
        return ()

    def route(
        self, trip: Element, stops: tuple[Stop, ...], classes: frozenset[str]
    ) -> Route | OpenRoute:
        via = self._via(trip) or [(stop.road,) for stop in stops]
        starts, goals = self.roads(trip, "from"), self.roads(trip, "to")
        if not via and not (starts and goals):
            raise ScenarioError(
                f"{describe(trip)}: expected a route, or from and to edges, junctions or districts"
            )
        places = [starts or via[0], *via, goals or via[-1]]
        if not trip.attrib.keys() & {"via", "viaJunctions"}:
            places = _with_laps(places, trip, stops)
        if all(len(roads) == 1 for roads in places):
            return _trip([roads[0] for roads in places], stops)
        return OpenRoute(tuple(places), classes, stops)

    def _via(self, trip: Element) -> list[Roads]:
        junctions, leading_to = trip.get("viaJunctions", "").split(), self._roads["toJunction"]
        if not leading_to.keys() >= set(junctions):
            raise invalid(trip, "viaJunctions", "the ids of junctions")
        return [(id,) for id in trip.get("via", "").split()] or [leading_to[id] for id in junctions]


def _with_laps(places: list[Roads], trip: Element, stops: tuple[Stop, ...]) -> list[Roads]:
    """To reach a point behind it on the same road, a vehicle has to go round."""
    start, end = (finite(trip.get(name, "")) for name in ("departPos", "arrivalPos"))
    positions = [start or 0.0, *(stop.position for stop in stops)]
    positions.append(math.inf if end is None or end < 0 else end)
    found = places[:1]
    for (here, at), (there, goal) in pairwise(zip(places, positions, strict=True)):
        found += [ROUND, there] if here == there and len(here) == 1 and goal < at else [there]
    return found


def _trip(roads: Sequence[str], stops: tuple[Stop, ...]) -> Route:
    return Route(tuple(roads), "waypoints" if len(roads) > 2 else "trip", stops)


def choose_roads(routes: Sequence[Route | OpenRoute], network: Network) -> tuple[Route, ...]:
    """Where there is no way, any roads will do: the trip is then reported as usual."""
    graphs: dict[frozenset[str], RoadGraph] = {}

    def chosen(route: OpenRoute) -> Route:
        if route.vehicle_classes not in graphs:
            graphs[route.vehicle_classes] = RoadGraph(network, *sorted(route.vehicle_classes))
        graph, (starts, *others) = graphs[route.vehicle_classes], route.places
        roads = [starts[0] if len(starts) == 1 else graph.nearest(starts, others[0])[0]]
        for goals in others:
            if goals == ROUND:
                roads += graph.way_round(roads[-1])
            else:
                roads.append(goals[0] if len(goals) == 1 else graph.nearest((roads[-1],), goals)[1])
        return _trip(roads, route.stops)

    by_origin = sorted((r for r in routes if isinstance(r, OpenRoute)), key=lambda r: r.places)
    closed = {route: chosen(route) for route in by_origin}
    return tuple(route if isinstance(route, Route) else closed[route] for route in routes)
