"""Reads the `reward` option: one term, a weighted sum, a vector of those, or one by signal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.envs.spaces.readings import Function
from trafficgym.envs.spaces.rewards import REWARDS
from trafficgym.plugins import REWARDS as OWN_REWARDS
from trafficgym.scenario.errors import is_real

USUAL = "waiting"
Sum = dict[str | Function, float]  # of built-in rewards, by name, and of users' functions


def _term(term: Any) -> str | Function:
    if callable(term):
        return term
    if not isinstance(term, str) or term not in REWARDS | OWN_REWARDS:
        raise ValueError(
            f"unknown reward {term!r}, expected a function or one of "
            f"{', '.join(REWARDS | OWN_REWARDS)}; one from a plugin needs that plugin loaded"
        )
    return OWN_REWARDS.get(term, term)


def _sum(reward: Any) -> Sum:
    weights = reward if isinstance(reward, Mapping) and reward else None
    if weights is None:
        return {_term(reward): 1.0}
    found: Sum = {}
    for name, weight in weights.items():
        term = _term(name)
        if not is_real(weight) or not math.isfinite(weight):
            raise ValueError(f"reward {name!r} has the weight {weight!r}, expected a finite number")
        found[term] = found.get(term, 0.0) + float(weight)
    return found


def _is_vector(reward: Any) -> bool:
    return isinstance(reward, list | tuple) and len(reward) > 0


def _objectives(reward: Any) -> list[Sum]:
    return [_sum(each) for each in reward] if _is_vector(reward) else [_sum(reward)]


def names_in(reward: Any) -> list[str]:
    """All text in it, which includes the names of plugins' rewards."""
    if isinstance(reward, Mapping):
        return names_in([*reward, *reward.values()])
    if isinstance(reward, list | tuple):
        return [name for each in reward for name in names_in(each)]
    return [reward] if isinstance(reward, str) else []


class RewardMix:
    """Each signal has a sum for each objective. Without a vector, there is one objective."""

    def __init__(self, reward: Any) -> None:
        is_by_signal = isinstance(reward, Mapping) and not any(map(is_real, reward.values()))
        given = dict(reward) if is_by_signal and reward else {}
        self.by_signal = {id: _objectives(each) for id, each in given.items()}
        sizes = {len(each) if _is_vector(each) else 0 for each in given.values() or [reward]}
        if len(sizes) > 1:
            raise ValueError(
                "expected the signals' rewards to be all vectors of one length, or none"
            )
        self.size = sizes.pop()  # of the vector; 0 for a number
        self.usual = [_sum(USUAL)] * max(self.size, 1) if given else _objectives(reward)
        sums = [each for own in (self.usual, *self.by_signal.values()) for each in own]
        terms = list(dict.fromkeys(term for each in sums for term in each))
        self.names = [term for term in terms if isinstance(term, str)]
        self.functions = [term for term in terms if not isinstance(term, str)]
        self.is_plain = isinstance(reward, str) and not self.functions

    def weights(self, signals: Sequence[str]) -> NDArray[np.float64]:
        """Signals by objectives by terms: the built-in ones, and then the functions."""
        terms: list[Any] = [*self.names, *self.functions]
        rows = [
            [[each.get(term, 0.0) for term in terms] for each in self.by_signal.get(id, self.usual)]
            for id in signals
        ]
        return np.array(rows).reshape(len(signals), len(self.usual), len(terms))

    def check_signals(self, known: Sequence[str], rewarded: Sequence[str]) -> None:
        if unknown := sorted(self.by_signal.keys() - set(known), key=str):
            raise ValueError(
                f"reward has the key {unknown[0]!r}, expected rewards with numbers for their "
                f"weights, or signals with their rewards: {', '.join(known[:30])}"
            )
        lacking = [id for id in rewarded if id not in self.by_signal]
        if self.by_signal and self.size and lacking:
            raise ValueError(
                f"reward has no vector for {lacking[0]!r}, expected one for each signal"
            )
