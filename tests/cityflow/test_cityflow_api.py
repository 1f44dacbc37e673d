import json
import os

import pytest

import trafficgym.cityflow as cityflow
from tests.scenes import cityflow_files
from trafficgym import ScenarioError, ScenarioWarning

ACROSS = ["road_0_1_0", "road_1_1_0"]


def engine_for(folder, steps=0, flows=None, **config):
    engine = cityflow.Engine(str(cityflow_files(folder, flows=flows, **config)), thread_num=1)
    return run(engine, steps)


def run(engine, steps):
    for _ in range(steps):
        engine.next_step()
    return engine


def shape_of(value):
    if isinstance(value, dict):
        return {key: shape_of(item) for key, item in value.items()}
    return (
        [shape_of(item) for item in value]
        if isinstance(value, list)
        else value
        if isinstance(value, int)
        else type(value)
    )


def test_queries_describe_a_queue_at_red(tmp_path):
    engine = engine_for(
        tmp_path,
        60,
        [
            {"route": ACROSS, "endTime": 10},
            {"route": ACROSS, "startTime": 59, "interval": 0.2, "endTime": 59.2},
        ],
        rlTrafficLight=True,
    )
    queue = ["flow_0_0", "flow_0_1", "flow_0_2"]
    assert (engine.get_current_time(), engine.get_vehicle_count()) == (60, 4)
    assert sorted(engine.get_vehicles(include_waiting=True)) == [*queue, "flow_1_0", "flow_1_1"]
    assert engine.get_lane_vehicles()["road_0_1_0_1"] == [*queue, "flow_1_0"]
    counts = engine.get_lane_vehicle_count()
    assert list(counts) == sorted(counts)
    assert (
        len(counts),
        counts["road_0_1_0_1"],
        engine.get_lane_waiting_vehicle_count()["road_0_1_0_1"],
    ) == (24, 4, 3)
    assert engine.get_vehicle_speed()["flow_0_0"] == 0
    assert engine.get_vehicle_distance()["flow_0_0"] == pytest.approx(284.5, abs=0.5)
    assert [engine.get_leader(id) for id in queue] == ["", *queue[:2]]
    assert engine.get_vehicle_info("flow_1_1") == {"running": "0"}
    assert (
        engine.get_vehicle_info("flow_0_0").items()
        >= {
            "road": ACROSS[0],
            "intersection": "i_1_1",
            "route": "road_0_1_0 road_1_1_0 ",
            "speed": "0.000000",
        }.items()
    )
    assert engine.get_average_travel_time() == pytest.approx((60 + 55 + 50 + 1 + 0.8) / 5)
    engine.set_tl_phase("i_1_1", 1)
    assert run(engine, 100).get_vehicle_count() == 0


def test_answers_have_the_ids_and_shapes_of_the_real_cityflow(tmp_path):
    pytest.importorskip("cityflow")
    from trafficgym.envs.backends.cityflow import new_engine

    mine = engine_for(tmp_path, 20)
    real = run(new_engine(tmp_path / "roadnet.json", tmp_path / "flow.json", False), 20)
    for name in (name for name in dir(real) if name.startswith("get_")):
        arguments = ["flow_0_1"] if name in ("get_vehicle_info", "get_leader") else []
        assert shape_of(getattr(mine, name)(*arguments)) == shape_of(
            getattr(real, name)(*arguments)
        ), name
    assert {name for name in dir(real) if name[0] != "_"} == {
        name for name in dir(mine) if name[0] != "_"
    }


def test_vehicles_can_be_pushed_slowed_and_sent_elsewhere(tmp_path):
    engine = engine_for(tmp_path, flows=[], rlTrafficLight=True)
    engine.push_vehicle({"length": 7, "speed": 5, "maxSpeed": 8}, ACROSS[:1])
    me = "manually_pushed_0"
    assert engine.get_vehicle_info(me) == {"running": "0"}
    assert run(engine, 10).get_vehicle_speed() == {me: pytest.approx(8, abs=0.01)}
    engine.set_vehicle_speed(me, 6)
    assert [run(engine, steps).get_vehicle_speed()[me] for steps in (1, 6)] == pytest.approx(
        [6, 8], abs=0.01
    )
    lane = int(engine.get_vehicle_info(me)["drivable"][-1])
    exits = ["road_1_1_1", "road_1_1_0", "road_1_1_3"]
    assert [
        engine.set_vehicle_route(id, [road])
        for id, road in ((me, exits[lane - 1]), (me, "x"), ("x", exits[0]), (me, exits[lane]))
    ] == [False, False, False, True]
    assert engine.get_vehicle_info(me)["route"] == f"road_0_1_0 {exits[lane]} "
    engine.set_tl_phase("i_1_1", 5)
    assert run(engine, 100).get_vehicle_count() == 0
    engine.reset()
    engine.push_vehicle({}, ACROSS)
    assert run(engine, 1).get_vehicles() == ["manually_pushed_1"]


