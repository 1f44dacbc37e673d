"""SUMO, through libsumo, with teleporting off."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.plans import most_like
from trafficgym.core.signals.state import Control, Signals
from trafficgym.envs.backends.simulator import OtherSimulator, PersonReport, VehicleReport
from trafficgym.extras import require
from trafficgym.formats.sumo.export.files import SumoFiles
from trafficgym.formats.sumo.export.names import Names, sumo_id
from trafficgym.scenario.errors import ScenarioWarning
from trafficgym.scenario.network import Network
from trafficgym.scenario.signals import LETTERS

_ALWAYS = {
    "time-to-teleport": -1,
    "time-to-teleport.highways": 0,
    "time-to-teleport.disconnected": -1,
    "time-to-teleport.bidi": -1,
    "collision.action": "warn",
    "route-steps": 0,  # or SUMO drops the vehicles that a file lists out of order
    "random": "false",
    "remote-port": 0,
    "no-warnings": "true",
    "no-step-log": "true",
    "verbose": "false",
    "print-options": "false",
    "duration-log.statistics": "false",
    "xml-validation": "never",
}


def _own_files(compiled: CompiledScenario) -> dict[str, object]:
    """The scenario's own config, if it has one, and what overrides it."""
    scenario = compiled.scenario
    options: dict[str, object] = {
        "configuration-file": scenario.files.get("config", [""])[0],
        "net-file": scenario.files["sumo"][0],
        "route-files": ",".join(scenario.files["demand"]),
        "additional-files": ",".join(scenario.files["additional"]),
        "begin": scenario.begin,
        "scale": scenario.scale,
        "ignore-route-errors": "true" if scenario.skipped_trips else "",
    }
    if compiled.protocol.enter_from_rest:
        options |= {"default.departlane": "first", "default.departspeed": 0}
    return options


def _arguments(inputs: dict[str, object], seed: int, outputs: Path) -> list[str]:
    # SUMO puts the prefix between an output's folder and its name, so it climbs to the root first.
    prefix = os.path.join(*[os.pardir] * 40, *outputs.parts[1:], "")
    options = _ALWAYS | inputs | {"seed": seed % 2**31, "output-prefix": prefix}
    return [f"--{name}={value}" for name, value in options.items() if value != ""]


class _OwnNames(NamedTuple):
    """By SUMO's id, ours. One that is missing is the same in both."""

    roads: dict[str, str]
    lanes: dict[str, tuple[str, float]]  # and our length over SUMO's
    crosswalks: dict[str, str]

    @classmethod
    def of(cls, names: Names, network: Network) -> "_OwnNames":
        return cls(
            {theirs: ours for ours, theirs in names.roads.items()},
            {
                theirs: (ours, network.lanes[ours].length / names.lengths[ours])
                for ours, theirs in names.lanes.items()
            },
            {theirs: ours for ours, theirs in names.crosswalks.items()},
        )


