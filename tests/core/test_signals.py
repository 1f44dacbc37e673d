from itertools import groupby, pairwise

import gymnasium
import numpy as np
import pytest

import trafficgym
from tests.scenes import PLAIN, THROUGH, cityflow_files, cross, lit_road, track
from trafficgym import Protocol, Simulation
from trafficgym.control import CONTROLLERS


def spells(states, dt=0.5):
    return [(state, dt * len(list(run))) for state, run in groupby(states)]


def shown(sim, seconds, signal="C"):
    states = []
    for _ in range(round(seconds / sim.dt)):
        sim.step()
        states.append(sim.signals()[signal])
    return states


def test_at_yellow_the_near_car_clears_and_the_far_one_stops():
    def scenario(*cars):
        builder = cross("signal", arm=400, speed=14, green=10)
        line = builder.network.lanes["W-C_0"].length
        for id, distance in cars:
            builder.vehicle(
                THROUGH["W"], driver=PLAIN, id=id, speed=14, position=line - distance - 140
            )
        return builder.vehicle(
            THROUGH["S"], driver=PLAIN, id="cross", speed=0, position=line - 1
        ).build()

    cars = track(Simulation(scenario(("near", 5), ("far", 80))), 28)
    assert cars["near"]["speed"].min() > 13
    assert cars["near"]["lane"][-1] == "C-E_0"
    assert (cars["far"]["lane"][-1], cars["far"]["speed"][-1]) == ("W-C_0", 0)
    assert cars["cross"]["time"][cars["cross"]["lane"] == "S-C_0"].max() >= 15


@pytest.mark.parametrize("hold", range(1, 21))
def test_every_change_has_its_full_yellow_all_red_and_minimum_green(hold):
    env = gymnasium.make("trafficgym/Signal-v0", decision=1.0).unwrapped
    env.reset(seed=0)
    recording = env.traffic().record(0.5)
    for phase in (0, 1, 2, 3):
        for _ in range(hold):
            env.step(phase)
    for _ in range(25):
        env.step(3)
    changes = 0
    for link in recording.colours[1:].T:
        runs = spells(link.tolist())
        for (colour, seconds), following in pairwise(runs):
            if colour >= 3:
                assert seconds >= 5
                assert following == (1, 3.0)
                changes += 1
    assert changes
    assert {
        seconds for is_red, seconds in spells((recording.colours[1:] == 0).all(1)) if is_red
    } == {2.0}


def test_a_request_that_comes_too_early_is_masked_and_waits():
    env = gymnasium.make("trafficgym/Signal-v0", min_green=12.0).unwrapped
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 0, 0, 0]
    recording = env.traffic().record(0.5)
    masks = [env.step(2)[-1]["action_mask"].tolist() for _ in range(6)]
    assert masks == [[1, 0, 0, 0]] * 2 + [[0, 0, 1, 0]] * 3 + [[1, 1, 1, 1]]
    assert recording.times[(recording.colours == 1).any(1)][0] == 12.5


def test_a_plan_runs_as_written_with_its_offset():
    states = shown(Simulation(cross("signal", green=20, offset=7).build()), 57)
    assert [seconds for _, seconds in spells(states)] == [2, 3, 2, 20, 3, 2, 20, 3, 2]


def test_cycle_gives_each_phase_30_s_with_its_change():
    states = shown(Simulation("intersection", "cycle"), 125)
    assert [seconds for _, seconds in spells(states)] == [30] + [3, 2, 25] * 3 + [3, 2]


def test_cityflow_changes_pass_through_phase_0_and_colight_uses_four_phases(tmp_path):
    config = cityflow_files(tmp_path)
    assert gymnasium.make("trafficgym/Signal-v0", scenario=config).action_space.n == 8
    env = gymnasium.make("trafficgym/Signal-v0", scenario=config, protocol="colight").unwrapped
    env.reset()
    recording = env.traffic().record(0.5)
    env.step(1)
    assert (env.action_space.n, env.traffic().time) == (4, 15)
    assert spells((recording.colours[1:] >= 3).sum(1).tolist()) == [(4, 5), (6, 10)]


def test_maximum_green_ends_a_phase():
    env = gymnasium.make("trafficgym/Signal-v0", max_green=20.0).unwrapped
    env.reset(seed=0)
    recording = env.traffic().record(0.5)
    masks = [env.step(0)[-1]["action_mask"].tolist() for _ in range(60)]
    assert max(seconds for _, seconds in spells(map(bytes, recording.colours[1:]))) == 20
    assert [0, 1, 1, 1] in masks


def test_maximum_red_serves_a_waiting_lane():
    def longest(**rules):
        env = gymnasium.make("trafficgym/Signal-v0", scenario="major-minor", duration=900, **rules)
        env.reset(seed=1)
        return [env.step(0) for _ in range(180)][-1][-1]["metrics"]["longest_wait"]

    assert longest() > 500
    assert longest(max_red=60.0) < 80


def test_maximum_red_does_not_spend_every_green_on_lanes_that_are_blocked():
    builder = cross("signal", duration=900)
    for start, end, begin in (("W", "E", 0), ("E", "W", 0), ("N", "S", 200)):
        builder.flow([f"{start}-C", f"C-{end}"], 400, begin=begin)
    builder.signal(
        "C", phases=[{"movements": [name], "split": 20} for name in ("EB", "WB", "NB", "SB")]
    )
    builder.incident("close", "C-E").incident("close", "C-W")
    sim = Simulation(builder.build(), "cycle", protocol=Protocol(max_red=30))
    sim.run()
    assert sim.metrics().finished > 30


