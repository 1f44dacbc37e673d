"""Reads stops, and the places at which they are made."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from trafficgym.formats.sumo.values import BOOLEANS, flag, invalid, number, seconds, text
from trafficgym.scenario import limits
from trafficgym.scenario.demand import Stop

# A stop may name a bus stop as a train stop, and the other way round.
PLACES = {"busStop": "busStop", "trainStop": "busStop"} | {
    tag: tag for tag in ("containerStop", "chargingStation", "parkingArea")
}


class _Lane(NamedTuple):
    road: str
    length: float


def _along(element: Element, name: str, default: float, length: float) -> float:
    position = number(element, name, default)
    return min(max(position + length if position < 0 else position, 0.0), length)


class StopReader:
    def __init__(self, net: Element) -> None:
        self._net = net
        self._places: dict[tuple[str, str], Element] = {}
        self._lanes: dict[tuple[str, str], _Lane] = {}  # by "lane" or "edge", and id

    def add_place(self, place: Element) -> None:
        self._places[PLACES[place.tag], text(place, "id")] = place

    def _lane(self, element: Element) -> _Lane:
        for edge in () if self._lanes else self._net.findall("edge"):
            for lane in edge.findall("lane"):
                found = _Lane(text(edge, "id"), number(lane, "length"))
                self._lanes["lane", text(lane, "id")] = self._lanes["edge", found.road] = found
        name = "edge" if "edge" in element.attrib and "lane" not in element.attrib else "lane"
        if (key := (name, element.get(name, "").strip())) not in self._lanes:
            raise invalid(element, name, f"the id of one of the net's {name}s")
        return self._lanes[key]

    def _place(self, stop: Element) -> Element:
        for name, kind in PLACES.items():
            if name in stop.attrib:
                if (kind, text(stop, name)) not in self._places:
                    raise invalid(stop, name, f"the id of a {name}")
                return self._places[kind, text(stop, name)]
        return stop

    def place_of(self, element: Element) -> tuple[str, float]:
        """The road of a stop, or of the place that an element names, and the middle of it."""
        place = self._place(element)
        road, length = self._lane(place)
        ends = _along(place, "startPos", 0.0, length), _along(place, "endPos", length, length)
        return road, sum(ends) / 2

    def read(self, parent: Element, start: float) -> list[Stop]:
        """Its stops, with `until` counted from `start`."""
        stops = []
        for stop in parent.findall("stop"):
            place = self._place(stop)
            road, length = self._lane(place)
            end = _along(place, "endPos", length, length)
            parks = place.tag == "parkingArea" and not flag(place, "onRoad")
            is_passed = number(stop, "speed", 0.0) > 0  # a waypoint
            times = seconds(stop, "duration", 0.0), seconds(stop, "until", start) - start
            duration, until = (
                0.0 if is_passed else min(max(t, 0.0), limits.DURATION) for t in times
            )
            stops.append(
                Stop(
                    road,
                    end,
                    duration,
                    until,
                    place.get("lane"),
                    _along(place, "startPos", end if place is stop else 0.0, length),
                    BOOLEANS.get(stop.get("parking", "").strip().lower(), parks),
                )
            )
        return stops
