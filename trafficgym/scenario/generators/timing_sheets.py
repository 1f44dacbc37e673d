"""A signal's timing sheet, as an engineer types it. docs/signals.md describes the keys."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from trafficgym.scenario import limits
from trafficgym.scenario.clock import DAY, time_of_day
from trafficgym.scenario.errors import ScenarioError, located, out_of_range, raise_any
from trafficgym.scenario.generators.compass import Movements
from trafficgym.scenario.generators.phasing import Phasing
from trafficgym.scenario.generators.walk_phases import DEFAULT_WALK, time_to_clear, with_walks
from trafficgym.scenario.network import Network
from trafficgym.scenario.pedestrians import Crosswalk
from trafficgym.scenario.plans import Detector, Group, Recall, RingPhase, RingPlan, Schedule
from trafficgym.scenario.retiming import cycle_of, ring_plan_of, with_splits, with_steps
from trafficgym.scenario.rings import ring_signal
from trafficgym.scenario.signals import (
    DEFAULT_ALL_RED,
    DEFAULT_YELLOW,
    SHORTEST_GREEN,
    Phase,
    Signal,
)

STANDARD_RINGS = ("1 2 | 3 4", "5 6 | 7 8")
Layout = list[list[list[str]]]  # the names of phases, by group and ring
_USUAL = {
    "yellow": DEFAULT_YELLOW,
    "all_red": DEFAULT_ALL_RED,
    "min_green": SHORTEST_GREEN,
    "max_green": 40.0,
    "passage": 2.0,
    "detector": 15.0,
    "recall": "none",
    "locking": False,
}


class _Timing(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What a phase may have for itself, or a sheet for all its phases."""

    yellow: float | None = None
    all_red: float | None = None
    min_green: float | None = None
    max_green: float | None = None
    passage: float | None = None
    detector: float | None = None  # m before the stop line that it covers
    recall: Recall | None = None
    locking: bool | None = None

    @property
    def is_actuated(self) -> bool:
        return (self.max_green, self.passage, self.detector, self.recall) != (None,) * 4


class PhaseSheet(_Timing, frozen=True, kw_only=True):
    movements: tuple[str, ...] = ()
    permitted: tuple[str, ...] = ()  # turns that give way
    crosswalks: tuple[str, ...] = ()
    split: float | None = None
    walk: float = 0.0
    pedestrian_clearance: float = 0.0
    pedestrian_recall: bool = False


