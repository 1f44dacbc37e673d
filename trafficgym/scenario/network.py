"""The map: roads of lanes, junctions of connectors, and signals. Metres and seconds."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from trafficgym.scenario import limits
from trafficgym.scenario.errors import out_of_range
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.signals import Signal


def _freeze(array: NDArray[Any] | None) -> None:
    """Every copy of a scenario, and every load of a built-in one, shares its arrays."""
    if isinstance(array, np.ndarray):
        array.setflags(write=False)


class Lane(Struct, frozen=True, eq=False):
    id: str
    shape: Line  # centre line
    length: float  # rules where it differs from the shape's
    width: float
    speed: float
    allow: frozenset[str] | None = None  # vehicle classes; None is all
    deny: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        _freeze(self.shape)

    @property
    def capacity(self) -> int:
        """How many cars of 5 m, 2.5 m apart, it holds."""
        return int((self.length + 2.5) / 7.5)

    def permits(self, vehicle_class: str) -> bool:
        return _permits(self, vehicle_class)


class Road(Struct, frozen=True, eq=False):
    id: str
    start: str  # junction ids
    end: str
    lanes: tuple[Lane, ...]  # from the kerb inwards


class Connector(Struct, frozen=True, eq=False):
    """A path across a junction, from the end of one lane to the start of another."""

    id: str
    source: str  # lane ids
    target: str
    shape: Line
    length: float
    speed: float
    rule: str = "G"  # without a signal: G goes, g yields, s stops and then yields
    signal: str | None = None
    link: int = 0  # its position in the signal's state strings
    wait_inside: float = 0.0  # how far in a yielding driver may go to wait for a gap
    keep_clear: bool = True  # a driver enters only with room to get out again
    visibility: float = (
        1e4  # a yielding driver sees the other streams from this far before the line
    )
    allow: frozenset[str] | None = None  # as on a lane: a turn may be for buses only
    deny: frozenset[str] = frozenset()
    inner_link: int | None = None  # of a second light of the same signal, at the waiting point
    has_barrier: bool = False  # it is closed while a train takes another connector of its junction
    penalty: float = 0.0  # s that routing adds to the time across

    def __post_init__(self) -> None:
        _freeze(self.shape)

    @property
    def routing_time(self) -> float:
        return self.length / self.speed + self.penalty

    def permits(self, vehicle_class: str) -> bool:
        return _permits(self, vehicle_class)


def _permits(part: Lane | Connector, vehicle_class: str) -> bool:
    if vehicle_class == "ignoring":  # SUMO's class for a vehicle that may go anywhere
        return True
    return (part.allow is None or vehicle_class in part.allow) and vehicle_class not in part.deny


class Junction(Struct, frozen=True, eq=False):
    id: str
    x: float
    y: float
    connectors: tuple[Connector, ...] = ()
    yields: NDArray[np.bool_] | None = None  # [i, j]: connector i gives way to j where they meet

    def __post_init__(self) -> None:
        _freeze(self.yields)


@dataclass(frozen=True, eq=False)
class Network:
    roads: tuple[Road, ...]
    junctions: tuple[Junction, ...]
    signals: tuple[Signal, ...] = ()
    left_hand: bool = False

    @cached_property
    def lanes(self) -> dict[str, Lane]:
        return {lane.id: lane for road in self.roads for lane in road.lanes}

    @cached_property
    def connectors(self) -> tuple[Connector, ...]:
        return tuple(c for junction in self.junctions for c in junction.connectors)

    @cached_property
    def road_index(self) -> dict[str, int]:
        return {road.id: index for index, road in enumerate(self.roads)}

    @cached_property
    def road_of_lane(self) -> dict[str, int]:
        return {lane.id: index for index, road in enumerate(self.roads) for lane in road.lanes}

    @cached_property
    def only_way_into(self) -> dict[str, str]:
        """By road, the one before it, where those two meet no other and there is no signal."""
        road_of, roads = self.road_of_lane, self.roads
        turns = {(road_of[c.source], road_of[c.target], c.signal) for c in self.connectors}
        leaving, entering = (Counter(turn[side] for turn in turns) for side in (0, 1))
        return {
            roads[after].id: roads[before].id
            for before, after, signal in turns
            if leaving[before] == entering[after] == 1
            and signal is None
            and roads[before].start != roads[after].end
        }

    @cached_property
    def problems(self) -> list[str]:
        return list(_problems(self))


_LANE = {"length": (0.01, limits.LENGTH), "width": (0.1, 50), "speed": (0.01, limits.SPEED)}
_CONNECTOR = {
    "length": (0.01, limits.CONNECTOR_LENGTH),
    "speed": (0.01, limits.SPEED),
    "wait_inside": (0, limits.LENGTH),
    "visibility": (0, limits.LENGTH),
}
_JUNCTION = dict.fromkeys("xy", (-limits.COORDINATE, limits.COORDINATE))


def _repeated(kind: str, ids: Iterable[str]) -> list[str]:
    return [f"{kind} {id!r}: this id is used {n} times" for id, n in Counter(ids).items() if n > 1]


def _problems(network: Network) -> Iterator[str]:
    if not network.roads:
        yield "the network has no roads"
        return
    yield from _repeated("road", (road.id for road in network.roads))
    yield from _repeated("lane", (lane.id for road in network.roads for lane in road.lanes))
    yield from _repeated("junction", (junction.id for junction in network.junctions))
    yield from _repeated("signal", (signal.id for signal in network.signals))
    junction_ids = {junction.id for junction in network.junctions}
    for road in network.roads:
        if not 1 <= len(road.lanes) <= limits.LANES_PER_ROAD:
            yield (
                f"road {road.id!r}: {len(road.lanes)} lanes, expected 1 to {limits.LANES_PER_ROAD}"
            )
        for end in sorted({road.start, road.end} - junction_ids):
            yield f"road {road.id!r}: unknown junction {end!r}"
        for lane in road.lanes:
            yield from out_of_range(f"lane {lane.id!r}", lane, _LANE)
    for signal in network.signals:
        yield from signal.problems()
        plans = signal.schedule.plans if signal.schedule else ()
        for lane_id in sorted({d.lane for plan in plans for d in plan.detectors}):
            if lane_id not in network.lanes:
                yield f"signal {signal.id!r}: a detector is on the unknown lane {lane_id!r}"
    links = {signal.id: signal.links for signal in network.signals}
    for junction in network.junctions:
        yield from _junction_problems(network, junction, links)
    shaped: list[Lane | Connector] = [*network.lanes.values(), *network.connectors]
    if shaped and not _drawable(np.concatenate([part.shape for part in shaped])):
        for part in shaped:
            if not _drawable(part.shape):
                yield f"{part.id!r}: expected finite coordinates within {limits.COORDINATE:g} m"


def _drawable(points: Line) -> bool:
    return bool((np.abs(points) <= limits.COORDINATE).all())


def _junction_problems(network: Network, junction: Junction, links: dict[str, int]) -> list[str]:
    name, count = f"junction {junction.id!r}", len(junction.connectors)
    found = out_of_range(name, junction, _JUNCTION)
    if count > limits.CONNECTORS_PER_JUNCTION:
        found.append(f"{name}: {count} connectors, the limit is {limits.CONNECTORS_PER_JUNCTION}")
    if junction.yields is not None and junction.yields.shape != (count, count):
        found.append(f"{name}: expected a right-of-way table of {count} by {count}")
    roads, road_of = network.roads, network.road_of_lane
    for c in junction.connectors:
        name = f"connector {c.id!r}"
        found += out_of_range(name, c, _CONNECTOR)
        if c.source not in road_of or roads[road_of[c.source]].end != junction.id:
            found.append(f"{name}: lane {c.source!r} does not end at junction {junction.id!r}")
        if c.target not in road_of or roads[road_of[c.target]].start != junction.id:
            found.append(f"{name}: lane {c.target!r} does not start at junction {junction.id!r}")
        if c.rule not in ("G", "g", "s"):
            found.append(f"{name}: rule is {c.rule!r}, expected G, g or s")
        for link in {c.link, c.inner_link or 0}:
            if c.signal is not None and not 0 <= link < links.get(c.signal, 0):
                found.append(f"{name}: signal {c.signal!r} has no link {link}")
    return found
