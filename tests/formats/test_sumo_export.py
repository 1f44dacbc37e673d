"""An exported scenario loads again as it was, and SUMO runs it to nearly our result."""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple

import trafficgym
from benchmarks.export import compare
from benchmarks.programmes import shown_here, shown_in_sumo
from tests.formats.test_sumo_programmes import EW, NS, config, logic, net, stages  # noqa: F401
from tests.scenes import ARMS, SAMPLES, THROUGH, cityflow_files, cross
from trafficgym import Builder, Driver, Incident, ScenarioError, ScenarioWarning, export_sumo
from trafficgym.formats.sumo.car_following import idm_parameters, krauss_parameters
from trafficgym.formats.sumo.export.names import Unique, sumo_id
from trafficgym.scenario.drivers import CLASSES
from trafficgym.scenario.pedestrians import Crossing

pytestmark = pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")
EXAMPLES = Path(__file__).parents[2] / "examples"
EIGHT = {n: {"movements": [m]} for n, m in enumerate("WBL EBT SBL NBT EBL WBT NBL SBT".split(), 1)}
SPLITS = [15, 35, 12, 28, 20, 30, 12, 28]


@pytest.fixture
def sumo():
    pytest.importorskip("libsumo")
    return Path(pytest.importorskip("sumo").SUMO_HOME, "bin", "sumo")


def junction(names="ENWS", centre="C", control="signal", left_hand=False, **road):
    builder = Builder(duration=400, left_hand=left_hand).junction(centre, 0, 0, control=control)
    for name, (x, y) in zip(names, ARMS.values(), strict=True):
        builder.junction(name, 200 * x, 200 * y).road(name, centre, **road).road(centre, name)
    return builder.random_trips(800)


def sheet(**keys):
    return junction(pockets={"left": 50}).signal("C", **keys).build()


def grid(*incidents):
    return trafficgym.load("grid-2x2").scale_demand(0.4).until(400).replace(incidents=incidents)


def reloaded(scenario, folder, **options):
    """What SUMO is given for our sake draws no note."""
    written = export_sumo(scenario, folder / "out", **options)
    with warnings.catch_warnings(action="error"):
        return trafficgym.load(written)


def finished(scenario, seed=0):
    sim = trafficgym.Simulation(scenario, seed=seed)
    sim.run()
    return sim


def in_sumo(scenario, controller="plan", **options):
    result = trafficgym.evaluate(scenario, controller, seeds=1, backend="sumo", **options)
    return result.results[0].metrics


CASES = {
    "left-hand": lambda: junction(left_hand=True, lanes=2).build(),
    "all-way-stop": lambda: junction(control="all-way-stop").build(),
    "right-before-left": lambda: junction(control="right-before-left").build(),
    "on-ramp": lambda: trafficgym.load("on-ramp").until(200),
    "free rings": lambda: sheet(phases=EIGHT, passage=2),
    "lagging turn": lambda: sheet(
        phases=EIGHT, passage=2, splits=SPLITS, offset=17, rings=["2 1 | 3 4", "5 6 | 7 8"]
    ),
    "one ring": lambda: sheet(
        phases=[{"movements": [way]} for way in ("EB", "WB", "NB", "SB")],
        passage=2,
        splits=[25, 25, 20, 20],
        offset=11,
    ),
    "people and buses": lambda: trafficgym.load(EXAMPLES / "high-street.yaml").until(500),
    "limits": lambda: grid(
        Incident("limit", "J1_1-J2_1", 0, 300, speed=2),
        Incident("limit", "J1_1-J2_1_0", 100, 200, speed=8),
    ),
    "closed entry": lambda: grid(Incident("close", "J0_1-J1_1", 50, 350)),
    "closed road": lambda: grid(Incident("close", "J1_1-J2_1", 50, 350)),
    "SUMO's own": lambda: trafficgym.load(SAMPLES / "0.2.0/free-turn").until(400),
}


@pytest.mark.parametrize("name", CASES)
def test_sumo_and_a_second_load_give_nearly_our_travel_time(name, sumo):
    found = compare(CASES[name]())
    assert found.sumo == pytest.approx(found.here, rel=0.15)
    assert found.reloaded == pytest.approx(found.here, rel=0.05)


def test_a_public_cityflow_set_agrees_too(sumo, data):
    assert abs(compare(trafficgym.load(data / "cityflow/hangzhou_1x1").until(600)).error) < 0.15


def test_the_command_writes_valid_files_that_plain_sumo_runs(cli, sumo, tmp_path):
    arguments = EXAMPLES / "high-street.yaml", "--end", 200, "--out", tmp_path / "o"
    with warnings.catch_warnings(action="always"):
        status, _, notes = cli("export", "--to", "sumo", *arguments)
    assert status == 0 and "no push buttons" in notes and "priority" in notes
    trips = tmp_path / "trips.xml"
    command = [sumo, "-c", tmp_path / "o/scenario.sumocfg", "--tripinfo-output", trips]
    subprocess.run(command, check=True, capture_output=True)
    arrived = {element.tag for element in ElementTree.parse(trips).getroot()}
    assert arrived == {"tripinfo", "personinfo"}
    command = [sumo.with_name("netconvert"), "-s", "o/network.net.xml", "-o", "edited.net.xml"]
    subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)  # as netedit opens it


