"""CityFlow's `Engine` and `Archive`."""

import dataclasses
import functools
import json
import math
import operator
import os
import warnings
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from trafficgym.cityflow.kernels import change_route, command_speed
from trafficgym.cityflow.queries import Queries
from trafficgym.cityflow.replay_log import ReplayLog, write_roadnet_log
from trafficgym.control.loop import run_to
from trafficgym.control.registry import install
from trafficgym.core.demand.state import AT_BASE, RANDOM_LANE, Trip
from trafficgym.core.episode import Episode
from trafficgym.core.model import NEVER
from trafficgym.core.setup.compiled import SHORTEST_STEP, CompiledScenario
from trafficgym.formats.cityflow import config as cityflow
from trafficgym.formats.cityflow.roadnet import Roadnet
from trafficgym.formats.cityflow.routes import ShortestPaths
from trafficgym.formats.files import read_json, write_whole
from trafficgym.formats.outputs import check_writable
from trafficgym.scenario import Route, ScenarioError, ScenarioWarning, limits
from trafficgym.scenario.errors import located, raise_any
from trafficgym.scenario.settings.protocol import Protocol

VERSION = 1  # of the files that `Archive.dump` writes
STEP = 0.5  # s: CityFlow's step is split into steps no longer than this
Command = Literal[
    "set_tl_phase", "set_vehicle_speed", "set_vehicle_route", "push_vehicle", "set_random_seed"
]


class _History(NamedTuple):
    """The calls that changed the simulation since its reset, latest first."""

    step: int
    command: Command
    arguments: tuple[Any, ...]
    earlier: "_History | None"


class _Dump(msgspec.Struct):
    """A file holds the calls, not the state: it stays small, outlives changes to the core's
    arrays, and is checked like any other input. Loading it runs them again."""

    format: Literal["trafficgym-archive"]
    version: int
    scenario: str
    seed: int
    first_pushed: int
    steps: int
    calls: list[tuple[int, Command, list[Any]]]


def _warn(message: str, depth: int = 3) -> None:
    """Where CityFlow prints a message and runs on."""
    warnings.warn(message, ScenarioWarning, stacklevel=depth)


class Archive:
    def __init__(self, engine: "Engine") -> None:
        self._engine, self._episode = engine, engine._episode.copy()
        self._kept = dict(engine._phases), engine._history, engine._start, engine._pushed

    def dump(self, path: str | os.PathLike[str]) -> None:
        _, history, (seed, first_pushed), _ = self._kept
        calls = []
        while history:
            calls.append((history.step, history.command, list(history.arguments)))
            history = history.earlier
        steps, scenario = self._episode.state.tick // self._engine._ticks, self._engine._identity
        dump = _Dump(
            "trafficgym-archive", VERSION, scenario, seed, first_pushed, steps, calls[::-1]
        )
        log = self._engine._log
        check_writable([Path(path)], self._engine._kept_files + ([log.path] if log else []))
        write_whole(Path(path), json.dumps(msgspec.to_builtins(dump)).encode())


