"""How a scenario is run: the timing rules, the variation between episodes, the detailed area."""
