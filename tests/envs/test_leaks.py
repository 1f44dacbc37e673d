import gc
import sys
import tracemalloc

import numpy as np

from trafficgym import Simulation, load

TOLERANCE = 8  # bytes an episode: half of the smallest Python object


def growth(episode, rounds=10, length=100):
    """The bytes that an episode leaves behind, in the median round. A leak shows in every round;
    a cache that fills, or one of the interpreter's tables that doubles, shows in only a few."""
    sizes = np.zeros(rounds + 1)
    tracemalloc.start()
    try:
        for done in range(rounds):
            for seed in range(done * length, (done + 1) * length):
                episode(seed)
            sys._clear_type_cache()  # it keeps thousands of attribute names, by their addresses
            gc.collect()
            sizes[done + 1] = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    return np.median(np.diff(sizes)) / length


def test_a_thousand_episodes_leak_nothing():
    sim = Simulation(load("intersection").until(30))

    def episode(seed):
        sim.reset(seed)
        sim.run()
        sim.restore(sim.snapshot())
        sim.metrics(), sim.vehicles(), sim.trips(), sim.signals(), sim.longest_waits()
        sim.gridlock()

    episode(0)  # compiles
    assert growth(episode) < TOLERANCE


def test_the_smallest_leak_is_seen_but_not_a_single_large_allocation():
    kept = []
    assert growth(lambda seed: kept.append(object()), rounds=5) > TOLERANCE
    assert growth(lambda seed: seed == 250 and kept.append(bytes(10**6)), rounds=5) < TOLERANCE
