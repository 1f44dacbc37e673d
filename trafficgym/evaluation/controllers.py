"""Whatever can control signals, and the rules that those in one comparison share."""

import contextlib
import copy
import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from trafficgym.control import CONTROLLERS, Classical
from trafficgym.control.registry import OPTIMISED
from trafficgym.envs.batch import Batch
from trafficgym.envs.make import make_batch
from trafficgym.envs.options import Options
from trafficgym.envs.spaces.readings import Readings
from trafficgym.evaluation.lookahead import Lookahead
from trafficgym.evaluation.optimised import Optimised
from trafficgym.evaluation.playing import AREA, RULES, UNREWARDED, Controller, observing, play_batch
from trafficgym.evaluation.policy import Policy, load_policy, name_of
from trafficgym.plugins import CONTROLLERS as OWN_CONTROLLERS
from trafficgym.scenario.scenario import Scenario


class Baseline(Controller):
    def __init__(self, controller: Classical, label: str | None = None) -> None:
        self.controller, self.label = controller, label
        self.name = label or str(controller)
        self.is_baseline = controller.name != "random"

    def play(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        plain = observing(options | UNREWARDED, "default")
        batch = make_batch(scenario, len(seeds), plain, controller=str(self.controller))
        return play_batch(batch, seeds, lambda: batch.step(()))

    def earn(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        batch = make_batch(scenario, len(seeds), observing(options, "default"))
        batch.definitions[0].give_control(self.controller)
        unheeded = np.zeros(batch.slots, int)
        return play_batch(batch, seeds, lambda: batch.step(unheeded))


def _nothing(readings: Readings) -> Any:
    return readings.phase


class UserController(Controller):
    """A user's function or class. Like every other, it may change a phase only when allowed."""

    def __init__(self, controller: Any, name: str) -> None:
        self.controller, self.name = controller, name

    def earn(
        self, scenario: Scenario, seeds: Sequence[int], options: dict[str, Any]
    ) -> Iterator[Batch]:
        choose = self.controller() if isinstance(self.controller, type) else self.controller
        try:
            with contextlib.suppress(ValueError):  # a compiled function may have no signature
                inspect.signature(choose).bind(Readings)
        except TypeError:
            raise TypeError(
                f"controller {self.name!r}: expected a function of readings alone; one of "
                "observations and masks goes in trafficgym.Policy"
            ) from None
        batch = make_batch(scenario, len(seeds), observing(options, _nothing))
        seen: Any = batch.observe
        return play_batch(batch, seeds, lambda: batch.step(choose(seen.readings)))


def controller_of(controller: Any, label: str | None = None) -> Controller:
    """`label` is its name in the table, if not its own."""
    each: Controller
    if isinstance(controller, str) and controller == OPTIMISED:
        return controller_of(Optimised(Baseline(Classical("plan"))), label)
    if isinstance(controller, str) and Classical.name_in(controller) in (*CONTROLLERS, OPTIMISED):
        return Baseline(Classical.parse(controller), label)
    if isinstance(controller, str) and controller in OWN_CONTROLLERS:
        return controller_of(OWN_CONTROLLERS[controller], label or controller)
    if isinstance(controller, str) and controller == Lookahead.name:
        each = Lookahead()
    elif isinstance(controller, Optimised):
        each = controller
    elif isinstance(controller, Policy):
        each = copy.copy(controller)
    elif hasattr(controller, "predict") and not isinstance(controller, type):
        each = Policy(controller)
    elif callable(controller):
        each = UserController(controller, name_of(controller))
    elif isinstance(controller, str | os.PathLike) and (
        controller == "pretrained" or os.path.isdir(controller)
    ):
        each = load_policy(controller)
    else:
        name = os.fspath(controller) if isinstance(controller, os.PathLike) else controller
        known = ", ".join([*CONTROLLERS, OPTIMISED, Lookahead.name, "pretrained", *OWN_CONTROLLERS])
        raise ValueError(
            f"unknown controller {name!r}, expected a Policy, the folder of a run or one of "
            f"{known}; your own needs its --plugin"
        )
    each.name = label or each.name
    return each


def controllers_of(controllers: Any) -> list[Controller]:
    """One, a list, or a dict whose keys are their names."""
    if not isinstance(controllers, Mapping):
        listed = controllers if isinstance(controllers, list | tuple) else [controllers]
        return [controller_of(controller) for controller in listed]
    for label in controllers:
        if not isinstance(label, str) or not label.strip():
            raise ValueError(f"expected a name as each controller's key, not {label!r}")
    return [controller_of(controller, label) for label, controller in controllers.items()]


def named_apart(compared: list[Controller]) -> list[Controller]:
    """A baseline that is listed twice stays once."""
    seen: dict[str, Controller] = {}
    for each in compared:
        if isinstance(each, Baseline | Optimised) and type(seen.get(each.name)) is type(each):
            continue
        each.name = f"{each.name} ({len(seen) + 1})" if each.name in seen else each.name
        seen[each.name] = each
    return list(seen.values())


def shared_options(
    compared: Sequence[Controller], given: dict[str, Any], scenario: Scenario | None = None
) -> dict[str, Any]:
    """Those that are given, and else the rules and the signals that the policies were trained
    with. Raises if those cannot be the same for all."""
    given = {k: v for k, v in given.items() if k != "protocol" or v is not None}
    rules = {} if "protocol" in given else _shared_rules(compared, given)
    if given.get("backend", "trafficgym") != "trafficgym":
        rules.pop("dt", None)  # another simulator has its own step
    rules |= _shared_sensors(compared, given)
    if scenario:
        for each in compared:
            each.settle(scenario, rules | given)
    return rules | _shared_area(compared, rules | given) | given


def _shared_sensors(compared: Sequence[Controller], given: dict[str, Any]) -> dict[str, Any]:
    """Where all policies have the same, the baselines get those too. Else each keeps its own."""
    own = [each.own_sensors(given) for each in compared if isinstance(each, Policy)]
    return own[0] if own and all(sensors == own[0] for sensors in own) else {}


def _shared_rules(compared: Sequence[Controller], given: dict[str, Any]) -> dict[str, Any]:
    def in_effect(each: Controller) -> tuple[Any, float]:
        options = Options(**(each.rules or {}) | {k: given[k] for k in RULES if k in given})
        return options.rules, options.dt

    trained = [each for each in compared if each.rules is not None]
    for other in trained[1:]:
        if in_effect(other) != in_effect(trained[0]):
            raise ValueError(
                f"{trained[0].name} and {other.name} were trained under different "
                "rules; choose one --protocol for all"
            )
    return dict(trained[0].rules or {}) if trained else {}


def _shared_area(compared: Sequence[Controller], given: dict[str, Any]) -> dict[str, Any]:
    shared: dict[str, Any] = {}
    for key in AREA:
        is_partial = (shared | given).get("signals") is not None
        if key == "background" and not is_partial and not given.get("warmup"):
            break  # it runs nothing
        own = [(c.name, c.area[key]) for c in compared if key in c.area and key not in given]
        others = [name for name, value in own if not np.array_equal(value, own[0][1])]
        if others and len(own) < len(compared):
            raise ValueError(
                f"{own[0][0]} and {others[0]} were trained with different signals or "
                "backgrounds, so no other controller can be fair to both; evaluate them apart, "
                f"or give {key}= for all"
            )
        if own and not others and own[0][1] != getattr(Options, key):
            shared[key] = own[0][1]
    return shared
