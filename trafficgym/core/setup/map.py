"""Compiles a scenario's network and drivers into a `Model`, and remembers what is where."""

from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.measure.exhaust import CAR, exhaust_of
from trafficgym.core.model import (
    DriverClass,
    Model,
    Outline,
    Point,
    Road,
    Segment,
    Turn,
    VehicleKind,
)
from trafficgym.core.setup.conflicts import APPROACH, ConflictBuilder
from trafficgym.core.setup.crossings import level_crossings
from trafficgym.core.setup.crosswalks import add_crosswalks, walk_legs
from trafficgym.core.setup.detours import SPARE, stranding_turns, with_detours
from trafficgym.scenario.departures import counting
from trafficgym.scenario.drivers import Driver
from trafficgym.scenario.network import Connector, Lane
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.settings.variation import STYLES, styled

Array = NDArray[Any]
KINDS = {
    **dict.fromkeys(("bus", "coach", "tram", "rail_urban"), VehicleKind.TRANSIT),
    **dict.fromkeys(("truck", "trailer"), VehicleKind.TRUCK),
    "emergency": VehicleKind.EMERGENCY,
    "bicycle": VehicleKind.BICYCLE,
}
LONG = 6.0  # m: a longer vehicle sweeps its own, wider, conflict areas
TRAIN, CARRIAGE = 60.0, 12.0  # m: a train follows its track, and sweeps only as one carriage does
U_TURN = -0.85  # the cosine of the least angle that is one
LINE = 0.01  # m: how far before a lane's end vehicles are held


