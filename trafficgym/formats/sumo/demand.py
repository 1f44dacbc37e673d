"""Reads SUMO's routes, vehicles, trips and flows."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.districts import Districts, OpenRoute, choose_ends
from trafficgym.formats.sumo.values import describe, finite, index, invalid, number, seconds, text
from trafficgym.formats.sumo.vehicle_types import BUILT_IN, read_type
from trafficgym.scenario import limits
from trafficgym.scenario.demand import Demand, Flow, Route
from trafficgym.scenario.drivers import Driver
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Network

DAY = 86_400.0  # how long a flow with no end lasts
RATES = ("period", "vehsPerHour", "perHour", "probability")
LANES = {"first": "first", "random": "random"} | dict.fromkeys(
    ("best", "best_prob", "free", "allowed"), "best"
)
FULL_SPEEDS = ("max", "desired", "speedLimit", "last", "avg", "random")
POSITIONS = dict.fromkeys(("base", "last", "stop", "splitFront"), "base") | dict.fromkeys(
    ("random", "free", "random_free"), "random"
)
NOT_SIMULATED = {
    "person": "pedestrians",
    "personFlow": "pedestrians",
    "container": "containers",
    "containerFlow": "containers",
    "stop": "stops",
    "rerouter": "rerouters",
    "variableSpeedSign": "variable speed signs",
    "WAUT": "programme schedules",
}
ADDS_TRAFFIC = ("calibrator", "vaporizer", "include")  # to ignore these would change the demand


class DemandReader:
    def __init__(self, net: Element, begin: float) -> None:
        self.begin, self.districts = begin, Districts(net)
        self.flows: list[Flow] = []
        self.routes: dict[Route | OpenRoute, int] = {}
        self.drivers: dict[Driver, int] = {}
        self.ignored: Counter[str] = Counter()
        self._ids: set[tuple[bool, str]] = set()
        self._types: dict[str, dict[Driver, float]] = {
            id: {read_type(Element("vType", id=id, vClass=vehicle_class)): 1.0}
            for id, vehicle_class in BUILT_IN.items()
        }
        self._named_routes: dict[str, dict[Route, float]] = {}

    @property
    def vehicle_classes(self) -> set[str]:
        return {driver.vehicle_class for driver in self.drivers}

    def demand(self, network: Network) -> Demand:
        drivers = tuple(self.drivers or self._types["DEFAULT_VEHTYPE"])
        return Demand(tuple(self.flows), choose_ends(list(self.routes), network), drivers)

    def read(self, root: Element) -> None:
        self.ignored.update(NOT_SIMULATED[e.tag] for e in root.iter() if e.tag in NOT_SIMULATED)
        for element in root:
            if element.tag in ADDS_TRAFFIC:
                raise ScenarioError(f"{describe(element)} changes the demand, and is not simulated")
            if element.tag in ("vType", "vTypeDistribution"):
                self._type(element)
            elif element.tag in ("route", "routeDistribution"):
                self._route(element)
            elif element.tag == "taz":
                self.districts.add(element)
        for element in root:
            for item in element if element.tag == "interval" else [element]:
                if item.tag in ("vehicle", "trip", "flow"):
                    if item is not element:
                        item.attrib = {**element.attrib, **item.attrib}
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
        if element.tag == "vType":
            choice = {read_type(element): number(element, "probability", 1.0)}
        else:
            choice = self._distribution(element, "vTypes", self._types, self._type)
        self._types[text(element, "id")] = choice
        return choice

    def _route(self, element: Element) -> dict[Route, float]:
        if element.tag == "routeDistribution":
            choice = self._distribution(element, "routes", self._named_routes, self._route)
        elif "refId" in element.attrib:
            return self._named(element, "refId")
        else:
            roads, laps = tuple(text(element, "edges").split()), 1 + index(element, "repeat", 0)
            if len(roads) * laps > limits.ROUTE_ROADS:
                raise ScenarioError(f"{describe(element)}: more than {limits.ROUTE_ROADS} roads")
            choice = {Route(roads * laps, "path"): number(element, "probability", 1.0)}
        if "id" in element.attrib:
            self._named_routes[text(element, "id")] = choice
        return choice

    def _named(self, element: Element, name: str) -> dict[Route, float]:
        if element.get(name) not in self._named_routes:
            raise invalid(element, name, "the id of a route")
        return self._named_routes[element.attrib[name]]

    def _routes_of(self, element: Element, drivers: Iterable[Driver]) -> dict[Any, float]:
        if "route" in element.attrib:
            return self._named(element, "route")
        for child in element:
            if child.tag in ("route", "routeDistribution"):
                return self._route(child)
        classes = frozenset(driver.vehicle_class for driver in drivers)
        return {self.districts.route(element, tuple(element.get("via", "").split()), classes): 1.0}

    def _flow(self, element: Element) -> Flow:
        id, kind = text(element, "id"), element.get("type", "DEFAULT_VEHTYPE")
        if (key := (element.tag == "flow", id)) in self._ids:
            raise ScenarioError(f"{describe(element)}: this id is used twice")
        self._ids.add(key)
        if kind not in self._types:
            raise invalid(element, "type", "the id of a vType")
        drivers = self._types[kind]
        routes = self._routes_of(element, drivers)
        if "arrivalPos" in element.attrib:
            self.ignored["arrival positions (vehicles drive to the end of their last road)"] += 1
        return Flow(
            id,
            tuple(self.routes.setdefault(route, len(self.routes)) for route in routes),
            tuple(self.drivers.setdefault(driver, len(self.drivers)) for driver in drivers),
            route_weights=tuple(routes.values()) if len(routes) > 1 else None,
            driver_weights=tuple(drivers.values()) if len(drivers) > 1 else None,
            **self._timing(element),
            **_departure(element),
        )

    def _timing(self, element: Element) -> dict[str, Any]:
        if element.tag != "flow":
            depart = self.begin if element.get("depart") == "begin" else seconds(element, "depart")
            return {"begin": depart, "count": 1, "separator": None}
        begin = seconds(element, "begin", self.begin)
        count = index(element, "number") if "number" in element.attrib else None
        rates = [name for name in RATES if name in element.attrib]
        if len(rates) > 1 or (count is None and not rates):
            raise ScenarioError(
                f"{describe(element)}: expected number, or one of {', '.join(RATES)}"
            )
        if rates and count is not None and "end" in element.attrib:
            raise ScenarioError(
                f"{describe(element)}: expected at most two of end, number and {rates[0]}"
            )
        end = seconds(element, "end", math.inf if rates and count is not None else begin + DAY)
        if end < begin:
            raise invalid(element, "end", f"{begin:g} or later")
        if not rates:
            return {
                "begin": begin,
                "count": count,
                "period": max((end - begin) / (count or 1), 1e-4),
            }
        arrivals, rate = _rate(element, rates[0])
        timing = {"begin": begin, "end": end, "arrivals": arrivals}
        return timing | ({"count": count, "period": 1 / rate} if rate else {"count": 0})


def _rate(element: Element, name: str) -> tuple[str, float]:
    """The kind of arrivals, and vehicles a second."""
    if found := re.fullmatch(r"exp\((.*)\)", element.attrib[name].strip()):
        arrivals, rate = "poisson", finite(found[1])
    elif name == "period":
        period = seconds(element, name)
        arrivals, rate = "even", 1 / period if period else None
    elif name == "probability":
        chance = number(element, name)
        arrivals, rate = "bernoulli", chance if chance <= 1 else None
    else:
        arrivals, rate = "even", number(element, name) / 3600
    if rate is None or rate < 0:
        raise invalid(element, name, "0 to 1" if name == "probability" else "a positive number")
    return arrivals, rate


def _departure(element: Element) -> dict[str, Any]:
    lane, speed = element.get("departLane", "best"), element.get("departSpeed", "max")
    position = element.get("departPos", "base")
    return {
        "lane": LANES.get(lane) or index(element, "departLane"),
        "speed": None if speed in FULL_SPEEDS else number(element, "departSpeed"),
        "position": POSITIONS.get(position) or number(element, "departPos"),
    }
