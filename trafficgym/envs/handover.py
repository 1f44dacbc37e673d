"""Puts agents or a controller in charge of signals that another has run through a warm-up."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trafficgym.core.model import NEVER
from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.initial import initial_signal_state
from trafficgym.core.setup.plans import most_like, needs_detectors
from trafficgym.core.setup.signals import ticks
from trafficgym.core.signals.colours import Colour
from trafficgym.core.signals.phases import Stage
from trafficgym.core.signals.state import Control, Signals
from trafficgym.scenario.signals import LETTERS

CHANGE = 5.0  # s, to a green from a step of a programme that is none
_TIMING = ("green", "previous", "stage", "began", "since", "held_until", "walk_until", "due")
_CONTROLLER = ["control", "rule", "setting", "decision"]


def hand_over(
    compiled: CompiledScenario, signals: Signals, chosen: Sequence[int], wanted: Signals
) -> None:
    """The chosen signals take the controllers that they have in `wanted`, with empty memories."""
    for signal in chosen:
        old, new = signals.states[:][signal], wanted.states[:][signal].copy()
        if old[_CONTROLLER] == new[_CONTROLLER]:
            continue
        if new["control"] == Control.PLAN:  # it takes up its cycle where the clock has it
            new = initial_signal_state(control=Control.PLAN, next_decision=NEVER)[0]
        elif old["control"] == Control.PLAN:
            _leave_programme(compiled, signals, signal, new)
        else:
            for name in _TIMING:
                new[name] = old[name]
        if new["control"] == Control.RULE:
            new["next_decision"] = signals.tick  # at once, as agents decide
        signals.states[signal] = new
        view = compiled.signals[signal]
        signals.services[view.first_sensor : view.first_sensor + len(view.lanes)] = 0
    signals.states["has_changed"][list(chosen)] = True
    signals.splits, signals.due = wanted.splits, 0
    signals.next_decision = signals.states["next_decision"].min(initial=NEVER)
    signals.plans.is_detecting = needs_detectors(signals)


def _leave_programme(compiled: CompiledScenario, signals: Signals, signal: int, new: Any) -> None:
    """A green goes on. From any other step, those who have no part in the next green get yellow."""
    old, view, tick = signals.states[:][signal], compiled.signals[signal], signals.tick
    layout = signals.model.layouts[:][signal]
    colours = signals.colours[layout["first_link"] :][: layout["links"]]
    shown = "".join(LETTERS[colour] for colour in colours)
    is_between = shown not in view.greens and old["green"] >= 0
    green = new["green"] = new["previous"] = (
        old["green"] if is_between else most_like(shown, view.greens)
    )
    if shown == view.greens[green]:
        new["since"] = new["began"] = min(old["since"], tick)
        new["due"] = tick
        return
    ends = np.array([letter not in "Gg" for letter in view.greens[green]])
    colours[ends & (colours >= Colour.YIELD)] = Colour.YELLOW
    crosswalks = signals.model.crosswalks[layout["first_crosswalk"] :][: layout["crosswalks"]]
    signals.colours[crosswalks["link"]] = Colour.RED
    new["stage"], new["began"] = Stage.ALL_RED, tick
    new["since"] = new["due"] = tick + ticks(CHANGE, compiled.dt)
