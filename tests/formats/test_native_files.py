import functools
import gzip
import hashlib
import http.server
import re
import shutil
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scenes import SAMPLES, cityflow_files
from trafficgym import Builder, ScenarioError, Simulation, load
from trafficgym.formats import datasets
from trafficgym.formats.files import read_bytes

EXAMPLE = Path(__file__).parents[2] / "examples" / "t-junction.yaml"
MAP = EXAMPLE.read_text().partition("demand:")[0]


def scenario_of(folder, text, **files):
    for name, content in files.items():
        (folder / f"{name}.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
    (folder / "own.yaml").write_text(text)
    return load(folder / "own.yaml")


def rates(scenario):
    """Vehicles an hour on each path."""
    found = {}
    for flow in scenario.demand.flows:
        for route, share in zip(
            flow.routes, np.divide(flow.route_weights, sum(flow.route_weights)), strict=True
        ):
            path = tuple(
                scenario.network.roads[road].id for road in scenario.paths[route, "passenger"]
            )
            found[path] = found.get(path, 0) + share * flow.expected(0, 3600)
    return found


def test_the_example_equals_the_same_scenario_from_the_builder():
    builder = (
        Builder()
        .junction("C", 0, 0, control="signal")
        .junction("W", -250, 0)
        .junction("E", 250, 0)
        .junction("S", 0, -200)
    )
    builder.road("W", "C", lanes=2, two_way=True).road("E", "C", lanes=2, two_way=True).road(
        "S", "C", two_way=True
    )
    builder.flow(["W-C", "C-E"], 700).flow(["E-C", "C-W"], 450, profile=[0.5, 1.5, 1]).flow(
        ["S-C", "C-W"], 200
    )
    sims = Simulation(builder.random_trips(150).build()), Simulation(EXAMPLE)
    for sim in sims:
        sim.run()
    assert sims[0].metrics() == sims[1].metrics()
    assert sims[0].metrics().due == pytest.approx(1500, rel=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_derived_phases_serve_every_movement_and_never_protect_two_that_cross(seed):
    import shapely

    network = load(f"town-{seed}").network
    for signal in network.signals:
        own = [c for c in network.connectors if c.signal == signal.id]
        states = [signal.phases[green.phase].state for green in signal.greens]
        assert all(any(state[c.link] in "Gg" for state in states) for c in own)
        for state in states:
            protected = [c for c in own if state[c.link] == "G"]
            lines = {c.id: shapely.LineString(c.shape) for c in protected}
            arm = {c.id: network.road_of_lane[c.source] for c in protected}
            assert not any(
                lines[a].crosses(lines[b]) for a in lines for b in lines if arm[a] != arm[b]
            )


@pytest.mark.parametrize(
    "content",
    [
        "origin,destination,rate\nW,E,600\nS-C,C-W,120.5\n",
        b"\xef\xbb\xbfCounts, May\r\n\r\n Origin ;DESTINATION;Rate (veh/h);"
        b"note\r\nW;E;600;x\r\n;;;\r\nS-C;C-W;120,5;\r\n",
        "to\tfrom\tcount\nE\tW\t600\nC-W\tS-C\t120.5\n".encode("utf-16"),
    ],
)
def test_an_origin_destination_file_as_people_save_it(tmp_path, content):
    scenario = scenario_of(tmp_path, MAP + "demand: [{od: od.csv}]", od=content)
    assert rates(scenario) == pytest.approx({("W-C", "C-E"): 600, ("S-C", "C-W"): 120.5})


def test_a_count_is_for_its_period_and_a_rate_for_an_hour(tmp_path):
    for column, expected in (("count", 300), ("rate", 75)):
        sheet = f"origin,destination,{column},begin,end\nW,E,300,0:15,0:30\n"
        (flow,) = scenario_of(tmp_path, MAP + "demand: [{od: od.csv}]", od=sheet).demand.flows
        assert (flow.begin, flow.expected(0, 3600)) == (900, pytest.approx(expected))


def test_turning_counts_are_reproduced_at_every_turn(tmp_path):
    counts = {
        ("W-J0", "J0-J1"): 500,
        ("W-J0", "J0-N0"): 100,
        ("S0-J0", "J0-J1"): 80,
        ("J0-J1", "J1-J2"): 600,
        ("J0-J1", "J1-S1"): 50,
    }
    sheet = "from,to,count\n" + "".join(f"{a},{b},{count}\n" for (a, b), count in counts.items())
    found = rates(
        scenario_of(
            tmp_path,
            "base: arterial\nkeep_demand: false\ndemand: [{turning_counts: c.csv}]",
            c=sheet,
        )
    )
    for turn, count in counts.items():
        assert sum(rate for path, rate in found.items() if turn in pairwise(path)) == pytest.approx(
            count
        )


def test_a_scenario_can_add_demand_drivers_and_incidents_to_cityflow_files(tmp_path):
    plain = load(cityflow_files(tmp_path))
    (tmp_path / "drivers.yaml").write_text("drivers: [{name: van, like: truck, length: 7}]")
    text = (
        "base: config.json\ndrivers: [drivers.yaml]\nincidents: [{kind: "
        "limit, target: road_0_1_0, speed: 3}]\n"
    )
    sim = Simulation(
        scenario_of(
            tmp_path, text + "demand: [{route: [road_0_1_0], depart: 5, drivers: van, id: no}]"
        )
    )
    sim.run(20)
    cars = sim.vehicles()
    assert sim.scenario.expected_vehicles == plain.expected_vehicles + 1
    assert cars.length[cars.id == "no"] == [7]
    assert cars.speed[cars.id == "no"] < 3.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MAP.replace("lanes", "lanez"), "unknown field `lanez`"),
        (MAP.replace("version: 1", "version: 2"), "version is 2"),
        (MAP.replace("to: C, two", "to: X, two"), "unknown junction 'X'"),
        (MAP.replace("x: 250", "x: nan"), "finite"),
        (MAP.replace("y: -200", "y: -4"), "junctions need"),
        (MAP + "duration: 1e12", "duration is"),
        (MAP + "duration: 5\nduration: 6", "'duration' is repeated"),
        (MAP + "demand: [{route: [W-C], rate: -1}]", r"demand\[0\].*rate is -1"),
        (MAP + "demand: [{route: [W-C], rate: 5, drivers: tank}]", "unknown driver class 'tank'"),
        (MAP + "demand: [{od: od.csv}]", r"od.csv: line 2: rate is '1.200', which may"),
        (MAP + "incidents: [{kind: close, target: X}]", "id of a road"),
        (MAP + "name: !!python/object/apply:os.getcwd []", "constructor"),
        ("base: own.yaml", "its own base"),
        ("base: https://example.org/a.sumocfg", "no such file"),
        (
            "a: &a [x,x,x,x,x,x,x,x,x]\n"
            + "".join(
                f"{b}: &{b} [{f'*{a},' * 9}]\n"
                for a, b in zip("abcdefghi", "bcdefghij", strict=True)
            ),
            "expands to more",
        ),
        ("a: " + "[" * 500 + "]" * 500, "nested more than"),
    ],
)
def test_a_wrong_scenario_names_its_cause(tmp_path, text, cause):
    with pytest.raises(ScenarioError, match=f"(?s)own.yaml.*{cause}"):
        scenario_of(tmp_path, text, od="origin;destination;rate\nW;E;1.200\n")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.sumocfg",
            b'<!DOCTYPE c [<!ENTITY e SYSTEM "other.xml">]><configuration>&e;</configuration>',
            "entities are not read",
        ),
        ("a.sumocfg", b"<configuration>" + b"<a>" * 100, "nested more than"),
        ("a.json", b'{"x": ' + b"[" * 100_000, "nested too deeply"),
        ("a.sumocfg.gz", b"not gzip", "gzip"),
        ("a.txt", b"", "expected a CityFlow config"),
    ],
)
def test_hostile_files_are_refused(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ScenarioError, match=cause):
        load(tmp_path / name)


