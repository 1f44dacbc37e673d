"""Which phase a crosswalk runs with, and the walks of a fixed programme."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

import numpy as np

from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.generators.compass import Movement, Movements
from trafficgym.scenario.pedestrians import CLEARING_SPEED, Crosswalk
from trafficgym.scenario.signals import LETTERS, Phase, Signal, programme

DEFAULT_WALK = 7.0  # s
K = TypeVar("K")


class Crossed:
    """How the movements of a signal meet one crosswalk."""

    def __init__(self, crosswalk: Crosswalk, movements: Movements) -> None:
        start, end = complex(*crosswalk.start), complex(*crosswalk.end)
        self.through: list[Movement] = []  # that cross it
        self.entering: list[Movement] = []  # that cross it on their way into the junction
        self._apart: dict[Movement, float] = {}  # of other through movements, in its lengths
        for movement in movements.all:
            paths = [(c.shape @ [1, 1j] - start) / (end - start) for c in movement.connectors]
            met = [path for path in paths if _meets(path)]
            if movement.turn == "T" and met:
                self.through.append(movement)
            elif movement.turn == "T":
                self._apart[movement] = min(float(abs(path - 0.5).min()) for path in paths)
            elif any(abs(path[0].imag) < abs(path[-1].imag) for path in met):
                self.entering.append(movement)

    def best_phase(
        self, own: Mapping[K, Collection[Movement]], beside: Mapping[K, Collection[Movement]]
    ) -> K | None:
        """The first with the nearest parallel through movement, or else with only turns. `own`
        are each phase's movements, and `beside` all that may have green while it has."""
        barred = {*self.through, *self.entering}
        apart = {
            phase: min((self._apart.get(m, math.inf) for m in movements), default=math.inf)
            for phase, movements in own.items()
            if barred.isdisjoint(beside[phase])
        }
        return min(apart, key=apart.__getitem__, default=None)


def _meets(path: np.ndarray) -> bool:
    """Whether it crosses the real axis between 0 and 1."""
    steps = np.flatnonzero(np.diff(path.imag > 0))
    a, b = path[steps], path[steps + 1]
    at = a.real - a.imag * (b - a).real / (b - a).imag
    return bool(((at >= 0) & (at <= 1)).any())


def time_to_clear(crosswalks: Sequence[Crosswalk]) -> float:
    return max(crosswalk.length for crosswalk in crosswalks) / CLEARING_SPEED


def with_walks(movements: Movements, signal: Signal, crosswalks: Sequence[Crosswalk]) -> Signal:
    """A fixed programme, with a further link for each crosswalk. A green is split where its walk
    ends, and is made longer only if it has no room for a walk. Crosswalks that can run with no
    green get a phase of their own."""
    if signal.schedule or signal.clearance is not None:
        raise _needs_a_sheet(signal, crosswalks[0])
    always = "".join(
        min(letters, key=LETTERS.find).replace("y", "r")
        for letters in zip(*(phase.state for phase in signal.phases), strict=True)
    )

    def opened(state: str) -> set[Movement]:
        return {m for m in movements.all if any(state[c.link] in "Gg" for c in m.connectors)}

    free_turns = {movement for movement in opened(always) if movement.turn != "T"}
    greens = {green.phase: green for green in signal.greens}
    longest_first = sorted(greens, key=lambda step: -signal.phases[step].duration)
    own = {step: opened(signal.phases[step].state) - free_turns for step in longest_first}
    steps = [Crossed(crosswalk, movements).best_phase(own, own) for crosswalk in crosswalks]
    after_red = (i for i in greens if signal.phases[i - 1].state == always)
    alone_before, shut = next(after_red, None), "r" * len(crosswalks)
    if None in steps and (alone_before is None or opened(always) > free_turns):
        raise _needs_a_sheet(signal, crosswalks[steps.index(None)])

    def walk(step: int | None, phase: Phase, transition: float) -> list[Phase]:
        served = [c for c, its_step in zip(crosswalks, steps, strict=True) if its_step == step]
        clearing = max(math.ceil(time_to_clear(served) - transition), 0)
        letters = "".join("G" if its_step == step else "r" for its_step in steps)
        walking = Phase(max(phase.duration - clearing, DEFAULT_WALK), phase.state + letters)
        return [walking, Phase(clearing, phase.state + shut)][: 1 + bool(clearing)]

    parts = [
        walk(step, phase, greens[step].yellow + greens[step].all_red)
        if step in steps
        else [Phase(phase.duration, phase.state + shut)]
        for step, phase in enumerate(signal.phases)
    ]
    if None in steps and alone_before is not None:
        parts[alone_before - 1] += walk(None, Phase(0.0, always), 0.0)
    return programme(signal.id, [phase for part in parts for phase in part], signal.offset)


def _needs_a_sheet(signal: Signal, crosswalk: Crosswalk) -> ScenarioError:
    return ScenarioError(
        f"signal {signal.id!r}: its own programme has no place for crosswalk {crosswalk.id!r}; "
        "give it a timing sheet"
    )
