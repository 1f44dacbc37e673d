"""Turns a ring-and-barrier plan into one of SUMO's: a NEMA controller, or a list of steps."""

from collections.abc import Iterator, Set
from itertools import groupby, pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from trafficgym.formats.sumo.export.elements import element, parameters
from trafficgym.scenario import limits
from trafficgym.scenario.plans import Group, Programme, RingPhase, RingPlan, Step
from trafficgym.scenario.signals import LETTERS

SLOTS = 2  # SUMO's controller has two sides of a barrier, and two phases a ring on each


def is_fixed(plan: RingPlan) -> bool:
    return all(phase.recall == "max" for phase in plan.phases)


def _sides(plan: RingPlan) -> list[Group]:
    """With a single ring, barriers mean nothing, so they can be put where SUMO needs them."""
    if any(second for _, second in plan.groups) or len(plan.phases) > 2 * SLOTS:
        return list(plan.groups)
    main, *others = plan.phases
    return [((*others[SLOTS:], main), ()), (tuple(others[:SLOTS]), ())]


def fits_nema(plan: RingPlan) -> bool:
    sides = _sides(plan)
    return len(sides) == 2 and all(0 < max(map(len, side)) <= SLOTS for side in sides)


def losses(plan: RingPlan, has_people: bool) -> Iterator[str]:
    """What SUMO's counterpart does in another way."""
    if has_people and any(phase.walk and not phase.pedestrian_recall for phase in plan.phases):
        yield "walks are shown in every cycle, since SUMO has no push buttons"
    if is_fixed(plan):
        return
    if has_people or not fits_nema(plan):
        yield "greens are extended, but no phase is skipped and no green rests"
    elif plan.overlaps and any(
        a is not b and "G" in {x for x, y in zip(a.state, b.state, strict=True) if x == y}
        for ring in _rings(plan)
        for a, b in pairwise([*ring, *ring[:1]])
    ):
        yield "a movement of two phases in a row gets a yellow between them"


def _rings(plan: RingPlan) -> list[list[RingPhase]]:
    return [[phase for group in plan.groups for phase in group[ring]] for ring in (0, 1)]


def _longest(phase: RingPhase, plan: RingPlan) -> float:
    return phase.split - phase.clearance if plan.cycle else min(phase.max_green, limits.DURATION)


def _idle(beside: tuple[RingPhase, ...]) -> RingPhase:
    """SUMO needs a phase in each ring on each side, so an empty one gets a red that keeps pace."""
    last = beside[-1]
    return RingPhase(
        "",
        "r" * len(last.state),
        min(phase.min_green for phase in beside),
        sum(phase.max_green + phase.clearance for phase in beside) - last.clearance,
        last.yellow,
        last.all_red,
        split=sum(phase.split for phase in beside),
        is_coordinated=any(phase.is_coordinated for phase in beside),
    )


def nema_logic(plan: RingPlan) -> Element:
    """Phases are numbered by their places: 1 to 4 in the first ring, and 5 to 8 in the second."""
    sides = [(a or (_idle(b),), b or (_idle(a),)) for a, b in _sides(plan)]
    phases = {
        number: phase
        for ring in (0, 1)
        for index, side in enumerate(sides)
        for number, phase in enumerate(side[ring], 4 * ring + 2 * index + 3 - len(side[ring]))
    }

    def listed(numbers: list[int]) -> str:
        return ",".join(map(str, numbers))

    def recall(phase: RingPhase) -> str:
        return "min" if phase.pedestrian_recall and phase.recall == "none" else phase.recall

    locking = [n for n, phase in phases.items() if any(d.locks for d in phase.detectors)]
    settings: dict[str, object] = {
        "ring1": listed([n * (n in phases) for n in (1, 2, 3, 4)]),
        "ring2": listed([n * (n in phases) for n in (5, 6, 7, 8)]),
        "barrierPhases": "4,8",
        "barrier2Phases": "2,6",
        "minRecall": listed([n for n, phase in phases.items() if recall(phase) == "min"]),
        "maxRecall": listed([n for n, phase in phases.items() if recall(phase) == "max"]),
        "latchingDetectors": listed(locking) or None,
    }
    offset = 0.0
    if plan.cycle:
        greens = replace(plan, groups=tuple(sides)).coordinated_greens()
        lead = greens[0][0] - plan.coordinated_greens()[0][0]  # of a phase that `_sides` has moved
        offset = plan.offset - lead + min(g[0 if plan.yields_in_turn else 2] for g in greens)
        offset %= plan.cycle
        settings |= {
            "coordinate-mode": True,
            "coordinatePhases": listed([n for n, phase in phases.items() if phase.is_coordinated]),
            "total-cycle-length": plan.cycle,
            "controllerType": "TS2" if plan.yields_in_turn else "Type 170",
            "fixForceOff": plan.fixes_force_offs,
        }
    written = (
        element(
            "phase",
            duration=_longest(phase, plan),
            state=phase.state,
            name=number,
            minDur=min(_shortest(phase, False), _longest(phase, plan)),
            maxDur=_longest(phase, plan),
            vehext=max((detector.passage for detector in phase.detectors), default=0),
            yellow=phase.yellow,
            red=phase.all_red,
        )
        for number, phase in phases.items()
    )
    return element("tlLogic", *parameters(settings), *written, type="NEMA", offset=offset)


