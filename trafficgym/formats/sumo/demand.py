"""Reads SUMO's routes, vehicles, trips and flows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from trafficgym.formats.sumo.departures import AT_ONCE, manner, timing
from trafficgym.formats.sumo.districts import Districts, OpenRoute, choose_roads
from trafficgym.formats.sumo.stops import PLACES, StopReader
from trafficgym.formats.sumo.values import describe, finite, index, invalid, number, seconds, text
from trafficgym.formats.sumo.vehicle_types import BUILT_IN, EAGERNESS, read_type
from trafficgym.scenario import limits
from trafficgym.scenario.demand import Demand, Flow, Route, Stop
from trafficgym.scenario.drivers import Driver
from trafficgym.scenario.errors import ScenarioError, located
from trafficgym.scenario.network import Network

TRIGGERED = ("triggered", "containerTriggered", "split")
# The options that give a default, and the attribute that each is for.
TYPE_DEFAULTS = {"default.carfollowmodel": "carFollowModel"}
TRIP_DEFAULTS = {"default.departlane": "departLane", "default.departspeed": "departSpeed"}


def _defaults(options: Element, names: dict[str, str]) -> dict[str, str]:
    return {names[option]: value for option, value in options.attrib.items() if option in names}


class DemandReader:
    def __init__(self, net: Element, begin: float, options: Element) -> None:
        end = seconds(options, "end", -1.0)
        self.begin, self.end = begin, end if end >= 0 else None
        self.flows: list[Flow] = []
        self.routes: dict[Route | OpenRoute, int] = {}
        self.drivers: dict[Driver, int] = {}
        self._districts, self._stops = Districts(net), StopReader(net)
        self._type_defaults = _defaults(options, TYPE_DEFAULTS)
        self._trip_defaults = _defaults(options, TRIP_DEFAULTS)
        self._speed_spread = number(options, "default.speeddev", -1.0)
        self._ids: set[tuple[bool, str]] = set()
        self._types: dict[str, dict[Driver, float]] = {}
        self._type_attributes: dict[str, dict[str, str]] = {}
        self._scales: dict[Driver, float] = {}
        self._owed: dict[str, float] = defaultdict(float)  # by type, vehicles lost to rounding
        self._named_routes: dict[str, dict[Route, float]] = {}
        for id, vehicle_class in BUILT_IN.items():
            self._type(Element("vType", id=id, vClass=vehicle_class))

    @property
    def vehicle_classes(self) -> set[str]:
        return {driver.vehicle_class for driver in self.drivers}

    def demand(self, network: Network) -> Demand:
        drivers = tuple(self.drivers or self._types["DEFAULT_VEHTYPE"])
        return Demand(tuple(self.flows), choose_roads(list(self.routes), network), drivers)

    def take_eagerness(self) -> bool:
        """Whether anyone makes a lane change that the route does not need. Where nobody does, the
        attributes that say so are simulated, and are taken out of what is to be noted."""
        used = [self._type_attributes[driver.name] for driver in self.drivers]
        if not used or any(finite(own.get(key, "1")) != 0 for own in used for key in EAGERNESS):
            return True
        for own, key in product(self._type_attributes.values(), EAGERNESS):
            own.pop(key, None)
        return False

    def desired_speed(self, person: Element) -> float:
        if (kind := person.get("type", "DEFAULT_PEDTYPE")) not in self._types:
            raise invalid(person, "type", "the id of a vType")
        driver = max(self._types[kind], key=self._types[kind].__getitem__)
        return min(driver.max_speed, driver.desired_max_speed * driver.speed_factor)

    def roads_of(self, element: Element) -> list[str]:
        """Of the route that it names, if any."""
        routes = self._named(element, "route") if "route" in element.attrib else {}
        return list(max(routes, key=routes.__getitem__).roads) if routes else []

    def place_of(self, element: Element) -> tuple[str, float]:
        return self._stops.place_of(element)

    def read_places(self, elements: Sequence[Element]) -> None:
        for element in elements:
            if element.tag == "taz":
                self._districts.add(element)
            elif element.tag in PLACES:
                self._stops.add_place(element)

    def read(self, elements: Sequence[Element]) -> None:
        for element in elements:
            if element.tag in ("vType", "vTypeDistribution"):
                self._type(element)
            elif element.tag in ("route", "routeDistribution"):
                self._route(element, 0.0)
        for element in elements:
            for item in element if element.tag == "interval" else [element]:
                if item.tag in ("vehicle", "trip", "flow") and item.get("depart") not in TRIGGERED:
                    inherited = element.attrib if item.tag == "flow" else {}
                    item.attrib = self._trip_defaults | inherited | item.attrib
                    self.flows.append(self._flow(item))

    def _distribution(self, element: Element, listed: str, known: dict[str, Any], read: Any) -> Any:
        names = element.get(listed, "").split()
        shares = [finite(share) for share in element.get("probabilities", "").split()]
        if shares and (len(shares) != len(names) or None in shares):
            raise invalid(element, "probabilities", f"a number for each of its {listed}")
        choice: dict[Any, float] = defaultdict(float)
        for position, name in enumerate(names):
            if name not in known:
                raise invalid(element, listed, "ids that are defined before it")
            for option, weight in known[name].items():
                choice[option] += (shares[position] or 0.0) if shares else weight
        for child in element.findall(listed[:-1]):
            for option in read(child):
                choice[option] += number(child, "probability", 1.0)
        return dict(choice)

    def _type(self, element: Element) -> dict[Driver, float]:
        if element.tag == "vTypeDistribution":
            choice = self._distribution(element, "vTypes", self._types, self._type)
        else:
            like = self._type_attributes.get(element.get("refId", ""), self._type_defaults)
            if "refId" in element.attrib and like is self._type_defaults:
                raise invalid(element, "refId", "the id of a vType that is defined before it")
            element.attrib = like | element.attrib
            driver = read_type(element, self._speed_spread)
            self._type_attributes[driver.name] = element.attrib
            self._scales[driver] = number(element, "scale", 1.0)
            if self._scales[driver] < 0:
                raise invalid(element, "scale", "0 or more")
            choice = {driver: number(element, "probability", 1.0)}
        self._types[text(element, "id")] = choice
        return choice

    def _route(self, element: Element, start: float) -> dict[Route, float]:
        """The times of its stops count from `start`; in a route of its own, from the departure."""
        if element.tag == "routeDistribution":
            choice = self._distribution(
                element, "routes", self._named_routes, lambda route: self._route(route, start)
            )
        elif "refId" in element.attrib:
            return self._named(element, "refId")
        else:
            roads, laps = tuple(text(element, "edges").split()), 1 + index(element, "repeat", 0)
            stops, cycle = self._stops.read(element, start), seconds(element, "cycleTime", 0.0)
            if max(len(roads), len(stops)) * laps > limits.ROUTE_ROADS:
                raise ScenarioError(f"{describe(element)}: more than {limits.ROUTE_ROADS} roads")
            repeated = tuple(
                replace(stop, until=stop.until and min(stop.until + lap * cycle, limits.DURATION))
                for lap in range(laps if stops else 0)
                for stop in stops
            )
            choice = {Route(roads * laps, "path", repeated): number(element, "probability", 1.0)}
        if "id" in element.attrib:
            self._named_routes[text(element, "id")] = choice
        return choice

    def _named(self, element: Element, name: str) -> dict[Route, float]:
        if element.get(name) not in self._named_routes:
            raise invalid(element, name, "the id of a route")
        return self._named_routes[element.attrib[name]]

    def _routes_of(
        self, element: Element, begin: float, drivers: Iterable[Driver]
    ) -> dict[Any, float]:
        own = next((child for child in element if child.tag.startswith("route")), None)
        with located(describe(element)) if len(element) else nullcontext():
            stops = tuple(self._stops.read(element, begin))
            listed = None if own is None else self._route(own, begin)
        if "route" in element.attrib:
            listed = self._named(element, "route")
        if listed is None:
            classes = frozenset(driver.vehicle_class for driver in drivers)
            return {self._districts.route(element, stops, classes): 1.0}
        if not stops and not element.attrib.keys() & {"departEdge", "arrivalEdge"}:
            return listed
        choice: dict[Route, float] = defaultdict(float)
        for route, weight in listed.items():
            choice[_part_of(route, element, route.stops + stops)] += weight
        return choice

    def _flow(self, element: Element) -> Flow:
        id, kind = text(element, "id"), element.get("type", "DEFAULT_VEHTYPE")
        if (key := (element.tag == "flow", id)) in self._ids:
            raise ScenarioError(f"{describe(element)}: this id is used twice")
        self._ids.add(key)
        if kind not in self._types:
            raise invalid(element, "type", "the id of a vType")
        fields = timing(element, self.begin, self.end) | manner(element)
        drivers = self._scaled_by_type(fields, kind)
        if people := index(element, "personNumber", 0):
            drivers = {replace(d, occupancy=people): share for d, share in drivers.items()}
        routes = self._routes_of(element, fields["begin"], drivers)
        if element.get("departPos") == "stop" and routes and (stops := next(iter(routes)).stops):
            fields["position"] = stops[0].position
        return Flow(
            id,
            tuple(self.routes.setdefault(route, len(self.routes)) for route in routes),
            tuple(self.drivers.setdefault(driver, len(self.drivers)) for driver in drivers),
            route_weights=tuple(routes.values()) if len(routes) > 1 else None,
            driver_weights=tuple(drivers.values()) if len(drivers) > 1 else None,
            **fields,
        )

    def _scaled_by_type(self, fields: dict[str, Any], kind: str) -> dict[Driver, float]:
        """Changes a flow's timing by the `scale` of its types, and returns their new shares."""
        drivers = self._types[kind]
        scaled = {driver: share * self._scales[driver] for driver, share in drivers.items()}
        if scaled == drivers or not sum(drivers.values()):
            return drivers
        scale = sum(scaled.values()) / sum(drivers.values())
        if fields["count"] is not None:
            self._owed[kind] += fields["count"] * scale
            fields["count"] = math.floor(self._owed[kind] + 0.5)
            self._owed[kind] -= fields["count"]
        if not scale:
            fields["count"] = 0
        elif "period" in fields:
            fields["period"] = max(fields["period"] / scale, AT_ONCE)
        elif fields["count"] > 1:
            fields.update(period=AT_ONCE, separator=".")
        return scaled if scale else drivers


def _part_of(route: Route, vehicle: Element, stops: tuple[Stop, ...]) -> Route:
    """From its departEdge to its arrivalEdge."""
    first, last = (
        usual if vehicle.get(name) == "random" else index(vehicle, name, usual)
        for name, usual in (("departEdge", 0), ("arrivalEdge", len(route.roads) - 1))
    )
    roads = route.roads[first : last + 1]
    if not roads:
        raise invalid(vehicle, "departEdge", "the index of a road of its route, up to arrivalEdge")
    left_out = set(route.roads) - set(roads)
    return Route(roads, "path", tuple(stop for stop in stops if stop.road not in left_out))
