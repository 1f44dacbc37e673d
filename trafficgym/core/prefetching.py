"""Brings a state into the processor's cache. A batch does not fit there, and events read their
rows at random: it is faster to stream them in first."""

from trafficgym.core.driving.state import DrivingState
from trafficgym.core.indices import VEHICLE
from trafficgym.core.state import State
from trafficgym.jit import kernel, prefetch, prefetcher

_prefetch_columns = prefetcher(DrivingState, VEHICLE)


@kernel
def prefetch_state(s: State, until: int) -> None:
    """What every tick reads, and the rows of those who may wake before a tick."""
    cars = s.driving
    _prefetch_columns(cars, s.count + 1)
    prefetch(s.lane_changing.check_tick, 0, s.count + 1)
    prefetch(s.occupancies, 0, s.occupancies_used)
    prefetch(s.segments, 0, min(len(s.segments), 4 * s.count))
    prefetch(s.signals.measures, 0, len(s.signals.measures))
    prefetch(s.sensor_totals, 0, len(s.sensor_totals))
    prefetch(s.sensing, 0, s.count + 1)
    for v in range(1, s.count + 1):
        if cars.speed[v] > 0.0 or min(cars.wake_tick[v], s.lane_changing.check_tick[v]) <= until:
            prefetch(s.vehicles, v, 1)
    for v in range(1, s.count + 1):
        if cars.speed[v] > 0.0:  # it may cross into a segment, and add to its totals
            prefetch(s.demand.trip_states, s.vehicles[v].trip, 1)
