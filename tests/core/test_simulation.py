import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import soak
from benchmarks.referee import Referee, overlaps
from tests.scenes import PLAIN, THROUGH, cross, lit_road, road
from trafficgym import Builder, Simulation, Variation, load
from trafficgym.core.compaction import compact
from trafficgym.core.setup.growth import make_space
from trafficgym.scenario.builtin import GENERATORS


def state_of(sim):
    cars = sim.vehicles()
    return sim.metrics(), cars.id.tolist(), cars.x.tolist(), cars.speed.tolist(), sim.signals()


def test_means_count_finished_running_and_blocked_vehicles():
    builder = Builder().junction("A", 0, 0).junction("B", 405, 0).road("A", "B", speed=10)
    builder.junction("C", 0, 50).junction("D", 2000, 50).road("C", "D", speed=10)
    builder.junction("E", 0, 90).junction("F", 99, 90).road("E", "F").incident("close", "E-F")
    for route, depart in (("A-B", 0), ("C-D", 50), ("E-F", 90), ("A-B", 100)):
        builder.vehicle([route], depart, driver=PLAIN)
    sim = Simulation(builder.build())
    sim.run(100)
    metrics = sim.metrics()
    assert (metrics.due, metrics.finished, metrics.running, metrics.waiting_to_enter) == (
        3,
        1,
        1,
        1,
    )
    assert metrics.mean_travel_time == pytest.approx(100 / 3)
    assert metrics.mean_delay == pytest.approx(10 / 3, abs=0.01)
    assert (metrics.mean_waiting_time, metrics.longest_wait) == (pytest.approx(10 / 3), 10)


