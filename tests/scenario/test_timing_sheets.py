"""Timing sheets: what they show, and which are refused."""

from itertools import groupby
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trafficgym
from benchmarks.soak_signals import light_faults, with_logic
from tests.scenes import ARMS, PLAIN, SAMPLES, refereed
from trafficgym import Builder, Detail, ScenarioError, Simulation
from trafficgym.scenario.generators.compass import Movements
from trafficgym.scenario.generators.town import town

EXAMPLE = Path(__file__).parents[2] / "examples" / "main-street.yaml"
EIGHT = dict(enumerate("WBL EBT SBL NBT EBL WBT NBL SBT".split(), 1))
SPLITS = [15, 35, 12, 28] * 2
TWO = [{"movements": ["EB", "WB"], "split": 40}, {"movements": ["NB", "SB"], "split": 20}]
ROUTES = {"EBT": "WE", "WBT": "EW", "NBT": "SN", "SBT": "NS", "EBL": "WN", "WBL": "ES", "SBL": "NE"}


def crossing(start=None, left_hand=False, **sheet):
    builder = Builder(start=start, left_hand=left_hand).junction("C", 0, 0, control="signal")
    for name, (x, y) in ARMS.items():
        builder.junction(name, 250 * x, 250 * y).road("C", name)
        builder.road(name, "C", pockets={"right" if left_hand else "left": 60})
    return builder.signal("C", **sheet)


def eight(more=None, **sheet):
    phases = {n: {"movements": [name], **(more or {}).get(n, {})} for n, name in EIGHT.items()}
    return crossing(phases=phases, **{"max_green": 20} | sheet)


def send(builder, movement, rate=1800, **options):
    start, end = ROUTES[movement]
    return builder.flow([f"{start}-C", f"C-{end}"], rate, arrivals="even", drivers=PLAIN, **options)


def lights(builder, seconds, controller="plan", **options):
    """By movement, a letter for each second."""
    sim = Simulation(builder.build(), controller, **options)
    network = sim.scenario.network
    movements = Movements(network, (c for c in network.connectors if c.signal))
    states = [sim.run(1) or sim.signals()["C"] for _ in range(seconds)]
    return {
        movements.name(m): "".join(state[m.connectors[0].link] for state in states)
        for m in movements.all
    }


def greens(letters):
    """The start and the end of each green."""
    runs = [
        list(run) for on, run in groupby(range(len(letters)), lambda t: letters[t] in "Gg") if on
    ]
    return [(run[0], run[-1] + 1) for run in runs]


def test_a_fixed_plan_keeps_its_splits_and_its_offset():
    shown = lights(crossing(phases=TWO, yellow=4, all_red=1, cycle=60, offset=10), 130)
    assert shown["EBT"][10:130] == 2 * ("G" * 35 + "y" * 4 + "r" * 21)
    assert shown["NBT"][10:130] == 2 * ("r" * 40 + "G" * 15 + "y" * 4 + "r")
    assert shown["EBR"] == shown["EBT"] and shown["EBL"] == shown["EBT"].replace("G", "g")


def test_the_offset_may_be_to_the_yellow_and_counts_from_midnight():
    builder = crossing("0:01", phases=[TWO[0], TWO[1] | {"split": 50}], offset_to="yellow")
    assert greens(lights(builder, 150)["EBT"])[1] == (85, 120)


def test_a_movement_of_two_phases_in_a_row_stays_green_between_them():
    phases = [{"movements": ["EB"], "split": 20}, *TWO]
    shown = lights(crossing(phases=phases), 80)
    assert shown["EBT"] == "G" * 55 + "yyy" + "r" * 22
    assert shown["EBL"][:56] == "G" * 15 + "yyyrr" + "g" * 35 + "y"


def test_traffic_that_keeps_left_turns_right_across_the_other():
    shown = lights(crossing(left_hand=True, phases=TWO, turn_on_red=True), 60)
    assert (shown["EBR"][0], shown["EBL"][0], shown["NBL"][0], shown["NBR"][0]) == tuple("gGsr")


def test_without_calls_it_rests_and_a_call_is_served_for_the_minimum():
    builder = eight({2: {"recall": "min"}, 6: {"recall": "min"}}, min_green=8)
    shown = lights(builder.vehicle(["S-C", "C-N"], 100, driver=PLAIN), 200)
    ((start, end),) = greens(shown["NBT"])
    assert 115 < start < 130 and end - start == 8
    assert shown["SBT"] == shown["NBT"] and "G" not in shown["NBL"]
    assert greens(shown["EBT"]) == [(13, start - 5), (end + 5, 200)]


