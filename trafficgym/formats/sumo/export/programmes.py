"""Writes signal programmes, their detectors, and the schedules that switch between them."""

import math
from collections.abc import Iterator, Sequence, Set
from xml.etree.ElementTree import Element

import numpy as np

from trafficgym.formats.sumo.export import rings
from trafficgym.formats.sumo.export.elements import element, parameters
from trafficgym.formats.sumo.export.names import Names, sumo_id
from trafficgym.formats.sumo.own_parameters import CLEARANCE
from trafficgym.scenario.clearance import usual_times
from trafficgym.scenario.plans import Detector, Plan, Programme, RingPlan, Schedule
from trafficgym.scenario.scenario import Scenario
from trafficgym.scenario.signals import LONGEST_CLEARANCE, Phase, Signal

SHORTEST = 0.001  # s: SUMO refuses a phase of no length
_TYPES = {"fixed": "static", "gaps": "actuated", "delay": "delay_based"}


def _with_yellows(signal: Signal, walks: Set[int]) -> Iterator[tuple[int, Phase]]:
    """Our drivers treat a red that follows a green as a yellow. SUMO's would stop dead. The yellow
    is as long as a controller's change would be. Each comes with the index of its own phase."""
    greens = {green.phase for green in signal.greens}
    change = sum(usual_times(np.array([(green.yellow, green.all_red) for green in signal.greens])))
    steps = [(i, phase) for i, phase in enumerate(signal.phases) if phase.duration >= SHORTEST]
    for (_, before), (index, phase) in zip([steps[-1], *steps], steps, strict=False):
        changes = enumerate(zip(before.state, phase.state, strict=True))
        amber = "".join(
            "y" if old in "Gg" and new == "r" and link not in walks else new
            for link, (old, new) in changes
        )
        if amber == phase.state or (index not in greens and phase.duration <= LONGEST_CLEARANCE):
            yield index, Phase(phase.duration, amber)
        else:
            yellow = min(change, phase.duration / 2)
            yield index, Phase(yellow, amber)
            yield index, Phase(phase.duration - yellow, phase.state)


def own_programme(signal: Signal, walks: Set[int]) -> Element:
    """The one in the net. Any plans come after it, and take its place. `walks` are the links of
    its crosswalks."""
    steps = list(_with_yellows(signal, walks))
    places = {index: place for place, (index, _) in enumerate(steps)}
    return element(
        "tlLogic",
        *(element("phase", duration=phase.duration, state=phase.state) for _, phase in steps),
        *parameters(
            {CLEARANCE: None if signal.clearance is None else places.get(signal.clearance)}
        ),
        id=sumo_id(signal.id),
        type="static",
        programID=0,
        offset=signal.offset,
    )


def _switches(schedule: Schedule, begin: float, end: float) -> list[tuple[float, int]]:
    """The plan at the beginning, and each change until the end."""
    period, switches = schedule.period, list(schedule.switches)
    if period and switches:
        first = math.floor((begin - switches[-1][0]) / period)
        rounds = range(max(first, 0), math.ceil((end - switches[0][0]) / period) + 1)
        switches = sorted((time + n * period, plan) for n in rounds for time, plan in switches)
    running = [0, *(plan for time, plan in switches if time <= begin)][-1]
    return [(begin, running), *(switch for switch in switches if begin < switch[0] < end)]


