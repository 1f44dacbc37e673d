"""Reads a .sumocfg, or a net with its route files. SUMO need not be installed."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import msgspec
import numpy as np

from trafficgym.formats.files import read_xml
from trafficgym.formats.loaded import Loaded
from trafficgym.formats.sumo.coverage import SYNONYMS
from trafficgym.formats.sumo.demand import DemandReader
from trafficgym.formats.sumo.incidents import IncidentReader
from trafficgym.formats.sumo.includes import beside, read_elements
from trafficgym.formats.sumo.net import NetReader
from trafficgym.formats.sumo.notes import Notes
from trafficgym.formats.sumo.own_parameters import take_scenario_fields
from trafficgym.formats.sumo.persons import PersonReader, persons_among
from trafficgym.formats.sumo.programmes import ProgrammeReader
from trafficgym.formats.sumo.sidewalks import Sidewalks
from trafficgym.formats.sumo.values import flag, number, seconds
from trafficgym.scenario.demand import Demand, Flow
from trafficgym.scenario.errors import ScenarioError, located, raise_any
from trafficgym.scenario.incidents import Incident
from trafficgym.scenario.network import Network
from trafficgym.scenario.pedestrians import Pedestrians

_FULL_NAMES = {short: name for name, shorts in SYNONYMS.items() for short in shorts.split()}


def _options(path: Path) -> Element:
    """One element, whose attributes are the options. A value may be `value`, `v` or the text."""
    root = read_xml(path, "configuration", "sumoConfiguration", keeps_text=True)
    values = {
        _FULL_NAMES.get(e.tag, e.tag): e.get("value", e.get("v", e.text or "")).strip()
        for e in root.iter()
        if not len(e) and e is not root
    }
    return Element("configuration", {name: value for name, value in values.items() if value})


def read_config(path: Path, routes: Sequence[Path] = ()) -> Loaded:
    """`routes` take the place of the config's own."""
    options = _options(path)

    def files(name: str) -> list[Path]:
        names = (name.strip() for name in options.get(name, "").split(","))
        return [beside(path, name) for name in names if name]

    with located(path):
        if len(files("net-file")) != 1:
            raise ScenarioError("expected one <net-file value=...>")
        start, end = seconds(options, "begin", 0.0), seconds(options, "end", -1.0)
        if 0 <= end <= start:
            raise ScenarioError(f"end is {end:g}, expected a time after begin ({start:g})")
        begin = start if end >= 0 or "begin" in options.attrib else None
        scale, skips = number(options, "scale", 1.0), flag(options, "ignore-route-errors")
        number(options, "default.speeddev", 0.0), flag(options, "tls.all-off")  # raise if invalid
    routes = routes or files("route-files")
    loaded = read_files(files("net-file")[0], routes, files("additional-files"), begin, options)
    loaded.end, loaded.lasts_as_demand = (end, False) if end >= 0 else (None, True)
    loaded.scale, loaded.skips_bad_trips, loaded.config = scale, skips, path
    return loaded


def read_files(
    net_file: Path,
    routes: Sequence[Path],
    additional: Sequence[Path] = (),
    begin: float | None = None,
    options: Element | None = None,
) -> Loaded:
    options = Element("configuration") if options is None else options
    net = read_xml(net_file, "net")
    contents = [(path, read_elements(path)) for path in (*additional, *routes)]
    elements = [element for _, content in contents for element in content]
    with located(net_file):
        trips = DemandReader(net, begin or 0.0, options)
    for read in (trips.read_places, trips.read):
        for path, content in contents:
            with located(path):
                read(content)
    with located(net_file), np.errstate(all="ignore"):
        reader = NetReader(net, trips.vehicle_classes)
        programmes = ProgrammeReader(reader, [*net, *elements], options, begin or 0.0)
        network = reader.network(programmes.lights())
        raise_any(network.problems)
    with located(", ".join(map(str, routes))):
        demand = trips.demand(network)
        flows = tuple(_renumber_lane(flow, demand, reader, network) for flow in demand.flows)
    incidents: list[Incident] = []
    incident_reader = IncidentReader(net, network, set(demand.vehicle_classes))
    for path, content in contents:
        with located(path):
            incidents += (found for element in content for found in incident_reader.read(element))
    notes = Notes()
    pedestrians = _pedestrians(contents, reader, network, trips)
    overtakes, routing = trips.take_eagerness(), take_scenario_fields(elements)
    notes.add_options(options.attrib)
    notes.add_elements([net, *elements], programmes.unused)
    return Loaded(
        "sumo",
        net_file,
        list(routes),
        network,
        Demand(flows, demand.routes, demand.drivers),
        begin,
        incidents=incidents,
        discretionary_changes=overtakes,
        routes_by_speeds=routing.get("routes_by_speeds", True),
        reroute_share=routing.get("reroute_share", 0.0),
        pedestrians=pedestrians,
        notes=notes.sentences(),
        additional_files=list(additional),
    )


def _pedestrians(
    contents: list[tuple[Path, list[Element]]],
    net: NetReader,
    network: Network,
    trips: DemandReader,
) -> Pedestrians:
    persons = [(path, person) for path, content in contents for person in persons_among(content)]
    if not persons:
        return Pedestrians()
    reader = PersonReader(Sidewalks(net, network), trips)
    for path, person in persons:
        with located(path):
            reader.read(person)
    return reader.pedestrians


def _renumber_lane(flow: Flow, demand: Demand, reader: NetReader, network: Network) -> Flow:
    """A departLane counts sidewalks, which the network leaves out."""
    if isinstance(flow.lane, str) or not flow.routes:
        return flow
    road = demand.routes[flow.routes[0]].roads[0]
    if road not in network.road_index:
        return flow  # reported with the route
    lanes = network.roads[network.road_index[road]].lanes
    lane = reader.lanes.get((road, flow.lane))
    if lane is None or lane not in lanes:
        raise ScenarioError(
            f"flow {flow.id!r}: departLane {flow.lane} is not a lane for vehicles on {road!r}"
        )
    return msgspec.structs.replace(flow, lane=lanes.index(lane))
