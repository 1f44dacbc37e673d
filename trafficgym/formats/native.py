"""Reads trafficgym's own YAML scenarios. docs/scenarios.md describes the format."""

import dataclasses
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

import msgspec
from msgspec import Struct

from trafficgym.formats.counts import COUNT_COLUMNS, OD_COLUMNS, Pair, Period, read_rates
from trafficgym.formats.datasets import datasets
from trafficgym.formats.files import read_yaml
from trafficgym.formats.loaded import check_departures
from trafficgym.formats.turning_counts import is_by_movement, read_by_movement
from trafficgym.scenario import Builder, Demand, Driver, Incident, Scenario
from trafficgym.scenario.builtin import is_built_in
from trafficgym.scenario.clock import time_of_day
from trafficgym.scenario.demand import Arrivals
from trafficgym.scenario.drivers import CLASSES, TOWN_MIX
from trafficgym.scenario.errors import ScenarioError, located
from trafficgym.scenario.generators.crosswalks import CrosswalkSketch
from trafficgym.scenario.generators.layout import JunctionSketch, RoadSketch
from trafficgym.scenario.generators.timing_sheets import TimingSheet
from trafficgym.scenario.generators.transit import LineSketch, StopSketch

VERSION = 1
Mix = str | dict[str, float]


class _Source(Struct, forbid_unknown_fields=True):
    """One entry of `demand`. It has exactly one of the first four fields."""

    route: list[str] | None = None
    random_trips: float | None = None  # vehicles an hour
    od: str | None = None  # CSV files
    turning_counts: str | None = None
    junction: str | None = None  # of turning counts that have no column for it
    rate: float | None = None  # with `route`, vehicles an hour; or else
    depart: float | None = None  # the time of a single vehicle
    id: str | None = None
    begin: float | None = None
    end: float | None = None
    arrivals: Arrivals = "poisson"
    profile: list[float] | None = None
    drivers: Mix | None = None
    fixed: bool = False
    lane: int | None = None
    speed: float | None = None
    position: float | None = None


class _File(Struct, forbid_unknown_fields=True):
    version: int = VERSION
    name: str | None = None
    base: str | None = None  # a scenario or a network to start from
    base_demand: list[str] = []
    keep_demand: bool = True
    junctions: list[JunctionSketch] = []
    roads: list[RoadSketch] = []
    signals: list[TimingSheet] = []
    crosswalks: list[CrosswalkSketch] = []
    stops: list[StopSketch] = []
    lines: list[LineSketch] = []
    priority: list[str] = []  # vehicle classes
    start: str | None = None  # the time of day at the window's start
    traffic: Literal["right", "left"] | None = None
    duration: float | None = None
    scale: float = 1.0
    drivers: list[str | dict[str, Any]] = []  # classes, or files of them
    mix: Mix | None = None
    demand: list[_Source] = []
    incidents: list[Incident] = []
    reroute_share: float | None = None
    discretionary_changes: bool | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.version <= VERSION:
            raise ValueError(f"version is {self.version}; this trafficgym reads 1 to {VERSION}")


def _beside(path: Path, name: str) -> Path:
    return path.parent / PureWindowsPath(name).as_posix()


def _driver_classes(path: Path, entries: list[str | dict[str, Any]]) -> dict[str, Driver]:
    classes = dict(CLASSES)
    for entry in entries:
        for values in (
            read_yaml(_beside(path, entry), _File).drivers if isinstance(entry, str) else [entry]
        ):
            if not isinstance(values, dict) or "name" not in values:
                raise ScenarioError(f"drivers: expected a class with a name, not {values!r}")
            like = _class_named(str(values.get("like", "normal")), classes)
            own = {key: value for key, value in values.items() if key != "like"}
            try:
                driver = msgspec.convert(msgspec.structs.asdict(like) | own, Driver, strict=False)
            except msgspec.ValidationError as error:
                raise ScenarioError(f"driver {values['name']!r}: {error}") from None
            classes[driver.name] = driver
    return classes


def _class_named(name: str, classes: dict[str, Driver]) -> Driver:
    if name not in classes:
        raise ScenarioError(f"unknown driver class {name!r}, expected one of {', '.join(classes)}")
    return classes[name]


def _mix(mix: Mix, classes: dict[str, Driver]) -> dict[Driver, float]:
    shares = {mix: 1.0} if isinstance(mix, str) else mix
    return {_class_named(name, classes): share for name, share in shares.items()}


