import numpy as np
import pytest

from benchmarks import validation
from tests.scenes import PLAIN, THROUGH, cross, driver, locking_square, refereed, track
from trafficgym import Builder, Simulation, load
from trafficgym.scenario import Network, Phase
from trafficgym.scenario.builtin import crossroads, roundabout
from trafficgym.scenario.signals import programme


def arrivals(sim):
    trips = sim.trips()
    return dict(zip(trips["id"].tolist(), trips["arrived"].tolist(), strict=True))


def test_four_cars_that_meet_at_right_before_left_all_leave():
    builder = cross("right-before-left")
    for route in THROUGH.values():
        builder.vehicle(route, driver=PLAIN)
    metrics = refereed(builder.build(), 90).metrics()
    assert (metrics.finished, metrics.deadlocks_broken) == (4, 1)
    assert metrics.longest_wait < 20


@pytest.mark.parametrize(("left_hand", "first"), [(False, "S"), (True, "W")])
def test_the_car_from_the_kerb_side_goes_first(left_hand, first):
    builder = cross("right-before-left", left_hand=left_hand)
    for arm in "WS":
        builder.vehicle(THROUGH[arm], driver=PLAIN, id=arm)
    times = arrivals(refereed(builder.build(), 60))
    assert min(times, key=times.get) == first


def test_minor_road_capacity_falls_with_major_flow_as_theory_has_it():
    flows = (200, 600, 1000)
    measured = [validation.minor_capacity(flow) for flow in flows]
    follow_up = 3600 / validation.minor_capacity(0)
    assert 2 < follow_up < 3
    assert measured == sorted(measured, reverse=True)
    assert measured == pytest.approx(
        [validation.theoretical_capacity(flow, follow_up) for flow in flows], rel=0.2
    )


def test_a_critical_gap_shrinks_with_waiting():
    builder = cross("stop", major="EW").flow(
        THROUGH["W"], 3600 / 6.5, arrivals="even", drivers=PLAIN
    )
    me = track(
        Simulation(
            builder.vehicle(THROUGH["S"], 20, driver=driver(critical_gap=12), id="me").build()
        ),
        200,
    )["me"]
    assert 10 < 0.5 * (me["speed"] == 0).sum() < 60


@pytest.mark.parametrize(
    ("control", "stops"), [("stop", True), ("all-way-stop", True), ("priority", False)]
)
def test_only_a_stop_sign_stops_a_lone_car(control, stops):
    me = track(
        Simulation(cross(control, major="EW").vehicle(THROUGH["S"], driver=PLAIN, id="me").build()),
        60,
    )["me"]
    assert (me["speed"].min() < 0.1) == stops
    assert me["lane"][-1] == "C-N_0"


def test_an_all_way_stop_serves_drivers_in_the_order_in_which_they_came():
    builder = cross("all-way-stop")
    for arm, depart in zip("NWSE", (0, 1, 2, 3), strict=True):
        builder.vehicle(THROUGH[arm], depart, driver=PLAIN, id=arm)
    times = arrivals(refereed(builder.build(), 80))
    assert sorted(times, key=times.get)[:2] == ["N", "W"]


def test_a_zipper_shares_the_exit_evenly():
    builder = Builder().junction("M", 0, 0, control="zipper").junction("Z", 300, 0)
    for name, y in (("A", 100), ("B", -100)):
        builder.junction(name, -250, y).road(name, "M").flow(
            [f"{name}-M", "M-Z"], 1800, drivers=PLAIN, id=name
        )
    sim = refereed(builder.road("M", "Z").build(), 600, every=2, drain=False)
    finished = [id[0] for id, time in arrivals(sim).items() if not np.isnan(time)]
    assert len(finished) > 180
    assert finished.count("A") / len(finished) == pytest.approx(0.5, abs=0.05)


def test_claims_cost_a_protected_green_no_capacity():
    def finished(arms):
        builder = cross("signal", green=1000)
        for arm in arms:
            builder.flow(THROUGH[arm], 3000, arrivals="even", drivers=PLAIN)
        sim = Simulation(builder.build())
        sim.run(600)
        return sim.metrics().finished

    assert finished("EW") == 2 * finished("E") > 550


def test_a_permissive_turner_waits_inside_and_clears_at_the_end_of_green():
    builder = cross("signal", lanes=2, green=60, turns_across="permissive")
    builder.flow(THROUGH["E"], 1900, arrivals="even", drivers=PLAIN, end=200)
    scenario = builder.vehicle(["W-C", "C-N"], 15, driver=PLAIN, id="me").build()
    me = track(Simulation(scenario), 100)["me"]
    assert all(">" in lane for lane in me["lane"][me["speed"] == 0])
    assert (me["speed"] == 0).sum() > 20
    assert 60 < me["time"][me["lane"] == "C-N_1"][0] < 72
    refereed(scenario, 100)