def test_archives_restore_from_memory_and_from_a_file(tmp_path):
    engine = engine_for(tmp_path, 30, rlTrafficLight=True)
    engine.set_tl_phase("i_1_1", 2)
    engine.push_vehicle({"length": 6}, ACROSS)
    archive = cityflow.Archive(run(engine, 30))
    archive.dump(tmp_path / "saved.json")
    expected = run(engine, 50).get_vehicle_distance()
    engine.set_tl_phase("i_1_1", 1)
    engine.load(archive)
    other = engine_for(tmp_path, 5, rlTrafficLight=True)
    other.load_from_file(tmp_path / "saved.json")
    assert (
        run(engine, 50).get_vehicle_distance() == run(other, 50).get_vehicle_distance() == expected
    )
    (tmp_path / "bad.json").write_text(
        (tmp_path / "saved.json").read_text().replace("i_1_1", "i_9_9")
    )
    with pytest.raises(ScenarioError, match="i_9_9"):
        other.load_from_file(tmp_path / "bad.json")
    assert other.get_vehicle_distance() == expected


def test_reset_with_the_flag_repeats_and_without_it_runs_on(tmp_path):
    engine = engine_for(tmp_path, flows=[{"route": ACROSS[:1], "interval": 2}])
    first = run(engine, 25).get_lane_vehicles()
    engine.reset(seed=True)
    assert run(engine, 25).get_lane_vehicles() == first
    engine.reset()
    assert run(engine, 25).get_lane_vehicles() != first


def test_replay_files_have_the_viewers_format(tmp_path):
    engine = engine_for(
        tmp_path, 10, saveReplay=True, roadnetLogFile="log/net.json", replayLogFile="log/replay.txt"
    )
    engine.set_save_replay(False)
    run(engine, 5)
    static = json.loads((tmp_path / "log" / "net.json").read_text())["static"]
    assert (len(static["nodes"]), static["edges"][0]["nLane"], len(static["edges"])) == (5, 3, 8)
    assert all(len(node["outline"]) >= 6 for node in static["nodes"])
    lines = (tmp_path / "log" / "replay.txt").read_text().splitlines()
    vehicles, roads = (part.split(",") for part in lines[-1].split(";"))
    assert (len(lines), len(vehicles), vehicles[-1], roads[-1]) == (10, 5, "", "")
    assert vehicles[0].split()[1:] == ["294.000", "0.0000", "flow_0_0", "0", "5", "2"]
    assert "road_0_1_0 r g g" in roads


@pytest.mark.parametrize(
    ("method", "arguments", "error"),
    [
        ("set_tl_phase", ("nowhere", 0), ValueError),
        ("set_tl_phase", ("i_1_1", 9), ValueError),
        ("set_tl_phase", ("i_0_1", 0), ValueError),
        ("get_vehicle_info", ("flow_0_200",), RuntimeError),
        ("get_leader", ("x",), RuntimeError),
        ("set_vehicle_speed", ("flow_0_0", float("nan")), ValueError),
        ("push_vehicle", ({}, ["x"]), ScenarioError),
        ("push_vehicle", ({"length": -1}, ACROSS), ScenarioError),
        ("load", (None,), ValueError),
    ],
)
def test_where_cityflow_crashes_this_raises(tmp_path, method, arguments, error):
    with pytest.raises(error):
        getattr(engine_for(tmp_path, 3, rlTrafficLight=True), method)(*arguments)
    with pytest.raises(ScenarioError):
        cityflow.Engine(str(tmp_path / "missing.json"))


