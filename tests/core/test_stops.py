"""Stops, arrival positions, diversions, barriers and lights inside a junction."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

from tests.core.test_routing import entries, two_ways
from tests.scenes import PLAIN, THROUGH, cross, driver, refereed, road
from trafficgym import Detail, Simulation
from trafficgym.core.draws import SPEED, normal
from trafficgym.jit import Unsigned, entry
from trafficgym.scenario import Incident, Network, Phase
from trafficgym.scenario.demand import Stop
from trafficgym.scenario.signals import programme

ONE = {"count": 1, "arrivals": "even"}


def with_stops(scenario, *stops):
    """The first flow makes them."""
    demand = scenario.demand
    route = replace(demand.routes[demand.flows[0].routes[0]], stops=stops)
    flows = (replace(demand.flows[0], routes=(len(demand.routes),)), *demand.flows[1:])
    changed = dataclasses.replace(demand, flows=flows, routes=(*demand.routes, route))
    return scenario.replace(demand=changed)


def with_connectors(scenario, change, signals=None):
    network = scenario.network
    junctions = [replace(j, connectors=tuple(map(change, j.connectors))) for j in network.junctions]
    return scenario.replace(network=Network(network.roads, tuple(junctions), signals or ()))


def pair(lanes=1, length=600.0):
    builder = road(length, lanes=lanes)
    return (
        builder.flow(["A-B"], 1, begin=0, **ONE, drivers=PLAIN)
        .flow(["A-B"], 1, begin=6, **ONE, drivers=PLAIN)
        .build()
    )


@pytest.mark.parametrize("parking", [False, True])
def test_a_dwell_is_travel_time_but_neither_waiting_nor_delay(parking):
    short, long = (
        refereed(with_stops(pair(), Stop("A-B", 300, seconds, parking=parking)), 300).trips()
        for seconds in (20, 120)
    )
    assert long["travel_time"][0] - short["travel_time"][0] == pytest.approx(100, abs=1)
    assert long["delay"][0] == pytest.approx(short["delay"][0], abs=1)
    assert long["waiting_time"][0] <= 1
    assert (long["waiting_time"][1] > 100) == (not parking)


def test_a_vehicle_halts_on_the_lane_and_at_the_place_of_each_stop():
    stops = Stop("A-B", 200, 60, lane="A-B_2"), Stop("A-B", 1200, 60, lane="A-B_0")
    sim = Simulation(with_stops(pair(3, 1500.0), *stops))
    for seconds, stop in zip((60, 130), stops, strict=True):
        sim.run(seconds)
        cars = sim.vehicles()
        first = cars.speed.argmin()
        assert (cars.lane[first], cars.speed[first]) == (stop.lane, 0)
        assert cars.s[first] == pytest.approx(stop.position, abs=1.5)


@pytest.mark.parametrize("parking", [False, True])
@pytest.mark.parametrize("position", [0, 8, 100, 1000])
def test_stops_anywhere_about_a_junction_leave_nobody_stuck(position, parking):
    builder = cross("signal", lanes=2).flow(["W-C", "C-N"], 60, end=600)
    for roads in THROUGH.values():
        builder.flow(roads, 400, end=600)
    stops = (Stop(id, position, 15, lane=f"{id}_0", parking=parking) for id in ("W-C", "C-N"))
    metrics = refereed(with_stops(builder.build(), *stops), 600).metrics()
    assert metrics.finished == metrics.due > 200


def test_a_place_for_one_serves_one_at_a_time():
    builder = road(600.0, lanes=2).flow(["A-B"], 720, count=5, arrivals="even", drivers=PLAIN)
    scenario = with_stops(builder.build(), Stop("A-B", 100, 20, lane="A-B_0"))
    assert np.diff(np.sort(refereed(scenario, 300).trips()["arrived"])).min() > 20


def test_one_who_cannot_get_onto_the_lane_of_its_stop_makes_it_beside():
    builder = road(600.0, lanes=2).flow(["A-B"], 1, lane=1, drivers=PLAIN, **ONE)
    scenario = builder.incident("block", "A-B_0", position=110).build()
    sim = Simulation(with_stops(scenario, Stop("A-B", 100, 20, lane="A-B_0")))
    sim.run(300)
    assert sim.trips()["travel_time"] == pytest.approx([190], abs=10)


def test_the_queue_model_makes_stops_too():
    scenario = cross("signal").flow(THROUGH["W"], 1, begin=0, **ONE, drivers=PLAIN).build()
    scenario = with_stops(scenario, Stop("W-C", 100, 70), Stop("C-E", 100, 50))
    times = []
    for detail in (None, Detail(signals=())):
        sim = Simulation(scenario, detail=detail)
        sim.run(50)
        assert sim.metrics().running == 1
        sim.run(400)
        times.append(sim.trips()["travel_time"][0])
    assert times[1] == pytest.approx(times[0], abs=10)
    assert times[0] > 140


@pytest.mark.parametrize(("arrival", "distance"), [("end", 595), (300.0, 295), (-100.0, 495)])
def test_a_trip_ends_at_its_arrival_position(arrival, distance):
    scenario = pair()
    flows = tuple(replace(flow, arrival=arrival) for flow in scenario.demand.flows)
    sim = Simulation(scenario.replace(demand=dataclasses.replace(scenario.demand, flows=flows)))
    sim.run(100)
    speed = scenario.network.lanes["A-B_0"].speed
    assert sim.trips()["travel_time"][0] == pytest.approx(distance / speed, abs=0.2)


@pytest.mark.parametrize(
    ("options", "share"),
    [({}, 1), ({"share": 0.5}, 0.5), ({"signs": ("B-T",)}, 0), ({"exempt": ("passenger",)}, 0)],
)
def test_those_who_pass_the_sign_of_a_diversion_go_round(options, share):
    diversion = Incident("divert", "A-U", **{"signs": ("S-A",)} | options)
    upper, lower = entries(Simulation(two_ways(300).build(incidents=(diversion,))), 1800)
    assert len(lower) / (len(upper) + len(lower)) == pytest.approx(share, abs=0.12)


def test_a_barrier_holds_cars_while_a_train_is_near():
    train = driver(name="train", vehicle_class="rail", length=135.0, accel=0.5, decel=1.3)
    builder = cross("priority", arm=800.0, major="NS").flow(
        THROUGH["N"], 1, begin=100, **ONE, drivers=train
    )
    scenario = builder.flow(THROUGH["W"], 900, end=250, arrivals="even", drivers=PLAIN).build()
    scenario = with_connectors(
        scenario, lambda c: replace(c, rule="G", has_barrier=c.source[0] in "WE")
    )
    sim = Simulation(scenario)
    recording = sim.record(1)
    sim.run(500)
    rows = recording.trajectories()
    on = rows["lane"] == "C-E_0"
    passed = np.sort(rows["time"][on][np.unique(rows["id"][on], return_index=True)[1]])
    comes = rows["time"][rows["lane"] == "C-S_0"].min()
    assert comes - passed[passed < comes].max() == pytest.approx(18, abs=5)
    assert passed[passed > comes].min() - comes == pytest.approx(20, abs=5)
    assert sim.metrics().finished == sim.metrics().due
    assert sim.trips()["delay"][sim.trips()["depart"] == 100].min() < 1


def test_a_turner_waits_inside_the_junction_for_its_second_light():
    scenario = (
        cross("signal", lanes=2).flow(["W-C", "C-N"], 1, begin=0, **ONE, drivers=PLAIN).build()
    )
    signal = programme("C", [Phase(60, "gr"), Phase(20, "GG"), Phase(3, "yy")])
    scenario = with_connectors(
        scenario, lambda c: replace(c, link=0, inner_link=1, wait_inside=c.length / 3), (signal,)
    )
    sim = Simulation(scenario)
    sim.run(58)
    assert sim.vehicles().speed[0] == 0
    assert sim.vehicles().lane[0] not in scenario.network.lanes
    sim.run(30)
    assert sim.metrics().finished == 1


@entry
def first_draw(seed: Unsigned, subject: int) -> float:
    return normal(seed, subject, SPEED)


def test_no_seed_and_subject_give_a_degenerate_draw():
    draws = [first_draw(seed, subject) for seed in range(30) for subject in range(30)]
    assert min(draws) > -3.4
    assert (np.mean(draws), np.std(draws)) == pytest.approx((0, 1), abs=0.1)
