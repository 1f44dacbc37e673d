import multiprocessing
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
import supersuit
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test, state_test
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker

import trafficgym
from tests.scenes import PLAIN, THROUGH, cross
from trafficgym import ScenarioError, Simulation, load

IDS = ["trafficgym/Signal-v0", "trafficgym/Network-v0"]
MIXED = load("town-3").until(200)  # its junctions have unlike numbers of lanes and phases


def rollout(env, seed=0, steps=40):
    found = [env.reset(seed=seed)[0].tolist()]
    env.action_space.seed(0)
    for _ in range(steps):
        observation, reward, *_ = env.step(env.action_space.sample())
        found.append((observation.tolist(), reward))
    return found


@pytest.mark.parametrize("id", IDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"action": "advance", "observation": "sumo-rl"},
        {
            "action": "duration",
            "observation": "bands+exits+pressure+neighbours",
            "sensor_noise": 0.2,
            "demand": (0.5, 2),
            "drivers": True,
        },
    ],
)
def test_the_checkers_of_gymnasium_and_sb3_pass(id, options):
    env = gymnasium.make(id, scenario=MIXED, **options).unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
        env_checker.check_env(env)
    twin = pickle.loads(pickle.dumps(env))
    action = env.action_space.sample()
    assert np.array_equal(env.step(action)[0], twin.step(action)[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shared", [False, True])
def test_the_checkers_of_pettingzoo_pass(shared):
    parallel, aec = (
        lambda make=make: make(MIXED, shared=shared)
        for make in (trafficgym.parallel_env, trafficgym.aec_env)
    )
    parallel_api_test(parallel(), 100)
    parallel_seed_test(parallel)
    api_test(aec(), 100)
    seed_test(aec)
    state_test(aec(), parallel())
    assert (len({space.n for space in parallel().action_spaces.values()}) == 1) == shared


def test_all_kinds_of_environment_are_views_of_one():
    options = {"scenario": MIXED}
    single, zoo = gymnasium.make(IDS[1], **options), trafficgym.parallel_env(**options)
    vector, sb3 = (
        gymnasium.make_vec(IDS[1], 3, threads=2, **options),
        trafficgym.sb3_vec_env(num_envs=2, **options),
    )
    single.reset(seed=7), zoo.reset(seed=7), vector.reset(seed=5), sb3.seed(6), sb3.reset()
    for _ in range(40):
        action = single.action_space.sample()
        observation, reward, terminated, truncated, info = single.step(action)
        batch, rewards, _, truncations, infos = vector.step(np.tile(action, (3, 1)))
        by_agent, own_rewards, _, _, own_infos = zoo.step(
            dict(zip(zoo.agents, action, strict=True))
        )
        _, slot_rewards, dones, slot_infos = sb3.step(np.tile(action, 2))
        assert (
            observation.tolist()
            == batch[2].tolist()
            == np.concatenate(list(by_agent.values())).tolist()
            == zoo.state().tolist()
        )
        assert reward == pytest.approx(rewards[2]) == np.mean(list(own_rewards.values()))
        assert slot_rewards[len(action) :] == pytest.approx(list(own_rewards.values()))
    assert (terminated, truncated, truncations.all(), dones.all()) == (False, True, True, True)
    assert (
        info["metrics"] == own_infos[zoo.possible_agents[0]]["metrics"] == slot_infos[-1]["metrics"]
    )
    assert info["metrics"] == {name: infos["metrics"][name][2] for name in info["metrics"]}
    assert slot_infos[-1]["TimeLimit.truncated"]
    assert slot_infos[-1]["terminal_observation"].shape == sb3.observation_space.shape


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_native_batch_matches_gymnasiums_own_across_episodes(mode):
    options = {"scenario": "intersection", "duration": 30}
    native = gymnasium.make_vec(IDS[0], 3, autoreset_mode=mode, **options)
    stock = gymnasium.make_vec(IDS[0], 3, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert np.array_equal(native.reset(seed=1)[0], stock.reset(seed=1)[0])
    for _ in range(25):
        actions = native.action_space.sample()
        mine, theirs = native.step(actions), stock.step(actions)
        assert all(np.array_equal(a, b) for a, b in zip(mine[:4], theirs[:4], strict=True))
        assert np.array_equal(mine[4]["action_mask"], theirs[4]["action_mask"])
        if "final_obs" in theirs[4]:
            assert np.array_equal(np.stack(mine[4]["final_obs"]), np.stack(theirs[4]["final_obs"]))


def test_vector_wrappers_and_partial_resets_work():
    def last_infos(wrapper):  # one at a time: before Gymnasium 1.2.2 they fail on each other
        envs = wrapper(gymnasium.make_vec(IDS[1], 2, duration=20))
        envs.reset(seed=0)
        return [envs.step(envs.action_space.sample()) for _ in range(4)][-1][-1]

    assert last_infos(RecordEpisodeStatistics)["episode"]["l"].tolist() == [4, 4]
    assert [info["metrics"]["due"] > 0 for info in last_infos(DictInfoToList)] == [True, True]
    envs = gymnasium.make_vec(IDS[0], 2, autoreset_mode="Disabled")
    envs.reset(seed=0)
    envs.step([0, 0])
    envs.reset(options={"reset_mask": np.array([False, True])})
    assert [envs.traffic(e).time for e in (0, 1)] == [5, 0]


def test_an_episode_equals_the_simulation_with_its_seed_and_an_unseeded_one_is_new():
    env, sim = gymnasium.make(IDS[0], duration=300), Simulation(seed=1, controller="cycle")
    sim.run(300)

    def episode(**seed):
        env.reset(**seed)
        return [env.step(step // 6 % 4) for step in range(60)][-1][-1]["metrics"]

    first = [episode(seed=1), episode(), episode()]
    assert first == [episode(seed=1), episode(), episode()]
    assert first[0] == sim.metrics().as_dict() != first[1] != first[2]


def test_ppo_with_one_seed_learns_the_same_weights():
    def weights():
        model = PPO(
            "MlpPolicy",
            trafficgym.sb3_vec_env("grid-1x2", 4, duration=100),
            n_steps=32,
            n_epochs=1,
            seed=0,
        )
        return model.learn(512).policy.parameters_to_vector()

    assert np.array_equal(weights(), weights())


def test_the_reward_is_the_waiting_plus_a_penalty_that_keeps_growing():
    scenario = (
        cross("signal", arm=500, green=30)
        .flow(THROUGH["N"], 1800, drivers=PLAIN, arrivals="even")
        .build()
    )
    env = gymnasium.make(IDS[0], scenario=scenario, duration=900, sensor_range=30.0)
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(180)]
    metrics, penalties = (
        steps[-1][-1]["metrics"],
        np.array([info["starvation"] for *_, info in steps]),
    )
    assert all(reward == info["waiting"] + info["starvation"] for _, reward, _, _, info in steps)
    assert -5 * 4 * sum(info["waiting"] for *_, info in steps) == pytest.approx(
        metrics["mean_waiting_time"] * metrics["due"], rel=1e-5
    )
    assert penalties[-1] == pytest.approx(-(metrics["longest_wait"] - 60) / 60)
    assert penalties[:19].max() == penalties[:19].min() == 0
    assert all(observation in env.observation_space for observation, *_ in steps)
    assert steps[-1][0][env.unwrapped.observation_labels.index("N-C_0/queue")] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("queue", -0.75),
        ("pressure", -2.25),
        ("delay", -0.75),
        ("throughput", 0),
        ("diff-waiting-time", -0.15),
    ],
)
def test_other_rewards_with_three_cars_at_red(reward, expected):
    env = gymnasium.make(IDS[0], scenario=three_cars(), reward=reward)
    env.reset(seed=0)
    assert [env.step(0)[1] for _ in range(9)][-1] == pytest.approx(expected, abs=1e-4)


def three_cars():
    return cross("signal").flow(THROUGH["N"], 1800, arrivals="even", count=3, drivers=PLAIN).build()


def test_only_the_entries_labelled_with_a_lane_change_with_it():
    env = gymnasium.make(IDS[0], scenario=three_cars())
    env.reset(seed=0)
    observation = [env.step(0)[0] for _ in range(8)][-1]
    values = {
        label: value
        for label, value in zip(env.unwrapped.observation_labels, observation, strict=True)
        if value
    }
    assert values.keys() == {
        "N-C_0/queue",
        "N-C_0/longest_wait",
        "phase 0/is_target",
        "age",
        "may_change",
    }
    assert (values["N-C_0/queue"], values["age"]) == pytest.approx((0.3, 40 / 60))


def test_sensors_reach_across_short_road_pieces():
    builder = (
        trafficgym.Builder()
        .junction("A", -300, 0)
        .junction("B", -14, 0)
        .junction("C", 0, 0, control="signal")
    )
    builder.junction("E", 200, 0).junction("N", 0, 200).road("N", "C").road("A", "B").road(
        "B", "C"
    ).road("C", "E")
    env = gymnasium.make(
        IDS[0], scenario=builder.flow(["A-B", "C-E"], 1800, count=8, drivers=PLAIN).build()
    )
    env.reset(seed=0)
    observation = [env.step(0)[0] for _ in range(20)][-1]
    assert env.unwrapped.scenario.network.lanes["B-C_0"].length < 5
    assert observation[env.unwrapped.observation_labels.index("B-C_0/queue")] == pytest.approx(0.8)


def test_neighbours_share_rewards_and_appear_in_the_graph():
    own, mixed = (trafficgym.parallel_env("grid-1x3", neighbour_share=share) for share in (0, 0.4))
    assert own.signal_graph == {"J1_1": ("J2_1",), "J2_1": ("J1_1", "J3_1"), "J3_1": ("J2_1",)}
    own.reset(seed=0), mixed.reset(seed=0)
    plain, shared = (
        [env.step(dict.fromkeys(env.agents, 0))[1] for _ in range(30)][-1] for env in (own, mixed)
    )
    assert shared["J2_1"] == pytest.approx(
        0.6 * plain["J2_1"] + 0.2 * (plain["J1_1"] + plain["J3_1"])
    )
    assert trafficgym.parallel_env("grid-1x3", signals=["J3_1"]).possible_agents == ["J3_1"]


def test_a_chosen_duration_holds_the_phase():
    env = gymnasium.make(IDS[0], action="duration", durations=(5, 20))
    env.reset(seed=0)
    env.step(0)
    free = [bool(env.step(action)[-1]["action_mask"].all()) for action in (3, 3, 3, 3, 3)]
    assert free == [False, False, False, False, True]


def queues(readings):
    return readings.queue.sum(1, keepdims=True)


def growth(readings):
    return (readings.previous.queue - readings.queue).sum(1)


def test_a_users_observation_and_reward_reach_every_kind_of_environment():
    options = {"scenario": three_cars(), "observation": queues, "reward": growth}
    for env in (gymnasium.make(id, **options) for id in IDS):
        env.reset(seed=0)
        steps = [env.step(env.action_space.sample() * 0) for _ in range(9)]
        assert (env.observation_space.shape, steps[-1][0], sum(step[1] for step in steps)) == (
            (1,),
            [3],
            -3,
        )
    vector, zoo, sb3 = (
        gymnasium.make_vec(IDS[0], 2, **options),
        trafficgym.parallel_env(**options),
        trafficgym.sb3_vec_env(num_envs=2, **options),
    )
    vector.reset(seed=0), zoo.reset(seed=0), sb3.reset()
    for env in (vector, sb3):
        steps = [env.step(np.zeros(2, int)) for _ in range(9)]
        assert (steps[-1][0].tolist(), sum(step[1] for step in steps).tolist()) == (
            [[3], [3]],
            [-3, -3],
        )
    assert sum(zoo.step({"C": 0})[1]["C"] for _ in range(9)) == -3
    assert zoo.observation_space("C").shape == (1,)


@pytest.mark.parametrize("action", [99, -1, 1.7, float("nan"), 2**70, "1", None, [0, 1]])
def test_a_bad_action_raises_and_leaves_the_state_alone(action):
    env, clean = gymnasium.make(IDS[0]).unwrapped, gymnasium.make(IDS[0])
    for each in (env, clean):
        each.reset(seed=0)
        each.step(0)
    with pytest.raises(ValueError, match="action"):
        env.step(action)
    assert np.array_equal(env.step(1)[0], clean.step(1)[0])


def test_an_unknown_or_missing_agent_raises():
    env = trafficgym.parallel_env("grid-1x2")
    env.reset(seed=0)
    for actions, cause in (
        ({"J1_1": 0, "J2_1": 0, "X": 0}, "unknown agent 'X'"),
        ({"J1_1": 0}, "no action for J2_1"),
        ({"J1_1": 1, "J2_1": 9}, "'J2_1'"),
    ):
        with pytest.raises(ValueError, match=cause):
            env.step(actions)
    assert env.traffic().time == 0


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"scenario": "ring"}, ScenarioError),
        ({"signal": "X"}, ScenarioError),
        ({"reward": "x"}, ValueError),
        ({"observation": "x"}, ValueError),
        ({"protocol": "x"}, ValueError),
        ({"min_gren": 3}, TypeError),
        ({"decision": -1.0}, ValueError),
        ({"backend": "x"}, ValueError),
    ],
)
def test_bad_options_are_refused(options, error):
    with pytest.raises(error):
        gymnasium.make(IDS[0], **options)


