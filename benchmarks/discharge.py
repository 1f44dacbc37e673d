"""Vehicles that one green lets out of a queue, or a major road out of a minor one, beside a peer.

The mapping of CityFlow's and SUMO's drivers to ours was fitted to these synthetic cases, and
to no data set. Run: python -m benchmarks.discharge
"""

import itertools
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import trafficgym
from benchmarks.peers import optional
from trafficgym.envs.backends.cityflow import new_engine

GREENS = (10, 15, 20, 25, 30, 40)  # s
RED, CYCLES = 100, 4
COUNTED = "flow"  # how the ids of the vehicles to count begin


def ours(network: Path, demand: Path, seconds: int) -> int:
    sim = trafficgym.Simulation(trafficgym.load(network, demand))
    sim.run(seconds)
    trips = sim.trips()
    return sum(id.startswith(COUNTED) for id in trips["id"][trips["arrived"] > 0])


def cityflow_case(
    cityflow: Any, folder: Path, speed: float, accel: float, headway: float
) -> tuple[int, int]:
    def road(id: str, start: str, end: str, x: int, length: int) -> dict[str, Any]:
        points = [{"x": x, "y": 0}, {"x": x + length, "y": 0}]
        ends = {"startIntersection": start, "endIntersection": end}
        return {"id": id, "points": points, "lanes": [{"width": 3, "maxSpeed": speed}], **ends}

    def node(id: str, x: int, roads: list[str], **more: Any) -> dict[str, Any]:
        return {"id": id, "point": {"x": x, "y": 0}, "roads": roads, "virtual": not more, **more}

    steps = [(time, links) for green in GREENS for time, links in ((RED, []), (green, [0]))]
    light = {"lightphases": [{"time": time, "availableRoadLinks": links} for time, links in steps]}
    link = {"type": "go_straight", "startRoad": "in", "endRoad": "out"}
    links = [link | {"laneLinks": [{"startLaneIndex": 0, "endLaneIndex": 0}]}]
    signal = node("B", 0, ["in", "out"], width=10, roadLinks=links, trafficLight=light)
    roadnet = {
        "intersections": [node("A", -400, ["in"]), signal, node("C", 200, ["out"])],
        "roads": [road("in", "A", "B", -400, 400), road("out", "B", "C", 0, 200)],
    }
    vehicle = {"length": 5, "width": 2, "minGap": 2.5, "maxSpeed": speed, "headwayTime": headway}
    vehicle |= {"maxPosAcc": accel, "usualPosAcc": accel, "maxNegAcc": 4.5, "usualNegAcc": 4.5}
    flow = [
        {"vehicle": vehicle, "route": ["in", "out"], "interval": 2, "startTime": 0, "endTime": -1}
    ]
    files = folder / "roadnet.json", folder / "flow.json"
    for path, content in zip(files, (roadnet, flow), strict=True):
        path.write_text(json.dumps(content))
    seconds = sum(time for time, _ in steps) + RED // 2
    engine, seen = new_engine(*files, False), set()
    for _ in range(seconds):
        engine.next_step()
        seen.update(engine.get_lane_vehicles()["out_0"])
    return ours(*files, seconds), len(seen)


def _beside_sumo(
    libsumo: Any, folder: Path, parts: dict[str, str], seconds: int
) -> tuple[int, int]:
    """`parts` are the texts of SUMO's plain files, by their kind."""
    path = {name: folder / f"case.{name}.xml" for name in (*parts, "net")}
    for name, text in parts.items():
        path[name].write_text(text)
    netconvert = Path(optional("sumo").SUMO_HOME) / "bin" / "netconvert"
    inputs: list[Any] = ["-n", path["nod"], "-e", path["edg"], "-o", path["net"]]
    inputs += ["-i", path["tll"]] if "tll" in parts else []
    subprocess.run([netconvert, "--no-turnarounds", *inputs], check=True, capture_output=True)
    libsumo.start(
        ["sumo", "-n", str(path["net"]), "-r", str(path["rou"]), "--time-to-teleport", "-1"]
    )
    arrived = 0
    for _ in range(seconds):
        libsumo.simulationStep()
        arrived += sum(id.startswith(COUNTED) for id in libsumo.simulation.getArrivedIDList())
    libsumo.close()
    return ours(path["net"], path["rou"], seconds), arrived


def sumo_case(
    libsumo: Any, folder: Path, speed: float, accel: float, tau: float, min_gap: float, sigma: float
) -> tuple[int, int]:
    kind = f'accel="{accel}" tau="{tau}" minGap="{min_gap}" sigma="{sigma}"'
    return _queue_at_a_light(libsumo, folder, speed, kind, (200, 0))


def turn_case(libsumo: Any, folder: Path, accel: float, side: int) -> tuple[int, int]:
    return _queue_at_a_light(libsumo, folder, 13.89, f'accel="{accel}"', (0, 200 * side))


