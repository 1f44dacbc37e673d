"""Follows another simulator's vehicles each second, and keeps the totals that the core would."""

import math
import warnings
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.episode import Episode
from trafficgym.core.measure.exhaust import co2_rate, exhaust_of
from trafficgym.core.measure.metrics import Metrics, Trips, summarise
from trafficgym.core.measure.sensors import Sighting
from trafficgym.core.model import FAR, VehicleKind
from trafficgym.core.setup.map import KINDS
from trafficgym.envs.backends.people import PeopleTracker
from trafficgym.envs.backends.sensing import Sightings, count_if_seen, read_sensors_from, sense_all
from trafficgym.envs.backends.simulator import OtherSimulator, VehicleReport
from trafficgym.scenario.errors import ScenarioWarning


class _Lane(NamedTuple):
    """What one lane of one leg means for a route; see `LanePlan`."""

    seen_by: int
    to_line: float
    charged_to: int


class _Leg(NamedTuple):
    lanes: list[_Lane]
    usual: _Lane  # for a vehicle that has no lane on it yet
    signal: int  # the sensor of the signalled movement that ends it, or 0


@dataclass
class _TripTotals:
    depart: float
    key: int  # of its random draws
    vehicle_class: str
    length: float
    roads: tuple[str, ...] = ()
    leg: int = 0  # the first whose junction it has not entered
    entered: float = math.nan
    arrived: float = math.nan
    free_time: float = 0.0
    waited: float = 0.0  # for the next signal
    entry_wait: float = 0.0  # the part of that which it spent outside the network
    total: float = 0.0
    longest: float = 0.0
    queued: float = 0.0
    approach: float = math.nan
    speed: float = math.nan  # a second ago


