"""Reads SUMO's signal programmes, and the schedules (WAUT) that switch between them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import msgspec

from trafficgym.formats.sumo import values
from trafficgym.formats.sumo.detectors import DetectorPlacer
from trafficgym.formats.sumo.nema import read_nema
from trafficgym.formats.sumo.net import Lights, NetReader
from trafficgym.formats.sumo.own_parameters import CLEARANCE
from trafficgym.formats.sumo.values import describe, flag, invalid, number, seconds, text
from trafficgym.scenario.errors import ScenarioError, raise_any
from trafficgym.scenario.plans import Plan, Programme, RingPlan, Schedule, Step
from trafficgym.scenario.rings import ring_signal
from trafficgym.scenario.signals import Phase, Signal, programme

LETTERS = str.maketrans("YuoO", "yrgG")
OFF = "off"
_DEFAULTS = {  # by type, the options that stand in for parameters
    "actuated": {
        "jam-threshold": "tls.actuated.jam-threshold",
        "detector-length": "tls.actuated.detector-length",
    },
    "delay_based": {"detectorRange": "tls.delay_based.detector-range"},
}


class _Logic:
    """A tlLogic, with what later elements without phases have changed."""

    def __init__(self, element: Element, options: Element, begin: float) -> None:
        self.element, self.kind, self._begin = element, element.get("type", "static"), begin
        self.is_off = OFF in (element.get("programID"), self.kind)
        defaults = _DEFAULTS.get(self.kind, {}).items()
        given = {key: options.attrib[name] for key, name in defaults if name in options.attrib}
        self.settings = Element("tlLogic", given)
        self.phases = [
            Phase(seconds(phase, "duration"), text(phase, "state").translate(LETTERS))
            for phase in element.findall("phase")
        ]
        self.offset = 0.0
        self.update(element)

    def update(self, element: Element) -> None:
        is_at_begin = element.get("offset", "").strip() == "begin"
        self.offset = self._begin if is_at_begin else seconds(element, "offset", self.offset)
        for param in element.findall("param"):
            self.settings.set(param.get("key", ""), param.get("value", ""))
        self.settings.set("id", text(element, "id"))

    @property
    def is_plain(self) -> bool:
        is_adaptive = self.kind in ("actuated", "delay_based", "NEMA")
        return not is_adaptive and not any(p.get("next") for p in self.element.findall("phase"))


class ProgrammeReader:
    def __init__(
        self, reader: NetReader, elements: Sequence[Element], options: Element, begin: float
    ) -> None:
        self.placer, self.all_off = DetectorPlacer(reader, elements), flag(options, "tls.all-off")
        self._logics: dict[str, dict[str, _Logic]] = defaultdict(dict)  # by light and programme
        self._wauts = {text(e, "id"): e for e in elements if e.tag == "WAUT"}
        self._joined = {text(e, "junctionID"): e for e in elements if e.tag == "wautJunction"}
        self.unused = {element for element in elements if element.tag == "tlLogic"}
        for element in (element for element in elements if element.tag == "tlLogic"):
            logic, id = _Logic(element, options, begin), text(element, "id")
            name = OFF if logic.is_off else element.get("programID", "")
            if not (logic.phases or logic.is_off) and id in self._logics:
                own = self._logics[id]
                own.get(name, [*own.values()][-1]).update(element)
                self.unused.remove(element)
            elif logic.phases or logic.is_off or not logic.kind.startswith("rail"):
                self._logics[id].pop(name, None)
                self._logics[id][name] = logic
        for id, element in self._joined.items():
            if text(element, "wautID") not in self._wauts:
                raise invalid(element, "wautID", "the id of a WAUT")
            if id not in self._logics:
                raise invalid(element, "junctionID", "the id of a traffic light")

    def lights(self) -> Lights:
        return {id: None if self.all_off else self._signal(id) for id in self._logics}

    def _signal(self, id: str) -> Signal | None:
        """Without a schedule, SUMO runs the last programme. With one, controllers choose among the
        greens of the programme that has most."""
        last = [*self._logics[id].values()][-1]
        logics, switches, period = self._scheduled(id) if id in self._joined else ([last], (), 0.0)
        lit = [logic for logic in logics if logic and not logic.is_off]
        if not lit:
            return None
        self.unused -= {logic.element for logic in lit}
        if not all(logic.phases for logic in lit) or (logics == [last] and last.is_plain):
            signal = programme(id, min((logic.phases for logic in lit), key=len), last.offset)
            clearance = (
                values.index(last.settings, CLEARANCE)
                if CLEARANCE in last.settings.attrib
                else None
            )
            return msgspec.structs.replace(signal, clearance=clearance)
        if len({len(phase.state) for logic in lit for phase in logic.phases}) > 1:
            raise ScenarioError(f"{describe(last.element)}: its states differ in length")
        plans = {logic: self._plan(logic) for logic in lit}
        raise_any(
            [problem for plan in plans.values() for problem in plan.problems(f"signal {id!r}")]
        )
        signal = max((_signal_of(id, plan) for plan in reversed(plans.values())), key=_choices)
        dark = Step(self.placer.switched_off(id, signal.links), 3600, 3600, 3600, (0,))
        running = tuple(plans[logic] if logic in plans else Programme((dark,)) for logic in logics)
        listed = (
            tuple(last.phases)
            if len(last.phases[:1] and last.phases[0].state) == signal.links
            else ()
        )
        return msgspec.structs.replace(
            signal,
            schedule=Schedule(running, switches, period),
            listed=() if listed == signal.phases else listed,
        )

    def _scheduled(
        self, id: str
    ) -> tuple[list[_Logic | None], tuple[tuple[float, int], ...], float]:
        """The programmes of a light's WAUT, of which None is off; the switches; the period."""
        waut, own = self._wauts[text(self._joined[id], "wautID")], self._logics[id]
        start, period = seconds(waut, "refTime", 0.0), max(seconds(waut, "period", 0.0), 0.0)
        timed = [(start + seconds(s, "time"), text(s, "to")) for s in waut.findall("wautSwitch")]
        timed = sorted(((t % period if period else t, to) for t, to in timed), key=lambda s: s[0])
        names = list(dict.fromkeys([text(waut, "startProg"), *(name for _, name in timed)]))
        for name in names:
            if name not in own and name != OFF:
                raise ScenarioError(f"{describe(waut)}: signal {id!r} has no programme {name!r}")
        switches = tuple((time, names.index(name)) for time, name in timed)
        return [own.get(name) for name in names], switches, period

    def _plan(self, logic: _Logic) -> Plan:
        settings, elements = logic.settings, logic.element.findall("phase")
        if logic.kind == "NEMA":
            phases = [(e, phase.state) for e, phase in zip(elements, logic.phases, strict=True)]
            return read_nema(settings, phases, logic.offset, self.placer)
        is_adaptive = logic.kind in ("actuated", "delay_based")
        steps = [
            _step(element, phase, (i + 1) % len(elements), is_adaptive)
            for i, (element, phase) in enumerate(zip(elements, logic.phases, strict=True))
        ]
        if logic.kind != "actuated":  # only that type makes a choice
            steps = [msgspec.structs.replace(step, next=step.next[:1]) for step in steps]
        plan = Programme(
            tuple(steps),
            offset=logic.offset,
            cycle=seconds(settings, "cycleTime", max(sum(step.duration for step in steps), 1)),
            is_coordinated=flag(settings, "coordinated"),
        )
        if logic.kind == "actuated":
            return self._by_gaps(plan, settings)
        return self._by_delay(plan, settings) if is_adaptive else plan

    def _by_gaps(self, plan: Programme, settings: Element) -> Programme:
        steps = plan.steps
        has_choices = any(len(step.next) > 1 for step in steps)
        heeding = [s.min_duration != s.max_duration or (has_choices and s.is_green) for s in steps]
        loops = self.placer.loops(settings, text(settings, "id"), steps, heeding)
        return msgspec.structs.replace(
            plan,
            steps=tuple(
                msgspec.structs.replace(step, detectors=own)
                for step, own in zip(steps, loops, strict=True)
            ),
            logic="gaps",
            run_on=number(settings, "detector-gap", 2.0),
            patience=seconds(settings, "inactive-threshold", 180.0),
        )

    def _by_delay(self, plan: Programme, settings: Element) -> Programme:
        links = self.placer.links(text(settings, "id"), len(plan.steps[0].state))
        wanted, areas = number(settings, "detectorRange", 100.0), {}
        for lane in dict.fromkeys(link.lane for link in links):
            length = self.placer.reach(lane, wanted, True) if wanted > 0 else lane.length
            areas[lane] = self.placer.area(settings, lane, length)

        def watched(step: Step) -> Step:
            green, red = (
                dict.fromkeys(a.lane for a in links if (step.state[a.index] in "Gg") == is_green)
                for is_green in (True, False)
            )
            return msgspec.structs.replace(
                step,
                detectors=tuple(area for lane in green for area in areas[lane]),
                opposing=tuple(area for lane in red for area in areas[lane]),
            )

        return msgspec.structs.replace(
            plan,
            steps=tuple(map(watched, plan.steps)),
            logic="delay",
            least_delay=max(number(settings, "minTimeloss", 1.0), 0.0),
            rests=flag(settings, "extendMaxDur"),
        )


