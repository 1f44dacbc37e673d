"""People in SUMO's files, on a crossroads that netconvert gives sidewalks and crossings."""

import subprocess
from pathlib import Path

import pytest

from trafficgym import ScenarioError, ScenarioWarning, Simulation, evaluate, load

CARS = '<flow id="car" from="left0A0" to="A0bottom0" end="300" period="6" personNumber="3"/>'
ACROSS = 'from="left0A0" to="A0right0"'


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    program = Path(pytest.importorskip("sumo").SUMO_HOME, "bin", "netgenerate")
    path = tmp_path_factory.mktemp("walks") / "n.net.xml"
    options = "--grid --grid.number 1 --grid.attach-length 100 --tls.set A0 --no-turnarounds"
    walking = "--sidewalks.guess --crossings.guess"
    subprocess.run([program, *options.split(), *walking.split(), "-o", path], check=True)
    return path


def scenario_of(net, folder, people):
    (folder / "r.rou.xml").write_text(f"<routes>{CARS}{people}</routes>")
    files = f'<net-file value="{net}"/><route-files value="r.rou.xml"/>'
    (folder / "run.sumocfg").write_text(f'<configuration>{files}<end value="500"/></configuration>')
    return load(folder / "run.sumocfg")


@pytest.mark.parametrize(
    ("plan", "crossings"),
    [
        (f"<walk {ACROSS}/>", 1),
        (f"<personTrip {ACROSS}/>", 1),
        ('<walk edges="left0A0 A0bottom0"/>', 0),
        ('<walk from="left0A0" to="A0top0"/>', 2),
        (
            '<walk edges="left0A0 A0bottom0"/><stop edge="A0bottom0" duration="9"/>'
            '<walk to="A0right0"/>',
            1,
        ),
    ],
)
def test_a_walk_takes_the_crossings_on_its_way(net, tmp_path, plan, crossings):
    scenario = scenario_of(net, tmp_path, f'<person id="p" depart="0">{plan}</person>')
    (walk,) = scenario.pedestrians.walks
    assert len(walk) == crossings and scenario.notes == ()
    assert all(crossing.after > 80 for crossing in walk[:1])


def test_a_ride_is_noted_and_an_unknown_edge_is_an_error(net, tmp_path):
    rider = f'<person id="p" depart="0"><walk {ACROSS}/><ride to="A0top0" lines="1"/></person>'
    with pytest.warns(ScenarioWarning, match="passengers"):
        assert len(scenario_of(net, tmp_path, rider).pedestrians.walks[0]) == 1
    with pytest.raises(ScenarioError, match=r"person.*p.*no edge 'nowhere'"):
        scenario_of(net, tmp_path, '<person id="p" depart="0"><walk edges="nowhere"/></person>')


def test_they_wait_and_hold_up_turners_as_in_sumo(net, tmp_path):
    pytest.importorskip("libsumo")
    flow = f'<personFlow id="p" end="300" personsPerHour="480"><walk {ACROSS}/></personFlow>'
    scenario = scenario_of(net, tmp_path, flow)
    for controller in ("plan", "actuated"):
        here, there = (
            evaluate(scenario, controller, seeds=1, backend=backend, tune=False).results[0].metrics
            for backend in ("trafficgym", "sumo")
        )
        assert here.pedestrians == there.pedestrians == 40
        assert here.longest_pedestrian_wait == pytest.approx(there.longest_pedestrian_wait, abs=15)
        assert here.mean_travel_time == pytest.approx(there.mean_travel_time, rel=0.35)
    assert "pedestrian delay" in evaluate(scenario, "plan", seeds=1).cells()[0]
    sim = Simulation(scenario)
    assert len(sim.episode.compiled.signals[0].greens) == 2  # a clearance is no action
    sim.run()
    assert sim.metrics_by_class()["passenger"].people == 150
