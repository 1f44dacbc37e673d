import pytest

import trafficgym
from trafficgym.evaluation.run import DEFAULT_CONTROLLERS


def delays(scenario, controllers, **options):
    results = trafficgym.evaluate(scenario, controllers, seeds=2, **options).results
    return [sum(r.metrics.mean_delay for r in results if r.controller == c) for c in controllers]


def test_it_improves_on_the_rule_that_it_rolls_out():
    scenario = trafficgym.load("intersection").until(600)
    ahead, rule = delays(scenario, ["lookahead", "max-queue:2"])
    assert ahead < 0.9 * rule


def test_trying_greens_leaves_no_trace_in_the_episode(monkeypatch):
    monkeypatch.setattr("trafficgym.evaluation.lookahead.HORIZON", 0.0)  # every trial is a tie
    scenario = trafficgym.load("arterial").until(300)
    ahead, rule = delays(scenario, ["lookahead", "max-queue:2"], signals=["J1", "J2"])
    assert ahead == rule


def test_it_runs_only_on_request_and_only_here():
    assert "lookahead" not in DEFAULT_CONTROLLERS
    with pytest.raises(ValueError, match="own simulator"):
        trafficgym.evaluate("intersection", "lookahead", backend="sumo")