def test_metrics_agree_with_an_outside_count():
    sim = Simulation(cross("signal").flow(THROUGH["N"], 500, drivers=PLAIN).build())
    recording = sim.record(0.5)
    sim.run(600)
    rows, trips, metrics = recording.trajectories(), sim.trips(), sim.metrics()
    outside = np.fmin(trips["entered"], 600) - trips["depart"]
    on_approach, is_waiting = rows["lane"] == "N-C_0", rows["speed"] < 0.1
    assert metrics.mean_queue == pytest.approx(0.5 * (on_approach & is_waiting).sum() / (4 * 600))
    assert metrics.mean_approach_time == pytest.approx(
        0.5 * on_approach.sum() / len(set(rows["id"])), abs=0.5
    )
    assert metrics.mean_waiting_time == pytest.approx(
        (0.5 * is_waiting.sum() + (outside // 0.5).sum() / 2) / metrics.due, abs=0.05
    )
    assert metrics.mean_delay == pytest.approx(
        (0.5 * (1 - rows["speed"] / 13.89).sum() + outside.sum()) / metrics.due, abs=0.3
    )


def test_creeping_forward_does_not_reset_the_longest_wait():
    builder = lit_road([(60, "r"), (3, "G")]).flow(
        ["A-B", "B-C"], 3600, arrivals="even", count=12, drivers=PLAIN
    )
    sim = Simulation(builder.build())
    sim.run(900)
    assert sim.metrics().longest_wait > 200
    assert sim.longest_waits() == {"A-B_0": sim.metrics().longest_wait}


def test_an_empty_run_has_zero_means():
    sim = Simulation(road().build())
    sim.run()
    assert sim.time == 3600
    assert not any(sim.metrics().as_dict().values())
    assert len(sim.vehicles()) == 0


def test_poisson_arrivals_have_the_right_mean_and_variance():
    sim, counts = Simulation(road(50).flow(["A-B"], 720).build()), []
    for seed in range(100):
        sim.reset(seed)
        sim.run()
        counts.append(sim.metrics().due)
    assert np.mean(counts) == pytest.approx(720, abs=10)
    assert np.var(counts) == pytest.approx(720, rel=0.4)


@given(st.floats(0, 5))
def test_scaling_listed_trips_keeps_each_routes_share(factor):
    scenario = LISTED.scale_demand(factor)
    ids = Simulation(scenario).episode.schedule.ids
    assert len(set(ids)) == len(ids) == pytest.approx(200 * factor, abs=0.51)
    assert np.char.startswith(ids, "N").sum() == pytest.approx(100 * factor, abs=1)
    assert LISTED.scale == 1


LISTED = (
    cross("signal")
    .flow(THROUGH["N"], 100, arrivals="even", id="N")
    .flow(THROUGH["W"], 100, arrivals="even")
    .build()
)


def test_two_controllers_on_one_seed_meet_the_same_traffic():
    runs = [Simulation("arterial", controller, seed=3) for controller in ("cycle", "max-pressure")]
    for sim in runs:
        sim.run(600)
    assert runs[0].trips()["depart"].tolist() == runs[1].trips()["depart"].tolist()
    assert runs[0].metrics() != runs[1].metrics()


def test_jitter_moves_departures_but_keeps_them_all_in_the_window():
    plain, moved = (
        Simulation(LISTED, variation=Variation(jitter=j)).episode.schedule for j in (0, 60)
    )
    before = dict(zip(plain.ids, plain.departures.time, strict=True))
    shifts = moved.departures.time - [before[id] for id in moved.ids]
    assert 40 < np.abs(shifts).max() <= 60
    assert 0 <= moved.departures.time.min() < moved.departures.time.max() < 3600


def test_demand_goes_on_past_the_first_hour():
    sim = Simulation(
        road(100, duration=3 * 3600).flow(["A-B"], 360, arrivals="even", profile=[1, 0, 2]).build()
    )
    sim.run()
    assert np.histogram(sim.trips()["depart"], 3, (0, 3 * 3600))[0].tolist() == [360, 0, 720]


def test_results_do_not_depend_on_how_a_run_is_cut_up_watched_or_stored():
    def run(meddle):
        sim = Simulation(load("town-4").scale_demand(2), "max-pressure", seed=5)
        meddle(sim)
        sim.run(900 - sim.time)
        return state_of(sim)

    def pieces(sim):
        sim.record(0.5)
        for _ in range(1000):
            sim.run(0.3)
            sim.metrics()

    def roomy(sim):
        make_space(sim.episode.state, 5000, 50_000)

    def reordered(sim):
        for _ in range(80):
            sim.run(10)
            compact(sim.episode.state)

    expected = run(lambda sim: None)
    assert [run(meddle) == expected for meddle in (pieces, roomy, reordered)] == [True] * 3


def test_another_process_and_hash_seed_give_the_same_result():
    code = (
        "import trafficgym, sys; s = trafficgym.Simulation('town-4', 'random', 2); s.run(600); "
        "print(s.metrics(), 'torch' in sys.modules, 'matplotlib' in sys.modules)"
    )
    sim = Simulation("town-4", "random", 2)
    sim.run(600)
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == f"{sim.metrics()} False False"


def test_a_pickle_with_optional_layers_runs_on_in_another_process():
    sim = Simulation(Path(__file__).parents[2] / "examples" / "high-street.yaml")
    sim.run(100)
    code = "import pickle, sys; s = pickle.load(sys.stdin.buffer); s.run(200); print(s.metrics())"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(sim), capture_output=True, check=True
    )
    sim.run(200)
    assert sim.metrics().pedestrians and done.stdout.decode().strip() == str(sim.metrics())


def test_a_snapshot_in_yellow_with_a_backlog_restores_twice():
    sim = Simulation(load("town-4").scale_demand(4), "cycle")
    sim.run(361)
    assert "y" in "".join(sim.signals().values())
    assert sim.metrics().waiting_to_enter > 0
    saved, futures = sim.snapshot(), []
    for _ in range(3):
        futures.append([(sim.step(), state_of(sim)) for _ in range(100)])
        sim.close_road(sim.scenario.network.roads[0].id)
        sim.run(300)
        sim.restore(saved)
    assert futures[0] == futures[1] == futures[2]
    with pytest.raises(ValueError, match="another scenario"):
        Simulation().restore(saved)


def test_a_pickled_simulation_goes_on_alone():
    sim = Simulation("arterial", "actuated")
    sim.run(200)
    twin = pickle.loads(pickle.dumps(sim))
    twin.run(200)
    assert sim.time == 200
    sim.run(200)
    assert state_of(sim) == state_of(twin)


@pytest.mark.parametrize("name", [*GENERATORS, "grid-2x3", "ring-2", "town-1", "split-town-1"])
def test_every_built_in_scenario_flows_under_its_plan(name):
    sim = Simulation(name)
    sim.run(900)
    metrics = sim.metrics()
    assert metrics.running > 0
    assert (metrics.collisions, metrics.hard_brakes, metrics.gridlocked) == (0, 0, False)


@pytest.mark.parametrize(
    "episode", [*range(1, 41), 59, 199, 227, 852, 2625, 2825, 3042, 3149, 9966, 11862]
)
def test_soak(episode):
    referee, sim = soak.run_episode(episode)
    assert referee.faults == []
    assert sim.metrics().finished > 0


@pytest.mark.parametrize("town", [55, 64, 69, 87, 105, 392, 1227])
def test_towns_with_awkward_junctions(town, monkeypatch):
    for name, value in (("SAME_TOWN", 1), ("CITY_EVERY", 10**9), ("QUEUES_EVERY", 10**9)):
        monkeypatch.setattr(soak, name, value)
    test_soak(town)


def test_the_referee_sees_an_overlap_and_a_standstill():
    sim = Simulation(road().vehicle(["A-B"], 0, id="first").vehicle(["A-B"], 5).build())
    sim.run(10)
    cars = sim.vehicles()
    assert overlaps(cars) == []
    cars.x[1] = cars.x[0] - 4.5
    assert [round(depth, 2) for *_, depth in overlaps(cars)] == [0.5]
    sim.stop_vehicle("first")
    referee = Referee(sim)
    referee.drain()
    assert list(referee.kinds) == ["standstill"]


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf"), "5"])
def test_a_bad_run_time_is_refused(seconds):
    with pytest.raises(ValueError, match="cannot run"):
        Simulation().run(seconds)
