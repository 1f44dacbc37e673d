"""Owns one running state, and sees to whatever a run comes back to Python for."""

import copy
import typing
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from trafficgym.core import compaction
from trafficgym.core.layers import prepare_layers
from trafficgym.core.measure.state import SampleBuffer
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.setup.area import handovers, set_area
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.growth import grow, take_outings, take_trips
from trafficgym.core.setup.incidents import apply_incidents
from trafficgym.core.setup.routes import Schedule, add_route
from trafficgym.core.setup.signals import ticks
from trafficgym.core.signals.timing import show_interval
from trafficgym.core.state import Need, State
from trafficgym.scenario.errors import is_whole
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.settings.detail import Detail

INTERRUPTED = "the simulation was interrupted in the middle of a change: reset or restore it"


def checked_seed(seed: Any) -> int:
    if not is_whole(seed) or not 0 <= int(seed) < 2**64:
        raise ValueError(f"seed is {seed!r}, expected a whole number from 0 to 2**64 - 1")
    return int(seed)


class Watcher(typing.Protocol):
    @property
    def due(self) -> int:
        """The tick at which it next wants to look."""

    @property
    def buffer(self) -> SampleBuffer | None:
        """If all that it wants is frames in this, a run can take them without pausing."""

    def sample(self) -> None: ...


