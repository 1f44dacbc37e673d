"""Crosswalks, stops and lines, as the builder and YAML make them."""

from pathlib import Path

import numpy as np
import pytest

import trafficgym
from tests.scenes import PLAIN, THROUGH, cross, refereed, road
from trafficgym import Builder, ScenarioError, Simulation
from trafficgym.scenario.generators.town import town

EXAMPLE = Path(__file__).parents[2] / "examples" / "high-street.yaml"
TWO = [{"movements": ["EB", "WB"]}, {"movements": ["NB", "SB"]}]
EIGHT = {
    number: {"movements": [name]}
    for number, name in enumerate("WBL EBT SBL NBT EBL WBT NBL SBT".split(), 1)
}


def corner(arms="WENS", control="signal", **options):
    builder = cross(control, duration=600, **options)
    for arm in arms:
        builder.crosswalk("C", 200, arm=arm)
    return builder.random_trips(600)


def mid_block(junction="priority", **options):
    builder = Builder(duration=600).junction("A", -200, 0).junction("B", 200, 0)
    builder.junction("M", 0, 0, control=junction).crosswalk("M", 200, **options)
    builder.road("A", "M", two_way=True).road("M", "B", two_way=True)
    return builder.flow(["A-M", "M-B"], 900)


def served(scenario):
    """By crosswalk, the names of its phases."""
    phases = scenario.network.signals[0].schedule.plans[0].phases
    crosswalks = scenario.pedestrians.crosswalks
    return {c.id: "".join(p.name for p in phases if p.state[c.link] == "G") for c in crosswalks}


@pytest.mark.parametrize("width", [2, 3, 6])
def test_a_crosswalk_spans_its_arm_between_the_stop_line_and_the_cross_street(width):
    scenario = cross("signal", lanes=2).crosswalk("C", 60, arm="C-W", width=width).build()
    (crosswalk,) = scenario.pedestrians.crosswalks
    x, line = crosswalk.start[0], scenario.network.lanes["W-C_0"].shape[-1, 0]
    assert crosswalk.end[0] == pytest.approx(x)
    assert line < x - width / 2 and x + width / 2 < -6.4
    assert 12.8 <= crosswalk.length < 15.5


def test_at_a_sharp_corner_a_crosswalk_stays_off_the_next_arm():
    scenario = town(716, signalled=0.6, people=True)
    ends = np.concatenate([lane.shape[[0, -1]] for lane in scenario.network.lanes.values()])
    for crosswalk in scenario.pedestrians.crosswalks:
        path = np.linspace(crosswalk.start, crosswalk.end)
        assert np.linalg.norm(path[:, None] - ends, axis=2).min() > 1.6


def test_a_default_programme_clears_each_crosswalk_before_cross_traffic_and_keeps_its_cycle():
    scenario = corner(lanes=2).build()
    phases, plain = (
        scenario.network.signals[0].phases,
        corner("", lanes=2).network.signals[0].phases,
    )
    assert sum(p.duration for p in phases) == sum(p.duration for p in plain)
    seconds = [p.state for p in phases for _ in range(int(p.duration))] * 2
    for crosswalk in scenario.pedestrians.crosswalks:
        arm = crosswalk.id[-1]
        links = [c.link for c in scenario.network.connectors if c.source.startswith(f"{arm}-")]
        walks = np.flatnonzero([state[crosswalk.link] == "G" for state in seconds])
        traffic = np.flatnonzero([any(state[i] != "r" for i in links) for state in seconds])
        gaps = traffic[:, None] - walks
        assert len(walks) >= 14 and gaps[gaps >= 0].min() - 1 >= crosswalk.length / 1.2
    assert len(Simulation(scenario).episode.compiled.signals[0].greens) == 4


@pytest.mark.parametrize(
    ("junction", "control", "least", "most"),
    [("priority", None, 0, 1), ("priority", "plain", 1, 30), ("signal", None, 12, 25)],
)
def test_people_cross_mid_block(junction, control, least, most):
    metrics = refereed(mid_block(junction, control=control).build(), 600, 20).metrics()
    assert least <= metrics.mean_pedestrian_delay < most
    assert metrics.pedestrians == pytest.approx(33, abs=15)


@pytest.mark.parametrize(
    ("phases", "expected"),
    [
        (TWO, "2 2 1 1"),
        (EIGHT, "8 4 6 2"),
        ([*TWO, {"walk": 5}], "3 3 3 3"),
        ([*TWO, {"crosswalks": ["C:W", "C:N"]}], "3 2 3 1"),
    ],
)
def test_a_sheet_runs_a_crosswalk_with_the_traffic_beside_it_or_where_it_is_told(phases, expected):
    scenario = corner(lanes=2).signal("C", phases=phases, max_green=20).build()
    assert list(served(scenario).values()) == expected.split()
    assert 0 < refereed(scenario, 600, 20).metrics().longest_pedestrian_wait < 150


def test_a_sheet_has_a_walk_and_a_clearance_by_default():
    scenario = corner("W", lanes=2).signal("C", phases=TWO, max_green=20).build()
    first, second = scenario.network.signals[0].schedule.plans[0].phases
    needed = scenario.pedestrians.crosswalks[0].length / 1.2
    assert (first.walk, second.walk) == (0, 7)
    assert needed <= second.pedestrian_clearance + second.clearance < needed + 1


