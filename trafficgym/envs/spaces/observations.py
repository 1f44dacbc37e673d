"""The built-in observations, as lists of features."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from trafficgym.envs.spaces import measurements as kinds

Scope = Literal["lane", "phase", "signal", "neighbour"]
CARS, MINUTES = 0.1, 1 / 60  # counts are in tens and times in minutes
BY_CAPACITY = 0.0  # in place of a scale: one over the lane's capacity
CONSTANT = -1  # in place of a kind: the layout knows the value
NEIGHBOURS = 4


class Feature(NamedTuple):
    name: str
    scope: Scope
    kind: int
    scale: float = 1.0
    high: float = 1.0
    low: float = 0.0


def _cars(name: str, kind: int, scope: Scope = "lane", low: float = 0.0) -> Feature:
    return Feature(name, scope, kind, CARS, 20.0, low)


_QUEUE = _cars("queue", kinds.HALTED)
_LONGEST = Feature("longest_wait", "lane", kinds.LONGEST, MINUTES, 10.0)
_TARGET = Feature("is_target", "phase", kinds.IS_TARGET)
_MAY_CHANGE = Feature("may_change", "signal", kinds.MAY_CHANGE)
_TIMING = (_TARGET, Feature("age", "signal", kinds.AGE, MINUTES, 5.0), _MAY_CHANGE)
_BANDS = {
    "moving_50": kinds.NEAR,
    "moving_100": kinds.MIDDLE,
    "moving_150": kinds.OUTER,
    "moving_250": kinds.DISTANT,
    "moving_beyond": kinds.BEYOND,
}

OBSERVATIONS: dict[str, tuple[Feature, ...]] = {
    "default": (_QUEUE, _cars("moving", kinds.CLOSE), _LONGEST, *_TIMING),
    "bands": (_QUEUE, *(_cars(name, kind) for name, kind in _BANDS.items()), _LONGEST, *_TIMING),
    "counts": (_cars("vehicles", kinds.COUNT), *_TIMING),
    "exits": (_cars("exit_vehicles", kinds.EXIT_COUNT), _cars("exit_queue", kinds.EXIT_QUEUE)),
    "pressure": (
        _cars("pressure", kinds.PRESSURE, "phase", -20.0),
        _cars("queue_pressure", kinds.QUEUE_PRESSURE, "phase", -20.0),
    ),
    "neighbours": (
        _cars("queue", kinds.SIGNAL_QUEUE, "neighbour"),
        Feature("phase", "neighbour", kinds.PHASE, 0.1, 100.0),
        Feature("age", "neighbour", kinds.AGE, MINUTES, 5.0),
    ),
    "identity": (Feature("index", "signal", CONSTANT, high=1e6),),
    "sumo-rl": (
        _TARGET,
        _MAY_CHANGE,
        Feature("density", "lane", kinds.COUNT, BY_CAPACITY),
        Feature("queue", "lane", kinds.QUEUE, BY_CAPACITY),
    ),
}
# What the shared layout adds, so that one policy can tell what it is looking at.
ALIGNMENT = (Feature("exists", "lane", CONSTANT), Feature("is_allowed", "phase", kinds.IS_ALLOWED))


def _raw(scope: Scope, **named: int) -> list[Feature]:
    return [Feature(name, scope, kind, 1.0, math.inf, -math.inf) for name, kind in named.items()]


READINGS = (
    *_raw("lane", queue=kinds.HALTED, moving=kinds.CLOSE, longest_wait=kinds.LONGEST, **_BANDS),
    *_raw(
        "lane", vehicles=kinds.COUNT, lane_queue=kinds.QUEUE, longest_wait_anywhere=kinds.STARVED
    ),
    *_raw("lane", exit_vehicles=kinds.EXIT_COUNT, exit_queue=kinds.EXIT_QUEUE),
    *_raw("lane", total_waiting=kinds.WAITED, total_delay=kinds.DELAY, total_passed=kinds.PASSED),
    *_raw("phase", pressure=kinds.PRESSURE, queue_pressure=kinds.QUEUE_PRESSURE),
    *_raw("signal", phase=kinds.PHASE, age=kinds.AGE, may_change=kinds.MAY_CHANGE),
)


def features_of(observation: str | Sequence[str]) -> tuple[Feature, ...]:
    """One name, or several joined by `+` or in a list."""
    names = observation.split("+") if isinstance(observation, str) else list(observation)
    if not names or any(name not in OBSERVATIONS for name in names):
        raise ValueError(
            f"unknown observation {observation!r}, expected a function, or one or more of "
            f"{', '.join(OBSERVATIONS)}; one from a plugin needs that plugin loaded"
        )
    return tuple(dict.fromkeys(feature for name in names for feature in OBSERVATIONS[name]))
