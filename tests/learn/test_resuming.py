"""A resumed run is the same experiment, and loses nothing."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import trafficgym
from tests.scenes import SAMPLES
from trafficgym.learn import session
from trafficgym.learn.config import Config
from trafficgym.learn.runs import Run

ROOT = Path(__file__).parents[2]
QUICK = {"steps": 1100, "slots": 16, "validations": 1, "validation_seeds": 1, "quiet": True}


@pytest.fixture
def run(tmp_path):
    """Trained on `intersection` for 300,288 steps."""
    return shutil.copytree(SAMPLES / "0.2.0" / "run", tmp_path / "run")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def resumed(folder, config=None, **keys):
    return Run(trafficgym.train(config, out=folder, resume=True, quiet=True, **keys))


def refused(folder, message, config=None, **keys):
    before = contents(folder)
    with pytest.raises(ValueError, match=message):
        resumed(folder, config, **keys)
    assert contents(folder) == before


def delay(folder):
    return trafficgym.evaluate("intersection", [folder], seeds=1).rows()[0]["mean_delay"]


def test_a_killed_run_resumes(tmp_path, cli):
    config, out = tmp_path / "c.yaml", tmp_path / "run"
    config.write_text("slots: 32\nsteps: 100000000\nvalidations: 10000\nvalidation_seeds: 1\n")
    with subprocess.Popen([sys.executable, ROOT / "train.py", config, "--out", out]) as process:
        while not (out / "curve.csv").exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    before = Run(out).curve()
    config.write_text(f"steps: {before[-1]['steps'] + 15_000}")  # a checkpoint may be one ahead
    status, table, _ = cli("train", config, "--resume", "--out", out)
    after = Run(out).curve()
    assert status == 0
    assert "advanced-mp" in table
    assert after[: len(before)] == before
    assert after[-1]["steps"] >= before[-1]["steps"] + 15_000


@pytest.mark.filterwarnings("ignore:.*is missing, so training goes on from weights.npz")
@pytest.mark.parametrize("lost", ["checkpoint.npz", "weights.npz", "curve.csv"])
def test_a_run_that_has_lost_a_file_goes_on_from_the_others(run, lost):
    before = Run(run).curve()
    (run / lost).unlink()
    assert resumed(run, steps=315_000).curve()[:-1] == before
    assert delay(run) < 30


def test_weights_alone_are_gone_on_from(run):
    (run / "checkpoint.npz").unlink()
    (run / "curve.csv").unlink()
    with pytest.warns(UserWarning, match="goes on from weights.npz"):
        assert resumed(run, steps=13_000).curve()[-1]["score"] < 40
    assert delay(run) < 30


def test_a_curve_alone_is_not_replaced(run):
    (run / "checkpoint.npz").unlink()
    (run / "weights.npz").unlink()
    refused(run, "has lost both", steps=400_000)


@pytest.mark.parametrize("name", ["checkpoint.npz", "weights.npz", "config.yaml"])
@pytest.mark.parametrize("size", [0, 100])
def test_a_file_that_is_cut_short_is_named_and_nothing_is_replaced(run, name, size):
    (run / name).write_bytes((run / name).read_bytes()[:size])
    refused(run, name, steps=400_000)


def test_a_budget_that_is_already_spent_is_refused(run):
    refused(run, "already trained for 300,288 steps", steps=2000)
    refused(run, "already trained", minutes=0.1)


def test_worse_training_never_replaces_the_kept_weights(run):
    """This run's curve has delays and no returns, so the kept weights must be played again."""
    with np.load(run / "checkpoint.npz") as saved:
        arrays = dict(saved)
    np.savez(
        run / "checkpoint.npz", **arrays | {"policy/scorer.score": -arrays["policy/scorer.score"]}
    )
    weights = (run / "weights.npz").read_bytes()
    assert resumed(run, steps=315_000).curve()[-1]["score"] > 100
    assert (run / "weights.npz").read_bytes() == weights


def test_better_training_replaces_weights_that_were_kept_by_delay(run):
    with np.load(run / "weights.npz") as saved:
        arrays = dict(saved)
    np.savez(run / "weights.npz", **arrays | {"scorer.score": -arrays["scorer.score"]})
    assert delay(run) > 100
    resumed(run, steps=315_000)
    assert delay(run) < 30