def test_a_blocked_exit_leaves_cross_traffic_moving():
    builder = cross("signal").incident("block", "C-E_0", position=60.0)
    builder.flow(THROUGH["W"], 900, drivers=PLAIN).flow(
        THROUGH["S"], 300, drivers=PLAIN, id="cross"
    )
    sim = refereed(builder.build(), 900, every=5, drain=False)
    trips = sim.trips()
    early = np.char.startswith(trips["id"], "cross") & (trips["depart"] < 750)
    assert early.sum() > 40
    assert not np.isnan(trips["arrived"][early]).any()


def test_the_network_drains_after_a_vehicle_parked_across_a_junction_is_removed():
    sim = Simulation(crossroads().until(400))
    while not any(">" in lane for lane in sim.vehicles().lane):
        sim.step()
    cars = sim.vehicles()
    parked = next(id for id, lane in zip(cars.id, cars.lane, strict=True) if ">" in lane)
    incident = sim.stop_vehicle(parked)
    sim.run(400)
    assert parked in sim.vehicles().id
    assert sim.metrics().running > 10
    sim.clear(incident)
    sim.run(900)
    metrics = sim.metrics()
    assert (metrics.finished, metrics.collisions) == (metrics.due, 0)


def test_an_overloaded_roundabout_keeps_turning():
    metrics = refereed(roundabout(rate=900).until(500), 500, every=2).metrics()
    assert metrics.finished == metrics.due > 400


@pytest.mark.parametrize("seed", range(100))
def test_a_junction_empties_after_random_phases(seed):
    import gymnasium

    env = gymnasium.make("trafficgym/Signal-v0", scenario=BUSY, duration=2400)
    env.reset(seed=seed)
    phases = [
        *np.random.default_rng(seed).integers(4, size=120),
        *(step // 6 % 4 for step in range(360)),
    ]
    for phase in phases:
        info = env.step(phase)[-1]
    assert info["metrics"]["finished"] == info["metrics"]["due"] > 300


BUSY = load("intersection").until(600).scale_demand(1.3)


def test_a_ring_of_full_lanes_is_reported_as_gridlock():
    sim = Simulation(locking_square())
    sim.run(300)
    assert not sim.metrics().gridlocked
    sim.run(900)
    assert sim.metrics().gridlocked
    assert set(sim.gridlock().lanes) == {"A-B_0", "B-C_0", "C-D_0", "D-A_0"}


def test_a_long_red_is_not_gridlock():
    sim = Simulation(cross("signal", green=2000).flow(THROUGH["N"], 900).build())
    sim.run(1500)
    assert sim.metrics().longest_wait > 1400
    assert not sim.metrics().gridlocked


def test_traffic_sees_a_tail_that_reaches_back_from_a_tiny_first_road():
    builder = Builder(duration=900)
    for name, x in zip("ABCD", (0, 150, 154.3, 300), strict=True):
        builder.junction(name, x, 0, control="all-way-stop" if name == "B" else "priority")
    builder.road("A", "B").road("B", "C").road("C", "D")
    builder.flow(["A-B", "B-C", "C-D"], 400).flow(["B-C", "C-D"], 300, drivers="truck", speed=0)
    sim = refereed(builder.build(), 900)
    assert sim.metrics().finished == sim.metrics().due > 150


def test_a_turn_on_a_full_green_waits_for_the_stream_that_it_crosses():
    builder = cross("signal", turns_across="permissive", duration=300)
    builder.flow(THROUGH["W"], 1500, drivers=PLAIN, arrivals="even", id="through")
    builder.flow(["E-C", "C-S"], 400, drivers=PLAIN, arrivals="even")
    scenario = builder.build()
    network = scenario.network
    lights = programme("C", [Phase(100, "G" * len(network.signals[0].phases[0].state))])
    sim = refereed(
        scenario.replace(network=Network(network.roads, network.junctions, (lights,))), 300, 5
    )
    trips = sim.trips()
    assert trips["delay"][np.char.startswith(trips["id"], "through")].mean() < 15


def test_a_junction_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("trafficgym.core.setup.conflicts.MOST_CONNECTORS", 5)
    with pytest.raises(ValueError, match=r"junction 'C' joins \d+ pairs of lanes"):
        Simulation(cross("signal").flow(["W-C", "C-E"], 100).build())
