"""A signal's own logic, where that is more than one fixed programme. Times are seconds."""

import math
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.errors import out_of_range

Recall = Literal["none", "min", "max"]
_SPAN, _CLOCK = (0.0, limits.DURATION), (-limits.CLOCK, limits.CLOCK)


class Detector(Struct, frozen=True):
    """A stretch of a lane. Where it starts before the lane does, it reaches onto the roads that
    lead there."""

    lane: str
    start: float  # m along the lane
    end: float
    passage: float = 0.0  # for which it extends a green after a vehicle has left it
    locks: bool = False  # its call stands until it is served, though the vehicle has gone
    jam: float = math.inf  # once it has been occupied for this long, it extends nothing

    def problems(self, name: str) -> list[str]:
        reach = (-limits.LENGTH, limits.LENGTH)
        ranges = {"start": reach, "end": (self.start, limits.LENGTH), "passage": _SPAN}
        return out_of_range(f"{name}, detector on {self.lane!r}", self, ranges)


class Step(Struct, frozen=True):
    """One step of a `Programme`."""

    state: str
    duration: float  # of a fixed programme's step; elsewhere it only places the offset
    min_duration: float
    max_duration: float
    next: tuple[int, ...]  # the steps that may follow; without traffic, the first does
    detectors: tuple[Detector, ...] = ()
    opposing: tuple[Detector, ...] = ()  # by delay: those of the lanes with a link at red
    earliest_end: float | None = None  # into the cycle
    latest_end: float | None = None

    @property
    def is_green(self) -> bool:
        return "y" not in self.state and "g" in self.state.lower()


class Programme(Struct, frozen=True):
    """Steps that each set every light. A green is extended while its detectors see short `gaps`,
    or vehicles that have had some `delay`."""

    steps: tuple[Step, ...]
    logic: Literal["fixed", "gaps", "delay"] = "fixed"
    offset: float = 0.0
    cycle: float = 1.0  # for the earliest and latest ends
    is_coordinated: bool = False  # cycles go by the clock; if not, each begins with step 0
    run_on: float = 0.0  # by gaps: for a vehicle to get from a detector to the line
    patience: float = 180.0  # by gaps: a call that has waited longer outranks all others
    least_delay: float = 1.0  # by delay: of a vehicle that extends a green
    rests: bool = False  # by delay: a green goes on past its maximum while nobody else waits

    @property
    def states(self) -> list[str]:
        return [step.state for step in self.steps]

    @property
    def detectors(self) -> list[Detector]:
        return [detector for step in self.steps for detector in step.detectors + step.opposing]

    def problems(self, name: str) -> Iterator[str]:
        if not 1 <= len(self.steps) <= limits.PHASES:
            yield f"{name}: {len(self.steps)} phases, expected 1 to {limits.PHASES}"
        elif sum(step.duration for step in self.steps) < 1:
            yield f"{name}: the cycle is shorter than 1 s"
        ranges = {"offset": _CLOCK, "cycle": (1.0, limits.CLOCK), "run_on": _SPAN}
        yield from out_of_range(name, self, ranges)
        for index, step in enumerate(self.steps):
            where = f"{name}, phase {index}"
            times = {"duration": _SPAN, "min_duration": _SPAN, "max_duration": (0, math.inf)}
            yield from out_of_range(where, step, times)
            if not step.next or not all(0 <= other < len(self.steps) for other in step.next):
                yield f"{where}: next is {list(step.next)}, expected phases of the programme"


class RingPhase(Struct, frozen=True):
    """Some movements that a ring times together. Its state is red for all others."""

    name: str
    state: str
    min_green: float
    max_green: float
    yellow: float
    all_red: float
    detectors: tuple[Detector, ...] = ()
    recall: Recall = "none"
    split: float = 0.0  # under coordination: its share of the cycle, with its yellow and all-red
    is_coordinated: bool = False
    is_dual_entry: bool = False  # it times when only the other ring has a call in its group
    walk: float = 0.0
    pedestrian_clearance: float = 0.0
    pedestrian_recall: bool = False

    @property
    def clearance(self) -> float:
        return self.yellow + self.all_red


Group = tuple[tuple[RingPhase, ...], tuple[RingPhase, ...]]


