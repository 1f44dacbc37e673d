"""The one way in which whatever controls signals is played."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.envs.batch import Batch
from trafficgym.scenario.scenario import Scenario

AT_ONCE = 32  # seeds in one batch
# The options of an environment that all controllers of a comparison share.
RULES = ("protocol", "decision", "min_green", "max_green", "max_red", "sensor_range", "dt")
AREA = ("signals", "background")
TRAFFIC = ("duration", "warmup", "demand", "jitter", "drivers", "detail", "backend")
# Those that give a policy's inputs and outputs their meaning; each group goes together.
INTERFACE = (
    ("observation", "observation_space"),
    ("action", "durations"),
    *((name,) for name in ("padding", "cells", "cell_length", "nearest")),
)
# What it was trained for has no part in how it plays, and may not exist where it is judged.
UNREWARDED = {"reward": "waiting", "starvation": None, "neighbour_share": 0.0}


class Curve(NamedTuple):
    """One figure of a learner over its training, and the same figure of some baselines."""

    label: str
    steps: Sequence[float]
    values: Sequence[float]
    levels: dict[str, float]  # by the baseline's name


class Controller:
    name: str
    is_baseline = False
    is_batched = True  # whether it may play several seeds side by side
    rules: dict[str, Any] | None = None  # those that it was trained under

    def settle(self, scenario: Scenario, options: dict[str, Any]) -> None:
        """Works out what it can know only from the scenario, before a comparison."""

    @property
    def area(self) -> dict[str, Any]:
        """The signals that it was trained on and their background, as far as it has any."""
        return {}

    def own_sensors(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options of imperfect sensors that bind it alone, in a comparison with `options`."""
        return {}

    def prepare(self, scenario: Scenario, options: dict[str, Any], quiet: bool = True) -> None:
        """Before it plays: the conditions that it may fit itself to. Any others are a surprise."""

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        """Yields its batch, an environment for each seed, at the start and after each decision."""
        return self.earn(scenario, seeds, options | UNREWARDED)

    def earn(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        """As `play`, with a slot and a reward for each signal that it controls."""
        raise NotImplementedError

    def curves(
        self, scenario: Scenario, seeds: Sequence[int], baselines: Sequence["Controller"]
    ) -> list[Curve]:
        return []

    def groups(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> list[Sequence[int]]:
        """The seeds, in the batches in which it plays them."""
        is_own = options.get("backend", "trafficgym") == "trafficgym"
        size = AT_ONCE if self.is_batched and is_own and scenario.expected_vehicles < 100_000 else 1
        return [seeds[start : start + size] for start in range(0, len(seeds), size)]

    def rewards(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> NDArray[np.float64]:
        """(seeds, decisions, agents), and then objectives if rewards are vectors."""
        parts = []
        for group in self.groups(scenario, seeds, options):
            steps = [batch.rewards.copy() for batch in self.earn(scenario, group, options)]
            shape = len(group), -1, *steps[0].shape[1:]
            parts.append(np.stack([step.reshape(shape) for step in steps[1:]], 1))
        return np.concatenate(parts)


def observing(options: dict[str, Any], observation: Any) -> dict[str, Any]:
    """Those options, for a controller that has no use for the observation that they name."""
    return options | {"observation": observation, "observation_space": None, "padding": None}


def play_batch(batch: Batch, seeds: Sequence[int], step: Callable[[], bool]) -> Iterator[Batch]:
    """`step` takes one decision, and says whether the episodes are over."""
    try:
        batch.reset(range(len(seeds)), seeds)
        is_over = False
        yield batch
        while not is_over:
            is_over = step()
            yield batch
    finally:
        batch.close()