def _shortest(phase: RingPhase, has_people: bool) -> float:
    walks = has_people or phase.pedestrian_recall
    return max(phase.min_green, walks * (phase.walk + phase.pedestrian_clearance))


class _Turn(NamedTuple):
    """A phase, at its longest, in one cycle. Times are from the start of the first group."""

    phase: RingPhase
    start: float
    may_end: float
    green_end: float

    @property
    def end(self) -> float:
        return self.green_end + self.phase.clearance

    @property
    def times(self) -> tuple[float, ...]:
        walk_end = min(self.start + self.phase.walk, self.green_end)
        return walk_end, *self[1:], self.green_end + self.phase.yellow, self.end

    def letter(self, time: float, link: int, kept: str, is_walk: bool) -> str:
        """`kept` is what the link is to show next, if it may run on into that."""
        own = self.phase.state[link]
        if is_walk:
            return own if time < min(self.start + self.phase.walk, self.green_end) else "r"
        if time < self.green_end or LETTERS.find(own) <= LETTERS.find(kept):
            return own
        if time < self.green_end + self.phase.yellow:
            return "y" if own in "Gg" else own
        return "s" if kept == "s" else "r"


def _turns(plan: RingPlan, has_people: bool) -> list[_Turn]:
    def green(phase: RingPhase) -> float:
        longest = _longest(phase, plan)
        return longest if plan.cycle else max(longest, _shortest(phase, has_people))

    turns, barrier = [], 0.0
    for group in plan.groups:
        length = max(sum(green(phase) + phase.clearance for phase in ring) for ring in group)
        for ring in group:
            time = barrier
            for phase in ring:
                is_last = phase is ring[-1]  # it waits for the other ring
                end = barrier + length - phase.clearance if is_last else time + green(phase)
                least = green(phase) if phase.recall == "max" else _shortest(phase, has_people)
                turns.append(_Turn(phase, time, min(time + least, end), end))
                time = turns[-1].end
        barrier += length
    return turns


def _state(plan: RingPlan, turns: list[_Turn], time: float, walks: Set[int]) -> str:
    """A phase that protects a link rules it, through its yellow and all-red too."""
    cycle = max(turn.end for turn in turns)
    running = [turn for turn in turns if turn.start <= time < turn.end]
    coming = [turn for turn in running if time < turn.green_end]
    for ending in (turn for turn in running if time >= turn.green_end):
        coming += [
            t for t in turns if min(abs(ending.end - t.start - c) for c in (0, cycle)) < 1e-3
        ]
    letters = []
    for link in range(len(running[0].phase.state)):
        kept = max((turn.phase.state[link] for turn in coming), key=LETTERS.find)
        ruling = [turn for turn in running if turn.phase.state[link] == "G"] or running
        shown = {
            t.letter(time, link, kept if plan.overlaps else "r", link in walks) for t in ruling
        }
        letters.append("y" if shown == {"y", "s"} else max(shown, key=LETTERS.find))
    return "".join(letters)


def as_programme(plan: RingPlan, walks: Set[int]) -> Programme:
    """One cycle with every phase at its longest, cut wherever a light changes. A step may end early
    once all its phases could. `walks` are the links of crosswalks."""
    turns = _turns(plan, bool(walks))
    times = sorted({round(time, 3) for turn in turns for time in turn.times})
    spans = [(start, end, (start + end) / 2) for start, end in pairwise(times)]
    steps: list[Step] = []
    for state, own in groupby(spans, lambda span: _state(plan, turns, span[2], walks)):
        least, start, most = 0.0, sum(step.duration for step in steps), 0.0
        phases: list[RingPhase] = []
        for before, after, middle in own:
            running = [turn for turn in turns if turn.start <= middle < turn.end]
            if all(turn.may_end <= middle < turn.green_end for turn in running):
                phases += (turn.phase for turn in running)
            else:
                least += after - before
            most += after - before
        detectors = tuple(dict.fromkeys(d for phase in phases for d in phase.detectors))
        step = Step(state, most, min(max(least, 1.0), most), most, (len(steps) + 1,), detectors)
        if plan.cycle and phases:  # the coordinated phases get whatever time the others leave
            holds = any(phase.is_coordinated for phase in phases)
            step = replace(
                step,
                max_duration=plan.cycle if holds else most,
                earliest_end=start + most if holds else None,
                latest_end=start + most,
            )
        steps.append(step)
    steps[-1] = replace(steps[-1], next=(0,))
    return Programme(
        tuple(steps),
        "fixed" if is_fixed(plan) else "gaps",
        plan.offset,
        times[-1],
        is_coordinated=plan.cycle is not None,
    )