def test_a_green_maxes_out_from_a_conflicting_call_and_each_ring_times_its_own():
    builder = send(send(send(eight(), "EBL"), "WBT"), "EBT")
    shown = lights(builder, 400)
    assert {end - start for start, end in greens(shown["EBL"])[2:-1]} == {20}
    assert greens(shown["EBT"])[-1][1] == 400 and len(greens(shown["EBT"])) <= 2


@pytest.mark.parametrize(("force_off", "length"), [("floating", 23), ("fixed", 35)])
def test_coordination_gives_unused_time_as_the_force_offs_say(force_off, length):
    builder = send(eight(splits=SPLITS, offset=20, force_off=force_off), "NBT")
    shown = lights(builder, 400)
    assert [end % 90 for _, end in greens(shown["EBT"])[1:-1]] == [50] * 3
    assert {end - start for start, end in greens(shown["NBT"])[1:-1]} == {length}


def test_a_lagging_left_turn_follows_the_coordinated_phase():
    builder = send(eight(splits=SPLITS, rings=["2 1 | 3 4", "5 6 | 7 8"]), "WBL")
    shown = lights(send(send(builder, "NBT"), "EBL"), 400)
    assert (215, 225) in greens(shown["WBL"]) and (258, 268) in greens(shown["EBL"])


def test_a_lagging_left_turn_is_served_when_nothing_else_is_called():
    builder = eight(splits=SPLITS, rings=["2 1 | 3 4", "5 6 | 7 8"])
    shown = lights(builder.vehicle(["E-C", "C-S"], 150, driver=PLAIN), 400)
    assert [start for start, _ in greens(shown["WBL"])] == [215]


WALK = {"walk": 7, "pedestrian_clearance": 16}


@pytest.mark.parametrize("controller", ["plan", "actuated", "random"])
def test_no_controller_cuts_short_a_walk_that_is_on_recall(controller):
    builder = send(eight({4: WALK | {"pedestrian_recall": True}}), "EBT")
    found = greens(lights(builder, 600, controller)["NBT"])[:-1]
    assert len(found) > 2 and min(end - start for start, end in found) >= 23


def test_a_walk_that_nobody_calls_holds_nothing():
    builder = send(eight({4: WALK | {"recall": "min"}}), "EBT")
    assert {end - start for start, end in greens(lights(builder, 300)["NBT"])[1:-1]} == {5}


def test_a_phase_for_pedestrians_alone_is_timed_but_is_no_action():
    builder = crossing(phases=[*TWO, WALK | {"split": 30}])
    assert lights(builder, 90)["NBT"] == "r" * 40 + "G" * 15 + "yyy" + "r" * 32
    assert gymnasium.make("trafficgym/Signal-v0", scenario=builder.build()).action_space.n == 2


def test_plans_change_by_the_time_of_day_and_come_into_step():
    plans = [
        {"from": "6:00", "splits": [30, 30]},
        {"from": "7:05 AM", "splits": [70, 30], "offset": 25},
    ]
    phases = [{"movements": phase["movements"]} for phase in TWO]
    found = greens(lights(crossing("7:00", phases=phases, plans=plans), 800)["EBT"])
    assert found[:5] == [(t, t + 25) for t in range(0, 300, 60)]
    assert found[-3:-1] == [(525, 590), (625, 690)]
    at_night = greens(lights(crossing("2:00", phases=phases, plans=plans), 300)["EBT"])
    assert at_night[-2] == (125, 190)


def test_detectors_see_the_queue_model_too():
    builder = send(send(eight(), "EBT", 600), "SBL", 120)
    sim = Simulation(builder.build().until(600), detail=Detail(()))
    sim.run(900)
    assert sim.metrics().finished == sim.metrics().due == 120


