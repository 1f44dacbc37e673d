import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common.buffers import RolloutBuffer

import trafficgym
from trafficgym.learn.choices import ChoiceBuffer
from trafficgym.learn.ppo import PPOAgent, PPOSettings

SPACES = Box(0, 1, (1,)), Discrete(2)


def buffer(kind=ChoiceBuffer, slots=1, gamma=0.5, gae_lambda=1.0):
    return kind(8, *SPACES, device="cpu", gamma=gamma, gae_lambda=gae_lambda, n_envs=slots)


def play(choices, steps):
    """Each step is one slot's value (None if it has no choice), reward and done."""
    for value, reward, done in steps:
        count = int(value is not None)
        zeros = np.zeros(count, int)
        choices.add_choices(zeros, zeros[:, None], zeros, np.full(count, value, float), zeros)
        choices.add_rewards(np.array([reward]), np.array([done], bool))
    choices.end_rollout()
    return choices.returns.tolist()


def test_with_a_choice_at_every_step_it_is_sb3s_estimate():
    values, rewards = np.random.default_rng(0).normal(size=(2, 9, 3)).astype(np.float32)
    ours, theirs = (buffer(kind, 3, 0.9, 0.8) for kind in (ChoiceBuffer, RolloutBuffer))
    zeros = np.zeros(3, int)
    for t in range(9):
        ours.add_choices(np.arange(3), zeros[:, None], zeros, values[t], zeros)
        ours.add_rewards(rewards[t], zeros > 0)
    for t in range(8):
        theirs.add(
            zeros[:, None], zeros, rewards[t], zeros, torch.tensor(values[t]), torch.zeros(3)
        )
    ours.end_rollout()
    theirs.compute_returns_and_advantage(torch.tensor(values[8]), zeros)
    assert ours.returns == pytest.approx(theirs.returns.ravel(), abs=1e-5)


def test_the_rewards_of_forced_steps_go_to_the_choice_even_in_a_later_rollout():
    choices = buffer()
    assert play(choices, [(0.0, 1, 0), (None, 2, 0)]) == []
    assert play(choices, [(None, 4, 0), (16.0, 0, 0)]) == [1 + 2 / 2 + 4 / 4 + 16 / 8]


def test_nothing_passes_from_one_episode_to_the_one_before():
    steps = [(0.0, 1, 0), (4.0, 100, 1), (0.0, 100, 0), (8.0, 0, 0)]
    assert play(buffer(), steps) == [1 + 4 / 2, 100 + 8 / 2]


def test_an_untrained_policy_is_as_good_as_its_prior():
    def delay(controller):
        return trafficgym.evaluate("intersection", controller, seeds=2).summary()[0].delay.mean

    def untrained(prior):
        env = trafficgym.sb3_vec_env("intersection", observation="bands")
        model = PPOAgent(PPOSettings(prior=prior)).build(env, 0)
        return trafficgym.Policy(model, observation="bands", batched=True)

    assert delay(untrained(5.0)) < 1.1 * delay("max-queue:3") < delay(untrained(0.0))


def test_the_prior_gives_up_a_blocked_green_and_serves_a_long_wait():
    env = trafficgym.sb3_vec_env("major-minor", observation="bands")
    policy, names = PPOAgent(PPOSettings()).build(env, 0).policy, env.layout.lane_features
    policy.scorer.score.data[:] = 0
    rows = np.repeat(env.reset(), 3, axis=0)
    lanes, phases, _, serves = env.layout.split(rows)
    phases[..., -1] = 1  # all are allowed, and the first shows
    main, side = (serves[0, phase].argmax() for phase in (0, 1))
    lanes[:, [main, side], names.index("queue")] = 1.0, 0.1
    lanes[:, main, names.index("moving_50")] = 0.1, 0.0, 0.1
    lanes[:, side, names.index("longest_wait")] = 1, 1, 7  # minutes
    assert policy.predict(rows, deterministic=True)[0].tolist() == [0, 1, 1]


def test_a_prior_that_could_have_no_effect_is_refused():
    env = trafficgym.sb3_vec_env("intersection", observation="counts")
    with pytest.raises(ValueError, match="prior needs the observation"):
        PPOAgent(PPOSettings(prior=20)).check(env)
