"""Looks for false jams, and explains every vehicle that stands for ten minutes.

    python -m benchmarks.jams [--seeds N] [--controllers C ...] [SCENARIO ...]

A scenario is the name of a public SUMO scenario, or anything that `load` takes.
"""

import argparse
from collections import Counter
from enum import StrEnum
from typing import Any

import numpy as np

import trafficgym
from benchmarks.corpus import load_quietly, public_scenarios
from trafficgym.core.junctions.gridlock import blocker_of
from trafficgym.core.junctions.state import Answer
from trafficgym.core.model import FAR
from trafficgym.core.state import State
from trafficgym.evaluation.controllers import controller_of

STANDSTILL = 600.0  # s
CONTROLLERS = ("plan", "actuated", "max-pressure", "pretrained")
FULL = 0.7  # of a lane, that its queue takes


class Cause(StrEnum):
    QUEUE = "a queue that moves"
    LIGHT = "a light"
    PRIORITY = "a stream with priority"
    INCIDENT = "an incident"
    GRIDLOCK = "a ring of full lanes"
    FALSE_JAM = "a false jam"


def standstills(state: State) -> dict[int, Cause]:
    """By vehicle, what holds the first of those that it waits for."""
    standing = (state.tick - state.gridlock.still_since[: state.count + 1]) * state.dt > STANDSTILL
    causes: dict[int, Cause] = {}
    for start in (1 + np.flatnonzero(standing[1:])).tolist():
        chain, v = [], start
        while v > 0 and standing[v] and v not in causes and v not in chain:
            chain.append(v)
            v = 0 if state.vehicles["is_held"][v] else blocker_of(state, v)
        if v in chain:
            cause = _cause_of_ring(state, chain[chain.index(v) :])
        else:
            cause = causes.get(v) or _cause_of_first(state, chain[-1], v)
        causes.update(dict.fromkeys(chain, cause))
    return causes


def _cause_of_ring(state: State, ring: list[int]) -> Cause:
    """Real gridlock fills a lane that is too long to belong to a cluster."""
    on = state.occupancies["segment"][state.vehicles["here"][ring]]
    segments = state.model.segments[on]
    is_full = 0.01 * state.segments["load"][on] > FULL * segments["length"]
    is_long = ~segments["is_connector"] & ~segments["is_in_cluster"]
    return Cause.GRIDLOCK if (is_full & is_long).any() else Cause.FALSE_JAM


def _cause_of_first(state: State, v: int, moving: int) -> Cause:
    car: Any = state.vehicles[v]
    segment = state.occupancies["segment"][car["last"]]
    has_closure = state.routing.closures > 0
    if car["is_held"] or state.segments["blocked_at"][segment] < FAR or has_closure:
        return Cause.INCIDENT
    if car["request"]["answer"] == Answer.GAP:
        return Cause.PRIORITY
    if moving:
        return Cause.QUEUE
    is_at_signal = state.model.segments["is_approach"][segment] or state.sensing["seen_by"][v]
    return Cause.LIGHT if is_at_signal else Cause.FALSE_JAM


def survey(scenario: trafficgym.Scenario, controller: str, seeds: int) -> str:
    """In how many seeds each cause was seen, and the longest wait of all."""
    seen: set[tuple[int, Cause]] = set()
    looked = longest = 0.0
    for batch in controller_of(controller).play(scenario, range(seeds), {}):
        now = batch.episodes[0].state.tick * batch.episodes[0].state.dt
        if now >= min(looked + STANDSTILL / 2, scenario.duration):
            looked = now
            for seed, episode in enumerate(batch.episodes):
                seen.update((seed, cause) for cause in standstills(episode.state).values())
                longest = max(longest, batch.metrics(seed).longest_wait)
    counts = Counter(str(cause) for _, cause in seen)
    return f"longest wait {longest:.0f} s; standstills: {dict(counts) or 'none'}"


def main() -> None:
    public = public_scenarios()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=public)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--controllers", nargs="+", default=CONTROLLERS)
    args = parser.parse_args()
    for name in args.scenarios:
        scenario = load_quietly(name) if name in public else trafficgym.load(name)
        for controller in args.controllers:
            print(f"{name}, {controller}: {survey(scenario, controller, args.seeds)}", flush=True)


if __name__ == "__main__":
    main()
