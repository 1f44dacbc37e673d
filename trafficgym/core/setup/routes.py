"""Compiles a scenario's paths into legs, and its departures into trips."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.demand.lane_plan import NewRoutes, plan_routes
from trafficgym.core.demand.state import (
    ANY_LANE,
    AT_BASE,
    AT_END,
    AT_RANDOM,
    BEST_LANE,
    FIRST_LANE,
    RANDOM_LANE,
    LanePlan,
    Leg,
    RoutingState,
    Stop,
    Trip,
)
from trafficgym.core.model import FAR
from trafficgym.core.setup.crosswalks import outings
from trafficgym.core.setup.growth import own_routes
from trafficgym.core.setup.map import Map
from trafficgym.core.state import State
from trafficgym.scenario.demand import Route
from trafficgym.scenario.departures import BLOCK, Departures, Timetable, vehicle_id
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Network
from trafficgym.scenario.paths import Path, stop_legs
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.variation import STYLES, Variation

_LANES: dict[object, int] = {
    "best": BEST_LANE,
    "random": RANDOM_LANE,
    "first": FIRST_LANE,
    "any": ANY_LANE,
}
_POSITIONS: dict[object, float] = {"base": AT_BASE, "random": AT_RANDOM}
_ARRIVALS: dict[object, float] = {"end": AT_END, "random": AT_RANDOM, 0.0: 1e-3}


def _parts(
    network: Network, route: Route, path: Path
) -> Iterator[tuple[Path, tuple[Any, ...] | None]]:
    """A path from stop to stop, each part with the first fields of its `Stop` row."""
    first = 0
    for stop, last in zip(route.stops, stop_legs(network, route, path), strict=True):
        lanes = [lane.id for lane in network.roads[path[last]].lanes]
        lane = lanes.index(stop.lane) if stop.lane in lanes else -1
        row = lane, stop.start, stop.position, stop.duration, stop.until, stop.parking
        yield path[first : last + 1], row
        first = last
    yield path[first:], None


class Routes:
    def __init__(self, scenario: Scenario) -> None:
        map, demand = Map.of(scenario), scenario.demand
        classes = list(map.class_bits)
        self.first_leg = np.zeros((len(demand.routes), len(classes)), np.int32)
        self.class_of = np.array([classes.index(driver.vehicle_class) for driver in demand.drivers])
        self.is_routed = np.array([route.kind == "trip" for route in demand.routes], bool)
        starts: dict[object, int] = {}
        roads: list[int] = []
        ends_at: list[int] = []
        stops: list[tuple[Any, ...]] = Stop.zeros(1).tolist()
        new: list[tuple[int, int, int]] = []
        for (route, name), path in scenario.paths.items():
            if (key := (path, name, demand.routes[route].stops)) not in starts:
                starts[key] = len(roads)
                for part, stop in _parts(scenario.network, demand.routes[route], path):
                    new.append((len(roads), len(part), map.class_bits[name]))
                    roads += part
                    ends_at += [len(stops) if stop else 0] * len(part)
                    stops += [(*stop, len(roads))] if stop else []
            self.first_leg[route, classes.index(name)] = starts[key]
        self.legs, self.stops = Leg.table(road=roads, stop=ends_at), np.array(stops, Stop.dtype)
        self.lane_plans = LanePlan.zeros(map.model.roads["lanes"][self.legs["road"]].sum())
        routing = RoutingState(legs=self.legs, lane_plans=self.lane_plans, stops=self.stops)
        plan_routes(State(model=map.model, routing=routing), NewRoutes(routes=new))
        self._check(scenario)
        self.by_flow = Trip.table(
            lane=[_LANES.get(flow.lane, flow.lane) for flow in demand.flows],
            speed=[-1.0 if flow.speed is None else flow.speed for flow in demand.flows],
            position=[_POSITIONS.get(flow.position, flow.position) for flow in demand.flows],
            arrival=[_ARRIVALS.get(flow.arrival, flow.arrival) for flow in demand.flows],
            speed_factor=[flow.speed_factor or 0.0 for flow in demand.flows],
        )

    @classmethod
    def of(cls, scenario: Scenario) -> "Routes":
        return scenario.derived(cls, lambda: cls(scenario))

    def _check(self, scenario: Scenario) -> None:
        """Roads may join up while their lanes do not, where a reserved lane lies in between."""
        if not len(self.legs):
            return
        is_stuck = np.minimum.reduceat(self.lane_plans["cost"], self.legs["first_plan"]) >= FAR
        if is_stuck.any():
            road = scenario.network.roads[self.legs["road"][np.flatnonzero(is_stuck)[-1]]]
            raise ScenarioError(
                f"{scenario.name}: a route cannot reach the lane that "
                f"it needs after road {road.id!r}"
            )


def add_route(state: State, roads: Sequence[int], class_bits: int) -> int:
    """Plan a route of joined roads in a running state, and return its first leg."""
    routing, first = state.routing, state.routing.legs_used
    plans = routing.plans_used + state.model.roads["lanes"][list(roads)].sum()
    is_full = first + len(roads) > len(routing.legs) or plans > len(routing.lane_plans)
    if is_full or not routing.owns_routes:
        own_routes(state, extra=len(roads))
    routing.legs["road"][first : first + len(roads)] = roads
    routing.legs["stop"][first : first + len(roads)] = 0
    routing.legs_used += len(roads)
    plan_routes(state, NewRoutes(routes=[(first, len(roads), class_bits)]))
    return first


class Schedule:
    """The trips of one episode, up to some hour. Immutable, so that copies can share it."""

    def __init__(
        self,
        scenario: Scenario,
        dt: float,
        from_rest: bool,
        variation: Variation,
        seed: int,
        earlier: "Schedule | None" = None,
    ) -> None:
        self._settings = scenario, dt, from_rest, variation, seed
        self.hours: int = earlier.hours + 1 if earlier else 1
        self._added: tuple[str, ...] = earlier._added if earlier else ()
        factor, styles = variation.draw(seed)
        flows = len(scenario.demand.flows)
        sent = (
            np.bincount(earlier.departures.flow, minlength=flows)[:flows]
            if earlier
            else np.zeros(flows, int)
        )
        new = Timetable.of(scenario).block(self.hours - 1, seed, scenario.scale * factor, sent)
        rng = np.random.default_rng([seed, self.hours, 2]) if variation.jitter or styles else None
        if rng and variation.jitter:
            new = self._jittered(new, rng.uniform(-1, 1, len(new.time)) * variation.jitter)
        routes = Routes.of(scenario)
        trips = routes.by_flow.take(new.flow)
        trips["tick"] = np.ceil(new.time / dt - 1e-6)
        trips["leg"] = routes.first_leg[new.route, routes.class_of[new.driver]]
        trips["is_routed"] = routes.is_routed[new.route]
        trips["driver"] = new.driver * len(STYLES)
        if rng and styles:
            trips["driver"] += rng.choice(len(STYLES), len(trips), p=styles)
        if from_rest:
            trips["lane"], trips["speed"] = FIRST_LANE, 0.0
        if earlier:
            new = earlier.departures.each(np.append, new)
            trips = np.concatenate([earlier.trips, trips], dtype=trips.dtype)
        self.outings = outings(scenario, self.hours, seed, scenario.scale * factor, dt)
        self.departures: Departures = new
        self.trips: NDArray[Any] = trips

    def _jittered(self, new: Departures, shifts: NDArray[np.float64]) -> Departures:
        """Reflected at the ends of the hour and of the window, so that no vehicle leaves them."""
        start, window = (self.hours - 1) * BLOCK, self._settings[0].duration
        low = np.where(new.time < window, start, max(start, window))
        span = np.where(new.time < window, min(window, start + BLOCK), start + BLOCK) - low
        time = low + (span - np.abs((new.time + shifts - low) % (2 * span) - span)) * (1 - 1e-9)
        order = np.argsort(time, kind="stable")
        return new._replace(time=time).each(lambda column: column[order])

    @property
    def end(self) -> float:
        return self.hours * BLOCK

    def with_trip(self, id: str, trip: Any, at: int, tick: int) -> "Schedule":
        """A copy with one more trip, which belongs to no flow, at an index."""
        changed, flows = copy.copy(self), len(self._settings[0].demand.flows)
        vars(changed).pop("trip_of", None)
        at = max(at, int(np.searchsorted(self.trips["tick"], tick, "right")))
        row = (tick * self._settings[1], flows, len(self._added), 0, 0, 0)
        changed.departures = self.departures.each(lambda old, new: np.insert(old, at, new), row)
        changed.trips, changed._added = np.insert(self.trips, at, trip), (*self._added, id)
        changed.trips["tick"][at] = tick
        changed.ids = np.concatenate([self.ids[:at], [id], self.ids[at:]])
        return changed

    def extended(self) -> "Schedule":
        return Schedule(*self._settings, earlier=self)

    @cached_property
    def ids(self) -> NDArray[np.str_]:
        flows, listed = self._settings[0].demand.flows, self.departures
        named = zip(listed.flow.tolist(), listed.number.tolist(), listed.copy.tolist(), strict=True)
        return np.array(
            [
                vehicle_id(flows[flow], n, repeat) if flow < len(flows) else self._added[n]
                for flow, n, repeat in named
            ],
            str,
        )

    @cached_property
    def trip_of(self) -> dict[str, int]:
        return {id: trip for trip, id in enumerate(self.ids.tolist())}
