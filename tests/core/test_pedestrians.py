import numpy as np
import pytest
from gymnasium import make

from benchmarks.referee_people import CrosswalkReferee
from tests.scenes import cross, refereed
from trafficgym import Builder, Protocol, ScenarioError, Simulation
from trafficgym.scenario import Flow, Network, Phase
from trafficgym.scenario.pedestrians import Crossing, Crosswalk, Pedestrians
from trafficgym.scenario.signals import programme

BOTH_WAYS = ((Crossing("x"),), (Crossing("x", is_reversed=True),))


def walkers(rate, crosswalk, end=600):
    flow = Flow("people", (0, 1), (0,), 0, end, 3600 / rate, "poisson")
    return Pedestrians((crosswalk,), BOTH_WAYS, (flow,))


def street(people=300, cars=600, phases=None, width=2.0, **options):
    """A one-way street of two lanes, with a crosswalk in the middle."""
    builder = Builder(duration=600).junction("A", -200, 0).junction("C", 200, 0)
    builder.junction("B", 0, 0, control="signal" if phases else "priority")
    network = builder.road("A", "B", lanes=2).road("B", "C", lanes=2).network
    if phases:
        links = network.signals[0].links
        steps = [Phase(seconds, state[0] * links + state[1]) for seconds, state in phases]
        network = Network(network.roads, network.junctions, (programme("B", steps),))
        options |= {"signal": "B", "link": links}
    scenario = Builder(duration=600, network=network).flow(["A-B", "B-C"], cars).build()
    crosswalk = Crosswalk("x", "B", (0, -7), (0, 7), width, **options)
    return scenario.replace(pedestrians=walkers(people, crosswalk))


PELICAN = [(40, "Gr"), (3, "yr"), (2, "rr"), (8, "rG"), (12, "rr")]


def least_room(sim, seconds):
    """Between anybody on the crosswalk and the body of a moving vehicle."""
    least, seen = np.inf, 0
    while sim.time < seconds:
        sim.step()
        cars, people = sim.vehicles(), sim.pedestrians()
        points = (people.x + 1j * people.y)[~people.is_waiting, None]
        local = (points - (cars.x + 1j * cars.y)) * np.exp(-1j * cars.heading)
        along = np.maximum(local.real, -cars.length - local.real)
        room = np.maximum(along, abs(local.imag) - cars.width / 2)[:, cars.speed > 0.5]
        least, seen = min(least, room.min(initial=np.inf)), seen + len(points)
    assert seen > 100
    return least


@pytest.mark.parametrize("has_priority", [True, False])
def test_nobody_is_run_over(has_priority):
    sim = Simulation(street(600, 1500, has_priority=has_priority))
    assert 0 < least_room(sim, 600) < 3
    assert sim.metrics().hard_brakes == 0


def test_a_zebra_delays_the_cars_and_a_plain_crossing_the_people():
    zebra, plain = (refereed(street(cars=1200, has_priority=p), 600, 10).metrics() for p in (1, 0))
    assert zebra.mean_pedestrian_delay < 1 < plain.mean_pedestrian_delay
    assert zebra.mean_delay > plain.mean_delay
    assert zebra.pedestrians == plain.pedestrians == pytest.approx(50, abs=20)


def test_people_wait_for_their_light_as_long_as_theory_has_it():
    sim = Simulation(street(3000, 100, PELICAN, width=20.0))
    sim.run(585)
    assert sim.metrics().mean_pedestrian_delay == pytest.approx(57**2 / (2 * 65), rel=0.08)
    assert 55 < sim.metrics().longest_pedestrian_wait <= 57


def test_a_crowd_steps_off_no_faster_than_the_crosswalk_is_wide():
    sim = Simulation(street(6000, 100, PELICAN))
    sim.run(585)  # nine walks of 8 s, on 2 m
    waiting = sim.pedestrians().is_waiting.sum()
    assert sim.metrics().pedestrians - waiting == pytest.approx(9 * 8 * 2 * 1.2, rel=0.06)


def test_turning_vehicles_give_way():
    scenario = cross("priority", major="WE", duration=600).flow(["W-C", "C-S"], 500).build()
    y = scenario.network.lanes["C-S_0"].shape[0, 1] + 1.5
    crowded = scenario.replace(pedestrians=walkers(900, Crosswalk("x", "C", (-5, y), (5, y), 2.0)))
    alone, among = Simulation(scenario), Simulation(crowded)
    alone.run()
    assert least_room(among, 600) > 0
    assert among.metrics().mean_delay > alone.metrics().mean_delay + 5


