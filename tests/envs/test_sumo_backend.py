"""`backend="sumo"` runs the config as SUMO would, and leaves the user's files alone."""

import re

import pytest

import trafficgym
from tests.scenes import SAMPLES

pytest.importorskip("libsumo")
pytestmark = pytest.mark.filterwarnings("ignore::trafficgym.ScenarioWarning")
NET = SAMPLES / "twin.net.xml"
ACROSS = 'from="WA" to="BE"'
FLOW = f'<flow id="f" end="500" period="9" {ACROSS}/>'


def in_sumo(folder, routes=FLOW, options="", additional="", **loading):
    (folder / "r.rou.xml").write_text(f"<routes>{routes}</routes>")
    (folder / "a.add.xml").write_text(f"<additional>{additional}</additional>")
    (folder / "run.sumocfg").write_text(
        f'<configuration><net-file value="{NET}"/><route-files value="r.rou.xml"/>'
        f'<additional-files value="a.add.xml"/><end value="600"/>{options}</configuration>'
    )
    scenario = trafficgym.load(folder / "run.sumocfg", **loading)
    return trafficgym.evaluate(scenario, "plan", seeds=1, backend="sumo").results[0].metrics


def test_the_configs_options_take_effect(tmp_path):
    lit, dark = in_sumo(tmp_path), in_sumo(tmp_path, options='<tls.all-off value="true"/>')
    assert dark.mean_waiting_time < 1 < lit.mean_waiting_time
    finer = in_sumo(tmp_path, options='<step-length value="0.25"/>')
    assert finer.due == lit.due
    assert finer.mean_travel_time == pytest.approx(lit.mean_travel_time, rel=0.2)
    assert finer != lit
    with pytest.raises(ValueError, match=r"step-length is 0\.3 s"):
        in_sumo(tmp_path, options='<step-length value="0.3"/>')


def test_a_flow_with_no_end_ends_with_the_config(tmp_path):
    assert in_sumo(tmp_path, f'<flow id="f" number="50" {ACROSS}/>').due == 50


def test_flows_that_are_out_of_order_all_run(tmp_path):
    late = f'<flow id="late" begin="400" end="500" number="10" {ACROSS}/>'
    early = f'<flow id="early" begin="0" end="100" number="10" {ACROSS}/>'
    assert in_sumo(tmp_path, late + early).due == 20


def test_vehicles_that_sumo_discards_are_counted_in_a_warning(tmp_path):
    seen = f'<flow id="f" end="500" period="0.5" {ACROSS}/>'
    with pytest.warns(trafficgym.ScenarioWarning, match="discarded") as caught:
        metrics = in_sumo(tmp_path, seen, '<max-depart-delay value="10"/>')
    (discarded,) = [int(m[1]) for w in caught if (m := re.search(r"(\d+) veh", str(w.message)))]
    assert metrics.waiting_to_enter == 0
    assert 500 < discarded <= 1000 - metrics.due


def test_plan_leaves_sumos_own_logic_in_charge(tmp_path):
    logic = re.search("<tlLogic.*</tlLogic>", NET.read_text(), re.DOTALL)[0]
    logic = logic.replace('programID="0"', 'programID="1"').replace("static", "actuated")
    logic = re.sub(r'duration="(\d\d)"', r'duration="\1" minDur="5" maxDur="60"', logic)
    fixed, actuated = in_sumo(tmp_path), in_sumo(tmp_path, additional=logic)
    assert actuated.mean_waiting_time < 0.6 * fixed.mean_waiting_time


def test_skipped_trips_are_left_out_there_too(tmp_path):
    bad = '<trip id="x" depart="3" from="BE" to="WA"/>'
    bad += '<vehicle id="y" depart="4"><route edges="WA BE AW"/></vehicle>'
    metrics = in_sumo(tmp_path, FLOW + bad, skip_bad_trips=True)
    assert metrics.due == metrics.finished == 56


def test_no_output_of_the_config_is_written(tmp_path):
    (tmp_path / "trips.xml").write_text("mine")
    loop = '<inductionLoop id="d" lane="WA_1" pos="5" period="60" file="loop.xml"/>'
    options = '<tripinfo-output value="trips.xml"/><log value="log.txt"/>'
    assert in_sumo(tmp_path, options=options, additional=loop).due == 56
    assert (tmp_path / "trips.xml").read_text() == "mine"
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("parking", ["false", "true"])
def test_a_dwell_is_neither_waiting_nor_delay(tmp_path, parking):
    stop = f'<stop edge="BE" endPos="-20" duration="100" parking="{parking}"/>'
    trip = f'<trip id="t" depart="0" {ACROSS}>{stop}</trip>'
    metrics = in_sumo(tmp_path, trip, '<tls.all-off value="true"/>')
    assert metrics.mean_travel_time > 100
    assert (metrics.finished, metrics.lane_changes) == (1, 0)
    assert metrics.mean_waiting_time < 3
    assert metrics.mean_delay < 20
