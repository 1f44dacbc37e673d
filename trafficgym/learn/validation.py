"""Plays a policy greedily on seeds of its own, and measures it by what it is trained for."""

from itertools import islice
from typing import Any

import numpy as np

from trafficgym.learn.acting import Actor
from trafficgym.learn.config import Config

VALIDATION_SEEDS = 1_000_000  # the first of them; evaluation counts from 0


def signed_log(values: Any) -> Any:
    return np.sign(values) * np.log1p(np.abs(values))


def _geometric_mean(values: Any) -> float:
    """Over scenarios, so that a jammed one does not drown the rest. It takes either sign."""
    mean = np.mean(signed_log(np.asarray(values)))
    return float(np.sign(mean) * np.expm1(np.abs(mean)))


def _episode_return(actor: Actor, compresses: bool) -> float:
    """The mean over signals and seeds, with the starvation penalty."""
    batch, total = actor.batch, 0.0
    level = np.zeros(batch.slots)
    seeds = [VALIDATION_SEEDS + e for e in range(batch.num_envs)]
    for _ in islice(actor.play(seeds), 1, None):  # the reset earns nothing
        rewards = batch.arrays.rewards
        if batch.options.reward == "diff-waiting-time":
            # Differences add up to the last moment's waits alone. Under a discount, they are
            # worth as much as 1 - gamma times the waits at every decision.
            level += batch.arrays.terms
            rewards = (1 - actor.model.gamma) * level + batch.arrays.starvation  # type: ignore[attr-defined]
        total += float(np.mean(signed_log(rewards) if compresses else rewards))
    return total


def validation(actors: list[Actor], config: Config) -> dict[str, float]:
    """The figures of a row of the curve. There is an actor for each scenario."""
    returns = [_episode_return(actor, config.compress_rewards) for actor in actors]
    results = [[a.batch.metrics(e) for e in range(a.batch.num_envs)] for a in actors]
    delays = [np.mean([metrics.mean_delay for metrics in each]) for each in results]
    everything = [metrics for each in results for metrics in each]
    return {
        "score": _geometric_mean(np.maximum(delays, 0)),
        "mean_travel_time": float(np.mean([metrics.mean_travel_time for metrics in everything])),
        "longest_wait": float(max(metrics.longest_wait for metrics in everything)),
        "validation_return": _geometric_mean(returns),
    }
