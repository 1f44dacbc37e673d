"""Makes the state of an empty network, and enlarges a state that has filled up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.junctions import gridlock
from trafficgym.core.model import FAR, GO, NEVER
from trafficgym.core.parallel import sharing as crew
from trafficgym.core.setup.map import Map
from trafficgym.core.setup.routes import Routes
from trafficgym.core.signals.state import Light, Measure, Panel, Wiring
from trafficgym.core.state import (
    Ledger,
    Live,
    Place,
    Queue,
    Record,
    Rider,
    RoadLoad,
    State,
    Vehicle,
)
from trafficgym.jit import enlarged
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.signals import LETTERS

BY_SLOT = (
    "x speed waited leader offset stop_at wall cap top pace accel firm headway min_gap braking "
    "alarm wake_tick ponder_tick lead_x lead_speed still_at still_since is_alert "
    "is_pondering vehicles awake"
).split()


def blank_light(**values: int) -> Any:
    return Light.table(request=[-1], interval=-1, **values)


def blank_panel(map: Map, wiring: Wiring) -> Panel:
    return Panel(
        wiring=wiring,
        lights=blank_light().repeat(len(wiring.heads)),
        colours=np.zeros(wiring.heads["links"].sum()),
        measures=Measure.zeros(len(map.sensor_lanes)),
        splits=np.zeros(len(wiring.greens)),
        measured=-1,
    )


def blank_state(scenario: Scenario, panel: Panel) -> State:
    map, routes, dt = Map.of(scenario), Routes.of(scenario), panel.wiring.dt
    colours = [GO] * len(map.lanes) + [
        0 if c.signal else LETTERS.index(c.rule) for c in map.connectors
    ]
    live = Live.table(limit=[part.speed for part in map.parts], colour=colours, blocked_at=FAR)
    free = free_times(map, live)
    state = State(
        model=map.model,
        panel=panel,
        dt=dt,
        rate=1 / dt,
        second=round(1 / dt),
        changes_freely=scenario.discretionary_changes,
        reroute_share=scenario.reroute_share,
        tracks_costs=scenario.reroute_share > 0 or routes.is_routed.any(),
        live=live,
        shown=np.zeros(len(panel.wiring.connectors)),
        claims=np.zeros(len(scenario.network.junctions)),
        loads=RoadLoad.table(free_time=free, cost=free),
        entrances=np.zeros(len(map.lanes)),
        legs=routes.legs,
        steps=routes.steps,
        legs_used=len(routes.legs),
        steps_used=len(routes.steps),
        ledgers=Ledger.zeros(len(map.sensor_lanes)),
        records=Record.zeros(0),
        places=Place.zeros(1),
        places_used=1,
        next_patrol=round(gridlock.PERIOD / dt),
        riders=Rider.zeros(0),
        queues=Queue.zeros(0),
        **{name: [] for name in ("heap", "ring", "ring_segments", "queue_tick", "is_called")},
        board=np.zeros(crew.BOARD),
        **{name: Vehicle.zeros(0) if name == "vehicles" else [] for name in BY_SLOT},
    )
    resize_slots(state, 128)
    resize_places(state, 256)
    return state


def free_times(map: Map, live: Any) -> NDArray[np.float32]:
    """By road, on its fastest lane."""
    lanes = slice(len(map.lanes))
    times = map.model.segments["length"][lanes] / live["limit"][lanes]
    return np.minimum.reduceat(times, map.model.roads["first_lane"])


def resize_slots(state: State, slots: int) -> None:
    slots = -(-slots // 64) * 64
    for name in BY_SLOT:
        setattr(state, name, enlarged(getattr(state, name), slots))
    members = slots + len(state.queues)
    state.ring, state.ring_segments = (
        enlarged(a, members) for a in (state.ring, state.ring_segments)
    )
    state.heap = enlarged(state.heap, members + 2 * len(state.model.turns))


def add_queues(state: State, handovers: NDArray[np.float32]) -> None:
    state.queues = Queue.table(handover=handovers, was_coarse=handovers < FAR, shut=-NEVER)
    state.queue_tick = np.full(len(handovers), NEVER)
    state.is_called = np.zeros(-(-len(handovers) // 64) * 64, np.uint8)
    resize_slots(state, len(state.x))


def resize_places(state: State, places: int) -> None:
    state.spare_places += places - len(state.places)
    state.places = enlarged(state.places, places)


def own_routes(state: State, extra: int) -> None:
    """Copy the routes, which other states may share, into tables with space for more."""
    legs = state.legs_used + max(state.legs_used // 2, extra)
    steps = state.steps_used + max(
        state.steps_used // 2, extra * int(state.model.roads["lanes"].max())
    )
    state.legs = enlarged(state.legs[: state.legs_used], legs)
    state.steps = enlarged(state.steps[: state.steps_used], steps)
    state.owns_routes = True
