import json

import pytest

from tests.scenes import cityflow_files
from trafficgym import ScenarioError, ScenarioWarning, Simulation, load

ACROSS = ["road_0_1_0", "road_1_1_0"]


def outcome(source, **options):
    sim = Simulation(load(source, **options))
    sim.run(300)
    return sim.metrics()


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def real(roadnet):
    return next(node for node in roadnet["intersections"] if not node["virtual"])


def test_lanes_ids_and_flow_times_follow_cityflow(tmp_path):
    flows = [
        {"route": ACROSS, "interval": 18, "startTime": 0, "endTime": 3600},
        {"route": ACROSS, "startTime": 7, "endTime": 7},
    ]
    sim = Simulation(cityflow_files(tmp_path, flows=flows))
    lanes = sim.scenario.network.lanes
    assert lanes["road_0_1_0_0"].length == 285
    assert [lanes[f"road_0_1_0_{i}"].shape[0, 1] for i in range(3)] == [298, 294, 290]
    sim.run(10)
    assert sim.vehicles().id.tolist() == ["flow_0_0", "flow_1_0"]
    assert set(sim.vehicles().lane) == {"road_0_1_0_1"}
    sim.run(3700)
    assert sim.metrics().due == 202


def test_gaps_in_a_route_are_filled(tmp_path):
    config = cityflow_files(
        tmp_path, 2, [{"route": ["road_0_1_0", "road_0_1_0", "road_2_2_0"], "endTime": 0}]
    )
    sim = Simulation(config)
    sim.run()
    assert sim.metrics().finished == 1
    assert sim.trips()["travel_time"][0] > 4 * 285 / 11.2


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        (
            "flow.json",
            lambda f: f[0].update(route=["road_0_1_0", "nowhere"]),
            r"flow.json.*flow_0.*unknown road 'nowhere'",
        ),
        (
            "flow.json",
            lambda f: f[1].update(route=ACROSS[::-1]),
            r"flow.json.*flow_1.*cannot be driven",
        ),
        (
            "flow.json",
            lambda f: f[0].update(route="road_0_1_0"),
            r"flow.json.*Expected `array`.*\[0\].route",
        ),
        ("flow.json", lambda f: f[0].update(route=[]), r"flow.json.*flow_0.*route of 1"),
        ("flow.json", lambda f: f[0].update(interval=0), r"flow.json.*flow_0.*interval"),
        ("flow.json", lambda f: f[0].update(interval=1e-4), r"flow.json.*limit is 20,000,000"),
        ("flow.json", lambda f: f[0]["vehicle"].update(length=-5), r"flow.json.*length is -5"),
        ("flow.json", lambda f: f[0].update(startTime="nan"), r"flow.json.*finite"),
        (
            "roadnet.json",
            lambda r: real(r)["roadLinks"][0]["laneLinks"][0].update(endLaneIndex=7),
            r"roadnet.json.*i_1_1.*lane 7",
        ),
        (
            "roadnet.json",
            lambda r: real(r)["trafficLight"]["lightphases"][1].update(availableRoadLinks=[99]),
            r"i_1_1.*roadLink 99",
        ),
        ("roadnet.json", lambda r: r["roads"].append(r["roads"][0]), r"roadnet.json.*used 2 times"),
        (
            "roadnet.json",
            lambda r: r["roads"][0].update(lanes=[{"width": 3, "maxSpeed": 0}] * 3),
            r"roadnet.json.*speed is 0",
        ),
        (
            "config.json",
            lambda c: c.update(flowFile="gone.json"),
            r"config.json.*'gone.json'; tried .*gone.json",
        ),
        ("config.json", lambda c: c.pop("roadnetFile"), r"config.json.*roadnetFile"),
    ],
)
def test_a_broken_scenario_names_the_file_the_element_and_the_cause(tmp_path, file, change, cause):
    config = cityflow_files(tmp_path)
    edit(tmp_path / file, change)
    with pytest.raises(ScenarioError, match=cause):
        load(config)


