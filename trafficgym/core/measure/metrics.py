"""The figures of a run. Every vehicle that was due counts, finished or not."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.driving.state import COLLISIONS, HARD_BRAKES
from trafficgym.core.episode import Episode
from trafficgym.core.measure.lanes import measure
from trafficgym.core.meso.queues import update_all_queued_totals
from trafficgym.core.state import State
from trafficgym.scenario.settings.variation import STYLES


@dataclass(frozen=True)
class Metrics:
    """Times are seconds. docs/evaluation.md defines each."""

    due: int
    finished: int
    running: int
    waiting_to_enter: int
    mean_travel_time: float
    mean_delay: float
    mean_waiting_time: float
    longest_wait: float
    mean_queue: float
    mean_approach_time: float
    lane_changes: int
    deadlocks_broken: int | None  # None from another simulator, which cannot tell
    collisions: int
    gridlocked: bool | None
    hard_brakes: int | None
    pedestrians: int | None = None  # these three are None in a scenario without any
    mean_pedestrian_delay: float | None = None
    longest_pedestrian_wait: float | None = None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


class Trips(NamedTuple):
    """Arrays with an entry for each due vehicle. Times are seconds; NaN is not yet."""

    depart: NDArray[np.float64]
    entered: NDArray[np.float64]
    arrived: NDArray[np.float64]
    travel_time: NDArray[np.float64]
    delay: NDArray[np.float64]
    waiting_time: NDArray[np.float64]
    longest_wait: NDArray[np.float64]
    queue_time: NDArray[np.float64]
    approach_time: NDArray[np.float64]  # NaN if it was never on a signalled lane


class ClassMetrics(NamedTuple):
    """Of one vehicle class, as in `Metrics`."""

    due: int
    finished: int
    people: float  # on board, in all
    mean_travel_time: float
    mean_delay: float
    longest_wait: float
    person_delay: float  # s, summed over those people


class SignalDelay(NamedTuple):
    passed: int
    delay: float  # vehicle-seconds, with those of vehicles that are still to pass


def _with_queued_totals(state: State) -> State:
    """On a copy, so that looking changes nothing."""
    if state.meso.count:
        state = state.copy()
        update_all_queued_totals(state)
    return state


def trips_of(episode: Episode) -> Trips:
    """The trips' totals, with what running and queued vehicles have not added yet."""
    state, dt = _with_queued_totals(episode.state), episode.compiled.dt
    tick, depart = state.tick, episode.schedule.departures.time
    due = int(np.searchsorted(depart, tick * dt - 1e-6 * dt))
    depart, trip_states = depart[:due].copy(), state.demand.trip_states[:due]
    running = slice(1, state.count + 1)
    sensing, waited = state.sensing[running], state.driving.waited[running]
    trip = state.vehicles["trip"][running]
    on_approach = sensing["is_on_approach"]
    uncounted = waited - sensing["counted_wait"]

    free, total, longest, queued, approach = (
        trip_states[name].astype(float)
        for name in ("free_time", "waited", "longest", "queued", "approach")
    )
    was_seen, outside = trip_states["was_seen"].copy(), trip_states["entered"] == 0
    free[trip] += (state.driving.x[running] - sensing["counted_x"]) / sensing["free_speed"]
    total[trip] += uncounted
    longest[trip] = np.maximum(longest[trip], waited)
    queued[trip] += uncounted * on_approach
    approach[trip] += (tick - sensing["counted_tick"]) * on_approach
    was_seen[trip] |= on_approach
    total[outside] = longest[outside] = tick - state.demand.trips["tick"][:due][outside]

    arrived = np.where(trip_states["arrived"] > 0, trip_states["arrived"], np.nan)
    travel = np.fmin(arrived, tick * dt) - depart
    entered = np.where(outside, np.nan, (trip_states["entered"] - 1) * dt)
    approach = np.where(was_seen, approach * dt, np.nan)
    return Trips(
        depart,
        entered,
        arrived,
        travel,
        travel - free,
        total * dt,
        longest * dt,
        queued * dt,
        approach,
    )


def _mean(values: NDArray[np.float64]) -> float:
    return float(values.mean()) if len(values) else 0.0


