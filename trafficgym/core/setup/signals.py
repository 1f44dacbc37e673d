"""Compiles a map's signals under a protocol and a step length."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.model import NEVER
from trafficgym.core.setup.greens import Actions, actions_of
from trafficgym.core.setup.map import Map
from trafficgym.core.setup.plans import PlanModelBuilder
from trafficgym.core.setup.tables import Tables
from trafficgym.core.signals.phases import GreenPhase
from trafficgym.core.signals.state import (
    Change,
    CrosswalkLight,
    Interval,
    Movement,
    SignalLayout,
    SignalModel,
)
from trafficgym.scenario.clearance import Clearances, clearances
from trafficgym.scenario.pedestrians import CLEARING_SPEED, Crosswalk
from trafficgym.scenario.settings.protocol import Protocol
from trafficgym.scenario.signals import LETTERS, Signal, programme

NEIGHBOURHOOD = 2_000.0  # m of road within which the next signal is a neighbour


class SignalView(NamedTuple):
    """What a controller needs to know of one signal."""

    id: str
    lanes: tuple[str, ...]  # incoming, and then its crosswalks
    first_sensor: int
    greens: tuple[str, ...]  # the state string of each action
    steps: tuple[int, ...]  # and its index in the programme
    serves: NDArray[np.float32]  # [green, lane]: the share of the lane's movements let through
    neighbours: tuple[int, ...]
    crosswalks: int  # among `lanes`


def ticks(seconds: float | None, dt: float) -> int:
    """Rounded up, so that no yellow or minimum is cut short. None is as good as for ever."""
    return NEVER // 2 if seconds is None else min(math.ceil(seconds / dt - 1e-6), NEVER // 2)


def decision_ticks(seconds: float, dt: float) -> float:
    if seconds < dt - 1e-9:
        raise ValueError(f"cannot decide every {seconds:g} s: the simulator's step is {dt:g} s")
    return round(seconds / dt, 9)


class SignalModelBuilder:
    def __init__(self, map: Map, begin: float, protocol: Protocol, dt: float) -> None:
        self.map, self.begin, self.protocol, self.dt = map, begin, protocol, dt
        self.views: list[SignalView] = []
        self._tables = tables = Tables()
        self._plans = PlanModelBuilder(map, begin, tables)
        self._sensor: list[int] = map.model.segments["sensor"].tolist()
        self._is_detour: list[bool] = map.model.segments["is_detour"].tolist()
        self._owned: dict[str | None, list[int]] = defaultdict(list)
        for index, connector in enumerate(map.connectors):
            self._owned[connector.signal].append(index)
        self._crosswalks: dict[str | None, list[Crosswalk]] = defaultdict(list)
        for crosswalk in map.crosswalks:
            self._crosswalks[crosswalk.signal].append(crosswalk)
        self._first_change: dict[object, int] = {}  # signals with one programme share their changes
        self._known_actions: dict[object, Actions] = {}
        for signal, neighbours in zip(map.network.signals, self._neighbours(), strict=True):
            tables.rows["layouts"].append(self._layout(signal, neighbours))
        self.signal_model = SignalModel(
            layouts=tables.table("layouts", SignalLayout),
            greens=tables.table("greens", GreenPhase),
            changes=np.array(tables.rows["changes"], Change.dtype),
            intervals=tables.table("intervals", Interval),
            movements=tables.table("movements", Movement),
            crosswalks=tables.table("crosswalks", CrosswalkLight),
            patterns=np.frombuffer(tables.patterns, np.uint8),
            links=map.model.segments["link"][tables.rows["connectors"]],
            lit_inside=np.flatnonzero(map.model.segments["inner_link"] >= 0),
            plans=self._plans.model(),
            dt=dt,
            decision=decision_ticks(protocol.decision, dt),
            min_green=ticks(protocol.min_green, dt),
            max_green=ticks(protocol.max_green, dt),
            max_red=ticks(protocol.max_red, dt),
            sensor_range=min(protocol.sensor_range, 1e8),
            **{name: tables.rows[name] for name in ("served", "exits", "connectors", "neighbours")},
        )

    def _layout(self, signal: Signal, neighbours: list[int]) -> dict[str, Any]:
        tables, lanes = self._tables, len(self.map.lanes)
        schedule = signal.schedule
        if signal.listed and self.protocol.clearance_actions:
            signal = programme(signal.id, signal.listed)
        pattern = tables.add_pattern("".join(phase.state for phase in signal.phases))
        actions = self._actions(signal)
        phases = actions.steps
        states = tuple(signal.phases[phase].state for phase in phases)
        crosswalks = [crosswalk.id for crosswalk in self._crosswalks[signal.id]]
        sensors = self.map.sensors_of[signal.id]
        first_sensor, on_lanes = sensors.start, sensors[: len(sensors) - len(crosswalks)]
        if self.protocol.clearance_actions:  # its observations had no crosswalks, either
            sensors, crosswalks = on_lanes, []
        movements, served, serves = self._movements(signal, states, sensors)
        ids = (*(self.map.lanes[self.map.sensor_lanes[i]].id for i in on_lanes), *crosswalks)
        self.views.append(
            SignalView(
                signal.id,
                ids,
                first_sensor,
                states,
                phases,
                serves,
                tuple(neighbours),
                len(crosswalks),
            )
        )
        timings = {
            green.phase: {
                "walk": green.walk,
                "pedestrian_clearance": green.pedestrian_clearance,
                "has_pedestrian_recall": green.pedestrian_recall,
                "is_optional": green.is_optional,
            }
            for green in signal.greens
            if green.walk or green.is_optional
        }
        green_rows = [
            {
                "signal": len(tables.rows["layouts"]),
                "pattern": pattern + phase * signal.links,
                **timings.get(phase, {}),
                **tables.add("served", its_own, "first_served", "served"),
            }
            for phase, its_own in zip(phases, served, strict=True)
        ]
        intervals = [
            {
                "duration": phase.duration,
                "pattern": pattern + index * signal.links,
                "green": actions.led_to(index),
                "is_green": index in actions.by_step,
            }
            for index, phase in enumerate(signal.phases)
        ]
        return {
            "first_link": self.map.first_link[signal.id],
            "links": signal.links,
            "first_sensor": first_sensor,
            "sensors": len(sensors),
            "first_change": self._changes(signal, actions),
            "clearance": -1
            if signal.clearance is None
            else pattern + signal.clearance * signal.links,
            "schedule": self._plans.add(schedule, states) if schedule else -1,
            "start": (self.begin - signal.offset) % sum(phase.duration for phase in signal.phases),
            **tables.add("greens", green_rows, "first_green", "greens"),
            **tables.add("intervals", intervals, "first_interval", "intervals"),
            **tables.add("movements", movements, "first_movement", "movements"),
            **tables.add(
                "connectors",
                [lanes + i for i in self._owned[signal.id]],
                "first_connector",
                "connectors",
            ),
            **tables.add("crosswalks", self._lights(signal), "first_crosswalk", "crosswalks"),
            **tables.add("neighbours", neighbours, "first_neighbour", "neighbours"),
        }

    def _lights(self, signal: Signal) -> list[dict[str, int]]:
        return [
            {
                "link": self.map.first_link[signal.id] + crosswalk.link,
                "sensor": self.map.crosswalk_sensors[crosswalk.id],
                "clearance": ticks(crosswalk.length / CLEARING_SPEED, self.dt),
            }
            for crosswalk in self._crosswalks[signal.id]
        ]

    def _used_links(self, signal: Signal) -> tuple[int, ...]:
        """Those on which a vehicle may come in this scenario."""
        connectors = (self.map.connectors[index] for index in self._owned[signal.id])
        links = {link for c in connectors for link in (c.link, c.inner_link)}
        return tuple(sorted(link for link in links if link is not None))

    def _actions(self, signal: Signal) -> Actions:
        used = self._used_links(signal)
        walks = tuple(crosswalk.link for crosswalk in self._crosswalks[signal.id])
        key = signal.phases, signal.greens, signal.clearance_steps, used, walks
        if key not in self._known_actions:
            self._known_actions[key] = actions_of(signal, used, walks, self.protocol)
        return self._known_actions[key]

    def _changes(self, signal: Signal, actions: Actions) -> int:
        """Where the changes between a signal's greens start."""
        phases, protocol = actions.steps, self.protocol
        key = signal.phases, signal.greens, signal.clearance, phases
        if key not in self._first_change:
            rows = self._tables.rows["changes"]
            self._first_change[key] = len(rows)
            if protocol.yellow is not None:
                found = Clearances.fixed(len(phases), protocol.yellow, protocol.all_red)
            else:
                found = clearances(signal, phases)
                if actions.has_red:  # how long it lasts is for the controller to say
                    found.hold[:] = 0
                if protocol.all_red:
                    found = found._replace(all_red=np.where(found.yellow, protocol.all_red, 0.0))
            rows += [
                (*(ticks(seconds, self.dt) for seconds in times), ends_protection)
                for *times, ends_protection in zip(
                    *(a.ravel().tolist() for a in found), strict=True
                )
            ]
        return self._first_change[key]

    def _movements(
        self, signal: Signal, states: tuple[str, ...], sensors: range
    ) -> tuple[list[dict[str, Any]], list[list[int]], NDArray[np.float32]]:
        """The signal's movements, those that each green serves, and the share of each lane
        served."""
        map, tables = self.map, self._tables
        found: dict[tuple[int, int], tuple[set[tuple[int, int]], set[int]]] = defaultdict(
            lambda: (set(), set())
        )
        for index in self._owned[signal.id]:
            c = map.connectors[index]
            if not self._is_detour[len(map.lanes) + index]:
                links, exits = found[
                    self._sensor[map.lane_index[c.source]], map.network.road_of_lane[c.target]
                ]
                links.add((c.link, c.link if c.inner_link is None else c.inner_link))
                exits.add(self._sensor[map.lane_index[c.target]])
        for crosswalk in self._crosswalks[signal.id]:
            if (sensor := map.crosswalk_sensors[crosswalk.id]) in sensors:
                found[sensor, -1][0].add((crosswalk.link, crosswalk.link))
        # Where some greens are protected, a green that must yield counts for half.
        worth = dict.fromkeys(LETTERS, 0.0) | {
            "G": 1.0,
            "g": 0.5 if "G" in "".join(states) else 1.0,
        }
        rows: list[dict[str, Any]] = []
        served: list[list[int]] = [[] for _ in states]
        totals = np.zeros((len(sensors), len(states)), np.float32)
        counts = np.zeros(len(sensors), np.float32)
        for (sensor, _), (links, exits) in found.items():
            lights = [[(worth[state[a]], worth[state[b]]) for a, b in links] for state in states]
            shares = [max(min(pair) for pair in pairs) for pairs in lights]
            is_ever_red = min(shares) == 0
            if not any(shares):  # its light at the line and the one inside take turns
                shares = [max(max(pair) for pair in pairs) / 2 for pairs in lights]
            if sensor in sensors:
                totals[sensor - sensors.start] += shares
                counts[sensor - sensors.start] += 1
            if is_ever_red:
                for green in (green for green, share in enumerate(shares) if share):
                    served[green].append(len(tables.rows["movements"]) + len(rows))
                rows.append(
                    {"sensor": sensor, **tables.add("exits", sorted(exits), "first_exit", "exits")}
                )
        sharing = Counter(row["sensor"] for row in rows)
        rows = [row | {"weight": sharing[row["sensor"]] ** -0.5} for row in rows]
        return rows, served, (totals.T / np.maximum(counts, 1)).astype(np.float32)

    def _neighbours(self) -> list[list[int]]:
        """Signals that traffic passes between with no other signal on the way."""
        network = self.map.network
        number = {signal.id: index for index, signal in enumerate(network.signals)}
        turns: dict[int, set[tuple[int, str | None]]] = defaultdict(set)
        exits: list[set[int]] = [set() for _ in number]
        for c in network.connectors:
            turns[network.road_of_lane[c.source]].add((network.road_of_lane[c.target], c.signal))
            if c.signal is not None:
                exits[number[c.signal]].add(network.road_of_lane[c.target])
        linked: list[set[int]] = [set() for _ in number]
        for index, roads in enumerate(exits):
            frontier, seen = [(road, 0.0) for road in sorted(roads)], set(roads)
            for road, distance in frontier:
                distance += network.roads[road].lanes[0].length
                for following, signal in sorted(turns[road], key=lambda turn: turn[0]):
                    if signal is not None:
                        linked[index].add(number[signal])
                        linked[number[signal]].add(index)
                    elif following not in seen and distance < NEIGHBOURHOOD:
                        seen.add(following)
                        frontier.append((following, distance))
        return [sorted(others - {index}) for index, others in enumerate(linked)]
