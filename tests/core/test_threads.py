"""Threads inside one simulation."""

import threading

import gymnasium as gym
import numpy as np
import pytest

from benchmarks.speed_engine import filled_grid
from trafficgym import Simulation
from trafficgym.control import loop
from trafficgym.core.parallel import sharing
from trafficgym.core.parallel import workers as threads


@pytest.fixture(scope="module")
def city():
    return filled_grid(4, 45)


@pytest.mark.parametrize("count", [2, 5])
def test_threads_share_the_work_and_change_nothing(city, count):
    alone, shared = (Simulation(city, "max-pressure", threads=each) for each in (1, count))
    for sim in (alone, shared):
        sim.run(100)
        assert sim.metrics().running > threads.WORTHWHILE
        sim.run(100)
    assert (
        shared.episode.state.parallel.counters[sharing.DONE] > 1000
        and not alone.episode.state.parallel.counters.any()
    )
    assert shared.metrics() == alone.metrics()
    for name in ("lane", "s", "speed"):
        assert np.array_equal(getattr(shared.vehicles(), name), getattr(alone.vehicles(), name))


def test_a_lone_environment_takes_threads(city):
    seen = []
    for count in (1, 2):
        env = gym.make("trafficgym/Signal-v0", scenario=city, threads=count)
        env.reset(seed=0)
        seen.append([env.step(step // 4 % 2)[0].tolist() for step in range(30)])
    assert seen[0] == seen[1]
    assert env.unwrapped.traffic().episode.state.parallel.counters[sharing.DONE] > 0


def test_a_worker_that_fails_ends_the_run(city, monkeypatch):
    def fail(state, patience):
        if patience:
            has_begun.set()
            raise IndexError("in a helper")

    def once_a_helper_has_begun(state, count, run, *arguments):
        """A run that ends before any helper is given a core does not wait for one."""
        return threads.with_workers(state, count, lambda: has_begun.wait(60) and run(*arguments))

    sim = Simulation(city, threads=2)
    sim.run(100)
    has_begun = threading.Event()
    monkeypatch.setattr(threads, "_work_until_idle", fail)
    monkeypatch.setattr(loop, "with_workers", once_a_helper_has_begun)
    with pytest.raises(IndexError, match="in a helper"):
        sim.run(300)


@pytest.mark.parametrize("count", [0, 1.5, "2"])
def test_a_bad_number_of_threads(count):
    with pytest.raises(ValueError, match="threads is"):
        Simulation(threads=count)