def summarise(trips: Trips, lane_seconds: float, **counts: Any) -> Metrics:
    """`lane_seconds` is the number of signalled lanes times the time run."""
    finished, entered = (
        int(np.count_nonzero(~np.isnan(t))) for t in (trips.arrived, trips.entered)
    )
    return Metrics(
        due=len(trips.depart),
        finished=finished,
        waiting_to_enter=len(trips.depart) - entered,
        mean_travel_time=_mean(trips.travel_time),
        mean_delay=_mean(trips.delay),
        mean_waiting_time=_mean(trips.waiting_time),
        longest_wait=float(trips.longest_wait.max(initial=0)),
        mean_queue=float(trips.queue_time.sum() / lane_seconds) if lane_seconds else 0.0,
        mean_approach_time=_mean(trips.approach_time[~np.isnan(trips.approach_time)]),
        **counts,
    )


def metrics_of(episode: Episode) -> Metrics:
    state = episode.state
    return summarise(
        trips_of(episode),
        episode.compiled.map.approaches * state.tick * episode.compiled.dt,
        running=episode.running,
        lane_changes=state.lane_changing.count,
        deadlocks_broken=state.junctions.deadlocks_broken,
        collisions=int(state.driving.faults[COLLISIONS]),
        gridlocked=state.gridlock.ring_size > 0,
        hard_brakes=int(state.driving.faults[HARD_BRAKES]),
        **_pedestrian_metrics(episode),
    )


def _pedestrian_metrics(episode: Episode) -> dict[str, Any]:
    if not episode.compiled.scenario.pedestrians.flows:
        return {}
    layer, dt = episode.state.pedestrians, episode.compiled.dt
    people = layer.people[: layer.next_outing]
    return {
        "pedestrians": len(people),
        "mean_pedestrian_delay": _mean(people["delay"] * dt),
        "longest_pedestrian_wait": float(people["longest"].max(initial=0) * dt),
    }


def metrics_by_class(episode: Episode) -> dict[str, ClassMetrics]:
    trips, drivers = trips_of(episode), episode.compiled.map.drivers
    rows = episode.state.demand.trips["driver"][: len(trips.depart)] // len(STYLES)
    classes = np.array([driver.vehicle_class for driver in drivers])[rows]
    people = np.array([driver.occupancy for driver in drivers])[rows]
    found = {}
    for name in np.unique(classes).tolist():
        own = Trips._make(column[classes == name] for column in trips)
        found[name] = ClassMetrics(
            due=len(own.depart),
            finished=int(np.isfinite(own.arrived).sum()),
            people=float(people[classes == name].sum()),
            mean_travel_time=_mean(own.travel_time),
            mean_delay=_mean(own.delay),
            longest_wait=float(own.longest_wait.max()),
            person_delay=float(own.delay @ people[classes == name]),
        )
    return found


def longest_waits(episode: Episode) -> dict[str, float]:
    """By signalled lane, the most that anyone has waited for it, unfinished waits included."""
    state, map = _with_queued_totals(episode.state), episode.compiled.map
    longest = state.sensor_totals["longest"].copy()
    running = slice(1, state.count + 1)
    np.maximum.at(longest, state.sensing["charged_to"][running], state.driving.waited[running])
    lanes = state.demand.entrances[: state.demand.entrance_count]
    first = state.segments["entry"]["first"][lanes]
    steps = (
        state.routing.legs["first_plan"][state.demand.trip_states["leg"][first]]
        + state.model.segments["index"][lanes]
    )
    np.maximum.at(
        longest,
        state.routing.lane_plans["charged_to"][steps],
        state.tick - state.demand.trips["tick"][first],
    )
    return map.by_approach(longest * episode.compiled.dt)


def signal_delays(episode: Episode) -> dict[str, SignalDelay]:
    measure(episode.state)
    measures, found = episode.state.signals.measures, {}
    for view in episode.compiled.signals:
        rows = measures[view.first_sensor : view.first_sensor + len(view.lanes) - view.crosswalks]
        found[view.id] = SignalDelay(int(rows["passed"].sum()), float(rows["delay"].sum()))
    return found
