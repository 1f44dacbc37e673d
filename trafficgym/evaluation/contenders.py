"""Whatever can control signals, behind one way to play it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from trafficgym.control import CONTROLLERS, Classical
from trafficgym.envs.batch import Batch, make_batch
from trafficgym.envs.readings import Readings
from trafficgym.plugins import CONTROLLERS as OWN_CONTROLLERS
from trafficgym.scenario.scenario import Scenario

RULES = ("protocol", "decision", "min_green", "max_green", "max_red", "sensor_range", "dt")


class Contender:
    name: str
    is_baseline = False
    rules: dict[str, Any] | None = None  # those that it was trained under

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        """Yields its batch, an environment for each seed, at the start and after each decision."""
        raise NotImplementedError

    def curve(self) -> list[dict[str, float]]:
        return []


def _play(batch: Batch, seeds: Sequence[int], choose: Any) -> Iterator[Batch]:
    try:
        batch.reset(range(len(seeds)), seeds)
        is_over = False
        yield batch
        while not is_over:
            is_over = batch.step(choose(batch.readings))
            yield batch
    finally:
        batch.close()


class Baseline(Contender):
    def __init__(self, controller: Classical) -> None:
        self.controller, self.name = controller, str(controller)
        self.is_baseline = controller.name != "random"

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        batch = make_batch(scenario, len(seeds), options | {"signals": (), "background": self.name})
        return _play(batch, seeds, lambda _: ())


def _nothing(readings: Readings) -> Any:
    return readings.phase


class Own(Contender):
    """A user's function or class. Like every other, it may change a phase only when allowed."""

    def __init__(self, controller: Any, name: str) -> None:
        self.controller, self.name = controller, name

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        choose = self.controller() if isinstance(self.controller, type) else self.controller
        return _play(
            make_batch(scenario, len(seeds), options | {"observation": _nothing}), seeds, choose
        )


class Trained(Contender):
    def __init__(self, folder: Path | None, name: str) -> None:
        from trafficgym.learn.runs import PRETRAINED, Run  # torch loads only when it is needed

        self.run, self.name = Run(folder or PRETRAINED), name
        options = self.run.config.options(training=False)
        self.rules = {name: options[name] for name in RULES if name in options} if folder else None

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        from trafficgym.learn.acting import Actor, torch_threads

        same_rules = dict.fromkeys(RULES) | {"dt": 0.5} | options
        actor = Actor(self.run.config, scenario, len(seeds), **same_rules)
        try:
            self.run.load_weights(actor.model)
            with torch_threads(1):
                for _ in actor.play(seeds):
                    yield actor.batch
        finally:
            actor.batch.close()

    def curve(self) -> list[dict[str, float]]:
        return self.run.curve()


def contender(controller: Any) -> Contender:
    if callable(controller):
        return Own(controller, getattr(controller, "__name__", type(controller).__name__))
    name = os.fspath(controller) if isinstance(controller, str | os.PathLike) else repr(controller)
    if isinstance(controller, str):
        if name.partition(":")[0] in CONTROLLERS:
            return Baseline(Classical.parse(name))
        if name in OWN_CONTROLLERS:
            return Own(OWN_CONTROLLERS[name], name)
        if name == "pretrained":
            return Trained(None, name)
    if os.path.isdir(name):
        return Trained(Path(name), name)
    known = ", ".join([*CONTROLLERS, "pretrained", *OWN_CONTROLLERS])
    raise ValueError(
        f"unknown controller {name!r}, expected the folder of a run or one of {known}; "
        "your own needs its --plugin"
    )


def common_rules(contenders: Sequence[Contender], protocol: Any) -> dict[str, Any]:
    """The protocol that was asked for, or else the rules that the trained runs share."""
    if protocol is not None:
        return {"protocol": protocol}
    trained = [each for each in contenders if each.rules is not None]
    for other in trained[1:]:
        if other.rules != trained[0].rules:
            raise ValueError(
                f"{trained[0].name} and {other.name} were trained under different "
                "rules; choose one --protocol for all"
            )
    return dict(trained[0].rules or {}) if trained else {}
