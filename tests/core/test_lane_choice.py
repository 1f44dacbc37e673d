"""Where drivers get into the lane that they need, and how they queue there."""

import numpy as np
import pytest

from tests.core.test_stops import with_stops
from tests.scenes import PLAIN, THROUGH, cross, driver, lit_road, refereed, track
from trafficgym import Builder, Simulation
from trafficgym.scenario.demand import Stop


def test_through_traffic_does_not_jump_its_queue_by_the_turn_lanes():
    builder = cross("signal", arm=700, lanes=3, duration=900)
    builder.flow(THROUGH["W"], 1500, drivers=PLAIN, lane="any", id="through")
    sim, network = Simulation(builder.build()), builder.network
    through_lanes = {c.source for c in network.connectors if c.target.startswith("C-E")}
    longest_queue = 0
    while sim.time < 900:
        sim.run(10)
        cars = sim.vehicles()
        is_waiting = np.char.startswith(cars.lane, "W-C_") & (cars.speed < 0.1)
        longest_queue = max(longest_queue, is_waiting.sum())
        assert set(cars.lane[is_waiting & (cars.s > 640)]) <= through_lanes
    assert longest_queue > 40


def test_a_driver_gets_in_lane_before_the_last_junction():
    builder = Builder(duration=100).junction("A", -100, 0).junction("B", 0, 0)
    builder.junction("C", 200, 0).junction("D", 200, 200).junction("E", 400, 0)
    builder.road("A", "B", lanes=2).road("B", "C", lanes=2).road("C", "D").road("C", "E", lanes=2)
    builder.vehicle(["A-B", "C-D"], driver=PLAIN, id="left", lane=0)
    lanes = track(Simulation(builder.build()), 60)["left"]["lane"]
    assert "A-B_1" in lanes and "B-C_0" not in lanes and lanes[-1] == "C-D_0"


def test_a_driver_passes_a_vehicle_at_a_stop_and_gets_back_in_lane():
    builder = cross("priority", arm=300, lanes=2, major="WE")
    right = ["W-C", "C-S"]
    builder.vehicle(right, driver=PLAIN, id="van").vehicle(right, 5, driver=PLAIN, id="car")
    trips = refereed(with_stops(builder.build(), Stop("W-C", 150, 200)), 100).trips()
    arrived = dict(zip(trips["id"], trips["arrived"], strict=True))
    assert arrived["car"] < 80 and arrived["van"] > 200


@pytest.mark.parametrize("accel", [1.0, 2.5, 7.0])
def test_a_queue_closes_up_whatever_the_acceleration(accel):
    builder = lit_road([(500, "r"), (10, "G")])
    builder.flow(["A-B", "B-C"], 600, end=120, drivers=driver(accel=accel, decel=4.5))
    sim = Simulation(builder.build())
    sim.run(200)
    assert np.diff(np.sort(sim.vehicles().s)).mean() == pytest.approx(7.0, abs=0.35)


def test_an_engine_bounds_the_acceleration():
    builder = lit_road([(500, "G")])
    builder.vehicle(["A-B", "B-C"], driver=driver(accel=4, engine=0.2), speed=0, id="weak")
    speeds = track(Simulation(builder.build()), 8)["weak"]["speed"]
    assert np.diff(speeds) == pytest.approx(0.8 * 0.5, abs=1e-3)
