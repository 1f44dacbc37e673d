"""Reads a .sumocfg, or a net with its route files. SUMO need not be installed."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import msgspec
import numpy as np

from trafficgym.formats.files import read_xml
from trafficgym.formats.loaded import Loaded
from trafficgym.formats.sumo.demand import DemandReader
from trafficgym.formats.sumo.net import NetReader, read_programmes
from trafficgym.formats.sumo.values import number, seconds
from trafficgym.scenario.demand import Demand, Flow
from trafficgym.scenario.errors import ScenarioError, located, raise_any
from trafficgym.scenario.network import Network

OTHER_FILES = ("net", "configuration", "sumoConfiguration")  # roots of what cannot be demand


def read_config(path: Path) -> Loaded:
    root = read_xml(path, "configuration", "sumoConfiguration")
    options = {element.tag: element for element in root.iter() if element.get("value", "").strip()}

    def option(*names: str) -> Element | None:
        return next((options[name] for name in names if name in options), None)

    def files(*names: str) -> list[Path]:
        found = option(*names)
        listed = [] if found is None else found.attrib["value"].split(",")
        return [
            path.parent / PureWindowsPath(unquote(name.strip())).as_posix()
            for name in listed
            if name.strip()
        ]

    with located(path):
        nets = files("net-file", "net", "n")
        if len(nets) != 1:
            raise ScenarioError("expected one <net-file value=...>")
        begin, end = (
            None if found is None else seconds(found, "value")
            for found in (option("begin", "b"), option("end", "e"))
        )
        end = None if end is not None and end < 0 else end
        if end is not None:
            begin = begin or 0.0
            if end <= begin:
                raise ScenarioError(f"end is {end:g}, expected a time after begin ({begin:g})")
        scale = number(options["scale"], "value") if "scale" in options else 1.0
    routes = files("route-files", "routes", "r")
    additional = files("additional-files", "additional", "a")
    loaded = read_files(nets[0], routes, additional, begin)
    loaded.end, loaded.scale, loaded.config = end, scale, path
    skips = option("ignore-route-errors")
    loaded.skips_bad_trips = skips is not None and skips.attrib["value"].lower() in ("true", "1")
    return loaded


def read_files(
    net_file: Path,
    routes: Sequence[Path],
    additional: Sequence[Path] = (),
    begin: float | None = None,
) -> Loaded:
    net = read_xml(net_file, "net")
    trips, programmes = DemandReader(net, begin or 0.0), net.findall("tlLogic")
    for path in (*additional, *routes):
        root = read_xml(path)
        if root.tag in OTHER_FILES:
            raise ScenarioError(f"{path}: the root element is <{root.tag}>, expected <routes>")
        if root.attrib.keys() & {"id", "type"}:  # SUMO takes any root, even an element to read
            root, only = Element("additional"), root
            root.append(only)
        programmes += root.findall("tlLogic")
        with located(path):
            trips.read(root)
    notes = [f"not simulated: {what} ({count})" for what, count in trips.ignored.items()]
    with located(net_file), np.errstate(all="ignore"):
        reader = NetReader(net, trips.vehicle_classes)
        network = reader.network(read_programmes(programmes, notes))
        raise_any(network.problems)
    with located(", ".join(map(str, routes))):
        demand = trips.demand(network)
        flows = tuple(_renumber_lane(flow, demand, reader, network) for flow in demand.flows)
    return Loaded(
        "sumo",
        net_file,
        list(routes),
        network,
        Demand(flows, demand.routes, demand.drivers),
        begin,
        notes=list(dict.fromkeys(notes)),
        additional_files=list(additional),
    )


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
