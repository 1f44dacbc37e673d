import csv
import json

import numpy as np
import pytest
from scipy import stats

import trafficgym
from tests.scenes import SAMPLES, cityflow_files
from trafficgym import Simulation, extras

SHORT = trafficgym.load("intersection").until(600)


def longest_queue(readings):
    return np.einsum("spl,sl->sp", readings.serves, readings.queue).argmax(1)


class Stubborn:
    def __call__(self, readings):
        return readings.phase


def test_json_has_every_metric_of_the_same_simulation(cli):
    status, printed, _ = cli(
        "evaluate",
        "major-minor",
        "--controller",
        "sotl",
        "--controller",
        "cycle:20",
        "--seeds",
        2,
        "--json",
    )
    rows, sim = json.loads(printed), Simulation("major-minor", "cycle:20", seed=1)
    sim.run()
    assert status == 0
    assert [(row["controller"], row["seed"]) for row in rows] == [
        ("sotl", 0),
        ("sotl", 1),
        ("cycle:20", 0),
        ("cycle:20", 1),
    ]
    assert rows[-1].items() >= sim.metrics().as_dict().items()


def test_intervals_are_paired_and_never_changing_phase_ranks_last():
    result = trafficgym.evaluate(SHORT, ["cycle", "actuated", longest_queue, Stubborn], seeds=6)
    rows = {row.controller: row for row in result.summary()}
    mine, best = (result.values(name, "mean_delay") for name in ("longest_queue", "actuated"))
    low, high = stats.ttest_rel(mine, best).confidence_interval()
    assert rows["longest_queue"].best_baseline == "actuated"
    assert rows["longest_queue"].versus == pytest.approx(((low + high) / 2, (high - low) / 2))
    assert (rows["longest_queue"].worst_seed, rows["longest_queue"].worst_delay) == (
        mine.argmax(),
        mine.max(),
    )
    assert list(rows)[-1] == "Stubborn"
    assert (
        result.longest_waits("Stubborn")[rows["Stubborn"].longest_wait_lane]
        == rows["Stubborn"].longest_wait
        > 550
    )
    assert "Stubborn" in str(result)


def test_tuning_finds_a_better_cycle():
    plain, tuned = (
        trafficgym.evaluate(SHORT, "cycle", tune=tune).summary()[0] for tune in (False, True)
    )
    assert tuned.controller.startswith("cycle:")
    assert tuned.delay.mean < plain.delay.mean


def test_robustness_varies_demand_drivers_and_an_incident():
    delay = {
        row.condition: row.delay.mean
        for row in trafficgym.evaluate(SHORT, "actuated", robustness=True, seeds=3).summary()
    }
    assert delay["demand 0.5x"] < delay["as given"] < delay["demand 1.5x"]
    assert delay["aggressive drivers"] < delay["cautious drivers"]
    assert delay["blocked lane"] > delay["as given"]


def test_a_plugins_controller_runs_and_its_name_stays_text_in_a_spreadsheet(tmp_path, cli):
    (tmp_path / "own.py").write_text(
        "import trafficgym\nprint('hello')\ntrafficgym.register_controller('=own')(lambda "
        "r: r.phase)"
    )
    assert cli("evaluate", "major-minor", "-c", "=own")[0] == 2
    status, printed, _ = cli(
        "evaluate",
        "major-minor",
        "-c",
        "=own",
        "--plugin",
        tmp_path / "own.py",
        "--seeds",
        1,
        "--json",
        "--csv",
        tmp_path / "new" / "r.csv",
    )
    with (tmp_path / "new" / "r.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (status, row["controller"], float(row["mean_delay"])) == (
        0,
        "'=own",
        json.loads(printed)[0]["mean_delay"],
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["nowhere"],
        ["intersection", "-c", "x"],
        ["intersection", "--protocol", "x"],
        ["intersection", "--backend", "cityflow"],
    ],
)
def test_bad_input_is_one_line_and_status_2(cli, arguments):
    status, printed, error = cli("evaluate", *arguments)
    assert (status, printed, len(error.splitlines())) == (2, "", 1)


def test_sumo_runs_the_same_controllers_with_the_same_definitions(tmp_path):
    pytest.importorskip("libsumo")
    flows = [("WA", "BE", 7), ("EB", "AW", 9), ("NA", "AW", 20), ("SB", "BE", 25)]
    (tmp_path / "a.rou.xml").write_text(
        "<routes>"
        + "".join(
            f'<flow id="{a}" end="900" period="{p}" from="{a}" to="{b}"/>' for a, b, p in flows
        )
        + "</routes>"
    )
    scenario = trafficgym.load(SAMPLES / "twin.net.xml", tmp_path / "a.rou.xml")
    here, there = (
        trafficgym.evaluate(
            scenario, ["plan", "actuated", Stubborn], seeds=1, duration=900, backend=backend
        )
        for backend in ("trafficgym", "sumo")
    )
    for mine, theirs in zip(here.results, there.results, strict=True):
        assert theirs.metrics.due == mine.metrics.due
        assert (
            theirs.metrics.due
            == theirs.metrics.finished + theirs.metrics.running + theirs.metrics.waiting_to_enter
        )
        for name in ("mean_travel_time", "mean_delay", "mean_queue"):
            assert getattr(theirs.metrics, name) == pytest.approx(
                getattr(mine.metrics, name), rel=0.3
            )
    assert there.results[-1].metrics.longest_wait == pytest.approx(
        here.results[-1].metrics.longest_wait, abs=10
    )


def test_cityflow_runs_the_same_controllers(tmp_path):
    pytest.importorskip("cityflow")
    config = cityflow_files(tmp_path, 2)
    here, there = (
        trafficgym.evaluate(
            config,
            ["plan", "advanced-mp"],
            protocol="colight",
            seeds=1,
            duration=900,
            backend=backend,
        )
        for backend in ("trafficgym", "cityflow")
    )
    for mine, theirs in zip(here.results, there.results, strict=True):
        assert theirs.metrics.due == mine.metrics.due
        assert theirs.metrics.mean_travel_time == pytest.approx(
            mine.metrics.mean_travel_time, rel=0.1
        )


def test_a_missing_extra_gives_its_install_line():
    with pytest.raises(extras.MissingExtra, match=r'pip install "\.\[sumo\]"'):
        extras.require("no_such_module", "sumo")
