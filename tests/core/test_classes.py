"""Buses and other classes: what sensors and metrics tell of them, and their priority."""

import pytest
from gymnasium import make

from tests.scenes import PLAIN, THROUGH, cross, driver
from trafficgym import ScenarioError, Simulation

BUS = driver(name="bus", vehicle_class="bus", length=12, occupancy=40)


def town():
    builder = cross("signal", duration=1800)
    for arm in "NS":
        builder.flow(THROUGH[arm], 1500, drivers=PLAIN)
    return builder.flow(THROUGH["W"], 30, drivers=BUS).build()


def by_class(scenario):
    sim = Simulation(scenario, "actuated:90@1")
    sim.run()
    return sim.metrics(), sim.metrics_by_class()


def test_the_classes_add_up_to_the_whole():
    whole, classes = by_class(town())
    bus, cars = classes["bus"], classes["passenger"]
    assert bus.due + cars.due == whole.due and bus.people == 40 * bus.due
    assert bus.person_delay == pytest.approx(40 * bus.due * bus.mean_delay)
    assert bus.person_delay / 40 + cars.person_delay == pytest.approx(whole.mean_delay * whole.due)


def test_priority_takes_delay_from_buses():
    before, after = (by_class(s)[1]["bus"] for s in (town(), town().with_priority("bus")))
    assert after.mean_delay < 8 < 20 < before.mean_delay
    with pytest.raises(ScenarioError, match="no vehicle is of class 'tram'"):
        town().with_priority("tram")


def test_an_agent_can_see_a_bus_and_count_its_passengers():
    builder = cross("signal").vehicle(THROUGH["W"], driver=BUS).vehicle(THROUGH["E"], driver=PLAIN)
    options = {"observation": "default+classes", "reward": "people-waiting", "starvation": 0}
    env = make("trafficgym/Signal-v0", scenario=builder.build(), **options).unwrapped
    env.reset(seed=0)
    view = env.batch.definitions[0].views[0]
    red = int(view.serves[:, view.lanes.index("W-C_0")].argmin())
    observation, reward = [env.step(red)[:2] for _ in range(10)][-1]
    seen = dict(zip(env.observation_labels, observation, strict=True))
    assert (seen["W-C_0/transit"], seen["E-C_0/transit"], seen["W-C_0/people"]) == (1, 0, 4)
    assert reward == pytest.approx(-41 / 4)
