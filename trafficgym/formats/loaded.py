"""What a reader returns, and how that becomes a scenario."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from trafficgym.scenario.demand import Demand
from trafficgym.scenario.departures import Timetable
from trafficgym.scenario.errors import ScenarioError, located, raise_any
from trafficgym.scenario.incidents import Incident, counted_from
from trafficgym.scenario.network import Network
from trafficgym.scenario.paths import find_paths
from trafficgym.scenario.pedestrians import Pedestrians
from trafficgym.scenario.scenario import Scenario, checked_span

HOUR, DAY = 3600.0, 86_400.0
RUN_OUT = 900.0  # s after the last departure, for a window that lasts as long as its demand


def check_departures(scenario: Scenario) -> None:
    """Demand that sends no vehicle would read as a delay of 0 under any controller."""
    flows, begin = scenario.demand.flows, scenario.begin
    if flows and scenario.scale and not scenario.expected_vehicles:
        first = min((flow.begin for flow in flows if flow.count != 0), default=None)
        raise nothing_departs(begin, begin + scenario.duration, first)


def nothing_departs(begin: float, end: float, first: float | None) -> ScenarioError:
    cause = "the demand is all zero" if first is None else f"the demand begins at {first:g} s"
    return ScenarioError(f"no vehicle departs in the window from {begin:g} to {end:g} s; {cause}")


@dataclass
class Loaded:
    format: str
    network_file: Path
    demand_files: list[Path]
    network: Network
    demand: Demand
    begin: float | None = None  # None: the window follows the demand
    end: float | None = None
    lasts_as_demand: bool = False  # without an end; otherwise it lasts an hour
    incidents: list[Incident] = field(default_factory=list)  # at times on the clock
    scale: float = 1.0
    discretionary_changes: bool = True
    routes_by_speeds: bool = False
    reroute_share: float = 0.0
    allows_empty: bool = False  # a window with no departures
    skips_bad_trips: bool = False  # the files themselves ask for that
    notes: list[str] = field(default_factory=list)
    additional_files: list[Path] = field(default_factory=list)
    config: Path | None = None
    pedestrians: Pedestrians = field(default_factory=Pedestrians)

    def scenario(self, name: str, skip_bad_trips: bool) -> Scenario:
        with located(", ".join(map(str, self.demand_files)) or self.network_file):
            raise_any(list(self.demand.problems()))
            skipped = self._skip_bad_trips() if skip_bad_trips or self.skips_bad_trips else ()
            begin = self._first_hour() if self.begin is None else self.begin
            duration = self._duration(begin) if self.end is None else checked_span(begin, self.end)
            if early := int(Timetable(self.demand.flows, begin).sent_by(0).sum()):
                self.notes.append(f"{early} vehicles depart before the window and are left out")
            scenario = Scenario(
                name,
                self.network,
                self.demand,
                begin,
                duration,
                self.scale,
                counted_from(begin, self.incidents),
                discretionary_changes=self.discretionary_changes,
                routes_by_speeds=self.routes_by_speeds,
                reroute_share=self.reroute_share,
                notes=tuple(self.notes),
                pedestrians=self.pedestrians,
                files=self._files(),
                skipped_trips=skipped,
            )
            if not self.allows_empty:
                check_departures(scenario)
        return scenario

    def _files(self) -> dict[str, tuple[str, ...]]:
        listed = {
            self.format: [self.network_file],
            "demand": self.demand_files,
            "additional": self.additional_files,
        }
        files = {key: tuple(str(path.resolve()) for path in listed[key]) for key in listed}
        if self.config:  # if it is a link, the names in it start from the link's folder
            files["config"] = (str(self.config.parent.resolve() / self.config.name),)
        return files

    def _first_hour(self) -> float:
        """Zero, unless the demand only begins after the first hour."""
        first = min(
            (max(flow.begin, 0) for flow in self.demand.flows if flow.count != 0), default=0
        )
        return 0.0 if first < HOUR else 60.0 * math.floor(first / 60)

    def _duration(self, begin: float) -> float:
        if not self.lasts_as_demand:
            return HOUR
        last = Timetable(self.demand.flows + self.pedestrians.flows, begin).last_departure
        if last > DAY:
            self.notes.append("the config has no end, so the window is the demand's first day")
            return DAY
        return max(HOUR, 60.0 * math.ceil((last + RUN_OUT) / 60))

    def _skip_bad_trips(self) -> tuple[str, ...]:
        faults = find_paths(self.network, self.demand)[1]
        skipped = tuple(self.demand.flows[index].id for index in faults)
        if faults:
            kept = tuple(f for index, f in enumerate(self.demand.flows) if index not in faults)
            self.demand = Demand(kept, self.demand.routes, self.demand.drivers)
            first = next(iter(faults.values()))
            self.notes.append(f"{len(faults)} trips or flows were skipped; the first is {first}")
        return skipped
