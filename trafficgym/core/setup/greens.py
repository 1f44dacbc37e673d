"""Which steps of a signal's programme are the actions of an agent or a rule."""

from collections.abc import Sequence
from typing import NamedTuple

from trafficgym.scenario.settings.protocol import Protocol
from trafficgym.scenario.signals import Signal


class Actions(NamedTuple):
    steps: tuple[int, ...]
    by_step: dict[int, int]  # the action that a step shows, for those steps and for their twins
    has_red: bool = False  # the last action stops the traffic that the only green lets through

    def led_to(self, step: int) -> int:
        """The action that a step is, or that comes next."""
        later = (other for other in self.by_step if other >= step)
        return self.by_step[min(later, default=min(self.by_step))]


def actions_of(
    signal: Signal, vehicles: Sequence[int], walks: Sequence[int], protocol: Protocol
) -> Actions:
    """Only the links on which `vehicles` or people (`walks`) may come tell two greens apart."""
    used = (*vehicles, *walks)
    shown = ["".join(phase.state[link] for link in used) for phase in signal.phases]
    greens = [green.phase for green in signal.greens]
    if protocol.clearance_actions:
        steps = _first_few(signal, sorted([*greens, *signal.clearance_steps]), protocol)
        return Actions(steps, {step: action for action, step in enumerate(steps)})
    clearing = _pedestrian_clearances(shown, greens, len(vehicles))
    shown = [shown[clearing.get(step, step)] for step in range(len(shown))]
    opened = [{i for i, letter in enumerate(state) if letter in "Gg"} for state in shown]
    always = set.intersection(*opened)
    first_with: dict[str, int] = {}
    for step in (step for step in greens if step not in clearing):
        if opened[step] > always or (always and not _serves_unused(signal, step, used)):
            first_with.setdefault(shown[step], step)
    steps = _first_few(signal, list(first_with.values()) or greens[:1], protocol)
    reds = [i for i, state in enumerate(shown) if opened[i] < opened[steps[0]] and "y" not in state]
    reds = [step for step in reds if step != signal.clearance or not opened[step]]
    has_red = len(steps) == 1 and bool(reds)
    if has_red:  # the step in which people would cross, or else the longest
        steps += (max(reds, key=lambda step: (step in greens, signal.phases[step].duration)),)
    action_of = {shown[step]: action for action, step in enumerate(steps)}
    twins = {step: action_of[shown[step]] for step in (*greens, *steps) if shown[step] in action_of}
    return Actions(steps, twins, has_red)


def _pedestrian_clearances(shown: list[str], greens: list[int], vehicles: int) -> dict[int, int]:
    """By each green that is another with fewer crosswalks open, that other."""
    walks = {
        step: {i for i, letter in enumerate(shown[step][vehicles:]) if letter in "Gg"}
        for step in greens
    }
    return {
        step: other
        for other in sorted(greens, key=lambda step: len(walks[step]))
        for step in greens
        if walks[step] < walks[other]
        and shown[step][:vehicles].lower() == shown[other][:vehicles].lower()
    }


def _serves_unused(signal: Signal, step: int, used: Sequence[int]) -> bool:
    state = signal.phases[step].state
    return any(state[link] in "Gg" for link in set(range(signal.links)) - set(used))


def _first_few(signal: Signal, steps: list[int], protocol: Protocol) -> tuple[int, ...]:
    """As many as the protocol allows, if those serve every movement."""

    def served(steps: list[int]) -> set[int]:
        states = (signal.phases[step].state for step in steps)
        return {link for state in states for link, letter in enumerate(state) if letter in "Gg"}

    few = steps[: protocol.phases]
    return tuple(few if len(few) == len(steps) or served(few) == served(steps) else steps)
