import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trafficgym
from trafficgym.control import CONTROLLERS

HIGH_STREET = trafficgym.load(Path(__file__).parents[2] / "examples" / "high-street.yaml")
ARTERIAL = trafficgym.load("arterial")
RULES = [name for name in CONTROLLERS if name != "plan"]


def drawn(env, rng):
    masks = env.action_masks()
    return (rng.random(masks.shape) * masks).argmax(-1)


def followed(env, controller, steps=10**9):
    """The observations and rewards of each step, and the last info."""
    seen = []
    for _ in range(steps):
        observations, rewards, _, truncated, info = env.step(env.actions_of(controller))
        seen.append(np.concatenate([observations, rewards[..., None]], -1))
        if truncated.any():
            break
    return np.array(seen), info


def repeats(scenario, controller, **options):
    env = trafficgym.batched_env(scenario, 2, **options)
    env.reset(seed=3)
    followed(env, controller)
    own = trafficgym.evaluate(scenario, controller, seeds=[3, 4], **options).results
    return [env.traffic(e).metrics() for e in range(2)] == [result.metrics for result in own]


def test_each_environment_is_the_pettingzoo_one_with_its_seed():
    env, rng = trafficgym.batched_env(ARTERIAL, 3, duration=200), np.random.default_rng(0)
    zoo = trafficgym.parallel_env(ARTERIAL, shared=True, duration=200)
    observations, info = env.reset(seed=5)
    theirs, infos = zoo.reset(seed=7)
    assert observations.shape == (3, 5, *env.single_observation_space.shape)
    while zoo.agents:
        assert np.array_equal(observations[2], list(theirs.values()))
        assert np.array_equal(info["action_mask"][2], [i["action_mask"] for i in infos.values()])
        assert np.array_equal(env.state()[2], zoo.state()) and "final_obs" not in info
        actions = drawn(env, rng)
        observations, rewards, terminated, truncated, info = env.step(actions)
        theirs, earned, _, _, infos = zoo.step(dict(zip(env.signal_ids, actions[2], strict=True)))
        assert rewards[2] == pytest.approx(list(earned.values()))
    assert truncated.tolist() == [True] * 3 and terminated.tolist() == [False] * 3
    assert np.array_equal(info["final_obs"][2], list(theirs.values()))
    assert np.array_equal(info["final_state"][2], zoo.state())
    assert info["metrics"]["mean_delay"][2] == infos["J1"]["metrics"]["mean_delay"]
    ended, expected = env.traffic(2), zoo.traffic().metrics()
    assert ended.metrics() == expected
    assert np.array_equal(observations[2], list(zoo.reset()[0].values()))
    env.step(drawn(env, rng))
    assert env.traffic(2).time == 5
    for _ in range(2):
        delays = followed(env, "sotl")[1]["metrics"]["mean_delay"]
    assert env.traffic(1).metrics().mean_delay == delays[1] and ended.metrics() == expected


def test_the_adjacency_of_an_arterial_is_a_chain():
    env = trafficgym.batched_env(ARTERIAL)
    assert np.array_equal(env.adjacency, np.eye(5, k=1) + np.eye(5, k=-1))
    some = trafficgym.batched_env(ARTERIAL, signals=[env.signal_ids[i] for i in (3, 0, 1)])
    assert some.adjacency.tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 0]]


def test_environments_end_apart_after_a_reset_of_some():
    env = trafficgym.batched_env(ARTERIAL, 2, duration=100)
    env.reset(seed=0)
    followed(env, "sotl", 5)
    env.reset(seed=[None, 0], options={"reset_mask": [False, True]})
    first = followed(env, "sotl")[1]["metrics"]["mean_delay"]
    second = followed(env, "sotl")[1]["metrics"]["mean_delay"]
    assert np.isnan([first[1], second[0]]).all() and first[0] == second[1]


@pytest.mark.parametrize("controller", RULES)
def test_following_a_controller_repeats_its_result(controller):
    assert repeats(ARTERIAL.scale_demand(1.6), controller, duration=1200)
    assert repeats(HIGH_STREET, controller, duration=900, min_green=0, decision=2)


@settings(max_examples=15)
@given(
    st.sampled_from([*RULES, "max-pressure:60", "cycle:13", "sotl:4000"]),
    st.sampled_from([HIGH_STREET, ARTERIAL, trafficgym.load("intersection").scale_demand(1.5)]),
    st.fixed_dictionaries(
        {},
        optional={
            "decision": st.sampled_from([1, 2.7, 15]),
            "min_green": st.sampled_from([0, 12]),
            "max_green": st.sampled_from([12, 31]),
            "max_red": st.sampled_from([10, 45]),
            "warmup": st.sampled_from([100, 103.5]),
            "dt": st.sampled_from([0.3, 1]),
        },
    ),
)
def test_it_does_so_under_any_rules(controller, scenario, rules):
    assert repeats(scenario, controller, duration=500, **rules)


@pytest.mark.parametrize(
    ("controller", "options"),
    [
        ("sotl@10", {}),
        ("actuated", {"warmup": 103.5, "max_red": 10}),
        ("cycle", {"action": "advance", "max_red": 40}),
        ("max-pressure", {"action": "duration", "durations": (20, 5)}),
        ("cycle:20", {"signals": ["J2", "J4"], "background": "webster"}),
        ("efficient-mp", {"protocol": "colight"}),
        ("max-pressure", {"penetration": 0.4, "sensor_noise": 0.2, "observation": "cells"}),
        ("actuated", {"loops": True, "sensor_delay": 4, "failed_detectors": 0.2, "max_red": 40}),
    ],
)
def test_it_does_so_with_other_actions_and_signals(controller, options):
    assert repeats(ARTERIAL, controller, duration=600, **options)