class VehicleTracker:
    def __init__(self, episode: Episode, simulator: OtherSimulator) -> None:
        self.episode, self.simulator, self.map = episode, simulator, episode.compiled.map
        self.trips: dict[str, _TripTotals] = {}
        self._open: dict[str, _TripTotals] = {}
        self._plans: dict[tuple[str, ...], list[_Leg]] = {}
        self._seen: list[tuple[Any, ...]] = []
        self._segments = self.map.model.segments[: len(self.map.lanes)][
            ["index", "sensor", "is_approach"]
        ].tolist()
        self._longest = np.zeros(len(self.map.sensor_lanes))
        self._discarded = self._start = self._stops = 0
        self._co2 = 0.0  # mg
        has_people = episode.compiled.scenario.pedestrians.flows
        self._people = PeopleTracker(episode) if has_people else None

    def _plan(self, roads: tuple[str, ...]) -> list[_Leg]:
        if roads not in self._plans:
            state, segments = self.episode.state, self.map.model.segments
            path = [self.map.network.road_index[road] for road in roads]
            first = self.episode.add_route(path, sum(self.map.class_bits.values()))
            self._plans[roads] = []
            for leg in state.routing.legs[first : first + len(path)]:
                steps = state.routing.lane_plans[leg["first_plan"] :][
                    : state.model.roads["lanes"][leg["road"]]
                ]
                lanes = [_Lane(*row) for row in steps[list(_Lane._fields)].tolist()]
                best = int(steps["cost"].argmin())
                is_signalled = (
                    steps["exit"][best] >= 0 and segments["link"][steps["exit"][best]] >= 0
                )
                self._plans[roads].append(
                    _Leg(lanes, lanes[best], lanes[best].charged_to * is_signalled)
                )
        return self._plans[roads]

    def step(self) -> None:
        signals = self.episode.state.signals
        for id, depart in self.simulator.step().items():
            key, route = zlib.crc32(id.encode()) >> 1, self.simulator.route(id)
            trip = _TripTotals(depart, key, *self.simulator.vehicle_type(id), route)
            self.trips[id] = self._open[id] = trip
        signals.tick += 1
        if self._people:
            self._people.step(self.simulator.people())
        self._seen, unseen = [], dict(self._open)
        for report in self.simulator.reports():
            self._follow(unseen.pop(report.id), report, signals.tick)
        for id, trip in unseen.items():
            if math.isnan(trip.entered) and not self.simulator.is_waiting(id):
                self._discarded += 1
                del self.trips[id], self._open[id]
            elif math.isnan(trip.entered):
                roads = trip.roads if len(trip.roads) > 2 else self.simulator.route(id)
                sensor = self._plan(roads)[0].usual.charged_to
                self._wait(trip, sensor, 1.0, True)
                trip.entry_wait = trip.waited
                self._emit(sensor, exhaust_of(trip.vehicle_class).idle, False)
                self._see(trip, (0, 0, sensor, False), 0.0, 0.0, 0.0)
            else:
                trip.arrived = signals.tick - 1.0  # as SUMO and CityFlow count it
                del self._open[id]

    def _follow(self, trip: _TripTotals, car: VehicleReport, now: float) -> None:
        if math.isnan(trip.entered):
            trip.entered, trip.roads = now - 1.0, self.simulator.route(car.id)
        elif (road := self.map.network.road_of_lane.get(car.lane or "")) is not None:
            if trip.roads[car.leg : car.leg + 1] != (self.map.network.roads[road].id,):
                trip.roads = self.simulator.route(car.id)  # it has been rerouted
        plan = self._plan(trip.roads)
        leg = min(car.leg + (car.lane is None), len(plan) - 1)
        for passed in plan[trip.leg : leg]:
            if passed.signal:
                self.episode.state.signals.measures["passed"][passed.signal] += 1
                trip.waited = trip.entry_wait = 0.0
                if self.episode.state.has_sensors:
                    count_if_seen(self.episode.state, trip.key, passed.signal)
        trip.leg = leg
        lane, sensor, is_approach = plan[leg].usual, 0, False
        if car.lane in self.map.lane_index:
            index, sensor, is_approach = self._segments[self.map.lane_index[car.lane]]
            lane = plan[leg].lanes[min(index, len(plan[leg].lanes) - 1)]
        is_waiting, share = car.speed < WAITING_SPEED, car.speed / car.desired
        if car.is_dwelling:
            is_waiting, share = False, 1.0
        trip.free_time += share
        crossing = plan[leg - 1].signal if car.lane is None else 0
        self.episode.state.signals.measures["delay"][crossing or lane.charged_to] += 1 - share
        self._wait(trip, lane.charged_to, 0.0, is_waiting)
        accel = 0.0 if math.isnan(trip.speed) else car.speed - trip.speed
        exhaust: Any = exhaust_of(trip.vehicle_class)
        co2 = 0.0 if car.position == -FAR else co2_rate(exhaust, car.speed, accel)  # or is parked
        self._emit(crossing or lane.charged_to, co2, is_waiting and trip.speed >= WAITING_SPEED)
        trip.speed = car.speed
        if is_approach:
            trip.queued += is_waiting
            trip.approach = 1.0 if math.isnan(trip.approach) else trip.approach + 1
        seen_by, exit_sensor = 0 if crossing else lane.seen_by, 0 if is_approach else sensor
        sensors = seen_by, exit_sensor, lane.charged_to, is_approach
        self._see(trip, sensors, lane.to_line - car.position, car.speed, 1 - share)

    def _see(
        self,
        trip: _TripTotals,
        sensors: tuple[int, ...],
        distance: float,
        speed: float,
        lost: float,
    ) -> None:
        """Adds a `Sighting`."""
        body = trip.length, KINDS.get(trip.vehicle_class, VehicleKind.CAR), 1.0
        waits = trip.waited, trip.entry_wait
        self._seen.append((trip.key, *sensors, distance, speed, *waits, lost, *body))

    def _emit(self, sensor: int, co2: float, has_stopped: bool) -> None:
        self._co2 += co2
        self._stops += has_stopped
        if len(emissions := self.episode.state.signals.emissions):
            emissions["co2"][sensor] += co2
            emissions["stops"][sensor] += has_stopped

    def _wait(self, trip: _TripTotals, sensor: int, delay: float, is_waiting: bool) -> None:
        measures = self.episode.state.signals.measures
        measures["delay"][sensor] += delay
        if is_waiting:
            trip.waited += 1
            trip.total += 1
            so_far = min(trip.waited, trip.total)  # which leaves out a warm-up
            trip.longest = max(trip.longest, so_far)
            measures["waited"][sensor] += 1
            self._longest[sensor] = max(self._longest[sensor], so_far)

    def measure(self) -> None:
        state, seen = self.episode.state, Sightings(vehicles=np.array(self._seen, Sighting.dtype))
        sense_all(state.signals, seen)
        if state.has_sensors:
            read_sensors_from(state, seen)

    def begin_measuring(self) -> None:
        """Leave all that has happened so far out of the metrics."""
        self.trips, self._start = dict(self._open), self.episode.state.signals.tick
        for trip in self.trips.values():
            trip.free_time = trip.total = trip.longest = trip.queued = 0.0
            trip.approach = math.nan
        self._longest[:] = self._co2 = self._stops = 0
        self.simulator.lane_changes = self.simulator.collisions = 0
        if self._people:
            self._people.begin_measuring()

    def metrics(self) -> Metrics:
        def column(name: str) -> Any:
            return np.array([getattr(trip, name) for trip in self.trips.values()], float)

        if self._discarded:
            warnings.warn(
                f"{self.episode.compiled.scenario.name}: {self._discarded} vehicles were discarded "
                "before they entered, as the config asks, and are in no mean",
                ScenarioWarning,
                stacklevel=1,
            )
        now = self.episode.state.signals.tick
        travel = np.fmin(column("arrived"), now) - np.maximum(column("depart"), self._start)
        times = [column(name) for name in ("depart", "entered", "arrived")]
        waits = [column(name) for name in ("total", "longest", "queued", "approach")]
        trips = Trips._make([*times, travel, travel - column("free_time"), *waits])
        return summarise(
            trips,
            self.map.approaches * (now - self._start),
            self._stops,
            self._co2,
            running=sum(not math.isnan(trip.entered) for trip in self._open.values()),
            lane_changes=self.simulator.lane_changes,
            collisions=self.simulator.collisions,
            deadlocks_broken=None,
            gridlocked=None,
            hard_brakes=None,
            **(self._people.metrics() if self._people else {}),
        )

    def longest_waits(self) -> dict[str, float]:
        return self.map.by_approach(self._longest)
