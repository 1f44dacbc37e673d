"""Arrays, snapshots and copies share nothing that they should not, and outlive an interrupt."""

import contextlib
import itertools
import pickle
import sys

import gymnasium
import numpy as np
import pytest

import trafficgym
from trafficgym import Simulation


def signal_env(**options):
    return gymnasium.make("trafficgym/Signal-v0", **options).unwrapped


def test_writing_to_what_a_simulation_hands_out_changes_nothing():
    sim = Simulation("arterial")
    sim.run(300)
    before = sim.metrics(), vars(sim.vehicles())
    for column in (*sim.trips().values(), *vars(sim.vehicles()).values()):
        column[:] = column[::-1] if column.dtype.kind in "OUT" else 0
    assert sim.metrics() == before[0]
    np.testing.assert_equal(vars(sim.vehicles()), before[1])


def test_writing_to_what_an_environment_hands_out_changes_nothing():
    def vandal(readings):
        queue = readings.queue.copy()
        readings.queue[:] = readings.serves[:] = 7
        return queue + readings.previous.serves.max()

    env = trafficgym.sb3_vec_env("arterial", observation=vandal)
    env.neighbours[:] = 99
    assert env.neighbours.max() == 4
    env.reset()
    assert env.step(np.zeros(5))[0].max() < 7


@pytest.mark.parametrize(
    "other",
    [
        {"controller": "actuated"},
        {"controller": "cycle:20"},
        {"controller": "cycle@1"},
        {"dt": 1},
        {"protocol": "resco"},
        {"variation": trafficgym.Variation(jitter=10)},
        {"scenario": trafficgym.load("arterial").with_drivers({"cautious": 1})},
        {"scenario": trafficgym.load("arterial").scale_demand(2)},
    ],
    ids=str,
)
def test_a_simulation_refuses_a_foreign_snapshot(other):
    usual = {"scenario": "arterial", "controller": "cycle"}
    saved = Simulation(**usual).snapshot()
    Simulation(**usual, seed=4).restore(saved)
    with pytest.raises(ValueError, match="snapshot was made with another"):
        Simulation(**usual | other).restore(saved)


@pytest.mark.parametrize(
    "other",
    [
        {"signal": "J3"},
        {"background": "actuated"},
        {"drivers": True},
        {"duration": 100},
        {"reward": "queue"},
        {"reward": lambda readings: readings.age},
        {"jitter": 5},
        {"demand": (0.5, 1)},
        {"starvation": 3},
        {"neighbour_share": 0.5},
        {"sensor_noise": 0.1},
        {"action": "duration"},
        {"observation": "counts"},
        {"min_green": 9},
    ],
    ids=lambda other: next(iter(other)),
)
def test_an_environment_refuses_a_foreign_snapshot(other):
    usual = {"scenario": "arterial", "signal": "J2"}
    env = signal_env(**usual)
    env.reset(seed=0)
    signal_env(**usual).restore(env.snapshot())
    with pytest.raises(ValueError, match="snapshot was made with another"):
        signal_env(**usual | other).restore(env.snapshot())


def growth(readings):
    return (readings.total_waiting - readings.previous.total_waiting).sum(1, keepdims=True)


def test_a_restore_brings_back_what_a_function_observed():
    env = trafficgym.parallel_env("arterial", observation=growth)
    env.reset(seed=0)

    def play(steps):
        return [env.step(dict.fromkeys(env.agents, 0))[0] for _ in range(steps)]

    play(20)
    saved, state = env.snapshot(), env.state()
    future = play(20)
    env.restore(saved)
    np.testing.assert_equal(env.state(), state)
    np.testing.assert_equal(play(20), future)


def test_resetting_one_environment_leaves_the_others_their_previous_readings():
    env = gymnasium.make_vec(
        "trafficgym/Signal-v0", 2, observation=growth, autoreset_mode="Disabled"
    )
    env.reset(seed=0)
    last = [env.step([0, 0])[0] for _ in range(30)][-1]
    after = env.reset(options={"reset_mask": np.array([False, True])})[0]
    assert after[0] == last[0] > 0
    assert after[1] == 0


def parallel_delay(env):
    env.reset()
    for _ in range(60):
        env.step(dict.fromkeys(env.agents, 0))
    return env.traffic().metrics().mean_delay


def gymnasium_delay(env):
    env.reset()
    for _ in range(60):
        env.step(np.zeros(env.action_space.shape, int))
    return env.unwrapped.traffic().metrics().mean_delay


@pytest.mark.parametrize(
    ("make", "delay"),
    [
        (trafficgym.parallel_env, parallel_delay),
        (lambda: trafficgym.parallel_env(observation=growth), parallel_delay),
        (lambda: gymnasium.make_vec("trafficgym/Signal-v0", 2), gymnasium_delay),
        (signal_env, gymnasium_delay),
    ],
)
def test_copies_draw_their_own_episodes_unless_they_were_seeded(make, delay):
    env = make()
    env.reset()
    assert len({delay(pickle.loads(pickle.dumps(env))) for _ in range(3)}) == 3
    env.reset(seed=1)
    assert len({delay(pickle.loads(pickle.dumps(env))) for _ in range(3)}) == 1


@contextlib.contextmanager
def interrupted_at(line):
    """Ctrl-C at the so-manyth line that the core runs in Python."""
    lines = itertools.count()

    def trace(frame, event, _):
        if "core" not in frame.f_code.co_filename or "jit" in frame.f_code.co_filename:
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield lines
    finally:
        sys.settrace(before)


def test_after_an_interrupt_anywhere_a_reset_gives_the_same_episode():
    scenario = trafficgym.load("grid-2x2").scale_demand(2)

    def play(sim):
        sim.reset(1)
        sim.run(200)
        sim.close_road(scenario.network.roads[3].id)
        sim.run(100)
        return sim.metrics()

    expected, counted = play(Simulation(scenario)), Simulation(scenario)
    with interrupted_at(-1) as lines:
        play(counted)
    for line in range(0, next(lines), 43):
        sim = Simulation(scenario)
        with interrupted_at(line):
            play(sim)
        with contextlib.suppress(RuntimeError):  # it goes on, or says that it cannot
            sim.run(20)
        assert play(sim) == expected
