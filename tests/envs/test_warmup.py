"""An episode that starts with traffic on the roads."""

import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import trafficgym
from trafficgym.evaluation.controllers import controller_of

EXAMPLES = Path(__file__).parents[2] / "examples"
SCENARIOS = ["arterial", EXAMPLES / "high-street.yaml", EXAMPLES / "main-street.yaml"]


def played(scenario, controller, **options):
    steps = controller_of(controller).play(trafficgym.load(scenario), [3], options)
    return trafficgym.simulation.Traffic(next(steps).episodes[0]), steps


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda name: Path(name).stem)
@pytest.mark.parametrize("detail", [None, trafficgym.Detail([])], ids=["detailed", "queues"])
def test_the_metrics_are_those_of_the_whole_run_less_the_warmup(scenario, detail):
    sim = trafficgym.Simulation(scenario, seed=3, detail=detail)
    sim.run(300)
    before, delays = sim.metrics(), sim.signal_delays()
    traffic, steps = played(scenario, "plan", warmup=300, duration=200, detail=detail)
    start = traffic.metrics()
    assert start.due == start.running + start.waiting_to_enter == before.due - before.finished > 5
    for name in ("mean_travel_time", "mean_delay", "longest_wait", "mean_stops", "mean_co2"):
        assert getattr(start, name) == pytest.approx(0, abs=1e-3), name
    assert sum(1 for _ in steps) == 40 and traffic.time == 500
    sim.run(200)
    whole, rest = sim.metrics(), traffic.metrics()
    assert (sim.vehicles().s == traffic.vehicles().s).all()
    assert rest.finished == whole.finished - before.finished
    assert rest.lane_changes == whole.lane_changes - before.lane_changes
    for name in ("travel_time", "delay", "waiting_time", "stops", "co2"):
        totals = [getattr(each, f"mean_{name}") * each.due for each in (rest, whole, before)]
        assert totals[0] == pytest.approx(totals[1] - totals[2], rel=1e-4), name
    assert 200 * rest.mean_queue == pytest.approx(500 * whole.mean_queue - 300 * before.mean_queue)
    if whole.pedestrians:
        totals = [each.mean_pedestrian_delay * each.pedestrians for each in (rest, whole, before)]
        assert (
            totals[0] == pytest.approx(totals[1] - totals[2])
            and rest.pedestrians < whole.pedestrians
        )
    for id, (passed, delay) in traffic.signal_delays().items():
        assert (passed, delay) == pytest.approx(np.subtract(sim.signal_delays()[id], delays[id]))
    assert len(traffic.trips()["id"]) == rest.due
    assert sum(each.due for each in traffic.metrics_by_class().values()) == rest.due


def test_a_wait_that_began_in_the_warmup_counts_from_its_end():
    traffic, steps = played(
        "intersection", "cycle:1000", warmup=400, duration=20, background="cycle:1000"
    )
    for _ in steps:
        pass
    assert traffic.metrics().longest_wait == max(traffic.longest_waits().values()) == 20


@pytest.mark.parametrize("background", ["plan", "actuated"])
def test_all_controllers_start_from_the_same_traffic_and_then_take_over(background):
    options = {"warmup": 200, "duration": 200, "background": background}
    runs = [played("arterial", name, **options) for name in ("plan", "cycle:12", "sotl")]
    env = trafficgym.batched_env("arterial", **options)
    env.reset(seed=3)
    for traffic, _ in runs:
        assert (traffic.vehicles().s == env.traffic().vehicles().s).all()
    for _, steps in runs:
        for _ in steps:
            pass
    assert len({traffic.metrics() for traffic, _ in runs}) == 3
    while not env.step(env.actions_of("sotl"))[3].all():
        pass
    assert env.traffic().metrics() == runs[2][0].metrics()


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda name: Path(name).stem)
def test_whenever_the_programme_ends_no_green_turns_red_without_yellow(scenario):
    scenario = trafficgym.load(scenario)
    crosswalks = trafficgym.Simulation(scenario).episode.compiled.signal_model.crosswalks["link"]
    for warmup in range(100, 190, 3):
        traffic, steps = played(scenario, "cycle:15", warmup=warmup, duration=30)
        sim = trafficgym.Simulation(scenario, seed=3)
        sim.run(warmup)
        recording = traffic.record(0.5)
        for _ in steps:
            pass
        colours = np.vstack([sim.episode.state.signals.colours, recording.colours])
        colours = np.delete(colours, crosswalks, axis=1)
        assert not ((colours[:-1] >= 3) & (colours[1:] == 0)).any(), warmup
        assert (np.diff(colours[20:], axis=0) != 0).any() and not traffic.metrics().hard_brakes


def test_every_episode_has_it_whatever_the_threads_and_copies_keep_it():
    options = {"scenario": "arterial", "warmup": 120, "duration": 20, "sensor_delay": 5}
    envs = [gym.make_vec("trafficgym/Network-v0", 3, threads=count, **options) for count in (1, 2)]
    actions = np.zeros(envs[0].action_space.shape, int)
    for env in envs:
        env.reset(seed=0)
        env.step(actions)
    saved, twin = envs[0].snapshot(), pickle.loads(pickle.dumps(envs[0]))
    envs[0].reset(seed=7)
    envs[0].restore(saved)
    runs = [[env.step(actions) for _ in range(8)] for env in (*envs, twin)]
    for run in runs:
        assert [step[3][0] for step in run] == [False, False, True, False] + [False] * 3 + [True]
        assert all((a[0] == b[0]).all() for a, b in zip(run, runs[0], strict=True))
        assert (run[2][4]["metrics"]["mean_co2"] == runs[0][2][4]["metrics"]["mean_co2"]).all()
        assert not run[3][1].any() and run[7][4]["metrics"]["mean_travel_time"].max() <= 20


def test_max_cycles_count_from_its_end():
    env = trafficgym.parallel_env("intersection", warmup=100, max_cycles=3)
    env.reset(seed=0)
    while env.agents:
        env.step(dict.fromkeys(env.agents, 0))
    assert env.traffic().time == 115


@pytest.mark.parametrize(
    ("warmup", "message"),
    [(-1, "expected 0 to"), (np.nan, "is nan"), ("60", "a number"), (1e5, "less than the .* s of")],
)
def test_a_bad_warmup_says_what_was_expected(warmup, message):
    with pytest.raises(ValueError, match=message):
        trafficgym.batched_env(warmup=warmup)


@pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")
def test_on_sumo_too_the_metrics_leave_it_out():
    pytest.importorskip("libsumo")
    before, whole, rest, other = (
        trafficgym.evaluate("intersection", name, seeds=1, backend="sumo", **span)
        .results[0]
        .metrics
        for name, span in (
            ("plan", {"duration": 100}),
            ("plan", {"duration": 200}),
            ("plan", {"warmup": 100, "duration": 100}),
            ("sotl", {"warmup": 100, "duration": 100}),
        )
    )
    assert rest.due == other.due == whole.due - before.finished and rest != other
    for name in ("travel_time", "waiting_time", "stops", "co2"):
        totals = [getattr(each, f"mean_{name}") * each.due for each in (rest, whole, before)]
        assert totals[0] == pytest.approx(totals[1] - totals[2], rel=0.01), name
