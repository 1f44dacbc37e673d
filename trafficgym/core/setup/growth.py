"""Enlarges a state that has filled up."""

from typing import Any

from trafficgym.core.indices import OCCUPANCY, VEHICLE
from trafficgym.core.layers import prepare_layers
from trafficgym.core.state import Need, State
from trafficgym.jit import enlarged, resize


def make_space(state: State, vehicles: int, occupancies: int) -> None:
    vehicles = -(-vehicles // 64) * 64  # flags are read 64 at a time
    resize(state, VEHICLE, vehicles)
    resize(state, OCCUPANCY, occupancies)
    members, gridlock = vehicles + len(state.meso.queues), state.gridlock
    gridlock.ring = enlarged(gridlock.ring, members)
    gridlock.ring_segments = enlarged(gridlock.ring_segments, members)
    state.heap = enlarged(state.heap, members + 2 * len(state.model.turns))


def own_routes(state: State, extra: int) -> None:
    """Copy the routes, which other states may share, into tables with space for more."""
    routing, widest = state.routing, int(state.model.roads["lanes"].max())
    legs, plans = routing.legs_used, routing.plans_used
    routing.legs = enlarged(routing.legs[:legs], legs + max(legs // 2, extra))
    routing.lane_plans = enlarged(
        routing.lane_plans[:plans], plans + max(plans // 2, extra * widest)
    )
    routing.owns_routes = True


def grow(state: State, need: int) -> None:
    vehicles, occupancies = len(state.vehicles), len(state.occupancies)
    if need == Need.VEHICLES:
        expected = state.count + state.demand.entrance_count + state.meso.returning
        expected += state.demand.parked
        make_space(state, max(expected * 3 // 2 + 128, vehicles), occupancies)
    elif need == Need.OCCUPANCIES:
        make_space(state, vehicles, occupancies * 3 // 2)
    else:
        own_routes(state, extra=len(state.model.roads) + 1)


def take_trips(state: State, trips: Any) -> None:
    """Trips that are not yet due have no state, so new ones may go anywhere among them."""
    state.demand.trips = trips
    state.demand.trip_states = enlarged(state.demand.trip_states, len(trips))
    if len(state.routing.stops) > 1:
        state.demand.dwells = enlarged(state.demand.dwells, len(trips))
    if len(state.meso.queues):
        state.meso.vehicles = enlarged(state.meso.vehicles, len(trips))
    prepare_layers(state)


def take_outings(state: State, outings: Any) -> None:
    layer = state.pedestrians
    layer.outings = outings
    layer.people = enlarged(layer.people, len(outings))
    layer.active = enlarged(layer.active, len(outings))
