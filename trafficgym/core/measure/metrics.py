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
    mean_stops: float | None = None  # these two are None only in results that 0.2.0 stored
    mean_co2: float | None = None  # g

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


def with_queued_totals(state: State) -> State:
    """On a copy, so that looking changes nothing."""
    if state.meso.count:
        state = state.copy()
        update_all_queued_totals(state)
    return state


def _due(episode: Episode) -> int:
    tick, dt = episode.state.tick, episode.compiled.dt
    return int(np.searchsorted(episode.schedule.departures.time, tick * dt - 1e-6 * dt))


def counted_trips(episode: Episode) -> Any:
    """An index of those that are due, less any that ended within a warm-up."""
    state, due = episode.state, _due(episode)
    if not state.measuring.start:
        return slice(due)
    arrived = state.demand.trip_states["arrived"][:due]
    return np.flatnonzero((arrived == 0) | (arrived > state.measuring.start * episode.compiled.dt))


def trip_totals(state: State, count: int) -> dict[str, NDArray[Any]]:
    """Fields of the first trips' states, with what running and waiting ones have not added yet."""
    trip_states, running = state.demand.trip_states[:count], slice(1, state.count + 1)
    sensing, waited = state.sensing[running], state.driving.waited[running]
    trip, on_approach = state.vehicles["trip"][running], sensing["is_on_approach"]
    uncounted = waited - sensing["counted_wait"]
    names = ("free_time", "waited", "longest", "queued", "approach")
    free, total, longest, queued, approach = columns = [
        trip_states[name].astype(float) for name in names
    ]
    was_seen, outside = trip_states["was_seen"].copy(), trip_states["entered"] == 0
    free[trip] += (state.driving.x[running] - sensing["counted_x"]) / sensing["free_speed"]
    total[trip] += uncounted
    longest[trip] = np.maximum(longest[trip], np.minimum(waited, total[trip]))
    queued[trip] += uncounted * on_approach
    approach[trip] += (state.tick - sensing["counted_tick"]) * on_approach
    was_seen[trip] |= on_approach
    total[outside] += state.tick - state.demand.trips["tick"][:count][outside]
    longest[outside] = total[outside]
    return dict(zip(names, columns, strict=True), was_seen=was_seen)


def _trips(episode: Episode, state: State) -> Trips:
    dt, counted = episode.compiled.dt, counted_trips(episode)
    totals = {name: column[counted] for name, column in trip_totals(state, _due(episode)).items()}
    depart = episode.schedule.departures.time[counted].copy()
    entered, arrived = (state.demand.trip_states[name][counted] for name in ("entered", "arrived"))
    arrived = np.where(arrived > 0, arrived, np.nan)
    travel = np.fmin(arrived, state.tick * dt) - np.maximum(depart, state.measuring.start * dt)
    return Trips(
        depart,
        np.where(entered == 0, np.nan, (entered - 1) * dt),
        arrived,
        travel,
        travel - totals["free_time"],
        totals["waited"] * dt,
        totals["longest"] * dt,
        totals["queued"] * dt,
        np.where(totals["was_seen"], totals["approach"] * dt, np.nan),
    )


def trips_of(episode: Episode) -> Trips:
    return _trips(episode, with_queued_totals(episode.state))


def _mean(values: NDArray[np.float64]) -> float:
    return float(values.mean()) if len(values) else 0.0


def summarise(trips: Trips, lane_seconds: float, stops: int, co2: float, **counts: Any) -> Metrics:
    """`lane_seconds` is the number of signalled lanes times the time run, and `co2` is mg."""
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
        mean_stops=stops / max(len(trips.depart), 1),
        mean_co2=co2 / 1000 / max(len(trips.depart), 1),
        **counts,
    )


def metrics_of(episode: Episode) -> Metrics:
    state, dt = with_queued_totals(episode.state), episode.compiled.dt
    trips, start = _trips(episode, state), state.measuring.start
    outside = np.fmin(trips.entered, state.tick * dt) - np.maximum(trips.depart, start * dt)
    drivers = state.demand.trips["driver"][counted_trips(episode)]
    idling = (outside.clip(0) * state.model.drivers["exhaust"]["idle"].take(drivers)).sum()
    return summarise(
        trips,
        episode.compiled.map.approaches * (state.tick - start) * dt,
        state.measuring.stops,
        state.measuring.co2 + float(idling),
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
    people = people[people["delay"] >= 0]  # the others were done within a warm-up
    return {
        "pedestrians": len(people),
        "mean_pedestrian_delay": _mean(people["delay"] * dt),
        "longest_pedestrian_wait": float(people["longest"].max(initial=0) * dt),
    }


def metrics_by_class(episode: Episode) -> dict[str, ClassMetrics]:
    trips, drivers = trips_of(episode), episode.compiled.map.drivers
    rows = episode.state.demand.trips["driver"][counted_trips(episode)] // len(STYLES)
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
    state, map = with_queued_totals(episode.state), episode.compiled.map
    longest = state.sensor_totals["longest"].copy()
    running = slice(1, state.count + 1)
    elapsed = state.tick - state.measuring.start
    so_far = trip_totals(state, _due(episode))["waited"][state.vehicles["trip"][running]]
    waits = np.minimum(state.driving.waited[running], so_far.astype(int))
    np.maximum.at(longest, state.sensing["charged_to"][running], waits)
    lanes = state.demand.entrances[: state.demand.entrance_count]
    first = state.segments["entry"]["first"][lanes]
    steps = (
        state.routing.legs["first_plan"][state.demand.trip_states["leg"][first]]
        + state.model.segments["index"][lanes]
    )
    np.maximum.at(
        longest,
        state.routing.lane_plans["charged_to"][steps],
        np.minimum(state.tick - state.demand.trips["tick"][first], elapsed),
    )
    return map.by_approach(longest * episode.compiled.dt)


def signal_delays(episode: Episode) -> dict[str, SignalDelay]:
    measure(episode.state)
    measures, before, found = (
        episode.state.signals.measures[:].copy(),
        episode.state.measuring.before,
        {},
    )
    for name in SignalDelay._fields if len(before) else ():
        measures[name] -= before[name]
    for view in episode.compiled.signals:
        rows = measures[view.first_sensor : view.first_sensor + len(view.lanes) - view.crosswalks]
        found[view.id] = SignalDelay(int(rows["passed"].sum()), float(rows["delay"].sum()))
    return found