def _add(
    builder: Builder,
    source: _Source,
    path: Path,
    start: float | None,
    drivers: dict[Driver, float],
    notes: list[str],
) -> None:
    if (
        sum(
            kind is not None
            for kind in (source.route, source.random_trips, source.od, source.turning_counts)
        )
        != 1
    ):
        raise ScenarioError("expected exactly one of route, random_trips, od and turning_counts")
    if (source.rate is not None) + (source.depart is not None) != (source.route is not None):
        raise ScenarioError("expected either rate or depart with a route, and neither without one")
    given = {name: getattr(source, name) for name in ("id", "lane", "speed", "position")}
    options: dict[str, Any] = {
        name: value for name, value in given.items() if value is not None
    } | {"fixed": source.fixed}
    if source.route is not None and source.depart is not None:
        if (source.begin, source.end, source.profile) != (None, None, None):
            notes.append("begin, end and profile do nothing beside depart")
        builder.vehicle(source.route, source.depart, driver=drivers, **options)
        return
    options |= {"arrivals": source.arrivals, "profile": source.profile, "drivers": drivers}
    times: dict[str, Any] = {"begin": source.begin or 0.0, "end": source.end}
    if source.route is not None:
        builder.flow(source.route, source.rate or 0.0, **times, **options)
    elif source.random_trips is not None:
        builder.random_trips(source.random_trips, **times, **options)
    else:
        file = _beside(path, source.od or source.turning_counts or "")
        periods = _read_sheet(builder, source, file, start, notes)
        add = builder.origins_and_destinations if source.od else builder.turning_counts
        with located(file):
            for (begin, end), rates in periods.items():
                if source.od or any(rates.values()):
                    add(rates, begin=begin, end=end, **options)


def _add_lines(builder: Builder, file: _File, classes: dict[str, Driver], notes: list[str]) -> None:
    served = {id for line in file.lines for id in line.stops}
    for stop in file.stops:
        builder.stop(**msgspec.structs.asdict(stop))
        notes += [f"no line calls at stop {stop.id!r}"] * (stop.id not in served)
    for line in file.lines:
        with located(f"line {line.id!r}"):
            options = msgspec.structs.asdict(line)
            options["driver"] = _class_named(line.driver, classes)
        builder.line(**options)
        departures, (begin, end) = line.timetable(builder.start, builder.duration)
        runs = line.headway and max(begin, 0) < min(end, builder.duration)
        if not (runs or any(0 <= time < builder.duration for time in departures)):
            notes.append(f"line {line.id!r} has no departure in the window")


def _with_priority(scenario: Scenario, vehicle_classes: list[str]) -> Scenario:
    """Lines and drivers that have priority already keep it."""
    if not vehicle_classes:
        return scenario
    given = scenario.with_priority(*vehicle_classes).demand.drivers
    pairs = zip(scenario.demand.drivers, given, strict=True)
    drivers = tuple(old if old.has_priority else new for old, new in pairs)
    return scenario.replace(demand=dataclasses.replace(scenario.demand, drivers=drivers))


def _read_sheet(
    builder: Builder, source: _Source, file: Path, start: float | None, notes: list[str]
) -> dict[Period, dict[Pair, float]]:
    if source.turning_counts and is_by_movement(file):
        if (source.begin, source.end) != (None, None):
            notes.append(f"{file.name}: its own times are used, and not the entry's begin and end")
        network, duration = builder.network, builder.duration
        return read_by_movement(file, network, source.junction, start, duration, notes)
    if source.junction is not None:
        notes.append(f"{file.name}: junction does nothing without columns such as NBL")
    columns = OD_COLUMNS if source.od else COUNT_COLUMNS
    return read_rates(file, columns, builder.duration, (source.begin, source.end), notes)


def _start(file: _File, base: Scenario | None) -> float | None:
    """The time of day at the window's start. A base's clock is one, unless it begins at 0."""
    with located("start"):
        return (base and base.begin) or None if file.start is None else time_of_day(file.start)


