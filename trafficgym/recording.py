"""Vehicles as arrays: at one moment, or recorded through a run."""

import copy
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.poses import poses_of
from trafficgym.core.tape import Sample, Tape, add_frame
from trafficgym.core.world import World
from trafficgym.formats.tables import write_table
from trafficgym.scenario.errors import is_real
from trafficgym.scenario.variation import TEMPERS

Floats = NDArray[np.float64]
REEL, REEL_FRAMES = 1 << 20, 4096  # samples and frames on one tape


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


def _tape(world: World, samples: int, frames: int) -> Tape:
    colours = np.zeros(frames * len(world.state.panel.colours), np.uint8)
    return Tape(samples=Sample.zeros(samples), ends=np.zeros(frames, np.int64), colours=colours)


def _vehicles(world: World, samples: NDArray[Any], ids: Any, lanes: Any) -> Vehicles:
    map, trip = world.setup.map, samples["trip"].copy()
    poses = poses_of(map.model, samples)
    length, width = map.bodies[world.schedule.trips["driver"][trip] // len(TEMPERS)].T
    return Vehicles(
        id=ids[trip],
        lane=lanes[samples["segment"]],
        length=length,
        width=width,
        trip=trip,
        **{name: samples[name].astype(float) for name in ("s", "d", "speed")},
        **{name: poses[name] for name in ("x", "y", "heading")},
    )


def samples_now(world: World) -> NDArray[Any]:
    tape = _tape(world, world.running, 1)
    add_frame(world.state, tape)
    return tape.samples[:]


def in_order(world: World, samples: NDArray[Any]) -> Vehicles:
    ordered = samples.take(np.argsort(samples["trip"]))
    return _vehicles(world, ordered, world.schedule.ids, world.setup.map.segment_ids)


class Recording:
    """Every vehicle and signal, once each period, from when it was started until the next reset
    or restore, or `stop`."""

    def __init__(self, world: World, period: float, start: float) -> None:
        if not is_real(period) or not 0 < period <= 1e6:
            raise ValueError(f"period is {period!r}, expected some seconds above 0")
        self._live, self._ticks = world, max(1, round(period / world.setup.dt))
        self.world = copy.copy(world)  # for its map, and its trips as they are before any reset
        self.scenario, self.period = world.setup.scenario, self._ticks * world.setup.dt
        self.due = round(start / world.setup.dt)
        self.start = self.due * world.setup.dt
        self._tapes = [_tape(world, 0, 0)]
        self._joined: tuple[int, NDArray[Any]] | None = None
        world.watch(self)

    def sample(self) -> None:
        """Called by the world when a frame is due."""
        while not add_frame(self._live.state, self._tapes[-1]):
            self._tapes.append(_tape(self._live, max(REEL, 4 * self._live.running), REEL_FRAMES))
        self.world.schedule = self._live.schedule
        self.due += self._ticks

    def stop(self) -> None:
        self._live.unwatch(self)

    def __len__(self) -> int:
        """The number of frames."""
        self._live.show_watchers()
        return sum(tape.frames for tape in self._tapes)

    @property
    def times(self) -> Floats:
        return self.start + self.period * np.arange(len(self))

    @property
    def counts(self) -> NDArray[np.int64]:
        """Vehicles in each frame."""
        self._live.show_watchers()
        return np.concatenate(
            [np.diff(tape.ends[: tape.frames], prepend=0) for tape in self._tapes]
        )

    @property
    def samples(self) -> NDArray[Any]:
        """All frames' `Sample` rows, end to end."""
        if self._joined is None or self._joined[0] != len(self):
            frames = len(self)
            parts = [tape.samples[: tape.used].view(np.uint8) for tape in self._tapes]
            self._joined = frames, np.concatenate(parts).view(Sample.dtype)
        return self._joined[1]

    @property
    def colours(self) -> NDArray[np.uint8]:
        """Frames by signal links."""
        frames, links = len(self), int(self.world.setup.wiring.heads["links"].sum())
        return np.concatenate(
            [tape.colours[: tape.frames * links] for tape in self._tapes]
        ).reshape(frames, links)

    def frame(self, index: int) -> Vehicles:
        counts = self.counts
        end = counts.cumsum()[index]
        return in_order(self.world, self.samples[end - counts[index] : end])

    def trajectories(self) -> dict[str, NDArray[Any]]:
        """Columns with a row for each vehicle in each frame: `time`, and those of `Vehicles`."""
        times = np.repeat(self.times, self.counts)
        order = np.lexsort((self.samples["trip"], times))
        names = (
            self.world.schedule.ids.astype(object),
            self.world.setup.map.segment_ids.astype(object),
        )
        cars = _vehicles(self.world, self.samples.take(order), *names)
        return {"time": times} | {
            f.name: getattr(cars, f.name) for f in fields(cars) if f.name != "trip"
        }

    def save(self, path: str | Path) -> None:
        """Write the trajectories as CSV or Parquet."""
        write_table(self.trajectories(), path)
