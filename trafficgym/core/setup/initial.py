"""Makes the state of an empty network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.demand.costs import UPDATE_PERIOD
from trafficgym.core.demand.state import DemandState, RoadLoad, RoutingState
from trafficgym.core.driving.state import DrivingState, LaneChangeState
from trafficgym.core.junctions import gridlock
from trafficgym.core.junctions.state import GridlockState, JunctionState
from trafficgym.core.layers import prepare_layers
from trafficgym.core.measure.state import MeasuringState, SampleBuffer, SensorTotals
from trafficgym.core.meso.state import MesoState
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.parallel import sharing
from trafficgym.core.parallel.state import ParallelState
from trafficgym.core.pedestrians.state import PedestrianState, ZoneState
from trafficgym.core.setup.growth import make_space
from trafficgym.core.setup.landmarks import landmark_times
from trafficgym.core.setup.map import Map
from trafficgym.core.setup.plans import LONG_AGO, initial_plans
from trafficgym.core.setup.routes import Routes
from trafficgym.core.signals.colours import Colour
from trafficgym.core.signals.state import (
    CrosswalkState,
    Measure,
    Service,
    SignalModel,
    Signals,
    SignalState,
)
from trafficgym.core.state import SegmentState, State
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.signals import LETTERS


def initial_signal_state(**values: int) -> Any:
    return SignalState.table(request=[-1], interval=-1, **values)


def initial_signals(map: Map, model: SignalModel) -> Signals:
    return Signals(
        model=model,
        states=initial_signal_state().repeat(len(model.layouts)),
        colours=np.zeros(model.layouts["links"].sum()),
        measures=Measure.zeros(len(map.sensor_lanes)),
        services=Service.zeros(len(map.sensor_lanes)),
        classes=[],
        emissions=[],
        crosswalks=CrosswalkState.table(walk_until=[NEVER] * len(map.crosswalks), entered=LONG_AGO),
        priority_calls=np.zeros(
            model.layouts["links"].sum() * any(d.has_priority for d in map.drivers)
        ),
        splits=np.zeros(len(model.greens)),
        plans=initial_plans(model.plans),
        measured=-1,
    )


def initial_state(scenario: Scenario, signals: Signals) -> State:
    map, routes, dt = Map.of(scenario), Routes.of(scenario), signals.model.dt
    rules = [Colour.RED if c.signal else LETTERS.index(c.rule) for c in map.connectors]
    segments = SegmentState.table(
        limit=[part.speed for part in map.parts],
        colour=[Colour.GO] * len(map.lanes) + rules,
        blocked_at=FAR,
    )
    free = free_times(map, segments)
    tracks_costs = scenario.reroute_share > 0 or routes.is_routed.any()
    zones = len(map.model.crosswalk_zones) if map.crosswalks else 0
    state = State(
        model=map.model,
        dt=dt,
        rate=1 / dt,
        second=round(1 / dt),
        segments=segments,
        occupancies_used=1,
        heap=[],
        driving=DrivingState(faults=[0, 0]),
        lane_changing=LaneChangeState(is_discretionary=scenario.discretionary_changes),
        junctions=JunctionState(
            claims=np.zeros(len(scenario.network.junctions)),
            shown=np.zeros(len(signals.model.connectors)),
        ),
        gridlock=GridlockState(next_check=round(gridlock.PERIOD / dt), ring=[], ring_segments=[]),
        demand=DemandState(entrances=np.zeros(len(map.lanes)), trips=[], trip_states=[], dwells=[]),
        routing=RoutingState(
            legs=routes.legs,
            lane_plans=routes.lane_plans,
            stops=routes.stops,
            legs_used=len(routes.legs),
            plans_used=len(routes.lane_plans),
            loads=RoadLoad.table(free_time=free, cost=free),
            landmark_times=scenario.derived("landmarks", lambda: landmark_times(map.model, free))
            if tracks_costs
            else [],
            tracks_costs=tracks_costs,
            by_speeds=scenario.routes_by_speeds,
            next_update=round(UPDATE_PERIOD / dt),
            reroute_share=scenario.reroute_share,
        ),
        signals=signals,
        barriers_open_at=np.zeros(len(map.model.barriers)),
        pedestrians=PedestrianState(
            people=[],
            active=[],
            free_at=np.zeros(len(map.crosswalks)),
            zones=ZoneState.table(near=[-1] * zones, inside=-1),
        ),
        meso=MesoState(queues=[], queue_tick=[], is_called=[], vehicles=[]),
        sensor_totals=SensorTotals.zeros(len(map.sensor_lanes)),
        measuring=MeasuringState(before=[]),
        recording=SampleBuffer(due=NEVER),
        parallel=ParallelState(counters=np.zeros(sharing.COUNTERS)),
    )
    make_space(state, vehicles=128, occupancies=256)
    prepare_layers(state)
    return state


def free_times(map: Map, segments: Any) -> NDArray[np.float32]:
    """By road, on its fastest lane."""
    lanes = slice(len(map.lanes))
    times = map.model.segments["length"][lanes] / segments["limit"][lanes]
    return np.minimum.reduceat(times, map.model.roads["first_lane"])