class RingPlan(Struct, frozen=True):
    """A ring-and-barrier controller. A group has the phases between two barriers, for each of two
    rings; a ring may have none there. With a cycle, the first group has the coordinated phases."""

    groups: tuple[Group, ...]
    cycle: float | None = None  # None: it runs free
    offset: float = 0.0  # a clock time at which the first group is due to begin
    fixes_force_offs: bool = False  # a phase may use the time that those before it left over
    yields_in_turn: bool = False  # it yields to a phase only once the one before cannot be served
    overlaps: bool = True  # a movement of two phases in a row stays green between them

    @property
    def phases(self) -> list[RingPhase]:
        return [phase for group in self.groups for ring in group for phase in ring]

    @property
    def states(self) -> list[str]:
        return [phase.state for phase in self.phases]

    @property
    def detectors(self) -> list[Detector]:
        return [detector for phase in self.phases for detector in phase.detectors]

    def force_offs(self) -> list[float]:
        """For each of `phases`, the end of its green, from the start of the first group."""
        ends, barrier = [], 0.0
        for group in self.groups:
            for ring in group:
                time = barrier
                for phase in ring:
                    time += phase.split
                    ends.append(time - phase.clearance)
            barrier += max(map(_total, group))
        return ends

    def coordinated_greens(self) -> list[tuple[float, float, float]]:
        """Likewise, when each coordinated phase begins, turns yellow, and has cleared."""
        return [
            (end + phase.clearance - phase.split, end, end + phase.clearance)
            for phase, end in zip(self.phases, self.force_offs(), strict=True)
            if phase.is_coordinated
        ]

    def problems(self, name: str) -> Iterator[str]:
        if not self.groups or not all(map(any, self.groups)):
            yield f"{name}: expected a phase between each two barriers"
            return
        if len(self.phases) > limits.RING_PHASES:
            yield f"{name}: {len(self.phases)} phases, the limit is {limits.RING_PHASES}"
        yield from out_of_range(name, self, {"offset": _CLOCK})
        times = "min_green yellow all_red split walk pedestrian_clearance".split()
        for phase in self.phases:
            ranges = dict.fromkeys(times, _SPAN) | {"max_green": (phase.min_green, math.inf)}
            yield from out_of_range(f"{name}, phase {phase.name}", phase, ranges)
        if self.cycle is not None:
            yield from out_of_range(name, self, {"cycle": (1, limits.DURATION)})
            yield from self._coordination_problems(name, self.cycle)

    def _coordination_problems(self, name: str, cycle: float) -> Iterator[str]:
        counts = [sum(p.is_coordinated for p in ring) for group in self.groups for ring in group]
        if counts[:2] != [int(bool(ring)) for ring in self.groups[0]] or any(counts[2:]):
            named = _names(tuple(p for p in self.phases if p.is_coordinated))
            yield (
                f"{name}: the coordinated phases are {named or 'missing'}, expected one in each "
                "ring, between the same barriers"
            )
        for phase in self.phases:
            walking = (phase.walk + phase.pedestrian_clearance) * phase.pedestrian_recall
            needed = max(phase.min_green, walking) + phase.clearance
            if phase.split < needed - 1e-6:
                green = (
                    "walk, pedestrian clearance" if walking > phase.min_green else "minimum green"
                )
                yield (
                    f"{name}, phase {phase.name}: its split of {phase.split:g} s is shorter than "
                    f"its {green}, yellow and all-red, which take {needed:g} s"
                )
        apart = [(a, b) for a, b in self.groups if a and b and abs(_total(a) - _total(b)) > 1e-3]
        for first, second in apart:
            yield (
                f"{name}: the rings miss the barrier: the splits of {_names(first)} come to "
                f"{_total(first):g} s, and those of {_names(second)} to {_total(second):g} s"
            )
        longest = tuple(phase for group in self.groups for phase in max(group, key=_total))
        if not apart and abs(_total(longest) - cycle) > 1e-3:
            yield (
                f"{name}: the splits of {_names(longest)} come to {_total(longest):g} s, "
                f"but the cycle is {cycle:g} s"
            )


def _total(phases: tuple[RingPhase, ...]) -> float:
    return sum(phase.split for phase in phases)


def _names(phases: tuple[RingPhase, ...]) -> str:
    listed = ", ".join(phase.name for phase in phases)
    return listed and f"phase{'s' * (len(phases) > 1)} {listed}"


Plan = Programme | RingPlan


class Schedule(Struct, frozen=True):
    """Which plan runs when. The first plan runs until the first switch."""

    plans: tuple[Plan, ...]
    switches: tuple[tuple[float, int], ...] = ()  # a clock time and a plan, in order of time
    period: float = 0.0  # after which the switches repeat, unless it is 0

    def problems(self, name: str) -> Iterator[str]:
        for index, plan in enumerate(self.plans):
            where = f"{name}, plan {index + 1}" if len(self.plans) > 1 else name
            yield from plan.problems(where)
            for detector in dict.fromkeys(plan.detectors):
                yield from detector.problems(where)
        times = [time for time, _ in self.switches]
        if not self.plans or not all(0 <= plan < len(self.plans) for _, plan in self.switches):
            yield f"{name}: its schedule names a plan that it lacks"
        if times != sorted(times) or not all(abs(time) <= limits.CLOCK for time in times):
            yield f"{name}: expected the times of its plans in order, within {limits.CLOCK:g} s"
        if self.period:
            yield from out_of_range(name, self, {"period": (1, limits.CLOCK)})
