"""`optimised` times a scenario's own signals, within their limits, and its files load again."""

import subprocess
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trafficgym
from tests.scenes import cityflow_files
from trafficgym import Protocol, ScenarioError
from trafficgym.control.plans import search
from trafficgym.control.plans.limits import templates_of
from trafficgym.control.plans.progression import in_progression, platoons_of
from trafficgym.control.plans.templates import Timing, share_out
from trafficgym.control.plans.trials import Conditions, Trials
from trafficgym.evaluation import optimised
from trafficgym.scenario.retiming import cycle_of, ring_plan_of, splits_of, with_signals
from trafficgym.sweeps.config import read_sweep
from trafficgym.sweeps.jobs import run_job

EXAMPLES = Path(__file__).parents[2] / "examples"
ARTERIAL = trafficgym.load("arterial").until(600)
SHORT = trafficgym.load("intersection").until(300)
QUICK = {"seeds": 2, "quiet": True}


def delays(scenario, controller="plan", **options):
    result = trafficgym.evaluate(scenario, controller, **QUICK, **options)
    return result.values(controller, "mean_delay").tolist()


def templates(scenario, unit=None, **rules):
    trials = Trials(scenario, Conditions(Protocol(**rules)))
    return templates_of(trials.compiled, trials.indices, unit)


def shortest(template):
    return template.timed(Timing(0, template.own))


def test_it_beats_the_plan_on_an_arterial():
    result = trafficgym.optimise(ARTERIAL, seeds=4, quiet=True)
    gain = result.gain("plan")
    assert gain.mean - gain.margin > 0.2 * result.evaluation.values("plan", "mean_delay").mean()
    assert result.found.delay < result.found.start_delay
    assert len(set(map(cycle_of, result.found.signals))) == 1
    assert "on 4 unseen seeds, with a 95% interval" in str(result)


def test_the_plan_is_the_same_on_any_number_of_cores(monkeypatch):
    found = []
    for cores in (1, 3):
        monkeypatch.setattr(search.os, "cpu_count", lambda cores=cores: cores)
        found.append(search.find_plan(SHORT, Conditions()))
    assert found[0] == found[1]
    assert found[0].signals


def test_a_plan_that_cannot_be_bettered_is_kept(monkeypatch):
    def starve(self, start, generations):
        return [start._replace(timings=(Timing(180, np.array([1, 99, 1, 1])),))] * 2

    best = trafficgym.optimise(SHORT, effort=3, **QUICK).scenario
    monkeypatch.setattr(search._Search, "refine", starve)
    monkeypatch.setattr(search._Search, "scan", lambda self, _: starve(self, self.webster, 0)[0])
    found = search.find_plan(best, Conditions())
    assert found.delay == found.start_delay


def test_it_does_not_starve_a_quiet_street_to_win(monkeypatch):
    scenario = trafficgym.load("major-minor").until(900)
    greedy = search.Plan((Timing(900, np.array([999, 1])),))
    monkeypatch.setattr(search, "LONGEST_CYCLE", 900)
    monkeypatch.setattr(search._Search, "refine", lambda *_: [greedy] * 2)
    assert cycle_of(search.find_plan(scenario, Conditions()).signals[0]) <= 180
    monkeypatch.setattr(search, "TOLERATED_WAIT", 900)
    assert cycle_of(search.find_plan(scenario, Conditions()).signals[0]) == 900


@given(st.integers(0, 2**32), st.integers(1, 8), st.floats(0, 1))
def test_splits_are_whole_within_their_bounds_and_fill_the_cycle(seed, count, share):
    rng = np.random.default_rng(seed)
    least = rng.integers(1, 30, count).astype(float)
    most = least + rng.integers(0, 60, count)
    total = round(least.sum() + share * (most - least).sum())
    splits = share_out(total, rng.uniform(0, 8, count), rng.lognormal(0, 2, count), least, most)
    assert splits.sum() == total
    assert ((least <= splits) & (splits <= most) & (splits % 1 == 0)).all()