class PlanWriter:
    """`elements` are for an additional file, since detectors must come before their programme."""

    def __init__(
        self,
        scenario: Scenario,
        names: Names,
        end: float,
        signals: Sequence[Signal] | None = None,
        prefix: str = "",
    ) -> None:
        """Of the scenario's signals, or others in their place. Detectors' ids get the prefix."""
        self.scenario, self.names, self.end, self._prefix = scenario, names, end, prefix
        self.elements: list[Element] = []
        self.notes: dict[str, list[str]] = {}  # with the signals that each is true of
        self._approaches: dict[str | None, dict[str, None]] = {}
        for c in scenario.network.connectors:
            self._approaches.setdefault(c.signal, {})[c.source] = None
        self._has_people = {crosswalk.signal for crosswalk in scenario.pedestrians.used}
        for signal in scenario.network.signals if signals is None else signals:
            if signal.schedule:
                self._add(signal, signal.schedule)

    def _add(self, signal: Signal, schedule: Schedule) -> None:
        id, switches = sumo_id(signal.id), _switches(schedule, self.scenario.begin, self.end)
        for index in sorted({plan for _, plan in switches}):
            logic = self._logic(signal, schedule.plans[index])
            logic.attrib = {"id": id, "programID": str(index + 1)} | logic.attrib
            self.elements.append(logic)
        if len(switches) > 1:
            later = (element("wautSwitch", time=time, to=plan + 1) for time, plan in switches[1:])
            self.elements += [
                element("WAUT", *later, id=id, refTime=0, startProg=switches[0][1] + 1),
                element("wautJunction", wautID=id, junctionID=id),
            ]

    def _logic(self, signal: Signal, plan: Plan) -> Element:
        if isinstance(plan, Programme):
            return self._programme(signal, plan)
        has_people = signal.id in self._has_people
        for note in rings.losses(plan, has_people):
            self.notes.setdefault(note, []).append(signal.id)
        if rings.is_fixed(plan) or has_people or not rings.fits_nema(plan):
            walks = self.names.walks[signal.id] if has_people else set()
            return self._programme(signal, rings.as_programme(plan, walks))
        return self._nema(signal, plan)

    def _nema(self, signal: Signal, plan: RingPlan) -> Element:
        logic = rings.nema_logic(plan)
        placed, reach = self._detectors("laneAreaDetector", plan.detectors)
        lengths = dict.fromkeys(("detector-length", "detector-length-leftTurnLane"), reach)
        logic[:0] = parameters(placed | lengths)
        return logic

    def _detectors(
        self, tag: str, detectors: Sequence[Detector]
    ) -> tuple[dict[str, object], float | None]:
        """The parameters that name them. SUMO itself places those that reach back beyond their
        lane, and the second value is how far from the line the longest of those begins."""
        placed: dict[str, object] = {}
        reach, names, lanes = None, self.names, self.scenario.network.lanes
        for d in {detector.lane: detector for detector in detectors}.values():
            if d.start < 0:
                reach = max(reach or 0.0, lanes[d.lane].length - d.start)
                continue
            id, lane = f"{self._prefix}detector{len(self.elements)}", names.lanes[d.lane]
            start, end = names.position(d.lane, d.start), names.position(d.lane, d.end)
            place = {"pos": start, "length": end - start or None, "friendlyPos": True}
            self.elements.append(element(tag, id=id, lane=lane, **place, file="NUL"))
            placed[lane] = id
        return placed, reach

    def _settings(self, signal: Signal, plan: Programme) -> dict[str, object]:
        if plan.logic == "fixed":
            return {}
        settings: dict[str, object] = {"cycleTime": plan.cycle, "coordinated": plan.is_coordinated}
        if plan.logic == "delay":
            placed, reach = self._detectors("laneAreaDetector", plan.detectors)
            settings |= {"minTimeloss": plan.least_delay, "extendMaxDur": plan.rests}
            return settings | placed | {"detectorRange": reach}
        settings |= {"detector-gap": plan.run_on, "inactive-threshold": plan.patience}
        lanes, seen = self.names.lanes, {detector.lane: detector for detector in plan.detectors}
        for id in self._approaches.get(signal.id, ()):
            if id not in seen:
                settings[lanes[id]] = "NO_DETECTOR"
                continue
            settings[f"max-gap:{lanes[id]}"] = seen[id].passage
            if seen[id].jam < math.inf:
                settings[f"jam-threshold:{lanes[id]}"] = seen[id].jam
        return settings | self._detectors("inductionLoop", plan.detectors)[0]

    def _programme(self, signal: Signal, plan: Programme) -> Element:
        phases = []
        for index, step in enumerate(plan.steps):
            varies = plan.logic != "fixed" and (
                {step.min_duration, step.max_duration} != {step.duration}
            )
            phase = element(
                "phase",
                duration=max(step.duration, SHORTEST),
                state=step.state,
                minDur=step.min_duration if varies else None,
                maxDur=step.max_duration if varies and step.max_duration < math.inf else None,
                next=None if step.next == ((index + 1) % len(plan.steps),) else step.next,
                earliestEnd=step.earliest_end,
                latestEnd=step.latest_end,
            )
            phases.append(phase)
        settings = parameters(self._settings(signal, plan))
        return element("tlLogic", *settings, *phases, type=_TYPES[plan.logic], offset=plan.offset)
