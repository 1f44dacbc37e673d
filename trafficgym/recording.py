"""Vehicles and people as arrays: at one moment, or recorded through a run."""

import copy
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.episode import Episode
from trafficgym.core.measure.poses import poses_of
from trafficgym.core.measure.samples import add_frame
from trafficgym.core.measure.state import Sample, SampleBuffer
from trafficgym.core.pedestrians.people import People, people_of
from trafficgym.formats.tables import write_parts
from trafficgym.scenario.errors import is_real
from trafficgym.scenario.settings.variation import STYLES

Floats = NDArray[np.float64]
BUFFER_SAMPLES, BUFFER_FRAMES = 1 << 20, 4096  # samples and frames on one buffer
BUFFER_COLOURS = 1 << 24
SAVED_AT_ONCE = 50_000  # rows


@dataclass(frozen=True)
class Vehicles:
    """Arrays with an entry for each vehicle."""

    id: NDArray[np.str_]
    lane: NDArray[np.str_]  # or connector, under the front bumper
    s: Floats  # of the front bumper, along that lane
    d: Floats  # to the left of its centre
    speed: Floats
    length: Floats
    width: Floats
    x: Floats  # of the front bumper
    y: Floats
    heading: Floats  # from rear to front, in radians from +x
    trip: NDArray[np.int32]  # its index among the departures

    def __len__(self) -> int:
        return len(self.id)


def _buffer(
    episode: Episode, samples: int, frames: int, due: int = 0, period: int = 0
) -> SampleBuffer:
    colours = np.zeros(frames * len(episode.state.signals.colours), np.uint8)
    return SampleBuffer(
        samples=Sample.zeros(samples),
        ends=np.zeros(frames, np.int64),
        colours=colours,
        due=due,
        period=period,
    )


