"""Places crosswalks across the arms of junctions. docs/pedestrians.md describes the keys."""

import cmath
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from trafficgym.scenario import geometry
from trafficgym.scenario.errors import ScenarioError, located, out_of_range, raise_any
from trafficgym.scenario.generators.compass import Movements
from trafficgym.scenario.generators.pockets import sections_of
from trafficgym.scenario.network import Connector, Junction, Network, Road
from trafficgym.scenario.pedestrians import Crosswalk

BEYOND_THE_LINE = 1.0  # m from the stop line to a crosswalk's edge
SAME_ARM = math.radians(20)  # between a road in and the road out beside it


class CrosswalkSketch(Struct, frozen=True, forbid_unknown_fields=True):
    junction: str
    rate: float  # people an hour, in both directions together
    arm: str | None = None  # one of its roads, or the junction at its far end
    id: str | None = None  # by default "<junction>:<arm>", or "<junction>"
    control: Literal["signal", "zebra", "plain"] | None = None
    width: float = 3.0
    speed: float | None = None
    begin: float = 0.0
    end: float | None = None
    profile: tuple[float, ...] | None = None

    @property
    def name(self) -> str:
        return self.id or ":".join(filter(None, (self.junction, self.arm)))


def room_needed(sketches: Sequence[CrosswalkSketch]) -> dict[str, float]:
    """By junction, the metres that its widest crosswalk takes of the way across."""
    room: dict[str, float] = {}
    for sketch in sketches:
        raise_any(out_of_range(f"crosswalk {sketch.name!r}", sketch, {"width": (1, 20)}))
        room[sketch.junction] = max(
            room.get(sketch.junction, 0.0), sketch.width + 2 * BEYOND_THE_LINE
        )
    return room


class _End(NamedTuple):
    """Where a road meets the junction."""

    road: Road
    point: int  # the index of that in its lanes' shapes
    heading: float  # away from the junction
    names: frozenset[str]


def place(network: Network, sketches: Sequence[CrosswalkSketch]) -> list[Crosswalk]:
    """Each that has a light takes the next link of its signal."""
    if not sketches:
        return []
    junctions = {junction.id: junction for junction in network.junctions}
    links = Counter({signal.id: signal.links for signal in network.signals})
    crosswalks = []
    for sketch in sketches:
        with located(f"crosswalk {sketch.name!r}"):
            if sketch.junction not in junctions:
                raise ScenarioError(f"unknown junction {sketch.junction!r}")
            junction = junctions[sketch.junction]
            ends = _ends(network, junction)
            arm = _arm(ends, sketch.arm)
            lanes = {lane.id for end in arm for lane in end.road.lanes}
            across = [c for c in junction.connectors if lanes & {c.source, c.target}]
            signal = _signal(across, sketch)
            start, end = _kerbs(arm, [end for end in ends if end not in arm], across, sketch.width)
        crosswalks.append(
            Crosswalk(
                sketch.name,
                junction.id,
                (start.real, start.imag),
                (end.real, end.imag),
                sketch.width,
                signal,
                links[signal] if signal else 0,
                has_priority=sketch.control != "plain",
            )
        )
        links.update([signal] if signal else [])
    return crosswalks


def _ends(network: Network, junction: Junction) -> list[_End]:
    """An arm has the names of its roads and of their far ends, beyond any turn pocket."""
    movements, ends = Movements(network, junction.connectors), []
    for id, heading in movements.headings.items():
        roads = [network.roads[network.road_index[each]] for each in movements.lead_in(id)]
        names = frozenset(name for road in roads for name in (road.id, road.start))
        ends.append(_End(roads[-1], -1, heading + math.pi, names))
    for id in dict.fromkeys(movement.target for movement in movements.all):
        roads = sections_of(network, id)
        heading = geometry.heading(*roads[0].lanes[0].shape[:2])
        ends.append(_End(roads[0], 0, heading, frozenset((id, roads[-1].end))))
    return ends


def _arm(ends: list[_End], name: str | None) -> list[_End]:
    arms: dict[float, list[_End]] = defaultdict(list)
    for end in ends:
        beside = (h for h in arms if abs(geometry.turn_angle(h, end.heading)) < SAME_ARM)
        arms[next(beside, end.heading)].append(end)
    if not arms:
        raise ScenarioError("no traffic passes through its junction")
    named = [arm for arm in arms.values() if any(name in end.names for end in arm)]
    if len(named) == 1 or (name is None and len(arms) == 2):
        return (named or list(arms.values()))[0]
    known = ", ".join(arm[-1].road.id for arm in arms.values())
    why = f"arm {name!r} is {'ambiguous' if named else 'unknown'}" if name else "it needs an `arm`"
    raise ScenarioError(f"{why}, expected the next junction or a road: {known}")


def _signal(across: list[Connector], sketch: CrosswalkSketch) -> str | None:
    signal = next((c.signal for c in across if c.signal), None)
    if sketch.control == "signal" and signal is None:
        raise ScenarioError(f"give junction {sketch.junction!r} `control: signal`")
    return signal if sketch.control in (None, "signal") else None


def _kerbs(
    arm: list[_End], others: list[_End], across: list[Connector], width: float
) -> tuple[complex, complex]:
    """The work is done in a frame whose real axis points into the junction. At a sharp corner,
    the crosswalk ends short of the next arm's lanes."""
    inward = -cmath.rect(1, arm[0].heading)
    lanes, beside = (
        [
            (complex(*lane.shape[end.point]) / inward, lane.width / 2)
            for end in ends
            for lane in end.road.lanes
        ]
        for ends in (arm, others)
    )
    middle = max(point.real for point, _ in lanes) + BEYOND_THE_LINE + width / 2
    paths = [(c.shape @ [1, 1j]) / inward for c in across]
    if max(path.real.max() for path in paths) < middle + width / 2:
        raise ScenarioError(f"the junction has no room for a width of {width:g} m")
    sides = [point.imag + side * half for point, half in lanes for side in (-1, 1)]
    low, high = min(sides), max(sides)
    near = [(point.imag, half) for point, half in beside if point.real - half < middle + width / 2]
    lowest = max((y + half + BEYOND_THE_LINE for y, half in near if y < low), default=-math.inf)
    highest = min((y - half - BEYOND_THE_LINE for y, half in near if y > high), default=math.inf)
    half = max(half for _, half in lanes)
    for path in paths:  # the corners are rounded, so the road is wider here than at the line
        for i in np.flatnonzero(np.diff(path.real > middle)):
            a, b = path[i], path[i + 1]
            at = a.imag + (b - a).imag * (middle - a.real) / (b - a).real
            sides += [at - half, at + half]
    low, high = min(low, max(min(sides), lowest)), max(high, min(max(sides), highest))
    return complex(middle, low) * inward, complex(middle, high) * inward