def test_bad_trips_can_be_skipped_and_are_counted(tmp_path):
    config = cityflow_files(
        tmp_path, flows=[{"route": ACROSS}, {"route": ["x"]}, {"route": ACROSS[::-1]}]
    )
    with pytest.warns(ScenarioWarning, match="2 trips or flows were skipped"):
        assert outcome(config, skip_bad_trips=True).due == 60


@pytest.mark.parametrize("folder", ["", "./", "data/grid", "data/grid/", "data\\grid\\"])
def test_a_config_gives_one_scenario_from_any_working_folder(tmp_path, monkeypatch, folder):
    config = cityflow_files(tmp_path / "data" / "grid", dir=folder)
    expected = outcome(config.with_name("roadnet.json"), demand=config.with_name("flow.json"))
    for place, source in (
        (tmp_path, "data/grid/config.json"),
        (config.parent, "config.json"),
        (tmp_path / "data", "grid"),
    ):
        monkeypatch.chdir(place)
        assert outcome(source) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_by_another_editor_give_the_same_result(tmp_path, encoding):
    config = cityflow_files(tmp_path, flows=[{"route": ACROSS, "startTime": 10}])
    expected = outcome(config)
    for path in tmp_path.iterdir():
        text = (
            path.read_text().replace("\n", "\r\n").replace('"startTime": 10', '"startTime": 10.0')
        )
        path.write_bytes(text.encode(encoding))
    assert outcome(config) == expected
    assert expected.due == 58


def test_transitions_of_converted_files_are_not_actions(tmp_path):
    config = cityflow_files(tmp_path)
    steps = [(30, [1, 7]), (3, [1]), (30, [4, 10]), (3, [])]
    light = {"lightphases": [{"time": time, "availableRoadLinks": links} for time, links in steps]}
    edit(tmp_path / "roadnet.json", lambda roadnet: real(roadnet).update(trafficLight=light))
    assert [(green.phase, green.yellow) for green in load(config).network.signals[0].greens] == [
        (0, 3),
        (2, 3),
    ]


@pytest.mark.parametrize(("folder", "start"), [(".", "/"), ("./my_", "")])
def test_dir_and_a_name_are_joined_as_text(tmp_path, folder, start):
    config = cityflow_files(
        tmp_path, dir=folder, roadnetFile=f"{start}roadnet.json", flowFile=f"{start}flow.json"
    )
    for name in ("roadnet.json", "flow.json"):
        (tmp_path / name).rename(tmp_path / (folder + start + name))
    assert len(load(config).network.signals) == 1


def test_the_files_that_dir_names_come_before_those_beside_the_config(tmp_path, monkeypatch):
    cityflow_files(tmp_path / "data", flows=[{"route": ACROSS, "interval": 10}])
    config = cityflow_files(tmp_path / "configs", flows=[{"route": ACROSS}], dir="data/")
    assert load(config).expected_vehicles == 360
    monkeypatch.chdir(tmp_path / "data")
    edit(config, lambda content: content.update(dir="./"))
    with pytest.warns(ScenarioWarning, match="CityFlow, if started here, would read"):
        assert load(config).expected_vehicles == 720


def test_a_flow_starts_no_earlier_than_the_clock_and_may_end_before_it_starts(tmp_path):
    flows = [
        {"route": ACROSS, "startTime": -7, "endTime": 10},
        {"route": ACROSS, "startTime": 4, "endTime": 3},
    ]
    with pytest.warns(ScenarioWarning, match="1 flows end before they start.*flow_1"):
        sim = Simulation(cityflow_files(tmp_path, flows=flows))
    sim.run(20)
    assert sim.trips()["depart"].tolist() == [0, 5, 10]
    assert sim.trips()["id"][0] == "flow_0_0"


def test_a_link_is_as_fast_as_the_faster_of_its_lanes(tmp_path):
    config = cityflow_files(tmp_path)

    def slow_down(roadnet):
        for lane in next(road for road in roadnet["roads"] if road["id"] == ACROSS[1])["lanes"]:
            lane["maxSpeed"] = 3

    before = [c.speed for c in load(config).network.connectors]
    edit(tmp_path / "roadnet.json", slow_down)
    assert [c.speed for c in load(config).network.connectors] == before
