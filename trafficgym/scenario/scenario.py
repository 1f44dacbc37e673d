"""A scenario: a network, its demand and a window of time, checked when it is made."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from trafficgym.scenario import limits
from trafficgym.scenario.demand import Demand, Flow
from trafficgym.scenario.drivers import CLASSES, Driver
from trafficgym.scenario.errors import ScenarioError, is_real, out_of_range, raise_any
from trafficgym.scenario.incidents import Incident, counted_from
from trafficgym.scenario.network import Network
from trafficgym.scenario.paths import Paths, find_paths
from trafficgym.scenario.pedestrians import Pedestrians

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Scenario:
    name: str
    network: Network
    demand: Demand
    begin: float = 0.0  # clock time at which the window starts
    duration: float = 3600.0
    scale: float = 1.0  # of the demand
    incidents: tuple[Incident, ...] = ()
    discretionary_changes: bool = True  # lane changes that the route does not need
    reroute_share: float = 0.0  # of drivers, who look for a better route while they drive
    notes: tuple[str, ...] = ()  # what was read but is not simulated
    files: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # for other simulators
    skipped_trips: tuple[str, ...] = ()  # ids in those files, of flows that cannot be driven
    routes_by_speeds: bool = False  # routing goes by measured speeds, as in SUMO, and not by BPR
    pedestrians: Pedestrians = field(default_factory=Pedestrians)
    _derived: dict[object, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        problems = self.network.problems + list(self.demand.problems())
        problems += self.pedestrians.problems(self.network)
        raise_any(problems + out_of_range("scenario", self, _RANGES))
        problems = list(self._routed()[1].values())
        problems += [p for incident in self.incidents for p in incident.problems(self.network)]
        raise_any(problems)
        self._check_volume()

    def _check_volume(self) -> None:
        if self.expected_vehicles > limits.VEHICLES:
            raise ScenarioError(
                f"the demand is about {self.expected_vehicles:,.0f} vehicles, "
                f"the limit is {limits.VEHICLES:,}"
            )

        end = self.begin + self.duration
        people = self.scale * sum(f.expected(self.begin, end) for f in self.pedestrians.flows)
        if people > limits.VEHICLES:
            raise ScenarioError(
                f"about {people:,.0f} people walk, the limit is {limits.VEHICLES:,}"
            )

    def _routed(self) -> tuple[Paths, dict[int, str]]:
        return self.derived("paths", lambda: find_paths(self.network, self.demand))

    @property
    def paths(self) -> Paths:
        return self._routed()[0]

    @property
    def config(self) -> Path | None:
        """The .sumocfg that it was loaded from, until its network or demand is changed."""
        return Path(self.files["config"][0]) if "config" in self.files else None

    @property
    def expected_vehicles(self) -> float:
        end = self.begin + self.duration
        flows = self.demand.flows
        return self.scale * self.derived(
            "vehicles", lambda: sum(f.expected(self.begin, end) for f in flows)
        )

    def derived(self, key: object, make: Callable[[], T]) -> T:
        """Work something out once for this scenario and its scaled copies."""
        if key not in self._derived:
            self._derived[key] = make()
        return self._derived[key]

    def scale_demand(self, factor: float) -> "Scenario":
        """Flows change their rate; single trips are thinned or repeated evenly."""
        if not is_real(factor) or not 0 <= self.scale * factor <= _MAX_SCALE:
            raise ScenarioError(f"demand scale is {factor!r}, expected 0 to {_MAX_SCALE}")
        scaled = copy.copy(self)
        vars(scaled).update(scale=self.scale * float(factor), _derived=self._derived)
        scaled._check_volume()
        return scaled

    def replace(self, **changes: Any) -> "Scenario":
        """A copy with other values for some fields, checked again."""
        described = {"network", "demand", "incidents", "pedestrians"}
        if "sumo" in self.files:
            described |= {"reroute_share", "discretionary_changes"}
        if changes.keys() & described:
            changes.setdefault("files", {})  # the files no longer describe it
        return dataclasses.replace(self, **changes)

    def until(self, seconds: float) -> "Scenario":
        """A shorter or longer window, after which no vehicle departs."""
        end = self.begin + seconds

        def cut(flows: tuple[Flow, ...]) -> tuple[Flow, ...]:
            return tuple(
                msgspec.structs.replace(f, end=min(f.end, end)) for f in flows if f.begin < end
            )

        return self.replace(
            demand=dataclasses.replace(self.demand, flows=cut(self.demand.flows)),
            pedestrians=dataclasses.replace(self.pedestrians, flows=cut(self.pedestrians.flows)),
            duration=seconds,
        )

    def between(self, begin: float | None, end: float | None) -> "Scenario":
        """The same traffic in another window of the clock. None keeps that end of it."""
        begin = self.begin if begin is None else begin
        duration = checked_span(begin, self.begin + self.duration if end is None else end)
        incidents = counted_from(begin - self.begin, self.incidents)
        return self.replace(begin=begin, duration=duration, incidents=incidents, files=self.files)

    def with_drivers(self, mix: Mapping[Any, float]) -> "Scenario":
        """The same trips by other drivers: shares keyed by a class name or a `Driver`."""
        drivers = tuple(driver_class(key) for key in mix)
        chosen, weights = tuple(range(len(drivers))), tuple(mix.values())
        flows = tuple(
            msgspec.structs.replace(flow, drivers=chosen, driver_weights=weights)
            for flow in self.demand.flows
        )
        return self.replace(demand=Demand(flows, self.demand.routes, drivers))

    def with_priority(self, *vehicle_classes: str) -> "Scenario":
        """The same traffic, in which these classes call and extend actuated greens."""
        if unknown := set(vehicle_classes) - set(self.demand.vehicle_classes):
            raise ScenarioError(
                f"{self.name}: no vehicle is of class {min(unknown)!r}, expected priority for "
                f"some of {', '.join(sorted(self.demand.vehicle_classes))}"
            )
        drivers = tuple(
            msgspec.structs.replace(d, has_priority=d.vehicle_class in vehicle_classes)
            for d in self.demand.drivers
        )
        return self.replace(demand=dataclasses.replace(self.demand, drivers=drivers))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_derived": {}}

    def __deepcopy__(self, memo: object) -> "Scenario":
        return self  # immutable, and Gymnasium copies an environment's arguments

    def __repr__(self) -> str:
        return (
            f"<Scenario {self.name}: {len(self.network.roads)} roads, "
            f"{len(self.network.signals)} signals, {self.duration:g} s>"
        )


_MAX_SCALE = 10_000
_RANGES = {
    "begin": (-limits.CLOCK, limits.CLOCK),
    "duration": (1, limits.DURATION),
    "scale": (0, _MAX_SCALE),
    "reroute_share": (0, 1),
}


def checked_span(begin: float, end: float) -> float:
    if end <= begin:
        raise ScenarioError(f"the window ends at {end:g} s, expected a time after {begin:g} s")
    return end - begin


def driver_class(key: str | Driver) -> Driver:
    if isinstance(key, Driver):
        return key
    if key not in CLASSES:
        raise ScenarioError(f"unknown driver class {key!r}, expected one of {', '.join(CLASSES)}")
    return CLASSES[key]
