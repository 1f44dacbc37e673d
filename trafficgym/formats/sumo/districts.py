"""Trips between districts or junctions: they take the fastest way from any road of the one to any
road of the other."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.values import describe, invalid, text
from trafficgym.scenario.demand import Route, Stop
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Network
from trafficgym.scenario.paths import RoadGraph

Roads = tuple[str, ...]


class OpenRoute(NamedTuple):
    """A trip whose first and last roads are still to be chosen."""

    starts: Roads
    via: Roads
    goals: Roads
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
        via = tuple(trip.get("via", "").split() or (stop.road for stop in stops))
        starts, goals = self.roads(trip, "from") or via[:1], self.roads(trip, "to") or via[-1:]
        if not starts or not goals:
            raise ScenarioError(
                f"{describe(trip)}: expected a route, or from and to edges, junctions or districts"
            )
        if len(starts) == len(goals) == 1:
            return _trip(starts[0], via, goals[0], stops)
        return OpenRoute(starts, via, goals, classes, stops)


def _trip(start: str, via: Roads, goal: str, stops: tuple[Stop, ...]) -> Route:
    return Route((start, *via, goal), "waypoints" if via else "trip", stops)


def choose_ends(routes: Sequence[Route | OpenRoute], network: Network) -> tuple[Route, ...]:
    """Where there is no way, any two roads will do: the trip is then reported as usual."""
    graphs: dict[frozenset[str], RoadGraph] = {}

    def chosen(route: OpenRoute) -> Route:
        if route.vehicle_classes not in graphs:
            graphs[route.vehicle_classes] = RoadGraph(network, *sorted(route.vehicle_classes))
        nearest = graphs[route.vehicle_classes].nearest
        start, goal = nearest(route.starts, route.via[:1] or route.goals)
        return _trip(
            start,
            route.via,
            nearest(route.via[-1:], route.goals)[1] if route.via else goal,
            route.stops,
        )

    by_origin = sorted((r for r in routes if isinstance(r, OpenRoute)), key=lambda r: r.starts)
    closed = {route: chosen(route) for route in by_origin}
    return tuple(route if isinstance(route, Route) else closed[route] for route in routes)
