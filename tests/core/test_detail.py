"""The queue model outside a detailed area."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

import trafficgym
from benchmarks.referee import Referee
from benchmarks.speed_city import delay_at
from tests.scenes import PLAIN, driver, lit_road, refereed
from trafficgym import Builder, Detail, ScenarioError, Simulation
from trafficgym.scenario import Network, Phase
from trafficgym.scenario.builtin import grid
from trafficgym.scenario.signals import programme

NOWHERE = Detail(signals=())


def both(scenario, controller="plan", detail=NOWHERE):
    sims = [Simulation(scenario, controller, detail=each) for each in (detail, None)]
    for sim in sims:
        sim.run()
    return sims


def corridor(*greens):
    """A-B-C-D-E, 200 m apart, with lights at B, C and D that are always green or always red."""
    sketch = Builder()
    for x, name in enumerate("ABCDE"):
        sketch.junction(name, 200 * x, 0, control="signal" if name in "BCD" else "priority")
    for start, end in ("AB", "BC", "CD", "DE"):
        sketch.road(start, end)
    signals = tuple(
        programme(id, [Phase(1e5, letter), Phase(1, "G")])
        for id, letter in zip("BCD", greens, strict=True)
    )
    builder = Builder(
        duration=900, network=Network(sketch.network.roads, sketch.network.junctions, signals)
    )
    return builder.flow(["A-B", "B-C", "C-D", "D-E"], 1200, drivers=PLAIN).build()


def test_a_free_road_takes_its_free_flow_time():
    queued, full = both(lit_road([(60, "G")]).flow(["A-B", "B-C"], 60, drivers=PLAIN).build())
    assert queued.metrics().mean_waiting_time == 0
    assert queued.metrics().mean_travel_time == pytest.approx(
        full.metrics().mean_travel_time, rel=0.02
    )


@pytest.mark.parametrize("speed", [8.33, 16.67])
@pytest.mark.parametrize("who", [PLAIN, driver(accel=2.5, headway=1.0), driver(length=12, accel=1)])
def test_a_queue_discharges_as_the_detailed_one_does(who, speed):
    phases = [(40, "r"), (12, "G"), (3, "y"), (40, "r"), (35, "G"), (3, "y")]
    scenario = lit_road(phases, speed=speed).flow(["A-B", "B-C"], 2000, drivers=who).build()
    queued, full = both(scenario)
    assert queued.metrics().finished == pytest.approx(full.metrics().finished, rel=0.12)


@pytest.mark.parametrize("signals", [(), ("B",), ("C",), ("B", "D")])
def test_a_red_light_holds_and_its_queue_spills_back_across_every_border(signals):
    scenario = corridor("G", "G", "r")
    queued = refereed(scenario, 900, every=5, drain=False, detail=Detail(signals))
    full = refereed(scenario, 900, every=900, drain=False)
    assert queued.metrics().finished == 0
    assert queued.metrics().running == pytest.approx(full.metrics().running, rel=0.1)
    assert queued.metrics().waiting_to_enter > 150
    assert queued.metrics().longest_wait == pytest.approx(full.metrics().longest_wait, abs=15)


@pytest.mark.parametrize("controller", ["plan", "max-pressure"])
def test_the_centre_of_a_grid_keeps_its_delay(controller):
    centre = [f"J{x}_{y}" for x in (3, 4, 5) for y in (3, 4, 5)]
    queued, full = both(grid(7, 7).until(1800), controller, Detail(centre))
    assert delay_at(queued, centre) == pytest.approx(delay_at(full, centre), rel=0.1)
    assert queued.episode.state.driving.updates < 0.3 * full.episode.state.driving.updates


def test_the_area_moves_and_nobody_is_lost_or_overlaps():
    sim = Simulation(grid(3, 3, rate=700).until(600), "cycle")
    referee, was_detailed = Referee(sim), []
    for detail in [NOWHERE, Detail(["J1_1"]), None, Detail(["J3_3"], 300), Detail(["J2_1"])] * 2:
        sim.run(57)
        before = sim.metrics()
        sim.set_detail(detail)
        assert sim.metrics().running == before.running
        for _ in range(6):
            sim.step()
            referee.look()
        referee.count()
        was_detailed.append(len(sim.vehicles(detailed_only=True)) / len(sim.vehicles()))
    referee.drain()
    assert referee.faults == []
    assert sim.metrics().finished == sim.metrics().due
    assert was_detailed[5] < 0.05 < was_detailed[6] < 0.3 < 0.9 < was_detailed[7]


def test_three_ways_to_choose_the_area():
    def junctions(detail):
        roads = Simulation("grid-3x3", detail=detail).detailed_roads()
        return {road.partition("-")[2] for road in roads}

    assert junctions(Detail(["J1_1", "J3_3"])) == {"J1_1", "J3_3"}
    assert junctions(Detail(["J2_2"], 310)) == {"J2_2", "J1_2", "J3_2", "J2_1", "J2_3"}
    assert junctions(Detail(polygon=[(200, 200), (700, 200), (700, 400), (200, 400)])) == {
        "J1_1",
        "J2_1",
    }
    env = gym.make("trafficgym/Signal-v0", scenario="grid-3x3", signal="J1_2", detail=Detail())
    env.reset(seed=0)
    assert {road[-4:] for road in env.unwrapped.traffic().detailed_roads()} == {"J1_2"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"signals": ["nope"]}, "unknown signal 'nope'"),
        ({"signals": "J1_1"}, "expected a list"),
        ({"distance": 100}, "needs signals"),
        ({"distance": float("nan")}, "0 or more metres"),
        ({"polygon": [(0, 0), (1, 1)]}, "three or more"),
        ({"polygon": [(5, 5), (6, 5), (6, 6)]}, "holds no junction"),
        ({"radius": 3}, "expected a Detail"),
    ],
)
def test_a_bad_area_is_refused_and_changes_nothing(given, message):
    sim = Simulation("grid-2x2", detail=Detail(["J1_1"]))
    roads = sim.detailed_roads()
    with pytest.raises(ValueError, match=message):
        sim.set_detail(given)
    assert sim.detailed_roads() == roads


def test_looking_snapshots_and_pickles_change_nothing():
    plain, watched = (Simulation("grid-3x3", "advanced-mp", detail=Detail(["J2_2"])) for _ in "ab")
    plain.run(600)
    recording = watched.record(7)
    for _ in range(30):
        watched.run(10.5)
        watched.metrics(), watched.longest_waits(), watched.signal_delays()
    assert recording.counts[-1] == watched.metrics().running
    saved = watched.snapshot()
    watched.set_detail(None)
    watched.run(50)
    watched.restore(saved)
    watched = pickle.loads(pickle.dumps(watched))
    watched.run(285)
    assert watched.metrics() == plain.metrics()
    assert watched.detailed_roads() == plain.detailed_roads()


def test_rewards_add_up_to_the_waiting_on_coarse_roads_too():
    sim = Simulation("grid-2x2", detail=Detail(["J1_1"]))
    sim.run(900)
    sim.signal_delays()
    measures, metrics = sim.episode.state.signals.measures, sim.metrics()
    assert measures["waited"].sum() * sim.dt == pytest.approx(
        metrics.mean_waiting_time * metrics.due
    )
    assert measures["delay"].sum() == pytest.approx(metrics.mean_delay * metrics.due, rel=0.02)


def test_riders_go_round_a_closure_and_a_blocked_lane_is_detailed():
    sim = Simulation(grid(3, 3).until(600), detail=NOWHERE)
    sim.run(200)
    sim.close_road("J1_2-J2_2")
    block = sim.block_lane("J2_1-J3_1_0")
    assert "J2_1-J3_1" in sim.detailed_roads()
    with pytest.raises(ScenarioError, match="in the detailed area"):
        sim.stop_vehicle(str(sim.vehicles().id[-1]))
    sim.run(300)
    assert not np.char.startswith(sim.vehicles().lane, "J1_2-J2_2").any()
    sim.clear(block)
    assert sim.detailed_roads() == []
    sim.run(2500)
    assert sim.metrics().finished == sim.metrics().due


@pytest.mark.parametrize("signals", [(), ("A",)])
def test_a_ring_of_full_queues_is_a_gridlock(signals):
    builder, corners = (
        Builder(duration=2400),
        dict(zip("ABCD", [(0, 0), (1, 0), (1, 1), (0, 1)], strict=True)),
    )
    for name, (x, y) in corners.items():
        builder.junction(name, 150 * x, 150 * y, control="signal")
        builder.junction(name.lower(), 450 * x - 150, 450 * y - 150).road(name.lower(), name)
    ring = ["A-B", "B-C", "C-D", "D-A"]
    for road in ring:
        builder.road(*road.split("-"))
    for start, name in enumerate(corners):
        builder.flow([f"{name.lower()}-{name}", *(ring * 3)[start : start + 7]], 900, drivers=PLAIN)
    sim = Simulation(builder.build(), detail=Detail(signals))
    sim.run()
    assert {lane[:3] for lane in sim.gridlock().lanes} == set(ring)


def test_baselines_and_agents_meet_the_same_area():
    def stay(readings):
        return readings.phase

    options = {"detail": Detail(), "signals": ["J1_1"], "duration": 300, "seeds": 1}
    result = trafficgym.evaluate("grid-2x2", ["plan", stay], **options)
    sim = Simulation("grid-2x2", detail=Detail(["J1_1"]))
    sim.run(300)
    assert result.of("plan")[0].metrics == sim.metrics()
