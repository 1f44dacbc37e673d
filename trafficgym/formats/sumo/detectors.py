"""Places the detectors of SUMO's adaptive programmes, and says which of them each phase heeds."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.net import RULES, NetReader
from trafficgym.formats.sumo.values import describe, index, number, text
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.network import Lane
from trafficgym.scenario.plans import Detector, Step

CAR_SPACE, BICYCLE_SPACE = 7.5, 2.1  # m of queue
BICYCLE_SPEED = 20 / 3.6  # m/s
LOOPS = ("inductionLoop", "e1Detector")
AREAS = ("laneAreaDetector", "e2Detector")
_VULNERABLE = {"pedestrian", "bicycle", "scooter", "wheelchair"}


class Link(NamedTuple):
    """A connection under a light, from a lane that is simulated."""

    index: int  # type: ignore[assignment]
    lane: Lane
    target: Lane
    connection: Element

    @property
    def is_u_turn(self) -> bool:
        return self.connection.get("dir") in ("t", "T")


def _is_only_for(lane: Lane, classes: set[str]) -> bool:
    return lane.allow is not None and lane.allow <= classes


class DetectorPlacer:
    """`settings` is an element whose attributes are a programme's parameters."""

    def __init__(self, reader: NetReader, elements: Iterable[Element]) -> None:
        self.reader = reader
        self._own = {(e.tag in LOOPS, e.get("id")): e for e in elements if e.tag in LOOPS + AREAS}

    @cached_property
    def _connections(self) -> dict[str | None, list[Element]]:
        """By light."""
        found = defaultdict(list)
        for connection in self.reader.net.findall("connection"):
            found[connection.get("tl")].append(connection)
        return found

    @cached_property
    def _entering(self) -> dict[str, list[Element]]:
        """By lane, the connections into it from other roads."""
        found = defaultdict(list)
        for lane in self.reader.end_of:
            for connection in self.reader.leaving[lane]:
                found[self.reader.lane_at(connection, "to").id].append(connection)
        return found

    @cached_property
    def _junctions(self) -> dict[str | None, Element]:
        return {junction.get("id"): junction for junction in self.reader.net.findall("junction")}

    def links(self, light: str, count: int) -> list[Link]:
        reader = self.reader
        links = (
            Link(index(c, "linkIndex"), reader.lane_at(c, "from"), reader.lane_at(c, "to"), c)
            for c in self._connections[light]
        )
        return [link for link in links if link.lane.id in reader.end_of and link.index < count]

    def switched_off(self, light: str, count: int) -> str:
        """The state in which each link goes by its right of way."""
        letters = ["G"] * count
        for link in self.links(light, count):
            letters[link.index] = RULES.get(link.connection.get("state", "M"), "G")
        return "".join(letters)

    def _custom(self, settings: Element, lane: Lane, is_loop: bool) -> list[Detector]:
        """The file's own detector for a lane; none if it says so, or that is not on a road."""
        name = text(settings, lane.id)
        if name == "NO_DETECTOR":
            return []
        if (is_loop, name) not in self._own:
            kind = (LOOPS if is_loop else AREAS)[0]
            raise ScenarioError(f"{describe(settings)}: there is no {kind} {name!r}")
        element = self._own[is_loop, name]
        ids = element.get("lanes", "").split() or [text(element, "lane")]
        if not all(id in self.reader.end_of for id in ids):
            return []
        first, last = self.reader.by_id[ids[0]], self.reader.by_id[ids[-1]]
        start, end = number(element, "pos", 0.0), number(element, "endPos", last.length)
        start, end = start + first.length * (start < 0), end + last.length * (end < 0)
        if len(ids) > 1:
            start -= sum(self.reader.by_id[id].length for id in ids[:-1])
        elif is_loop or "endPos" not in element.attrib:
            end = start + number(element, "length", 0.0 if is_loop else last.length - start)
        elif "pos" not in element.attrib:
            start = end - number(element, "length", end)
        return [Detector(last.id, min(start, last.length), min(max(start, end), last.length))]

    def area(self, settings: Element, lane: Lane, length: float) -> list[Detector]:
        """One that ends at the stop line."""
        if lane.id in settings.attrib:
            return self._custom(settings, lane, False)
        return [Detector(lane.id, lane.length - length, lane.length)]

    def _loop(self, settings: Element, lane: Lane, min_duration: float) -> list[Detector]:
        """So far back that a vehicle takes `detector-gap` to the line, unless the shortest green
        would not clear a queue of that length."""

        def setting(key: str, default: float) -> float:
            return number(settings, f"{key}:{lane.id}", number(settings, key, default))

        if lane.id in settings.attrib:
            loops = self._custom(settings, lane, True)
        else:
            is_cycle_lane = _is_only_for(lane, {"bicycle", "pedestrian"})
            speed = BICYCLE_SPEED if is_cycle_lane else lane.speed
            queue = min_duration / max(number(settings, "passing-time", 1.9), 0.1) + 0.5
            distance = min(
                number(settings, "detector-gap", 2.0) * speed,
                queue * (BICYCLE_SPACE if is_cycle_lane else CAR_SPACE),
            )
            start = lane.length - self.reach(lane, distance)
            end = min(start + setting("detector-length", 0.0), lane.length)
            loops = [Detector(lane.id, start, end)]
        passage, jam = setting("max-gap", 3.0), setting("jam-threshold", -1.0)
        jam = jam if jam > 0 else math.inf
        return [Detector(d.lane, d.start, d.end, passage, jam=jam) for d in loops]

    def reach(self, lane: Lane, wanted: float, stops_at_forks: bool = False) -> float:
        """How much of a distance back from a lane's end has only one way, and no other light."""
        reach, seen = lane.length, {lane.id}
        while reach < wanted and len(self._entering[lane.id]) == 1:
            connection = self._entering[lane.id][0]
            lane = self.reader.lane_at(connection, "from")
            if connection.get("tl") or lane.id in seen:
                break
            seen.add(lane.id)
            reach += sum(via.length for via in self.reader.internal_lanes(connection))
            if stops_at_forks and len(self.reader.leaving[lane.id]) > 1:
                break
            reach += lane.length
        return min(reach, wanted)

    def loops(
        self, settings: Element, light: str, steps: Sequence[Step], heeding: Sequence[bool]
    ) -> list[tuple[Detector, ...]]:
        """By step. A loop counts only where all the links of its lane have green, and those of
        the next lane if that has a loop of the same light: otherwise it may hold a green for
        vehicles that cannot use it. With a jam threshold, one green link is enough."""
        links, by_lane = self.links(light, len(steps[0].state)), defaultdict(list)
        for link in links:
            by_lane[link.lane.id].append(link)
        loops = {}
        for id, own in by_lane.items():
            shortest = [
                step.min_duration if step.min_duration != step.max_duration else 0.0
                for step, heeds in zip(steps, heeding, strict=True)
                if heeds and any(step.state[link.index] in "Gg" for link in own)
            ]
            if shortest and (placed := self._loop(settings, own[0].lane, min(shortest))):
                loops[id] = placed[0]
        ever_protected = {i for step in steps for i, c in enumerate(step.state) if c == "G"}

        def is_heeded(id: str, state: str) -> bool:
            if loops[id].jam < math.inf:
                return any(state[link.index] in "Gg" for link in by_lane[id])
            onward = {link.target.id for link in by_lane[id] if not link.is_u_turn}
            return all(
                flows(link, state)
                for lane in (id, *onward & loops.keys())
                for link in by_lane[lane]
            )

        def flows(link: Link, state: str) -> bool:
            if state[link.index] != "g":
                return state[link.index] == "G"
            is_minor = link.index not in ever_protected or link.is_u_turn
            shares_lane = any(state[other.index] == "G" for other in by_lane[link.lane.id])
            green = [other for other in links if state[other.index] in "Gg"]
            return (
                (is_minor and shares_lane)
                or self._is_alone(link)
                or not self._is_opposed(link, green)
            )

        return [
            tuple(loops[id] for id in loops if heeds and is_heeded(id, step.state))
            for step, heeds in zip(steps, heeding, strict=True)
        ]

    def _is_alone(self, link: Link) -> bool:
        """Whether its road has one lane for motor traffic."""
        lanes, edge, motorised = self.reader.lanes, text(link.connection, "from"), list[bool]()
        while (edge, len(motorised)) in lanes:
            motorised.append(
                not _is_only_for(lanes[edge, len(motorised)], {"bicycle", "pedestrian"})
            )
        return sum(motorised) == 1

    def _is_opposed(self, link: Link, others: list[Link]) -> bool:
        """Whether it conflicts with motor traffic from another road."""
        junction = self._junctions.get(self.reader.end_of[link.lane.id])
        if junction is None:
            return False
        order = {connection: i for i, connection in enumerate(self.reader.requested(junction))}
        requests = {index(r, "index"): r.get("foes", "")[::-1] for r in junction.findall("request")}
        foes = requests.get(order.get(link.connection, -1), "").ljust(len(order), "0")
        return any(
            other.connection in order
            and foes[order[other.connection]] == "1"
            and other.connection.get("from") != link.connection.get("from")
            and not any(_is_only_for(lane, _VULNERABLE) for lane in (other.lane, other.target))
            for other in others
        )
