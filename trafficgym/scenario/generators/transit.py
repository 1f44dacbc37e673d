"""Bus stops and timetabled lines. docs/pedestrians.md describes the keys."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from trafficgym.scenario.clock import DAY, time_of_day
from trafficgym.scenario.demand import Stop
from trafficgym.scenario.errors import ScenarioError, located, raise_any
from trafficgym.scenario.generators.pockets import TAPER, sections_of
from trafficgym.scenario.network import Network


class StopSketch(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    road: str
    position: float  # of the bus's front; negative from the road's end
    dwell: float = 20.0
    bay: bool = False

    def placed(self, network: Network, vehicle_class: str, until: float = 0.0) -> Stop:
        """On the lane nearest to the kerb that the class may use."""
        with located(f"stop {self.id!r}"):
            roads = sections_of(network, self.road)
            total = sum(road.lanes[0].length + TAPER for road in roads) - TAPER
            if not 0 < abs(self.position) <= total:
                raise ScenarioError(
                    f"position is {self.position:g}, expected up to {total:.0f} m along road "
                    f"{self.road!r}, or as much below 0 to count from its end"
                )
            if not self.dwell >= 0:
                raise ScenarioError(f"dwell is {self.dwell:g}, expected 0 s or more")
        position = self.position + total * (self.position < 0)
        while roads[1:] and position > roads[0].lanes[0].length + TAPER:
            position -= roads.pop(0).lanes[0].length + TAPER
        lanes = roads[0].lanes
        lane = next((lane for lane in lanes if lane.permits(vehicle_class)), lanes[0])
        position = min(position, lane.length)
        return Stop(roads[0].id, position, self.dwell, until, lane.id, parking=self.bay)


class LineSketch(Struct, frozen=True, forbid_unknown_fields=True):
    id: str
    route: tuple[str, ...]
    stops: tuple[str, ...] = ()
    headway: float | None = None
    begin: float | str | None = None  # with a headway; seconds, or a time of day
    end: float | str | None = None
    departures: tuple[float | str, ...] | None = None
    times: dict[str, float] = {}  # by stop, the seconds after departure before which it stays
    driver: str = "bus"
    occupancy: float | None = None
    priority: bool | None = None

    def _problems(self, known: Mapping[str, StopSketch]) -> Iterator[str]:
        if (self.headway is None) == (self.departures is None):
            yield "expected either headway or departures"
        elif self.headway is not None and not 1 <= self.headway <= DAY:
            yield f"headway is {self.headway:g}, expected 1 to {DAY:g} s"
        elif self.headway is None and (self.begin, self.end) != (None, None):
            yield "begin and end go with a headway, and not with departures"
        yield from (f"unknown stop {id!r}" for id in self.stops if id not in known)
        yield from (
            f"it has a time for {id!r}, which is not among its stops"
            for id in self.times
            if id not in self.stops
        )

    def calls(
        self, network: Network, known: Mapping[str, StopSketch], vehicle_class: str
    ) -> tuple[Stop, ...]:
        raise_any(list(self._problems(known)))
        return tuple(
            known[id].placed(network, vehicle_class, self.times.get(id, 0.0)) for id in self.stops
        )

    def timetable(
        self, start: float | None, duration: float
    ) -> tuple[list[float], tuple[float, float]]:
        """Its departures, and the span of its headway, from the start of a window."""
        departures = [_seconds_into(time, start, duration) for time in self.departures or ()]
        begin = _seconds_into(self.begin or 0.0, start, duration)
        end = max(begin, duration) if self.end is None else _seconds_into(self.end, start, duration)
        return departures, (begin, end)


def _seconds_into(time: float | str, start: float | None, duration: float) -> float:
    """Into a window that begins at `start`, a time of day. Only a time with a colon is one; it is
    on the next day if the window runs on until then."""
    if isinstance(time, str) and ":" in time:
        if start is None:
            raise ScenarioError(f"{time!r} is a time of day, which needs the scenario's `start`")
        seconds = time_of_day(time) - start
        return seconds + DAY if seconds < 0 and seconds + DAY <= duration else seconds
    try:
        return float(time)
    except ValueError:
        raise ScenarioError(f"{time!r} is neither seconds nor a time of day like 7:15") from None
