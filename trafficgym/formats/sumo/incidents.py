"""Reads variable speed signs and closing rerouters as incidents, at times on the clock."""

import math
from collections.abc import Iterator, Set
from itertools import pairwise
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.values import flag, invalid, number, seconds, text
from trafficgym.formats.sumo.vehicle_types import classes
from trafficgym.scenario import limits
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.network import Network

SLOWEST = 0.2  # m/s
ROOM_TO_MERGE = 60.0  # m of lane that an obstacle needs, half way along, for drivers to get round


class IncidentReader:
    """What lies on a sidewalk, or on another lane that the network leaves out, is passed over."""

    def __init__(self, net: Element, network: Network, vehicle_classes: Set[str]) -> None:
        self.net, self.network, self.vehicle_classes = net, network, vehicle_classes
        self._ids: dict[str, set[str | None]] = {}

    def read(self, element: Element) -> Iterator[Incident]:
        if element.tag == "variableSpeedSign":
            yield from self._limits(element)
        elif element.tag == "rerouter" and not flag(element, "off"):
            for interval in element.findall("interval"):
                yield from self._closures(element, interval)

    def _listed(self, element: Element, name: str, tag: str) -> list[str]:
        if tag not in self._ids:
            self._ids[tag] = {part.get("id") for part in self.net.iter(tag)}
        ids = text(element, name).replace(";", " ").split()
        if not self._ids[tag].issuperset(ids):
            raise invalid(element, name, f"{tag}s of the net")
        kept = self.network.lanes if tag == "lane" else self.network.road_index
        return [id for id in ids if id in kept]

    def _limits(self, sign: Element) -> Iterator[Incident]:
        """A step with no speed, or a negative one, brings back the lane's own limit."""
        steps = [(seconds(s, "time"), number(s, "speed", -1.0)) for s in sign.findall("step")]
        steps.sort(key=lambda step: step[0])
        for lane in self._listed(sign, "lanes", "lane"):
            for (begin, speed), (end, _) in pairwise([*steps, (math.inf, 0.0)]):
                if speed >= 0:
                    limit = min(max(speed, SLOWEST), limits.SPEED)
                    yield Incident("limit", lane, begin, end, speed=limit)

    def _banned(self, closing: Element) -> Set[str]:
        if allowed := classes(closing, "allow"):
            return set() if "all" in allowed else self.vehicle_classes - allowed - {"ignoring"}
        banned = classes(closing, "disallow")
        return self.vehicle_classes - {"ignoring"} if "all" in banned else banned

    def _closures(self, rerouter: Element, interval: Element) -> Iterator[Incident]:
        """Unless it bans every class, a closed road stays open to those who have no other way."""
        span = seconds(interval, "begin", 0.0), seconds(interval, "end", math.inf)
        signs = tuple(self._listed(rerouter, "edges", "edge"))
        share = number(rerouter, "probability", 1.0)
        for closing in interval.findall("closingReroute"):
            has_ban = bool(closing.get("allow") or closing.get("disallow"))
            exempt = tuple(sorted(self.vehicle_classes - self._banned(closing))) if has_ban else ()
            for road in self._listed(closing, "id", "edge"):
                if has_ban and not exempt:
                    yield Incident("close", road, *span)
                elif signs:
                    yield Incident("divert", road, *span, signs=signs, share=share, exempt=exempt)
        closed = {
            lane
            for closing in interval.findall("closingLaneReroute")
            if not closing.get("allow", closing.get("disallow"))
            or self._banned(closing) >= self.vehicle_classes
            for lane in self._listed(closing, "id", "lane")
        }
        for index in sorted({self.network.road_of_lane[lane] for lane in closed}):
            whole = self.network.roads[index]
            if all(lane.id in closed for lane in whole.lanes):
                yield Incident("close", whole.id, *span)
            elif whole.lanes[0].length >= ROOM_TO_MERGE:
                yield from (
                    Incident("block", it.id, *span) for it in whole.lanes if it.id in closed
                )
