"""Reads CityFlow's config and flow files."""

import math
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from trafficgym.formats.cityflow_roadnet import read_roadnet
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


def read_flows(path: Path) -> Demand:
    routes: dict[Route, int] = {}
    vehicles: dict[Vehicle, int] = {}
    drivers, flows = [], []
    entries = read_json(path, list[_Flow])
    with located(path):
        for index, entry in enumerate(entries):
            name, start, end = f"flow_{index}", entry.start_time, entry.end_time
            if entry.vehicle not in vehicles:
                vehicles[entry.vehicle] = len(vehicles)
                drivers.append(entry.vehicle.driver(name))
            period = 1.0 if start == end != -1 else entry.interval
            if not (period > 0 and math.isfinite(start + end + period)):
                raise ScenarioError(f"flow {name!r}: expected finite times and an interval above 0")
            if end != -1 and 0 <= end < start:
                raise ScenarioError(f"flow {name!r}: endTime {end:g} is before startTime {start:g}")
            count = None if end == -1 else max(0, int(min((end - start) / period + 1e-9, 1e11)) + 1)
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
    return Demand(tuple(flows), tuple(routes), tuple(drivers) or (Vehicle().driver("default"),))


def locate(config: Path, folder: str, name: str) -> Path:
    """CityFlow reads `dir` from the working folder. Looking from the config and the folders above
    it first gives one scenario wherever the program is started."""
    folder, name = (PureWindowsPath(part).as_posix() for part in (folder, name))
    home = config.resolve().parent
    tried = [home / folder / name, home / name, *(up / folder / name for up in home.parents)]
    tried = list(dict.fromkeys([*tried, Path.cwd() / folder / name]))
    for path in tried:
        if path.is_file():
            return path
    raise ScenarioError(f"{config}: cannot find {name!r}; tried {', '.join(map(str, tried))}")


def read_files(roadnet: Path, flows: Path | None) -> Loaded:
    network, demand = read_roadnet(roadnet), read_flows(flows) if flows else Demand()
    return Loaded(
        "cityflow", roadnet, [flows] if flows else [], network, demand, discretionary_changes=False
    )


def read_config(path: Path) -> Loaded:
    config = read_json(path, Config)
    loaded = read_files(
        *(locate(path, config.dir, f) for f in (config.roadnet_file, config.flow_file))
    )
    loaded.discretionary_changes = config.lane_change
    return loaded
