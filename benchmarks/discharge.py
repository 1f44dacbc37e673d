"""Vehicles that one green lets out of a standing queue, here and in each peer.

The mapping of CityFlow's and SUMO's parameters to IDM's was fitted to this synthetic lane, and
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


def ours(network: Path, demand: Path, seconds: int) -> int:
    sim = trafficgym.Simulation(trafficgym.load(network, demand))
    sim.run(seconds)
    return sim.metrics().finished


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


def sumo_case(
    libsumo: Any, folder: Path, speed: float, accel: float, tau: float
) -> tuple[int, int]:
    steps = [step for green in GREENS for step in ((RED, "r"), (green, "G"), (3, "y"))]
    phases = "".join(f'<phase duration="{time}" state="{state}"/>' for time, state in steps)
    parts = {
        "nod": '<nodes><node id="A" x="-400" y="0"/><node id="B" x="0" y="0" type="traffic_light"/>'
        '<node id="C" x="200" y="0"/></nodes>',
        "edg": f'<edges><edge id="in" from="A" to="B" speed="{speed}"/>'
        f'<edge id="out" from="B" to="C" speed="{speed}"/></edges>',
        "tll": (
            f'<tlLogics><tlLogic id="B" programID="0" type="static">{phases}</tlLogic></tlLogics>'
        ),
        "rou": f'<routes><vType id="car" accel="{accel}" tau="{tau}"/>'
        '<flow id="f" type="car" from="in" to="out" begin="0" end="9999" period="2"/></routes>',
    }
    path = {name: folder / f"lane.{name}.xml" for name in (*parts, "net")}
    for name, text in parts.items():
        path[name].write_text(text)
    netconvert = Path(optional("sumo").SUMO_HOME) / "bin" / "netconvert"
    inputs: list[Any] = ["-n", path["nod"], "-e", path["edg"], "-i", path["tll"], "-o", path["net"]]
    subprocess.run([netconvert, *inputs], check=True, capture_output=True)
    seconds, arrived = CYCLES * sum(time for time, _ in steps) + RED // 2, 0
    libsumo.start(
        ["sumo", "-n", str(path["net"]), "-r", str(path["rou"]), "--time-to-teleport", "-1"]
    )
    for _ in range(seconds):
        libsumo.simulationStep()
        arrived += libsumo.simulation.getArrivedNumber()
    libsumo.close()
    return ours(path["net"], path["rou"], seconds), arrived


def cases() -> Iterator[tuple[str, tuple[float, ...], int, int]]:
    peers = (
        ("cityflow", cityflow_case, ((11.11, 16.67), (2.0, 3.0), (1.0, 1.5, 2.0))),
        ("libsumo", sumo_case, ((8.33, 13.89, 16.67), (1.3, 2.6, 5.0), (1.0, 1.5))),
    )
    for name, run, grid in peers:
        if module := optional(name):
            for values in itertools.product(*grid):
                with tempfile.TemporaryDirectory() as folder:
                    yield name, values, *run(module, Path(folder), *values)


def main() -> None:
    errors: dict[str, list[float]] = {}
    print("peer, (speed, acceleration, headway): vehicles here, and there")
    for name, values, here, there in cases():
        errors.setdefault(name, []).append(here / there - 1)
        print(f"{name} {values}: {here} {there} {here / there - 1:+.1%}")
    for name, found in errors.items():
        print(f"{name}: mean error {np.mean(found):+.1%}, worst {np.abs(found).max():.1%}")


if __name__ == "__main__":
    main()