@pytest.mark.parametrize("seed", [0, 3])
def test_the_same_vehicles_drive_the_same_roads_again(seed, tmp_path):
    scenario = trafficgym.load("arterial").scale_demand(1.3).until(300)
    again = reloaded(scenario, tmp_path, seed=seed)
    assert set(again.network.lanes) == set(scenario.network.lanes)
    links = [
        {(c.source, c.target, c.signal, c.link, round(c.length, 2)) for c in s.network.connectors}
        for s in (scenario, again)
    ]
    assert links[0] == links[1]
    assert [(s.phases, s.offset) for s in again.network.signals] == [
        (s.phases, s.offset) for s in scenario.network.signals
    ]
    mine, theirs = (finished(each, seed).trips() for each in (scenario, again))
    assert mine["id"].tolist() == theirs["id"].tolist()
    assert np.mean(mine["arrived"] == theirs["arrived"]) > 0.5 * np.mean(mine["arrived"] > 0)


def test_every_field_of_a_driver_comes_back(tmp_path):
    own = Driver("own", "taxi", dawdle=0.5, engine=0.7, occupancy=3, has_priority=True, bias=-0.1)
    scenario = junction().build().with_drivers({own: 1, CLASSES["truck"]: 1})
    again = reloaded(scenario.replace(discretionary_changes=False, reroute_share=0.3), tmp_path)
    assert set(again.demand.drivers) == {own, CLASSES["truck"]}
    assert (again.discretionary_changes, again.reroute_share) == (False, 0.3)
    assert not again.routes_by_speeds


@given(st.floats(0.2, 8), st.floats(0.3, 3), st.floats(0, 1))
def test_one_of_sumos_drivers_becomes_itself_again(accel, tau, sigma):
    driver = Driver(**idm_parameters(accel, 4.5, tau, sigma, 2.5, is_idm=False))
    expected = {"accel": accel, "tau": tau, "sigma": sigma}
    assert krauss_parameters(driver) == pytest.approx(expected, abs=1e-6)
    assert krauss_parameters(CLASSES["normal"]) is None


def test_incidents_come_back(tmp_path):
    incidents = (
        Incident("limit", "J1_1-J2_1_0", 10, 90, speed=4),
        Incident("close", "J1_2-J2_2", 20, 80),
        Incident("divert", "J1_1-J2_1", 30, 70, signs=("J0_1-J1_1",), share=0.5),
    )
    assert reloaded(grid(*incidents), tmp_path).incidents == incidents


def test_a_block_holds_traffic_in_sumo_and_is_no_trip(sumo):
    scenario = cross("priority").flow(THROUGH["W"], 600).build().until(300)
    blocked = scenario.replace(incidents=(Incident("block", "W-C_0", 0, 200),))
    metrics, here = in_sumo(blocked), finished(blocked).metrics()
    assert metrics.due == here.due
    assert metrics.mean_travel_time == pytest.approx(here.mean_travel_time, rel=0.15)
    assert metrics.mean_delay > 2 * in_sumo(scenario).mean_delay


def test_people_go_from_one_crosswalk_to_the_next(sumo, tmp_path):
    scenario = junction().crosswalk("C", 200, arm="W").crosswalk("C", 0.01, arm="N").build()
    walk = Crossing("C:W", after=20), Crossing("C:N", True, 50)
    people = scenario.pedestrians
    people = type(people)(people.crosswalks, (walk,) * len(people.walks), people.flows)
    scenario = scenario.replace(pedestrians=people)
    (again,) = reloaded(scenario, tmp_path).pedestrians.walks
    assert [crossing.is_reversed for crossing in again] == [False, True]
    assert again[1].after == pytest.approx(50, abs=5)
    there, here = in_sumo(scenario), finished(scenario).metrics()
    assert there.mean_pedestrian_delay == pytest.approx(here.mean_pedestrian_delay, rel=0.25)


def test_a_fixed_sheet_shows_the_same_lights_each_second(sumo, tmp_path):
    phases = EIGHT | {2: {"movements": ["EBT"], "permitted": ["EBL"]}}
    phases[1] = {"movements": ["WBL", "NBR"]}
    scenario = sheet(phases=phases, splits=SPLITS, offset=17, turn_on_red=True)
    theirs = shown_in_sumo(export_sumo(scenario, tmp_path), 800)["C"][1::2]
    assert theirs[200:] == shown_here(scenario)["C"][200:]  # a controller first comes into step


def test_plans_change_by_the_time_of_day(tmp_path):
    scenario = trafficgym.load(EXAMPLES / "main-street.yaml")
    for signal in reloaded(scenario, tmp_path).network.signals:
        assert [plan.cycle for plan in signal.schedule.plans] == [80, 100]
        assert signal.schedule.switches == ((900, 1),)