def test_the_shared_layout_is_aligned_and_padding_is_never_phase_0():
    env = trafficgym.sb3_vec_env(MIXED)
    lanes, phases, _, serves = env.layout.split(env.reset())
    greens = np.array([len(env.phases(id)) for id in env.signal_ids])
    assert ((serves.sum(2) > 0).sum(1) == greens).all()
    assert not (serves.sum(1) * (1 - lanes[..., -1])).any()
    for action in (1, 1, 1):
        env.step(np.full(env.num_envs, action))
    assert (np.stack(env.env_method("action_masks")).sum(1) == greens).all()
    with pytest.warns(UserWarning, match="keeps its phase"):
        observations, _, _, infos = env.step(np.full(env.num_envs, greens.max() - 1))
    phases = env.layout.split(observations)[1]
    assert (
        phases[..., 0].argmax(1).tolist() == np.where(greens < greens.max(), 1, greens - 1).tolist()
    )
    assert ["invalid_action" in info for info in infos] == (greens < greens.max()).tolist()


def test_supersuit_takes_the_shared_pettingzoo_environment():
    envs = supersuit.concat_vec_envs_v1(
        supersuit.pettingzoo_env_to_vec_env_v1(trafficgym.parallel_env(MIXED, shared=True)),
        2,
        base_class="stable_baselines3",
    )
    envs.reset()
    infos = [envs.step(np.zeros(envs.num_envs, int)) for _ in range(40)][-1][-1]
    assert all(info["TimeLimit.truncated"] and info["metrics"]["due"] > 0 for info in infos)


