"""The `get_` methods of CityFlow's `Engine`. Dictionaries are new, and sorted by key."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from trafficgym.cityflow.kernels import LaneCounts, count_by_lane
from trafficgym.core.episode import Episode
from trafficgym.core.measure.metrics import trips_of
from trafficgym.core.setup.routes import Schedule


class Queries(ABC):
    def __init__(self, episode: Episode) -> None:
        self._episode, self._map = episode, episode.compiled.map
        self._lane_ids = sorted(self._map.lane_index)
        rank = np.full(len(self._map.parts), len(self._lane_ids))
        rank[[self._map.lane_index[id] for id in self._lane_ids]] = range(len(self._lane_ids))
        self._lanes = LaneCounts(rank=rank, counts=np.zeros(len(self._lane_ids) + 1))
        self._named: tuple[Schedule | None, Any, Any] = None, None, None

    @abstractmethod
    def _just_pushed(self) -> list[str]:
        """The vehicles pushed since the last step, which the core has not met yet."""

    def _names(self) -> tuple[Any, Any]:
        """By trip: its id, and that id's rank in sorted order."""
        schedule = self._episode.schedule
        if self._named[0] is not schedule:
            self._named = (
                schedule,
                schedule.ids.astype(object),
                np.argsort(np.argsort(schedule.ids)),
            )
        return self._named[1:]

    def _running(self) -> tuple[Any, Any, Any]:
        """Each running vehicle's trip, segment and distance, by index."""
        state = self._episode.state
        running = slice(1, state.count + 1)
        here = state.vehicles["here"][running]
        return (
            state.vehicles["trip"][running],
            state.occupancies["segment"][here],
            state.driving.x[running] - state.occupancies["origin"][here],
        )

    def _by_vehicle(self, trips: Any, values: Any) -> dict[str, float]:
        ids, rank = self._names()
        order = np.argsort(rank[trips])
        return dict(zip(ids[trips[order]].tolist(), values[order].tolist(), strict=True))

    def _by_lane(self, only_waiting: bool) -> dict[str, int]:
        count_by_lane(self._episode.state, self._lanes, only_waiting)
        return dict(zip(self._lane_ids, self._lanes.counts.tolist(), strict=False))

    def _slot(self, vehicle_id: str) -> int:
        """0 for a vehicle that waits to enter."""
        state, trip = self._episode.state, self._episode.schedule.trip_of.get(vehicle_id)
        if (
            trip is None
            or trip >= state.demand.next_trip
            or state.demand.trip_states["arrived"][trip]
        ):
            if vehicle_id in self._just_pushed():
                return 0
            raise RuntimeError(f"Vehicle '{vehicle_id}' not found")
        return int(state.demand.trip_states["vehicle"][trip])

    def get_current_time(self) -> float:
        return round(self._episode.state.tick * self._episode.compiled.dt, 9)

    def get_vehicle_count(self) -> int:
        return self._episode.state.count

    def get_vehicles(self, include_waiting: bool = False) -> list[str]:
        trip_states = self._episode.state.demand.trip_states[: self._episode.state.demand.next_trip]
        is_listed = trip_states["arrived"] == 0 if include_waiting else trip_states["vehicle"] > 0
        listed = self._names()[0][np.flatnonzero(is_listed)].tolist()
        return listed + self._just_pushed() if include_waiting else listed

    def get_lane_vehicle_count(self) -> dict[str, int]:
        return self._by_lane(False)

    def get_lane_waiting_vehicle_count(self) -> dict[str, int]:
        return self._by_lane(True)

    def get_lane_vehicles(self) -> dict[str, list[str]]:
        trips, segments, distances = self._running()
        ranks = self._lanes.rank[segments]
        ids = self._names()[0][trips[np.lexsort((-distances, ranks))]].tolist()
        ends = np.bincount(ranks, minlength=len(self._lane_ids)).cumsum().tolist()
        return {
            lane: ids[start:end]
            for lane, start, end in zip(self._lane_ids, [0, *ends], ends, strict=False)
        }

    def get_vehicle_speed(self) -> dict[str, float]:
        state = self._episode.state
        return self._by_vehicle(
            state.vehicles["trip"][1 : state.count + 1], state.driving.speed[1 : state.count + 1]
        )

    def get_vehicle_distance(self) -> dict[str, float]:
        trips, _, distances = self._running()
        return self._by_vehicle(trips, distances)

    def get_vehicle_info(self, vehicle_id: str) -> dict[str, str]:
        index, state, roads = self._slot(vehicle_id), self._episode.state, self._map.network.roads
        if not index:
            return {"running": "0"}
        here = state.occupancies[state.vehicles["here"][index]]
        segment, leg = int(here["segment"]), int(here["leg"])
        is_on_lane = segment < len(self._map.lanes)
        route = state.routing.legs["road"][
            leg : leg + state.routing.legs["remaining"][leg] + 1
        ].tolist()
        if not is_on_lane:  # CityFlow still counts the road that it is leaving
            route.insert(0, state.model.segments["road"][state.model.segments["source"][segment]])
        info = {
            "distance": f"{state.driving.x[index] - here['origin']:.6f}",
            "drivable": str(self._map.segment_ids[segment]),
            "route": "".join(f"{roads[road].id} " for road in route),
            "running": "1",
            "speed": f"{state.driving.speed[index]:.6f}",
        }
        if is_on_lane:
            info |= {"intersection": roads[route[0]].end, "road": roads[route[0]].id}
        return dict(sorted(info.items()))

    def get_leader(self, vehicle_id: str) -> str:
        index, state = self._slot(vehicle_id), self._episode.state
        occupancies, p = state.occupancies, state.vehicles["here"][index]
        while p:
            ahead = occupancies["ahead"][p]
            while (
                ahead
                and state.driving.x[occupancies["vehicle"][ahead]] < occupancies["origin"][ahead]
            ):
                ahead = occupancies["ahead"][ahead]  # that one has only claimed the segment
            if ahead:
                return self._names()[0][state.vehicles["trip"][occupancies["vehicle"][ahead]]]
            p = occupancies["onward"][p]
        return ""

    def get_average_travel_time(self) -> float:
        times = trips_of(self._episode).travel_time
        return float(times.sum()) / max(len(times) + len(self._just_pushed()), 1)