class PlanSheet(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    start: str = field(name="from")  # a time of day
    cycle: float | None = None
    offset: float | None = None
    splits: dict[str, float] | tuple[float, ...] | None = None
    max_green: dict[str, float] = {}
    recall: dict[str, Recall] = {}
    rings: tuple[str, ...] | None = None


class StepSheet(Struct, frozen=True, forbid_unknown_fields=True):
    duration: float
    state: str


class TimingSheet(_Timing, frozen=True, kw_only=True):
    id: str
    phases: dict[str, PhaseSheet] | tuple[PhaseSheet, ...] | None = None  # None keeps its own
    steps: tuple[StepSheet, ...] | None = None
    rings: tuple[str, ...] | None = None
    cycle: float | None = None
    offset: float | None = None
    splits: dict[str, float] | tuple[float, ...] | None = None
    coordinated: tuple[str, ...] | None = None
    offset_to: Literal["green", "yellow"] = "green"
    force_off: Literal["floating", "fixed"] = "floating"
    turn_on_red: bool | tuple[str, ...] = False
    plans: tuple[PlanSheet, ...] = ()

    @property
    def named_phases(self) -> dict[str, PhaseSheet]:
        if isinstance(self.phases, dict):
            return self.phases
        return {str(number): phase for number, phase in enumerate(self.phases or (), 1)}


def with_timing(
    network: Network,
    sheets: list[TimingSheet],
    midnight: float | None,
    crosswalks: Sequence[Crosswalk] = (),
) -> Network:
    """`midnight` is on the scenario's clock; None if its time of day is not known. A signal
    without a sheet keeps its programme, and gets links for the crosswalks that it lacks."""
    lit: dict[str, list[Crosswalk]] = {}
    for crosswalk in crosswalks:
        if crosswalk.signal:
            lit.setdefault(crosswalk.signal, []).append(crosswalk)
    if not (sheets or lit):
        return network
    signals = {signal.id: signal for signal in network.signals}
    junctions, seen = {junction.id: junction for junction in network.junctions}, set[str]()
    connectors = defaultdict(list)
    for connector in network.connectors:
        connectors[connector.signal].append(connector)
    for sheet in sheets:
        if sheet.id not in signals or sheet.id in seen:
            why = "it has two timing sheets" if sheet.id in seen else "there is no such signal"
            hint = "; give the junction `control: signal`" * (sheet.id in junctions.keys() - seen)
            raise ScenarioError(f"signal {sheet.id!r}: {why}{hint}")
        seen.add(sheet.id)
        if sheet.phases is None:
            continue
        own = lit.pop(sheet.id, [])
        links = max([signals[sheet.id].links, *(crosswalk.link + 1 for crosswalk in own)])
        movements = Movements(network, connectors[sheet.id])
        reader = _SheetReader(movements, sheet, links, midnight, own)
        signals[sheet.id] = reader.signal()
        junctions |= {j.id: j for j in reader.phasing.junctions(junctions, signals[sheet.id])}
    for id, own in lit.items():
        if new := [crosswalk for crosswalk in own if crosswalk.link >= signals[id].links]:
            signals[id] = with_walks(Movements(network, connectors[id]), signals[id], new)
    for sheet in (sheet for sheet in sheets if sheet.phases is None):
        signals[sheet.id] = _retimed(signals[sheet.id], sheet, midnight or 0.0)
    return Network(
        network.roads, tuple(junctions.values()), tuple(signals.values()), network.left_hand
    )


def _retimed(signal: Signal, sheet: TimingSheet, midnight: float) -> Signal:
    """By a sheet without phases."""
    name, offset = f"signal {signal.id!r}", midnight + (sheet.offset or 0.0)
    times = {"cycle": sheet.cycle, "offset": sheet.offset}
    with located(name):
        if sheet != TimingSheet(id=sheet.id, splits=sheet.splits, steps=sheet.steps, **times):  # type: ignore[arg-type]
            raise ScenarioError("expected phases, or else only cycle, offset, and splits or steps")
        if (sheet.splits is None) == (sheet.steps is None):
            raise ScenarioError("expected phases; or, to keep its own, either splits or steps")
        if sheet.steps is not None:
            steps = [Phase(step.duration, step.state) for step in sheet.steps]
            retimed = with_steps(signal, steps, offset)
        else:
            retimed = with_splits(signal, sheet.splits or (), offset)
        if sheet.cycle is not None and not abs(sheet.cycle - cycle_of(retimed)) < 1e-3:
            raise ScenarioError(
                f"its {'steps' if sheet.steps else 'splits'} come to {cycle_of(retimed):g} s, "
                f"but the cycle is {sheet.cycle:g} s"
            )
    raise_any(list(retimed.problems()))
    if (plan := ring_plan_of(retimed)) and all(phase.recall == "max" for phase in plan.phases):
        raise_any(list(_walk_problems(plan, name)))
    return retimed


def _walk_problems(plan: RingPlan, where: str) -> Iterator[str]:
    """An actuated controller may overrun a split for the odd pedestrian; a fixed one cannot."""
    for phase in plan.phases:
        needed = phase.walk + phase.pedestrian_clearance + phase.clearance
        if phase.split < needed - 1e-6 and not phase.pedestrian_recall:
            yield (
                f"{where}, phase {phase.name}: its split of {phase.split:g} s is shorter than "
                f"its walk, pedestrian clearance, yellow and all-red, which take {needed:g} s"
            )


class _SheetReader:
    def __init__(
        self,
        movements: Movements,
        sheet: TimingSheet,
        links: int,
        midnight: float | None,
        crosswalks: list[Crosswalk],
    ) -> None:
        self.network, self.sheet, self.midnight = movements.network, sheet, midnight or 0.0
        self.name, self.phases = f"signal {sheet.id!r}", sheet.named_phases
        self.is_actuated = any(each.is_actuated for each in (sheet, *self.phases.values())) or any(
            plan.max_green or plan.recall for plan in sheet.plans
        )
        own = {"cycle": sheet.cycle, "offset": sheet.offset, "splits": sheet.splits}
        self.plans = sheet.plans or (PlanSheet(start="0:00", **own),)  # type: ignore[arg-type]
        raise_any(list(self._problems(own, midnight)))
        with located(self.name):
            self.layouts = [self._layout(plan.rings or sheet.rings) for plan in self.plans]
        served = {name: (phase.movements, phase.permitted) for name, phase in self.phases.items()}
        together = {
            (a, b) for layout in self.layouts for one, other in layout for a in one for b in other
        }
        self.phasing = Phasing(movements, sheet.id, links, served, together, sheet.turn_on_red)
        named = {name: phase.crosswalks for name, phase in self.phases.items()}
        self.phasing.add_crosswalks(crosswalks, named)
        self.phases = {name: self._with_walk(name) for name in self.phases}
        raise_any(list(self._phase_problems()))

    def _problems(self, own: dict[str, Any], midnight: float | None) -> Iterator[str]:
        if not 1 <= len(self.phases) <= limits.RING_PHASES:
            yield f"{self.name}: {len(self.phases)} phases, expected 1 to {limits.RING_PHASES}"
        if self.sheet.steps is not None:
            yield f"{self.name}: expected either phases or steps"
        if self.sheet.plans:
            given = [key for key, value in own.items() if value is not None]
            given += ["split"] * any(phase.split is not None for phase in self.phases.values())
            yield from (f"{self.name}: with plans, give {key} in each plan" for key in given)
        if len(self.plans) > 1 and midnight is None:
            yield f"{self.name}: its plans need the scenario's `start`, a time of day such as 7:00"
        for name, phase in self.phases.items():
            least = {"yellow": (1, 60), "min_green": (1, 3600), "detector": (0, 1000)}
            where = f"{self.name}, phase {name}"
            yield from out_of_range(where, self._timing(phase), least)  # type: ignore[arg-type]

    def _clearance_needed(self, name: str) -> float:
        """Of green, for the last to start to get across by the end of the all-red."""
        phase = self._timing(self.phases[name])
        return time_to_clear(self.phasing.crosswalks[name]) - phase.yellow - phase.all_red

    def _with_walk(self, name: str) -> PhaseSheet:
        phase = self.phases[name]
        if not self.phasing.crosswalks[name]:
            return phase
        clearance = phase.pedestrian_clearance or math.ceil(max(1.0, self._clearance_needed(name)))
        return msgspec.structs.replace(
            phase, walk=phase.walk or DEFAULT_WALK, pedestrian_clearance=float(clearance)
        )

    def _phase_problems(self) -> Iterator[str]:
        for name, phase in self.phases.items():
            where, crosswalks = f"{self.name}, phase {name}", self.phasing.crosswalks[name]
            if crosswalks and phase.pedestrian_clearance < self._clearance_needed(name):
                longest = max(crosswalks, key=lambda crosswalk: crosswalk.length)
                yield (
                    f"{where}: its pedestrian_clearance of {phase.pedestrian_clearance:g} s is too "
                    f"short for the {longest.length:.1f} m of crosswalk {longest.id!r}, expected "
                    f"{math.ceil(self._clearance_needed(name))} s besides its yellow and all-red"
                )
            elif (phase.walk > 0) != (phase.pedestrian_clearance > 0):
                yield f"{where}: expected both walk and pedestrian_clearance, or neither"
            elif phase.pedestrian_recall and not phase.walk:
                yield f"{where}: pedestrian_recall needs walk and pedestrian_clearance"
            elif not (phase.movements or phase.permitted or phase.walk):
                yield f"{where}: it has neither movements nor a walk"

    def _timing(self, phase: PhaseSheet) -> Any:
        """The phase, with the sheet's values or the usual ones where it has none."""
        given = {
            key: next(
                x for x in (getattr(phase, key), getattr(self.sheet, key), usual) if x is not None
            )
            for key, usual in _USUAL.items()
        }
        return msgspec.structs.replace(phase, **given)

    def _layout(self, rings: tuple[str, ...] | None) -> Layout:
        names = list(self.phases)
        is_numbered = isinstance(self.sheet.phases, dict) and set(names) <= set("12345678")
        is_standard = rings is None and is_numbered and max(names) > "4"
        if rings is None and not is_standard:
            return [[[name], []] for name in names]
        parts = [
            [re.findall(r"[^\s,]+", side) for side in ring.split("|")]
            for ring in rings or STANDARD_RINGS
        ]
        if is_standard:
            parts = [[[name for name in side if name in names] for side in ring] for ring in parts]
        listed = [name for ring in parts for side in ring for name in side]
        if sorted(listed) != sorted(names):
            raise ScenarioError(
                f"its rings have the phases {', '.join(listed)}, expected each of "
                f"{', '.join(names)} once"
            )
        if len(parts) == 1:
            return [[[name], []] for name in listed]
        if len(parts) > 2 or len(parts[0]) != len(parts[1]):
            raise ScenarioError("expected one ring, or two with the same number of barriers (|)")
        return [list(group) for group in zip(*parts, strict=True) if any(group)]

    def signal(self) -> Signal:
        timed: dict[float, RingPlan] = {}
        for sheet, layout in zip(self.plans, self.layouts, strict=True):
            where = f"{self.name}, plan from {sheet.start}" if self.sheet.plans else self.name
            with located(where):
                start, plan = time_of_day(sheet.start) % DAY, self._plan(sheet, layout)
                if start in timed:
                    raise ScenarioError("another plan begins at that time")
            walks = () if self.is_actuated else _walk_problems(plan, where)
            raise_any([*plan.problems(where), *walks])
            timed[start] = plan
        starts = sorted(timed)
        switches = tuple((self.midnight - DAY + start, i) for i, start in enumerate(starts))
        plans = tuple(timed[start] for start in starts)
        schedule = Schedule(plans, switches, DAY) if len(plans) > 1 else Schedule(plans)
        return msgspec.structs.replace(ring_signal(self.sheet.id, plans[0]), schedule=schedule)

    def _splits(self, plan: PlanSheet) -> dict[str, float]:
        """Empty for a plan that runs free."""
        splits = {name: p.split for name, p in self.phases.items() if p.split is not None}
        if isinstance(plan.splits, tuple) and len(plan.splits) != len(self.phases):
            raise ScenarioError(f"{len(plan.splits)} splits for {len(self.phases)} phases")
        if isinstance(plan.splits, tuple):
            splits |= zip(self.phases, plan.splits, strict=True)
        else:
            splits |= plan.splits or {}
        named = {*splits, *plan.max_green, *plan.recall, *(self.sheet.coordinated or ())}
        if unknown := sorted(named - self.phases.keys()):
            raise ScenarioError(f"there is no phase {unknown[0]}")
        is_timed = splits or not self.is_actuated or (plan.cycle, plan.offset) != (None, None)
        if is_timed and (missing := [name for name in self.phases if name not in splits]):
            raise ScenarioError(f"expected a split for phase {', '.join(missing)}")
        return splits

    def _coordinated(self, layout: Layout) -> list[str]:
        """By default 2 and 6 of a dual ring; or else the first phase of each ring."""
        if self.sheet.coordinated is not None:
            return list(self.sheet.coordinated)
        is_dual = any(second for _, second in layout)
        main = [name for name in "26" if is_dual and name in self.phases]
        group = next((g for g in layout if set(main) & {*g[0], *g[1]}), layout[0])
        return [next((name for name in ring if name in main), ring[0]) for ring in group if ring]

    def _plan(self, sheet: PlanSheet, layout: Layout) -> RingPlan:
        splits, main = self._splits(sheet), self._coordinated(layout)
        groups: list[Group] = [
            (
                tuple(self._phase(name, sheet, splits, name in main) for name in first),
                tuple(self._phase(name, sheet, splits, name in main) for name in second),
            )
            for first, second in layout
        ]
        at = next((i for i, (a, b) in enumerate(layout) if set(main) & {*a, *b}), 0)
        plan = RingPlan((*groups[at:], *groups[:at]))
        if not splits:
            return plan
        cycle = sum(max(sum(phase.split for phase in ring) for ring in group) for group in groups)
        points = (green[self.sheet.offset_to == "yellow"] for green in plan.coordinated_greens())
        return msgspec.structs.replace(
            plan,
            cycle=cycle if sheet.cycle is None else sheet.cycle,
            offset=self.midnight + (sheet.offset or 0.0) - min(points, default=0.0),
            fixes_force_offs=self.is_actuated and self.sheet.force_off == "fixed",
        )

    def _phase(
        self, name: str, plan: PlanSheet, splits: dict[str, float], is_coordinated: bool
    ) -> RingPhase:
        phase = self._timing(self.phases[name])
        lanes = (self.network.lanes[id] for id in self.phasing.lanes(name))
        detectors = tuple(
            Detector(
                lane.id, lane.length - phase.detector, lane.length, phase.passage, phase.locking
            )
            for lane in lanes
            if self.is_actuated and phase.detector
        )
        is_blind = not self.is_actuated or not phase.detector
        return RingPhase(
            name,
            self.phasing.state(name),
            phase.min_green,
            math.inf if splits else plan.max_green.get(name, phase.max_green),
            phase.yellow,
            phase.all_red,
            detectors,
            "max" if is_blind else plan.recall.get(name, phase.recall),
            splits.get(name, 0.0),
            is_coordinated,
            self.phasing.has_through(name),
            phase.walk,
            phase.pedestrian_clearance,
            phase.pedestrian_recall,
        )