@pytest.mark.parametrize(
    ("phases", "message"),
    [
        ([TWO[0] | {"crosswalks": ["C:W"]}, TWO[1]], "phase 1 gives green .* 'C:W' and [EW]BT"),
        (EIGHT | {1: EIGHT[1] | {"crosswalks": ["C:W"]}}, "phases 1 and 6 may give .* WBT"),
        ([TWO[0] | {"crosswalks": ["x"]}, TWO[1]], "phase 1: there is no crosswalk 'x'"),
        ([TWO[0], TWO[1] | {"pedestrian_clearance": 2}], "phase 2: .* 2 s is too short"),
    ],
)
def test_an_unsafe_sheet_is_refused(phases, message):
    with pytest.raises(ScenarioError, match=f"signal 'C'.*{message}"):
        corner("W", lanes=2).signal("C", phases=phases, max_green=20).build()


def test_a_crosswalk_that_no_phase_serves_is_refused():
    with pytest.raises(ScenarioError, match=r"signal 'M': no phase serves crosswalk 'M'.* of 1;"):
        mid_block("signal").signal("M", phases=TWO[:1], max_green=20).build()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs an `arm`"),
        ({"arm": "Q"}, "arm 'Q' is unknown"),
        ({"arm": "W", "control": "signal"}, "`control: signal`"),
        ({"arm": "W", "width": 0}, "width is 0"),
        ({"arm": "W", "rate": -1}, "0 or more people an hour"),
    ],
)
def test_a_bad_crosswalk_is_refused(options, message):
    with pytest.raises(ScenarioError, match=f"crosswalk 'C.*{message}"):
        cross("priority").crosswalk("C", **{"rate": 9} | options).build()


@pytest.mark.parametrize(("bay", "is_held_up"), [(False, True), (True, False)])
def test_a_bus_holds_up_the_car_behind_unless_it_has_a_bay(bay, is_held_up):
    builder = road(500, 200).stop("s", "A-B", -200, dwell=40, bay=bay)
    builder.line("7", ["A-B"], stops=["s"], departures=[0]).vehicle(["A-B"], 15, driver=PLAIN)
    assert builder.demand.routes[0].stops[0].position == 300
    trips = refereed(builder.build(), 200, 5).trips()
    assert trips["id"][0] == "7.0" and 80 < trips["arrived"][0] < 100
    assert (trips["delay"][1] > 25) == is_held_up


def test_a_line_keeps_to_its_timetable():
    builder = cross("priority", duration=900)
    builder.start = 7 * 3600
    builder.stop("s", "C-E", 50).line(
        "7", THROUGH["W"], stops=["s"], times={"s": 100}, headway=240, begin="6:57", end="7:10"
    )
    trips = refereed(builder.build(), 900, 20).trips()
    assert list(trips["depart"]) == [60, 300, 540]
    assert trips["arrived"] - trips["depart"] == pytest.approx([117] * 3, abs=5)


def test_a_stop_may_lie_beside_a_pocket():
    builder = cross("signal")
    builder.roads.pop(2)
    builder.road("W", "C", pockets={"left": 60}).road("C", "W").stop("s", "W-C", -20)
    scenario = builder.line("7", ["W-C"], stops=["s"], headway=600).build()
    (stop,) = scenario.demand.routes[0].stops
    assert (stop.lane, stop.position) == ("W-C.60_0", pytest.approx(40))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either headway or departures"),
        ({"headway": 0}, "headway is 0"),
        ({"departures": ["7:00"]}, "needs the scenario's `start`"),
        ({"departures": ["soon"]}, "neither seconds nor"),
        ({"headway": 60, "stops": ["x"]}, "unknown stop 'x'"),
        ({"headway": 60, "times": {"far": 5}}, "not among its stops"),
        ({"headway": 60, "stops": ["far"]}, "stop 'far': position is 2000"),
    ],
)
def test_a_bad_line_is_refused(options, message):
    with pytest.raises(ScenarioError, match=f"line '7': .*{message}"):
        road().stop("far", "A-B", 2000).line("7", ["A-B"], **options)


def test_two_lines_cannot_share_an_id():
    with pytest.raises(ScenarioError, match="line '7': this id is used twice"):
        road().line("7", ["A-B"], headway=60).line("7", ["A-B"], departures=[5])


def test_the_example_serves_its_people_and_buses():
    sim = refereed(trafficgym.load(EXAMPLE), 3600, 120)
    buses = sim.metrics_by_class()["bus"]
    assert (buses.due, buses.people) == (17, 12 * 35 + 5 * 20)
    assert sim.metrics().pedestrians == pytest.approx(900, rel=0.1)
    assert {d.vehicle_class for d in sim.scenario.demand.drivers if d.has_priority} == {"bus"}


def test_a_base_keeps_its_people_under_a_new_sheet_and_beside_new_crosswalks(tmp_path):
    (tmp_path / "s.yaml").write_text(
        f"base: {EXAMPLE}\ncrosswalks: [{{junction: C, arm: N, id: more, rate: 5}}]\n"
        "signals: [{id: C, max_green: 9, phases: [{movements: [NB, SB]}, {movements: [EB, WB]}]}]"
    )
    scenario, base = trafficgym.load(tmp_path / "s.yaml"), trafficgym.load(EXAMPLE)
    assert scenario.pedestrians.flows[:-1] == base.pedestrians.flows
    assert [served(scenario)[id] for id in ("C:W", "C:N", "more")] == ["1", "2", "2"]