class Sumo(OtherSimulator):
    running: ClassVar["Sumo | None"] = None  # libsumo holds one simulation for each process

    def __init__(self, compiled: CompiledScenario, seed: int, seconds: float) -> None:
        """A scenario that no SUMO files describe is exported, for an episode of so many seconds."""
        self.compiled, self.sumo = compiled, require("libsumo", "sumo")
        if Sumo.running is not None:
            raise RuntimeError(
                "libsumo runs one simulation at a time: close the other environment first"
            )
        self._own, self._obstacles = _OwnNames({}, {}, {}), set[str]()
        self._lights = [view.id for view in compiled.signals]
        self._skipped = set(compiled.scenario.skipped_trips)
        with ExitStack() as stack:  # outputs go there too, so that none of the user's is replaced
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            has_files = "sumo" in compiled.scenario.files
            inputs = _own_files(compiled) if has_files else self._export(folder, seed, seconds)
            with self._explained("load"):
                self.sumo.start(["sumo", *_arguments(inputs, seed, folder)])
            self._folder = stack.pop_all()
        Sumo.running = self
        step = self.sumo.simulation.getDeltaT()
        if 1000 % round(1000 * step):
            self.close()
            raise ValueError(f"step-length is {step:g} s, expected a whole fraction of a second")
        self._due = set(self._obstacles)
        self._waiting: set[str] = set()
        self._lanes: dict[str, tuple[int, str]] = {}

    def _export(self, folder: Path, seed: int, seconds: float) -> dict[str, object]:
        scenario = self.compiled.scenario
        files = SumoFiles(scenario, seed, seconds, self.compiled.protocol.enter_from_rest)
        if losses := "; ".join(files.losses()):
            warnings.warn(f"{scenario.name} in SUMO: {losses}", ScenarioWarning, stacklevel=1)
        self._own, self._obstacles = _OwnNames.of(files.names, scenario.network), files.obstacles
        self._lights, self._skipped = list(map(sumo_id, self._lights)), set()
        return {"configuration-file": files.write(folder)}

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (self.sumo.TraCIException, self.sumo.FatalTraCIError) as error:
            raise ValueError(f"SUMO cannot {verb} {self.compiled.scenario.name}: {error}") from None

    def show(self, signals: Signals, signal: int) -> None:
        """Under `plan`, SUMO's own logic stays in charge."""
        if signals.states["control"][signal] == Control.PLAN:
            return
        layout = signals.model.layouts[:][signal]
        colours = signals.colours[layout["first_link"] : layout["first_link"] + layout["links"]]
        self.sumo.trafficlight.setRedYellowGreenState(
            self._lights[signal], "".join(LETTERS[c] for c in colours)
        )

    def look_at_signals(self, signals: Signals) -> None:
        """Under `plan`, the green that neighbours observe is SUMO's. Any other controller takes its
        signal back, if a schedule has switched programmes."""
        lights = self.sumo.trafficlight
        for signal in np.flatnonzero(signals.model.layouts["schedule"] >= 0).tolist():
            view, state = self.compiled.signals[signal], signals.states[:][signal]
            if state["control"] != Control.PLAN:
                if lights.getProgram(self._lights[signal]) != "online":
                    self.show(signals, signal)
                continue
            state["due"] = NEVER
            shown = lights.getRedYellowGreenState(self._lights[signal])
            if "y" in shown or "g" not in shown.lower():
                state["since"] = signals.tick
            else:
                state["green"] = most_like(shown, view.greens)

    def read_colours(self, signals: Signals, signal: int) -> None:
        layout = signals.model.layouts[:][signal]
        shown = self.sumo.trafficlight.getRedYellowGreenState(self._lights[signal])
        for link, letter in enumerate(shown[: layout["links"]], layout["first_link"]):
            signals.colours[link] = max(LETTERS.find(letter), 0)

    def step(self) -> dict[str, float]:
        simulation, vehicle = self.sumo.simulation, self.sumo.vehicle
        with self._explained("run"):
            self.sumo.simulationStep(simulation.getTime() + 1)
        self.collisions += simulation.getCollidingVehiclesNumber() // 2
        for id in (*vehicle.getIDList(), *simulation.getPendingVehicles()) if self._skipped else ():
            if id not in self._due and self._skipped & {id, id.rpartition(".")[0]}:
                self._due.add(id)
                vehicle.remove(id)
        waiting = simulation.getPendingVehicles()
        due = {id: vehicle.getDeparture(id) for id in vehicle.getIDList() if id not in self._due}
        due |= {id: simulation.getTime() for id in waiting if id not in self._due}
        self._due.update(due)
        self._waiting = set(waiting)
        return {  # those of a saved state count from the window's start
            id: max(time - vehicle.getDepartDelay(id) - self.compiled.scenario.begin, 0)
            for id, time in due.items()
        }

    def is_waiting(self, vehicle: str) -> bool:
        return vehicle in self._waiting

    def reports(self) -> Iterator[VehicleReport]:
        vehicle, before, self._lanes = self.sumo.vehicle, self._lanes, {}
        for id in (id for id in vehicle.getIDList() if id not in self._obstacles):
            lane = vehicle.getLaneID(id)
            leg = vehicle.getRouteIndex(id)
            position = vehicle.getLanePosition(id)
            if not lane:  # it is parked
                yield VehicleReport(id, lane, leg, -FAR, 0.0, 1.0, is_dwelling=True)
                continue
            if lane.startswith(":"):
                lane, position = None, position - self.sumo.lane.getLength(lane)
            else:
                lane, stretch = self._own.lanes.get(lane, (lane, 1.0))
                self._lanes[id], position = (leg, lane), position * stretch
                old_leg, old_lane = before.get(id, (-1, ""))
                self.lane_changes += old_leg == leg and old_lane != lane
            speed = vehicle.getSpeed(id)
            is_dwelling = speed < WAITING_SPEED and vehicle.isStopped(id)
            yield VehicleReport(
                id, lane, leg, position, speed, vehicle.getAllowedSpeed(id), is_dwelling
            )

    def people(self) -> Iterator[PersonReport]:
        person = self.sumo.person
        for id in person.getIDList():
            if person.getStage(id).type == self.sumo.constants.STAGE_WALKING:
                is_standing = person.getSpeed(id) < WAITING_SPEED
                edges = person.getRoadID(id), person.getNextEdge(id)
                on, coming_to = (self._own.crosswalks.get(edge, edge) for edge in edges)
                yield PersonReport(id, on, coming_to, is_standing)

    def route(self, vehicle: str) -> tuple[str, ...]:
        return tuple(
            self._own.roads.get(edge, edge) for edge in self.sumo.vehicle.getRoute(vehicle)
        )

    def vehicle_type(self, vehicle: str) -> tuple[str, float]:
        return self.sumo.vehicle.getVehicleClass(vehicle), self.sumo.vehicle.getLength(vehicle)

    def close(self) -> None:
        self.sumo.close()
        Sumo.running = None
        self._folder.close()
