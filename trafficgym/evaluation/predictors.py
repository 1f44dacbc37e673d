"""Plays an object with Stable-Baselines3's `predict`, in the environment that its spaces fit."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from gymnasium.spaces import Box

from trafficgym.envs.adapters.common import Adapter
from trafficgym.envs.adapters.single import joint_spaces
from trafficgym.envs.batch import Batch
from trafficgym.envs.definition import BUSIEST, EnvDefinition
from trafficgym.envs.make import make_batch
from trafficgym.envs.options import Options
from trafficgym.scenario.scenario import Scenario

LISTED = 5  # signals in an error
# Options without which a model cannot be understood, and those without which it may do worse.
_MEANING = ("observation", "cells", "cell_length", "nearest", "action", "durations")
_CONDITIONS = (
    "decision",
    "min_green",
    "max_green",
    "max_red",
    "sensor_range",
    "penetration",
    "loops",
    "sensor_delay",
)


class Spaces(NamedTuple):
    """Of one row of what a model is given."""

    observations: Any
    actions: Any

    def __str__(self) -> str:
        shape = getattr(self.observations, "shape", None) or self.observations
        return f"observations {shape} and actions {self.actions}"

    def fit(self, offered: "Spaces") -> bool:
        """Bounds tell observations of one size apart, unless a wrapper has made them all equal."""
        mine, theirs = self.observations, offered.observations
        if mine is not None and mine.shape != theirs.shape:
            return False
        if isinstance(mine, Box) and mine.high.min() < mine.high.max():
            if not np.array_equal(mine.high, theirs.high):
                return False
        return self.actions is None or self.actions == offered.actions


def _padded(batch: Batch) -> Spaces:
    return Spaces(batch.spaces()[0][0], batch.action_space(batch.arrays.width))


def _by_signal(batch: Batch) -> dict[str, Spaces]:
    definition = batch.definitions[0]
    parts = zip(definition.views, batch.spaces(), definition.choices, strict=True)
    return {
        view.id: Spaces(space, batch.action_space(count)) for view, (space, _, _), count in parts
    }


def _whole(batch: Batch) -> Spaces:
    return Spaces(*joint_spaces(batch, False)[:2])


def _unpadded(options: dict[str, Any]) -> dict[str, Any]:
    return options | {"padding": None}


def _in_effect(options: Options) -> dict[str, Any]:
    return vars(options) | msgspec.structs.asdict(options.rules)


class Predictor:
    def __init__(self, model: Any, normalize: Any) -> None:
        self.model = model
        self.spaces = Spaces(
            getattr(model, "observation_space", None), getattr(model, "action_space", None)
        )
        if normalize is None and hasattr(model, "get_vec_normalize_env"):
            normalize = model.get_vec_normalize_env()
        self.normalize = normalize

    @property
    def _trained_in(self) -> Batch | None:
        """A model that has not been through a file still has its environment."""
        env: Any = self.model.get_env() if hasattr(self.model, "get_env") else None
        env = getattr(env, "unwrapped", None)
        env = env.envs[0].unwrapped if hasattr(env, "envs") else env
        return env.batch if isinstance(env, Adapter) else None

    def _met(self, scenario: Scenario) -> EnvDefinition | None:
        """How it met this scenario in training, if that is known."""
        definitions = batch.definitions if (batch := self._trained_in) else ()
        ids = [signal.id for signal in scenario.network.signals]
        for definition in dict.fromkeys(definitions):
            compiled = definition.compiled
            if compiled.scenario.name == scenario.name and list(definition.graph) == ids:
                return definition
        return None

    def signals_in(
        self, scenario: Scenario, options: dict[str, Any], name: str
    ) -> list[str] | None:
        """Those that it is to control, if nobody says; None is all."""
        everything = len(scenario.network.signals)
        if met := self._met(scenario):
            ids = [view.id for view in met.views]
            return None if ids == list(met.graph) else ids
        options = options | {"backend": "trafficgym"}
        shared = make_batch(scenario, 1, options, shared=True)
        if self.spaces.fit(_padded(shared)):
            return None
        own = make_batch(scenario, 1, _unpadded(options))
        fitting = [id for id, spaces in _by_signal(own).items() if self.spaces.fit(spaces)]
        if not fitting and not self.spaces.fit(_whole(own)):
            raise self._misfit(name, shared, own)
        if not fitting or everything == 1:
            return None
        busiest = EnvDefinition(scenario, replace(own.options, signals=[BUSIEST])).views[0].id
        if busiest not in fitting and len(fitting) > 1:
            raise ValueError(
                f"policy {name!r} fits several signals of {scenario.name}; choose among "
                f"{', '.join(fitting[:LISTED])} with signals=[...]"
            )
        return [busiest] if busiest in fitting else fitting

    def start(
        self, scenario: Scenario, episodes: int, options: dict[str, Any], name: str
    ) -> tuple[Batch, Callable[[], tuple[Any, tuple[int, ...]]]]:
        """A batch that it fits, and a function that gives the next actions and their due shape."""
        trained = self._trained_in
        if trained and trained.shape and self._met(scenario) and not options.get("padding"):
            options = options | {"padding": (trained.shape.lanes, trained.shape.phases)}
        batch = shared = make_batch(scenario, episodes, options, shared=True)
        shared.close()  # an observation function has been tried, perhaps in another simulator
        offered, is_whole = _padded(shared), False
        if not self.spaces.fit(offered):
            batch = make_batch(scenario, episodes, _unpadded(options))
            batch.close()
            each = list(_by_signal(batch).values())
            is_whole = not all(map(self.spaces.fit, each))
            offered = _whole(batch) if is_whole else each[0]
            if not self.spaces.fit(offered):
                raise self._misfit(name, shared, batch)
        self._check_training(name, batch, offered.observations)
        return batch, self._episode(batch, is_whole, name).__next__

    def _episode(
        self, batch: Batch, is_whole: bool, name: str
    ) -> Iterator[tuple[Any, tuple[int, ...]]]:
        rows = batch.num_envs if is_whole else batch.slots
        shape = (rows, batch.slots // rows) if is_whole else (rows,)
        is_real = np.arange(batch.arrays.width) < batch.arrays.choices[:, None]
        parameters = inspect.signature(self.model.predict).parameters
        takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
        state, is_first = None, True
        if hasattr(self.model, "reset"):
            self.model.reset()
        while True:
            observations = batch.observations.reshape(rows, -1).copy()
            if self.normalize is not None:
                observations = self.normalize.normalize_obs(observations)
            usual: dict[str, Any] = {
                "state": state,
                "episode_start": np.full(rows, is_first),
                "deterministic": True,
            }
            given = {key: value for key, value in usual.items() if takes_any or key in parameters}
            if "action_masks" in parameters:
                given["action_masks"] = batch.masks[is_real].reshape(rows, -1).astype(bool)
            result = self.model.predict(observations, **given)
            if not isinstance(result, tuple) or len(result) != 2:
                raise ValueError(
                    f"policy {name!r}: expected predict to return (actions, state), "
                    f"not {type(result).__name__}"
                )
            (actions, state), is_first = result, False
            yield actions, shape

    def _lost(self, batch: Batch, names: Sequence[str]) -> str:
        """Those of some options that it was trained with and is not given, if that is known."""
        if not (trained := self._trained_in):
            return ""
        mine, theirs = _in_effect(trained.options), _in_effect(batch.options)
        return ", ".join(
            f"{name}={getattr(mine[name], '__name__', None) or repr(mine[name])}"
            for name in names
            if not np.array_equal(mine[name], theirs[name])
        )

    def _misfit(self, name: str, shared: Batch, own: Batch) -> ValueError:
        signals: dict[str, str] = {}
        for id, spaces in _by_signal(own).items():
            signals.setdefault(str(spaces), id)
        offers = [
            f"the padded layout has {_padded(shared)}",
            *[f"signal {id!r} alone has {spaces}" for spaces, id in signals.items()][:LISTED],
            f"the whole network has {_whole(own)}",
        ]
        hint = self._lost(own, _MEANING) or "observation=..., action=..., signals=..., padding=..."
        return ValueError(
            f"policy {name!r} has {self.spaces}, which in size or bounds fit nothing in "
            f"{own.definitions[0].compiled.scenario.name}: {'; '.join(offers)}. Give the options "
            f"that it was trained with, as in Policy(model, {hint})"
        )

    def _check_training(self, name: str, batch: Batch, space: Box) -> None:
        """Spaces can fit and yet mean something else."""
        if other := self._lost(batch, _MEANING):
            raise ValueError(
                f"policy {name!r} was trained with other options: give Policy(model, {other})"
            )
        last = getattr(self.model, "_last_obs", None)  # SB3 saves it with the model
        if self.normalize is None and last is not None and not batch.options.observation_space:
            if ((last < space.low) | (last > space.high)).any():
                raise ValueError(
                    f"policy {name!r} was trained on normalised observations: give its "
                    "VecNormalize, as in Policy(model, normalize=...), or a function that does so"
                )
        if other := self._lost(batch, _CONDITIONS):
            warnings.warn(
                f"policy {name!r} was trained with {other}, and plays without; "
                f"Policy(model, {other}) keeps that",
                stacklevel=1,
            )
