"""Stops and CO2, as metrics and as rewards."""

import numpy as np
import pytest

import trafficgym
from benchmarks.emissions import in_sumo
from tests.core.test_stops import pair, with_stops
from tests.scenes import driver, lit_road, refereed
from trafficgym.core.measure.exhaust import CAR, co2_rate, exhaust_of
from trafficgym.scenario.demand import Stop


def test_the_metrics_are_those_of_the_recorded_trajectories():
    sim = trafficgym.Simulation("arterial", dt=1.0)
    recording = sim.record(1.0)
    sim.run(500)
    trips, drivers = sim.trips(), sim.episode.compiled.map.drivers
    rows = sim.episode.state.demand.trips["driver"][: len(trips["id"])] // 3
    classes = dict(zip(trips["id"], (drivers[row].vehicle_class for row in rows), strict=True))
    assert {"bus", "truck", "passenger"} <= set(classes.values())
    outside = np.fmin(trips["entered"], 500) - trips["depart"]
    co2 = outside @ [exhaust_of(name).idle for name in classes.values()]
    table, stops = recording.trajectories(), 0
    for id, name in classes.items():
        speeds = table["speed"][table["id"] == id]
        changes = np.diff(speeds, prepend=speeds[:1])
        co2 += sum(co2_rate(exhaust_of(name), *pair) for pair in zip(speeds, changes, strict=True))
        stops += ((speeds[:-1] >= 0.1) & (speeds[1:] < 0.1)).sum()
    metrics = sim.metrics()
    assert metrics.mean_stops * metrics.due == pytest.approx(stops) and stops > 300
    assert metrics.mean_co2 * metrics.due == pytest.approx(co2 / 1000, rel=0.015)


def test_an_empty_network_emits_nothing():
    sim = trafficgym.Simulation(trafficgym.load("intersection").scale_demand(0))
    sim.run(60)
    assert (
        sim.episode.state.measuring.co2 == sim.metrics().mean_co2 == sim.metrics().mean_stops == 0
    )


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [({"dt": 0.1}, 0.05), ({"dt": 0.3}, 0.05), ({"detail": trafficgym.Detail([])}, 0.2)],
)
def test_another_step_or_the_queue_model_gives_about_the_same(options, tolerance):
    usual, other = (trafficgym.Simulation("arterial", **each) for each in ({}, options))
    for sim in (usual, other):
        sim.run(900)
    for name in ("mean_co2", "mean_stops"):
        expected = getattr(usual.metrics(), name)
        assert getattr(other.metrics(), name) == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("options", [{}, {"detail": trafficgym.Detail(["J1"])}])
def test_the_rewards_add_up_to_what_is_charged_to_the_signals(options):
    env = trafficgym.batched_env("arterial", reward=["stops", "co2"], starvation=0, **options)
    plain = trafficgym.batched_env("arterial", **options)
    env.reset(seed=0)
    plain.reset(seed=0)
    lanes, total = np.array([len(view.lanes) for view in env.batch.definitions[0].views]), 0
    for _ in range(150):
        actions = plain.actions_of("actuated")
        plain.step(actions)
        total -= lanes @ env.step(actions)[1][0]
    metrics, after_the_last = (
        env.traffic().metrics(),
        env.batch.episodes[0].state.signals.emissions[0],
    )
    assert metrics == plain.traffic().metrics()
    tolerance = 0.1 if options else 0.005  # a queue is charged only when it is served
    stops, co2 = total[0] + after_the_last["stops"], 5 * total[1] + after_the_last["co2"] / 1000
    assert stops == pytest.approx(metrics.mean_stops * metrics.due, rel=tolerance)
    assert co2 == pytest.approx(metrics.mean_co2 * metrics.due, rel=tolerance)


@pytest.mark.parametrize("parking", [False, True])
def test_a_dwell_is_no_stop_and_a_parked_engine_is_off(parking):
    short, long = (
        refereed(with_stops(pair(), Stop("A-B", 300, seconds, parking=parking)), 300).metrics()
        for seconds in (20, 120)
    )
    assert long.mean_stops == (0 if parking else 0.5)  # the car behind has to
    idling = 0 if parking else 100 * CAR.idle / 1000
    assert long.mean_co2 - short.mean_co2 == pytest.approx(idling, abs=3)


@pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")
@pytest.mark.parametrize("name", "passenger delivery truck trailer bus coach bicycle".split())
def test_on_sumos_trajectories_each_class_emits_what_sumo_says(name):
    pytest.importorskip("libsumo")
    builder = lit_road([(30, "r"), (30, "G")], duration=100)
    scenario = builder.flow(["A-B", "B-C"], 360, drivers=driver(vehicle_class=name)).build()
    theirs, metrics = in_sumo(scenario)
    assert metrics.mean_co2 == pytest.approx(theirs, rel=0.03, abs=0.2) and metrics.mean_stops > 0