class Map:
    def __init__(self, scenario: Scenario) -> None:
        self.network = network = scenario.network
        self.drivers = scenario.demand.drivers
        self.bodies = np.array([(driver.length, driver.width) for driver in self.drivers])
        self.class_bits = {name: 1 << i for i, name in enumerate(scenario.demand.vehicle_classes)}
        self.long_classes = {d.vehicle_class for d in self.drivers if d.length > LONG}
        long_bits = sum(self.class_bits[name] for name in self.long_classes)
        longest = float(self._rigid_bodies[:, 0].max())
        self._is_short = [
            min(lane.length for lane in road.lanes) < longest + SPARE for road in network.roads
        ]
        stranding = stranding_turns(network, scenario.paths, self._is_short)
        junctions = (
            [with_detours(network, j, stranding) for j in network.junctions]
            if stranding
            else network.junctions
        )

        self.lanes = list(network.lanes.values())
        self.lane_index = {lane.id: index for index, lane in enumerate(self.lanes)}
        listed = [c for junction in junctions for c in junction.connectors]
        order = np.argsort([self.lane_index[c.source] for c in listed], kind="stable")
        self.connectors: list[Connector] = [listed[index] for index in order]
        self.first_link = dict(
            zip(
                [s.id for s in network.signals],
                _starts([s.links for s in network.signals]).tolist(),
                strict=True,
            )
        )

        counts = np.array([len(junction.connectors) for junction in junctions])
        own = np.array([len(junction.connectors) for junction in network.junctions])
        segments = self._segments()
        connectors = segments[len(self.lanes) :]
        connectors["junction"] = np.repeat(np.arange(len(junctions)), counts)[order]
        connectors["is_detour"] = (counting(counts) >= np.repeat(own, counts))[order]
        self._ban_u_turns(scenario, segments)
        self.crosswalks = sorted(
            scenario.pedestrians.used, key=lambda c: self.first_link.get(c.signal or "", np.inf)
        )
        self._assign_sensors(segments)
        barred = [len(self.lanes) + i for i, c in enumerate(self.connectors) if c.has_barrier]
        self.model = Model(
            segments=segments,
            car_exhaust=[CAR],
            has_only_cars=all(exhaust_of(each.vehicle_class) == CAR for each in self.drivers),
            drivers=self._driver_classes(),
            longest=longest,
            inward=-1 if network.left_hand else 1,
            top_speed=max(lane.speed for lane in self.lanes),
            **self._roads(segments),
            **self._outlines(),
            **level_crossings(segments, barred),
            crosswalks=[],
            walk_legs=walk_legs(scenario.pedestrians, self.crosswalks),
        )
        conflicts = ConflictBuilder(self.model, self._sizes, long_bits, network.signals)
        rows = len(self.lanes) + np.argsort(order)
        by_junction = {}
        for junction, first, count in zip(junctions, _starts(counts), counts, strict=True):
            if count:
                by_junction[junction.id] = rows[first : first + count]
                conflicts.add(junction, by_junction[junction.id])
        conflicts.finish()
        if self.crosswalks:
            crossed = {c.junction for c in self.crosswalks} & by_junction.keys()
            paths = {id: conflicts.sweep(by_junction[id], APPROACH) for id in crossed}
            add_crosswalks(self.model, self.crosswalks, self.crosswalk_sensors, paths)
        lanes, roads = segments[: len(self.lanes)], self.model.roads
        setbacks = lanes["length"] - np.minimum(lanes["stop_line"], lanes["long_stop_line"])
        roads["setback"] = np.maximum.reduceat(setbacks, roads["first_lane"])

    @classmethod
    def of(cls, scenario: Scenario) -> "Map":
        return scenario.derived(cls, lambda: cls(scenario))

    @property
    def parts(self) -> list[Lane | Connector]:
        """By segment."""
        return [*self.lanes, *self.connectors]

    @cached_property
    def segment_ids(self) -> NDArray[np.str_]:
        return np.array([part.id for part in self.parts])

    def by_approach(self, by_sensor: Array) -> dict[str, float]:
        """A sensor's value for each signalled lane, by the lane's id."""
        lanes = np.flatnonzero(self.model.segments["is_approach"])
        sensors = np.sort(self.model.segments["sensor"][lanes])
        return {self.lanes[self.sensor_lanes[i]].id: float(by_sensor[i]) for i in sensors}

    def add_driver(self, driver: Driver) -> None:
        """Of a known vehicle class. Conflict areas stay those of the scenario's own vehicles."""
        self.drivers += (driver,)
        self.bodies = np.vstack([self.bodies, (driver.length, driver.width)])
        self.model.drivers = self._driver_classes()  # type: ignore[assignment]

    def _segments(self) -> Array:
        segments = Segment.table(length=[part.length for part in self.parts])
        lanes, connectors = segments[: len(self.lanes)], segments[len(self.lanes) :]
        widths = np.array([len(road.lanes) for road in self.network.roads])
        lanes["road"], lanes["index"] = np.repeat(np.arange(len(widths)), widths), counting(widths)
        lanes["clear"], lanes["stop_line"] = lanes["length"], lanes["length"] * (1 - 1e-6) - LINE
        lanes["long_stop_line"] = lanes["stop_line"]
        lanes["link"] = lanes["upstream"] = -1
        segments["allowed"] = [
            sum(bit for name, bit in self.class_bits.items() if part.permits(name))
            for part in self.parts
        ]
        source = np.array([self.lane_index[c.source] for c in self.connectors], int)
        target = np.array([self.lane_index[c.target] for c in self.connectors], int)
        connectors["is_connector"] = True
        connectors["source"] = source
        connectors["target"] = target
        connectors["road"] = lanes["road"][target]
        connectors["allowed"] &= lanes["allowed"][source] & lanes["allowed"][target]
        connectors["visibility"] = [c.visibility for c in self.connectors]
        connectors["link"] = [
            -1 if c.signal is None else self.first_link[c.signal] + c.link for c in self.connectors
        ]
        segments["inner_link"] = -1
        for row, c in enumerate(self.connectors):
            if c.signal is not None and c.inner_link is not None:
                connectors["inner_link"][row] = self.first_link[c.signal] + c.inner_link
        lanes["connectors"] = np.bincount(source, minlength=len(lanes))
        lanes["first_connector"] = len(lanes) + _starts(lanes["connectors"])
        straightest = np.argsort([c.speed for c in self.connectors], kind="stable")
        lanes["upstream"][target[straightest]] = len(lanes) + straightest  # the last write stays
        return segments

    def _ban_u_turns(self, scenario: Scenario, segments: Array) -> None:
        """A long vehicle sweeps a whole junction in a U-turn, so it makes only those on its
        paths."""
        if not self.long_classes:
            return
        ends = np.array([lane.shape[[0, 1, -2, -1]] for lane in self.lanes])
        starts, stops = (np.arctan2(*(ends[:, i + 1] - ends[:, i]).T) for i in (0, 2))
        connectors = segments[len(self.lanes) :]
        turning = np.cos(starts[connectors["target"]] - stops[connectors["source"]]) < U_TURN
        for name in self.long_classes:
            needed = {
                turn
                for (_, of), path in scenario.paths.items()
                if of == name
                for turn in pairwise(path)
            }
            for c in np.flatnonzero(turning):
                if (segments["road"][connectors["source"][c]], connectors["road"][c]) not in needed:
                    connectors["allowed"][c] &= ~self.class_bits[name]

    def _assign_sensors(self, segments: Array) -> None:
        """Each signal's incoming lanes in the order of their links, and its crosswalks; and then
        all other exits. In `sensor_lanes`, -1 stands for what is no lane."""
        connectors = segments[len(self.lanes) :]
        signalled = connectors[connectors["link"] >= 0]
        signalled = signalled[np.argsort(signalled["link"], kind="stable")]
        owners: dict[int, str | None] = {}
        for c in np.argsort(connectors["link"], kind="stable")[len(connectors) - len(signalled) :]:
            owners.setdefault(int(connectors["source"][c]), self.connectors[c].signal)
        watched: dict[str | None, list[int | str]] = defaultdict(list)
        for lane, owner in owners.items():
            watched[owner].append(lane)
        for crosswalk in self.crosswalks:
            watched[crosswalk.signal].append(crosswalk.id)
        subjects: list[int | str] = [-1]
        self.sensors_of: dict[str, range] = {}
        for id in self.first_link:
            self.sensors_of[id] = range(len(subjects), len(subjects) + len(watched[id]))
            subjects += watched[id]
        subjects = list(dict.fromkeys(subjects + signalled["target"].tolist()))
        self.crosswalk_sensors = {id: i for i, id in enumerate(subjects) if isinstance(id, str)}
        self.sensor_lanes = [-1 if isinstance(lane, str) else lane for lane in subjects]
        self.approaches = len(owners)
        segments["is_approach"][list(owners)] = True
        lanes = np.array(self.sensor_lanes)
        segments["sensor"][lanes[lanes >= 0]] = np.flatnonzero(lanes >= 0)

    def _roads(self, segments: Array) -> dict[str, Array]:
        roads = self.network.roads
        connectors = segments[len(self.lanes) :]
        pairs = (
            segments["road"][connectors["source"]].astype(np.int64) * len(roads)
            + connectors["road"]
        )
        keys, turn_of = np.unique(pairs, return_inverse=True)
        turns = Turn.table(road=keys % len(roads), time=np.inf)
        np.bitwise_or.at(turns["allowed"], turn_of, connectors["allowed"])
        np.minimum.at(turns["time"], turn_of, [c.routing_time for c in self.connectors])
        counts = np.bincount(keys // len(roads), minlength=len(roads))
        widths = [len(road.lanes) for road in roads]
        ends = np.array([road.lanes[0].shape[-1] for road in roads])
        ends -= ends.mean(axis=0)
        table = Road.table(
            first_lane=_starts(widths),
            lanes=widths,
            first_turn=_starts(counts),
            turns=counts,
            length=[road.lanes[0].length for road in roads],
            is_short=self._is_short,
            x=ends[:, 0],
            y=ends[:, 1],
        )
        return {"roads": table, "turns": turns}

    def _outlines(self) -> dict[str, Array]:
        parts = self.parts
        counts = np.array([len(part.shape) for part in parts])
        first, xy = _starts(counts), np.concatenate([part.shape for part in parts])
        steps = np.hypot(*np.diff(xy, axis=0, prepend=xy[:1]).T)
        steps[first] = 0
        along = steps.cumsum()
        along -= np.repeat(along[first], counts)
        stretch = np.array([part.length for part in parts]) / np.maximum(
            along[first + counts - 1], 1e-9
        )
        points = Point.table(x=xy[:, 0], y=xy[:, 1], along=along * np.repeat(stretch, counts))
        widths = [lane.width for lane in self.lanes]
        widths += [widths[self.lane_index[c.source]] for c in self.connectors]
        return {
            "outlines": Outline.table(first_point=first, points=counts, width=widths),
            "points": points,
        }

    def _driver_classes(self) -> Array:
        """A row for each driving style of each of the scenario's drivers."""
        table = DriverClass.zeros(len(self.drivers) * len(STYLES))
        for index, row in enumerate(table):
            driver = self.drivers[index // len(STYLES)]
            values = {
                name: getattr(driver, name) for name in DriverClass.fields if hasattr(driver, name)
            }
            for name, value in (values | styled(driver, STYLES[index % len(STYLES)])).items():
                row[name] = value
            row["class_bit"] = self.class_bits[driver.vehicle_class]
            row["kind"] = KINDS.get(driver.vehicle_class, VehicleKind.CAR)
            row["exhaust"] = exhaust = exhaust_of(driver.vehicle_class)
            row["is_no_car"] = exhaust != CAR
            row["size"] = len(self._sizes) > 1 and driver.length > LONG
        return table

    @property
    def _rigid_bodies(self) -> Array:
        bodies = self.bodies.copy()
        bodies[bodies[:, 0] > TRAIN, 0] = CARRIAGE
        return bodies

    @cached_property
    def _sizes(self) -> Array:
        bodies = self._rigid_bodies
        groups = bodies[bodies[:, 0] <= LONG], bodies[bodies[:, 0] > LONG]
        return np.array([group.max(axis=0) for group in groups if len(group)])


def _starts(counts: Any) -> Array:
    counts = np.asarray(counts, np.int64)
    return counts.cumsum() - counts