def _vehicles(episode: Episode, samples: NDArray[Any], ids: Any, lanes: Any) -> Vehicles:
    map, trip = episode.compiled.map, samples["trip"].copy()
    poses = poses_of(map.model, samples)
    length, width = map.bodies[episode.schedule.trips["driver"][trip] // len(STYLES)].T
    return Vehicles(
        id=ids[trip],
        lane=lanes[samples["segment"]],
        length=length,
        width=width,
        trip=trip,
        **{name: samples[name].astype(float) for name in ("s", "d", "speed")},
        **{name: poses[name] for name in ("x", "y", "heading")},
    )


def samples_now(episode: Episode) -> NDArray[Any]:
    buffer = _buffer(episode, episode.running, 1)
    add_frame(episode.state, buffer)
    return buffer.samples[: buffer.used]


def parked_now(episode: Episode) -> NDArray[Any]:
    """Samples of those who are off the road at a stop, one lane's width beyond the kerb lane."""
    demand, map = episode.state.demand, episode.compiled.map
    trips = np.flatnonzero(demand.trip_states["is_parked"]) if demand.parked else np.zeros(0, int)
    lanes, front = (demand.dwells[name][trips] for name in ("lane", "position"))
    lanes -= map.model.segments["index"][lanes]
    length = map.bodies[demand.trips["driver"][trips] // len(STYLES), 0]
    left = map.model.outlines["width"][lanes] * (1 if map.network.left_hand else -1)
    return Sample.table(
        trip=trips, segment=lanes, s=front, rear_segment=lanes, rear_s=front - length, d=left
    )


def in_order(episode: Episode, samples: NDArray[Any], parked: Any = None) -> Vehicles:
    if parked is not None:
        samples = np.concatenate([samples, parked], dtype=Sample.dtype)
    ordered = samples.take(np.argsort(samples["trip"]))
    return _vehicles(episode, ordered, episode.schedule.ids, episode.compiled.map.segment_ids)


class Recording:
    """Every vehicle, person and signal, once each period, from when it was started until the next
    reset or restore, or `stop`."""

    def __init__(self, episode: Episode, period: float, start: float) -> None:
        if not is_real(period) or not 0 < period <= 1e6:
            raise ValueError(f"period is {period!r}, expected some seconds above 0")
        self._live, self._ticks = episode, max(1, round(period / episode.compiled.dt))
        self.episode = copy.copy(episode)  # for its map, and its trips as they are before any reset
        self.scenario, self.period = episode.compiled.scenario, self._ticks * episode.compiled.dt
        if not math.isclose(self.period, period):
            warnings.warn(
                f"frames are {self.period:g} s apart, not {period:g} s, which is no whole number "
                f"of steps of {episode.compiled.dt:g} s",
                stacklevel=3,
            )
        self._buffers = [_buffer(episode, 0, 0, round(start / episode.compiled.dt), self._ticks)]
        self.start = self.due * episode.compiled.dt
        has_bays = episode.state.routing.stops["is_parking"].any()
        self._is_plain = not has_bays and not self.scenario.pedestrians.flows
        self._people: dict[int, People] = {}
        self._parked: dict[int, NDArray[Any]] = {}
        self._sampled = 0
        episode.watch(self)

    @property
    def due(self) -> int:
        return self._buffers[-1].due

    @property
    def buffer(self) -> SampleBuffer | None:
        return self._buffers[-1] if self._is_plain else None

    def sample(self) -> None:
        """Called by the episode, which may also have added frames by itself."""
        self.episode.schedule, state = self._live.schedule, self._live.state
        if state.tick < self.due:
            return
        while not add_frame(state, self._buffers[-1]):
            frames = min(BUFFER_FRAMES, 1 + BUFFER_COLOURS // (1 + len(state.signals.colours)))
            samples = max(BUFFER_SAMPLES, 4 * self._live.running)
            self._buffers.append(_buffer(self._live, samples, frames, self.due, self._ticks))
        if self.scenario.pedestrians.flows:
            self._people[self._sampled] = people_of(self._live)
        if state.demand.parked:
            self._parked[self._sampled] = parked_now(self._live)
        self._sampled += 1

    def stop(self, frames: int | None = None) -> None:
        """With `frames`, only so many are kept."""
        self._live.unwatch(self)
        left = len(self) if frames is None else max(frames, 0)
        for buffer in self._buffers:
            buffer.frames = min(buffer.frames, left)
            buffer.used = int(buffer.ends[buffer.frames - 1]) if buffer.frames else 0
            left -= buffer.frames

    def __len__(self) -> int:
        """The number of frames."""
        self._live.show_watchers()
        return sum(buffer.frames for buffer in self._buffers)

    @property
    def times(self) -> Floats:
        return self.start + self.period * np.arange(len(self))

    @property
    def counts(self) -> NDArray[np.int64]:
        """Vehicles in each frame."""
        self._live.show_watchers()
        return np.concatenate(
            [np.diff(buffer.ends[: buffer.frames], prepend=0) for buffer in self._buffers]
        )

    @property
    def rows(self) -> int:
        """The number of samples in all frames."""
        self._live.show_watchers()
        return sum(buffer.used for buffer in self._buffers)

    @property
    def samples(self) -> NDArray[Any]:
        """A copy of all frames' `Sample` rows, end to end."""
        return self._between(0, self.rows)

    def _between(self, start: int, end: int) -> NDArray[Any]:
        parts = []
        for buffer in self._buffers:
            parts.append(buffer.samples[: buffer.used][max(start, 0) : max(end, 0)].view(np.uint8))
            start, end = start - buffer.used, end - buffer.used
        return np.concatenate(parts).view(Sample.dtype)

    @property
    def colours(self) -> NDArray[np.uint8]:
        """Frames by signal links."""
        frames, links = len(self), int(self.episode.compiled.signal_model.layouts["links"].sum())
        return np.concatenate(
            [buffer.colours[: buffer.frames * links] for buffer in self._buffers]
        ).reshape(frames, links)

    @property
    def people(self) -> dict[int, People]:
        """By frame; empty in a scenario without any."""
        frames = len(self)
        return {index: each for index, each in self._people.items() if index < frames}

    @property
    def parked(self) -> dict[int, NDArray[Any]]:
        """By frame, where there are any, the `Sample` rows of vehicles in bays."""
        frames = len(self)
        return {index: each for index, each in self._parked.items() if index < frames}

    def frame(self, index: int, with_parked: bool = False) -> Vehicles:
        counts = self.counts
        end = counts.cumsum()[index]
        parked = self._parked.get(index % len(counts)) if with_parked else None
        return in_order(self.episode, self._between(end - counts[index], end), parked)

    def trajectories(self) -> dict[str, NDArray[Any]]:
        """Columns with a row for each vehicle in each frame: `time`, and those of `Vehicles`."""
        return next(self._parts(self.rows + 1))

    def _parts(self, size: int) -> Iterator[dict[str, NDArray[Any]]]:
        """The trajectories, in whole frames of about `size` rows together."""
        episode, times, counts = self.episode, self.times, self.counts
        names = episode.schedule.ids.astype(object), episode.compiled.map.segment_ids.astype(object)
        starts = np.append(0, counts.cumsum())
        cuts = np.flatnonzero(np.diff(starts[:-1] // size)) + 1
        for first, last in pairwise([0, *cuts[starts[cuts] < starts[-1]], len(counts)]):
            samples = self._between(starts[first], starts[last])
            time = np.repeat(times[first:last], counts[first:last])
            cars = _vehicles(episode, samples.take(np.lexsort((samples["trip"], time))), *names)
            yield {"time": time} | {
                f.name: getattr(cars, f.name) for f in fields(cars) if f.name != "trip"
            }

    def save(self, path: str | Path) -> None:
        """Write the trajectories as CSV or Parquet."""
        write_parts(self._parts(SAVED_AT_ONCE), path)
