"""Which steps of a programme are actions."""

from itertools import product

import gymnasium
import pytest
from msgspec.structs import replace

import trafficgym
from tests.core.test_clearance import parsed
from tests.core.test_stops import with_connectors
from tests.scenes import PLAIN, cross, lit_road
from trafficgym import Simulation
from trafficgym.scenario import Phase
from trafficgym.scenario.signals import programme

METER = "G:20 y:3 r:25"
MID_BLOCK = "Gr:77 yr:3 rG:5 rr:5"  # the second link is a crossing


def one_light(text):
    steps = [(duration, state) for state, duration in parsed(text)]
    return lit_road(steps, duration=600).flow(["A-B", "B-C"], 900, drivers=PLAIN).build()


def two_streets(text):
    """Link 0 is for the street from the west, link 1 for all others, and the rest for nobody."""
    signal = programme("C", [Phase(duration, state) for state, duration in parsed(text)])
    scenario = cross("signal", duration=600).flow(["W-C", "C-E"], 300).build()
    return with_connectors(scenario, lambda c: replace(c, link=int(c.source[0] != "W")), (signal,))


def actions(scenario, **options):
    env = gymnasium.make("trafficgym/Signal-v0", scenario=scenario, **options).unwrapped
    return env.phases(env.signal_ids[0])


@pytest.mark.parametrize(
    ("text", "now", "before"),
    [(METER, ("G", "r"), ("G",)), ("r:25 G:20 y:3", ("G", "r"), ("G",)), ("G:60", ("G",), ("G",))],
)
def test_a_signal_with_one_green_has_its_red_as_an_action(text, now, before):
    assert actions(one_light(text)) == now
    assert actions(one_light(text), clearance_actions=True) == before


@pytest.mark.parametrize("text", [METER, MID_BLOCK])
def test_red_comes_after_a_yellow_and_lasts_as_long_as_the_agent_likes(text):
    env = gymnasium.make("trafficgym/Signal-v0", scenario=one_light(text), decision=1)
    env.reset(seed=0)
    shown = ""
    for action in [0] * 10 + [1] * 10 + [0] * 10:
        env.step(action)
        shown += env.unwrapped.traffic().signals()["B"][0]
    assert shown == "G" * 10 + "yyy" + "r" * 7 + ("G" * 10 if text == METER else "r" * 5 + "G" * 5)


@pytest.mark.parametrize(
    "controller", ["webster", "actuated", "sotl", "max-pressure", "advanced-mp"]
)
def test_no_rule_stops_traffic_for_nobody(controller):
    sim = Simulation(one_light(MID_BLOCK), controller)
    assert {sim.run(2) or sim.signals()["B"] for _ in range(200)} == {"Gr"}


@pytest.mark.parametrize(
    ("text", "now", "before"),
    [
        ("GrrG:37 Grrr:5 yrrr:3 rGGr:37 rGrr:5 ryrr:3", ("GrrG", "rGGr"), 4),
        ("Grr:30 yrr:3 rGr:30 ryr:3 rrG:20 rrr:5", ("Grr", "rGr"), 3),
        ("Gr:30 yr:3 rG:30 ry:3 Gr:10 yr:3", ("Gr", "rG"), 3),
        ("Gr:30 yr:3 gG:30 yy:3 GG:10 yy:3", ("Gr", "gG", "GG"), 3),
    ],
)
def test_twin_greens_and_greens_for_nobody_are_not_actions(text, now, before):
    assert actions(two_streets(text)) == now
    assert len(actions(two_streets(text), clearance_actions=True)) == before


def test_the_green_that_is_kept_ends_with_the_yellow_of_its_twin():
    scenario = two_streets("GrrG:37 Grrr:5 yrrr:4 rGGr:37 rGrr:5 ryrr:3")
    env = gymnasium.make("trafficgym/Signal-v0", scenario=scenario, decision=1)
    env.reset(seed=0)
    shown = [env.step(1) and env.unwrapped.traffic().signals()["C"][:2] for _ in range(12)]
    assert shown == ["Gr"] * 5 + ["yr"] * 4 + ["rG"] * 3


@pytest.mark.parametrize(
    ("controller", "second"),
    [*product(["actuated", "max-pressure"], ["GG", "rG"]), ("sotl", "GG")],
)
def test_a_rule_serves_a_turner_who_waits_at_a_light_inside_the_junction(controller, second):
    scenario = cross("signal", lanes=2).vehicle(["W-C", "C-N"], driver=PLAIN).build()
    signal = programme("C", [Phase(30, "gr"), Phase(3, "yr"), Phase(20, second), Phase(3, "ry")])
    scenario = with_connectors(
        scenario, lambda c: replace(c, link=0, inner_link=1, wait_inside=c.length / 3), (signal,)
    )
    assert trafficgym.evaluate(scenario.until(120), controller).values(controller, "finished").all()
