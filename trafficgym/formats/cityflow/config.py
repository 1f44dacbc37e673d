"""Reads CityFlow's config and flow files."""

import dataclasses
import filecmp
import math
import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from trafficgym.formats.cityflow.roadnet import read_roadnet
from trafficgym.formats.cityflow.routes import ShortestPaths
from trafficgym.formats.files import read_json
from trafficgym.formats.loaded import Loaded
from trafficgym.scenario.demand import Demand, Flow, Route
from trafficgym.scenario.drivers import Driver
from trafficgym.scenario.errors import ScenarioError, located, out_of_range, raise_any


class Config(Struct, rename="camel"):
    roadnet_file: str
    flow_file: str
    dir: str = ""
    interval: float = 1.0
    seed: int = 0
    lane_change: bool = False
    rl_traffic_light: bool = False
    save_replay: bool = False
    roadnet_log_file: str | None = None
    replay_log_file: str | None = None


class Vehicle(Struct, frozen=True, rename="camel"):
    length: float = 5.0
    width: float = 2.0
    max_pos_acc: float = 4.5
    max_neg_acc: float = 4.5
    usual_pos_acc: float = 2.5
    usual_neg_acc: float = 2.5
    min_gap: float = 2.0
    max_speed: float = 16.66667
    headway_time: float = 1.0

    def driver(self, name: str) -> Driver:
        """The IDM driver that discharges a queue as this vehicle does; see docs/agreement.md."""
        raise_any(out_of_range(f"the vehicle of {name}", self, _VEHICLE))
        return Driver(
            name,
            length=self.length,
            width=self.width,
            max_speed=self.max_speed,
            accel=min(ACCEL_GAIN * self.max_pos_acc, 20.0),
            decel=self.usual_neg_acc,
            headway=max(HEADWAY_GAIN * self.headway_time, 0.3),
            min_gap=self.min_gap,
            critical_gap=CRITICAL_GAP,
            bias=0.0,
            speed_spread=0.0,
            spread=0.0,
        )


ACCEL_GAIN, HEADWAY_GAIN, CRITICAL_GAP = 1.2, 0.675, 4.0
_VEHICLE = {"max_pos_acc": (0.1, 100.0), "headway_time": (0.0, 20.0)}


class _Flow(Struct, rename="camel"):
    vehicle: Vehicle
    route: tuple[str, ...]
    interval: float
    start_time: float = 0.0
    end_time: float = -1.0


def read_flows(path: Path, notes: list[str]) -> Demand:
    routes: dict[Route, int] = {}
    vehicles: dict[Vehicle, int] = {}
    drivers, flows, backwards = [], [], []
    entries = read_json(path, list[_Flow])
    with located(path):
        for index, entry in enumerate(entries):
            name, start, end = f"flow_{index}", entry.start_time, entry.end_time
            if entry.vehicle not in vehicles:
                vehicles[entry.vehicle] = len(vehicles)
                drivers.append(entry.vehicle.driver(name))
            period = 1.0 if -1 != end <= start else entry.interval
            if not (period > 0 and math.isfinite(start + end + period)):
                raise ScenarioError(f"flow {name!r}: expected finite times and an interval above 0")
            if end >= -1:  # CityFlow's clock starts at 0, and so does a flow that is under way
                start = max(start, 0.0)
            if 0 <= end < start:
                backwards.append(name)
            count = (
                None
                if end == -1
                else math.floor(min(max((end - start) / period + 1e-9, -1), 1e11)) + 1
            )
            route = routes.setdefault(Route(entry.route, "waypoints"), len(routes))
            flows.append(
                Flow(
                    name,
                    (route,),
                    (vehicles[entry.vehicle],),
                    start,
                    period=period,
                    count=count,
                    lane="random",
                    speed=0.0,
                    separator="_",
                )
            )
    if backwards:
        notes.append(
            f"{len(backwards)} flows end before they start and send no vehicle; "
            f"the first is {backwards[0]!r}"
        )
    return Demand(tuple(flows), tuple(routes), tuple(drivers) or (Vehicle().driver("default"),))


class Folder(NamedTuple):
    """A config's `dir`, as seen from some base. It and a file's name are joined as text."""

    base: Path
    dir: str

    def file(self, name: str) -> Path:
        return self.base / (self.dir + name).replace("\\", "/")

    def inputs(self, config: Config) -> tuple[Path, Path]:
        return self.file(config.roadnet_file), self.file(config.flow_file)

    def holds(self, config: Config) -> bool:
        return all(map(os.path.isfile, self.inputs(config)))


def locate(path: Path, config: Config, first: Path | None = None) -> Folder:
    """CityFlow reads `dir` from the working folder. Looking from the config's own folder first
    gives one scenario wherever the program is started. Both files come from one place."""
    home = path.resolve().parent
    bases = [first or home, home, Path.cwd(), *home.parents]
    dirs = [config.dir, f"{config.dir}/"] if config.dir else [""]  # a slash is often forgotten
    tried = [*(Folder(base, dir) for dir in dirs for base in bases), Folder(home, "")]
    for folder in tried:
        if folder.holds(config):
            return folder
    has_roadnet = [each for each in tried if os.path.isfile(each.file(config.roadnet_file))]
    name = config.flow_file if has_roadnet else config.roadnet_file
    files = dict.fromkeys(str(folder.file(name)) for folder in has_roadnet or tried)
    raise ScenarioError(f"{path}: cannot find {name!r}; tried {', '.join(files)}")


def _filled(route: Route, graph: ShortestPaths) -> Route:
    try:
        return Route(tuple(graph.network.roads[road].id for road in graph.path(route)), route.kind)
    except ScenarioError:
        return route  # the scenario reports it, with its flow


def read_files(roadnet: Path, flows: Path | None) -> Loaded:
    notes: list[str] = []
    network, demand = read_roadnet(roadnet), read_flows(flows, notes) if flows else Demand()
    graph = ShortestPaths(network, roadnet)
    graph.search_routes(demand.routes)
    return Loaded(
        "cityflow",
        roadnet,
        [flows] if flows else [],
        network,
        dataclasses.replace(demand, routes=tuple(_filled(r, graph) for r in demand.routes)),
        discretionary_changes=False,
        notes=notes,
    )


def read_config(path: Path, folder: Folder | None = None) -> Loaded:
    config = read_json(path, Config)
    files = (folder or locate(path, config)).inputs(config)
    loaded, working = read_files(*files), Folder(Path.cwd(), config.dir)
    loaded.discretionary_changes = config.lane_change
    if working.holds(config) and not all(map(filecmp.cmp, files, working.inputs(config))):
        loaded.notes.append(
            f"it was read from {files[0].parent}; CityFlow, if started here, would read the "
            f"other files in {working.inputs(config)[0].parent}"
        )
    return loaded
