"""Names movements as traffic engineers do: NBL is the left turn of northbound traffic. North is the
way that y grows."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from trafficgym.scenario import geometry
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.generators.movements import STRAIGHT_WITHIN
from trafficgym.scenario.network import Connector, Network

BOUNDS = {name: i * math.pi / 4 for i, name in enumerate("EB NE NB NW WB SW SB SE".split())}
TURNS = {"L": "left turn", "T": "through movement", "R": "right turn", "U": "U-turn"}
U_TURN = 0.9 * math.pi
_NAME = re.compile(f"({'|'.join(BOUNDS)})([{''.join(TURNS)}]?)")


class Movement(NamedTuple):
    source: str  # roads
    target: str
    turn: str  # one of `TURNS`
    connectors: tuple[Connector, ...]


class Movements:
    """Those of one junction or signal."""

    def __init__(self, network: Network, connectors: Iterable[Connector]) -> None:
        self.network, self.all = network, list[Movement]()
        self.headings: dict[str, float] = {}  # by road, as it arrives
        by_road: dict[str, dict[str, list[Connector]]] = defaultdict(lambda: defaultdict(list))
        for c in connectors:
            source, target = (network.roads[network.road_of_lane[x]] for x in (c.source, c.target))
            by_road[source.id][target.id].append(c)
            self.headings[source.id] = geometry.heading(*source.lanes[0].shape[-2:])
        for road, exits in by_road.items():
            angles = {exit: self._angle(road, own[0]) for exit, own in exits.items()}
            straightest = min(map(abs, angles.values()))
            for exit, angle in angles.items():
                is_through = abs(angle) == straightest < STRAIGHT_WITHIN
                turn = "T" if is_through else "U" if abs(angle) > U_TURN else "RL"[angle > 0]
                self.all.append(Movement(road, exit, turn, tuple(exits[exit])))

    def _angle(self, road: str, connector: Connector) -> float:
        leaving = geometry.heading(*self.network.lanes[connector.target].shape[:2])
        return geometry.turn_angle(self.headings[road], leaving)

    def _nearest(self, bound: str) -> list[str]:
        """The roads that head that way: one, unless it is unclear which is meant."""
        off = {r: abs(geometry.turn_angle(h, BOUNDS[bound])) for r, h in self.headings.items()}
        within = ([road for road in off if off[road] <= math.pi / n + 1e-6] for n in (8, 4))
        return next(filter(None, within), [])

    def approach(self, bound: str) -> str | None:
        """The road on which traffic of that direction arrives."""
        roads = self._nearest(bound)
        if len(roads) > 1:
            raise ScenarioError(
                f"{bound} may be road {roads[0]!r} or {roads[1]!r}; name the roads instead"
            )
        return roads[0] if roads else None

    def name(self, movement: Movement) -> str:
        bound = next((b for b in BOUNDS if "B" in b and self._nearest(b) == [movement.source]), "")
        alike = [m for m in self.all if (m.source, m.turn) == (movement.source, movement.turn)]
        is_clear = bound and len(alike) == 1
        return bound + movement.turn if is_clear else f"{movement.source}>{movement.target}"

    def named(self, name: str) -> tuple[list[Movement], bool]:
        """`NBL` or `ROAD>ROAD`; or `NB` or `ROAD`, of which it also says that it is an approach."""
        source, _, target = (part.strip() for part in name.partition(">"))
        match, turn = _NAME.fullmatch(name.strip().upper()), ""
        road = next((r for r in self.headings if source in self.lead_in(r)), None)
        if road is None and match:
            road, turn = self.approach(match[1]), match[2]
        found = [
            m for m in self.all if m.source == road and turn in m.turn and target in ("", m.target)
        ]
        if not found:
            known = ", ".join(map(self.name, self.all))
            raise ScenarioError(f"there is no movement {name!r}, expected one of {known}")
        return found, not (turn or target)

    def lead_in(self, road: str) -> list[str]:
        """A road and, from the furthest, those before it from which there is no other way."""
        roads, only_way = [road], self.network.only_way_into
        while roads[0] in only_way and only_way[roads[0]] not in roads:
            roads.insert(0, only_way[roads[0]])
        return roads


def conflict(first: Movement, second: Movement) -> bool:
    """Whether movements from two roads cross, or merge into one lane."""
    return first.source != second.source and any(
        a.target == b.target or (_separates(a, b) and _separates(b, a))
        for a in first.connectors
        for b in second.connectors
    )


def _separates(a: Connector, b: Connector) -> bool:
    """Whether the ends of `b` lie on either side of the line through those of `a`."""
    (x, y), ends = a.shape[-1] - a.shape[0], b.shape[[0, -1]] - a.shape[0]
    return bool((x * ends[:, 1] - y * ends[:, 0]).prod() < 0)