def test_gzip_is_measured_before_it_is_held(tmp_path):
    (tmp_path / "big.gz").write_bytes(gzip.compress(bytes(5 << 20)))
    with pytest.raises(ScenarioError, match="limit of 2 MiB"):
        read_bytes(tmp_path / "big.gz", 2 << 20)


ODD = [
    "",
    "0",
    "-1",
    "1e30",
    "-1e30",
    "1e-30",
    "nan",
    "inf",
    "99999999999999999999",
    "x",
    "null",
    "[]",
    "0.001",
    "7",
    "400",
]
TOKEN = re.compile(r'(?<=")[^"<>=]*(?=")|-?\b[\w.-]+')


@pytest.fixture(scope="module")
def valid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("valid")
    cityflow_files(folder)
    roadnet = folder / "roadnet.json"
    roadnet.write_text(
        re.sub(r',\s*"points": \[(\s*\{[^{}]*\},?){11}\s*\]', "", roadnet.read_text())
    )
    shutil.copy(SAMPLES / "twin.net.xml", folder)
    (folder / "a.sumocfg").write_text(
        '<configuration><n value="twin.net.xml"/><r value="a.rou.xml"/>'
        '<end value="600"/></configuration>'
    )
    (folder / "a.rou.xml").write_text(
        '<routes><vType id="t" length="4" accel="2" tau="1" sigma="0.5" speedDev="0.1" '
        'minGap="2"/><route id="r" edges="WA AB BE"/>'
        '<flow id="f" type="t" route="r" begin="0" end="90" period="5" '
        'departPos="9" departSpeed="3" departLane="1"/>'
        '<trip id="v" depart="2" from="NA" to="BS"/></routes>'
    )
    (folder / "od.csv").write_text(
        "origin,destination,rate,begin,end\nW,E,600,0,100\nS,W,100,50,200\n"
    )
    extra = (
        "  - {od: od.csv}\ndrivers: [{name: d, length: 4, accel: 2, headway: "
        "1, min_gap: 2}]\nmix: {d: 1, bus: 0.1}\n"
    )
    (folder / "a.yaml").write_text(
        EXAMPLE.read_text()
        + extra
        + "incidents: [{kind: block, target: W-C_0, begin: 5, end: 20, position: 50}]"
    )
    return folder


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("roadnet.json", "config.json"),
        ("flow.json", "config.json"),
        ("twin.net.xml", "a.sumocfg"),
        ("a.rou.xml", "a.sumocfg"),
        ("a.yaml", "a.yaml"),
        ("od.csv", "a.yaml"),
    ],
)
@settings(max_examples=120)
@given(rng=st.randoms(use_true_random=True))
def test_a_mutated_file_runs_or_raises_a_scenario_error(valid, file, source, rng):
    original = text = (valid / file).read_text()
    for _ in range(rng.choice([1, 1, 2])):
        tokens = list(TOKEN.finditer(text))
        target = rng.choice(
            [t for t in tokens if t[0][-1:].isdigit()] if rng.random() < 0.6 else tokens
        )
        text = (
            text[: target.start()]
            + rng.choice([*ODD, rng.choice(tokens)[0]])
            + text[target.end() :]
        )
    (valid / file).write_text(text)
    try:
        sim = Simulation(valid / source, "max-pressure")
    except ScenarioError as error:
        assert str(valid) in str(error) or "cannot reach" in str(error)
    else:
        sim.run(60)
        metrics = sim.metrics()
        assert metrics.due == metrics.finished + metrics.running + metrics.waiting_to_enter
        assert np.isfinite([metrics.mean_delay, *sim.vehicles().x]).all()
    finally:
        (valid / file).write_text(original)


