"""Gives a generated town's signals each kind of logic, and judges what they show."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from msgspec import convert, to_builtins
from msgspec.structs import replace

from trafficgym.scenario import Network, Scenario, ScenarioError, Signal, geometry
from trafficgym.scenario.generators.compass import Movement, Movements
from trafficgym.scenario.generators.timing_sheets import TimingSheet, with_timing
from trafficgym.scenario.generators.walk_phases import time_to_clear
from trafficgym.scenario.pedestrians import Crosswalk
from trafficgym.scenario.plans import Detector, Programme, Schedule, Step

YELLOW, MIN_GREEN = 3.0, 5.0  # s


def with_logic(scenario: Scenario, rng: np.random.Generator) -> Scenario:
    network = scenario.network
    for index, signal in enumerate(network.signals):
        walks = [each for each in scenario.pedestrians.used if each.signal == signal.id]
        if rng.random() < 0.6:
            network = _with_sheet(network, signal, walks, rng)
        else:
            own = replace(signal, schedule=Schedule((_programme(network, signal, walks, rng),)))
            signals = (*network.signals[:index], own, *network.signals[index + 1 :])
            network = Network(network.roads, network.junctions, signals, network.left_hand)
    return scenario.replace(network=network)


def _programme(
    network: Network, signal: Signal, walks: list[Crosswalk], rng: np.random.Generator
) -> Programme:
    """Its own phases, extended by gaps or by delay. A pedestrian clearance keeps its time."""
    logic: Any = str(rng.choice(["gaps", "delay"]))
    connectors, steps = [c for c in network.connectors if c.signal == signal.id], []

    def detectors(state: str, is_green: bool) -> tuple[Detector, ...]:
        ids = dict.fromkeys(c.source for c in connectors if (state[c.link] in "Gg") == is_green)
        lanes, (start, end) = (
            map(network.lanes.__getitem__, ids),
            (25, 25) if logic == "gaps" else (90, 0),
        )
        return tuple(Detector(x.id, x.length - start, x.length - end, 3.0) for x in lanes)

    for index, phase in enumerate(signal.phases):
        following, time = ((index + 1) % len(signal.phases),), phase.duration
        step = Step(phase.state, time, time, time, following)
        watched = {
            "detectors": detectors(phase.state, True),
            "opposing": detectors(phase.state, False),
        }
        before = signal.phases[index - 1].state
        is_clearance = any(before[walk.link] != phase.state[walk.link] == "r" for walk in walks)
        is_timed = is_clearance or not step.is_green
        steps.append(step if is_timed else replace(step, min_duration=MIN_GREEN, **watched))
    return Programme(tuple(steps), logic, signal.offset)


def _with_sheet(
    network: Network, signal: Signal, walks: list[Crosswalk], rng: np.random.Generator
) -> Network:
    """Opposite arms share two rings; where that is refused, each arm runs alone."""
    movements = Movements(network, (c for c in network.connectors if c.signal == signal.id))
    try:
        return with_timing(network, [_sheet(signal.id, movements, True, walks, rng)], 0.0, walks)
    except ScenarioError:
        return with_timing(network, [_sheet(signal.id, movements, False, walks, rng)], 0.0, walks)


def _groups(movements: Movements, pairs_arms: bool) -> Iterator[list[list[list[Movement]]]]:
    """By ring and phase, the movements between two barriers."""
    headings, across = dict(movements.headings), "R" if movements.network.left_hand else "L"

    def of(road: str, turns_across: bool) -> list[Movement]:
        return [m for m in movements.all if m.source == road and (m.turn == across) == turns_across]

    while headings:
        road, heading = headings.popitem()
        apart = {other: abs(geometry.turn_angle(heading, h)) for other, h in headings.items()}
        other = next((other for other in apart if apart[other] > 0.8 * math.pi), None)
        if pairs_arms and other is not None:
            del headings[other]
            rings = ((road, other), (other, road))
            yield [list(filter(None, (of(a, True), of(b, False)))) for a, b in rings]
        else:
            yield [[of(road, True) + of(road, False)], []]


def _sheet(
    id: str,
    movements: Movements,
    pairs_arms: bool,
    walks: list[Crosswalk],
    rng: np.random.Generator,
) -> TimingSheet:
    """Three plans, which change within a soak's episode."""
    crossing = math.ceil(time_to_clear(walks)) if walks else 0
    phases: dict[str, Any] = {}
    groups: list[list[list[str]]] = []
    for group in _groups(movements, pairs_arms):
        groups.append([[], []])
        for names, ring in zip(groups[-1], group, strict=True):
            for served in ring:
                names.append(f"p{len(phases)}")
                phases[names[-1]] = {"movements": [f"{m.source}>{m.target}" for m in served]}
                if rng.random() < 0.2:
                    phases[names[-1]] |= {
                        "walk": 4,
                        "pedestrian_clearance": max(4, crossing),
                        "pedestrian_recall": True,
                    }
    if walks and (not pairs_arms or rng.random() < 0.2):
        phases["people"] = {"walk": 5}
        groups.append([["people"], []])
    is_actuated, plans = rng.random() < 0.8, list[dict[str, Any]]()
    for start in ("0:00", "0:02", "0:05"):
        splits: dict[str, float] = {}
        for rings in groups:
            length = round(rng.uniform(27, 45), 1) + 2 * crossing
            splits |= {name: length / len(ring) for ring in rings for name in ring}
        orders = [[group[r][:: rng.choice([1, -1])] for group in groups] for r in (0, 1)]
        plans.append({"from": start, "rings": [" | ".join(map(" ".join, ring)) for ring in orders]})
        if not is_actuated or rng.random() < 0.6:
            plans[-1] |= {"splits": splits, "offset": rng.uniform(0, 60)}
    sheet = {"id": id, "phases": phases, "plans": plans, "turn_on_red": bool(rng.random() < 0.3)}
    if is_actuated:
        sheet |= {
            "max_green": rng.uniform(10, 40),
            "locking": bool(rng.random() < 0.3),
            "force_off": str(rng.choice(["fixed", "floating"])),
        }
    return convert(to_builtins(sheet), TimingSheet)


def light_faults(
    network: Network,
    shown: list[dict[str, str]],
    dt: float,
    crosswalks: Sequence[Crosswalk] = (),
    min_green: float = MIN_GREEN,
) -> Iterator[str]:
    """From what the signals showed in steps that follow each other: greens that never run together
    in any phase, short greens, short yellows, and greens that end without one. The lights of
    `crosswalks` have times of their own."""
    walks = {(crosswalk.signal, crosswalk.link) for crosswalk in crosswalks}
    for signal in network.signals:
        states = [each[signal.id] for each in shown]
        allowed = [_green_links(state) for state in signal.states]
        for state in set(states):
            if not any(_green_links(state) <= links for links in allowed):
                yield f"signal {signal.id} showed {state}"
        for link, letters in enumerate(zip(*states, strict=True)):
            if (signal.id, link) in walks:
                continue
            runs = [(kind, len(list(run)) * dt) for kind, run in groupby("".join(letters).lower())]
            for (before, _), (kind, seconds), (after, _) in zip(
                runs, runs[1:], runs[2:], strict=False
            ):
                least = {"g": min_green, "y": YELLOW}.get(kind, 0.0)
                is_short = seconds < least - dt - 1e-6 or (before == "g" and kind != "y")
                if is_short:
                    shows = f"{before}, then {kind} for {seconds:g} s, then {after}"
                    yield f"signal {signal.id}, link {link}: {shows}"


def _green_links(state: str) -> set[int]:
    return {link for link, letter in enumerate(state) if letter in "Gg"}
