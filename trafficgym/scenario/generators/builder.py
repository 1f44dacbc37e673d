"""Builds a scenario from a few lines of Python."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

import msgspec

from trafficgym.scenario.clock import time_of_day
from trafficgym.scenario.demand import Arrivals, Demand, Flow, Route
from trafficgym.scenario.drivers import TOWN_MIX, Driver
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.generators import demand as generators
from trafficgym.scenario.generators.layout import JunctionSketch, RoadSketch, lay_out
from trafficgym.scenario.generators.timing_sheets import TimingSheet, with_timing
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.network import Connector, Lane, Network
from trafficgym.scenario.scenario import Scenario, driver_class

T = TypeVar("T")
Mix = str | Driver | Mapping[Any, float]


class Builder:
    """Collects junctions, roads, demand and incidents; `build` derives the rest.

    With `network`, it adds demand and timing sheets to a map that exists. Times count from the
    window's start, and `start` is the time of day then, such as "7:00".
    """

    def __init__(
        self,
        name: str = "custom",
        *,
        duration: float = 3600.0,
        left_hand: bool = False,
        network: Network | None = None,
        start: str | None = None,
    ) -> None:
        self.name, self.duration, self.left_hand = name, duration, left_hand
        self._map = network
        self._network: Network | None = None  # with the timing sheets
        self.midnight = None if start is None else -time_of_day(start)  # on the scenario's clock
        self.signals: list[TimingSheet] = []
        self.junctions: list[JunctionSketch] = []
        self.roads: list[RoadSketch] = []
        self.incidents: list[Incident] = []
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

    @property
    def network(self) -> Network:
        if self._network is None:
            self._map = self._map or lay_out(self.junctions, self.roads, self.left_hand)
            self._network = with_timing(self._map, self.signals, self.midnight)
        return self._network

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
        if not 0 <= rate < math.inf:
            raise ScenarioError(f"flow {id!r}: rate is {rate}, expected 0 or more vehicles an hour")
        routes = route if isinstance(route, Mapping) else {tuple(route): 1.0}
        mix = drivers if isinstance(drivers, Mapping) else {drivers: 1.0}
        flow = _make(
            Flow,
            f"flow {id!r}",
            id=id,
            routes=[self._route(roads, fixed) for roads in routes],
            route_weights=list(routes.values()),
            drivers=[self._drivers.setdefault(driver_class(d), len(self._drivers)) for d in mix],
            driver_weights=list(mix.values()),
            begin=begin,
            end=max(begin, self.duration) if end is None else end,
            period=3600 / (rate or 1),
            arrivals=arrivals,
            **departure,
        )
        if profile is not None and not (
            len(profile) and all(0 <= factor < math.inf for factor in profile)
        ):
            raise ScenarioError(f"flow {id!r}: expected a profile of factors, 0 or more")
        for index, factor in enumerate([1.0] if profile is None else profile):
            part: dict[str, Any] = (
                {"period": flow.period / factor} if rate * factor else {"count": 0}
            )
            if profile is not None:
                span = (flow.end - begin) / len(profile)
                part |= {
                    "id": f"{id}_{index}",
                    "begin": begin + index * span,
                    "end": begin + (index + 1) * span,
                }
            self._flows.append(msgspec.structs.replace(flow, **part))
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

    def incident(
        self, kind: Literal["stop", "block", "close", "limit"], target: str, **options: Any
    ) -> Self:
        self.incidents.append(_make(Incident, "incident", kind=kind, target=target, **options))
        return self

    def _route(self, roads: tuple[str, ...], fixed: bool) -> int:
        route = Route(roads, "trip" if len(roads) == 2 and not fixed else "waypoints")
        return self._routes.setdefault(route, len(self._routes))

    @property
    def demand(self) -> Demand:
        return Demand(tuple(self._flows), tuple(self._routes), tuple(self._drivers) or (Driver(),))

    def build(self, **options: Any) -> Scenario:
        """Options are fields of `Scenario`, such as `reroute_share`."""
        options = {"duration": self.duration, "incidents": tuple(self.incidents), **options}
        return Scenario(self.name, self.network, self.demand, **options)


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