class Episode:
    schedule: Schedule

    def __init__(self, compiled: CompiledScenario, seed: int = 0) -> None:
        self.compiled = compiled
        self._state = State()
        self._watchers: tuple[Watcher, ...] = ()
        self.is_broken = True  # half changed, so that no kernel may be given it
        self.reset(seed)

    def __setstate__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)
        prepare_layers(self._state)  # this may be another process

    @property
    def state(self) -> State:
        if self.is_broken:
            raise RuntimeError(INTERRUPTED)
        return self._state

    @contextmanager
    def _changing(self) -> Iterator[State]:
        """For a change in several steps. If it is interrupted, the state stays marked as broken."""
        state, self.is_broken = self.state, True
        yield state
        self.is_broken = False

    def _start_afresh(self) -> None:
        if self._watchers and not self.is_broken:
            self.show_watchers()
        self._watchers, self.is_broken = (), True

    def reset(self, seed: int) -> None:
        state, schedule = self._state, self.compiled.schedule(checked_seed(seed))
        self._start_afresh()
        state.assign(self.compiled.initial)
        self.seed = state.seed = state.signals.seed = seed
        self._take_trips(schedule)
        self.detail = self.compiled.detail
        self.incidents: tuple[Incident, ...] = self.compiled.scenario.incidents
        self._active: tuple[Incident, ...] = ()
        state.pause = self._next_event = (
            0 if self.incidents or self.compiled.is_large else ticks(schedule.end, self.compiled.dt)
        )
        self.is_broken = False

    def assign(self, other: Self) -> None:
        """Become a copy of another episode of the same compiled scenario."""
        state, theirs = self._state, other.state
        self._start_afresh()
        state.assign(theirs)
        state.recording = self.compiled.initial.recording
        state.routing.owns_routes = False  # only the episode that made a table may append to it
        self.schedule, self.incidents, self._active = other.schedule, other.incidents, other._active
        self.detail, self.seed = other.detail, other.seed
        state.pause = self._next_event = other._next_event
        self.is_broken = False

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._state, twin._watchers = State(), ()
        twin.assign(self)
        return twin

    def serve(self, need: int) -> None:
        """Supply what a run came back for."""
        if need == Need.PAUSE:
            self._catch_up() if self.state.tick >= self._next_event else self.show_watchers()
            return
        with self._changing() as state:
            grow(state, need)
        self.compiled.make_space(len(state.vehicles), len(state.occupancies))

    def watch(self, watcher: Watcher) -> None:
        """Until the next reset or restore."""
        self._watchers += (watcher,)
        self.show_watchers()

    def unwatch(self, watcher: Watcher) -> None:
        self.show_watchers()
        self._watchers = tuple(other for other in self._watchers if other is not watcher)

    def show_watchers(self) -> None:
        """A run can fill the buffer of one, which looks at every chance, and pauses for others."""
        state, pause, filled = self.state, self._next_event, None
        for watcher in self._watchers:
            is_filled = filled is None and watcher.buffer is not None
            if is_filled or watcher.due <= state.tick:
                watcher.sample()
            if is_filled:
                filled = watcher.buffer
            else:
                pause = min(pause, watcher.due)
        state.pause, state.recording = pause, filled or self.compiled.initial.recording

    def add_incident(self, incident: Incident) -> None:
        self.incidents += (incident,)
        self._catch_up()

    def remove_incident(self, incident: Incident) -> None:
        self.incidents = tuple(other for other in self.incidents if other != incident)
        self._catch_up()

    def add_route(self, roads: Sequence[int], class_bits: int) -> int:
        """Plan a route of joined roads, and return its first leg."""
        with self._changing() as state:
            return add_route(state, roads, class_bits)

    def add_trip(self, id: str, trip: Any) -> None:
        """A `Trip` row that falls due now."""
        state = self.state
        self._catch_up()
        schedule = self.schedule.with_trip(id, trip, state.demand.next_trip, state.tick)
        with self._changing():
            self._take_trips(schedule)

    def show_phase(self, signal: int, phase: int) -> None:
        """Show a step of a signal's programme at once, with no transition."""
        show_interval(self.state.signals, signal, phase)

    def index_of(self, vehicle: str) -> int:
        """0 unless it is running in detail."""
        trip = self.schedule.trip_of.get(vehicle)
        return 0 if trip is None else int(self.state.demand.trip_states["vehicle"][trip])

    @property
    def running(self) -> int:
        return self.state.count + self.state.meso.count + self.state.demand.parked

    def set_detail(self, detail: Detail | None) -> None:
        self._draw_area(detail and detail.around(self.compiled.controlled))

    def _draw_area(self, detail: Detail | None) -> None:
        """A blocked lane is always detailed: a queue could not go round the obstacle."""
        state, map = self.state, self.compiled.map
        if detail is None and not len(state.meso.queues):
            return
        area = handovers(map, detail, np.flatnonzero(state.segments["blocked_at"] < FAR))
        with self._changing():
            set_area(state, area)
            self.detail = detail

    def _take_trips(self, schedule: Schedule) -> None:
        self.schedule = schedule
        take_trips(self._state, schedule.trips)
        if len(schedule.outings):
            take_outings(self._state, schedule.outings)

    def _catch_up(self) -> None:
        state, dt = self.state, self.compiled.dt
        while state.tick >= ticks(self.schedule.end, dt):
            schedule = self.schedule.extended()
            with self._changing():
                self._take_trips(schedule)
        spans = [(ticks(i.begin, dt), ticks(i.end, dt), i) for i in self.incidents]
        changes = [tick for begin, end, _ in spans for tick in (begin, end) if tick > state.tick]
        if self.compiled.is_large:
            period = ticks(compaction.PERIOD, dt)
            changes.append((state.tick // period + 1) * period)
            if state.count > compaction.WORTHWHILE and state.tick % period == 0:
                with self._changing():
                    compaction.compact(state)
        current = [incident for begin, end, incident in spans if begin <= state.tick < end]
        active = tuple(i for i in current if i.kind != "stop" or self.index_of(i.target))
        if len(active) < len(current):  # a vehicle to stop is not on the road, but may come
            changes.append(state.tick + state.second)
        if active != self._active:
            with self._changing():
                apply_incidents(state, self.compiled, self.schedule, active)
            self._draw_area(self.detail)
            self._active = active
        self._next_event = min([ticks(self.schedule.end, dt), NEVER, *changes])
        self.show_watchers()
