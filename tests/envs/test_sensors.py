"""Cells, nearest vehicles, and sensors that miss, lag, fail or miscount."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

import trafficgym

FAULTS = [
    {"penetration": 0.3},
    {"loops": True},
    {"sensor_delay": 7},
    {"failed_detectors": 0.3},
    {"sensor_noise": 0.5},
]
ALL = {"penetration": 0.6, "sensor_delay": 4, "failed_detectors": 0.1, "sensor_noise": 0.1}
COUNTS = ("queue", "moving", "vehicles", "lane_queue", "longest_wait", "longest_wait_anywhere")
COUNTS += ("exit_vehicles", "exit_queue", "total_passed")


def phases(step, count):
    return np.full(count, step // 6 % 2)


def watch(scenario="arterial", steps=80, seed=0, **options):
    """The environment, and its readings and rewards at each step of a fixed cycle."""
    seen = []

    def keep(readings):
        seen.append(readings)
        return readings.queue

    env = trafficgym.sb3_vec_env(scenario, observation=keep, **options)
    env.seed(seed)
    env.reset()
    seen.clear()
    rewards = [env.step(phases(step, env.num_envs))[1] for step in range(steps)]
    return env, seen, np.array(rewards)


def column(seen, name):
    return np.array([getattr(readings, name) for readings in seen])


def lanes_of(env):
    return [view.lanes for view in env.batch.definitions[0].views]


def test_cells_hold_the_bodies_and_speeds_of_the_vehicles():
    env = gym.make("trafficgym/Signal-v0", observation="cells", cells=15, cell_length=10).unwrapped
    env.reset(seed=1)
    for step in range(70):
        observation = env.step(step // 8 % 2)[0]
    assert env.observation_space.contains(observation)
    got, cars = (
        dict(zip(env.observation_labels, observation, strict=True)),
        env.traffic().vehicles(),
    )
    edges, covered = np.arange(16) * 10.0, 0.0
    for lane in lanes_of(env)[0]:
        here = cars.lane == lane
        front = env.scenario.network.lanes[lane].length - cars.s[here, None]
        inside = np.diff(np.clip(edges, front, front + cars.length[here, None]), axis=1)
        speeds = cars.speed[here] @ inside / np.maximum(inside.sum(axis=0), 1e-9)
        for name, expected in (("occupancy", inside.sum(axis=0) / 10), ("speed", speeds / 10)):
            assert [got[f"{lane}/{name} {i}"] for i in range(15)] == pytest.approx(
                expected, abs=1e-3
            )
        covered += inside.sum()
    assert covered > 50


@pytest.mark.parametrize("options", [{}, {"detail": trafficgym.Detail([])}])
def test_the_nearest_vehicles_are_those_of_the_lane_from_its_line(options):
    env, seen, _ = watch("intersection", nearest=3, sensor_range=100, **options)
    last, cars = seen[-1], env.traffic().vehicles()
    assert last.nearest_exists.sum() > 5 and not last.nearest_exists.all()
    for i, lane in enumerate(lanes_of(env)[0]):
        distances = env.scenario.network.lanes[lane].length - cars.s[cars.lane == lane]
        order = np.argsort(distances)[: min(3, (distances <= 100).sum())]
        exists = last.nearest_exists[0, i]
        assert last.nearest_distance[0, i, exists] == pytest.approx(distances[order], abs=0.01)
        assert last.nearest_speed[0, i, exists] == pytest.approx(
            cars.speed[cars.lane == lane][order]
        )
    waits = column(seen, "nearest_wait").max(axis=-1)
    assert waits.max() > 20 and (waits <= column(seen, "longest_wait")).all()
    assert {0, 3} <= set(column(seen, "nearest_class").flat) <= {0, 1, 3}


def test_unused_sensors_take_no_memory_and_say_how_to_ask_for_them():
    env, seen, _ = watch(steps=1)
    assert "sensors" not in env.batch.episodes[0].state.parts()
    with pytest.raises(AttributeError, match="nearest_speed needs the option nearest="):
        _ = seen[0].nearest_speed


@pytest.mark.parametrize("options", [{}, {"detail": trafficgym.Detail([])}])
def test_sensors_that_miss_nobody_agree_with_the_true_measures(options):
    _, true, _ = watch(**options)
    _, seen, _ = watch(penetration=1 - 1e-7, **options)
    for name in COUNTS:
        assert (column(seen, name) == column(true, name)).all(), name
    for name in ("total_waiting", "total_delay"):
        tolerance = 0.2 if options else 0.05
        total = getattr(true[-1], name).sum()
        assert getattr(seen[-1], name).sum() == pytest.approx(total, rel=tolerance)


def test_penetration_sees_that_share_and_always_the_same_vehicles():
    runs = {p: watch("intersection", 400, nearest=64, penetration=p)[1] for p in (0, 0.3, 0.6, 1)}
    counts = {share: column(seen, "vehicles") for share, seen in runs.items()}
    assert not counts[0].any() and (counts[0.3] <= counts[0.6]).all()
    for share in (0.3, 0.6):
        assert counts[share].sum() / counts[1].sum() == pytest.approx(share, abs=0.06)
        passed = runs[share][-1].total_passed.sum() / runs[1][-1].total_passed.sum()
        assert passed == pytest.approx(share, abs=0.05)
    some, every = (column(runs[p], "nearest_distance") for p in (0.3, 1))
    is_seen = (every[..., None] == some[..., None, :]).any(axis=-1)
    stands = (every[1:] == every[:-1]) & (column(runs[1], "nearest_wait")[1:] > 5)
    assert stands.sum() > 500 and (is_seen[1:] == is_seen[:-1])[stands].all()


def test_a_delay_gives_the_readings_of_that_long_ago():
    _, now, _ = watch(nearest=2)
    _, late, _ = watch(nearest=2, sensor_delay=10)
    for name in (*COUNTS, "total_delay", "nearest_distance"):
        assert (column(late, name)[2:] == column(now, name)[:-2]).all(), name
        assert not column(late, name)[0].any()
    assert (column(late, "age") == column(now, "age")).all()


def test_loops_count_the_last_50_m_and_time_the_vehicle_at_the_line():
    _, true, _ = watch("intersection", sensor_range=50)
    _, seen, _ = watch("intersection", loops=True, nearest=1)
    assert (column(seen, "vehicles") == column(true, "queue") + column(true, "moving")).all()
    assert (column(seen, "total_passed") == column(true, "total_passed")).all()
    assert not column(seen, "exit_vehicles").any() and not column(seen, "nearest_exists").any()
    waits, longest = column(seen, "longest_wait"), column(true, "longest_wait")
    assert 0.6 * longest.sum() < waits.sum() and (waits <= longest + 1).all()


def test_a_failed_detector_places_a_constant_call():
    env, true, _ = watch("intersection")
    lane = int(true[0].serves[0, 0].argmax())
    _, seen, _ = watch("intersection", failed_detectors=[lanes_of(env)[0][lane]])
    is_green = true[0].serves[0, column(true, "phase")[:, 0], lane] > 0
    assert (column(seen, "moving")[:, 0, lane] == is_green).all()
    assert (column(seen, "queue")[:, 0, lane] == ~is_green).all()
    others = [np.delete(column(each, "queue"), lane, axis=2) for each in (seen, true)]
    assert (others[0] == others[1]).all()


def test_with_every_detector_failed_actuated_runs_to_its_maximum_greens():
    result = trafficgym.evaluate("intersection", ["actuated:20"], seeds=1, failed_detectors=1)
    metrics = result.results[0].metrics
    assert metrics.finished > 0.8 * metrics.due


def test_the_seed_picks_the_share_of_detectors_that_fail():
    runs = [watch(steps=1, seed=seed, failed_detectors=0.25, penetration=0) for seed in range(6)]
    failed = np.array([seen[0].vehicles[seen[0].exists] for _, seen, _ in runs])
    assert failed.mean() == pytest.approx(0.25, abs=0.1) and len(np.unique(failed, axis=0)) == 6


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_a_fault_changes_what_is_seen_and_not_what_is_true(fault):
    env, true, rewards = watch()
    other, seen, same = watch(**fault)
    assert (column(seen, "queue") != column(true, "queue")).any() and (rewards == same).all()
    assert env.traffic().metrics() == other.traffic().metrics()
    assert env.traffic().signal_delays() == other.traffic().signal_delays()


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_a_fault_binds_a_baseline_however_that_is_run(fault):
    def metrics(**options):
        result = trafficgym.evaluate(
            "arterial", ["sotl", "cycle"], seeds=1, duration=400, **options
        )
        return [each.metrics for each in result.results]

    (sotl, cycle), (true_sotl, true_cycle) = metrics(**fault), metrics()
    assert sotl != true_sotl and cycle == true_cycle
    env = trafficgym.batched_env("arterial", duration=400, **fault)
    env.reset(seed=0)
    while not env.step(env.actions_of("sotl"))[3].all():
        pass
    assert env.traffic().metrics() == sotl


def test_tuning_goes_by_the_same_sensors():
    options = trafficgym.envs.options.Options(duration=400, **ALL)
    definition = trafficgym.envs.definition.EnvDefinition(
        trafficgym.load("arterial"), options, "sotl"
    )
    result = trafficgym.evaluate("arterial", ["sotl"], seeds=1, duration=400, **ALL)
    assert trafficgym.simulation.Traffic(definition.play(0)).metrics() == result.results[0].metrics


def test_readings_depend_on_nothing_but_the_seed_and_survive_copies():
    def run(env, steps):
        return np.array([env.step(np.full(env._shape, i // 4 % 2))[0] for i in range(steps)])

    options = ALL | {"observation": "cells+bands+classes"}
    alone, many = (
        trafficgym.batched_env("arterial", count, threads=threads, **options)
        for count, threads in ((1, 1), (6, 2))
    )
    alone.reset(seed=9)
    run(alone, 7)
    alone.reset(seed=4)
    many.reset(seed=0)
    assert (run(alone, 30)[:, 0] == run(many, 30)[:, 4]).all()
    saved, twin = alone.snapshot(), pickle.loads(pickle.dumps(alone))
    expected = run(alone, 10)
    alone.restore(saved)
    assert (run(alone, 10) == expected).all() and (run(twin, 10) == expected).all()
    with pytest.raises(ValueError, match="another penetration"):
        trafficgym.batched_env("arterial", **options | {"penetration": 0.5}).restore(saved)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penetration": 30}, "penetration is 30, expected 0 to 1"),
        ({"penetration": float("nan")}, "penetration is nan"),
        ({"penetration": "0.3"}, "expected a number"),
        ({"sensor_delay": -1}, "expected 0 to 300"),
        ({"loops": 50}, "expected True or False"),
        ({"cells": 2.5}, "expected a whole number"),
        ({"nearest": 1000}, "expected 0 to 64"),
        ({"failed_detectors": "W-C_0"}, "expected a number, or a list of lanes"),
        ({"failed_detectors": ["nowhere"]}, "'nowhere', expected the id of a lane"),
    ],
)
def test_a_bad_option_says_what_was_expected(options, message):
    with pytest.raises(ValueError, match=message):
        trafficgym.batched_env(**options)


@pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")
def test_sumo_feeds_the_same_sensors():
    pytest.importorskip("libsumo")
    runs = []
    for options in ({}, {"penetration": 0.5, "sensor_delay": 5}):
        env, seen, rewards = watch("intersection", 50, backend="sumo", nearest=64, **options)
        env.close()
        runs.append((column(seen, "vehicles"), rewards))
        in_range = sum(column(seen, f"moving_{band}") for band in (50, 100, 150, 250))
        assert (column(seen, "nearest_exists").sum(-1) == in_range + column(seen, "queue")).all()
    (true, rewards), (partial, same) = runs
    assert (rewards == same).all() and (partial[1:] <= true[:-1]).all()
    assert partial.sum() / true.sum() == pytest.approx(0.5, abs=0.15)


def test_a_comparison_gives_baselines_the_sensors_that_its_policies_agree_on():
    def compare(*shares):
        policies = [trafficgym.Policy(lambda _, m: m.argmax(1), penetration=p) for p in shares]
        return trafficgym.evaluate("intersection", [*policies, "sotl"], seeds=1, duration=300)

    agreed, unlike, alone = compare(0.3, 0.3), compare(0.3, 1), compare()
    assert agreed.of("sotl") != alone.of("sotl") == unlike.of("sotl")
    assert "Everybody has penetration=0.3." in agreed.caption
    assert "policy has its own penetration=0.3." in unlike.caption


def test_robustness_has_each_fault_unless_the_comparison_does():
    options = {"seeds": 1, "duration": 300, "robustness": True, "sensor_delay": 2}
    result = trafficgym.evaluate("intersection", "sotl", **options)
    faults = result.conditions[-4:]
    assert faults == ["sensor noise 20%", "penetration 30%", "loops alone", "failed detectors 10%"]
    assert result.of("sotl", "penetration 30%")[0].metrics != result.of("sotl")[0].metrics
