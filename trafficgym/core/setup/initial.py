"""Makes the state of an empty network, and enlarges a state that has filled up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.junctions import gridlock
from trafficgym.core.model import FAR, GO, NEVER
from trafficgym.core.parallel import sharing
from trafficgym.core.setup.map import Map
from trafficgym.core.setup.routes import Routes
from trafficgym.core.signals.state import Measure, SignalModel, Signals, SignalState
from trafficgym.core.state import (
    Occupancy,
    Queue,
    QueuedVehicle,
    RoadLoad,
    SegmentState,
    SensorTotals,
    State,
    TripState,
    Vehicle,
)
from trafficgym.jit import enlarged
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.signals import LETTERS

BY_VEHICLE = (
    "x speed waited leader offset stop_at max_x max_accel target_speed inverse_speed accel firm_decel headway min_gap braking "
    "wake_x wake_tick lane_check_tick lead_x lead_speed still_at still_since is_alert "
    "is_checking_lanes vehicles awake"
).split()


def initial_signal_state(**values: int) -> Any:
    return SignalState.table(request=[-1], interval=-1, **values)


def initial_signals(map: Map, model: SignalModel) -> Signals:
    return Signals(
        model=model,
        states=initial_signal_state().repeat(len(model.layouts)),
        colours=np.zeros(model.layouts["links"].sum()),
        measures=Measure.zeros(len(map.sensor_lanes)),
        splits=np.zeros(len(model.greens)),
        measured=-1,
    )


def initial_state(scenario: Scenario, signals: Signals) -> State:
    map, routes, dt = Map.of(scenario), Routes.of(scenario), signals.model.dt
    colours = [GO] * len(map.lanes) + [
        0 if c.signal else LETTERS.index(c.rule) for c in map.connectors
    ]
    segment_state = SegmentState.table(
        limit=[part.speed for part in map.parts], colour=colours, blocked_at=FAR
    )
    free = free_times(map, segment_state)
    state = State(
        model=map.model,
        signals=signals,
        dt=dt,
        rate=1 / dt,
        second=round(1 / dt),
        changes_freely=scenario.discretionary_changes,
        reroute_share=scenario.reroute_share,
        tracks_costs=scenario.reroute_share > 0 or routes.is_routed.any(),
        segments=segment_state,
        shown=np.zeros(len(signals.model.connectors)),
        claims=np.zeros(len(scenario.network.junctions)),
        loads=RoadLoad.table(free_time=free, cost=free),
        entrances=np.zeros(len(map.lanes)),
        legs=routes.legs,
        lane_plans=routes.lane_plans,
        legs_used=len(routes.legs),
        plans_used=len(routes.lane_plans),
        sensor_totals=SensorTotals.zeros(len(map.sensor_lanes)),
        trip_states=TripState.zeros(0),
        occupancies=Occupancy.zeros(1),
        occupancies_used=1,
        next_gridlock_check=round(gridlock.PERIOD / dt),
        queued=QueuedVehicle.zeros(0),
        queues=Queue.zeros(0),
        **{name: [] for name in ("heap", "ring", "ring_segments", "queue_tick", "is_called")},
        counters=np.zeros(sharing.COUNTERS),
        **{name: Vehicle.zeros(0) if name == "vehicles" else [] for name in BY_VEHICLE},
    )
    resize_vehicles(state, 128)
    resize_occupancies(state, 256)
    return state


def free_times(map: Map, segment_state: Any) -> NDArray[np.float32]:
    """By road, on its fastest lane."""
    lanes = slice(len(map.lanes))
    times = map.model.segments["length"][lanes] / segment_state["limit"][lanes]
    return np.minimum.reduceat(times, map.model.roads["first_lane"])


def resize_vehicles(state: State, running: int) -> None:
    running = -(-running // 64) * 64
    for name in BY_VEHICLE:
        setattr(state, name, enlarged(getattr(state, name), running))
    members = running + len(state.queues)
    state.ring, state.ring_segments = (
        enlarged(a, members) for a in (state.ring, state.ring_segments)
    )
    state.heap = enlarged(state.heap, members + 2 * len(state.model.turns))


def add_queues(state: State, handovers: NDArray[np.float32]) -> None:
    state.queues = Queue.table(handover=handovers, was_meso=handovers < FAR, shut=-NEVER)
    state.queue_tick = np.full(len(handovers), NEVER)
    state.is_called = np.zeros(-(-len(handovers) // 64) * 64, np.uint8)
    resize_vehicles(state, len(state.x))


def resize_occupancies(state: State, occupancies: int) -> None:
    state.spare_occupancies += occupancies - len(state.occupancies)
    state.occupancies = enlarged(state.occupancies, occupancies)


def own_routes(state: State, extra: int) -> None:
    """Copy the routes, which other states may share, into tables with space for more."""
    legs = state.legs_used + max(state.legs_used // 2, extra)
    steps = state.plans_used + max(
        state.plans_used // 2, extra * int(state.model.roads["lanes"].max())
    )
    state.legs = enlarged(state.legs[: state.legs_used], legs)
    state.lane_plans = enlarged(state.lane_plans[: state.plans_used], steps)
    state.owns_routes = True