def _queue_at_a_light(
    libsumo: Any, folder: Path, speed: float, kind: str, end: tuple[int, int]
) -> tuple[int, int]:
    steps = [step for green in GREENS for step in ((RED, "r"), (green, "G"), (3, "y"))]
    phases = "".join(f'<phase duration="{time}" state="{state}"/>' for time, state in steps)
    parts = {
        "nod": '<nodes><node id="A" x="-400" y="0"/>'
        '<node id="B" x="0" y="0" type="traffic_light" radius="6"/>'
        f'<node id="C" x="{end[0]}" y="{end[1]}"/></nodes>',
        "edg": f'<edges><edge id="in" from="A" to="B" speed="{speed}"/>'
        f'<edge id="out" from="B" to="C" speed="{speed}"/></edges>',
        "tll": (
            f'<tlLogics><tlLogic id="B" programID="0" type="static">{phases}</tlLogic></tlLogics>'
        ),
        "rou": f'<routes><vType id="car" {kind}/>'
        f'<flow id="{COUNTED}" type="car" from="in" to="out" end="9999" period="2"/></routes>',
    }
    return _beside_sumo(libsumo, folder, parts, CYCLES * sum(time for time, _ in steps) + RED // 2)


def _crossing(kind: str, speed: float, lanes: int, flows: str) -> dict[str, str]:
    """Four arms, of which the eastern and western have priority and so many lanes."""
    ends = {"W": (-300, 0), "E": (300, 0), "S": (0, -200), "N": (0, 200)}
    nodes = "".join(f'<node id="{id}" x="{x}" y="{y}"/>' for id, (x, y) in ends.items())
    edges = "".join(
        f'<edge id="{a}{b}" from="{a}" to="{b}" speed="{speed}" '
        + (f'priority="3" numLanes="{lanes}"/>' if arm in "WE" else 'priority="1"/>')
        for arm in ends
        for a, b in ((arm, "B"), ("B", arm))
    )
    return {
        "nod": f'<nodes>{nodes}<node id="B" x="0" y="0" type="{kind}"/></nodes>',
        "edg": f"<edges>{edges}</edges>",
        "rou": f"<routes>{flows}</routes>",
    }


def _streams(major_flow: float, start: str, end: str) -> str:
    return (
        '<flow id="major" from="WB" to="BE" end="9999" departSpeed="max" '
        f'probability="{major_flow / 3600}"/>'
        f'<flow id="{COUNTED}" from="{start}" to="{end}" end="9999" period="2"/>'
    )


def minor_road_case(
    libsumo: Any, folder: Path, speed: float, major_flow: float, exit: str
) -> tuple[int, int]:
    """A full minor road merges into, or crosses, an eastbound stream of so many an hour."""
    parts = _crossing("priority", speed, 1, _streams(major_flow, "SB", exit))
    return _beside_sumo(libsumo, folder, parts, 3600)


def left_turn_case(
    libsumo: Any, folder: Path, kind: str, lanes: int, opposing_flow: float
) -> tuple[int, int]:
    """A full lane turns left across an opposing stream, with or without a signal."""
    parts = _crossing(kind, 13.89, lanes, _streams(opposing_flow, "EB", "BS"))
    return _beside_sumo(libsumo, folder, parts, 3600)


def cases() -> Iterator[tuple[str, tuple[Any, ...], int, int]]:
    sets: tuple[tuple[str, Any, tuple[tuple[Any, ...], ...]], ...] = (
        ("cityflow", cityflow_case, ((11.11, 16.67), (2.0, 3.0), (1.0, 1.5, 2.0))),
        (
            "libsumo",
            sumo_case,
            ((8.33, 13.89), (0.8, 1.3, 2.6, 5.0), (1.0, 1.5), (1.0, 2.5), (0, 0.5)),
        ),
        ("libsumo", turn_case, ((0.8, 1.3, 2.6, 5.0), (-1, 1))),
        ("libsumo", minor_road_case, ((8.33, 13.89), (100, 300, 600, 900), ("BE", "BN", "BW"))),
        ("libsumo", left_turn_case, (("priority", "traffic_light"), (1, 2), (100, 300, 600, 900))),
    )
    for peer, run, grid in sets:
        if module := optional(peer):
            for values in itertools.product(*grid):
                with tempfile.TemporaryDirectory() as folder:
                    here, there = run(module, Path(folder), *values)
                yield run.__name__, values, here, there


def main() -> None:
    errors: dict[str, list[float]] = {}
    print("case, (its arguments): vehicles here, and there")
    for name, values, here, there in cases():
        errors.setdefault(name, []).append(here / there - 1)
        print(f"{name} {values}: {here} {there} {here / there - 1:+.1%}")
    for name, found in errors.items():
        print(f"{name}: mean error {np.mean(found):+.1%}, worst {np.abs(found).max():.1%}")


if __name__ == "__main__":
    main()
