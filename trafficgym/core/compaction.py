"""Sorts a large state's vehicles and occupancies along the map, so that neighbours on the road are
neighbours in memory. Nothing about the traffic changes."""

import numpy as np

from trafficgym.core.indices import OCCUPANCY, VEHICLE
from trafficgym.core.state import State
from trafficgym.jit import reorder

WORTHWHILE = 30_000  # vehicles: fewer fit in the processor's cache anyway
PERIOD = 60.0  # s


def compact(state: State) -> None:
    table, occupancies = state.model.segments, state.occupancies[: state.occupancies_used]
    segments = occupancies["segment"][state.vehicles["here"][1 : state.count + 1]]
    lanes = np.where(table["is_connector"][segments], table["target"][segments], segments)
    reorder(state, VEHICLE, np.concatenate([[0], 1 + np.argsort(lanes, kind="stable")]))
    held = np.flatnonzero(occupancies["segment"] >= 0)  # 0 among them, and it stays first
    reorder(state, OCCUPANCY, held[np.argsort(occupancies["vehicle"][held], kind="stable")])
    state.occupancies_used, state.released_count = len(held), 0
