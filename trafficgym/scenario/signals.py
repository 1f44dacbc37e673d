"""Signal programmes. A state has a letter for each link:

G go; g go, yielding; s stop, then go yielding; y yellow; r red.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.errors import out_of_range
from trafficgym.scenario.plans import Schedule

LETTERS = "rysgG"
DEFAULT_YELLOW, DEFAULT_ALL_RED = 3.0, 2.0  # s, for a programme with no transitions of its own
LONGEST_CLEARANCE = 10.0  # s: a longer step has another purpose, such as letting people cross
SHORTEST_GREEN = 5.0  # s


class Phase(Struct, frozen=True):
    """One step of a fixed programme."""

    duration: float
    state: str


class Green(Struct, frozen=True):
    """A phase that a controller may ask for, and the programme's transition after it, if any."""

    phase: int  # its index in the programme
    yellow: float
    all_red: float
    walk: float = 0.0  # with the next, the least green when pedestrians have called
    pedestrian_clearance: float = 0.0
    pedestrian_recall: bool = False
    is_optional: bool = False  # other greens serve its movements, so a cycle leaves it out


class Signal(Struct, frozen=True):
    """`plan` runs its schedule, or without one its phases. Other controllers choose among its
    greens."""

    id: str
    phases: tuple[Phase, ...]
    greens: tuple[Green, ...]
    offset: float = 0.0  # the programme is at (clock time - offset) modulo its cycle
    clearance: int | None = None  # a phase that every change passes through
    clearance_steps: tuple[int, ...] = ()  # phases of a transition through which some green runs on
    schedule: Schedule | None = None
    listed: tuple[Phase, ...] = ()  # the last programme as its file lists it, if not `phases`

    @property
    def links(self) -> int:
        return len(self.phases[0].state) if self.phases else 0

    @property
    def states(self) -> tuple[str, ...]:
        """Of all its phases, in any plan."""
        plans = self.schedule.plans if self.schedule else ()
        own = (phase.state for phase in self.phases + self.listed)
        return (*own, *(state for plan in plans for state in plan.states))

    def problems(self) -> Iterator[str]:
        name = f"signal {self.id!r}"
        if not 1 <= len(self.phases) <= limits.PHASES:
            yield f"{name}: {len(self.phases)} phases, expected 1 to {limits.PHASES}"
        elif not self.greens:
            yield f"{name}: no phase shows green"
        elif sum(phase.duration for phase in self.phases) < 1:
            yield f"{name}: the cycle is shorter than 1 s"
        yield from out_of_range(name, self, {"offset": (-limits.CLOCK, limits.CLOCK)})
        span = (0, limits.DURATION)
        for index, phase in enumerate(self.phases):
            yield from out_of_range(f"{name}, phase {index}", phase, {"duration": span})
            if len(phase.state) != self.links or set(phase.state) - set(LETTERS):
                yield (
                    f"{name}, phase {index}: state is {phase.state!r}, "
                    f"expected {self.links} letters from {LETTERS!r}"
                )
        for green in self.greens:
            yield from out_of_range(name, green, {"yellow": span, "all_red": span})
        for index in (self.clearance or 0, *(green.phase for green in self.greens)):
            if not 0 <= index < len(self.phases):
                yield f"{name}: there is no phase {index}"
        if self.schedule:
            yield from self.schedule.problems(name)
        for state in dict.fromkeys(self.states[len(self.phases) :]):
            if len(state) != self.links or set(state) - set(LETTERS):
                yield f"{name}: state is {state!r}, expected {self.links} letters from {LETTERS!r}"


def greens_of(phases: Sequence[Phase], is_green: Sequence[bool]) -> tuple[Green, ...]:
    """The green phases, each with the transition that follows it in the programme.

    A transition without yellow letters counts as yellow, which drivers treat like red.
    """
    greens = []
    for index in (i for i, green in enumerate(is_green) if green):
        yellow = all_red = 0.0
        after = (index + 1) % len(phases)
        while not is_green[after]:
            if "y" in phases[after].state:
                yellow += phases[after].duration
            else:
                all_red += phases[after].duration
            after = (after + 1) % len(phases)
        if not yellow:
            yellow = all_red if all_red <= LONGEST_CLEARANCE else DEFAULT_YELLOW
            all_red -= yellow
        greens.append(Green(index, yellow, all_red))
    return tuple(greens)


def _clearance_steps(phases: Sequence[Phase], candidates: list[int]) -> tuple[int, ...]:
    """The steps that would be all red, but for turns that are always green or for movements that
    run on from one green into the next."""
    opened = [{i for i, letter in enumerate(phase.state) if letter in "Gg"} for phase in phases]
    always = set.intersection(*opened) if opened else set()
    serving = sum(opened[index] > always for index in candidates)
    steps: list[int] = []
    for index in candidates if serving else ():
        phase, before = phases[index], phases[index - 1]
        is_short = phase.duration <= LONGEST_CLEARANCE
        gains = any(
            a != b and b in "Gg" and a != "G"
            for a, b in zip(before.state, phase.state, strict=False)
        )
        if opened[index] == always:
            is_step = phase.duration < SHORTEST_GREEN if gains else is_short or serving > 1
        else:
            follows_yellow = "y" in before.state or index - 1 in steps[-1:]
            runs_on = opened[index] <= opened[(index + 1) % len(phases)]
            is_step = is_short and follows_yellow and runs_on and not gains
        if is_step:
            steps.append(index)
    return tuple(steps) if len(steps) < len(candidates) else ()


def programme(id: str, phases: Sequence[Phase], offset: float = 0.0) -> Signal:
    """A signal whose greens are the phases with some green and no yellow, less clearance steps."""
    shown = [i for i, p in enumerate(phases) if "y" not in p.state and "g" in p.state.lower()]
    steps = _clearance_steps(phases, shown)
    chosen = set(shown) - set(steps)
    greens = greens_of(phases, [index in chosen for index in range(len(phases))])
    return Signal(id, tuple(phases), greens, offset, clearance_steps=steps)
