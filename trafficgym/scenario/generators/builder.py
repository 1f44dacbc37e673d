"""Builds a scenario from a few lines of Python."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

import msgspec

from trafficgym.scenario.clock import time_of_day
from trafficgym.scenario.demand import Arrivals, Demand, Flow, Route, Stop
from trafficgym.scenario.drivers import TOWN_MIX, Driver
from trafficgym.scenario.errors import ScenarioError, located
from trafficgym.scenario.generators import demand as generators
from trafficgym.scenario.generators.crosswalks import CrosswalkSketch, place, room_needed
from trafficgym.scenario.generators.layout import JunctionSketch, RoadSketch, lay_out
from trafficgym.scenario.generators.pockets import sections_of
from trafficgym.scenario.generators.timing_sheets import TimingSheet, with_timing
from trafficgym.scenario.generators.transit import LineSketch, StopSketch
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.network import Connector, Lane, Network
from trafficgym.scenario.pedestrians import Crossing, Crosswalk, Pedestrians
from trafficgym.scenario.scenario import Scenario, driver_class

T = TypeVar("T")
Mix = str | Driver | Mapping[Any, float]


class Builder:
    """Collects junctions, roads, demand and incidents; `build` derives the rest.

    With `network`, it adds demand, crosswalks and timing sheets to a map that exists, and
    `pedestrians` are those that the map has already. Times count from the window's start, and
    `start` is the time of day then, such as "7:00".
    """

    def __init__(
        self,
        name: str = "custom",
        *,
        duration: float = 3600.0,
        left_hand: bool = False,
        network: Network | None = None,
        pedestrians: Pedestrians | None = None,
        start: str | None = None,
    ) -> None:
        self.name, self.duration, self.left_hand = name, duration, left_hand
        self._map = network
        self._is_sketched = network is None
        self._network: Network | None = None  # with the timing sheets
        self._given = pedestrians or Pedestrians()
        self._placed: list[Crosswalk] = []  # on that network
        self.start = None if start is None else time_of_day(start)
        self.begin = 0.0  # the window's start on the scenario's clock
        self.crosswalks: list[CrosswalkSketch] = []
        self.stops: dict[str, StopSketch] = {}
        self.signals: list[TimingSheet] = []
        self.junctions: list[JunctionSketch] = []
        self.roads: list[RoadSketch] = []
        self.incidents: list[Incident] = []
        self._lines: set[str] = set()
        self._flows: list[Flow] = []
        self._routes: dict[Route, int] = {}
        self._drivers: dict[Driver, int] = {}

    def junction(self, id: str, x: float, y: float, **options: Any) -> Self:
        """Options are the fields of `JunctionSketch`, such as `control="signal"`."""
        self.junctions.append(_make(JunctionSketch, f"junction {id!r}", id=id, x=x, y=y, **options))
        self._map = self._network = None
        return self

    def road(self, start: str, end: str, **options: Any) -> Self:
        """Options are the fields of `RoadSketch`, such as `lanes=2` or `two_way=True`."""
        ends = {"from": start, "to": end}
        self.roads.append(_make(RoadSketch, f"road from {start!r} to {end!r}", **ends, **options))
        self._map = self._network = None
        return self

    def signal(self, id: str, **sheet: Any) -> Self:
        """A timing sheet, with the keys that it has in YAML."""
        self.signals.append(_make(TimingSheet, f"signal {id!r}", id=id, **_with_names(sheet)))
        self._network = None
        return self

    def crosswalk(self, junction: str, rate: float, **options: Any) -> Self:
        """`rate` people an hour. Options are the fields of `CrosswalkSketch`, such as `arm`."""
        where = f"crosswalk at {junction!r}"
        self.crosswalks.append(
            _make(CrosswalkSketch, where, junction=junction, rate=rate, **options)
        )
        self._map, self._network = None if self._is_sketched else self._map, None
        return self

    @property
    def network(self) -> Network:
        if self._network is None:
            room = room_needed(self.crosswalks)
            self._map = self._map or lay_out(self.junctions, self.roads, self.left_hand, room)
            self._placed = place(self._map, self.crosswalks)
            midnight = None if self.start is None else self.begin - self.start
            crosswalks = [*self._given.used, *self._placed]
            self._network = with_timing(self._map, self.signals, midnight, crosswalks)
        return self._network

    @property
    def pedestrians(self) -> Pedestrians:
        """On the scenario's clock. Half of a crosswalk's people come from each side."""
        _ = self.network
        walks, flows = list(self._given.walks), list(self._given.flows)
        for each in self.crosswalks:
            end = max(each.begin, self.duration) if each.end is None else each.end
            times = self.begin + each.begin, self.begin + end
            routes = len(walks), len(walks) + 1
            flow = Flow(each.name, routes, (0,), *times, arrivals="poisson", speed=each.speed)
            with located(f"crosswalk {each.name!r}"):
                flows += _at_rate(flow, each.rate, each.profile, "people")
            walks += [(Crossing(each.name, is_reversed),) for is_reversed in (False, True)]
        return Pedestrians((*self._given.crosswalks, *self._placed), tuple(walks), tuple(flows))

    def flow(
        self,
        route: Sequence[str] | Mapping[Any, float],
        rate: float,
        *,
        begin: float = 0.0,
        end: float | None = None,
        arrivals: Arrivals = "poisson",
        drivers: Mix = TOWN_MIX,
        fixed: bool = False,
        id: str | None = None,
        profile: Sequence[float] | None = None,
        stops: Sequence[Stop] = (),
        **departure: Any,
    ) -> Self:
        """`rate` vehicles an hour along a route of road ids, or along several, with shares.

        Gaps in a route are filled. A route of two roads is a trip, routed by the traffic of the
        moment, unless `fixed`. `profile` splits the time into equal parts, and gives each a
        factor on the rate. `departure` may hold `count`, `lane`, `speed` and `position`.
        """
        id = f"flow{len(self._flows)}" if id is None else id
        if isinstance(route, str):
            raise ScenarioError(f"flow {id!r}: expected a list of roads, not the text {route!r}")
        routes = route if isinstance(route, Mapping) else {tuple(route): 1.0}
        mix = drivers if isinstance(drivers, Mapping) else {drivers: 1.0}
        flow = _make(
            Flow,
            f"flow {id!r}",
            id=id,
            routes=[self._route(roads, fixed, tuple(stops)) for roads in routes],
            route_weights=list(routes.values()),
            drivers=[self._drivers.setdefault(driver_class(d), len(self._drivers)) for d in mix],
            driver_weights=list(mix.values()),
            begin=begin,
            end=max(begin, self.duration) if end is None else end,
            arrivals=arrivals,
            **departure,
        )
        with located(f"flow {id!r}"):
            self._flows += _at_rate(flow, rate, profile, "vehicles")
        return self

    def random_trips(self, rate: float, **options: Any) -> Self:
        """Vehicles an hour between random places. Options are those of `flow`, as for the next
        two."""
        return self.flow(
            generators.random_trips(self.network), rate, **self._for_all_roads(options)
        )

    def origins_and_destinations(
        self, rates: Mapping[tuple[str, str], float], **options: Any
    ) -> Self:
        """Vehicles an hour for pairs of ids, each a road or a junction."""
        ends, options = generators.between(self.network, rates), self._for_all_roads(options)
        name = options.pop("id", "od")
        for pair, rate in rates.items():
            self.flow(ends[pair], rate, id=f"{name}{len(self._flows)}", **options)
        return self

    def turning_counts(self, counts: Mapping[tuple[str, str], float], **options: Any) -> Self:
        """Vehicles an hour that turn from one road into another."""
        by_source: dict[str, dict[tuple[str, ...], float]] = {}
        for route, rate in generators.from_turning_counts(self.network, counts).items():
            by_source.setdefault(route[0], {})[route] = rate
        options = self._for_all_roads({**options, "fixed": True})
        name = options.pop("id", "counted")
        for routes in by_source.values():
            self.flow(routes, sum(routes.values()), id=f"{name}{len(self._flows)}", **options)
        return self

    def _for_all_roads(self, options: dict[str, Any]) -> dict[str, Any]:
        """Generated routes suit cars. The default mix keeps its trucks and buses only if they
        may use every lane and turn that cars may."""
        usual = {driver_class(name): share for name, share in TOWN_MIX.items()}
        if options.get("drivers", TOWN_MIX) not in (TOWN_MIX, usual):
            return dict(options)
        parts: list[Lane | Connector] = [*self.network.lanes.values(), *self.network.connectors]
        parts = [part for part in parts if part.permits("passenger")]
        allowed = {
            d: share
            for d, share in usual.items()
            if all(part.permits(d.vehicle_class) for part in parts)
        }
        return options | {"drivers": allowed}

    def vehicle(
        self, route: Sequence[str], depart: float = 0.0, *, driver: Mix = "normal", **options: Any
    ) -> Self:
        """One vehicle. Options are those of `flow`."""
        options = {"id": f"vehicle{len(self._flows)}", "count": 1, "separator": None, **options}
        return self.flow(
            route, 3600, begin=depart, end=math.inf, arrivals="even", drivers=driver, **options
        )

    def stop(self, id: str, road: str, position: float, **options: Any) -> Self:
        """A bus stop. Options are the fields of `StopSketch`: `dwell` and `bay`."""
        if id in self.stops:
            raise ScenarioError(f"stop {id!r}: this id is used twice")
        where = {"id": id, "road": road, "position": position}
        self.stops[id] = _make(StopSketch, f"stop {id!r}", **where, **options)
        return self

    def line(
        self, id: str, route: Sequence[str], *, driver: str | Driver = "bus", **options: Any
    ) -> Self:
        """A timetabled line, after its stops. Options are the fields of `LineSketch`."""
        if id in self._lines:
            raise ScenarioError(f"line {id!r}: this id is used twice")
        line = _make(LineSketch, f"line {id!r}", id=id, route=route, **options)
        given = {"occupancy": line.occupancy, "has_priority": line.priority}
        with located(f"line {id!r}"):
            bus = msgspec.structs.replace(
                driver_class(driver),
                **{k: value for k, value in given.items() if value is not None},
            )
            stops = line.calls(self.network, self.stops, bus.vehicle_class)
            roads = [part.id for road in line.route for part in sections_of(self.network, road)]
            departures, span = line.timetable(self.start, self.duration)
        for number, depart in enumerate(departures):
            self.vehicle(roads, depart, driver=bus, id=f"{id}.{number}", fixed=True, stops=stops)
        if line.headway:
            options = {"begin": span[0], "end": span[1], "id": id, "fixed": True, "stops": stops}
            self.flow(roads, 3600 / line.headway, arrivals="even", drivers=bus, **options)
        self._lines.add(id)
        return self

    def incident(
        self, kind: Literal["stop", "block", "close", "limit"], target: str, **options: Any
    ) -> Self:
        self.incidents.append(_make(Incident, "incident", kind=kind, target=target, **options))
        return self

    def _route(self, roads: tuple[str, ...], fixed: bool, stops: tuple[Stop, ...]) -> int:
        route = Route(roads, "trip" if len(roads) == 2 and not fixed else "waypoints", stops)
        return self._routes.setdefault(route, len(self._routes))

    @property
    def demand(self) -> Demand:
        return Demand(tuple(self._flows), tuple(self._routes), tuple(self._drivers) or (Driver(),))

    def build(self, **options: Any) -> Scenario:
        """Options are fields of `Scenario`, such as `reroute_share`."""
        own = {"incidents": tuple(self.incidents), "pedestrians": self.pedestrians}
        options = {"duration": self.duration, **own, **options}
        return Scenario(self.name, self.network, self.demand, **options)


def _at_rate(flow: Flow, rate: float, profile: Sequence[float] | None, unit: str) -> list[Flow]:
    """A flow for each part of the profile."""
    if not 0 <= rate < math.inf:
        raise ScenarioError(f"rate is {rate}, expected 0 or more {unit} an hour")
    if profile is not None and not (len(profile) and all(0 <= f < math.inf for f in profile)):
        raise ScenarioError("expected a profile of factors, 0 or more")
    flows, period = [], 3600 / (rate or 1)
    for index, factor in enumerate([1.0] if profile is None else profile):
        part: dict[str, Any] = (
            {"period": period / factor} if rate * factor else {"period": period, "count": 0}
        )
        if profile is not None:
            span = (flow.end - flow.begin) / len(profile)
            part |= {
                "id": f"{flow.id}_{index}",
                "begin": flow.begin + index * span,
                "end": flow.begin + (index + 1) * span,
            }
        flows.append(msgspec.structs.replace(flow, **part))
    return flows


def _make(record: type[T], element: str, /, **values: Any) -> T:
    try:
        return msgspec.convert(
            msgspec.to_builtins(values, enc_hook=_from_numpy, str_keys=record is TimingSheet),
            record,
        )
    except (msgspec.ValidationError, TypeError) as error:
        raise ScenarioError(f"{element}: {error}") from None


def _with_names(sheet: dict[str, Any]) -> dict[str, Any]:
    """Python may give the phases' numbers as numbers."""
    coordinated = sheet.get("coordinated")
    named = {"coordinated": [str(phase) for phase in coordinated]} if coordinated else {}
    return sheet | named


def _from_numpy(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"cannot use {value!r}")
