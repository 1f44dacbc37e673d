"""SUMO, through libsumo, with teleporting off."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar

import numpy as np

from trafficgym.core.driving.state import WAITING_SPEED
from trafficgym.core.model import FAR, NEVER
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.plans import most_like
from trafficgym.core.signals.state import Control, Signals
from trafficgym.envs.backends.simulator import OtherSimulator, PersonReport, VehicleReport
from trafficgym.extras import require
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


def _arguments(compiled: CompiledScenario, seed: int, outputs: str) -> list[str]:
    """The scenario's own config, if it has one, and what overrides it."""
    scenario = compiled.scenario
    options = _ALWAYS | {
        "configuration-file": scenario.files.get("config", [""])[0],
        "net-file": scenario.files["sumo"][0],
        "route-files": ",".join(scenario.files["demand"]),
        "additional-files": ",".join(scenario.files["additional"]),
        "begin": scenario.begin,
        "scale": scenario.scale,
        "seed": seed % 2**31,
        "ignore-route-errors": "true" if scenario.skipped_trips else "",
        # SUMO puts this between an output's folder and its name, so it climbs to the root first.
        "output-prefix": os.path.join(*[os.pardir] * 40, *Path(outputs).parts[1:], ""),
    }
    if compiled.protocol.enter_from_rest:
        options |= {"default.departlane": "first", "default.departspeed": 0}
    return [f"--{name}={value}" for name, value in options.items() if value != ""]


class Sumo(OtherSimulator):
    running: ClassVar["Sumo | None"] = None  # libsumo holds one simulation for each process

    def __init__(self, compiled: CompiledScenario, seed: int) -> None:
        self.compiled, self.sumo = compiled, require("libsumo", "sumo")
        if Sumo.running is not None:
            raise RuntimeError(
                "libsumo runs one simulation at a time: close the other environment first"
            )
        self._outputs = tempfile.TemporaryDirectory()  # so that none of the user's is replaced
        with self._explained("load"):
            self.sumo.start(["sumo", *_arguments(compiled, seed, self._outputs.name)])
        Sumo.running = self
        step = self.sumo.simulation.getDeltaT()
        if 1000 % round(1000 * step):
            self.close()
            raise ValueError(f"step-length is {step:g} s, expected a whole fraction of a second")
        self._skipped = set(compiled.scenario.skipped_trips)
        self._due: set[str] = set()
        self._waiting: set[str] = set()
        self._lanes: dict[str, tuple[int, str]] = {}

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
            self.compiled.signals[signal].id, "".join(LETTERS[c] for c in colours)
        )

    def look_at_signals(self, signals: Signals) -> None:
        """Under `plan`, the green that neighbours observe is SUMO's. Any other controller takes its
        signal back, if a schedule has switched programmes."""
        lights = self.sumo.trafficlight
        for signal in np.flatnonzero(signals.model.layouts["schedule"] >= 0).tolist():
            view, state = self.compiled.signals[signal], signals.states[:][signal]
            if state["control"] != Control.PLAN:
                if lights.getProgram(view.id) != "online":
                    self.show(signals, signal)
                continue
            state["due"] = NEVER
            shown = lights.getRedYellowGreenState(view.id)
            if "y" in shown or "g" not in shown.lower():
                state["since"] = signals.tick
            else:
                state["green"] = most_like(shown, view.greens)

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
        for id in vehicle.getIDList():
            lane = vehicle.getLaneID(id)
            leg = vehicle.getRouteIndex(id)
            position = vehicle.getLanePosition(id)
            if not lane:  # it is parked
                yield VehicleReport(id, lane, leg, -FAR, 0.0, 1.0, is_dwelling=True)
                continue
            if lane.startswith(":"):
                lane, position = None, position - self.sumo.lane.getLength(lane)
            else:
                self._lanes[id] = leg, lane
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
                yield PersonReport(id, person.getRoadID(id), person.getNextEdge(id), is_standing)

    def route(self, vehicle: str) -> tuple[str, ...]:
        return tuple(self.sumo.vehicle.getRoute(vehicle))

    def close(self) -> None:
        self.sumo.close()
        Sumo.running = None
        self._outputs.cleanup()
