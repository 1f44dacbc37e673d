"""Lays out lanes and connectors from a sketch of junctions and roads."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from trafficgym.scenario import geometry, limits
from trafficgym.scenario.errors import ScenarioError, out_of_range, raise_any
from trafficgym.scenario.generators.movements import Arm, Control, TurnsAcross, build_junction
from trafficgym.scenario.generators.pockets import TAPER, Pocket, Section, sections_for, tapers
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.network import Junction, Lane, Network, Road

CORNER = 5.0  # m between a stop line and the crossing road's edge
Turns = Annotated[str, Meta(pattern="^[lsr]*$")]


class JunctionSketch(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    x: float
    y: float
    control: Control = "priority"
    green: float = 30.0  # s for each main phase of a signal's plan; turn phases get half
    offset: float = 0.0
    turns_across: TurnsAcross = "protected"  # which holds only where they have their own lane


class RoadSketch(
    Struct, frozen=True, forbid_unknown_fields=True, rename={"start": "from", "end": "to"}
):
    start: str
    end: str
    id: str | None = None  # by default "<from>-<to>"
    lanes: int = 1
    speed: float = 13.89
    width: float = 3.2
    priority: int = 0  # the higher has right of way
    two_way: bool = False  # adds "<to>-<from>"
    via: tuple[tuple[float, float], ...] = ()
    turns: tuple[Turns, ...] | None = None  # for each lane from the kerb, letters from l, s and r
    reserved: dict[int, tuple[str, ...]] = {}  # by lane, the only vehicle classes that may use it
    pockets: dict[Literal["left", "right"], float | Pocket] = {}  # at its end; a number is a length

    @property
    def name(self) -> str:
        return self.id or f"{self.start}-{self.end}"

    def pocket(self, hand: Literal["left", "right"]) -> Pocket | None:
        given = self.pockets.get(hand)
        return given if given is None or isinstance(given, Pocket) else Pocket(given)

    def sections(self, left_hand: bool) -> list[Section]:
        left, right = self.pocket("left"), self.pocket("right")
        return sections_for(left, right) if left_hand else sections_for(right, left)

    def directions(self) -> list["RoadSketch"]:
        shared = (self.lanes, self.speed, self.width, self.priority)
        back = RoadSketch(self.end, self.start, None, *shared, False, self.via[::-1])
        return [self, back] if self.two_way else [self]


def lay_out(
    junctions: Sequence[JunctionSketch],
    sketches: Sequence[RoadSketch],
    left_hand: bool = False,
    room: Mapping[str, float] | None = None,
) -> Network:
    """Derive lanes, connectors, right of way and signal phases. `room` has, by junction, the
    metres that crosswalks need beyond its stop lines."""
    sketches = [direction for sketch in sketches for direction in sketch.directions()]
    places = {junction.id: (junction.x, junction.y) for junction in junctions}
    raise_any([problem for sketch in sketches for problem in _problems(sketch, places)])
    lines = [geometry.polyline([places[s.start], *s.via, places[s.end]]) for s in sketches]
    side = -1 if left_hand else 1
    ends: dict[str, list[_End]] = defaultdict(list)
    sections = [sketch.sections(left_hand) for sketch in sketches]
    for index, (sketch, line) in enumerate(zip(sketches, lines, strict=True)):
        width = side * (sketch.lanes + sections[index][-1].inner) * sketch.width
        ends[sketch.start].append(_End(index, 0, geometry.heading(line[0], line[1]), -width))
        width += side * sections[index][-1].kerb * sketch.width
        ends[sketch.end].append(_End(index, 1, geometry.heading(line[-1], line[-2]), width))
    trims = np.zeros((len(sketches), 2))
    for id, meeting in ends.items():
        for end in meeting:
            trims[end.road, end.is_end] = _trim(end, meeting, (room or {}).get(id, 0.0))
    roads = [_roads(*each, side) for each in zip(sketches, sections, lines, trims, strict=True)]

    built: list[Junction] = []
    signals = []
    for j in junctions:
        arms: tuple[list[Arm], list[Arm]] = ([], [])
        for end in ends[j.id]:
            sketch, (_, kerb, inner) = sketches[end.road], sections[end.road][-end.is_end]
            road = roads[end.road][-end.is_end]
            arms[end.is_end].append(
                Arm(road, end.heading, sketch.priority, sketch.turns, (kerb, inner))
            )
        junction, signal = build_junction(
            Junction(j.id, j.x, j.y),
            arms[1],
            arms[0],
            side,
            j.control,
            j.green,
            j.offset,
            j.turns_across,
        )
        built.append(junction)
        signals += [signal] if signal else []
    built += [taper for each in zip(roads, sections, strict=True) for taper in tapers(*each)]
    return Network(tuple(chain(*roads)), tuple(built), tuple(signals), left_hand)


class _End(Struct):
    road: int
    is_end: int
    heading: float  # away from the junction
    left: float  # how far its lanes reach to the left of that heading; negative: to the right


def _problems(sketch: RoadSketch, places: dict[str, tuple[float, float]]) -> list[str]:
    name = f"road {sketch.name!r}"
    found = out_of_range(name, sketch, {"lanes": (1, limits.LANES_PER_ROAD), "width": (0.1, 50)})
    found += [
        f"{name}: unknown junction {id!r}" for id in (sketch.start, sketch.end) if id not in places
    ]
    points = [places.get(sketch.start, (0, 0)), *sketch.via, places.get(sketch.end, (0, 0))]
    if not all(abs(value) <= limits.COORDINATE for point in points for value in point):
        found.append(f"{name}: expected finite coordinates within {limits.COORDINATE:g} m")
    if sketch.turns is not None and len(sketch.turns) != sketch.lanes:
        found.append(f"{name}: expected turns for each of its {sketch.lanes} lanes")
    found += [
        f"{name}: has no lane {i} to reserve" for i in sketch.reserved if not 0 <= i < sketch.lanes
    ]
    for hand in sketch.pockets:
        ranges = {"length": (5.0, limits.LENGTH), "lanes": (1, limits.LANES_PER_ROAD)}
        found += out_of_range(f"{name}, {hand} pocket", sketch.pocket(hand), ranges)
    return found


def _trim(end: _End, meeting: list[_End], room: float) -> float:
    """How far from the junction's centre a road must stop to be clear of the other arms."""
    angles = [geometry.turn_angle(end.heading, other.heading) for other in meeting]
    own_arm = [other for other, angle in zip(meeting, angles, strict=True) if abs(angle) < 0.01]
    if len(own_arm) == len(meeting):
        return 0.0
    is_mid_block = all(abs(math.sin(angle)) < 0.01 for angle in angles)  # two arms share the room
    trim, margin = 0.0, max(2.0, room / 2 if is_mid_block else room)
    for other, angle in zip(meeting, angles, strict=True):
        sine, side = abs(math.sin(angle)), math.copysign(1, angle)
        if abs(angle) < 0.01:
            continue
        theirs = max(0.0, -side * other.left)
        mine = max(0.0, *(side * road.left for road in own_arm))
        is_acute = abs(angle) < math.pi / 2
        trim = max(trim, (theirs + mine * math.cos(angle)) / sine if is_acute else theirs * sine)
        margin = max(margin, CORNER * sine)
    return trim + margin


