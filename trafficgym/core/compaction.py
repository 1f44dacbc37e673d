"""Sorts a large state's vehicles and occupancies along the map, so that neighbours on the road are
neighbours in memory. Nothing about the traffic changes."""

import numpy as np

from trafficgym.core.setup.initial import BY_VEHICLE
from trafficgym.core.state import State

WORTHWHILE = 30_000  # vehicles: fewer fit in the processor's cache anyway
PERIOD = 60.0  # s
_PLACES_OF_VEHICLE = ("rear", "here", "last", "shadow", "inner_hint", "kerb_hint")
_PLACES_OF_PLACE = ("ahead", "behind", "onward", "previous", "next_claim")


def compact(state: State) -> None:
    count, occupancies, vehicles = (
        state.count,
        state.occupancies[: state.occupancies_used],
        state.vehicles,
    )
    segments = occupancies["segment"][vehicles["here"][1 : count + 1]]
    lanes = np.where(
        state.model.segments["is_connector"][segments],
        state.model.segments["target"][segments],
        segments,
    )
    old_slots = np.concatenate([[0], 1 + np.argsort(lanes, kind="stable")])
    new_slot = np.empty(count + 1, np.int32)
    new_slot[old_slots] = np.arange(count + 1)
    for name in BY_VEHICLE:
        if name != "awake":
            _permute(getattr(state, name), old_slots)
    state.leader[: count + 1] = new_slot.take(state.leader[: count + 1], mode="clip")
    state.awake[: state.awake_count] = new_slot[state.awake[: state.awake_count]]
    state.trip_states["vehicle"][vehicles["trip"][1 : count + 1]] = np.arange(1, count + 1)

    held = np.flatnonzero(occupancies["segment"] >= 0)  # occupancy 0 among them, and it stays first
    old_places = held[np.argsort(new_slot[occupancies["vehicle"][held]], kind="stable")]
    new_place = np.zeros(len(occupancies), np.int32)
    new_place[old_places] = np.arange(len(held))
    _permute(occupancies, old_places)
    occupancies = occupancies[: len(held)]
    occupancies["vehicle"] = new_slot[occupancies["vehicle"]]
    state.occupancies_used, state.free_occupancy = len(held), 0
    for table, names in (
        (vehicles[: count + 1], _PLACES_OF_VEHICLE),
        (occupancies, _PLACES_OF_PLACE),
        (state.segments, ("head", "tail")),
    ):
        for name in names:
            table[name] = new_place.take(
                table[name], mode="clip"
            )  # only an unused field is clipped
    state.claims[:] = new_place[state.claims]


def _permute(array: np.ndarray, order: np.ndarray) -> None:
    rows = array.view(f"V{array.itemsize}")  # whole rows copy far faster than their fields
    rows[: len(order)] = rows[order]
