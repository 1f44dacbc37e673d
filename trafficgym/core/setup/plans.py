"""Compiles signals' schedules: their programmes, ring plans and detectors."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from trafficgym.core.model import FAR
from trafficgym.core.setup.map import Map
from trafficgym.core.setup.tables import Tables
from trafficgym.core.signals import phases as rows
from trafficgym.core.signals.phases import Logic, PlanModel, PlanState
from trafficgym.core.signals.state import Control, Signals
from trafficgym.scenario.plans import Detector, Programme, RingPhase, RingPlan, Schedule, Step
from trafficgym.scenario.rings import shown_by

LONG_AGO = -(2**29)  # a tick
DELAY_ROWS = 256  # for each detector of delay, so that two trips seldom share one
STANDING_ROOM = 2.0  # m before a stop line, in which a detector finds whoever waits there
MOST_ZONES = 64  # of one detector
Fields = dict[str, Any]


def initial_plans(model: PlanModel) -> PlanState:
    watching = np.count_nonzero(model.detectors["least_delay"] >= 0)
    return PlanState(
        controllers=rows.Controller.table(plan=model.schedules["first_plan"]),
        rings=rows.Ring.zeros(2 * len(model.schedules)),
        step_starts=np.full(len(model.steps), -np.inf),
        detectors=rows.DetectorState.table(seen=[LONG_AGO] * len(model.detectors)),
        delays=rows.VehicleDelay.zeros(DELAY_ROWS * int(watching)),
        is_detecting=len(model.detectors) > 0,
    )


def needs_detectors(signals: Signals) -> bool:
    runs = (signals.states["control"] == Control.PLAN) & (signals.model.layouts["schedule"] >= 0)
    return len(signals.model.plans.detectors) > 0 and bool(runs.any())


def most_like(state: str, greens: Sequence[str]) -> int:
    """The green that shares the most right of way with a state, and then differs least."""

    def likeness(green: str) -> tuple[int, int]:
        pairs = list(zip(state, green, strict=True))
        return sum(a in "Gg" and b in "Gg" for a, b in pairs), sum(a == b for a, b in pairs)

    return greens.index(state) if state in greens else greens.index(max(greens, key=likeness))


class PlanModelBuilder:
    def __init__(self, map: Map, begin: float, tables: Tables) -> None:
        self.map, self.begin, self._tables = map, begin, tables
        self._detectors: dict[Detector, int] = {}  # of the plan in hand

    def model(self) -> PlanModel:
        tables = self._tables
        return PlanModel(
            schedules=tables.table("schedules", rows.Schedule),
            switches=tables.table("switches", rows.PlanSwitch),
            plans=tables.table("plans", rows.Plan),
            steps=tables.table("steps", rows.Step),
            successors=tables.table("successors", rows.Successor),
            ring_phases=tables.table("ring_phases", rows.RingPhase),
            spans=tables.table("spans", rows.Span),
            detectors=tables.table("detectors", rows.Detector),
            zones=tables.table("zones", rows.Zone),
            **{name: tables.rows[name] for name in ("targets", "pairs", "phase_detectors")},
        )

    def add(self, schedule: Schedule, greens: Sequence[str]) -> int:
        """`greens` are the states of the signal's actions. Returns the schedule's index."""
        tables = self._tables
        first = len(tables.rows["plans"])
        for plan in schedule.plans:
            watches = isinstance(plan, Programme) and plan.logic == "delay"
            least_delay = plan.least_delay if isinstance(plan, Programme) and watches else -1
            row = self._add_detectors(plan.detectors, least_delay)
            row |= (
                self._programme(plan, greens)
                if isinstance(plan, Programme)
                else self._rings(plan, greens)
            )
            tables.rows["plans"].append({"offset": plan.offset - self.begin, **row})
        switches = [{"time": t - self.begin, "plan": first + i} for t, i in schedule.switches]
        tables.rows["schedules"].append(
            {
                "first_plan": first,
                "period": schedule.period,
                **tables.add("switches", switches, "first_switch", "switches"),
            }
        )
        return len(tables.rows["schedules"]) - 1

    def _add_detectors(self, detectors: list[Detector], least_delay: float) -> Fields:
        first = len(self._tables.rows["detectors"])
        self._detectors = {d: first + i for i, d in enumerate(dict.fromkeys(detectors))}
        added = [
            {
                "passage": d.passage,
                "jam": min(d.jam, FAR),
                "locks": d.locks,
                "least_delay": least_delay,
            }
            for d in self._detectors
        ]
        zones = [
            zone | {"detector": i} for d, i in self._detectors.items() for zone in self._zones(d)
        ]
        return {
            **self._tables.add("detectors", added, "first_detector", "detectors"),
            **self._tables.add("zones", zones, "first_zone", "zones"),
        }

    @cached_property
    def _feeders(self) -> dict[int, list[int]]:
        """By segment, those that lead into it."""
        segments, feeders = self.map.model.segments, defaultdict(list)
        for c in range(len(self.map.lanes), len(segments)):
            feeders[int(segments["target"][c])].append(c)
            feeders[c].append(int(segments["source"][c]))
        return feeders

    def _zones(self, detector: Detector) -> list[Fields]:
        segments, lane = self.map.model.segments, self.map.lane_index[detector.lane]
        line = min(segments["stop_line"][lane], segments["long_stop_line"][lane])
        is_at_line = detector.start > line - STANDING_ROOM and detector.start > 0
        start = max(line - STANDING_ROOM, 0) if is_at_line else detector.start
        reached, zones = [(lane, start, detector.end)], list[Fields]()
        for segment, start, end in reached:
            length = segments["length"][segment]
            if end >= 0:
                zone = {"segment": segment, "start": max(start, 0), "end": min(end, length)}
                zones.append(zone | {"beyond": max(end - length, 0)})
            for feeder in self._feeders[segment] if start < 0 and len(reached) < MOST_ZONES else ():
                shift = segments["length"][feeder]
                reached.append((feeder, start + shift, end + shift))
        return zones

    def _wired(self, detectors: Sequence[Detector], first: str, count: str) -> Fields:
        indices = (self._detectors[detector] for detector in detectors)
        return self._tables.add("phase_detectors", indices, first, count)

    def _green_phase(self, phase: Step | RingPhase) -> Fields:
        pattern = self._tables.add_pattern(phase.state)
        detectors = self._wired(phase.detectors, "first_detector", "detectors")
        return {"signal": len(self._tables.rows["layouts"]), "pattern": pattern, **detectors}

    def _programme(self, plan: Programme, greens: Sequence[str]) -> Fields:
        tables, steps = self._tables, []
        first = len(tables.rows["steps"])
        for index, step in enumerate(plan.steps):
            ways = _ways_on(plan.steps, index) if len(step.next) > 1 else {}
            successors = [
                {
                    "step": first + following,
                    **tables.add(
                        "targets",
                        [first + green for green, way in ways.items() if way == following],
                        "first_target",
                        "targets",
                    ),
                }
                for following in step.next
            ]
            steps.append(
                {
                    "duration": step.duration,
                    "min_duration": step.min_duration,
                    "max_duration": step.max_duration,
                    "earliest_end": -1 if step.earliest_end is None else step.earliest_end,
                    "latest_end": -1 if step.latest_end is None else step.latest_end,
                    "is_green": step.is_green,
                    "action": most_like(plan.steps[_next_green(plan.steps, index)].state, greens),
                    "is_action": step.is_green or step.state in greens,
                    **self._green_phase(step),
                    **self._wired(step.opposing, "first_opposing", "opposing"),
                    **tables.add("successors", successors, "first_successor", "successors"),
                }
            )
        copied = ("cycle", "is_coordinated", "run_on", "patience", "rests")
        return {
            "logic": Logic[plan.logic.upper()],
            "length": sum(step.duration for step in plan.steps),
            **{name: getattr(plan, name) for name in copied},
            **tables.add("steps", steps, "first_phase", "phases"),
        }

    def _rings(self, plan: RingPlan, greens: Sequence[str]) -> Fields:
        tables, phases, spans = self._tables, list[RingPhase](), []
        first = len(tables.rows["ring_phases"])
        for ring in (ring for group in plan.groups for ring in group):
            start = first + len(phases)
            phases += ring or [_idle(plan)]
            stop = first + len(phases)
            entries = (start + i for i, phase in enumerate(ring) if phase.is_dual_entry)
            spans.append({"first": start, "stop": stop, "dual_entry": next(entries, stop - 1)})
        pairs = [most_like(shown_by((a, b)), greens) for a in phases for b in phases]
        own, by_phase = ring_times(plan)
        timed = [self._ring_phase(plan, p) | t for p, t in zip(phases, by_phase, strict=True)]
        return own | {
            "logic": Logic.RINGS,
            "barriers": len(plan.groups),
            "overlaps": plan.overlaps,
            "first_span": tables.add("spans", spans, "first", "count")["first"],
            "first_pair": tables.add("pairs", pairs, "first", "count")["first"],
            **tables.add("ring_phases", timed, "first_phase", "phases"),
        }

    def _ring_phase(self, plan: RingPlan, phase: RingPhase) -> Fields:
        copied = "min_green yellow all_red walk pedestrian_clearance".split()
        return {
            "is_coordinated": phase.is_coordinated and plan.cycle is not None,
            "has_recall": phase.recall != "none" or phase.pedestrian_recall,
            "has_max_recall": phase.recall == "max",
            "has_pedestrian_recall": phase.pedestrian_recall,
            **{name: getattr(phase, name) for name in copied},
            **self._green_phase(phase),
        }


def _idle(plan: RingPlan) -> RingPhase:
    """A ring with no phase in a group gets one that shows nothing and takes no time."""
    return RingPhase("", "r" * len(plan.phases[0].state), 0, 0, 0, 0)


def ring_times(plan: RingPlan) -> tuple[Fields, list[Fields]]:
    """All that follows from its cycle and splits: in its own row, and in those of its phases."""
    clearance = max((p.clearance for p in plan.phases if p.is_coordinated), default=0)
    lead = clearance - 1  # a second later than this before a green, it is too late to yield
    force_offs, by_phase, barrier = iter(plan.force_offs()), [], 0.0
    for group in plan.groups:
        barrier += max(sum(phase.split for phase in ring) for ring in group)
        for ring in group:
            opens = 0.0
            for phase in ring or [_idle(plan)]:
                force_off = next(force_offs) if ring else barrier
                longest = math.inf if plan.fixes_force_offs else phase.split - phase.clearance
                max_green = longest if plan.cycle else phase.max_green
                by_phase.append({"max_green": max_green, "force_off": force_off, "opens": opens})
                opens = (force_off - phase.min_green - lead) * plan.yields_in_turn
    leading = sum(map(len, plan.groups[0]))
    ends = zip(plan.phases[leading:], plan.force_offs()[leading:], strict=True)
    own = {
        "cycle": plan.cycle or 0,
        "latest_entry": _latest_entry(plan),
        "last_yield": max((end - p.min_green for p, end in ends), default=barrier) - lead,
    }
    return own, by_phase


def _latest_entry(plan: RingPlan) -> float:
    """How late the first group may begin, and its coordinated phases still have their minimum."""
    slack = []
    for ring in filter(None, plan.groups[0]):
        until = next((i for i, phase in enumerate(ring) if phase.is_coordinated), 0)
        slack.append(sum(p.split - p.min_green - p.clearance for p in ring[: until + 1]))
    return min(slack)


def _next_green(steps: Sequence[Step], index: int) -> int:
    for _ in steps:
        if steps[index].is_green:
            break
        index = steps[index].next[0]
    return index


def _ways_on(steps: Sequence[Step], start: int) -> dict[int, int]:
    """For each other green, the successor by which it is reached with the least transition."""
    ways, frontier = dict[int, int](), [(0.0, i, n, n) for i, n in enumerate(steps[start].next)]
    while frontier:
        time, rank, way, index = heapq.heappop(frontier)
        if index != start and index not in ways:
            ways[index], step = way, steps[index]
            for following in step.next if step.is_green else step.next[:1]:
                later = time + step.duration * (not step.is_green)
                heapq.heappush(frontier, (later, rank, way, following))
    return {index: way for index, way in ways.items() if steps[index].is_green}
