"""The commands load a scenario in the same ways."""

import json

import pytest

from tests.formats.test_sumo_files import ACROSS, config

pytestmark = pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")


@pytest.fixture
def loading(tmp_path):
    """A config, and the options that make it 20 vehicles in 200 s."""
    path = config(tmp_path, f'<trip id="t" depart="0" {ACROSS}/>', '<end value="900"/>')
    (tmp_path / "other.xml").write_text(
        f'<routes><flow id="f" period="10" {ACROSS}/>'
        '<vehicle id="bad" depart="150"><route edges="WA BE"/></vehicle></routes>'
    )
    return (
        path,
        "--demand",
        tmp_path / "other.xml",
        "--begin",
        100,
        "--end",
        300,
        "--skip-bad-trips",
    )


def test_check_and_evaluate(cli, loading):
    assert "About 20 vehicles in 200 s from 100 s" in cli("check", *loading)[1]
    assert "no turn from road 'WA'" in cli("check", *loading[:-1])[2]
    rows = json.loads(cli("evaluate", *loading, "-c", "plan", "--seeds", 1, "--json")[1])
    assert rows[0]["due"] == 20


def test_render(cli, loading, tmp_path):
    cli("render", *loading, "--out", tmp_path / "a.csv", "--start", 0, "--seconds", 30)
    rows = (tmp_path / "a.csv").read_text()
    assert "f.10," in rows
    assert "f.9," not in rows


def test_train(cli, loading, tmp_path):
    (tmp_path / "quick.yaml").write_text("{slots: 8, validations: 1, validation_seeds: 1}")
    options = "--steps", 500, "--out", tmp_path / "run", "--scenario"
    assert "max-pressure" in cli("train", tmp_path / "quick.yaml", *options, *loading)[1]
    assert "end: 300" in (tmp_path / "run" / "config.yaml").read_text()
