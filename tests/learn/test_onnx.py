"""ONNX Runtime gives a policy's actions, from the file and its description alone."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import trafficgym
from tests.scenes import SAMPLES
from trafficgym.learn.acting import Actor, torch_threads
from trafficgym.learn.runs import Run
from trafficgym.plugins import load_plugin

runtime = pytest.importorskip("onnxruntime")
ROOT = Path(__file__).parents[2]


def opened(path):
    session = runtime.InferenceSession(path)
    description = json.loads(session.get_modelmeta().custom_metadata_map["trafficgym"])
    return lambda rows: session.run(["actions"], {"observations": rows})[0], description


def test_pretrained_plays_the_same_episodes_in_onnx_runtime(cli, tmp_path):
    names, out = ("major-minor", "arterial"), tmp_path / "p.onnx"
    scenarios = [word for name in names for word in ("--scenario", name)]
    assert cli("export", "pretrained", "--to", "onnx", "--out", out, *scenarios)[0] == 0
    act, description = opened(out)
    policy = trafficgym.Policy(lambda rows, masks: act(rows), **description["env"])
    for name in names:  # a batch of one row, and one of five
        result = trafficgym.evaluate(name, {"onnx": policy, "torch": "pretrained"}, seeds=1)
        assert result.of("onnx")[0].metrics == result.of("torch")[0].metrics
    assert str(ROOT).encode() not in out.read_bytes()

    signal = description["signals"][0]
    assert (description["version"], signal["id"], len(signal["greens"])) == (1, "C", 2)
    assert description["input"]["shape"] == [None, len(signal["labels"])]
    scales = dict(zip(signal["labels"], signal["scales"], strict=True))
    lane = signal["lanes"][0]
    assert (scales[f"{lane}/queue"], scales["age"], scales[f"{lane}/exists"]) == (0.1, 1 / 60, None)


# Sizes that depend on the data; a wrapper; and SB3's own network, with its distribution.
@pytest.mark.parametrize("agent", ["idqn", "colight", "ppo"])
def test_a_trained_agent_gives_the_same_actions(agent, tmp_path):
    if agent != "ppo":
        load_plugin(ROOT / "agents" / f"{agent}.py")
    settings = {"steps": 80, "slots": 2, "validations": 1, "validation_seeds": 1, "end": 200}
    settings["env"] = {"action": "duration", "sensor_range": np.inf} if agent == "ppo" else {}
    folder = trafficgym.train(
        scenario="grid-1x2", agent=agent, out=tmp_path / "run", quiet=True, **settings
    )
    act, description = opened(trafficgym.export_onnx(folder, tmp_path / "p.onnx"))
    assert (description["input"]["wrapper"] is None) == (agent != "colight")
    assert agent != "ppo" or description["env"]["sensor_range"] == np.inf
    run, taken = Run(folder), set()
    actor = Actor(run.config, trafficgym.load("grid-1x2").until(600), 3)
    run.load_weights(actor.model)
    with torch_threads(1):
        for _ in actor.play([5, 6, 7]):
            actions = actor.model.policy.predict(actor.observations, deterministic=True)[0]
            assert np.array_equal(act(actor.observations), actions)
            taken.update(actions.tolist())
    assert len(taken) > 1


def test_a_run_is_not_overwritten_and_wrong_options_are_named(cli, tmp_path):
    run = shutil.copytree(SAMPLES / "0.2.0/run", tmp_path / "run")
    before = (run / "weights.npz").read_bytes()
    with pytest.raises(ValueError, match="would overwrite"):
        trafficgym.export_onnx(run, run / "weights.npz", "intersection")
    assert (run / "weights.npz").read_bytes() == before
    for arguments, cause in (
        (["intersection"], "not a training run"),
        ([run, "--seed", 1], "--seed does not go with --to onnx"),
        ([run, "--end", 100], "need --scenario"),
    ):
        status, _, error = cli("export", *arguments, "--to", "onnx", "--out", tmp_path / "p.onnx")
        assert status == 2 and cause in error
    assert not (tmp_path / "p.onnx").exists()
