"""The greens that a ring-and-barrier controller can show, as a programme. They are the actions of
an agent or a rule that takes the signal over."""

from itertools import product

import msgspec

from trafficgym.scenario.plans import RingPhase, RingPlan
from trafficgym.scenario.signals import LETTERS, Green, Phase, Signal, greens_of


def shown_by(phases: tuple[RingPhase, ...]) -> str:
    states = (phase.state for phase in phases)
    return "".join(max(letters, key=LETTERS.find) for letters in zip(*states, strict=True))


def concurrent(plan: RingPlan) -> list[tuple[RingPhase, ...]]:
    """Each choice of one phase from each ring between two barriers."""
    return [pair for group in plan.groups for pair in product(*filter(None, group))]


def _in_step(plan: RingPlan) -> list[tuple[RingPhase, ...]]:
    """The pairs that show if both rings move on together: 1 and 5, then 2 and 6."""
    return [
        tuple(ring[min(i, len(ring) - 1)] for ring in group if ring)
        for group in plan.groups
        for i in range(max(map(len, group)))
    ]


def _green(green: Green, pair: tuple[RingPhase, ...], is_optional: bool) -> Green:
    walk = max(phase.walk for phase in pair)
    return msgspec.structs.replace(
        green,
        walk=walk,
        pedestrian_clearance=max(phase.walk + phase.pedestrian_clearance for phase in pair) - walk,
        pedestrian_recall=any(phase.pedestrian_recall for phase in pair),
        is_optional=is_optional,
    )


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
    usual = _in_step(plan)
    greens = map(_green, greens_of(steps, is_green), pairs, (pair not in usual for pair in pairs))
    return Signal(id, tuple(steps), tuple(greens))