@pytest.mark.parametrize("controller", ["cycle", "webster", "actuated", "sotl", "max-pressure"])
def test_every_controller_serves_them(controller):
    sim = Simulation(street(60, 900, PELICAN), controller)
    sim.run()
    assert 0 < sim.metrics().longest_pedestrian_wait < 330


def test_an_agent_sees_them_and_cannot_cut_a_clearance_short():
    scenario, protocol = street(900, 300, PELICAN), Protocol(decision=1, min_green=1)
    env = make("trafficgym/Signal-v0", scenario=scenario, protocol=protocol).unwrapped
    env.reset(seed=0)
    waiting = env.observation_labels.index("x/queue")
    rewards = [env.step(0)[1] for _ in range(100)]
    assert env.step(0)[0][waiting] > 1 and rewards[-1] < -5
    sim, last_start = Simulation(scenario, "random", protocol=protocol), -99.0
    crossing = set()
    while sim.time < 600:
        sim.step()
        people = sim.pedestrians()
        now = set(people.number[~people.is_waiting])
        last_start, crossing = sim.time if now - crossing else last_start, now
        assert sim.signals()["B"][0] == "r" or sim.time - last_start >= 14 / 1.2 - 0.5
    assert last_start > 500


def test_a_scenario_without_them_has_no_such_metrics_or_actions():
    scenario = street(phases=PELICAN)
    empty = scenario.replace(pedestrians=Pedestrians(scenario.pedestrians.crosswalks))
    assert Simulation(empty).metrics().mean_pedestrian_delay is None
    assert "x" not in Simulation(empty).episode.compiled.signals[0].lanes


def test_a_snapshot_has_the_people_too():
    sim = Simulation(street(900))
    sim.run(100)
    saved = sim.snapshot()
    sim.run(200)
    ahead = sim.metrics()
    sim.restore(saved)
    sim.run(200)
    assert sim.metrics() == ahead


def test_a_crosswalk_must_have_its_light():
    with pytest.raises(ScenarioError, match="there is no link 9 of signal 'B'"):
        street(signal="B", link=9)


def faults(sim, seconds=300):
    kinds = set()
    CrosswalkReferee(sim, lambda kind, _: kinds.add(kind))
    sim.run(seconds)
    return kinds


def test_the_referee_sees_a_short_walk_and_a_short_clearance():
    assert faults(Simulation(street(phases=PELICAN))) == set()
    short_walk = [*PELICAN[:3], (2, "rG"), PELICAN[4]]
    assert faults(Simulation(street(phases=short_walk))) == {"walk"}
    assert faults(Simulation(street(1200, phases=[*PELICAN[:4], (9, "rr")]))) == {"clearance"}


def test_the_referee_sees_drivers_who_take_no_notice_and_people_who_ignore_their_light():
    sim = Simulation(street(600, 1500))
    zones = sim.episode.state.model.crosswalk_zones
    zones["start"] = zones["end"] = 14
    assert faults(sim) == {"touch"}
    for letter in "rG":
        sim = Simulation(street(phases=PELICAN))
        sim.signals = lambda letter=letter: {"B": "rr" + letter}
        assert faults(sim, 100) == {"kerb"}


def crossroads(phases, **sheet):
    builder = cross("signal", lanes=2, duration=300).signal("C", phases=phases, **sheet)
    return (
        builder.crosswalk("C", 900, arm="W").crosswalk("C", 900, arm="E").random_trips(600).build()
    )


@pytest.mark.parametrize("offset", [0, 10, 20, 30])
def test_a_sheet_shows_only_its_walk_and_starts_none_that_it_cannot_finish(offset):
    side = {"movements": ["NB", "SB"], "split": 30, "pedestrian_recall": True}
    scenario = crossroads([{"movements": ["EB", "WB"], "split": 30}, side], offset=offset)
    assert faults(Simulation(scenario)) == set()


def test_no_maximum_green_cuts_the_longer_of_two_walks_short():
    phases = {
        2: {"movements": ["EB", "WB"]},
        4: {"movements": ["SB"], "walk": 4, "pedestrian_clearance": 20},
        8: {"movements": ["NB"], "walk": 10},
    }
    hasty = Protocol(decision=1, min_green=1, max_green=2)
    assert faults(Simulation(crossroads(phases, max_green=30), "random", protocol=hasty)) == set()
