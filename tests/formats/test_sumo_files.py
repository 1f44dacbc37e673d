import gzip
import re

import gymnasium
import numpy as np
import pytest

import trafficgym
from tests.scenes import SAMPLES, refereed
from trafficgym import ScenarioError, ScenarioWarning, Simulation, load

NET = SAMPLES / "twin.net.xml"
ACROSS = 'from="WA" to="BE"'


def with_routes(folder, body, net=NET):
    (folder / "own.rou.xml").write_text(f"<routes>{body}</routes>")
    return load(net, demand=folder / "own.rou.xml")


def config(folder, body, options="", additional=None):
    (folder / "own.rou.xml").write_text(f"<routes>{body}</routes>")
    (folder / "own.add.xml").write_text(f"<additional>{additional or ''}</additional>")
    files = (
        f'<net-file value="{NET}"/><route-files value="own.rou.xml"/>'
        '<additional-files value="own.add.xml"/>'
    )
    (folder / "own.sumocfg").write_text(
        f"<configuration><input>{files}</input>{options}</configuration>"
    )
    return folder / "own.sumocfg"


def trips(scenario, seconds=None):
    sim = Simulation(scenario)
    sim.run(seconds)
    return sim.trips()


def test_vehicles_trips_and_flows_all_run(tmp_path):
    body = '<route id="r" edges="WA AB BE"/><vehicle id="a" depart="0" route="r"/>'
    body += '<vehicle id="b" depart="0:01:00"><route edges="NA AW"/></vehicle>'
    body += "".join(f'<trip id="t{i}" depart="{i}.2" from="SB" to="AN"/>' for i in range(3))
    body += (
        f'<!-- <flow id="old" number="5" {ACROSS}/> --><flow id="f" '
        f'begin="0" end="100" number="10" {ACROSS}/>'
    )
    found = trips(with_routes(tmp_path, body))
    assert len(found["id"]) == 15
    assert not np.isnan(found["arrived"]).any()
    assert (
        dict(zip(found["id"], found["depart"], strict=True)).items()
        >= {"b": 60, "t1": 1.2, "f.9": 90}.items()
    )


@pytest.mark.parametrize(
    ("rate", "count", "error"),
    [
        ('end="600" period="10"', 60, 0),
        ('end="600" vehsPerHour="360"', 60, 0),
        ('perHour="360" number="7"', 7, 0),
        ('begin="0" end="0" number="12"', 12, 0),
        ('end="600" number="0"', 0, 0),
        ('end="3000" period="exp(0.1)"', 300, 55),
        ('end="3000" probability="0.1"', 300, 55),
        ('probability="0.5" number="20"', 20, 0),
    ],
)
def test_every_way_to_write_a_flow(tmp_path, rate, count, error):
    scenario = with_routes(
        tmp_path, f'<trip id="t" depart="0" {ACROSS}/><flow id="f" {rate} {ACROSS}/>'
    )
    assert len(trips(scenario)["id"]) - 1 == pytest.approx(count, abs=error)


def test_types_and_distributions(tmp_path):
    body = (
        '<vType id="bus" vClass="bus" probability="1"/><vType '
        'id="small" length="3" probability="3"/>'
    )
    body += '<vTypeDistribution id="mix" vTypes="bus small"/><routeDistribution id="ways">'
    body += (
        '<route id="a" edges="WA AN" probability="0.2"/><route id="b" '
        'edges="WA AB BE" probability="0.8"/>'
    )
    body += '</routeDistribution><flow id="f" type="mix" route="ways" end="3600" number="2000"/>'
    scenario = with_routes(tmp_path, body)
    listed = Simulation(scenario).episode.schedule.departures
    assert [driver.length for driver in scenario.demand.drivers] == [12, 3]
    assert (listed.driver.mean(), listed.route.mean()) == pytest.approx((0.75, 0.8), abs=0.04)


def test_departure_attributes_count_the_sidewalk_lane(tmp_path):
    sim = Simulation(
        with_routes(
            tmp_path,
            f'<trip id="t" depart="0" departLane="1" departPos="50" departSpeed="0" {ACROSS}/>',
        )
    )
    sim.step()
    assert (sim.vehicles().lane[0], round(sim.vehicles().s[0])) == ("WA_1", 50)
    assert "WA_0" not in sim.scenario.network.lanes


def test_the_window_follows_the_demand_unless_it_is_given(tmp_path):
    body = f'<flow id="f" begin="25205" end="26000" number="20" {ACROSS}/>'
    assert (with_routes(tmp_path, body).begin, len(trips(with_routes(tmp_path, body))["id"])) == (
        25200,
        20,
    )
    with pytest.raises(ScenarioError, match="no vehicle departs in the window from 0 to 3600"):
        load(config(tmp_path, body, '<time><begin value="0"/><end value="3600"/></time>'))
    with pytest.warns(ScenarioWarning, match="10 vehicles depart before the window"):
        assert (
            len(
                trips(load(config(tmp_path, body, '<begin value="25600"/><end value="26100"/>')))[
                    "id"
                ]
            )
            == 10
        )


def test_one_light_over_two_junctions_is_one_agent(tmp_path):
    env = trafficgym.parallel_env(with_routes(tmp_path, f'<trip id="t" depart="0" {ACROSS}/>'))
    assert env.possible_agents == ["both"]
    assert {label.split("/")[0] for label in env.observation_labels["both"]} >= {
        "WA_1",
        "NA_0",
        "SB_0",
        "AB_0",
    }


