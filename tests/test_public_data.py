import hashlib
import json

import gymnasium
import numpy as np
import pytest

import trafficgym
from benchmarks import agreement, corpus
from benchmarks.timing import CITYFLOW_SETS, RESCO_SETS
from tests.scenes import refereed
from trafficgym import ScenarioError, Simulation, analysis, load
from trafficgym.formats.datasets import datasets

SETS = [*CITYFLOW_SETS, *RESCO_SETS, "single-intersection", "4x4-Lucas"]
MAPS = [
    "osm/arizona_highways.osm",
    "osm/borough_sausage_links.osm",
    "osm/tiny_roundabout.osm",
    "opendrive/Town01.xodr",
    "opendrive/fabriksgatan_traffic_lights.xodr",
    "opendrive/multi_intersections.xodr",
]


def test_the_checksums_are_those_of_the_public_files(data):
    for dataset in datasets().values():
        assert [
            hashlib.sha256((data / dataset.folder / file.name).read_bytes()).hexdigest()
            for file in dataset.files
        ] == [file.sha256 for file in dataset.files]


def test_results_land_near_the_peers(data):
    reference = data.parent / "reference" / "peer-results.json"
    if not reference.is_file():
        pytest.skip("the peers' recorded results are not beside the data")
    rows = [agreement.compare(row) for row in json.loads(reference.read_text())]
    cityflow, sumo = (
        np.abs([row.error for row in rows if row.peer["peer"] == name])
        for name in ("CityFlow", "SUMO")
    )
    assert np.median(cityflow) <= 0.05
    assert np.mean(cityflow <= 0.15) >= 0.9
    assert np.median(sumo) <= 0.07
    assert sumo.max() <= 0.2
    for row in (row for row in rows if row.peer["peer"] == "SUMO"):
        assert row.here["due"] == pytest.approx(row.peer["due"], rel=0.001)
        assert row.here["finished"] == pytest.approx(
            row.peer["finished"], rel=0.15 if "arterial" in row.peer["scenario"] else 0.03
        )


@pytest.mark.parametrize("name", SETS)
def test_every_set_runs_in_every_kind_of_environment(data, name):
    options = {"scenario": load(name), "duration": 100}
    for id in ("trafficgym/Signal-v0", "trafficgym/Network-v0"):
        for env in (gymnasium.make(id, **options), gymnasium.make_vec(id, 2, **options)):
            env.reset(seed=0)
            observation, *_, info = [env.step(env.action_space.sample()) for _ in range(20)][-1]
            assert observation in env.observation_space
            assert np.all(info["metrics"]["running"] > 0)
    zoo, sb3 = trafficgym.aec_env(**options), trafficgym.sb3_vec_env(**options)
    zoo.reset(seed=0), sb3.reset()
    for _ in zoo.agent_iter():
        zoo.step(None if zoo.last()[3] else 0)
    assert (
        sb3.step(np.zeros(sb3.num_envs, int))[0].shape[0]
        == len(zoo.possible_agents)
        == len(options["scenario"].network.signals)
    )


@pytest.mark.parametrize("controller", ["plan", "max-pressure"])
@pytest.mark.parametrize("name", RESCO_SETS)
def test_resco_networks_run_without_overlap_and_drain(data, name, controller):
    metrics = refereed(load(name), 3600, every=10, controller=controller).metrics()
    assert metrics.finished == metrics.due


@pytest.mark.parametrize(
    ("controller", "seed"),
    [("efficient-mp", 2), ("efficient-mp", 4), ("max-pressure", 2), ("max-pressure", 18)],
)
def test_opposing_turners_on_a_short_median_do_not_interlock(data, controller, seed):
    sim = Simulation(load("ingolstadt21"), controller, seed=seed)
    sim.run(2000)
    assert not sim.metrics().gridlocked


@pytest.mark.parametrize("name", CITYFLOW_SETS)
def test_doubled_demand_under_random_phases_has_no_overlap_and_drains(data, name):
    metrics = refereed(
        load(name).until(900).scale_demand(2), 900, every=5, controller="random"
    ).metrics()
    assert metrics.finished == metrics.due or metrics.gridlocked