def lopsided():
    return (
        cross("signal")
        .flow(THROUGH["N"], 900, drivers=PLAIN)
        .flow(THROUGH["W"], 150, drivers=PLAIN)
        .build()
    )


@pytest.mark.parametrize(
    "name", [name for name in CONTROLLERS if name not in ("plan", "cycle", "random")]
)
def test_each_controller_beats_an_even_split_on_lopsided_demand(name):
    even, other = (Simulation(lopsided(), controller) for controller in ("cycle", name))
    even.run()
    other.run()
    assert other.metrics().mean_delay < 0.5 * even.metrics().mean_delay


def test_webster_follows_its_formula():
    sim = Simulation(lopsided(), "webster", protocol=Protocol(decision=0.5))
    lost, ratios = 14, np.array([150, 900]) / 1800
    cycle = (1.5 * lost + 5) / (1 - ratios.sum())
    greens = [seconds for state, seconds in spells(shown(sim, 200)) if "G" in state][2:4]
    assert greens == pytest.approx(2 + (cycle - lost) * ratios / ratios.sum(), abs=0.6)


def test_actuated_rests_in_green_and_skips_empty_phases():
    builder = cross("signal", lanes=3).vehicle(THROUGH["N"], 100, driver=PLAIN)
    states = {
        state for state in shown(Simulation(builder.build(), "actuated"), 300) if "G" in state
    }
    assert len(states) == 2


def test_pressure_control_does_not_hold_a_phase_that_serves_nobody_first_in_line():
    builder = (
        cross("signal", lanes=2)
        .vehicle(["N-C", "C-E"], driver=PLAIN)
        .flow(THROUGH["W"], 600, end=100)
    )
    sim = Simulation(
        builder.incident("block", "C-E_0", position=1.0, end=50).build(), "max-pressure"
    )
    sim.run(600)
    assert sim.metrics().finished == sim.metrics().due


def test_demand_that_cannot_enter_is_kept_and_costs_reward():
    builder = lit_road([(30, "G"), (3, "y"), (30, "r")], before=75)
    sim = Simulation(
        lit_road([(900, "r"), (9, "G")], before=72)
        .flow(["A-B", "B-C"], 3600, arrivals="even", count=100, drivers=PLAIN)
        .build()
    )
    sim.run(200)
    before = sim.metrics()
    sim.run(100)
    assert (before.due, before.running, before.waiting_to_enter) == (100, 10, 90)
    assert sim.metrics().mean_delay - before.mean_delay == pytest.approx(100)
    assert builder.network.signals[0].greens[0].yellow == 3

    scenario = (
        cross("signal", arm=85)
        .flow(THROUGH["N"], 3600, arrivals="even", count=100, drivers=PLAIN)
        .build()
    )
    totals = []
    for phases in ([0] * 100, [step // 6 % 2 for step in range(100)]):
        env = gymnasium.make("trafficgym/Signal-v0", scenario=scenario)
        env.reset(seed=0)
        totals.append(sum(env.step(phase)[1] for phase in phases))
    assert totals[0] < 1.5 * totals[1] < 0


def test_signals_without_an_agent_follow_their_plans_tick_for_tick():
    env = gymnasium.make("trafficgym/Signal-v0", scenario="grid-2x2", signal="J2_1").unwrapped
    sim = Simulation("grid-2x2")
    env.reset(seed=0)
    mine, plain = env.traffic().record(0.5), sim.record(0.5)
    for step in range(80):
        env.step(step // 3 % 4)
    sim.run(400)
    same = (mine.colours == plain.colours).all(0).reshape(4, -1).all(1)
    assert dict(zip(sim.signals(), same, strict=True)) == {
        "J1_1": True,
        "J1_2": True,
        "J2_1": False,
        "J2_2": True,
    }


@pytest.mark.parametrize("name", ["maxpressure", "cycle:x", "cycle:-1", None])
def test_an_unknown_controller_is_refused(name):
    with pytest.raises(ValueError, match="controller"):
        trafficgym.Simulation(controller=name)


def test_split_phasing_gives_each_arm_a_protected_phase_after_the_shared_one():
    network = cross("signal", lanes=2, turns_across="split").network
    signal, arms = network.signals[0], [c.source[0] for c in network.connectors]
    states = [signal.phases[green.phase].state for green in signal.greens]
    served = [
        {arm for arm, shown in zip(arms, state, strict=True) if shown != "r"} for state in states
    ]
    assert served == [{"E", "W"}, {"E"}, {"W"}, {"N", "S"}, {"N"}, {"S"}]
    assert ["g" in state for state in states] == [True, False, False] * 2


def test_max_queue_changes_only_for_a_queue_that_is_longer_by_its_factor():
    def passed(factor):
        builder = cross("signal", lanes=3, duration=280).flow(THROUGH["N"], 1400, drivers=PLAIN)
        for time in (60, 62, 64, 66, 68, 70):
            builder.vehicle(THROUGH["W"], time, driver=PLAIN)
        sim = Simulation(builder.build(), f"max-queue:{factor}@1")
        sim.run()
        trips = sim.trips()
        return np.count_nonzero(~np.isnan(trips["arrived"]) & (trips["depart"] < 100))

    assert passed(14) == passed(1) - 6
