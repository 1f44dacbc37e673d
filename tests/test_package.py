import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from trafficgym import __version__

ROOT = Path(__file__).parents[1]
# A small entry, whose helper is in another file than the constant that it uses.
PROBE = """
import trafficgym.jit.compile
trafficgym.jit.compile.LARGE = 0
from trafficgym.core.signals.timing import update_signals
from trafficgym.core.signals.state import SignalState, Signals
signals = Signals(states=SignalState.zeros(0))
update_signals(signals)
print(signals.due)
"""


def python(folder, *arguments, **environment):
    """Runs in a folder, with the package that is in it."""
    env = {
        key: value
        for key, value in os.environ.items()
        if key not in ("SUMO_HOME", "NUMBA_CACHE_DIR")
    }
    env |= {"PYTHONPATH": str(folder), **environment}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def copy_of_the_package(folder):
    shutil.copytree(
        ROOT / "trafficgym", folder / "trafficgym", ignore=shutil.ignore_patterns("__pycache__")
    )
    return folder / "trafficgym"


def test_the_cache_is_used_until_any_source_changes(tmp_path):
    model = copy_of_the_package(tmp_path) / "core" / "model.py"
    cold, warm = python(tmp_path, "-c", PROBE), python(tmp_path, "-c", PROBE)
    assert ("compiling" in cold.stderr, "compiling" in warm.stderr) == (True, False)
    assert int(warm.stdout) == 2**31 - 1
    model.write_text(model.read_text().replace("2**31 - 1", "2**30"))
    assert int(python(tmp_path, "-c", PROBE).stdout) == 2**30


def test_it_works_where_nothing_can_be_written(tmp_path):
    for folder in [path.parent for path in copy_of_the_package(tmp_path).rglob("__init__.py")]:
        (folder / "__pycache__").touch()  # a file in the way stops even root
    (tmp_path / "home").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    assert int(python(tmp_path, "-c", PROBE, **homes).stdout) == 2**31 - 1
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_wheel_trains_evaluates_and_renders_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0] for name in wheel.namelist()} == {
            "trafficgym",
            f"trafficgym-{__version__}.dist-info",
        }
        wheel.extractall(site)
    script = """
import sys
sys.modules.update(dict.fromkeys(["sumo", "libsumo", "sumolib", "traci", "pyarrow"]))  # no extras
import trafficgym
from trafficgym.cli import app
from trafficgym.scenario.builtin import GENERATORS
assert "site" in trafficgym.__file__
for name in GENERATORS:
    assert trafficgym.evaluate(name, "plan", seeds=1, duration=300).results[0].metrics.running
for command in ("train --steps 20000 --out run", "render crossroads --seconds 30", "check on-ramp"):
    app(command.split(), standalone_mode=False)
print("RESULT")
app("evaluate intersection -c run -c pretrained --seeds 1 --json".split(), standalone_mode=False)
"""
    printed = python(site, "-c", script, PATH="").stdout
    assert [row["controller"] for row in json.loads(printed.partition("RESULT")[2])] == [
        "run",
        "pretrained",
    ]
    assert (site / "replay.html").is_file()
