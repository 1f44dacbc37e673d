"""The classical controllers by name, and how one is put in charge of signals."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.control import classical
from trafficgym.control.webster import webster_splits
from trafficgym.core.model import NEVER
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.initial import initial_signal_state
from trafficgym.core.setup.signals import decision_ticks
from trafficgym.core.signals.state import PLAN
from trafficgym.core.signals.timing import tick_signals


class Kind(NamedTuple):
    code: int
    default: float = 0.0  # of its one setting
    settings: tuple[float, ...] = ()  # what tuning tries; none if it has no setting
    decisions: tuple[float, ...] = (1, 2, 3, 5, 10, 15)  # s between decisions, likewise


_PHASE_TIMES = (10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 40, 45, 50, 60, 75, 90)  # s
_CYCLE_FACTORS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3)
_MAXIMUM_GREENS = (5, 8, 10, 15, 20, 25, 30, 37, 45, 60, 75, 90, 120, 180)  # s
_THRESHOLDS = (5, 15, 30, 50, 100, 150, 200, 300, 500, 800, 1200, 2000, 4000)  # vehicle-seconds
_LEAST_GREENS = (0, 7, 10, 12, 15, 20, 25, 30, 40, 50, 60)  # s
CONTROLLERS = {
    "plan": Kind(PLAN),
    "cycle": Kind(classical.CYCLE, 30.0, _PHASE_TIMES, (1,)),
    "webster": Kind(classical.WEBSTER, 1.0, _CYCLE_FACTORS, (1,)),
    "actuated": Kind(classical.ACTUATED, 45.0, _MAXIMUM_GREENS),
    "sotl": Kind(classical.SOTL, 300.0, _THRESHOLDS),
    "max-pressure": Kind(classical.MAX_PRESSURE, 0.0, _LEAST_GREENS),
    "efficient-mp": Kind(classical.EFFICIENT_MP, 0.0, _LEAST_GREENS),
    "advanced-mp": Kind(classical.ADVANCED_MP, 0.0, _LEAST_GREENS),
    "random": Kind(classical.RANDOM),
}


class Classical(NamedTuple):
    """A controller, its setting and the seconds between its decisions; None leaves those to the
    default and the protocol. As text: `actuated`, `actuated:60`, `actuated@1`, `actuated:60@1`."""

    name: str
    setting: float | None = None
    decision: float | None = None

    @staticmethod
    def name_in(text: str) -> str:
        return text.partition("@")[0].partition(":")[0]

    @classmethod
    def parse(cls, text: object) -> "Classical":
        name = cls.name_in(str(text))
        if name not in CONTROLLERS:
            raise ValueError(
                f"unknown controller {text!r}, expected one of {', '.join(CONTROLLERS)}"
            )
        first, _, decision = str(text).partition("@")
        setting = first.partition(":")[2]
        if (setting and not CONTROLLERS[name].settings) or (decision and name == "plan"):
            raise ValueError(f"controller {text!r}: {name} has no such setting")
        return cls(name, _number(text, setting), _number(text, decision))

    def __str__(self) -> str:
        parts = ((":", self.setting), ("@", self.decision))
        return self.name + "".join(f"{sign}{x:.12g}" for sign, x in parts if x is not None)


def _number(controller: object, text: str) -> float | None:
    if not text:
        return None
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1e6:
            return float(text)
    raise ValueError(f"controller {controller!r}: expected a number from 0 to 1e6, not {text!r}")


def install(
    compiled: CompiledScenario, controller: object, indices: Iterable[int] | None = None
) -> None:
    """From the next reset, `controller` runs some signals, or all."""
    chosen, signals = Classical.parse(controller), compiled.initial.signals
    kind = CONTROLLERS[chosen.name]
    setting = kind.default if chosen.setting is None else chosen.setting
    decision = compiled.protocol.decision if chosen.decision is None else chosen.decision
    is_chosen = _take_over(compiled, kind.code, indices)
    signals.states["setting"][is_chosen] = setting
    signals.states["decision"][is_chosen] = decision_ticks(decision, compiled.dt)
    is_split = np.repeat(is_chosen, compiled.signal_model.layouts["greens"])
    splits = np.array(webster_splits(compiled, setting)) if chosen.name == "webster" else setting
    signals.splits = np.where(is_split, np.round(splits / compiled.dt), signals.splits)


def hand_to_agents(compiled: CompiledScenario, indices: Iterable[int]) -> None:
    _take_over(compiled, classical.AGENT, indices)


def _take_over(
    compiled: CompiledScenario, code: int, indices: Iterable[int] | None
) -> NDArray[np.bool_]:
    signals = compiled.initial.signals
    is_chosen = np.full(len(signals.states), indices is None)
    is_chosen[list(indices or ())] = True
    state = initial_signal_state(
        controller=code, next_decision=0 if code > classical.AGENT else NEVER
    )
    signals.states[is_chosen] = state
    signals.next_decision = signals.states["next_decision"].min(initial=NEVER)
    tick_signals(signals)
    return is_chosen
