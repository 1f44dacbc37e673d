"""Writes crosswalks and the people on them. Only crosswalks have a place on our map, so each gets
a short footway at either kerb, and people jump from one crosswalk to the next."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from trafficgym.formats.sumo.export.elements import element
from trafficgym.formats.sumo.export.names import Names, Unique, sumo_id
from trafficgym.formats.sumo.persons import DAWDLING
from trafficgym.scenario.departures import Departures, vehicle_id
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.network import Connector
from trafficgym.scenario.pedestrians import WALKING_SPEED, Crosswalk, Walk
from trafficgym.scenario.scenario import Scenario

KERB, FOOTWAY = 1.0, 4.0  # m: the depth of a walking area, and the length of the footway beyond it
SPEED_LIMIT = 15.0  # m/s, which holds nobody back
SPEED_SPREAD = 0.1


def _areas(crossing: str) -> tuple[str, str]:
    junction, _, number = crossing.rpartition("_c")
    return f"{junction}_w{2 * int(number)}", f"{junction}_w{2 * int(number) + 1}"


def crossing_lanes(crosswalk: Crosswalk, names: Names) -> tuple[list[str], str]:
    """Those that lead into its junction, and its own."""
    crossing = names.crosswalks[crosswalk.id]
    return [f"{names.kerbs[crosswalk.id][0]}_0", f"{_areas(crossing)[0]}_0"], f"{crossing}_0"


def _crossed(crosswalk: Crosswalk, over: Iterable[Connector], names: Names) -> list[str]:
    """The edges that it lies across, which netedit asks for."""
    start, end = complex(*crosswalk.start), complex(*crosswalk.end)
    edges = set()
    for c in over:
        before, after = abs(((c.shape[[0, -1]] @ [1, 1j] - start) / (end - start)).imag)
        edges.add(names.places[c.source if before < after else c.target][0])
    return sorted(edges)


def crossing_elements(
    crosswalk: Crosswalk, over: Iterable[Connector], names: Names, state: str
) -> Iterator[Element]:
    start, end = np.array([crosswalk.start, crosswalk.end])
    along = (end - start) / crosswalk.length
    across = along[::-1] * (1, -1) * crosswalk.width / 2
    junction, crossing = sumo_id(crosswalk.junction), names.crosswalks[crosswalk.id]
    (first, last), areas = names.kerbs[crosswalk.id], _areas(crossing)

    def edge(id: str, shape: list[Line], length: float, **values: object) -> Element:
        drawn = {"length": length, "width": crosswalk.width, "shape": np.array(shape)}
        lane = element(
            "lane", id=f"{id}_0", index=0, allow="pedestrian", speed=SPEED_LIMIT, **drawn
        )
        return element("edge", lane, id=id, **values)

    yield edge(
        crossing,
        [start, end],
        crosswalk.length,
        function="crossing",
        crossingEdges=_crossed(crosswalk, over, names) or None,
    )
    for footway, area, kerb, away in (
        (first, areas[0], start, -along),
        (last, areas[1], end, along),
    ):
        near, far = kerb + KERB * away, kerb + (KERB + FOOTWAY) * away
        corners = [kerb - across, kerb + across, near + across, near - across]
        yield edge(area, corners, KERB, function="walkingarea")
        if footway == first:
            yield edge(footway, [far, near], FOOTWAY, from_=footway, to=junction, priority="-1")
        else:
            yield edge(footway, [near, far], FOOTWAY, from_=junction, to=footway, priority="-1")
        lanes = {"incLanes": f"{last}_0" if footway == last else "", "intLanes": ""}
        yield element("junction", id=footway, type="dead_end", x=far[0], y=far[1], **lanes)
    way = [first, areas[0], crossing, areas[1], last]
    for before, after in pairwise(way):
        rule: dict[str, object] = {"state": state if after == crossing else "M"}
        if after == crossing and crosswalk.signal:
            rule |= {"tl": sumo_id(crosswalk.signal), "linkIndex": crosswalk.link}
        yield element("connection", from_=before, to=after, fromLane=0, toLane=0, dir="s", **rule)


def _stages(walk: Walk, speed: float, names: Names) -> Iterator[Element]:
    footway = None
    for crossing in walk:
        if footway is not None:
            rest = max(crossing.after - 2 * (FOOTWAY + KERB), 0) / speed
            yield element("stop", edge=footway, duration=rest, jump=0)
        start, footway = names.kerbs[crossing.crosswalk][:: -1 if crossing.is_reversed else 1]
        arrival = 0 if crossing.is_reversed else FOOTWAY
        yield element("walk", from_=start, to=footway, arrivalPos=arrival)


class PersonWriter:
    def __init__(self, scenario: Scenario, names: Names, type_ids: Unique) -> None:
        self.scenario, self.names, self._ids = scenario, names, Unique()
        speeds = sorted({flow.speed or WALKING_SPEED for flow in scenario.pedestrians.flows})
        self._types = {speed: type_ids("walker") for speed in speeds}

    def types(self) -> Iterator[Element]:
        for speed, id in self._types.items():
            speeds = {"desiredMaxSpeed": speed / DAWDLING, "maxSpeed": SPEED_LIMIT / DAWDLING}
            yield element("vType", id=id, vClass="pedestrian", speedDev=SPEED_SPREAD, **speeds)

    def persons(self, departures: Departures) -> list[tuple[float, Element]]:
        """With the time at which each comes to the first footway, in order."""
        pedestrians, found = self.scenario.pedestrians, []
        for time, index, number, copy, route, _ in zip(
            *(c.tolist() for c in departures), strict=True
        ):
            flow, walk = pedestrians.flows[index], pedestrians.walks[route]
            if not walk:
                continue
            speed = flow.speed or WALKING_SPEED
            time += self.scenario.begin + max(walk[0].after - FOOTWAY - KERB, 0) / speed
            person = element(
                "person",
                *_stages(walk, speed, self.names),
                id=self._ids(vehicle_id(flow, number, copy)),
                type=self._types[speed],
                depart=time,
                departPos=FOOTWAY if walk[0].is_reversed else 0,
            )
            found.append((time, person))
        return sorted(found, key=lambda pair: pair[0])