def test_check_reports_every_problem_at_once_and_otherwise_a_summary(tmp_path, cli):
    (tmp_path / "bad.yaml").write_text(
        MAP
        + (
            "demand: [{route: [X], rate: 5}, {route: [C-E, W-C], rate: "
            "5}]\nincidents: [{kind: close, target: Y}]"
        )
    )
    status, _, errors = cli("check", tmp_path / "bad.yaml")
    assert (status, len(errors.splitlines())) == (2, 3)
    status, summary, _ = cli("check", EXAMPLE)
    assert status == 0
    assert re.search(
        r"1 signals.*\n.*1,500 vehicles(.|\n)*demand/capacity.*\n +3 +5 +1500 +0\.\d\d  C", summary
    )


def test_a_public_set_is_downloaded_once_with_its_checksums(tmp_path, monkeypatch, capsys):
    served = cityflow_files(tmp_path / "site" / "owner" / "repo" / "commit").parent
    files = [
        datasets._File(name, name, hashlib.sha256((served / name).read_bytes()).hexdigest())
        for name in ("roadnet.json", "flow.json")
    ]
    listed = {"mine": datasets.Dataset("cityflow/mine", "owner/repo/commit", "Some terms", files)}
    listed["tampered"] = datasets.Dataset(
        "cityflow/other",
        "owner/repo/commit",
        "",
        [datasets._File("flow.json", "flow.json", "0" * 64)],
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(datasets, "HOST", f"http://127.0.0.1:{server.server_port}")
        for name, dataset in listed.items():
            monkeypatch.setitem(datasets.datasets(), name, dataset)
        monkeypatch.setenv("TRAFFICGYM_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(ScenarioError, match="not downloaded yet"):
            scenario_of(tmp_path, "base: mine")
        assert len(load("mine").network.signals) == 1
        assert "github.com/owner/repo. Some terms" in capsys.readouterr().err
        (tmp_path / "cache" / "cityflow" / "mine" / "flow.json").write_text("[]")
        with pytest.raises(ScenarioError, match="is damaged"):
            scenario_of(tmp_path, "base: mine")
        assert load("mine").expected_vehicles > 0
        with pytest.raises(ScenarioError, match=r"(?i)sha256"):
            load("tampered")
        server.shutdown()
    assert (
        len(load("mine").network.signals)
        == len(scenario_of(tmp_path, "base: mine").network.signals)
        == 1
    )