def test_a_pushed_vehicle_counts_at_once(tmp_path):
    engine = engine_for(tmp_path, 3, [{"route": ACROSS}])
    engine.push_vehicle({}, ACROSS)
    archive, both = engine.snapshot(), ["flow_0_0", "manually_pushed_0"]
    assert (engine.get_vehicles(), engine.get_vehicles(True)) == (both[:1], both)
    assert engine.get_average_travel_time() == 1.5
    assert (run(engine, 1).get_vehicles(True), engine.get_average_travel_time()) == (both, 2.5)
    engine.load(archive)
    assert engine.get_vehicles(True) == both
    engine.reset()
    assert engine.get_vehicles(True) == []


def test_a_route_that_cannot_be_driven_is_omitted_with_a_warning(tmp_path):
    with pytest.warns(ScenarioWarning, match="Invalid route 'flow_0'"):
        engine = engine_for(tmp_path, 3, [{"route": ACROSS[::-1]}, {"route": ACROSS}])
    with pytest.warns(ScenarioWarning, match="Invalid route 'manually_pushed_0'"):
        engine.push_vehicle({}, ACROSS[::-1])
    assert engine.get_vehicle_info("manually_pushed_0") == {"running": "0"}
    engine.push_vehicle({}, ACROSS)
    assert run(engine, 1).get_vehicles(True) == ["flow_1_0", "manually_pushed_1"]
    with pytest.raises(ScenarioError, match=r"flow_0.*unknown road 'x'"):
        engine_for(tmp_path, flows=[{"route": ["x", "y"]}])


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("set_tl_phase", ("i_1_1", 2)), ("set_save_replay", (True,)), ("set_replay_file", ("a",))],
)
def test_what_the_config_has_not_turned_on_does_nothing_but_warn(tmp_path, method, arguments):
    engine, plain = engine_for(tmp_path), engine_for(tmp_path, 60)
    with pytest.warns(ScenarioWarning, match="is true in the config"):
        getattr(engine, method)(*arguments)
    assert run(engine, 60).get_vehicle_distance() == plain.get_vehicle_distance()
    assert len(list(tmp_path.iterdir())) == 3


def test_the_engine_reads_from_the_working_folder_first(tmp_path, monkeypatch):
    cityflow_files(tmp_path, flows=[{"route": ACROSS, "interval": 10}])
    monkeypatch.chdir(tmp_path)
    engine = engine_for(tmp_path / "configs", 20, [{"route": ACROSS}])
    assert engine.get_vehicle_count() == 2


def test_file_names_may_be_absolute(tmp_path):
    names = {f"{key}File": str(tmp_path / f"{key}.json") for key in ("roadnet", "flow")}
    logs = {f"{key}LogFile": str(tmp_path / f"{key}.log") for key in ("roadnet", "replay")}
    engine_for(tmp_path, 3, dir="", saveReplay=True, **names, **logs)
    assert len((tmp_path / "replay.log").read_text().splitlines()) == 3


def test_no_log_or_archive_replaces_another_file_of_the_engine(tmp_path):
    logs = {"saveReplay": True, "roadnetLogFile": "net.log", "replayLogFile": "replay.log"}
    for name in ("config.json", "net.log"):
        with pytest.raises(ScenarioError, match="would overwrite"):
            engine_for(tmp_path, **logs | {"replayLogFile": name})
        assert len(list(tmp_path.iterdir())) == 3
    engine = engine_for(tmp_path, 3, **logs)
    os.link(tmp_path / "flow.json", tmp_path / "linked.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in before:
        with pytest.raises(ScenarioError, match="would overwrite"):
            engine.snapshot().dump(path)
        if path.name != "replay.log":
            with pytest.raises(ScenarioError, match="would overwrite"):
                engine.set_replay_file(path.name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_gaps_are_filled_by_length_however_slow_the_roads(tmp_path):
    ends = ["road_0_1_0", "road_2_1_0"]
    config = cityflow_files(tmp_path, 2, [{"route": ends}])
    roadnet = json.loads((tmp_path / "roadnet.json").read_text())
    for lane in next(road for road in roadnet["roads"] if road["id"] == "road_1_1_0")["lanes"]:
        lane["maxSpeed"] = 1
    (tmp_path / "roadnet.json").write_text(json.dumps(roadnet))
    engine = run(cityflow.Engine(config), 3)
    engine.push_vehicle({}, ends)
    assert run(engine, 5).set_vehicle_route("flow_0_1", ends[1:])
    for id in ("flow_0_0", "flow_0_1", "manually_pushed_0"):
        assert engine.get_vehicle_info(id)["route"] == "road_0_1_0 road_1_1_0 road_2_1_0 "