def test_a_red_straight_after_a_green_gets_a_yellow_and_the_actions_stay(tmp_path):
    scenario = trafficgym.load(cityflow_files(tmp_path))
    again = reloaded(scenario, tmp_path)
    states = [phase.state for phase in again.network.signals[0].phases]
    for before, after in zip(states, states[1:] + states[:1], strict=True):
        assert ("g", "r") not in set(zip(before, after, strict=True))
    first, second = (trafficgym.sb3_vec_env(each) for each in (scenario, again))
    assert first.phases(first.signal_ids[0]) == second.phases(first.signal_ids[0])
    mine, theirs = (trafficgym.Simulation(each, "cycle:12") for each in (scenario, again))
    for _ in range(100):  # a change takes as long, and stops the same movements
        mine.run(1), theirs.run(1)
        assert mine.signals() == theirs.signals()


def test_the_back_end_sees_the_same_lanes_as_our_engine(sumo, tmp_path):
    """CityFlow counts lanes from the other side, so SUMO has other names for them."""
    files, seen = cityflow_files(tmp_path), []
    for backend in ("trafficgym", "sumo"):
        env = trafficgym.sb3_vec_env(files, backend=backend, observation="counts", duration=200)
        env.seed(0)
        env.reset()
        for _ in range(30):
            observations, *_ = env.step(np.zeros(1, int))
        seen.append((env.observation_labels, env.layout.split(observations)[0][0, :, 0]))
        env.close()
    assert seen[0][0] == seen[1][0]
    assert np.ptp(seen[0][1]) > 0.3
    assert seen[1][1] == pytest.approx(seen[0][1], abs=0.11)


def test_the_back_end_follows_a_longer_episode_and_leaves_no_files(sumo, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    scenario = trafficgym.load(cityflow_files(tmp_path)).between(0, 50)
    before, options = set(tmp_path.iterdir()), {"duration": 120, "protocol": "resco"}
    here = trafficgym.evaluate(scenario, "cycle", seeds=1, **options).results[0].metrics
    assert in_sumo(scenario, "cycle", **options).due == here.due > scenario.expected_vehicles
    assert set(tmp_path.iterdir()) == before


def test_the_back_end_says_what_it_leaves_out(sumo):
    scenario = junction().build().until(20).replace(incidents=(Incident("stop", "x.0"),))
    with pytest.warns(ScenarioWarning, match="stops vehicle 'x.0' is left out"):
        in_sumo(scenario)


def test_any_text_can_be_a_name(sumo, tmp_path):
    names = ["a b", '"/><x>&', ":x;y|z", "Straße,%20\x01"]
    drivers = {Driver("my car", "robo taxi"): 1, Driver("my car", length=6): 1}
    scenario = junction(names, "c'*?\\!").build().with_drivers(drivers)
    with pytest.warns(ScenarioWarning, match="escaped.*'robo taxi' is called 'custom1'"):
        export_sumo(scenario, tmp_path)
    there = in_sumo(scenario, "max-pressure:10")
    here = trafficgym.evaluate(scenario, "max-pressure:10", seeds=1).results[0].metrics
    assert there.mean_travel_time == pytest.approx(here.mean_travel_time, rel=0.15)


@given(st.lists(st.text("a#2%: ,", max_size=4)))
def test_ids_stay_apart(ids):
    assert len(set(map(sumo_id, ids))) == len(set(ids))
    unique = Unique()
    assert len({unique(id) for id in ids}) == len(ids)
    assert not any(id.startswith(":") or {*id} & {*" ,"} for id in map(sumo_id, ids))


def test_no_file_is_replaced(cli, tmp_path):
    (tmp_path / "demand.rou.xml").write_text("mine")
    status, _, error = cli("export", "intersection", "--to", "sumo", "--out", tmp_path)
    assert status == 2 and "already holds demand.rou.xml" in error
    assert os.listdir(tmp_path) == ["demand.rou.xml"]
    assert (tmp_path / "demand.rou.xml").read_text() == "mine"


def test_what_sumo_cannot_run_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(ScenarioError, match="begins at -60 s"):
        export_sumo(junction().build().between(-60, 100), tmp_path / "out")
    assert not os.listdir(tmp_path)


def test_sumos_adaptive_programmes_come_back(net, tmp_path):  # noqa: F811
    for name, own in {
        "gaps": logic("actuated", stages(NS, EW), **{"max-gap": 2.5}),
        "delay": logic("delay_based", stages(NS, EW), minTimeloss=2),
    }.items():
        (tmp_path / name).mkdir()
        scenario = trafficgym.load(config(net, tmp_path / name, own))
        again = reloaded(scenario, tmp_path / name)
        mine, theirs = (s.network.signals[0].schedule.plans[0] for s in (scenario, again))
        assert (theirs.logic, theirs.least_delay) == (name, mine.least_delay)
        assert [step[:5] for step in map(astuple, theirs.steps)] == [
            step[:5] for step in map(astuple, mine.steps)
        ]
        assert [(d.lane, round(d.start, 1), d.passage) for d in theirs.detectors] == [
            (d.lane, round(d.start, 1), d.passage) for d in mine.detectors
        ]
