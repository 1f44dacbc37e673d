"""Reads a programme of SUMO's type NEMA as a ring plan."""

import re
from xml.etree.ElementTree import Element

import msgspec

from trafficgym.formats.sumo.detectors import DetectorPlacer, Link
from trafficgym.formats.sumo.values import describe, flag, invalid, number, seconds, text
from trafficgym.scenario.errors import ScenarioError
from trafficgym.scenario.plans import Detector, Group, RingPhase, RingPlan

ALL_PHASES = "1,2,3,4,5,6,7,8"


def _numbers(settings: Element, key: str, default: str | None = None) -> list[str]:
    """Each digit is a phase."""
    return re.findall(r"\d", text(settings, key) if default is None else settings.get(key, default))


def read_nema(
    settings: Element, phases: list[tuple[Element, str]], offset: float, placer: DetectorPlacer
) -> RingPlan:
    """`phases` are the elements with their states, and `settings` has the parameters."""
    rings = [_numbers(settings, key) for key in ("ring1", "ring2")]
    main = _numbers(
        settings, "coordinatePhases" if "coordinatePhases" in settings.attrib else "barrier2Phases"
    )
    at_barriers = main + _numbers(settings, "barrierPhases")
    links = placer.links(text(settings, "id"), len(phases[0][1]))
    named = {
        name: _phase(element, state, settings, placer, links, name in main, name in at_barriers)
        for element, state in reversed(phases)
        if (name := element.get("name", "").strip())
    }
    if missing := sorted({*rings[0], *rings[1]} - {"0", *named}):
        raise ScenarioError(f"{describe(settings)}: its rings name no phase {missing[0]}")

    def side(ring: list[str]) -> tuple[RingPhase, ...]:
        return tuple(named[name] for name in ring if name != "0")

    halves = [(side(rings[0][part]), side(rings[1][part])) for part in (slice(2), slice(2, None))]
    groups: list[Group] = [group for group in halves if any(group)]
    if not groups:
        raise invalid(settings, "ring1", "some phases")
    plan = RingPlan(tuple(groups), overlaps=False)
    return _coordinated(plan, settings, offset) if flag(settings, "coordinate-mode") else plan


def _phase(
    element: Element,
    state: str,
    settings: Element,
    placer: DetectorPlacer,
    links: list[Link],
    is_main: bool,
    is_at_barrier: bool,
) -> RingPhase:
    name, passage = text(element, "name"), max(seconds(element, "vehext", 0.0), 0.0)
    locks = name in _numbers(settings, "latchingDetectors", "")
    detectors = []
    for lane in dict.fromkeys(
        link.lane for link in links if state[link.index : link.index + 1] == "G"
    ):
        turns = [connection.get("dir") for connection in placer.reader.leaving[lane.id]]
        key = "detector-length-leftTurnLane" if turns == ["l"] else "detector-length"
        areas = placer.area(settings, lane, number(settings, key, 20.0))
        detectors += [Detector(d.lane, d.start, d.end, passage, locks) for d in areas]
    duration = seconds(element, "duration")
    shortest, longest = (seconds(element, key, duration) for key in ("minDur", "maxDur"))
    yellow, all_red = (seconds(element, key, 0.0) for key in ("yellow", "red"))
    has_recall = name in _numbers(settings, "minRecall", ALL_PHASES)
    return RingPhase(
        name,
        state,
        shortest,
        longest,
        yellow,
        all_red,
        tuple(detectors),
        "max" if name in _numbers(settings, "maxRecall", "") else "min" if has_recall else "none",
        split=longest + yellow + all_red,
        is_coordinated=is_main,
        is_dual_entry=is_at_barrier,
    )


def _coordinated(plan: RingPlan, settings: Element, offset: float) -> RingPlan:
    """A TS2 controller's offset is to the start of the first coordinated green; that of a Type 170
    is to the first end of a coordinated phase."""
    kind = re.sub(r"[\W_]", "", settings.get("controllerType", "TS2")).lower()
    if kind not in ("ts2", "type170"):
        raise invalid(settings, "controllerType", "TS2 or Type 170")
    keys = (k for k in ("total-cycle-length", "cycle-length", "cycleTime") if k in settings.attrib)
    cycle = number(settings, next(keys, "cycleTime"), 60.0)
    groups = sorted(plan.groups, key=lambda g: not any(p.is_coordinated for p in g[0] + g[1]))
    if flag(settings, "ignore-errors"):
        groups = _fitted(groups, cycle)
    plan = msgspec.structs.replace(plan, groups=tuple(groups))
    points = (green[0 if kind == "ts2" else 2] for green in plan.coordinated_greens())
    return msgspec.structs.replace(
        plan,
        cycle=cycle,
        offset=offset - min(points, default=0.0),
        fixes_force_offs=flag(settings, "fixForceOff"),
        yields_in_turn=kind == "ts2",
    )


def _fitted(groups: list[Group], cycle: float) -> list[Group]:
    """The phases at the barriers take up what the splits miss the barriers and the cycle by."""
    lengths = [max(sum(phase.split for phase in ring) for ring in group) for group in groups]
    lengths[0] += cycle - sum(lengths)

    def fit(ring: tuple[RingPhase, ...], length: float) -> tuple[RingPhase, ...]:
        split = length - sum(phase.split for phase in ring[:-1])
        return ring and (*ring[:-1], msgspec.structs.replace(ring[-1], split=split))

    return [(fit(a, n), fit(b, n)) for (a, b), n in zip(groups, lengths, strict=True)]
