"""The rules that agents and classical controllers alike must play by."""

import math

from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.errors import out_of_range


class Protocol(Struct, frozen=True, forbid_unknown_fields=True):
    """Times in seconds. `None` leaves a value to the scenario, or without limit."""

    decision: float = 5.0  # between decisions
    min_green: float = 5.0
    max_green: float | None = None
    max_red: float | None = None  # for a lane on which someone waits
    yellow: float | None = None  # with `all_red`, replaces the file's transitions
    all_red: float = 0.0  # alone, replaces the file's all-reds
    phases: int | None = None  # only the first so many greens, where they serve every movement
    sensor_range: float = 200.0  # m
    enter_from_rest: bool = False  # every vehicle enters on the first lane, standing
    clearance_actions: bool = False  # every step with some green and no yellow is an action

    def __post_init__(self) -> None:
        span = limits.DURATION
        ranges = {
            "decision": (0.05, span),
            "min_green": (0, span),
            "max_green": (max(self.min_green, 1), span),
            "max_red": (1, span),
            "yellow": (0, span),
            "all_red": (0, span),
            "phases": (1, limits.PHASES),
            "sensor_range": (1, math.inf),
        }
        given = {name: bounds for name, bounds in ranges.items() if getattr(self, name) is not None}
        if problems := out_of_range("protocol", self, given):
            raise ValueError("; ".join(problems))


PROTOCOLS = {
    "default": Protocol(),
    "colight": Protocol(decision=15, min_green=0, yellow=5, phases=4, sensor_range=math.inf),
    "resco": Protocol(decision=10, min_green=0, yellow=3, enter_from_rest=True),
}


def protocol_of(protocol: str | Protocol | None) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    if (protocol or "default") not in PROTOCOLS:
        raise ValueError(f"unknown protocol {protocol!r}, expected one of {', '.join(PROTOCOLS)}")
    return PROTOCOLS[protocol or "default"]