def _step(element: Element, phase: Phase, following: int, is_adaptive: bool) -> Step:
    try:
        successors = tuple(int(word) for word in element.get("next", "").split())
    except ValueError:
        raise invalid(element, "next", "indices of phases") from None
    successors = successors if successors and successors[0] >= 0 else (following,)

    def given(name: str) -> float | None:
        """A negative time is left to a condition."""
        time = seconds(element, name, -1.0)
        return time if is_adaptive and time >= 0 else None

    shortest, longest = given("minDur"), given("maxDur")
    if longest is None:
        longest = phase.duration if shortest is None else math.inf
    return Step(
        phase.state,
        phase.duration,
        phase.duration if shortest is None else shortest,
        longest,
        successors,
        earliest_end=given("earliestEnd"),
        latest_end=given("latestEnd"),
    )


def _choices(signal: Signal) -> int:
    return len(signal.greens)


def _signal_of(id: str, plan: Plan) -> Signal:
    """Its phases are the steps in an order that the plan could take: each green that can be
    reached, followed by the first way out of it."""
    if isinstance(plan, RingPlan):
        return ring_signal(id, plan)
    steps, reached = plan.steps, [0]
    for index in reached:
        reached += [other for other in dict.fromkeys(steps[index].next) if other not in reached]
    order = reached
    if any(len(steps[index].next) > 1 for index in reached):
        order = []
        for green in sorted(index for index in reached if steps[index].is_green):
            order.append(green)
            index = next((other for other in steps[green].next if other != green), green)
            way = list[int]()
            while not steps[index].is_green and index not in way:
                way.append(index)
                index = steps[index].next[0]
            order += way
    return programme(id, [Phase(steps[i].duration, steps[i].state) for i in order], plan.offset)
