"""An option means one thing, is never rounded or ignored in silence, and bad values are refused."""

import gymnasium
import numpy as np
import pytest

import trafficgym
from tests.scenes import PLAIN, lit_road, locking_square
from trafficgym import Simulation


def signal_env(**options):
    return gymnasium.make("trafficgym/Signal-v0", **options).unwrapped


@pytest.mark.parametrize(("decision", "dt"), [(1.2, 0.5), (5, 0.4), (2.5, 1), (5, 0.7)])
def test_decisions_come_as_often_as_was_asked(decision, dt):
    env = signal_env(decision=decision, dt=dt)
    env.reset(seed=0)
    for step in range(1, 101):
        env.step(0)
        assert -1e-6 <= env.traffic().time - step * decision < dt


def test_a_cycle_has_its_length_on_average_whenever_it_decides():
    def greens(controller):
        sim, shown = Simulation("intersection", controller), []
        for _ in range(3600):
            sim.run(1)
            shown.append("y" in sim.signals()["C"])
        return np.count_nonzero(np.diff(shown, prepend=0) == 1)

    assert greens("cycle:22") == pytest.approx(3600 / 22, abs=1.5)
    assert greens("cycle:22@1") == pytest.approx(3600 / 22, abs=1.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decision": 0.2}, "cannot decide every 0.2 s"),
        ({"durations": [5, 15]}, 'needs action="duration"'),
        ({"dt": 0.25, "backend": "sumo"}, "steps by 1 s"),
        ({"observation_space": gymnasium.spaces.Box(0, 1, (3,))}, "only for an observation func"),
        ({"background": "plan:30"}, "no such setting"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        signal_env(**options)


def test_an_episode_that_outlasts_its_demand_is_noted():
    scenario = trafficgym.load("intersection").until(600)
    with pytest.warns(trafficgym.ScenarioWarning, match="nobody departs after 600 s"):
        result = trafficgym.evaluate(scenario, "plan", seeds=1, duration=3600)
    assert "Nobody departs after 600 s" in str(result)


@pytest.mark.parametrize("signals", [["J2"], ["J1", "J2"], None])
def test_neighbours_share_a_reward_function_as_they_share_a_built_in_one(signals):
    def rewards(reward):
        options = {"signals": signals, "reward": reward, "neighbour_share": 0.5}
        env = trafficgym.parallel_env("arterial", **options)
        env.reset(seed=0)
        return [list(env.step(dict.fromkeys(env.agents, 0))[1].values()) for _ in range(60)]

    own = rewards(lambda readings: -readings.lane_queue.sum(1) / readings.exists.sum(1))
    np.testing.assert_allclose(own, rewards("queue"), atol=1e-5)
    assert np.min(own) < -1


def test_diff_waiting_time_leaves_out_the_wait_to_enter():
    builder = lit_road([(60, "r"), (20, "G"), (3, "y")], before=60, duration=900)
    scenario = builder.flow(["A-B", "B-C"], 1800, drivers=PLAIN).build()
    env = trafficgym.parallel_env(scenario, reward="diff-waiting-time")
    env.reset(seed=0)
    env.traffic().block_lane("B-C_0", 20, duration=600)
    total = sum(env.step({"B": 0})[1]["B"] for _ in range(121))
    assert env.traffic().metrics().waiting_to_enter > 200
    total += sum(env.step({"B": 0})[1]["B"] for _ in range(40))
    assert total > -0.5  # all who are on the lane now waited for minutes to enter, and not on it


@pytest.mark.parametrize(
    ("id", "envs", "actions"),
    [
        ("Network", 2, np.zeros((5, 2), int)),
        ("Network", 2, np.zeros(10, int)),
        ("Network", None, np.zeros((5, 1), int)),
        ("Signal", 2, np.zeros((1, 2), int)),
        ("Signal", None, [[[1]]]),
    ],
)
def test_actions_of_another_shape_are_refused(id, envs, actions):
    name = f"trafficgym/{id}-v0"
    env = (
        gymnasium.make_vec(name, envs, scenario="arterial")
        if envs
        else gymnasium.make(name, scenario="arterial")
    ).unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="shape") as caught:
        env.step(actions)
    assert f"{env.action_space.shape}, not {np.shape(actions)}" in str(caught.value)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("role", ["observation", "reward"])
def test_a_function_that_gives_no_finite_number_is_named(role, value):
    def mine(readings):
        result = np.where(np.arange(len(readings)) == 2, value, 0.0)
        return result if role == "reward" else result[:, None]

    def play():
        env = trafficgym.parallel_env("arterial", **{role: mine})
        env.reset()
        env.step(dict.fromkeys(env.agents, 0))

    third = trafficgym.load("arterial").network.signals[2].id
    with pytest.raises(ValueError, match=f"{role} function mine gave {value} for signal '{third}'"):
        play()


@pytest.mark.parametrize("options", [{"num_envs": 10**9}, {"num_envs": 2, "threads": 10**9}])
def test_an_absurd_count_is_refused_at_once(options):
    with pytest.raises(ValueError, match="expected 1 to"):
        gymnasium.make_vec("trafficgym/Signal-v0", **options)


def test_the_vector_environment_gives_each_signals_reward():
    env = gymnasium.make_vec("trafficgym/Network-v0", 2, scenario="arterial")
    env.reset(seed=0)
    _, rewards, _, _, info = [env.step(np.zeros((2, 5), int)) for _ in range(20)][-1]
    assert info["signal_rewards"].shape == (2, 5)
    np.testing.assert_allclose(info["signal_rewards"].mean(axis=1), rewards)
    assert rewards.max() < 0


def test_a_shared_parallel_environment_flags_a_phase_that_is_padding():
    env = trafficgym.parallel_env("town-3", shared=True)
    env.reset(seed=0)
    last = env.layout.phases - 1
    with pytest.warns(UserWarning, match="does not have"):
        infos = env.step(dict.fromkeys(env.agents, last))[4]
    flagged = {id for id, info in infos.items() if info.get("invalid_action")}
    assert flagged == {id for id in env.agents if len(env.phases(id)) <= last} != set()


@pytest.mark.parametrize("dt", [0.5, 0.4, 0.7, 0.65])
def test_gridlock_is_declared_after_five_minutes_at_any_step(dt):
    sim = Simulation(locking_square(), dt=dt)
    while not sim.gridlock() and sim.time < 3600:
        sim.run(2)
    assert 300 <= sim.time - sim.gridlock().since <= 325
