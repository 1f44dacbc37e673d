import numpy as np
import pytest
from scipy.sparse.csgraph import floyd_warshall

from tests.scenes import PLAIN, driver, refereed, road, track
from trafficgym import Builder, ScenarioError, Simulation, load


def two_ways(rate, **flow):
    """From S to T by U, or by L, which is a little longer. Each has a slow stretch."""
    builder = (
        Builder()
        .junction("S", -400, 0)
        .junction("A", 0, 0)
        .junction("B", 900, 0)
        .junction("T", 1300, 0)
    )
    builder.junction("U", 450, 250).junction("L", 450, -300).road("S", "A", lanes=2).road(
        "B", "T", lanes=2
    )
    for middle in "UL":
        builder.road("A", middle).road(middle, "B", speed=5.0)
    return builder.flow(["S-A", "B-T"], rate, drivers=PLAIN, **flow)


def entries(sim, seconds):
    """When each vehicle was first seen on the upper and on the lower road."""
    recording = sim.record(5)
    sim.run(seconds)
    rows = recording.trajectories()
    found = []
    for lane in ("A-U_0", "A-L_0"):
        on = rows["lane"] == lane
        found.append(rows["time"][on][np.unique(rows["id"][on], return_index=True)[1]])
    return found


def test_light_traffic_takes_the_fastest_path():
    upper, lower = entries(Simulation(two_ways(200).build()), 1200)
    assert len(upper) > 40
    assert len(lower) == 0


@pytest.mark.parametrize(("rate", "share"), [(2000, 0.5), (1800, 0.5), (1800, 1.0)])
def test_two_parallel_roads_share_load_without_oscillating(rate, share):
    upper, lower = (
        np.histogram(times, np.arange(1200, 3601, 300))[0]
        for times in entries(Simulation(two_ways(rate).build(reroute_share=share)), 3600)
    )
    shares = upper / (upper + lower)
    assert 0.35 < shares.min() < shares.max() < 0.8


def test_a_fixed_route_is_kept_in_congestion():
    assert len(entries(Simulation(two_ways(2000, fixed=True).build()), 1500)[1]) == 0


def test_traffic_goes_round_a_closure_and_returns():
    scenario = two_ways(400, fixed=True).incident("close", "A-U", begin=300, end=900).build()
    upper, lower = entries(Simulation(scenario), 1500)
    assert not ((upper > 315) & (upper < 900)).any()
    assert len(lower) > 40
    assert (upper > 1000).any()
    refereed(scenario.until(1000), 1000, every=2)


def test_with_no_way_round_drivers_wait_for_the_road_to_open():
    builder = road(300).junction("C", 600, 0).road("B", "C").flow(["A-B", "B-C"], 300, end=200)
    sim = Simulation(builder.incident("close", "B-C", end=400).build())
    sim.run(399)
    assert sim.metrics().finished == 0
    sim.run(200)
    assert sim.metrics().finished == sim.metrics().due > 5


def test_traffic_merges_round_a_blocked_lane():
    scenario = (
        road(800, lanes=2)
        .flow(["A-B"], 1200, end=400)
        .incident("block", "A-B_0", position=400.0)
        .build(discretionary_changes=False)
    )
    for car in track(Simulation(scenario), 600).values():
        assert car["s"][-1] > 780
        assert "A-B_0" not in car["lane"][(car["s"] > 400) & (car["s"] < 405)]


def test_a_changed_limit_holds_for_its_time():
    sim = Simulation(road(9000, speed=20).vehicle(["A-B"], driver=PLAIN).build())
    sim.run(30)
    sim.set_speed_limit("A-B", 5, duration=60)
    sim.run(59)
    assert sim.vehicles().speed == pytest.approx([5], abs=0.01)
    sim.run(60)
    assert sim.vehicles().speed == pytest.approx([20], abs=0.01)


def test_a_scenario_can_stop_a_vehicle_that_enters_later():
    builder = (
        road().vehicle(["A-B"], 50, driver=PLAIN, id="me").incident("stop", "me", begin=10, end=200)
    )
    sim = Simulation(builder.build())
    sim.run(300)
    assert sim.metrics().finished == 1
    assert sim.metrics().longest_wait == pytest.approx(143, abs=3)


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("stop_vehicle", ("nobody",), "not running"),
        ("block_lane", ("A-B",), "id of a lane"),
        ("block_lane", ("A-B_0", 5000), "position"),
        ("close_road", ("A-B_0",), "id of a road"),
        ("set_speed_limit", ("A-B", float("nan")), "speed"),
    ],
)
def test_a_bad_incident_is_refused(method, arguments, cause):
    with pytest.raises(ScenarioError, match=cause):
        getattr(Simulation(road().build()), method)(*arguments)


@pytest.mark.parametrize("by_speeds", [False, True])
def test_measured_speeds_turn_trips_away_from_one_slow_vehicle(by_speeds):
    builder = two_ways(60, begin=300, arrivals="even")
    builder.vehicle(["A-U"], driver=driver(max_speed=0.5), id="slow", fixed=True)
    upper, lower = entries(Simulation(builder.build(routes_by_speeds=by_speeds)), 600)
    assert (len(lower) > 3, len(upper) > 3) == (by_speeds, not by_speeds)


@pytest.mark.parametrize("seed", range(4))
def test_landmarks_never_overstate_a_route(seed):
    state = Simulation(load(f"town-{seed}").replace(reroute_share=0.5)).episode.state
    roads, turns, free = state.model.roads, state.model.turns, state.routing.loads["free_time"]
    graph = np.zeros((len(roads),) * 2)
    starts = np.repeat(np.arange(len(roads)), roads["turns"])
    graph[starts, turns["road"]] = turns["time"] + free[turns["road"]]
    fastest, times = floyd_warshall(graph), state.routing.landmark_times.reshape(len(roads), -1)
    least = (times[None] - times[:, None]).max(axis=2, initial=0)
    assert (least <= fastest + 0.01).all()
    is_joined = np.isfinite(fastest)
    assert least[is_joined].sum() > 0.5 * fastest[is_joined].sum()


@pytest.mark.parametrize(("control", "is_fast"), [("priority", True), ("signal", False)])
def test_a_short_first_road_slows_a_departure_only_if_it_may_have_to_stop(control, is_fast):
    builder = Builder().junction("A", 0, 0).junction("B", 25, 0, control=control)
    builder.junction("C", 400, 0).road("A", "B", speed=25).road("B", "C", speed=25)
    sim = Simulation(builder.flow(["A-B", "B-C"], 60, arrivals="even", drivers=PLAIN).build())
    while not len(sim.vehicles()):
        sim.step()
    assert (sim.vehicles().speed[0] > 20) == is_fast
    sim.run(600)
    assert sim.metrics().hard_brakes == 0
