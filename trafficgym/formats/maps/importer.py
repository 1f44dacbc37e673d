"""Turns OpenStreetMap and OpenDRIVE files into ready scenarios, through SUMO's netconvert."""

import os
import subprocess
import tempfile
from pathlib import Path
from xml.etree.ElementTree import ElementTree

import yaml

from trafficgym.extras import require
from trafficgym.formats.files import read_xml
from trafficgym.formats.maps import opendrive, osm
from trafficgym.formats.native import VERSION
from trafficgym.formats.outputs import check_writable, writing
from trafficgym.formats.source import load
from trafficgym.scenario import Network, ScenarioError
from trafficgym.scenario.errors import located

NETWORK, SCENARIO = "map.net.xml", "scenario.yaml"
RATE_PER_KM, RATES = 60.0, (200.0, 20_000.0)  # trips an hour for each km of lane, and their range
_ALWAYS = (
    "--xml-validation never --output.original-names false --no-turnarounds.except-deadend "
    "--keep-edges.by-vclass passenger --keep-edges.components 1 --tls.default-type static"
)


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
    root = read_xml(map, "osm", "OpenDRIVE", keeps_text=True)
    if any(element.tag == "include" for element in root.iter()):
        raise ScenarioError(f"{map}: it includes other files, which are not read")
    kind = osm if root.tag == "osm" else opendrive
    with tempfile.TemporaryDirectory() as scratch, located(map):
        folder = Path(scratch)
        left_hand = kind.keeps_left(root) if left_hand is None else left_hand
        kind.prepare(root, left_hand)
        ElementTree(root).write(folder / "map.xml", "utf-8")
        network = _convert(folder, kind.OPTIONS.split() + ["--lefthand"] * left_hand)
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
