"""How a classical controller is named, and put in charge of signals."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.control.classical import CONTROLLERS
from trafficgym.core.model import NEVER
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.initial import initial_signal_state
from trafficgym.core.setup.plans import needs_detectors
from trafficgym.core.setup.signals import decision_ticks
from trafficgym.core.signals.state import Control
from trafficgym.core.signals.timing import update_signals

OPTIMISED = "optimised"  # `plan`, after a search for its times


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
        if name == OPTIMISED:
            raise ValueError(
                f"controller {text!r} cannot be used here: it is `plan` on the scenario that "
                "trafficgym.optimise returns or writes, and has no setting"
            )
        if name not in CONTROLLERS:
            raise ValueError(
                f"unknown controller {text!r}, expected one of {', '.join(CONTROLLERS)}"
            )
        first, _, decision = str(text).partition("@")
        setting = first.partition(":")[2]
        if (setting and not CONTROLLERS[name].settings) or (decision and name == "plan"):
            raise ValueError(f"controller {text!r}: {name} has no such setting")
        return cls(name, _number(text, setting), _number(text, decision))

    @property
    def setting_or_default(self) -> float:
        return CONTROLLERS[self.name].default if self.setting is None else self.setting

    def decision_ticks(self, compiled: CompiledScenario) -> float:
        seconds = compiled.protocol.decision if self.decision is None else self.decision
        return decision_ticks(seconds, compiled.dt)

    def splits(self, compiled: CompiledScenario) -> NDArray[np.float64]:
        """Ticks for each green of each signal, if it keeps a cycle."""
        splits = CONTROLLERS[self.name].splits
        seconds = splits(compiled, self.setting_or_default) if splits else 0.0
        return np.round(np.full(len(compiled.signal_model.greens), seconds) / compiled.dt)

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
    control = Control.PLAN if kind.rule is None else Control.RULE
    is_chosen = _take_over(compiled, control, indices)
    signals.states["rule"][is_chosen] = kind.rule or 0
    signals.states["setting"][is_chosen] = chosen.setting_or_default
    signals.states["decision"][is_chosen] = chosen.decision_ticks(compiled)
    if kind.splits:
        is_split = np.repeat(is_chosen, compiled.signal_model.layouts["greens"])
        signals.splits = np.where(is_split, chosen.splits(compiled), signals.splits)


def hand_to_agents(compiled: CompiledScenario, indices: Iterable[int]) -> None:
    _take_over(compiled, Control.AGENT, indices)


def _take_over(
    compiled: CompiledScenario, control: Control, indices: Iterable[int] | None
) -> NDArray[np.bool_]:
    signals = compiled.initial.signals
    is_chosen = np.full(len(signals.states), indices is None)
    is_chosen[list(indices or ())] = True
    first_decision = 0 if control == Control.RULE else NEVER
    signals.states[is_chosen] = initial_signal_state(control=control, next_decision=first_decision)
    signals.next_decision = signals.states["next_decision"].min(initial=NEVER)
    signals.plans.is_detecting = needs_detectors(signals)
    update_signals(signals)
    return is_chosen
