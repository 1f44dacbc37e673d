"""Leaves all that has happened so far out of the metrics. The traffic stays as it is."""

import numpy as np

from trafficgym.core.episode import Episode
from trafficgym.core.measure.lanes import measure
from trafficgym.core.measure.metrics import trip_totals, with_queued_totals
from trafficgym.core.measure.state import SensorTotals
from trafficgym.core.pedestrians.state import Activity
from trafficgym.core.state import State


def begin_measuring(episode: Episode) -> None:
    """Totals are set back by what they stand at, including what has yet to be added to them."""
    state = episode.state
    current = with_queued_totals(state)
    trip_states = state.demand.trip_states[: state.demand.next_trip]
    totals = trip_totals(current, len(trip_states))
    for name in ("free_time", "waited", "queued", "approach"):
        trip_states[name] = trip_states[name] - totals[name]
    trip_states["longest"] = trip_states["was_seen"] = state.sensor_totals["longest"] = 0
    measure(state)
    lanes, measuring = state.signals.measures, state.measuring
    measuring.before = SensorTotals.table(passed=lanes["passed"], delay=lanes["delay"])
    measuring.co2 -= current.measuring.co2
    measuring.stops -= current.measuring.stops
    measuring.start = state.tick
    state.lane_changing.count = state.junctions.deadlocks_broken = state.driving.faults[:] = 0
    _forget_people(state)


def _forget_people(state: State) -> None:
    people = state.pedestrians.people[: state.pedestrians.next_outing]
    people["delay"], people["longest"] = np.where(people["activity"] == Activity.DONE, -1, 0), 0
    people["since"][people["activity"] == Activity.WAITING] = state.tick
