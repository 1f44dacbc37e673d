"""What the parts of a scenario are called in SUMO's files."""

import re
from collections import Counter, defaultdict
from urllib.parse import quote

from trafficgym.formats.sumo.vehicle_types import DEFAULTS
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Connector, Lane
from trafficgym.scenario.scenario import Scenario

SPARE_CLASSES = ("custom1", "custom2", "vip", "hov", "private", "army", "authority", "evehicle")


def sumo_id(id: str) -> str:
    """Characters that SUMO refuses are escaped as in a URL, which keeps different ids apart.
    A leading colon would mark a part of a junction."""
    return re.sub("^:", "%3A", quote(id, "#+/()[]@=:", errors="surrogatepass")) or "%"


class Unique:
    """Gives out ids. One that is taken gets a number."""

    def __init__(self, *taken: str) -> None:
        self._uses = Counter(taken)

    def __call__(self, wanted: str) -> str:
        id = wanted = sumo_id(wanted)
        while id in self._uses:
            self._uses[wanted] += 1
            id = f"{wanted}#{self._uses[wanted]}"
        self._uses[id] = 1
        return id


class Names:
    """Each mapping is by the scenario's own id."""

    def __init__(self, scenario: Scenario) -> None:
        network = scenario.network
        self.roads = {road.id: sumo_id(road.id) for road in network.roads}
        self.places = {  # a lane's edge and index
            lane.id: (self.roads[road.id], index)
            for road in network.roads
            for index, lane in enumerate(road.lanes)
        }
        self.lanes = {id: f"{edge}_{index}" for id, (edge, index) in self.places.items()}
        self.lengths = {  # SUMO gives all the lanes of an edge one length
            lane.id: round(sum(each.length for each in road.lanes) / len(road.lanes), 4)
            for road in network.roads
            for lane in road.lanes
        }
        self._own_lanes = network.lanes
        crosswalks, numbers = scenario.pedestrians.crosswalks, Counter[str]()
        self.crosswalks: dict[str, str] = {}
        self.walks: dict[str | None, set[int]] = defaultdict(set)  # by signal, crosswalks' links
        for crosswalk in crosswalks:
            self.walks[crosswalk.signal].add(crosswalk.link)
            junction = sumo_id(crosswalk.junction)
            self.crosswalks[crosswalk.id] = f":{junction}_c{numbers[junction]}"
            numbers[junction] += 1
        unique = Unique(*self.roads.values(), *(sumo_id(j.id) for j in network.junctions))
        self.kerbs = {c.id: (unique(f"{c.id}.a"), unique(f"{c.id}.b")) for c in crosswalks}
        self.classes = _classes(scenario)

    def position(self, lane: str, along: float) -> float:
        """On SUMO's lane, of a position on the scenario's."""
        share = min(max(along / self._own_lanes[lane].length, 0.0), 1.0)
        return share * self.lengths[lane]

    def permissions(self, part: Lane | Connector) -> dict[str, list[str] | None]:
        """People keep to their crosswalks."""
        if part.allow is None:
            deny = {*part.deny, *(["pedestrian"] if self.crosswalks else [])}
            return {"disallow": self._listed(deny) or None}
        allowed = self._listed({*part.allow} - {*part.deny, "pedestrian"})
        return {"allow": allowed} if allowed else {"disallow": ["all"]}

    def _listed(self, classes: set[str]) -> list[str]:
        return sorted(self.classes[name] for name in classes if name in self.classes)


def _classes(scenario: Scenario) -> dict[str, str]:
    """A class that SUMO lacks takes the name of one that the scenario does not use."""
    network, driven = scenario.network, scenario.demand.vehicle_classes
    own = [name for name in driven if name not in DEFAULTS]
    spare = [name for name in SPARE_CLASSES if name not in driven]
    parts: list[Lane | Connector] = [*network.lanes.values(), *network.connectors] if own else []
    named = {name for part in parts for name in (*(part.allow or ()), *part.deny)}
    spare.sort(key=named.__contains__)
    if len(own) > len(spare):
        raise ScenarioError(
            f"{len(own)} vehicle classes are not SUMO's, which has room for {len(spare)}"
        )
    kept = {name: name for name in DEFAULTS if name not in spare[: len(own)]}
    return kept | dict(zip(own, spare, strict=False))