def _roads(
    sketch: RoadSketch, sections: list[Section], line: Line, trims: Line, side: int
) -> list[Road]:
    """One for each section. The through lanes run straight, beside a median as wide as the inner
    pocket."""
    total, name = geometry.length(line), sketch.name
    if total - trims.sum() < 0.1:
        raise ScenarioError(
            f"road {name!r}: it is {total:.1f} m long, but its junctions need "
            f"{trims.sum():.1f} m; move them apart or widen the angles between their roads"
        )
    stop_line, room = total - trims[1], total - trims.sum() - 2 * TAPER
    if sections[1:] and sections[1].begins > room:
        raise ScenarioError(
            f"road {name!r}: a pocket of {sections[1].begins:g} m, where there is room for "
            f"{max(room, 0):.0f} m; give the road another lane instead"
        )
    ids = [f"{name}.{section.begins:g}" for section in sections[1:]]
    starts = [trims[0], *(stop_line - section.begins for section in sections[1:])]
    ends, places = (
        [*(start - TAPER for start in starts[1:]), stop_line],
        [sketch.start, *ids, sketch.end],
    )
    roads = []
    for i, (id, section) in enumerate(zip([name, *ids], sections, strict=True)):
        part = geometry.cut(line, starts[i], ends[i])
        normals, lanes = side * geometry.right_normals(part), list[Lane]()
        for index in range(-section.kerb, sketch.lanes + section.inner):
            shape = (
                part + normals * (sketch.lanes + sections[-1].inner - index - 0.5) * sketch.width
            )
            allow = frozenset(sketch.reserved[index]) if index in sketch.reserved else None
            size = geometry.length(shape), sketch.width
            lanes.append(Lane(f"{id}_{len(lanes)}", shape, *size, sketch.speed, allow))
        roads.append(Road(id, places[i], places[i + 1], tuple(lanes)))
    return roads