@pytest.mark.parametrize("name", ["arterial", "main-street.yaml", "high-street.yaml"])
def test_writing_times_into_the_arrays_is_as_good_as_compiling(name):
    scenario = trafficgym.load(EXAMPLES / name if "." in name else name).until(500)
    own = templates(scenario)
    trials = Trials(with_signals(scenario, map(shortest, own)), Conditions())
    signals = {t.index: t.timed(Timing(97, t.webster, 0.3 * t.index + 0.2)) for t in own}
    expected = delays(with_signals(scenario, signals.values()))[1]
    outcome = trials.run(signals, 1)
    if not scenario.pedestrians.flows:
        assert outcome.delay == pytest.approx(expected, rel=1e-12)
    compiled = Trials(with_signals(scenario, signals.values()), Conditions()).run({}, 1)
    assert outcome.delay == compiled.delay != trials.run({}, 1).delay


def test_offsets_follow_the_travel_time_of_a_one_way_street():
    builder = trafficgym.Builder().junction("W", -200, 0).junction("E", 500, 0)
    for name, x in (("A", 0), ("B", 300)):
        builder.junction(name, x, 0, control="signal").junction(f"S{name}", x, -200)
        builder.road(f"S{name}", name).flow([f"S{name}-{name}", "B-E"], 10)
    builder.road("W", "A").road("A", "B", speed=12).road("B", "E").flow(["W-A", "B-E"], 600)
    scenario = builder.build()
    own = templates(scenario)
    timings = [Timing(80, template.own) for template in own]
    first, second = in_progression(own, timings, platoons_of(scenario, own))
    assert (second.centre - first.centre) % 1 * 80 == pytest.approx(300 / 12 / 0.85, abs=2)


def test_clearances_and_minimum_greens_are_kept():
    (template,) = templates(SHORT)
    assert [phase.duration for phase in shortest(template).phases] == [5, 3, 2] * 4
    oak = templates(trafficgym.load(EXAMPLES / "main-street.yaml"))[0]
    least = {"1": 10, "2": 24, "3": 10, "4": 32, "5": 10, "6": 24, "7": 10, "8": 32}
    assert splits_of(shortest(oak)) == least


def test_people_keep_their_walk_and_its_clearance(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "base: intersection\ncrosswalks: [{junction: C, arm: N, rate: 60}]", encoding="utf-8"
    )
    scenario = trafficgym.load(tmp_path / "s.yaml")
    (old,), (template,) = scenario.network.signals, templates(scenario)
    links = [crosswalk.link for crosswalk in scenario.pedestrians.crosswalks]
    new = shortest(template).phases
    walks = [i for i, phase in enumerate(new) if any(phase.state[link] == "G" for link in links)]
    assert walks
    for step in walks:
        assert new[step].duration >= 7
        assert new[step + 1 : step + 4] == old.phases[step + 1 : step + 4]


def test_under_a_protocol_it_changes_as_a_controller_would(tmp_path):
    scenario = trafficgym.load(cityflow_files(tmp_path)).until(300)
    (signal,) = trafficgym.optimise(scenario, protocol="colight", **QUICK).found.signals
    ends = signal.offset + np.cumsum([phase.duration for phase in signal.phases])
    assert all(ends[green.phase] % 15 == 0 for green in signal.greens)
    assert {green.yellow + green.all_red for green in signal.greens} == {5}
    (signal,) = trafficgym.optimise(SHORT, min_green=12, max_green=14, **QUICK).found.signals
    assert all(12 <= signal.phases[green.phase].duration <= 14 for green in signal.greens)


def test_it_times_only_the_signals_that_it_is_given():
    result = trafficgym.optimise(ARTERIAL, signals=["J1", "J2"], background="actuated", **QUICK)
    assert [signal.id for signal in result.found.signals] == ["J1", "J2"]
    assert result.scenario.network.signals[0] == ARTERIAL.network.signals[0]


def test_it_is_searched_once_and_on_the_normal_conditions(monkeypatch, tmp_path):
    calls, find = [], optimised.find_plan
    monkeypatch.setattr(optimised, "find_plan", lambda *given: calls.append(given) or find(*given))
    result = trafficgym.evaluate(SHORT, ["optimised", "optimised"], robustness=True, **QUICK)
    assert [each.name for each in result.controllers] == ["optimised"]
    assert len(result.conditions) > 5
    trafficgym.render(SHORT, "optimised", out=tmp_path / "a.csv", seconds=10)
    assert [(scenario, c.duration) for scenario, c, *_ in calls] == [(SHORT, 300)] * 2
    simulation = trafficgym.Simulation(SHORT, "optimised", seed=1)
    simulation.run()
    assert simulation.metrics().mean_delay == result.values("optimised", "mean_delay")[1]