def _window_notes(file: _File, duration: float) -> list[str]:
    """For the entries that have no effect, or lose a part, because of their times."""
    notes, window = [], f"the window of {duration:g} s"
    for index, entry in enumerate(file.demand):
        begin = (entry.begin or 0.0) if entry.depart is None else entry.depart
        is_sheet = entry.od or entry.turning_counts
        if not (is_sheet or 0 <= begin < duration):
            notes.append(f"demand[{index}] begins at {begin:g} s, outside {window}")
        elif not is_sheet and entry.depart is None and entry.end == begin:
            notes.append(f"demand[{index}] ends as it begins, and sends no vehicle")
    notes += [
        f"crosswalk {crosswalk.name!r}: its people begin at {crosswalk.begin:g} s, after {window}"
        for crosswalk in file.crosswalks
        if crosswalk.begin >= duration
    ]
    return notes + [
        f"incidents[{index}] begins at {incident.begin:g} s, after {window}"
        for index, incident in enumerate(file.incidents)
        if incident.begin >= duration
    ]


def _unused_keys(file: _File, base: Scenario | None) -> list[str]:
    if base is None:
        return ["base_demand does nothing without a base"] if file.base_demand else []
    side = "left" if base.network.left_hand else "right"
    notes = ["junctions do nothing beside a base"] if file.junctions else []
    if file.traffic not in (None, side):
        notes.append(f"traffic does nothing beside a base, which keeps {side}")
    return notes


def _joined(first: Demand, second: Demand, shift: float) -> Demand:
    """The second's times count from `shift`."""
    moved = tuple(
        msgspec.structs.replace(
            flow,
            routes=tuple(route + len(first.routes) for route in flow.routes),
            drivers=tuple(driver + len(first.drivers) for driver in flow.drivers),
            begin=flow.begin + shift,
            end=flow.end + shift,
        )
        for flow in second.flows
    )
    return Demand(first.flows + moved, first.routes + second.routes, first.drivers + second.drivers)


def read_scenario(
    path: Path, name: str, load_base: Callable[[str | Path, list[Path]], Scenario]
) -> Scenario:
    file = read_yaml(path, _File)
    with located(path):
        if (file.base is None) == (not file.roads):
            raise ScenarioError("expected either junctions and roads, or a base to take them from")
        classes, base = _driver_classes(path, file.drivers), None
        if file.base is not None:
            is_name = is_built_in(file.base) or (
                file.base in datasets() and not _beside(path, file.base).exists()
            )
            source = file.base if is_name else _beside(path, file.base)
            base = load_base(source, [_beside(path, each) for each in file.base_demand])
        duration = (base.duration if base else 3600.0) if file.duration is None else file.duration
        builder = Builder(
            file.name or name,
            duration=duration,
            left_hand=file.traffic == "left",
            network=base.network if base else None,
            pedestrians=base.pedestrians if base else None,
        )
        builder.junctions, builder.roads, builder.signals = file.junctions, file.roads, file.signals
        builder.crosswalks, start = file.crosswalks, _start(file, base)
        builder.start, builder.begin = start, base.begin if base else 0.0
        _ = builder.network  # so that its errors are not put down to the demand
        notes = [*(base.notes if base else ()), *_unused_keys(file, base)]
        for index, entry in enumerate(file.demand):
            with located(f"demand[{index}]"):
                drivers = _mix(entry.drivers or file.mix or TOWN_MIX, classes)
                _add(builder, entry, path, start, drivers, notes)
        _add_lines(builder, file, classes, notes)
        scenario = _built(file, builder, base, classes, notes + _window_notes(file, duration))
        scenario = _with_priority(scenario, file.priority)
        if any(flow.count != 0 for flow in scenario.demand.flows):  # a rate of 0 is meant
            check_departures(scenario)
        return scenario


def _built(
    file: _File,
    builder: Builder,
    base: Scenario | None,
    classes: dict[str, Driver],
    notes: list[str],
) -> Scenario:
    given = {key: getattr(file, key) for key in ("reroute_share", "discretionary_changes")}
    changes = {key: value for key, value in given.items() if value is not None}
    changes["notes"] = tuple(dict.fromkeys(notes))
    if base is None:
        return builder.build(incidents=tuple(file.incidents), scale=file.scale, **changes)
    if file.mix is not None and file.keep_demand:
        base = base.with_drivers(_mix(file.mix, classes))
    if file.demand or file.lines or not file.keep_demand:
        kept = base.demand if file.keep_demand and base.demand.flows else Demand(drivers=())
        changes["demand"] = _joined(kept, builder.demand, base.begin)
    if file.signals or file.crosswalks:
        changes |= {"network": builder.network, "pedestrians": builder.pedestrians}
    if file.incidents:
        changes["incidents"] = (*base.incidents, *file.incidents)
    return base.replace(
        name=builder.name, duration=builder.duration, scale=base.scale * file.scale, **changes
    )
