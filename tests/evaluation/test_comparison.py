"""The default table is the honest one: every baseline, tuned, and a verdict that seeds support."""

import re

import pytest

import trafficgym
from tests.scenes import cityflow_files
from trafficgym.control import CONTROLLERS
from trafficgym.evaluation import tuning

SHORT = trafficgym.load("intersection").until(400)


def names(result):
    return [each.name for each in result.controllers]


def stay(readings):
    return readings.phase


def test_the_default_table_has_every_classical_controller_tuned(capsys):
    result = trafficgym.evaluate(SHORT, seeds=3)
    plan, *tuned, optimised = names(result)
    assert (plan, optimised) == ("plan", "optimised")
    assert {re.fullmatch(r"(.*):[\d.]+@\d+", name)[1] for name in tuned} == set(CONTROLLERS) - {
        "plan",
        "random",
    }
    assert "Tuning baselines" in capsys.readouterr().err
    best = result.summary()[0]
    again = trafficgym.evaluate(SHORT, best.controller, seeds=3).summary()[0]
    assert again.delay == best.delay
    assert "best" not in str(result)
    assert str(result).endswith(result.verdict)
    assert "budget" not in result.caption


def test_tuning_comes_near_the_best_of_all_settings():
    scenario, seeds = trafficgym.load("major-minor").until(900), 8
    every = [f"actuated:{s}@{d}" for s in (5, 10, 20, 45, 90) for d in (1, 2, 5, 10)]
    result = trafficgym.evaluate(scenario, ["actuated", *every], tune=True, seeds=seeds)
    assert result.values("actuated", "mean_delay").mean() <= 1.05 * result.summary()[0].delay.mean


def test_an_explicit_setting_is_never_overridden():
    given = ["cycle:30", "cycle:31", "actuated:45", "max-pressure:0", "sotl:300@2"]
    assert names(trafficgym.evaluate(SHORT, given, tune=True, seeds=1)) == given
    (name,) = names(trafficgym.evaluate(SHORT, "actuated@3", tune=True, seeds=1))
    assert re.fullmatch(r"actuated:\d+@3", name)


@pytest.mark.parametrize("options", [{"protocol": "resco"}, {"decision": 10}])
def test_a_protocol_fixes_how_often_baselines_decide(options):
    (name,) = names(trafficgym.evaluate(SHORT, "actuated", tune=True, seeds=1, **options))
    assert re.fullmatch(r"actuated:\d+", name)
    with pytest.raises(ValueError, match="fixes how often"):
        trafficgym.evaluate(SHORT, "actuated@1", protocol="resco")


def test_tuning_keeps_off_the_seeds_of_the_comparison(monkeypatch):
    used, simulate = set(), tuning._Search._simulate
    monkeypatch.setattr(
        tuning._Search, "_simulate", lambda *given: used.add(given[2]) or simulate(*given)
    )
    seeds = [0, tuning.FIRST_SEED, tuning.FIRST_SEED + 2]
    trafficgym.evaluate(SHORT, "cycle", tune=True, seeds=seeds)
    assert len(used) == 8
    assert not used & set(seeds)


def test_the_table_says_when_the_budget_cut_the_search(monkeypatch):
    monkeypatch.setattr(tuning, "BUDGET", 1.0)
    result = trafficgym.evaluate(SHORT, seeds=1)
    assert "the budget cut the search" in result.caption
    assert result.tuning.runs <= tuning.FEWEST_RUNS + 20


def test_an_untuned_baseline_is_called_so():
    result = trafficgym.evaluate(SHORT, ["cycle", "sotl:50"], seeds=1)
    assert "Not tuned: cycle." in result.caption


def test_the_verdict_says_whether_the_seeds_can_tell():
    def verdict(controllers, seeds):
        return trafficgym.evaluate(SHORT, controllers, seeds=seeds).verdict

    assert re.fullmatch(
        r"actuated wins, with [\d.]+ s \([\d.]+%\) less delay than stay, "
        "and the 4 seeds can tell them apart.",
        verdict([stay, "actuated"], 4),
    )
    assert "is ahead" in verdict([stay, "actuated"], 1)
    assert "3 seeds cannot tell" in verdict(["sotl:300", "sotl:200"], 3)
    assert "tie" in verdict(["cycle", "cycle:30"], 2)


def test_a_policy_that_wins_is_held_against_the_strongest_baseline():
    result = trafficgym.evaluate(SHORT, ["cycle", "pretrained", "pretrained"], seeds=2)
    assert [row[3] for row in result.cells()[1]][-1] == "reference"
    rival = trafficgym.evaluate(SHORT, ["cycle:90", "random", "pretrained"], seeds=2).verdict
    assert "than random and" in rival
    assert "than cycle:90" in rival


def test_seeds_that_meet_the_same_traffic_give_no_interval(tmp_path):
    scenario = trafficgym.load(cityflow_files(tmp_path)).until(600)
    result = trafficgym.evaluate(scenario, ["plan", "cycle"], seeds=3)
    listed, jittered = str(result).split("\n\n")
    assert "±" not in listed
    assert "Every seed meets the same traffic" in listed
    assert all(row.delay.margin > 0 for row in result.jittered.summary())
    assert "± 0.0" not in jittered
    assert result.verdict.startswith("On jittered traffic")
    assert len(result.rows()) == 6


def test_a_repeated_seed_is_refused():
    with pytest.raises(ValueError, match="seed 1 is given twice"):
        trafficgym.evaluate(SHORT, "plan", seeds=[1, 2, 1])


def test_signals_and_background_bind_classical_controllers_too():
    def delay(controller, **options):
        result = trafficgym.evaluate("arterial", controller, seeds=1, duration=900, **options)
        return result.rows()[0]["mean_delay"]

    whole = delay("max-pressure:10")
    assert 1.2 * whole < delay("max-pressure:10", signals=["J2"]) != delay("plan")
    assert delay("max-pressure:10", signals=["J2"], background="max-pressure:10") == whole
    assert delay("plan", signals=[], background="max-pressure:10") == whole


def test_baselines_get_only_the_signals_that_a_run_was_trained_on(tmp_path):
    scenario, area = trafficgym.load("arterial"), {"signals": ["J2"], "background": "cycle"}
    run = trafficgym.train(scenario="arterial", steps=1, env=area, out=tmp_path, quiet=True)
    together = trafficgym.evaluate(scenario, [run, "actuated"], seeds=1)
    alone = trafficgym.evaluate(scenario, "actuated", seeds=1, **area)
    assert together.of("actuated") == alone.of("actuated")
    assert "control of J2 with cycle elsewhere" in together.caption
