"""The shapes of crosswalks and stops, and the places of people. Metres."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.pedestrians.people import People
from trafficgym.scenario import geometry
from trafficgym.scenario.demand import Stop
from trafficgym.scenario.geometry import Line
from trafficgym.scenario.network import Network
from trafficgym.scenario.pedestrians import Crosswalk

STRIPE = 0.5  # m wide, as is the gap to the next
STOP_LENGTH = 14.0  # m, where a stop has none of its own
BAY_TAPER = 7.0  # m
PERSON = 0.3  # m of radius


def _placed(crosswalk: Crosswalk, points: Any) -> Any:
    """`points` are complex: along the crosswalk from its start, and to its left."""
    start, end = complex(*crosswalk.start), complex(*crosswalk.end)
    points = start + np.asarray(points) * (end - start) / crosswalk.length
    return np.stack([points.real, points.imag], axis=-1)


def stripes(crosswalk: Crosswalk) -> list[Line]:
    """None where people wait for a gap."""
    count = int(crosswalk.length / (2 * STRIPE)) * bool(crosswalk.signal or crosswalk.has_priority)
    along = crosswalk.length / 2 + 2 * STRIPE * (np.arange(count) - (count - 1) / 2)
    reach = 0.5j * max(crosswalk.width - STRIPE, 0.1)
    return list(_placed(crosswalk, np.add.outer(along, [-reach, reach])))


def borders(crosswalk: Crosswalk) -> list[Line]:
    """Of one that has no stripes."""
    sides = np.add.outer([-0.5j * crosswalk.width, 0.5j * crosswalk.width], [0, crosswalk.length])
    return [] if crosswalk.signal or crosswalk.has_priority else list(_placed(crosswalk, sides))


def lights(crosswalk: Crosswalk) -> list[Line]:
    """A bar along each kerb."""
    bars = np.add.outer([0, crosswalk.length], [-0.25j * crosswalk.width, 0.25j * crosswalk.width])
    return list(_placed(crosswalk, bars)) if crosswalk.signal else []


def places(people: People, crosswalks: Sequence[Crosswalk]) -> NDArray[np.float64]:
    """The engine has everyone on the middle line. Here each keeps to a track of their own within
    the crosswalk, and waits a little back from the kerb."""
    ids, of = np.unique(people.crosswalk, return_inverse=True)
    known = {crosswalk.id: crosswalk for crosswalk in crosswalks}
    rows = [(complex(*c.start), complex(*c.end), c.width) for c in map(known.__getitem__, ids)]
    start, end, width = np.array(rows).reshape(-1, 3)[of].T
    points, along = people.x + 1j * people.y, (end - start) / abs(end - start)
    across = (people.number * 0.618 % 1 - 0.5) * np.maximum(width.real - 2 * PERSON, 0)
    back = people.is_waiting * (0.7 + 0.7 * (people.number * 0.414 % 1))
    back *= np.where(abs(points - start) < abs(points - end), -1, 1)
    points += (back + 1j * across) * along
    return np.column_stack([points.real, points.imag])


def stop_shapes(network: Network, stops: set[Stop]) -> Iterator[tuple[Line, Line | None, float]]:
    """For each place: its outline, the middle line of its bay if it has one, and its width."""
    kerb, found = -1 if network.left_hand else 1, set()
    for stop in stops:
        lanes = network.roads[network.road_index[stop.road]].lanes
        lane = network.lanes[stop.lane] if stop.lane and not stop.parking else lanes[0]
        end = min(stop.position + 0.5, lane.length)
        found.add((lane.id, max(min(stop.start, end - STOP_LENGTH), 0.0), end, stop.parking))
    for id, start, end, is_bay in sorted(found):
        lane = network.lanes[id]
        scale = geometry.length(lane.shape) / lane.length
        line = geometry.cut(lane.shape, start * scale, max(end, 0.5) * scale)
        side = kerb * geometry.right_normals(line) * lane.width
        middle = line + side * is_bay
        near, far = middle - 0.42 * side, middle + 0.42 * side
        ways = np.array([line[0] - line[1], line[-1] - line[-2]])
        mouths = line[[0, -1]] + BAY_TAPER * ways / np.hypot(*ways.T)[:, None]
        bay = np.vstack([mouths[0], middle, mouths[1]]) if is_bay else None
        yield np.vstack([near, far[::-1], near[0]]), bay, lane.width
