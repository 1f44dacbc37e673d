import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import trafficgym
from trafficgym import ScenarioError, plugins
from trafficgym.learn.config import Config, read_config
from trafficgym.learn.ppo import PPOAgent, PPOSettings
from trafficgym.learn.runs import Run

ROOT = Path(__file__).parents[1]
QUICK = {"steps": 3000, "slots": 16, "validations": 1, "validation_seeds": 1, "quiet": True}
SHORT = trafficgym.load("grid-1x2").until(300)


def weights(folder):
    with np.load(folder / "weights.npz", allow_pickle=False) as arrays:
        return np.concatenate([array.ravel() for array in arrays.values()])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trafficgym.train(
        steps=250_000, validations=3, out=tmp_path_factory.mktemp("run"), quiet=True
    )


def test_a_short_training_beats_cycle_on_unseen_seeds(trained):
    best, cycle = trafficgym.evaluate("intersection", [trained, "cycle"], seeds=3).summary()
    assert best.controller == str(trained)
    assert best.delay.mean < 0.7 * cycle.delay.mean


def test_a_run_holds_its_config_curve_logs_and_best_weights(trained):
    run = Run(trained)
    assert run.config.resolved().settings["gamma"] == 0.95
    assert list(trained.glob("tensorboard/events.*"))
    again = trafficgym.evaluate("intersection", trained, seeds=[1_000_000, 1_000_001]).summary()[0]
    assert again.delay.mean == pytest.approx(min(row["score"] for row in run.curve()))


def test_one_set_of_weights_fits_other_junctions(trained):
    rows = trafficgym.evaluate(
        trafficgym.load("town-3").until(600), [trained, "random"], seeds=2
    ).summary()
    assert [row.controller for row in rows] == [str(trained), "random"]


def test_the_report_shows_the_learning_curve(trained, tmp_path, cli):
    assert (
        cli(
            "evaluate", "intersection", "-c", trained, "--seeds", 1, "--report", tmp_path / "r.html"
        )[0]
        == 0
    )
    assert "<h2>Learning</h2>" in (tmp_path / "r.html").read_text()


def test_a_budget_in_steps_is_repeatable_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second, other = (
        trafficgym.train(scenario=[SHORT, "intersection"], seed=seed, **QUICK) for seed in (0, 0, 1)
    )
    assert len({first, second, other}) == 3
    assert np.array_equal(weights(first), weights(second))
    assert not np.array_equal(weights(first), weights(other))
    with pytest.raises(ValueError, match="is not empty"):
        trafficgym.train(out=first, **QUICK)


def test_loading_a_run_unpickles_nothing(trained, tmp_path):
    class Bomb:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "boom"),)

    (tmp_path / "config.yaml").write_bytes((trained / "config.yaml").read_bytes())
    np.savez(tmp_path / "weights.npz", weight=np.array([Bomb()], object))
    with pytest.raises(ValueError, match="plain arrays"):
        trafficgym.evaluate("intersection", tmp_path)
    assert not (tmp_path / "boom").exists()


def test_a_killed_run_resumes(tmp_path, cli):
    (tmp_path / "c.yaml").write_text(
        "slots: 32\nminutes: 0.5\nvalidations: 30\nvalidation_seeds: 1\n"
    )
    out = tmp_path / "run"
    with subprocess.Popen(
        [sys.executable, ROOT / "train.py", tmp_path / "c.yaml", "--out", out]
    ) as process:
        while not (out / "curve.csv").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    before = Run(out).curve()
    status, table, _ = cli(
        "train", "--resume", "--out", out, "--steps", int(before[-1]["steps"]) + 20_000
    )
    after = Run(out).curve()
    assert status == 0
    assert "advanced-mp" in table
    assert after[: len(before)] == before
    assert after[-1]["steps"] >= before[-1]["steps"] + 20_000
    assert cli("train", "--resume", "--out", out, "--seed", 4)[0] == 2


@pytest.mark.parametrize("name", ["idqn", "presslight", "mplight", "colight"])
def test_each_research_agent_trains_and_needs_its_plugin(name, tmp_path):
    plugins.load_plugin(ROOT / "agents" / f"{name}.py")
    settings = {"buffer": 20_000, "target_period": 20, "minibatch": 64, "learning_rate": 0.003}
    options = QUICK | {"steps": 12_000, "validations": 3, "settings": settings}
    folder = trafficgym.train(
        ROOT / "configs" / f"{name}.yaml", scenario=SHORT, out=tmp_path, **options
    )
    assert trafficgym.evaluate(SHORT, [folder, "random"], seeds=2).summary()[0].controller == str(
        folder
    )
    del plugins.AGENTS[name]
    with pytest.raises(ValueError, match=f"--plugin agents/{name}.py"):
        trafficgym.evaluate(SHORT, folder)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("minuts: 1", "minuts"),
        ("env: {rewrd: queue}", "rewrd"),
        ("settings: {gama: 0.9}", "gama"),
        ("env: {reward: os.system}", "os.system"),
        ("minutes: 1\nsteps: 5", "not both"),
        ("version: 9", "version 9"),
    ],
)
def test_a_wrong_config_is_a_short_error(text, key, tmp_path, cli):
    (tmp_path / "c.yaml").write_text(text)
    status, _, error = cli("train", tmp_path / "c.yaml", "--out", tmp_path / "run")
    assert (status, len(error.splitlines())) == (2, 1)
    assert key in error
    assert not (tmp_path / "run").exists()


def test_the_default_config_is_the_default_and_all_configs_parse():
    assert read_config(ROOT / "configs" / "default.yaml").resolved() == Config().resolved()
    assert all(
        read_config(path).scenarios
        for path in ROOT.glob("configs/*.yaml")
        if "sweep" not in path.name
    )


def test_a_scenario_without_signals_cannot_be_trained(tmp_path):
    with pytest.raises(ScenarioError, match="no signal"):
        trafficgym.train(scenario="ring", out=tmp_path)


def test_the_pretrained_policy_beats_max_pressure_on_a_town_that_it_has_not_seen(cli):
    rows = json.loads(
        cli(
            "evaluate",
            "town-9001",
            "-c",
            "pretrained",
            "-c",
            "max-pressure",
            "--seeds",
            1,
            "--json",
        )[1]
    )
    assert rows[0]["mean_delay"] < rows[1]["mean_delay"]


def test_patience_gives_up_an_old_green_only_for_someone_who_waits():
    env = trafficgym.sb3_vec_env("intersection")
    policy = PPOAgent(PPOSettings(patience=60)).build(env, 0).policy
    policy.scorer.score.data[:] = 0  # all phases tie, so it keeps the first
    rows = torch.zeros(4, *env.observation_space.shape)
    lanes, phases, signal, _ = env.layout.split(rows)
    phases[:, 0, env.layout.phase_features.index("is_target")] = phases[:, :, -1] = 1
    phases[3, 1:, -1] = 0  # no change is allowed
    signal[:, 0] = torch.tensor([2, 0.5, 2, 2])  # minutes
    lanes[:, 0, env.layout.lane_features.index("longest_wait")] = torch.tensor([2, 2, 0.5, 2])
    assert policy.predict(rows.numpy(), deterministic=True)[0].tolist() == [1, 0, 0, 0]
