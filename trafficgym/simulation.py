"""The Python face of the core."""

import operator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from trafficgym.control.loop import run_to
from trafficgym.control.plans.search import find_plan
from trafficgym.control.plans.trials import Conditions
from trafficgym.control.registry import OPTIMISED, install
from trafficgym.core.episode import Episode
from trafficgym.core.measure.metrics import (
    ClassMetrics,
    Metrics,
    SignalDelay,
    Trips,
    counted_trips,
    longest_waits,
    metrics_by_class,
    metrics_of,
    signal_delays,
    trips_of,
)
from trafficgym.core.model import FAR
from trafficgym.core.parallel.workers import checked_count
from trafficgym.core.pedestrians.people import People, people_of
from trafficgym.core.setup.compiled import UNVARIED, CompiledScenario, check_snapshot
from trafficgym.formats import Source, load
from trafficgym.recording import Recording, Vehicles, in_order, samples_now
from trafficgym.scenario import limits
from trafficgym.scenario.errors import ScenarioError, is_real, raise_any
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.retiming import with_signals
from trafficgym.scenario.settings.detail import Detail, detail_of
from trafficgym.scenario.settings.protocol import Protocol, protocol_of
from trafficgym.scenario.settings.variation import Variation
from trafficgym.scenario.signals import LETTERS

CHUNK = 2_000  # ticks in one compiled call, between which Ctrl-C is heard


@dataclass(frozen=True)
class Gridlock:
    since: float  # s: when the last of them stopped
    vehicles: tuple[str, ...]  # each waits for the next, and the last for the first
    lanes: tuple[str, ...]  # the ring that they stand on, from where the first of them stopped

    def __str__(self) -> str:
        chain = " > ".join(
            [*self.vehicles[:6], *["..."] * (len(self.vehicles) > 6), self.vehicles[0]]
        )
        return (
            f"gridlock since {self.since:g} s. It began on {self.lanes[0]} and runs round "
            f"{', '.join(self.lanes)}; {len(self.vehicles)} vehicles "
            f"each wait for the next: {chain}"
        )


@dataclass(frozen=True)
class Snapshot:
    episode: Episode
    owed: float


class Traffic:
    """Questions about, and incidents in, one running simulation."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.scenario, self.dt = episode.compiled.scenario, episode.compiled.dt

    @property
    def time(self) -> float:
        """Seconds from the window's start."""
        return round(self.episode.state.tick * self.dt, 9)

    def metrics(self) -> Metrics:
        return metrics_of(self.episode)

    def metrics_by_class(self) -> dict[str, ClassMetrics]:
        return metrics_by_class(self.episode)

    def pedestrians(self) -> People:
        return people_of(self.episode)

    def trips(self) -> dict[str, NDArray[Any]]:
        """A column for `id` and for each field of `Trips`, with a row for each due vehicle."""
        trips: Trips = trips_of(self.episode)
        return {
            "id": self.episode.schedule.ids[counted_trips(self.episode)].copy(),
            **trips._asdict(),
        }

    def longest_waits(self) -> dict[str, float]:
        """By signalled lane."""
        return longest_waits(self.episode)

    def signal_delays(self) -> dict[str, SignalDelay]:
        """By signal: the vehicles that have passed it, and all the delay on the way to it."""
        return signal_delays(self.episode)

    def vehicles(self, detailed_only: bool = False) -> Vehicles:
        """The running vehicles, in the order of their departures. Outside a detailed area, their
        positions and speeds are estimates."""
        count = self.episode.state.count if detailed_only else None
        return in_order(self.episode, samples_now(self.episode)[:count])

    def set_detail(self, detail: Detail | None) -> None:
        """Move the detailed area, until the next reset. None is the whole network."""
        self.episode.set_detail(detail_of(detail))

    def detailed_roads(self) -> list[str]:
        roads, state = self.scenario.network.roads, self.episode.state
        if self.episode.detail is None:
            return [road.id for road in roads]
        starts = state.meso.queues["handover"][state.model.roads["first_lane"]]
        return [road.id for road, start in zip(roads, starts, strict=True) if start >= FAR]

    def record(self, period: float = 1.0, start: float | None = None) -> Recording:
        """Record everything once each period, from now or from a later time."""
        return Recording(
            self.episode, period, self.time if start is None else max(start, self.time)
        )

    def signals(self) -> dict[str, str]:
        """What each signal showed in the last step, as a letter for each link."""
        letters = "".join(
            [LETTERS[colour] for colour in self.episode.state.signals.colours.tolist()]
        )
        first = self.episode.compiled.map.first_link
        return {
            s.id: letters[first[s.id] : first[s.id] + s.links]
            for s in self.scenario.network.signals
        }

    def gridlock(self) -> Gridlock | None:
        """The first ring of vehicles that stood for 300 s, if there has been one."""
        state, map = self.episode.state, self.episode.compiled.map
        if not state.gridlock.ring_size:
            return None
        trips = state.gridlock.ring[: state.gridlock.ring_size]
        segments = state.gridlock.ring_segments[: state.gridlock.ring_size]
        lanes = tuple(dict.fromkeys(map.segment_ids[segments].tolist()))
        return Gridlock(
            state.gridlock.since * self.dt, tuple(self.episode.schedule.ids[trips].tolist()), lanes
        )

    def stop_vehicle(self, vehicle: str, duration: float | None = None) -> Incident:
        """It brakes and stands, wherever it is, for a time or until `clear`."""
        if not self.episode.index_of(vehicle):
            where = " in the detailed area" if self.episode.state.meso.count else ""
            raise ScenarioError(f"vehicle {vehicle!r} is not running{where}")
        return self._begin("stop", vehicle, duration)

    def block_lane(
        self, lane: str, position: float | None = None, duration: float | None = None
    ) -> Incident:
        return self._begin("block", lane, duration, position=position)

    def close_road(self, road: str, duration: float | None = None) -> Incident:
        return self._begin("close", road, duration)

    def set_speed_limit(
        self, road_or_lane: str, speed: float, duration: float | None = None
    ) -> Incident:
        return self._begin("limit", road_or_lane, duration, speed=speed)

    def clear(self, incident: Incident) -> None:
        if incident not in self.episode.incidents:
            raise ValueError(f"{incident} is not an incident of this simulation")
        self.episode.remove_incident(incident)

    def _begin(self, kind: Any, target: str, duration: float | None, **details: Any) -> Incident:
        end = self.time + (limits.DURATION if duration is None else duration)
        incident = Incident(kind, target, self.time, end, **details)
        raise_any(list(incident.problems(self.scenario.network)))
        self.episode.add_incident(incident)
        return incident


