"""SUMO, through libsumo, with teleporting off."""

from collections.abc import Iterator
from typing import ClassVar

from trafficgym.core.panel import Panel
from trafficgym.core.setup import Setup
from trafficgym.envs.backends.peer import Peer, Sighting
from trafficgym.plugins import require
from trafficgym.scenario.signals import LETTERS


class Sumo(Peer):
    running: ClassVar["Sumo | None"] = None  # libsumo holds one simulation for each process

    def __init__(self, setup: Setup, seed: int) -> None:
        self.setup, self.sumo = setup, require("libsumo", "sumo")
        scenario = setup.scenario
        options = {
            "net-file": scenario.files["sumo"][0],
            "route-files": ",".join(scenario.files["demand"]),
            "additional-files": ",".join(scenario.files["additional"]),
            "begin": scenario.begin,
            "scale": scenario.scale,
            "seed": seed % 2**31,
            "time-to-teleport": -1,
            "collision.action": "warn",
            "no-warnings": "true",
            "no-step-log": "true",
            "xml-validation": "never",
        }
        if setup.protocol.enter_from_rest:
            options |= {"default.departlane": "first", "default.departspeed": 0}
        if Sumo.running is not None:
            raise RuntimeError(
                "libsumo runs one simulation at a time: close the other environment first"
            )
        try:
            self.sumo.start(
                ["sumo", *(f"--{name}={value}" for name, value in options.items() if value != "")]
            )
        except self.sumo.TraCIException as error:
            raise ValueError(f"SUMO cannot load {scenario.name}: {error}") from None
        Sumo.running = self
        self._due: set[str] = set()
        self._lanes: dict[str, tuple[int, str]] = {}

    def show(self, panel: Panel, signal: int) -> None:
        head = panel.wiring.heads[:][signal]
        colours = panel.colours[head["first_link"] : head["first_link"] + head["links"]]
        self.sumo.trafficlight.setRedYellowGreenState(
            self.setup.signals[signal].id, "".join(LETTERS[c] for c in colours)
        )

    def step(self) -> dict[str, float]:
        simulation, vehicle = self.sumo.simulation, self.sumo.vehicle
        self.sumo.simulationStep()
        self.collisions += simulation.getCollidingVehiclesNumber() // 2
        due = {
            id: vehicle.getDeparture(id)
            for id in simulation.getDepartedIDList()
            if id not in self._due
        }
        due |= {
            id: simulation.getTime()
            for id in simulation.getPendingVehicles()
            if id not in self._due
        }
        self._due.update(due)
        return {
            id: time - vehicle.getDepartDelay(id) - self.setup.scenario.begin
            for id, time in due.items()
        }

    def sightings(self) -> Iterator[Sighting]:
        vehicle, before, self._lanes = self.sumo.vehicle, self._lanes, {}
        for id in vehicle.getIDList():
            lane, leg, position = (
                vehicle.getLaneID(id),
                vehicle.getRouteIndex(id),
                vehicle.getLanePosition(id),
            )
            if lane.startswith(":"):
                lane, position = None, position - self.sumo.lane.getLength(lane)
            else:
                self._lanes[id] = leg, lane
                old_leg, old_lane = before.get(id, (-1, ""))
                self.lane_changes += old_leg == leg and old_lane != lane
            yield Sighting(
                id, lane, leg, position, vehicle.getSpeed(id), vehicle.getAllowedSpeed(id)
            )

    def route(self, vehicle: str) -> tuple[str, ...]:
        return tuple(self.sumo.vehicle.getRoute(vehicle))

    def close(self) -> None:
        self.sumo.close()
        Sumo.running = None
