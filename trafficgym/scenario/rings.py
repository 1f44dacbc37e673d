"""The greens that a ring-and-barrier controller can show, as a programme. They are the actions of
an agent or a rule that takes the signal over."""

from itertools import product

from trafficgym.scenario.plans import RingPhase, RingPlan
from trafficgym.scenario.signals import LETTERS, Phase, Signal, greens_of


def shown_by(phases: tuple[RingPhase, ...]) -> str:
    states = (phase.state for phase in phases)
    return "".join(max(letters, key=LETTERS.find) for letters in zip(*states, strict=True))


def concurrent(plan: RingPlan) -> list[tuple[RingPhase, ...]]:
    """Each choice of one phase from each ring between two barriers."""
    return [pair for group in plan.groups for pair in product(*filter(None, group))]


def ring_signal(id: str, plan: RingPlan) -> Signal:
    pairs, steps, is_green = concurrent(plan), [], []
    for pair, following in zip(pairs, [*pairs[1:], pairs[0]], strict=True):
        state, after = shown_by(pair), shown_by(following)
        ending = [phase for phase in pair if phase not in following] or pair
        yellow = max(phase.yellow for phase in ending)
        all_red = max(phase.clearance for phase in ending) - yellow
        kept = [min(letters, key=LETTERS.find) for letters in zip(state, after, strict=False)]
        amber = ["y" if a in "Gg" and a != b else b for a, b in zip(state, kept, strict=False)]
        steps += [
            Phase(max(1.0, *(phase.min_green for phase in pair)), state),
            Phase(yellow, "".join(amber)),
            Phase(all_red, "".join(kept)),
        ]
        is_green += [True, False, False]
    return Signal(id, tuple(steps), greens_of(steps, is_green))
