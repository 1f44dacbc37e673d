"""Turns OpenStreetMap and OpenDRIVE files into ready scenarios, through SUMO's netconvert."""

import os
import subprocess
import tempfile
from pathlib import Path
from xml.etree.ElementTree import Element

import yaml

from trafficgym.formats.files import read_bytes, read_xml
from trafficgym.formats.native import VERSION
from trafficgym.formats.outputs import check_writable, writing
from trafficgym.formats.source import load
from trafficgym.formats.sumo_values import finite
from trafficgym.plugins import require
from trafficgym.scenario import Network, ScenarioError
from trafficgym.scenario.errors import located

NETWORK, SCENARIO = "map.net.xml", "scenario.yaml"
RATE_PER_KM, RATES = 60.0, (200.0, 20_000.0)  # trips an hour for each km of lane, and their range
_ALWAYS = (
    "--xml-validation never --output.original-names false --no-turnarounds.except-deadend "
    "--keep-edges.by-vclass passenger --keep-edges.components 1 --tls.default-type static"
)
_OSM = (
    "--geometry.remove --roundabouts.guess --ramps.guess --junctions.join --tls.guess-signals "
    "--tls.discard-simple --tls.join --osm.turn-lanes"
)
# South, west, north and east of areas that wholly keep left. Near a border, the user must say.
_KEEPS_LEFT = (
    (49.8, -11.0, 61.0, 1.4),  # Britain and Ireland
    (51.2, 1.4, 53.1, 1.9),  # East Anglia
    (30.0, 129.5, 41.6, 146.0),  # Japan
    (41.3, 139.0, 45.6, 146.0),
    (-48.0, 112.0, -9.0, 179.0),  # Australia and New Zealand
    (5.8, 68.0, 28.0, 92.0),  # India, Sri Lanka and Bangladesh
    (23.0, 66.5, 30.0, 81.0),  # northern India and southern Pakistan
    (-11.0, 95.0, 4.3, 141.0),  # Indonesia, Singapore and Malaysia
    (4.3, 98.9, 20.0, 102.0),  # Thailand, in part
    (-35.0, 14.0, -18.0, 41.0),  # southern Africa
)
_NORMANDY, _KOREA = (49.8, 0.4, 50.4, 1.4), (34.9, 129.5, 41.6, 131.0)  # exceptions within those


def keeps_left(root: Element) -> bool:
    """By the map's own statement, or else by where it is."""
    stated = [road.get("rule") == "LHT" for road in root.iter("road")]
    stated += [tag.get("v") == "left" for tag in root.iter("tag") if tag.get("k") == "driving_side"]
    node = root.find("node")
    if stated or node is None:
        return 2 * sum(stated) > len(stated)
    lat, lon = (finite(node.get(name, "")) or 0.0 for name in ("lat", "lon"))

    def is_within(*areas: tuple[float, float, float, float]) -> bool:
        return any(
            south <= lat <= north and west <= lon <= east for south, west, north, east in areas
        )

    return is_within(*_KEEPS_LEFT) and not is_within(_NORMANDY, _KOREA)


def _convert(folder: Path, arguments: list[str]) -> Network:
    home = require("sumo", "sumo").SUMO_HOME
    command = [str(Path(home, "bin", "netconvert")), *arguments, *_ALWAYS.split(), "-o", NETWORK]
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"SUMO_HOME": home},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
        raise ScenarioError(
            f"netconvert could not convert it: {' '.join(errors[:3]) or done.returncode}"
        )
    return load(folder / NETWORK, demand=[]).network


def _crossings(network: Network) -> list[str]:
    """The junctions at which three or more streets meet, except on roundabouts."""
    roads, road_of = network.roads, network.road_of_lane
    return [
        junction.id
        for junction in network.junctions
        if all(c.keep_clear and c.signal is None for c in junction.connectors)
        and len({road_of[c.source] for c in junction.connectors}) > 1
        and len(
            {
                end
                for c in junction.connectors
                for end in (roads[road_of[c.source]].start, roads[road_of[c.target]].end)
            }
        )
        > 2
    ]


def import_map(
    map: str | Path,
    out: str | Path,
    left_hand: bool | None = None,
    signalise: bool = False,
    rate: float | None = None,
) -> Path:
    """Write a network and a scenario with random trips into a new or empty folder.

    `signalise` puts a light on every crossing that has none. Returns the scenario's file.
    """
    map, out = Path(map), Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise ScenarioError(f"{out}: is not empty; choose another folder")
    check_writable([out / SCENARIO])
    root = read_xml(map, "osm", "OpenDRIVE")
    if any(element.tag == "include" for element in root.iter()):
        raise ScenarioError(f"{map}: it includes other files, which are not read")
    arguments = (
        ["--osm-files", "map.xml", *_OSM.split()]
        if root.tag == "osm"
        else ["--opendrive-files", "map.xml"]
    )
    arguments += ["--lefthand"] * (keeps_left(root) if left_hand is None else left_hand)
    with tempfile.TemporaryDirectory() as scratch, located(map):
        folder = Path(scratch)
        (folder / "map.xml").write_bytes(read_bytes(map).lstrip())
        network = _convert(folder, arguments)
        if signalise and (crossings := _crossings(network)):
            (folder / NETWORK).rename(folder / "plain.net.xml")
            network = _convert(folder, ["-s", "plain.net.xml", f"--tls.set={','.join(crossings)}"])
        kilometres = sum(lane.length for lane in network.lanes.values()) / 1000
        rate = (
            round(min(max(RATE_PER_KM * kilometres, RATES[0]), RATES[1])) if rate is None else rate
        )
        scenario = {
            "version": VERSION,
            "name": map.name.partition(".")[0],
            "base": NETWORK,
            "demand": [{"random_trips": rate}],
        }
        credit = (
            "# Map data (c) OpenStreetMap contributors, ODbL 1.0\n" if root.tag == "osm" else ""
        )
        (folder / SCENARIO).write_text(
            credit + yaml.safe_dump(scenario, sort_keys=False), encoding="utf-8"
        )
        load(folder / SCENARIO)
        with writing(out / SCENARIO) as first, writing(out / NETWORK) as second:
            for draft in (first, second):
                draft.write_bytes((folder / draft.name).read_bytes())
    return out / SCENARIO
