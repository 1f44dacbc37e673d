"""Rewards as sums, as vectors and by signal."""

import gymnasium as gym
import numpy as np
import pytest
import yaml

import trafficgym


def fewest(readings):
    return -readings.vehicles.sum(axis=1)


def rewards(reward, **options):
    """Steps by environments by agents, over the end of an episode. The side streets starve."""
    env = trafficgym.batched_env("arterial", 2, reward=reward, duration=200, **options)
    env.reset(seed=0)
    return np.array([env.step(np.zeros((2, env.num_agents)))[1] for _ in range(50)])


@pytest.mark.parametrize("options", [{}, {"neighbour_share": 0.3, "signals": ["J1", "J2"]}])
def test_a_mix_is_made_of_the_rewards_alone(options):
    waiting, queue, own = (rewards(each, **options) for each in ("waiting", "queue", fewest))
    total = rewards({"waiting": 2, "queue": 0.5, fewest: -1}, **options)
    assert total == pytest.approx(2 * waiting + 0.5 * queue - own, rel=1e-4, abs=1e-4)
    vector = rewards(["waiting", fewest, {"queue": 3}], **options)
    assert vector == pytest.approx(np.stack([waiting, own, 3 * queue], axis=-1), rel=1e-4)


def test_a_given_penalty_counts_once_in_a_sum():
    total = rewards({"queue": 1, "throughput": 1}, starvation=2)
    assert total == pytest.approx(rewards("queue", starvation=2) + rewards("throughput"), abs=1e-4)


def test_each_signal_has_its_own_reward_and_the_rest_the_usual():
    mixed = rewards({"J0": "queue", "J1": {fewest: 2}})
    assert mixed[..., 0] == pytest.approx(rewards("queue")[..., 0])
    assert mixed[..., 1] == pytest.approx(2 * rewards(fewest)[..., 1])
    assert mixed[..., 2:] == pytest.approx(rewards("waiting")[..., 2:])


def test_a_vector_is_as_mo_gymnasium_has_it_in_every_interface():
    options = {"scenario": "arterial", "reward": ["waiting", "queue"]}
    expected = rewards(options["reward"])[29, 0]
    count = len(expected)
    network = gym.make("trafficgym/Network-v0", disable_env_checker=True, **options)
    batch = gym.make_vec("trafficgym/Network-v0", 3, **options)
    agents = trafficgym.parallel_env(**options)
    for env in (network, batch, agents):
        env.reset(seed=0)
    for _ in range(30):
        _, mean, _, _, info = network.step([0] * count)
        means = batch.step(np.zeros((3, count), int))[1]
        by_agent = agents.step(dict.fromkeys(agents.agents, 0))[1]
    assert network.unwrapped.reward_dim == 2 and network.unwrapped.reward_space.contains(mean)
    assert mean == pytest.approx(expected.mean(axis=0)) and expected.any()
    assert info["signal_rewards"] == pytest.approx(expected)
    assert means.shape == (3, 2) and means[0] == pytest.approx(mean)
    assert by_agent["J1"] == pytest.approx(expected[1])
    assert agents.reward_space("J2").contains(by_agent["J2"])
    assert not hasattr(gym.make("trafficgym/Signal-v0").unwrapped, "reward_space")


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        ({"wait": 1}, "unknown reward 'wait'"),
        ({}, "unknown reward {}"),
        ([], r"unknown reward \[\]"),
        ({"waiting": float("nan")}, "expected a finite number"),
        ({"waiting": 1, "queue": "2"}, "expected a finite number"),
        ({"J9": "queue"}, "the key 'J9', expected .* J1, J2"),
        ({"J1": ["queue", "delay"], "J2": "queue"}, "all vectors of one length"),
        ({"J1": ["queue", "delay"]}, "no vector for 'J0'"),
        (["queue", "delay"], "SB3 learns from one number"),
    ],
)
def test_a_bad_reward_says_what_was_expected(reward, message):
    with pytest.raises(ValueError, match=message):
        trafficgym.sb3_vec_env("arterial", reward=reward)


@pytest.mark.parametrize("other", [{"waiting": 2}, {"waiting": 1}, ["waiting"]])
def test_a_snapshot_with_another_mix_is_refused(other):
    saved = trafficgym.parallel_env(reward=other).snapshot()
    with pytest.raises(ValueError, match=r"another .*reward"):
        trafficgym.parallel_env().restore(saved)


def test_the_function_that_is_wrong_is_named():
    def broken(readings):
        return np.full(len(readings), np.nan)

    with pytest.raises(ValueError, match="function broken gave nan for signal 'J0'"):
        rewards({fewest: 1, broken: 1})


def test_a_config_gives_weights_and_sensors_and_a_run_keeps_them(tmp_path):
    env = {
        "observation": "cells",
        "action": "continuous",
        "penetration": 0.5,
        "failed_detectors": ["J1-J2_0"],
        "warmup": 30,
        "duration": 60,
        "reward": {"J1": {"co2": 1, "stops": 0.5}, "J2": "queue"},
    }
    config = {"scenario": "arterial", "end": 120, "steps": 400, "slots": 5, "validations": 1}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config | {"env": env}))
    run = trafficgym.train(tmp_path / "c.yaml", out=tmp_path / "run", quiet=True)
    assert env.items() <= yaml.safe_load((run / "config.yaml").read_text())["env"].items()
    result = trafficgym.evaluate("arterial", [run, "sotl"], seeds=1, duration=60)
    assert "Everybody has penetration=0.5." in result.caption
