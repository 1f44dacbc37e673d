"""A green's duration as a continuous action."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import trafficgym


def greens(choose, **options):
    """The phase and the seconds of each whole green, and the actions that the mask said count."""
    env = gym.make("trafficgym/Signal-v0", action="continuous", duration=600, **options).unwrapped
    _, info = env.reset(seed=0)
    recording, counted, is_over = env.traffic().record(0.5), [], False
    while not is_over:
        action = np.float32([choose()])
        counted += [action[0]] * int(info["action_mask"][0])
        _, _, _, is_over, info = env.step(action)
    states = env.phases(env.signal_ids[0])
    shown = ["".join("rysgG"[c] for c in row) for row in recording.colours[1:]]
    runs = [(state, len(list(frames)) / 2) for state, frames in itertools.groupby(shown)]
    return [
        (states.index(state), length) for state, length in runs[:-1] if state in states
    ], counted


def test_each_green_in_turn_lasts_what_was_chosen_for_it_to_the_step():
    rng = np.random.default_rng(0)
    shown, counted = greens(lambda: rng.uniform(-1, 1), max_green=25)
    count = max(phase for phase, _ in shown) + 1
    assert len(shown) > 20 and [phase for phase, _ in shown] == [
        i % count for i in range(len(shown))
    ]
    seconds = 5 + (np.array(counted[: len(shown)]) + 1) * 10
    assert [length for _, length in shown] == pytest.approx(seconds, abs=0.251)


def test_the_maximum_red_cuts_a_green_short():
    free, cut = (greens(lambda: 1, **rules)[0] for rules in ({}, {"max_red": 30}))
    assert {length for _, length in free} == {60} and len(cut) > 2 * len(free)


@pytest.mark.filterwarnings("ignore:.*Not able to test alternative render modes")
def test_every_interface_takes_them():
    options = {"scenario": "arterial", "action": "continuous"}
    check_env(gym.make("trafficgym/Network-v0", **options).unwrapped, skip_render_check=True)
    agents, batch = trafficgym.parallel_env(**options), trafficgym.batched_env(**options)
    shared, vector = (
        trafficgym.sb3_vec_env(**options),
        gym.make_vec("trafficgym/Signal-v0", 2, **options),
    )
    shared.seed(0)
    shared.reset()
    for env in (agents, batch, vector):
        env.reset(seed=0)
    for _ in range(30):
        actions = {id: agents.action_space(id).sample() for id in agents.agents}
        rows = np.array(list(actions.values()))
        expected = list(agents.step(actions)[1].values())
        assert shared.step(rows)[1] == pytest.approx(expected)
        assert batch.step(rows.T)[1][0] == pytest.approx(expected)
        assert vector.step(vector.action_space.sample())[1].shape == (2,)


@pytest.mark.parametrize(
    ("action", "message"),
    [([20.0], "from -1 to 1"), ([np.nan], "from -1 to 1"), ([0.0, 0.0], r"shape \(1,\)")],
)
def test_a_bad_action_says_what_was_expected(action, message):
    env = gym.make("trafficgym/Signal-v0", action="continuous")
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step(action)
