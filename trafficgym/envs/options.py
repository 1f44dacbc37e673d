"""The keyword arguments that every kind of environment takes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from gymnasium.spaces import Box

from trafficgym.envs.spaces.actions import ACTIONS
from trafficgym.envs.spaces.readings import Readings
from trafficgym.envs.spaces.rewards import REWARDS
from trafficgym.plugins import OBSERVATIONS as OWN_OBSERVATIONS
from trafficgym.plugins import REWARDS as OWN_REWARDS
from trafficgym.scenario.errors import is_whole, out_of_range
from trafficgym.scenario.settings.detail import Detail, detail_of
from trafficgym.scenario.settings.protocol import Protocol, protocol_of
from trafficgym.scenario.settings.variation import Variation

Function = Callable[[Readings], Any]
_TIMING = ("decision", "min_green", "max_green", "max_red", "sensor_range")
_DURATIONS = (5.0, 10.0, 20.0, 30.0)


@dataclass(frozen=True)
class Options:
    """docs/environments.md explains each."""

    protocol: str | Protocol | None = None
    decision: float | None = None  # these five override the protocol's
    min_green: float | None = None
    max_green: float | None = None
    max_red: float | None = None
    sensor_range: float | None = None
    dt: float = 0.5
    duration: float | None = None  # of an episode, if not the scenario's window
    signals: Sequence[str] | None = None  # those that agents control; None is all
    background: str = "plan"  # the controller of the others
    action: str = "phase"
    durations: Sequence[float] = _DURATIONS
    clearance_actions: bool = False
    observation: str | Sequence[str] | Function = "default"
    observation_space: Box | None = None  # of one agent, for a function
    padding: tuple[int, int] | None = None  # the least lanes and phases of the padded layout
    sensor_noise: float = 0.0
    reward: str | Function = "waiting"
    starvation: float | None = None  # the penalty's weight: 1 for `waiting` and `delay`, else 0
    neighbour_share: float = 0.0
    demand: tuple[float, float] = (1.0, 1.0)
    jitter: float = 0.0
    drivers: bool | tuple[float, float, float] = False
    detail: Detail | None = None
    backend: str = "trafficgym"

    def __post_init__(self) -> None:
        ranges = {"sensor_noise": (0.0, 10.0), "neighbour_share": (0.0, 1.0)}
        optional = {"starvation": (0.0, 1e6), "duration": (1.0, 1e7)}
        ranges |= {name: span for name, span in optional.items() if getattr(self, name) is not None}
        problems = out_of_range("environment", self, ranges)
        if self.action not in ACTIONS:
            problems.append(f"unknown action {self.action!r}, expected one of {', '.join(ACTIONS)}")
        if self.action != "duration" and tuple(self.durations) != _DURATIONS:
            problems.append(f'durations needs action="duration", not {self.action!r}')
        if not len(self.durations) or not all(
            0 <= seconds < math.inf for seconds in self.durations
        ):
            problems.append(f"durations is {self.durations!r}, expected some seconds")
        if self.reward_function is None and self.reward not in REWARDS:
            problems.append(
                f"unknown reward {self.reward!r}, expected a function or one of "
                f"{', '.join(REWARDS | OWN_REWARDS)}; one from a plugin needs that plugin loaded"
            )
        if self.padding is not None and not _is_padding(self.padding):
            problems.append(f"padding is {self.padding!r}, expected (lanes, phases), up to 256")
        if isinstance(self.signals, str):
            problems.append(f"signals is {self.signals!r}, expected a list of ids")
        if detail_of(self.detail) and self.backend != "trafficgym":
            problems.append(f"the {self.backend} backend has no levels of detail")
        if self.backend != "trafficgym" and self.dt not in (Options.dt, 1):
            problems.append(f"dt is {self.dt}, but the {self.backend} backend steps by 1 s")
        if self.observation_space is not None and self.observation_function is None:
            problems.append("observation_space is only for an observation function")
        if problems:
            raise ValueError("; ".join(problems))

    @property
    def rules(self) -> Protocol:
        given = {name: getattr(self, name) for name in _TIMING if getattr(self, name) is not None}
        given |= {"clearance_actions": True} if self.clearance_actions else {}
        return Protocol(**msgspec.structs.asdict(protocol_of(self.protocol)) | given)

    @property
    def variation(self) -> Variation:
        drivers: Any = self.drivers if isinstance(self.drivers, bool) else tuple(self.drivers)
        low, high = self.demand
        return Variation((low, high), self.jitter, drivers)

    @property
    def observation_function(self) -> Function | None:
        return _function(self.observation, OWN_OBSERVATIONS)

    @property
    def reward_function(self) -> Function | None:
        return _function(self.reward, OWN_REWARDS)


def _is_padding(sizes: Any) -> bool:
    is_pair = isinstance(sizes, Sequence) and len(sizes) == 2
    return is_pair and all(is_whole(size) and 0 < size <= 256 for size in sizes)


def _function(choice: Any, registered: dict[str, Function]) -> Function | None:
    return (
        choice if callable(choice) else registered.get(choice) if isinstance(choice, str) else None
    )
