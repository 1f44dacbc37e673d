"""Exports: SUMO files, the SUMO back end on them, and a policy in ONNX Runtime."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import trafficgym
from benchmarks.peers import optional
from benchmarks.timing import Row, slowdown, timed

NETWORKS = ("intersection", "grid-10x10")


def _export(scenario: trafficgym.Scenario) -> None:
    with tempfile.TemporaryDirectory() as folder:
        trafficgym.export_sumo(scenario.replace(), folder)  # a copy, with no net at hand


def sumo_files() -> Iterator[Row]:
    for name in NETWORKS:
        took = timed(partial(_export, trafficgym.load(name)))
        yield Row(f"`export_sumo` of an hour of `{name}`", str(took), "", "", "", True)


def sumo_backend() -> Iterator[Row]:
    if not optional("libsumo"):
        return
    program = Path(optional("sumo").SUMO_HOME, "bin", "sumo")
    for name, seconds in zip(NETWORKS, (1800, 200), strict=True):
        scenario = trafficgym.load(name).until(seconds)
        ours = timed(partial(trafficgym.evaluate, scenario, "plan", seeds=1, backend="sumo"))
        with tempfile.TemporaryDirectory() as folder:
            command = [program, "-c", trafficgym.export_sumo(scenario, folder)]
            plain = timed(partial(subprocess.run, command, check=True, capture_output=True))
        work = f"{seconds} s of `{name}` on the SUMO back end, against `sumo` alone"
        yield slowdown(work, ours, plain, 3)


def onnx_policy() -> Iterator[Row]:
    if not (runtime := optional("onnxruntime")):
        return
    for name in NETWORKS:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "policy.onnx")
            took = timed(partial(trafficgym.export_onnx, "pretrained", file, name))
            session = runtime.InferenceSession(file)
        yield Row(f"`export_onnx` of `pretrained` for `{name}`", str(took), "", "", "", True)
        rows = trafficgym.sb3_vec_env(name, **trafficgym.load_policy("pretrained").options).reset()
        took = timed(partial(session.run, None, {"observations": rows}), 0.2)
        yield Row(f"A decision for `{name}` in ONNX Runtime", str(took), "", "", "", True)