def test_one_timetable_is_jittered_for_the_search(monkeypatch, tmp_path):
    seen, run = set(), Trials.run
    monkeypatch.setattr(
        Trials, "run", lambda t, *rest: seen.add(t.conditions.variation.jitter) or run(t, *rest)
    )
    search.find_plan(trafficgym.load(cityflow_files(tmp_path)).until(200), Conditions())
    assert seen == {60}


@pytest.mark.parametrize("name", ["arterial", "main-street.yaml", "cityflow"])
def test_its_sheets_load_again_and_give_the_same_result(name, tmp_path):
    base = cityflow_files(tmp_path) if name == "cityflow" else name
    base, out = EXAMPLES / name if "." in name else base, tmp_path / "new" / "plan.yaml"
    options = {"protocol": "resco"} if name == "cityflow" else {}
    scenario = trafficgym.load(base, end=400).scale_demand(0.5)
    result = trafficgym.optimise(scenario, out, base=base, **QUICK, **options)
    again = trafficgym.load(out, end=400).scale_demand(0.5)
    assert result.found.signals
    assert again.network.signals == result.scenario.network.signals
    assert delays(again, **options) == result.evaluation.values("optimised", "mean_delay").tolist()


@pytest.mark.parametrize("name", ["arterial", "main-street.yaml"])
def test_sumo_loads_its_programmes_beside_the_net(name, tmp_path):
    binary = Path(pytest.importorskip("sumo").SUMO_HOME, "bin", "sumo")
    scenario = trafficgym.load(EXAMPLES / name if "." in name else name).until(300)
    with warnings.catch_warnings(action="ignore", category=trafficgym.ScenarioWarning):
        config = trafficgym.export_sumo(scenario, tmp_path)
        result = trafficgym.optimise(scenario, tmp_path / "plan.add.xml", **QUICK)
    command = [binary, "-c", config, "-a", tmp_path / "plan.add.xml", "--end", "100"]
    subprocess.run(command, check=True, capture_output=True)
    logics = ElementTree.parse(tmp_path / "plan.add.xml").findall("tlLogic")
    assert [logic.get("id") for logic in logics] == [s.id for s in scenario.network.signals]
    config.write_text(config.read_text().replace("additional.add.xml", "plan.add.xml"))
    with warnings.catch_warnings(action="ignore", category=trafficgym.ScenarioWarning):
        read = trafficgym.load(config).network.signals
    assert {s.id: cycle_of(s) for s in read} == {s.id: cycle_of(s) for s in result.found.signals}


def test_sumos_router_reads_an_exported_net(tmp_path):
    """Its timing tools need the routes."""
    binary = Path(pytest.importorskip("sumo").SUMO_HOME, "bin", "duarouter")
    with warnings.catch_warnings(action="ignore", category=trafficgym.ScenarioWarning):
        trafficgym.export_sumo(trafficgym.load(EXAMPLES / "high-street.yaml").until(60), tmp_path)
    files = "-n", "network.net.xml", "-r", "demand.rou.xml", "-o", "routes.xml"
    subprocess.run([binary, *files], check=True, capture_output=True, cwd=tmp_path)
    assert ElementTree.parse(tmp_path / "routes.xml").findall("vehicle")


def test_in_sumo_it_runs_on_the_scenarios_own_files(tmp_path):
    pytest.importorskip("libsumo")
    config = trafficgym.export_sumo(trafficgym.load("major-minor").until(200), tmp_path)
    options = {"backend": "sumo", "seeds": 1, "quiet": True}
    result = trafficgym.optimise(config, tmp_path / "plan.add.xml", **options)
    config.write_text(config.read_text().replace("additional.add.xml", "plan.add.xml"))
    expected = trafficgym.evaluate(config, "plan", **options).values("plan", "mean_delay")
    assert result.evaluation.values("optimised", "mean_delay") == expected
    assert result.evaluation.values("plan", "mean_delay") != expected


