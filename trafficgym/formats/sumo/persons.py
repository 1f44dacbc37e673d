"""Reads persons and person flows, as far as they go on foot."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from trafficgym.formats.sumo.demand import DemandReader
from trafficgym.formats.sumo.departures import timing
from trafficgym.formats.sumo.sidewalks import Sidewalks, Step
from trafficgym.formats.sumo.values import describe, finite, number, seconds, text
from trafficgym.scenario.demand import Flow
from trafficgym.scenario.errors import ScenarioError, located
from trafficgym.scenario.pedestrians import Crossing, Pedestrians, Walk

DAWDLING = 0.9  # of the desired speed, at which SUMO's people walk on average


def persons_among(elements: Iterable[Element]) -> Iterator[Element]:
    """Those who set out on foot."""
    for element in elements:
        if element.tag == "interval":
            for person in persons_among(element):
                person.attrib = element.attrib | person.attrib
                yield person
        elif element.tag in ("person", "personFlow") and element.get("depart") != "triggered":
            yield element


def _position(element: Element, name: str, default: float, length: float) -> float:
    """A position that is drawn counts as the middle."""
    if element.get(name) in ("max", "end"):
        return length
    value = finite(element.get(name, str(default)))
    return length / 2 if value is None else min(max(value + length * (value < 0), 0.0), length)


def _walk_of(steps: Iterable[Step]) -> Walk:
    crossings, walked = [], 0.0
    for step in steps:
        if isinstance(step, Crossing):
            crossings.append(replace(step, after=round(walked, 1)))
        walked = 0.0 if isinstance(step, Crossing) else walked + step
    return tuple(crossings)


class PersonReader:
    def __init__(self, sidewalks: Sidewalks, trips: DemandReader) -> None:
        self._sidewalks, self._trips = sidewalks, trips
        self._walks: dict[Walk, int] = {}
        self._flows: list[Flow] = []

    @property
    def pedestrians(self) -> Pedestrians:
        crosswalks = tuple(self._sidewalks.crosswalks.values())
        return Pedestrians(crosswalks, tuple(self._walks), tuple(self._flows))

    def read(self, person: Element) -> None:
        fields = timing(person, self._trips.begin, self._trips.end)
        speed = DAWDLING * self._trips.desired_speed(person)
        with located(describe(person)):
            if first := person.findall("walk")[:1]:
                speed = number(first[0], "speed", speed)
            walk = _walk_of(self._steps(person, speed))
        route = self._walks.setdefault(walk, len(self._walks))
        self._flows.append(Flow(text(person, "id"), (route,), (0,), speed=speed, **fields))

    def _steps(self, person: Element, speed: float) -> Iterator[Step]:
        """Up to the first ride. A stop counts as a distance that takes as long to walk."""
        edge, position = None, None
        for stage in person:
            if stage.tag == "ride" or stage.get("modes") or stage.get("vTypes"):
                return
            if stage.tag == "stop":
                edge, position = (edge, position) if edge else self._trips.place_of(stage)
                times = seconds(stage, "duration", 0.0), seconds(stage, "jump", 0.0)
                stage.attrib.pop("jump", None)  # only a vehicle's needs a note
                yield speed * sum(max(time, 0.0) for time in times)
            elif stage.tag in ("walk", "personTrip"):
                edges, arrival = self._edges(stage, edge)
                if position is None:
                    position = _position(person, "departPos", 0.0, self._sidewalks.length(edges[0]))
                arrival = _position(stage, "arrivalPos", arrival, self._sidewalks.length(edges[-1]))
                yield from self._sidewalks.way(edges, position, arrival)
                edge, position = edges[-1], arrival

    def _edges(self, stage: Element, edge: str | None) -> tuple[list[str], float]:
        """And where it ends on the last, unless it says."""
        edges = stage.get("edges", "").split() or self._trips.roads_of(stage)
        if not edges:
            start = stage.get("from", edge)
            if start is None:
                raise ScenarioError(f"expected edges, route or from on its first <{stage.tag}>")
            goal, arrival = (
                (stage.get("to"), None) if "to" in stage.attrib else self._trips.place_of(stage)
            )
            edges = list(dict.fromkeys([start, goal or start]))
            if arrival is not None:
                return edges, arrival
        return edges, self._sidewalks.length(edges[-1]) / 2
