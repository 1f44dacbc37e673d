"""Follows a peer's vehicles second by second, and keeps the accounts that the core would."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trafficgym.core.episode import World
from trafficgym.core.measure.metrics import Metrics, Trips, summarise
from trafficgym.core.state import WAITING_SPEED
from trafficgym.envs.backends.sensing import Crowd, Seen, sense_crowd
from trafficgym.envs.backends.simulator import Peer, Sighting
from trafficgym.scenario.errors import ScenarioWarning


class _Lane(NamedTuple):
    """What one lane of one leg means for a route; see `Step`."""

    seen_by: int
    to_line: float
    charged_to: int


class _Leg(NamedTuple):
    lanes: list[_Lane]
    usual: _Lane  # for a vehicle that has no lane on it yet
    signal: int  # the sensor of the signalled movement that ends it, or 0


@dataclass
class _Account:
    depart: float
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


class Census:
    def __init__(self, world: World, peer: Peer) -> None:
        self.world, self.peer, self.map = world, peer, world.setup.map
        self.accounts: dict[str, _Account] = {}
        self._open: dict[str, _Account] = {}
        self._plans: dict[tuple[str, ...], list[_Leg]] = {}
        self._seen: list[tuple[Any, ...]] = []
        self._segments = self.map.model.segments[: len(self.map.lanes)][
            ["index", "sensor", "is_gate"]
        ].tolist()
        self._longest = np.zeros(len(self.map.sensor_lanes))
        self._discarded = 0

    def _plan(self, roads: tuple[str, ...]) -> list[_Leg]:
        if roads not in self._plans:
            state, segments = self.world.state, self.map.model.segments
            path = [self.map.network.road_index[road] for road in roads]
            first = self.world.add_route(path, sum(self.map.class_bits.values()))
            self._plans[roads] = []
            for leg in state.legs[first : first + len(path)]:
                steps = state.steps[leg["first_step"] :][: state.model.roads["lanes"][leg["road"]]]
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
        panel = self.world.state.panel
        for id, depart in self.peer.step().items():
            self.accounts[id] = self._open[id] = _Account(depart, self.peer.route(id))
        panel.tick += 1
        self._seen, unseen = [], dict(self._open)
        for sighting in self.peer.sightings():
            self._follow(unseen.pop(sighting.id), sighting, panel.tick)
        for id, account in unseen.items():
            if math.isnan(account.entered) and not self.peer.is_waiting(id):
                self._discarded += 1
                del self.accounts[id], self._open[id]
            elif math.isnan(account.entered):
                roads = account.roads if len(account.roads) > 2 else self.peer.route(id)
                sensor = self._plan(roads)[0].usual.charged_to
                self._wait(account, sensor, 1.0, True)
                account.entry_wait = account.waited
                self._seen.append((0, 0, sensor, False, 0, 0, account.waited, account.waited))
            else:
                account.arrived = panel.tick - 1.0  # as both peers count it
                del self._open[id]

    def _follow(self, account: _Account, car: Sighting, now: float) -> None:
        if math.isnan(account.entered):
            account.entered, account.roads = now - 1.0, self.peer.route(car.id)
        plan = self._plan(account.roads)
        leg = min(car.leg + (car.lane is None), len(plan) - 1)
        for passed in plan[account.leg : leg]:
            if passed.signal:
                self.world.state.panel.measures["passed"][passed.signal] += 1
                account.waited = account.entry_wait = 0.0
        account.leg = leg
        lane, sensor, is_gate = plan[leg].usual, 0, False
        if car.lane in self.map.lane_index:
            index, sensor, is_gate = self._segments[self.map.lane_index[car.lane]]
            lane = plan[leg].lanes[min(index, len(plan[leg].lanes) - 1)]
        is_waiting, share = car.speed < WAITING_SPEED, car.speed / car.desired
        account.free_time += share
        crossing = plan[leg - 1].signal if car.lane is None else 0
        self.world.state.panel.measures["delay"][crossing or lane.charged_to] += 1 - share
        self._wait(account, lane.charged_to, 0.0, is_waiting)
        if is_gate:
            account.queued += is_waiting
            account.approach = 1.0 if math.isnan(account.approach) else account.approach + 1
        seen_by = 0 if crossing else lane.seen_by
        distance = lane.to_line - car.position
        self._seen.append(
            (
                seen_by,
                0 if is_gate else sensor,
                lane.charged_to,
                is_gate,
                distance,
                car.speed,
                account.waited,
                account.entry_wait,
            )
        )

    def _wait(self, account: _Account, sensor: int, delay: float, is_waiting: bool) -> None:
        measures = self.world.state.panel.measures
        measures["delay"][sensor] += delay
        if is_waiting:
            account.waited += 1
            account.total += 1
            account.longest = max(account.longest, account.waited)
            measures["waited"][sensor] += 1
            self._longest[sensor] = max(self._longest[sensor], account.waited)

    def measure(self) -> None:
        sense_crowd(self.world.state.panel, Crowd(vehicles=np.array(self._seen, Seen.dtype)))

    def metrics(self) -> Metrics:
        def column(name: str) -> Any:
            return np.array([getattr(account, name) for account in self.accounts.values()], float)

        if self._discarded:
            warnings.warn(
                f"{self.world.setup.scenario.name}: {self._discarded} vehicles were discarded "
                "before they entered, as the config asks, and are in no mean",
                ScenarioWarning,
                stacklevel=1,
            )
        now = self.world.state.panel.tick
        travel = np.fmin(column("arrived"), now) - column("depart")
        times = [column(name) for name in ("depart", "entered", "arrived")]
        waits = [column(name) for name in ("total", "longest", "queued", "approach")]
        trips = Trips._make([*times, travel, travel - column("free_time"), *waits])
        return summarise(
            trips,
            self.map.gates * now,
            running=sum(not math.isnan(account.entered) for account in self._open.values()),
            lane_changes=self.peer.lane_changes,
            collisions=self.peer.collisions,
            deadlocks_broken=None,
            gridlocked=None,
            hard_brakes=None,
        )

    def longest_waits(self) -> dict[str, float]:
        return self.map.by_gate(self._longest)
