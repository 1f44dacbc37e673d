"""Anybody's policy, with the options of the environment that it was trained in."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from trafficgym.envs.batch import Batch
from trafficgym.envs.make import make_batch
from trafficgym.envs.options import Options
from trafficgym.evaluation.playing import (
    AREA,
    INTERFACE,
    RULES,
    TRAFFIC,
    UNREWARDED,
    Controller,
    Curve,
    play_batch,
)
from trafficgym.evaluation.predictors import Predictor
from trafficgym.scenario.scenario import Scenario


def name_of(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


class Policy(Controller):
    """`act` is a function from observations (agents, features) and masks (agents, actions) to an
    action for each agent, a class whose instances are that, or an object with SB3's `predict`.
    `options` are those of the environment that it was trained in.

    It plays one episode at a time. Each begins with a new instance of a class, or with a call of
    `act.reset()` if there is one. With `batched`, the rows of up to 32 episodes stand end to end,
    which is faster. `normalize` is a `VecNormalize`, for a model that has lost its own. `curve`
    maps agent steps to the episode reward of a mean agent, for the report.
    """

    def __init__(
        self,
        act: Any,
        *,
        batched: bool = False,
        normalize: Any = None,
        curve: Mapping[int, float] | None = None,
        **options: Any,
    ) -> None:
        is_model = hasattr(act, "predict") and not isinstance(act, type)
        if not is_model and not callable(act):
            raise TypeError(
                "expected a function of observations and masks, or an object with predict, not "
                f"{act!r}; load_policy opens a saved run"
            )
        if normalize is not None and not (is_model and hasattr(normalize, "normalize_obs")):
            raise TypeError("normalize takes a VecNormalize, for an object with predict")
        self.act, self.is_batched = act, batched
        self.curve = {int(steps): float(reward) for steps, reward in dict(curve or {}).items()}
        self.name = name_of(act).replace("<lambda>", "policy")
        self._predictor = Predictor(act, normalize) if is_model else None
        self._take(options)

    def _take(self, options: dict[str, Any]) -> None:
        parsed = Options(**options)
        _ = parsed.rules, parsed.variation
        self.options = options
        self.rules = {name: options[name] for name in RULES if name in options} or None

    def _under(self, shared: dict[str, Any]) -> dict[str, Any]:
        """Its options in a comparison. The rules and the traffic are the comparison's alone."""
        options = {k: v for k, v in self.options.items() if k not in (*RULES, *TRAFFIC)} | shared
        for group in INTERFACE:
            if group[0] in self.options:
                options = {k: v for k, v in options.items() if k not in group}
                options |= {name: self.options[name] for name in group if name in self.options}
        return options

    def own_sensors(self, options: dict[str, Any]) -> dict[str, Any]:
        own = Options(**self.options).imperfections
        return {name: value for name, value in own.items() if name not in options}

    def settle(self, scenario: Scenario, options: dict[str, Any]) -> None:
        if self._predictor and "signals" not in self.options | options:
            own = self._under(options | UNREWARDED)
            signals = self._predictor.signals_in(scenario, own, self.name)
            self.options = self.options | {"signals": signals}

    @property
    def area(self) -> dict[str, Any]:
        return {name: self.options[name] for name in AREA if name in self.options}

    def earn(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        options = self._under(options)
        if self._predictor:
            batch, choose = self._predictor.start(scenario, len(seeds), options, self.name)
        else:
            batch = make_batch(scenario, len(seeds), options, shared=True)
            choose = self._start(batch)

        def step() -> bool:
            actions, shape = choose()
            try:
                is_over = batch.step(actions, shape)
            except ValueError as error:
                raise ValueError(f"policy {self.name!r}: {error}") from error
            if batch.is_padded:
                batch.padded_actions()
            return is_over

        return play_batch(batch, seeds, step)

    def _start(self, batch: Batch) -> Callable[[], tuple[Any, tuple[int, ...]]]:
        """A function that gives the next actions, and the shape that they should have."""
        act = self.act() if isinstance(self.act, type) else self.act
        if hasattr(act, "reset"):
            act.reset()
        rows = batch.slots
        return lambda: (
            act(batch.observations.reshape(rows, -1).copy(), batch.masks.astype(bool)),
            (rows,),
        )

    def curves(
        self, scenario: Scenario, seeds: Sequence[int], baselines: Sequence[Controller]
    ) -> list[Curve]:
        if not self.curve:
            return []
        options = self.options | {"backend": "trafficgym"}
        levels = {
            each.name: float(each.rewards(scenario, seeds, options).sum(1).mean())
            for each in baselines
        }
        steps, values = zip(*sorted(self.curve.items()), strict=True)
        return [Curve("Episode reward in training", steps, values, levels)]


class TrainedPolicy(Policy):
    """A run's kept weights; without a folder, `pretrained`, which has no rules of its own."""

    def __init__(self, folder: Path | None, name: str, **changes: Any) -> None:
        from trafficgym.learn.runs import PRETRAINED, Run  # torch loads only when it is needed

        self.run, self.name = Run(folder or PRETRAINED), name
        options = self.run.config.options(training=False)
        if folder is None:
            options = {k: v for k, v in options.items() if k not in (*RULES, *AREA)}
        self._predictor = None
        self._take(options | changes)

    def earn(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        """The agent's own wrappers stand between the batch and the network, so they step it."""
        from trafficgym.learn.acting import Actor, torch_threads

        usual = {name: getattr(Options, name) for name in RULES}
        actor = Actor(self.run.config, scenario, len(seeds), **usual | self._under(options))
        try:
            self.run.load_weights(actor.model)
            with torch_threads(1):
                yield from actor.play(seeds)
        finally:
            actor.batch.close()

    def curves(
        self, scenario: Scenario, seeds: Sequence[int], baselines: Sequence[Controller]
    ) -> list[Curve]:
        """Baselines are validated as the run was, if that was on this scenario alone."""
        from trafficgym.learn.acting import Actor
        from trafficgym.learn.validation import validation_of, validation_seeds

        config, levels = self.run.config, {}
        if baselines and self.run.origins().is_just(scenario):
            gamma = Actor(config, scenario, 1).gamma
            for each in baselines:
                played = each.earn(scenario, validation_seeds(config), config.options(False))
                levels[each.name] = validation_of([played], config, gamma)
        labels = {
            "validation_return": "Return on validation seeds",
            "score": "Delay on validation seeds (s)",
        }
        return [
            Curve(
                label,
                [row["steps"] for row in rows],
                [row[key] for row in rows],
                {name: figures[key] for name, figures in levels.items()},
            )
            for key, label in labels.items()
            if (rows := [row for row in self.run.curve() if key in row])
        ]


def load_policy(run: str | os.PathLike[str], **options: Any) -> Policy:
    """A run's folder, or "pretrained". `options` replace those that it was trained with."""
    folder = None if run == "pretrained" else Path(run).expanduser()
    return TrainedPolicy(folder, os.fspath(run), **options)
