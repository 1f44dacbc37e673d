"""The keyword arguments that every kind of environment takes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from gymnasium.spaces import Box

from trafficgym.envs.spaces.actions import ACTIONS, LONGEST_GREEN
from trafficgym.envs.spaces.readings import Function
from trafficgym.envs.spaces.reward_mix import RewardMix
from trafficgym.plugins import OBSERVATIONS as OWN_OBSERVATIONS
from trafficgym.scenario.errors import is_real, is_whole, out_of_range
from trafficgym.scenario.settings.detail import Detail, detail_of
from trafficgym.scenario.settings.protocol import Protocol, protocol_of
from trafficgym.scenario.settings.variation import Variation

_TIMING = ("decision", "min_green", "max_green", "max_red", "sensor_range")
_DURATIONS = (5.0, 10.0, 20.0, 30.0)
SENSORS = ("sensor_noise", "penetration", "loops", "sensor_delay", "failed_detectors")
_RANGES = {
    "warmup": (0.0, 1e6),
    "cells": (1.0, 256.0),
    "cell_length": (0.1, 1000.0),
    "nearest": (0.0, 64.0),
    "sensor_noise": (0.0, 10.0),
    "penetration": (0.0, 1.0),
    "sensor_delay": (0.0, 300.0),
    "neighbour_share": (0.0, 1.0),
}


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
    warmup: float = 0.0  # before it, under `background`
    signals: Sequence[str] | None = None  # those that agents control; None is all
    background: str = "plan"  # the controller of the others
    action: str = "phase"
    durations: Sequence[float] = _DURATIONS
    clearance_actions: bool = False
    observation: str | Sequence[str] | Function = "default"
    observation_space: Box | None = None  # of one agent, for a function
    padding: tuple[int, int] | None = None  # the least lanes and phases of the padded layout
    cells: int = 20  # along each lane, in the observation `cells`
    cell_length: float = 7.5
    nearest: int = 0  # vehicles of each lane, in a function's readings
    sensor_noise: float = 0.0
    penetration: float = 1.0
    loops: bool = False
    sensor_delay: float = 0.0
    failed_detectors: float | Sequence[str] = 0.0  # a share of the lanes, or their ids
    reward: str | Function | Mapping[Any, Any] | Sequence[Any] = "waiting"
    starvation: float | None = None  # the penalty's weight, if not the reward's usual one
    neighbour_share: float = 0.0
    demand: tuple[float, float] = (1.0, 1.0)
    jitter: float = 0.0
    drivers: bool | tuple[float, float, float] = False
    detail: Detail | None = None
    backend: str = "trafficgym"

    def __post_init__(self) -> None:
        ranges = dict(_RANGES)
        ranges |= {} if _is_names(self.failed_detectors) else {"failed_detectors": (0.0, 1.0)}
        optional = {"starvation": (0.0, 1e6), "duration": (1.0, 1e7)}
        ranges |= {name: span for name, span in optional.items() if getattr(self, name) is not None}
        self._check_kinds(ranges)
        problems = out_of_range("environment", self, ranges)
        if self.action not in ACTIONS:
            problems.append(f"unknown action {self.action!r}, expected one of {', '.join(ACTIONS)}")
        if self.action != "duration" and tuple(self.durations) != _DURATIONS:
            problems.append(f'durations needs action="duration", not {self.action!r}')
        if not len(self.durations) or not all(
            0 <= seconds < math.inf for seconds in self.durations
        ):
            problems.append(f"durations is {self.durations!r}, expected some seconds")
        try:
            _ = self.reward_mix
        except ValueError as error:
            problems.append(str(error))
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

    def _check_kinds(self, numbers: Iterable[str]) -> None:
        for name in numbers:
            is_count, value = name in ("cells", "nearest"), getattr(self, name)
            if not (is_whole(value) if is_count else is_real(value)):
                expected = "a whole number" if is_count else "a number"
                ids = ", or a list of lanes" * (name == "failed_detectors")
                raise ValueError(f"{name} is {value!r}, expected {expected}{ids}")
        if self.loops not in (False, True):
            raise ValueError(f"loops is {self.loops!r}, expected True or False")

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
        if isinstance(self.observation, str):
            return OWN_OBSERVATIONS.get(self.observation)
        return self.observation if callable(self.observation) else None

    @property
    def reward_mix(self) -> RewardMix:
        return RewardMix(self.reward)

    @property
    def imperfections(self) -> dict[str, Any]:
        """The options by which its sensors fall short of the truth."""
        return {
            name: getattr(self, name)
            for name in SENSORS
            if getattr(self, name) != getattr(Options, name)
        }

    @property
    def green_range(self) -> tuple[float, float]:
        """The seconds that the continuous actions -1 and 1 stand for."""
        rules = self.rules
        return rules.min_green, rules.max_green or max(LONGEST_GREEN, 2 * rules.min_green)


def _is_padding(sizes: Any) -> bool:
    is_pair = isinstance(sizes, Sequence) and len(sizes) == 2
    return is_pair and all(is_whole(size) and 0 < size <= 256 for size in sizes)


def _is_names(names: Any) -> bool:
    return isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
