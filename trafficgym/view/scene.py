"""The map as strokes, for frames and for the replay page alike. Metres."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.setup.map import Map
from trafficgym.scenario import geometry
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.scenario import Scenario
from trafficgym.view import roadside

GROUND, ASPHALT, PAINT, INK = (244, 243, 238), (176, 180, 187), (255, 255, 255), (40, 44, 52)
LIGHTS = (
    (222, 45, 38),
    (250, 190, 20),
    (150, 80, 170),
    (130, 205, 110),
    (10, 150, 65),
)  # by colour
SPEEDS = (
    (120, 10, 40),
    (230, 110, 20),
    (40, 130, 200),
    (20, 50, 130),
)  # from standing to the limit
PEOPLE = ((205, 20, 140), (15, 15, 20))  # waiting, and crossing
STOP = (255, 214, 60)
MARKING = 0.15  # m wide
ARROW = 5.0  # m of each signalled connector that shows its colour


class Stroke(NamedTuple):
    line: Line
    width: float


class Scene:
    def __init__(self, map: Map, scenario: Scenario) -> None:
        network = map.network
        widths = map.model.outlines["width"].tolist()
        self.surface = [
            Stroke(part.shape, width) for part, width in zip(map.parts, widths, strict=True)
        ]
        for junction in network.junctions:  # pave the middle of a crossing, where no path runs
            if len({network.road_of_lane[c.source] for c in junction.connectors}) > 2:
                middles = np.array([c.shape[len(c.shape) // 2] for c in junction.connectors])
                spokes = np.stack(np.broadcast_arrays(middles, middles.mean(axis=0)), axis=1)
                self.surface += [Stroke(spoke, widths[0]) for spoke in spokes]
        inward = 1 if network.left_hand else -1
        self.dividers: list[Line] = []  # dashed
        self.edges: list[Line] = []  # solid: the centre line, and stop lines
        approaches = {
            map.lanes[lane].id for lane in np.flatnonzero(map.model.segments["is_approach"])
        }
        for road in network.roads:
            for lane in road.lanes:
                side = inward * geometry.right_normals(lane.shape) * lane.width / 2
                (self.edges if lane is road.lanes[-1] else self.dividers).append(lane.shape + side)
                if lane.id in approaches:
                    self.edges.append(lane.shape[-1] + np.outer([-1, 1], side[-1]))
        # One arrow for each movement, along its shortest connector.
        arrows: dict[tuple[str, int, int], tuple[int, Line]] = {}
        for c in sorted(network.connectors, key=lambda c: -c.length):
            if c.signal is not None:
                link = map.first_link[c.signal] + c.link
                arrows[c.source, network.road_of_lane[c.target], link] = link, c.shape
        links = [link for link, _ in arrows.values()]
        self.arrows = [
            geometry.cut(line, 0, min(ARROW, geometry.length(line))) for _, line in arrows.values()
        ]
        self.crosswalks = map.crosswalks
        self.stripes = [line for each in self.crosswalks for line in roadside.stripes(each)]
        for crosswalk in self.crosswalks:
            self.edges += roadside.borders(crosswalk)
            for bar in roadside.lights(crosswalk):
                self.arrows.append(bar)
                links.append(map.first_link[str(crosswalk.signal)] + crosswalk.link)
        self.links: NDArray[np.int64] = np.array(links, np.int64)
        self.stops: list[Line] = []
        stops = {stop for route in scenario.demand.routes for stop in route.stops}
        for outline, bay, width in roadside.stop_shapes(network, stops):
            self.stops.append(outline)
            self.surface += [] if bay is None else [Stroke(bay, width)]
        points = map.model.points
        self.low, self.high = (
            np.array([pick(points["x"]), pick(points["y"])]) for pick in (np.min, np.max)
        )
        self.top_speed = float(np.median([lane.speed for lane in map.lanes]))
        by_signal: dict[str, list[Any]] = {signal.id: [] for signal in network.signals}
        for c in network.connectors:
            if c.signal is not None:
                by_signal[c.signal].append(c.shape[0])
        self.signals = {id: np.mean(starts, axis=0) for id, starts in by_signal.items() if starts}

    @classmethod
    def of(cls, compiled: Any) -> "Scene":
        return compiled.scenario.derived(cls, lambda: cls(compiled.map, compiled.scenario))


def speed_colours(shares: NDArray[Any]) -> NDArray[np.float64]:
    """RGB rows for speeds as shares of the usual limit."""
    stops = np.linspace(0, 1, len(SPEEDS))
    return np.column_stack([np.interp(shares, stops, channel) for channel in np.transpose(SPEEDS)])
