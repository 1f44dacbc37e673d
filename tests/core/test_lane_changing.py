from itertools import groupby

import numpy as np
import pytest

from tests.scenes import PLAIN, driver, refereed, road, track
from trafficgym import Builder, Simulation, load
from trafficgym.scenario.builtin import on_ramp

TRUCK = driver(name="truck", vehicle_class="truck", length=10, max_speed=15)


def overtaking(left_hand=False, **options):
    builder = road(3000, lanes=2, speed=30)
    builder.left_hand = left_hand
    builder.vehicle(["A-B"], 0, driver=TRUCK, lane=0).vehicle(
        ["A-B"], 15, driver=PLAIN, lane=0, id="car"
    )
    return track(Simulation(builder.build(**options)), 110)["car"]


@pytest.mark.parametrize("left_hand", [False, True])
def test_a_car_passes_a_truck_on_the_inside_of_the_road_and_returns(left_hand):
    car = overtaking(left_hand)
    assert [lane for lane, _ in groupby(car["lane"])] == ["A-B_0", "A-B_1", "A-B_0"]
    assert car["speed"][-1] > 28
    assert (car["y"][0] > 0) == left_hand
    assert np.abs(np.diff(car["y"])).max() < 1.1  # it slides across
    assert np.abs(car["d"]).max() > 2


def test_without_discretionary_changes_it_stays_behind():
    car = overtaking(discretionary_changes=False)
    assert set(car["lane"]) == {"A-B_0"}
    assert car["speed"][-1] == pytest.approx(15, abs=0.1)


def test_identical_lanes_cause_no_weaving():
    builder, neutral = road(3000, lanes=2, speed=25), driver(bias=0)
    for lane in (0, 1):
        builder.flow(["A-B"], 1200, arrivals="even", drivers=neutral, lane=lane, begin=1.5 * lane)
    sim = Simulation(builder.build())
    sim.run(900)
    assert sim.metrics().finished > 400
    assert sim.metrics().lane_changes == 0


def test_a_higher_threshold_means_fewer_changes():
    def changes(threshold):
        cars = driver(threshold=threshold, bias=0, speed_spread=0.15)
        sim = Simulation(road(3000, lanes=2, speed=25).flow(["A-B"], 2400, drivers=cars).build())
        sim.run(1500)
        return sim.metrics().lane_changes

    assert changes(0.05) > 1.5 * changes(0.5) > 0


@pytest.mark.parametrize(("politeness", "waits"), [(0.0, False), (1.0, True)])
def test_a_polite_driver_lets_a_fast_car_by_before_pulling_out(politeness, waits):
    builder = road(3000, lanes=2, speed=25)
    builder.vehicle(["A-B"], driver=TRUCK, lane=0, position=400)
    builder.vehicle(
        ["A-B"],
        driver=driver(name="me", politeness=politeness),
        lane=0,
        position=372,
        speed=15,
        id="me",
    )
    builder.vehicle(["A-B"], driver=driver(bias=0), lane=1, position=272, speed=25, id="fast")
    cars = track(Simulation(builder.build()), 30)
    assert (cars["me"]["s"][-1] < cars["fast"]["s"][-1]) == waits


def test_a_dense_on_ramp_merges_with_nobody_stuck_and_a_jam_upstream():
    sim = refereed(on_ramp(3400, 900).until(900), 900, every=5, drain=False)
    cars = sim.vehicles()
    upstream = np.char.startswith(cars.lane, "A-B") & (cars.s > 1500)
    assert (
        cars.speed[upstream].mean() < 0.5 * cars.speed[np.char.startswith(cars.lane, "C-D")].mean()
    )
    sim.run(1500)
    metrics = sim.metrics()
    assert metrics.finished == metrics.due
    assert metrics.longest_wait < 200


@pytest.mark.parametrize("control", ["priority", "zipper"])
def test_a_lane_drop_drains(control):
    builder = (
        Builder(duration=400)
        .junction("A", 0, 0)
        .junction("B", 400, 0, control=control)
        .junction("C", 700, 0)
    )
    builder.road("A", "B", lanes=3).road("B", "C", lanes=1).flow(["A-B", "B-C"], 2600)
    metrics = refereed(builder.build(), 400, every=1).metrics()
    assert metrics.finished == metrics.due > 200


@pytest.mark.parametrize("length", [70, 200])
def test_a_weave_in_which_everyone_needs_the_other_lane_drains(length):
    builder = Builder(duration=300).junction("M", 0, 0).junction("D", length, 0)
    for name, x, y in (
        ("A", -200, 150),
        ("B", -200, -150),
        ("X", length + 200, 250),
        ("Y", length + 200, -250),
    ):
        builder.junction(name, x, y)
    builder.road("A", "M").road("B", "M").road("M", "D", lanes=2).road("D", "X").road("D", "Y")
    builder.flow(["A-M", "D-Y"], 1200).flow(["B-M", "D-X"], 1200)
    metrics = refereed(builder.build(), 300, every=1).metrics()
    assert metrics.finished == metrics.due
    assert metrics.lane_changes >= metrics.due


def test_a_change_is_made_before_a_road_that_is_too_short_for_it():
    builder = Builder().junction("A", 0, 0).junction("B", 200, 0).junction("C", 212, 0)
    builder.junction("L", 212, 200).junction("S", 400, 0)
    builder.road("A", "B", lanes=2).road("B", "C", lanes=2, turns=["s", "l"]).road("C", "L").road(
        "C", "S"
    )
    me = track(
        Simulation(builder.vehicle(["A-B", "C-L"], lane=0, driver=PLAIN, id="me").build()), 60
    )["me"]
    assert "A-B_1" in me["lane"]
    assert me["lane"][-1] == "C-L_0"


def test_reserved_lanes_carry_only_their_classes():
    builder = road(1500, lanes=2, reserved={0: ["bus"]})
    builder.flow(["A-B"], 1500, drivers="normal", id="car").flow(
        ["A-B"], 100, drivers="bus", id="bus"
    )
    lanes = {id: set(car["lane"]) for id, car in track(Simulation(builder.build()), 300).items()}
    assert set.union(*(used for id, used in lanes.items() if id.startswith("car"))) == {"A-B_1"}
    assert "A-B_0" in set.union(*(used for id, used in lanes.items() if id.startswith("bus")))


@pytest.mark.parametrize("seed", range(20))
def test_a_congested_grid_under_random_phases_has_no_overlap_and_loses_nobody(seed):
    sim = refereed(
        load("grid-2x2").scale_demand(3), 400, every=4, drain=False, controller="random", seed=seed
    )
    assert sim.metrics().lane_changes > 100


def test_waiting_to_join_a_queue_at_a_red_light_is_no_gridlock():
    """Here a driver stands for good beside a starved left-turn lane, while another lets it in."""
    sim = Simulation("grid-3x3", "advanced-mp", seed=7)
    sim.run()
    assert not sim.metrics().gridlocked