def test_a_snapshot_of_an_environment_restores_its_rewards_too():
    env = gymnasium.make(IDS[1], scenario=MIXED).unwrapped
    rollout(env, steps=10)
    saved, action = env.snapshot(), env.action_space.sample()
    first = [env.step(action)[1] for _ in range(10)]
    env.restore(saved)
    assert [env.step(action)[1] for _ in range(10)] == first


def test_environments_stepped_in_turn_do_not_disturb_each_other():
    solo = rollout(gymnasium.make(IDS[0]))
    env, other = gymnasium.make(IDS[0]), gymnasium.make(IDS[0])
    found = [env.reset(seed=0)[0].tolist()]
    other.reset(seed=1), env.action_space.seed(0)
    for step in range(40):
        other.step(1) if step < 20 else other.close()
        observation, reward, *_ = env.step(env.action_space.sample())
        found.append((observation.tolist(), reward))
    assert found == solo


@pytest.mark.parametrize(("context", "count"), [("fork", 16), ("spawn", 16)])
def test_environments_in_subprocesses_match_the_batch(context, count):
    if context not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {context}")
    native = gymnasium.make_vec(IDS[0], count, threads=2)
    native.reset(seed=0)
    apart = gymnasium.make_vec(IDS[0], count, "async", vector_kwargs={"context": context})
    apart.reset(seed=0)
    for _ in range(20):
        actions = native.action_space.sample()
        assert np.array_equal(native.step(actions)[0], apart.step(actions)[0])
    apart.close()
