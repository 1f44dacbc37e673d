"""Checks a running simulation from the outside, by `vehicles()`, `signals()` and the scenario.
Only to tell who waits for whom does it look inside."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from benchmarks.jams import Cause, standstills
from trafficgym.core.junctions.clusters import vehicle_in_a_ring
from trafficgym.recording import Vehicles, parked_now
from trafficgym.simulation import Simulation

OVERLAP = 0.3  # m
HARDEST_BRAKING = 8.0  # m/s2
COULD_STOP = 4.0  # m/s2: whoever could have stopped with this must not cross at red
LOCKED = 60.0  # s of standing, and then of being in a ring
Floats = NDArray[np.float64]


def overlaps(cars: Vehicles) -> list[tuple[int, int, float]]:
    """Pairs of bodies that are more than OVERLAP into each other, by separating axes."""
    if len(cars) < 2:
        return []
    along = np.column_stack([np.cos(cars.heading), np.sin(cars.heading)])
    across = along[:, ::-1] * (-1, 1)
    centres = np.column_stack([cars.x, cars.y]) - along * cars.length[:, None] / 2
    a, b = KDTree(centres).query_pairs(cars.length.max() + 1, output_type="ndarray").T

    def extent(i: NDArray[np.intp], axis: Floats) -> Floats:
        return (
            cars.length[i] * abs((along[i] * axis).sum(1))
            + cars.width[i] * abs((across[i] * axis).sum(1))
        ) / 2

    depths = [
        extent(a, axis) + extent(b, axis) - abs(((centres[a] - centres[b]) * axis).sum(1))
        for axis in (along[a], across[a], along[b], across[b])
    ]
    depth = np.min(depths, axis=0)
    return [(a[i], b[i], depth[i]) for i in np.flatnonzero(depth > OVERLAP)]


class Referee:
    """Call `look` after each run; `faults` collects what was wrong. Braking and red lights are
    judged only between looks that are one step apart."""

    def __init__(self, sim: Simulation) -> None:
        self.sim, self.network = sim, sim.scenario.network
        self.faults: list[str] = []
        self.kinds: Counter[str] = Counter()
        self._before: tuple[float, Vehicles] | None = None
        self._ring_since = np.inf
        self._top_speed = max(driver.max_speed for driver in sim.scenario.demand.drivers)
        self._connectors = {c.id: c for c in self.network.connectors}
        self._could_stop: dict[int, tuple[str, set[int]]] = {}
        self._links: dict[str, list[tuple[str, int]]] = {}
        for c in self.network.connectors:
            if c.signal is not None:
                self._links.setdefault(c.source, []).append((c.signal, c.link))
        self._gates = np.array(list(self._links))

    def fault(self, kind: str, detail: str) -> None:
        self.kinds[kind] += 1
        self.faults.append(f"{kind} at {self.sim.time:g} s: {detail}")

    def _places(self, cars: Vehicles, i: int) -> tuple[set[str], set[str]]:
        """The road or junctions that a body is on, and those next to them."""
        roads, road_of, lane = self.network.roads, self.network.road_of_lane, cars.lane[i]
        if lane in road_of:
            road = roads[road_of[lane]]
            on = {f"road {road.id}", *[road.start] * int(cars.s[i] < cars.length[i])}
            return on, on | {road.start, road.end}
        source = (
            self._connectors[lane].source if lane in self._connectors else lane.partition(">")[0]
        )
        road = roads[road_of[source]]
        on = {road.end, *[f"road {road.id}"] * int(cars.s[i] < cars.length[i])}
        return on, on

    def look(self) -> Vehicles:
        cars = self.sim.vehicles(detailed_only=True)
        for a, b, depth in overlaps(cars):
            (on_a, near_a), (on_b, near_b) = self._places(cars, a), self._places(cars, b)
            if on_a & near_b or on_b & near_a:  # else two roads are drawn across each other
                where = [f"{cars.id[i]} on {cars.lane[i]} at {cars.s[i]:.1f}" for i in (a, b)]
                self.fault("overlap", f"{where[0]} and {where[1]}, by {depth:.2f} m")
        if len(np.unique(cars.trip)) < len(cars):
            self.fault("doubled", "a vehicle is on the road twice")
        if not ((cars.speed >= 0) & (cars.speed <= self._top_speed + 1e-3)).all():
            self.fault("speed", "outside its bounds")
        self._judge_jams()
        if self._before is not None:
            self._compare(*self._before, cars)
        self._before = self.sim.time, cars
        return cars

    def _judge_jams(self) -> None:
        state = self.sim.episode.state
        if Cause.FALSE_JAM in standstills(state).values():
            self.fault("jam", "a vehicle stands for ten minutes with nothing to explain it")
        is_disturbed = state.routing.reroutes or len(state.meso.queues)  # these may make a ring
        v = 0 if is_disturbed else vehicle_in_a_ring(state, round(LOCKED / state.dt))
        self._ring_since = min(self._ring_since, self.sim.time) if v else np.inf
        if self.sim.time - self._ring_since >= LOCKED:  # else others in it may still be moving
            self.fault("ring", f"trip {state.vehicles['trip'][v]} waits for itself in a cluster")

    def _compare(self, then: float, old: Vehicles, new: Vehicles) -> None:
        elapsed = self.sim.time - then
        _, was, now = np.intersect1d(old.trip, new.trip, assume_unique=True, return_indices=True)
        moved = np.hypot(new.x[now] - old.x[was], new.y[now] - old.y[was])
        if elapsed > 1.5 * self.sim.dt:
            self._could_stop = {}
            return
        fastest = np.maximum(old.speed[was], new.speed[now])
        for i in now[moved > 2 * fastest * elapsed + 8]:  # shapes and stated lengths differ
            self.fault("teleport", f"{new.id[i]} on {new.lane[i]}")
        for i in now[old.speed[was] - new.speed[now] > HARDEST_BRAKING * elapsed + 0.3]:
            self.fault("braking", f"{new.id[i]} on {new.lane[i]} at {new.s[i]:.1f}")
        self._judge_lights(old, new, dict(zip(new.trip[now].tolist(), now.tolist(), strict=True)))

    def _judge_lights(self, old: Vehicles, new: Vehicles, index: dict[int, int]) -> None:
        """Remembers, for each vehicle, the links that have been shut since it could have
        stopped."""
        shown, remembered = self.sim.signals(), {}
        for i in np.flatnonzero(np.isin(old.lane, self._gates)).tolist():
            lane, trip = str(old.lane[i]), int(old.trip[i])
            shut = {link for signal, link in self._links[lane] if shown[signal][link] in "ry"}
            room = self.network.lanes[lane].length - old.s[i] - 6.5  # lines may be set back
            if old.speed[i] ** 2 > 2 * COULD_STOP * room:
                earlier = self._could_stop.get(trip, ("", set()))
                shut &= earlier[1] if earlier[0] == lane else set()
            remembered[trip] = lane, shut
            crossed = self._connectors.get(new.lane[index[trip]]) if trip in index else None
            if crossed and crossed.source == lane and crossed.signal and crossed.link in shut:
                self.fault("red", f"{old.id[i]} entered {crossed.id}")
        self._could_stop = remembered

    def count(self) -> None:
        """Every due vehicle is in exactly one place."""
        trips, cars, metrics = self.sim.trips(), self.sim.vehicles(), self.sim.metrics()
        running = ~np.isnan(trips["entered"]) & np.isnan(trips["arrived"])
        found = np.sort(np.append(cars.trip, parked_now(self.sim.episode)["trip"]))
        if not np.array_equal(np.flatnonzero(running), found):
            self.fault(
                "lost", "the vehicles on the road are not those that entered and have not arrived"
            )
        if metrics.due != metrics.finished + len(found) + metrics.waiting_to_enter:
            self.fault("lost", "the counts do not add up")
        if metrics.collisions:
            self.fault("collision", f"the engine counted {metrics.collisions}")

    def drain(self, patience: float = 900.0) -> None:
        """Run on until the network is empty or shows a ring; any other standstill is a fault."""
        finished = -1
        while (metrics := self.sim.metrics()).finished < metrics.due and not metrics.gridlocked:
            if metrics.finished == finished:
                self.fault(
                    "standstill", f"{metrics.running} running, {metrics.waiting_to_enter} outside"
                )
                return
            finished = metrics.finished
            self.sim.run(patience)
            self.look()
        self.count()
