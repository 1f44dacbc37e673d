"""Finds where vehicles sweep each crosswalk, and compiles walks and their departures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core import model as rows
from trafficgym.core.model import Model
from trafficgym.core.pedestrians.state import Outing
from trafficgym.core.setup.swept_paths import STRIDE, SweptPaths
from trafficgym.scenario.departures import PEOPLE, Timetable
from trafficgym.scenario.pedestrians import WALKING_SPEED, Crosswalk, Pedestrians
from trafficgym.scenario.scenario import Scenario

Array = NDArray[Any]
ELBOW_ROOM = 0.3  # m beside a vehicle
# Next to a very short lane, one end of a vehicle may be in another junction and a lane to the side,
# which swings its middle out.
HALF_A_LANE = 1.75  # m
OUTLINE = np.add.outer(np.linspace(-0.5, 0.5, 13), [-0.5j, 0.5j]).ravel()  # of a unit body


def add_crosswalks(
    model: Model,
    crosswalks: Sequence[Crosswalk],
    sensors: dict[str, int],
    paths: dict[str, SweptPaths],
) -> None:
    """`paths` are by junction."""
    zones: list[tuple[Any, ...]] = []
    counts = []
    for crosswalk in crosswalks:
        swept = paths.get(crosswalk.junction)
        found = list(_zones(crosswalk, swept)) if swept else []
        zones += found
        counts.append(len(found))
    table = np.array(zones, rows.CrosswalkZone.dtype)
    model.crosswalk_zones = table  # type: ignore[assignment]
    model.crosswalks = rows.Crosswalk.table(
        length=[crosswalk.length for crosswalk in crosswalks],
        width=[crosswalk.width for crosswalk in crosswalks],
        sensor=[sensors.get(crosswalk.id, 0) for crosswalk in crosswalks],
        has_priority=[crosswalk.has_priority for crosswalk in crosswalks],
        first_zone=np.cumsum(counts) - counts,
        zones=counts,
    )
    order = np.argsort(table["connector"], kind="stable")
    model.zones_by_connector = order  # type: ignore[assignment]
    segments = np.arange(len(model.segments) + 1)
    model.first_zone = np.searchsorted(table["connector"][order], segments)  # type: ignore[assignment]
    np.maximum.at(model.segments["clear"], table["connector"], table["leave"])


def _zones(crosswalk: Crosswalk, swept: SweptPaths) -> Iterator[tuple[Any, ...]]:
    """Rows of `CrosswalkZone`, for all sizes of vehicle together."""
    model = swept.model
    origin = model.points[model.outlines["first_point"][swept.connectors[0]]]
    start, end = complex(*crosswalk.start), complex(*crosswalk.end)
    found: dict[int, list[tuple[float, ...]]] = defaultdict(list)
    for path, connector in enumerate(swept.connectors[:].tolist()):
        bodies = swept.bodies[swept.first_body[path] : swept.first_body[path + 1]]
        outline = OUTLINE.real * swept.lengths[path] + 1j * OUTLINE.imag * swept.widths[path]
        centres = complex(origin["x"], origin["y"]) + (bodies["x"] + 1j * bodies["y"]).astype(
            complex
        )
        points = centres[:, None] + (bodies["cos"] + 1j * bodies["sin"])[:, None] * outline
        points = (points - start) * crosswalk.length / (end - start)  # along it, and across it
        is_on = (abs(points.imag) <= crosswalk.width / 2) & (points.real >= 0)
        is_on &= points.real <= crosswalk.length
        fronts = np.flatnonzero(is_on.any(axis=1)) * STRIDE - swept.approach
        if len(fronts) and fronts[-1] > 0:
            along = points.real[is_on]
            found[connector].append(
                (fronts[0], fronts[-1] - swept.lengths[path], along.min(), along.max())
            )
    for connector, spans in found.items():
        (enter, _, low, _), (_, leave, _, high) = np.min(spans, axis=0), np.max(spans, axis=0)
        row: Any = model.segments[connector]
        is_short = model.segments["length"][[row["source"], row["target"]]].min() < model.longest
        room = ELBOW_ROOM + HALF_A_LANE * is_short
        low, high = max(low - room, 0.0), min(high + room, crosswalk.length)
        yield connector, max(enter - STRIDE, 0.0), leave + STRIDE, low, high


def walk_legs(pedestrians: Pedestrians, crosswalks: Sequence[Crosswalk]) -> Array:
    """Each walk ends with a leg that has no crosswalk."""
    number = {crosswalk.id: index for index, crosswalk in enumerate(crosswalks)}
    legs = []
    for walk in pedestrians.walks:
        legs += [(c.after, number.get(c.crosswalk, -1), c.is_reversed) for c in walk]
        legs.append((0.0, -1, False))
    return np.array(legs, rows.WalkLeg.dtype)


def outings(scenario: Scenario, hours: int, seed: int, scale: float, dt: float) -> Array:
    """Of the first hours."""
    walks, flows = scenario.pedestrians.walks, scenario.pedestrians.flows
    if not flows:
        return Outing.zeros(0)
    timetable = scenario.derived(Outing, lambda: Timetable(flows, scenario.begin))
    first_leg = np.cumsum([0, *(len(walk) + 1 for walk in walks)])
    speeds = np.array([flow.speed or WALKING_SPEED for flow in flows])
    blocks = []
    for new in timetable.blocks(hours, seed ^ PEOPLE, scale):
        ticks = np.ceil(new.time / dt - 1e-6)
        blocks.append(Outing.table(tick=ticks, leg=first_leg[new.route], speed=speeds[new.flow]))
    return np.concatenate(blocks, dtype=Outing.dtype)
