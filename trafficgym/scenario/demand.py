"""Who wants to drive where, and when. Times are on the scenario's clock."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from trafficgym.scenario import limits
from trafficgym.scenario.drivers import Driver
from trafficgym.scenario.errors import out_of_range

LANE_CHOICES = ("best", "random", "first", "any")  # `any` is at random, whatever the route needs
Arrivals = Literal["even", "poisson", "bernoulli"]


class Stop(Struct, frozen=True):
    """A vehicle stands for `duration`, and at least until `until` seconds after it fell due."""

    road: str
    position: float  # of its front
    duration: float = 0.0
    until: float = 0.0
    lane: str | None = None  # an id; None is any
    start: float = limits.LENGTH  # of a stopping place with room for several
    parking: bool = False  # it leaves the lane meanwhile


class Route(Struct, frozen=True):
    """Road ids. A `path` names every road; `waypoints` are joined by fastest paths at load;
    a `trip` is routed again, by the traffic of the moment, when it departs."""

    roads: tuple[str, ...]
    kind: Literal["path", "waypoints", "trip"] = "trip"
    stops: tuple[Stop, ...] = ()  # in order, on those roads


class Flow(Struct, frozen=True):
    """A stream of vehicles, or with `count=1` a single one."""

    id: str
    routes: tuple[int, ...]  # indices into the demand's routes
    drivers: tuple[int, ...]  # and into its drivers
    begin: float
    end: float = math.inf  # exclusive
    period: float = 1.0  # s between departures, or its mean
    arrivals: Arrivals = "even"
    count: int | None = None  # the most vehicles that it sends
    route_weights: tuple[float, ...] | None = None  # None: equal shares
    driver_weights: tuple[float, ...] | None = None
    lane: int | str = "best"  # an index from the kerb, or one of LANE_CHOICES
    speed: float | None = None  # None: the fastest that is safe
    position: float | Literal["base", "random"] = "base"  # of the front bumper
    separator: str | None = "."  # vehicle n is id + separator + n; None: just id
    arrival: float | Literal["end", "random"] = "end"  # on its last road; negative from the end
    speed_factor: float | None = None  # None: each vehicle draws one

    def expected(self, begin: float, end: float) -> float:
        """About how many vehicles depart in a window."""
        last = self.end if self.count is None else self.begin + self.count * self.period
        if self.count == 1 and self.arrivals == "even":
            return float(begin <= self.begin < end)
        return max(0.0, min(end, self.end, last) - max(begin, self.begin)) / self.period

    def problems(self, routes: int, drivers: int) -> Iterator[str]:
        """There are so many routes and drivers to choose from."""
        name = f"flow {self.id!r}"
        yield from out_of_range(name, self, _FLOW)
        if not self.end >= self.begin:
            yield f"{name}: ends at {self.end:g}, before it begins at {self.begin:g}"
        if self.count is not None:
            yield from out_of_range(name, self, {"count": (0, 1e12)})
        if self.speed is not None:
            yield from out_of_range(name, self, {"speed": (0, limits.SPEED)})
        if self.position not in ("base", "random"):
            yield from out_of_range(name, self, {"position": (-limits.LENGTH, limits.LENGTH)})
        if self.arrival not in ("end", "random"):
            yield from out_of_range(name, self, {"arrival": (-limits.LENGTH, limits.LENGTH)})
        if self.speed_factor is not None:
            yield from out_of_range(name, self, {"speed_factor": (0.1, 3)})
        if isinstance(self.lane, str) and self.lane not in LANE_CHOICES:
            yield f"{name}: lane is {self.lane!r}, expected an index or one of {LANE_CHOICES}"
        for kind, chosen, weights, known in (
            ("route", self.routes, self.route_weights, routes),
            ("driver", self.drivers, self.driver_weights, drivers),
        ):
            if not chosen or min(chosen) < 0 or max(chosen) >= known:
                yield f"{name}: expected at least one {kind}, and only known ones"
            elif weights is not None and not _are_weights(weights, len(chosen)):
                yield f"{name}: expected a share for each {kind}, none negative and not all zero"


@dataclass(frozen=True, eq=False)
class Demand:
    flows: tuple[Flow, ...] = ()
    routes: tuple[Route, ...] = ()
    drivers: tuple[Driver, ...] = (Driver(),)

    @property
    def vehicle_classes(self) -> list[str]:
        return sorted({driver.vehicle_class for driver in self.drivers})

    def problems(self) -> Iterator[str]:
        for driver in self.drivers:
            yield from driver.problems()
        if not 1 <= len(self.vehicle_classes) <= limits.VEHICLE_CLASSES:
            yield f"expected drivers of 1 to {limits.VEHICLE_CLASSES} vehicle classes"
        for stop in (stop for route in self.routes for stop in route.stops):
            yield from out_of_range(f"a stop on road {stop.road!r}", stop, _STOP)
        for flow in self.flows:
            yield from flow.problems(len(self.routes), len(self.drivers))


_STOP = dict.fromkeys(("position", "start"), (0.0, limits.LENGTH))
_STOP |= dict.fromkeys(("duration", "until"), (0.0, limits.DURATION))
_FLOW = {"begin": (-limits.CLOCK, limits.CLOCK), "period": (1e-4, 1e12)}


def _are_weights(weights: tuple[float, ...], count: int) -> bool:
    return len(weights) == count and min(weights) >= 0 and 0 < sum(weights) < math.inf