class Simulation(Traffic):
    """One scenario under one classical controller."""

    def __init__(
        self,
        scenario: Source = "intersection",
        controller: str = "plan",
        seed: int = 0,
        dt: float = 0.5,
        *,
        protocol: str | Protocol | None = None,
        variation: Variation = UNVARIED,
        detail: Detail | None = None,
        threads: int = 1,
    ) -> None:
        self.threads = checked_count("threads", threads)
        scenario, rules = load(scenario), protocol_of(protocol)
        if controller == OPTIMISED:
            conditions = Conditions(
                rules, protocol is None, dt, variation, detail=detail_of(detail)
            )
            found = find_plan(scenario, conditions)
            scenario, controller = with_signals(scenario, found.signals), "plan"
        compiled = CompiledScenario(scenario, rules, dt, variation)
        install(compiled, controller)
        compiled.start_with(detail_of(detail))
        super().__init__(Episode(compiled, seed))
        self._owed = 0.0  # the part of a step that earlier runs asked for and did not get

    def reset(self, seed: int | None = None) -> None:
        """Start again, by default with the same seed."""
        self.episode.reset(self.episode.seed if seed is None else seed)
        self._owed = 0.0

    def run(self, seconds: float | None = None) -> None:
        """Run for a time, or else to the window's end. A run may go on past the window."""
        tick = self.episode.state.tick
        if seconds is None:
            until = self.episode.compiled.end_tick
        elif is_real(seconds) and 0 <= seconds <= 2 * limits.DURATION - tick * self.dt:
            steps = seconds / self.dt + self._owed
            until, self._owed = tick + round(steps), round(steps - round(steps), 6)
        else:
            raise ValueError(
                f"cannot run for {seconds!r} s: expected 0 or more, up to 62 days in all"
            )
        while tick < until:
            tick = min(until, tick + CHUNK)
            run_to(self.episode, tick, self.threads)

    def step(self, steps: int = 1) -> None:
        self.run(operator.index(steps) * self.dt)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.episode.copy(), self._owed)

    def restore(self, snapshot: Snapshot) -> None:
        if not isinstance(snapshot, Snapshot):
            raise ValueError(f"expected a Simulation's snapshot, not {type(snapshot).__name__}")
        if snapshot.episode.compiled is not self.episode.compiled:
            check_snapshot(self.episode.compiled.settings, snapshot.episode.compiled.settings)
        self.episode.assign(snapshot.episode)
        self._owed = snapshot.owed