def test_a_sweep_searches_once_for_all_seeds(tmp_path):
    (tmp_path / "s.yaml").write_text("base: major-minor\nduration: 60")
    (tmp_path / "w.yaml").write_text("scenarios: [s.yaml]\ncontrollers: [optimised]\nseeds: 3")
    (part,) = read_sweep(tmp_path / "w.yaml", [])
    (job,) = part.jobs
    assert [result.seed for result in run_job(job, part.packed).results] == [0, 1, 2]


def test_the_command_replaces_no_file(tmp_path, cli):
    arguments = "optimise", "major-minor", "--end", 200, "--out", tmp_path / "a.yaml"
    assert "The gain in delay over plan is" in cli(*arguments)[1]
    status, _, error = cli(*arguments)
    assert status == 2
    assert "exists already" in error
    assert trafficgym.load(tmp_path / "a.yaml").network.signals


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenario": "crossroads"}, "no signal to time"),
        ({"out": "a.txt"}, r"expected \.yaml"),
        ({"scenario": SHORT, "out": "a.yaml"}, "need base="),
        ({"scenario": SHORT, "effort": 0}, "effort is 0"),
        ({"scenario": SHORT, "signals": ["X"]}, "unknown signal 'X'"),
        ({"scenario": SHORT, "background": "optimised"}, "cannot be used here"),
    ],
)
def test_bad_arguments_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        trafficgym.optimise(**arguments, **QUICK)


def retimed(tmp_path, base, sheet):
    (tmp_path / "s.yaml").write_text(f"base: {base}\nsignals: [{{{sheet}}}]", encoding="utf-8")
    return trafficgym.load(tmp_path / "s.yaml").network.signals[0]


def test_a_sheet_without_phases_keeps_the_signals_own(tmp_path):
    signal = retimed(tmp_path, "major-minor", "id: C, cycle: 60, offset: 7, splits: [45, 15]")
    assert ([p.duration for p in signal.phases], signal.offset) == ([40, 3, 2, 10, 3, 2], 7)
    signal = retimed(tmp_path, EXAMPLES / "high-street.yaml", "id: C, splits: {1: 50, 2: 40}")
    assert cycle_of(signal) == 90
    assert ring_plan_of(signal).detectors


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("cycle: 60", "either splits or steps"),
        ("splits: [45, 15], yellow: 4", "or else only cycle"),
        ("splits: [45, 15, 9]", "each of 2 phases, not 3"),
        ("splits: {1: 45, 3: 15}", "each of the phases 1, 2"),
        ("splits: [45, 5]", "leaves no second of green"),
        ("splits: [45, nan]", "leaves no second of green"),
        ("splits: [45, 15], cycle: 70", "come to 60 s, but the cycle is 70 s"),
        ("steps: [{duration: 9, state: Gr}]", "step 1 has 2 letters"),
        ("steps: []", "0 phases"),
    ],
)
def test_a_bad_sheet_without_phases_is_explained(tmp_path, sheet, message):
    with pytest.raises(ScenarioError, match=f"signal 'C'.*{message}"):
        retimed(tmp_path, "major-minor", f"id: C, {sheet}")


def test_rounding_to_decisions_keeps_the_cycle_within_the_maximum_red():
    heavy = SHORT.scale_demand(2)
    (signal,) = trafficgym.optimise(heavy, decision=15, max_red=100, **QUICK).found.signals
    assert cycle_of(signal) <= 100


def test_the_command_says_how_to_load_the_same_window(tmp_path, cli):
    trafficgym.export_sumo(trafficgym.load("major-minor").replace(duration=5400), tmp_path)
    net, routes, out = (tmp_path / n for n in ("network.net.xml", "demand.rou.xml", "p.yaml"))
    said = cli("optimise", net, "--demand", routes, "--begin", 1800, "--out", out, "--seeds", 1)[1]
    begin, end = (float(word.rstrip(".")) for word in said.split()[-3::2])
    asked, again = (
        trafficgym.load(net, routes, begin=1800),
        trafficgym.load(out, begin=begin, end=end),
    )
    assert (again.begin, again.duration) == (asked.begin, asked.duration)
    assert again.expected_vehicles == asked.expected_vehicles
