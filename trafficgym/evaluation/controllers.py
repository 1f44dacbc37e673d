"""Whatever can control signals, behind one way to play it."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from trafficgym.control import CONTROLLERS, Classical
from trafficgym.envs.batch import Batch
from trafficgym.envs.make import make_batch
from trafficgym.envs.spaces.readings import Readings
from trafficgym.plugins import CONTROLLERS as OWN_CONTROLLERS
from trafficgym.scenario.scenario import Scenario

RULES = ("protocol", "decision", "min_green", "max_green", "max_red", "sensor_range", "dt")
_WHOLE_NETWORK = {"signals": None, "background": "plan"}


class Controller:
    name: str
    is_baseline = False
    rules: dict[str, Any] | None = None  # those that it was trained under
    area: dict[str, Any] | None = None  # the signals that it was trained on, and the background

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        """Yields its batch, an environment for each seed, at the start and after each decision."""
        raise NotImplementedError

    def curve(self) -> list[dict[str, float]]:
        return []


def _play(batch: Batch, seeds: Sequence[int], choose: Any = None) -> Iterator[Batch]:
    try:
        batch.reset(range(len(seeds)), seeds)
        is_over = False
        yield batch
        while not is_over:
            is_over = batch.step(choose(batch.observe.readings) if batch.observe else ())
            yield batch
    finally:
        batch.close()


class Baseline(Controller):
    def __init__(self, controller: Classical) -> None:
        self.controller, self.name = controller, str(controller)
        self.is_baseline = controller.name != "random"

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        plain = options | {"observation": "default", "observation_space": None}
        return _play(make_batch(scenario, len(seeds), plain, controller=self.name), seeds)


def _nothing(readings: Readings) -> Any:
    return readings.phase


class UserController(Controller):
    """A user's function or class. Like every other, it may change a phase only when allowed."""

    def __init__(self, controller: Any, name: str) -> None:
        self.controller, self.name = controller, name

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        choose = self.controller() if isinstance(self.controller, type) else self.controller
        read = options | {"observation": _nothing, "observation_space": None}
        return _play(make_batch(scenario, len(seeds), read), seeds, choose)


class TrainedPolicy(Controller):
    def __init__(self, folder: Path | None, name: str) -> None:
        from trafficgym.learn.runs import PRETRAINED, Run  # torch loads only when it is needed

        self.run, self.name = Run(folder or PRETRAINED), name
        options = self.run.config.options(training=False)
        if folder:
            self.rules = {name: options[name] for name in RULES if name in options}
            self.area = {name: options.get(name, usual) for name, usual in _WHOLE_NETWORK.items()}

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


def controller_of(controller: Any) -> Controller:
    if callable(controller):
        return UserController(
            controller, getattr(controller, "__name__", type(controller).__name__)
        )
    name = os.fspath(controller) if isinstance(controller, str | os.PathLike) else repr(controller)
    if isinstance(controller, str):
        if Classical.name_in(name) in CONTROLLERS:
            return Baseline(Classical.parse(name))
        if name in OWN_CONTROLLERS:
            return UserController(OWN_CONTROLLERS[name], name)
        if name == "pretrained":
            return TrainedPolicy(None, name)
    if os.path.isdir(name):
        return TrainedPolicy(Path(name), name)
    known = ", ".join([*CONTROLLERS, "pretrained", *OWN_CONTROLLERS])
    raise ValueError(
        f"unknown controller {name!r}, expected the folder of a run or one of {known}; "
        "your own needs its --plugin"
    )


def common_rules(
    compared: Sequence[Controller], protocol: Any, given: Collection[str] = ()
) -> dict[str, Any]:
    """The protocol that was asked for, or else the rules that the trained runs share; and the
    signals that those runs control. Options that are `given` need not be shared."""
    trained = [each for each in compared if each.rules is not None]
    rules = {} if protocol is None else {"protocol": protocol}
    if not trained:
        return rules
    first = trained[0]
    for other in trained[1:]:
        if protocol is None and other.rules != first.rules:
            raise ValueError(
                f"{first.name} and {other.name} were trained under different "
                "rules; choose one --protocol for all"
            )
        if other.area != first.area and len(trained) < len(compared) and "signals" not in given:
            raise ValueError(
                f"{first.name} and {other.name} were trained with different signals or "
                "backgrounds, so no other controller can be fair to both; evaluate them apart"
            )
    if first.area != _WHOLE_NETWORK and all(each.area == first.area for each in trained):
        return (rules or dict(first.rules or {})) | dict(first.area or {})
    return rules or dict(first.rules or {})