def test_diverged_weights_are_not_saved(run, monkeypatch):
    def diverge(callback):
        callback.model.policy.scorer.score.data[:] = np.nan

    monkeypatch.setattr(session.Session, "_on_training_end", diverge)
    before = contents(run)
    with pytest.raises(ValueError, match="diverged"):
        resumed(run, steps=301_000)
    assert all(contents(run)[name] == before[name] for name in ("weights.npz", "checkpoint.npz"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scenario: arterial", "cannot change its scenario"),
        ("scenario: [intersection, arterial]", "cannot change its scenario"),
        ("env: {reward: queue}", "cannot change its env.reward"),
        ("settings: {gamma: 0.5}", "cannot change its settings.gamma"),
        ("seed: 4", "cannot change its seed"),
        ("stpes: 4", "stpes"),
    ],
)
def test_a_config_cannot_change_the_experiment(run, tmp_path, text, message):
    (tmp_path / "new.yaml").write_text(f"steps: 400000\n{text}")
    refused(run, message, tmp_path / "new.yaml")


def test_nor_can_keywords_or_a_config_object(run):
    refused(run, "cannot change its seed", seed=4)
    refused(run, "cannot change its env.protocol", protocol="resco")
    refused(run, "cannot change its slots", Config(slots=8, steps=400_000))


def test_a_config_gives_the_new_budget(run, tmp_path):
    text = (run / "config.yaml").read_text().replace("300000", "315000")
    (tmp_path / "new.yaml").write_text(text.replace("threads: null", "threads: 1"))
    longer = resumed(run, tmp_path / "new.yaml")
    assert longer.config.steps == 315_000 <= longer.curve()[-1]["steps"]


def test_a_scenario_object_is_asked_for_again(tmp_path):
    whole = trafficgym.load("intersection")
    trafficgym.train(scenario=whole.scale_demand(0.3), out=tmp_path, **QUICK)
    refused(tmp_path, "give the same again", steps=2200)
    for other in ("intersection", whole, whole.scale_demand(0.4)):
        refused(tmp_path, "cannot change its scenario", steps=2200, scenario=other)
    assert len(resumed(tmp_path, steps=2200, scenario=whole.scale_demand(0.3)).curve()) == 2
    refused(tmp_path, "give the same again", steps=3300)


def test_an_unchanged_built_in_object_is_not_asked_for(tmp_path):
    trafficgym.train(scenario=trafficgym.load("intersection"), out=tmp_path, **QUICK)
    assert len(resumed(tmp_path, steps=2200).curve()) == 2


def test_a_scenario_file_may_move_but_not_change(tmp_path):
    file, out = Path(shutil.copy(ROOT / "examples" / "t-junction.yaml", tmp_path)), tmp_path / "run"
    trafficgym.train(scenario=file, out=out, **QUICK)
    text = file.read_text()
    file.write_text(text.replace("700", "70"))
    refused(out, "cannot change its scenario", steps=2200)
    file.unlink()
    refused(out, "give the same again", steps=2200)
    (moved := tmp_path / "moved" / file.name).parent.mkdir()
    moved.write_text(text)
    assert resumed(out, steps=2200, scenario=moved).config.scenarios == [str(moved.resolve())]
    moved.rename(file)
    config = out / "config.yaml"
    config.write_text(config.read_text().replace(str(moved.resolve()), f"../{file.name}"))
    assert len(resumed(out, steps=3300).curve()) == 3


def test_an_older_run_is_given_the_scenario_that_it_cannot_find(run):
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("- intersection", "- corridor"))
    refused(run, "trained on corridor.*give the same again", steps=315_000)
    assert len(resumed(run, steps=315_000, scenario="intersection").curve()) == 11


def test_a_run_from_a_gpu_resumes_without_one(run):
    config = run / "config.yaml"
    config.write_text(config.read_text() + "device: cuda:99\n")
    with pytest.warns(UserWarning, match="trained elsewhere"):
        assert resumed(run, steps=315_000).config.device == "cpu"


def test_a_run_keeps_its_demand_files_and_its_window(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.rou.xml").write_text(
        '<routes><flow id="f" period="9" from="WA" to="BE"/>'
        '<vehicle id="bad" depart="0"><route edges="WA BE"/></vehicle></routes>'
    )
    loading = {"demand_files": "own.rou.xml", "skip_bad_trips": True, "begin": 300, "end": 600}
    with pytest.warns(trafficgym.ScenarioWarning, match="skipped"):
        trafficgym.train(scenario=SAMPLES / "twin.net.xml", out="run", **QUICK, **loading)
    monkeypatch.chdir(ROOT)
    with pytest.warns(trafficgym.ScenarioWarning, match="skipped"):
        config = resumed(tmp_path / "run", steps=20_000).config
    with pytest.warns(trafficgym.ScenarioWarning, match="skipped"):
        scenario = config.load(config.scenarios[0])
    assert (scenario.begin, scenario.duration, scenario.skipped_trips) == (300, 300, ("bad",))
    refused(tmp_path / "run", "cannot change its end", end=900)