def test_manhattan_under_cycle_is_gridlocked_and_says_where(data, cli, tmp_path):
    status, printed, _ = cli(
        "evaluate",
        "manhattan",
        "-c",
        "cycle",
        "--protocol",
        "colight",
        "--seeds",
        1,
        "--report",
        tmp_path / "r.html",
    )
    assert status == 0
    assert "It began on road_" in printed
    assert "<h2>Gridlock under cycle</h2>" in (tmp_path / "r.html").read_text()


def test_cologne1(data, tmp_path):
    net, routes = (data / "sumo" / "cologne1" / f"cologne1.{kind}.xml" for kind in ("net", "rou"))
    assert load(net, demand=routes).begin == 25200
    (tmp_path / "a.sumocfg").write_text(
        f'<configuration><n value="{net}"/><r value="{routes}"/><b '
        'value="0"/><e value="3600"/></configuration>'
    )
    with pytest.raises(ScenarioError, match="no vehicle departs"):
        load(tmp_path / "a.sumocfg")
    last = trafficgym.evaluate(
        "cologne1", ["plan", "random", lambda readings: readings.phase], seeds=1
    ).summary()[-1]
    assert (last.controller, last.longest_wait > 3400) == ("<lambda>", True)

    env = gymnasium.make("trafficgym/Signal-v0", scenario="cologne1").unwrapped
    sim = trafficgym.Simulation("cologne1", "cycle")
    env.reset(seed=0)
    agent, baseline = env.traffic().record(0.5), sim.record(0.5)
    for step in range(48):
        env.step(step // 6 % 4)
    sim.run(240)
    assert env.signal_ids == ["GS_cluster_357187_359543"]
    assert np.array_equal(agent.colours, baseline.colours)
    assert (agent.colours == 1).any(1).sum() == 7 * 10


@pytest.mark.parametrize("name", ["cologne8", "ingolstadt21"])
def test_one_shared_policy_trains_on_unlike_junctions(data, name, tmp_path):
    scenario = load(name).until(900)
    run = trafficgym.train(
        scenario=scenario,
        protocol="resco",
        steps=100_000,
        slots=100,
        validations=2,
        out=tmp_path,
        quiet=True,
    )
    assert trafficgym.evaluate(scenario, [run, "cycle"], seeds=1).summary()[0].controller == str(
        run
    )


def test_calibration_on_ngsim_beats_the_default_driver_on_pairs_left_out(data):
    result = analysis.calibrate(data / "trajectories" / "ngsim_pairs.csv")
    assert result.pairs == 16
    assert result.held_out_error < result.default_error


def test_an_hour_of_jinan_replays_in_under_25_mb(data, tmp_path, cli):
    assert cli("render", "jinan", "--out", tmp_path / "r.html")[0] == 0
    assert 1e6 < (tmp_path / "r.html").stat().st_size < 25e6


@pytest.mark.parametrize("name", MAPS)
def test_every_map_imports_and_runs_an_hour(data, name, tmp_path, cli):
    pytest.importorskip("sumo")
    assert (
        cli("import", data / name, "--out", tmp_path, *["--signalise"] * ("Town01" in name))[0] == 0
    )
    scenario = load(tmp_path)
    assert (tmp_path / "map.png").is_file()
    assert scenario.network.left_hand == ("borough" in name)
    assert bool(scenario.network.signals) == ("roundabout" not in name)
    metrics = refereed(scenario, 3600, every=10).metrics()
    assert metrics.finished == metrics.due > 150
    assert cli("import", data / name, "--out", tmp_path)[0] == 2


def test_the_corpus_lands_near_sumo(data):
    reference = data.parent / "reference" / "corpus-results.json"
    if not reference.is_file():
        pytest.skip("SUMO's recorded results are not beside the data")
    recorded = json.loads(reference.read_text())
    names = ("big-intersection", "cologne3", "ingolstadt7", "pytsc-3x3", "tshub-j1", "wizard-a")
    assert max(abs(corpus.compare(name, recorded[name]).outside) for name in names) <= 0.15
