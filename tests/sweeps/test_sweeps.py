import csv
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import trafficgym
from tests.cluster import two_nodes
from trafficgym.sweeps import workers

EXAMPLES = Path(__file__).parents[2] / "examples"
SWEEP = """
scenarios: [intersection, t-junction.yaml]
controllers: [max-pressure, fragile]
training:
  ppo: {steps: 600, slots: 4, validations: 1, validation_seeds: 1, env: {duration: 300}}
seeds: 2
env: {duration: 200, min_green: 10}
"""
# Every job notes where it runs, and on Ray waits until the other node has a job too.
# The controller kills the first worker that plays it.
PLUGIN = """
import os, sys, time
from pathlib import Path
import trafficgym

ray = sys.modules.get("ray")
node = ray.get_runtime_context().get_node_id() if ray and ray.is_initialized() else "local"
Path({notes!r}, node).touch()
for _ in range(0 if node == "local" else 1200):
    if len(set(os.listdir({notes!r})) - {{"local", "killed"}}) < 2:
        time.sleep(0.1)

@trafficgym.register_controller("fragile")
class Fragile:
    def __init__(self):
        try:
            Path({notes!r}, "killed").unlink()
        except FileNotFoundError:
            return
        os._exit(1)

    def __call__(self, readings):
        return readings.queue_pressure.argmax(1)
"""
GATED = """
import os, time, trafficgym

@trafficgym.register_controller("gated")
def gated(readings):
    while not os.path.exists({gate!r}):
        time.sleep(0.01)
    return readings.phase
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    shutil.copy(EXAMPLES / "t-junction.yaml", folder)
    (folder / "sweep.yaml").write_text(SWEEP)
    (folder / "notes").mkdir()
    (folder / "plugin.py").write_text(PLUGIN.format(notes=str(folder / "notes")))
    return folder


def swept(folder, out, config="sweep.yaml", **options):
    plugins = [folder / "plugin.py"]
    return trafficgym.sweep(
        folder / config, out=folder / out, plugins=plugins, quiet=True, **options
    )


@pytest.fixture(scope="module")
def local(folder):
    (folder / "notes" / "killed").touch()
    return swept(folder, "local", workers=2)


@pytest.fixture(scope="module")
def address():
    pytest.importorskip("ray")
    with two_nodes() as address:
        yield address


def test_a_sweep_survives_a_killed_worker_and_equals_evaluate(folder, local):
    assert not (folder / "notes" / "killed").exists()
    assert local.jobs_run == 2 * (2 * 2 + 1)
    run = local.runs["intersection", "ppo #0"]
    alone = trafficgym.evaluate("intersection", [run, "max-pressure"], seeds=2, duration=200)
    for name, there in ((str(run), "ppo #0"), ("max-pressure", "max-pressure")):
        swept = local.evaluations["intersection"].of(there)
        assert [r.metrics for r in swept] == [r.metrics for r in alone.of(name)]
    with (local.folder / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["mean_delay"]) for row in rows] == [row["mean_delay"] for row in local.rows()]
    assert len(rows) == 2 * 3 * 2


def test_a_rerun_does_only_what_is_missing_or_has_changed(folder, local):
    shutil.copytree(local.folder, folder / "again")
    again = swept(folder, "again")
    assert (again.jobs_run, again.rows()) == (0, local.rows())
    text = (folder / "t-junction.yaml").read_text()
    (folder / "edited" / "t-junction.yaml").parent.mkdir()
    (folder / "edited" / "t-junction.yaml").write_text(text + "duration: 1234\n")
    changed = SWEEP.replace("seeds: 2\n", "seeds: 3\n").replace(SWEEP.splitlines()[4], "  {}")
    (folder / "edited" / "sweep.yaml").write_text(changed)
    assert swept(folder, "again", "edited/sweep.yaml", workers=1).jobs_run == 2 * 1 + 2 * 3


def test_a_killed_driver_loses_nothing(tmp_path, cli):
    config, plugin, gate = tmp_path / "many.yaml", tmp_path / "gated.py", tmp_path / "gate"
    config.write_text("scenarios: [arterial]\ncontrollers: [cycle, gated]\nseeds: 3")
    plugin.write_text(GATED.format(gate=str(gate)))
    arguments = ["sweep", config, "--out", tmp_path, "--workers", "1", "--plugin", plugin]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-m", "trafficgym", *arguments], **pipes) as driver:
        while len(list(tmp_path.glob("jobs/*.json"))) < 3 and driver.poll() is None:
            time.sleep(0.01)
        driver.kill()
        driver.communicate(timeout=300)  # the pipe closes only once its workers have gone too
    assert len(list(tmp_path.glob("jobs/*.json"))) == 3
    gate.touch()
    status, out, _ = cli(*arguments)
    assert status == 0 and "Ran 3 jobs" in out
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 7


def test_a_failing_job_is_named_and_the_rest_are_kept(tmp_path, cli):
    (tmp_path / "s.yaml").write_text(
        "scenarios: [intersection]\ncontrollers: [bad, plan]\nseeds: 1"
    )
    code = "import trafficgym\ntrafficgym.register_controller('bad')(lambda readings: 1 / 0)"
    (tmp_path / "bad.py").write_text(code)
    options = ["--out", tmp_path, "--plugin", tmp_path / "bad.py", "--workers", 1]
    status, _, error = cli("sweep", tmp_path / "s.yaml", *options)
    assert status == 2 and "1 of 2 jobs failed, first bad on intersection: ZeroDivision" in error
    assert len(list(tmp_path.glob("jobs/*.json"))) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected scenarios and seeds"),
        ("controlers: [plan]", "unknown field `controlers`"),
        ("controllers: [plam]", "unknown controller 'plam'"),
        ("controllers: [plan]\nenv: {protocol: nope}", "nope"),
        ("controllers: [plan]\nversion: 2", "version"),
        ("controllers: [plan, cycle]\nseeds: 900000", "more than the limit"),
        ("training: {a: {settings: {gama: 1}}}", "unknown field `gama`"),
        ("training: {a: {env: {protocol: resco}}}", "protocol is the same for all"),
        ("training: {a: {}}\nvary: {seed: [1, 2]}", "seed is the same for all"),
        ("training: {a: {scenario: arterial}}", "scenario is the same for all"),
        ("training: {a: {env: {action: phase}}}\nenv: {action: duration}", "its action is not"),
        ("controllers: [plan]\ntraining: {a: {env: {signals: [C]}}}", "with its own signals"),
        ("training: {a: {}}\nvary: {net.width: [1]}", "expected KEY"),
        ("controllers: [plan]\nvary: {steps: [1]}", "vary needs"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(tmp_path, cli, text, message):
    (tmp_path / "s.yaml").write_text(f"scenarios: [intersection]\n{text}")
    status, _, error = cli("sweep", tmp_path / "s.yaml", "--out", tmp_path / "out")
    assert status == 2 and "s.yaml" in error and message in error
    assert not (tmp_path / "out").exists()


def test_an_address_without_a_cluster_is_refused_at_once(folder):
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="the Ray cluster at 127"):
            swept(folder, "nowhere", ray=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_a_sweep_turns_usage_reports_off_before_ray_loads(monkeypatch):
    def require(*_):
        raise ImportError(os.environ["RAY_USAGE_STATS_ENABLED"])

    monkeypatch.delenv("RAY_USAGE_STATS_ENABLED")
    monkeypatch.setattr(workers, "require", require)
    with pytest.raises(ImportError, match=r"^0$"):
        next(workers.on_ray([], {}, "local"))


def test_two_ray_nodes_give_the_local_results_without_the_files(
    folder, local, address, monkeypatch
):
    from trafficgym.sweeps import run

    def after_removing_the_scenario(*arguments):
        (folder / "t-junction.yaml").rename(folder / "hidden")
        yield from on_ray(*arguments)
        (folder / "hidden").rename(folder / "t-junction.yaml")

    on_ray = run.on_ray
    monkeypatch.setattr(run, "on_ray", after_removing_the_scenario)
    (folder / "notes" / "killed").touch()
    remote = swept(folder, "remote", ray=address)
    assert remote.rows() == local.rows()
    assert len({path.name for path in (folder / "notes").iterdir()} - {"local"}) == 2
    assert not (folder / "notes" / "killed").exists()
    for key, path in remote.runs.items():
        here, there = (np.load(run / "weights.npz") for run in (local.runs[key], path))
        assert all(np.array_equal(here[name], there[name]) for name in here)


def test_the_rllib_example_learns_on_remote_runners(address, tmp_path):
    done = subprocess.run(
        [sys.executable, EXAMPLES / "rllib_ppo.py", "4"],
        env=os.environ | {"RAY_ADDRESS": address, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
        timeout=300,
    )
    returns = [float(line.split()[1]) for line in done.stdout.splitlines() if line[:7] == "return "]
    assert len(returns) == 4 and 0.8 * returns[0] < returns[-1] < 0
    assert "remote runners 2" in done.stdout
