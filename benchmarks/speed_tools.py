"""What lies round the simulator: CityFlow's API, reading the state, pictures and recordings."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium

import trafficgym
import trafficgym.cityflow
from benchmarks.peers import optional
from benchmarks.speed_engine import JINAN, finished_in_jinan, time_hour
from benchmarks.timing import Row, Timed, slowdown, speed_up, timed
from trafficgym.envs.backends.cityflow import new_engine

CLIENTS = (
    ("lane counts", ("get_lane_vehicle_count", "get_lane_waiting_vehicle_count"), 5),
    (
        "lane counts, speeds and distances",
        ("get_lane_vehicle_count", "get_vehicle_speed", "get_vehicle_distance"),
        2,
    ),
)


def _client(engine: Any, reads: tuple[str, ...]) -> int:
    engine.reset(True)
    methods = [getattr(engine, name) for name in reads]
    for _ in range(3600):
        engine.next_step()
        for method in methods:
            method()
    return finished_in_jinan(engine)


def cityflow_api() -> Iterator[Row]:
    if not optional("cityflow"):
        return
    config = json.loads((JINAN / "config.json").read_text(encoding="utf-8"))
    config |= {"dir": f"{JINAN.resolve()}/", "rlTrafficLight": False, "saveReplay": False}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config), encoding="utf-8")
        ours = trafficgym.cityflow.Engine(str(Path(folder, "config.json")))
    peer = new_engine(JINAN / "roadnet.json", JINAN / "flow.json", False)
    for name, reads, target in CLIENTS:
        times = (timed(partial(_client, engine, reads)) for engine in (ours, peer))
        work = f"`Engine` on Jinan for an hour, reading {name} each step, against CityFlow"
        yield speed_up(work, next(times), next(times), target)


def pictures() -> Iterator[Row]:
    env = gymnasium.make("trafficgym/Network-v0", scenario=JINAN, render_mode="rgb_array")
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(200):
        env.step(env.action_space.sample())
    took = timed(env.render, 0.5)
    work = f"A frame of Jinan, {took.result.shape[1]} by {took.result.shape[0]}"
    yield Row(work, str(took), "", "", "15 ms", took.seconds < 0.015)

    sim = trafficgym.Simulation(JINAN)
    plain = time_hour(sim)

    def recorded_hour() -> int:
        sim.reset()
        sim.record()
        sim.run()
        return sim.metrics().finished

    recorded = timed(recorded_hour, least=3)
    yield slowdown("An hour of Jinan, recorded against not", recorded, plain, 1.5)


def readings() -> Iterator[Row]:
    sim = trafficgym.Simulation(JINAN)
    sim.run(1800)
    for name in ("vehicles", "metrics"):
        took = Timed(timed(getattr(sim, name), 0.2).seconds, None)
        yield Row(
            f"`{name}()` on Jinan, {sim.metrics().running} running", str(took), "", "", "", True
        )
