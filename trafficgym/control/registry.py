"""The classical controllers by name, and how one is put in charge of signals."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trafficgym.control import classical
from trafficgym.control.webster import webster_splits
from trafficgym.core.panel import PLAN
from trafficgym.core.setup import Setup
from trafficgym.core.signals import tick_lights


class Kind(NamedTuple):
    code: int
    setting: float = 0.0  # the default of its one parameter
    candidates: tuple[float, ...] = ()  # what tuning tries


_HOLDS = (0.0, 10.0, 15.0, 20.0, 30.0)  # s: the least green
CONTROLLERS = {
    "plan": Kind(PLAN),
    "cycle": Kind(classical.CYCLE, 30.0, (10, 15, 20, 25, 30, 40, 50, 60)),  # s a phase
    "webster": Kind(classical.WEBSTER, 1.0, (0.6, 0.8, 1.0, 1.25, 1.5, 2.0)),  # times the cycle
    "actuated": Kind(classical.ACTUATED, 45.0, (10, 15, 20, 30, 45, 60, 90)),  # s: maximum green
    "sotl": Kind(classical.SOTL, 300.0, (50, 100, 200, 300, 500, 800, 1500)),  # vehicle-seconds
    "max-pressure": Kind(classical.MAX_PRESSURE, 0.0, _HOLDS),
    "efficient-mp": Kind(classical.EFFICIENT_MP, 0.0, _HOLDS),
    "advanced-mp": Kind(classical.ADVANCED_MP, 0.0, _HOLDS),
    "random": Kind(classical.RANDOM),
}


class Classical(NamedTuple):
    """A controller's name and its parameter. As text: `cycle`, or `cycle:45`."""

    name: str
    setting: float

    @classmethod
    def parse(cls, text: object) -> "Classical":
        name, _, setting = str(text).partition(":")
        if name not in CONTROLLERS:
            raise ValueError(
                f"unknown controller {text!r}, expected one of {', '.join(CONTROLLERS)}"
            )
        try:
            value = float(setting or CONTROLLERS[name].setting)
        except ValueError:
            value = math.nan
        if not 0 <= value <= 1e6:
            raise ValueError(
                f"controller {text!r}: expected a number from 0 to 1e6 after the colon"
            )
        return cls(name, value)

    def __str__(self) -> str:
        is_default = self.setting == CONTROLLERS[self.name].setting
        return self.name if is_default else f"{self.name}:{self.setting:g}"


def install(setup: Setup, controller: object, agents: Iterable[int] = ()) -> None:
    """From the next reset, `controller` runs every signal but those that agents run."""
    chosen, panel = Classical.parse(controller), setup.blank.panel
    codes = panel.lights["controller"]
    codes[:], panel.lights["setting"] = CONTROLLERS[chosen.name].code, chosen.setting
    codes[list(agents)] = classical.AGENT
    panel.has_controllers = bool((codes > classical.AGENT).any())
    tick_lights(panel)
    is_webster = chosen.name == "webster"
    splits = (
        webster_splits(setup, chosen.setting)
        if is_webster
        else [chosen.setting] * len(setup.wiring.greens)
    )
    panel.splits = np.round(np.array(splits) / setup.dt).astype(np.int32)
