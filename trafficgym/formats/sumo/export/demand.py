"""Writes the departures of one seed: the very vehicles and people that our engine would send."""

import heapq
import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from trafficgym.formats.sumo.export.drivers import vehicle_type
from trafficgym.formats.sumo.export.elements import element, parameters
from trafficgym.formats.sumo.export.names import Names, Unique
from trafficgym.formats.sumo.export.people import PersonWriter
from trafficgym.formats.sumo.own_parameters import PREFIX, REROUTING, SCENARIO_FIELDS
from trafficgym.scenario.demand import Flow, Stop
from trafficgym.scenario.departures import BLOCK, PEOPLE, Departures, Timetable, vehicle_id
from trafficgym.scenario.drivers import Driver
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.network import Road
from trafficgym.scenario.scenario import Scenario

LANES = {"best": "best", "random": "best", "first": "first", "any": "random"}
# Ours keep up with the traffic. With "max", SUMO would let them crawl into it, and jam the entry.
FULL_SPEED = "last"
OBSTACLE = Driver(length=0.1, min_gap=0.0)  # the vehicle that blocks a lane
Timed = tuple[float, Element]


class DemandWriter:
    def __init__(
        self, scenario: Scenario, names: Names, seed: int, seconds: float, from_rest: bool
    ) -> None:
        self.scenario, self.names = scenario, names
        self.seed, self.seconds, self.from_rest = seed, seconds, from_rest
        self._ids, type_ids, self._routes = Unique(), Unique(), dict[tuple[int, ...], str]()
        self._types = [type_ids(driver.name) for driver in scenario.demand.drivers]
        self._obstacle_type, self._people = (
            type_ids("obstacle"),
            PersonWriter(scenario, names, type_ids),
        )
        blocks = (i for i in scenario.incidents if i.kind == "block" and i.begin < i.end)
        self.obstacles = {self._ids("obstacle"): block for block in blocks}

    def elements(self) -> Iterator[Element]:
        scenario, names, overtakes = self.scenario, self.names, self.scenario.discretionary_changes
        yield from parameters({PREFIX + name: getattr(scenario, name) for name in SCENARIO_FIELDS})
        for driver, id in zip(scenario.demand.drivers, self._types, strict=True):
            vehicle_class = names.classes[driver.vehicle_class]
            yield vehicle_type(driver, id, vehicle_class, overtakes)
        if self.obstacles:
            yield vehicle_type(OBSTACLE, self._obstacle_type, "ignoring", overtakes)
        yield from self._people.types()
        for (route, _), path in scenario.paths.items():
            if not self._is_routed(route) and path not in self._routes:
                self._routes[path] = f"route{len(self._routes)}"
                edges = [names.roads[scenario.network.roads[road].id] for road in path]
                yield element("route", id=self._routes[path], edges=edges)
        obstacles = sorted(map(self._obstacle, self.obstacles.items()), key=lambda pair: pair[0])
        walks = self._departures(scenario.pedestrians.flows, self.seed ^ PEOPLE)
        timed = self._vehicles(), self._people.persons(walks), obstacles
        yield from (made for _, made in heapq.merge(*timed, key=lambda pair: pair[0]))

    def _is_routed(self, route: int) -> bool:
        return self.scenario.demand.routes[route].kind == "trip"

    def _departures(self, flows: tuple[Flow, ...], seed: int) -> Departures:
        timetable, hours = Timetable(flows, self.scenario.begin), math.ceil(self.seconds / BLOCK)
        first, *others = timetable.blocks(hours, seed, self.scenario.scale)
        joined = first.each(lambda *columns: np.concatenate(columns), *others)
        return joined.each(lambda column: column[joined.time < self.seconds])

    def _vehicles(self) -> Iterator[Timed]:
        scenario, edge_of = self.scenario, self.names.roads
        demand, rng = scenario.demand, np.random.default_rng(self.seed)
        departures = self._departures(demand.flows, self.seed)
        for time, index, number, copy, route, kind in zip(*departures, strict=True):
            flow, driver, time = demand.flows[index], demand.drivers[kind], time + scenario.begin
            path, listed = scenario.paths[route, driver.vehicle_class], demand.routes[route]
            edges = [edge_of[road] for road in listed.roads] if self._is_routed(route) else []
            way: dict[str, object] = (
                {"from_": edges[0], "to": edges[-1], "via": edges[1:-1] or None}
                if edges
                else {"route": self._routes[path]}
            )
            vehicle = element(
                "trip" if edges else "vehicle",
                *(self._stop(stop, time) for stop in listed.stops),
                *(parameters(REROUTING) if rng.random() < scenario.reroute_share else ()),
                id=self._ids(vehicle_id(flow, number, copy)),
                type=self._types[kind],
                depart=time,
                **way,
                **self._manner(flow, driver, *(scenario.network.roads[path[i]] for i in (0, -1))),
            )
            yield time, vehicle

    def _manner(self, flow: Flow, driver: Driver, first: Road, last: Road) -> dict[str, object]:
        lane, speed = ("first", 0.0) if self.from_rest else (flow.lane, flow.speed)
        limit = min(lane.speed for lane in first.lanes)
        limit *= min(flow.speed_factor or driver.speed_factor, 1.0)
        return {
            "departLane": LANES[lane] if isinstance(lane, str) else lane,
            "departPos": None if flow.position == "base" else self._along(first, flow.position),
            "departSpeed": FULL_SPEED if speed is None else min(speed, limit, driver.max_speed),
            "arrivalPos": None if flow.arrival == "end" else self._along(last, flow.arrival),
            "speedFactor": flow.speed_factor,
        }

    def _along(self, road: Road, position: float | str) -> float | str:
        if isinstance(position, str):
            return position
        length = self.names.lengths[road.lanes[0].id]
        return min(max(position + length * (position < 0), 0.0), length)

    def _stop(self, stop: Stop, depart: float) -> Element:
        network, names = self.scenario.network, self.names
        road = network.roads[network.road_index[stop.road]]
        is_on_lane = stop.lane in names.lanes and stop.lane in (lane.id for lane in road.lanes)
        lane = stop.lane if stop.lane and is_on_lane else road.lanes[0].id
        return element(
            "stop",
            **({"lane": names.lanes[lane]} if is_on_lane else {"edge": names.roads[road.id]}),
            startPos=names.position(lane, stop.start) if stop.start < stop.position else None,
            endPos=names.position(lane, stop.position),
            friendlyPos=True,
            duration=stop.duration,
            until=depart + stop.until if stop.until else None,
            parking=stop.parking or None,
        )

    def _obstacle(self, named: tuple[str, Incident]) -> Timed:
        """SUMO can close only a whole lane, so a block is a vehicle that stands there."""
        (id, block), names, begin = named, self.names, self.scenario.begin
        (edge, index), length = names.places[block.target], names.lengths[block.target]
        at = length / 2 if block.position is None else names.position(block.target, block.position)
        at = min(at + OBSTACLE.length, length)
        stop = {"endPos": at, "until": begin + block.end, "friendlyPos": True}
        return begin + block.begin, element(
            "vehicle",
            element("route", edges=edge),
            element("stop", lane=names.lanes[block.target], **stop),
            id=id,
            type=self._obstacle_type,
            depart=begin + block.begin,
            departLane=index,
            departPos=at,
            departSpeed=0,
            arrivalPos=min(at + 1, length),
            insertionChecks="none",
        )
