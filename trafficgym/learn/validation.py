"""Plays a policy greedily on seeds of its own, and measures it by what it is trained for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trafficgym.core.measure.metrics import Metrics
from trafficgym.envs.batch import Batch
from trafficgym.learn.acting import Actor
from trafficgym.learn.config import Config

VALIDATION_SEEDS = 1_000_000  # the first of them; evaluation counts from 0


def signed_log(values: Any) -> Any:
    return np.sign(values) * np.log1p(np.abs(values))


def _geometric_mean(values: Any) -> float:
    """Over scenarios, so that a jammed one does not drown the rest. It takes either sign."""
    mean = np.mean(signed_log(np.asarray(values)))
    return float(np.sign(mean) * np.expm1(np.abs(mean)))


def validation_seeds(config: Config) -> range:
    return range(VALIDATION_SEEDS, VALIDATION_SEEDS + config.validation_seeds)


def _outcome(
    episodes: Iterator[Batch], compresses: bool, gamma: float
) -> tuple[float, list[Metrics]]:
    """The return, as a mean over signals and seeds, with the starvation penalty; and each seed's
    metrics."""
    batch, total = next(episodes), 0.0  # the reset earns nothing
    level = np.zeros(batch.slots)
    for _ in episodes:
        rewards = batch.arrays.rewards
        if batch.options.reward == "diff-waiting-time":
            # Differences add up to the last moment's waits alone. Under a discount, they are
            # worth as much as 1 - gamma times the waits at every decision.
            level += batch.arrays.terms
            rewards = (1 - gamma) * level + batch.arrays.starvation
        total += float(np.mean(signed_log(rewards) if compresses else rewards))
    return total, [batch.metrics(e) for e in range(batch.num_envs)]


def validation(actors: list[Actor], config: Config) -> dict[str, float]:
    """The figures of a row of the curve. There is an actor for each scenario."""
    episodes = [actor.play(validation_seeds(config)) for actor in actors]
    return validation_of(episodes, config, actors[0].gamma)


def validation_of(
    episodes: list[Iterator[Batch]], config: Config, gamma: float
) -> dict[str, float]:
    """The same, of whoever plays those episodes."""
    outcomes = [_outcome(each, config.compress_rewards, gamma) for each in episodes]
    returns, results = zip(*outcomes, strict=True)
    delays = [np.mean([metrics.mean_delay for metrics in each]) for each in results]
    everything = [metrics for each in results for metrics in each]
    return {
        "score": _geometric_mean(np.maximum(delays, 0)),
        "mean_travel_time": float(np.mean([metrics.mean_travel_time for metrics in everything])),
        "longest_wait": float(max(metrics.longest_wait for metrics in everything)),
        "validation_return": _geometric_mean(returns),
    }