class Engine(Queries):
    def __init__(self, config_file: str | os.PathLike[str], thread_num: int = 1) -> None:
        path = Path(config_file)
        self._config = config = read_json(path, cityflow.Config)
        if not SHORTEST_STEP <= config.interval <= 3600:
            raise ScenarioError(
                f"{path}: interval is {config.interval}, expected {SHORTEST_STEP} to 3600"
            )
        self._folder = cityflow.locate(path, config, first=Path.cwd())
        self._files = files = cityflow.read_config(path, self._folder)
        self._kept_files = [path.resolve(), *self._folder.inputs(config)]  # from any output
        files.begin, files.allows_empty = 0.0, True
        self._graph = ShortestPaths(files.network, files.network_file)
        self._omit_invalid_flows()
        self._ticks = math.ceil(config.interval / STEP)
        compiled = CompiledScenario(
            files.scenario(path.stem, False), Protocol(), config.interval / self._ticks
        )
        install(compiled, "plan")
        if config.rl_traffic_light:
            compiled.initial.signals.states["due"] = compiled.initial.signals.due = NEVER
        super().__init__(Episode(compiled))
        self._signals = {
            signal.id: index for index, signal in enumerate(compiled.scenario.network.signals)
        }
        self._drivers: dict[cityflow.Vehicle, int] = {}
        self._pushed = 0
        self._begin(config.seed % 2**64)
        self._log: ReplayLog | None = None
        self._is_logging = config.save_replay
        if config.save_replay:
            if not (config.roadnet_log_file and config.replay_log_file):
                raise ScenarioError(f"{path}: saveReplay needs roadnetLogFile and replayLogFile")
            roadnet_log = self._folder.file(config.roadnet_log_file)
            check_writable(
                [roadnet_log, self._folder.file(config.replay_log_file)], self._kept_files
            )
            write_roadnet_log(roadnet_log, self._roadnet, compiled.scenario.network)
            self._kept_files.append(roadnet_log)
            self.set_replay_file(config.replay_log_file)

    @functools.cached_property
    def _roadnet(self) -> Roadnet:
        return read_json(self._files.network_file, Roadnet)

    def _path(self, roads: Sequence[str]) -> tuple[int, ...] | None:
        """None if there is no way. An unknown road is an error, as in CityFlow."""
        route = Route(tuple(roads), "waypoints")
        is_joined = all(self._graph.connects(*gap) for gap in pairwise(self._graph.stops(route)))
        return self._graph.path(route) if is_joined else None

    def _omit_invalid_flows(self) -> None:
        demand, kept = self._files.demand, []
        for flow in demand.flows:
            with located(f"{self._files.demand_files[0]}: flow {flow.id!r}"):
                if self._path(demand.routes[flow.routes[0]].roads):
                    kept.append(flow)
                else:
                    _warn(f"Invalid route '{flow.id}'. Omitted by default.", depth=4)
        self._files.demand = dataclasses.replace(demand, flows=tuple(kept))

    @property
    def _identity(self) -> str:
        """Counts that any later release will work out the same from these files."""
        network, flows = self._map.network, self._files.demand.flows
        return (
            f"{len(network.roads)} roads, {len(network.junctions)} intersections, "
            f"{len(flows)} flows, interval {self._config.interval:g}"
        )

    def _begin(self, seed: int) -> None:
        self._episode.reset(seed)
        self._phases: dict[str, int] = {}
        self._history: _History | None = None
        self._start = seed, self._pushed

    def _note(self, command: Command, *arguments: Any) -> None:
        self._history = _History(
            self._episode.state.tick // self._ticks, command, arguments, self._history
        )

    def next_step(self) -> None:
        run_to(self._episode, self._episode.state.tick + self._ticks)
        if self._is_logging and self._log:
            self._log.append()

    def reset(self, seed: bool = False) -> None:
        """With `seed`, the config's seed is used again; otherwise the random numbers run on."""
        following = int(np.random.default_rng(self._episode.state.seed).integers(2**63))
        self._begin(self._config.seed % 2**64 if seed else following)

    def set_random_seed(self, seed: int) -> None:
        self._episode.state.seed = operator.index(seed) % 2**64
        self._note("set_random_seed", operator.index(seed))

    def set_tl_phase(self, intersection_id: str, phase_id: int) -> None:
        if not self._config.rl_traffic_light:
            _warn("set_tl_phase does nothing unless rlTrafficLight is true in the config")
            return
        phase = operator.index(phase_id)
        if self._phases.get(intersection_id) == phase:
            return
        signal = self._signals.get(intersection_id)
        count = (
            len(self._map.network.signals[signal].phases)
            if signal is not None
            else self._unsignalled(intersection_id)
        )
        if not 0 <= phase < count:
            raise ValueError(
                f"intersection {intersection_id!r} has no phase {phase}: it has {count}"
            )
        if signal is not None:
            self._episode.show_phase(signal, phase)
        self._phases[intersection_id] = phase
        self._note("set_tl_phase", intersection_id, phase)

    def _unsignalled(self, id: str) -> int:
        """How many phases a junction has whose movements are always all open."""
        for junction in self._roadnet.intersections:
            if junction.id == id and not junction.virtual:
                return len(junction.traffic_light.lightphases) if junction.traffic_light else 1
        raise ValueError(f"there is no intersection {id!r} with a traffic light")

    def set_vehicle_speed(self, vehicle_id: str, speed: float) -> None:
        index = self._slot(vehicle_id)
        if not 0 <= speed <= limits.SPEED:
            raise ValueError(f"speed is {speed}, expected 0 to {limits.SPEED:g}")
        if index:
            command_speed(self._episode.state, index, float(speed), self._ticks)
            self._note("set_vehicle_speed", vehicle_id, float(speed))

    def set_vehicle_route(self, vehicle_id: str, route: Sequence[str]) -> bool:
        index, state = self._episode.index_of(vehicle_id), self._episode.state
        segment = state.occupancies["segment"][state.vehicles["here"][index]]
        if not index or segment >= len(self._map.lanes):
            return False
        road = self._map.network.roads[state.model.segments["road"][segment]]
        try:
            leg = self._episode.add_route(
                self._graph.path(Route((road.id, *route), "waypoints")), 1
            )
        except ScenarioError:
            return False
        self._note("set_vehicle_route", vehicle_id, list(route))
        return change_route(state, index, leg)

    def push_vehicle(self, info: dict[str, float], roads: Sequence[str], /) -> None:
        id = f"manually_pushed_{self._pushed}"
        values = {key: float(value) for key, value in info.items()}
        with located(id):
            vehicle, speed = msgspec.convert(values, cityflow.Vehicle), values.get("speed", 0.0)
            driver = vehicle.driver(id)
            raise_any(
                driver.problems() + ([] if 0 <= speed <= limits.SPEED else [f"speed is {speed}"])
            )
            path = self._path(roads)
        if path:
            self._add_trip(id, vehicle, speed, self._episode.add_route(path, 1))
        else:
            _warn(f"Invalid route '{id}'. Omitted by default.")
        self._pushed += 1
        self._note("push_vehicle", values, list(roads))

    def _add_trip(self, id: str, vehicle: cityflow.Vehicle, speed: float, leg: int) -> None:
        model = self._map.model  # this engine's own, and only appended to
        if vehicle not in self._drivers:
            self._drivers[vehicle] = len(model.drivers)
            self._map.add_driver(vehicle.driver(id))
        trip = Trip.table(
            leg=[leg],
            driver=self._drivers[vehicle],
            lane=RANDOM_LANE,
            speed=speed,
            position=AT_BASE,
        )
        self._episode.add_trip(id, trip)

    def _just_pushed(self) -> list[str]:
        count, call = 0, self._history
        while call and call.step == self._episode.state.tick // self._ticks:
            count, call = count + (call.command == "push_vehicle"), call.earlier
        return [f"manually_pushed_{n}" for n in range(self._pushed - count, self._pushed)]

    def snapshot(self) -> Archive:
        return Archive(self)

    def load(self, archive: Archive) -> None:
        if not isinstance(archive, Archive) or archive._engine is not self:
            raise ValueError(
                "expected an archive of this engine; another's can "
                "come through dump and load_from_file"
            )
        self._episode.assign(archive._episode)
        phases, self._history, self._start, self._pushed = archive._kept
        self._phases = dict(phases)

    def load_from_file(self, path: str | os.PathLike[str]) -> None:
        dump, before = read_json(Path(path), _Dump), self.snapshot()
        steps = [0, *(step for step, _, _ in dump.calls), dump.steps]
        try:
            if dump.version > VERSION or dump.scenario != self._identity:
                raise ValueError(
                    f"it is version {dump.version}, of {dump.scenario};"
                    f" this engine has {self._identity}"
                )
            if steps != sorted(steps) or dump.steps * self._config.interval > limits.DURATION:
                raise ValueError("its steps are out of order, or too many")
            self._pushed = dump.first_pushed
            self._begin(dump.seed)
            for step, command, arguments in dump.calls:
                run_to(self._episode, step * self._ticks)
                getattr(self, command)(*arguments)
            run_to(self._episode, dump.steps * self._ticks)
        except (ValueError, TypeError, RuntimeError, AttributeError) as error:
            self.load(before)
            raise ScenarioError(f"{path}: {error}") from None

    def _has_replay(self) -> bool:
        if not self._config.save_replay:
            _warn("there is no replay unless saveReplay is true in the config", depth=4)
        return self._config.save_replay

    def set_replay_file(self, replay_file: str) -> None:
        if self._has_replay():
            path = self._folder.file(os.fspath(replay_file))
            check_writable([path], self._kept_files)
            self._log = ReplayLog(path, self._roadnet, self._episode)

    def set_save_replay(self, open: bool) -> None:
        self._is_logging = self._has_replay() and bool(open)
