"""Turns a detailed area into the point on each lane at which vehicles leave the detailed model.

A road is detailed if the junction at its end is. So a vehicle joins the detailed model at the
start of an approach, and leaves it some way along an exit, where it no longer affects the junction.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.layers import prepare_layers
from trafficgym.core.meso.discharge import move_area
from trafficgym.core.meso.state import Queue
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.setup.growth import make_space, take_trips
from trafficgym.core.setup.map import Map
from trafficgym.core.state import State
from trafficgym.scenario.settings.detail import Detail

HANDOVER = 50.0  # m along an exit from the area, or half of a shorter one
MARGIN = 15.0  # m: half of a road on the border holds the longest vehicle, and this


def handovers(map: Map, detail: Detail | None, also: Any = ()) -> NDArray[np.float32]:
    """By lane; FAR where it is detailed. `also` are lanes that must be, wherever they are."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    lanes, network = map.model.segments[: len(map.lanes)], map.network
    if detail is None:
        return np.full(len(lanes), FAR, np.float32)
    number = {junction.id: index for index, junction in enumerate(network.junctions)}
    ends = np.array([(number[road.start], number[road.end]) for road in network.roads])
    start, end = ends[lanes["road"]].T
    inside = detail.junctions(network)
    inside[end[list(also)]] = True
    # Junctions too close for a border between them go in or out together.
    usable = np.minimum(lanes["stop_line"], lanes["long_stop_line"])
    short = usable < 2 * (map.model.longest + MARGIN)
    ties = coo_array((np.ones(short.sum()), (start[short], end[short])), (len(inside),) * 2)
    group = connected_components(ties, directed=False)[1]
    inside = np.isin(group, group[inside])
    leaving = np.where(inside[start], np.minimum(HANDOVER, usable / 2), 0)
    return np.where(inside[end], FAR, leaving).astype(np.float32)


def add_queues(state: State, handovers: NDArray[np.float32]) -> None:
    state.meso.queues = Queue.table(handover=handovers, was_meso=handovers < FAR, shut=-NEVER)
    state.meso.queue_tick = np.full(len(handovers), NEVER)
    state.meso.is_called = np.zeros(-(-len(handovers) // 64) * 64, np.uint8)
    make_space(state, len(state.vehicles), len(state.occupancies))
    prepare_layers(state)


def set_area(state: State, handovers: NDArray[np.float32]) -> None:
    """Move the detailed area of a running state."""
    if not len(state.meso.queues):
        add_queues(state, handovers)
        take_trips(state, state.demand.trips)
    state.meso.queues["handover"][:], state.signals.measured = handovers, -1
    move_area(state)