@pytest.mark.parametrize(
    ("controller", "options", "reason"),
    [
        ("plan", {}, "own programme"),
        ("actuated@1", {}, "decision=1"),
        ("actuated@10", {"max_red": 60}, "decision=10"),
        ("actuated", {"action": "duration", "durations": (10, 20)}, "at most 5 s"),
        ("cycle", {"action": "continuous"}, "fixes a whole green"),
        ("random", {"action": "advance"}, "skips a green at signal"),
        ("pretrained", {}, "unknown controller"),
    ],
)
def test_what_actions_cannot_repeat_is_refused(controller, options, reason):
    env = trafficgym.batched_env("intersection", **options)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=reason):
        followed(env, controller)


def test_asking_changes_neither_the_episode_nor_any_answer():
    def episode(asked):
        env = trafficgym.batched_env(ARTERIAL, 2, duration=600, signals=["J2"], background="cycle")
        env.reset(seed=0)
        seen = []
        for _ in range(150):
            for name in asked:
                advice = env.actions_of(name)
                assert np.take_along_axis(env.action_masks(), advice[..., None], -1).all()
            seen.append(followed(env, "sotl", 1)[0])
        return seen

    assert np.array_equal(episode([]), episode(RULES * 2))


def test_a_controller_that_is_overruled_asks_again():
    env = trafficgym.batched_env("intersection")
    env.reset(seed=0)
    wanted = []
    for _ in range(60):
        wanted.append(env.actions_of("sotl").item() != 0)
        env.step([[0]])
    assert not wanted[0] and all(wanted[20:])


def queue_growth(readings):
    return readings.queue - readings.previous.queue


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"observation": queue_growth, "reward": lambda r: queue_growth(r).sum(1)},
        {
            "observation": "cells",
            "penetration": 0.5,
            "sensor_delay": 7,
            "reward": {"delay": 1, "queue": 2},
        },
    ],
)
def test_a_snapshot_of_one_environment_goes_into_any_other(options):
    env = trafficgym.batched_env(ARTERIAL, 4, duration=600, **options)
    env.reset(seed=0)
    before = followed(env, "sotl", 50)[0][-1, ..., :-1]
    one, everything = env.snapshot(1), env.snapshot()
    future = followed(env, "sotl", 30)[0]
    assert not np.array_equal(future[:, 0], future[:, 1])

    assert np.array_equal(env.restore(everything)[0], before)
    assert np.array_equal(env.restore(one, [0, 2])[0], before[[1, 1, 1, 3]])
    assert np.array_equal(followed(env, "sotl", 30)[0], future[:, [1, 1, 1, 3]])
    followed(env, "sotl")
    later = followed(env, "sotl", 30)[0]
    assert not np.array_equal(later[:, 0], later[:, 1])  # the next episodes are their own

    other = trafficgym.batched_env(ARTERIAL, 1, duration=600, **options)
    other.restore(pickle.loads(pickle.dumps(one)), 0)
    assert np.array_equal(followed(other, "sotl", 30)[0], future[:, [1]])


def test_a_copy_goes_on_alike():
    env = trafficgym.batched_env(ARTERIAL, 2, duration=300, threads=2)
    env.reset(seed=0)
    followed(env, "cycle:13", 20)
    twin = pickle.loads(pickle.dumps(env))
    assert np.array_equal(followed(twin, "cycle:13")[0], followed(env, "cycle:13")[0])


def test_misuse_says_what_was_expected():
    env = trafficgym.batched_env(ARTERIAL, 2)
    for early in (env.state, env.snapshot, lambda: env.actions_of("sotl")):
        with pytest.raises(RuntimeError, match="call reset"):
            early()
    env.reset(seed=0)
    other = trafficgym.batched_env(ARTERIAL, 2, observation="counts")
    for misuse, message in [
        (lambda: env.step(np.zeros(10, int)), r"shape \(2, 5\), not \(10,\)"),
        (lambda: env.step(np.full((2, 5), np.nan)), "whole numbers"),
        (lambda: env.step(np.full((2, 5), 9)), "the action is 9, expected 0 to"),
        (lambda: env.traffic(2), "expected 0 to 1"),
        (lambda: env.restore(env.snapshot(0), -1), "expected 0 to 1"),
        (lambda: env.restore(env.snapshot(), 1), "of all environments"),
        (lambda: other.restore(env.snapshot(0), [0, 1]), "another observation"),
        (lambda: env.reset(seed=[1]), "each of 2"),
        (lambda: trafficgym.batched_env(ARTERIAL, padding=3), r"expected \(lanes, phases\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            misuse()
    assert env.traffic(0).time == 0


def test_a_phase_of_the_padding_keeps_the_green():
    env = trafficgym.batched_env(ARTERIAL, padding=(20, 7))
    assert env.reset(seed=0)[1]["action_mask"].shape == (1, 5, 7) and env.layout.lanes == 20
    with pytest.warns(UserWarning, match="does not have"):
        info = env.step([[6, 0, 0, 0, 0]])[-1]
    assert info["invalid_action"].tolist() == [[True, False, False, False, False]]
