"""Offsets from travel times: platoons should meet a green at the next signal.

A green is taken as the first harmonic of its cycle, so that the vehicles which one signal sends
into the green of another are a cosine of the difference between their offsets. Each signal in turn
then takes the offset that suits its neighbours best.
"""

import cmath
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from trafficgym.control.plans.templates import Template, Timing, Window
from trafficgym.control.webster import route_vehicles
from trafficgym.scenario.network import Connector
from trafficgym.scenario.retiming import cycle_of
from trafficgym.scenario.scenario import Scenario

SPEED_SHARE = 0.85  # of the limit, at which a platoon travels
DISPERSION = 120.0  # s of travel, in which a platoon's peak falls to 1/e
SWEEPS = 10


class Platoon(NamedTuple):
    """From one link of a signal to one of the next. Signals are places in a list of templates."""

    source: int
    source_link: int
    target: int
    target_link: int
    seconds: float


def platoons_of(scenario: Scenario, templates: Sequence[Template]) -> dict[Platoon, float]:
    """With the number of vehicles in each."""
    network, road_of = scenario.network, scenario.network.road_of_lane
    places = {template.signal.id: place for place, template in enumerate(templates)}
    turns: dict[tuple[int, int], Connector] = {}
    for c in network.connectors:
        turns.setdefault((road_of[c.source], road_of[c.target]), c)
    by_path: dict[tuple[int, ...], float] = defaultdict(float)
    for (route, driver), vehicles in route_vehicles(scenario).items():
        vehicle_class = scenario.demand.drivers[driver].vehicle_class
        by_path[scenario.paths.get((route, vehicle_class), ())] += vehicles
    found: dict[Platoon, float] = defaultdict(float)
    for path, vehicles in by_path.items():
        last, seconds = None, 0.0
        for c in map(turns.__getitem__, pairwise(path)):
            if c.signal is not None:
                here = (places[c.signal], c.link) if c.signal in places else None
                if last and here and last[0] != here[0] and vehicles:
                    found[Platoon(*last, *here, round(seconds / SPEED_SHARE))] += vehicles
                last, seconds = here, 0.0
            lane = network.lanes[c.target]
            seconds += c.length / c.speed + lane.length / lane.speed
    return found


def _harmonic(
    windows: list[Window], link: int, cycle: float, middle: float
) -> tuple[complex, float]:
    """Of a link's green, with times from `middle`; and its share of the cycle."""
    rate, harmonic, share = -1j * math.tau / cycle, 0j, 0.0
    for state, start, end in windows:
        if state[link] in "Gg":
            harmonic += cmath.exp(rate * (end - middle)) - cmath.exp(rate * (start - middle))
            share += (end - start) / cycle
    return harmonic / (rate * cycle), share


def in_progression(
    templates: Sequence[Template], timings: Sequence[Timing], platoons: dict[Platoon, float]
) -> list[Timing]:
    """With new offsets for the signals that share a cycle with a neighbour."""
    signals = [template.timed(timing) for template, timing in zip(templates, timings, strict=True)]
    greens = [
        (template.windows(signal), cycle_of(signal), template.begin + template.middle(signal))
        for template, signal in zip(templates, signals, strict=True)
    ]
    pulls: list[dict[int, complex]] = [defaultdict(complex) for _ in templates]
    for platoon, vehicles in platoons.items():
        (out, cycle, out_at), (into, other, into_at) = (
            greens[platoon.source],
            greens[platoon.target],
        )
        sent, share = _harmonic(out, platoon.source_link, cycle, out_at)
        if cycle == other and share:
            travel = cmath.exp(-platoon.seconds * (1 / DISPERSION + 1j * math.tau / cycle))
            served = _harmonic(into, platoon.target_link, cycle, into_at)[0]
            pull = vehicles * sent / share * travel * served.conjugate()
            pulls[platoon.target][platoon.source] += pull
            pulls[platoon.source][platoon.target] += pull.conjugate()
    angles, order = [0j] * len(templates), _outwards(pulls)
    for place in order * SWEEPS:
        wanted = sum(pull * angles[other] for other, pull in pulls[place].items())
        angles[place] = wanted / abs(wanted) if abs(wanted) > 1e-9 else 1
    return [
        timing._replace(centre=round(-cmath.phase(angle) / math.tau, 6))
        for timing, angle in zip(timings, angles, strict=True)
    ]


def _outwards(pulls: Sequence[dict[int, complex]]) -> list[int]:
    """Each after one of its neighbours, from the busiest."""
    order: dict[int, None] = {}
    for first in sorted(range(len(pulls)), key=lambda i: -round(sum(map(abs, pulls[i].values())))):
        reached = [first]
        for place in reached:
            if place not in order:
                order[place] = None
                reached += pulls[place]
    return list(order)