def with_phase(number, **phase):
    return {"more": {number: phase}}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (with_phase(2, movements=["EBT", "WBL"]), "phase 2 gives green at once to .*EBT"),
        (
            with_phase(5, movements=["NBT", "EBL"]),
            "phases 1 and 5 may give green at once to WBL and NBT",
        ),
        (with_phase(2, permitted=["NBT"]), "NBT.*conflict"),
        (with_phase(3, movements=[], permitted=["SBR"]), "no phase serves SBL"),
        (with_phase(3, movements=["SBX"]), "phase 3: there is no movement 'SBX', expected one of"),
        (with_phase(4, walk=7), "phase 4: expected both walk and pedestrian_clearance"),
        (with_phase(4, pedestrian_recall=True), "phase 4: pedestrian_recall needs walk"),
        (with_phase(4, min_green=30), "phase 4: max_green is 20"),
        (with_phase(4, yellow=0), "phase 4: yellow is 0"),
        ({"splits": SPLITS, "cycle": 100}, "phases 1, 2, 3, 4 come to 90 s, but the cycle is 100"),
        (
            {"splits": [15, 40, 12, 23, *SPLITS[4:]]},
            "miss the barrier: the splits of phases 1, 2 come to 55 s, and those of phases 5, 6",
        ),
        ({"splits": [8, 42, *SPLITS[2:]]}, "phase 1: its split of 8 s is shorter than its minimum"),
        (
            {"splits": SPLITS, **with_phase(3, **WALK, pedestrian_recall=True)},
            "phase 3: its split of 12 s is shorter than its walk",
        ),
        ({"cycle": 90}, "expected a split for phase 1, 2"),
        ({"splits": {9: 10}}, "there is no phase 9"),
        ({"splits": SPLITS, "coordinated": [2, 8]}, "the coordinated phases are phases 2, 8"),
        ({"rings": ["1 2 | 3 4", "5 6 | 7"]}, "expected each of 1, 2, 3, 4, 5, 6, 7, 8 once"),
        ({"rings": ["1 2 | 3 4", "5 6 7 8"]}, "the same number of barriers"),
        ({"plans": [{"from": "6:00"}, {"from": "9:00"}]}, "need the scenario's `start`"),
        ({"plans": [{"from": "25:00"}]}, "'25:00' is not a time of day"),
        ({"plans": [{"from": "6:00"}], "cycle": 90}, "give cycle in each plan"),
    ],
)
def test_an_impossible_sheet_names_the_signal_and_the_phases(sheet, message):
    with pytest.raises(ScenarioError, match=f"signal 'C'.*{message}"):
        eight(**sheet).build()


def test_a_sheet_may_time_a_signal_of_another_map(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "base: intersection\nsignals:\n- id: ID\n  phases:\n"
        "  - {movements: [eb, wb], split: 50}\n  - {movements: [nb, sb], split: 25}\n".replace(
            "ID", trafficgym.load("intersection").network.signals[0].id
        )
    )
    sim = refereed(trafficgym.load(tmp_path / "s.yaml").until(300), 300, every=5)
    assert sim.scenario.network.signals[0].schedule.plans[0].cycle == 75
    (tmp_path / "t.yaml").write_text(
        f"base: {SAMPLES / 'twin.net.xml'}\nsignals: [{{id: A, phases: []}}]"
    )
    with pytest.raises(ScenarioError, match="signal 'A': there is no such signal"):
        trafficgym.load(tmp_path / "t.yaml")


def test_the_example_gives_the_arterial_a_green_wave(tmp_path):
    def eastbound_delay(text):
        text = text.replace(
            "main-street-counts.csv", str(EXAMPLE.with_name("main-street-counts.csv"))
        )
        probes = "  - {route: [W-Oak, Pine-E], rate: 60, id: probe}\n"
        (tmp_path / "s.yaml").write_text(text + probes)
        sim = Simulation(tmp_path / "s.yaml")
        sim.run()
        return sim.trips()["delay"][
            np.char.startswith(sim.trips()["id"].astype(str), "probe")
        ].mean()

    text = EXAMPLE.read_text()
    against = text.replace("offset: 27", "offset: 77").replace("offset: 58", "offset: 50")
    assert eastbound_delay(text) < 0.9 * eastbound_delay(against)


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 10_000), st.sampled_from([0.3, 0.5, 1.0]))
def test_any_logic_shows_safe_lights_and_serves_everybody(seed, dt):
    scenario = with_logic(town(seed, pockets=0.4).until(300), np.random.default_rng(seed))
    sim = Simulation(scenario, dt=dt)
    shown = [sim.step() or sim.signals() for _ in range(round(500 / dt))]
    assert list(light_faults(scenario.network, shown, dt)) == []
    sim.run(1500)
    assert sim.metrics().finished == sim.metrics().due
