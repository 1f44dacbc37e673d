"""Signal programmes. A state has a letter for each link:

G go; g go, yielding; s stop, then go yielding; y yellow; r red.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.errors import out_of_range

LETTERS = "rysgG"
DEFAULT_YELLOW, DEFAULT_ALL_RED = 3.0, 2.0  # s, for a programme with no transitions of its own


class Phase(Struct, frozen=True):
    """One step of a fixed programme."""

    duration: float
    state: str


class Green(Struct, frozen=True):
    """A phase that a controller may ask for, and the transition that ends it."""

    phase: int  # its index in the programme
    yellow: float
    all_red: float


class Signal(Struct, frozen=True):
    id: str
    phases: tuple[Phase, ...]
    greens: tuple[Green, ...]
    offset: float = 0.0  # the programme is at (clock time - offset) modulo its cycle
    clearance: int | None = None  # a phase that every change passes through

    @property
    def links(self) -> int:
        return len(self.phases[0].state) if self.phases else 0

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


def shows_green(phase: Phase) -> bool:
    return "y" not in phase.state and "g" in phase.state.lower()


def greens_of(phases: Sequence[Phase], is_green: Sequence[bool]) -> tuple[Green, ...]:
    """The green phases, each with the transition that follows it in the programme.

    A transition without yellow letters counts as yellow, which drivers treat like red. A green
    that runs straight into another takes the programme's longest transition.
    """
    transitions: dict[int, tuple[float, float]] = {}
    for index in (i for i, green in enumerate(is_green) if green):
        yellow = all_red = 0.0
        after = (index + 1) % len(phases)
        while not is_green[after]:
            if "y" in phases[after].state:
                yellow += phases[after].duration
            else:
                all_red += phases[after].duration
            after = (after + 1) % len(phases)
        transitions[index] = (yellow, all_red) if yellow else (all_red, 0.0)
    own = [times for times in transitions.values() if times[0]]
    longest = max(own, key=sum, default=(DEFAULT_YELLOW, DEFAULT_ALL_RED))
    return tuple(Green(i, *(times if times[0] else longest)) for i, times in transitions.items())


def programme(id: str, phases: Sequence[Phase], offset: float = 0.0) -> Signal:
    """A signal whose greens are the phases with some green and no yellow."""
    greens = greens_of(phases, [shows_green(phase) for phase in phases])
    return Signal(id, tuple(phases), greens, offset)
