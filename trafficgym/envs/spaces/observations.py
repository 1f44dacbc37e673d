"""The built-in observations, as lists of features."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from trafficgym.envs.sensors.details import CELLS, NEAREST
from trafficgym.envs.spaces import measurements
from trafficgym.envs.spaces.measurements import Measurement

Scope = Literal["lane", "phase", "signal", "neighbour"]
CARS, MINUTES = 0.1, 1 / 60  # counts are in tens and times in minutes
BY_CAPACITY = 0.0  # in place of a scale: one over the lane's capacity
NEIGHBOURS = 4
SPEED = 0.1  # speeds are in tens of m/s


class Feature(NamedTuple):
    name: str
    scope: Scope
    measurement: Measurement | None  # None: a constant, which the layout knows
    scale: float = 1.0
    high: float = 1.0
    low: float = 0.0


def _cars(name: str, measurement: Measurement, scope: Scope = "lane", low: float = 0.0) -> Feature:
    return Feature(name, scope, measurement, CARS, 20.0, low)


_QUEUE = _cars("queue", measurements.halted)
_LONGEST = Feature("longest_wait", "lane", measurements.longest, MINUTES, 10.0)
_TARGET = Feature("is_target", "phase", measurements.is_target)
_MAY_CHANGE = Feature("may_change", "signal", measurements.may_change)
_TIMING = (_TARGET, Feature("age", "signal", measurements.age, MINUTES, 5.0), _MAY_CHANGE)
_BANDS = {
    "moving_50": measurements.near,
    "moving_100": measurements.middle,
    "moving_150": measurements.outer,
    "moving_250": measurements.distant,
    "moving_beyond": measurements.beyond,
}

OBSERVATIONS: dict[str, tuple[Feature, ...]] = {
    "default": (_QUEUE, _cars("moving", measurements.close), _LONGEST, *_TIMING),
    "bands": (
        _QUEUE,
        *(_cars(name, measurement) for name, measurement in _BANDS.items()),
        _LONGEST,
        *_TIMING,
    ),
    "counts": (_cars("vehicles", measurements.count), *_TIMING),
    "cells": _TIMING,  # after the cells, whose number is an option
    "exits": (
        _cars("exit_vehicles", measurements.exit_count),
        _cars("exit_queue", measurements.exit_queue),
    ),
    "classes": (
        Feature("transit", "lane", measurements.transit, 1.0, 20.0),
        Feature("emergency", "lane", measurements.emergency, 1.0, 20.0),
        _cars("trucks", measurements.trucks),
        _cars("bicycles", measurements.bicycles),
        Feature("people", "lane", measurements.people, CARS, 100.0),
    ),
    "pressure": (
        _cars("pressure", measurements.pressure, "phase", -20.0),
        _cars("queue_pressure", measurements.queue_pressure, "phase", -20.0),
    ),
    "neighbours": (
        _cars("queue", measurements.signal_queue, "neighbour"),
        Feature("phase", "neighbour", measurements.phase, 0.1, 100.0),
        Feature("age", "neighbour", measurements.age, MINUTES, 5.0),
    ),
    "identity": (Feature("index", "signal", None, high=1e6),),
    "sumo-rl": (
        _TARGET,
        _MAY_CHANGE,
        Feature("density", "lane", measurements.count, BY_CAPACITY),
        Feature("queue", "lane", measurements.queue, BY_CAPACITY),
    ),
}
# What the shared layout adds, so that one policy can tell what it is looking at.
ALIGNMENT = (
    Feature("exists", "lane", None),
    Feature("is_allowed", "phase", measurements.is_allowed),
)


def _raw(scope: Scope, **named: Measurement) -> list[Feature]:
    return [
        Feature(name, scope, measurement, 1.0, math.inf, -math.inf)
        for name, measurement in named.items()
    ]


READINGS = (
    *_raw(
        "lane",
        queue=measurements.halted,
        moving=measurements.close,
        longest_wait=measurements.longest,
        **_BANDS,
    ),
    *_raw(
        "lane",
        vehicles=measurements.count,
        lane_queue=measurements.queue,
        longest_wait_anywhere=measurements.starved,
    ),
    *_raw("lane", exit_vehicles=measurements.exit_count, exit_queue=measurements.exit_queue),
    *_raw(
        "lane",
        total_waiting=measurements.waited,
        total_delay=measurements.delay,
        total_passed=measurements.passed,
    ),
    *_raw("phase", pressure=measurements.pressure, queue_pressure=measurements.queue_pressure),
    *_raw(
        "signal", phase=measurements.phase, age=measurements.age, may_change=measurements.may_change
    ),
)


def readings_of(nearest: int, cells: int) -> tuple[Feature, ...]:
    """With so many nearest vehicles, which follow so many cells in a lane's details."""
    names = [(f"nearest_{name}", i) for name in NEAREST for i in range(nearest)]
    details = {
        f"{name} {i}": Measurement(at, name not in ("nearest_exists", "nearest_class"), True)
        for at, (name, i) in enumerate(names, len(CELLS) * cells)
    }
    return (*READINGS, *_raw("lane", **details))


def _cell_features(cells: int) -> list[Feature]:
    occupancy, speed = CELLS
    return [
        Feature(f"{name} {i}", "lane", Measurement(first + i, True, True), scale, high)
        for name, first, scale, high in ((occupancy, 0, 1.0, 1.0), (speed, cells, SPEED, 10.0))
        for i in range(cells)
    ]


def cells_in(features: Sequence[Feature]) -> int:
    details = sum(bool(each.measurement and each.measurement.is_detail) for each in features)
    return details // len(CELLS)


def features_of(observation: str | Sequence[str], cells: int) -> tuple[Feature, ...]:
    """One name, or several joined by `+` or in a list."""
    names = observation.split("+") if isinstance(observation, str) else list(observation)
    if not names or any(name not in OBSERVATIONS for name in names):
        raise ValueError(
            f"unknown observation {observation!r}, expected a function, or one or more of "
            f"{', '.join(OBSERVATIONS)}; one from a plugin needs that plugin loaded"
        )
    known = OBSERVATIONS | {"cells": (*_cell_features(cells), *OBSERVATIONS["cells"])}
    return tuple(dict.fromkeys(feature for name in names for feature in known[name]))
