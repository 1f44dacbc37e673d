"""Puts features in order: each agent's own, or one padded layout for a shared policy."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.setup.compiled import CompiledScenario
from trafficgym.core.setup.signals import SignalView
from trafficgym.envs.arrays import ObservationEntry, ObservationTable
from trafficgym.envs.spaces.observations import (
    ALIGNMENT,
    BY_CAPACITY,
    CARS,
    NEIGHBOURS,
    OBSERVATIONS,
    Feature,
)

_SERVES = Feature("serves", "phase", None)


class Shape(NamedTuple):
    """The shared layout: lanes by their features, phases by theirs, the signal's own numbers,
    and phases by lanes, saying which lanes each phase serves."""

    lanes: int
    phases: int
    lane_features: tuple[str, ...]
    phase_features: tuple[str, ...]
    signal_features: int
    signal_names: tuple[str, ...] = ()  # of the first of them; the neighbours' follow

    @classmethod
    def of(
        cls,
        features: Sequence[Feature],
        views: Sequence[SignalView],
        padding: Sequence[int] | None = None,
    ) -> "Shape":
        def named(scope: str) -> tuple[str, ...]:
            return tuple(
                feature.name for feature in (*features, *ALIGNMENT) if feature.scope == scope
            )

        lanes = max(len(view.lanes) for view in views)
        phases = max(len(view.greens) for view in views)
        if padding:
            lanes, phases = max(lanes, padding[0]), max(phases, padding[1])
        own = len(named("signal")) + NEIGHBOURS * len(named("neighbour"))
        return cls(lanes, phases, named("lane"), named("phase"), own, named("signal"))

    def split(self, observations: Any) -> tuple[Any, Any, Any, Any]:
        """Views of a NumPy array or a tensor: lanes, phases, signal and serves."""
        batch = observations.shape[:-1]
        a = self.lanes * len(self.lane_features)
        b = a + self.phases * len(self.phase_features)
        c = b + self.signal_features
        return (
            observations[..., :a].reshape(*batch, self.lanes, len(self.lane_features)),
            observations[..., a:b].reshape(*batch, self.phases, len(self.phase_features)),
            observations[..., b:c],
            observations[..., c : c + self.phases * self.lanes].reshape(
                *batch, self.phases, self.lanes
            ),
        )


class _Cell(NamedTuple):
    label: str
    feature: Feature
    signal: int = -1  # -1: a constant, or padding
    subject: int = 0
    value: float = 0.0  # a constant's, or the scale


def _entries(cells: Sequence[_Cell], are_details: bool) -> NDArray[np.void]:
    rows = [
        (*source[:2], cell.signal, cell.subject, at, cell.value, feature.low, feature.high)
        for at, cell in enumerate(cells)
        if cell.signal >= 0
        and (source := (feature := cell.feature).measurement)
        and source.is_detail == are_details
    ]
    # Like measurements together predict well, and details are read in the order of memory.
    return np.array(rows if are_details else sorted(rows), ObservationEntry.dtype)


class ObservationLayout:
    """The observations of one environment's agents, end to end."""

    def __init__(
        self,
        compiled: CompiledScenario,
        agents: Sequence[int],
        features: Sequence[Feature],
        shape: Shape | None,
    ) -> None:
        self._setup, self._shape = compiled, shape
        self._features = (*features, *ALIGNMENT) if shape else tuple(features)
        by_agent = [list(self._cells(index, signal)) for index, signal in enumerate(agents)]
        cells = [cell for own in by_agent for cell in own]
        ends = np.cumsum([len(own) for own in by_agent]).tolist()
        self.slices = [slice(end - len(own), end) for end, own in zip(ends, by_agent, strict=True)]
        self.labels = [cell.label for cell in cells]
        self.scales = [cell.value if cell.signal >= 0 else None for cell in cells]
        self.low: NDArray[np.float32] = np.array([cell.feature.low for cell in cells], np.float32)
        self.high: NDArray[np.float32] = np.array([cell.feature.high for cell in cells], np.float32)
        self.table = ObservationTable(
            template=[cell.value if cell.signal < 0 else 0.0 for cell in cells],
            entries=_entries(cells, are_details=False),
            details=_entries(cells, are_details=True),
        )

    def _cells(self, index: int, signal: int) -> Iterator[_Cell]:
        view, shape = self._setup.signals[signal], self._shape
        lanes = range(shape.lanes if shape else len(view.lanes))
        phases = range(shape.phases if shape else len(view.greens))
        ranges = {
            "lane": lanes,
            "phase": phases,
            "signal": range(1),
            "neighbour": range(NEIGHBOURS),
        }
        if self._features == OBSERVATIONS["sumo-rl"]:
            ranges["lane"] = range(len(lanes) - view.crosswalks)
            order = [(feature, i) for feature in self._features for i in ranges[feature.scope]]
        else:
            order = [
                (feature, i)
                for scope, members in ranges.items()
                for i in members
                for feature in self._features
                if feature.scope == scope
            ]
        for feature, i in order:
            yield self._cell(feature, i, signal, index)
        for phase in phases if shape else ():
            for lane in lanes:
                is_real = phase < len(view.greens) and lane < len(view.lanes)
                share = view.serves[phase, lane] if is_real else 0.0
                yield _Cell(f"phase {phase}/serves lane {lane}", _SERVES, value=share)

    def _cell(self, feature: Feature, i: int, signal: int, index: int) -> _Cell:
        view = self._setup.signals[signal]
        members = {"lane": view.lanes, "phase": view.greens, "neighbour": view.neighbours}
        if feature.scope in members and i >= len(members[feature.scope]):
            return _Cell(f"no {feature.scope} {i}/{feature.name}", feature)
        scale, subject, label = feature.scale, i, feature.name
        if feature.scope == "lane":
            subject, label = view.first_sensor + i, f"{view.lanes[i]}/{label}"
            if scale == BY_CAPACITY:
                lane = self._setup.scenario.network.lanes.get(view.lanes[i])
                scale = 7.5 / lane.length if lane else CARS
        elif feature.scope == "phase":
            label = f"phase {i}/{label}"
        elif feature.scope == "neighbour":
            signal = view.neighbours[i]
            subject, label = 0, f"neighbour {self._setup.signals[signal].id}/{label}"
        if feature.measurement is None:
            return _Cell(label, feature, value=index if feature.name == "index" else 1.0)
        return _Cell(label, feature, signal, subject, scale)