@pytest.mark.parametrize(
    ("kind", "phases", "greens"),
    [
        ("static", "G:30 y:4 r:2 g:20 Y:3", [(0, 4, 2), (3, 3, 0)]),
        ("actuated", "G:30 y:4 g:20 y:4", [(0, 4, 0), (2, 4, 0)]),
        ("static", "G:30 g:20", [(0, 0, 0), (1, 0, 0)]),
        ("static", "O:30 s:5 o:20 u:5", [(0, 5, 0), (2, 5, 0)]),
    ],
)
@pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")
def test_the_last_programme_is_active_and_its_greens_are_the_actions(
    tmp_path, kind, phases, greens
):
    links = len(re.search('state="(.*?)"', NET.read_text().partition("<phase")[2])[1])
    steps = "".join(
        f'<phase state="{step[0] * links}" duration="{step[2:]}"/>' for step in phases.split()
    )
    logic = f'<tlLogic id="both" programID="other" type="{kind}">{steps}</tlLogic>'
    scenario = load(config(tmp_path, f'<trip id="t" depart="0" {ACROSS}/>', additional=logic))
    assert [(g.phase, g.yellow, g.all_red) for g in scenario.network.signals[0].greens] == greens
    assert gymnasium.make("trafficgym/Signal-v0", scenario=scenario).action_space.n == 2


@pytest.mark.parametrize("net", ["twin.net.xml", "twin-left.net.xml"])
def test_gzipped_files_and_either_side_of_the_road_run_without_overlap(tmp_path, net):
    (tmp_path / "net.xml.gz").write_bytes(gzip.compress((SAMPLES / net).read_bytes()))
    pairs = [("WA", "BE"), ("EB", "AW"), ("NA", "BS"), ("SB", "AN"), ("WA", "AN"), ("EB", "BS")]
    body = "".join(
        f'<flow id="{a}{b}" end="300" period="exp(0.08)" from="{a}" to="{b}"/>' for a, b in pairs
    )
    scenario = with_routes(tmp_path, body, tmp_path / "net.xml.gz")
    assert scenario.network.left_hand == ("left" in net)
    assert refereed(scenario, 300).metrics().finished > 100


def test_what_is_not_simulated_is_listed_once(tmp_path):
    body = (
        '<container id="p" depart="0"/><container id="q" depart="0"/><trip id="t" depart="0" '
        f'{ACROSS}></trip><calibrator id="c"/>'
    )
    with pytest.warns(ScenarioWarning, match=r"containers \(2\).*calibrators.* \(1\)") as caught:
        with_routes(tmp_path, body)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (
            '<vehicle id="v" depart="0"><route edges="WA BE"/></vehicle>',
            "flow 'v'.*no turn from road 'WA' to 'BE'",
        ),
        ('<vehicle id="v" depart="0" route="gone"/>', "<vehicle id=\"v\">: route is 'gone'"),
        (f'<trip id="v" depart="soon" {ACROSS}/>', "depart is 'soon'"),
        (f'<trip id="v" depart="nan" {ACROSS}/>', "depart is 'nan'"),
        (f'<trip id="v" depart="0" type="x" {ACROSS}/>', "type is 'x'"),
        (f'<trip id="v" depart="0" departLane="0" {ACROSS}/>', "departLane 0"),
        (f'<trip id="v" depart="0" {ACROSS}/>' * 2, "used twice"),
        ('<trip id="v" depart="0" fromTaz="a" toTaz="b"/>', "fromTaz is 'a'"),
        ('<trip id="v" depart="0" from="WA"/>', "from and to edges"),
        (f'<flow id="v" end="9" number="3" period="2" {ACROSS}/>', "at most two"),
        (f'<flow id="v" probability="1.5" {ACROSS}/>', "0 to 1"),
        (f'<trip id="v" depart="0" {ACROSS}><stop busStop="b"/></trip>', "busStop is 'b'"),
        (f'<trip id="v" depart="0" {ACROSS}><stop lane="x"/></trip>', "lane is 'x'"),
        (
            '<vehicle id="v" depart="0"><route edges="WA AN"/><stop edge="BE"/></vehicle>',
            "stop on road 'BE' is not on its route",
        ),
        ('<vType id="t" vClass="lorry"/>', "vClass is 'lorry'"),
        ('<include href="own.rou.xml"/>', "includes itself"),
        ('<include href="gone.xml"/>', "gone.xml: no such file"),
        ("<trip", "line 1"),
    ],
)
def test_a_wrong_route_file_names_the_element_and_the_cause(tmp_path, body, cause):
    with pytest.raises(ScenarioError, match=f"own.rou.xml.*{cause}"):
        with_routes(tmp_path, body)


def test_a_scenario_knows_its_config_until_its_demand_changes(tmp_path, monkeypatch):
    path = config(tmp_path, f'<trip id="t" depart="0" {ACROSS}/>')
    monkeypatch.chdir(tmp_path)
    scenario = load(path.name)
    assert scenario.config == scenario.scale_demand(2).config == path
    assert scenario.until(60).config is None
    assert load(NET, demand="own.rou.xml").config is None
