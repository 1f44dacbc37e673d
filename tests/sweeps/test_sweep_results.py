"""A sweep serves a stored result only while the code that made it is unchanged, and loses none."""

import shutil
import sys

import pytest

import trafficgym
from tests.test_package import copy_of_the_package, python
from trafficgym import plugins
from trafficgym.evaluation.controllers import controller_of
from trafficgym.sweeps import code, jobs, run
from trafficgym.sweeps.config import read_sweep

SWEEP = "scenarios: [intersection]\ncontrollers: [{}]\nseeds: 1\nenv: {{duration: 300}}\n"
TRAINING = "training: {ppo: {steps: 200, slots: 4, validations: 1, validation_seeds: 1}}\n"
CONTROLLER = """
import trafficgym
{}

@trafficgym.register_controller("mine")
def mine(readings):
    {}
    return readings.phase * 0 + PHASE
"""


@pytest.fixture
def in_this_process(monkeypatch):
    def here(work, scenarios, _):
        return ((job, jobs.run_job(job, scenarios[job.scenario])) for job in work)

    monkeypatch.setattr(run, "on_processes", here)


@pytest.fixture
def importable(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield tmp_path
    plugins.CONTROLLERS.pop("mine", None)
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


def swept(folder, text, **options):
    (folder / "s.yaml").write_text(text)
    return trafficgym.sweep(folder / "s.yaml", out=folder / "out", workers=1, quiet=True, **options)


def key(folder, *plugin_files):
    (folder / "s.yaml").write_text(SWEEP.format("mine"))
    return read_sweep(folder / "s.yaml", list(plugin_files))[0].jobs[0].key


def test_a_change_to_any_module_of_trafficgym_changes_the_key(tmp_path):
    package = copy_of_the_package(tmp_path)
    (tmp_path / "s.yaml").write_text(SWEEP.format("cycle"))
    script = f"""
from pathlib import Path
from trafficgym.sweeps.config import read_sweep
print(read_sweep(Path("s.yaml"), [])[0].jobs[0].key)
folders = {{file.parent: file for file in Path({str(package)!r}).rglob("*.py")}}
for file in folders.values():
    file.write_bytes(file.read_bytes() + b"\\nCHANGED = True\\n")
    print(read_sweep(Path("s.yaml"), [])[0].jobs[0].key)
"""
    keys = python(tmp_path, "-c", script).stdout.split()
    assert len(set(keys)) == len(keys) > 10
    assert keys[0] == read_sweep(tmp_path / "s.yaml", [])[0].jobs[0].key  # wherever it lies


@pytest.mark.filterwarnings("ignore:the earlier results differ")
def test_a_change_to_what_a_plugin_imports_runs_the_job_again(importable):
    (importable / "plugin.py").write_text(CONTROLLER.format("from own_helper import PHASE", ""))
    found = []
    for phase in (0, 0, 1):
        (importable / "own_helper.py").write_text(f"PHASE = {phase}")
        found.append(swept(importable, SWEEP.format("mine"), plugins=[importable / "plugin.py"]))
    assert [done.jobs_run for done in found] == [1, 0, 1]
    assert found[0].rows() == found[1].rows() != found[2].rows()


@pytest.mark.parametrize(
    ("at_the_top", "in_the_function"),
    [
        ("from own_package import PHASE", ""),
        ("", "from own_package.inner import PHASE"),
        ("import importlib", "PHASE = importlib.import_module('own_package').PHASE"),
    ],
)
@pytest.mark.parametrize("is_plugin", [True, False])
def test_the_key_follows_imports_however_indirect(
    importable, at_the_top, in_the_function, is_plugin
):
    """A script may also register its controller itself."""
    (importable / "own_package").mkdir()
    (importable / "own_package" / "__init__.py").write_text("from .inner import PHASE")
    (importable / "own_package" / "inner.py").write_text("from own_helper import PHASE")
    (importable / "own_helper.py").write_text("PHASE = 0")
    (file := importable / "own_code.py").write_text(CONTROLLER.format(at_the_top, in_the_function))
    __import__("own_code")
    given = [file] if is_plugin else []
    keys = [key(importable, *given)]
    (importable / "unrelated.py").write_text("PHASE = 2")
    assert key(importable, *given) == keys[0]
    for changed in (importable / "own_helper.py", importable / "own_package" / "inner.py", file):
        changed.write_text(changed.read_text() + "\nCHANGED = True\n")
        keys.append(key(importable, *given))
    assert len(set(keys)) == 4


def test_a_worker_with_another_library_refuses_the_job(tmp_path):
    (tmp_path / "s.yaml").write_text(SWEEP.format("cycle"))
    (part,) = read_sweep(tmp_path / "s.yaml", [])
    (job,) = part.jobs
    assert job.versions.keys() == {"trafficgym", *code.LIBRARIES}
    for module in job.versions:
        other = job._replace(versions=job.versions | {module: "0.1"})
        assert other.key != job.key
        with pytest.raises(ValueError, match=f"another version of {module}"):
            jobs.run_job(other, part.packed)


@pytest.mark.parametrize("text", ["", '{"version": 1, "resu', '{"version": 1, "results": []}'])
def test_a_damaged_result_is_made_again(tmp_path, in_this_process, text):
    first = swept(tmp_path, SWEEP.format("cycle, plan"))
    next(tmp_path.glob("out/jobs/*.json")).write_text(text)
    with pytest.warns(UserWarning, match="the job runs again"):
        again = swept(tmp_path, SWEEP.format("cycle, plan"))
    assert (again.jobs_run, again.rows()) == (1, first.rows())


def test_a_result_always_has_the_weights_that_earned_it(tmp_path, in_this_process):
    text, name = SWEEP.format("") + TRAINING, ("intersection", "ppo #0")
    first = swept(tmp_path, text).runs[name]
    weights = (first / "weights.npz").read_bytes()
    shutil.copy(controller_of("pretrained").run.folder / "weights.npz", first)
    with pytest.warns(UserWarning, match="its weights are gone or have changed"):
        second = swept(tmp_path, text).runs[name]
    assert (second / "weights.npz").read_bytes() == weights != (first / "weights.npz").read_bytes()
    assert swept(tmp_path, text).jobs_run == 0


def test_an_earlier_table_is_kept_unless_the_new_one_holds_it(tmp_path, in_this_process):
    swept(tmp_path, SWEEP.format("cycle"))
    swept(tmp_path, SWEEP.format("cycle, plan"))
    both = (tmp_path / "out" / "results.csv").read_bytes()
    with pytest.warns(UserWarning, match=r"now in .*results-1\.csv"):
        swept(tmp_path, SWEEP.format("plan"))
    assert [path.read_bytes() for path in tmp_path.glob("out/results-*.csv")] == [both]


def test_a_table_that_is_not_a_sweeps_is_not_replaced(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.csv").write_text("mine")
    with pytest.raises(ValueError, match="is not a sweep's"):
        swept(tmp_path, SWEEP.format("cycle"))
    assert (tmp_path / "out" / "results.csv").read_text() == "mine"
