"""People on foot. Only their crosswalks have a place; between those, a walk is just a distance."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.demand import Flow
from trafficgym.scenario.errors import out_of_range
from trafficgym.scenario.network import Network

WALKING_SPEED = 1.3  # m/s, where a flow has none
CLEARING_SPEED = 1.2  # m/s, for which a pedestrian clearance is timed
Point = tuple[float, float]


class Crosswalk(Struct, frozen=True):
    """A straight path from kerb to kerb, across connectors of one junction."""

    id: str
    junction: str
    start: Point
    end: Point
    width: float = 4.0
    signal: str | None = None
    link: int = 0  # its position in the signal's state strings
    has_priority: bool = True  # without a signal: a zebra. Otherwise people wait for a gap.

    @property
    def length(self) -> float:
        return abs(complex(*self.end) - complex(*self.start))


class Crossing(Struct, frozen=True):
    """One crosswalk of a walk."""

    crosswalk: str
    is_reversed: bool = False  # from its end to its start
    after: float = 0.0  # m walked since the last, or since setting out


Walk = tuple[Crossing, ...]


@dataclass(frozen=True, eq=False)
class Pedestrians:
    """A flow's `routes` are indices into `walks`, its `drivers` are (0,), and its `speed` is the
    mean walking speed."""

    crosswalks: tuple[Crosswalk, ...] = ()
    walks: tuple[Walk, ...] = ()
    flows: tuple[Flow, ...] = ()

    @property
    def used(self) -> list[Crosswalk]:
        """The crosswalks on which somebody may come."""
        walks = {walk for flow in self.flows for walk in flow.routes}
        ids = {crossing.crosswalk for walk in walks for crossing in self.walks[walk]}
        return [crosswalk for crosswalk in self.crosswalks if crosswalk.id in ids]

    def problems(self, network: Network) -> Iterator[str]:
        ids = Counter(crosswalk.id for crosswalk in self.crosswalks)
        junctions = {junction.id for junction in network.junctions} if ids else set()
        links = {signal.id: signal.links for signal in network.signals}
        for crosswalk in self.crosswalks:
            name = f"crosswalk {crosswalk.id!r}"
            yield from out_of_range(name, crosswalk, {"length": (0.1, 500), "width": (0.1, 50)})
            if ids[crosswalk.id] > 1 or crosswalk.id in network.lanes:
                yield f"{name}: this id is used twice"
            if crosswalk.junction not in junctions:
                yield f"{name}: unknown junction {crosswalk.junction!r}"
            if crosswalk.signal and not 0 <= crosswalk.link < links.get(crosswalk.signal, 0):
                yield f"{name}: there is no link {crosswalk.link} of signal {crosswalk.signal!r}"
        for crossing in (crossing for walk in self.walks for crossing in walk):
            yield from out_of_range("a walk", crossing, {"after": (0, limits.COORDINATE)})
            if crossing.crosswalk not in ids:
                yield f"a walk has the unknown crosswalk {crossing.crosswalk!r}"
        for flow in self.flows:
            yield from flow.problems(len(self.walks), 1)
            if flow.speed is not None:
                yield from out_of_range(f"flow {flow.id!r}", flow, {"speed": (0.1, 15)})
