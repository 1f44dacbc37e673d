"""The figures of a run. Every vehicle that was due counts, finished or not."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.episode import World
from trafficgym.core.measure.lanes import measure
from trafficgym.core.meso.queues import settle_riders
from trafficgym.core.state import State
from trafficgym.jit import entry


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
    deadlocks_broken: int | None  # None from a peer simulator, which cannot tell
    collisions: int
    gridlocked: bool | None
    hard_brakes: int | None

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


class SignalDelay(NamedTuple):
    passed: int
    delay: float  # vehicle-seconds, with those of vehicles that are still to pass


def _with_riders_booked(state: State) -> State:
    """On a copy, so that looking changes nothing."""
    if state.riding:
        state = state.copy()
        settle_riders(state)
    return state


def trips_of(world: World) -> Trips:
    """The records, with what running and queued vehicles have not booked yet."""
    state, dt = _with_riders_booked(world.state), world.setup.dt
    tick, depart = state.tick, world.schedule.departures.time
    due = int(np.searchsorted(depart, tick * dt - 1e-6 * dt))
    depart, records = depart[:due].copy(), state.records[:due]
    slots = slice(1, state.count + 1)
    cars, waited = state.vehicles[slots], state.waited[slots]
    trip, on_gate, unbooked = cars["trip"], cars["is_on_gate"], waited - cars["lane_waited"]

    free, total, longest, queued, approach = (
        records[name].astype(float)
        for name in ("free_time", "waited", "longest", "queued", "approach")
    )
    was_seen, outside = records["was_seen"].copy(), records["entered"] == 0
    free[trip] += (state.x[slots] - cars["mark"]) / cars["desired"]
    total[trip] += unbooked
    longest[trip] = np.maximum(longest[trip], waited)
    queued[trip] += unbooked * on_gate
    approach[trip] += (tick - cars["lane_tick"]) * on_gate
    was_seen[trip] |= on_gate
    total[outside] = longest[outside] = tick - state.trips["tick"][:due][outside]

    arrived = np.where(records["arrived"] > 0, records["arrived"], np.nan)
    travel = np.fmin(arrived, tick * dt) - depart
    entered = np.where(outside, np.nan, (records["entered"] - 1) * dt)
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


def metrics_of(world: World) -> Metrics:
    state = world.state
    return summarise(
        trips_of(world),
        world.setup.map.gates * state.tick * world.setup.dt,
        running=world.running,
        lane_changes=state.lane_changes,
        deadlocks_broken=state.deadlocks_broken,
        collisions=state.collisions,
        gridlocked=state.ring_size > 0,
        hard_brakes=state.hard_brakes,
    )


def longest_waits(world: World) -> dict[str, float]:
    """By signalled lane, the most that anyone has waited for it, unfinished waits included."""
    state, map = _with_riders_booked(world.state), world.setup.map
    longest = state.ledgers["longest"].copy()
    slots = slice(1, state.count + 1)
    np.maximum.at(longest, state.vehicles["charged_to"][slots], state.waited[slots])
    lanes = state.entrances[: state.entrance_count]
    first = state.live["first_waiting"][lanes]
    steps = (
        state.legs["first_step"][state.records["leg"][first]] + state.model.segments["index"][lanes]
    )
    np.maximum.at(
        longest, state.steps["charged_to"][steps], state.tick - state.trips["tick"][first]
    )
    return map.by_gate(longest * world.setup.dt)


def signal_delays(world: World) -> dict[str, SignalDelay]:
    _measure(world.state)
    measures, found = world.state.panel.measures, {}
    for view in world.setup.signals:
        rows = measures[view.first_sensor : view.first_sensor + len(view.lanes)]
        found[view.id] = SignalDelay(int(rows["passed"].sum()), float(rows["delay"].sum()))
    return found


@entry
def _measure(s: State) -> None:
    measure(s)
