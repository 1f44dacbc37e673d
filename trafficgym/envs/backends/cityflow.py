"""CityFlow, where it can be imported."""

import ctypes
import functools
import importlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.signals.phases import Stage
from trafficgym.core.signals.state import Control, Signals
from trafficgym.envs.backends.simulator import OtherSimulator, VehicleReport
from trafficgym.extras import MissingExtra
from trafficgym.scenario.drivers import Driver


def new_engine(
    roadnet: Path | str, flow: Path | str, is_controlled: bool, changes_lanes: bool = False
) -> Any:
    try:
        cityflow = importlib.import_module("cityflow")
    except ImportError:
        raise MissingExtra(
            "this needs CityFlow, which cannot be imported; it has to be built from its source"
        ) from None
    config = {
        "interval": 1.0,
        "seed": 0,
        "dir": "",
        "roadnetFile": str(roadnet),
        "flowFile": str(flow),
    }
    config |= {"rlTrafficLight": is_controlled, "laneChange": changes_lanes, "saveReplay": False}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "config.json"
        path.write_text(json.dumps(config))
        engine = cityflow.Engine(str(path), thread_num=1)
    ctypes.pythonapi.Py_IncRef(
        ctypes.py_object(engine)
    )  # its destructor can hang, so it never runs
    return engine


@functools.cache
def _idle_engines(*arguments: Any) -> list[Any]:
    return []


class CityFlow(OtherSimulator):
    def __init__(self, compiled: CompiledScenario, seed: int) -> None:
        self.compiled, scenario = compiled, compiled.scenario
        if scenario.scale != 1:
            raise ValueError("CityFlow cannot scale its demand")
        arguments = (
            scenario.files["cityflow"][0],
            scenario.files["demand"][0],
            True,
            scenario.discretionary_changes,
        )
        self._idle = _idle_engines(
            *arguments, *(Path(file).stat().st_mtime_ns for file in arguments[:2])
        )
        self.engine = self._idle.pop() if self._idle else new_engine(*arguments)
        self.engine.reset(False)
        self.engine.set_random_seed(seed % 2**31)
        self._schedule = compiled.schedule(seed)
        self._routes: dict[str, tuple[str, ...]] = {}
        self._drivers: dict[str, Driver] = {}
        self._seen: dict[str, tuple[int, str]] = {}

    def show(self, signals: Signals, signal: int) -> None:
        """CityFlow shows only the file's phases, so a change shows the file's transition."""
        state, plan = signals.states[:][signal], self.compiled.scenario.network.signals[signal]
        greens = self.compiled.signals[signal].steps
        if state["control"] == Control.PLAN:
            phase = state["interval"]
        elif state["stage"] == Stage.GREEN:
            phase = greens[state["green"]]
        else:
            following = (greens[state["previous"]] + 1) % len(plan.phases)
            phase = following if plan.clearance is None else plan.clearance
        self.engine.set_tl_phase(plan.id, int(phase))

    def step(self) -> dict[str, float]:
        now, scenario = self.engine.get_current_time(), self.compiled.scenario
        self.engine.next_step()
        while now >= self._schedule.end:
            self._schedule = self._schedule.extended()
        listed, due = self._schedule.departures, {}
        for trip in range(*np.searchsorted(listed.time, [now - 1, now], "right")):
            id, driver = str(self._schedule.ids[trip]), scenario.demand.drivers[listed.driver[trip]]
            path = scenario.paths[listed.route[trip], driver.vehicle_class]
            self._routes[id] = tuple(scenario.network.roads[road].id for road in path)
            self._drivers[id], due[id] = driver, listed.time[trip]
        return due

    def reports(self) -> Iterator[VehicleReport]:
        network = self.compiled.scenario.network
        lanes = {id: lane for lane, ids in self.engine.get_lane_vehicles().items() for id in ids}
        distances = self.engine.get_vehicle_distance()
        for id, speed in self.engine.get_vehicle_speed().items():
            lane, (leg, last) = lanes.get(id), self._seen.get(id, (0, ""))
            if lane is not None:
                road, route = network.roads[network.road_of_lane[lane]].id, self._routes[id]
                new_leg = route.index(road, leg) if road in route[leg:] else leg
                self.lane_changes += new_leg == leg and last not in ("", lane)
                self._seen[id] = leg, last = new_leg, lane
            limit = network.lanes[last].speed if last else np.inf
            desired = min(self._drivers[id].max_speed, limit)
            yield VehicleReport(id, lane, leg, distances[id] if lane else 0.0, speed, desired)

    def route(self, vehicle: str) -> tuple[str, ...]:
        return self._routes[vehicle]

    def vehicle_type(self, vehicle: str) -> tuple[str, float]:
        return self._drivers[vehicle].vehicle_class, self._drivers[vehicle].length

    def close(self) -> None:
        self._idle.append(self.engine)
