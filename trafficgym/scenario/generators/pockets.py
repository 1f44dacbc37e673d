"""Turn pockets. A road that has them is laid out in sections, each with the lanes that it has."""

from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from trafficgym.scenario import geometry
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Connector, Junction, Network, Road

TAPER = 12.0  # m before a pocket, in which its lane opens


class Pocket(Struct, frozen=True, forbid_unknown_fields=True):
    length: float  # back from the stop line
    lanes: int = 1


class Section(NamedTuple):
    begins: float  # m before the stop line; 0 for the first, which has no pocket
    kerb: int  # lanes of pockets, at the kerb and on the inside
    inner: int


def sections_for(kerb: Pocket | None, inner: Pocket | None) -> list[Section]:
    """Two pockets that open within a taper of each other open together."""
    sections = [Section(0.0, 0, 0)]
    for begins in sorted({pocket.length for pocket in (kerb, inner) if pocket}, reverse=True):
        lanes = [p.lanes if p and p.length > begins - 2 * TAPER else 0 for p in (kerb, inner)]
        if lanes != [*sections[-1][1:]]:
            sections.append(Section(begins, *lanes))
    return sections


def tapers(roads: list[Road], sections: list[Section]) -> list[Junction]:
    """Where the sections meet. A pocket opens from the nearest lane that is not reserved."""
    junctions = []
    for (before, old), (after, new) in pairwise(zip(roads, sections, strict=True)):
        opened, count = new.kerb - old.kerb, len(before.lanes)
        feeding = [lane for lane in before.lanes if lane.allow is None] or before.lanes
        connectors = []
        for index, target in enumerate(after.lanes):
            is_through = 0 <= index - opened < count
            source = before.lanes[index - opened] if is_through else feeding[-(index >= opened)]
            shape = geometry.join(source.shape, target.shape)
            id, length = f"{source.id}>{target.id}", geometry.length(shape)
            connectors.append(
                Connector(id, source.id, target.id, shape, length, source.speed, keep_clear=False)
            )
        x, y = connectors[0].shape.mean(axis=0).tolist()
        junctions.append(Junction(after.start, x, y, tuple(connectors)))
    return junctions


def sections_of(network: Network, id: str) -> list[Road]:
    """A road and the parts that its pockets have split from it."""
    if id not in network.road_index:
        raise ScenarioError(f"unknown road {id!r}")
    roads = [network.roads[network.road_index[id]]]
    while roads[-1].end.startswith(f"{id}.") and roads[-1].end in network.road_index:
        following = network.roads[network.road_index[roads[-1].end]]
        if following.start != roads[-1].end or following in roads:
            break
        roads.append(following)
    return roads
