"""No false jams: clusters of junctions, full lanes, neglected lanes, and the watchdog."""

import pytest

from benchmarks.corpus import load_quietly
from benchmarks.jams import Cause, standstills
from tests.scenes import PLAIN, THROUGH, cross, driver, lit_road, locking_square, refereed
from trafficgym import Builder, Simulation


def median(width):
    """Two crossroads with a short road between them, and turners who need it both ways."""
    builder = Builder(duration=600).junction("L", 0, 0).junction("R", width, 0)
    builder.road("L", "R", two_way=True)
    for name, centre, x, y in (
        ("W", "L", -150, 0),
        ("NW", "L", 0, 150),
        ("SW", "L", 0, -150),
        ("E", "R", width + 150, 0),
        ("NE", "R", width, 150),
        ("SE", "R", width, -150),
    ):
        builder.junction(name, x, y).road(name, centre, two_way=True, priority=int(y != 0))
    for side, other in ("WE", "EW"):
        near, far = ("L", "R") if side == "W" else ("R", "L")
        for start in (side, f"N{side}", f"S{side}"):
            for end in (f"N{other}", f"S{other}"):
                builder.flow([f"{start}-{near}", f"{far}-{end}"], 120)
        builder.flow([f"N{side}-{near}", f"{near}-S{side}"], 300)
    return builder.build()


@pytest.mark.parametrize(("width", "seed"), [(24, 0), (28, 1), (32, 2), (40, 3)])
def test_junctions_that_a_short_road_joins_never_lock(width, seed):
    metrics = refereed(median(width), 600, every=5, seed=seed).metrics()
    assert not metrics.gridlocked and metrics.finished == metrics.due > 200


@pytest.mark.parametrize("controller", ["plan", "actuated", "max-pressure"])
def test_the_short_roads_of_cologne3_never_lock(data, controller):
    sim = Simulation(load_quietly("cologne3"), controller)
    for seed in range(10):
        sim.reset(seed)
        sim.run()
        assert sim.metrics().finished > 0.95 * sim.metrics().due


def test_a_vehicle_longer_than_its_first_road_does_not_wait_for_itself():
    builder = Builder(duration=300).junction("A", 0, 0).junction("B", 9, 0).junction("C", 200, 0)
    builder.road("A", "B").road("B", "C").flow(["A-B", "B-C"], 200, drivers=driver(length=15))
    metrics = refereed(builder.build(), 300, every=5).metrics()
    assert metrics.finished == metrics.due > 5


def test_a_minor_road_is_let_into_a_lane_that_the_major_road_keeps_full():
    builder = Builder(duration=900).junction("A", -300, 0).junction("B", 0, 0)
    builder.junction("C", 80, 0).junction("D", 280, 0).junction("S", 0, -100)
    builder.road("A", "B", priority=1).road("B", "C", priority=1).road("S", "B")
    builder.road("C", "D", speed=1.0).flow(["A-B", "C-D"], 1500, drivers=PLAIN)
    builder.vehicle(["S-B", "C-D"], 300, driver=PLAIN, id="minor")
    sim = Simulation(builder.build())
    sim.run(400)
    cars = sim.vehicles()
    assert cars.lane[cars.id == "minor"][0] != "S-B_0"


@pytest.mark.parametrize("controller", ["max-pressure", "efficient-mp", "advanced-mp:20"])
def test_pressure_leaves_no_lane_unserved(controller):
    builder = cross("signal", duration=1500)
    builder.flow(THROUGH["W"], 2500, drivers=PLAIN).flow(THROUGH["E"], 2500, drivers=PLAIN)
    builder.vehicle(THROUGH["N"], 200, driver=PLAIN, id="lone")
    sim = Simulation(builder.build(), controller)
    sim.run(650)
    trips = sim.trips()
    assert trips["arrived"][trips["id"] == "lone"][0] < 650


def causes(scenario, seconds, then=lambda sim: None):
    sim = Simulation(scenario)
    sim.run(seconds)
    then(sim)
    sim.run(700)
    return set(standstills(sim.episode.state).values())


def test_the_watchdog_tells_what_holds_a_queue():
    def queue(*phases):
        return lit_road(phases).flow(["A-B", "B-C"], 600, drivers=PLAIN, end=60).build()

    def break_down(sim):
        sim.stop_vehicle(str(sim.vehicles().id[0]), 1000)

    assert causes(queue((1000, "r"), (10, "G")), 60) == {Cause.LIGHT}
    assert causes(queue((1000, "G")), 15, break_down) == {Cause.INCIDENT}
    assert causes(queue((1000, "G")), 60) == set()
    assert Cause.GRIDLOCK in causes(locking_square(), 900)


@pytest.mark.parametrize(
    ("name", "controller", "seed"),
    [("cologne1", "max-pressure", 8), ("tutorial-cross", "actuated", 11)],
)
def test_turners_who_wait_in_each_others_way_do_not_lock(data, name, controller, seed):
    sim = Simulation(load_quietly(name), controller, seed)
    sim.run()
    assert sim.metrics().collisions == sim.metrics().hard_brakes == 0
    assert not sim.metrics().gridlocked


@pytest.mark.parametrize(("controller", "seed"), [("plan", 10), ("max-pressure", 1)])
def test_nobody_brakes_too_hard_at_a_merge_into_fast_traffic(data, controller, seed):
    sim = Simulation(load_quietly("wizard-b"), controller, seed)
    sim.run()
    assert sim.metrics().hard_brakes == 0
