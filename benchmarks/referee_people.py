"""Checks crosswalks after every step, by `pedestrians()`, `vehicles()` and `signals()`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trafficgym.core.pedestrians.people import People
from trafficgym.recording import Vehicles
from trafficgym.scenario import Connector, Network
from trafficgym.scenario.pedestrians import Crosswalk
from trafficgym.simulation import Simulation

BODY = 0.2  # m around a person
SLOW_WALKER = 1.2  # m/s
SHORTEST_WALK = 4.0  # s
LONGEST_HEADWAY = 2.0  # s between people who step off a kerb in turn
RIGHTS = {"g": 1, "G": 2}


def room_between(people: People, cars: Vehicles) -> NDArray[np.float64]:
    """People by vehicles: the metres to its body. Infinite for who waits, and for what stands."""
    points = (people.x + 1j * people.y)[:, None]
    local = (points - (cars.x + 1j * cars.y)) * np.exp(-1j * cars.heading)
    along = np.maximum(local.real, -cars.length - local.real).clip(0)
    room = np.hypot(along, (abs(local.imag) - cars.width / 2).clip(0))
    return np.where(~people.is_waiting[:, None] & (cars.speed > 0), room, np.inf)


def _along(points: Any, crosswalk: Crosswalk) -> Any:
    """Complex points, in a frame in which the crosswalk runs from 0 to 1."""
    start, end = complex(*crosswalk.start), complex(*crosswalk.end)
    return (points - start) / (end - start)


def _crosses(connector: Connector, crosswalk: Crosswalk) -> bool:
    path = _along(connector.shape @ [1, 1j], crosswalk)
    return bool((abs(path.real[1:] - 0.5) < 0.5)[np.diff(path.imag > 0)].any())


@dataclass
class _Light:
    """Of one crosswalk."""

    rights: dict[int, int]  # by each link across it, the most that it has during a walk
    walk: float
    clearance: float
    held_until: float = 0.0  # the end of the walk that somebody has waited for
    started_at: float = -math.inf  # when somebody last did
    is_open: bool = False

    @classmethod
    def of(cls, crosswalk: Crosswalk, network: Network) -> "_Light":
        (signal,) = (signal for signal in network.signals if signal.id == crosswalk.signal)
        states = [state for state in signal.states if state[crosswalk.link] in RIGHTS]
        across = (c for c in network.connectors if c.signal == signal.id and _crosses(c, crosswalk))
        rights = {c.link: max(RIGHTS.get(state[c.link], 0) for state in states) for c in across}
        plans = signal.schedule.plans if signal.schedule else ()
        phases = (phase for plan in plans for phase in getattr(plan, "phases", ()))
        walks = (phase.walk for phase in phases if phase.state[crosswalk.link] in RIGHTS)
        return cls(rights, min(walks, default=SHORTEST_WALK), crosswalk.length / SLOW_WALKER)


class CrosswalkReferee:
    """It watches until the next reset or restore, and passes what is wrong to `fault`."""

    def __init__(self, sim: Simulation, fault: Callable[[str, str], None]) -> None:
        self.sim, self.fault, self.due = sim, fault, sim.episode.state.tick + 1
        self.crosswalks = {crosswalk.id: crosswalk for crosswalk in sim.scenario.pedestrians.used}
        lit = (crosswalk for crosswalk in self.crosswalks.values() if crosswalk.signal)
        self.lights = {each: _Light.of(each, sim.scenario.network) for each in lit}
        self._crossing: set[tuple[int, str]] = set()
        self._waited_at: set[str] = set()
        self.buffer = None
        sim.episode.watch(self)

    def sample(self) -> None:
        self.due += 1
        people, shown = self.sim.pedestrians(), self.sim.signals()
        on = ~people.is_waiting
        crossing = set(zip(people.number[on].tolist(), people.crosswalk[on].tolist(), strict=True))
        started, waited_at = crossing - self._crossing, set(people.crosswalk[~on].tolist())
        if crossing:
            self._judge_room(people, self.sim.vehicles(detailed_only=True))
        started_at = {id for _, id in started}
        for crosswalk, light in self.lights.items():
            state, id = shown[str(crosswalk.signal)], crosswalk.id
            is_open = state[crosswalk.link] in RIGHTS
            light.started_at = self.sim.time if id in started_at else light.started_at
            is_idle = id in waited_at and self.sim.time > light.started_at + LONGEST_HEADWAY
            if is_idle if is_open else id in started_at:
                self.fault("kerb", f"people at {id} ignore its light, {state[crosswalk.link]}")
            self._judge_walk(id, light, is_open)
            self._judge_clearance(id, light, state)
        self._crossing, self._waited_at = crossing, waited_at

    def _judge_room(self, people: People, cars: Vehicles) -> None:
        """A turning vehicle may cut a corner, so one who is still on the kerb does not count."""
        for person, car in np.argwhere(room_between(people, cars) < BODY):
            crosswalk = self.crosswalks[people.crosswalk[person]]
            if not 0 <= _along(complex(people.x[person], people.y[person]), crosswalk).real <= 1:
                continue
            where = f"{cars.id[car]} on {cars.lane[car]} at {cars.speed[car]:.2f} m/s"
            self.fault("touch", f"{where}, and somebody on {people.crosswalk[person]}")

    def _judge_walk(self, id: str, light: _Light, is_open: bool) -> None:
        if is_open and not light.is_open and id in self._waited_at:
            light.held_until = self.sim.time + light.walk
        if light.is_open and not is_open and (early := self._before(light.held_until)):
            self.fault("walk", f"that of {id} ended {early:.1f} s early")
        light.is_open = is_open

    def _judge_clearance(self, id: str, light: _Light, state: str) -> None:
        """No traffic across it gains right of way before the last to start can be over."""
        if early := self._before(light.started_at + light.clearance):
            for link, most in light.rights.items():
                if RIGHTS.get(state[link], 0) > most:
                    self.fault("clearance", f"link {link} crosses {id} {early:.1f} s early")

    def _before(self, time: float) -> float:
        """By how long; 0 within the step to which a time is rounded."""
        early = time - self.sim.time
        return early if early > self.sim.dt + 1e-6 else 0.0
